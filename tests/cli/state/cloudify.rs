//! `ctl state import --from-cfy`.

use serde_json::{Value, json};

use super::deployments;
use crate::support::{Sandbox, sorted};

const RECORDS: &str = "local/deployments/ref";

/// The blueprint in the working folder, and cfy's storage in `~/.cloudify`.
fn installed_by_cfy() -> Sandbox {
    let dev = Sandbox::with_copy_of("tests/fixtures/cfy/blueprint");
    dev.copy("tests/fixtures/cfy/local", "../home/.cloudify/profiles/local");
    dev
}

fn stored_by_cfy(dev: &Sandbox) -> Vec<Value> {
    let mut files = dev.files_in(&format!("home/.cloudify/profiles/{RECORDS}/node-instances"));
    files.sort();
    files.iter().map(|file| serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap()).collect()
}

/// Also checks that each volume is unlinked from the disk that Cloudify linked it to.
fn assert_taken_over_whole(dev: &Sandbox) {
    let stored = stored_by_cfy(dev);
    assert_eq!(dev.plan(""), [""; 0]);
    dev.ctl("plan --check").success();
    dev.ctl("install").success().says("8 unchanged");
    assert_eq!(dev.trace(), [""; 0]);
    assert_eq!(dev.ctl("outputs --json").success().json(), json!({"port": 80, "greeting": "hello"}));

    dev.ctl("uninstall").success();
    let text = |value: &Value| value.as_str().unwrap().to_string();
    let deletes = stored.iter().map(|one| format!("delete hello-{}", text(&one["id"])));
    let volumes = stored.iter().filter(|one| one["node_id"] == "volume");
    let unlinks =
        volumes.map(|one| format!("link {} {}", text(&one["id"]), text(&one["relationships"][0]["target_id"])));
    assert_eq!(sorted(dev.trace()), sorted(deletes.chain(unlinks).collect()));
}

#[test]
fn local_storage_is_imported_with_its_ids_and_then_uninstalled() {
    let dev = installed_by_cfy();
    dev.ctl("state import --from-cfy ../home/.cloudify blueprint.yaml").success().says("Imported ref with 8 instances");
    assert_eq!(deployments(&dev), ["ref installed"]);
    dev.ctl("state import --from-cfy ../home").status(2).says("there is a deployment `ref` already");
    assert_taken_over_whole(&dev);
}

#[test]
fn an_imported_deployment_is_then_updated_like_any_other() {
    let dev = installed_by_cfy();
    dev.ctl(&format!("state import --from-cfy ../home/.cloudify/profiles/{RECORDS} -d shop")).success();
    assert_eq!(deployments(&dev), ["shop installed"]);
    dev.edit("link.sh", "echo \"link", "echo \"relink");
    assert_eq!(dev.plan(""), ["volume update", "volume update"]);
    dev.ctl("install").success();
    dev.edit("create.sh", "set -e", "set -eu");
    dev.ctl("install").success().says("8 replaced");
}

#[test]
fn what_a_plugin_made_under_cloudify_is_not_deleted_without_consent() {
    let dev = installed_by_cfy();
    let by_plugin =
        "implementation: script.script_runner.tasks.run\n          inputs: {script_path: {default: delete.sh}}";
    dev.edit("blueprint.yaml", "implementation: delete.sh", by_plugin);
    dev.ctl("state import --from-cfy ../home").success();
    dev.ctl("install --replace server").status(2).says("what Cloudify made for it").says("--yes");
    dev.ctl("install --replace server --yes").success();
    dev.ctl("install --replace server").success();
}

#[test]
fn an_instance_that_cfy_never_reached_keeps_its_id() {
    let dev = installed_by_cfy();
    let mut server = stored_by_cfy(&dev).into_iter().find(|one| one["node_id"] == "server").unwrap();
    server.as_object_mut().unwrap().remove("state");
    let id = server["id"].as_str().unwrap();
    dev.write(format!("../home/.cloudify/profiles/{RECORDS}/node-instances/{id}.json"), server.to_string());
    dev.ctl("state import --from-cfy ../home").success().never_says("skipping");
    dev.ctl("install").success();
    assert_eq!(dev.trace(), [format!("create hello-{id}")]);
}

