//! Begins a round when an object of the deployment is deleted by hand.

use std::collections::HashSet;
use std::time::Duration;

use super::members::look_up;
use super::rounds::Progress;
use crate::client::kubernetes::Address;
use crate::client::pods::{Member, News, Observer, Who, missing_objects};
use crate::engine::Level;
use crate::run::{Result, Runner};
use crate::state::{DeploymentId, DeploymentState};

/// Lets one `kubectl delete` of several objects end, and is the time between looks at another run's lock.
const PAUSE: Duration = Duration::from_millis(200);

/// The same path may be in two clusters.
type Key = (String, String);

fn key(member: &Member, address: &Address) -> Key {
    (member.who.name(), address.path())
}

/// Never ends. An object counts once each time that it goes, so one that a round cannot make begins no other round.
pub async fn follow(runner: &Runner, id: &DeploymentId, observer: &Observer, progress: &Progress) {
    let (mut changes, mut seen) = (observer.changes(), HashSet::<Key>::new());
    loop {
        changes.next().await;
        let (mut present, mut gone) = (HashSet::new(), HashSet::new());
        for member in observer.members().iter() {
            let missing = missing_objects(observer, member);
            for address in &member.objects {
                let key = key(member, address);
                if seen.contains(&key) && missing.contains(address) && progress.is_at_rest() {
                    gone.insert(key);
                } else if seen.contains(&key) || observer.get(&member.site, address).flatten().is_some() {
                    present.insert(key);
                }
            }
        }
        seen = present;
        // The next round reports a store that cannot be read.
        if !gone.is_empty()
            && let Ok(Some((who, address))) = first_to_repair(runner, id, observer, progress, &gone).await
        {
            let message = format!("{address} was deleted, so it is made again");
            (observer.tell)(Some(&who), News::Log { level: Level::Info, message });
            progress.nudge.notify_one();
        }
    }
}

/// What another run of ctl has removed was meant to go.
async fn first_to_repair(
    runner: &Runner,
    id: &DeploymentId,
    observer: &Observer,
    progress: &Progress,
    gone: &HashSet<Key>,
) -> Result<Option<(Who, Address)>> {
    let store = &runner.environment.store;
    tokio::time::sleep(PAUSE).await;
    while store.holder(id)?.is_some() {
        tokio::time::sleep(PAUSE).await;
    }
    look_up(runner, id, observer, progress).await?;
    let is_leaving = |state| matches!(state, DeploymentState::Uninstalling | DeploymentState::LeftOver);
    if store.summaries()?.iter().all(|summary| summary.id != *id || is_leaving(summary.state)) {
        return Ok(None);
    }
    for member in observer.members().iter() {
        for address in member.objects.iter().filter(|address| gone.contains(&key(member, address))) {
            // The watch may be behind a round that has made it anew.
            if matches!(member.site.cluster().await.read(address).await, Ok(None)) {
                return Ok(Some((member.who.clone(), address.clone())));
            }
        }
    }
    Ok(None)
}
