//! How a script is found and started, and what it is given.

use serde_json::json;

use super::{create_by, created_by};
use crate::support::{Sandbox, Server};

#[test]
fn inputs_become_variables_whatever_they_hold() {
    let text = "it's \"two\"\n $(echo x) `echo y` \\n Grüße ";
    let script =
        r#"printf %s "$text" >text; echo "$list $real ${script_path-unset} ${process-unset} $LANG" >>"$TRACE""#;
    let inputs =
        json!({"text": text, "list": [true, {"é": null}], "real": 1.0, "process": {"env": null, "args": null}});
    let dev = created_by("show.sh", script, &format!("inputs: {inputs}"));
    dev.ctl("install").success();
    assert_eq!(dev.read("text"), text);
    assert_eq!(dev.trace(), [r#"[true, {"é": null}] 1.0 unset unset C.UTF-8"#]);

    create_by(&dev, r#"{implementation: show.sh, inputs: {text: "a\0b"}}"#);
    dev.ctl("install").status(1).says("the input `text` cannot be an environment variable");
    create_by(&dev, &format!("{{implementation: show.sh, inputs: {{text: {}}}}}", "x".repeat(3 << 20)));
    dev.ctl("install").status(1).says("too large for environment variables");
}

#[test]
fn the_first_line_picks_the_interpreter_however_the_file_was_saved() {
    let utf16: Vec<u8> = "\u{feff}echo utf16 >>$TRACE\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let scripts: [(&[u8], i32, &[&str]); 8] = [
        (b"false; echo plain $# $(ls \"$(dirname \"$0\")\") >>$TRACE", 0, &["plain 0 run me"]),
        (b"#!/bin/sh -e\nfalse\necho unreachable >>$TRACE", 1, &[]),
        (b"#!/bin/sh\nread -r line || echo no input >>$TRACE", 0, &["no input"]),
        (b"#! /usr/bin/env bash \n[[ $0 == \"$BASH_SOURCE\" ]] && echo bash >>$TRACE", 0, &["bash"]),
        (b"\xef\xbb\xbf#!/bin/bash -e\r\necho bom >>$TRACE\r\n", 0, &["bom"]),
        (b"#!/bin/sh\r\n# caf\xe9\r\necho latin >>$TRACE\r\n", 0, &["latin"]),
        (&utf16, 0, &["utf16"]),
        (b"#!/no/such/shell\n", 1, &[]),
    ];
    for (script, status, trace) in scripts {
        let dev = created_by("run me", "", "");
        dev.write("run me", script);
        dev.ctl("install").status(status);
        assert_eq!(dev.trace(), trace);
        assert_eq!(dev.files_in("tmp").len(), 0);
    }
}

#[test]
fn inline_text_is_python_only_if_it_reads_as_python() {
    let dev = Sandbox::new();
    for (text, said) in [
        ("ls -l\npwd", "blueprint.yaml"),
        ("  name=$(ctx node id)\n  (echo shell $name)", "shell web"),
        ("  from cloudify import ctx\n  if ctx.node.id:\n      print('python', '$(x)')", "python $(x)"),
        ("#!/usr/bin/env python\nimport sys; print(sys.version_info[0], 'by name')", "3 by name"),
    ] {
        create_by(&dev, &json!(text).to_string());
        dev.ctl("install").success().says(said);
    }
}

#[test]
fn process_settings_shape_the_command_and_its_log() {
    let script = r#"echo "out $by $# $2 $PWD ${CTX_SOCKET_URL:+ctx}"; echo "err $by" >&2"#;
    let dev = created_by("show.sh", script, "");
    let install = |process: &str| {
        create_by(&dev, &format!("{{implementation: show.sh, inputs: {{by: input, process: {process}}}}}"));
        dev.ctl("install --json")
    };
    install("{command_prefix: env by=prefix sh, args: [1, \"'a b'\"], cwd: /}")
        .success()
        .says("out prefix 2 a b / ctx");
    install("{cwd: /, ctx_proxy_type: none, log_stderr: false}")
        .success()
        .says("out input 0  /\"")
        .never_says("err input");
    install("{log_stdout: false}").success().says(r#""level":"stderr","message":"err input""#).never_says("out input");
    install("{stderr_to_stdout: true}").success().says(r#""level":"stdout","message":"err input""#);
    install("{cwd: absent}").status(1).says("`process.cwd` is `absent`, which is not a folder");
    install("{args: 5}").status(1).says("`args` in the input `process`");
}

#[test]
fn eval_python_decides_who_runs_a_python_file() {
    let script =
        "#!/usr/bin/env python3\nimport os\nfrom cloudify import ctx\nprint(ctx.node.id, os.environ.get('given'))";
    created_by("a.py", script, "inputs: {given: 1}").ctl("install").success().says("web None");
    created_by("a.py", script, "inputs: {given: 1, process: {eval_python: false}}")
        .ctl("install")
        .success()
        .says("web 1");
    created_by("a", script, "inputs: {given: 1, process: {eval_python: true}}")
        .ctl("install")
        .success()
        .says("web None");
}

#[test]
fn the_task_may_be_spelled_out_with_a_path_or_a_source() {
    let dev = created_by("a.sh", "echo by path", "");
    let install = |inputs: &str| {
        let task = "script.script_runner.tasks.run";
        create_by(&dev, &format!("{{implementation: {task}, executor: central_deployment_agent, inputs: {inputs}}}"));
        dev.ctl("install")
    };
    install("{script_path: absent.sh}").status(2).says("the blueprint has no file `absent.sh`");
    install("{}").status(2).says("exactly one of the inputs `script_path` and `script_source`");
    install("{script_path: a.sh, script_source: ls}").status(2).says("exactly one of");
    install("{script_path: a.sh}").success().says("by path");
    install("{script_source: echo by source}").success().says("by source");
}

#[test]
fn a_script_by_url_is_pinned_until_a_refresh() {
    let dev = Sandbox::new();
    dev.write("../site/a.py", "print('first', __name__)");
    let site = Server::of_folder(dev.outside("site"));
    create_by(&dev, &format!("{}/absent.sh", site.url));
    dev.ctl("install").status(1).says("cannot download").says("404");
    create_by(&dev, &format!("{}/a.py?raw=1", site.url));
    dev.ctl("install").success().says("first __main__");
    dev.write("../site/a.py", "print('second')");
    dev.ctl("install").success().says("1 unchanged");
    dev.ctl("install --refresh").success().says("second");
    create_by(&dev, &format!("file://{}", dev.outside("site/a.py").display()));
    dev.ctl("install").success().says("second");
}
