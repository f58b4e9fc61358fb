//! Which libraries a plugin gets. `docs/plugins.md` has the reasons.

use crate::sdk::cache::package_name;
use crate::state::package_key;

pub const BASE: [&str; 5] = [
    "cloudify-common[dispatcher]>=7.0.2,<7.1",
    "setuptools>=70.1,<80",
    "PyYAML>=6.0.1,<=6.0.2",
    "legacy-cgi; python_version>=\"3.13\"",
    INSTALLER,
];

/// An environment that uv makes has none.
pub const INSTALLER: &str = "pip";

/// The first three are on no public index, so anyone could take the names. The others would overwrite `cloudify-common`.
pub const NEVER: [&str; 8] = [
    "fusion-common",
    "fusion-mgmtworker",
    "fusion-agent",
    "cloudify-plugins-common",
    "cloudify-rest-client",
    "cloudify-dsl-parser",
    "cloudify-script-plugin",
    "cloudify",
];

/// Plugins' bounds on these are often stale.
const FROM_BASE: [&str; 2] = ["cloudify-common", "cloudify-types"];

fn name(requirement: &str) -> String {
    package_key(package_name(requirement.trim()))
}

/// `own` are the plugin's, and each of `with` replaces the one of its name.
pub fn for_plugin(own: &[String], with: &[String]) -> Vec<String> {
    let is_replaced = |one: &str| with.iter().any(|given| name(given) == name(one));
    let is_dropped = |one: &str| NEVER.iter().chain(&FROM_BASE).any(|dropped| *dropped == name(one));
    let is_optional = |one: &str| one.split_once(';').is_some_and(|(_, marker)| marker.contains("extra"));
    let own = own.iter().map(String::as_str).filter(|one| !is_dropped(one) && !is_optional(one));
    let kept = BASE.into_iter().chain(own).filter(|one| !is_replaced(one));
    kept.map(String::from).chain(with.iter().cloned()).collect()
}
