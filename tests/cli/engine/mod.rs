//! Installing, converging and the workflows, on local scripts.

mod converge;
mod cut_off;
mod failed_edits;
mod masking;
mod random_edits;
mod reads;
mod recovery;
mod removal;
mod renames;
mod replacing;
mod saved;
mod secrets;
mod side_effects;
mod slots;
mod traces;
mod watch;
mod workflows;

use crate::support::{Sandbox, sorted};

/// Each operation appends `NODE OPERATION [VALUE]` to the trace. It then waits while the file `hold.NODE.OPERATION`
/// exists beside the trace, and fails if `fail.NODE.OPERATION` does.
const STEP: &str = r#"
    #!/bin/sh
    echo "$node $step${value:+ $value}" >> "$TRACE"
    [ "$step" != create ] || ctx instance runtime-properties made "$value"
    while [ -e "${TRACE%/*}/hold.$node.$step" ]; do echo holding; sleep 0.05; done
    [ ! -e "${TRACE%/*}/fail.$node.$step" ]
"#;

const TYPES: &str = "
    dsl_definitions:
      inputs: &inputs
        node: { default: { get_property: [SELF, name] } }
        value: { default: { get_property: [SELF, value] } }
      link: &link { node: { default: { get_property: [SOURCE, name] } }, value: { default: { get_property: [TARGET, name] } } }
    node_types:
      Step:
        derived_from: cloudify.nodes.Root
        properties: &properties { name: {}, value: { default: '' } }
        interfaces:
          cloudify.interfaces.lifecycle: &lifecycle
            create: { implementation: step.sh, inputs: { <<: *inputs, step: { default: create } } }
            start: { implementation: step.sh, inputs: { <<: *inputs, step: { default: start } } }
            stop: { implementation: step.sh, inputs: { <<: *inputs, step: { default: stop } } }
            delete: { implementation: step.sh, inputs: { <<: *inputs, step: { default: delete } } }
      Updated:
        derived_from: Step
        interfaces:
          cloudify.interfaces.lifecycle:
            update: { implementation: step.sh, inputs: { <<: *inputs, step: { default: update } } }
      Data:
        derived_from: cloudify.nodes.Database
        properties: *properties
        interfaces: { cloudify.interfaces.lifecycle: *lifecycle }
    relationships:
      after: { derived_from: cloudify.relationships.depends_on }
      inside: { derived_from: cloudify.relationships.contained_in }
      linked:
        derived_from: cloudify.relationships.connected_to
        source_interfaces:
          cloudify.interfaces.relationship_lifecycle:
            establish: { implementation: step.sh, inputs: { <<: *link, step: { default: establish } } }
            unlink: { implementation: step.sh, inputs: { <<: *link, step: { default: unlink } } }
";

/// A blueprint with the types above. `body` is indented by eight spaces, as in a test.
fn with_steps(body: &str) -> Sandbox {
    let dev = Sandbox::new();
    dev.file("step.sh", STEP);
    dev.file("steps.yaml", TYPES);
    rewrite(&dev, body);
    dev
}

fn rewrite(dev: &Sandbox, body: &str) {
    dev.blueprint(&format!("        - steps.yaml{body}"));
}

fn installed(body: &str) -> Sandbox {
    let dev = with_steps(body);
    dev.ctl("install").success();
    dev.trace();
    dev
}

/// `switch` is `hold.NODE.OPERATION` or `fail.NODE.OPERATION`.
fn turn(dev: &Sandbox, switch: &str, is_on: bool) {
    let path = dev.outside(switch);
    if is_on { std::fs::write(path, "") } else { std::fs::remove_file(path) }.unwrap();
}

/// `NODE STATE` for each instance.
fn states(dev: &Sandbox) -> Vec<String> {
    let instances = dev.ctl("instances --json").success().json();
    let line = |found: &serde_json::Value| format!("{} {}", found["node"], found["state"]).replace('"', "");
    sorted(instances.as_array().unwrap().iter().map(line).collect())
}

/// `web` is linked to `db`, and `other` stands apart.
const SHOP: &str = "
        inputs:
          size: { default: small }
        node_templates:
          db: { type: Step, properties: { name: db, value: { get_input: size } } }
          web: { type: Step, properties: { name: web }, relationships: [{ type: linked, target: db }] }
          other: { type: Step, properties: { name: other } }
";
const NOTHING: [&str; 0] = [];
