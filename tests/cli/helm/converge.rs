//! What a second install does to a release, and that `plan` says the same.

use serde_json::json;

use super::fixture::{NOTHING, Project};
use crate::support::cluster::{kubectl, unique};

on_both_helms!(
    a_new_release_is_created_and_the_same_or_a_stopped_one_is_left_alone,
    a_change_of_input_values_file_or_chart_upgrades_that_release_in_place,
    an_unfinished_release_is_resumed,
    another_name_replaces_the_release_and_a_dropped_node_deletes_it_with_consent,
    a_renamed_node_keeps_its_release,
    a_shared_release_is_changed_only_by_taking_it_over,
    every_secret_of_a_chart_is_masked,
    what_was_changed_or_deleted_by_hand_is_reported_and_repaired,
);

fn two_releases(helm: &str) -> Project {
    let app = Project::new(helm);
    let fixed = app.release("cache", "cache-0.1.0.tgz", "").replace("{ get_input: greeting }", "fixed");
    app.helm("package chart").success();
    std::fs::rename(app.path("demo-0.1.0.tgz"), app.path("cache-0.1.0.tgz")).unwrap();
    app.nodes(&(app.release("web", "chart", "") + &fixed));
    app.ctl("install").success();
    app
}

fn a_new_release_is_created_and_the_same_or_a_stopped_one_is_left_alone(helm: &str) {
    let app = Project::new(helm);
    app.converge("", &["helm create", "web create"], &["upgrade web"]);
    app.converge("", &[], &[]).says("2 unchanged");
    app.ctl("run-workflow stop").success();
    app.converge("", &["helm update"], &[]);
    assert_eq!(app.history("web"), ["deployed"]);
}

fn a_change_of_input_values_file_or_chart_upgrades_that_release_in_place(helm: &str) {
    let app = two_releases(helm);
    app.ctl("plan -i greeting=hi").success().says(r#"ConfigMap/web.data.greeting: "hello" -> "hi""#);
    app.converge("-i greeting=hi", &["web update"], &["upgrade web"]);

    app.write("chart/templates/claim.yaml", CLAIM);
    app.write("values.yaml", "extra: false\n");
    app.change("chart: 'chart'", "chart: 'chart', values_file: values.yaml");
    app.converge("", &["web update"], &["upgrade web"]);
    app.write("values.yaml", "extra: true\n");
    app.ctl("plan").success().says("+ PersistentVolumeClaim/data");
    app.converge("--no-wait-address", &["web update"], &["upgrade web"]);

    std::fs::remove_file(app.path("chart/templates/claim.yaml")).unwrap();
    app.ctl("install").status(2).says("PersistentVolumeClaim/data").says("--yes");
    app.converge("--yes", &["web update"], &["upgrade web"]);
    assert_eq!(app.history("cache"), ["deployed"]);

    app.write("chart/templates/broken.yaml", "{{ nonsense }}");
    app.ctl("plan").says("broken.yaml");
    app.ctl("install").says("\"nonsense\" not defined");
    assert_eq!(app.changes(), NOTHING);
}

const CLAIM: &str = "{{ if .Values.extra }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata: { name: data }
spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 1Mi } } }
{{ end }}";

fn an_unfinished_release_is_resumed(helm: &str) {
    let app = Project::new(helm);
    app.change("client_config:", "max_sleep_time: 2, client_config:");
    app.ctl("install -i address=true").status(1);
    assert_eq!(app.history("web"), ["failed"]);
    app.change("max_sleep_time: 2, ", "");
    app.converge("-i address=false", &["web create"], &["upgrade web"]).never_says("using Helm");
    assert_eq!(app.ns.names("configmaps,services"), ["web"]);
}

fn another_name_replaces_the_release_and_a_dropped_node_deletes_it_with_consent(helm: &str) {
    let app = two_releases(helm);
    app.change("name: web,", "name: site,");
    app.ctl("install").status(2).says(&format!("Helm release {}/web", app.ns.name));
    app.converge("--yes", &["web replace"], &["uninstall web", "upgrade site"]);
    assert_eq!(app.ns.names("configmaps"), ["cache", "site"]);

    let kept: Vec<_> =
        app.read("blueprint.yaml").lines().filter(|line| !line.contains("cache:")).map(String::from).collect();
    app.write("blueprint.yaml", kept.join("\n"));
    std::fs::remove_file(app.path("cache-0.1.0.tgz")).unwrap();
    app.ctl("install").status(2);
    app.converge("--yes", &["cache delete"], &["uninstall cache"]);
    assert_eq!(app.ns.names("configmaps"), ["site"]);
}

