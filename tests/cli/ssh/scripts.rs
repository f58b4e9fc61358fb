//! `run_script`.

use serde_json::json;

use super::host::{AWKWARD, Host, node, python3, strict_port};
use crate::support::{eventually, is_alive, lab};

#[test]
fn inputs_arrive_unchanged_and_nothing_stays_on_the_host() {
    let script = r#"
        #!/bin/bash -e
        printf %s "$text" >~/text
        printf '%s\n' "$flag $nothing $number $table $shadowed [$1] [$2] ${fabric_env-unset} ${SUDO_USER-nobody}" >>"$TRACE"
        ps -o args= -s $(ps -o sess= -p $$) >~/processes
        grep -rl "$password" "$TMPDIR" >>"$TRACE" || echo "the password is $password""#;
    for (use_sudo, use_pty, user) in [(false, false, "nobody"), (true, false, "centos"), (true, true, "centos")] {
        let host = Host::new();
        host.stand_in_for_sudo();
        let inputs = json!({
            "text": AWKWARD, "flag": true, "nothing": null, "number": 3, "table": {"it's": [1, false]},
            "shadowed": "input", "not-a-name": 1, "UID": 7, "password": "hunter2-hunter2", "use_sudo": use_sudo,
            "process": {"env": {"shadowed": "process"}, "args": ["one", "'two three'"]},
            "fabric_env": {"always_use_pty": use_pty},
        });
        host.creates_by_script("it's here.sh", script, inputs);
        host.ctl("install").success().says("the password is ***").never_says("hunter2");
        assert_eq!(host.remote_text("home/text"), AWKWARD);
        assert_eq!(
            host.trace(),
            [format!(r#"True None 3 {{"it's": [1, false]}} process [one] [two three] unset {user}"#)]
        );
        assert!(!host.remote_text("home/processes").contains("hunter2"));
        assert!(host.is_clean());
    }
}

#[test]
fn the_ctx_command_works_on_python_2_and_3() {
    let script = r#"
        #!/bin/bash -e
        . ctx-sh
        ctx instance runtime-properties a.text "$text"
        ctx instance runtime-properties a.list '@[1, null]'
        ctx instance runtime-properties a.text >~/text
        echo "$(ctx node id) $(ctx -j instance runtime-properties a.list) $(ctx instance runtime-properties a.list)" >>"$TRACE"
        cd; cat "$(ctx download-resource blob)" >blob
        ctx download-resource-and-render page.j2 'wö/page' '@{"template_variables": {"who": "you"}}' >where
        ctx logger warning "Grüße"
        command ctx node properties absent 2>>"$TRACE" || ctx abort-operation "no more"
        echo unreachable >>"$TRACE""#;
    for python in [lab("LAB_PYTHON2"), python3()] {
        let host = Host::new();
        host.provide("python", python);
        let blob: Vec<u8> = (0..=255).cycle().take(300_000).collect();
        host.write("blob", &blob);
        host.write("page.j2", "{{ who }} on {{ ctx.node.id }}\n");
        host.creates_by_script("use.sh", script, json!({"text": AWKWARD}));
        host.ctl("install --retries 3").status(1).says("Grüße").says("create failed: no more").never_says("retrying");
        assert_eq!(host.trace(), ["web [1, null] [1, None]", "ctx: illegal path: absent"]);
        assert_eq!(host.runtime_properties("web"), json!({"a": {"text": AWKWARD, "list": [1, null]}}));
        assert_eq!(host.remote_text("home/text"), AWKWARD);
        assert_eq!(std::fs::read(host.remote("home/blob")).unwrap(), blob);
        assert_eq!(host.remote_text("home/wö/page"), "you on web");
        assert_eq!(host.remote_text("home/where"), host.remote("home/wö/page").to_str().unwrap());
        assert!(host.is_clean());
    }
}

#[test]
fn a_python_script_runs_on_the_host_with_ctx_on_python_2_and_3() {
    let script = r#"
        #!/usr/bin/env python
        import os, sys
        import cloudify.context, cloudify.decorators, cloudify.manager, cloudify.utils
        from cloudify import ctx
        from cloudify.exceptions import RecoverableError
        from cloudify.state import ctx_parameters as inputs

        if ctx.operation.retry_number == 0:
            raise RecoverableError(inputs.greeting, retry_after=0)
        stored = ctx.instance.runtime_properties
        stored["config"] = {"version": sys.version_info[0], "large": "x" * 200000, "text": inputs.text}
        stored["config.dotted"] = os.environ["number"]
        stored["config"]["read"] = [stored["config.version"], stored.get("config.absent", 0), ctx("node id")]
        with open(ctx.download_resource_and_render(source="page.j2", params={"who": "you"})) as page:
            stored["config"]["page"] = page.read()
        ctx.logger.info("said %s", inputs.greeting)"#;
    for (python, version) in [(lab("LAB_PYTHON2"), 2), (python3(), 3)] {
        let host = Host::new();
        host.provide("python", python);
        host.write("page.j2", "for {{ who }}");
        host.creates_by_script("load.py", script, json!({"text": AWKWARD, "number": 5, "greeting": "Grüße"}));
        host.ctl("install").success().says("Grüße; retrying").says("said Grüße");
        let config = json!({
            "version": version, "large": "x".repeat(200_000), "text": AWKWARD, "dotted": "5",
            "read": [version, 0, "web"], "page": "for you",
        });
        assert_eq!(host.runtime_properties("web"), json!({"config": config}));
        assert!(host.is_clean());
    }
}

#[test]
fn a_script_without_ctx_needs_neither_python_nor_forwarding() {
    let host = Host::new();
    let script = "[[ -n $USER ]] && echo ran >>$TRACE; ctx node id";
    host.creates_by_script("plain.sh", script, json!({"fabric_env": {"port": strict_port()}}));
    host.ctl("install").status(1).says("need Python 2.7 or 3, and this host has none");
    host.provide("python3", python3());
    host.ctl("install").status(1).says("ctx needs TCP forwarding, which 127.0.0.1");
    assert_eq!(host.trace(), ["ran", "ran"]);
    assert!(host.is_clean());
}

#[test]
fn scripts_share_a_working_folder_unless_one_is_given() {
    let host = Host::new();
    let run = |name: &str, text: &str, process| {
        host.write(name, text);
        host.operation("run_script", json!({"script_path": name, "process": process}))
    };
    let lifecycle = json!({
        "create": run("leave.sh", "#!/bin/sh\r\necho left >note\r\n", json!({})),
        "configure": run("find.sh", "cat note >>$TRACE && rm note", json!({})),
        "start": run("where.sh", "echo $PWD $by ${0%/ctl-*} >>$TRACE", json!({"cwd": "~", "base_dir": "~/b c", "command_prefix": "env by=prefix sh"})),
    });
    host.nodes(json!({"web": node(lifecycle)}));
    host.ctl("install").success();
    assert_eq!(host.trace(), ["left".into(), format!("{0} prefix {0}/b c", host.remote("home").display())]);
    assert!(host.is_clean());
    assert_eq!(host.files_in("host/home"), Vec::<std::path::PathBuf>::new());
}

#[test]
fn a_daemon_outlives_the_step_and_may_go_on_writing() {
    let host = Host::new();
    let script = r#"
        #!/bin/sh
        serve() {
            until [ -e ~/go ] || [ ! -d ~ ]; do sleep 0.1; done
            for _ in 1 2 3; do head -c 200000 /dev/zero && head -c 200000 /dev/zero >&2 || exit; done
            touch ~/written
        }
        serve & echo $! >~/daemon
        printf 'no newline'"#;
    host.creates_by_script("daemon.sh", script, json!({}));
    host.ctl("install").success().says("no newline\n");
    assert!(host.is_clean() && is_alive(host.remote_text("home/daemon")));
    host.write("../host/home/go", "");
    eventually("the daemon has written", || host.remote("home/written").exists());
}

#[test]
fn a_failure_is_retried_only_on_request_and_never_with_a_final_status() {
    let host = Host::new();
    let script = "echo try >>$TRACE; echo because >&2; exit 7";
    host.creates_by_script("fail.sh", script, json!({}));
    host.ctl("install").status(1).says("`fail.sh` on centos@127.0.0.1").says("exited with status 7").says("because");
    host.ctl("install --retries 1 --retry-interval 0").status(1);
    assert_eq!(host.trace().len(), 3);

    host.creates_by_script(
        "fail.sh",
        script,
        json!({"non_recoverable_error_exit_codes": [7], "hide_output": ["stderr"]}),
    );
    host.ctl("install --retries 1 --retry-interval 0").status(1).never_says("because");
    assert_eq!(host.trace().len(), 1);
    assert!(host.is_clean());
}

#[test]
fn what_is_sure_to_fail_is_refused_before_anything_runs() {
    let host = Host::new();
    for (task, inputs, message) in [
        ("run_script", json!({"script_path": "absent.sh"}), "the blueprint has no file `absent.sh`"),
        ("run_commands", json!({}), "needs the input `commands`"),
        ("run_commands", json!({"commands": [], "hide_output": ["noise"]}), "`hide_output`: unknown variant `noise`"),
        ("run_task", json!({"tasks_file": "absent.py", "task_name": "x"}), "the blueprint has no file `absent.py`"),
        ("run_nothing", json!({}), "does not support the implementation `fabric.fabric_plugin.tasks.run_nothing`"),
    ] {
        host.creates_by(task, inputs);
        host.ctl("install").status(2).says(message);
    }
}
