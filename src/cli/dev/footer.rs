//! Keeps the user told of how each instance is doing, and of where it can be reached.

use std::collections::HashSet;

use super::rounds::Progress;
use crate::cli::pods::who_is;
use crate::client::pods::{Forwards, Member, News, Observer, health_of};
use crate::engine::{NodeInstance, lock};
use crate::state::InstanceState;
use crate::ui::{FooterRow, Printer};

/// Never ends on a terminal.
pub async fn follow(printer: &Printer, observer: &Observer, forwards: &Forwards, progress: &Progress) {
    let mut changes = observer.changes();
    while printer.is_live() {
        let (instances, members) = (lock(&progress.instances).clone(), observer.members());
        printer.set_footer(instances.iter().map(|instance| row(observer, forwards, &members, instance)).collect());
        changes.next().await;
    }
}

fn row(observer: &Observer, forwards: &Forwards, members: &[Member], instance: &NodeInstance) -> FooterRow {
    let (who, record) = (who_is(instance), instance.record());
    let health = members.iter().find(|member| member.who.is(&who)).map(|member| health_of(observer, member));
    let pods = health
        .as_ref()
        .filter(|health| health.pods > 0)
        .map(|health| format!("{}/{} ", health.ready_pods, health.pods));
    let trouble = match (health.and_then(|health| health.trouble), record.state) {
        (Some(trouble), _) => Some(trouble),
        _ if record.error.is_some() => Some("failed".into()),
        (None, InstanceState::Started) => None,
        (None, InstanceState::Uninitialized) => Some("not installed".into()),
        (None, state) => Some(state.to_string()),
    };
    let state = format!("{}{}", pods.unwrap_or_default(), trouble.as_deref().unwrap_or("ready"));
    FooterRow { name: who.name(), is_ready: trouble.is_none(), state, urls: forwards.urls(&who) }
}

/// Never ends. A mistyped `--forward` is told once, after a round that has gone well.
pub async fn warn_of_unmatched(observer: &Observer, forwards: &Forwards, progress: &Progress) {
    let (mut changes, mut told) = (observer.changes(), HashSet::new());
    loop {
        changes.next().await;
        let is_whole = progress.is_at_rest() && !progress.has_failed();
        for pinned in is_whole.then(|| forwards.unmatched(observer)).flatten().into_iter().flatten() {
            if told.insert(pinned.local) {
                let message = format!("`--forward {pinned}` names no TCP port of a Service of this deployment");
                (observer.tell)(None, News::warning(message));
            }
        }
    }
}
