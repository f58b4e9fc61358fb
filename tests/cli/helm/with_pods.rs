//! The example, whose pods really run.

use super::fixture::Project;
use crate::support::lab;

on_both_helms!(the_example_installs_and_a_bad_image_fails_long_before_helm_would_give_up);

fn the_example_installs_and_a_bad_image_fails_long_before_helm_would_give_up(helm: &str) {
    let app = Project::new(helm);
    std::fs::remove_dir_all(app.path("chart")).unwrap();
    app.copy("blueprints/helm", "");
    let image = lab("LAB_IMAGE");
    app.ctl(&format!("install -i namespace={} -i image=NOT:an:image", app.ns.name)).status(1).says("InvalidImageName");
    assert_eq!(app.history("site"), ["failed"]);

    app.ctl(&format!("install -i image={image}")).success().says("revision = 1");
    assert!(app.ns.get("deployment/site").unwrap()["status"]["readyReplicas"].as_i64() > Some(0));
    assert_eq!(app.page("site")["index.html"], "<h1>Hello from Helm</h1>");
    app.ctl("plan --check").success();
    app.uninstall_leaves_nothing();
    assert_eq!(app.ns.get("deployment/site"), None);
}