#[test]
fn the_storage_of_an_older_cfy_is_imported() {
    let dev = installed_by_cfy();
    for instance in stored_by_cfy(&dev) {
        dev.write(
            format!("../old/local/shop/node-instances/{}", instance["id"].as_str().unwrap()),
            instance.to_string(),
        );
    }
    dev.write("../old/local/shop/data", json!({"plan": {"inputs": {"greeting": "hello"}}, "nodes": []}).to_string());
    dev.ctl("state import --from-cfy ../old").success().says("Imported shop");
    assert_taken_over_whole(&dev);
}

#[test]
fn counts_and_containers_are_kept_when_they_differ_from_the_blueprints() {
    let dev = installed_by_cfy();
    dev.edit("blueprint.yaml", "default_instances: 2", "default_instances: 1");
    dev.ctl("state import --from-cfy ../home").success();
    assert_eq!(dev.plan(""), [""; 0]);
    let server = stored_by_cfy(&dev).into_iter().find(|one| one["node_id"] == "server").unwrap();
    let (server, rack) = (server["id"].as_str().unwrap(), server["relationships"][0]["target_id"].as_str().unwrap());
    dev.ctl(&format!("run-workflow scale -p scalable_entity_name=rack -p delta=-1 -p include_instances={rack}"))
        .success();
    assert_eq!(dev.trace(), [server, rack].map(|id| format!("delete hello-{id}")));
}

#[test]
fn a_managers_rest_answers_are_imported() {
    let dev = installed_by_cfy();
    let mut instances = stored_by_cfy(&dev);
    instances.iter_mut().for_each(|one| one["deployment_id"] = "shop".into());
    instances.push(json!({"id": "x_1", "node_id": "x", "state": "started", "deployment_id": "bank"}));
    let labels = json!([{"key": "site", "value": "east"}, {"key": "site", "value": "west"}]);
    dev.write("../dump/instances.json", json!({"items": instances, "metadata": {}}).to_string());
    dev.write(
        "../dump/shop.json",
        json!({"id": "shop", "inputs": {"greeting": "hello"}, "labels": labels}).to_string(),
    );
    dev.write("../dump/bank.json", json!({"id": "bank", "inputs": {"greeting": "other"}}).to_string());

    dev.ctl("state import --from-cfy ../dump").status(2).says("name one with `-d`: `bank`, `shop`");
    dev.ctl("state import --from-cfy ../dump -d shop").success();
    let listed = dev.ctl("deployments --json").success().json();
    assert_eq!(listed[0]["labels"], json!({"site": ["east", "west"], "team": ["shop"]}));
    assert_taken_over_whole(&dev);
}

