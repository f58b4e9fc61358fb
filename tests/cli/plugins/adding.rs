//! `ctl plugins`, and blueprints that import what it has added.

use serde_json::json;

use super::{DECLARATION, PROBE, node, offline};
use crate::state::{Engine, Place};
use crate::support::{Sandbox, Server, eventually, hide_programs, lab, sorted};

const THING: &str =
    "node_templates: { web: { type: probe.Thing, properties: { name: one, client_config: { password: old } } } }";

/// The plugin's source is in `../probe`.
fn importing(import: &str) -> Sandbox {
    let mut dev = Sandbox::with_blueprint(&format!("- {import}\n{THING}"));
    offline(&mut dev);
    dev.copy(PROBE, "../probe");
    dev
}

fn python(dev: &Sandbox, arguments: &[&str]) {
    assert!(dev.program(lab("LAB_PYTHON")).args(arguments).output().unwrap().status.success(), "{arguments:?}");
}

fn add_second_version(dev: &Sandbox) {
    dev.edit("../probe/setup.py", "\"1.0\"", "\"1.10\"");
    dev.edit("../probe/probe_plugin/__init__.py", "\"first\"", "\"second\"");
    dev.ctl("plugins add ../probe").success().says("Added probe-plugin 1.10");
}

#[test]
fn a_missing_plugin_or_type_gets_the_line_that_adds_it() {
    let dev = importing("plugin:probe-plugin");
    dev.ctl("install").status(2).says("add `probe-plugin` with `ctl plugins add SOURCE`");
    dev.ctl("plugins add probe-plugin").status(2).says("only with a version");
    let aws = "`ctl plugins add https://github.com/cloudify-cosmo/cloudify-aws-plugin/archive/3.2.4.zip --with 'pycryptodome>=3.20'`";
    dev.blueprint("- plugin:cloudify-aws-plugin\nnode_templates: { db: { type: cloudify.nodes.aws.rds.Instance } }");
    dev.ctl("validate").status(2).says(aws).never_says("did you mean");
    dev.edit("blueprint.yaml", "rds.Instance", "ec2.Vcp");
    dev.ctl("validate").status(2).says("did you mean");
    dev.edit("blueprint.yaml", "ec2.Vcp", "ec2.Vpc, properties: { resource_config: { CidrBlock: 10.0.0.0/16 } }");
    dev.ctl("plan --bridge cloudify-aws-plugin").status(2).says(aws);
    dev.ctl("plan --bridge azure").status(2).says("the blueprint has no such plugin");
    dev.blueprint(
        "plugins: { own: { executor: central_deployment_agent, package_name: cloudify-docker-plugin, package_version: 2.0.3 } }
node_templates: { web: { type: cloudify.nodes.Root, interfaces: { cloudify.interfaces.lifecycle: { create: own.tasks.run } } } }",
    );
    dev.ctl("install").status(2).says("cloudify-docker-plugin/archive/2.0.3.zip");
}

#[test]
fn a_deployment_keeps_its_version_asks_before_a_loss_and_takes_a_rotated_key() {
    let dev = importing("plugin:probe-plugin?version= >=1.0: { greeting: hello }");
    dev.ctl("plugins add ../probe").success().says("1 of 2 tasks cannot be imported");
    dev.ctl("validate").success();
    dev.ctl("plan").success().says("probe-plugin 1.0");
    dev.ctl("install").success();
    add_second_version(&dev);
    dev.ctl("install -d other").success();
    assert_eq!(dev.trace(), ["create one first", "create one second"]);

    dev.edit("blueprint.yaml", "password: old", "password: new");
    assert_eq!(dev.plan(""), [""; 0]);
    dev.edit("blueprint.yaml", "name: one", "name: two");
    dev.ctl("install").status(2).says("whatever its plugin made for it");
    dev.ctl("install --yes").success();
    assert_eq!(dev.trace(), ["delete one first", "create two first"]);
    let listed = dev.ctl("plugins list --json").success().json();
    assert_eq!([&listed[0]["deployments"], &listed[1]["deployments"]], [&json!(["app"]), &json!(["other"])]);
    dev.ctl("plugins remove probe-plugin==1.0").status(2).says("is used by `app`");

    dev.ctl("install --refresh").success();
    let code = "trace(EDITION, ctx.plugin.properties, ctx.node.properties['client_config'])";
    dev.ctl_with(&[
        "run-workflow",
        "execute_operation",
        "-d",
        "app",
        "-p",
        &json!({"operation": "create", "operation_kwargs": {"code": code}, "allow_kwargs_override": true}).to_string(),
    ])
    .success();
    assert_eq!(dev.trace(), ["second {'greeting': {'value': 'hello'}} {'password': 'new'}"]);
    dev.edit("blueprint.yaml", ">=1.0", ">=2");
    dev.ctl("plan").status(2).says("asks for version >=2");
    dev.ctl("uninstall -d app").success();
    dev.ctl("plugins remove probe_plugin==1.0").success();
    dev.ctl("plugins remove probe-plugin==1.0").status(2).says("has not been added");
}

