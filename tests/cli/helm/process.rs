//! Helm as a child of ctl: what it inherits, and how many run at once.

use std::collections::BTreeSet;

use super::fixture::Project;
use crate::support::write_program;

const RELEASES: [&str; 3] = ["one", "two", "three"];

/// Puts shell text around each call of the real helm.
fn wrap_helm(app: &Project, before: &str, after: &str) {
    let script = format!("#!/bin/sh\n{before}\n'{}' \"$@\"\nstatus=$?\n{after}\nexit $status\n", app.program.display());
    write_program(&app.outside("bin/helm"), &script);
}

#[test]
fn helm_does_not_see_the_key_or_the_secrets_of_ctl() {
    let mut app = Project::new("helm3");
    let seen = app.outside("seen");
    wrap_helm(&app, &format!("env | sed \"s/^/$1 /\" >>'{}'", seen.display()), "");
    app.set("CTL_KEY", "ab".repeat(32));
    app.set("CTL_NEW_KEY", "cd".repeat(32));
    app.set("CTL_SECRET_password", "not-for-helm");
    app.set("ORDINARY", "inherited");
    app.ctl("install").success();
    app.uninstall_leaves_nothing();

    let seen = std::fs::read_to_string(seen).unwrap();
    for command in ["version", "status", "upgrade", "uninstall"] {
        assert!(seen.contains(&format!("{command} ORDINARY=inherited\n")), "`helm {command}` left no trace");
    }
    for hidden in ["CTL_KEY", "CTL_NEW_KEY", "CTL_SECRET_", "not-for-helm"] {
        assert!(!seen.contains(hidden), "helm saw {hidden}");
    }
}

/// Three releases, and a helm that notes when each call begins and ends. It lingers, so that an overlap shows.
fn traced_project() -> Project {
    let app = Project::new("helm3");
    app.nodes(&RELEASES.map(|name| app.release(name, "chart", "")).concat());
    let note = |mark: &str| format!("echo \"{mark} $1 $2\" >>'{}'", app.outside("trace").display());
    wrap_helm(&app, &format!("{}\nsleep 0.2; [ $1 != upgrade ] || sleep 1", note("begin")), &note("end"));
    app
}

/// Runs ctl, and gives the calls of helm that were under way, such as `status one`, as each one began.
fn calls_at_once(app: &Project, line: &str) -> Vec<Vec<String>> {
    std::fs::write(app.outside("trace"), "").unwrap();
    app.ctl(line).success();
    let mut running: Vec<String> = Vec::new();
    let mut moments = Vec::new();
    for line in std::fs::read_to_string(app.outside("trace")).unwrap().lines() {
        let (mark, call) = line.split_once(' ').unwrap();
        if mark == "begin" {
            running.push(call.into());
            moments.push(running.clone());
        } else if let Some(at) = running.iter().position(|other| other == call) {
            running.remove(at);
        }
    }
    moments
}

#[test]
fn with_one_job_helm_changes_one_release_at_a_time() {
    let app = traced_project();
    let moments = calls_at_once(&app, "install -j 1");
    for release in RELEASES {
        assert_eq!(app.page(release)["greeting"], "hello");
        assert!(moments.contains(&vec![format!("upgrade {release}")]), "{moments:?}");
    }
    assert!(moments.iter().all(|running| running.len() == 1), "these ran at once: {moments:?}");
}

#[test]
fn with_one_job_helm_compares_one_release_at_a_time() {
    let app = traced_project();
    app.ctl("install").success();
    for line in ["install -j 1", "plan -j 1"] {
        let moments = calls_at_once(&app, line);
        let calls: BTreeSet<_> = moments.iter().flatten().collect();
        for release in RELEASES {
            assert!(calls.contains(&format!("status {release}")), "`{line}` did not compare {release}");
        }
        assert!(moments.iter().all(|running| running.len() == 1), "`{line}` ran these at once: {moments:?}");
    }
}
