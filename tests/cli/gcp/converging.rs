//! What an edit changes in place, what it replaces, and what needs consent.

use serde_json::json;

use super::{Fake, uninstall_leaves_nothing, with_nodes, with_parts};
use crate::support::Sandbox;

pub const STACK: &str = "
    net: { type: gcp.Network, properties: { name: net, auto_subnets: false } }
    subnet:
      type: gcp.SubNetwork
      properties: { name: inner, region: us-east1, subnet: 10.1.0.0/24 }
      relationships: [{ type: cloudify.relationships.gcp.contained_in_network, target: net }]
    data: { type: gcp.Volume, properties: { name: data, size: 20 } }
    vm:
      type: gcp.Instance
      properties: { name: vm, image_id: global/images/one, instance_type: e2-small, tags: [old], startup_script: echo 1 }
      relationships:
        - { type: cloudify.relationships.depends_on, target: subnet }
        - { type: cloudify.relationships.depends_on, target: data }";

/// Makes the edit, installs, and gives the changes that Google was asked for.
#[track_caller]
pub fn changes_after(google: &Fake, dev: &Sandbox, file: &str, old: &str, new: &str) -> Vec<String> {
    dev.edit(&format!("{file}.yaml"), old, new);
    google.take_changes();
    dev.ctl("install").success();
    google.take_changes()
}

#[test]
fn a_machine_and_its_disk_change_in_place() {
    let (google, dev) = with_nodes(STACK);
    dev.ctl("install").success();
    let id = google.get("instances/vm")["id"].clone();
    google.take_changes();
    dev.ctl("install").success().says("4 unchanged");
    assert_eq!(google.take_changes(), [""; 0]);
    dev.ctl("install --no-drift").success().says("4 unchanged");
    assert_eq!(google.take_calls().len(), 0);

    google.meddle(|resources| {
        let vm = resources.values_mut().find(|one| one["kind"] == "compute#instance").unwrap();
        vm["tags"]["items"].as_array_mut().unwrap().push("theirs".into());
    });
    let edit = |old, new| changes_after(&google, &dev, "nodes", old, new);
    assert_eq!(edit("[old]", "[new]"), ["POST setTags"; 2]);
    assert_eq!(google.get("instances/vm")["tags"]["items"], json!(["new", "theirs", "vm"]));
    assert_eq!(edit("echo 1", "echo 2, external_ip: true"), ["POST setMetadata", "POST addAccessConfig"]);
    assert_eq!(edit("size: 20", "size: 30"), ["POST resize"]);

    dev.edit("nodes.yaml", "e2-small", "e2-medium");
    dev.ctl("plan").success().says("instance vm").says("machineType");
    assert_eq!(edit("e2-medium", "e2-medium"), ["POST stop", "POST setMachineType", "POST start"]);
    let vm = google.get("instances/vm");
    assert_eq!(
        dev.runtime_properties("vm")["public_ip_address"],
        vm["networkInterfaces"][0]["accessConfigs"][0]["natIP"]
    );
    assert_eq!(edit("- { type: cloudify.relationships.depends_on, target: data }", ""), ["POST detachDisk"]);
    assert_eq!((&vm["id"], dev.plan("")), (&id, vec![]));
    uninstall_leaves_nothing(&google, &dev);
}

#[test]
fn a_replaced_subnetwork_takes_its_machine_along_but_only_with_consent() {
    let (google, dev) = with_nodes(STACK);
    dev.ctl("install").success();
    let ids = || ["instances/vm", "disks/data"].map(|key| google.get(key)["id"].clone());
    let before = ids();
    dev.edit("nodes.yaml", "10.1.0.0/24", "10.2.0.0/24");
    assert_eq!(dev.plan(""), ["subnet replace", "vm replace"]);
    dev.ctl("install").status(2).says("instance vm");
    assert_eq!(ids(), before);
    dev.ctl("install --yes").success();
    assert!(ids()[0] != before[0] && ids()[1] == before[1]);
    assert_eq!(google.get("subnetworks/inner")["ipCidrRange"], "10.2.0.0/24");

    dev.edit("nodes.yaml", "size: 20", "size: 10");
    assert_eq!(dev.plan(""), ["data replace", "vm replace"]);
    dev.ctl("install").status(2).says("disk data");
    uninstall_leaves_nothing(&google, &dev);
}

#[test]
fn a_renamed_node_takes_its_resource_over() {
    let (google, dev) = with_nodes("  data: { type: gcp.Volume, properties: { name: data, size: 20 } }");
    dev.ctl("install").success();
    dev.edit("nodes.yaml", "size: 20", "size: 25");
    assert_eq!(changes_after(&google, &dev, "nodes", "data: {", "store: {"), ["POST resize"]);
    uninstall_leaves_nothing(&google, &dev);
}

