//! Taking over a module that Cloudify applied. Its state is made by the program itself, as on a Manager.

use base64::Engine;
use serde_json::{Value, json};

use super::backends::Backend;
use super::project::{ECHO, Project, real, thing};
use super::sources::{shell, zip};
use crate::support::Ran;

on_both_programs!(a_state_from_each_place_plans_no_change, a_module_without_its_whole_state_is_not_imported);

const INSTANCE: &str = "infra_a1b2c3";

/// Applies the module with no ctl, and gives the state.
fn applied(program: &str, module: &str) -> (Project, String) {
    let dev = Project::new(program, module);
    shell(&dev, &format!("cp -r tf ../manager; cd ../manager; {0} init; {0} apply -auto-approve", real(program)));
    let state = dev.read("../manager/terraform.tfstate");
    (dev, state)
}

/// The runtime properties that the plugin sets.
fn properties(state: &str) -> Value {
    let state: Value = serde_json::from_str(state).unwrap();
    let resources = state["resources"]
        .as_array()
        .unwrap()
        .iter()
        .map(|one| (one["name"].as_str().unwrap().to_string(), one.clone()));
    json!({"resources": resources.collect::<Value>(), "outputs": state["outputs"]})
}

fn import(dev: &Project, properties: Value) -> Ran {
    let instance = json!({"id": INSTANCE, "node_id": "infra", "deployment_id": "shop", "state": "started", "runtime_properties": properties});
    dev.write("../cfy/instances.json", json!([instance]).to_string());
    dev.ctl("state import --from-cfy ../cfy blueprint.yaml")
}

fn a_state_from_each_place_plans_no_change(program: &str) {
    let (dev, state) = applied(program, &format!("{ECHO}{}", thing("a", "")));
    let made = dev.files_in("world");
    let takes_over = |properties: Value| {
        let imported = import(&dev, properties).success();
        dev.ctl("plan --check").success();
        assert_eq!(dev.output("text"), "one");
        imported
    };
    let forget = || dev.ctl("uninstall --forget").success();

    takes_over(properties(&state));
    forget();
    let folder = zip(&[("tf/main.tf", ECHO.as_bytes()), ("tf/terraform.tfstate", state.as_bytes())]);
    takes_over(json!({"terraform_source": base64::prelude::BASE64_STANDARD.encode(folder)}));
    forget();

    let backend = Backend::start();
    dev.configure(json!({"backend": backend.property("shop")}));
    import(&dev, json!({})).status(2).says("has no state of the module");
    backend.put("shop", state.clone());
    takes_over(json!({}));
    forget();

    dev.configure(json!({}));
    dev.write(format!("../cfy/{INSTANCE}.tfstate"), &state);
    takes_over(json!({"resource_config": {"variables": {"text": "reloaded"}}}))
        .says("another `variables` than the blueprint's");
    dev.ctl("install").success();
    assert_eq!(dev.files_in("world"), made);
    dev.uninstall();
}

fn a_module_without_its_whole_state_is_not_imported(program: &str) {
    let (dev, state) =
        applied(program, &format!("{}resource \"random_id\" \"a\" {{ byte_length = 4 }}", thing("a", "")));
    import(&dev, json!({})).status(2).says("have no state of the module").says(&format!("{INSTANCE}.tfstate"));
    // Two resources have one name, so the runtime properties lack one.
    import(&dev, properties(&state)).status(2).says("Terraform would create or delete random_id.a");
    assert_eq!(dev.ctl("deployments --json").success().json(), json!([]));
}
