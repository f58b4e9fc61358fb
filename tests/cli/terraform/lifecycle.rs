//! Installing, planning, changing and removing a module.

use serde_json::{Value, json};

use super::project::{ECHO, PAGE, Project, chain, provide, thing};
use crate::support::{Sandbox, eventually};

on_both_programs!(
    the_example_installs_changes_and_uninstalls,
    an_unchanged_module_costs_one_plan_and_an_update_applies_the_plan_that_was_shown,
    a_plan_shows_each_address_with_its_fields_and_its_drift_and_a_loss_needs_consent,
    secrets_are_masked_and_never_on_disk,
    outputs_and_resources_are_runtime_properties,
    a_failed_apply_keeps_what_it_made_and_the_next_install_resumes,
    a_saved_plan_is_applied_without_the_files_and_a_revert_goes_back,
);

fn the_example_installs_changes_and_uninstalls(program: &str) {
    let mut dev = Sandbox::with_copy_of("blueprints/terraform");
    provide(&mut dev, program);
    let page = dev.outside("site/index.html");
    dev.ctl(&format!("install -i folder={}", dev.outside("site").display())).success().says("created local_file.page");
    assert_eq!(std::fs::read_to_string(&page).unwrap(), "<h1>Hello</h1>\n");
    let password = dev.ctl("outputs password --show-secrets").success().stdout;
    assert_eq!(password.trim().len(), 20);
    dev.ctl("outputs").success().never_says(password.trim());
    dev.ctl("instances --json").success().never_says(json!(password.trim()).to_string().trim_matches('"'));

    dev.ctl("install -i greeting=Howdy --yes").success();
    assert_eq!(std::fs::read_to_string(&page).unwrap(), "<h1>Howdy</h1>\n");
    assert_eq!(dev.ctl("outputs password --show-secrets").success().stdout, password);
    dev.ctl("uninstall").success();
    assert!(!page.exists());
}

fn an_unchanged_module_costs_one_plan_and_an_update_applies_the_plan_that_was_shown(program: &str) {
    let dev = Project::new(program, ECHO);
    dev.ctl("install").success().says("1/1, creating terraform_data.echo");
    assert_eq!(dev.calls(), ["version", "init", "plan", "apply"]);
    dev.ctl("install").success().says("1 unchanged");
    assert_eq!(dev.calls(), ["plan"]);
    dev.ctl("install --no-drift").success();
    assert_eq!(dev.calls(), [""; 0]);

    dev.configure(json!({"variables": {"text": "two"}}));
    dev.ctl("install").success().says("1 updated");
    assert_eq!(dev.calls(), ["plan", "show", "apply"]);
    assert_eq!(dev.output("text"), "two");

    // Terraform's verdict is the verdict.
    dev.write("tf/main.tf", format!("# A comment\n{ECHO}"));
    dev.ctl("install").success().says("1 unchanged");
    assert_eq!(dev.calls(), ["init", "plan"]);
    dev.ctl("install --no-drift").success();
    assert_eq!(dev.calls(), [""; 0]);
    dev.uninstall();
}

