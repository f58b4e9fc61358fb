//! The built-in definitions, beside the plugin's own.

use crate::support::assert_all_handled;
use crate::support::reference::{assert_matches, assert_same_topologies};

const PLUGIN: &str = "cloudify-terraform-plugin";
const RELEASE: &str = "terraform-f6f0ab1";

#[test]
fn every_implementation_is_handled_but_those_of_other_tools() {
    let tasks = ["tflint", "tfsec", "terratag", "infracost", "evaluate_opa_policy"]
        .map(|task| format!("cloudify_tf.tasks.{task}"));
    let refused: Vec<_> = tasks.iter().map(String::as_str).chain(["cloudify_tf.workflows.run_infracost"]).collect();
    assert_all_handled(PLUGIN, &refused);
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