/// Two hosts with an application each, as a Manager's `cfy` prints them: with a host, and no relationships.
fn printed_by_a_manager(state_of_last: &str) -> Sandbox {
    let dev = Sandbox::with_blueprint(
        "
        inputs: {name: {type: string}, optional: {type: integer, required: false}}
        node_templates:
          vm:
            type: cloudify.nodes.Compute
            properties: {agent_config: {install_method: none}}
          app:
            type: cloudify.nodes.Root
            relationships: [{type: cloudify.relationships.contained_in, target: vm}]
            interfaces:
              cloudify.interfaces.lifecycle:
                create: &traced {implementation: trace.sh, inputs: {name: {get_input: name}, ip: {get_attribute: [vm, ip]}}}
                start: *traced
                delete: *traced
        groups: {hosts: {members: [vm]}}
        policies: {hosts: {type: cloudify.policies.scaling, targets: [hosts]}}
        ",
    );
    dev.write(
        "trace.sh",
        "#!/bin/sh\necho \"$(ctx operation name | cut -d. -f4) $(ctx instance id) $name $ip\" >>\"$TRACE\"",
    );
    dev.ctl("secrets set shop_name Shop").success();
    let mut listed = [("vm_a", "vm_a", "started"), ("vm_b", "vm_b", "started"), ("app_a", "vm_b", "started"), ("app_b", "vm_a", state_of_last)]
        .map(|(id, host, state)| json!({"id": id, "deployment_id": "shop", "host_id": host, "node_id": id.split('_').next(), "state": state}));
    dev.write("../dump/list.json", json!(listed).to_string());
    listed.iter_mut().for_each(|one| one["runtime_properties"] = json!({"ip": one["id"]}));
    dev.write("../dump/details.json", listed.map(|one| format!("{one}\r\n")).concat());
    dev.write("../dump/inputs.json", json!({"name": {"get_secret": "shop_name"}, "optional": null}).to_string());
    let deployment = json!({"id": "shop", "blueprint_id": "shop", "labels": r#""site:a\,b\:c,tier:web""#});
    dev.write("../dump/deployments.json", json!([deployment]).to_string());
    dev
}

#[test]
fn what_a_managers_cfy_prints_is_imported() {
    let dev = printed_by_a_manager("started");
    dev.write("../dump/labels.json", json!({"tier": ["web", "api"]}).to_string());
    dev.write("../dump/notes.json", "{}");
    dev.ctl("state import --from-cfy ../dump").success().says("Imported shop").says("skipping `../dump/notes.json`");
    let listed = dev.ctl("deployments --json").success().json();
    assert_eq!(listed[0]["labels"], json!({"site": ["a,b:c"], "tier": ["web", "api"]}));
    assert_eq!(dev.plan(""), [""; 0]);
    dev.ctl("uninstall").success();
    assert_eq!(sorted(dev.trace()), ["delete app_a Shop vm_b", "delete app_b Shop vm_a"]);
}

#[test]
fn an_install_that_cloudify_left_unfinished_resumes() {
    for (state, steps) in [
        ("uninitialized", &["create", "start"][..]),
        ("creating", &["create", "start"]),
        ("starting", &["start"]),
        ("stopped", &["start"]),
    ] {
        let dev = printed_by_a_manager(state);
        dev.ctl("state import --from-cfy ../dump").success().says("has not started every instance of `app`");
        assert_eq!(deployments(&dev), ["shop partial"]);
        dev.ctl("install").success();
        assert_eq!(
            dev.trace(),
            steps.iter().map(|step| format!("{step} app_b Shop vm_a")).collect::<Vec<_>>(),
            "{state}"
        );
    }
}

#[test]
fn an_import_that_would_lose_or_guess_something_is_refused() {
    type Spoil = fn(&Sandbox);
    let cases: [(Spoil, &str); 7] = [
        (|dev| dev.write("../dump/details.json", ""), "save `cfy node-instances get ID --json`"),
        (|dev| dev.write("../dump/details.json", "Listing all instances..."), "details.json`: it is not JSON"),
        (|dev| dev.edit("../dump/details.json", "\"started\"", "\"odd\""), "`state` in a node instance"),
        (|dev| dev.edit("../dump/details.json", "host_id", "other"), "which instance of `vm` holds `app_a`"),
        (|dev| dev.edit("blueprint.yaml", "  app:", "  renamed:"), "instances of `app`, but the blueprint has no such"),
        (|dev| dev.write("../dump/inputs.json", "{}"), "input `name` needs a value"),
        (|dev| _ = dev.ctl("secrets delete shop_name"), "there is no secret `shop_name`"),
    ];
    for (spoil, problem) in cases {
        let dev = printed_by_a_manager("started");
        spoil(&dev);
        dev.ctl("state import --from-cfy ../dump").status(2).says(problem);
        assert_eq!(deployments(&dev), [""; 0]);
    }
    let dev = installed_by_cfy();
    dev.ctl("state import --from-cfy ../tmp").status(2).says("is not cfy's local storage");
    dev.ctl("state import --from-cfy absent").status(2).says("cannot read `absent`");
}
