//! Runs that are killed or interrupted while helm holds its lock on a release.

use rustix::process::{Pid, Signal, kill_process};

use super::fixture::{NOTHING, Project};
use crate::support::{eventually, is_alive};

on_both_helms!(
    a_pending_install_and_a_pending_upgrade_are_repaired_by_the_next_install,
    a_pending_release_is_removed_by_uninstall,
    a_helm_that_outlives_ctl_is_stopped_by_the_next_run,
    a_lock_that_someone_else_left_is_not_broken,
);

/// Starts an install that waits for an address, and gives it with the process of its helm.
fn stuck(app: &Project) -> (crate::support::Running, i32) {
    let install = app.spawn("install -i address=true");
    eventually("helm waits", || app.ns.get("service/web").is_some());
    let pattern = format!("upgrade web --namespace={}", app.ns.name);
    let found = std::process::Command::new("pgrep").args(["-of", &pattern]).output().unwrap();
    (install, String::from_utf8(found.stdout).unwrap().trim().parse().unwrap())
}

fn kill_both(app: &Project) {
    let (install, helm) = stuck(app);
    install.kill();
    kill_process(Pid::from_raw(helm).unwrap(), Signal::KILL).unwrap();
    eventually("helm is gone", || !is_alive(helm));
}

fn a_pending_install_and_a_pending_upgrade_are_repaired_by_the_next_install(helm: &str) {
    let app = Project::new(helm);
    kill_both(&app);
    assert_eq!(app.history("web"), ["pending-install"]);
    app.converge("-i address=false", &["web create"], &["upgrade web"]).says("left pending-install");
    assert_eq!(app.history("web"), ["deployed"]);

    kill_both(&app);
    assert_eq!(app.history("web"), ["deployed", "pending-upgrade"]);
    app.converge("-i address=false;greeting=again", &["web update"], &["rollback web", "upgrade web"]);
    assert_eq!((&app.page("web")["greeting"], app.ns.names("services")), (&"again".into(), vec![]));
    app.uninstall_leaves_nothing();
}

fn a_pending_release_is_removed_by_uninstall(helm: &str) {
    let app = Project::new(helm);
    kill_both(&app);
    app.uninstall_leaves_nothing();
    app.ctl("install").success();
    kill_both(&app);
    app.uninstall_leaves_nothing();
}

fn a_helm_that_outlives_ctl_is_stopped_by_the_next_run(helm: &str) {
    let app = Project::new(helm);
    let (install, orphan) = stuck(&app);
    install.kill();
    app.ctl("install -i address=false").success();
    assert!(!is_alive(orphan));

    let (mut install, helm) = stuck(&app);
    install.signal(Signal::INT);
    install.wait_for("Ctrl-C", 1);
    install.signal(Signal::INT);
    install.wait().status(130);
    assert!(!is_alive(helm));
    app.ctl("install -i address=false").success().says("which a failed upgrade left behind");
    app.uninstall_leaves_nothing();
}

fn a_lock_that_someone_else_left_is_not_broken(helm: &str) {
    let app = Project::new(helm);
    app.ctl("install").success();
    let wait = if helm == "helm3" { "--wait" } else { "--wait=legacy" };
    let theirs = app.spawn_helm(&format!("upgrade web chart --set address=true {wait}"));
    eventually("their helm waits", || app.ns.get("service/web").is_some());
    theirs.kill();
    app.changes();
    app.ctl("install").status(1).says(&format!("`helm rollback web --namespace {}`", app.ns.name));
    assert_eq!(app.changes(), NOTHING);
    app.helm("rollback web").success();
    app.ctl("install").success();
}

#[test]
fn a_stuck_removal_names_the_finalizers_and_an_interrupted_one_is_finished() {
    let app = Project::new("helm3");
    app.ctl("install").success();
    let finalizers = |list: &str| {
        app.ns.kubectl(&[
            "patch",
            "configmap/web",
            "--type=merge",
            "-p",
            &format!(r#"{{"metadata":{{"finalizers":{list}}}}}"#),
        ])
    };
    finalizers(r#"["example.test/hold"]"#);
    let mut uninstall = app.spawn("uninstall");
    uninstall.wait_for("it has the finalizers example.test/hold", 1);
    uninstall.kill();
    finalizers("null");
    app.uninstall_leaves_nothing();
}
