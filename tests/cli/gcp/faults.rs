//! Kills, lost replies, refusals and concurrent edits.

use serde_json::json;

use super::fake::Trap;
use super::{uninstall_leaves_nothing, with_nodes};

const NETWORK: &str = "  net: { type: gcp.Network, properties: { name: net } }";

/// A node for each way of creating, with the request that does it.
const CREATES: [(&str, &str, &str); 8] = [
    ("POST", "/networks", "{ type: gcp.Network }"),
    ("POST", "/disks", "{ type: gcp.Volume }"),
    ("POST", "/clusters", "{ type: gcp.KubernetesCluster }"),
    ("PUT", "/topics/t", "{ type: gcp.Topic, properties: { name: t } }"),
    ("POST", "/managedZones", "{ type: gcp.DNSZone }"),
    ("POST", "/roles", "{ type: gcp.IAM.Role }"),
    ("POST", "/projects", "{ type: gcp.project, properties: { name: side-project, parent: {} } }"),
    (
        "POST",
        "/groups",
        "{ type: gcp.StackDriverGroup, properties: { project_id: p, display_name: G, filter_name: f } }",
    ),
];

#[test]
fn killed_between_a_create_and_its_reply_the_next_install_makes_no_second_resource() {
    for (method, path, node) in CREATES {
        let (google, dev) = with_nodes(&format!("  it: {node}"));
        google.kill_during(&dev, "install", method, path);
        dev.ctl("install").success();
        assert_eq!(google.resources().len(), 1, "{node}");
        let ids: Vec<_> = google.calls(method, path).iter().map(|call| call.query.get("requestId").cloned()).collect();
        assert!(ids.iter().all(|id| *id == ids[0]), "{ids:?}");
        uninstall_leaves_nothing(&google, &dev);
    }
}

#[test]
fn killed_between_a_create_and_its_reply_uninstall_leaves_nothing() {
    for (method, path, node) in CREATES {
        let (google, dev) = with_nodes(&format!("  it: {node}"));
        google.kill_during(&dev, "install", method, path);
        uninstall_leaves_nothing(&google, &dev);
    }
}

#[test]
fn a_lost_reply_makes_no_second_resource() {
    let nodes = CREATES.iter().enumerate().map(|(at, (.., node))| format!("  n{at}: {node}\n"));
    let (google, dev) = with_nodes(&nodes.collect::<String>());
    let namesake = json!({"name": "projects/p/groups/0", "displayName": "G"});
    google.meddle(|resources| _ = resources.insert("monitoring/projects/p/groups/0".into(), namesake));
    CREATES.iter().for_each(|(method, path, _)| google.trap(method, path, Trap::LoseReply));
    dev.ctl("install").success();
    assert_eq!(google.resources().len(), CREATES.len() + 1);
    dev.ctl("uninstall").success();
    assert_eq!(google.resources(), ["monitoring/projects/p/groups/0"]);
}

#[test]
fn a_busy_google_is_asked_again_under_the_same_id_and_a_failed_operation_under_a_new_one() {
    let (google, dev) = with_nodes(NETWORK);
    for (status, reason) in
        [(429, "tooMany"), (403, "rateLimitExceeded"), (400, "resourceNotReady"), (503, "backendError")]
    {
        google.trap("POST", "/networks", Trap::Refuse(status, reason));
    }
    google.trap("POST", "/networks", Trap::FailOperation("RESOURCE_NOT_READY"));
    dev.ctl("install").success();
    let mut ids: Vec<_> =
        google.calls("POST", "/networks").iter().map(|call| call.query["requestId"].clone()).collect();
    assert_eq!(ids.len(), 6);
    ids.dedup();
    assert_eq!(ids.len(), 2);
}

#[test]
fn a_resource_that_shows_late_is_waited_for() {
    let (google, dev) = with_nodes("  it: { type: gcp.Topic, properties: { name: t } }");
    (0..4).for_each(|_| google.trap("GET", "/topics/t", Trap::Refuse(404, "notFound")));
    dev.ctl("install").success();
    assert_eq!(google.take_changes(), ["PUT t"]);
    uninstall_leaves_nothing(&google, &dev);
}

#[test]
fn a_refusal_gives_googles_reason_and_leaves_no_claim() {
    let (google, dev) =
        with_nodes("  vm: { type: gcp.Instance, properties: { name: vm, image_id: global/images/one } }");
    google.trap("POST", "/instances", Trap::Refuse(403, "quotaExceeded"));
    dev.ctl("install").status(1).says("the test says so (403 quotaExceeded)");
    google.trap("POST", "/instances", Trap::FailOperation("ZONE_RESOURCE_POOL_EXHAUSTED"));
    dev.ctl("install").status(1).says("ZONE_RESOURCE_POOL_EXHAUSTED); try another zone");
    google.take_changes();
    dev.ctl("uninstall").success();
    assert_eq!(google.take_changes(), [""; 0]);
}

#[test]
fn a_network_that_cannot_be_deleted_stays_on_record() {
    let (google, dev) = with_nodes(NETWORK);
    dev.ctl("install").success();
    google.trap("DELETE", "/net", Trap::Refuse(403, "forbidden"));
    dev.ctl("uninstall").status(1).says("403 forbidden");

    let (key, user) =
        ("compute/projects/demo-project/global/firewalls/theirs", json!({"network": google.get("/net")["selfLink"]}));
    google.meddle(|resources| _ = resources.insert(key.into(), user));
    let mut running = dev.spawn("uninstall");
    running.wait_for("already being used by compute/projects/demo-project/global/firewalls/theirs", 1);
    running.kill();
    google.meddle(|resources| _ = resources.remove(key));
    uninstall_leaves_nothing(&google, &dev);
}

#[test]
fn a_stale_fingerprint_is_read_again_and_the_other_edit_is_kept() {
    let (google, dev) = with_nodes(
        "
        guard: { type: gcp.SecurityGroup, properties: { name: g, rules: [{ allowed: { tcp: [22] }, sources: [a] }] } }
        vm:
          type: gcp.Instance
          properties: { name: vm, image_id: global/images/one }
          relationships: [{ type: cloudify.relationships.gcp.instance_connected_to_security_group, target: guard }]",
    );
    let get_in_first = Trap::Meddle(|resources| {
        let vm = resources.values_mut().find(|one| one["kind"] == "compute#instance").unwrap();
        vm["tags"] = json!({"items": ["vm", "theirs"], "fingerprint": "BBBB"});
    });
    google.trap("POST", "/setTags", get_in_first);
    dev.ctl("install").success();
    assert_eq!(google.get("instances/vm")["tags"]["items"], json!(["ctx-sg-g", "theirs", "vm"]));
}