fn a_renamed_node_keeps_its_release(helm: &str) {
    let app = Project::new(helm);
    app.ctl("install").success();
    app.change("  web: {", "  front: {");
    app.ctl("plan").success().says("renamed  from `web`").never_says("delete");
    app.converge("", &["front create", "web delete"], &[]);
    assert_eq!(app.runtime_properties("front")["install_output"]["version"], 1);
    app.uninstall_leaves_nothing();
}

fn what_was_changed_or_deleted_by_hand_is_reported_and_repaired(helm: &str) {
    let app = Project::new(helm);
    app.ctl("install").success();
    let patch = |data: &str| app.ns.kubectl(&["patch", "configmap/web", "-p", &format!(r#"{{"data":{data}}}"#)]);
    let repair = |shown: &str| {
        app.ctl("plan --check --no-drift").success();
        app.ctl("plan --check").status(3).says(shown);
        app.ctl("run-workflow check_drift").status(3);
        app.ctl("install").success();
        assert_eq!(app.changes(), ["upgrade web"]);
        assert_eq!(app.page("web")["greeting"], "hello");
    };
    patch(r#"{"added":"by a controller"}"#);
    app.converge("", &[], &[]);
    patch(r#"{"greeting":"edited"}"#);
    repair(r#"ConfigMap/web.data.greeting: "edited" -> "hello""#);
    app.helm("upgrade web chart --set greeting=theirs").success();
    repair(r#""theirs" -> "hello""#);
    app.helm("uninstall web").success();
    repair("missing");

    app.ns.kubectl(&["delete", "configmap/web"]);
    app.ctl("plan --check").status(3).says("ConfigMap/web: (missing)");
    app.ctl("run-workflow check_status").status(1).says("ConfigMap/web is missing");
    app.ctl("run-workflow heal").success();
    assert_eq!(app.changes(), ["upgrade web"]);
    app.ctl("plan --check").success();
}

#[test]
fn helm_3_has_help_in_repairing_a_custom_object() {
    let (app, group) = (Project::new("helm3"), unique("helm") + ".example.test");
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("dials.{group}")},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": "Dial", "plural": "dials"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    });
    let dial =
        json!({"apiVersion": format!("{group}/v1"), "kind": "Dial", "metadata": {"name": "one"}, "spec": {"level": 1}});
    app.write("chart/crds/dials.yaml", definition.to_string());
    app.write("chart/templates/dial.yaml", dial.to_string().replace("}}", "} }"));
    app.converge("", &["helm create", "web create"], &["upgrade web"]);

    let path = format!("/apis/{group}/v1/namespaces/{}/dials/one", app.ns.name);
    let read = || kubectl(&["get", "--raw", &path]).success().json();
    let mut edited = read();
    edited["spec"]["level"] = 11.into();
    app.write("../edited.json", edited.to_string());
    kubectl(&["replace", "--raw", &path, "-f", app.outside("edited.json").to_str().unwrap()]).success();
    app.converge("", &["web update"], &["upgrade web"]);
    assert_eq!(read()["spec"]["level"], 1);
    kubectl(&["delete", "crd", &format!("dials.{group}"), "--wait=false"]).success();
}

#[test]
fn helm_4_takes_over_a_release_of_helm_3() {
    let app = Project::new("helm3");
    app.ctl("install").success();
    let four = app.program.with_file_name("helm4");
    app.change(
        "helm.Binary",
        &format!("helm.Binary, properties: {{ helm_config: {{ executable_path: {} }} }}", four.display()),
    );
    app.converge("", &["helm update"], &[]).says("using Helm v4");
    app.ctl("install -i greeting=four").success();
    assert_eq!(app.page("web")["greeting"], "four");
}

fn a_shared_release_is_changed_only_by_taking_it_over(helm: &str) {
    let app = Project::new(helm);
    app.ctl("install -d first").success();
    app.ctl("install -d second").success();
    app.ctl("install -d second -i greeting=other").status(2).says("of deployment `first`");
    assert_eq!(app.page("web")["greeting"], "hello");
    app.ctl("install -d second -i greeting=other --take-over web").success();
    app.ctl("uninstall -d first").success();
    assert_eq!(app.page("web")["greeting"], "other");
    app.uninstall_leaves_nothing();
}

fn every_secret_of_a_chart_is_masked(helm: &str) {
    let app = Project::new(helm);
    let secret = |name: &str, more: &str| {
        format!(
            "---\n{{ apiVersion: v1, kind: Secret, metadata: {{ name: {name}, {more} }}, stringData: {{ any: Planted-{name} }} }}\n"
        )
    };
    let hook = "annotations: { helm.sh/hook: pre-install }";
    app.write("chart/templates/secrets.yaml", secret("one", "") + &secret("two", "") + &secret("three", hook));
    app.ctl("install").success().never_says("Planted");
    app.ctl("instances").success().says("greeting").never_says("Planted").never_says("UGxhbnRl");
    app.ctl("instances --show-secrets").success().says("Planted-one").says("Planted-three");
}
