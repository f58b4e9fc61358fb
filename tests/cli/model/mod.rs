//! Seeded: several users edit their deployments at once, while steps fail and runs are killed. A model that knows
//! nothing of ctl's planner says what the world must be. `docs/reliability.md` lists what is checked.

mod design;
mod objects;
mod stage;
mod user;

use std::sync::Mutex;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use self::objects::{COMMON_KEY, SHARED};
use self::stage::{Stage, Terms};
use self::user::User;
use crate::state::Engine;
use crate::support::seeds;

const ROUNDS: usize = 4;

/// Has each user act, all at the same time.
fn together(stage: &Stage, users: &mut [User], act: impl Fn(&mut User) + Sync) {
    std::thread::scope(|scope| users.iter_mut().for_each(|user| _ = scope.spawn(|| act(user))));
    assert_eq!(stage.complaints(), [""; 0], "{}", stage.story());
    // What one user did has changed nothing for another.
    users.iter_mut().filter(|user| user.is_settled).for_each(|user| user.check_world(stage, None));
}

/// A user gives a shared field another value, and is refused.
fn contradict(stage: &Stage, users: &[User]) {
    let sharers: Vec<_> = users
        .iter()
        .filter(|user| user.is_settled && user.design.objects.as_ref().is_some_and(|own| own.shares()))
        .collect();
    let [first, _, ..] = sharers[..] else { return };
    let mut design = first.design.clone();
    design.objects.as_mut().unwrap().common = "disputed";
    stage.write(&design);
    let (ran, _) = stage.run(design.id, &format!("install {}", design.id), Terms::default());
    stage.write(&first.design);
    assert_eq!(
        (ran.status, &stage.objects()[SHARED].data[COMMON_KEY]),
        (Some(2), &json!("agreed")),
        "{}",
        stage.story()
    );
}

/// The namespace's first holder leaves while others have objects in it, and comes back.
fn evict(stage: &Stage) {
    let before = stage.objects();
    if !before.is_empty() {
        stage.run("landlord", "uninstall", Terms::default());
        assert_eq!((stage.phase_of_namespace(), stage.objects()), (json!("Active"), before), "{}", stage.story());
        stage.succeed("landlord", "install landlord");
    }
}

fn play(seed: u64) {
    let mut random = StdRng::seed_from_u64(seed);
    let engine = if seed % 3 == 1 { Engine::Postgres } else { Engine::Sqlite };
    let mut stage = Stage::new(seed, engine, seed.is_multiple_of(8));
    let ids = if random.random_bool(0.25) { &["one", "two", "three"][..] } else { &["one", "two"] };
    let mut users: Vec<_> = ids.iter().map(|id| User::new(id, &stage, random.random())).collect();
    for round in 0..ROUNDS {
        stage.tell(&format!("round {round}"));
        together(&stage, &mut users, |user| user.take_turn(&stage));
        match random.random_range(0..8) {
            outside @ (0 | 1) => {
                if outside == 0 {
                    stage.change_capability()
                } else {
                    stage.rotate_secret()
                }
                users.iter_mut().for_each(|user| user.is_settled = false);
            }
            2..5 => contradict(&stage, &users),
            _ => evict(&stage),
        }
    }
    if random.random() {
        together(&stage, &mut users, |user| user.install(&stage, "", ""));
        let is_pool_used = users.iter().any(|user| user.design.uses_pool);
        assert_eq!(stage.world("pool").len(), usize::from(is_pool_used), "{}", stage.story());
    }

    users.iter_mut().for_each(|user| user.is_settled = false);
    together(&stage, &mut users, |user| user.uninstall(&stage));
    assert_eq!(stage.objects(), [].into(), "{}", stage.story());
    assert_eq!(stage.world("pool"), [""; 0], "{}", stage.story());
    for id in ["pool", "base"].into_iter().chain(stage.namespace.as_ref().map(|_| "landlord")) {
        stage.succeed(id, "uninstall");
    }
    assert_eq!((stage.world(""), stage.phase_of_namespace()), (vec![], Value::Null), "{}", stage.story());
    assert_eq!(stage.succeed("", "deployments --json").json(), json!([]), "{}", stage.story());
}

/// `CTL_TEST_SEEDS=FIRST..END` tries others.
#[test]
fn several_deployments_follow_their_users_and_lose_nothing() {
    const AT_ONCE: usize = 3;
    let (queue, failed) = (Mutex::new(seeds(0..9)), Mutex::new(Vec::new()));
    let next = || queue.lock().unwrap().next();
    let work = || {
        while let Some(seed) = next() {
            if std::panic::catch_unwind(|| play(seed)).is_err() {
                failed.lock().unwrap().push(seed);
            }
        }
    };
    std::thread::scope(|scope| (0..AT_ONCE).for_each(|_| _ = scope.spawn(work)));
    assert_eq!(*failed.lock().unwrap(), [0; 0], "these seeds failed");
}
