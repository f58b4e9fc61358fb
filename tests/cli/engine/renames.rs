//! A rename touches nothing.

use serde_json::json;

use super::{NOTHING, installed, states, turn};
use crate::support::Sandbox;

const SHOP: &str = "
        inputs: { size: { default: small } }
        node_templates:
          host: { type: Data, properties: { name: vm, value: { get_input: size } } }
          inner:
            type: Data
            instances: { deploy: 2 }
            properties: { name: app, value: { get_attribute: [host, made] } }
            relationships: [{ type: inside, target: host }]
          web: { type: Step, properties: { name: web, value: { get_property: [host, name] } }, relationships: [{ type: linked, target: host }] }";

fn ids(dev: &Sandbox) -> Vec<String> {
    let instances = dev.ctl("instances --json").success().json();
    crate::support::sorted(instances.as_array().unwrap().iter().map(|one| one["id"].to_string()).collect())
}

#[test]
fn a_container_and_its_contents_are_renamed_at_once_and_later_removed_whole() {
    let dev = installed(SHOP);
    dev.ctl("run-workflow scale -p scalable_entity_name=inner").success();
    dev.trace();
    let before = ids(&dev);
    dev.edit("blueprint.yaml", "host", "machine");
    dev.edit("blueprint.yaml", "inner", "service");
    dev.ctl("plan --check").status(3).says("renamed  from `host`").says("4 renamed, 1 unchanged").never_says("delete");
    let changes = dev.ctl("plan --json").success().json()["changes"].clone();
    let [old, new] = [&changes[0], &changes[1]];
    assert_eq!(json!([old["node"], old["renamed_to"], old["destroys"]]), json!(["host", "machine", []]));
    assert_eq!(json!([new["node"], new["renamed_from"]]), json!(["machine", "host"]));

    dev.ctl("install").success().says("4 renamed, 1 unchanged");
    assert_eq!((dev.trace(), ids(&dev), dev.plan("")), (vec![], before, vec![]));
    assert_eq!(states(&dev)[0], "machine started");
    dev.ctl("uninstall").success();
    let deletes: Vec<_> =
        dev.trace().into_iter().filter(|line| line.contains("delete") || line.contains("unlink")).collect();
    assert_eq!(deletes.iter().filter(|line| *line == "app delete small").count(), 3);
    assert!(
        ["web unlink vm", "web delete vm", "vm delete small"].iter().all(|line| deletes.contains(&line.to_string()))
    );
}

#[test]
fn instances_that_a_partial_install_left_behind_still_find_it_by_its_old_name() {
    let dev = installed(SHOP);
    dev.edit("blueprint.yaml", "host", "machine");
    dev.ctl("install --only machine").success();
    assert_eq!(dev.trace(), NOTHING);
    dev.ctl("uninstall").success();
    let trace = dev.trace();
    assert!(["web unlink vm", "app delete small"].iter().all(|line| trace.contains(&line.to_string())), "{trace:?}");
}

#[test]
fn an_input_that_changes_with_the_name_still_replaces_it() {
    let dev = installed(SHOP);
    dev.edit("blueprint.yaml", "host", "machine");
    dev.ctl("install -i size=big").status(2).says("destroys a Database");
    turn(&dev, "fail.vm.delete", true);
    dev.ctl("install -i size=big --yes").status(1);
    turn(&dev, "fail.vm.delete", false);
    dev.trace();
    dev.ctl("install --yes").success();
    assert_eq!(dev.trace()[..2], ["vm delete small", "vm create big"]);
    assert_eq!(dev.plan(""), NOTHING);
}

#[test]
fn a_node_whose_script_reads_its_name_is_made_anew() {
    let dev = Sandbox::with_blueprint(
        "node_templates: { first: { type: cloudify.nodes.Root, interfaces: { cloudify.interfaces.lifecycle: { create: a.sh, delete: a.sh } } } }",
    );
    dev.write("a.sh", "echo $(ctx node id) >>$TRACE");
    dev.ctl("install").success();
    dev.edit("blueprint.yaml", "first", "second");
    dev.ctl("install").success().never_says("renamed");
    assert_eq!(dev.trace(), ["first", "first", "second"]);
}
