//! What an operation can read and write, and what its ending means.

use serde_json::json;

use super::{created_by, node, task, with_own_plugin};
use crate::support::Server;

const ON_DB: &str = "relationships: [{ type: cloudify.relationships.depends_on, target: db }]";

#[test]
fn each_ending_has_its_verdict_and_keeps_the_properties() {
    let dev = created_by("exec(inputs.get('then', ''))");
    dev.ctl("install").success();
    let end_with = |last: &str| {
        let then =
            format!("trace(ctx.operation.retry_number)\nctx.instance.runtime_properties['last'] = {last:?}\n{last}");
        let parameters = json!({"operation": "create", "operation_kwargs": {"then": then}}).to_string();
        let ran = dev.ctl_with(&["run-workflow", "execute_operation", "--retry-interval", "0", "-p", &parameters]);
        assert_eq!(dev.runtime_properties("web")["last"], last);
        (ran, dev.trace().len())
    };
    for first_time in ["ctx.operation.retry('later', 0)", "raise RecoverableError('later')"] {
        let (ran, attempts) = end_with(&format!("if not ctx.operation.retry_number: {first_time}"));
        assert_eq!((ran.says("later").status, attempts), (Some(0), 2));
    }
    for (last, said) in [
        ("raise NonRecoverableError('no quota')", "no quota"),
        ("{}['absent']", "KeyError: 'absent'"),
        ("import sys; sys.exit(0)", "SystemExit"),
        ("print('last words'); os._exit(0)", "ended without a result"),
        ("print('last words'); os.kill(os.getpid(), 9)", "last words"),
    ] {
        let (ran, attempts) = end_with(last);
        assert_eq!((ran.says(said).status, attempts), (Some(1), 1));
    }
    dev.ctl("logs").success().says("--retries").never_says("last words");
}

#[test]
fn a_managers_own_module_can_be_imported_and_is_refused_by_name_when_used() {
    let dev = created_by(
        "from cloudify_types.component.polling import poll_with_timeout
trace('imported')
poll_with_timeout()",
    );
    dev.ctl("install").status(1).says("does not support `cloudify_types.component.polling.poll_with_timeout`");
    assert_eq!(dev.trace(), ["imported"]);
}

#[test]
fn a_value_that_is_not_json_may_be_mended_before_the_end() {
    let dev = created_by(
        "import copy, datetime
own = ctx.instance.runtime_properties
own['kept'] = 1
own['made'] = {'at': datetime.date(2020, 1, 2)}
own['made']['at'] = str(own['made']['at'])
copy.deepcopy(own).clear()",
    );
    dev.ctl("install").success();
    assert_eq!(dev.runtime_properties("web"), json!({"kept": 1, "made": {"at": "2020-01-02"}}));
}

#[test]
fn twenty_sources_share_one_target_from_both_sides() {
    let on_source = task("ctx.target.instance.runtime_properties[ctx.source.instance.id] = ctx.operation.relationship");
    let on_target = task(
        "add = lambda _mine, latest: dict(latest, all=latest.get('all', []) + [ctx.source.instance.id])
ctx.target.instance.update(on_conflict=add)
ctx.source.instance.runtime_properties['side'] = [ctx.operation.relationship, ctx.target.node.id]",
    );
    let interface = "cloudify.interfaces.relationship_lifecycle";
    let dev = with_own_plugin(&format!(
        "node_templates:
  db: {{ type: cloudify.nodes.Root }}
  web:
    type: cloudify.nodes.Root
    capabilities: {{ scalable: {{ properties: {{ default_instances: 20 }} }} }}
    relationships:
    - type: cloudify.relationships.connected_to
      target: db
      source_interfaces: {{ {interface}: {{ establish: {on_source} }} }}
      target_interfaces: {{ {interface}: {{ establish: {on_target} }} }}"
    ));
    dev.ctl("install").success();
    let stored = dev.runtime_properties("db");
    let listed = stored["all"].as_array().unwrap();
    assert_eq!((listed.len(), stored.as_object().unwrap().len()), (20, 21));
    assert!(listed.iter().all(|id| stored[id.as_str().unwrap()] == "source"));
    assert_eq!(dev.runtime_properties("web")["side"], json!(["target", "db"]));
    assert_eq!(dev.plan(""), [""; 0]);
}