fn a_plan_shows_each_address_with_its_fields_and_its_drift_and_a_loss_needs_consent(program: &str) {
    let dev = Project::new(program, PAGE);
    dev.ctl("plan").success().says("local_file.page: create").says(r#"+ local_file.page.content: "one""#);
    assert_eq!([dev.files_in("home/.local"), dev.files_in("tmp"), dev.files_in("world")].concat().len(), 0);
    dev.ctl("install").success();

    dev.configure(json!({"variables": {"text": "two"}}));
    let change = dev.ctl("plan --json").success().json()["changes"][0].take();
    assert_eq!((&change["action"], &change["destroys"]), (&json!("update"), &json!(["local_file.page"])));
    let diffs = change["diffs"].as_array().unwrap();
    assert_eq!(diffs[0]["path"], "local_file.page: replace");
    assert!(diffs.contains(&json!({"path": "local_file.page.content", "old": "one", "new": "two"})), "{change}");
    assert!(diffs.iter().any(|diff| diff["path"] == "local_file.page.id" && diff["new"] == "(known after apply)"));
    assert!(diffs.contains(&json!({"path": "output.text", "old": "one", "new": "two"})), "{change}");
    dev.ctl("install").status(2).says("destroys local_file.page");
    assert_eq!(dev.page(), "one");
    dev.ctl("install --allow-loss infra").success();
    assert_eq!(dev.page(), "two");

    std::fs::remove_file(dev.outside("world/page")).unwrap();
    dev.ctl("plan --check").status(3).says("local_file.page is missing, which is drift: create");
    dev.ctl("install").success();
    assert_eq!(dev.page(), "two");

    dev.nodes(json!({"other": {"type": "cloudify.nodes.Root"}}));
    dev.ctl("install").status(2).says("deleting `infra` destroys local_file.page");
    dev.ctl("install --yes").success();
    assert_eq!(dev.world(), [""; 0]);
}

fn secrets_are_masked_and_never_on_disk(program: &str) {
    let module = r#"
        variable "word" { sensitive = true }
        variable "plain" {}
        variable "from_file" {}
        resource "terraform_data" "kept" { input = var.word }
        resource "terraform_data" "others" { input = [var.plain, var.from_file] }
        resource "random_password" "made" {
          length  = 24
          special = false
        }
        output "copy" {
          value     = terraform_data.kept.output
          sensitive = true
        }
    "#;
    let dev = Project::new(program, &format!("{module}{}", thing("a", "")));
    dev.write("tf/terraform.tfvars", "from_file = \"in-a-file-1234\"\nplain = \"overridden\"\n");
    dev.ctl("secrets set stored stored-secret-5678").success();
    let configure = |word| dev.configure(json!({"variables": {"word": word, "plain": {"get_secret": "stored"}}}));
    configure("first-word");
    dev.ctl("plan").success().never_says("first-word").never_says("stored-secret");
    let running = dev.run_until("install", "a");
    ["first-word", "stored-secret-5678", "in-a-file-1234"].iter().for_each(|secret| dev.assert_not_on_disk(secret));
    dev.open_gate("a");
    running.wait().success().never_says("first-word");

    let properties = dev.runtime_properties("infra");
    assert_eq!(properties["outputs"]["copy"], json!({"sensitive": true, "type": "string", "value": "first-word"}));
    let others = &properties["resources"]["others"]["instances"][0]["attributes"]["input"]["value"];
    assert_eq!(*others, json!(["stored-secret-5678", "in-a-file-1234"]));
    let made = properties["resources"]["made"]["instances"][0]["attributes"]["result"].as_str().unwrap();
    dev.ctl("instances --json").success().never_says("first-word").never_says(made).says("\"string\"");
    configure("second-word");
    let shown = dev.ctl("plan").success().says("terraform_data.kept.input: (secret, changed)");
    shown.never_says("first-word").never_says("second-word");
    dev.ctl("install").success();
    dev.ctl("history 2").success().never_says("first-word").never_says("second-word");
    ["first-word", "second-word", made, "lineage"].iter().for_each(|secret| dev.assert_not_on_disk(secret));
    assert!(!dev.whole_calls().concat().contains("-word"));
    dev.uninstall();
}

fn outputs_and_resources_are_runtime_properties(program: &str) {
    let module = r#"
        module "inner" { source = "./inner" }
        resource "terraform_data" "same" { input = "outer" }
        output "list" { value = ["Grüße", 2] }
        output "token" {
          value     = "made-by-terraform"
          sensitive = true
        }
        output "hidden" {
          value     = "not-to-be-shown"
          sensitive = true
        }
    "#;
    let dev = Project::new(program, module);
    dev.write("tf/inner/main.tf", r#"resource "terraform_data" "same" { input = "inner" }"#);
    dev.write("read.sh", "echo \"$list $token\" >>$TRACE");
    let reader = json!({
        "type": "cloudify.nodes.Root",
        "relationships": [{"type": "cloudify.relationships.depends_on", "target": "infra"}],
        "interfaces": {"cloudify.interfaces.lifecycle": {"create": {"implementation": "read.sh", "inputs": {
            "list": {"get_attribute": ["infra", "outputs", "list", "value", 0]}, "token": {"get_secret": "the_token"},
        }}}},
    });
    let secrets = json!({"token": "the_token", "list": "the_list"});
    dev.nodes(json!({"infra": Project::node(json!({"store_output_secrets": secrets})), "reader": reader}));
    dev.ctl("install").success();
    assert_eq!(dev.trace(), ["Grüße made-by-terraform"]);
    assert_eq!(serde_json::from_str::<Value>(&dev.secret("the_list")).unwrap(), json!(["Grüße", 2]));

    let properties = dev.runtime_properties("infra");
    let outputs = &properties["outputs"];
    assert_eq!(
        outputs["list"],
        json!({"sensitive": false, "type": ["tuple", ["string", "number"]], "value": ["Grüße", 2]})
    );
    assert_eq!((&outputs["token"], &outputs["hidden"]["value"]), (&json!("**********"), &json!("not-to-be-shown")));
    let input = |name: &str| &properties["resources"][name]["instances"][0]["attributes"]["input"]["value"];
    assert_eq!([input("same"), input("terraform_data.same")], ["inner", "outer"]);
    assert_eq!(properties["state"], properties["resources"]);
    assert_eq!((&properties["is_drifted"], &properties["drifts"]), (&json!(false), &json!({})));
    assert_eq!(properties["executable_path"], json!(dev.outside("bin").join(program)));
    assert_eq!(properties["terraform_version"], if program == "tofu" { "1.11.5" } else { "1.15.5" });

    dev.edit("blueprint.yaml", r#""store_output_secrets""#, r#""obfuscate_sensitive": true, "store_output_secrets""#);
    dev.ctl("install").success();
    assert_eq!(dev.runtime_properties("infra")["outputs"]["hidden"], "**********");
    assert_eq!(dev.trace(), [""; 0]);
    dev.uninstall();
    assert_eq!(dev.ctl("secrets list").success().stdout.trim(), "");
}

fn a_failed_apply_keeps_what_it_made_and_the_next_install_resumes(program: &str) {
    let failing = r#"
resource "terraform_data" "z" {
  depends_on = [terraform_data.c]
  provisioner "local-exec" { command = "echo checking; test -e $WORLD/../mended" }
}"#;
    let dev = Project::new(program, &format!("{failing}{}", chain()));
    let failed = dev.ctl("install").status(1).says(&format!("`{program} apply` failed"));
    failed.says("main.tf:4: terraform_data.z: local-exec provisioner error").says("terraform_data.z: checking");
    let made = dev.files_in("world");
    assert_eq!(dev.world(), ["a", "b", "c"]);

    std::fs::write(dev.outside("mended"), "").unwrap();
    dev.ctl("plan").success().says("terraform_data.z: replace (tainted)");
    dev.configure(json!({"log_stdout": false}));
    dev.ctl("install").success().never_says("checking");
    assert_eq!(dev.files_in("world"), made);

    // A module that cannot be planned changes nothing, and does not stand in the way of a removal.
    dev.write("tf/broken.tf", "\noutput \"x\" { value = var.nowhere }");
    dev.ctl("plan").status(1).says("broken.tf:2: Reference to undeclared input variable");
    dev.ctl("install").status(1).says("broken.tf:2");
    dev.uninstall();
}

fn a_saved_plan_is_applied_without_the_files_and_a_revert_goes_back(program: &str) {
    let dev = Project::new(program, PAGE);
    dev.write(".gitignore", "*.tfvars\n");
    for text in ["one", "two"] {
        dev.write("tf/main.tf", PAGE);
        dev.write("tf/text.auto.tfvars", format!("text = \"{text}\""));
        dev.ctl("plan --out ../saved.plan").success();
        std::fs::remove_dir_all(dev.path("tf")).unwrap();
        dev.ctl("install --plan ../saved.plan").success();
        assert_eq!(dev.page(), text);
    }
    dev.ctl("plan --revert --out ../saved.plan").success().says(r#""two" -> "one""#);
    std::fs::write(dev.outside("world/page"), "by hand").unwrap();
    dev.ctl("install --plan ../saved.plan").status(2).says("the plan is stale");
    dev.ctl("revert --yes").success();
    assert_eq!(dev.page(), "one");
    dev.uninstall();
}

#[test]
fn a_module_that_reads_another_is_planned_once_that_has_run_and_a_rename_makes_nothing_anew() {
    let dev = Project::new("tofu", &format!("{ECHO}{}", thing("a", "")));
    let nodes = |name: &str, text: &str| {
        let mut second =
            Project::node(json!({"variables": {"text": {"get_attribute": [name, "outputs", "text", "value"]}}}));
        second["relationships"] = json!([{"type": "cloudify.relationships.depends_on", "target": name}]);
        dev.nodes(json!({name: Project::node(json!({"variables": {"text": text}})), "infra": second}));
    };
    nodes("first", "one");
    dev.ctl("install").success();
    let made = dev.files_in("world");
    nodes("first", "two");
    dev.calls();
    dev.ctl("plan").success().says("if values known after `first` differ");
    assert_eq!(dev.calls(), ["plan", "show"]);
    dev.ctl("install").success();
    assert_eq!(dev.output("text"), "two");

    nodes("renamed", "two");
    dev.ctl("install").success();
    assert_eq!((dev.world().len(), dev.files_in("world")), (2, made));
    dev.ctl("plan --check").success();
    dev.uninstall();
}

#[test]
fn later_rounds_of_a_watch_start_terraform_only_for_a_module_that_has_changed() {
    let dev = Project::new("tofu", ECHO);
    dev.write("other.sh", "echo 1 >>$TRACE");
    let other =
        json!({"type": "cloudify.nodes.Root", "interfaces": {"cloudify.interfaces.lifecycle": {"create": "other.sh"}}});
    dev.nodes(json!({"infra": Project::node(json!({})), "other": other}));
    let mut watching = dev.spawn("dev");
    watching.wait_for("Watching", 1);
    dev.calls();
    dev.write("other.sh", "echo 2 >>$TRACE");
    watching.wait_for("Watching", 2);
    assert_eq!((dev.trace(), dev.calls()), (vec!["1".into(), "2".into()], vec![]));

    dev.write("tf/broken.tf", "resource {");
    watching.wait_for("broken.tf", 2);
    std::fs::remove_file(dev.path("tf/broken.tf")).unwrap();
    dev.edit("tf/main.tf", "\"one\"", "\"two\"");
    eventually("the save is applied", || dev.output("text") == "two");
}

#[test]
fn the_folder_keeps_its_path_and_what_the_module_wrote_and_is_made_again_when_lost() {
    let module = r#"
        resource "terraform_data" "place" {
          input = path.cwd
          provisioner "local-exec" { command = "touch written" }
        }
        output "place" { value = path.cwd }
    "#;
    let mut dev = Project::new("terraform", module);
    dev.write("tf/old.tf", r#"output "old" { value = 1 }"#);
    // These are the user's own, for the user's own commands.
    dev.write("tf/.terraform/providers/large", "not a provider");
    dev.set("TF_CLI_ARGS_plan", "-destroy");
    dev.set("TF_WORKSPACE", "mine");
    dev.set("TF_HTTP_LOCK_ADDRESS", "http://127.0.0.1:1/lock");
    dev.ctl("install").success();
    let place = std::path::PathBuf::from(dev.output("place").as_str().unwrap());
    std::fs::remove_file(dev.path("tf/old.tf")).unwrap();
    dev.ctl("install").success();
    assert_eq!(
        ["written", "old.tf", ".terraform/providers/large"].map(|name| place.join(name).exists()),
        [true, false, false]
    );
    assert_eq!(dev.output("old"), Value::Null);

    std::fs::remove_dir_all(dev.outside("home/.local/share")).unwrap();
    dev.ctl("plan --check").success();
    // An uninstall runs what was installed, whatever the folder holds by then.
    std::fs::rename(dev.path("tf/main.tf"), dev.path("tf/renamed.tf")).unwrap();
    dev.uninstall();
}

#[test]
fn several_modules_share_one_cache_of_providers_which_may_be_deleted() {
    let dev = Project::new("terraform", r#"resource "random_id" "one" { byte_length = 4 }"#);
    let mut node = Project::node(json!({}));
    node["capabilities"] = json!({"scalable": {"properties": {"default_instances": 5}}});
    dev.nodes(json!({"infra": node}));
    dev.ctl("install").success().says("5 created");
    let large = |folder| dev.files_in(folder).iter().filter(|file| file.metadata().unwrap().len() > 1 << 20).count();
    assert_eq!(large("home/.local/share"), 0);
    dev.calls();
    std::fs::remove_dir_all(dev.outside("home/.cache")).unwrap();
    dev.ctl("plan --check").success();
    dev.uninstall();
}
