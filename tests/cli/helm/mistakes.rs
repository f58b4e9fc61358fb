//! Mistakes are found before anything runs, passing faults are waited out, and the user's own helm is only read.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::http::StatusCode;
use serde_json::json;

use super::fixture::{NOTHING, Project, node};
use crate::support::{Server, eventually, lab, write_program};

on_both_helms!(
    a_wrong_flag_template_or_value_is_refused_with_the_users_own_paths,
    a_busy_repository_is_waited_for_and_the_users_own_is_read,
    the_users_logins_are_read_and_never_changed,
);

fn a_wrong_flag_template_or_value_is_refused_with_the_users_own_paths(helm: &str) {
    let mut app = Project::new(helm);
    let refused = |app: &Project, said: &str| {
        ["plan", "install --yes"]
            .iter()
            .for_each(|command| _ = app.ctl(command).status(2).says(said).never_says("/.tmp").never_says("values-1"));
        assert_eq!(app.changes(), NOTHING);
    };
    for is_installed in [false, true] {
        app.write("chart/templates/bad.yaml", "# one\n{{ .Values.greeting }\n");
        refused(&app, "chart/templates/bad.yaml:2");
        app.write("chart/templates/bad.yaml", "{{ required \"give a size\" .Values.size }}");
        refused(&app, "give a size");
        app.write(
            "chart/templates/bad.yaml",
            "{ apiVersion: extensions/v1beta1, kind: Ingress, metadata: { name: a } }",
        );
        refused(&app, "no matches for kind");
        app.write("chart/templates/bad.yaml", "");
        app.change("name: namespace", "name: namespce");
        refused(&app, "unknown flag: --namespce");
        app.change("name: namespce", "name: namespace");
        if !is_installed {
            app.ctl("install").success();
            app.calls();
        }
    }
    app.unset("KUBECONFIG");
    app.write("broken.yaml", "a: [");
    app.change("chart: 'chart'", "chart: 'chart', values_file: broken.yaml");
    app.ctl("plan -d other").status(2).says("failed to parse broken.yaml");
}

fn a_busy_repository_is_waited_for_and_the_users_own_is_read(helm: &str) {
    let mut app = Project::new(helm);
    app.publish("1.0.0");
    let (folder, refusals) = (app.outside("served"), Arc::new(AtomicUsize::new(0)));
    let left = refusals.clone();
    let serve = move |uri: axum::http::Uri| {
        let is_busy = left.fetch_update(Ordering::SeqCst, Ordering::SeqCst, |left| left.checked_sub(1)).is_ok();
        let file = std::fs::read(folder.join(&uri.path()[1..])).unwrap();
        // As a server does that takes the archive's own gzip for an encoding.
        let encoding = if uri.path().ends_with(".tgz") { "gzip" } else { "identity" };
        std::future::ready(if is_busy {
            Err(StatusCode::SERVICE_UNAVAILABLE)
        } else {
            Ok(([("content-encoding", encoding)], file))
        })
    };
    let server = Server::start(axum::Router::new().fallback(serve));
    app.helm(&format!("repo add mine {}", server.url)).success();
    let own = app.outside("elsewhere/.config/helm");
    app.set("HELM_CONFIG_HOME", &own);
    let before = std::fs::read(own.join("repositories.yaml")).unwrap();

    for (name, chart) in [("one", "mine/demo".to_string()), ("two", format!("{}/demo-1.0.0.tgz", server.url))] {
        refusals.store(3, Ordering::SeqCst);
        app.nodes(&app.release(name, &chart, ""));
        app.ctl(&format!("install -d {name}")).success();
        assert_eq!(app.page(name)["chart"], "1.0.0");
    }
    assert_eq!(std::fs::read(own.join("repositories.yaml")).unwrap(), before);
}

fn the_users_logins_are_read_and_never_changed(helm: &str) {
    let mut app = Project::new(helm);
    let (host, user, password) = (lab("LAB_REGISTRY"), lab("LAB_REGISTRY_USER"), lab("LAB_REGISTRY_PASSWORD"));
    let repository = format!("oci://{host}/{}", app.ns.name);
    app.publish("1.0.0");
    app.helm(&format!("registry login {host} --plain-http -u {user} -p {password}")).success();
    app.helm(&format!("push ../served/demo-1.0.0.tgz {repository} --plain-http")).success();
    let own = app.outside("elsewhere/.config/helm");
    app.set("HELM_CONFIG_HOME", &own);
    let before = std::fs::read(own.join("registry/config.json")).unwrap();
    app.nodes(&app.release("web", &format!("{repository}/demo"), "{ name: plain-http }"));
    app.ctl("install").success();

    for keychain in ["pass", "secretservice", "osxkeychain"] {
        write_program(
            &app.outside(&format!("bin/docker-credential-{keychain}")),
            "#!/bin/sh\necho \"$1\" >>\"$TRACE\"; exit 1",
        );
    }
    let flags =
        json!([{"name": "username", "value": user}, {"name": "password", "value": password}, {"name": "plain-http"}]);
    app.nodes(&node("registry", "Registry", &format!("resource_config: {}", json!({"host": host, "flags": flags}))));
    ["install -d login", "uninstall -d login"].iter().for_each(|command| _ = app.ctl(command).success());
    assert_eq!((app.trace(), std::fs::read(own.join("registry/config.json")).unwrap()), (vec![], before));
}

#[test]
fn a_release_whose_pods_are_not_ready_is_unhealthy_and_its_autoscaler_is_no_drift() {
    let app = Project::new("helm3");
    let pod = json!({"nodeSelector": {"fits": "none"}, "containers": [{"name": "main", "image": "lab.invalid/a:1"}]});
    let template = json!({"metadata": {"labels": {"app": "web"}}, "spec": pod});
    let spec = json!({"replicas": 1, "selector": {"matchLabels": {"app": "web"}}, "template": template});
    let deployment = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec});
    app.write("chart/templates/web.yaml", format!("{deployment:#}"));
    app.nodes(&app.release("web", "chart", "{ name: wait, value: false }"));
    app.ctl("install").success();
    app.ctl("run-workflow check_status").status(1).says("Deployment/web is not ready");

    app.ns.kubectl(&["autoscale", "deploy/web", "--min=2", "--max=3"]);
    eventually("the autoscaler has acted", || app.ns.get("deploy/web").unwrap()["spec"]["replicas"] == 2);
    app.converge("", &[], &[]);
}
