//! The manual's commands work, and print what it shows.

use std::path::Path;

use crate::support::{Running, Sandbox};

fn page(name: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(name)).unwrap()
}

/// Without what differs from run to run: times, ports, digests and instance ids.
fn steady(text: &str) -> Vec<String> {
    let varying = fancy_regex::Regex::new(
        r"\d+(\.\d)?s\b|(?<=127\.0\.0\.1:|port )\d+|sha256:\w+|(?<=\w_)[a-z0-9]{6}\b(?= +started)|/\S*(?=/\.local|/hello/blueprint)|~(?=/)",
    );
    varying.unwrap().replace_all(text, "").lines().map(|line| line.trim_end().into()).collect()
}

/// Runs each `$` line of the page's `console` blocks. Every line that is shown must be printed, in that order.
fn follow(mut dev: Sandbox, name: &str) {
    let programs = Path::new(env!("CARGO_BIN_EXE_ctl")).parent().unwrap();
    dev.set("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()));
    let (text, mut folder) = (page(name), String::from("."));
    let blocks = text.split("```console").skip(1).map(|rest| rest.split("```").next().unwrap());
    let steps: Vec<_> = blocks.flat_map(|block| block.split("\n$ ").skip(1)).collect();
    assert!(steps.len() > 2);
    for step in steps {
        let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
        let script = format!("exec 2>&1; cd {folder} && {command}; status=$?; pwd >&3; exit $status");
        let ran = Running::start(dev.program("bash").args(["-c", &format!("exec 3>\"$TRACE\"; {script}")])).wait();
        let printed = ran.status(if shown.contains("nothing was changed") { 2 } else { 0 }).stdout;
        folder = dev.trace().concat();
        let mut lines = steady(&printed).into_iter();
        for line in steady(shown) {
            assert!(lines.any(|found| found == line), "`{command}` did not print `{line}`:\n{printed}");
        }
    }
    assert_eq!(dev.ctl("deployments --json").json(), serde_json::json!([]));
}

#[test]
fn the_readme() {
    let dev = Sandbox::new();
    dev.copy("blueprints/hello", "blueprints/hello");
    follow(dev, "README.md");
}

#[test]
fn getting_started() {
    follow(Sandbox::new(), "docs/getting-started.md");
}

#[test]
fn every_link_leads_to_a_file_and_the_readme_lists_every_page() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = std::fs::read_dir(root.join("docs"))
        .unwrap()
        .map(|file| format!("docs/{}", file.unwrap().file_name().display()));
    for name in pages.chain(["README.md".into()]) {
        assert!(name == "README.md" || page("README.md").contains(&format!("]({name})")), "{name} is not listed");
        for target in page(&name).split("](").skip(1).map(|rest| rest.split([')', '#']).next().unwrap()) {
            assert!(
                target.contains("://") || root.join(&name).with_file_name(target).exists() || target.is_empty(),
                "{name}: {target}"
            );
        }
    }
}
