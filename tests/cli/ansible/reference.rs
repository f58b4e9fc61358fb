//! The built-in definitions, beside the plugin's own.

use crate::support::assert_all_handled;
use crate::support::reference::{assert_matches, assert_same_topologies};

const PLUGIN: &str = "cloudify-ansible-plugin";
const RELEASE: &str = "ansible-4ada5e9";

#[test]
fn every_implementation_is_handled() {
    assert_all_handled(PLUGIN, &[]);
}

#[test]
#[ignore = "needs the reference material"]
fn the_definitions_are_those_of_the_plugin() {
    assert_matches(PLUGIN, &format!("corpus/defs/{RELEASE}-plugin_1_5.yaml"), &[]);
}

#[test]
#[ignore = "needs the reference material"]
fn each_published_blueprint_has_the_same_topology_with_them() {
    assert_same_topologies(PLUGIN, RELEASE);
}
