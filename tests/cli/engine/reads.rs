//! The baseline is what a step saw: its files, and what it read through `ctx`.

use super::NOTHING;
use crate::support::{Sandbox, sorted};

/// `app` has these `operations`. `copy.sh` copies a file that git ignores, and then waits for `go`.
fn copying(operations: &str) -> Sandbox {
    let dev = Sandbox::with_blueprint(&format!(
        "
        inputs: {{ size: {{ default: 1 }} }}
        node_types:
          App: {{ derived_from: cloudify.nodes.Root, properties: {{ size: {{ default: {{ get_input: size }} }} }} }}
        node_templates:
          app:
            type: App
            interfaces: {{ cloudify.interfaces.lifecycle: {{ {operations} }} }}"
    ));
    dev.write(".gitignore", "settings.env\n");
    dev.write("settings.env", "one");
    dev.file(
        "copy.sh",
        r#"
        ctx get-resource settings.env >> "$TRACE"
        echo copied
        until [ -e "${TRACE%/*}/go" ]; do sleep 0.02; done"#,
    );
    dev
}

fn save_during(dev: &Sandbox, command: &str, text: &str) {
    let mut running = dev.spawn(command);
    running.wait_for("copied", 1);
    dev.write("settings.env", text);
    std::fs::write(dev.outside("go"), "").unwrap();
    running.wait().success();
    dev.trace();
}

#[test]
fn a_file_that_is_saved_during_a_step_counts_as_changed() {
    let dev = copying("create: copy.sh");
    save_during(&dev, "install", "two");
    assert_eq!(dev.plan(""), ["app replace"]);
    dev.ctl("install").success();
    assert_eq!(dev.trace(), ["two"]);
    assert_eq!(dev.plan(""), NOTHING);
}

#[test]
fn a_file_that_is_saved_during_an_update_counts_as_changed() {
    let dev = copying("create: copy.sh, update: copy.sh");
    save_during(&dev, "install", "one");
    std::fs::remove_file(dev.outside("go")).unwrap();
    save_during(&dev, "install -i size=2", "two");
    dev.ctl("install").success().says("1 updated");
    assert_eq!(dev.trace(), ["two"]);
    assert_eq!(dev.plan(""), NOTHING);
}

