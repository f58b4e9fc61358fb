//! A mistake in a manifest is found before anything runs, with its file and line.

use super::*;

const GOOD: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  key: value\n";

/// A script comes first, and `app` depends on it.
fn after_a_script(manifest: &str) -> Dev {
    let first = "\n        first: {type: cloudify.nodes.Root, interfaces: {$LIFECYCLE: {create: first.sh}}}";
    let file = "file: {resource_path: app.yaml, template_variables: {many: [1, 2, 3]}}";
    let dev = Dev::with_nodes(&format!(
        "{first}{}",
        node("app", "FileDefinedResource", file, "relationships: [{$AFTER: first}]")
    ));
    dev.write("first.sh", r#"echo ran >>"$TRACE""#);
    dev.write("app.yaml", manifest);
    dev
}

#[test]
fn validate_finds_what_needs_no_cluster() {
    let looped = "{% for one in many %}\n# {{ one }}\n{% endfor %}\n";
    for (manifest, line, cause) in [
        (GOOD.replace("value", "{{ value }"), 6, "cannot render `app.yaml`"),
        (format!("{looped}{GOOD}  other: [\n"), 10, "is not YAML once it is rendered"),
        (format!("{GOOD}---\nkind: Secret\nstringData: {{a: Planted}}\n"), 8, "has no `apiVersion`"),
        (GOOD.replace("name: a", "nam: a"), 1, "needs text as its `metadata.name`"),
    ] {
        let mut dev = after_a_script(&manifest);
        dev.unset("KUBECONFIG");
        dev.ctl("validate").status(2).says(cause).never_says("Planted");
        let found = &dev.ctl("validate --json").status(2).json()["diagnostics"][0];
        assert_eq!((&found["file"], &found["line"]), (&json!("app.yaml"), &json!(line)), "{cause}");
        ["plan", "install"].iter().for_each(|command| _ = dev.ctl(command).status(2).says("app.yaml:").says(cause));
        assert_eq!(dev.trace(), NONE);
    }
    let dev = after_a_script(GOOD);
    dev.ctl("validate").success();
    dev.edit("blueprint.yaml", "app.yaml", "ap.yaml");
    dev.ctl("validate").status(2).says("the blueprint has no file `ap.yaml`");
}

#[test]
fn the_cluster_is_asked_about_kinds_fields_and_values() {
    for (old, new, said) in [
        ("kind: ConfigMap", "kind: ConfigMop", "app.yaml:2: the cluster does not serve the kind `ConfigMop`"),
        ("data:\n  key", "dta:\n  key", "app.yaml:5: cannot apply ConfigMap"),
        ("key: value", "key: 1", "app.yaml:6: cannot apply ConfigMap"),
        ("name: a", "name: A_", "app.yaml:4: cannot apply ConfigMap"),
    ] {
        let dev = after_a_script(&GOOD.replace(old, new));
        ["plan", "install"].iter().for_each(|command| _ = dev.ctl(command).status(2).says(said));
        assert_eq!(dev.trace(), NONE);
    }
    let dev = Dev::with_nodes(&node("a", "Service", "definition: {metadata: {name: a}, spec: {prots: []}}", ""));
    dev.ctl("install").status(2).says("`a`: blueprint.yaml:").says("field not declared in schema");
}

#[test]
fn half_of_an_edit_never_goes_out_and_a_wrong_field_is_found_among_many_objects() {
    let many: String = (0..40).map(|at| config_map_document(&format!("m{at}"), "1")).collect();
    let dev = after_a_script(&many);
    dev.ctl("install").success();
    dev.write("app.yaml", many.replace("\"1\"", "\"2\"") + "---\n" + &GOOD.replace("data:\n  key", "dta:\n  key"));
    dev.ctl("install").status(2).says("app.yaml:86: ");
    assert_eq!(dev.field("cm/m0", "/data/key"), "1");
}

#[test]
fn an_unknown_kind_is_put_off_only_while_what_it_depends_on_has_work_to_do() {
    let dev = after_a_script("{apiVersion: absent.example/v1, kind: Widget, metadata: {name: a}}");
    dev.ctl("plan").success().says("checked when its turn comes").says("`Widget`");
    dev.ctl("install --only first").success();
    dev.ctl("plan").status(2).says("app.yaml:1: the cluster does not serve the kind `Widget`");
}
