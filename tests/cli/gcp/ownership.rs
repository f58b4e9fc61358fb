//! Nothing that ctl did not make is changed or deleted.

use serde_json::{Value, json};

use super::fake::Trap;
use super::{Fake, uninstall_leaves_nothing, with_nodes};
use crate::support::Sandbox;

const POLICY: &str = "policy/projects/demo-project";
const BINDINGS: &str = "
    binding:
      type: gcp.PolicyBinding
      properties:
        policy:
          bindings:
            - { role: roles/owner, members: ['user:owner@example.com', 'user:new@example.com'] }
            - { role: roles/owner, members: ['user:owner@example.com'], condition: { title: t, expression: 'true' } }";

#[test]
fn a_policy_loses_only_the_grants_that_ctl_added() {
    let (google, dev) = with_nodes(BINDINGS);
    let get_in_first = Trap::Meddle(|resources| {
        let policy = resources.get_mut(POLICY).unwrap();
        policy["bindings"]
            .as_array_mut()
            .unwrap()
            .insert(0, json!({"role": "roles/viewer", "members": ["user:v@example.com"]}));
        (policy["etag"], policy["auditConfigs"]) = ("BBBB".into(), json!([{"service": "allServices"}]));
    });
    google.trap("POST", ":setIamPolicy", get_in_first);
    dev.ctl("install").success();
    let members = |policy: Value| -> Vec<_> {
        policy["bindings"].as_array().unwrap().iter().map(|one| one["members"].to_string()).collect()
    };
    let (viewer, owner) = (r#"["user:v@example.com"]"#, r#"["user:owner@example.com"]"#);
    assert_eq!(members(google.get(POLICY)), [viewer, r#"["user:owner@example.com","user:new@example.com"]"#, owner]);

    // A second deployment counts on the same grants.
    dev.ctl("install -d second").success();
    dev.ctl("uninstall -d app").success();
    assert_eq!(members(google.get(POLICY)).len(), 3);
    dev.ctl("uninstall -d second").success();
    assert_eq!(members(google.get(POLICY)), [viewer, owner]);
    assert_eq!(google.get(POLICY)["auditConfigs"][0]["service"], "allServices");
}

#[test]
fn a_policy_that_cannot_be_read_is_not_written() {
    let (google, dev) = with_nodes(BINDINGS);
    for (status, reason) in [(403, "forbidden"), (404, "notFound")] {
        google.trap("POST", ":getIamPolicy", Trap::Refuse(status, reason));
        dev.ctl("install").status(1).says(reason);
    }
    assert_eq!(google.take_changes(), [""; 0]);
}

#[test]
fn what_exists_already_is_refused_and_never_deleted() {
    let (google, dev) = with_nodes(
        "
        net: { type: gcp.Network, properties: { name: default } }
        project: { type: gcp.project, properties: { project_id: demo-project, parent: {} } }
        late: { type: gcp.Topic, properties: { name: late } }",
    );
    let get_in_first =
        Trap::Meddle(|resources| _ = resources.insert("pubsub/projects/demo-project/topics/late".into(), json!({})));
    google.trap("PUT", "/late", get_in_first);
    let refused = dev.ctl("install").status(1).says("network default already exists").says("`use_external_resource`");
    refused.says("project demo-project already exists").says("409 alreadyExists");
    dev.ctl("uninstall").success();
    assert_eq!(google.take_changes(), ["PUT late"]);
}

#[test]
fn external_resources_are_only_read() {
    let made = "
        vm: { type: gcp.Instance, properties: { name: vm, image_id: global/images/one, external_ip: true } }
        zone: { type: gcp.DNSZone, properties: { name: zone } }
        topic: { type: gcp.Topic, properties: { name: topic } }
        role: { type: gcp.IAM.Role, properties: { name: role } }
        cluster: { type: gcp.KubernetesCluster, properties: { name: cluster } }";
    let (google, dev) = with_nodes(made);
    dev.ctl("install").success();
    google.take_changes();
    dev.edit("nodes.yaml", "{ name: ", "{ use_external_resource: true, name: ");
    dev.edit("nodes.yaml", "name: vm", "resource_id: vm");
    dev.ctl("install -d reader").success();
    let read = dev.ctl("instances -d reader vm --json").success().json()[0]["runtime_properties"].clone();
    assert_eq!(read["ip"], google.get("instances/vm")["networkInterfaces"][0]["networkIP"]);
    dev.ctl("uninstall -d reader").success();

    // The deployment that made them lets go, without deleting.
    dev.ctl("install -d app").success();
    dev.ctl("uninstall -d app").success();
    assert_eq!(google.take_changes(), [""; 0]);

    dev.edit("nodes.yaml", "name: topic", "name: absent");
    dev.edit("nodes.yaml", "resource_id: vm", "resource_id: vm, name: other");
    dev.ctl("install")
        .status(1)
        .says("there is no topic `projects/demo-project/topics/absent`")
        .says("give one of them");
}

#[test]
fn a_key_for_another_project_is_refused_until_the_node_is_replaced() {
    let (google, mut dev) = with_nodes(
        "  net: { type: gcp.Network, properties: { name: net, client_config: { auth: { get_secret: gcp_credentials } } } }",
    );
    dev.ctl("install").success();
    let mut key = google.key();
    key["private_key_id"] = "rotated".into();
    dev.set("CTL_SECRET_gcp_credentials", key.to_string());
    assert_eq!(dev.plan(""), [""; 0]);

    key["project_id"] = "elsewhere".into();
    dev.set("CTL_SECRET_gcp_credentials", key.to_string());
    for command in ["install", "uninstall"] {
        let refused = dev.ctl(command).says("is in project `demo-project`").says("--replace net");
        assert_ne!(refused.status, Some(0));
    }
    dev.ctl("install --replace net").success();
    assert_eq!(google.resources(), ["compute/projects/elsewhere/global/networks/net"]);
    uninstall_leaves_nothing(&google, &dev);
}

fn switch_project(google: &Fake, dev: &Sandbox) {
    let mut key = google.key();
    key["project_id"] = "elsewhere".into();
    std::fs::write(dev.outside("key.json"), key.to_string()).unwrap();
}

#[test]
fn replacing_one_node_lets_no_other_be_deleted_under_another_projects_key() {
    let (google, dev) = with_nodes(
        "
        net: { type: gcp.Network, properties: { name: net } }
        data: { type: gcp.Volume, properties: { name: data } }",
    );
    dev.ctl("install").success();
    switch_project(&google, &dev);
    dev.edit("nodes.yaml", "data: {", "# data: {");
    dev.ctl("install --replace net --yes").status(1).says("disk data is in project `demo-project`");
    assert_eq!(google.calls("DELETE", "/disks/data").len(), 0);
    assert_eq!(google.get("demo-project/zones/us-east1-b/disks/data")["name"], "data");

    dev.ctl("install --replace data --yes").success();
    assert_eq!(google.resources(), ["compute/projects/elsewhere/global/networks/net"]);
}

#[test]
fn what_is_inside_a_replaced_node_moves_to_the_other_project_with_it() {
    let (google, dev) = with_nodes(
        "
        net: { type: gcp.Network, properties: { name: net, auto_subnets: false } }
        subnet:
          type: gcp.SubNetwork
          properties: { name: inner, region: us-east1, subnet: 10.1.0.0/24 }
          relationships: [{ type: cloudify.relationships.gcp.contained_in_network, target: net }]
        vm:
          type: gcp.Instance
          properties: { name: vm, image_id: global/images/one }
          relationships: [{ type: cloudify.relationships.depends_on, target: subnet }]",
    );
    dev.ctl("install").success();
    let moved: Vec<_> = google.resources().iter().map(|key| key.replace("demo-project", "elsewhere")).collect();
    switch_project(&google, &dev);
    dev.ctl("install --replace net --yes").success();
    assert_eq!(google.resources(), moved);
    uninstall_leaves_nothing(&google, &dev);
}

#[test]
fn a_key_file_is_overwritten_only_if_ctl_wrote_it_and_is_told_to() {
    let (_google, dev) = with_nodes("  key: { type: gcp.KeyPair, properties: { user: me, private_key_path: id } }");
    dev.write("id", "something else");
    dev.ctl("install").status(1).says("was left alone");
    assert_eq!(dev.read("id"), "something else");
    std::fs::remove_file(dev.path("id")).unwrap();
    dev.ctl("install").success();
    let first = dev.read("id");
    dev.edit("nodes.yaml", "user: me", "user: you");
    dev.ctl("install").success();
    assert_eq!(dev.runtime_properties("key")["gcp_private_key"], first);
    dev.ctl("install --replace key --yes").success();
    assert_ne!(dev.read("id"), first);
}

#[test]
fn a_name_stays_one_segment_of_the_url() {
    let (google, dev) = with_nodes(
        "
        odd: { type: gcp.Topic, properties: { name: 'a/../b?c#d:publish' } }
        dots: { type: gcp.Topic, properties: { name: '..' } }",
    );
    dev.ctl("install").status(1).says("impossible name");
    assert_eq!(google.take_changes(), ["PUT a%2F..%2Fb%3Fc%23d%3Apublish"]);
    uninstall_leaves_nothing(&google, &dev);
}

#[test]
fn a_machine_is_shared_only_in_agreement_and_never_by_a_nodes_instances() {
    let (google, dev) = with_nodes(
        "  vm: { type: gcp.Instance, properties: { name: vm, image_id: global/images/one, instance_type: e2-medium } }",
    );
    dev.ctl("install -d production").success();
    dev.ctl("install -d staging").success();
    google.take_changes();
    dev.ctl("run-workflow scale -d staging -p scalable_entity_name=vm")
        .status(2)
        .says("several instances of `vm` name");
    dev.edit("nodes.yaml", "e2-medium", "e2-small");
    for id in ["staging", "trial"] {
        dev.ctl(&format!("install -d {id}")).status(2).says("of deployment `production`").says("`machineType`");
    }
    assert_eq!(google.take_changes(), [""; 0]);

    dev.ctl("install -d trial --take-over vm").success();
    assert!(google.get("instances/vm")["machineType"].as_str().unwrap().ends_with("small"));
    google.take_changes();
    dev.ctl("uninstall -d production").success();
    assert_eq!(google.take_changes(), [""; 0]);
    dev.ctl("uninstall -d staging").success();
    dev.ctl("uninstall -d trial").success();
    assert_eq!(google.resources(), [""; 0]);

    dev.edit("nodes.yaml", "vm: { type", "vm: { instances: { deploy: 3 }, type");
    dev.ctl("install").status(2).says("several instances of `vm` name instance vm");
}
