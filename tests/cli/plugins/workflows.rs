//! A plugin's workflows, and the same routes in a plain script.

use serde_json::json;

use super::{task, with_own_plugin};
use crate::support::{Ran, Sandbox};

fn installed() -> Sandbox {
    let say = task("trace(ctx.node.id, ctx.operation.name.split('.')[-1]); result = inputs.get('n')");
    let link = task("trace(ctx.operation.relationship, ctx.source.node.id, ctx.target.node.id)");
    let (fail, interface) =
        (task("raise NonRecoverableError('no quota')"), "cloudify.interfaces.relationship_lifecycle");
    let dev = with_own_plugin(&format!(
        "workflows: {{ own: {{ mapping: probe.probe_plugin.run_workflow, parameters: {{ code: {{}} }} }} }}
node_templates:
  db: {{ type: cloudify.nodes.Root, interfaces: {{ cloudify.interfaces.lifecycle: {{ create: db.sh }} }} }}
  web:
    type: cloudify.nodes.Root
    interfaces: {{ cloudify.interfaces.lifecycle: {{ create: {say}, delete: {say} }}, own: {{ fail: {fail} }} }}
    relationships:
    - type: cloudify.relationships.connected_to
      target: db
      target_interfaces: {{ {interface}: {{ establish: {link} }} }}"
    ));
    dev.write("db.sh", "echo db script >>$TRACE");
    dev.ctl("install").success();
    assert_eq!(dev.trace(), ["db script", "web create", "target web db"]);
    dev
}

fn run(dev: &Sandbox, code: &str) -> Ran {
    let code = format!("web, db = [next(ctx.get_node(name).instances) for name in ['web', 'db']]\n{code}");
    dev.ctl_with(&["run-workflow", "own", "-p", &json!({"code": code}).to_string()])
}

#[test]
fn a_workflow_runs_native_and_bridged_operations_by_graph_or_one_by_one() {
    let dev = installed();
    run(&dev, "trace(web.execute_operation('create', kwargs={'n': 7}).get())").success();
    assert_eq!(dev.trace(), ["web create", "7"]);
    let by_graph = "graph = ctx.graph_mode()
inner = graph.subgraph('inner')
link = next(web.relationships).execute_target_operation('cloudify.interfaces.relationship_lifecycle.establish')
inner.sequence().add(db.execute_operation('create'), web.execute_operation('absent'), link, web.set_state('stopped'))
graph.execute()";
    run(&dev, by_graph).success();
    assert_eq!(dev.trace(), ["db script", "target web db"]);
    assert_eq!(dev.ctl("instances web --json").json()[0]["state"], "stopped");

    let by_library = "from cloudify.plugins import lifecycle
graph = ctx.graph_mode()
lifecycle.uninstall_node_instances(graph=graph, node_instances={web}, related_nodes={db}, ignore_failure=False)
ctx.refresh_node_instances()
lifecycle.install_node_instances(graph=graph, node_instances={ctx.get_node_instance(web.id)}, related_nodes={db})";
    run(&dev, by_library).success();
    assert_eq!(dev.trace(), ["web delete", "web create", "target web db"]);
    assert_eq!(dev.ctl("instances web --json").json()[0]["state"], "started");

    run(&dev, "web.execute_operation('fail').get(); trace('went on')").status(1).says("no quota");
    run(&dev, "ctx.deployment.start_modification({})").status(1).says("does not support `start_modification`");
    run(&dev, "web.set_state('asleep').get()").status(1).says("asleep");
    assert_eq!(dev.trace(), [""; 0]);
}

#[test]
fn a_script_reads_deployments_and_starts_another_ones_workflow() {
    let dev = Sandbox::with_blueprint(
        "inputs: { size: { default: 1 } }
outputs: { size: { value: { get_input: size } } }
workflows: { greet: { mapping: greet.py, parameters: { name: {} } } }
node_templates:
  app: { type: cloudify.nodes.Root, interfaces: { cloudify.interfaces.lifecycle: { create: create.py } } }",
    );
    dev.file(
        "greet.py",
        "from cloudify.manager import get_rest_client
from cloudify.workflows import ctx, parameters
client = get_rest_client()
stored = client.node_instances.get(next(iter(ctx.node_instances)).id)
client.node_instances.update(stored.id, runtime_properties=dict(stored.runtime_properties, to=parameters.name), version=stored.version)",
    );
    dev.file(
        "create.py",
        "from cloudify import ctx
from cloudify.manager import get_rest_client
client, own = get_rest_client(), ctx.instance.runtime_properties
own['made'] = True
if ctx.deployment.id == 'second':
    own['status'] = client.executions.get(client.executions.start('first', 'greet', {'name': 'all'}).id).status
    own['failed'] = client.executions.start('first', 'absent').status
    own['theirs'] = [one.runtime_properties for one in client.node_instances.list(deployment_id='first', node_id='app')]
    own['sizes'] = [client.deployments.get('first').inputs['size'], client.deployments.outputs.get('second').outputs['size']]
    own['known'] = [[one.id for one in client.deployments.list()], client.nodes.get('first', 'app').type]",
    );
    dev.ctl("install -d first -i size=5").success();
    dev.ctl("install -d second").success();
    let expected = json!({
        "made": true, "status": "terminated", "failed": "failed", "theirs": [{"made": true, "to": "all"}], "sizes": [5, 1],
        "known": [["first", "second"], "cloudify.nodes.Root"],
    });
    assert_eq!(dev.runtime_properties("app -d second"), expected);
}
