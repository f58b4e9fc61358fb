//! The main plans and failure messages, pinned as a user reads them.

use crate::support::Sandbox;
use crate::support::cluster::{Namespace, use_own_kubeconfig};

/// Runs each command, and gives all that it wrote.
fn transcript(dev: &Sandbox, commands: &[&str]) -> String {
    let run = |command: &&str| {
        let ran = dev.ctl(command);
        format!("$ ctl {command}\n{}{}[{}]\n", ran.stderr, ran.stdout, ran.status.unwrap())
    };
    commands.iter().map(run).collect()
}

#[track_caller]
fn pin(name: &str, said: &str) {
    let filters = vec![
        (r"\b\d+(\.\d)?s\b", "TIME"),
        (r"Keeping state in .*\n", ""),
        (r"test-[0-9a-f]{8}", "NS"),
        (r"127\.0\.0\.1:\d+", "SERVER"),
        (r"\b(db|web)_[a-z0-9]{6}\b", "${1}_ID"),
    ];
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true, filters => filters }, {
        insta::assert_snapshot!(name, said);
    });
}

#[test]
fn scripts() {
    let dev = Sandbox::with_blueprint(
        "
        node_templates:
          db:
            type: cloudify.nodes.Root
            interfaces:
              cloudify.interfaces.lifecycle:
                create: { implementation: db.sh, inputs: { size: small, user: { get_secret: user }, word: { get_secret: word } } }
                configure: db.sh
                strat: db.sh
          web:
            type: cloudify.nodes.Root
            interfaces:
              cloudify.interfaces.lifecycle:
                create: { implementation: web.sh, inputs: { port: { get_attribute: [db, prot] } } }
                delete: gone.sh
            relationships: [{ type: cloudify.relationships.depends_on, target: db }]",
    );
    dev.write("db.sh", r#"ctx instance runtime-properties facts "@{\"names\": [$(seq -s, -f '"a-long-name-of-a-server-%g.example.com"' 3)]}""#);
    dev.write("web.sh", "true");
    dev.write("gone.sh", "echo the server no longer exists >&2; exit 3");
    let mut said = transcript(&dev, &["install"]);
    dev.edit("blueprint.yaml", "strat:", "start:");
    ["user", "word"].iter().for_each(|name| _ = dev.ctl(&format!("secrets set {name} hidden-{name}")).success());
    said += &transcript(&dev, &["plan", "install", "instances"]);
    dev.edit("db.sh", "example.com", "example.org");
    said += &transcript(&dev, &["plan", "uninstall"]);
    pin("scripts", &said);
    dev.ctl("run-workflow").success().says("heal  Repairs or reinstalls what is unhealthy");
    dev.ctl("types helm.Release").success().says("\n     values_file");
}

#[test]
fn manifests() {
    let (mut dev, namespace) = (Sandbox::new(), Namespace::new());
    use_own_kubeconfig(&mut dev);
    dev.blueprint(&format!(
        "- plugin:cloudify-kubernetes-plugin
node_templates:
  app:
    type: cloudify.nodes.kubernetes.resources.FileDefinedResource
    properties: {{ options: {{ namespace: {} }}, file: {{ resource_path: app.yaml }} }}",
        namespace.name
    ));
    dev.write(
        "app.yaml",
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: settings\ndata:\n  colour: {{ 'blue' }\n",
    );
    let mut said = transcript(&dev, &["validate"]);
    dev.edit("app.yaml", "data:\n  colour: {{ 'blue' }", "dta:\n  colour: blue");
    said += &transcript(&dev, &["install"]);
    dev.edit("app.yaml", "dta:", "data:");
    said += &transcript(&dev, &["plan"]);
    dev.ctl("install").success();
    namespace.kubectl(&["patch", "configmap", "settings", "-p", r#"{"data": {"colour": "red"}}"#]);
    said += &transcript(&dev, &["plan", "install"]);
    pin("manifests", &said);
}
