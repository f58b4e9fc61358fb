//! What was made is removed with the attributes and capabilities that it was made with, and with today's credentials.

use super::{NOTHING, installed, rewrite, turn, with_steps};
use crate::support::{Running, Sandbox};

const ZONE: &str = "
        inputs: { name: { default: one } }
        node_templates:
          zone: { type: Step, properties: { name: zone, value: { get_input: name } } }
          record:
            type: Step
            properties: { name: record, value: { get_attribute: [zone, made] } }
            relationships: [{ type: after, target: zone }]";

fn deletes(dev: &Sandbox, node: &str) -> Vec<String> {
    dev.trace().into_iter().filter(|line| line.starts_with(&format!("{node} delete"))).collect()
}

#[test]
fn a_replaced_reader_is_deleted_with_the_old_attribute_and_later_with_the_new() {
    let dev = installed(ZONE);
    dev.ctl("install -i name=two").success();
    assert_eq!(deletes(&dev, "record"), ["record delete one"]);
    dev.ctl("uninstall").success();
    assert_eq!(deletes(&dev, "record"), ["record delete two"]);
}

#[test]
fn so_is_one_whose_source_has_left_the_blueprint_before_it() {
    let dev = installed(ZONE);
    rewrite(&dev, &ZONE.replace("zone", "area"));
    dev.ctl("install -i name=two").success();
    assert_eq!(deletes(&dev, "record"), ["record delete one"]);
}

#[test]
fn so_is_one_that_a_failed_or_partial_install_never_reached() {
    let dev = installed(ZONE);
    dev.ctl("install --only zone -i name=two").success();
    turn(&dev, "fail.record.stop", true);
    dev.ctl("install").status(1);
    turn(&dev, "fail.record.stop", false);
    dev.ctl("uninstall").success();
    assert_eq!(deletes(&dev, "record"), ["record delete one"]);
}

#[test]
fn so_is_one_that_an_edit_has_given_the_same_value_from_another_node() {
    let reading = |source: &str| {
        format!(
            "
        inputs: {{ name: {{ default: one }} }}
        node_templates:
          old: {{ type: Step, properties: {{ name: old, value: one }} }}
          new: {{ type: Step, properties: {{ name: new, value: {{ get_input: name }} }} }}
          record:
            type: cloudify.nodes.Root
            interfaces:
              cloudify.interfaces.lifecycle:
                create: {{ implementation: say.sh, inputs: {{ step: create, zone: &zone {{ get_attribute: [{source}, made] }} }} }}
                delete: {{ implementation: say.sh, inputs: {{ step: delete, zone: *zone }} }}
            relationships: [{{ type: after, target: old }}, {{ type: after, target: new }}]"
        )
    };
    let dev = with_steps(&reading("old"));
    dev.write("say.sh", r#"echo "record $step $zone" >> "$TRACE""#);
    dev.ctl("install").success();
    rewrite(&dev, &reading("new"));
    dev.ctl("install").success().says("3 unchanged");
    dev.ctl("install --only new -i name=two").success();
    dev.ctl("install").success();
    assert_eq!(deletes(&dev, "record"), ["record delete one"]);
}

#[test]
#[ignore = "needs CTL_RELEASED, the binary of a release: `just upgrade` builds one"]
fn what_a_release_installed_is_deleted_with_the_attribute_that_was_there_before_the_edit() {
    let dev = with_steps(ZONE);
    dev.released_ctl("install").success();
    assert_eq!(dev.plan(""), NOTHING);
    dev.ctl("install -i name=two").success();
    assert_eq!(deletes(&dev, "record"), ["record delete one"]);
}

#[test]
fn a_reader_of_a_capability_is_deleted_with_the_old_value() {
    let dev = Sandbox::new();
    dev.file("step.sh", super::STEP);
    dev.file("steps.yaml", super::TYPES);
    let provider = "
        inputs: { name: {} }
        node_templates: { nothing: { type: cloudify.nodes.Root } }
        capabilities: { zone: { value: { get_input: name } } }";
    rewrite(&dev, provider);
    dev.write("provider.yaml", dev.read("blueprint.yaml"));
    rewrite(
        &dev,
        "\n        node_templates: { record: { type: Step, properties: { name: record, value: { get_capability: [dns, zone] } } } }",
    );
    dev.ctl("install provider.yaml -d dns -i name=one").success();
    dev.ctl("install").success();
    dev.ctl("install provider.yaml -d dns -i name=two").success();
    dev.ctl("install").success();
    assert_eq!(deletes(&dev, "record"), ["record delete one"]);
    dev.ctl("install provider.yaml -d dns -i name=three").success();
    dev.ctl("uninstall -d app").success();
    assert_eq!(deletes(&dev, "record"), ["record delete two"]);
}

#[test]
fn a_credential_and_a_secret_are_todays() {
    let dev = Sandbox::with_blueprint(
        "
        node_templates:
          login:
            type: cloudify.nodes.Root
            interfaces:
              cloudify.interfaces.lifecycle: { create: { implementation: store.sh, inputs: { value: first } } }
          app:
            type: cloudify.nodes.Root
            interfaces:
              cloudify.interfaces.lifecycle:
                create: &step
                  implementation: say.sh
                  inputs:
                    place: { get_attribute: [login, place] }
                    login: { get_attribute: [login, api_token] }
                    word: { get_secret: word }
                delete: *step
            relationships: [{ type: cloudify.relationships.depends_on, target: login }]",
    );
    dev.write("store.sh", r#"for name in place api_token; do ctx instance runtime-properties $name "$value"; done"#);
    dev.write("say.sh", r#"echo "$place $login $word" >> "$TRACE""#);
    dev.ctl("secrets set word first").success();
    dev.ctl("install").success();
    dev.execute(&["login"], "cloudify.interfaces.lifecycle.create", serde_json::json!({"value": "second"})).success();
    dev.ctl("secrets set word second").success();
    dev.ctl("uninstall").success();
    assert_eq!(dev.trace(), ["first first first", "first second second"]);
}

#[test]
fn a_blueprint_that_was_not_named_never_replaces_another() {
    let dev = installed(ZONE);
    let head = "tosca_definitions_version: cloudify_dsl_1_5\nimports: [cloudify/types/types.yaml]\n";
    dev.write(
        "../other/blueprint.yaml",
        format!("{head}node_templates: {{ unrelated: {{ type: cloudify.nodes.Root }} }}"),
    );
    let in_folder =
        |folder: &str, words: &[&str]| Running::start(dev.command(words).current_dir(dev.outside(folder))).wait();
    for command in ["install", "plan"] {
        in_folder("other", &[command, "-d", "app"]).status(2).says("shares no node with the blueprint in this folder");
    }
    // Another checkout of the same blueprint is no stranger.
    for name in ["blueprint.yaml", "steps.yaml", "step.sh"] {
        dev.write(format!("../checkout/{name}"), dev.read(name));
    }
    in_folder("checkout", &["install", "-d", "app"]).success().says("2 unchanged");
    assert_eq!(dev.trace(), NOTHING);
    in_folder("other", &["install", ".", "-d", "app"]).success().says("2 deleted");
}
