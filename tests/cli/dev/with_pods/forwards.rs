//! The ports that `ctl dev` and `ctl forward` open.

use std::net::{TcpListener, TcpStream};

use rustix::process::Signal;

use crate::dev::shop::{Shop, free_port, page, until_served};
use crate::support::eventually;

fn with_ports(ports: &str) -> Shop {
    let shop = Shop::of_cloudify();
    shop.edit("k8s/web.yaml", "  ports:\n    - port: 8080", &format!("  ports: {ports}"));
    shop
}

#[test]
fn each_tcp_port_keeps_its_number_if_it_can_and_else_the_one_that_it_had_last() {
    let (free, busy) = (free_port(), TcpListener::bind("127.0.0.1:0").unwrap());
    let taken = busy.local_addr().unwrap().port();
    let shop = with_ports(&format!(
        "[{{name: a, port: {free}, targetPort: 8080}}, {{name: b, port: {taken}, targetPort: 8080}}, \
         {{name: c, port: 80, targetPort: 8080}}, {{name: d, port: 53, protocol: UDP}}]"
    ));
    let urls_of_a_session = || {
        let mut dev = shop.dev("");
        let urls = [free, taken, 80].map(|port| dev.url(&format!("service/web:{port}")));
        urls.iter().for_each(|url| assert_eq!(page(url, "/").unwrap(), "Open all day"));
        assert!(TcpStream::connect(("127.0.0.2", free)).is_err());
        dev.stop().never_says("service/web:53");
        urls
    };
    let urls = urls_of_a_session();
    assert_eq!(urls[0], format!("http://127.0.0.1:{free}"));
    assert!(!urls[1].ends_with(&format!(":{taken}")) && !urls[2].ends_with(":80"));
    assert_eq!(urls_of_a_session(), urls);
}

#[test]
fn a_pinned_port_that_is_busy_or_mistyped_is_told_and_the_loop_goes_on() {
    let shop = with_ports("[{name: http, port: 80, targetPort: 8080}, {name: other, port: 81}]");
    let (port, other) = (free_port(), free_port());
    shop.ctl("dev --forward 80:web").status(2).says("LOCAL:SERVICE:PORT");
    let busy = TcpListener::bind(("127.0.0.1", port)).unwrap();
    let mut dev = shop.dev(&format!("--no-forward --forward {port}:web:http --forward {other}:wbe:80"));
    dev.says(&format!("cannot forward port {port}"));
    dev.says(&format!("`--forward {other}:wbe:80` names no"));
    drop(busy);
    shop.edit("k8s/config.yaml", "all day", "now");
    until_served(&format!("http://127.0.0.1:{port}"), "/", "Open now");
    assert_eq!(dev.events("forwarding").len(), 1);
}

#[test]
fn a_forward_outlives_its_pod_and_holds_a_connection_until_another_is_ready() {
    let shop = with_ports("[{name: http, port: 80, targetPort: 8080}]");
    shop.ctl("install").success();
    let port = free_port();
    let url = format!("http://127.0.0.1:{port}");
    let mut forward = shop.spawn(&format!("forward web {port}:http"));
    forward.wait_for(&format!("{url} -> service/web:80"), 1);
    assert_eq!(page(&url, "/").unwrap(), "Open all day");
    shop.ctl(&format!("forward web {port}:80")).status(1).says("cannot listen on port");
    shop.ctl("forward web grpc").status(2).says("its Services have `80`");
    shop.ctl("forward config 80").status(2).says("no pods");

    shop.namespace.kubectl(&["scale", "deployment/web", "--replicas=0"]);
    eventually("the pod has gone", || shop.namespace.names("pods").is_empty());
    let held = std::thread::spawn(move || page(&url, "/"));
    shop.namespace.kubectl(&["scale", "deployment/web", "--replicas=1"]);
    assert_eq!(held.join().unwrap().unwrap(), "Open all day");
    forward.signal(Signal::INT);
    forward.wait().status(130);

    let mut to_pod = shop.spawn("forward web 0:8080 --json");
    to_pod.wait_for("\n", 1);
    let event: serde_json::Value = serde_json::from_str(&to_pod.output()[0]).unwrap();
    assert_eq!(page(event["url"].as_str().unwrap(), "/").unwrap(), "Open all day");
}
