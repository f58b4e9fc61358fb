//! What a second `install` does, and that `plan` says so first.

use serde_json::json;

use super::{NOTHING, SHOP, installed, rewrite, sorted, states, with_steps};
use crate::support::Sandbox;

/// Plans, installs, and checks that nothing is left to do. Gives what ran.
#[track_caller]
fn converge(dev: &Sandbox, options: &str, plan: &[&str]) -> Vec<String> {
    assert_eq!(dev.plan(options), plan);
    dev.ctl(&format!("plan --check {options}")).status(if plan.is_empty() { 0 } else { 3 });
    assert_eq!(dev.trace(), NOTHING);
    dev.ctl(&format!("install {options}")).success();
    dev.ctl("plan --check").success();
    dev.trace()
}

const DB_REPLACED: [&str; 6] =
    ["web unlink db", "db stop small", "db delete small", "db create big", "db start big", "web establish db"];

#[test]
fn new_is_created_and_the_same_is_left_alone() {
    let dev = with_steps(SHOP);
    assert_eq!(converge(&dev, "", &["db create", "other create", "web create"]).len(), 7);
    assert_eq!(converge(&dev, "", &[]), NOTHING);
    dev.edit("blueprint.yaml", "  other:", "  extra: { type: Step, properties: { name: extra } }\n  other:");
    assert_eq!(converge(&dev, "", &["extra create"]), ["extra create", "extra start"]);
}

#[test]
fn stopped_is_only_started() {
    let dev = installed(SHOP);
    dev.ctl("run-workflow stop -p node_ids=db").success();
    assert_eq!(dev.trace(), ["db stop small"]);
    assert_eq!(converge(&dev, "", &["db update"]), ["db start small"]);
}

