//! `protect`, and consent for one node.

use std::io::Write;

use super::{nested, runs, shop};
use crate::state::{Engine, Place};
use crate::support::cluster::{Namespace, use_own_kubeconfig};
use crate::support::{Running, Sandbox};

const PROTECTED: &str = "environments: {prod: {deployment: app, protect: true}}";

fn protected() -> Sandbox {
    let project = shop();
    project.write("ctl.yaml", PROTECTED);
    project.ctl("install -e prod").success();
    project.trace();
    project
}

#[test]
fn every_way_to_lose_its_data_needs_its_id() {
    let mut project = protected();
    project.ctl("plan -i size=2 --out ../loss.plan").success();
    for line in [
        "uninstall --yes",
        "uninstall --forget",
        "dev --yes",
        "install -i size=2 --yes",
        "install -i size=2 --allow-loss db",
        "install --replace db --yes",
        "install --plan ../loss.plan --yes",
        "run-workflow uninstall --yes",
        "run-workflow reinstall --yes",
        "run-workflow rollback -p full_rollback=true --yes",
        "run-workflow scale -p scalable_entity_name=db -p delta=-1 --yes",
    ] {
        project.ctl(line).status(2).says("pass `--confirm app`");
    }
    project.ctl("uninstall --confirm ap").status(2).says("names `ap`, but the deployment is `app`");
    assert_eq!((project.trace().len(), runs(&project, "").len()), (0, 1));

    project.ctl("install --plan ../loss.plan --confirm app").success();
    project.ctl("install -i word=harmless").success();
    project.ctl("revert 1 --yes").status(2).says("`--confirm app`");
    assert_eq!(project.trace(), ["delete db 1", "create db 2", "update api harmless"]);
    project.set("CTL_KEY", "another key");
    project.ctl("uninstall --forget").status(2).says("protected");
    project.unset("CTL_KEY");
    project.ctl("uninstall --confirm app").success();
}

#[test]
fn at_a_terminal_the_id_is_typed() {
    let project = protected();
    for (answer, status) in [("y\n", 2), ("app\n", 0)] {
        let (typed, mut keyboard) = std::io::pipe().unwrap();
        let line = format!("{} uninstall --yes", env!("CARGO_BIN_EXE_ctl"));
        let mut terminal = Running::start(project.program("script").args(["-qfec", &line, "/dev/null"]).stdin(typed));
        terminal.wait_for("Type its id", 1);
        keyboard.write_all(answer.as_bytes()).unwrap();
        terminal.wait().status(status);
        assert_eq!(project.trace().is_empty(), status == 2);
    }
}

#[test]
fn it_holds_at_once_and_is_lifted_only_by_an_install_that_says_so() {
    let project = shop();
    project.ctl("install").success();
    project.write("ctl.yaml", PROTECTED);
    project.ctl("uninstall -e prod").status(2);
    project.ctl("install -e prod").success();
    project.edit("ctl.yaml", ", protect: true", "");
    project.ctl("install -e prod").success();
    project.ctl("uninstall -e prod").status(2);
    project.edit("ctl.yaml", "app", "app, protect: false");
    project.ctl("uninstall -e prod").status(2);
    project.ctl("install -e prod").success();
    project.ctl("uninstall").success();
}

#[test]
fn it_covers_the_children() {
    let place = Place::new(Engine::Sqlite);
    let top = nested(&place);
    top.write("ctl.yaml", PROTECTED);
    top.ctl("install -e prod").success();
    top.trace();
    top.edit("../leaf/blueprint.yaml", "default: 1", "default: 2");
    top.ctl("install --yes").status(2).says("`--confirm app`");
    top.ctl("install -d leaf ../leaf --yes").status(2).says("`--confirm app`");
    assert_eq!(top.trace(), [""; 0]);
    top.ctl("install --confirm app").success();
    assert_eq!(top.trace(), ["delete db 1", "create db 2"]);
    top.ctl("uninstall --confirm app").success();
}

#[test]
fn it_holds_against_a_deployment_that_would_delete_the_namespace_around_it() {
    let (namespace, mut project) = (Namespace::unmade(), Sandbox::new());
    use_own_kubeconfig(&mut project);
    project.write("landlord.yaml", format!("apiVersion: v1\nkind: Namespace\nmetadata: {{name: {}}}", namespace.name));
    project.write(
        "tenant.yaml",
        format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: data, namespace: {}}}", namespace.name),
    );
    project.blueprint(
        "- plugin:cloudify-kubernetes-plugin\ninputs: {file: {}}\nnode_templates:\n  one:\n    \
         type: cloudify.nodes.kubernetes.resources.FileDefinedResource\n    properties: {file: {resource_path: {get_input: file}}}",
    );
    project.write("ctl.yaml", PROTECTED);
    project.ctl("install -d landlord -i file=landlord.yaml").success();
    project.ctl("install -e prod -i file=tenant.yaml").success();
    for line in ["uninstall", "install --replace one"] {
        project.ctl(&format!("{line} -d landlord --yes")).status(2).says("`--confirm app`");
    }
    assert_eq!(namespace.names("configmaps"), ["data"]);
    project.ctl("uninstall -d landlord --yes --confirm app").success();
}

#[test]
fn allow_loss_consents_for_one_node() {
    let project = shop();
    project.edit(
        "blueprint.yaml",
        "  api:\n",
        "  other: {type: cloudify.nodes.Volume, interfaces: {cloudify.interfaces.lifecycle: {create: *db}}}\n  api:\n",
    );
    project.ctl("install").success();
    project.trace();
    project.ctl("install -i size=2 --allow-loss db").status(2).says("`other` destroys").never_says("`db` destroys");
    project.ctl("install -i size=2 --allow-loss bd").status(2).says("there is no node `bd`");
    assert_eq!(project.trace(), [""; 0]);
    project.ctl("install -i size=2 --allow-loss db --allow-loss other").success().says("2 replaced");
}
