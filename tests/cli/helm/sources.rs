//! Repositories, registries and URLs.

use axum::http::{HeaderMap, StatusCode, Uri};
use serde_json::json;

use super::fixture::{Project, after, node};
use crate::support::cluster::unique;
use crate::support::{Server, lab};

on_both_helms!(
    a_chart_from_a_repository_is_pinned_until_it_is_refreshed_or_upgraded,
    a_password_reaches_a_repository_however_the_chart_is_named,
    a_chart_is_pushed_to_a_registry_installed_from_it_and_pulled,
);

fn repo(name: &str, url: &str, flags: &str) -> String {
    node(name, "Repo", &format!("resource_config: {{ name: {name}, repo_url: '{url}', flags: [{flags}] }}"))
}

fn a_chart_from_a_repository_is_pinned_until_it_is_refreshed_or_upgraded(helm: &str) {
    let app = Project::new(helm);
    app.publish("0.1.0");
    let server = app.serve();
    app.nodes(&(repo("shelf", &server.url, "") + &after("shelf", &app.release("web", "shelf/demo", ""))));
    app.ctl("install").success();
    assert_eq!(app.runtime_properties("shelf")["list_output"], json!([{"name": "shelf", "url": server.url}]));

    // As after a reboot, or on a colleague's machine.
    app.publish("0.2.0");
    for folder in ["tmp", "home/.cache"] {
        std::fs::remove_dir_all(app.outside(folder)).unwrap();
        std::fs::create_dir(app.outside(folder)).unwrap();
    }
    app.converge("-i greeting=hi", &["web update"], &["upgrade web"]);
    assert_eq!(app.page("web"), json!({"greeting": "hi", "chart": "0.1.0"}));
    app.ctl("plan --refresh").success().says(r#"chart version: "0.1.0" -> "0.2.0""#);
    app.converge("--refresh", &["web update"], &["upgrade web"]);
    assert_eq!(app.page("web")["chart"], "0.2.0");

    app.publish("0.3.0");
    app.ctl("run-workflow update_repositories -p node_instance_id=shelf").success();
    assert_eq!(app.runtime_properties("shelf")["repo_list"][0]["name"], "shelf");
    app.ctl("run-workflow upgrade_release -p node_instance_id=web").success();
    app.ctl("install -i greeting=again").success();
    assert_eq!(app.page("web"), json!({"greeting": "again", "chart": "0.3.0"}));
    app.uninstall_leaves_nothing();
}

fn a_password_reaches_a_repository_however_the_chart_is_named(helm: &str) {
    let app = Project::new(helm);
    app.publish("0.1.0");
    let folder = app.outside("served");
    let guarded = move |uri: Uri, headers: HeaderMap| {
        // me:open sesame&+
        let is_known = headers.get("authorization").is_some_and(|given| given == "Basic bWU6b3BlbiBzZXNhbWUmKw==");
        let found = std::fs::read(folder.join(&uri.path()[1..])).map_err(|_| StatusCode::NOT_FOUND);
        std::future::ready(if is_known { found } else { Err(StatusCode::UNAUTHORIZED) })
    };
    let server = Server::start(axum::Router::new().fallback(guarded));
    let (url, login) = (&server.url, "{ name: username, value: me }, { name: password, value: 'open sesame&+' }");
    let nodes = [
        repo("shelf", url, login),
        repo("inline", &url.replace("//", "//me:open%20sesame&+@"), ""),
        after("shelf", &app.release("named", "shelf/demo", "{ name: version, value: 0.1.0 }")),
        app.release("flagged", "any/demo", &format!("{{ name: repo, value: '{url}' }}, {login}")),
        app.release("linked", &format!("{url}/demo-0.1.0.tgz"), login),
    ];
    app.nodes(&nodes.concat());
    app.ctl("install").success().never_says("sesame");
    assert_eq!(app.ns.names("configmaps"), ["flagged", "linked", "named"]);
    app.uninstall_leaves_nothing();
    let calls = app.calls().concat();
    assert!(calls.contains("repo remove shelf") && !calls.contains("sesame"), "{calls}");
}

fn a_chart_is_pushed_to_a_registry_installed_from_it_and_pulled(helm: &str) {
    let app = Project::new(helm);
    let (host, password) = (lab("LAB_REGISTRY"), lab("LAB_REGISTRY_PASSWORD"));
    let remote = format!("oci://{host}/{}", unique("charts"));
    let plain = "{ name: plain-http }";
    let login =
        format!("{plain}, {{ name: username, value: lab }}, {{ name: password, value: {{ get_secret: word }} }}");
    let registry = node("registry", "Registry", &format!("resource_config: {{ host: '{remote}', flags: [{login}] }}"));
    app.nodes(&(registry + &after("registry", &app.release("web", "chart", plain))));
    app.ctl("secrets set word not-the-password").success();
    app.ctl("install").status(1).says("`helm registry login` failed");
    app.ctl(&format!("secrets set word {password}")).success();
    app.ctl("install").success();

    app.execute(&[], "helm.push", json!({})).status(1).says("needs the input `remote`");
    app.execute(&[], "helm.push", json!({"remote": remote})).success();
    app.change("chart: 'chart'", &format!("chart: '{remote}/demo'"));
    app.converge("-i greeting=pulled", &["web update"], &["upgrade web"]);
    assert_eq!(app.page("web")["greeting"], "pulled");
    app.execute(&[], "helm.pull", json!({})).success();
    assert!(app.path("demo-0.1.0.tgz").exists());

    app.uninstall_leaves_nothing();
    let calls = app.calls().concat();
    assert!(calls.contains(&format!("registry logout {host}")) && !calls.contains(&password), "{calls}");
}

#[test]
fn a_mapped_repository_may_be_a_folder_whose_index_names_the_original() {
    let app = Project::new("helm4");
    app.publish("0.1.0");
    // Nothing listens on this port.
    let original = "http://127.0.0.1:1/stable";
    app.helm(&format!("repo index ../served --url {original}")).success();
    let linked = app.release("linked", &format!("{original}/demo-0.1.0.tgz"), "");
    app.nodes(&(repo("stable", original, "") + &after("stable", &app.release("web", "stable/demo", "")) + &linked));
    app.ctl("install --only stable").status(1).says("`helm repo add` failed");
    app.ctl(&format!("install --map {original}=../served")).success();
    assert_eq!(app.ns.names("configmaps"), ["linked", "web"]);
    app.ctl("plan --check").success();
    app.uninstall_leaves_nothing();
}

#[test]
fn a_repository_drifts_by_its_own_entry_alone_and_follows_its_node() {
    let app = Project::new("helm3");
    app.publish("0.1.0");
    let server = app.serve();
    let external = repo("one", &server.url, "")
        .replacen("one:", "seen:", 1)
        .replace("resource_config", "use_external_resource: true, resource_config");
    app.nodes(&external);
    app.ctl("install").status(1).says("the external repository `one`");
    app.nodes(
        &(repo("one", &server.url, "") + &after("one", &repo("two", &server.url, "")) + &after("one", &external)),
    );
    app.ctl("install").success();
    app.ctl("run-workflow check_drift").success();
    app.change("name: two", "name: three");
    app.converge("", &["two update"], &[]);
    let listed = app.runtime_properties("two")["list_output"].clone();
    assert_eq!(listed, json!([{"name": "one", "url": server.url}, {"name": "three", "url": server.url}]));

    let home = app.runtime_properties("helm")["HELM_CONFIG_HOME"].as_str().unwrap().to_string();
    app.helm(&format!("repo remove three --repository-config {home}/repositories.yaml")).success();
    app.ctl("run-workflow check_drift").status(3).says("repository `three` was removed");
    app.ctl("run-workflow check_status").success();
    app.uninstall_leaves_nothing();
}
