//! Keeps the observer told of the objects that the deployment's instances have, as rounds add and remove them.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::rounds::Progress;
use crate::cli::pods::{member, who_is};
use crate::client::pods::{Member, Observer};
use crate::engine::{NodeInstance, Session, lock};
use crate::run::{Result, Runner};
use crate::state::DeploymentId;

/// Between two lookups, and so many times as long as the last one took, so that they do not slow a large round.
const LEAST_PAUSE: Duration = Duration::from_millis(50);
const PAUSE_FACTOR: u32 = 4;

/// Never ends.
pub async fn follow(runner: &Runner, id: &DeploymentId, observer: &Observer, progress: &Progress) {
    loop {
        progress.moved.notified().await;
        let began = Instant::now();
        // The next round reports a store that cannot be read.
        look_up(runner, id, observer, progress).await.ok();
        tokio::time::sleep(LEAST_PAUSE.max(began.elapsed() * PAUSE_FACTOR).min(LEAST_PAUSE * 40)).await;
    }
}

/// During a round by that round's own records, and else by the store's.
pub async fn look_up(runner: &Runner, id: &DeploymentId, observer: &Observer, progress: &Progress) -> Result<()> {
    let (staged, is_after_round) = (lock(&progress.staged).clone(), !progress.is_in_round());
    let family = match staged.map_or_else(|| runner.find(id), |staged| Ok(Some(staged)))? {
        Some(deployment) => runner.look_at_family(deployment)?,
        None => Vec::new(),
    };
    let earlier = lock(&progress.instances).clone();
    for session in &family {
        let same = earlier.iter().map(NodeInstance::session).find(|old| old.deployment_id() == session.deployment_id());
        same.inspect(|old| session.take_caches_of(old));
    }
    let instances: Vec<_> = family.iter().flat_map(Session::instances).collect();
    let known = observer.members();
    let find = async |instance: &NodeInstance| -> Option<Member> {
        let as_before = |_| known.iter().find(|known| known.who.is(&who_is(instance))).cloned();
        member(observer, instance).await.unwrap_or_else(as_before)
    };
    let members = futures::future::join_all(instances.iter().map(find)).await;
    *lock(&progress.instances) = instances;
    progress.is_settled.store(is_after_round && !progress.is_in_round(), Ordering::Relaxed);
    observer.set_members(members.into_iter().flatten().collect());
    Ok(())
}
