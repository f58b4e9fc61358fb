//! What others have done to a deployment's resources, and how much it takes to find out.

use serde_json::{Value, json};

use super::converging::{STACK, changes_after};
use super::fake::{Call, Trap};
use super::kinds::EVERY_PART;
use super::{Fake, uninstall_leaves_nothing, with_nodes, with_parts};
use crate::support::Sandbox;

const WALL: &str = "
  wall: { type: gcp.FirewallRule, properties: { name: wall, allowed: { tcp: [22] }, sources: [192.0.2.0/24] } }";

fn installed(nodes: &str) -> (Fake, Sandbox) {
    let (google, dev) = with_nodes(nodes);
    dev.ctl("install").success();
    google.take_calls();
    (google, dev)
}

fn open_the_wall(google: &Fake) {
    google.edit("firewalls/wall", |wall| wall["sourceRanges"] = json!(["0.0.0.0/0"]));
}

fn is_listing(call: &Call) -> bool {
    call.query.contains_key("maxResults")
}

#[test]
fn an_unchanged_plan_of_200_resources_of_5_kinds_makes_at_most_15_requests() {
    let kinds = ["Network", "Volume", "Address", "HealthCheck", "Topic"];
    let node =
        |kind| format!("  {kind}: {{ type: gcp.{kind}, instances: {{ deploy: 40 }}, properties: {{ name: '' }} }}\n");
    let topic = |at| format!("  topic{at}: {{ type: gcp.Topic, properties: {{ name: t{at} }} }}\n");
    let (google, dev) = installed(&kinds[..4].iter().map(node).chain((0..40).map(topic)).collect::<String>());
    dev.ctl("plan").success().says("200 unchanged");
    let requests = google.take_calls().len();
    assert!(requests <= 15, "{requests} requests");
    dev.ctl("run-workflow check_drift").success();
    assert!(google.take_calls().len() <= 15);
}

