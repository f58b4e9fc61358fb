//! The GCP back end, against a fake.

mod changes;
mod converging;
mod credentials;
mod discovery;
mod drift;
mod emulator;
mod examples;
pub mod fake;
mod faults;
mod fields;
mod kinds;
mod ownership;
mod placement;
mod reference;
mod table;

pub use fake::Fake;

use crate::support::Sandbox;

const PLUGIN: &str = "cloudify-gcp-plugin";

/// A fake, and a sandbox whose blueprint has these node templates. `gcp.` stands for the start of a type's name.
fn with_nodes(templates: &str) -> (Fake, Sandbox) {
    let (google, dev) = with_parts(&["nodes"]);
    dev.file(
        "nodes.yaml",
        &format!("node_templates:\n{}", templates.replace("type: gcp.", "type: cloudify.nodes.gcp.")),
    );
    (google, dev)
}

/// A fake, and a sandbox whose blueprint imports some of the files in `blueprints/`.
fn with_parts(parts: &[&str]) -> (Fake, Sandbox) {
    let (google, mut dev) = (Fake::start(), Sandbox::with_copy_of("tests/cli/gcp/blueprints"));
    google.attach(&mut dev);
    let imports: String = parts.iter().map(|part| format!("- {part}.yaml\n")).collect();
    dev.blueprint(&format!("- plugin:{PLUGIN}\n{imports}"));
    for (name, text) in [("disk.tar.gz", "a disk"), ("start.txt", "echo up"), ("certificate.txt", "a certificate")] {
        dev.write(name, text);
    }
    (google, dev)
}

#[track_caller]
fn uninstall_leaves_nothing(google: &Fake, dev: &Sandbox) {
    dev.ctl("uninstall").success().never_says("leaving");
    assert_eq!(google.resources(), [""; 0]);
}
