//! `from cloudify import ctx`.

use serde_json::json;

use super::created_by;
use crate::support::Sandbox;

#[test]
fn a_script_sees_its_inputs_node_and_files_and_stores_what_it_changes() {
    let script = r#"
        import copy, json, os, re, sys
        from cloudify import ctx, context, utils
        from cloudify.state import ctx_parameters as inputs

        assert (inputs.table, inputs["script_path"], inputs.get("absent", 1)) == ({"k": [1, None]}, "a.py", 1)
        assert inputs.ctx is ctx and ctx.type == context.NODE_INSTANCE and __name__ == "__main__"
        assert (ctx.node.id, ctx.node.type_hierarchy[-1], ctx.deployment.id, ctx.blueprint.id) == ("web", "Web", "app", "app")
        assert (ctx.operation.name.split(".")[-1], ctx.workflow_id, ctx.tenant_name) == ("create", "install", "default_tenant")
        assert re.fullmatch("[A-Z0-9]{6}", utils.id_generator()) and utils.id_generator(3, "z") == "zzz"
        copy.deepcopy(ctx.node.properties)["conf"] = json.dumps(ctx.node.properties)

        assert ctx.get_resource("files/page.j2") == open(ctx.download_resource("files/page.j2"), "rb").read()
        assert ctx.get_resource_and_render("files/page.j2", {"who": "me"}) == b"me web"
        assert open(ctx.download_resource_and_render("files/page.j2", "out", {"who": "you"})).read() == "you web"
        assert os.listdir(ctx.download_directory("files")) == ["page.j2"] and os.path.isdir(ctx.plugin.workdir)

        stored = ctx.instance.runtime_properties
        stored.update(gone=1, conf={"hosts": ctx.node.properties["conf"]["hosts"]})
        stored["a.b"] = "Grüße"
        del stored["gone"]
        stored["conf"]["nested"] = True
        ctx.logger.warning("stored %d keys", len(stored))
        ctx.logger.debug("hidden by default")
        sys.exit(0)"#;
    let dev = created_by("a.py", script, "inputs: {table: {k: [1, null]}}");
    dev.write("files/page.j2", "{{ who }} {{ ctx.node.id }}");
    // A file of the user's must not shadow what the package imports.
    dev.write("json.py", "raise SystemExit('shadowed')");
    dev.ctl("install").success().says("! web  stored 2 keys").never_says("hidden by default");
    assert_eq!(dev.runtime_properties("web"), json!({"conf": {"hosts": ["a", "b"], "nested": true}, "a.b": "Grüße"}));
}

#[test]
fn exceptions_decide_the_result() {
    let head =
        "from cloudify import ctx, utils\nfrom cloudify.exceptions import *\nif ctx.operation.retry_number: exit()\n";
    let cause = "utils.exception_to_error_cause(KeyError('inner'), None)";
    for (line, status, said) in [
        (&*format!("raise NonRecoverableError('no more', causes=[{cause}])"), 1, "create failed: no more; 'inner'"),
        ("raise RecoverableError('not yet', retry_after=0)", 0, "not yet; retrying in 0.0s"),
        ("raise OperationRetry('not yet', 0)", 0, "not yet; retrying in 0.0s"),
        ("ctx.operation.retry('not yet', retry_after=0)", 0, "not yet; retrying in 0.0s"),
        ("ctx.abort_operation(KeyError('no more')); print('goes', 'on')", 1, "goes on"),
        ("{}['absent']", 1, "File \"a.py\", line 4, in <module>"),
        ("def broken(", 1, "SyntaxError"),
        ("ctx.node.properties['conf'] = 1", 1, "a node's properties are read-only"),
        ("ctx.instance.runtime_properties.setdefault('a', []).append({1})", 1, "cannot store the runtime properties"),
        ("ctx.source", 1, "ctx.source cannot be used in a node-instance context"),
        ("ctx.rest_token", 1, "ctx has no `rest_token` under ctl"),
    ] {
        let dev = created_by("a.py", &format!("{head}{line}"), "");
        dev.ctl("install").status(status).says(said).never_says("_run.py");
    }
}

#[test]
fn what_a_failed_script_stored_is_kept() {
    let script = "from cloudify import ctx\nctx.instance.runtime_properties.setdefault('made', []).append(1)\n1 / 0";
    let dev = created_by("a.py", script, "");
    dev.ctl("install --retries 1 --retry-interval 0").status(1).says("ZeroDivisionError");
    assert_eq!(dev.runtime_properties("web"), json!({"made": [1, 1]}));
}