#[test]
fn each_command_sees_an_edit_by_hand_and_install_and_heal_undo_it() {
    let (google, dev) = installed(WALL);
    for command in ["plan --check", "run-workflow check_drift", "run-workflow check_status", "run-workflow heal"] {
        dev.ctl(command).success();
    }
    assert_eq!(google.take_changes(), [""; 0]);
    for repair in ["install", "run-workflow heal"] {
        open_the_wall(&google);
        dev.ctl("plan --check").status(3).says(r#"sourceRanges[0]: "0.0.0.0/0" -> "192.0.2.0/24""#);
        dev.ctl("run-workflow check_drift").status(3).says("sourceRanges").says("0.0.0.0/0");
        dev.ctl("run-workflow check_status").status(1).says("`sourceRanges[0]` differs");
        dev.ctl(repair).success();
        assert_eq!(google.take_changes(), ["PATCH wall"]);
        assert_eq!(google.get("firewalls/wall")["sourceRanges"], json!(["192.0.2.0/24"]));

        google.delete("firewalls/wall");
        dev.ctl("run-workflow check_status").status(1).says("firewall rule wall is missing");
        dev.ctl("run-workflow check_drift").status(3).says("firewall rule wall");
        dev.ctl(repair).success();
        assert_eq!(google.take_changes(), ["POST firewalls"]);
        dev.ctl("run-workflow check_status").success();
    }
}

#[test]
fn no_drift_asks_nothing_and_still_carries_out_an_edit() {
    let (google, dev) = installed(WALL);
    open_the_wall(&google);
    dev.ctl("plan --check --no-drift").success();
    dev.edit("nodes.yaml", "[22]", "[23]");
    assert_eq!(dev.plan("--no-drift"), ["wall update"]);
    assert_eq!(google.take_calls().len(), 0);
    dev.ctl("install --no-drift").success();
    assert_eq!(google.get("firewalls/wall")["allowed"][0]["ports"], json!(["23"]));
}

#[test]
fn a_refused_listing_is_made_up_for_by_reads_and_refused_reads_by_the_record() {
    let (google, dev) = installed(WALL);
    open_the_wall(&google);
    for status in [403, 404] {
        google.forbid(status, is_listing);
        dev.ctl("plan --check").status(3).says("0.0.0.0/0").never_says("cannot read");
    }
    google.forbid(403, |call| call.method == "GET");
    dev.ctl("plan --check").success().says("cannot read the firewall rule, so it is compared with what was last sent");
    dev.edit("nodes.yaml", "[22]", "[23]");
    assert_eq!(dev.plan(""), ["wall update"]);
}

#[test]
fn a_resource_that_a_listing_leaves_out_is_not_taken_for_deleted() {
    let (google, dev) = installed(WALL);
    google.trap("GET", "/firewalls", Trap::Refuse(200, "an answer with no items"));
    assert_eq!(dev.plan(""), [""; 0]);
    assert_eq!(google.calls("GET", "/firewalls/wall").len(), 1);
}

#[test]
fn what_others_add_is_no_drift_and_survives_an_edit() {
    let settings =
        "additional_settings: { labels: { team: a, old: x }, metadata: { items: [{ key: ssh-keys, value: ours }] } }";
    let (google, dev) = installed(&STACK.replace("tags: [old]", &format!("tags: [old], {settings}")));
    google.edit("instances/vm", |vm| {
        vm["labels"]["theirs"] = "kept".into();
        vm["tags"]["items"].as_array_mut().unwrap().push("theirs".into());
        vm["metadata"]["items"][0]["value"] = "ours\ntheirs".into();
        vm["metadata"]["items"].as_array_mut().unwrap().push(json!({"key": "theirs", "value": "kept"}));
        vm["deletionProtection"] = false.into();
    });
    google.edit("disks/data", |disk| disk["sizeGb"] = "50".into());
    dev.ctl("plan --check").success().never_says("outside ctl");
    dev.edit("nodes.yaml", "echo 1", "echo 2");
    assert_eq!(
        changes_after(&google, &dev, "nodes", "team: a, old: x", "team: b"),
        ["POST setLabels", "POST setMetadata"]
    );
    let vm = google.get("instances/vm");
    assert_eq!(vm["labels"], json!({"theirs": "kept", "team": "b"}));
    let metadata = vm["metadata"]["items"].as_array().unwrap();
    assert!(metadata.contains(&json!({"key": "ssh-keys", "value": "ours\ntheirs"})), "{metadata:?}");
    assert!(metadata.contains(&json!({"key": "theirs", "value": "kept"})));
}

#[test]
fn a_blueprint_that_catches_up_with_a_change_by_hand_sends_nothing() {
    let (google, dev) = installed(STACK);
    google.edit("instances/vm", |vm| {
        vm["machineType"] = vm["machineType"].as_str().unwrap().replace("e2-small", "e2-medium").into();
    });
    dev.ctl("plan").success().says("`machineType` was changed outside ctl").says("`machineType` needs a stop");
    assert_eq!(changes_after(&google, &dev, "nodes", "e2-small", "e2-medium"), [""; 0]);
    assert_eq!(dev.plan(""), [""; 0]);
}

#[test]
fn a_resize_holds_until_the_blueprints_own_value_changes() {
    let (google, dev) = installed(STACK);
    dev.execute(&["vm"], "cloudify.interfaces.operation.resize", json!({})).success();
    assert_eq!(dev.plan(""), [""; 0]);
    assert_eq!(changes_after(&google, &dev, "nodes", "echo 1", "echo 2"), ["POST setMetadata"]);
    assert_eq!(dev.plan(""), [""; 0]);
    assert_eq!(changes_after(&google, &dev, "nodes", "e2-small", "e2-micro").len(), 3);
}

#[test]
fn drift_replaces_nothing_that_holds_data() {
    let (google, dev) = installed(
        "
  data: { type: gcp.Volume, properties: { name: data, additional_settings: { type: pd-ssd } } }
  route: { type: gcp.Route, properties: { name: out, dest_range: 192.168.0.0/16 } }",
    );
    google.edit("disks/data", |disk| disk["type"] = "pd-standard".into());
    google.edit("routes/out", |route| route["destRange"] = "10.0.0.0/8".into());
    dev.ctl("run-workflow check_drift").status(3).says("pd-standard");
    dev.ctl("install --yes").success().says("`type` of disk data was changed outside ctl, and only `--replace data`");
    dev.ctl("run-workflow heal --yes").success();
    assert_eq!(google.take_changes(), ["DELETE out", "POST routes"]);
}

#[test]
fn a_machine_that_was_stopped_is_started_unless_ctl_stopped_it() {
    let (google, dev) = installed(STACK);
    for repair in ["install", "run-workflow heal"] {
        google.edit("instances/vm", |vm| vm["status"] = "TERMINATED".into());
        dev.ctl("run-workflow check_status").status(1).says("it is in state TERMINATED");
        dev.ctl(repair).success();
        assert_eq!(google.take_changes(), ["POST start"]);
    }
    dev.ctl("run-workflow stop").success();
    dev.ctl("run-workflow check_drift").success();
}

#[test]
fn what_relationships_added_and_others_took_out_is_put_back() {
    let (google, dev) = with_parts(EVERY_PART);
    dev.ctl("install").success();
    let whole = google.resources();
    let pointers = [
        ("instances/web-1", "/tags/items"),
        ("instances/web-1", "/networkInterfaces/0/accessConfigs/0/natIP"),
        ("instances/web-1", "/disks/1/deviceName"),
        ("networks/other", "/peerings/0/name"),
        ("clusters/main", "/addonsConfig/networkPolicyConfig"),
        ("policy/projects/demo-project", "/bindings/1"),
        ("topics/news/policy", "/bindings"),
    ];
    let seen = || pointers.map(|(key, pointer)| google.get(key).pointer(pointer).cloned().unwrap_or_default());
    let before = seen();
    assert!(!before.contains(&Value::Null));

    google.edit("instances/web-1", |vm| {
        (vm["tags"]["items"], vm["disks"]) = (json!(["web", "web-1"]), json!([vm["disks"][0]]));
        vm["networkInterfaces"][0].as_object_mut().unwrap().remove("accessConfigs");
    });
    google.edit("networks/other", |network| network["peerings"] = json!([]));
    google.edit("clusters/main", |cluster| {
        (cluster["addonsConfig"]["networkPolicyConfig"]["disabled"], cluster["networkPolicy"]) =
            (true.into(), json!({}));
    });
    google.edit("policy/projects/demo-project", |policy| policy["bindings"] = json!([policy["bindings"][0]]));
    google.edit("global/backendServices/site", |service| service["backends"] = json!([]));
    google.delete("topics/news/policy");
    google.meddle(|resources| resources.retain(|key, _| !key.contains("/members/")));
    dev.ctl("plan").success().says("tag ctx-sg-web of web-1").says("backend servers of site");
    dev.ctl("install").success();
    assert_eq!((seen(), google.resources()), (before, whole));
    assert_eq!(google.get("global/backendServices/site")["backends"].as_array().unwrap().len(), 2);
    assert_eq!(dev.plan(""), [""; 0]);
    uninstall_leaves_nothing(&google, &dev);
}

#[test]
fn a_machine_that_was_deleted_is_made_again_with_what_was_on_it_and_nobody_is_asked() {
    let (google, dev) = with_nodes(
        "
  vm: { type: gcp.Instance, properties: { name: vm, image_id: global/images/one, agent_config: { install_method: none } } }
  database:
    type: cloudify.nodes.DBMS
    interfaces: { cloudify.interfaces.lifecycle: { create: create.sh, delete: delete.sh } }
    relationships: [{ type: cloudify.relationships.contained_in, target: vm }]",
    );
    dev.write("create.sh", "ctx logger info 'setting the database up'\n");
    dev.write("delete.sh", "echo 'the machine does not answer'; exit 1\n");
    dev.ctl("install").success();
    for repair in ["install", "run-workflow heal"] {
        google.delete("instances/vm");
        assert_eq!(dev.plan(""), ["database replace", "vm replace"]);
        dev.ctl(repair).success().says("setting the database up").never_says("does not answer");
        assert_eq!(google.get("instances/vm")["status"], "RUNNING");
        assert_eq!(dev.plan(""), [""; 0]);
    }
}

#[test]
fn a_pool_that_an_operation_deleted_is_made_again() {
    let (google, dev) = with_parts(&["gke"]);
    dev.ctl("install").success();
    dev.execute(&["pool"], "cloudify.interfaces.lifecycle.stop", json!({})).success();
    assert_eq!(dev.plan(""), ["pool update"]);
    dev.ctl("install").success();
    assert_eq!(google.get("nodePools/workers")["status"], "RUNNING");
}

#[test]
fn a_check_sees_that_an_external_resource_has_gone() {
    let (google, dev) =
        installed("  net: { type: gcp.Network, properties: { name: default, use_external_resource: true } }");
    dev.ctl("run-workflow check_status").success();
    google.delete("networks/default");
    dev.ctl("run-workflow check_status").status(1).says("network default is missing");
}

mod with_pods {
    use crate::gcp::Fake;
    use crate::support::cluster::Namespace;
    use crate::support::{Sandbox, lab};

    #[test]
    fn a_cluster_that_was_deleted_is_made_and_filled_again() {
        let (google, mut dev, namespace) = (Fake::start(), Sandbox::with_copy_of("blueprints/gke"), Namespace::new());
        google.attach(&mut dev);
        google.issue_token(&lab("LAB_KUBE_TOKEN"));
        google.serve_clusters_at(&lab("LAB_KUBE_SERVER"), &std::fs::read(lab("LAB_KUBE_CA")).unwrap());
        dev.ctl(&format!("install -i namespace={} -i image={}", namespace.name, lab("LAB_IMAGE"))).success();
        google.delete("clusters/ctl-example");
        namespace.kubectl(&["delete", "deployments,configmaps,secrets,services", "--all"]);

        assert_eq!(dev.plan(""), ["cluster replace", "page replace", "pool replace", "web replace"]);
        dev.ctl("install").success().never_says("leaving");
        assert_eq!(google.get("nodePools/workers")["status"], "RUNNING");
        assert_eq!(namespace.get("deployment/web").unwrap()["status"]["availableReplicas"], 1);
        assert_eq!(dev.plan(""), [""; 0]);
    }
}

#[test]
#[ignore = "needs CTL_RELEASED, the binary of a release: `just upgrade` builds one"]
fn what_a_release_installed_is_unchanged_and_its_drift_is_seen() {
    let (google, dev) = with_parts(EVERY_PART);
    dev.released_ctl("install").success();
    google.take_changes();
    dev.ctl("plan --check").success().never_says("outside ctl");
    dev.ctl("run-workflow check_drift").success();
    dev.ctl("install").success();
    assert_eq!(google.take_changes(), [""; 0]);

    let machine_type = google.get("instances/web-1")["machineType"].take();
    google.edit("instances/web-1", |vm| vm["machineType"] = "zones/us-east1-b/machineTypes/e2-micro".into());
    dev.ctl("install").success();
    assert_eq!(google.get("instances/web-1")["machineType"], machine_type);
    super::uninstall_leaves_nothing(&google, &dev);
}
