//! Seeded faults during the install, the update and the uninstall of a blueprint that uses every back end.
//! After them, one undisturbed command must leave the world as it should be.

mod one_by_one;
mod saboteur;
mod stage;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;
use std::time::Duration;

use rand::RngExt;
use rand::seq::IndexedRandom;

use self::saboteur::Harm;
use self::stage::Stage;
use crate::support::seeds;

/// No undisturbed run makes more requests that change something.
const CHANGES_IN_A_RUN: usize = 24;

type Counts = BTreeMap<&'static str, usize>;

/// Plays three seeds at a time, and adds up what they count.
fn sweep(seeds: Range<u64>, play: fn(u64) -> Counts) -> Counts {
    let (seeds, totals) = (Mutex::new(seeds), Mutex::new(Counts::new()));
    let next = || seeds.lock().unwrap().next();
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                for (kind, count) in std::iter::from_fn(next).flat_map(play) {
                    *totals.lock().unwrap().entry(kind).or_default() += count;
                }
            });
        }
    });
    let totals = totals.into_inner().unwrap();
    println!("{totals:?}");
    totals
}

impl Stage {
    fn any_harm(&mut self) -> Harm {
        let mut within = |most| Duration::from_millis(most).mul_f64(self.random.random());
        let kills = [Harm::KillBefore, Harm::KillAfter, Harm::KillLater(within(100)), Harm::KillAt(within(1000))];
        let others = [Harm::DropReply, Harm::Stall, Harm::Refuse(429), Harm::Refuse(500), Harm::Refuse(503)];
        *[kills.repeat(3), others.into()].concat().choose(&mut self.random).unwrap()
    }

    /// Seeds in a row strike first before, after and around each request in turn. More harms strike the resumption early.
    fn harass(&mut self, command: &str, seed: usize) {
        let mut next = ([Harm::KillBefore, Harm::KillAfter, self.any_harm()][seed % 3], seed / 3 % CHANGES_IN_A_RUN);
        for _ in 0..*[1, 1, 4, 12].choose(&mut self.random).unwrap() {
            if self.run(command, Some(next)) {
                break;
            }
            next = (self.any_harm(), self.random.random_range(0..3));
        }
    }
}

fn play(seed: u64) -> Counts {
    let mut stage = Stage::new(seed);
    stage.go_through_its_life(|stage, command| stage.harass(command, seed as usize));
    stage.harms
}

#[test]
fn an_undisturbed_run_gives_the_expected_world_in_no_more_requests_than_the_seeds_strike() {
    let mut stage = Stage::new(0);
    for version in [Some(1), Some(2), None] {
        stage.saboteur.arm(Harm::KillBefore, CHANGES_IN_A_RUN);
        match version {
            Some(version) => stage.install(version),
            None => stage.uninstall(),
        }
    }
}

#[test]
fn every_back_end_applies_a_saved_plan_and_reverts_without_the_files() {
    let mut stage = Stage::new(0);
    let (folder, away) = (stage.dev.path(""), stage.dev.outside("away"));
    for version in [1, 2] {
        stage.dev.ctl(&format!("plan -i inputs.json -i version={version} --out ../saved.plan")).success();
        std::fs::rename(&folder, &away).and_then(|()| std::fs::create_dir(&folder)).unwrap();
        stage.reach(version, "install --plan ../saved.plan");
        if version == 1 {
            std::fs::rename(&away, &folder).unwrap();
        }
    }
    stage.reach(1, "revert --yes");
    stage.uninstall();
}

#[test]
#[ignore = "needs CTL_RELEASED, the binary of a release: `just upgrade` builds one"]
fn what_a_release_installed_has_nothing_to_do_and_then_updates_and_uninstalls() {
    let mut stage = Stage::new(0);
    stage.dev.hand_store_to_release();
    stage.keep_to_the_first_release();
    stage.dev.released_ctl(&stage.command(1)).success();
    let before = stage.world();
    stage.dev.ctl("plan --check native.yaml").success().says("Nothing to do");
    // Any request that changes something would kill it.
    stage.saboteur.arm(Harm::KillBefore, 0);
    stage.install(1);
    assert_eq!(stage.world(), before);
    stage.install(2);
    stage.uninstall();
}

#[test]
fn nothing_is_lost_or_doubled_under_any_fault() {
    assert!(sweep(seeds(9..15), play).contains_key("kills"));
}