#[test]
fn firewalls_and_security_groups_follow_their_rules() {
    let (google, dev) = with_nodes(
        "
        wall: { type: gcp.FirewallRule, properties: { name: wall, allowed: { tcp: [22] }, sources: [0.0.0.0/0, jump] } }
        guard:
          type: gcp.SecurityGroup
          properties: { name: g, rules: [{ allowed: { tcp: [80] }, sources: [a] }, { allowed: { udp: [53] }, sources: [a] }] }",
    );
    dev.ctl("install").success();
    let edit = |old, new| changes_after(&google, &dev, "nodes", old, new);
    assert_eq!(edit(", jump]", "]"), ["PATCH wall"]);
    assert_eq!(google.get("firewalls/wall").get("sourceTags"), None);
    assert_eq!(edit("[80]", "[443]"), ["POST firewalls", "DELETE ctx-sg-g-from-a-to-tcp80"]);
    assert_eq!(dev.runtime_properties("guard")["rules"][1]["name"], "ctx-sg-g-from-a-to-tcp443");
    assert_eq!(edit("name: wall", "name: fence"), ["DELETE wall", "POST firewalls"]);
    uninstall_leaves_nothing(&google, &dev);
}

#[test]
fn a_load_balancer_changes_in_place_and_keeps_its_backends() {
    let (google, dev) = with_parts(&["balancing"]);
    dev.ctl("install").success();
    let edit = |old, new| changes_after(&google, &dev, "balancing", old, new);
    assert_eq!(edit("port: 8080", "port: 9090"), ["PATCH by-http"]);
    assert_eq!(edit("name: http, port: 80", "name: http, port: 81"), ["POST setNamedPorts"]);
    assert_eq!(edit("[http_check, selfLink]", "[https_check, selfLink]"), ["PATCH site"]);
    assert_eq!(google.get("backendServices/site")["backends"].as_array().unwrap().len(), 2);

    // Whatever refers to a replaced resource has to go first.
    dev.edit("balancing.yaml", "name: paths", "name: routes");
    assert_eq!(dev.plan(""), ["front replace", "http_proxy replace", "https_proxy replace", "map replace"]);
    dev.ctl("install").success();
    uninstall_leaves_nothing(&google, &dev);
}

#[test]
fn a_pool_is_rescaled_and_a_replaced_cluster_takes_everything_in_it() {
    let (google, dev) = with_parts(&["gke"]);
    dev.ctl("install").success();
    let edit = |old, new| changes_after(&google, &dev, "gke", old, new);
    assert_eq!(edit("Count: 2", "Count: 3, autoscaling: { enabled: true }"), ["POST setSize", "POST setAutoscaling"]);
    assert_eq!(edit("main, enabled: true", "main, enabled: false"), ["POST setLegacyAbac"]);

    dev.edit(
        "gke.yaml",
        "{ name: main }\n  cluster_again",
        "{ name: main, additional_settings: { description: new } }\n  cluster_again",
    );
    dev.ctl("install").status(2).says("cluster main");
    dev.ctl("install --yes").success();
    let cluster = google.get("clusters/main");
    assert_eq!([&cluster["description"], &cluster["networkPolicy"]["provider"]], ["new", "CALICO"]);
    assert_eq!(google.get("nodePools/workers")["initialNodeCount"], 3);
    uninstall_leaves_nothing(&google, &dev);
}

#[test]
fn the_other_services_change_in_place() {
    let (google, dev) = with_parts(&["services"]);
    dev.ctl("install").success();
    let group =
        format!("PUT {}", dev.runtime_properties("watched")["name"].as_str().unwrap().rsplit('/').next().unwrap());
    for (file, old, new, expected) in [
        ("services", "ttl: 60", "ttl: 90", &["POST changes"][..]),
        ("services", "example.com }", "example.com, additional_settings: { description: Ours } }", &["PATCH zone"]),
        ("services", "display_name: Web", "display_name: Front", &[&group]),
        ("services", "severity>=ERROR", "severity>=WARNING", &["PATCH errors"]),
        ("services", "severity=DEBUG", "severity=INFO", &["PATCH noise"]),
        ("services", "status=500", "status=503", &["PUT nginx%2F5xx%20count"]),
        ("services", "logging.logs.list", "logging.sinks.list", &["PATCH auditor"]),
        ("services", "name] }, members: ['user:a", "name] }, members: ['user:b", &["POST setIamPolicy"; 2]),
        ("services", "Side Project", "Main Project", &["PUT side-project"]),
        ("messaging", "seconds: 300", "seconds: 200", &["PATCH subscription"]),
    ] {
        assert_eq!(changes_after(&google, &dev, file, old, new), expected, "after changing to {new}");
    }
    assert_eq!(google.get("www.example.com.A")["ttl"], 90);
    assert_eq!(google.get("sinks/errors")["filter"], "severity>=WARNING");
    assert_eq!(google.get("policy/projects/demo-project")["bindings"][1]["members"], json!(["user:b@example.com"]));
    uninstall_leaves_nothing(&google, &dev);
}

#[test]
fn a_deployment_from_cloudify_is_unchanged_then_updated_and_removed() {
    let (google, dev) = with_nodes(STACK);
    dev.ctl("install").success();
    let mut instances = dev.ctl("instances --json").success().json();
    for instance in instances.as_array_mut().unwrap() {
        (instance["node_id"], instance["deployment_id"]) = (instance["node"].clone(), "app".into());
    }
    dev.ctl("uninstall --forget --yes").success();
    dev.write("../export/cfy.json", instances.to_string());
    dev.ctl("state import --from-cfy ../export blueprint.yaml").success();
    assert_eq!(dev.plan(""), [""; 0]);
    assert_eq!(changes_after(&google, &dev, "nodes", "size: 20", "size: 30"), ["POST resize"]);
    uninstall_leaves_nothing(&google, &dev);
}