#[test]
fn the_rest_client_has_secrets_and_names_any_other_call() {
    let script = r#"
        from cloudify import manager
        from cloudify_rest_client.exceptions import CloudifyClientError

        client = manager.get_rest_client()
        client.secrets.create("made", client.secrets.get("given").value + "-more")
        client.secrets.create(key="given", value="replaced", update_if_exists=True)
        client.secrets.create("gone", "soon")
        client.secrets.delete("gone")
        print(sorted(secret["key"] for secret in client.secrets.list()), client.secrets.get("made")["value"])
        for call in (lambda: client.secrets.get("gone"), lambda: client.secrets.create("made", "again")):
            try:
                call()
            except CloudifyClientError as error:
                print("status", error.status_code)
        client.sites.list()"#;
    let dev = created_by("a.py", script, "");
    dev.ctl("secrets set given hunter2").success();
    let install = dev.ctl("install").status(1).says("['given', 'made'] ***").says("status 404").says("status 409");
    install.says("`get_rest_client().sites.list` needs a Cloudify Manager").never_says("hunter2");
    assert_eq!(dev.ctl("secrets get made").success().stdout.trim(), "hunter2-more");
    assert_eq!(dev.ctl("secrets get given").success().stdout.trim(), "replaced");
}

#[test]
fn related_instances_can_be_read_but_only_the_ends_of_a_relationship_written() {
    let dev = Sandbox::with_blueprint(
        "
        node_templates:
          db: {type: cloudify.nodes.Root}
          web:
            type: cloudify.nodes.Root
            interfaces:
              cloudify.interfaces.lifecycle: {start: start.py}
            relationships:
            - type: cloudify.relationships.connected_to
              target: db
              source_interfaces:
                cloudify.interfaces.relationship_lifecycle: {preconfigure: link.py}",
    );
    dev.write(
        "link.py",
        "from cloudify import ctx\nctx.target.instance.runtime_properties['client'] = ctx.source.node.id",
    );
    dev.file(
        "start.py",
        "
        from cloudify import ctx
        [link] = ctx.instance.relationships
        print(link.type_hierarchy[0], link.target.node.id, link.target.instance.runtime_properties)
        link.target.instance.runtime_properties['client'] = 'other'",
    );
    let install = dev.ctl("install").status(1).says("cloudify.relationships.depends_on db {'client': 'web'}");
    install.says("are read-only for this operation");
    assert_eq!(dev.runtime_properties("db"), json!({"client": "web"}));
}

#[test]
fn a_missing_python_is_reported_before_anything_runs() {
    let mut dev = created_by("a.py", "pass", "");
    dev.set("PATH", dev.outside("home"));
    dev.ctl("install").status(2).says("a Python script needs `python3`");
}

#[test]
fn what_published_scripts_import_is_there() {
    let script = r#"
        from cloudify import constants, ctx, exceptions, utils

        runner = utils.LocalCommandRunner(logger=ctx.logger)
        assert runner.run("sh -c 'echo $A'", execution_env={"A": "two words"}).std_out == "two words"
        assert runner.run(["false"], exit_on_failure=False).return_code == 1
        stored = ctx.instance.runtime_properties
        stored["codes"] = []
        for attempt, kind in [
            (lambda: runner.run("sh -c 'exit 4'"), exceptions.CommandExecutionException),
            (lambda: ctx.get_resource("absent"), exceptions.HttpException),
            (lambda: ctx.download_resource_and_render("absent"), exceptions.HttpException),
        ]:
            try:
                attempt()
            except kind as error:
                stored["codes"].append(error.code)
        stored._set_changed()
        assert ctx.type == constants.NODE_INSTANCE and ctx.instance.node.id == "web"
        assert (ctx.deployment.tenant_name, ctx.operation.relationship) == (ctx.tenant_name, None)
        assert ctx.get_resource_and_render("form", {"n": 7}) == b"web-007"
        utils.setup_logger("own").info("from a logger of its own")"#;
    let dev = created_by("a.py", script, "");
    dev.write("form", "{{ '%s-%03d' % (ctx.node.id, n) }}");
    dev.ctl("install").success().says("from a logger of its own");
    assert_eq!(dev.runtime_properties("web"), json!({"codes": [4, 404, 404]}));
}

#[test]
fn capabilities_are_the_runtime_properties_of_what_a_node_is_related_to() {
    let dev = Sandbox::with_blueprint(
        "
        node_templates:
          db: { type: cloudify.nodes.Root, interfaces: { cloudify.interfaces.lifecycle: { create: db.sh } } }
          web:
            type: cloudify.nodes.Root
            interfaces: { cloudify.interfaces.lifecycle: { create: web.sh, start: web.py } }
            relationships: [{ type: cloudify.relationships.depends_on, target: db }]",
    );
    dev.write("db.sh", "ctx instance runtime-properties port 5432");
    dev.write("web.sh", r#"ctx --json-output capabilities get_all | grep -c '"port": "5432"' >>"$TRACE""#);
    dev.write(
        "web.py",
        "from cloudify import ctx\nprint('port', ctx.capabilities['port'], len(ctx.capabilities.get_all()))",
    );
    dev.ctl("install").success().says("port 5432 1");
    assert_eq!(dev.trace(), ["1"]);
}
