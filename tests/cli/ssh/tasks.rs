//! `run_task` and `run_module_task`.

use serde_json::json;

use super::host::{AWKWARD, Host};

#[test]
fn a_fabric_2_task_gets_a_connection_and_the_whole_ctx() {
    let host = Host::new();
    host.stand_in_for_sudo();
    let blob: Vec<u8> = (0..=255).cycle().take(3_000_000).collect();
    host.write("blob", &blob);
    host.file(
        "tasks.py",
        r#"
        import io
        from cloudify import ctx
        from fabric2 import task
        from invoke.exceptions import UnexpectedExit

        @task
        def deploy(connection, text):
            stored = ctx.instance.runtime_properties
            said = connection.run('printf %s "$text"; echo problem >&2', env={"text": text}, hide=True)
            stored["said"] = [said.stdout, said.stderr, said.ok, connection.user]
            stored["sudo"] = connection.sudo("echo $SUDO_USER").stdout
            stored["tolerated"] = connection.run("exit 4", warn=True).exited
            try:
                connection.run("exit 5")
            except UnexpectedExit as error:
                stored["raised"] = error.result.return_code
            connection.put(io.StringIO(text), "~/it's text")
            with connection.cd("~"):
                connection.get(connection.put(ctx.download_resource("blob"), "copy").remote, "back/blob")
            try:
                connection.get("~/absent")
            except OSError as error:
                stored["absent"] = "No such file" in str(error)"#,
    );
    let inputs = json!({"tasks_file": "tasks.py", "task_name": "deploy", "task_properties": {"text": AWKWARD}});
    host.creates_by("run_task", inputs);
    host.ctl("install").success().never_says("lines");
    let said = json!([AWKWARD, "problem\n", true, "centos"]);
    let stored = json!({"said": said, "sudo": "centos\n", "tolerated": 4, "raised": 5, "absent": true});
    assert_eq!(host.runtime_properties("web"), stored);
    assert_eq!(host.remote_text("home/it's text"), AWKWARD);
    assert!(std::fs::read(host.path("back/blob")).unwrap() == blob);
    assert!(host.is_clean());
}

#[test]
fn a_fabric_1_task_uses_the_global_functions() {
    let host = Host::new();
    host.stand_in_for_sudo();
    host.file(
        "tasks.py",
        r#"
        import io, os
        from cloudify import ctx
        from fabric.api import cd, env, get, hide, put, run, settings, shell_env, sudo
        from fabric.contrib import files

        def deploy():
            with cd("~"), shell_env(greeting="hello"):
                put(io.BytesIO(b"first\n"), "list", use_sudo=True, mode=0o640)
                files.append("list", ["first", "it's second"])
                greeting = sudo("echo $greeting $SUDO_USER")
            with settings(hide("everything"), warn_only=True):
                failed = run("echo hush$((1 + 1)); exit 9")
            text = io.StringIO()
            get("~/list", text)
            seen = [greeting, greeting.succeeded, failed, failed.return_code, files.exists("~/no"), text.getvalue(), env.user]
            ctx.instance.runtime_properties["seen"] = seen
            run("echo because >&2; exit 6")"#,
    );
    host.creates_by("run_task", json!({"tasks_file": "tasks.py", "task_name": "deploy"}));
    host.ctl("install").status(1).says("exited with status 6").says("because").never_says("hush2");
    let seen = json!(["hello centos", true, "hush2", 9, false, "first\nit's second\n", "centos"]);
    assert_eq!(host.runtime_properties("web")["seen"], seen);

    host.creates_by("run_task", json!({"tasks_file": "tasks.py", "task_name": "absent"}));
    host.ctl("install").status(1).says("`tasks.py` has no task `absent`");
}

#[test]
fn a_module_task_comes_from_python_or_else_the_blueprint() {
    let mut host = Host::new();
    let module = "from fabric import task\n@task\ndef greet(c, who): c.run(f'echo {__name__} {who} >>$TRACE')";
    host.write("../site/installed.py", module);
    host.write("lib/own.py", module);
    let site = host.outside("site");
    host.set("PYTHONPATH", site);
    let install = |mapping| {
        host.creates_by("run_module_task", json!({"task_mapping": mapping, "task_properties": {"who": "you"}}));
        host.ctl("install")
    };
    install("absent.greet").status(1).says("neither Python nor the blueprint has the module `absent`");
    install("installed.greet").success();
    install("lib.own.greet").success();
    assert_eq!(host.trace(), ["installed you", "lib.own you"]);
}
