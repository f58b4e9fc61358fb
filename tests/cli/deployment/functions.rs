//! The functions that read labels and other deployments, and imports by blueprint id.

use serde_json::json;

use super::{LEAF, NONE, blueprint_in, deployments, output};
use crate::support::Sandbox;

const BASE: &str = "
    node_templates:
      nothing: { type: cloudify.nodes.Root }
    capabilities:
      network: { value: { zones: [north, south] } }
    outputs:
      users: { value: { get_consumers: ids } }
      count: { value: { get_consumers: count } }
";

fn reading(call: &str) -> Sandbox {
    let dev = Sandbox::new();
    blueprint_in(&dev, "base", BASE);
    blueprint_in(&dev, "leaf", &LEAF.replace("default: plain", &format!("default: {call}")));
    dev
}

#[test]
fn get_capability_reads_another_deployment_which_then_knows_its_consumer() {
    let dev = reading("{ get_capability: [base, network, zones, 1] }");
    dev.ctl("install leaf").status(2).says("there is no deployment `base`");
    dev.ctl("install base").success();
    dev.ctl("install leaf").success();
    assert_eq!(dev.trace(), ["create south"]);
    assert_eq!(dev.ctl("outputs -d base --json").json(), json!({"users": ["leaf"], "count": 1}));
    dev.ctl("uninstall -d base").status(2).says("is used by `leaf`");

    dev.edit("leaf/blueprint.yaml", "{ get_capability: [base, network, zones, 1] }", "alone");
    dev.ctl("install leaf").success();
    dev.ctl("uninstall -d base").success();
}

#[test]
fn a_deployment_that_only_passes_a_capability_on_is_a_consumer_too() {
    let dev = reading("plain");
    dev.edit("leaf/blueprint.yaml", "value: { get_input: word }", "value: { get_capability: [base, network] }");
    dev.ctl("install base").success();
    dev.ctl("install leaf --json").success();
    dev.ctl("uninstall -d base").status(2).says("is used by `leaf`");
}

#[test]
fn a_missing_capability_is_named() {
    let dev = reading("{ get_capability: [base, netwrk] }");
    dev.ctl("install base").success();
    dev.ctl("install leaf").says("no capability `netwrk`; did you mean `network`?");
    assert_eq!(dev.trace(), NONE);
}

#[test]
fn a_parent_is_the_environment_and_goes_last() {
    let dev = reading("{ get_environment_capability: [network, zones, 0] }");
    dev.ctl("install leaf").status(2).says("--parent ID");
    dev.ctl("install leaf --parent base").status(2).says("there is no deployment `base`");
    dev.ctl("install base").success();
    dev.ctl("install leaf --parent base").success();
    dev.ctl("install leaf").success().says("1 unchanged");
    assert_eq!(deployments(&dev), ["base", "leaf<base"]);
    dev.ctl("install base --parent leaf").status(2).says("cycle");
    dev.ctl("uninstall -d base").status(2).says("is used by `leaf`");
    dev.ctl("run-workflow uninstall -d base -p recursive=true").success();
    assert_eq!(dev.trace(), ["create north", "delete north"]);
    assert_eq!(deployments(&dev), ["base"]);
}

#[test]
fn labels_and_facts_about_the_deployment_are_read() {
    let dev = Sandbox::with_blueprint(
        "
        labels:
          tier: { values: [gold, silver] }
        node_templates:
          nothing: { type: cloudify.nodes.Root }
        outputs:
          tiers: { value: { get_label: tier } }
          team: { value: { get_label: [team, 0] } }
          id: { value: { get_sys: [deployment, id] } }
          blueprint: { value: { get_sys: [deployment, blueprint] } }
          tenant: { value: { get_sys: [tenant, name] } }
        ",
    );
    dev.ctl("install -d shop --label team=red").success();
    assert_eq!(
        dev.ctl("outputs --json").json(),
        json!({"tiers": ["gold", "silver"], "team": "red", "id": "shop", "blueprint": "app", "tenant": "default_tenant"})
    );
    dev.ctl("install -d shop --label team=blue").success();
    assert_eq!(output(&dev, "team"), "blue");
    dev.ctl("deployments --label tier=gold --label team=blue").success().says("shop");
    dev.ctl("deployments --label team=red").success().never_says("shop");
}

#[test]
fn a_named_blueprint_is_imported_with_its_scripts() {
    let dev = Sandbox::with_blueprint("- lib--blueprint:library");
    blueprint_in(&dev, "../library", LEAF);
    dev.ctl("install").status(2).says("ctl blueprints add library PATH");
    dev.ctl("blueprints add library ../library").success();
    dev.ctl("install -i lib--word=imported").success().says("lib--leaf");
    std::fs::remove_dir_all(dev.outside("library")).unwrap();
    dev.ctl("uninstall").success();
    assert_eq!(dev.trace(), ["create imported", "delete imported"]);
}

/// `base`, with the child `leaf`, which has the child `twig`. Its sibling `zbud` reads `twig`.
fn family() -> Sandbox {
    let dev = reading("plain");
    blueprint_in(&dev, "bud", &LEAF.replace("default: plain", "default: { get_capability: [twig, word] }"));
    dev.ctl("install base").success();
    dev.ctl("install leaf --parent base -i word=leaf").success();
    dev.ctl("install leaf -d twig --parent leaf -i word=twig").success();
    dev.ctl("install bud -d zbud --parent leaf").success();
    dev.trace();
    dev
}

#[test]
fn a_recursive_uninstall_removes_every_descendant_and_users_first() {
    let dev = family();
    dev.ctl("run-workflow uninstall -d base -p recursive=true").success();
    assert_eq!(dev.trace(), ["delete twig", "delete twig", "delete leaf"]);
    assert_eq!(deployments(&dev), ["base"]);
}

#[test]
fn a_recursive_uninstall_that_is_refused_has_removed_nothing() {
    for call in ["[base, network, zones, 0]", "[leaf, word]"] {
        let dev = family();
        blueprint_in(&dev, "other", &LEAF.replace("default: plain", &format!("default: {{ get_capability: {call} }}")));
        dev.ctl("install other").success();
        dev.trace();
        dev.ctl("run-workflow uninstall -d base -p recursive=true").status(2).says("is used by `other`, which");
        assert_eq!(dev.trace(), NONE);
    }
}

#[test]
fn a_full_rollback_is_refused_while_others_use_the_deployment() {
    let dev = reading("{ get_capability: [base, network, zones, 1] }");
    dev.ctl("install base").success();
    dev.ctl("install leaf").success();
    dev.ctl("run-workflow rollback -d base -p full_rollback=true").status(2).says("is used by `leaf`");
    dev.ctl("run-workflow rollback -d leaf -p full_rollback=true").success();
    assert_eq!(dev.trace(), ["create south", "delete south"]);
}
