//! The built-in definitions against the published ones.

use crate::support::reference::assert_matches_seed;

#[test]
#[ignore = "needs the reference material"]
fn the_definitions_match_the_published_plugin() {
    let deliberate = [
        // The default is the user's own key.
        "data_types/cloudify.datatypes.key/properties/public_key_path",
        "node_types/*/properties/resource_config/default/public_key_path",
        // A child is uninstalled from its own copy.
        "node_types/*/operations/cloudify.interfaces.lifecycle.stop/inputs/resource_config",
        // These are not supported.
        "node_types/cloudify.nodes.ftp/operations",
        "node_types/cloudify.nodes.resources.List/operations",
        "relationships/cloudify.relationships.resources.reserve_list_item/operations",
        "workflows",
    ];
    assert_matches_seed("cloudify-utilities-plugin", "../corpus/defs/utilities-d4945c5-plugin_1_5.yaml", &deliberate);
}
