//! What `plugin:ctl` adds to the language.

use crate::support::Sandbox;

const NODES: &str = r#"
node_templates:
  first: {type: cloudify.nodes.Root, interfaces: {cloudify.interfaces.lifecycle: {create: say.sh}}}
  second:
    type: cloudify.nodes.Root
    interfaces: {cloudify.interfaces.lifecycle: {create: {implementation: say.sh, inputs: {text: {get_file: text.txt}}}}}
    depends_on: [first]"#;

#[test]
fn depends_on_orders_and_get_file_is_compared_and_watched() {
    let project = Sandbox::with_blueprint(&format!("- plugin:ctl{NODES}"));
    project.write("say.sh", r#"[ -n "$text" ] || sleep 0.3; echo "$(ctx node id) $text" >>"$TRACE""#);
    project.ctl("validate").status(2).says("cannot read `text.txt`");
    project.write("text.txt", "\u{feff}{get_input: x}");
    project.ctl("install").success();
    assert_eq!(project.trace(), ["first ", "second {get_input: x}"]);
    let mut watching = project.spawn("install --watch");
    watching.wait_for("Watching", 1);
    project.write("text.txt", "saved");
    watching.wait_for("Watching", 2);
    assert_eq!(project.trace(), ["second saved"]);
}

#[test]
fn without_the_import_the_language_is_cloudifys() {
    let project = Sandbox::with_blueprint(NODES);
    project.write("say.sh", r#"echo "$text" >>"$TRACE""#);
    project.ctl("validate").status(2).says("plugin:ctl");
    project.edit("blueprint.yaml", "    depends_on: [first]", "");
    project.ctl("install --only second").success();
    assert_eq!(project.trace(), [r#"{"get_file": "text.txt"}"#]);
}
