//! How a release reaches its cluster, and what it says when it cannot.

use serde_json::{Value, json};

use super::fixture::{NOTHING, Project};
use crate::support::cluster::kubeconfig;
use crate::support::lab;

on_both_helms!(each_kind_of_client_configuration_reaches_the_cluster, a_refusal_names_its_cause_and_loses_nothing);

fn reached_by(app: &Project, name: &str, configuration: Value, flags: &str) -> String {
    app.release(name, "chart", flags).replace("configuration: {}", &format!("configuration: {configuration}"))
}

fn each_kind_of_client_configuration_reaches_the_cluster(helm: &str) {
    let mut app = Project::new(helm);
    app.unset("KUBECONFIG");
    let (server, token) = (lab("LAB_KUBE_SERVER"), lab("LAB_KUBE_TOKEN"));
    let authority = std::fs::read_to_string(lab("LAB_KUBE_CA")).unwrap();
    let nodes = [
        ("pem", json!({"api_options": {"host": server, "api_key": token, "ssl_ca_cert": authority}}), ""),
        (
            "unverified",
            json!({"api_options": {"host": server, "api_key": token}}),
            "{ name: kube-insecure-skip-tls-verify }",
        ),
        ("overridden", json!({"file_content": kubeconfig(&server, "expired"), "api_options": {"api_key": token}}), ""),
        ("chosen", json!({"manager_file_path": lab("KUBECONFIG")}), "{ name: kube-context, value: cert }"),
    ];
    app.nodes(&nodes.map(|(name, configuration, flags)| reached_by(&app, name, configuration, flags)).concat());
    app.ctl("install").success().never_says(&token);
    assert_eq!(app.ns.names("configmaps"), ["chosen", "overridden", "pem", "unverified"]);
    assert!(!app.calls().concat().contains(&token));
    app.uninstall_leaves_nothing();
}

fn a_refusal_names_its_cause_and_loses_nothing(helm: &str) {
    let app = Project::new(helm);
    let options =
        json!({"host": lab("LAB_KUBE_SERVER"), "api_key": {"get_secret": "token"}, "ssl_ca_cert": lab("LAB_KUBE_CA")});
    app.nodes(&reached_by(&app, "web", json!({"api_options": options}), ""));
    let use_token = |token: &str| app.ctl(&format!("secrets set token {token}")).success();
    use_token(&lab("LAB_KUBE_TOKEN"));
    app.write(
        "chart/templates/fixed.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: fixed}, immutable: true, data: {k: a} }",
    );
    app.ctl("install").success();

    app.edit("chart/templates/fixed.yaml", "k: a", "k: b");
    app.ctl("install").status(1).says("field is immutable");
    app.changes();
    for (token, code) in [("expired-token".into(), "401"), (lab("LAB_KUBE_LIMITED_TOKEN"), "403")] {
        use_token(&token);
        app.ctl("uninstall").status(1).says(code);
    }
    assert_eq!(app.changes(), NOTHING);
    use_token(&lab("LAB_KUBE_TOKEN"));
    app.uninstall_leaves_nothing();
}

#[test]
fn a_release_is_planned_before_its_cluster_exists_and_is_not_forgotten_when_that_is_out_of_reach() {
    let mut app = Project::new("helm3");
    app.write("../closed.json", kubeconfig("https://127.0.0.1:1", "any").to_string());
    let closed = app.outside("closed.json");
    app.set("KUBECONFIG", &closed);
    assert_eq!(app.plan(""), ["helm create", "web create"]);
    app.set("KUBECONFIG", lab("KUBECONFIG"));
    app.ctl("install").success();
    app.set("KUBECONFIG", &closed);
    app.ctl("uninstall --timeout 2").status(1).says("127.0.0.1:1");
    app.set("KUBECONFIG", lab("KUBECONFIG"));
    app.uninstall_leaves_nothing();
}
