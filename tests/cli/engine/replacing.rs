//! Replacements that are decided mid-run, once the attribute that an instance reads has changed.

use super::{NOTHING, installed, rewrite, states, turn};
use crate::support::eventually;

const IMAGE: &str = "
        inputs: { version: { default: one } }
        node_templates:
          image: { type: Step, properties: { name: image, value: { get_input: version } } }";

fn reader(name: &str, more: &str) -> String {
    format!(
        "
          {name}:
            type: Step
            properties: {{ name: {name}, value: {{ get_attribute: [image, made] }} }}
            relationships: [{{ type: after, target: image }}]
            {more}"
    )
}

fn position(trace: &[String], start: &str) -> usize {
    trace.iter().position(|line| line.starts_with(start)).unwrap_or_else(|| panic!("no `{start}` in {trace:?}"))
}

#[test]
fn they_overlap_even_when_one_dependent_must_let_go_of_them_all() {
    let front = "
          front: { type: Step, properties: { name: front }, relationships: [{ type: linked, target: worker }] }";
    let dev = installed(&[IMAGE, &reader("worker", "instances: { deploy: 3 }"), front].concat());
    turn(&dev, "hold.worker.delete", true);
    let running = dev.spawn("install -i version=two");
    let count = |start: &str| std::fs::read_to_string(dev.outside("trace")).unwrap_or_default().matches(start).count();
    eventually("all three deletes have begun", || count("worker delete") == 3);
    assert_eq!(count("front unlink"), 3);
    turn(&dev, "hold.worker.delete", false);
    running.wait().success();
    assert_eq!([count("worker create two"), count("front establish"), count("front delete")], [3, 3, 0]);
    assert_eq!(dev.plan(""), NOTHING);
}

#[test]
fn a_dependent_outside_the_selection_is_linked_again_and_keeps_its_own_changes() {
    let front = "
          front:
            type: Updated
            properties: { name: front, value: { get_attribute: [app, made] } }
            relationships: [{ type: linked, target: app }]";
    let dev = installed(&[IMAGE, &reader("app", ""), front].concat());
    dev.ctl("install --only app -i version=two").success();
    let trace = dev.trace();
    let order = ["front unlink", "app delete", "app start two", "front establish"].map(|line| position(&trace, line));
    assert!(order.is_sorted(), "{trace:?}");
    dev.ctl("install").success();
    assert_eq!(dev.trace(), ["front update two"]);
}

#[test]
fn a_dependent_outside_the_selection_is_reported_when_its_target_does_not_come_back() {
    let front = "
          front: { type: Step, properties: { name: front }, relationships: [{ type: linked, target: app }] }";
    let dev = installed(&[IMAGE, &reader("app", ""), front].concat());
    turn(&dev, "fail.app.start", true);
    dev.ctl("install --only app -i version=two").status(1).says("front  skipped");
    assert!(!dev.trace().contains(&"front establish app".into()));
    turn(&dev, "fail.app.start", false);
    dev.ctl("install").success();
    assert_eq!(dev.trace(), ["app start two", "front establish app"]);
}

#[test]
fn contents_go_first_in_their_own_order_and_come_back() {
    let contents = "
          db: { type: Step, properties: { name: db }, relationships: [{ type: inside, target: host }] }
          relay: { type: Step, properties: { name: relay }, relationships: [{ type: after, target: db }] }
          web:
            type: Step
            properties: { name: web }
            relationships: [{ type: inside, target: host }, { type: after, target: relay }]";
    let dev = installed(&[IMAGE, &reader("host", ""), contents].concat());
    dev.ctl("install -i version=two").success();
    let trace = dev.trace();
    let order = ["web delete", "db stop", "host stop", "host create two", "db create", "web create"];
    assert!(order.map(|line| position(&trace, line)).is_sorted(), "{trace:?}");
    assert!(!trace.iter().any(|line| line.starts_with("relay")), "{trace:?}");
    assert_eq!(dev.plan(""), NOTHING);
}

#[test]
fn only_may_name_a_node_that_the_first_round_removes() {
    let blueprint = [IMAGE, &reader("app", "")].concat();
    let dev = installed(&format!("{blueprint}\n          old: {{ type: Step, properties: {{ name: old }} }}"));
    rewrite(&dev, &blueprint);
    dev.ctl("install --json --only old --only app -i version=two").success().says("run_finished");
    assert_eq!(states(&dev), ["app started", "image started"]);
}

#[test]
fn the_plan_lists_what_would_go_with_them_and_what_reads_that() {
    let more = "
          files: { type: Step, properties: { name: files, value: mine }, relationships: [{ type: inside, target: app }] }
          index: { type: Updated, properties: { name: index, value: { get_attribute: [files, made] } } }";
    let dev = installed(&[IMAGE, &reader("app", ""), more].concat());
    assert_eq!(dev.plan("-i version=two"), ["app replace", "files replace", "image replace", "index update"]);
    dev.ctl("install -i version=two").success();
    assert!(dev.trace().contains(&"files delete mine".into()));

    // This time the attribute comes out the same, so the doubt is lifted.
    dev.ctl("install --replace image").success();
    assert!(dev.trace().iter().all(|line| line.starts_with("image")));
}

#[test]
fn a_dependent_outside_the_selection_is_planned_by_the_links_that_it_has() {
    let front = "
          front: { type: Step, properties: { name: front }, relationships: [{ type: linked, target: image }] }";
    let dev = installed(&[IMAGE, front].concat());
    rewrite(&dev, &[IMAGE, &front.replace("linked", "after")].concat());
    dev.ctl("plan --only image -i version=two").success().says("relinking `front`");
}
