//! The README's first example.

use crate::support::{Sandbox, eventually, get, is_alive};

#[test]
fn hello_serves_its_page_and_uninstalls_without_a_trace_after_its_files_are_deleted() {
    let dev = Sandbox::new();
    dev.copy("blueprints/hello", "hello");
    dev.ctl("install hello").success().says("Installed hello in").says("3 created").says("url = http://127.0.0.1:");
    let url = dev.ctl("outputs url").success().stdout;
    assert!(get(&url).unwrap().contains("<h1>Hello from ctl</h1>"));

    dev.ctl_with(&["install", "hello", "-i", "greeting=Grüße <b>"]).success().says("1 updated, 2 unchanged");
    // The server logs each request to a stream that the first ctl no longer reads.
    assert!(get(&url).unwrap().contains("<h1>Grüße &lt;b&gt;</h1>"));
    dev.ctl("run-workflow check_status").success();

    let server = dev.runtime_properties("server")["pid"].clone();
    std::fs::remove_dir_all(dev.path("hello")).unwrap();
    dev.ctl("uninstall").success().says("3 deleted");
    assert_eq!(get(&url), None);
    eventually("the server is gone", || !is_alive(&server));
    assert_eq!(std::fs::read_dir(dev.outside("tmp")).unwrap().count(), 0);
    assert_eq!(dev.ctl("deployments --json").success().json(), serde_json::json!([]));
    dev.ctl("logs -d hello server").success().says("listening on port");
}
