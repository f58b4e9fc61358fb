//! The manual's commands work, and print what it shows.

use std::path::Path;

use crate::dev::shop::Shop;
use crate::state::{Engine, Place};
use crate::support::{Running, Sandbox, eventually};

fn page(name: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(name)).unwrap()
}

/// Without what differs from run to run: times, ports, digests and instance ids.
fn steady(text: &str) -> Vec<String> {
    let varying = fancy_regex::Regex::new(
        r"(?<=healthy at ).*|[A-Z][a-z]{2} \d\d:\d\d|(?<=shop:)\w{12}|(?<=^web-)\w{5}|^\d\d:\d\d:\d\d|\d+(\.\d)?s\b|(?<=127\.0\.0\.1:|port )\d+|sha256:\w+|(?<=\w_)[a-z0-9]{6}\b(?= +started)|/\S*(?=/\.local|/hello/blueprint)|~(?=/)",
    );
    let varying = varying.unwrap();
    text.lines().map(|line| varying.replace_all(line, "").trim_end().into()).collect()
}

fn put_ctl_on_path(sandbox: &mut Sandbox) {
    let programs = Path::new(env!("CARGO_BIN_EXE_ctl")).parent().unwrap();
    sandbox.set("PATH", format!("{}:{}", programs.display(), sandbox.variable("PATH").display()));
}

/// The commands of a `console` block, each with what it is shown to print.
fn steps(block: &str) -> impl Iterator<Item = (&str, &str)> {
    let steps = block.split("```").next().unwrap().split("\n$ ").skip(1);
    steps.map(|step| step.split_once('\n').unwrap_or((step, "")))
}

fn assert_prints(command: &str, printed: &str, shown: &str) {
    let mut lines = steady(printed).into_iter();
    for line in steady(shown) {
        assert!(lines.any(|found| found == line), "`{command}` did not print `{line}`:\n{printed}");
    }
}

/// Runs each `$` line of the page's `console` blocks. Every line that is shown must be printed, in that order.
fn follow(mut dev: Sandbox, name: &str) {
    put_ctl_on_path(&mut dev);
    let (text, mut folder) = (page(name), String::from("."));
    let all: Vec<_> = text.split("```console").skip(1).flat_map(steps).collect();
    assert!(all.len() > 2);
    for (command, shown) in all {
        let script = format!("exec 2>&1; cd {folder} && {command}; status=$?; pwd >&3; exit $status");
        let ran = Running::start(dev.program("bash").args(["-c", &format!("exec 3>\"$TRACE\"; {script}")])).wait();
        let printed = ran.status(if shown.contains("nothing was changed") { 2 } else { 0 }).stdout;
        folder = dev.trace().concat();
        assert_prints(command, &printed, shown);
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

/// `ctl dev` stays while the other commands run, as in a second terminal. The lines that the guide shows of it are
/// in the `text` block after each command, and may come in any order.
#[test]
fn the_guide_to_the_dev_loop_with_pods() {
    let mut shop = Shop::empty();
    put_ctl_on_path(&mut shop);
    let (text, mut running, mut url) = (page("docs/dev-guide.md"), None::<Running>, String::new());
    let has_all = |printed: &str, shown: &str| steady(shown).iter().all(|line| steady(printed).contains(line));
    for section in text.split("```console").skip(1) {
        for (command, shown) in steps(section) {
            // Other tests may have the port and the namespace.
            let command = command.replace("http://127.0.0.1:8080", &url);
            if command == "ctl dev" {
                let dev = running.insert(shop.spawn(&format!("dev -d shop -i namespace={}", shop.namespace.name)));
                dev.wait_for("Watching", 1);
                let [_, said] = dev.output();
                assert!(has_all(&said, shown), "{said}");
                url = said.split(" -> service/web").next().unwrap().rsplit(' ').next().unwrap().into();
                continue;
            }
            if command == "ctl uninstall" {
                running.take().unwrap().kill();
            }
            let ran = Running::start(shop.program("bash").args(["-c", &command])).wait().success();
            assert!(has_all(&(ran.stdout.clone() + &ran.stderr), shown), "`{command}`: {ran:?}");
        }
        if let Some((_, rest)) = section.split_once("```text\n") {
            let (dev, shown) = (running.as_ref().unwrap(), rest.split("```").next().unwrap());
            let said = || dev.output()[1].replace(&shop.namespace.name, "shop");
            let saved = shown.lines().next().unwrap().split_once(' ').unwrap().1;
            eventually(shown, || {
                said().split_once(saved).is_some_and(|(_, since)| has_all(since, shown.split_once('\n').unwrap().1))
            });
        }
    }
    assert_eq!(shop.namespace.names("deployments"), [""; 0]);
}

/// Each prompt names its user. They have a store and a key in common, and each has a clone of the project.
#[test]
fn the_guide_for_teams() {
    let (place, text) = (Place::new(Engine::Postgres), page("docs/teams-guide.md"));
    let users = ["dev", "ci"].map(|name| {
        let mut user = place.shared_with(Sandbox::new());
        put_ctl_on_path(&mut user);
        user.set("USER", name);
        user.set("DB_PASSWORD", "the-password");
        for block in text
            .split("```")
            .filter_map(|block| block.split_once("\n# "))
            .filter(|(language, _)| ["yaml", "sh"].contains(language))
        {
            let (file, contents) = block.1.split_once('\n').unwrap();
            user.write(file, contents);
        }
        (format!("\n{name}$ "), user)
    });
    for block in text.split("```console").skip(1) {
        let (prompt, user) = users.iter().find(|(prompt, _)| block.starts_with(prompt)).unwrap();
        // What one has pushed, the other has pulled.
        users[1].1.write("ctl.yaml", users[0].1.read("ctl.yaml"));
        for (command, shown) in steps(&block.replace(prompt, "\n$ ")) {
            let ran = Running::start(user.program("bash").args(["-c", &format!("exec 2>&1; {command}")])).wait();
            let status = if shown.contains("error:") { 2 } else { i32::from(shown.contains(" failed after ")) };
            assert_prints(command, &ran.status(status).stdout, shown);
        }
    }
    assert_eq!(users[0].1.ctl("outputs -e prod version").stdout, "1.4\n");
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
