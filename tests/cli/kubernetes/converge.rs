//! What a second install does, by what it finds. The proxy shows what was written, and so what was not.

use serde_json::json;

use super::ownership::claim;
use super::proxy::{Proxy, Reply, refusal};
use super::*;

/// The ConfigMaps `a` and `b`, and whatever else, installed.
fn installed(more: &str) -> (Dev, Proxy) {
    let mut dev = Dev::with_nodes(&[config_map("a", "1", ""), config_map("b", "1", ""), more.into()].concat());
    let proxy = Proxy::before(&mut dev);
    dev.ctl("install").success();
    proxy.requests();
    (dev, proxy)
}

#[test]
fn only_what_is_new_changed_or_gone_is_touched() {
    let (dev, proxy) = installed("");
    dev.converge(&[]).says("2 unchanged");
    assert_eq!(proxy.writes(), NONE);

    dev.nodes(&[config_map("a", "1", ""), config_map("b", "1", ""), config_map("c", "1", "")].concat());
    dev.converge(&["c create"]);
    assert_eq!(proxy.writes(), ["PATCH configmaps/c"]);

    dev.nodes(&[config_map("a", "2", ""), config_map("b", "1", ""), config_map("c", "1", "")].concat());
    dev.ctl("plan").success().says(r#"data.key: "1" -> "2""#);
    assert_eq!(proxy.writes(), NONE);
    dev.converge(&["a update"]);
    assert_eq!((proxy.writes(), dev.field("cm/a", "/data/key")), (vec!["PATCH configmaps/a".into()], json!("2")));

    dev.nodes(&[config_map("a", "2", ""), config_map("c", "1", "")].concat());
    dev.converge(&["b delete"]);
    assert_eq!(proxy.writes(), ["DELETE configmaps/b"]);
}

#[test]
fn an_unfinished_install_resumes_and_deletes_what_only_its_old_intents_name() {
    let mut dev = Dev::with_nodes(
        &(config_map("done", "1", "") + &node("file", "FileDefinedResource", "file: {resource_path: f.yaml}", "")),
    );
    let proxy = Proxy::before(&mut dev);
    dev.write("f.yaml", config_map_document("old", "1") + &config_map_document("denied", "1"));
    proxy.rule(|seen| if seen.line.contains("/denied") { refusal(403, "not now") } else { Reply::Forward });
    dev.ctl("install").status(1).says("not now");
    proxy.lift();
    proxy.requests();

    dev.write("f.yaml", config_map_document("new", "1") + &config_map_document("denied", "1"));
    dev.converge(&["file create"]);
    assert_eq!(proxy.writes(), ["DELETE configmaps/old", "PATCH configmaps/denied", "PATCH configmaps/new"]);
}

#[test]
fn an_edit_of_one_document_writes_only_that_object() {
    let mut dev = Dev::with_nodes(&node("file", "FileDefinedResource", "file: {resource_path: f.yaml}", ""));
    let proxy = Proxy::before(&mut dev);
    dev.write("f.yaml", config_map_document("same", "1") + &config_map_document("edited", "old"));
    dev.ctl("install").success();
    proxy.requests();
    dev.edit("f.yaml", "old", "new");
    dev.ctl("plan").success().says(r#"/edited: data.key: "old" -> "new""#);
    dev.converge(&["file update"]);
    assert_eq!(proxy.writes(), ["PATCH configmaps/edited"]);
}

#[test]
fn stop_leaves_objects_as_they_are_and_does_not_record_them_as_stopped() {
    let (dev, proxy) = installed("");
    dev.ctl("run-workflow stop").success();
    dev.ctl("status").never_says("stopped");
    dev.converge(&[]);
    assert_eq!(proxy.writes(), NONE);
}

#[test]
fn what_was_edited_or_deleted_by_hand_is_repaired_but_what_others_added_is_no_drift() {
    let (dev, proxy) = installed(&node("web", "Deployment", &workload("web", 0), ""));
    dev.patch("cm/a", json!({"metadata": {"labels": {"added": "yes"}}, "data": {"more": "1"}}));
    dev.patch("deploy/web", json!({"spec": {"minReadySeconds": 3}}));
    dev.converge(&[]);
    assert_eq!(proxy.writes(), NONE);

    dev.patch("cm/a", json!({"data": {"key": "by hand"}}));
    dev.ns.kubectl(&["delete", "cm", "b"]);
    dev.ctl("plan --check --no-drift").success();
    dev.ctl("install --no-drift").success();
    assert_eq!(proxy.writes(), NONE);
    dev.ctl("plan --check").status(3).says(r#"data.key: "by hand" -> "1""#).says("/b is missing");
    dev.converge(&["a update", "b update"]).says("overwrote `data.key`");
    assert_eq!(proxy.writes(), ["PATCH configmaps/a", "PATCH configmaps/b"]);
    assert_eq!(dev.field("cm/a", "/data"), json!({"key": "1", "more": "1"}));
    dev.ctl("uninstall").success();
    assert_eq!(dev.ns.names("cm,deploy"), NONE);
}

#[test]
fn renaming_a_node_keeps_its_object_and_needs_no_consent() {
    let (dev, proxy) = installed(&claim("before"));
    dev.edit("blueprint.yaml", "before:", "after:");
    dev.converge(&["after create", "before delete"]).never_says("adopted");
    assert_eq!(proxy.writes(), NONE);
    dev.ctl("uninstall").success();
    assert_eq!(dev.ns.names("pvc"), NONE);
}

#[test]
fn an_object_that_moves_between_files_stays() {
    let file = |name| node(name, "FileDefinedResource", &format!("file: {{resource_path: {name}.yaml}}"), "");
    let dev = Dev::with_nodes(&(file("one") + &file("two")));
    dev.write("one.yaml", config_map_document("one", "1") + &config_map_document("mover", "1"));
    dev.write("two.yaml", config_map_document("two", "1"));
    dev.ctl("install").success();
    dev.write("one.yaml", config_map_document("one", "1"));
    dev.write("two.yaml", config_map_document("two", "1") + &config_map_document("mover", "1"));
    dev.converge(&["one update", "two update"]);
    assert_eq!(dev.ns.names("cm"), ["mover", "one", "two"]);
}

#[test]
fn data_is_not_destroyed_without_consent() {
    let (dev, proxy) = installed(&claim("data"));
    dev.edit("blueprint.yaml", "name: data", "name: fresh");
    dev.ctl("install").status(2).says("destroys PersistentVolumeClaim");
    assert_eq!(proxy.writes(), NONE);
    dev.ctl("install --yes").success();
    assert_eq!(dev.ns.names("pvc"), ["fresh"]);
}

#[test]
fn an_edited_job_is_replaced_and_one_that_has_run_is_not_missed() {
    let spec = format!("{{suspend: true, template: {{spec: {{restartPolicy: Never, {UNSCHEDULED}}}}}}}");
    let definition = format!("definition: {{kind: Job, metadata: {{name: once}}, spec: {spec}}}");
    let (dev, proxy) = installed(&node("job", "BlueprintDefinedResource", &definition, ""));
    dev.edit("blueprint.yaml", "none:1", "none:2");
    dev.ctl("plan").success().says("is replaced, since `spec.template` cannot be changed");
    dev.converge(&["job replace"]);
    assert_eq!(proxy.writes(), ["DELETE jobs/once", "PATCH jobs/once"]);

    dev.ns.kubectl(&["delete", "job", "once"]);
    dev.converge(&[]);
    assert_eq!(proxy.writes(), NONE);
}

#[test]
fn a_changed_attribute_reaches_its_readers_in_the_same_run() {
    let copy = "definition: {metadata: {name: copy}, data: {key: {get_attribute: [a, kubernetes, data, key]}}}";
    let (dev, proxy) = installed(&node("copy", "ConfigMap", copy, ""));
    dev.edit("blueprint.yaml", r#""name":"a"},"data":{"key":"1""#, r#""name":"a"},"data":{"key":"2""#);
    dev.converge(&["a update", "copy update"]);
    assert_eq!(proxy.writes(), ["PATCH configmaps/a", "PATCH configmaps/copy"]);
    assert_eq!(dev.field("cm/copy", "/data/key"), "2");
}

#[test]
fn what_lives_in_a_replaced_namespace_is_replaced_with_it() {
    let dev = Dev::within(Namespace::unmade());
    let inside = node("inside", "ConfigMap", "definition: {metadata: {name: inside}}", "relationships: [{$AFTER: ns}]");
    dev.nodes(&(node("ns", "Namespace", "definition: {metadata: {name: $NS}}", "") + &inside));
    dev.converge(&["inside create", "ns create"]);
    let before = dev.field("cm/inside", "/metadata/uid");
    assert_eq!(dev.plan("--replace ns"), ["inside replace", "ns replace"]);
    dev.ctl("install --replace ns").status(2).says("destroys Namespace");
    dev.ctl("install --replace ns --yes").success();
    assert_ne!(dev.field("cm/inside", "/metadata/uid"), before);
    dev.ctl("plan --check").success();
}

#[test]
fn many_objects_take_one_request_each_to_write_and_one_list_to_compare() {
    const COUNT: usize = 60;
    let mut dev = Dev::with_nodes(&(0..COUNT).map(|at| config_map(&format!("c{at}"), "1", "")).collect::<String>());
    let proxy = Proxy::before(&mut dev);
    // The watch may or may not have begun when a run ends.
    let tally = || {
        let requests: Vec<_> = proxy.requests().into_iter().filter(|line| !line.contains("watch=true")).collect();
        let count = |start| requests.iter().filter(|line| line.starts_with(start)).count();
        let dry_runs = requests.iter().filter(|line| line.contains("dryRun")).count();
        (count("GET"), dry_runs, count("PATCH") - dry_runs, count("DELETE"))
    };
    // Each run first reads the cluster's identity and, unless it only deletes, the core group's kinds.
    dev.ctl("install").success();
    // Only the first objects of one shape are checked beforehand.
    assert_eq!(tally(), (2, 20, COUNT, 0));
    dev.ctl("install").success();
    assert_eq!(tally(), (3, 0, 0, 0));
    dev.patch("cm/c7", json!({"data": {"more": "1"}}));
    dev.edit("blueprint.yaml", r#""name":"c9"},"data":{"key":"1""#, r#""name":"c9"},"data":{"key":"2""#);
    dev.ctl("install").success();
    // The managers of an edited object's fields are read before and after its apply.
    assert_eq!(tally(), (5, 3, 1, 0));
    dev.ctl("uninstall").success();
    assert_eq!(tally(), (1, 0, 0, COUNT));
}
