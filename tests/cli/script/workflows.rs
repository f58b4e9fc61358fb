//! Workflows that are mapped to a Python script.

use rustix::process::Signal;

use crate::support::{Sandbox, eventually, is_alive};

/// Two `web` instances inside `vm`, installed, and the workflow `tour`.
fn installed(workflow: &str) -> Sandbox {
    let dev = Sandbox::with_blueprint(
        "
        node_templates:
          vm:
            type: cloudify.nodes.Compute
            properties: {ip: 192.0.2.1, agent_config: {install_method: none}}
            interfaces: &interfaces
              care:
                poke: {implementation: poke.sh, inputs: {how: gently}}
          web:
            type: cloudify.nodes.Root
            instances: {deploy: 2}
            interfaces: *interfaces
            relationships:
            - type: cloudify.relationships.contained_in
              target: vm
              source_interfaces:
                care: {relink: relink.sh}
        workflows:
          tour:
            mapping: tour.py
            parameters:
              count: {type: integer, default: 1}",
    );
    dev.write("poke.sh", r#"echo "$(ctx node id) $how" >>$TRACE; ctx returns "@[\"$how\"]"; eval "${then-}""#);
    dev.write("relink.sh", r#"echo "$(ctx source node id) to $(ctx target node id)" >>$TRACE"#);
    dev.file("tour.py", workflow);
    dev.ctl("install").success();
    dev
}

#[test]
fn a_workflow_reads_the_topology_and_waits_for_its_tasks() {
    let dev = installed(
        r#"
        from cloudify.workflows import ctx, parameters

        web, [vm] = ctx.get_node("web"), ctx.get_node("vm").instances
        assert (parameters.count, ctx.workflow_id, ctx.deployment.id, len(list(ctx.node_instances))) == (5, "tour", "app", 3)
        assert web.host_node.properties["ip"] == "192.0.2.1" and web.has_operation("poke") and not web.has_operation("oke")
        assert vm.get_contained_subgraph() == set(ctx.node_instances) and len(vm.contained_instances) == 2
        assert vm.execute_operation("care.poke").get() == ["gently"]
        assert vm.execute_operation("care.absent").get() is None
        [link] = web.instances[0].relationships
        assert link.target_node_instance is vm
        link.execute_source_operation("care.relink").get()
        vm.set_state("stopped").get()
        ctx.logger.info("vm is %s", vm.get_state().get())
        ctx.send_event("nearly done")
        vm.execute_operation("poke", kwargs={"how": "hard"}, allow_kwargs_override=True)"#,
    );
    dev.ctl("run-workflow tour -p count=5").success().says("vm is stopped").says("nearly done");
    assert_eq!(dev.trace(), ["vm gently", "web to vm", "vm hard"]);
    assert_eq!(dev.ctl("instances vm --json").success().json()[0]["state"], "stopped");
}

#[test]
fn a_graph_runs_in_order_and_a_failure_stops_only_what_follows_it() {
    let dev = installed(
        r#"
        from cloudify.workflows import ctx, parameters
        from cloudify.workflows.tasks_graph import forkjoin

        def poke(instance, how, then=""):
            return instance.execute_operation("care.poke", {"how": how, "then": then}, True)

        graph, [vm] = ctx.graph_mode(), ctx.get_node("vm").instances
        last, inner = poke(vm, "last"), graph.subgraph("inner")
        graph.add_task(last)
        graph.add_dependency(last, inner)
        webs = [poke(web, "together", "exit %d" % (parameters.count - 1)) for web in ctx.get_node("web").instances]
        inner.sequence().add(poke(vm, "first"), forkjoin(*webs))
        poke(vm, "never added")
        graph.execute()"#,
    );
    dev.ctl("run-workflow tour").success();
    assert_eq!(dev.trace(), ["vm first", "web together", "web together", "vm last"]);
    dev.ctl("run-workflow tour -p count=4").status(1).says("`poke.sh` exited with status 3");
    assert_eq!(dev.trace(), ["vm first", "web together", "web together"]);
}

#[test]
fn a_task_that_nothing_waits_for_can_still_fail_the_workflow() {
    let dev =
        installed("from cloudify.workflows import ctx\nctx.node_instances[0].execute_operation('poke', {'how': 1})");
    dev.ctl("run-workflow tour").status(1).says("already has the input `how`");
    assert_eq!(dev.trace(), [""; 0]);
}

#[test]
fn two_interrupts_stop_a_workflow_and_its_operation() {
    let dev = installed(
        r#"
        from cloudify.workflows import ctx
        ctx.node_instances[0].execute_operation("poke", {"then": "trap '' TERM; echo $$ >id; echo stuck; sleep 600"}).get()"#,
    );
    let mut run = dev.spawn("run-workflow tour");
    run.wait_for("stuck", 1);
    run.signal(Signal::INT);
    run.wait_for("Interrupted", 1);
    run.signal(Signal::INT);
    run.wait().status(130);
    eventually("the operation's script is gone", || !is_alive(dev.read("id")));
}
