//! The utilities plugin's `DeploymentProxy` and `NodeInstanceProxy`.

use serde_json::json;

use super::{LEAF, NONE, blueprint_in, deployments};
use crate::support::Sandbox;

fn sandbox(kind: &str, config: &str) -> Sandbox {
    let dev = Sandbox::with_blueprint(&format!(
        "
        - plugin:cloudify-utilities-plugin
        node_templates:
          proxy:
            type: cloudify.nodes.{kind}
            properties: {{ resource_config: {{ {config} }} }}
        "
    ));
    blueprint_in(&dev, "leaf", LEAF);
    dev
}

#[test]
fn a_proxy_owns_a_deployment_and_shows_its_outputs() {
    let dev = sandbox(
        "DeploymentProxy",
        "blueprint: { blueprint_archive: leaf }, deployment: { id: leaf, inputs: { word: one } }",
    );
    dev.ctl("install").success();
    assert_eq!(dev.runtime_properties("proxy")["deployment"], json!({"id": "leaf", "outputs": {"word": "one"}}));
    dev.ctl("plan --check").success();
    dev.ctl("uninstall").success();
    assert_eq!(dev.trace(), ["create one", "delete one"]);
    assert_eq!(deployments(&dev), NONE);
}

#[test]
fn an_external_deployment_has_its_outputs_renamed_and_is_left_alone() {
    let dev = sandbox(
        "DeploymentProxy",
        "deployment: { id: leaf, external_resource: true, outputs: { word: said, absent: blank } }",
    );
    dev.ctl("install leaf").success();
    dev.ctl("install").success();
    let shown = dev.ctl("instances -d app --json").json();
    assert_eq!(shown[0]["runtime_properties"]["deployment"]["outputs"], json!({"said": "plain", "blank": ""}));
    dev.ctl("uninstall -d leaf").status(2).says("is used by `app`");
    dev.ctl("uninstall -d app").success();
    assert_eq!(dev.trace(), ["create plain"]);
}

#[test]
fn an_instance_proxy_shows_runtime_properties() {
    let dev =
        sandbox("NodeInstanceProxy", "blueprint: { blueprint_archive: leaf }, node_instance: { node: { id: leaf } }");
    dev.edit("leaf/step.sh", "set -e", "ctx instance runtime-properties said \"$word\"");
    dev.ctl("install").success();
    let shown = dev.runtime_properties("proxy")["NodeInstanceProxy"].clone();
    assert_eq!(shown.as_object().unwrap().values().collect::<Vec<_>>(), [&json!({"said": "plain"})]);
}
