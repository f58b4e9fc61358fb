//! Time that is spent queueing for a `-j` slot never counts toward a time-out.

use crate::support::Sandbox;

/// A Component, beside a node whose every step keeps the one slot for longer than the time-out.
fn beside_a_slow_node(child_operations: &str) -> Sandbox {
    let dev = Sandbox::with_blueprint(
        "
        node_templates:
          quick:
            type: cloudify.nodes.Component
            properties:
              resource_config: { blueprint: { blueprint_archive: child }, deployment: { id: child } }
          slow:
            type: cloudify.nodes.Root
            interfaces:
              cloudify.interfaces.lifecycle:
                precreate: &slow { implementation: slow.sh, timeout: 60 }
                create: *slow
                configure: *slow
                start: *slow",
    );
    dev.write("slow.sh", "sleep 4");
    dev.write("child/quick.sh", "exit 0");
    dev.write("child/stuck.sh", "sleep 600");
    dev.file(
        "child/blueprint.yaml",
        &format!(
            "
            tosca_definitions_version: cloudify_dsl_1_5
            imports: [cloudify/types/types.yaml]
            node_templates:
              only: {{ type: cloudify.nodes.Root, interfaces: {{ cloudify.interfaces.lifecycle: {{ {child_operations} }} }} }}"
        ),
    );
    dev
}

#[test]
fn a_step_that_is_ready_does_not_time_out_in_the_queue() {
    beside_a_slow_node("").ctl("install -j 1 --timeout 3").success();
}

#[test]
fn a_component_does_not_time_out_while_its_childs_steps_queue() {
    let dev = beside_a_slow_node("create: quick.sh");
    dev.ctl("install -j 1 --timeout 3").success();
    // Comparing the child takes the one slot too.
    dev.ctl("plan --check -j 1").success();
}

#[test]
fn a_component_still_times_out_while_its_child_works() {
    let dev = beside_a_slow_node("create: { implementation: stuck.sh, timeout: 0 }");
    dev.ctl("install -j 1 --timeout 1 --only quick").status(1).says("timed out after 1s");
}
