//! `ctl history`, and the logs of its runs.

use serde_json::json;

use super::{ENGINES, installed_in, runs, shop};
use crate::state::{Engine, Place};
use crate::support::{Sandbox, seeds};

#[test]
fn it_lists_what_changed_something_or_failed_with_who_and_why() {
    for engine in ENGINES {
        let place = Place::new(engine);
        let mut project = installed_in(&place);
        project.set("USER", "ci");
        project.ctl("install -i word=bad").status(1);
        project.ctl("install -i size=2").status(2);
        project.ctl("install -i word=second").success();
        ["install", "run-workflow check_status", "plan"].iter().for_each(|line| _ = project.ctl(line).success());
        assert_eq!(runs(&project, ""), ["3 install done", "2 install failed", "1 install done"]);
        let listed = project.ctl("history --json").json();
        assert_eq!(
            json!([listed[0]["user"], listed[0]["commit"], listed[0]["changes"]]),
            json!(["ci", null, ["word: bad -> second", "api: updated"]])
        );
        assert!(listed[0]["host"].is_string() && listed[0]["time"].is_string());
        project.ctl("history").success().says("failed  word: first -> bad; api: `step.sh` exited");
        project.ctl("history 2").success().says(r#"word: "first" -> "bad""#);
        assert_eq!(project.ctl("history 2 --json").json()["plan"]["changes"][0]["node"], "api");
        project.ctl("history 9").status(2).says("no run 9");
        project.ctl("logs --failed").success().says("the-disk-is-full").never_says(": done");
        project.ctl("logs --run 3").success().never_says("the-disk-is-full");
        project.ctl("uninstall").success();
        assert_eq!(runs(&project, "")[0], "4 uninstall done");
    }
}

#[test]
fn it_has_the_commit_masks_secrets_and_counts_a_killed_run_as_interrupted() {
    let project = shop();
    project.edit("blueprint.yaml", "word: {default: first}", "word: {default: first}\n  password: {default: ''}");
    project.edit("blueprint.yaml", "who: api,", "who: api, login: {concat: ['me:', {get_input: password}]},");
    let git = |line: &str| {
        let output = project
            .program("git")
            .args(["-c", "user.name=test", "-c", "user.email=test@example.com"])
            .args(line.split(' '))
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim().to_string()
    };
    ["init", "add .", "commit -m first"].iter().for_each(|line| _ = git(line));
    project.ctl("install -i password=first-password").success();
    project.ctl("install -i password=second-password").success();
    ["history", "history --json", "history 2", "history 2 --json"]
        .iter()
        .for_each(|line| _ = project.ctl(line).success().never_says("-password"));

    project.write("step.sh", "echo waiting; while [ -d \"$HOME\" ]; do sleep 1; done");
    let mut killed = project.spawn("install --only api");
    killed.wait_for("waiting", 1);
    assert_eq!(runs(&project, "").len(), 2);
    killed.kill();
    assert_eq!(runs(&project, "")[0], "3 install interrupted");
    let (listed, commit) = (project.ctl("history --json").json(), git("rev-parse HEAD"));
    assert_eq!(json!([listed[0]["commit"], listed[0]["dirty"], listed[1]["dirty"]]), json!([commit, true, false]));
    project.ctl("history").says(&format!("{}-dirty", &commit[..7]));
}

/// `just soak` has it make 1,000 installs.
#[test]
fn it_keeps_a_hundred_runs_and_the_store_stops_growing() {
    let mut project = Sandbox::with_blueprint(
        "- plugin:ctl\nnode_templates: {one: {type: cloudify.nodes.Root}}\noutputs: {text: {value: {get_file: edited}}}",
    );
    project.set("CTL_KEY", "5a".repeat(32));
    let noise = |bytes: usize| (0..bytes).map(|_| rand::random_range('a'..='z')).collect::<String>();
    project.write("unchanged", noise(200_000));
    let size = || project.outside("home/.local/state/ctl/state.db").metadata().unwrap().len();
    let (count, mut settled) = (seeds(0..200).end, 0);
    for number in 1..=count {
        project.write("edited", format!("{number} {}", noise(4000)));
        project.ctl("install -q").success();
        if number == 120 {
            settled = size();
        }
    }
    assert!(size() < settled + settled / 20 && settled < 100 * 100_000, "{settled}, then {}", size());
    (0..25).for_each(|_| _ = project.ctl("install -q").success());
    let listed = runs(&project, "");
    assert_eq!((listed.len(), &listed[0]), (100, &format!("{count} install done")));
    project.ctl(&format!("revert {}", count - 100)).status(2).says("no run");
    project.ctl(&format!("revert {}", count - 99)).success();
    assert!(project.ctl("outputs text").stdout.starts_with(&format!("{} ", count - 99)));
}

#[test]
fn an_export_carries_the_history_the_checkpoints_and_the_protection() {
    let (from, to) = (Place::new(Engine::Sqlite), Place::new(Engine::Postgres));
    let (project, other) = (installed_in(&from), to.shared_with(Sandbox::new()));
    project.write("ctl.yaml", "environments: {prod: {deployment: app, protect: true}}");
    project.ctl("install -e prod -i word=second").success();
    project.ctl(&format!("state export -d app {}", other.path("backup.json").display())).success();
    other.ctl("state import backup.json").success();
    assert_eq!(other.ctl("history -d app --json").json(), project.ctl("history --json").json());
    other.ctl("revert -d app").success();
    assert_eq!(other.trace(), ["update api first"]);
    other.ctl("uninstall -d app").status(2).says("protected");
}