#[test]
fn it_reads_files_folders_templates_and_secrets_and_an_edit_to_one_is_a_change() {
    let dev = created_by(
        "secrets = get_rest_client().secrets
ctx.logger.info('the password is ' + secrets.get('password').value)
secrets.create('made', 'by the plugin', update_if_exists=True)
folder = ctx.download_directory('site')
print('raw-' + 'output')
open(os.path.join(ctx.plugin.workdir, 'key'), 'w').write('kept')
ctx.instance.runtime_properties.update({
    'file': ctx.get_resource('a b.txt').decode(),
    'folder': open(os.path.join(folder, 'inner/page')).read(),
    'template': open(ctx.download_resource_and_render('t.j2', template_variables={'n': 2})).read(),
})",
    );
    for (name, text) in [("a b.txt", "plain"), ("site/inner/page", "page"), ("t.j2", "{{ ctx.node.id }} {{ n }}")] {
        dev.write(name, text);
    }
    dev.ctl("secrets set password hunter2-long").success();
    dev.ctl("install").success().says("the password is").never_says("hunter2-long").never_says("raw-output");
    assert_eq!(dev.runtime_properties("web"), json!({"file": "plain", "folder": "page", "template": "web 2"}));
    assert_eq!((dev.secret("made"), dev.plan("")), ("by the plugin".into(), vec![]));
    dev.assert_not_stored("hunter2-long");

    dev.write("site/inner/page", "edited");
    dev.ctl("install").status(2).says("whatever its plugin made for it");
    dev.ctl("install --yes -v").success().says("raw-output");
    dev.ctl("logs -v").success().never_says("raw-output");
    assert_eq!(dev.files_in("home/.local/state/ctl/plugins").len(), 1);
    dev.ctl("uninstall").success();
    assert_eq!(
        [dev.files_in("home/.local/state/ctl/plugins"), dev.files_in("tmp")].concat(),
        [""; 0].map(std::path::PathBuf::from)
    );
}

#[test]
fn a_step_depends_on_the_values_that_it_uses_and_on_no_others() {
    let db = "  db: { type: cloudify.nodes.ApplicationServer, properties: {}, interfaces: { cloudify.interfaces.lifecycle: \
              { create: { implementation: db.sh, inputs: { port: 1 } } } } }\n";
    let asks = node(
        "asks",
        "db = ctx.instance.relationships[0].target; db.node.type_hierarchy, db.instance.runtime_properties.get('other')",
        ON_DB,
    );
    let uses = node("uses", "trace(ctx.instance.relationships[0].target.instance.runtime_properties['port'])", ON_DB);
    let dev = with_own_plugin(&format!("node_templates:\n{db}{asks}{uses}"));
    dev.write("db.sh", "ctx instance runtime-properties port $port");
    // What a step has read is a reason to update its node, and never to replace it.
    let update = format!("update: {}, create: {{\"", task("trace('update', ctx.node.id)"));
    dev.write("blueprint.yaml", dev.read("blueprint.yaml").replace("create: {\"", &update));
    dev.ctl("install").success();
    dev.edit("blueprint.yaml", "port: 1", "port: 2");
    dev.ctl("install --yes").success();
    assert_eq!(dev.trace(), ["1", "update uses"]);
}

