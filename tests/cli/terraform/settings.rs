//! What a Module's properties give Terraform, and what ctl refuses.

use serde_json::json;

use super::project::{ECHO, PAGE, Project, thing};

on_both_programs!(
    variables_of_every_kind_and_the_environment_reach_the_module,
    providers_are_generated_and_pinned,
    flags_go_to_the_commands_that_take_them
);

fn variables_of_every_kind_and_the_environment_reach_the_module(program: &str) {
    let module = r#"
        variable "any" {}
        variable "first" {}
        variable "second" {}
        variable "with-dash" {}
        variable "converted" { type = object({ text = string, numbers = set(number), unset = optional(bool) }) }
        variable "fleeting" { ephemeral = true }
        resource "terraform_data" "look" {
          provisioner "local-exec" { command = "echo $SWITCH $NUMBER $TOKEN >>$TRACE" }
          provisioner "local-exec" {
            when    = destroy
            command = "echo $REGION $TOKEN >>$TRACE"
          }
        }
        output "all" { value = [var.any, var.first, var.second] }
    "#;
    let dev = Project::new(program, module);
    dev.write("tf/env/prod.tfvars", "first = \"file\"\nsecond = \"file\"\n");
    dev.ctl("secrets set token first-token").success();
    let any = json!({"text": "a \"b\" ${c} %{d} \n 世界", "list": [1, 2.5, true], "nothing": null});
    dev.configure(json!({
        "tfvars": "env/prod.tfvars",
        "variables": {"any": any, "second": "node", "undeclared": 1, "converted": {"text": 1, "numbers": ["2"]}, "fleeting": "x"},
        "environment_variables": {"TF_VAR_with-dash": "x", "SWITCH": true, "NUMBER": 3, "REGION": "north", "TOKEN": {"get_secret": "token"}},
    }));
    dev.ctl("install").success().says("undeclared");
    assert_eq!(dev.output("all"), json!([any, "file", "node"]));
    assert_eq!(dev.trace(), ["true 3 first-token"]);

    // A removal has the settings that it was installed with, and the newest credentials.
    dev.ctl("secrets set token second-token").success();
    dev.ctl("plan --check").success();
    dev.edit("blueprint.yaml", "north", "south");
    dev.uninstall();
    assert_eq!(dev.trace(), ["north second-token"]);
}

fn providers_are_generated_and_pinned(program: &str) {
    let module = r#"
        resource "random_id" "one" {
          provider    = random.second
          byte_length = 4
        }
    "#;
    let mut dev = Project::new(program, module);
    dev.write("tf/provider.tf", "this file is replaced");
    dev.write("tf/versions.tf", "so is this");
    let configure = |dev: &Project, version: &str, upgrades: bool| {
        let mut node = Project::node(json!({
            "provider": {"providers": [{"name": "random", "options": {}}, {"name": "random", "options": {"alias": "second"}}]},
            "required_providers": {"required_providers": {"random": {"source": "hashicorp/random", "version": version}}},
        }));
        node["properties"]["provider_upgrade"] = json!(upgrades);
        dev.nodes(json!({"infra": node}));
    };
    // A mirror of the test's own has the one program under as many versions as it likes.
    let (mirror, real) = (dev.outside("mirror"), crate::support::lab("LAB_TERRAFORM_PROVIDERS"));
    let publish = |version: &str| {
        for registry in ["registry.terraform.io", "registry.opentofu.org"] {
            let folder = mirror.join(format!("{registry}/hashicorp/random/{version}/linux_amd64"));
            std::fs::create_dir_all(&folder).unwrap();
            let real = format!("{real}/{registry}/hashicorp/random/3.9.0/linux_amd64/terraform-provider-random_v3.9.0");
            crate::support::write_program(
                &folder.join("terraform-provider-random"),
                &format!("#!/bin/sh\necho {version} >>$TRACE\nexec {real}\n"),
            );
        }
    };
    dev.write("../mirror.tfrc", format!("provider_installation {{\n filesystem_mirror {{ path = {mirror:?} }}\n}}"));
    let config = dev.outside("mirror.tfrc");
    dev.set("TF_CLI_CONFIG_FILE", config);
    let version_after = |command: &str| {
        dev.trace();
        dev.ctl(command).success();
        dev.trace().pop().unwrap()
    };
    publish("3.9.0");
    configure(&dev, ">= 3", false);
    assert_eq!(version_after("install"), "3.9.0");

    publish("3.9.1");
    std::fs::remove_dir_all(dev.outside("home/.local/share")).unwrap();
    assert_eq!(version_after("install"), "3.9.0");
    assert_eq!(version_after("plan --refresh"), "3.9.1");
    assert_eq!(version_after("plan --check"), "3.9.0");
    assert_eq!(version_after("install --refresh"), "3.9.1");
    assert_eq!(version_after("plan --check"), "3.9.1");
    publish("3.9.2");
    configure(&dev, ">= 3.9.2", false);
    assert_eq!(version_after("install"), "3.9.2");
    publish("3.9.3");
    configure(&dev, ">= 3.9.2", true);
    assert_eq!(version_after("install"), "3.9.3");
    dev.uninstall();
}

