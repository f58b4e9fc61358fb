//! Which project, region and network a resource goes to, and that the run says so.

use serde_json::json;

use super::{Fake, uninstall_leaves_nothing, with_nodes};
use crate::support::Sandbox;

const DISK: &str = "  data: { type: gcp.Volume, properties: { name: data } }\n";

fn as_a_user(nodes: &str) -> (Fake, Sandbox) {
    let (google, mut dev) = with_nodes(nodes);
    dev.unset("GOOGLE_APPLICATION_CREDENTIALS");
    let login = json!({"client_id": "id", "client_secret": "a-secret", "refresh_token": "a-refresh-token", "quota_project_id": "payer"});
    dev.write("../home/.config/gcloud/application_default_credentials.json", login.to_string());
    (google, dev)
}

#[test]
fn plan_and_install_name_the_project_and_the_zone() {
    let (_google, dev) = with_nodes(DISK);
    for command in ["plan", "install", "plan"] {
        dev.ctl(command).success().says("in Google Cloud project demo-project, zone us-east1-b");
    }
}

#[test]
fn gclouds_project_is_the_target_until_the_deployment_has_one_and_the_quota_project_never_is() {
    let (google, mut dev) = as_a_user(DISK);
    assert_ne!(dev.ctl("install").says("has no `project`").status, Some(0));
    dev.write("../home/.config/gcloud/active_config", "work\r\n");
    dev.write(
        "../home/.config/gcloud/configurations/config_work",
        "[billing]\r\nproject = no\r\n[core]\r\nproject = sandbox\r\n",
    );
    dev.ctl("install").success().says("project sandbox");

    dev.set("CLOUDSDK_CORE_PROJECT", "elsewhere");
    dev.edit(
        "nodes.yaml",
        "  data:",
        "  more: { type: cloudify.nodes.gcp.Volume, properties: { name: more } }\n  data:",
    );
    dev.ctl("install").success().says("1 created, 1 unchanged");
    assert!(google.resources().iter().all(|key| key.contains("/sandbox/")));
    dev.ctl("plan -d second").success().says("project elsewhere");
    uninstall_leaves_nothing(&google, &dev);
}

#[test]
fn a_key_that_overrides_the_project_is_warned_of() {
    let config = "client_config: { auth: { get_secret: gcp_credentials }, project: shop, zone: us-east1-b }";
    let (_google, dev) = with_nodes(&DISK.replace("name: data", config));
    dev.ctl("plan").success().says("`project` is `shop`, but the key in `auth` overrides it with `demo-project`");
}

#[test]
fn a_region_given_as_the_zone_is_not_cut_short() {
    let (google, mut dev) = with_nodes("  it: { type: gcp.Address, properties: { name: it } }");
    dev.set("CLOUDSDK_COMPUTE_ZONE", "europe-west1");
    dev.ctl("install").success().says("region europe-west1");
    assert_eq!(google.resources(), ["compute/projects/demo-project/regions/europe-west1/addresses/it"]);
}

#[test]
fn the_interfaces_and_disks_of_a_machines_settings_are_sent() {
    let (google, dev) = with_nodes(
        "
  net: { type: gcp.Network, properties: { name: own } }
  vm:
    type: gcp.Instance
    properties:
      name: vm
      image_id: global/images/one
      external_ip: true
      additional_settings:
        networkInterfaces: [{ networkIP: 10.0.0.9 }, { network: global/networks/default }]
        disks: [{ type: SCRATCH }, { boot: true, initializeParams: { diskSizeGb: '50' } }]
    relationships: [{ type: cloudify.relationships.depends_on, target: net }]",
    );
    dev.ctl("install").success();
    let vm = google.get("instances/vm");
    let [first, second] = [0, 1].map(|at| &vm["networkInterfaces"][at]);
    assert_eq!(
        [&first["network"], &second["network"]],
        ["own", "default"].map(|name| google.get(&format!("networks/{name}"))["selfLink"].clone()).each_ref()
    );
    assert!(first["networkIP"] == "10.0.0.9" && first["accessConfigs"][0]["natIP"].is_string());
    assert_eq!([&vm["disks"][1]["type"], &google.get("disks/vm")["sizeGb"]], ["SCRATCH", "50"]);
    assert_eq!(dev.plan(""), [""; 0]);
    uninstall_leaves_nothing(&google, &dev);
}
