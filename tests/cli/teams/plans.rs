//! `plan --out` with `install --plan`, and the other forms of a plan.

use serde_json::json;

use super::{ENGINES, installed_in, nested, remove_files, runs, shop};
use crate::state::{Engine, Place};
use crate::support::cluster::{Namespace, use_own_kubeconfig};
use crate::support::{Sandbox, Server, sorted};

/// Has another machine, with only the store and the key, apply the plan that `author` saves.
fn apply_elsewhere(place: &Place, author: &Sandbox, options: &str, meanwhile: impl FnOnce()) -> Vec<String> {
    let runner = place.shared_with(Sandbox::new());
    author.ctl(&format!("plan --out {} {options}", runner.path("saved.plan").display())).success();
    assert_eq!(author.trace(), [""; 0]);
    meanwhile();
    runner.ctl("install --plan saved.plan").success();
    runner.ctl("install --plan saved.plan").status(2).says("the plan is stale");
    sorted(runner.trace())
}

#[test]
fn a_plan_is_applied_as_it_was_reviewed_without_its_folder() {
    for engine in ENGINES {
        let place = Place::new(engine);
        let author = place.shared_with(shop());
        let edit = || author.write("step.sh", "echo unreviewed >>\"$TRACE\"");
        assert_eq!(apply_elsewhere(&place, &author, "-i word=planned", edit), ["create api planned", "create db 1"]);
        author.write("step.sh", super::STEP);
        // The loss that it lists needs no other consent.
        assert_eq!(
            apply_elsewhere(&place, &author, "-i size=2", || remove_files(&author)),
            ["create db 2", "delete db 1"]
        );
    }
}

#[test]
fn a_plan_has_the_blueprints_of_nested_components() {
    for engine in ENGINES {
        let place = Place::new(engine);
        let top = nested(&place);
        let edit = |old: &str, new: &str| top.edit("../leaf/blueprint.yaml", old, new);
        assert_eq!(
            apply_elsewhere(&place, &top, "", || edit("default: 1", "default: 2")),
            ["create api first", "create db 1"]
        );
        top.ctl("plan --out ../early.plan").success();
        top.ctl("run-workflow stop -d leaf").success();
        top.ctl("install --plan ../early.plan").status(2).says("the plan is stale");
        let done = apply_elsewhere(&place, &top, "-i word=second", || remove_files(&top));
        assert_eq!(done, ["create db 2", "delete db 1", "update api second"]);
    }
}

#[test]
fn a_plan_has_its_pins_and_its_ignored_files_and_not_the_environments_inputs() {
    let place = Place::new(Engine::Sqlite);
    let author = installed_in(&place);
    author.write("../served/remote.sh", "echo planned >>\"$TRACE\"");
    let server = Server::of_folder(author.outside("served"));
    author.edit("blueprint.yaml", "  api:\n", &format!("  more: {{type: cloudify.nodes.Root, interfaces: {{cloudify.interfaces.lifecycle: {{create: '{}/remote.sh', start: ignored.sh}}}}}}\n  api:\n", server.url));
    author.write("ignored.sh", "echo as-it-was >>\"$TRACE\"");
    author.write(".gitignore", "ignored.sh");
    author.write("ctl.yaml", "environments: {prod: {deployment: app, inputs: [{word: planned}]}}");
    author.ctl("plan -e prod --out shop.plan").success();
    let size = author.read("shop.plan").len();
    author.ctl("plan -e prod --out shop.plan").success();
    assert!(author.read("shop.plan").len() < size + 100);

    author.write("../served/remote.sh", "echo later >>\"$TRACE\"");
    author.write("ignored.sh", "echo later >>\"$TRACE\"");
    author.edit("ctl.yaml", "planned", "later");
    author.ctl("install -e prod --plan shop.plan -i word=typed").status(2);
    author.ctl("install -e prod --plan shop.plan").success();
    assert_eq!(sorted(author.trace()), ["as-it-was", "planned", "update api planned"]);
}

