//! `ctl state export`, `import` and `rekey`.

use std::os::unix::fs::PermissionsExt;

use super::{Engine, Gate, KEY, Place, deployments, secret, shop, world};
use crate::support::Sandbox;

on_both_engines! {
    deployments_move_to_another_store_and_key_and_back,
    an_import_overwrites_only_when_told_to,
    rekey_changes_the_key_and_nothing_else,
}

fn deployments_move_to_another_store_and_key_and_back(engine: Engine) {
    let mut dev = shop();
    dev.ctl("secrets set name planted-secret").success();
    dev.ctl("blueprints add shop .").success();
    dev.ctl("install -i size=planted-input --label team=shop").success();
    let everything = |dev: &Sandbox| {
        ["deployments", "instances", "outputs", "logs", "secrets list", "secrets get name", "blueprints list"]
            .map(|command| dev.ctl(&format!("{command} --json")).success().stdout)
    };
    let before = everything(&dev);
    dev.ctl("state export ../backup.json").success().says("Exported 1 deployment and 1 secret");
    assert!(!dev.read("../backup.json").contains("planted"));
    assert_eq!(dev.outside("backup.json").metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let place = Place::new(engine);
    dev = place.shared_with(dev);
    dev.ctl("state import ../backup.json").success().says("Imported 1 deployment and 1 secret");
    assert_eq!((everything(&dev), dev.plan("")), (before, vec![]));
    dev.ctl("state export ../backup.json").success();

    let other = Sandbox::new();
    other.write("backup.json", dev.read("../backup.json"));
    other.ctl("state import backup.json").status(2).says("sealed with another key");
    other.write("team.key", format!("{KEY}\r\n"));
    other.ctl("state import backup.json --key-file team.key").success();
    other.ctl("uninstall -d app").success();
    assert_eq!(world(&dev), [""; 0]);
}

fn an_import_overwrites_only_when_told_to(engine: Engine) {
    let place = Place::new(engine);
    let dev = place.shared_with(shop());
    dev.ctl("secrets set same unchanged").success();
    dev.ctl("secrets set name before").success();
    dev.ctl("install").success();
    dev.ctl("state export ../backup.json").success();
    dev.ctl("secrets set name after").success();
    dev.edit("blueprint.yaml", "node_templates:", "node_templates:\n  later: {type: cloudify.nodes.Root}");
    dev.ctl("install").success();

    let refused = dev.ctl("state import ../backup.json").status(2);
    refused.says("has the deployment `app`").says("the secret `name`").never_says("`same`");
    assert_eq!((secret(&dev, "name"), dev.plan("")), ("after".into(), vec![]));
    dev.ctl("state import ../backup.json --overwrite").success();
    assert_eq!((secret(&dev, "name"), dev.plan("")), ("before".into(), vec!["later create".into()]));
    assert_eq!((place.count("kind = 'instance'"), place.count("kind = 'revision'")), (2, 1));
}

fn rekey_changes_the_key_and_nothing_else(engine: Engine) {
    let place = Place::new(engine);
    let mut dev = place.shared_with(shop());
    dev.ctl("secrets set name value").success();
    let (gate, run) = Gate::stop_an_install(&dev);
    dev.ctl_with_stdin("state rekey", "second key\n").status(1).says("another ctl has the state open");
    drop(gate);
    run.wait().success();

    dev.ctl("state rekey").status(2).says("there is no new key");
    dev.ctl_with_stdin("state rekey", "second key\n").success();
    dev.ctl("status").status(1).says("is not the one");
    dev.set("CTL_KEY", "second key");
    dev.set("CTL_NEW_KEY", "third key");
    dev.ctl("state rekey").success();
    dev.set("CTL_KEY", "third key");
    assert_eq!(secret(&dev, "name"), "value");
    dev.ctl("logs").success().says("at the gate");
    dev.ctl("uninstall").success();
    assert_eq!(world(&dev), [""; 0]);
}

#[test]
fn one_deployment_travels_with_its_children_and_their_secrets() {
    let dev = Sandbox::with_blueprint("node_templates: {node: {type: cloudify.nodes.Root}}");
    dev.ctl("secrets set used value").success();
    dev.ctl("secrets set unused value").success();
    dev.ctl("install -d parent").success();
    dev.ctl("install -d stranger").success();
    dev.blueprint(
        "
        node_types: {Reader: {derived_from: cloudify.nodes.Root, properties: {value: {}}}}
        node_templates: {node: {type: Reader, properties: {value: {get_secret: used}}}}
        ",
    );
    dev.ctl("install -d child --parent parent").success();
    dev.ctl("state export part.json -d absent").status(2).says("there is no deployment `absent`");
    let exported = dev.ctl("state export part.json -d parent --json").success().json();
    assert_eq!(
        exported,
        serde_json::json!({"deployments": ["child", "parent"], "secrets": ["used"], "blueprints": []})
    );
    dev.ctl("state import part.json -d child --state ../other").success().says("1 deployment and 1 secret");
}

#[test]
fn a_file_that_is_not_whole_imports_nothing() {
    let dev = shop();
    dev.ctl("install").success();
    dev.ctl("state export ../backup.json").success();
    dev.ctl("state export absent/backup.json").status(1).says("cannot write `absent/backup.json`");
    let whole = dev.read("../backup.json");
    dev.ctl("uninstall --forget").success();
    for (text, problem) in [
        (whole[..whole.len() / 2].into(), "is not a whole file from `ctl state export`"),
        (dev.read("blueprint.yaml"), "is not a whole file from `ctl state export`"),
        (whole.replace("\"ctl_state_format\": 2", "\"ctl_state_format\": 99"), "upgrade ctl"),
        (whole.replace("\"key\": \"second_", "\"key\": \"other_"), "damaged (instance/app/other_"),
    ] {
        dev.write("../backup.json", text);
        dev.ctl("state import ../backup.json").status(2).says(problem);
    }
    assert_eq!(deployments(&dev), [""; 0]);
}
