//! What each released format stored still opens whole.

use serde_json::Value;

use super::{Engine, Place, deployments};
use crate::support::{Sandbox, sorted};

on_both_engines!(an_export_of_each_format_imports_whole_and_uninstalls);

const FIXTURES: [&str; 1] = ["tests/fixtures/state/format-1"];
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

fn assert_whole(dev: &Sandbox) {
    for line in dev.read("expected.jsonl").lines() {
        let expected: Value = serde_json::from_str(line).unwrap();
        let (command, then) = (expected["command"].as_str().unwrap(), &expected["prints"]);
        let now = dev.ctl(&format!("{command} --json --show-secrets")).success().json();
        assert!(includes(&now, then), "`{command}` printed {then:#}\nand now prints {now:#}");
    }
    for id in ["shop", "child"] {
        dev.ctl(&format!("instances -d {id}")).success().says("***").never_says("sealed-suffix");
    }
    // The baselines, the scaled count and the pinned downloads hold.
    for id in ["shop", "child", "ref"] {
        assert_eq!(dev.plan(&format!("-d {id}")), [""; 0], "{id}");
    }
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