/// `db` is updated in place, and stores its `port` as `address`. `web` runs `establish`, a script's path.
fn linked(establish: &str, instances: u8) -> Sandbox {
    let dev = Sandbox::with_blueprint(&format!(
        "
        inputs: {{ port: {{ default: 1 }}, size: {{ default: 1 }} }}
        node_types:
          Db:
            derived_from: cloudify.nodes.Root
            properties: {{ port: {{ default: {{ get_input: port }} }}, size: {{ default: {{ get_input: size }} }} }}
            interfaces: {{ cloudify.interfaces.lifecycle: {{ create: db.sh, update: db.sh }} }}
        node_templates:
          db: {{ type: Db }}
          web:
            type: cloudify.nodes.Root
            instances: {{ deploy: {instances} }}
            relationships:
              - type: cloudify.relationships.connected_to
                target: db
                source_interfaces:
                  cloudify.interfaces.relationship_lifecycle: {{ establish: {establish}, unlink: unlink.sh }}"
    ));
    dev.write("db.sh", r#"ctx instance runtime-properties address "db:$(ctx node properties port)""#);
    dev.write("unlink.sh", r#"echo unlink >> "$TRACE""#);
    dev
}

#[test]
fn an_establish_runs_again_when_the_property_that_it_read_changes() {
    for (words, seen) in [("node properties port", "2"), ("instance runtime-properties address", "db:2")] {
        let dev = linked("link.sh", 1);
        dev.write("link.sh", format!(r#"echo "establish $(ctx target {words})" >> "$TRACE""#));
        dev.ctl("install").success();
        dev.trace();
        dev.ctl("install -i size=2").success();
        assert_eq!(dev.trace(), NOTHING, "another property changed");
        assert_eq!(dev.plan("-i port=2"), ["db update", "web update"]);
        dev.ctl("install -i port=2").success();
        assert_eq!(dev.trace(), ["unlink".into(), format!("establish {seen}")]);
        assert_eq!(dev.plan(""), NOTHING);
    }
}

#[test]
fn an_establish_runs_again_when_what_its_template_shows_of_the_target_changes() {
    let dev = linked("link.sh", 1);
    dev.write("link.sh", r#"ctx get-resource-and-render page.j2 >> "$TRACE""#);
    dev.write("page.j2", "{{ ctx.target.instance.runtime_properties.address }}");
    dev.ctl("install").success();
    dev.trace();
    dev.ctl("install -i port=2").success();
    assert_eq!(dev.trace(), ["unlink", "db:2"]);
    assert_eq!(dev.plan(""), NOTHING);
}

#[test]
fn members_that_write_on_their_target_follow_its_changes_and_not_each_others() {
    let dev = linked("link.py", 2);
    dev.file(
        "link.py",
        r#"
        import os, uuid
        from cloudify import ctx
        stored = ctx.target.instance.runtime_properties
        stored["member " + ctx.source.instance.id] = str(uuid.uuid4())
        open(os.environ["TRACE"], "a").write(stored["address"] + "\n")"#,
    );
    dev.ctl("install").success();
    dev.ctl("run-workflow scale -p scalable_entity_name=web -p delta=1").success();
    assert_eq!(dev.trace(), ["db:1"; 3]);
    assert_eq!(dev.plan(""), NOTHING);
    dev.ctl("install -i port=2").success();
    assert_eq!(sorted(dev.trace()), ["db:2", "db:2", "db:2", "unlink", "unlink", "unlink"]);
    assert_eq!(dev.plan(""), NOTHING);
}

#[test]
fn a_secret_that_is_read_through_ctx_runs_an_update_and_never_replaces() {
    let dev = Sandbox::with_blueprint(
        "
        node_templates:
          plain: { type: cloudify.nodes.Root, interfaces: { cloudify.interfaces.lifecycle: { create: read.py } } }
          updated:
            type: cloudify.nodes.Root
            interfaces: { cloudify.interfaces.lifecycle: { create: read.py, update: read.py } }",
    );
    dev.file(
        "read.py",
        r#"
        import os
        from cloudify import ctx
        from cloudify.manager import get_rest_client
        open(os.environ["TRACE"], "a").write("%s %s\n" % (ctx.node.id, get_rest_client().secrets.get("word").value))"#,
    );
    dev.ctl_with_stdin("secrets set word", "first-word").success();
    dev.ctl("install").success();
    dev.trace();
    for word in ["second-word", "third-word"] {
        dev.ctl_with_stdin("secrets set word", word).success();
        dev.ctl("plan").success().says("create: secret word: (secret, changed)").never_says(word);
        dev.ctl("install").success();
        assert_eq!(dev.trace(), [format!("updated {word}")]);
        assert_eq!(dev.plan(""), NOTHING);
    }
}

#[test]
fn text_that_only_holds_a_tokens_prefix_is_compared_and_a_token_is_not() {
    let dev = super::installed(
        "
        inputs: { host: { default: '' } }
        node_templates:
          app: { type: Step, properties: { name: app, value: { get_input: host } } }",
    );
    for (before, after) in
        [("maya29.staging.example.com", "maya29.prod.example.org"), ("k8s-aws-v1.one", "k8s-aws-v1.two")]
    {
        dev.ctl(&format!("install -i host={before}")).success();
        assert_eq!(dev.plan(&format!("-i host={after}")), ["app replace"]);
    }
    dev.ctl(&format!("install -i host=ya29.{}", "a".repeat(120))).success();
    assert_eq!(dev.plan(&format!("-i host=ya29.{}", "b".repeat(120))), NOTHING);
}
