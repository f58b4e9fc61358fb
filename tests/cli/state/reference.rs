//! Against Cloudify's own `cfy`.

use std::process::Command;

use crate::support::{Running, Sandbox, lab, sorted};

#[test]
#[ignore = "needs the reference material"]
fn what_the_real_cfy_installed_is_imported_with_an_empty_plan_and_uninstalled() {
    let (dev, material) = (Sandbox::with_copy_of("tests/fixtures/cfy/blueprint"), lab("CTL_REFERENCE"));
    let cache = std::env::var("XDG_CACHE_HOME").unwrap_or_else(|_| lab("HOME") + "/.cache");
    let mut cfy = Command::new(format!("{material}/bench/reference"));
    cfy.args(["install", "blueprint.yaml", "-i", "greeting=real"]).current_dir(dev.path(""));
    // Scripts find cfy's `ctx` on the path.
    cfy.env("PATH", format!("{cache}/ctl-reference/bin:{}", lab("PATH")));
    cfy.env("REFERENCE_TYPES", format!("{material}/traces/types.yaml")).env("REFERENCE_STATE", dev.outside("cfy"));
    Running::start(cfy.env("TRACE", dev.outside("trace"))).wait().success();
    let installed = dev.trace();
    assert_eq!(installed.len(), 10);

    dev.ctl("state import --from-cfy ../cfy blueprint.yaml").success().never_says("warning");
    assert_eq!((dev.plan(""), dev.trace()), (vec![], vec![]));
    dev.ctl("uninstall").success();
    assert_eq!(sorted(dev.trace()), sorted(installed.iter().map(|line| line.replace("create", "delete")).collect()));
}
