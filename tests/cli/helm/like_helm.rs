//! The same chart and flags, given to helm itself and to ctl, make the same release and run the same hooks.

use serde_json::{Value, json};

use super::fixture::{Project, node};
use crate::support::cluster::{kubectl, unique};

on_both_helms!(
    flags_give_the_release_that_helm_gives,
    a_failed_first_install_ends_as_a_fresh_one_and_keeps_its_claim,
    a_dependency_counts_by_its_contents,
);

const HOOKS: &str = r#"
{{- range list "pre-install" "post-install" "pre-upgrade" "post-upgrade" }}
---
{ apiVersion: v1, kind: ConfigMap, metadata: { name: {{ . }}, annotations: { helm.sh/hook: {{ . }} } } }
{{- end }}
"#;

/// The chart has hooks, a schema, and a dependency on the folder beside it.
fn project(helm: &str) -> Project {
    let app = Project::new(helm);
    let dependency = "dependencies: [{ name: common, version: 1.0.0, repository: 'file://../common' }]";
    app.write("chart/Chart.yaml", format!("apiVersion: v2\nname: demo\nversion: 0.1.0\n{dependency}\n"));
    app.write("chart/templates/hooks.yaml", HOOKS);
    app.write("chart/values.schema.json", json!({"properties": {"greeting": {"type": "string"}}}).to_string());
    app.write("common/Chart.yaml", "apiVersion: v2\nname: common\nversion: 1.0.0\n");
    app.write(
        "common/templates/a.yaml",
        "{ apiVersion: v1, kind: ConfigMap, metadata: { name: common }, data: { a: b } }",
    );
    app.write("more.yaml", "greeting: from a file\n");
    app
}

/// `flags` are `NAME` or `NAME=VALUE`.
fn release_with(app: &Project, flags: &[&str]) {
    let flag = |word: &&str| {
        word.split_once('=').map_or(json!({"name": word}), |(name, value)| json!({"name": name, "value": value}))
    };
    let namespace = json!({"name": "namespace", "value": app.ns.name});
    let flags: Vec<_> = flags.iter().map(flag).chain([namespace]).collect();
    let config = json!({"name": "web", "chart": "chart", "flags": flags});
    app.nodes(&node("web", "Release", &format!("client_config: {{ configuration: {{}} }}, resource_config: {config}")));
}

fn by_helm(app: &Project, flags: &[&str]) {
    let flags: Vec<_> = flags.iter().map(|flag| format!("--{flag}")).collect();
    app.helm(&format!("upgrade web chart --install --reset-values {}", flags.join(" "))).success();
}

/// The release, its hooks' runs, and the objects that there are.
fn outcome(app: &Project) -> Value {
    let status = app.helm("status web --output json").success().json();
    let hooks = status["hooks"].as_array().unwrap().iter();
    let hooks: Vec<_> = hooks.map(|hook| json!([hook["name"], hook["last_run"]["phase"]])).collect();
    let values = status["config"].as_object().cloned().unwrap_or_default();
    let release = json!([status["version"], status["info"]["description"], status["manifest"], values]);
    json!([release, hooks, app.history("web"), app.ns.names("configmaps,services,pvc"), app.page("web")])
}

fn flags_give_the_release_that_helm_gives(helm: &str) {
    let (ours, theirs) = (project(helm), project(helm));
    let plural = unique("things").replace('-', "");
    let version =
        json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
    let names = json!({"plural": plural, "kind": plural.replace("things", "Thing")});
    let spec = json!({"group": "lab.example", "scope": "Namespaced", "names": names, "versions": [version]});
    let definition = format!("{plural}.lab.example");
    let crd = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": definition}, "spec": spec});
    ours.write("chart/crds/thing.yaml", crd.to_string());
    theirs.helm("dependency build chart").success();

    for flags in [
        &[
            "debug",
            "create-namespace",
            "timeout=60s",
            "wait",
            "wait-for-jobs",
            "description=first",
            "qps=50",
            "burst-limit=50",
        ][..],
        &[
            "values=more.yaml",
            "set=a=1,b.c=true",
            "set-string=d=2",
            "set-json=e=[1]",
            "set-literal=f=x,y",
            "set-file=g=more.yaml",
        ],
        &["set=greeting=quiet", "no-hooks", "atomic", "cleanup-on-fail", "skip-crds", "labels=team=shop"],
        &[
            "set=greeting=7",
            "skip-schema-validation",
            "history-max=2",
            "disable-openapi-validation",
            "render-subchart-notes",
        ],
        &["set=greeting=forced", "force"],
    ] {
        release_with(&ours, &[flags, &["dependency-update"]].concat());
        ours.ctl("install").success();
        // Helm 4 replaces objects only if it is also told not to apply them on the server.
        let is_forced_on_four = helm == "helm4" && flags.contains(&"force");
        by_helm(&theirs, &[flags, if is_forced_on_four { &["server-side=false"] } else { &[] }].concat());
        assert_eq!(outcome(&ours), outcome(&theirs), "{flags:?}");
    }
    kubectl(&["delete", "crd", &definition, "--wait=false"]).success();
}

fn a_failed_first_install_ends_as_a_fresh_one_and_keeps_its_claim(helm: &str) {
    let (ours, theirs) = (project(helm), project(helm));
    let more = "{ apiVersion: v1, kind: Service, metadata: { name: web }, spec: { ports: [{ port: {{ .Values.port }} }] } }\n---\n\
                { apiVersion: v1, kind: PersistentVolumeClaim, metadata: { name: data }, spec: \
                { accessModes: [ReadWriteOnce], resources: { requests: { storage: 1Mi } } } }";
    [&ours, &theirs].iter().for_each(|app| app.write("chart/templates/more.yaml", more));
    theirs.helm("dependency build chart").success();
    let claim = || ours.ns.get("pvc/data").unwrap()["metadata"]["uid"].clone();
    // No volume will ever bind the claim, so nothing is waited for.
    release_with(&ours, &["dependency-update", "wait=false", "set=port=80800,address="]);
    ours.ctl("install").status(1);
    let first = claim();
    ours.ctl("install").status(1);

    release_with(&ours, &["dependency-update", "wait=false", "set=port=8080"]);
    ours.ctl("install").success().says("has never been deployed");
    by_helm(&theirs, &["set=port=8080"]);
    assert_eq!((outcome(&ours), claim()), (outcome(&theirs), first));
}

fn a_dependency_counts_by_its_contents(helm: &str) {
    let app = project(helm);
    release_with(&app, &["dependency-update"]);
    app.ctl("install").success();
    app.edit("common/templates/a.yaml", "a: b", "a: c");
    app.converge("", &["web update"], &["upgrade web"]);
    assert_eq!(app.page("common")["a"], "c");

    release_with(&app, &[]);
    app.helm("dependency build chart").success();
    app.ctl("install").success();
    let before = std::fs::read(app.path("chart/charts/common-1.0.0.tgz")).unwrap();
    crate::support::eventually("the archive has another time stamp", || {
        std::fs::remove_file(app.path("chart/Chart.lock")).unwrap();
        app.edit("common/Chart.yaml", "common", "common");
        app.helm("dependency build chart").success();
        std::fs::read(app.path("chart/charts/common-1.0.0.tgz")).unwrap() != before
    });
    app.converge("", &[], &[]);
}
