//! Scripts that run on this machine, and their `ctx`.

mod command;
mod concurrent;
mod downloads;
mod own_secrets;
mod processes;
mod python;
mod running;
mod workflows;

use crate::support::Sandbox;

/// A blueprint whose node `web` is created by the script `name`. `more` is the rest of the operation, in flow style.
fn created_by(name: &str, script: &str, more: &str) -> Sandbox {
    let dev = Sandbox::new();
    dev.file(name, script);
    create_by(&dev, &format!("{{implementation: \"{name}\", {more}}}"));
    dev
}

fn create_by(dev: &Sandbox, operation: &str) {
    dev.blueprint(&format!(
        "node_types:
  Web:
    derived_from: cloudify.nodes.Root
    properties:
      conf: {{default: {{hosts: [a, b], tls: true}}}}
node_templates:
  web:
    type: Web
    interfaces:
      cloudify.interfaces.lifecycle:
        create: {operation}"
    ));
}
