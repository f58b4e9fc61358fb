//! `CTL_LOG=debug`.

use crate::support::Sandbox;
use crate::support::cluster::Namespace;

#[test]
fn it_prints_each_request_and_child_process_masked() {
    let namespace = Namespace::new();
    let mut dev = Sandbox::with_blueprint(&format!(
        "
        - plugin:cloudify-kubernetes-plugin
        node_templates:
          map:
            type: cloudify.nodes.kubernetes.resources.ConfigMap
            properties:
              options: {{ namespace: {} }}
              definition: {{ apiVersion: v1, kind: ConfigMap, metadata: {{ name: {{ get_secret: word }} }} }}
          script: {{ type: cloudify.nodes.Root, interfaces: {{ cloudify.interfaces.lifecycle: {{ create: a.sh }} }} }}",
        namespace.name
    ));
    dev.write("a.sh", "exit 0");
    dev.set("KUBECONFIG", crate::support::lab("KUBECONFIG"));
    dev.set("CTL_SECRET_word", "hidden-word");
    dev.ctl("plan").success().never_says("DEBUG");
    dev.set("CTL_LOG", "debug");
    let ran = dev.ctl("install").success().never_says("hidden-word");
    let has_line = |words: &[&str]| ran.stderr.lines().any(|line| words.iter().all(|word| line.contains(word)));
    assert!(
        has_line(&["DEBUG", "PATCH", "/configmaps/***"]) && has_line(&["DEBUG", "running", "/a.sh"]),
        "{}",
        ran.stderr
    );
    assert_eq!(ran.stdout, "");
    dev.set("CTL_LOG", "loud");
    dev.ctl("plan").status(2).says("CTL_LOG is `loud`");
}

#[test]
fn it_shows_that_a_deployment_is_loaded_once_however_many_read_its_capability() {
    let mut dev = Sandbox::with_blueprint(
        "
        node_templates:
          reader:
            type: cloudify.nodes.Root
            instances: { deploy: 50 }
            interfaces:
              cloudify.interfaces.lifecycle:
                create: { implementation: read.sh, inputs: { value: { get_capability: [big, answer] } } }",
    );
    dev.write("read.sh", r#"echo "$value" >> "$TRACE""#);
    let nodes: String = (0..1000).map(|number| format!("  n{number}: {{ type: cloudify.nodes.Root }}\n")).collect();
    let head = "tosca_definitions_version: cloudify_dsl_1_5\nimports: [cloudify/types/types.yaml]\n";
    dev.write(
        "../big/blueprint.yaml",
        format!("{head}capabilities: {{ answer: {{ value: 42 }} }}\nnode_templates:\n{nodes}"),
    );
    dev.ctl("install -q ../big").success();
    dev.set("CTL_LOG", "debug");
    for _ in ["first", "unchanged"] {
        assert_eq!(dev.ctl("install -q").success().stderr.matches("loaded deployment `big`").count(), 1);
    }
    assert_eq!(dev.trace(), ["42"; 50]);
}
