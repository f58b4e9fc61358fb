//! `blueprints/environment`.

use super::{NONE, deployments, output};
use crate::support::Sandbox;

#[test]
fn the_environment_example_installs_updates_and_leaves_nothing() {
    let dev = Sandbox::with_copy_of("blueprints/environment");
    dev.ctl("install -d shop").success();
    assert_eq!(deployments(&dev), ["shop", "shop-service<shop", "shop-storage<shop"]);
    let settings = output(&dev, "settings");
    let password = dev.ctl("secrets get shop-password").success().stdout;
    assert_eq!(dev.read(&settings), format!("stage=dev\npassword={}\n", password.trim()));

    dev.ctl("install -d shop -i stage=test").success();
    assert!(dev.read(&settings).starts_with("stage=test\n"));
    dev.ctl("plan -d shop --check").success();
    dev.ctl("uninstall").success();
    assert_eq!(deployments(&dev), NONE);
    assert_eq!(std::fs::read_dir(dev.outside("tmp")).unwrap().count(), 0);
    dev.ctl("secrets list").success().never_says("shop-password");
}
