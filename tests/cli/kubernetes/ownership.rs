//! Whose an object is, and who deletes it.

use super::*;

#[test]
fn all_sixteen_combinations_of_the_ownership_flags_behave_as_specified() {
    let dev = Dev::new();
    let cases = (0..16).map(|bits| (format!("case-{bits:04b}"), [8, 4, 2, 1].map(|bit| bits & bit != 0)));
    let template = |(name, [_, external, create, adopt]): (String, [bool; 4])| {
        let flags = format!("use_external_resource: {external}, create_if_missing: {create}, use_if_exists: {adopt}");
        config_map(&name, "defined", &flags)
    };
    let documents = |test: fn([bool; 4]) -> bool| -> String {
        cases.clone().filter(|(_, flags)| test(*flags)).map(|(name, _)| config_map_document(&name, "found")).collect()
    };
    let values = || {
        dev.ns.kubectl(&["get", "cm", "-o", "jsonpath={range .items[?(@.data.key)]}{.metadata.name}={.data.key} {end}"])
    };
    let expected = |value: fn([bool; 4]) -> Option<&'static str>| -> String {
        cases.clone().filter_map(|(name, flags)| Some(format!("{name}={} ", value(flags)?))).collect()
    };
    dev.nodes(&cases.clone().map(template).collect::<String>());
    dev.ns.apply(&documents(|[exists, ..]| exists));

    let mut install = dev.spawn("install");
    install.wait_for("which is external, to exist", 2);
    dev.ns.apply(&documents(|[exists, external, create, _]| !exists && external && !create));
    let ran = install.wait().status(1);
    for (part, count) in [("already exists, and `use_if_exists` is false", 2), ("adopted ConfigMap", 2)] {
        let lines = ran.stderr.lines().filter(|line| line.contains(part));
        let names: std::collections::BTreeSet<_> =
            lines.filter_map(|line| line.split("/case-").nth(1)?.get(..4)).collect();
        assert_eq!(names.len(), count, "{part}:\n{}", ran.stderr);
    }
    assert_eq!(
        values(),
        expected(|flags| match flags {
            [false, false, ..] | [false, true, true, _] | [true, false, _, true] => Some("defined"),
            _ => Some("found"),
        })
    );

    dev.ctl("uninstall").success();
    assert_eq!(
        values(),
        expected(|flags| match flags {
            [false, false, ..] | [true, false, _, true] => None,
            [false, true, true, _] => Some("defined"),
            _ => Some("found"),
        })
    );
}

#[test]
fn the_wait_for_an_external_object_is_bounded() {
    let dev = Dev::with_nodes(&config_map("never", "1", "use_external_resource: true"));
    dev.ctl("install --timeout 4").status(1).says("timed out");
    dev.ctl("uninstall").success();
}

const CLAIM: &str = "{accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}";

pub fn claim(node_name: &str) -> String {
    node(node_name, "PersistentVolumeClaim", &format!("definition: {{metadata: {{name: data}}, spec: {CLAIM}}}"), "")
}

#[test]
fn an_adopted_object_that_holds_data_is_deleted_only_with_consent_whoever_is_last() {
    let dev = Dev::with_nodes(&claim("data"));
    dev.ns.apply(&format!("{{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: data}}, spec: {CLAIM}}}"));
    dev.ctl("install -d first").success().says("adopted PersistentVolumeClaim");
    dev.ctl("install -d second").success();
    dev.ctl("uninstall -d first --yes").success().says("holds it too");
    dev.ctl("uninstall -d second").success().says("was adopted and holds data");
    assert_eq!(dev.ns.names("pvc"), ["data"]);

    dev.ctl("install").success();
    dev.ctl("uninstall --yes").success();
    assert_eq!(dev.ns.names("pvc"), NONE);
}

#[test]
fn the_last_deployment_to_hold_an_object_deletes_it() {
    let dev = Dev::with_nodes(&claim("data"));
    dev.ctl("install -d first").success();
    dev.ctl("install -d second").success();
    dev.ctl("uninstall -d first").success();
    assert_eq!(dev.ns.names("pvc"), ["data"]);
    dev.ctl("uninstall -d second").success();
    assert_eq!(dev.ns.names("pvc"), NONE);
}

#[test]
fn nodes_that_share_an_object_leave_each_others_fields_alone() {
    let reader = node(
        "reader",
        "ConfigMap",
        "definition: {metadata: {name: a, labels: {read: 'yes'}}}",
        "relationships: [{$AFTER: a}]",
    );
    let dev = Dev::with_nodes(&(config_map("a", "1", "") + &reader));
    dev.converge(&["a create", "reader create"]);
    assert_eq!([dev.field("cm/a", "/data/key"), dev.field("cm/a", "/metadata/labels/read")], ["1", "yes"]);

    // A node's successor does remove what it no longer sets.
    dev.nodes(&(config_map("a", "1", "") + &reader.replace("reader:", "renamed:").replace("read: ", "seen: ")));
    dev.converge(&["reader delete", "renamed create"]);
    assert_eq!(dev.field("cm/a", "/metadata/labels"), json!({"seen": "yes"}));
    assert_eq!(dev.field("cm/a", "/data/key"), "1");
}

#[test]
fn an_object_that_became_external_or_that_another_made_anew_is_kept() {
    let others = config_map("remade", "1", "") + &config_map("gone", "1", "");
    let dev = Dev::with_nodes(&(config_map("given", "1", "") + &others));
    dev.ctl("install").success();
    dev.nodes(&(config_map("given", "1", "use_external_resource: true") + &others));
    dev.converge(&["given update"]);
    dev.ns.kubectl(&["delete", "cm", "remade", "gone"]);
    dev.ns.apply(&config_map_document("remade", "theirs"));
    dev.ctl("uninstall").success().says("has made it anew");
    assert_eq!(dev.ns.names("cm"), ["given", "remade"]);
}

#[test]
fn a_renamed_object_replaces_the_old_one_unless_redefinition_is_refused() {
    let dev =
        Dev::with_nodes(&(config_map("free", "1", "") + &config_map("fixed", "1", "allow_node_redefinition: false")));
    dev.ctl("install").success();
    dev.edit("blueprint.yaml", r#""name":"free""#, r#""name":"moved""#);
    dev.converge(&["free update"]);
    dev.edit("blueprint.yaml", r#""name":"fixed""#, r#""name":"other""#);
    dev.ctl("install").status(1).says("`allow_node_redefinition` is false");
    assert_eq!(dev.ns.names("cm"), ["fixed", "moved"]);
    dev.ctl("uninstall").success();
    assert_eq!(dev.ns.names("cm"), NONE);
}
