//! `run-workflow`, beyond what the recorded traces show.

use super::{SHOP, installed, sorted, states, turn};

const FLEET: &str = "
        node_templates:
          vm: { type: Step, properties: { name: vm } }
          app: { type: Step, properties: { name: app }, relationships: [{ type: inside, target: vm }] }
          balancer: { type: Step, properties: { name: balancer }, relationships: [{ type: linked, target: app }] }
        groups:
          fleet: { members: [vm] }
        policies:
          size:
            type: cloudify.policies.scaling
            properties: { default_instances: 1, min_instances: 1, max_instances: 3 }
            targets: [fleet]
";
const SCALE: &str = "run-workflow scale -p scalable_entity_name=fleet";

#[test]
fn a_group_scales_within_its_bounds_and_keeps_its_count() {
    let dev = installed(FLEET);
    dev.ctl(SCALE).success();
    assert_eq!(dev.trace(), ["vm create", "vm start", "app create", "app start", "balancer establish app"]);
    dev.ctl(&format!("{SCALE} -p delta=2")).status(2).says("its maximum is 3");
    dev.ctl("plan --check").success();
    dev.ctl("install").success().says("5 unchanged");

    dev.ctl(&format!("{SCALE} -p delta=-1")).success();
    assert_eq!(dev.trace(), ["balancer unlink app", "app stop", "app delete", "vm stop", "vm delete"]);
    dev.ctl(&format!("{SCALE} -p delta=-1")).status(2).says("its minimum is 1");
    dev.ctl("plan --check").success();
}

#[test]
fn a_scaled_count_holds_until_the_blueprints_count_changes() {
    let dev = installed(FLEET);
    dev.ctl(&format!("{SCALE} -p delta=2")).success();
    dev.edit("blueprint.yaml", "default_instances: 1", "default_instances: 2");
    dev.ctl("install").success();
    assert_eq!(states(&dev).len(), 5);
}

#[test]
fn scaling_in_takes_the_instance_that_is_named() {
    let dev = installed(FLEET);
    let first = |node: &str| dev.ctl(&format!("instances {node} --json")).json()[0]["id"].as_str().unwrap().to_string();
    let original = first("vm");
    dev.ctl(SCALE).success();
    dev.ctl(&format!("{SCALE} -p delta=-1 -p include_instances={original}")).success();
    assert_ne!(first("vm"), original);
}

#[test]
fn a_failed_scale_out_is_taken_back() {
    let dev = installed(FLEET);
    turn(&dev, "fail.app.start", true);
    dev.ctl(SCALE).status(1).says("taking `fleet` back to 1");
    assert_eq!(dev.trace()[4..], ["app stop", "app delete", "vm stop", "vm delete"]);
    assert_eq!(states(&dev), ["app started", "balancer started", "vm started"]);
    dev.ctl("plan --check").success();
}

#[test]
fn reinstall_and_heal_take_contents_along_and_accept_a_nodes_name() {
    let dev = installed(FLEET);
    let down = ["balancer unlink app", "app stop", "app delete", "vm stop", "vm delete"];
    let expected = [down, ["vm create", "vm start", "app create", "app start", "balancer establish app"]].concat();
    for workflow in ["reinstall -p node_instance_ids=vm", "heal -p node_instance_id=vm"] {
        dev.ctl(&format!("run-workflow {workflow}")).success();
        assert_eq!(dev.trace(), expected);
        dev.ctl("plan --check").success();
    }
}

const CHECKED: &str = "
        node_templates:
          app:
            type: cloudify.nodes.Root
            interfaces:
              cloudify.interfaces.validation:
                check_status: |
                  test ! -e ${TRACE%/*}/sick
              cloudify.interfaces.lifecycle:
                check_drift: |
                  test ! -e ${TRACE%/*}/moved || ctx returns 'the port moved'
              custom:
                say:
                  implementation: |
                    echo $word >> $TRACE
                  inputs: { word: usual }
        workflows:
          counted:
            mapping: count.py
            parameters:
              times: { type: integer, constraints: [less_than: 5] }
          never:
            mapping: count.py
            availability_rules: { node_types_required: [cloudify.nodes.Compute] }
";

fn checked() -> crate::support::Sandbox {
    let dev = crate::support::Sandbox::with_blueprint(CHECKED);
    dev.write(
        "count.py",
        "from cloudify.workflows import ctx, parameters\nctx.logger.info(repr(parameters.times + 1))\n",
    );
    dev.ctl("install").success();
    dev
}

#[test]
fn the_checks_show_in_the_exit_status_and_in_status() {
    let dev = checked();
    let health = || dev.ctl("status --json").success().json()["instances"][0]["health"].clone();
    dev.ctl("run-workflow check_status").success();
    dev.ctl("run-workflow check_drift").success();
    assert_eq!(health(), "healthy");
    turn(&dev, "moved", true);
    dev.ctl("run-workflow check_drift").status(3).says("the port moved");
    assert_eq!(health(), "drifted");
    turn(&dev, "sick", true);
    dev.ctl("run-workflow check_status").status(1);
    assert_eq!(health(), "unhealthy");
}

#[test]
fn execute_operation_replaces_an_input_only_when_allowed() {
    let dev = checked();
    let line = r#"run-workflow execute_operation -p operation=say -p operation_kwargs={"word":"other"}"#;
    dev.ctl(line).status(2).says("allow_kwargs_override");
    dev.ctl(&format!("{line} -p allow_kwargs_override=true")).success();
    assert_eq!(dev.trace(), ["other"]);
}

#[test]
fn parameters_are_typed_and_checked_and_workflows_are_listed() {
    let dev = checked();
    dev.ctl("run-workflow counted -p times=3").success().says("│ 4");
    dev.ctl("run-workflow counted").status(2).says("parameter `times` needs a value");
    dev.ctl("run-workflow counted -p times=many").status(2).says("must be of type `integer`");
    dev.ctl("run-workflow counted -p times=7").status(2).says("less_than");
    dev.ctl("run-workflow counted -p times=1;extra=1").status(2).says("no parameter `extra`");
    dev.ctl("run-workflow counted -p times=1;extra=1 --allow-custom-parameters").success();
    dev.ctl("run-workflow countd").status(2).says("did you mean `counted`?");
    dev.ctl("run-workflow never").status(2).says("it needs a node of one of the types");
    dev.ctl("run-workflow").success().says("times  integer  required").says("never  (not available");
}

#[test]
fn the_uninstall_workflow_keeps_the_deployment() {
    let dev = installed(SHOP);
    dev.ctl("run-workflow uninstall -p node_ids=other").success();
    assert_eq!(dev.trace(), ["other stop", "other delete"]);
    dev.ctl("run-workflow install").success();
    assert_eq!(sorted(dev.trace()), ["other create", "other start"]);
}

#[test]
fn heal_asks_before_it_takes_healthy_data_along() {
    let dev = installed(
        "
        node_templates:
          host:
            type: Step
            properties: { name: host }
            interfaces: { cloudify.interfaces.validation: { check_status: { implementation: step.sh, inputs: { node: host, step: check } } } }
          db: { type: Data, properties: { name: db }, relationships: [{ type: inside, target: host }] }",
    );
    turn(&dev, "fail.host.check", true);
    dev.ctl("run-workflow heal").status(1).says("reinstalling `db` destroys a Database; pass `--yes`");
    assert_eq!(dev.trace(), ["host check"]);
    dev.ctl("run-workflow heal --yes").success();
    assert!(dev.trace().contains(&"db delete".into()));
}
