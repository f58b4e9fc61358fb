//! Nodes that Cloudify installed.

use serde_json::{Value, json};

use super::{LEAF, NONE, blueprint_in, deployments};
use crate::support::Sandbox;

fn started(deployment: &str, node: &str, runtime_properties: Value) -> Value {
    json!({"id": format!("{node}_1"), "node_id": node, "deployment_id": deployment, "state": "started", "runtime_properties": runtime_properties})
}

#[test]
fn an_imported_child_key_and_password_are_kept_and_then_removed_as_the_deployments_own() {
    let dev = Sandbox::with_blueprint(
        "
        - plugin:cloudify-utilities-plugin
        node_templates:
          child:
            type: cloudify.nodes.Component
            properties: { resource_config: { blueprint: { blueprint_archive: leaf }, deployment: { id: leaf } } }
          key:
            type: cloudify.nodes.keys.RSAKey
            properties: { resource_config: { key_name: agent } }
          pass: { type: cloudify.nodes.PasswordSecret }
        ",
    );
    blueprint_in(&dev, "leaf", LEAF);
    let instances = [
        started("leaf", "leaf", json!({})),
        started(
            "app",
            "child",
            json!({"deployment": {"id": "leaf", "name": "leaf"}, "capabilities": {"word": "plain"}}),
        ),
        started("app", "key", json!({"secret_key_name": "agent", "secrets_key_owner": true})),
        started("app", "pass", json!({"secret_name": "ps_app_pass_1", "password": {"get_secret": "ps_app_pass_1"}})),
    ];
    dev.write("../dump/instances.json", json!(instances).to_string());
    dev.write(
        "../dump/leaf.json",
        json!({"id": "leaf", "inputs": {}, "labels": [{"key": "csys-obj-parent", "value": "app"}]}).to_string(),
    );
    for name in ["agent_private", "agent_public", "ps_app_pass_1"] {
        dev.ctl(&format!("secrets set {name} from-{}", name.len())).success();
    }
    dev.ctl("state import --from-cfy ../dump blueprint.yaml -d app").success();
    dev.ctl("plan --check").success();
    dev.ctl("state import --from-cfy ../dump leaf -d leaf").success();
    dev.ctl("plan --check").success();

    dev.edit("blueprint.yaml", "key_name: agent", "key_name: moved");
    dev.ctl("install -d app").success().says("1 updated");
    dev.ctl("secrets get moved_private").success().says("from-13");
    dev.ctl("uninstall -d app").success();
    assert_eq!(dev.trace(), ["delete plain"]);
    assert_eq!(deployments(&dev), NONE);
    assert_eq!(dev.ctl("secrets list --json").json(), json!([]));
}
