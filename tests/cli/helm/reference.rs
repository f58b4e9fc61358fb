//! Checks against the plugin's published definitions, and a published blueprint.

use super::binary::publish_helm;
use super::environment::under_local_cluster;
use super::fixture::Project;
use crate::support::cluster::{Namespace, unique};
use crate::support::eventually;
use crate::support::reference::{assert_matches_seed, lay_out_case};

/// Stands in for the real chart, with the values and the Service that the blueprint relies on.
const MYSQL: &str = "
apiVersion: v1
kind: Secret
metadata: { name: {{ .Release.Name }}-mysql }
stringData: { mysql-root-password: {{ toJson .Values.mysqlRootPassword }} }
---
apiVersion: v1
kind: Service
metadata: { name: {{ .Release.Name }}-mysql }
spec: { type: {{ .Values.service.type }}, ports: [{ port: 3306 }] }
";

#[test]
#[ignore = "needs the reference material"]
fn the_definitions_are_those_of_the_plugin() {
    assert_matches_seed("cloudify-helm-plugin", "helm-plugin.yaml", &[]);
}

#[test]
#[ignore = "needs the reference material"]
fn the_catalogs_mysql_blueprint_installs_under_local_cluster_from_mirrors() {
    use base64::Engine;
    under_local_cluster(&mut Project::new("helm3"), |app| {
        let blueprint = lay_out_case(app, "cloudify-community/cloudify-catalog/tabs/helm/mysql/blueprint.yaml");
        app.write("mysql/Chart.yaml", "apiVersion: v2\nname: mysql\nversion: 1.6.9\n");
        app.write("mysql/templates/all.yaml", MYSQL);
        app.helm("package mysql --destination ../served").success();
        app.helm("repo index ../served").success();
        publish_helm(app, "v3.9.0");
        let (server, release) = (app.serve(), unique("db"));
        let mut install = app.spawn(&format!(
            "install {} --parent local-cluster -i release_name={release} \
             --map https://charts.helm.sh/stable={url} --map https://get.helm.sh={url}",
            blueprint.display(),
            url = server.url
        ));

        // The blueprint names no namespace, and this one must not be deleted.
        let default = std::mem::ManuallyDrop::new(Namespace { name: "default".into() });
        let [service, secret] = ["service", "secret"].map(|kind| format!("{kind}/{release}-mysql"));
        install.wait_for("installing Helm release", 1);
        eventually("the Service exists", || default.get(&service).is_some());
        default.set_status(&service, serde_json::json!({"loadBalancer": {"ingress": [{"ip": "127.0.0.7"}]}}));
        let installed = install.wait().success();

        let published = app.ctl("capabilities -d mysql --json --show-secrets").success().json();
        let password = published["root_password"].as_str().unwrap();
        assert_eq!(published["server_ip"], "127.0.0.7");
        let stored = default.get(&secret).unwrap()["data"]["mysql-root-password"].clone();
        assert_eq!(stored, base64::prelude::BASE64_STANDARD.encode(password));
        installed.never_says(password);
        assert!(!app.calls().concat().contains(password));
        app.ctl(&format!("plan --check {}", blueprint.display())).success();
        app.ctl("uninstall -d mysql").success();
        assert_eq!([default.get(&service), default.get(&secret)], [None, None]);
    });
}
