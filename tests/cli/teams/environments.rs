//! `ctl.yaml`, `-e`, and stored inputs.

use serde_json::{Value, json};

use super::{installed_in, shop};
use crate::state::{Engine, Place};
use crate::support::cluster::{Namespace, kubeconfig};
use crate::support::{Sandbox, lab};

fn inputs(sandbox: &Sandbox, options: &str) -> Vec<String> {
    let listed = sandbox.ctl(&format!("inputs --json {options}")).success().json();
    let line = |input: &Value| {
        format!("{}={} from {}", input["name"].as_str().unwrap(), input["value"], input["source"].as_str().unwrap())
    };
    listed.as_array().unwrap().iter().map(line).collect()
}

#[test]
fn an_environment_gives_the_options_and_git_is_the_truth() {
    let mut project = shop();
    project.write("envs/prod.yaml", "word: live\nsize: 5\n");
    project.file(
        "ctl.yaml",
        "
        inputs: [{word: shared}]
        environments:
          dev:
          prod: {deployment: shop, inputs: [envs/prod.yaml, {size: 3}], state: ../prod-state}",
    );
    project.set("CTL_DEPLOYMENT", "left-over");
    project.ctl("install -e dev").success().says("Installed app-dev");
    let from_below = project
        .command(&["install", "-e", "prod", "-i", "word=typed"])
        .current_dir(project.path("envs"))
        .output()
        .unwrap();
    assert!(from_below.status.success(), "{from_below:?}");
    assert_eq!(
        crate::support::sorted(project.trace()),
        ["create api shared", "create api typed", "create db 1", "create db 3"]
    );
    assert_eq!(project.ctl("deployments --json --state ../prod-state").json()[0]["id"], "shop");
    assert_eq!(inputs(&project, "-e prod"), [r#"word="typed" from the command line"#, "size=3 from ctl.yaml"]);

    project.set("CTL_ENV", "prod");
    project.ctl("install").success();
    assert_eq!(inputs(&project, "")[0], r#"word="live" from envs/prod.yaml"#);
    project.write("envs/prod.yaml", "");
    project.ctl("install").success().never_says("still holds");
    assert_eq!(project.trace(), ["update api live", "update api first"]);
    assert_eq!(project.ctl("inspect").success().json()["inputs"]["size"], 3);
    project.ctl("status -d other").status(2).says("there is no deployment `other`");
    project.ctl("uninstall -e dev").success().says("Uninstalled app-dev");
}

#[test]
fn its_blueprint_and_its_mirrors_are_from_its_own_folder() {
    let project = Sandbox::new();
    project.blueprint("- https://types.invalid/more.yaml\nnode_templates: {one: {type: mine}}");
    project.write("shop/main.yaml", project.read("blueprint.yaml"));
    std::fs::remove_file(project.path("blueprint.yaml")).unwrap();
    project.write("vendor/more.yaml", "node_types: {mine: {derived_from: cloudify.nodes.Root}}");
    project
        .write("ctl.yaml", "blueprint: shop/main.yaml\nenvironments:\n  ci: {map: {'https://types.invalid/': vendor}}");
    let ran = project.command(&["install", "-e", "ci"]).current_dir(project.path("vendor")).output().unwrap();
    assert!(String::from_utf8_lossy(&ran.stderr).contains("Installed shop-ci"), "{ran:?}");
}

#[test]
fn the_file_reads_alike_however_it_is_saved_and_its_mistakes_are_pointed_at() {
    let project = shop();
    project.ctl("plan -e prod").status(2).says("needs a `ctl.yaml`");
    let text = "environments:\n  prod:\n    inputs:\n      - word: Grüße\n";
    let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let as_json = "{\n\t\"environments\": {\"prod\": {\"inputs\": [{\"word\": \"Grüße\"}]}}\n}";
    for saved in [
        format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes(),
        utf16,
        as_json.into(),
        format!("---\n{}", text.trim()).into(),
    ] {
        project.write("ctl.yaml", saved);
        assert_eq!(project.ctl("inspect -e prod").success().json()["inputs"]["word"], "Grüße");
    }
    project.ctl("plan -e prdo").status(2).says("did you mean `prod`");
    for (mistake, said) in [
        ("protcet: true", "did you mean `protect`"),
        ("protect: always", "must be a boolean"),
        ("inputs: [absent.yaml]", "there is no `absent.yaml`"),
        ("inputs: [{wrod: 1}]", "did you mean `word`"),
        ("secrets: {a: {env: A, file: a}}", "exactly one of"),
    ] {
        project.write("ctl.yaml", format!("environments:\n  prod:\n    {mistake}\n"));
        project.ctl("install -e prod").status(2).says(said).says("ctl.yaml:3:");
    }
    assert_eq!(project.trace(), [""; 0]);
    project.ctl("install").success();

    let schema = project.ctl("schema ctl.yaml").success().json();
    assert_eq!(
        schema["properties"]["environments"]["additionalProperties"]["properties"]["protect"]["type"][0],
        "boolean"
    );
}

#[test]
fn the_context_is_the_environments_and_stays_with_the_deployment() {
    let (here, there) = (Namespace::new(), Namespace::new());
    let mut project = Sandbox::with_blueprint(
        "- plugin:ctl\nnode_templates: {one: {type: ctl.nodes.Manifests, properties: {path: one.yaml}}}",
    );
    project.write("one.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: one}\n");
    project.write("ctl.yaml", "environments: {prod: {context: there}}");
    let mut config = kubeconfig(&lab("LAB_KUBE_SERVER"), &lab("LAB_KUBE_TOKEN"));
    let context = |name: &str, namespace: &Namespace| json!({"name": name, "context": {"cluster": "lab", "user": "lab", "namespace": namespace.name}});
    config["contexts"] = json!([context("lab", &here), context("there", &there)]);
    project.write("../kubeconfig", config.to_string());
    project.set("KUBECONFIG", project.outside("kubeconfig"));

    project.ctl("install -e prod").success();
    assert_eq!((here.names("configmaps").len(), there.names("configmaps").len()), (0, 1));
    assert_eq!(project.plan("-d app-prod"), [""; 0]);
    project.ctl("install -e prod -d second --context lab").success();
    assert_eq!(here.names("configmaps"), ["one"]);

    project.write("../kubeconfig", config.to_string().replace(r#""name":"there""#, r#""name":"renamed""#));
    project.ctl("uninstall -d app-prod").status(1).says("give that with `--context`");
    project.ctl("uninstall -d app-prod --context renamed").success();
    assert_eq!((here.names("configmaps").len(), there.names("configmaps").len()), (1, 0));
}

#[test]
fn an_input_that_has_left_its_file_holds_with_a_warning_until_it_is_unset() {
    let project = shop();
    project.edit("blueprint.yaml", "inputs:\n  word", "inputs:\n  password: {default: ''}\n  word");
    project.write("prod.yaml", "word: kept\npassword: hunter2-hunter2\n");
    project.ctl("install -i prod.yaml").success();
    project.write("prod.yaml", "password: hunter2-hunter2\n");
    project.ctl("install -i prod.yaml").success().says("`word` has left `prod.yaml`").says("`--unset word`");
    assert_eq!(
        inputs(&project, ""),
        [r#"password="***" from prod.yaml"#, r#"word="kept" from prod.yaml"#, "size=1 from the default"]
    );
    project.ctl("inputs").success().never_says("hunter2");
    project.ctl("inputs --show-secrets").success().says("hunter2");
    project.ctl("install --unset wrod").status(2).says("did you mean `word`");
    project.trace();
    project.ctl("install -i prod.yaml --unset word").success().never_says("still holds");
    assert_eq!(project.trace(), ["update api first"]);
}

#[test]
fn a_teammates_install_does_not_unbind_my_folder() {
    let place = Place::new(Engine::Sqlite);
    let (mine, theirs) = (installed_in(&place), place.shared_with(shop()));
    theirs.ctl("install").status(2).says("pass `-d app`");
    theirs.ctl("install -d app -i word=theirs").success();
    for user in [&mine, &theirs] {
        assert_eq!(user.ctl("outputs word").success().stdout, "theirs\n");
        user.ctl("install").success().says("2 unchanged");
    }
}

#[test]
fn with_json_a_command_that_fails_ends_with_an_error_unless_it_has_told_that() {
    let project = shop();
    let last = |line: &str, status| {
        serde_json::from_str::<Value>(project.ctl(line).status(status).stdout.lines().last().unwrap()).unwrap()
    };
    for line in ["status --json", "install --json -i wrod=1", "plan --json --nonsense", "history --json -e absent"] {
        let error = last(line, 2);
        assert_eq!((&error["event"], &error["status"]), (&json!("error"), &json!(2)), "{line}");
        assert_ne!(error["message"].as_str().unwrap(), "");
    }
    assert_eq!(last("install --json -i word=bad", 1)["event"], "run_finished");
    assert_eq!(project.ctl("validate --json -i wrod=1").status(2).json()["valid"], false);
    project.ctl("plan --json --check").status(3).json();
}
