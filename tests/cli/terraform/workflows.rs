//! The plugin's workflows and checks, and `ctl terraform`.

use serde_json::{Value, json};

use super::project::{ECHO, PAGE, Project, thing};
use super::sources::zip;
use crate::support::{Ran, Server};

on_both_programs!(
    a_reload_merges_its_parameters_and_stands_until_the_blueprint_changes,
    a_plan_is_stored_only_tried_and_guards_the_next_reload,
    drift_is_found_by_the_checks_and_a_refresh_and_mended_by_heal,
    a_resource_is_imported_and_a_command_of_ones_own_runs_on_the_state,
);

fn run(dev: &Project, workflow: &str, parameters: Value) -> Ran {
    dev.ctl_with(&["run-workflow", workflow, "-p", &parameters.to_string()])
}

fn a_reload_merges_its_parameters_and_stands_until_the_blueprint_changes(program: &str) {
    let module = |name: &str| {
        format!(
            "variable \"x\" {{}}\nvariable \"y\" {{}}\noutput \"all\" {{ value = \"{name} ${{var.x}} ${{var.y}}\" }}{}",
            thing("a", "")
        )
    };
    let dev = Project::new(program, &module("own"));
    let configure = |y: u8| {
        let node = Project::node(json!({"variables": {"x": 1, "y": y}}));
        dev.nodes(json!({"infra": node, "other": Project::node(json!({"source": {"location": "echo"}}))}));
    };
    dev.write("echo/main.tf", ECHO);
    configure(1);
    dev.ctl("install").success();
    let reload = |mut parameters: Value| {
        parameters["node_ids"] = json!(["infra"]);
        run(&dev, "reload_terraform_template", parameters).success();
        dev.output("all")
    };
    assert_eq!(reload(json!({"variables": {"x": 2}})), "own 2 1");
    dev.write("../served/new.zip", zip(&[("top/sub/main.tf", module("new").as_bytes())]));
    let server = Server::of_folder(dev.outside("served"));
    let source = json!({"location": format!("{}/new.zip", server.url), "source_path": "sub"});
    assert_eq!(reload(json!({"source": source.to_string(), "force": true})), "new 2 1");
    drop(server);
    dev.ctl("plan --check").success();

    let made = dev.files_in("world");
    assert_eq!(reload(json!({"destroy_previous": true, "variables": {"y": 3}})), "new 2 3");
    assert!(dev.world() == ["a"] && dev.files_in("world") != made);
    configure(2);
    dev.ctl("install").success();
    assert_eq!(dev.output("all"), "own 1 2");
    run(&dev, "reload_terraform_template", json!({"node_ids": ["nobody"]})).says("nobody").never_says("panicked");
    dev.uninstall();
}

fn a_plan_is_stored_only_tried_and_guards_the_next_reload(program: &str) {
    let dev = Project::new(program, PAGE);
    dev.ctl("install").success();
    let with = |text: &str| json!({"variables": {"text": text}});
    run(&dev, "terraform_plan", with("Grüße")).success().says("local_file.page must be replaced");
    let properties = dev.runtime_properties("infra");
    assert_eq!(properties["plan"]["resource_changes"][0]["change"]["after"]["content"], "Grüße");
    assert!(properties["plain_text_plan"].as_str().unwrap().contains("Grüße"));
    assert_eq!(
        (&properties["is_drifted"], &properties["drifts"]["page"]["actions"]),
        (&json!(true), &json!(["delete", "create"]))
    );
    dev.ctl("plan --check").success();

    let reload = |parameters: Value| {
        dev.ctl_with(&["run-workflow", "reload_terraform_template", "--yes", "-p", &parameters.to_string()])
    };
    reload(with("other")).status(1).says("force=true");
    run(&dev, "reload_terraform_template", with("Grüße")).status(1).says("would destroy local_file.page");
    assert_eq!(dev.page(), "one");
    reload(with("Grüße")).success();
    reload(with("other")).success();
    assert_eq!(dev.page(), "other");
    dev.uninstall();
}

#[test]
fn a_node_whose_configure_only_plans_makes_nothing() {
    let dev = Project::new("tofu", &thing("a", ""));
    let mut node = Project::node(json!({}));
    node["interfaces"] = json!({"cloudify.interfaces.lifecycle": {"configure": "tf.cloudify_tf.tasks.plan"}});
    dev.nodes(json!({"infra": node}));
    dev.ctl("install").success();
    assert_eq!(
        (dev.world(), &dev.runtime_properties("infra")["plan"]["resource_changes"][0]["address"]),
        (vec![], &json!("terraform_data.a"))
    );
    dev.calls();
    dev.uninstall();
    assert_eq!(dev.calls(), [""; 0]);
}

fn drift_is_found_by_the_checks_and_a_refresh_and_mended_by_heal(program: &str) {
    let dev = Project::new(program, PAGE);
    dev.ctl("install").success();
    dev.ctl("run-workflow check_drift").success();
    dev.ctl("run-workflow check_status").success();
    std::fs::remove_file(dev.outside("world/page")).unwrap();
    dev.ctl("run-workflow check_drift").status(3).says("local_file.page");
    dev.ctl("run-workflow check_status").status(1).says("the module lacks local_file.page");
    let properties = dev.runtime_properties("infra");
    assert!(properties["is_drifted"] == false && properties["resources"]["page"].is_object());

    dev.ctl("run-workflow refresh_terraform_resources").success();
    let properties = dev.runtime_properties("infra");
    assert_eq!(
        (&properties["is_drifted"], &properties["drifts"]["page"]["actions"]),
        (&json!(true), &json!(["create"]))
    );
    assert_eq!(properties["resources"], json!({}));
    dev.ctl("run-workflow heal").success();
    assert_eq!(dev.page(), "one");
    dev.ctl("run-workflow pull").success();
    assert_eq!(dev.runtime_properties("infra")["is_drifted"], false);
    dev.uninstall();
}

fn a_resource_is_imported_and_a_command_of_ones_own_runs_on_the_state(program: &str) {
    let dev = Project::new(program, &format!("{ECHO}resource \"random_id\" \"one\" {{ byte_length = 4 }}"));
    dev.configure(json!({"variables": {"text": "given"}}));
    dev.ctl("install").success();
    let id = || dev.runtime_properties("infra")["resources"]["one"]["instances"][0]["attributes"]["id"].clone();
    let first = id();
    assert_eq!(dev.ctl_with_stdin("terraform infra -- console", "var.text\n").success().stdout.trim(), "\"given\"");
    dev.ctl("terraform infra -- plan -detailed-exitcode").success();
    dev.ctl("terraform infra -- state rm random_id.one").success().says("Removed random_id.one");
    dev.ctl("terraform infra -- plan -detailed-exitcode").status(2);
    dev.ctl("terraform nobody -- state list").status(2);
    assert_eq!(id(), Value::Null);
    dev.assert_not_on_disk("lineage");

    run(&dev, "import_terraform_resource", json!({"resource_address": "random_id.nowhere", "resource_id": first}))
        .status(1)
        .says("random_id.nowhere");
    run(&dev, "import_terraform_resource", json!({"resource_address": "random_id.one", "resource_id": first}))
        .success();
    assert_eq!(id(), first);
    dev.ctl("plan --check").success();
    dev.uninstall();
}
