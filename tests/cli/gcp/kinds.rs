//! Every kind of resource: what is sent, what is stored, and that nothing is left.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::{Fake, PLUGIN, uninstall_leaves_nothing, with_nodes, with_parts};
use crate::support::{Sandbox, assert_all_handled, implementations};

pub const EVERY_PART: &[&str] = &["compute", "balancing", "gke", "services"];
const SNAPSHOT: &str = "cloudify.interfaces.snapshot";

#[test]
fn every_implementation_has_a_handler() {
    assert_all_handled(PLUGIN, &[]);
}

#[test]
fn every_handler_runs_against_a_google_that_keeps_refusing() {
    let (google, dev) = with_parts(EVERY_PART);
    google.be_flaky();
    run_every_handler(&google, &dev);
}

/// For a blueprint of `EVERY_PART`. It fails if a handler was left out.
pub fn run_every_handler(google: &Fake, dev: &Sandbox) {
    let mut runs = vec![dev.ctl("install --json").success()];
    assert_eq!(dev.plan(""), [""; 0]);
    dev.ctl("run-workflow check_drift").success();
    let update = "cloudify.interfaces.lifecycle.update";
    for (node, operation, inputs) in [
        ("vm", "cloudify.interfaces.operation.resize", json!({})),
        ("data", "cloudify.interfaces.operation.resize", json!({"size_gb": 30})),
        ("backup", &format!("{SNAPSHOT}.create"), json!({"snapshot_name": "daily"})),
        ("backup", &format!("{SNAPSHOT}.delete"), json!({"snapshot_name": "daily"})),
        ("watched", update, json!({})),
        ("sink", update, json!({})),
        ("exclusion", update, json!({})),
        ("metric", update, json!({})),
    ] {
        runs.push(dev.execute(&[node], operation, inputs).success());
    }
    runs.push(dev.ctl("uninstall --json").success());
    assert_eq!(google.resources(), [""; 0]);

    let topology = dev.ctl("inspect").success().json();
    let events =
        runs.iter().flat_map(|run| run.stdout.lines()).map(|line| serde_json::from_str::<Value>(line).unwrap());
    let mut ran = BTreeSet::new();
    for event in events.filter(|event| event["event"] == "operation_finished") {
        let node = &topology["nodes"][event["node"].as_str().unwrap()];
        let links = node["relationships"].as_array().unwrap().iter();
        let tables = links.flat_map(|link| [&link["source_operations"], &link["target_operations"]]);
        let mapped = tables.chain([&node["operations"]]).filter_map(|table| table.get(event["operation"].as_str()?));
        ran.extend(mapped.map(|found| found["implementation"].as_str().unwrap().replace("gcp_plugin.", "")));
    }
    let idle: BTreeSet<_> = implementations(PLUGIN).into_iter().filter(|task| !ran.contains(task)).collect();
    // No workflow runs a relationship's validation. It and discovery have tests of their own.
    let expected = [
        "compute.instance.validate_contained_in_network",
        "dns.record.validate_contained_in",
        "workflows.discover.discover_and_deploy",
    ];
    assert_eq!(Vec::from_iter(idle), expected.map(|task| format!("cloudify_gcp.{task}")));
}

#[test]
fn a_relationships_validation_that_is_bound_to_a_step_passes_and_asks_google_nothing() {
    let (google, dev) = with_nodes(
        "
  outer: { type: cloudify.nodes.Root }
  inner:
    type: cloudify.nodes.Root
    relationships:
      - type: cloudify.relationships.contained_in
        target: outer
        source_interfaces:
          cloudify.interfaces.relationship_lifecycle:
            establish: gcp_plugin.cloudify_gcp.compute.instance.validate_contained_in_network
            unlink: gcp_plugin.cloudify_gcp.dns.record.validate_contained_in",
    );
    dev.ctl("install").success().says("establish");
    dev.ctl("uninstall").success().says("unlink");
    assert_eq!(google.calls("GET", "").len() + google.calls("POST", "").len(), 0);
}

