//! Children that are installed, updated and removed with their parent.

use super::{LEAF, NONE, blueprint_in, deployments, output, parent_of, switch, tree};
use crate::support::Sandbox;

fn with_leaf(deployment: &str) -> Sandbox {
    let dev = Sandbox::with_blueprint(&parent_of("blueprint_archive: leaf", deployment));
    blueprint_in(&dev, "leaf", LEAF);
    dev
}

#[test]
fn a_two_level_tree_installs_passes_capabilities_up_updates_and_uninstalls() {
    let dev = tree("one");
    dev.ctl("plan").success().says("deployment middle").says("inner.leaf: (to be created)");
    assert_eq!(deployments(&dev), NONE);
    // A parent that waits holds no slot, so one is enough.
    dev.ctl("install -j 1").success().says("\n    Installing bottom").says("bottom/leaf").says("Installed app");
    assert_eq!(dev.trace(), ["create one"]);
    assert_eq!(deployments(&dev), ["app", "middle<app", "bottom<middle"]);
    assert_eq!(output(&dev, "word"), "one");
    dev.ctl("plan --check").success();
    dev.ctl("install").success().says("1 unchanged").never_says("Installing middle");

    dev.edit("blueprint.yaml", "word: one", "word: two");
    assert_eq!(dev.plan(""), ["child update"]);
    dev.ctl("plan").success().says(r#"inner.leaf.create.word: "one" -> "two""#);
    dev.ctl("install").success();
    assert_eq!(dev.trace(), ["delete one", "create two"]);
    assert_eq!(output(&dev, "word"), "two");

    dev.edit("bottom/step.sh", "$step $word", "$step $word!");
    dev.ctl("install").success();
    assert_eq!(dev.trace(), ["delete two", "create two!"]);

    for folder in ["middle", "bottom"] {
        std::fs::remove_dir_all(dev.path(folder)).unwrap();
    }
    std::fs::remove_file(dev.path("blueprint.yaml")).unwrap();
    dev.ctl("install -d app").success().says("1 unchanged");
    dev.ctl("uninstall").success();
    assert_eq!(dev.trace(), ["delete two!"]);
    assert_eq!(deployments(&dev), NONE);
}

#[test]
fn a_secret_changed_after_install_reaches_the_grandchilds_uninstall() {
    let dev = tree("{ concat: [key-, { get_secret: pass }] }");
    dev.ctl("install").status(2).says("there is no secret `pass`");
    dev.ctl("secrets set pass first-value").success();
    dev.ctl("install").success().never_says("first-value");
    dev.ctl("secrets set pass second-value").success();
    dev.ctl("plan").success().never_says("first-value").never_says("second-value");
    dev.ctl("uninstall").success();
    assert_eq!(dev.trace(), ["create key-first-value", "delete key-second-value"]);
}

#[test]
fn an_input_given_to_uninstall_reaches_the_grandchild() {
    let dev = tree("{ get_input: word }");
    dev.edit("blueprint.yaml", "node_templates:", "inputs: { word: {} }\nnode_templates:");
    dev.ctl("install -i word=old").success();
    dev.ctl("uninstall -i word=new").success();
    assert_eq!(dev.trace(), ["create old", "delete new"]);
}

#[test]
fn children_are_scaled_stopped_and_started_with_their_node() {
    let dev = with_leaf("");
    dev.edit("blueprint.yaml", "get_attribute", "get_attributes_list");
    dev.ctl("install").success();
    dev.ctl("run-workflow scale -p scalable_entity_name=child -p delta=2").success();
    dev.ctl("run-workflow scale -p scalable_entity_name=child -p delta=-1").success();
    let children = deployments(&dev);
    assert_eq!(children.len(), 3);
    dev.ctl("run-workflow stop").success();
    assert_eq!(deployments(&dev), ["app"]);
    dev.ctl("run-workflow start").success();
    assert_eq!(deployments(&dev), children);
}

#[test]
fn a_component_finds_the_blueprint_that_a_sibling_brought() {
    let dev = Sandbox::with_blueprint(&parent_of("external_resource: true, id: brought", "inputs: { word: second }"));
    let sibling = "
  first:
    type: cloudify.nodes.Component
    properties: { resource_config: { blueprint: { id: brought, blueprint_archive: leaf } } }
  child:
    relationships: [{ type: cloudify.relationships.depends_on, target: first }]";
    dev.edit("blueprint.yaml", "\n  child:", sibling);
    blueprint_in(&dev, "leaf", LEAF);
    dev.ctl("install").success();
    dev.ctl("plan --check").success();
    assert_eq!(dev.trace(), ["create plain", "create second"]);
}

#[test]
fn a_constrained_input_gets_a_secrets_value_and_is_checked() {
    let dev = with_leaf("inputs: { word: { get_secret: pass } }");
    dev.edit("leaf/blueprint.yaml", "{ default: plain }", "{ constraints: [{ min_length: 8 }] }");
    dev.ctl("secrets set pass short").success();
    dev.ctl("install").status(1).says("input `word`");
    dev.ctl("secrets set pass long-enough").success();
    dev.ctl("install").success();
    assert_eq!(dev.trace(), ["create long-enough"]);
}

#[test]
fn a_cycle_of_deployments_is_refused_before_anything_runs() {
    for (path, deployment) in [(".", ""), ("leaf", "id: app")] {
        let dev = with_leaf("");
        dev.blueprint(&parent_of(&format!("blueprint_archive: {path}"), deployment));
        dev.ctl("install").status(2).says("the deployments form a cycle");
        assert_eq!(deployments(&dev), NONE);
    }
    let dev = tree("one");
    blueprint_in(&dev, "bottom", &parent_of("blueprint_archive: ../middle", "id: middle, inputs: { word: again }"));
    dev.edit("bottom/blueprint.yaml", "node_templates:", "inputs: { word: {} }\nnode_templates:");
    dev.ctl("install").status(2).says("cycle: `app` → `middle` → `bottom` → `middle`");
    assert_eq!(deployments(&dev), NONE);
}

#[test]
fn what_is_wrong_with_a_grandchild_is_refused_before_anything_runs() {
    let dev = tree("one");
    dev.edit("bottom/blueprint.yaml", "inputs:\n  word", "inputs:\n  size: {}\n  word");
    dev.ctl("install").status(2).says("bottom/blueprint.yaml").says("input `size` needs a value");
    assert_eq!(deployments(&dev), NONE);
    blueprint_in(&dev, "bottom", LEAF);
    dev.ctl("install").success();
    dev.edit("bottom/blueprint.yaml", "cloudify.nodes.Root", "cloudify.nodes.Rot");
    dev.ctl("install").status(2).says("cloudify.nodes.Rot");

    dev.blueprint(&parent_of("blueprint_archive: midle", "id: middle"));
    dev.ctl("install").status(2).says("no file `midle`");
    dev.edit("blueprint.yaml", "      resource_config:", "      client: { host: elsewhere }\n      resource_config:");
    dev.ctl("install").status(2).says("does not support `client`");
}

#[test]
fn losing_a_child_or_its_data_needs_consent() {
    let dev = with_leaf("id: first, inputs: { word: one }");
    dev.edit("leaf/blueprint.yaml", "cloudify.nodes.Root", "cloudify.nodes.Database");
    dev.ctl("install").success();
    dev.edit("blueprint.yaml", "word: one", "word: two");
    dev.ctl("install").status(2).says("a Database of `leaf` in deployment `first`");
    dev.ctl("install --yes").success();

    dev.edit("blueprint.yaml", "id: first", "id: second");
    assert_eq!(dev.plan(""), ["child replace"]);
    dev.ctl("install").status(2).says("destroys deployment first");
    dev.ctl("install --yes").success();
    assert_eq!(deployments(&dev), ["app", "second<app"]);
    assert_eq!(dev.trace(), ["create one", "delete one", "create two", "delete two", "create two"]);
}

#[test]
fn a_renamed_node_takes_its_child_over() {
    let dev = with_leaf("id: kept");
    dev.ctl("install").success();
    dev.edit("blueprint.yaml", "child", "renamed");
    dev.ctl("install").success();
    assert_eq!(deployments(&dev), ["app", "kept<app"]);
    dev.ctl("uninstall").success();
    assert_eq!(dev.trace(), ["create plain", "delete plain"]);
}

#[test]
fn suffixes_have_no_limit_and_another_deployment_is_never_taken() {
    let dev = with_leaf("id: web");
    dev.ctl("install leaf -d web").success();
    dev.ctl("install").status(2).says("deployment `web` exists already");
    dev.ctl("install leaf -d web-1").success();
    dev.edit("blueprint.yaml", "id: web", "id: web, auto_inc_suffix: true");
    dev.edit("blueprint.yaml", "    properties:", "    instances: { deploy: 11 }\n    properties:");
    dev.edit("blueprint.yaml", "get_attribute", "get_attributes_list");
    dev.ctl("install").success();
    let listed = deployments(&dev);
    assert_eq!(listed.len(), 14);
    assert!(["web-0<app", "web-1", "web-11<app"].iter().all(|id| listed.contains(&id.to_string())), "{listed:?}");
    dev.ctl("uninstall -d app").success();
    assert_eq!(deployments(&dev), ["web", "web-1"]);
}

#[test]
fn an_external_deployment_is_read_and_left_alone() {
    let dev = Sandbox::with_blueprint(&parent_of("external_resource: true", "id: leaf, external_resource: true"));
    blueprint_in(&dev, "leaf", LEAF);
    dev.ctl("install").status(2).says("there is no deployment `leaf`");
    dev.ctl("install leaf").success();
    dev.ctl("install").success().says("word = plain");
    dev.ctl("uninstall -d app").success();
    assert_eq!(dev.trace(), ["create plain"]);
    assert_eq!(deployments(&dev), ["leaf"]);
}

#[test]
fn a_blueprint_id_is_read_from_its_path_at_each_install() {
    let dev = Sandbox::with_blueprint(&parent_of("external_resource: true, id: named", "id: leaf"));
    blueprint_in(&dev, "../elsewhere", LEAF);
    dev.ctl("install").status(2).says("ctl blueprints add named PATH");
    dev.ctl("blueprints add named ../nowhere").status(2);
    dev.ctl("blueprints add named ../elsewhere").success();
    assert_eq!(dev.ctl("blueprints list --json").json()[0]["path"], dev.outside("elsewhere").to_str().unwrap());
    dev.ctl("install").success();
    // An edit that install does not run is stored all the same.
    dev.edit("../elsewhere/blueprint.yaml", "step: delete", "step: mended");
    dev.ctl("install").success();
    dev.ctl("blueprints delete named").success();
    dev.ctl("blueprints delete named").status(2);
    dev.ctl("uninstall").success();
    assert_eq!(dev.trace(), ["create plain", "mended plain"]);
}

#[test]
fn a_blueprint_node_names_a_blueprint_while_it_is_installed() {
    let dev = Sandbox::with_blueprint(&parent_of("external_resource: true, id: named", "id: leaf"));
    let node = "
  source:
    type: cloudify.nodes.Blueprint
    properties: { resource_config: { id: named, blueprint_archive: leaf.zip } }
  child:
    relationships: [{ type: cloudify.relationships.depends_on, target: source }]";
    dev.edit("blueprint.yaml", "\n  child:", node);
    blueprint_in(&dev, "leaf", LEAF);
    super::archives::pack(&dev, "leaf", "leaf.zip");
    dev.ctl("install").success().says("word = plain");
    dev.ctl("plan --check").success();
    dev.ctl("blueprints list").success().says("named");
    dev.ctl("uninstall").success();
    dev.ctl("blueprints list").success().never_says("named");
    assert_eq!(dev.files_in("tmp").len(), 0);
}

#[test]
fn a_child_gets_secrets_and_labels_and_may_be_quiet() {
    let dev = with_leaf("id: leaf, logs: false, labels: [{ tier: gold }]");
    dev.edit(
        "blueprint.yaml",
        "      resource_config:",
        "      secrets: { first: for-the-child }\n      resource_config:",
    );
    dev.edit("leaf/blueprint.yaml", "default: plain", "default: { get_secret: first }");
    dev.ctl("install").success().never_says("doing create");
    dev.ctl("deployments --label tier=gold").success().says("leaf");

    dev.edit("blueprint.yaml", ", labels: [{ tier: gold }]", "");
    dev.edit("blueprint.yaml", "first:", "second:");
    dev.edit("leaf/blueprint.yaml", "get_secret: first", "get_secret: second");
    dev.ctl("install").success();
    dev.ctl("deployments --label tier=gold").success().says("No deployments");
    dev.ctl("secrets list").success().says("second").never_says("first");
    dev.ctl("uninstall").success();
    dev.ctl("secrets list").success().never_says("second");
}

#[test]
fn checks_and_healing_reach_the_children() {
    let dev = tree("one");
    dev.ctl("install").success();
    dev.ctl("run-workflow check_status").success();
    dev.ctl("run-workflow check_drift").success();
    assert_eq!(dev.trace(), ["create one", "check one"]);
    switch(&dev, "fail-check", true);
    dev.ctl("run-workflow check_status").status(1).says("bottom/leaf");
    dev.ctl("run-workflow heal").success();
    assert!(dev.trace().ends_with(&["delete one".into(), "create one".into()]));

    dev.ctl("install bottom -d bottom -i word=meddled").success();
    dev.ctl("run-workflow check_drift -d app").status(3).says("capabilities.word");
    dev.ctl("install").success();
    assert_eq!(output(&dev, "word -d bottom"), "one");
}

#[test]
fn siblings_read_their_parent_and_each_other() {
    let dev = Sandbox::with_blueprint(
        "
        inputs:
          zone: { default: north }
        node_templates:
          first:
            type: cloudify.nodes.Component
            properties:
              resource_config: { blueprint: { blueprint_archive: reader }, deployment: { id: first } }
          second:
            type: cloudify.nodes.Component
            properties:
              resource_config:
                blueprint: { blueprint_archive: leaf/blueprint.yaml }
                deployment: { id: second, inputs: { word: { get_capability: [first, word] } } }
            relationships: [{ type: cloudify.relationships.depends_on, target: first }]
        capabilities:
          zone: { value: { get_input: zone } }
        ",
    );
    blueprint_in(&dev, "leaf", LEAF);
    blueprint_in(&dev, "reader", &LEAF.replace("default: plain", "default: { get_environment_capability: zone }"));
    dev.ctl("install").success();
    assert_eq!(dev.trace(), ["create north", "create north"]);
    dev.ctl("plan -i zone=south").success().says(r#"environment.zone: "north" -> "south""#);
    dev.ctl("install -i zone=south").success();
    assert_eq!(dev.trace().iter().filter(|line| *line == "create south").count(), 2);
    dev.ctl("install --replace first --yes").success();
    dev.ctl("uninstall").success();
    assert_eq!(deployments(&dev), NONE);
}

#[test]
fn refresh_reads_the_child_again_and_update_brings_it_back_to_its_node() {
    let dev = with_leaf("id: inner, inputs: { word: given }");
    let operate = |name: &str| dev.ctl(&format!("run-workflow execute_operation -d app -p operation={name}")).success();
    dev.ctl("install").success();
    dev.ctl("install leaf -d inner -i word=changed").success();
    assert_eq!(output(&dev, "word -d app"), "given");
    operate("cloudify.interfaces.lifecycle.refresh");
    assert_eq!(output(&dev, "word -d app"), "changed");

    dev.trace();
    operate("cloudify.interfaces.lifecycle.update");
    assert_eq!(dev.trace(), ["delete changed", "create given"]);
    assert_eq!(output(&dev, "word -d app"), "given");
    dev.ctl("uninstall -d app").success();
    assert_eq!(deployments(&dev), NONE);
}
