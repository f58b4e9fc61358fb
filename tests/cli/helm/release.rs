//! A release's operations and workflow, and whose it is.

use serde_json::json;

use super::fixture::{NOTHING, Project};

on_both_helms!(
    a_release_installs_with_its_runtime_properties_and_uninstalls_from_the_stored_copy,
    a_release_of_someone_else_is_refused_unless_external_and_is_never_removed,
    upgrade_release_lays_its_parameters_over_the_node_and_rolls_back_a_failure,
    an_address_is_waited_for_unless_that_is_skipped,
);

fn a_release_installs_with_its_runtime_properties_and_uninstalls_from_the_stored_copy(helm: &str) {
    let mut app = Project::new(helm);
    app.set("HELM_NAMESPACE", "elsewhere");
    app.set("HELM_KUBETOKEN", "not-this-one");
    // `uninstall` would refuse both flags.
    app.nodes(&app.release("web", "./chart", "{ name: create-namespace }, { name: history-max, value: 5 }"));
    app.ctl("install").success().says(&format!("using Helm v{}", &helm[4..]));
    assert_eq!(app.page("web"), json!({"greeting": "hello", "chart": "0.1.0"}));

    let (stored, binary) = (app.runtime_properties("web"), app.runtime_properties("helm"));
    let output = &stored["install_output"];
    assert_eq!(
        [&output["name"], &output["version"], &output["info"]["status"]],
        [&json!("web"), &json!(1), &json!("deployed")]
    );
    assert_eq!(output["config"], json!({"greeting": "hello", "address": false}));
    assert_eq!((&output["chart"]["metadata"]["name"], output["chart"].get("templates")), (&json!("demo"), None));
    assert_eq!(stored["status_output"]["manifest"]["demo/templates/the-page.yaml"]["apiVersion"], "v1");
    let live = &stored["kubernetes_status"]["demo_templates_the__page"];
    assert!(live["api_version"] == "v1" && live["metadata"]["resource_version"].is_string(), "{live}");
    for name in ["executable_path", "HELM_CONFIG_HOME", "HELM_CACHE_HOME", "HELM_DATA_HOME"] {
        assert_eq!(stored[name], binary[name]);
        assert!(std::path::Path::new(binary[name].as_str().unwrap()).exists(), "{name}");
    }
    app.ctl("run-workflow check_status").success();
    app.ctl("run-workflow check_drift").success();

    std::fs::remove_dir_all(app.path("chart")).unwrap();
    app.uninstall_leaves_nothing();
    assert!(app.outside("bin/helm").exists());
}

fn a_release_of_someone_else_is_refused_unless_external_and_is_never_removed(helm: &str) {
    let app = Project::new(helm);
    app.change("client_config:", "use_external_resource: true, client_config:");
    app.ctl("install").status(1).says("/web does not exist");
    app.helm("install web chart --set greeting=theirs").success();
    app.ctl("install").success();
    assert_eq!(app.runtime_properties("web")["status_output"]["config"]["greeting"], "theirs");
    app.ctl("plan --check").success();
    app.ctl("uninstall").success();

    app.change("use_external_resource: true, ", "");
    app.ctl("install --yes").status(1).says("/web already exists, and no deployment here made it");
    app.ctl("uninstall").success();
    assert_eq!(app.changes(), NOTHING);
    assert_eq!(app.page("web")["greeting"], "theirs");
}