#[test]
fn the_routes_refuse_at_once_and_no_proxy_hears_of_them() {
    let code = "import requests
client, other = get_rest_client(), ctx.instance.relationships[0].target.instance.id
for call in [
    lambda: client.node_instances.update(other, runtime_properties={'a': 1}),
    lambda: client.sites.list(),
    lambda: client.secrets.get('absent'),
    lambda: client.node_instances.list(host_id='x'),
]:
    try: call()
    except Exception as error: trace(error)
direct = requests.Session()
direct.trust_env = False
url = 'http://127.0.0.1:%s/api/v3.1/secrets' % os.environ['REST_PORT']
ended = ctx.instance.relationships[0].target.instance.runtime_properties['token']
trace([direct.get(url, headers={'Execution-Token': one}).status_code for one in ['', ended, ctx.execution_token]])
ctx.get_resource('blueprint.yaml')";
    let db = node("db", "ctx.instance.runtime_properties['token'] = ctx.execution_token", "");
    let mut dev = with_own_plugin(&format!("node_templates:\n{db}{}", node("web", code, ON_DB)));
    let heard = std::sync::Arc::new(std::sync::atomic::AtomicBool::new(false));
    let flag = heard.clone();
    let proxy = Server::start(
        axum::Router::new().fallback(async move || flag.store(true, std::sync::atomic::Ordering::Relaxed)),
    );
    dev.set("HTTP_PROXY", &proxy.url);
    dev.ctl("install").success();
    let trace = dev.trace();
    let expected = [
        "read-only for this operation",
        "400: ctl is no Manager, and has no route `GET /sites`",
        "404",
        "by `host_id`",
        "[401, 401, 200]",
    ];
    assert!(
        trace.len() == expected.len() && trace.iter().zip(expected).all(|(line, text)| line.contains(text)),
        "{trace:?}"
    );
    assert!(!heard.load(std::sync::atomic::Ordering::Relaxed));
}

#[test]
fn a_plan_runs_no_code_and_a_failed_build_changes_nothing() {
    let first =
        "  first: { type: cloudify.nodes.Root, interfaces: { cloudify.interfaces.lifecycle: { create: first.sh } } }\n";
    let dev = with_own_plugin(&format!("node_templates:\n{first}{}", node("web", "", "")));
    dev.write("first.sh", "echo first >>$TRACE");
    dev.write(
        "plugins/probe/setup.py",
        "import os\nopen(os.environ['TRACE'], 'w').write('built\\n')\nraise SystemExit('a typo')",
    );
    for command in ["validate", "inspect", "graph"] {
        dev.ctl(command).success();
    }
    dev.ctl("plan").success().says("the plugin probe");
    assert_eq!(dev.trace(), [""; 0]);
    dev.ctl("install").status(2).says("a typo");
    assert_eq!(dev.trace(), ["built"]);
    std::fs::remove_file(dev.path("plugins/probe/setup.py")).unwrap();
    dev.ctl("plan").status(2).says("`plugins/probe` is no Python package");
}

#[test]
fn an_edit_to_a_plugin_replaces_nothing_and_holds_after_its_files_have_gone() {
    let operations = format!("{{ create: {0}, delete: {0} }}", task("trace(EDITION)"));
    let dev = with_own_plugin(&format!(
        "node_templates: {{ web: {{ type: cloudify.nodes.Root, interfaces: {{ cloudify.interfaces.lifecycle: {operations} }} }} }}"
    ));
    dev.ctl("install").success();
    dev.edit("plugins/probe/probe_plugin/__init__.py", "\"first\"", "\"second\"");
    dev.ctl("plan --check").success().says("the code in `plugins/probe` has changed");
    dev.ctl("install").success();
    std::fs::remove_dir_all(dev.path("plugins")).unwrap();
    dev.ctl("uninstall").success();
    assert_eq!(dev.trace(), ["first", "second"]);
}

#[test]
fn an_operation_for_an_agent_is_refused() {
    let host = "  vm: { type: cloudify.nodes.Compute, properties: { ip: 127.0.0.1 } }\n";
    let inside = node("web", "", "relationships: [{ type: cloudify.relationships.contained_in, target: vm }]");
    let dev = with_own_plugin(&format!("node_templates:\n{host}{inside}"));
    dev.edit("blueprint.yaml", "central_deployment_agent", "host_agent");
    dev.ctl("install").status(2).says("is for the agent on `vm`");
}
