//! Changes that Google refuses or that lose something, and states that are broken.

use serde_json::json;

use super::converging::{STACK, changes_after};
use super::fake::Trap;
use super::{uninstall_leaves_nothing, with_nodes, with_parts};

const PROTECTED: &str = "
  vm: { type: gcp.Instance, properties: { name: vm, image_id: global/images/one, additional_settings: { deletionProtection: true } } }";
const POOLS: &str = "
  cluster:
    type: gcp.KubernetesCluster
    properties:
      name: main
      additional_settings: { nodePools: [{ name: old, initialNodeCount: 1, config: { spot: false } }] }";

#[test]
fn a_plan_names_the_field_that_forces_a_stop_or_a_replacement() {
    let (_google, dev) = with_nodes(STACK);
    dev.ctl("install").success();
    dev.edit("nodes.yaml", "e2-small", "e2-medium");
    dev.ctl("plan").success().says("`machineType` needs a stop").never_says("cannot change in place");
    dev.edit("nodes.yaml", "images/one", "images/two");
    dev.ctl("plan").success().says("`disks` cannot change in place").says("loses the data of instance vm");
}

#[test]
fn a_field_of_unknown_effect_on_what_holds_data_is_refused_even_with_consent() {
    let (google, dev) = with_nodes(STACK);
    dev.ctl("install").success();
    dev.edit(
        "nodes.yaml",
        "tags: [old]",
        "tags: [new], additional_settings: { localSsdEncryptionMode: STANDARD_ENCRYPTION }",
    );
    google.take_changes();
    for command in ["plan", "install --yes"] {
        let refusal = dev.ctl(command).status(2).says("`localSsdEncryptionMode` of instance vm");
        refusal.says("ctl install --replace vm");
    }
    assert_eq!(google.take_changes(), [""; 0]);
    dev.ctl("install --yes --replace vm").success();
    assert_eq!(google.get("instances/vm")["localSsdEncryptionMode"], "STANDARD_ENCRYPTION");
}

#[test]
fn an_address_a_zone_and_a_pool_are_losses() {
    let (google, dev) = with_nodes(
        "
  address: { type: gcp.Address, properties: { name: a1 } }
  zone: { type: gcp.DNSZone, properties: { name: z1, dns_name: example.com } }
  cluster: { type: gcp.KubernetesCluster, properties: { name: main } }
  pool:
    type: gcp.KubernetesNodePool
    properties: { name: p1, cluster_id: main }
    relationships: [{ type: cloudify.relationships.depends_on, target: cluster }]",
    );
    dev.ctl("install").success();
    ["a", "z", "p"]
        .iter()
        .for_each(|name| dev.edit("nodes.yaml", &format!("name: {name}1"), &format!("name: {name}2")));
    google.take_changes();
    dev.ctl("install").status(2).says("address a1").says("DNS zone z1").says("node pool p1");
    assert_eq!(google.take_changes(), [""; 0]);
    dev.ctl("install --yes").success();
    uninstall_leaves_nothing(&google, &dev);
}

#[test]
fn a_rule_that_has_an_address_by_its_number_goes_first() {
    let (google, dev) = with_parts(&["balancing"]);
    dev.ctl("install").success();
    dev.edit("balancing.yaml", "{ name: front }", "{ name: door }");
    assert_eq!(dev.plan(""), ["front replace", "front_address replace"]);
    dev.ctl("install --yes").success().never_says("already being used");
    assert_eq!(google.get("forwardingRules/front")["IPAddress"], google.get("addresses/door")["address"]);
}

#[test]
fn a_protected_machine_is_not_stopped_for_a_delete_that_would_be_refused() {
    let (google, dev) = with_nodes(PROTECTED);
    dev.ctl("install").success();
    google.take_changes();
    dev.edit("nodes.yaml", "images/one", "images/two");
    dev.ctl("install --yes").status(1).says("protected against deletion");
    dev.ctl("uninstall").status(1).says("deletionProtection: false");
    dev.edit("nodes.yaml", "images/two", "images/one");
    assert_eq!(changes_after(&google, &dev, "nodes", "true", "false"), ["POST setDeletionProtection"]);
    uninstall_leaves_nothing(&google, &dev);
}