fn upgrade_release_lays_its_parameters_over_the_node_and_rolls_back_a_failure(helm: &str) {
    let app = Project::new(helm);
    app.ctl("install -i greeting=kept").success();
    let upgrade = |parameters: serde_json::Value| {
        app.ctl_with(&["run-workflow", "upgrade_release", "-p", &parameters.to_string()])
    };

    app.set_chart_version("0.2.0");
    app.helm("package chart").success();
    app.set_chart_version("0.1.0");
    upgrade(json!({"node_instance_id": "web", "chart": "demo-0.2.0.tgz"})).success();
    assert_eq!(app.page("web"), json!({"greeting": "kept", "chart": "0.2.0"}));
    upgrade(json!({"node_instance_id": "", "set_values": [{"name": "greeting", "value": "given"}]})).success();
    assert_eq!(app.page("web"), json!({"greeting": "given", "chart": "0.1.0"}));
    assert_eq!(app.runtime_properties("web")["install_output"]["version"], 3);
    app.converge("", &[], &[]);

    let flags = json!([{"name": "timeout", "value": "2s"}]);
    upgrade(json!({"node_instance_id": "web", "set_values": [{"name": "address", "value": true}], "flags": flags}))
        .status(1);
    assert_eq!(app.page("web")["greeting"], "given");
    assert_eq!(app.ns.names("services"), NOTHING);
    upgrade(json!({"node_instance_id": "helm"})).status(1).says("`helm` is not a Helm Release");
    upgrade(json!({"node_instance_id": "web", "flags": "wait"})).status(1).says("`flags`");
}

fn an_address_is_waited_for_unless_that_is_skipped(helm: &str) {
    let app = Project::new(helm);
    let mut install = app.spawn("install -i address=true");
    install.wait_for(&format!("waiting for Service {}/web", app.ns.name), 1);
    app.give_address("web");
    install.wait().success().says("--no-wait-address");

    app.nodes(&(app.release("web", "chart", "") + &app.release("other", "chart", "")));
    app.ctl("install --no-wait-address").success();
    app.ctl("run-workflow check_status").success().says("Service/other is not ready");
}

#[test]
fn deployments_share_a_release_only_if_they_agree_on_it_and_the_last_one_removes_it() {
    let app = Project::new("helm3");
    app.ctl("install -d one").success();
    app.changes();
    app.ctl("install -d two -i greeting=other").status(2).says("of deployment `one`, with other contents");
    app.ctl("install -d two -i greeting=hello").success().says("sharing Helm release");
    app.ctl("uninstall -d one").success().says("keeping Helm release");
    assert_eq!(app.changes(), NOTHING);
    app.uninstall_leaves_nothing();
}

#[test]
fn what_is_sure_to_fail_is_refused_before_anything_runs() {
    let app = Project::new("helm3");
    let nodes = [
        app.release("a", "chart", "{ name: kube-token, value: abc }"),
        app.release("b", "gone-0.1.0.tgz", ""),
        app.release("c", "chart", "").replace("chart:", "values_file: value.yaml, chart:"),
    ];
    app.nodes(&nodes.concat());
    app.ctl("install")
        .status(2)
        .says("cannot have the flag `kube-token`")
        .says("no file `gone-0.1.0.tgz`")
        .says("no file `value.yaml`");
    assert_eq!(app.calls(), NOTHING);

    app.nodes(&app.release("web", "chatr", ""));
    app.ctl("install").status(2).says("the chart `chatr` is neither a folder of the blueprint");
    assert_eq!(app.changes(), NOTHING);
}

#[test]
fn a_release_that_cloudify_installed_is_kept_then_upgraded_and_removed_as_ones_own() {
    let app = Project::new("helm3");
    let output = app.helm("install web chart --output json").success().json();
    let instance = |node: &str, stored| json!({"id": format!("{node}_abc123"), "node_id": node, "deployment_id": "app", "state": "started", "runtime_properties": stored});
    let instances = json!([
        instance("helm", json!({"executable_path": "/gone/helm"})),
        instance("web", json!({"install_output": output}))
    ]);
    app.write("../cfy/cfy.json", instances.to_string());
    app.ctl("state import --from-cfy ../cfy blueprint.yaml").success();
    app.converge("", &[], &[]);
    app.converge("-i greeting=ours", &["web update"], &["upgrade web"]);
    app.uninstall_leaves_nothing();
}
