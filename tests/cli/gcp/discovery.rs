//! The `Gcp` node and `discover_and_deploy`.

use serde_json::json;

use super::with_nodes;

#[test]
fn each_cluster_that_is_found_gets_a_deployment() {
    let (google, dev) = with_nodes("  account: { type: gcp.Gcp, properties: { zones: [us-east1-b] } }");
    google.meddle(|resources| {
        for (location, name) in [("us-east1-b", "one"), ("europe-west1", "two")] {
            let key = format!("container/projects/demo-project/locations/{location}/clusters/{name}");
            resources.insert(key, json!({"name": name, "location": location}));
        }
    });
    dev.ctl("install").success();
    let one = json!({"name": "one", "location": "us-east1-b"});
    assert_eq!(
        dev.runtime_properties("account")["resources"],
        json!({"us-east1-b": {"projects.zones.clusters": {"one": one}}})
    );

    dev.ctl("run-workflow discover_and_deploy").success().says("two in europe-west1").says("nothing was deployed");
    dev.ctl("run-workflow discover_and_deploy -p resource_types=[disks]").says("must be one of").status(1);
    dev.file(
        "../child/blueprint.yaml",
        "
        tosca_definitions_version: cloudify_dsl_1_5
        imports: [cloudify/types/types.yaml]
        inputs: { zone: {}, kubernetes_cluster_name: {} }
        node_templates: { it: { type: cloudify.nodes.Root } }
        outputs: { place: { value: { concat: [{ get_input: kubernetes_cluster_name }, '@', { get_input: zone }] } } }",
    );
    dev.ctl("run-workflow discover_and_deploy -p blueprint_id=../child").success();
    dev.ctl("blueprints add existing-gke-cluster ../child").success();
    dev.ctl("run-workflow discover_and_deploy -d app").success().never_says("nothing was deployed");
    let children = dev.ctl("deployments --json --label csys-env-type=environment").success().json();
    let children: Vec<_> = children.as_array().unwrap().iter().map(|child| [&child["id"], &child["parent"]]).collect();
    assert_eq!(children, [["app-one", "app"], ["app-two", "app"]]);
    assert_eq!(dev.ctl("outputs -d app-two place").success().stdout.trim(), "two@europe-west1");
}
