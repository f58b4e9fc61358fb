//! `ctl.nodes.Manifests` and `ctl.nodes.Chart`, and the blueprints that `init --from` drafts of them.

use serde_json::json;

use crate::dev::shop::{Shop, hide_programs};
use crate::support::cluster::{Namespace, kubectl};

fn config_map(name: &str, value: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata: {{key: '{value}'}}\n")
}

fn exists(namespace: &Namespace) -> bool {
    kubectl(&["get", "namespace", &namespace.name]).status == Some(0)
}

#[test]
fn manifests_are_files_folders_and_kustomizations() {
    let mut shop = Shop::empty();
    shop.write("one.yaml", config_map("one", "{{ not a template }}"));
    shop.write("k8s/deep/two.yml", config_map("two", "2"));
    shop.write("k8s/README.md", "no manifest");
    shop.write("base/three.yaml", config_map("three", "3"));
    shop.write("base/kustomization.yaml", "resources: [three.yaml]");
    shop.write("overlay/kustomization.yaml", "resources: [../base]\nnamePrefix: dev-");
    shop.blueprint(
        "
        - plugin:ctl
        node_templates:
          all: {type: ctl.nodes.Manifests, properties: {path: [one.yaml, k8s, overlay]}}
        outputs:
          read: {value: {get_attribute: [all, objects, ConfigMap/one, data, key]}}",
    );
    shop.ctl("install").success();
    assert_eq!(shop.namespace.names("configmaps"), ["dev-three", "one", "two"]);
    assert_eq!(shop.ctl("outputs read").stdout, "{{ not a template }}\n");

    hide_programs(&mut shop, &["kustomize"]);
    assert_eq!(shop.plan(""), [""; 0]);
    shop.write("base/three.yaml", config_map("three", "edited"));
    std::fs::rename(shop.path("k8s/deep/two.yml"), shop.path("k8s/four.yaml")).unwrap();
    shop.edit("k8s/four.yaml", "two", "four");
    shop.ctl("install").success();
    assert_eq!(shop.namespace.names("configmaps"), ["dev-three", "four", "one"]);
    assert_eq!(shop.namespace.get("configmap/dev-three").unwrap()["data"]["key"], "edited");

    let mut dev = shop.dev("");
    shop.write("k8s/new/five.yaml", config_map("five", "5"));
    dev.round();
    shop.write("base/three.yaml", config_map("three", "watched"));
    dev.round();
    dev.stop();
    assert_eq!(shop.namespace.get("configmap/dev-three").unwrap()["data"]["key"], "watched");
    assert!(shop.namespace.get("configmap/five").is_some());

    hide_programs(&mut shop, &["kustomize", "kubectl"]);
    shop.ctl("install").says("`kustomize`").never_says("Installed");
    shop.ctl("uninstall").success();
    assert_eq!(shop.namespace.names("configmaps"), [""; 0]);
    assert!(exists(&shop.namespace));
}

#[test]
fn a_namespace_that_was_made_goes_with_its_last_user() {
    let (shop, made) = (Shop::example(), Namespace::unmade());
    shop.write("values.yaml", "items: [jam]\nimage: absent");
    shop.nodes(&format!(
        "
        store:
          type: ctl.nodes.Chart
          properties: {{chart: charts/stock, namespace: {0}, values_files: [values.yaml], values: {{image: 'busybox:1.37'}}}}
        config: {{type: ctl.nodes.Manifests, properties: {{path: k8s/config.yaml, namespace: {0}}}}}",
        made.name
    ));
    shop.ctl("install").success();
    assert_eq!(made.names("configmaps"), ["store", "web-config"]);
    assert_eq!(shop.ctl("exec store -- cat /stock/index.html").stdout, r#"["jam"]"#);
    assert_eq!(shop.plan(""), [""; 0]);

    shop.edit("blueprint.yaml", "chart: charts/stock", "name: depot, chart: charts/stock");
    shop.ctl("install --yes").success();
    assert_eq!(made.names("configmaps"), ["depot", "web-config"]);
    shop.ctl("install -d second --only config").success();
    shop.ctl("uninstall -d app").success();
    assert_eq!(made.names("configmaps,deployments"), ["web-config"]);
    shop.ctl("uninstall -d second").success();
    assert!(!exists(&made));
}

#[test]
fn a_chart_comes_from_a_repository_at_a_version() {
    let shop = Shop::example();
    let helm = |words: &[&str]| assert!(shop.program("helm").args(words).output().unwrap().status.success());
    for version in ["1.0.0", "2.0.0"] {
        helm(&["package", "charts/stock", "--version", version, "--destination", "../repo"]);
    }
    helm(&["repo", "index", "../repo"]);
    let repository = crate::support::Server::of_folder(shop.outside("repo"));
    shop.nodes(&format!(
        "  db: {{type: ctl.nodes.Chart, properties: {{chart: stock, repo: '{}', version: 1.0.0}}}}",
        repository.url
    ));
    shop.ctl("install").success();
    let listed = shop.program("helm").args(["list", "-o", "json"]).output().unwrap().stdout;
    let listed: serde_json::Value = serde_json::from_slice(&listed).unwrap();
    assert_eq!(json!([listed[0]["name"], listed[0]["chart"]]), json!(["db", "stock-1.0.0"]));
}

#[test]
fn the_draft_of_the_examples_own_files_installs_unedited() {
    let shop = Shop::example();
    std::fs::remove_file(shop.path("blueprint.yaml")).unwrap();
    shop.ctl("init --from .").success().never_says("warning");
    shop.ctl("install").success();
    assert_eq!(shop.namespace.names("deployments"), ["stock", "web"]);
    assert_eq!(shop.in_pod("cat /www/index.html"), shop.read("app/static/index.html"));
}