#[test]
fn a_plan_is_stale_once_the_deployment_or_a_secret_has_changed_and_no_sooner() {
    let place = Place::new(Engine::Sqlite);
    let project = installed_in(&place);
    project.ctl("plan -i size=2 --out ../a.plan").success();
    project.ctl("install -i word=other").success();
    project.ctl("install --plan ../a.plan").status(2).says("the plan is stale: `api` was changed by run 2");

    project.edit("blueprint.yaml", "word: {get_input: size}", "word: {get_secret: size}");
    project.ctl("secrets set size planned-size").success();
    project.ctl("plan --out ../b.plan").success();
    project.ctl("secrets set -d app size another-size").success();
    project.ctl("install --plan ../b.plan").status(2).says("the secret `size` has changed");
    assert_eq!((project.trace(), runs(&project, "").len()), (vec!["update api other".into()], 2));

    project.ctl("secrets delete -d app size").success();
    ["secrets set unrelated value", "run-workflow check_status", "run-workflow update"]
        .iter()
        .for_each(|line| _ = project.ctl(line).success());
    project.ctl("install --plan ../b.plan").success();

    project.ctl("plan -i word=last --out ../c.plan").success();
    project.ctl("uninstall --forget").success();
    project.ctl("install --plan ../c.plan").status(2).says("the plan is stale");
}

