//! Python plugins, run with the real `cloudify-common`. Every library comes from the lab's folder of wheels.

mod adding;
mod operations;
mod processes;
mod workflows;

use serde_json::json;

use crate::support::{Sandbox, lab};

pub const PROBE: &str = "tests/cli/plugins/probe";
const DECLARATION: &str = "plugins: { probe: { executor: central_deployment_agent, source: probe } }";

/// Tests share one cache, since each environment takes seconds to build.
pub fn offline(dev: &mut Sandbox) {
    dev.set("XDG_CACHE_HOME", lab("LAB_PLUGIN_CACHE"));
    dev.set("CTL_PYTHON", lab("LAB_PYTHON"));
    dev.set("PATH", format!("{}:{}", lab("LAB_UV"), dev.variable("PATH").display()));
    for (name, value) in [("PIP_NO_INDEX", "1"), ("PIP_CONFIG_FILE", "/dev/null"), ("UV_OFFLINE", "1")] {
        dev.set(name, value);
    }
    dev.set("PIP_FIND_LINKS", lab("LAB_WHEELS"));
    dev.write("../home/.config/uv/uv.toml", format!("no-index = true\nfind-links = [{:?}]\n", lab("LAB_WHEELS")));
}

/// A blueprint that brings the probe as its own plugin.
fn with_own_plugin(body: &str) -> Sandbox {
    let mut dev = Sandbox::with_blueprint(&format!("{DECLARATION}\n{body}"));
    offline(&mut dev);
    dev.copy(PROBE, "plugins/probe");
    dev
}

/// An operation that runs this Python, in flow style.
fn task(code: &str) -> String {
    json!({"implementation": "probe.probe_plugin.run", "inputs": {"code": code}}).to_string()
}

/// A line of `node_templates`. `more` are its other fields, in flow style.
fn node(name: &str, create: &str, more: &str) -> String {
    let interfaces = format!("{{ cloudify.interfaces.lifecycle: {{ create: {} }} }}", task(create));
    format!("  {name}: {{ type: cloudify.nodes.Root, interfaces: {interfaces}, {more} }}\n")
}

/// One node, `web`.
fn created_by(code: &str) -> Sandbox {
    with_own_plugin(&format!("node_templates:\n{}", node("web", code, "")))
}
