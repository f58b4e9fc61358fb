//! What each released format stored still opens whole.

use serde_json::Value;

use super::{Engine, Place, deployments};
use crate::support::{Sandbox, sorted};

on_both_engines!(an_export_of_each_format_imports_whole_and_uninstalls);

const FIXTURES: [&str; 2] = ["tests/fixtures/state/format-1", "tests/fixtures/state/format-2"];
const FIXTURE_KEY: &str = "the-fixture";

#[test]
fn a_store_of_each_format_opens_whole_and_uninstalls() {
    for fixture in FIXTURES {
        let mut dev = Sandbox::with_copy_of(fixture);
        dev.set("CTL_STATE", dev.path(""));
        dev.set("CTL_KEY", FIXTURE_KEY);
        assert_whole(&dev);
    }
}

fn an_export_of_each_format_imports_whole_and_uninstalls(engine: Engine) {
    for fixture in FIXTURES {
        let place = Place::new(engine);
        let dev = place.shared_with(Sandbox::with_copy_of(fixture));
        dev.write("key", FIXTURE_KEY);
        dev.ctl("state import export.json --key-file key").success();
        assert_whole(&dev);
    }
}

#[test]
fn the_first_install_after_an_upgrade_can_be_reverted() {
    let mut dev = Sandbox::with_copy_of(FIXTURES[0]);
    dev.set("CTL_STATE", dev.path(""));
    dev.set("CTL_KEY", FIXTURE_KEY);
    dev.ctl("revert -d shop").status(2).says("an earlier ctl made it");
    dev.ctl("install -d shop -i word=third --yes").success();
    dev.trace();
    dev.ctl("revert -d shop --yes").success().says("Going back to run 2");
    let mut steps = sorted(dev.trace());
    steps.retain(|step| step.contains("-sealed-suffix"));
    steps.dedup();
    assert_eq!(steps, ["create second-sealed-suffix", "delete third-sealed-suffix"]);
}

#[test]
fn the_checkpoints_of_format_2_can_be_gone_back_to() {
    let mut dev = Sandbox::with_copy_of(FIXTURES[1]);
    dev.set("CTL_STATE", dev.path(""));
    dev.set("CTL_KEY", FIXTURE_KEY);
    dev.ctl("revert -d shop --yes").success().says("Going back to run 1");
    assert_eq!(dev.ctl("inputs -d shop --json").json()[0]["value"], "first");
}

#[test]
fn the_rarer_rows_of_format_2_open_whole_and_uninstall() {
    let mut dev = Sandbox::with_copy_of("tests/fixtures/state/format-2-rare");
    dev.set("CTL_STATE", dev.path(""));
    dev.set("CTL_KEY", FIXTURE_KEY);
    crate::terraform::project::provide(&mut dev, "tofu");
    let store = rusqlite::Connection::open(dev.path("state.db")).unwrap();
    for kind in ["amendment", "attachment", "cohort", "plugin"] {
        let count = store.query_row("SELECT count(*) FROM ctl_records WHERE kind = ?1", [kind], |row| row.get(0));
        assert_ne!(count, Ok(0), "{kind}");
    }
    drop(store);
    assert_reads_as_it_did(&dev);
    assert_eq!(dev.plan("-d large"), [""; 0]);
    dev.ctl("instances -d amended").success().says("***").never_says("sealed-suffix");
    dev.ctl("uninstall -d large").success();
    let expected = [&["destroyed"][..], &["second"; 101]].concat();
    assert_eq!(sorted(dev.trace()), expected);
    dev.ctl("uninstall -d amended").success();
    assert_eq!(deployments(&dev), [""; 0]);
}

/// A later ctl may add fields.
fn includes(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            then.iter().all(|(key, then)| now.get(key).is_some_and(|now| includes(now, then)))
        }
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| includes(now, then))
        }
        _ => now == then,
    }
}

fn assert_reads_as_it_did(dev: &Sandbox) {
    for line in dev.read("expected.jsonl").lines() {
        let expected: Value = serde_json::from_str(line).unwrap();
        let (command, then) = (expected["command"].as_str().unwrap(), &expected["prints"]);
        let now = dev.ctl(&format!("{command} --json --show-secrets")).success().json();
        assert!(includes(&now, then), "`{command}` printed {then:#}\nand now prints {now:#}");
    }
}

fn assert_whole(dev: &Sandbox) {
    assert_reads_as_it_did(dev);
    for id in ["shop", "child"] {
        dev.ctl(&format!("instances -d {id}")).success().says("***").never_says("sealed-suffix");
    }
    // The baselines, the scaled count and the pinned downloads hold.
    for id in ["shop", "child", "ref"] {
        assert_eq!(dev.plan(&format!("-d {id}")), [""; 0], "{id}");
    }
    let history = dev.ctl("history -d shop --json").success().json();
    let workflows: Vec<_> =
        history.as_array().unwrap().iter().map(|run| format!("{} {}", run["number"], run["workflow"])).collect();
    assert_eq!(workflows, [r#"3 "scale""#, r#"2 "install""#, r#"1 "install""#]);
    dev.ctl("uninstall -d child").status(2).says("is used by `shop`");

    dev.ctl("uninstall -d shop").success();
    let web = "delete second-sealed-suffix";
    assert_eq!(sorted(dev.trace()), ["delete sealed-suffix", web, web, "unlink link", "unlink link"]);
    for id in ["failed", "killed"] {
        dev.ctl(&format!("uninstall -d {id}")).success();
    }
    assert_eq!(dev.trace(), ["delete fail", "delete hang"]);
    dev.ctl("uninstall -d ref").success().says("8 deleted");
    assert_eq!(deployments(dev), [""; 0]);
    assert_eq!(dev.ctl("secrets list").success().stdout, "suffix\n");
}
