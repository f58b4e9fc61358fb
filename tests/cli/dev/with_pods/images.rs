//! `ctl.nodes.Image`, built by the real buildah. Docker, minikube, kind and k3d are stand-ins.

use serde_json::json;

use crate::dev::shop::{LOADER, Shop, hide_programs};
use crate::support::cluster::unique;
use crate::support::lab;

#[test]
fn it_is_built_only_when_a_file_that_dockerignore_lets_through_changes() {
    let shop = Shop::with_image("");
    shop.write("app/.dockerignore", "**/*.log\nnotes\n!notes/kept\n");
    shop.ctl("install").success().says("built");
    let first = shop.image_in_use();
    assert_eq!(shop.runtime_properties("image")["reference"], first);
    assert!(first.starts_with("example.com/shop:"));
    shop.write("app/static/debug.log", "ignored");
    shop.write("app/notes/idea", "ignored");
    assert_eq!(shop.plan(""), [""; 0]);
    shop.write("app/notes/kept", "let through");
    assert_eq!(shop.plan(""), ["image update", "web update"]);
    shop.ctl("install").success();
    assert_ne!(shop.image_in_use(), first);
    std::fs::remove_file(shop.path("app/notes/kept")).unwrap();
    shop.ctl("install").success();
    assert_eq!(shop.image_in_use(), first);
}

#[test]
fn the_dockerfile_the_target_and_the_arguments_reach_the_builder_and_a_chart_gets_the_image() {
    let mut shop = Shop::example();
    shop.set("CTL_SECRET_word", "a-secret-word");
    shop.write("build/Other", "FROM busybox:1.37 AS wanted\nARG WORD\nRUN echo $WORD >/word\nFROM busybox:1.37\n");
    shop.nodes(
        "
        image:
          type: ctl.nodes.Image
          properties: {name: stock, context: app, dockerfile: build/Other, target: wanted, build_args: {WORD: {get_secret: word}}}
        stock: {type: ctl.nodes.Chart, properties: {chart: charts/stock, values: {image: 'stock:old'}}, depends_on: [image]}",
    );
    for (helm, word) in [("helm3", "a-secret-word"), ("helm4", "another-word")] {
        shop.stand_in("helm", &format!("exec {helm} \"$@\""));
        shop.set("CTL_SECRET_word", word);
        shop.ctl("install -v").success().never_says(word);
        assert_eq!(shop.namespace.kubectl(&["exec", &shop.pods("stock")[0], "--", "cat", "/word"]).trim(), word);
        assert_eq!(shop.plan(""), [""; 0]);
    }
}

#[test]
fn a_missing_builder_or_loader_is_named_before_anything_runs() {
    let mut shop = Shop::example();
    shop.use_context("kind-dev", &lab("LAB_KUBE_SERVER"));
    shop.ctl("install").status(2).says("`kind` is not on PATH");
    hide_programs(&mut shop, &["docker", "podman", "buildah"]);
    shop.ctl("install").status(2).says("none of `docker`, `podman` and `buildah` is on PATH");
    shop.edit("blueprint.yaml", "context: app", "context: app\n      builder: podman");
    shop.ctl("install").status(2).says("the builder `podman` is not on PATH");
    assert_eq!(shop.namespace.names("deployments,secrets"), [""; 0]);
}

#[test]
fn it_is_delivered_as_each_kind_of_cluster_needs() {
    let shop = Shop::example();
    shop.nodes("  image: {type: ctl.nodes.Image, properties: {name: shop, context: app}}");
    let delivered_to = |context: &str| {
        shop.use_context(context, &lab("LAB_KUBE_SERVER"));
        shop.ctl("install").success();
        let reference = shop.runtime_properties("image")["reference"].as_str().unwrap().to_string();
        shop.trace().join("; ").replace(&reference, "IMAGE").replace(&shop.path("").display().to_string(), "")
    };
    ["kind", "k3d"].iter().for_each(|tool| _ = shop.stand_in(tool, LOADER));
    assert_eq!(delivered_to("kind-dev"), "kind load image-archive ARCHIVE --name dev");
    assert_eq!(delivered_to("k3d-dev"), "k3d image import ARCHIVE --cluster dev");
    assert_eq!(delivered_to("k3d-dev"), "");

    ["docker", "kind"].iter().for_each(|tool| _ = shop.stand_in(tool, r#"echo "${0##*/} $*" >>"$TRACE""#));
    shop.write("app/new", "");
    assert_eq!(delivered_to("docker-desktop"), "docker build --tag IMAGE --file app/Dockerfile app");
    assert_eq!(delivered_to("kind-dev"), "kind load docker-image IMAGE --name dev");
    assert_eq!(delivered_to("staging"), "docker push IMAGE");
    shop.edit("blueprint.yaml", "context: app", r#"context: app, deliver: {command: 'echo "got $IMAGE" >>"$TRACE"'}"#);
    assert_eq!(delivered_to("staging"), "got IMAGE");
}

#[test]
fn it_is_pushed_to_a_real_registry() {
    let mut shop = Shop::example();
    let (registry, name) = (lab("LAB_REGISTRY"), unique("shop"));
    let logins = shop.outside("logins.json");
    shop.set("REGISTRY_AUTH_FILE", logins);
    shop.nodes(&format!(
        "  image: {{type: ctl.nodes.Image, properties: {{name: '{registry}/{name}', context: app, deliver: push}}}}"
    ));
    shop.ctl("install").status(1).says("`buildah push`");
    let (user, password) = (lab("LAB_REGISTRY_USER"), lab("LAB_REGISTRY_PASSWORD"));
    assert!(
        shop.program("buildah")
            .args(["login", "--tls-verify=false", "-u", &user, "-p", &password, &registry])
            .output()
            .unwrap()
            .status
            .success()
    );
    shop.ctl("install").success();
    let tags = shop
        .program("curl")
        .args(["-s", &format!("http://{user}:{password}@{registry}/v2/{name}/tags/list")])
        .output()
        .unwrap();
    let reference = shop.runtime_properties("image")["reference"].clone();
    let tag = reference.as_str().unwrap().rsplit(':').next();
    assert_eq!(serde_json::from_slice::<serde_json::Value>(&tags.stdout).unwrap()["tags"], json!([tag]));
}
