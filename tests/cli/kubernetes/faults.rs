//! Each failure names its cause, and loses nothing.

use serde_json::json;

use super::proxy::{Proxy, Reply, refusal};
use super::*;
use crate::support::cluster::kubeconfig;
use crate::support::lab;

fn installed() -> (Dev, Proxy) {
    let mut dev = Dev::with_nodes(&config_map("a", "1", ""));
    let proxy = Proxy::before(&mut dev);
    dev.ctl("install").success();
    (dev, proxy)
}

#[track_caller]
fn assert_nothing_was_lost(mut dev: Dev) {
    assert_eq!(dev.ns.names("cm"), ["a"]);
    use_own_kubeconfig(&mut dev);
    dev.ctl("uninstall").success();
    assert_eq!(dev.ns.names("cm"), NONE);
}

#[test]
fn an_unreachable_cluster_is_named() {
    let (dev, _proxy) = installed();
    // Nothing listens on a port that a socket is bound to without listening, and nothing else can take it.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let server = format!("https://{}", closed.local_addr().unwrap());
    dev.write("../kubeconfig", kubeconfig(&server, "unused").to_string());
    dev.ctl("uninstall --timeout 6").status(1).says(&format!("cannot reach the cluster at {server}")).says("refused");
    assert_nothing_was_lost(dev);
}

#[test]
fn a_rejected_credential_and_a_missing_permission_are_named() {
    let mut dev = Dev::with_nodes(&config_map("a", "1", ""));
    dev.ctl("install").success();
    dev.set("KUBECONFIG", "../kubeconfig");
    let limited = lab("LAB_KUBE_LIMITED_TOKEN");
    for (token, cause) in [("not-a-real-token", "rejected the credential (401"), (&limited, "(403 Forbidden)")] {
        dev.write("../kubeconfig", kubeconfig(&lab("LAB_KUBE_SERVER"), token).to_string());
        for command in ["install", "uninstall"] {
            dev.ctl(command).status(1).says(cause).never_says(token);
        }
    }
    assert_nothing_was_lost(dev);
}

#[test]
fn a_credential_that_is_rejected_mid_run_is_renewed_once() {
    let (dev, proxy) = installed();
    proxy.rule(|seen| if seen.line.starts_with("DELETE") { refusal(401, "Unauthorized") } else { Reply::Forward });
    proxy.requests();
    dev.ctl("uninstall").status(1).says("401");
    assert_eq!(proxy.requests().iter().filter(|line| line.starts_with("DELETE")).count(), 2);
    assert_nothing_was_lost(dev);
}

#[test]
fn a_busy_server_is_retried_until_the_deadline() {
    let (dev, proxy) = installed();
    dev.edit("blueprint.yaml", r#""key":"1""#, r#""key":"2""#);
    let mut codes = vec![429, 503, 500, 429];
    proxy.rule(move |seen| match seen.line.starts_with("PATCH") && !seen.line.contains("dryRun") {
        true => codes.pop().map_or(Reply::Forward, |code| refusal(code, "slow down")),
        false => Reply::Forward,
    });
    dev.ctl("install").success().says("is limiting requests (429");
    assert_eq!(dev.field("cm/a", "/data/key"), "2");

    proxy.rule(|_| refusal(429, "slow down"));
    dev.ctl("uninstall --timeout 6").status(1).says("429 Too Many Requests");
    assert_nothing_was_lost(dev);
}

#[test]
fn a_not_found_that_is_not_the_clusters_does_not_mean_gone() {
    let (dev, proxy) = installed();
    proxy.rule(|_| Reply::With(404, json!("no such site")));
    dev.ctl("uninstall").status(1).says("404");
    assert_nothing_was_lost(dev);
}

fn as_another_cluster(proxy: &Proxy) {
    proxy.rule(|seen| match seen.line.ends_with("/kube-system") {
        true => Reply::With(200, json!({"metadata": {"uid": "another"}})),
        false => Reply::Forward,
    });
}

#[test]
fn a_different_cluster_is_refused_but_the_same_one_at_another_address_is_not() {
    let (mut dev, proxy) = installed();
    as_another_cluster(&proxy);
    proxy.requests();
    dev.ctl("plan").status(1).says("a different cluster is at that address now");
    dev.nodes(&(config_map("a", "1", "") + &config_map("new", "1", "")));
    dev.ctl("install").status(1).says("--replace a");

    let second = Proxy::before(&mut dev);
    as_another_cluster(&second);
    dev.ctl("uninstall").status(1).says("now leads to a different cluster");
    assert_eq!([proxy.writes(), second.writes()].concat(), NONE);
    assert_nothing_was_lost(dev);
}

#[test]
fn replace_moves_a_node_to_another_cluster_and_deletes_nothing_there() {
    let (dev, proxy) = installed();
    as_another_cluster(&proxy);
    proxy.requests();
    dev.ctl("install --replace a").success().says("/a in the cluster that was at");
    assert_eq!(proxy.writes(), ["PATCH configmaps/a"]);
    dev.ctl("plan --check").success();
}

#[test]
fn an_immutable_field_is_named_and_replaced_only_on_request() {
    let dev = Dev::with_nodes(&node("web", "Deployment", &workload("web", 0), ""));
    dev.ctl("install").success();
    let before = dev.field("deploy/web", "/metadata/uid");
    dev.edit("blueprint.yaml", "app: web", "app: other");
    dev.ctl("install").status(1).says("`spec.selector` of Deployment").says("immutable").says("--replace web");
    assert_eq!(dev.field("deploy/web", "/metadata/uid"), before);
    dev.ctl("install --replace web").success();
    assert_eq!(dev.field("deploy/web", "/spec/selector/matchLabels/app"), "other");
}

#[test]
fn a_run_that_is_killed_before_it_hears_of_a_write_loses_nothing() {
    let mut dev = Dev::with_nodes(&config_map("a", "1", "use_if_exists: false"));
    let proxy = Proxy::before(&mut dev);
    let kill_at = |method: &'static str, command| {
        let is_it = move |line: &str| line.starts_with(method) && !line.contains("dryRun");
        proxy.rule(move |seen| if is_it(&seen.line) { Reply::Withheld } else { Reply::Forward });
        proxy.requests();
        let running = dev.spawn(command);
        crate::support::eventually("the write is made", || proxy.requests().iter().any(|line| is_it(line)));
        running.kill();
        proxy.lift();
    };
    kill_at("PATCH", "install");
    dev.ctl("uninstall").success();
    assert_eq!(dev.ns.names("cm"), NONE);

    kill_at("PATCH", "install");
    dev.ctl("install").success().never_says("adopted");
    // A repair makes a new object, which the old record must not disown.
    dev.ns.kubectl(&["delete", "cm", "a"]);
    kill_at("PATCH", "install");
    kill_at("DELETE", "uninstall");
    assert_eq!(dev.ns.names("cm"), NONE);
    dev.ctl("install").success();
    assert_nothing_was_lost(dev);
}
