//! Kills at random instants of each back end's own work, with the rest of the blueprint left out.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use rand::RngExt;
use rand::seq::IndexedRandom;
use rustix::process::Signal;

use super::saboteur::Harm;
use super::stage::{PARTS, Stage, UNINSTALL};
use super::{Counts, sweep};
use crate::support::{Running, seeds};

const MOST_KILLS_IN_A_ROW: usize = 8;

/// For one seed. Those that start large programs get fewer.
fn kills_wanted(part: &str) -> usize {
    match part {
        "Kubernetes" | "GCP" => 100,
        "scripts" | "SSH" => 80,
        "Terraform" | "Ansible" => 30,
        _ => 50,
    }
}

/// Tells whether the run is still going.
fn wait_until(running: &mut Running, is_so: impl Fn(&Running) -> bool) -> bool {
    while !running.has_ended() {
        if is_so(running) {
            return true;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    false
}

/// Kills a run once it has worked for `most`, and tells for how long it did. A kill while it plans would prove little.
fn let_it_work(running: &mut Running, most: Duration) -> Duration {
    wait_until(running, |running| running.output()[1].to_lowercase().contains("installing app"));
    let began = Instant::now();
    if wait_until(running, |_| began.elapsed() >= most) {
        running.signal(Signal::KILL);
    }
    began.elapsed()
}

fn play(seed: u64) -> Counts {
    let part = &PARTS[seed as usize / 4 % PARTS.len()];
    let mut stage = Stage::new(seed);
    stage.keep_to(part);
    let mut lengths = HashMap::new();
    for command in [stage.command(1), stage.command(2), UNINSTALL.into()] {
        let measure = |running: &mut Running| _ = lengths.insert(command.clone(), let_it_work(running, Duration::MAX));
        assert!(stage.run_beside(&command, None, measure), "{}", stage.story);
    }
    let kills = |stage: &Stage| stage.harms.get("kills").copied().unwrap_or(0);
    while kills(&stage) < kills_wanted(part.name) {
        stage.go_through_its_life(|stage, command| {
            for _ in 0..stage.random.random_range(1..=MOST_KILLS_IN_A_ROW) {
                let harm = *[Harm::KillBefore, Harm::KillAfter].choose(&mut stage.random).unwrap();
                let (request, most) =
                    (stage.random.random_range(0..8), lengths[command].mul_f64(stage.random.random()));
                if stage.run_beside(command, Some((harm, request)), |running| _ = let_it_work(running, most)) {
                    break;
                }
            }
        });
    }
    [(part.name, kills(&stage)), ("in all", kills(&stage))].into()
}

#[test]
#[ignore = "takes long: `just soak` runs it"]
fn no_back_end_loses_or_doubles_anything_when_it_is_killed_again_and_again() {
    assert!(!sweep(seeds(0..4 * PARTS.len() as u64), play).is_empty());
}
