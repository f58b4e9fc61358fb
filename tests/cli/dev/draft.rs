//! `ctl init --from`

use serde_json::{Value, json};

use crate::support::Sandbox;

fn pod(name: &str, image: &str) -> String {
    format!(
        "apiVersion: v1\nkind: Pod\nmetadata:\n  name: {name}\nspec:\n  containers:\n  - name: main\n    image: {image}\n"
    )
}

fn drafted(project: &Sandbox) -> Value {
    project.ctl("validate").success();
    let blueprint: Value = serde_yaml::from_str(&project.read("blueprint.yaml")).unwrap();
    std::fs::remove_file(project.path("blueprint.yaml")).unwrap();
    blueprint["node_templates"].clone()
}

#[test]
fn each_dockerfile_gets_the_image_that_is_named_after_it_and_no_strangers() {
    let project = Sandbox::new();
    ["api", "worker", "tools"].iter().for_each(|name| project.write(format!("{name}/Dockerfile"), "FROM scratch\n"));
    project.write("my k8s/api.yaml", pod("api", "example.com/shop/api:1.2"));
    project.write("my k8s/more/rest.yaml", pod("worker", "shop-worker") + "---\n" + &pod("cache", "bitnami/redis"));
    project.write("compose.yaml", "services: {}\n");
    project.write("node_modules/x/Dockerfile", "FROM scratch\n");
    project.ctl("init --from .").success().says("cannot tell which image `tools/Dockerfile` builds");
    let nodes = drafted(&project);
    assert_eq!(nodes["api-image"]["properties"], json!({"name": "example.com/shop/api", "context": "api"}));
    assert_eq!(nodes["worker-image"]["properties"]["name"], "shop-worker");
    assert_eq!(nodes["tools-image"]["properties"], json!({"name": "tools", "context": "tools", "deliver": "none"}));
    assert_eq!(nodes["manifests"]["properties"]["path"], "my k8s");
    assert_eq!(nodes["manifests"]["depends_on"], json!(["api-image", "worker-image"]));
    assert_eq!(nodes.as_object().unwrap().len(), 4);
}

#[test]
fn what_a_kustomization_reads_is_not_sent_twice() {
    let project = Sandbox::new();
    project.write("base/pod.yaml", pod("web", "nginx"));
    project.write("base/kustomization.yaml", "resources: [pod.yaml]\n");
    ["ci", "dev"]
        .iter()
        .for_each(|name| project.write(format!("overlays/{name}/kustomization.yaml"), "resources: [../../base]\n"));
    project.write("extra/pod.yaml", pod("extra", "nginx"));
    project.write("extra/values.yaml", "replicas: 1\n");
    project.ctl("init --from .").success().says("`overlays/ci` is left out");
    assert_eq!(drafted(&project)["manifests"]["properties"]["path"], json!(["extra/pod.yaml", "overlays/dev"]));
    project.ctl("init --from overlays/ci/kustomization.yaml").success();
    assert_eq!(drafted(&project)["manifests"]["properties"]["path"], "overlays/ci");
}

#[test]
fn what_cannot_be_drafted_is_refused_and_nothing_is_overwritten() {
    let project = Sandbox::new();
    project.write("notes.yaml", "a: b\n");
    project.ctl("init --from absent").status(2).says("cannot read `absent`");
    project.ctl("init --from notes.yaml").status(2).says("is no manifest");
    project.ctl("init --from .").status(2).says("there is no manifest");
    project.ctl("init --from ../home").status(2).says("outside this folder");
    project.write("pod.yaml", pod("web", "nginx"));
    project.write("blueprint.yaml", "mine");
    project.ctl("init --from pod.yaml").status(2).says("would overwrite");
    assert_eq!(project.read("blueprint.yaml"), "mine");
}
