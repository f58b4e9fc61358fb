//! Deployments that build on each other.

mod archives;
mod at_once;
mod components;
mod example;
mod functions;
mod imported;
mod interruptions;
mod passwords;
mod proxies;
mod shared;

use crate::support::Sandbox;

/// Traces each operation with the node's `word`. It fails, or waits, while a file beside the trace says so.
const STEP: &str = r#"
    #!/bin/sh
    set -e
    echo "$step $word" >> "$TRACE"
    echo "doing $step"
    [ ! -e "$TRACE.fail-$step" ]
    while [ -e "$TRACE.hold-$step" ]; do sleep 0.05; done
"#;

/// One node, whose input `word` is also its capability and its output.
const LEAF: &str = "
    inputs:
      word: { default: plain }
    node_templates:
      leaf:
        type: cloudify.nodes.Root
        interfaces:
          cloudify.interfaces.lifecycle:
            create: { implementation: step.sh, inputs: { step: create, word: { get_input: word } } }
            delete: { implementation: step.sh, inputs: { step: delete, word: { get_input: word } } }
          cloudify.interfaces.validation:
            check_status: { implementation: step.sh, inputs: { step: check, word: { get_input: word } } }
          custom:
            poke: { implementation: step.sh, inputs: { step: poke } }
    capabilities:
      word: { value: { get_input: word } }
    outputs:
      word: { value: { get_input: word } }
";

/// Writes a blueprint and its script into a folder.
fn blueprint_in(dev: &Sandbox, folder: &str, body: &str) {
    let main = format!("{folder}/blueprint.yaml");
    dev.file(&main, body);
    let head = "tosca_definitions_version: cloudify_dsl_1_5\nimports:\n- cloudify/types/types.yaml\n";
    dev.write(&main, format!("{head}{}", dev.read(&main)));
    dev.file(&format!("{folder}/step.sh"), STEP);
}

/// A blueprint whose one node, `child`, is a Component, and passes its `word` on.
fn parent_of(blueprint: &str, deployment: &str) -> String {
    format!(
        "
        node_templates:
          child:
            type: cloudify.nodes.Component
            properties:
              resource_config:
                blueprint: {{ {blueprint} }}
                deployment: {{ {deployment} }}
        outputs:
          word: {{ value: {{ get_attribute: [child, capabilities, word] }} }}
        "
    )
}

/// `app` owns `middle`, which owns `bottom`. The word goes down, and comes back up.
fn tree(word: &str) -> Sandbox {
    let dev = Sandbox::with_blueprint(&parent_of(
        "blueprint_archive: middle",
        &format!("id: middle, inputs: {{ word: {word} }}"),
    ));
    blueprint_in(&dev, "bottom", LEAF);
    blueprint_in(
        &dev,
        "middle",
        "
        inputs:
          word: {}
        node_templates:
          inner:
            type: cloudify.nodes.ServiceComponent
            properties:
              resource_config:
                blueprint: { blueprint_archive: ../bottom }
                deployment: { id: bottom, inputs: { word: { get_input: word } } }
        capabilities:
          word: { value: { get_capability: [bottom, word] } }
        ",
    );
    dev
}

/// Each as `ID<PARENT`, in the order listed.
fn deployments(dev: &Sandbox) -> Vec<String> {
    let line = |found: &serde_json::Value| match (found["id"].as_str().unwrap(), found["parent"].as_str()) {
        (id, Some(parent)) => format!("{id}<{parent}"),
        (id, None) => id.into(),
    };
    dev.ctl("deployments --json").success().json().as_array().unwrap().iter().map(line).collect()
}

fn output(dev: &Sandbox, arguments: &str) -> String {
    dev.ctl(&format!("outputs --show-secrets {arguments}")).success().stdout.trim().into()
}

/// `name` is `fail-STEP` or `hold-STEP`.
fn switch(dev: &Sandbox, name: &str, is_on: bool) {
    let path = dev.outside(&format!("trace.{name}"));
    if is_on { std::fs::write(path, "") } else { std::fs::remove_file(path) }.unwrap();
}

const NONE: [&str; 0] = [];