fn flags_go_to_the_commands_that_take_them(program: &str) {
    let dev = Project::new(program, &[thing("a", ""), thing("b", "")].concat());
    dev.configure(json!({"flags_override": [{"target": "terraform_data.a"}, {"parallelism": 1}, {"lock_timeout": "5s"}, "upgrade", "no_color"]}));
    dev.ctl("install").success();
    assert_eq!(dev.world(), ["a"]);
    let calls = dev.whole_calls();
    let has = |command: &str, flag: &str| {
        calls.iter().any(|line| line.split(' ').nth(1) == Some(command) && line.contains(flag))
    };
    assert!(has("init", "-upgrade") && has("plan", "-lock-timeout=5s") && has("apply", "-parallelism=1"), "{calls:?}");
    assert!(!has("apply", "-target") && !has("plan", "-upgrade"), "{calls:?}");
    dev.uninstall();
}

#[test]
fn a_secret_in_a_provider_is_not_read_as_a_template_and_other_text_is() {
    let dev = Project::new("tofu", &format!("{ECHO}\nresource \"random_id\" \"one\" {{ byte_length = 4 }}"));
    dev.ctl("secrets set odd pass${word}%{x}").success();
    // None of the lab's providers has a setting, so the file itself must tell.
    let with =
        |value| dev.configure(json!({"provider": {"providers": [{"name": "random", "options": {"count_of": value}}]}}));
    with(json!({"get_secret": "odd"}));
    crate::support::write_program(
        &dev.outside("bin/tofu"),
        &format!(
            "#!/bin/sh\n[ $1 != init ] || cat provider.tf.json >>$TRACE\nexec {} \"$@\"",
            super::project::real("tofu")
        ),
    );
    dev.ctl("install").status(1).never_says("pass${word}");
    assert!(dev.trace()[0].contains(r#""count_of":"pass$${word}%%{x}""#));
    dev.assert_not_on_disk("pass$");
    with(json!("${var.text}"));
    dev.ctl("install").status(1);
    assert!(dev.trace()[0].contains(r#""count_of":"${var.text}""#));
}

#[test]
fn what_is_not_supported_is_refused_by_name_before_anything_runs() {
    let dev = Project::new("tofu", PAGE);
    dev.write("first.sh", "echo ran >>$TRACE");
    let first =
        json!({"type": "cloudify.nodes.Root", "interfaces": {"cloudify.interfaces.lifecycle": {"create": "first.sh"}}});
    let refuses = |mut node: serde_json::Value, said: &str| {
        node["relationships"] = json!([{"type": "cloudify.relationships.depends_on", "target": "first"}]);
        dev.nodes(json!({"first": first, "infra": node}));
        dev.ctl("install").status(2).says(said);
        assert_eq!((dev.trace(), dev.world()), (vec![], vec![]));
    };
    for tool in ["tflint", "tfsec", "infracost", "terratag", "opa"] {
        let mut node = Project::node(json!({}));
        node["properties"][format!("{tool}_config")] = json!({"enable": true});
        refuses(node, &format!("ctl does not support `{tool}_config.enable`"));
    }
    for flag in ["state", "state_out", "backup", "out", "json", "chdir", "destroy"] {
        refuses(
            Project::node(json!({"flags_override": [{flag: "x"}]})),
            &format!("`{}` in `flags_override`", flag.replace('_', "-")),
        );
    }
    let mut linted = Project::node(json!({}));
    linted["interfaces"] = json!({"cloudify.interfaces.lifecycle": {"poststart": "tf.cloudify_tf.tasks.tflint"}});
    refuses(linted, "does not support the implementation `tf.cloudify_tf.tasks.tflint`");
    let plugins = json!({"resource_config": {"plugins": {"registry/x": "https://example.com/x.zip"}}});
    refuses(json!({"type": "cloudify.nodes.terraform", "properties": plugins}), "provider_installation");
    refuses(Project::node(json!({"source": {"location": "nowhere"}})), "there is no file `nowhere`");
    refuses(Project::node(json!({"source_path": "elsewhere"})), "no `.tf` file in `elsewhere`");
    refuses(Project::node(json!({"tfvars": "lost.tfvars"})), "no file `lost.tfvars`");
    dev.write("tf/terraform.tfstate", "{}");
    refuses(Project::node(json!({})), "has a `terraform.tfstate`");
    dev.ctl("validate").status(2).says("has a `terraform.tfstate`");

    std::fs::remove_file(dev.path("tf/terraform.tfstate")).unwrap();
    dev.ctl("install").success();
    dev.ctl("run-workflow run_infracost").status(2).says("does not support the workflow `run_infracost`");
    for operation in ["tflint", "tfsec", "terratag", "infracost", "opa"] {
        dev.execute(&["infra"], &format!("terraform.{operation}"), json!({}))
            .status(2)
            .says("does not support the implementation");
    }
}