#[test]
fn a_plan_is_stale_once_the_world_is_not_as_it_saw_it() {
    let (namespace, mut project) = (Namespace::new(), Sandbox::new());
    use_own_kubeconfig(&mut project);
    let config_map = |name: &str, value: &str| {
        format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata: {{key: {value}}}\n")
    };
    project.write("k8s/one.yaml", config_map("one", "first"));
    project.write("chart/Chart.yaml", "apiVersion: v2\nname: chart\nversion: 0.1.0\n");
    project.write(
        "chart/templates/two.yaml",
        config_map("two", "x{{ randAlphaNum 8 }}") + "---\n" + &config_map("three", "{{ .Values.word }}"),
    );
    project.blueprint(&format!(
        "- plugin:ctl\ninputs: {{word: {{default: first}}}}\nnode_templates:\n  \
         one: {{type: ctl.nodes.Manifests, properties: {{path: k8s, namespace: {0}}}}}\n  \
         two: {{type: ctl.nodes.Chart, properties: {{chart: chart, namespace: {0}, values: {{word: {{get_input: word}}}}}}}}",
        namespace.name
    ));
    let value = |name: &str| namespace.get(&format!("configmap/{name}")).unwrap()["data"]["key"].clone();
    project.ctl("plan --out ../first.plan").success();
    project.ctl("install --plan ../first.plan").success();

    project.ctl("plan -i word=second --out ../second.plan").success();
    namespace.kubectl(&["patch", "configmap/one", "-p", r#"{"data": {"key": "by hand"}}"#]);
    project.ctl("install --plan ../second.plan").status(2).says("`one` is not as the plan saw it");
    assert_eq!(json!([value("one"), value("three")]), json!(["by hand", "first"]));

    project.ctl("plan -i word=second --out ../second.plan").success();
    namespace.kubectl(&["label", "configmap/one", "added=by-others"]);
    project.write("k8s/unreviewed.yaml", config_map("unreviewed", "x"));
    project.ctl("install --plan ../second.plan").success();
    assert_eq!(json!([value("one"), value("three")]), json!(["first", "second"]));
    assert_eq!(namespace.names("configmaps"), ["one", "three", "two"]);
}

#[test]
fn only_a_node_that_is_known_later_may_change_beyond_the_plan() {
    let project = Sandbox::with_blueprint(
        r#"
        inputs: {word: {default: first}}
        node_templates:
          writer:
            type: cloudify.nodes.Root
            interfaces: {cloudify.interfaces.lifecycle: {create: &write {implementation: write.sh, inputs: {word: {get_input: word}}}, update: *write}}
          later:
            type: cloudify.nodes.Root
            interfaces: {cloudify.interfaces.lifecycle: {create: {implementation: read.sh, inputs: {word: {get_attribute: [writer, word]}}}}}
            relationships: [{type: cloudify.relationships.depends_on, target: writer}]
          unlisted:
            type: cloudify.nodes.Root
            interfaces: {cloudify.interfaces.lifecycle: {create: {implementation: read.sh, inputs: {word: {get_secret: word}}}}}"#,
    );
    project.write(
        "write.sh",
        format!(
            r#"ctx instance runtime-properties word "$word"; [ "$word" != third ] || {} secrets set word third-value"#,
            env!("CARGO_BIN_EXE_ctl")
        ),
    );
    project.write("read.sh", r#"echo "$word" >>"$TRACE""#);
    project.ctl("secrets set word a-secret").success();
    project.ctl("install").success();
    project.trace();
    project.ctl("plan -i word=second --out ../a.plan").success().says("if values known after `writer` differ");
    project.ctl("install --plan ../a.plan").success();
    assert_eq!(project.trace(), ["second"]);

    project.ctl("plan -i word=third --out ../b.plan").success().never_says("unlisted");
    project.ctl("install --plan ../b.plan");
    assert_eq!(project.trace(), ["third"]);
    assert_eq!(project.plan(""), ["unlisted replace"]);
}

#[test]
fn a_file_that_is_not_the_plan_that_was_saved_is_refused_with_the_cause() {
    let place = Place::new(Engine::Sqlite);
    let project = installed_in(&place);
    project.ctl("plan -i word=hunter2-hunter2 --out ../whole.plan").success();
    let whole = project.read("../whole.plan");
    assert!(!whole.contains("hunter2") && !whole.contains("step.sh"));
    let middle = whole.len() / 2;
    let flipped = format!(
        "{}{}{}",
        &whole[..middle],
        if &whole[middle..=middle] == "A" { "B" } else { "A" },
        &whole[middle + 1..]
    );
    for (text, cause) in [
        (&whole[..middle], "cut short"),
        ("", "cut short"),
        (&flipped, "altered"),
        ("a: b", "not a file from `ctl plan --out`"),
    ] {
        project.write("../other.plan", text);
        project.ctl("install --plan ../other.plan").status(2).says(cause);
    }
    project.ctl("install --plan ../absent.plan").status(2).says("No such file");
    project.ctl("install --plan ../whole.plan -d other").status(2).says("for another deployment: `app`");
    let stranger = shop();
    stranger.write("whole.plan", &whole);
    stranger.ctl("install --plan whole.plan").status(2).says("another key");
    stranger.ctl("install").success();
    stranger.ctl("install --plan whole.plan").status(2).says("another key");
    assert_eq!(project.trace(), [""; 0]);
}

#[test]
fn markdown_has_the_counts_first_marks_losses_and_keeps_users_text_as_text() {
    let place = Place::new(Engine::Sqlite);
    let project = installed_in(&place);
    project.write("inputs.yaml", json!({"size": 2, "word": "a\n```\n</details>\n# @all <img src=x>"}).to_string());
    let shown = project.ctl("plan --format markdown -i inputs.yaml").success().stdout;
    assert!(shown.starts_with("### 1 to update, 1 to replace: plan for `app`\n"), "{shown}");
    assert!(shown.contains("> - `db` **loses the data of** `a Database`"), "{shown}");
    let (before, inside) = shown.split_once("\n````diff\n").unwrap();
    let (inside, after) = inside.split_once("\n````\n").unwrap();
    assert!(inside.contains("# @all <img") && !format!("{before}{after}").contains("@all"), "{shown}");
    assert!(before.ends_with("<details><summary>Details</summary>\n"));
}

#[test]
fn the_plan_of_an_uninstall_says_what_is_deleted_kept_and_released() {
    let (namespace, mut project) = (Namespace::new(), Sandbox::new());
    use_own_kubeconfig(&mut project);
    namespace.apply("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: theirs}");
    let node = |name: &str, is_external: bool| {
        let properties = json!({"use_external_resource": is_external, "options": {"namespace": namespace.name}, "definition": {"metadata": {"name": name}}});
        json!({"type": "cloudify.nodes.kubernetes.resources.ConfigMap", "properties": properties})
    };
    let nodes = json!({"own": node("own", false), "shared": node("shared", false), "theirs": node("theirs", true)});
    project.blueprint(&format!("- plugin:cloudify-kubernetes-plugin\nnode_templates: {nodes}"));
    project.ctl("install").success();
    project.ctl("install -d other --only shared").success();
    let plan = project.ctl("plan --uninstall -d app --json").success().json();
    let of = |node: &str| {
        let change = plan["changes"].as_array().unwrap().iter().find(|change| change["node"] == node).unwrap();
        ["summary", "keeps", "releases"].map(|part| change[part].as_array().unwrap().len())
    };
    assert_eq!(["own", "theirs", "shared"].map(of), [[1, 0, 0], [0, 1, 0], [0, 0, 1]]);
    project.ctl("plan --uninstall -d app --check").status(3).says("which deployment `other` holds too");
    assert_eq!(namespace.names("configmaps"), ["own", "shared", "theirs"]);
    project.ctl("uninstall -d app").success();
    assert_eq!(namespace.names("configmaps"), ["shared", "theirs"]);

    let place = Place::new(Engine::Sqlite);
    let top = nested(&place);
    top.ctl("install").success();
    top.ctl("plan --uninstall").success().says("leaf/db is deleted: step.sh").says("loses the data of a Database");
}

#[test]
fn a_plan_is_stale_once_its_child_would_get_another_number() {
    let dev = Sandbox::new();
    dev.blueprint("node_templates: {only: {type: cloudify.nodes.Root}}");
    dev.write("part/blueprint.yaml", dev.read("blueprint.yaml"));
    dev.blueprint(
        "node_templates:\n  part:\n    type: cloudify.nodes.Component\n    properties:\n      \
         resource_config: {blueprint: {blueprint_archive: part}, deployment: {id: part, auto_inc_suffix: true}}",
    );
    dev.ctl("plan -d ours --out ../first.plan").success().says("deployment part-0");
    dev.ctl("install -d theirs").success();
    dev.ctl("install --plan ../first.plan").status(2).says("stale: deployment `part-0` was changed");
    dev.ctl("plan -d ours --out ../second.plan").success().says("deployment part-1");
    dev.ctl("uninstall -d theirs").success();
    dev.ctl("install --plan ../second.plan").status(2).says("it would now work on deployment part-0");
    assert_eq!(dev.ctl("deployments --json").json(), json!([]));
}

#[test]
fn a_saved_replacement_links_its_dependents_again() {
    let dev = Sandbox::with_blueprint(
        "
        inputs: {word: {default: first}}
        node_templates:
          db:
            type: cloudify.nodes.Root
            interfaces:
              cloudify.interfaces.lifecycle:
                create: {implementation: step.sh, inputs: {who: db, word: {get_input: word}}}
          api:
            type: cloudify.nodes.Root
            relationships:
              - type: cloudify.relationships.connected_to
                target: db
                source_interfaces:
                  cloudify.interfaces.relationship_lifecycle:
                    establish: &link {implementation: step.sh, inputs: {who: api, word: db}}
                    unlink: *link",
    );
    dev.write("step.sh", super::STEP);
    dev.ctl("install").success();
    dev.trace();
    dev.ctl("plan -i word=second --out ../saved.plan").success();
    dev.ctl("install --plan ../saved.plan").success();
    assert_eq!(dev.trace(), ["unlink api db", "create db second", "establish api db"]);
    dev.ctl("plan --check").success();
}