#[test]
fn after_a_refused_delete_reverting_the_edit_keeps_the_machine_and_it_runs() {
    let (google, dev) = with_nodes(STACK);
    dev.ctl("install").success();
    let id = google.get("instances/vm")["id"].clone();
    dev.edit("nodes.yaml", "images/one", "images/two");
    google.trap("DELETE", "/instances/vm", Trap::Refuse(403, "forbidden"));
    dev.ctl("install --yes").status(1);
    assert_eq!(dev.plan(""), ["vm replace"]);
    assert_eq!(changes_after(&google, &dev, "nodes", "images/two", "images/one"), ["POST start"]);
    let vm = google.get("instances/vm");
    assert_eq!((&vm["id"], &vm["status"], dev.plan("")), (&id, &json!("RUNNING"), vec![]));
}

#[test]
fn a_change_that_fails_late_or_is_cut_off_leaves_the_machine_running_and_is_finished_later() {
    let (google, dev) = with_nodes(STACK);
    dev.ctl("install").success();
    dev.edit("nodes.yaml", "e2-small", "e2-medium");
    google.trap("POST", "/setMachineType", Trap::FailOperation("ZONE_RESOURCE_POOL_EXHAUSTED"));
    dev.ctl("install").status(1).says("ZONE_RESOURCE_POOL_EXHAUSTED");
    assert_eq!(google.get("instances/vm")["status"], "RUNNING");

    for (old, new, verb) in
        [("medium", "micro", "/stop"), ("micro", "small", "/setMachineType"), ("small", "medium", "/start")]
    {
        dev.edit("nodes.yaml", old, new);
        google.kill_during(&dev, "install", "POST", verb);
        dev.ctl("install").success();
        google.resources();
        let vm = google.get("instances/vm");
        assert!(vm["status"] == "RUNNING" && vm["machineType"].as_str().unwrap().ends_with(new), "{vm}");
        assert_eq!(dev.plan(""), [""; 0]);
    }
}

#[test]
fn a_stop_or_a_start_that_a_killed_run_left_under_way_does_not_undo_the_next_run() {
    let (google, dev) = with_nodes(STACK);
    dev.ctl("install").success();
    for (killed, verb, next, status) in [
        ("run-workflow stop", "/stop", "run-workflow start", "RUNNING"),
        ("uninstall", "/stop", "install --yes", "RUNNING"),
        ("run-workflow restart", "/start", "run-workflow stop", "TERMINATED"),
    ] {
        google.kill_during(&dev, killed, "POST", verb);
        dev.ctl(next).success();
        google.resources();
        assert_eq!(google.get("instances/vm")["status"], status, "after {killed}");
    }
}

#[test]
fn a_change_that_a_killed_run_left_under_way_does_not_outlast_its_undoing() {
    let (google, dev) = with_nodes(STACK);
    dev.ctl("install").success();
    for verb in ["/stop", "/setMachineType", "/start"] {
        dev.edit("nodes.yaml", "e2-small", "e2-medium");
        google.kill_during(&dev, "install", "POST", verb);
        dev.edit("nodes.yaml", "e2-medium", "e2-small");
        dev.ctl("install").success();
        google.resources();
        let vm = google.get("instances/vm");
        assert!(vm["status"] == "RUNNING" && vm["machineType"].as_str().unwrap().ends_with("small"), "{verb}: {vm}");
    }
}

