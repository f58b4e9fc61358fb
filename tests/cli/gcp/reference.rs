//! Checks against the plugin's own definitions, Google's schemas and published blueprints.

use axum::http::{HeaderMap, Method};
use serde_json::json;

use super::fake::{Call, violations};
use super::kinds::{EVERY_PART, run_every_handler};
use super::{Fake, PLUGIN, uninstall_leaves_nothing, with_nodes, with_parts};
use crate::support::Sandbox;
use crate::support::reference::{assert_matches_seed, lay_out_case};

/// With the key's fields as the secrets that published blueprints read.
fn published(case: &str) -> (Fake, Sandbox, String) {
    let (google, mut dev) = (Fake::start(), Sandbox::new());
    google.attach(&mut dev);
    dev.unset("GOOGLE_APPLICATION_CREDENTIALS");
    for (field, value) in google.key().as_object().unwrap() {
        dev.set(&format!("CTL_SECRET_gcp_{field}"), value.as_str().unwrap());
    }
    dev.set("CTL_SECRET_gcp_zone", "europe-west1-b");
    dev.set("CTL_SECRET_gcp_region", "europe-west1");
    let install = format!("install {}", lay_out_case(&dev, case).display());
    dev.set("CTL_DEPLOYMENT", "case");
    (google, dev, install)
}

#[test]
#[ignore = "needs the reference material"]
fn the_definitions_match_the_plugins() {
    assert_matches_seed(PLUGIN, "gcp-v2_plugin.yaml", &[]);
}

#[test]
#[ignore = "needs the reference material"]
fn every_handlers_requests_and_the_fakes_replies_fit_googles_schemas() {
    let (google, dev) = with_parts(EVERY_PART);
    run_every_handler(&google, &dev);
    assert_eq!(google.take_schema_violations(), [""; 0]);
}

#[test]
#[ignore = "needs the reference material"]
fn the_schema_check_sees_what_ctl_sends() {
    let (google, dev) =
        with_nodes("  net: { type: gcp.Network, properties: { name: net, additional_settings: { colour: red } } }");
    dev.ctl("install").success();
    let found = google.take_schema_violations().join("\n");
    assert!(found.contains("global/networks: request.colour: no such field"), "{found}");
}

#[test]
#[ignore = "needs the reference material"]
fn the_schema_check_finds_each_kind_of_mistake() {
    let found = |path: &str, body: serde_json::Value| {
        let uri = format!("/compute/v1/projects/demo-project/global/{path}").parse().unwrap();
        let call = Call::new(&Method::POST, &uri, HeaderMap::new(), body.to_string().as_bytes());
        violations(&call, Some(&json!({"status": "DONE", "id": 1}))).join("\n")
    };
    assert!(found("firewall", json!({})).contains("no such method"));
    let all =
        found("firewalls?force=1", json!({"name": "A", "allow": [], "direction": "UP", "allowed": [{"ports": [22]}]}));
    for part in
        ["force: no such", "name: `A`", "allow: no such", "direction: `UP`", "ports: 22 is not", "reply.id: 1 is not"]
    {
        assert!(all.contains(part), "no `{part}` in {all}");
    }
}

#[test]
#[ignore = "needs the reference material"]
fn the_example_network_installs_unedited() {
    let (google, dev, install) = published("cloudify-examples/gcp-example-network/simple-blueprint.yaml");
    dev.ctl(&install).success();
    assert_eq!(google.resources().len(), 3);
    let subnet = google.get("regions/europe-west1/subnetworks/cfyprivate-subnet1");
    assert_eq!(subnet["network"], google.get("networks/cfynetwork1")["selfLink"]);
    assert_eq!(google.calls("POST", "/o/oauth2/token").len(), 1);
    dev.ctl(&install).success().says("3 unchanged");
    uninstall_leaves_nothing(&google, &dev);
}

#[test]
#[ignore = "needs the reference material"]
fn the_catalogs_machine_installs_unedited() {
    let (google, dev, install) = published("cloudify-community/cloudify-catalog/tabs/gcp/vm/blueprint.yaml");
    dev.file(
        "tabs/gcp/vm/scripts/key.py",
        "
        from cloudify import ctx
        from cloudify.state import ctx_parameters as inputs
        ctx.instance.runtime_properties['ssh_keys'] = [inputs['user'] + ':' + key for key in inputs['ssh_keys']]",
    );
    dev.ctl(&install).success();
    let vm = google.get(&format!("instances/{}", dev.runtime_properties("vm")["name"].as_str().unwrap()));
    let address = vm["networkInterfaces"][0]["accessConfigs"][0]["natIP"].as_str().unwrap();
    assert_eq!(dev.ctl("capabilities endpoint").success().stdout.trim(), address);
    assert_eq!(vm["disks"], json!([dev.runtime_properties("disk")["gcp_disk"]]));
    assert!(vm["metadata"]["items"][1]["value"].as_str().unwrap().starts_with("centos:ssh-rsa "));
    dev.ctl(&install).success().says("6 unchanged");
    uninstall_leaves_nothing(&google, &dev);
}