#[test]
fn changed_is_updated_if_it_maps_update() {
    let dev = installed(&SHOP.replace("db: { type: Step", "db: { type: Updated"));
    dev.ctl("plan -i size=big").success().says(r#"value: "small" -> "big""#).says("1 to update, 2 unchanged");
    assert_eq!(converge(&dev, "-i size=big", &["db update"]), ["db update big"]);
}

#[test]
fn changed_is_otherwise_replaced_by_its_old_definition_and_its_dependents_relink() {
    let dev = installed(SHOP);
    dev.ctl("plan -i size=big").success().says("relinking `web`");
    assert_eq!(converge(&dev, "-i size=big", &["db replace"]), DB_REPLACED);
    assert_eq!(converge(&dev, "", &[]), NOTHING, "a given input is kept");
}

#[test]
fn an_edited_default_applies() {
    let dev = installed(SHOP);
    dev.edit("blueprint.yaml", "default: small", "default: big");
    assert_eq!(converge(&dev, "", &["db replace"]), DB_REPLACED);
}

#[test]
fn a_changed_secret_counts_and_is_not_shown() {
    let dev = with_steps(&SHOP.replace("get_input: size", "get_secret: size"));
    dev.ctl("secrets set size first-value").success();
    dev.ctl("install").success();
    dev.trace();
    dev.ctl("secrets set size second-value").success();
    dev.ctl("plan").success().says("value: (secret, changed)").never_says("-value");
    assert!(converge(&dev, "", &["db replace"]).contains(&"db create second-value".into()));
}

#[test]
fn contents_are_replaced_with_their_container() {
    let dev = installed(&SHOP.replace("type: linked", "type: inside"));
    let ran = converge(&dev, "-i size=big", &["db replace", "web replace"]);
    let down = ["web stop", "web delete", "db stop small", "db delete small"];
    assert_eq!(ran, [down, ["db create big", "db start big", "web create", "web start"]].concat());
}

#[test]
fn a_node_without_operations_just_takes_the_new_values() {
    let dev = installed(
        "
        inputs: { port: { default: 1 } }
        node_templates:
          site: { type: cloudify.nodes.WebServer, properties: { port: { get_input: port } } }
          page: { type: Step, properties: { name: page }, relationships: [{ type: inside, target: site }] }
        outputs: { port: { value: { get_attribute: [site, port] } } }
        ",
    );
    assert_eq!(converge(&dev, "-i port=2", &["site update"]), NOTHING);
    assert_eq!(dev.ctl("outputs --json").json(), json!({"port": 2}));
}

#[test]
fn gone_is_deleted_by_its_stored_definition_dependents_first() {
    let dev = installed(SHOP);
    rewrite(&dev, "\n        node_templates: { other: { type: Step, properties: { name: other } } }");
    let ran = converge(&dev, "", &["db delete", "web delete"]);
    assert_eq!(ran, ["web stop", "web unlink db", "web delete", "db stop small", "db delete small"]);
    assert_eq!(states(&dev), ["other started"]);
}

const SCRIPTED: &str = "
        node_templates:
          app:
            type: cloudify.nodes.Root
            interfaces:
              cloudify.interfaces.lifecycle: { create: create.sh, delete: delete.sh }
";

fn scripted() -> Sandbox {
    let dev = Sandbox::with_blueprint(SCRIPTED);
    dev.write("create.sh", "echo create $(ctx get-resource motd) >> $TRACE");
    dev.write("delete.sh", "echo delete >> $TRACE");
    dev.write("motd", "one");
    dev.write("unused", "one");
    dev.ctl("install").success();
    dev.trace();
    dev
}

#[test]
fn a_script_and_what_it_downloads_count_but_other_files_do_not() {
    let dev = scripted();
    dev.write("unused", "two");
    assert_eq!(converge(&dev, "", &[]), NOTHING);
    dev.write("motd", "two");
    assert_eq!(converge(&dev, "", &["app replace"]), ["delete", "create two"]);
    dev.edit("create.sh", "echo create", "echo made");
    assert_eq!(converge(&dev, "", &["app replace"]), ["delete", "made two"]);
}

#[test]
fn a_broken_delete_script_can_be_mended() {
    let dev = scripted();
    dev.write("delete.sh", "exit 1");
    assert_eq!(converge(&dev, "", &[]), NOTHING);
    dev.ctl("uninstall").status(1);
    dev.write("delete.sh", "echo mended >> $TRACE");
    dev.ctl("install").success();
    assert_eq!(dev.trace(), ["mended", "create one"]);
}

#[test]
fn a_changed_attribute_reaches_its_readers_in_the_same_run() {
    let dev = installed(&SHOP.replace("name: other }", "name: other, value: { get_attribute: [db, made] } }"));
    dev.ctl("plan -i size=big").success().says("known after `db`");
    let ran = converge(&dev, "-i size=big", &["db replace", "other replace"]);
    let of_reader: Vec<_> = ran.iter().filter(|line| line.starts_with("other")).map(|line| &line[6..10]).collect();
    assert_eq!(of_reader, ["stop", "dele", "crea", "star"]);
    assert!(ran.contains(&"other create big".into()));

    dev.ctl("install --replace db").success();
    assert!(dev.trace().iter().all(|line| !line.starts_with("other")), "the attribute came out the same");
}

#[test]
fn relationships_are_linked_and_unlinked_without_touching_their_ends() {
    let dev = installed(SHOP);
    dev.edit("blueprint.yaml", "target: db", "target: other");
    assert_eq!(converge(&dev, "", &["web update"]), ["web unlink db", "web establish other"]);
}

#[test]
fn a_changed_count_adds_and_removes_instances() {
    let dev = installed(&SHOP.replace("db: { type: Step,", "db: { type: Step, instances: { deploy: 1 },"));
    dev.edit("blueprint.yaml", "deploy: 1", "deploy: 2");
    assert_eq!(
        converge(&dev, "", &["db create", "web update"]),
        ["db create small", "db start small", "web establish db"]
    );
    dev.edit("blueprint.yaml", "deploy: 2", "deploy: 1");
    assert_eq!(converge(&dev, "", &["db delete", "web update"]), ["web unlink db", "db stop small", "db delete small"]);
}

#[test]
fn only_brings_dependencies_and_exclude_holds_for_later_workflows() {
    let dev = with_steps(SHOP);
    dev.ctl("install --only web").success();
    assert_eq!(states(&dev), ["db started", "other uninitialized", "web started"]);
    dev.trace();
    dev.ctl("install --exclude db -i size=big").success();
    assert_eq!(dev.trace(), ["other create", "other start"]);
    dev.ctl("run-workflow restart").success();
    assert_eq!(dev.trace(), ["other stop", "other start"]);
    dev.ctl("install --only wbe").status(2).says("did you mean `web`?");

    dev.edit("blueprint.yaml", "  other:", "  # other:");
    dev.ctl("install --only db").success();
    assert!(states(&dev).contains(&"other started".into()), "nothing outside the selection is deleted");
}

#[test]
fn replace_reinstalls_an_unchanged_node() {
    let dev = installed(SHOP);
    let ran = converge(&dev, "--replace other", &["other replace"]);
    assert_eq!(ran, ["other stop", "other delete", "other create", "other start"]);
}

#[test]
fn data_is_destroyed_only_with_consent() {
    let dev = installed(&SHOP.replace("db: { type: Step", "db: { type: Data"));
    dev.ctl("plan -i size=big").success().says("loses the data of a Database");
    dev.ctl("install -i size=big").status(2).says("replacing `db` destroys a Database; pass `--yes`");
    assert_eq!(converge(&dev, "", &[]), NOTHING, "the refused input was not stored");
    assert_eq!(converge(&dev, "-i size=big --yes", &["db replace"]), DB_REPLACED);
    dev.ctl("uninstall").success();
}

#[test]
fn a_remote_script_is_pinned_until_refresh() {
    let dev = Sandbox::new();
    let server = crate::support::Server::of_folder(dev.outside("home"));
    let publish = |word: &str| std::fs::write(dev.outside("home/create.sh"), format!("echo {word} >> $TRACE")).unwrap();
    dev.blueprint(&SCRIPTED.replace("create.sh, delete: delete.sh", &format!("'{}/create.sh'", server.url)));
    publish("one");
    assert_eq!(converge(&dev, "", &["app create"]), ["one"]);
    publish("two");
    assert_eq!(converge(&dev, "", &[]), NOTHING);
    assert_eq!(converge(&dev, "--refresh", &["app replace"]), ["two"]);
}

#[test]
fn the_stored_copy_serves_when_the_files_are_gone() {
    let dev = installed(SHOP);
    ["blueprint.yaml", "steps.yaml", "step.sh"].iter().for_each(|file| std::fs::remove_file(dev.path(file)).unwrap());
    dev.ctl("install -d app -i size=big").success();
    assert_eq!(dev.trace(), DB_REPLACED);
    dev.ctl("run-workflow update -i size=huge").success();
    assert!(sorted(dev.trace()).contains(&"db create huge".into()));
}