#[test]
fn what_a_killed_update_added_goes_when_the_edit_is_undone() {
    let rule =
        "rule: { type: gcp.FirewallRule, properties: { name: rule, sources: [10.0.0.0/8], allowed: { tcp: [22] } } }";
    let labelled = "tags: [old], additional_settings: { labels: { stage: trial } }";
    for (nodes, old, new, (method, path_end), key) in [
        (STACK, "tags: [old]", labelled, ("POST", "/setLabels"), "instances/vm"),
        (STACK, "tags: [old]", "tags: [old, trial]", ("POST", "/setTags"), "instances/vm"),
        (rule, "name: rule", "name: rule, target_tags: [trial]", ("PATCH", "/rule"), "firewalls/rule"),
        (POOLS, "{ nodePools", "{ resourceLabels: { stage: trial }, nodePools", ("POST", "Labels"), "clusters/main"),
    ] {
        let (google, dev) = with_nodes(&format!("\n  {nodes}"));
        dev.ctl("install").success();
        dev.edit("nodes.yaml", old, new);
        google.kill_during(&dev, "install", method, path_end);
        dev.edit("nodes.yaml", new, old);
        dev.ctl("install").success();
        google.resources();
        assert!(!google.get(key).to_string().contains("trial"), "{}", google.get(key));
        assert_eq!(dev.plan(""), [""; 0]);
    }
}

#[test]
fn a_machine_is_stopped_and_started_without_the_right_to_list_operations() {
    let (google, dev) = with_nodes(STACK);
    google.forbid(403, |call| call.path.ends_with("/operations"));
    for (command, status) in [("install", "RUNNING"), ("run-workflow stop", "TERMINATED"), ("install", "RUNNING")] {
        dev.ctl(command).success();
        assert_eq!(google.get("instances/vm")["status"], status);
    }
}

#[test]
fn a_renewed_or_renamed_certificate_leaves_its_proxies_serving_wherever_ctl_is_killed() {
    let (google, dev) = with_parts(&["balancing"]);
    dev.ctl("install").success();
    let (whole, proxies) = (google.resources(), ["targetHttpsProxies/secure", "targetSslProxies/wrapped"]);
    let ids = proxies.map(|key| google.get(key)["id"].clone());
    let assert_served = |text: &str| {
        for (proxy, id) in proxies.map(|key| google.get(key)).iter().zip(&ids) {
            let name = proxy["sslCertificates"][0].as_str().unwrap().rsplit_once("/global").unwrap().1;
            assert_eq!((&proxy["id"], &google.get(name)["certificate"]), (id, &json!(text)));
        }
        assert_eq!((google.resources().len(), dev.plan("")), (whole.len(), vec![]));
    };
    let cuts = [("POST", "/sslCertificates"), ("POST", "/setSslCertificates"), ("DELETE", "/sslCertificates/site")];
    for (at, (method, path)) in cuts.into_iter().enumerate() {
        dev.write("certificate.txt", format!("renewal {at}"));
        google.kill_during(&dev, "install", method, path);
        google.resources();
        dev.ctl("install").success();
        assert_served(&format!("renewal {at}"));
    }
    dev.edit("balancing.yaml", "name: site\n      private_key", "name: second\n      private_key");
    dev.ctl("install").success();
    assert_served("renewal 2");
    uninstall_leaves_nothing(&google, &dev);
}

#[test]
fn a_clusters_own_pools_come_and_go_without_it_and_those_that_go_need_consent() {
    let (google, dev) = with_nodes(POOLS);
    dev.ctl("install").success();
    let edit = |old, new| changes_after(&google, &dev, "nodes", old, new);
    assert_eq!(edit("[{ name: old", "[{ name: new, initialNodeCount: 2 }, { name: old"), ["POST nodePools"]);
    dev.edit("nodes.yaml", "spot: false", "spot: true");
    dev.ctl("install").status(2).says("node pool old of cluster main");
    dev.ctl("install --yes").success();
    assert_eq!(google.take_changes(), ["DELETE old", "POST nodePools"]);
    dev.edit("nodes.yaml", "{ name: new, initialNodeCount: 2 }, ", "");
    dev.ctl("install").status(2).says("node pool new of cluster main");
    dev.ctl("install --yes").success();
    assert_eq!(google.take_changes(), ["DELETE new"]);

    google.delete("clusters/main/nodePools/old");
    assert_eq!(edit("spot", "spot"), ["POST nodePools"]);
    uninstall_leaves_nothing(&google, &dev);
}

