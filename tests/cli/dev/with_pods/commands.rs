//! The commands that work on a node's pods, on blueprints that do not import `plugin:ctl`. None needs kubectl.

use std::io::Write;

use rustix::process::Signal;
use serde_json::json;

use crate::dev::shop::{Shop, hide_programs};
use crate::support::{Running, eventually};

fn installed(edit: impl FnOnce(&Shop)) -> Shop {
    let mut shop = Shop::of_cloudify();
    hide_programs(&mut shop, &["kubectl"]);
    edit(&shop);
    shop.ctl("install").success();
    shop
}

fn add_sidecar(shop: &Shop, line: &str) {
    let sidecar = json!({"name": "side", "image": "busybox:1.37", "command": ["sh", "-c", line], "env": [{"name": "WHO", "value": "side"}]});
    shop.edit("k8s/web.yaml", "---\n", &format!("        - {sidecar}\n---\n"));
}

#[test]
fn logs_shows_the_pods_follows_new_ones_and_has_a_crashed_containers_last_lines() {
    let shop = installed(|shop| add_sidecar(shop, "echo ready; trap 'echo last words; exit 9' TERM; sleep 600 & wait"));
    shop.ctl("logs --pods").success().says("/web │ Open all day").says("/side │ ready");
    shop.ctl("logs web --pods -c side").success().never_says("Open all day");
    shop.ctl("logs web --pods -c sdie").status(2).says("the pods have `web`, `side`");
    shop.ctl("logs config --pods").status(2).says("no pods");
    shop.ctl("exec web -c side -- kill 1");
    eventually("it has been started again", || {
        shop.ctl("logs web --pods -c side").stdout.matches("ready").count() == 2
    });
    shop.ctl("logs web --pods").success().says("last words");

    let mut following = shop.spawn("logs web --pods -f");
    following.wait_for("Open all day", 1);
    shop.ctl("restart web").success();
    following.wait_for("Open all day", 2);
    following.signal(Signal::INT);
    following.wait().status(130);
}

#[test]
fn exec_passes_the_streams_the_words_and_the_status() {
    let shop = installed(|shop| add_sidecar(shop, "trap exit TERM; sleep 600 & wait"));
    let ran = shop
        .ctl_with(&["exec", "web", "--", "sh", "-c", "echo \"$1\"; echo no >&2; exit 7", "sh", "a b;&=$(c) %20"])
        .status(7);
    assert_eq!((ran.stdout.as_str(), ran.stderr.as_str()), ("a b;&=$(c) %20\n", "no\n"));
    let long = "line\n".repeat(200_000);
    assert!(shop.ctl_with_stdin("exec web -- cat", &long).success().stdout == long);
    assert_eq!(shop.ctl("exec web -c side -- env").success().stdout.matches("WHO=side").count(), 1);
    shop.ctl("exec web -- absent").status(1).says("executable file not found");
    shop.ctl("exec wbe -- true").status(2).says("did you mean `web`");
    shop.ctl("exec web -- tty").says("not a tty");

    let (typed, mut keyboard) = std::io::pipe().unwrap();
    let line = format!("stty cols 91 rows 33; {} exec web; echo status $?; stty -a", env!("CARGO_BIN_EXE_ctl"));
    let mut terminal = Running::start(shop.program("script").args(["-qfec", &line, "/dev/null"]).stdin(typed));
    terminal.wait_for("# ", 1);
    keyboard.write_all(b"until [ \"$(stty size)\" = '33 91' ]; do sleep 1; done; exit 5\n").unwrap();
    terminal.wait().says("status 5").says(" icanon");

    shop.namespace.kubectl(&["scale", "deployment/web", "--replicas=0"]);
    eventually("no pod is ready", || shop.ctl("exec web -- true").stderr.contains("has no pod that is ready"));
}

#[test]
fn they_find_the_pods_of_a_helm_release_and_work_while_the_lock_is_held() {
    let shop = Shop::empty();
    shop.ctl("init helm").success();
    shop.edit("chart/templates/deployment.yaml", "[httpd, -f,", "[httpd, -v, -f,");
    shop.ctl(&format!("install -i namespace={}", shop.namespace.name)).success();
    let before = shop.pods("site");
    shop.ctl("restart site").success().says("restarted");
    assert_ne!(shop.pods("site"), before);
    assert_eq!(shop.plan(""), [""; 0]);

    let hold = "  hold:\n    type: cloudify.nodes.Root\n    interfaces: {cloudify.interfaces.lifecycle: {create: hold.sh}}\n\noutputs:";
    shop.edit("blueprint.yaml", "outputs:", hold);
    shop.write("hold.sh", "echo holding; while [ -d \"$HOME\" ]; do sleep 1; done");
    let mut install = shop.spawn("install");
    install.wait_for("holding", 1);
    shop.ctl("exec site -- wget -qO- 127.0.0.1:8080").success().says("Hello from Helm");
    eventually("the request is in the log", || shop.ctl("logs site --pods").success().stdout.contains("response:200"));
    shop.ctl("status --live").success().says("ready");
    shop.spawn("forward site 0:80").wait_for("-> service/site:80", 1);
}

#[test]
fn the_workflows_restart_stop_and_start_claim_only_what_they_did() {
    let shop = installed(|_| {});
    let before = shop.pods("web");
    shop.ctl("run-workflow stop").success().says("it has no `stop` operation").never_says("stopped");
    shop.ctl("run-workflow start").success().never_says("started");
    assert_eq!(shop.pods("web"), before);
    shop.ctl("run-workflow restart").success().says("1 restarted");
    assert_ne!(shop.pods("web"), before);
    shop.ctl("restart config").success().never_says("restarted");
    shop.ctl("restart wbe").status(2).says("did you mean `web`");
}

#[test]
fn live_status_tells_what_is_ready_missing_or_drifted_and_writes_nothing() {
    let shop = installed(|_| {});
    let live = || {
        let status = shop.ctl("status --live --json").success().json();
        json!([status["instances"][0]["live"]["state"], status["instances"][1]["live"]["state"]])
    };
    let stored = || ["status --json", "instances --json", "logs --json"].map(|line| shop.ctl(line).success().stdout);
    let before = stored();
    assert_eq!(live(), json!(["ready", "ready"]));
    shop.namespace.kubectl(&["patch", "configmap/web-config", "-p", r#"{"data": {"MOTTO": "Closed"}}"#]);
    shop.namespace.kubectl(&["delete", "service/web"]);
    assert_eq!(live(), json!(["drifted", "missing"]));
    shop.ctl("status --live").success().says("MOTTO").says("/web");
    assert_eq!(stored(), before);
    assert!(shop.namespace.get("service/web").is_none());

    shop.ctl("install").success();
    shop.ctl("run-workflow check_status").success();
    shop.ctl("status").success().says("healthy at 20");
    shop.in_pod("rm /www/index.html");
    eventually("the probe fails", || live() == json!(["ready", "not_ready"]));
}
