//! `SharedResource`, and the refusal to uninstall what others use.

use super::{LEAF, NONE, blueprint_in, deployments, output, switch, tree};
use crate::support::Sandbox;

const USER: &str = "
    inputs:
      id: { default: leaf }
    node_templates:
      shared:
        type: cloudify.nodes.SharedResource
        properties: { resource_config: { deployment: { id: { get_input: id } } } }
      reader:
        type: cloudify.nodes.Root
        interfaces:
          cloudify.interfaces.lifecycle:
            create:
              implementation: step.sh
              inputs: { step: read, word: { get_attribute: [shared, capabilities, word] } }
        relationships:
          - { type: cloudify.relationships.depends_on, target: shared }
";

pub fn sandbox() -> Sandbox {
    let dev = Sandbox::new();
    blueprint_in(&dev, "leaf", LEAF);
    blueprint_in(&dev, "user", USER);
    dev
}

#[test]
fn a_shared_deployment_is_read_followed_and_kept_from_being_uninstalled() {
    let dev = sandbox();
    dev.ctl("install user").status(2).says("there is no deployment `leaf`");
    switch(&dev, "fail-create", true);
    dev.ctl("install leaf").status(1);
    dev.ctl("install user").status(2).says("deployment `leaf` is not installed");
    switch(&dev, "fail-create", false);
    dev.ctl("install leaf").success();
    dev.ctl("install user").success();
    dev.ctl("run-workflow check_status -d user").success();
    assert_eq!(dev.trace().last().unwrap(), "read plain");
    dev.ctl("uninstall -d leaf").status(2).says("is used by `user`");

    dev.ctl("install leaf -i word=new").success();
    dev.ctl("run-workflow check_drift -d user").status(3);
    dev.ctl("plan user").success().says(r#"capabilities.word: "plain" -> "new""#);
    dev.ctl("install user").success();
    assert_eq!(dev.trace().last().unwrap(), "read new");

    dev.ctl("install leaf -d other -i word=other").success();
    dev.ctl("install user -i id=other").success();
    assert_eq!(dev.trace().last().unwrap(), "read other");
    dev.ctl("uninstall -d leaf").success();
    dev.ctl("uninstall -d user").success();
    assert_eq!(deployments(&dev), ["other"]);
}

#[test]
fn a_relationship_runs_a_workflow_of_the_shared_deployment() {
    let dev = sandbox();
    let relationship = "- type: cloudify.relationships.depends_on_shared_resource
        target: shared
        target_interfaces:
          cloudify.interfaces.relationship_lifecycle:
            establish:
              inputs: { workflow_id: execute_operation, parameters: { operation: poke, operation_kwargs: { word: in } } }
            unlink:
              inputs: { workflow_id: execute_operation, parameters: { operation: poke, operation_kwargs: { word: out } } }";
    dev.edit("user/blueprint.yaml", "- { type: cloudify.relationships.depends_on, target: shared }", relationship);
    // Both instances want the other deployment's lock.
    dev.edit("user/blueprint.yaml", "  reader:", "  reader:\n    instances: { deploy: 2 }");
    dev.ctl("install leaf").success();
    dev.ctl("install user").success();
    dev.ctl("uninstall -d user").success();
    let pokes: Vec<_> = dev.trace().into_iter().filter(|line| line.starts_with("poke")).collect();
    assert_eq!(pokes, ["poke in", "poke in", "poke out", "poke out"]);
}

#[test]
fn an_on_demand_deployment_is_installed_for_its_first_user_and_uninstalled_after_its_last() {
    let dev = sandbox();
    dev.ctl("install leaf --label csys-obj-type=on-demand-resource").success();
    dev.ctl("run-workflow uninstall").success();
    dev.trace();
    dev.ctl("install user -d one").success();
    dev.ctl("install user -d two").success();
    dev.ctl("uninstall -d one").success();
    assert_eq!(dev.trace(), ["create plain", "read plain", "read plain"]);
    dev.ctl("uninstall -d two").success();
    assert_eq!(dev.trace(), ["delete plain"]);
}

#[test]
fn a_user_of_a_grandchild_stops_the_whole_uninstall() {
    let dev = tree("one");
    blueprint_in(&dev, "user", USER);
    dev.ctl("install").success();
    dev.ctl("uninstall -d bottom").status(2).says("is used by `middle`");
    dev.ctl("install user -i id=bottom").success();
    dev.ctl("uninstall -d app").status(2).says("is used by `user`");
    assert_eq!(output(&dev, "word -d app"), "one");
    dev.ctl("uninstall -d user").success();
    dev.ctl("uninstall -d app").success();
    assert_eq!(deployments(&dev), NONE);
}

#[test]
fn deployments_cannot_come_to_use_each_other() {
    let dev = sandbox();
    dev.ctl("install leaf").success();
    dev.ctl("install user").success();
    dev.ctl("install user -d leaf -i id=user").status(2).says("form a cycle");
    dev.ctl("install user -i id=user").status(2).says("form a cycle");
    dev.ctl_with(&["install", "leaf", "-i", "word: {get_capability: [user, word]}"]).status(2).says("form a cycle");
}

#[test]
fn refresh_reads_the_shared_deployment_again() {
    let dev = sandbox();
    for command in ["install leaf", "install user", "install leaf -i word=new"] {
        dev.ctl(command).success();
    }
    dev.ctl("run-workflow check_drift -d user").status(3);
    dev.ctl("run-workflow execute_operation -d user -p operation=cloudify.interfaces.lifecycle.refresh").success();
    dev.ctl("run-workflow check_drift -d user").success();
}
