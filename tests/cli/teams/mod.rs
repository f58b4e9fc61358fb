//! Environments, scoped secrets, protection, saved plans, history and revert.

mod environments;
mod history;
mod plans;
mod protection;
mod revert;
mod secrets;

use serde_json::Value;

use crate::state::{Engine, Place};
use crate::support::Sandbox;

const ENGINES: [Engine; 2] = [Engine::Sqlite, Engine::Postgres];

/// Each step says what it was run with. It fails where `$word` is `bad`.
const STEP: &str = r#"echo "$(ctx operation name | grep -o '[a-z]*$') $who $word" >>"$TRACE"; [ "$word" != bad ] || { echo the-disk-is-full; exit 1; }"#;

/// `api` is updated in place when `word` changes, and `db`, which holds data, is replaced when `size` does.
const SHOP: &str = "
inputs:
  word: {default: first}
  size: {type: integer, default: 1}
node_templates:
  db:
    type: cloudify.nodes.Database
    interfaces:
      cloudify.interfaces.lifecycle:
        create: &db {implementation: step.sh, inputs: {who: db, word: {get_input: size}}}
        delete: *db
  api:
    type: cloudify.nodes.Root
    interfaces:
      cloudify.interfaces.lifecycle:
        create: &api {implementation: step.sh, inputs: {who: api, word: {get_input: word}}}
        update: *api
        delete: *api
outputs:
  word: {value: {get_input: word}}";

fn shop() -> Sandbox {
    let shop = Sandbox::with_blueprint(SHOP);
    shop.write("step.sh", STEP);
    shop
}

/// With the first install done, and its trace taken.
fn installed_in(place: &Place) -> Sandbox {
    let shop = place.shared_with(shop());
    shop.ctl("install").success();
    shop.trace();
    shop
}

/// A blueprint whose Component has one of its own, which `ctl blueprints add` names and which is outside its folder.
fn nested(place: &Place) -> Sandbox {
    let top = place.shared_with(Sandbox::new());
    let holder = |blueprint: &str, id: &str| {
        top.blueprint(&format!(
            "inputs: {{word: {{default: first}}}}\nnode_templates:\n  part:\n    type: cloudify.nodes.Component\n    properties:\n      \
             resource_config: {{blueprint: {blueprint}, deployment: {{id: {id}, inputs: {{word: {{get_input: word}}}}}}}}"
        ));
        top.read("blueprint.yaml")
    };
    top.write("middle/blueprint.yaml", holder("{id: leaf, external_resource: true}", "leaf"));
    top.blueprint(SHOP);
    top.write("../leaf/blueprint.yaml", top.read("blueprint.yaml"));
    top.write("../leaf/step.sh", STEP);
    holder("{id: middle, blueprint_archive: middle}", "middle");
    top.ctl("blueprints add leaf ../leaf").success();
    top
}

fn remove_files(sandbox: &Sandbox) {
    for folder in ["app", "leaf"].map(|name| sandbox.outside(name)).iter().filter(|folder| folder.exists()) {
        std::fs::remove_dir_all(folder).unwrap();
    }
}

/// Newest first, as `NUMBER WORKFLOW OUTCOME`.
fn runs(sandbox: &Sandbox, options: &str) -> Vec<String> {
    let listed = sandbox.ctl(&format!("history --json {options}")).success().json();
    let line = |run: &Value| {
        format!("{} {} {}", run["number"], run["workflow"].as_str().unwrap(), run["outcome"].as_str().unwrap())
    };
    listed.as_array().unwrap().iter().map(line).collect()
}