#[test]
fn each_kind_of_source_is_added() {
    let mut dev = importing("plugin:probe-plugin");
    python(&dev, &["-m", "pip", "wheel", "--no-deps", "-w", "../wagon/probe/wheels", "../probe"]);
    dev.write("../wagon/probe/package.json", r#"{"package_name": "probe-plugin"}"#);
    python(&dev, &["-m", "zipfile", "-c", "../probe.wgn", "../wagon/probe"]);
    python(&dev, &["-m", "zipfile", "-c", "../probe.zip", "../probe"]);
    python(&dev, &["-c", "import shutil; shutil.make_archive('../probe', 'gztar', '..', 'probe')"]);
    let server = Server::of_folder(dev.outside(""));
    dev.set("PIP_FIND_LINKS", format!("{} {}", lab("LAB_WHEELS"), dev.outside("wagon/probe/wheels").display()));
    let yaml = "--yaml ../probe/plugin.yaml";
    for source in [
        format!("{}/probe.zip", server.url),
        "../probe.tar.gz".into(),
        format!("../wagon/probe/wheels/probe_plugin-1.0-py3-none-any.whl {yaml}"),
        format!("../probe.wgn --yaml {}/probe/plugin.yaml", server.url),
        format!("probe-plugin==1.0 {yaml}"),
    ] {
        for command in [&format!("plugins add {source}"), "install", "uninstall", "plugins remove probe-plugin"] {
            dev.ctl(command).success();
        }
        assert_eq!(dev.trace(), ["create one first", "delete one first"], "{source}");
    }
    dev.ctl("plugins add probe-plugin==1.0").success().says("it has no `plugin.yaml`");
    dev.ctl("plugins add blueprint.yaml").status(2).says("is no Python package");
}

#[test]
fn the_definitions_are_those_of_the_blueprints_version_and_only_add_to_built_in_ones() {
    let dev = importing("plugin:cloudify-utilities-plugin");
    dev.edit("../probe/setup.py", "probe-plugin", "cloudify-utilities-plugin");
    for (file, edition) in [("plugin.yaml", "plain"), ("plugin_1_4.yaml", "newer")] {
        let own =
            format!("{{ derived_from: cloudify.nodes.Root, properties: {{ edition: {{ default: {edition} }} }} }}");
        let types = ["probe.Thing", "cloudify.nodes.ftp", "cloudify.nodes.CloudInit.CloudConfig"]
            .map(|name| format!("{name}: {own}"));
        // As in the official `plugin.yaml`, which is the one for `cloudify_dsl_1_3`.
        let workflows =
            "workflows: { tidy: { mapping: probe.probe_plugin.run, availability_rules: { available: true } } }";
        dev.write(
            format!("../probe/{file}"),
            format!("node_types: {{ {} }}\n{workflows}\n{DECLARATION}", types.join(", ")),
        );
    }
    dev.write("../probe/plugin_1_5.yaml", "a: b: c");
    dev.ctl("plugins add ../probe --yaml ../probe/plugin_1_5.yaml").status(2).says("cannot read `plugin_1_5.yaml`");
    dev.ctl("plugins add ../probe").success().says("it is left out");
    dev.blueprint(
        "- plugin:cloudify-utilities-plugin
node_templates: { a: { type: probe.Thing }, b: { type: cloudify.nodes.ftp }, c: { type: cloudify.nodes.CloudInit.CloudConfig } }",
    );
    let editions = || {
        let shown = dev.ctl("inspect").success().stdout;
        ["\"newer\"", "\"plain\""].map(|edition| shown.matches(edition).count())
    };
    assert_eq!(editions(), [2, 0]);
    dev.edit("blueprint.yaml", "dsl_1_5", "dsl_1_3");
    assert_eq!(editions(), [0, 2]);
}

/// With pip, where the other tests have uv.
#[test]
fn a_lock_or_a_store_is_enough_for_another_machine_even_after_a_killed_build() {
    let dev = importing("plugin:probe-plugin");
    dev.copy(PROBE, "probe");
    dev.ctl("plugins add probe").success();
    dev.ctl("plugins lock").success();
    dev.ctl("install").success();
    dev.ctl("install -d other").success();

    let mut clone = importing("plugin:probe-plugin");
    clone.copy(PROBE, "probe");
    clone.write("ctl-plugins.lock", dev.read("ctl-plugins.lock"));
    clone.ctl("plugins add --from ctl-plugins.lock").success();
    clone.ctl("plugins lock again.lock").success();
    assert_eq!(clone.read("again.lock"), dev.read("ctl-plugins.lock"));
    clone.edit("probe/setup.py", "1.0", "1.1");
    clone.ctl("plugins add --from ctl-plugins.lock").status(2).says("not those that were locked");

    for (name, folder) in [("XDG_STATE_HOME", "home/.local/state"), ("XDG_CONFIG_HOME", "home/.config")] {
        clone.set(name, dev.outside(folder));
    }
    clone.set("XDG_CACHE_HOME", clone.outside("cache"));
    hide_programs(&mut clone, &["uv"]);
    std::fs::remove_dir_all(dev.path("probe")).unwrap();
    let killed = clone.spawn("uninstall -d app");
    eventually("the build has begun", || clone.files_in("cache").iter().any(|file| file.ends_with("pyvenv.cfg")));
    killed.kill();
    let both = ["app", "other"].map(|id| clone.spawn(&format!("uninstall -d {id}")));
    let builds: usize =
        both.map(|one| one.wait().success().stderr.matches("installing Python libraries").count()).iter().sum();
    assert_eq!((builds, clone.trace()), (1, vec!["delete one first".into(); 2]));
}

#[test]
fn a_blueprints_own_plugin_may_be_an_archive_or_lie_in_another() {
    let dev = importing("plugin:probe-plugin");
    python(&dev, &["-m", "zipfile", "-c", "../probe.zip", "../probe"]);
    let server = Server::of_folder(dev.outside(""));
    let central = "executor: central_deployment_agent";
    let own = format!("probe: {{ {central}, source: '{}/probe.zip', install_arguments: --no-compile }}", server.url);
    let guest = node("guest", "trace('guest')", "").replace("probe.probe_plugin", "inner.probe_plugin");
    let nodes = format!("{}{guest}", node("web", "trace('web')", ""));
    dev.blueprint(&format!("plugins: {{ {own}, inner: {{ {central}, install: false }} }}\nnode_templates:\n{nodes}"));
    dev.ctl("install").success();
    assert_eq!(sorted(dev.trace()), ["guest", "web"]);
    drop(server);
    dev.ctl("run-workflow execute_operation -p operation=create").success();
    assert_eq!(sorted(dev.trace()), ["guest", "web"]);
}

#[test]
fn a_plugin_moves_with_its_store_to_postgres_and_a_saved_plan_runs_it() {
    let dev = importing("plugin:probe-plugin");
    dev.ctl("plugins add ../probe").success();
    dev.ctl("plan --out ../saved.plan").success();
    dev.ctl("install --plan ../saved.plan").success();
    dev.ctl("state rekey").success();
    dev.ctl("state export ../all.json").success();
    let (key, place) = (dev.outside("home/.config/ctl/key"), Place::new(Engine::Postgres));
    let dev = place.shared_with(dev);
    dev.ctl(&format!("state import ../all.json --key-file {}", key.display())).success();
    dev.ctl("plugins remove probe-plugin").status(2);
    dev.ctl("uninstall").success();
    assert_eq!(dev.trace(), ["create one first", "delete one first"]);
}
