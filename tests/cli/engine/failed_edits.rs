//! A failed install and an edit end as a fresh install would.

use super::{NOTHING, installed, turn, with_steps};
use crate::support::Sandbox;

const SITE: &str = "
        inputs: { name: { default: bad }, port: { default: 1 } }
        node_templates:
          site:
            type: Step
            properties: { name: site, value: { get_input: name } }
            interfaces:
              cloudify.interfaces.lifecycle:
                configure: { implementation: step.sh, inputs: { node: site, step: configure } }
                poststart: { implementation: step.sh, inputs: { node: site, step: poststart, value: { get_input: port } } }";

/// The install has failed at `step`, which works from now on.
fn failed_at(step: &str, body: &str) -> Sandbox {
    let dev = with_steps(body);
    turn(&dev, &format!("fail.site.{step}"), true);
    dev.ctl("install").status(1);
    turn(&dev, &format!("fail.site.{step}"), false);
    dev.trace();
    dev
}

#[track_caller]
fn install(dev: &Sandbox, options: &str) -> String {
    dev.ctl(&format!("install {options}")).success();
    dev.ctl("plan --check").success();
    dev.trace().join(", ").replace("site ", "")
}

const FRESH: &str = "create good, configure, start good, poststart 1";

#[test]
fn it_resumes_if_only_the_failed_step_has_changed() {
    assert_eq!(install(&failed_at("poststart", SITE), "-i port=2"), "poststart 2");
    let dev = failed_at("create", SITE);
    dev.edit("step.sh", "#!/bin/sh", "#!/bin/sh\n# mended");
    assert_eq!(install(&dev, ""), FRESH.replace("good", "bad"));
}

#[test]
fn what_was_made_with_other_values_is_taken_down_as_far_as_it_got() {
    assert_eq!(install(&failed_at("start", SITE), "-i name=good"), format!("stop bad, delete bad, {FRESH}"));
    assert_eq!(install(&failed_at("configure", SITE), "-i name=good"), format!("delete bad, {FRESH}"));
    assert_eq!(install(&failed_at("create", SITE), "-i name=good"), format!("delete bad, {FRESH}"));
}

#[test]
fn a_killed_create_is_deleted_with_the_attribute_that_it_began_with() {
    let dev = with_steps(
        "
        inputs: { zone: { default: one } }
        node_templates:
          zone: { type: Updated, properties: { name: zone, value: { get_input: zone } } }
          site:
            type: cloudify.nodes.Root
            interfaces:
              cloudify.interfaces.lifecycle:
                create: { implementation: step.sh, inputs: { node: site, step: create, value: { get_attribute: [zone, made] } } }
                delete: { implementation: step.sh, inputs: { node: site, step: delete, value: { get_attribute: [zone, made] } } }",
    );
    dev.edit("step.sh", r#"[ "$step" != create ] ||"#, r#"[ "$node" != zone ] ||"#);
    turn(&dev, "hold.site.create", true);
    let mut run = dev.spawn("install");
    run.wait_for("holding", 1);
    run.kill();
    turn(&dev, "hold.site.create", false);
    dev.trace();
    assert_eq!(install(&dev, "-i zone=two"), "zone update two, delete one, create two");
}

#[test]
fn taking_down_what_holds_data_needs_consent() {
    let dev = failed_at("start", &SITE.replace("type: Step", "type: Data"));
    dev.ctl("install -i name=good").status(2).says("replacing `site` destroys a Database");
    assert_eq!(dev.trace(), NOTHING);
    assert_eq!(install(&dev, "-i name=good --yes"), format!("stop bad, delete bad, {FRESH}"));
}

#[test]
fn one_that_maps_update_is_updated_before_it_goes_on() {
    let dev = failed_at("start", &SITE.replace("type: Step", "type: Updated"));
    assert_eq!(install(&dev, "-i name=good"), "update good, start good, poststart 1");
}

#[test]
fn after_a_repeated_step_all_later_ones_run_again() {
    let body = format!(
        "{SITE}
            relationships:
              - type: after
                target: other
                source_interfaces:
                  cloudify.interfaces.relationship_lifecycle:
                    preconfigure: {{ implementation: step.sh, inputs: {{ node: site, step: preconfigure, value: old }} }}
          other: {{ type: cloudify.nodes.Root }}"
    );
    let dev = failed_at("poststart", &body);
    dev.edit("blueprint.yaml", "value: old", "value: new");
    assert_eq!(install(&dev, ""), "preconfigure new, configure, start bad, poststart 1");
}

#[test]
fn a_failed_update_keeps_the_old_definition_and_going_back_is_an_update_too() {
    for (next, expected) in
        [("uninstall", &["site stop bad", "site delete bad"][..]), ("install -i name=bad", &["site update bad"])]
    {
        let dev = installed(&SITE.replace("type: Step", "type: Updated"));
        turn(&dev, "fail.site.update", true);
        dev.ctl("install -i name=good").status(1);
        turn(&dev, "fail.site.update", false);
        dev.trace();
        dev.ctl(next).success();
        assert_eq!(dev.trace(), expected);
    }
}

#[test]
fn a_failed_start_of_a_stopped_instance_is_stopped_by_uninstall() {
    let dev = installed(SITE);
    dev.ctl("run-workflow stop").success();
    turn(&dev, "fail.site.start", true);
    dev.ctl("install").status(1);
    dev.trace();
    dev.ctl("uninstall").success();
    assert_eq!(dev.trace(), ["site stop bad", "site delete bad"]);
}
