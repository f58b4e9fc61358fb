//! `ctl revert`

use serde_json::json;

use super::{ENGINES, installed_in, nested, remove_files, runs, shop};
use crate::dev::shop::Shop;
use crate::state::Place;
use crate::support::{Sandbox, Server, sorted};

#[test]
fn it_goes_back_to_the_last_good_install_from_a_machine_with_only_the_store() {
    for engine in ENGINES {
        let place = Place::new(engine);
        let (project, other) = (installed_in(&place), place.shared_with(Sandbox::new()));
        other.ctl("revert -d app").status(2).says("no earlier successful install");
        project.ctl("install -i word=second").success();
        project.edit("step.sh", "$who $word", "$who $word edited");
        project.ctl("install -i word=bad --only api").status(1);
        remove_files(&project);

        assert_eq!(other.plan("--revert -d app"), ["api update"]);
        other.ctl("revert -d app").success().says("Going back to run 2").says("data does not come back");
        assert_eq!(other.trace(), ["update api second"]);
        assert_eq!(other.plan("-d app"), [""; 0]);
        other.ctl("revert -d app 3").status(2).says("not a successful install");
        other.ctl("revert -d app 1").success();
        assert_eq!(
            (other.trace(), other.ctl("outputs word -d app").stdout),
            (vec!["update api first".into()], "first\n".into())
        );
        assert_eq!(runs(&other, "-d app")[..3], ["5 revert done", "4 revert done", "3 install failed"]);
        other.ctl("revert -d app").success().says("Going back to run 4");
    }
}

#[test]
fn it_asks_before_a_loss_and_uses_todays_secrets() {
    let project = shop();
    project.edit("blueprint.yaml", "who: db", "who: {get_secret: who}");
    project.ctl("secrets set who old-value").success();
    project.ctl("install").success();
    project.ctl("secrets set who new-value").success();
    project.ctl("install -i size=2 --yes").success();
    project.trace();
    project.ctl("revert").status(2).says("destroys a Database");
    project.ctl("revert --allow-loss db").success();
    assert_eq!(project.trace(), ["delete new-value 2", "create new-value 1"]);

    project.ctl("uninstall").success();
    project.ctl("install").success();
    project.ctl("revert 1").status(2).says("it was uninstalled since");
}

#[test]
fn it_takes_nested_components_back_with_their_own_files() {
    for engine in ENGINES {
        let place = Place::new(engine);
        let (top, other) = (nested(&place), place.shared_with(Sandbox::new()));
        top.ctl("install").success();
        top.edit("../leaf/blueprint.yaml", "default: 1", "default: 2");
        top.ctl("install -i word=second --yes").success();
        remove_files(&top);
        other.ctl("revert -d app --yes").success();
        assert_eq!(sorted(other.trace()), ["create db 1", "delete db 2", "update api first"]);
    }
}

#[test]
fn an_install_can_revert_when_it_fails_and_still_fails() {
    let project = shop();
    project.ctl("install -i word=bad --revert-on-failure").status(1).says("was not reverted");
    project.ctl("uninstall --forget").success();
    project.ctl("install -i word=good").success();
    project.ctl("run-workflow rollback").success().says("`ctl revert`");
    project.trace();
    project.ctl("install -i size=2 --revert-on-failure").status(2).never_says("Going back");
    let ran = project.ctl("install -i word=bad --revert-on-failure --json").status(1);
    assert!(ran.stdout.lines().last().unwrap().starts_with(r#"{"event":"error","status":1"#), "{}", ran.stdout);
    project.ctl("plan -i word=bad --out ../bad.plan").success();
    project.ctl("install --plan ../bad.plan --revert-on-failure").status(1);
    assert_eq!(project.trace(), ["update api bad", "update api good", "update api bad", "update api good"]);
    assert_eq!(project.plan(""), [""; 0]);
}

#[test]
fn it_brings_back_the_image_the_manifests_and_the_charts_version_with_pods() {
    let shop = Shop::example();
    let publish = |version: &str| {
        for words in [
            &["package", "charts/stock", "--version", version, "--destination", "../repo"][..],
            &["repo", "index", "../repo"],
        ] {
            assert!(shop.program("helm").args(words).output().unwrap().status.success());
        }
    };
    let state = || {
        let listed = shop.program("helm").args(["list", "-o", "json"]).output().unwrap().stdout;
        let chart = serde_json::from_slice::<serde_json::Value>(&listed).unwrap()[0]["chart"].clone();
        json!([chart, shop.in_pod("cat /www/index.html /www/built"), shop.namespace.names("configmaps")])
    };
    publish("1.0.0");
    let repository = Server::of_folder(shop.outside("repo"));
    shop.edit("blueprint.yaml", "chart: charts/stock", &format!("chart: stock, repo: '{}'", repository.url));
    shop.write(".gitignore", "built");
    shop.write("app/static/built", "one");
    shop.ctl("plan --out ../first.plan").success();
    publish("2.0.0");
    shop.ctl("install --plan ../first.plan").success();
    let first = state();
    assert_eq!(first[0], "stock-1.0.0");

    shop.write("app/static/built", "two");
    shop.write("app/static/index.html", "<h1>two</h1>");
    shop.write("k8s/more.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: more}\n");
    shop.ctl("install --refresh").success();
    assert_eq!(state(), json!(["stock-2.0.0", "<h1>two</h1>two", ["more", "stock", "web-config"]]));
    shop.ctl("revert").success();
    assert_eq!(state(), first);
}
