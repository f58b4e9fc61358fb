//! The `ctx` command.

use serde_json::json;

use super::created_by;
use crate::support::Sandbox;

/// Runs each line in one script, and compares what it prints on both streams and its status.
fn assert_answers(calls: &[(&str, &str)]) -> Sandbox {
    let lines = calls.iter().map(|(call, _)| format!("said=$({call} 2>&1); echo \"$? $said\" >>$TRACE\n"));
    let dev = created_by("calls.sh", &lines.collect::<String>(), "");
    dev.write("page.j2", "{{ who }}{{ absent }} {{ ctx.node.properties.conf.tls }}\n");
    dev.ctl("install").success();
    let answers = dev.trace();
    assert_eq!(answers.len(), calls.len(), "{answers:#?}");
    for ((call, expected), answer) in calls.iter().zip(answers) {
        assert_eq!(answer.trim_end(), *expected, "{call}");
    }
    dev
}

#[test]
fn words_read_attributes_and_mappings() {
    assert_answers(&[
        ("ctx node name", "0 web"),
        ("ctx node number-of-instances", "0 1"),
        ("ctx instance index", "0 1"),
        ("ctx deployment id", "0 app"),
        ("ctx blueprint id", "0 app"),
        ("ctx operation max-retries", "0 60"),
        ("test -n \"$(ctx execution-id)\"", "0"),
        ("ctx node properties conf.hosts[-1]", "0 b"),
        ("ctx node properties conf.hosts --json-output", r#"0 ["a", "b"]"#),
        ("ctx -t 600 --socket-url=$CTX_SOCKET_URL node id", "0 web"),
        ("ctx node properties conf.hosts[2]", "1 ctx: illegal path: conf.hosts[2]"),
        ("ctx node properties conf 1", "1 ctx: these values are read-only"),
        ("ctx node nme", "1 ctx: `ctx node` has no `nme`; did you mean `name`?"),
        (
            "ctx target node id",
            "1 ctx: `ctx target` is for a relationship's operations; use `ctx node` or `ctx instance`",
        ),
        ("ctx logger shout x", "1 ctx: `ctx logger` takes debug, info, warning or error, then a message"),
        ("sh -c '. ctx-sh; ctx node id; ctx node properties absent 2>/dev/null; echo unreachable'", "1 web"),
    ]);
}

#[test]
fn words_write_runtime_properties() {
    let dev = assert_answers(&[
        ("ctx instance runtime-properties a.list '@[1, {}]'", "0"),
        ("ctx instance runtime-properties a.list[1].b -t", "0"),
        ("ctx --json-arg-prefix % instance runtime-properties at @home", "0"),
        ("ctx instance runtime-properties update '@{\"zero\": 0, \"empty\": \"\"}'", "0"),
        ("ctx instance runtime-properties zero", "0"),
        ("ctx instance runtime-properties at.deeper 1", "1 ctx: illegal path: at.deeper"),
        ("ctx instance runtime-properties at two words", "1 ctx: too many words: quote a value that has spaces"),
        (
            "ctx instance runtime-properties at @x",
            "1 ctx: a word that starts with `@` must be JSON: expected value at line 1 column 1",
        ),
        ("ctx instance runtime-properties pop absent", "1 ctx: illegal path: absent"),
        ("ctx instance runtime-properties pop absent default", "0 default"),
    ]);
    let stored = json!({"a": {"list": [1, {"b": "-t"}]}, "at": "@home", "zero": 0, "empty": ""});
    assert_eq!(dev.runtime_properties("web"), stored);
}

#[test]
fn resources_are_copied_and_rendered() {
    let dev = assert_answers(&[
        ("cmp \"$(ctx download-resource page.j2)\" page.j2", "0"),
        ("mkdir in && cd in && cmp \"$(ctx download-resource page.j2 new/copy)\" new/copy", "0"),
        ("ctx download-resource page.j2 '@{\"target_path\": \"named\"}' >/dev/null && cmp named page.j2", "0"),
        (
            "cat \"$(ctx download-resource-and-render page.j2 out '@{\"template_variables\": {\"who\": 1}}')\"",
            "0 1 True",
        ),
        ("ctx download-resource pages.j2", "1 ctx: the blueprint has no file `pages.j2`; did you mean `page.j2`?"),
    ]);
    dev.write("page.j2", "edited");
    assert_eq!(dev.plan(""), ["web replace"]);
    dev.ctl("uninstall").success();
    assert_eq!(dev.files_in("tmp").len(), 0);
}

#[test]
fn a_verdict_holds_whatever_the_exit_status() {
    let first_time = r#"[ "$(ctx -j operation retry-number)" = 0 ] || exit 0"#;
    for (script, status, said) in [
        ("ctx abort-operation 'no more'; exit 0".into(), 1, "create failed: no more"),
        (format!("{first_time}; ctx retry-operation 'not yet' @0; exit 9"), 0, "not yet; retrying in 0.0s"),
        (format!("{first_time}; ctx operation retry 'not yet' @0"), 0, "not yet; retrying in 0.0s"),
        ("ctx operation retry 'not yet' @0; exit 9".into(), 1, "exited with status 9"),
        ("ctx returns 1; ctx returns 2; exit 0".into(), 1, "create failed: a script may call only one of"),
    ] {
        created_by("a.sh", &script, "").ctl("install").status(status).says(said);
    }
    let dev = created_by("a.sh", "ctx retry-operation never @0", "max_retries: 2");
    dev.ctl("install").status(1).says("never (still so after 3 attempts)");
}

#[test]
fn a_relationship_has_a_source_and_a_target() {
    let dev = Sandbox::with_blueprint(
        "
        node_templates:
          db:
            type: cloudify.nodes.Compute
            properties: {ip: 192.0.2.1, agent_config: {install_method: none}}
          web:
            type: cloudify.nodes.Root
            relationships:
            - type: cloudify.relationships.connected_to
              target: db
              target_interfaces:
                cloudify.interfaces.relationship_lifecycle: {establish: link.sh}",
    );
    dev.file(
        "link.sh",
        r#"
        ctx source instance runtime-properties db "$(ctx target instance host-ip)"
        ctx target instance runtime-properties client "$(ctx source node id) $(ctx type)"
        ! ctx instance id"#,
    );
    dev.ctl("install").success().says("use `ctx source instance` or `ctx target instance`");
    assert_eq!(dev.runtime_properties("web"), json!({"db": "192.0.2.1"}));
    assert_eq!(dev.runtime_properties("db"), json!({"client": "web relationship-instance"}));
}

#[test]
fn scripts_that_run_at_once_each_have_their_own_context() {
    let node = |at| {
        let create = json!({"implementation": "meet.sh", "inputs": {"own": format!("n{at}")}});
        (
            format!("n{at}"),
            json!({"type": "cloudify.nodes.Root", "interfaces": {"cloudify.interfaces.lifecycle": {"create": create}}}),
        )
    };
    let dev = Sandbox::with_blueprint(&format!("node_templates: {}", serde_json::Value::from_iter((0..12).map(node))));
    dev.file(
        "meet.sh",
        r#"
        mkdir -p here; touch "here/$own"
        until [ "$(ls here | wc -l)" -eq 12 ]; do sleep 0.1; done
        ctx instance runtime-properties seen "$own $(ctx node id)"
        [ "$own" != n5 ] || ctx abort-operation "only this one""#,
    );
    dev.ctl("install").status(1);
    for instance in dev.ctl("instances --json").success().json().as_array().unwrap() {
        let node = instance["node"].as_str().unwrap();
        assert_eq!(instance["runtime_properties"], json!({"seen": format!("{node} {node}")}));
        assert_eq!(instance["state"] == "started", node != "n5");
    }
}

#[test]
fn the_endpoint_answers_only_its_own_operation_while_it_runs() {
    let dev = Sandbox::with_blueprint(
        "
        node_templates:
          web:
            type: cloudify.nodes.Root
            interfaces:
              cloudify.interfaces.lifecycle: {create: keep.sh, start: reuse.py}",
    );
    dev.write("keep.sh", "printf %s \"$CTX_SOCKET_URL\" >url");
    dev.file(
        "reuse.py",
        r#"
        import json, os, urllib.error, urllib.request

        def post(url, body):
            try:
                return json.load(urllib.request.urlopen(url, body))
            except urllib.error.HTTPError as error:
                return error.code

        own, words = os.environ["CTX_SOCKET_URL"], b'{"args": ["node", "id"]}'
        assert post(own, words) == {"type": "result", "payload": "web"}
        assert post(own, b"{")["type"] == "error"
        assert post(open("url").read(), words) == 404
        assert post(own.rpartition("/")[0], words) == 404
        print("all asserted")"#,
    );
    dev.ctl("install").success().says("all asserted");
}
