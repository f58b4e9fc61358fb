//! `plan` lists the readers of what a run writes elsewhere, and a second install does nothing.

use super::{NOTHING, installed};
use crate::support::Sandbox;

fn of(dev: &Sandbox, node: &str) -> Vec<String> {
    dev.trace().into_iter().filter(|line| line.starts_with(node) && !line.contains(" st")).collect()
}

const LICENCE: &str = "
        - plugin:cloudify-utilities-plugin
        inputs: { licence: { default: first } }
        node_templates:
          writer:
            type: cloudify.nodes.secrets.Writer
            properties: { entries: { licence: { get_input: licence }, steady: always } }
          server:
            type: Data
            properties: { name: server, value: { get_secret: licence } }
            relationships: [{ type: after, target: writer }]
          other:
            type: Data
            properties: { name: other, value: { get_secret: steady } }
            relationships: [{ type: after, target: writer }]";

#[test]
fn a_reader_of_a_rewritten_secret_is_planned_asked_about_and_run_after_the_writer() {
    for is_ordered in [true, false] {
        let dev = installed(LICENCE);
        if !is_ordered {
            dev.edit("blueprint.yaml", "relationships: [{ type: after, target: writer }]", "");
            dev.ctl("install").success();
        }
        assert_eq!(dev.plan("-i licence=second"), ["server replace", "writer update"]);
        dev.ctl("install -i licence=second").status(2).says("replacing `server` may destroy a Database");
        dev.ctl("install -i licence=second --yes").success();
        assert_eq!(dev.trace().iter().find(|line| line.contains("create")).unwrap(), "server create second");
        assert_eq!(dev.plan(""), NOTHING);
    }
}

/// Each member's `establish` stores its `value` on the balancer, where `config` reads it.
const BALANCED: &str = "
        inputs: { address: { default: one } }
        node_templates:
          balancer: { type: Step, properties: { name: balancer, value: steady } }
          member:
            type: cloudify.nodes.Root
            relationships:
              - type: after
                target: balancer
                source_interfaces:
                  cloudify.interfaces.relationship_lifecycle:
                    establish:
                      implementation: |
                        sleep 0.2
                        ctx target instance runtime-properties member $address
                      inputs: { address: { get_input: address } }
          config:
            type: Step
            properties: { name: config, value: { get_attribute: [balancer, member] } }
            relationships: [{ type: after, target: member }]
          bystander: { type: Data, properties: { name: bystander, value: { get_attribute: [balancer, made] } } }";

#[test]
fn so_is_a_reader_of_what_an_establish_writes_and_no_reader_of_anything_else() {
    for is_ordered in [true, false] {
        let dev = installed(BALANCED);
        if !is_ordered {
            dev.edit("blueprint.yaml", "relationships: [{ type: after, target: member }]", "");
            dev.ctl("install").success();
        }
        assert_eq!(dev.plan("-i address=two"), ["config replace", "member update"]);
        dev.ctl("install -i address=two").success();
        assert_eq!(of(&dev, "config"), ["config delete one", "config create two"]);
        assert_eq!(dev.plan(""), NOTHING);
    }
}

#[test]
fn a_write_that_nothing_foretold_is_caught_up_with_but_loses_no_data_unasked() {
    let body = "
        node_templates:
          server: { type: Data, properties: { name: server, value: { get_secret: licence } } }";
    let writer = "
          writer:
            type: cloudify.nodes.Root
            interfaces: { cloudify.interfaces.lifecycle: { create: write.py } }
            relationships: [{ type: after, target: server }]";
    for (options, status, expected) in [("", 1, &[][..]), ("--yes", 0, &["server create second"][..])] {
        let dev = super::with_steps(body);
        dev.write("write.py", "from cloudify.manager import get_rest_client\nget_rest_client().secrets.create('licence', 'second', update_if_exists=True)\n");
        dev.ctl("secrets set licence first").success();
        dev.ctl("install").success();
        dev.trace();
        super::rewrite(&dev, &format!("{body}{writer}"));
        dev.ctl(&format!("install {options}")).status(status);
        assert_eq!(of(&dev, "server create"), expected);
    }
}

#[test]
fn an_install_that_is_still_catching_up_after_three_rounds_fails() {
    // Each passes on what it reads, but only once that has changed, so nothing foretells the write.
    let link = |at: usize| {
        let inputs = format!("{{ name: s{}, read: {{ get_secret: s{at} }} }}", at + 1);
        let create = format!("{{ create: {{ implementation: pass.py, inputs: {inputs} }} }}");
        format!(
            "\n          n{at}: {{ type: cloudify.nodes.Root, interfaces: {{ cloudify.interfaces.lifecycle: {create} }} }}"
        )
    };
    let dev = super::with_steps(&format!("\n        node_templates:{}", (0..4).map(link).collect::<String>()));
    dev.file(
        "pass.py",
        "
        from cloudify.manager import get_rest_client
        from cloudify.state import ctx_parameters as inputs
        if inputs['read'] != 'first':
            get_rest_client().secrets.create(inputs['name'], inputs['read'], update_if_exists=True)
        ",
    );
    (0..4).for_each(|at| _ = dev.ctl(&format!("secrets set s{at} first")).success());
    dev.ctl("install").success();
    dev.ctl("secrets set s0 second").success();
    dev.ctl("install").status(1).says("`n3` still had changes after 3 rounds");
    dev.ctl("install").success();
    assert_eq!((dev.secret("s4"), dev.plan("")), ("second".into(), vec![]));
}
