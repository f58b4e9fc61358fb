//! `ctl render`, which needs no cluster.

use serde::Deserialize;
use serde_json::Value;

use crate::support::Sandbox;

fn objects(text: &str) -> Vec<Value> {
    serde_yaml::Deserializer::from_str(text).map(|document| Value::deserialize(document).unwrap()).collect()
}

#[test]
fn it_prints_manifests_and_charts_with_the_inputs_and_the_image_to_come() {
    let shop = Sandbox::with_copy_of("blueprints/app");
    let all = objects(&shop.ctl("render -i namespace=elsewhere").success().stdout);
    assert_eq!(all.len(), 6);
    assert_eq!(all[0]["data"]["index.html"], r#"["tea","mugs"]"#);
    let web = objects(&shop.ctl("render web -i namespace=elsewhere").success().stdout);
    assert_eq!(web, all[3..]);
    assert_eq!(web[1]["metadata"]["namespace"], "elsewhere");
    assert!(
        web[1]["spec"]["template"]["spec"]["containers"][0]["image"].as_str().unwrap().starts_with("example.com/shop:")
    );
    assert_eq!(shop.ctl("render blueprint.yaml -i namespace=elsewhere --json").success().json(), Value::from(all));
    shop.ctl("render smoke").status(2).says("no manifest and no chart");
    assert!(!shop.outside("home/.local/state/ctl").exists());
}

#[test]
fn it_masks_secrets_and_puts_in_words_what_is_not_known_yet() {
    let mut project = Sandbox::with_blueprint(
        "
        - plugin:cloudify-kubernetes-plugin
        node_templates:
          other: {type: cloudify.nodes.Root}
          secret:
            type: cloudify.nodes.kubernetes.resources.Secret
            properties: {definition: {metadata: {name: db}, stringData: {plain: spelt-out-here}}}
          config:
            type: cloudify.nodes.kubernetes.resources.ConfigMap
            properties:
              definition:
                metadata: {name: settings}
                data: {url: {concat: ['db://', {get_secret: db}]}, later: {get_attribute: [other, ip]}, flag: 'no', mode: '0644'}",
    );
    project.set("CTL_SECRET_db", "hunter2-hunter2");
    let shown = project.ctl("render").success().never_says("hunter2").never_says("spelt-out-here");
    shown.says("flag: \"no\"").says("mode: \"0644\"").says("later: ");
    project.ctl("render --show-secrets").success().says("db://hunter2-hunter2");
}
