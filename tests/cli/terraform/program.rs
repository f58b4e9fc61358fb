//! Which program runs, and its download.

use serde_json::{Value, json};

use super::project::{ECHO, Project, provide, real};
use super::sources::zip;
use crate::support::{Server, write_program};

const STOCK: &str = "https://releases.hashicorp.com/terraform";

/// A node for the program, and a Module that is related to it in the older spelling.
fn related(dev: &Project, properties: Value) {
    let mut module = Project::node(json!({}));
    module["relationships"] = json!([{"type": "cloudify.terraform.relationships.run_on_host", "target": "program"}]);
    dev.nodes(json!({"program": {"type": "cloudify.nodes.terraform", "properties": properties}, "infra": module}));
}

/// A release whose program notes its version, and runs the lab's Terraform.
fn publish(dev: &Project, version: &str) {
    let archive = zip(&[(
        "terraform",
        format!("#!/bin/sh\necho {version} >>$TRACE\nexec {} \"$@\"\n", real("terraform")).as_bytes(),
    )]);
    let name =
        format!("terraform_{version}_linux_{}.zip", if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" });
    let sums = format!(
        "{}  terraform_{version}_darwin_arm64.zip\n{}  {name}\n",
        "0".repeat(64),
        ctl::state::Digest::of(&archive)
    );
    dev.write(format!("../served/{version}/{name}"), archive);
    dev.write(format!("../served/{version}/terraform_{version}_SHA256SUMS"), sums);
}

fn source(version: &str) -> Value {
    json!({"resource_config": {"installation_source": format!("{STOCK}/{version}/terraform_{version}_darwin_arm64.zip")}})
}

#[test]
fn executable_path_comes_first_and_is_never_removed() {
    let dev = Project::new("terraform", ECHO);
    let own = dev.outside("own/tofu");
    write_program(&own, &format!("#!/bin/sh\nexec {} \"$@\"\n", real("tofu")));
    related(&dev, json!({"terraform_config": {"executable_path": own}}));
    dev.ctl("install").success().says(&format!("using OpenTofu 1.11.5 at {}", own.display()));
    assert_eq!(dev.calls(), [""; 0]);
    ["program", "infra"]
        .iter()
        .for_each(|node| assert_eq!(dev.runtime_properties(node)["executable_path"], json!(own)));
    dev.uninstall();
    assert!(own.exists());
}

#[test]
fn on_path_the_last_one_is_preferred_and_then_the_one_that_the_source_names() {
    let mut dev = Project::new("tofu", ECHO);
    related(&dev, source("0.14.3"));
    dev.ctl("install").success();
    provide(&mut dev, "terraform");
    dev.calls();
    dev.ctl("plan --check").success();
    assert!(dev.whole_calls().iter().all(|line| line.starts_with("tofu")));
    dev.ctl("install -d second").success().says("using Terraform 1.15.5");

    // OpenTofu takes Terraform's state over.
    std::fs::remove_file(dev.outside("bin/terraform")).unwrap();
    dev.ctl("plan --check -d second").success();
    dev.ctl("uninstall -d second").success();
}

#[test]
fn with_none_on_path_the_release_is_downloaded_for_this_machine_checked_and_cached() {
    let dev = Project::without_program(ECHO);
    ["1.5.7", "1.6.0"].iter().for_each(|version| publish(&dev, version));
    let server = Server::of_folder(dev.outside("served"));
    let ctl = |line: &str| dev.ctl(&format!("{line} --map {STOCK}={}", server.url));
    related(&dev, source("1.9.9"));
    ctl("install").status(2).says("cannot take Terraform from").says("404");
    related(&dev, json!({"resource_config": {"use_existing_resource": true}}));
    ctl("install").status(2).says("there is no `terraform` or `tofu` 1.0 or later on PATH");

    related(&dev, source("0.14.3"));
    let sums = dev.read("../served/1.5.7/terraform_1.5.7_SHA256SUMS");
    dev.write("../served/1.5.7/terraform_1.5.7_SHA256SUMS", sums.replace("darwin_arm64", "linux_amd64"));
    ctl("install").status(2).says("but 0000");
    assert_eq!(dev.trace(), [""; 0]);
    publish(&dev, "1.5.7");
    ctl("install").success().says("Terraform 0.14.3 cannot print its plan as JSON, so 1.5.7 runs instead");
    assert_eq!(dev.trace().last().unwrap(), "1.5.7");

    ctl(&format!(
        "run-workflow update_terraform_binary -p installation_source={STOCK}/7.0.0/terraform_7.0.0_linux_amd64.zip"
    ))
    .status(1);
    ctl(&format!(
        "run-workflow update_terraform_binary -p installation_source={STOCK}/1.6.0/terraform_1.6.0_linux_amd64.zip"
    ))
    .success();
    std::fs::remove_dir_all(dev.outside("served")).unwrap();
    ctl("plan --check").success();
    assert_eq!(dev.trace().last().unwrap(), "1.6.0");
    ctl("uninstall").success();
}

#[test]
fn a_source_of_the_users_own_beats_path() {
    let dev = Project::new("tofu", ECHO);
    publish(&dev, "1.6.0");
    let server = Server::of_folder(dev.outside("served"));
    related(
        &dev,
        json!({"resource_config": {"installation_source": format!("{}/1.6.0/terraform_1.6.0_linux_amd64.zip", server.url)}}),
    );
    dev.ctl("install").success();
    assert_eq!((dev.calls(), dev.trace().pop()), (vec![], Some("1.6.0".into())));
}
