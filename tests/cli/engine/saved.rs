//! Files read as people save them.

use super::NOTHING;
use crate::support::Sandbox;

const ONE_SCRIPT: &str = "node_templates: { app: { type: cloudify.nodes.Root, interfaces: { cloudify.interfaces.lifecycle: { create: a.sh } } } }";
const SCRIPT: &str = "#!/bin/sh\necho made > name\necho ran >> \"$TRACE\"\n";

#[test]
fn a_script_with_mixed_line_ends_runs_like_a_clean_one() {
    let dev = Sandbox::with_blueprint(ONE_SCRIPT);
    dev.write("a.sh", SCRIPT.replace("name\n", "name\r\n"));
    dev.ctl("install").success();
    assert_eq!(dev.read("name"), "made\n");
}

#[test]
fn another_checkout_of_the_same_script_is_no_change_and_an_edit_in_it_is() {
    let (unix, windows) = (SCRIPT.to_string(), SCRIPT.replace('\n', "\r\n"));
    let marked = format!("\u{feff}{windows}");
    for checkouts in [[&unix, &windows, &marked], [&marked, &unix, &windows]] {
        let dev = Sandbox::with_blueprint(ONE_SCRIPT);
        for text in checkouts {
            dev.write("a.sh", text);
            dev.ctl("install").success();
            assert_eq!(dev.plan(""), NOTHING);
        }
        assert_eq!(dev.trace(), ["ran"]);
        dev.edit("a.sh", "made", "edited");
        assert_eq!(dev.plan(""), ["app replace"]);
    }
}

#[test]
fn a_secret_from_stdin_loses_its_byte_order_mark() {
    let dev = Sandbox::new();
    dev.ctl_with_stdin("secrets set word", "\u{feff}hunter2\r\n").success();
    assert_eq!(dev.ctl("secrets get word").success().stdout, "hunter2\n");
}

#[test]
fn a_folder_that_is_too_large_to_store_whole_is_warned_of() {
    let dev = Sandbox::with_blueprint(ONE_SCRIPT);
    dev.write("a.sh", SCRIPT);
    for number in 0..5001 {
        dev.write(format!("modules/{number}"), "");
    }
    dev.ctl("install").success().says("5000").says("`.ctlignore`");
    dev.write(".ctlignore", "modules\n");
    dev.ctl("install").success().never_says("`.ctlignore`");
}
