//! Files that `ctl dev` copies into running containers.

use std::os::unix::fs::symlink;

use crate::dev::shop::{Shop, page, until_served};
use crate::support::eventually;

const SYNC: &str = "sync: [{from: app/static, to: /www}]";

#[test]
fn changes_and_deletions_reach_each_container_whatever_the_files_are_called() {
    let shop = Shop::with_image(SYNC);
    shop.edit("k8s/web.yaml", "spec:\n  selector:\n", "spec:\n  replicas: 2\n  selector:\n");
    shop.write("app/static/old/gone.txt", "built in");
    let mut dev = shop.dev("");
    let names = ["-rf", "a b", "it's \"so\"", "$(touch pwned)", "`touch pwned`;", "two\nlines", "*", "Grüße/世界"];
    names.iter().for_each(|name| shop.write(format!("app/static/{name}"), name));
    std::fs::remove_dir_all(shop.path("app/static/old")).unwrap();
    let listing = |pod: &str| {
        let line = "cd /www; find . -type f ! -name motto ! -name index.html -exec sh -c 'printf \"%s=\" \"$1\"; cat \"$1\"; printf \"|\"' _ {} \\;";
        let listed = shop.namespace.kubectl(&["exec", pod, "--", "sh", "-c", line]);
        crate::support::sorted(listed.split_terminator('|').map(String::from).collect())
    };
    let until_all_hold = |names: &[&str]| {
        let wanted = crate::support::sorted(names.iter().map(|name| format!("./{name}={name}")).collect());
        eventually("each container has the files", || shop.pods("web").iter().all(|pod| listing(pod) == wanted));
    };
    until_all_hold(&names);
    dev.says(r#""containers":2"#);
    names[1..].iter().for_each(|name| std::fs::remove_file(shop.path(format!("app/static/{name}"))).unwrap());
    until_all_hold(&names[..1]);
    assert_eq!(shop.in_pod("ls /pwned /www/pwned /www/old 2>/dev/null; cat /www/motto"), "Open all day\n");
    assert_eq!(dev.events("run_started").len(), 1);
}

#[test]
fn nothing_is_written_outside_to() {
    let shop = Shop::with_image(&format!("{SYNC}, command: 'test ! -f broken && buildah build -q -t $IMAGE app'"));
    let mut dev = shop.dev("");
    let url = dev.url("service/web:8080");
    shop.in_pod(
        "mkdir /private; echo kept >/private/file; ln -s /private /www/planted; ln -s /private/file /www/alias",
    );
    symlink("/private", shop.path("app/static/link")).unwrap();
    shop.write("app/static/one", "1");
    until_served(&url, "/one", "1");

    std::fs::remove_file(shop.path("app/static/link")).unwrap();
    for name in ["link/file", "alias"] {
        shop.write(format!("app/static/{name}"), "synced");
    }
    let pod = shop.pods("web").remove(0);
    ["/link/file", "/alias"].iter().for_each(|path| until_served(&url, path, "synced"));
    // The build that follows fails, so the same pod stays to be looked at.
    shop.write("broken", "");
    shop.write("app/static/planted/file", "synced");
    dev.says("/www/planted is a link");
    dev.round();
    assert_eq!(shop.pods("web"), [pod]);
    assert_eq!(shop.in_pod("ls /private; cat /private/file"), "file\nkept\n");

    shop.edit("blueprint.yaml", "to: /www", "to: /www/../etc");
    dev.says("`to` must be an absolute path with no `..`");
}

#[test]
fn a_new_or_restarted_container_gets_the_files_and_the_next_install_builds() {
    let shop = Shop::with_image(SYNC);
    let mut dev = shop.dev("");
    let (url, built) = (dev.url("service/web:8080"), shop.image_in_use());
    shop.write("app/static/index.html", "synced");
    until_served(&url, "/", "synced");
    shop.namespace.kubectl(&["delete", "pod", &shop.pods("web")[0]]);
    dev.running.wait_for(r#""event":"synced""#, 2);
    until_served(&url, "/", "synced");
    shop.in_pod("(sleep 1; kill 1) >/dev/null 2>&1 &");
    dev.running.wait_for(r#""event":"synced""#, 3);
    until_served(&url, "/", "synced");
    assert_eq!(shop.image_in_use(), built);
    dev.stop();

    assert_eq!(shop.plan(""), ["image update", "web update"]);
    shop.ctl("install").success();
    assert_ne!(shop.image_in_use(), built);
    assert_eq!(shop.in_pod("cat /www/index.html"), "synced");
    assert_eq!(shop.plan(""), [""; 0]);
}

#[test]
fn a_pod_does_not_keep_synced_files_that_were_undone_after_the_loop() {
    let shop = Shop::with_image(SYNC);
    let original = shop.read("app/static/index.html");
    let mut dev = shop.dev("");
    shop.write("app/static/index.html", "an experiment");
    until_served(&dev.url("service/web:8080"), "/", "an experiment");
    dev.stop();
    shop.write("app/static/index.html", &original);
    shop.ctl("install").success();
    assert_eq!(shop.in_pod("cat /www/index.html"), original);
}

#[test]
fn a_failed_sync_falls_back_on_a_build() {
    let shop = Shop::with_image(SYNC);
    shop.edit("app/Dockerfile", "CMD", "USER 1000\nCMD");
    let mut dev = shop.dev("");
    let url = dev.url("service/web:8080");
    shop.write("app/static/index.html", "built");
    dev.round();
    assert_eq!((page(&url, "/").unwrap().as_str(), dev.count("image", "built")), ("built", 2));
    dev.stop().says("so it is built instead");
}
