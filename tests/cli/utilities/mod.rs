//! The utilities and Diamond plugins.

mod keys;
mod reference;
mod rest;
mod values;

use crate::support::{Sandbox, assert_all_handled};

/// `nodes` is the body of `node_templates`, indented by at least ten.
fn sandbox(nodes: &str) -> Sandbox {
    let imports = "        - plugin:cloudify-utilities-plugin\n        - plugin:cloudify-diamond-plugin";
    Sandbox::with_blueprint(&format!("{imports}\n        node_templates:{nodes}"))
}

#[test]
fn every_declared_operation_is_handled_or_refused_by_name() {
    assert_all_handled(
        "cloudify-utilities-plugin",
        &["cloudify_terminal", "cloudify_ftp", "cloudify_resources", "cloudify_iso"],
    );
    let dev = sandbox(
        "
          device: { type: cloudify.terminal.raw }",
    );
    dev.ctl("install").status(2).says("does not support the implementation `terminal.cloudify_terminal.tasks.run`");
}

#[test]
fn diamond_is_skipped_with_one_notice_and_its_settings_replace_nothing() {
    let dev = sandbox(
        "
          vm:
            type: cloudify.nodes.Compute
            properties: { agent_config: { install_method: none } }
            interfaces:
              cloudify.interfaces.monitoring_agent:
                install: { implementation: diamond.diamond_agent.tasks.install, inputs: { diamond_config: { interval: 1 } } }
                start: diamond.diamond_agent.tasks.start
                uninstall: diamond.diamond_agent.tasks.uninstall
              cloudify.interfaces.monitoring:
                start: diamond.diamond_agent.tasks.add_collectors",
    );
    assert_eq!(dev.ctl("install").success().stderr.matches("skipping the Diamond operations").count(), 1);
    dev.edit("blueprint.yaml", "interval: 1", "interval: 2");
    dev.ctl("plan --check").success();
    dev.ctl("uninstall").success();
}
