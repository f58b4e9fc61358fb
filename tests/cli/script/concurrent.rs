//! Scripts that write one instance's runtime properties at once.

use serde_json::Value;

use crate::support::Sandbox;

const SERVERS: usize = 6;

/// Each server runs `script` on the balancer. `meet.sh` returns once all of them have called it.
fn joined_by(name: &str, script: &str) -> (Value, String) {
    let dev = Sandbox::with_blueprint(&format!(
        "
        node_templates:
          balancer: {{ type: cloudify.nodes.Root }}
          web:
            type: cloudify.nodes.Root
            instances: {{ deploy: {SERVERS} }}
            relationships:
              - type: cloudify.relationships.connected_to
                target: balancer
                target_interfaces: {{ cloudify.interfaces.relationship_lifecycle: {{ establish: {name} }} }}"
    ));
    dev.write(
        "meet.sh",
        format!(r#"echo >> "$TRACE"; until [ $(wc -l < "$TRACE") = {SERVERS} ]; do sleep 0.02; done"#),
    );
    dev.file(name, script);
    let ran = dev.ctl("install").success();
    dev.ctl("plan --check").success();
    (dev.runtime_properties("balancer"), ran.stderr)
}

/// All have read before any runs `lines`.
fn joined_in_python(lines: &str) -> (Value, String) {
    let start = "import os
from cloudify import ctx
me, balancer = ctx.source.instance.id, ctx.target.instance
stored = balancer.runtime_properties
def add(mine, latest):
    return dict(latest, backends=dict(latest.get('backends', {}), **{me: 80}))
os.system('sh meet.sh')";
    joined_by("join.py", &format!("{start}\n{lines}"))
}

fn count(value: &Value) -> usize {
    value.as_object().unwrap().len()
}

#[test]
fn on_conflict_is_asked_until_its_answer_is_stored() {
    for lines in ["balancer.update(on_conflict=add)", "stored['backends'] = {me: 80}\nbalancer.update(on_conflict=add)"]
    {
        let (stored, said) = joined_in_python(lines);
        assert_eq!(count(&stored["backends"]), SERVERS, "{lines}");
        assert!(!said.contains("overwriting"), "{said}");
    }
}

#[test]
fn writes_to_different_keys_merge() {
    let (stored, said) = joined_in_python("stored[me] = 80");
    assert_eq!(count(&stored), SERVERS);
    assert!(!said.contains("overwriting"), "{said}");
}

#[test]
fn otherwise_the_last_stale_write_wins_with_a_warning() {
    let shell = r#"
        before=$(ctx target instance runtime-properties get backends '')
        sh meet.sh
        ctx target instance runtime-properties backends "$before$(ctx source instance id)""#;
    for (stored, said) in [joined_in_python("stored['backends'] = me"), joined_by("join.sh", shell)] {
        assert_eq!(stored["backends"].as_str().unwrap().matches("web_").count(), 1);
        let warning = "overwriting the runtime property `backends` of `balancer`";
        assert_eq!(said.matches(warning).count(), SERVERS - 1, "{said}");
    }
}
