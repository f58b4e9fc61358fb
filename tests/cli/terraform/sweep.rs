//! Seeded kills of ctl inside applies. Whatever comes next must find no orphan, no duplicate and no secret in clear.

use std::time::Duration;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rustix::process::{Signal, kill_process_group};
use serde_json::json;

use super::project::{Project, thing};
use crate::state::{Engine, Place};
use crate::support::{Running, eventually, seeds};

const SECRET: &str = "planted-in-a-variable";

/// Kills ctl a random time after the apply has begun. Tells whether that was still running.
fn kill_inside(dev: &Project, command: &str, random: &mut StdRng) -> bool {
    use std::os::unix::process::CommandExt;
    dev.calls();
    let mut running = Running::start(dev.command(&command.split(' ').collect::<Vec<_>>()).process_group(0));
    let has_begun = || std::fs::read_to_string(dev.outside("calls")).unwrap_or_default().contains(" apply ");
    eventually("the apply begins", || has_begun() || running.has_ended());
    std::thread::sleep(Duration::from_millis(random.random_range(0..700)));
    // It may have ended already.
    let _ = kill_process_group(running.id(), Signal::KILL);
    let is_inside = has_begun() && crate::support::is_alive(dev.process().as_raw_nonzero());
    let ran = running.wait().never_says(SECRET).never_says("panicked");
    assert!(matches!(ran.status, None | Some(0)), "{}", ran.stderr);
    // With PostgreSQL, an uninstall that has ended leaves no file to search.
    if command.starts_with("install") || !dev.files_in("home/.local").is_empty() {
        dev.assert_not_on_disk(SECRET);
    }
    dev.assert_not_stored(SECRET);
    is_inside && ran.status.is_none()
}

/// Gives the number of kills inside applies.
fn play(seed: u64) -> usize {
    let (program, engine) =
        (["tofu", "terraform"][seed as usize % 2], [Engine::Sqlite, Engine::Postgres][seed as usize / 2 % 2]);
    let mut module = "variable \"word\" { sensitive = true }\nvariable \"round\" {}\nresource \"terraform_data\" \"kept\" { input = var.word }".to_string();
    for (name, after) in [("a", "kept"), ("b", "a"), ("c", "a"), ("d", "c")] {
        let more = format!("triggers_replace = var.round\ndepends_on = [terraform_data.{after}]");
        module += &thing(name, &more).replace("\"touch", "\"sleep 0.1; touch").replace("\"rm", "\"sleep 0.1; rm");
    }
    let (place, mut dev) = (Place::new(engine), Project::new(program, &module));
    if engine == Engine::Postgres {
        dev = Project(place.shared_with(dev.0));
    }
    dev.ctl_with_stdin("secrets set planted", SECRET).success();
    let (mut random, mut kills) = (StdRng::seed_from_u64(seed), 0);
    for round in 0..4 {
        dev.configure(json!({"variables": {"word": {"get_secret": "planted"}, "round": round}}));
        kills += usize::from(kill_inside(&dev, "install --wait-lock 30", &mut random));
        if random.random_bool(0.5) {
            dev.ctl("install --wait-lock 30").success();
            assert_eq!(dev.world(), ["a", "b", "c", "d"], "seed {seed}");
            dev.ctl("plan --check").success();
        }
    }
    kills += usize::from(kill_inside(&dev, "uninstall --wait-lock 30", &mut random));
    if dev.ctl("deployments --json").success().json() != json!([]) {
        dev.ctl("uninstall --wait-lock 30").success();
    }
    assert_eq!(dev.world(), [""; 0], "seed {seed}");
    kills
}

#[test]
fn nothing_is_lost_or_doubled_by_a_kill_inside_an_apply() {
    const AT_ONCE: u64 = 2;
    let share = |worker| seeds(0..4).filter(|seed| seed % AT_ONCE == worker).map(play).sum::<usize>();
    let kills: usize = std::thread::scope(|scope| {
        let workers: Vec<_> = (0..AT_ONCE).map(|worker| scope.spawn(move || share(worker))).collect();
        workers.into_iter().map(|worker| worker.join().unwrap()).sum()
    });
    println!("{kills} kills inside applies");
    assert!(kills > 0);
}