#[test]
fn machines_get_their_network_keys_tags_address_and_disks() {
    let (google, dev) = with_parts(&["compute"]);
    dev.ctl("install").success().never_says("ya29.").never_says("PRIVATE KEY");

    let (vm, stored) = (google.get("instances/web-1"), dev.runtime_properties("vm"));
    let (interface, address) = (&vm["networkInterfaces"][0], &google.get("addresses/fixed")["address"]);
    assert_eq!(interface["subnetwork"], google.get("regions/us-east1/subnetworks/inner")["selfLink"]);
    assert_eq!([&interface["accessConfigs"][0]["natIP"], &stored["ip"], &stored["public_ip_address"]], [address; 3]);
    assert_eq!([&stored["resource_id"], &stored["machine_type"]], ["web-1", "n1-standard-1"]);
    assert_eq!(vm["tags"]["items"], json!(["ctx-sg-web", "web", "web-1"]));
    assert_eq!(google.get("disks/web-1")["sourceImage"], google.get("images/base")["selfLink"]);
    assert_eq!(vm["disks"][1], dev.runtime_properties("data")["gcp_disk"]);

    let public_key = dev.runtime_properties("key")["gcp_public_key"].as_str().unwrap().to_string();
    let line = format!("admin:{} admin", public_key.trim());
    let metadata = [
        ("role", "web"),
        ("bucket", "demo-project"),
        ("ssh-keys", &line),
        ("block-project-ssh-keys", "true"),
        ("startup-script", "echo up"),
    ];
    assert_eq!(vm["metadata"]["items"], json!(metadata.map(|(key, value)| json!({"key": key, "value": value}))));
    assert_eq!(dev.runtime_properties("app")["ssh_keys"], json!([line]));
    let key_file = dev.outside("home/keys/id");
    assert_eq!(key_file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let derived = dev.program("openssl").args(["rsa", "-check", "-noout", "-in"]).arg(&key_file).output().unwrap();
    assert!(derived.status.success(), "{derived:?}");

    let firewall = google.get("firewalls/open");
    assert_eq!(
        firewall["allowed"],
        json!([{"IPProtocol": "tcp", "ports": ["22", "8000-8080"]}, {"IPProtocol": "icmp"}])
    );
    assert_eq!(
        [&firewall["sourceRanges"], &firewall["sourceTags"]],
        [&json!(["0.0.0.0/0", "fd00::/8"]), &json!(["bastion"])]
    );
    assert_eq!(google.get("firewalls/ctx-sg-web-from-00000-to-tcp2280")["targetTags"], json!(["ctx-sg-web"]));
    assert_eq!(dev.runtime_properties("guard")["rules"].as_array().unwrap().len(), 2, "the names collide");
    assert_eq!(google.get("routes/via-web")["nextHopInstance"], vm["selfLink"]);
    assert_eq!(google.get("networks/other")["peerings"][0]["network"], google.get("networks/main-net")["selfLink"]);
    assert_eq!(google.get("instances/hidden")["networkInterfaces"][0].get("accessConfigs"), None);
    assert_eq!(dev.runtime_properties("hidden_vm").get("public_ip_address"), None);

    google.take_changes();
    dev.execute(&["vm"], "cloudify.interfaces.operation.resize", json!({"machine_type": "e2-small"})).success();
    assert_eq!(google.take_changes(), ["POST stop", "POST setMachineType", "POST start"]);
    dev.execute(&["vm"], "cloudify.interfaces.operation.resize", json!({"machine_type": "huge"}))
        .status(1)
        .says("unknown");
    assert_eq!(google.get("instances/web-1")["status"], "RUNNING");
    assert_eq!(dev.runtime_properties("vm")["machine_type"], "e2-small");
    dev.execute(&["data"], "cloudify.interfaces.operation.resize", json!({"size_gb": 50})).success();
    assert_eq!(dev.runtime_properties("data")["sizeGb"], "50");
    dev.execute(
        &["backup"],
        &format!("{SNAPSHOT}.create"),
        json!({"snapshot_name": "Day_1", "snapshot_type": "daily"}),
    )
    .success();
    assert_eq!(google.get("snapshots/day-1")["description"], "daily");
    dev.execute(&["backup"], &format!("{SNAPSHOT}.delete"), json!({"snapshot_name": "Day_1"})).success();
    assert_eq!(dev.plan(""), [""; 0]);

    uninstall_leaves_nothing(&google, &dev);
    assert!(key_file.exists());
}

#[test]
fn a_load_balancer_is_wired_up() {
    let (google, dev) = with_parts(&["balancing"]);
    dev.ctl("install").success();
    assert_eq!(google.resources().iter().filter(|key| key.contains("servers/members/")).count(), 3);
    let check = google.get("httpHealthChecks/by-http");
    assert_eq!([&check["port"], &check["checkIntervalSec"]], [8080, 7]);
    assert_eq!(google.get("healthChecks/by-tcp")["tcpHealthCheck"], json!({"port": 80}));
    assert_eq!(google.get("backendServices/site")["backends"].as_array().unwrap().len(), 2);
    assert_eq!(dev.runtime_properties("service")["backends"], google.get("backendServices/site")["backends"]);
    assert_eq!(google.get("sslCertificates/site")["certificate"], "a certificate");
    let (front, inner) = (google.get("global/forwardingRules/front"), google.get("forwardingRules/inner-front"));
    assert_eq!(front["target"], google.get("targetHttpProxies/plain")["selfLink"]);
    assert_eq!(front["IPAddress"], google.get("global/addresses/front")["address"]);
    assert_eq!([&inner["loadBalancingScheme"], &inner["ports"][0]], ["INTERNAL", "80"]);
    uninstall_leaves_nothing(&google, &dev);
}

#[test]
fn a_cluster_is_made_once_for_two_nodes_and_survives_a_stop() {
    let (google, dev) = with_parts(&["gke"]);
    dev.ctl("install").success().says("using cluster main");
    assert_eq!(google.calls("POST", "/clusters").len(), 1);
    let cluster = google.get("clusters/main");
    for node in ["cluster", "cluster_again"] {
        let stored = dev.runtime_properties(node);
        assert_eq!([&stored["endpoint"], &stored["gcp_kubernetes_cluster"]["endpoint"]], [&cluster["endpoint"]; 2]);
    }
    assert_eq!([&cluster["legacyAbac"]["enabled"], &cluster["networkPolicy"]["enabled"]], [true; 2]);
    assert_eq!(cluster["monitoringService"], "monitoring.googleapis.com/kubernetes");
    assert_eq!(dev.runtime_properties("pool")["gcp_kubernetes_node_pool"]["status"], "RUNNING");

    dev.ctl("run-workflow stop").success().says("keeps running");
    assert_eq!(google.resources().len(), 2);
    dev.ctl("install").success();
    assert_eq!(google.get("clusters/main")["networkPolicy"]["enabled"], true);
    uninstall_leaves_nothing(&google, &dev);
    assert_eq!(google.calls("POST", ":setLegacyAbac").last().unwrap().body, json!({"enabled": false}));
    assert_eq!(google.calls("DELETE", "/clusters/main").len(), 1);
}

#[test]
fn dns_messaging_logging_and_iam_install_twice_over() {
    let (google, dev) = with_parts(&["services"]);
    let policy = google.get("policy/projects/demo-project")["bindings"].clone();
    dev.ctl("install").success();
    let addresses = json!([
        "192.0.2.1",
        dev.runtime_properties("site_host")["public_ip_address"],
        google.get("addresses/site")["address"]
    ]);
    assert_eq!(
        google.get("www.example.com.A"),
        json!({"name": "www.example.com.", "type": "A", "ttl": 60, "rrdatas": addresses})
    );
    assert_eq!(dev.runtime_properties("note"), json!({"name": "www", "created": true}));
    let subscription = dev.runtime_properties("subscription");
    assert_eq!([&subscription["topic"], &subscription["topic_path"]], ["news", "projects/demo-project/topics/news"]);
    assert_eq!(google.calls("POST", ":publish")[0].body["messages"][0]["data"], "R3LDvMOfZQ==");
    assert_eq!(dev.runtime_properties("acknowledge")["ack_ids"], dev.runtime_properties("messages")["messageIds"]);
    assert_eq!(google.get("topics/news/policy")["bindings"][0]["role"], "roles/viewer");
    assert_eq!(dev.runtime_properties("exclusion")["name"], "organizations/42/exclusions/noise");
    assert_eq!(google.calls("POST", "/sinks")[0].query["uniqueWriterIdentity"], "true");
    assert!(!google.calls("GET", "/metrics/nginx%2F5xx%20count").is_empty());
    assert_eq!(
        google.get("policy/projects/demo-project")["bindings"][1]["role"],
        "projects/demo-project/roles/auditor"
    );
    assert_eq!(google.get("projects/side-project")["parent"], json!({"type": "folder", "id": "42"}));
    uninstall_leaves_nothing(&google, &dev);
    assert_eq!(google.get("policy/projects/demo-project")["bindings"], policy);

    // A deleted role or project keeps its id, so each is brought back.
    dev.edit("services.yaml", "logging.logs.list", "logging.sinks.list");
    dev.ctl("install").success();
    assert_eq!(google.get("projects/side-project")["lifecycleState"], "ACTIVE");
    assert_eq!(google.get("roles/auditor")["includedPermissions"], json!(["logging.sinks.list"]));
    uninstall_leaves_nothing(&google, &dev);
}

#[test]
fn names_are_spelt_as_the_plugin_does() {
    let long = format!("{}_123456", "a".repeat(60));
    let names = ["vm_a1B2c3", "9 Web.Server_", "_x", &long];
    let node = |(at, name)| format!("  n{at}: {{ type: gcp.Network, properties: {{ name: '{name}' }} }}\n");
    let (google, dev) = with_nodes(&names.iter().enumerate().map(node).collect::<String>());
    dev.ctl("install").success();
    let made: Vec<_> = google.resources().iter().map(|key| key.rsplit('/').next().unwrap().to_string()).collect();
    assert_eq!(made, ["a-x", "a9webserver", &format!("{}123456", "a".repeat(57)), "vm-a1b2c3"]);
}

#[test]
fn mistakes_are_refused_together_before_any_request() {
    let (google, dev) = with_nodes(
        "
        net: { type: gcp.Network }
        subnet:
          type: gcp.SubNetwork
          properties: { region: us-east1, subnet: 10.0.0.0/24 }
          relationships: [{ type: cloudify.relationships.gcp.contained_in_network, target: net }]
        check: { type: gcp.HealthCheck, properties: { health_check_type: udp } }
        guard: { type: gcp.SecurityGroup }
        front: { type: gcp.GlobalForwardingRule }
        image: { type: gcp.Image, properties: { image_path: missing.tar.gz } }",
    );
    let refused = dev.ctl("install").status(2).says("`auto_subnets: false`").says("`health_check_type` is `udp`");
    refused.says("at least one rule").says("needs `target_proxy`").says("no file `missing.tar.gz`");
    assert_eq!(google.calls("POST", "").len(), 0);
}