#[test]
fn what_gke_changes_by_itself_is_no_drift_and_a_version_that_is_unpinned_stays() {
    let settings = "{ initialClusterVersion: 1.30, nodePools: [{ name: a, initialNodeCount: 1, autoscaling: { enabled: true } }] }";
    let (google, dev) = with_nodes(&format!(
        "  it: {{ type: gcp.KubernetesCluster, properties: {{ name: main, additional_settings: {settings} }} }}"
    ));
    dev.ctl("install").success();
    assert_eq!(google.calls("POST", "/clusters")[0].body["cluster"]["initialClusterVersion"], "1.30");
    google.edit("clusters/main", |cluster| {
        (cluster["currentMasterVersion"], cluster["nodePools"][0]["initialNodeCount"]) =
            ("1.31.2-gke.1".into(), 9.into());
    });
    assert_eq!(dev.plan(""), [""; 0]);
    assert_eq!(changes_after(&google, &dev, "nodes", "1.30", "1.31"), [""; 0]);
    assert_eq!(changes_after(&google, &dev, "nodes", "initialClusterVersion: 1.31, ", ""), [""; 0]);
}

/// The states are those of `Cluster.status` and `NodePool.status` in `container.v1`.
#[test]
fn a_broken_cluster_or_pool_is_no_success() {
    let (google, dev) = with_parts(&["gke"]);
    dev.ctl("install").success();
    for (key, status, node) in
        [("nodePools/workers", "RUNNING_WITH_ERROR", "pool"), ("clusters/main", "DEGRADED", "cluster")]
    {
        let set = |status: &str| {
            google.meddle(|resources| {
                let (_, resource) = resources.iter_mut().find(|(one, _)| one.ends_with(key)).unwrap();
                (resource["status"], resource["statusMessage"]) = (status.into(), "out of quota".into());
            });
        };
        set(status);
        dev.ctl("run-workflow check_status").status(1).says(status);
        for _ in 0..2 {
            dev.ctl("install").status(1).says(status).says("out of quota").says(&format!("--replace {node}"));
        }
        set("RUNNING");
        dev.ctl("install").success();
    }
}

/// The words are from hashicorp/terraform-provider-google#7638, and from Resource Manager's reply for a new role.
#[test]
fn refusals_that_pass_are_waited_out() {
    let (google, dev) = with_parts(&["gke", "services"]);
    let busy = "Cluster is currently being created, deleted, updated or repaired and cannot be updated.";
    google.trap("POST", ":setLegacyAbac", Trap::Say(400, "FAILED_PRECONDITION", busy));
    google.trap("POST", "/nodePools", Trap::Say(400, "FAILED_PRECONDITION", "Please try again."));
    let too_new = "Role (projects/demo-project/roles/auditor) does not exist in the resource's hierarchy.";
    google.trap("POST", "demo-project:setIamPolicy", Trap::Say(400, "INVALID_ARGUMENT", too_new));
    dev.ctl("install").success();
    google.wait_until_sprung();
}

#[test]
fn a_local_ssd_is_kept_through_a_stop_and_discarded_only_with_its_machine() {
    let (google, dev) = with_nodes(&STACK.replace("e2-small", "c3-standard-4-lssd"));
    for command in ["install", "run-workflow stop", "install", "plan --check", "uninstall"] {
        dev.ctl(command).success();
    }
    let discards: Vec<_> =
        google.calls("POST", "/stop").iter().map(|call| call.query["discardLocalSsd"].clone()).collect();
    assert_eq!(discards, ["false", "true"]);
    assert_eq!(google.resources(), [""; 0]);
}

#[test]
fn an_https_check_is_sent_a_port_only_if_the_blueprint_gives_one() {
    let (google, dev) = with_nodes(
        "
  usual: { type: gcp.HealthCheck, properties: { name: usual, health_check_type: https } }
  odd: { type: gcp.HealthCheck, properties: { name: odd, health_check_type: https, port: 80 } }",
    );
    dev.ctl("install").success();
    assert_eq!([&google.get("/usual")["port"], &google.get("/odd")["port"]], [443, 80]);
    dev.ctl("plan --check").success();
    dev.ctl("run-workflow check_drift").success();
}
