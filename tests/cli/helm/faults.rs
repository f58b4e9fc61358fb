//! A cluster that is busy, or is not the one on record, as a proxy makes it seem.

use serde_json::json;

use super::fixture::{NOTHING, Project};
use crate::kubernetes::proxy::{Proxy, Reply, refusal};
use crate::support::cluster::use_own_kubeconfig;

on_both_helms!(a_different_cluster_is_refused_and_a_busy_one_is_waited_for);

fn a_different_cluster_is_refused_and_a_busy_one_is_waited_for(helm: &str) {
    let mut app = Project::new(helm);
    app.ctl("install").success();
    app.changes();
    let proxy = Proxy::before(&mut app);
    proxy.rule(|seen| match seen.line.contains("/namespaces/kube-system") {
        true => Reply::With(200, json!({"metadata": {"uid": "another"}})),
        false => Reply::Forward,
    });
    app.ctl("uninstall").status(1).says("a different cluster");

    proxy.rule(|seen| if seen.line.contains("/secrets") { refusal(429, "slow down") } else { Reply::Forward });
    let mut uninstall = app.spawn("uninstall");
    uninstall.wait_for("429", 2);
    uninstall.kill();
    assert_eq!(app.changes(), NOTHING);
    use_own_kubeconfig(&mut app);
    app.uninstall_leaves_nothing();
}
