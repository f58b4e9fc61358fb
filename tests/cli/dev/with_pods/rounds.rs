//! `ctl dev` goes on through whatever goes wrong.

use std::io::Write;
use std::process::Stdio;

use rustix::process::Signal;

use crate::dev::shop::{Shop, page, until_served};
use crate::ssh::host::Relay;
use crate::support::{Running, eventually, lab};

const WELCOME: &str = "<h1>Welcome to the shop</h1>";

#[test]
fn the_example_goes_from_a_saved_file_to_a_served_page() {
    let shop = Shop::example();
    assert!(shop.read("blueprint.yaml").lines().count() <= 35);
    let mut dev = shop.dev("--down");
    let url = dev.url("service/web:8080");
    assert_eq!(page(&url, "/").unwrap(), WELCOME);
    assert_eq!(page(&dev.url("service/stock:8081"), "/").unwrap(), r#"["tea","mugs"]"#);
    assert_eq!(shop.trace(), ["minikube image load ARCHIVE --profile minikube"]);
    dev.says("Developing app on context minikube");
    dev.says(r#""container":"web","message":"the shop is open""#);

    let first = shop.image_in_use();
    shop.write("app/static/index.html", "<h1>Synced</h1>");
    until_served(&url, "/", "<h1>Synced</h1>");
    dev.says(r#""event":"synced","files":1,"containers":1"#);
    shop.edit("k8s/config.yaml", "all day", "late");
    dev.round();
    until_served(&url, "/motto", "Open late");
    until_served(&url, "/", "<h1>Synced</h1>");
    assert_eq!((shop.image_in_use(), dev.count("image", "built")), (first.clone(), 1));

    shop.edit("app/serve.sh", "$MOTTO", "$MOTTO!");
    dev.round();
    until_served(&url, "/motto", "Open late!");
    assert_ne!(shop.image_in_use(), first);
    assert_eq!(dev.count("smoke", "passed"), 3);

    dev.stop();
    assert_eq!(shop.namespace.names("deployments,services,configmaps,secrets"), [""; 0]);
    assert_eq!(shop.ctl("deployments --json").json(), serde_json::json!([]));
}

#[test]
fn a_broken_save_a_failed_build_and_a_crashing_pod_are_each_mended_by_the_next_save() {
    let shop = Shop::with_image("");
    shop.edit("blueprint.yaml", "depends_on: [image]", "depends_on: [imgae]");
    let mut dev = shop.dev("");
    dev.says("did you mean `image`");
    shop.edit("app/Dockerfile", "COPY serve.sh", "COPY absent.sh");
    shop.edit("blueprint.yaml", "imgae", "image");
    dev.says("`buildah build` exited");
    shop.edit("app/Dockerfile", "absent.sh", "serve.sh");
    let url = dev.url("service/web:8080");
    until_served(&url, "/", WELCOME);

    shop.edit("k8s/web.yaml", "kind: Service", "kind: [Service");
    dev.says("`k8s/web.yaml` is not YAML");
    shop.edit("app/serve.sh", "trap exit TERM", "echo out of tea; exit 3");
    shop.edit("k8s/web.yaml", "[Service", "Service");
    dev.says(r#""message":"out of tea""#);
    dev.says("BackOff: Back-off restarting");
    assert_eq!(page(&url, "/").unwrap(), WELCOME);
    shop.edit("app/serve.sh", "echo out of tea; exit 3", "echo mended >/www/motto; trap exit TERM");
    until_served(&url, "/motto", "mended");
    dev.stop().says("app stays installed");
    assert_eq!(shop.namespace.names("deployments"), ["web"]);
}

#[test]
fn a_burst_of_saves_is_one_round_and_a_save_supersedes_a_build() {
    let build = r#"echo $$ >>"$TRACE"; if test -f app/slow; then exec sleep 600; fi; buildah build -q -t "$IMAGE" app"#;
    let shop = Shop::with_image(&format!("command: '{build}'"));
    let mut dev = shop.dev("");
    let url = dev.url("service/web:8080");
    shop.trace();
    (0..30).for_each(|number| shop.write(format!("app/static/{number}"), "new"));
    dev.round();
    assert_eq!(page(&url, "/29").unwrap(), "new");
    assert_eq!(dev.events("run_started").len(), 2);

    shop.trace();
    shop.write("app/slow", "");
    let mut builds = Vec::new();
    eventually("the slow build has begun", || {
        builds.extend(shop.trace());
        !builds.is_empty()
    });
    std::fs::rename(shop.path("app/slow"), shop.path("app/static/fast")).unwrap();
    dev.round();
    assert_eq!(page(&url, "/fast").unwrap(), "");
    assert!(!crate::support::is_alive(&builds[0]));
    dev.stop().says("superseded").never_says("repeating");
}

#[test]
fn it_outlasts_an_api_server_that_restarts_and_a_laptop_that_sleeps() {
    let shop = Shop::of_cloudify();
    let port = lab("LAB_KUBE_SERVER").rsplit(':').next().unwrap().parse().unwrap();
    let mut relay = Relay::to(port);
    shop.use_context("minikube", &format!("https://127.0.0.1:{}", relay.port));
    let mut dev = shop.dev("");
    let url = dev.url("service/web:8080");
    dev.says(r#""message":"Open all day""#);

    relay.lead_to(1);
    relay.cut();
    dev.says("trying again");
    shop.edit("k8s/config.yaml", "all day", "again");
    let held = std::thread::spawn({
        let url = url.clone();
        move || page(&url, "/")
    });
    dev.says("k8s/config.yaml changed");
    relay.lead_to(port);
    dev.says("is back");
    assert!(held.join().unwrap().is_some_and(|page| page.starts_with("Open")));
    until_served(&url, "/", "Open again");
    dev.round();

    dev.running.signal(Signal::STOP);
    relay.cut();
    shop.namespace.kubectl(&["delete", "pod", &shop.pods("web")[0]]);
    dev.running.signal(Signal::CONT);
    until_served(&url, "/", "Open again");
    shop.edit("k8s/config.yaml", "again", "awake");
    until_served(&url, "/", "Open awake");
    dev.says(r#""message":"Open awake""#);
    assert_eq!(dev.events("pod_log").iter().filter(|line| line["message"] == "Open all day").count(), 1);
}

#[test]
fn what_is_deleted_by_hand_is_made_again_but_not_what_is_uninstalled() {
    let shop = Shop::example();
    let mut dev = shop.dev("");
    let url = dev.url("service/web:8080");
    for object in ["service/web", "deployment/stock"] {
        shop.namespace.kubectl(&["delete", object]);
        dev.round();
        assert!(shop.namespace.get(object).is_some());
    }
    until_served(&url, "/", WELCOME);

    shop.ctl("uninstall --wait-lock 60").success();
    eventually("the forward has closed", || std::net::TcpStream::connect(&url["http://".len()..]).is_err());
    assert_eq!(dev.events("run_started").len(), 3);
    dev.stop();
    assert_eq!(shop.namespace.names("deployments,services"), [""; 0]);
}

#[test]
fn a_cluster_that_is_not_local_is_refused_unless_it_is_named() {
    let shop = Shop::of_cloudify();
    // The lab's own server, by an address that is no loopback address.
    shop.use_context("production", &lab("LAB_KUBE_SERVER").replace("127.0.0.1", "0.0.0.0"));
    let config = std::fs::read_to_string(shop.outside("kubeconfig")).unwrap();
    std::fs::write(
        shop.outside("kubeconfig"),
        config.replace(r#""server":"#, r#""tls-server-name":"localhost","server":"#),
    )
    .unwrap();
    shop.ctl("dev").status(2).says("`--allow-context production`");
    shop.ctl("dev --allow-context staging").status(2).says("is not a local cluster");
    assert_eq!(shop.ctl("deployments --json").json(), serde_json::json!([]));
    assert_eq!(shop.namespace.names("configmaps"), [""; 0]);
    shop.write("ctl.yaml", "environments: {prod: {deployment: app, context: production}}");
    shop.dev("-e prod").stop().says("Developing app on context production");
    let mut dev = shop.dev("--allow-context production");
    assert_eq!(page(&dev.url("service/web:8080"), "/").unwrap(), "Open all day");
}

#[test]
fn a_flood_of_logs_is_bounded_masked_and_not_stored() {
    let mut shop = Shop::of_cloudify();
    shop.set("CTL_SECRET_motto", "hunter2-hunter2");
    shop.edit("k8s/config.yaml", "Open all day", "'{{ motto }}'");
    shop.edit(
        "blueprint.yaml",
        r#""k8s/config.yaml""#,
        r#""k8s/config.yaml","template_variables":{"motto":{"get_secret":"motto"}}"#,
    );
    shop.edit("k8s/web.yaml", "trap exit TERM;", "yes \"flood of $MOTTO\" | head -n 50000; trap exit TERM;");
    let mut dev = shop.dev("");
    dev.says("ctl left out");
    assert!(dev.events("pod_log").len() < 25000);
    dev.stop().says("flood of ").never_says("hunter2");
    shop.ctl("logs web --pods").success().says("flood of ").never_says("hunter2");
    shop.ctl("logs").success().never_says("flood");
}

#[test]
fn a_narrow_terminal_keeps_each_nodes_readiness_and_its_whole_url() {
    let shop = Shop::of_cloudify();
    let (typed, mut keyboard) = std::io::pipe().unwrap();
    let line = format!("stty cols 30 rows 20; exec {} dev", env!("CARGO_BIN_EXE_ctl"));
    let mut terminal = shop.program("script");
    terminal.args(["-qfec", &line, "/dev/null"]).env("TERM", "xterm").env("NO_COLOR", "1").stdin(Stdio::from(typed));
    let mut running = Running::start(&mut terminal);
    running.wait_for("● web     1/1 ready\r\n    http://127.0.0.1:", 1);
    keyboard.write_all(b"\x03").unwrap();
    let shown = running.wait().status(130).says("● config  ready").never_says("Installing").stdout;
    let url = shown.rsplit("ready\r\n    http://").next().unwrap().lines().next().unwrap();
    assert!(url.parse::<std::net::SocketAddr>().is_ok(), "{url}");
    assert!(!shown.rsplit("stays installed").next().unwrap().contains('●'));
}
