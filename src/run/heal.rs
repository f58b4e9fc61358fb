//! `heal` and `reinstall`.

use std::collections::HashSet;

use serde::Deserialize;

use super::consent::Loss;
use super::drive::Run;
use super::plan::losses;
use super::plan::repair::repair;
use super::plan::teardown::tear_down;
use super::workflows::{parameters, tolerance};
use super::{Error, Result, checks};
use crate::engine::{EventKind, RunSummary, Session};
use crate::state::{InstanceRecord, InstanceState};
use crate::topology::{InstanceId, Values};
use crate::workflow::converge::Action;
use crate::workflow::execute::{Order, Sweep};
use crate::workflow::operation::{CHECK_STATUS, HEAL, POSTHEAL, PREHEAL};
use crate::workflow::{Call, DeploymentSnapshot, Tolerance, Verb, install};

/// The parameters of `heal`.
#[derive(Deserialize)]
#[serde(default)]
struct Parameters {
    node_instance_id: Option<String>,
    ignore_failure: bool,
    check_status: bool,
    allow_reinstall: bool,
    force_reinstall: bool,
}

impl Default for Parameters {
    fn default() -> Self {
        Parameters {
            node_instance_id: None,
            ignore_failure: true,
            check_status: true,
            allow_reinstall: true,
            force_reinstall: false,
        }
    }
}

/// Uninstalls instances with their contents, and installs them again by the same definitions.
pub(super) async fn reinstall(
    session: &Session,
    selected: HashSet<InstanceId>,
    tolerance: Tolerance,
) -> Result<RunSummary> {
    let before = session.deployment.snapshot();
    let mut inside = before.with_contents(selected.clone());
    inside.retain(|id| selected.contains(id) || before.exists(id));
    let mut summary = tear_down(session, &inside, &HashSet::new(), tolerance).await?;
    if summary.is_ok() {
        let snapshot = session.deployment.snapshot();
        let instances = snapshot.records.values().map(|record| (&**record, snapshot.definition(record)));
        summary.add(session.run_graph(install::graph(instances, &inside, Action::Replace), None).await);
    }
    Ok(summary)
}

fn maps(snapshot: &DeploymentSnapshot, id: &InstanceId, operation: &str) -> bool {
    Call::of_node(&snapshot.definition(&snapshot.records[id]), operation).is_some()
}

/// The data that goes if the `broken` instances are reinstalled, less what is known to be broken itself: a resource
/// that its back end reports `lost`, and what a script made that has failed its check or was `named` by the user.
fn healthy_data(
    session: &Session,
    broken: &HashSet<InstanceId>,
    named: &HashSet<InstanceId>,
    lost: &HashSet<InstanceId>,
) -> Vec<Loss> {
    let snapshot = session.deployment.snapshot();
    let going = snapshot.with_contents(broken.clone());
    let mut at_stake = Vec::new();
    for (id, record) in snapshot.records.iter().filter(|(id, _)| going.contains(*id)) {
        let is_condemned = match &record.health {
            _ if record.resources.values().any(|resource| resource.holds_data) => lost.contains(id),
            Some(health) => !health.is_ok,
            None => named.contains(id),
        };
        if !is_condemned {
            let destroys = losses::of(session, &snapshot, record, &HashSet::new());
            at_stake.push(Loss { instance: id.clone(), doing: "reinstalling", is_certain: true, destroys });
        }
    }
    at_stake
}

pub(super) async fn heal(run: &Run, allowed: &HashSet<InstanceId>) -> Result<RunSummary> {
    let session = &run.session;
    let given: Parameters = parameters(run)?;
    let snapshot = session.deployment.snapshot();
    let mut scope = allowed.clone();
    let mut named = HashSet::new();
    if let Some(name) = &given.node_instance_id {
        for id in snapshot.named(name).map_err(Error::refused)? {
            named.extend(snapshot.records[&id].instance.host.clone());
            named.insert(id);
        }
        scope = &scope & &snapshot.with_contents(named.clone());
    }
    if given.force_reinstall {
        run.get_consent_to_remove(&snapshot.with_contents(scope.clone())).await?;
    }
    run.begin(None, false).await?;
    if given.force_reinstall {
        return reinstall(session, scope, tolerance(given.ignore_failure)).await;
    }

    let mut summary = RunSummary::default();
    if given.check_status {
        let graph = Sweep { model: &snapshot, selected: &scope, order: Order::Any }.check_status(Tolerance::Ignore);
        let graph = checks::complete(session, graph, &scope, CHECK_STATUS, Tolerance::Ignore);
        summary.add(checks::run(session, graph).await);
    }
    let snapshot = session.deployment.snapshot();
    let has_check = |record: &InstanceRecord| {
        let is_built_in = || checks::built_in(session, &snapshot.definition(record), CHECK_STATUS).is_some();
        maps(&snapshot, &record.instance.id, CHECK_STATUS) || given.check_status && is_built_in()
    };
    let is_unhealthy = |id: &InstanceId| match &snapshot.records[id] {
        record if record.state != InstanceState::Started => record.state.exists() || given.node_instance_id.is_some(),
        record if has_check(record) => record.health.as_ref().is_some_and(|health| !health.is_ok),
        _ => given.node_instance_id.is_some(),
    };
    let (healable, mut broken): (HashSet<_>, HashSet<_>) =
        scope.into_iter().filter(is_unhealthy).partition(|id| maps(&snapshot, id, HEAL));
    let repairs = repair(session, &broken).await;
    broken.retain(|id| !repairs.repaired.contains(id));
    summary.done.extend(repairs.repaired.iter().map(|id| (id.clone(), Verb::HEAL)));
    summary.is_interrupted |= repairs.is_interrupted;
    let healable = &healable - &snapshot.with_contents(broken.clone());
    let graph = Sweep { model: &snapshot, selected: &healable, order: Order::TargetsFirst }.operations(
        Verb::HEAL,
        &[PREHEAL, HEAL, POSTHEAL],
        &Values::new(),
    );
    let mut healing = session.run_graph(graph, None).await;
    for id in healing.done.keys().chain(&repairs.repaired) {
        session.deployment.update(id, |record| {
            record.health = None;
            record.error = None;
            record.failed_operation = None;
        })?;
    }
    broken.extend(healing.failed.drain().chain(healing.skipped.drain()));
    summary.add(healing);

    if !given.allow_reinstall {
        for id in &broken {
            let message = "it can only be healed by reinstalling it, and `allow_reinstall` is false".into();
            session.emit(Some(session.source_of(&snapshot.records[id].instance, None)), EventKind::Failed { message });
        }
        summary.failed.extend(broken);
    } else if summary.is_ok() {
        run.get_consent(healthy_data(session, &broken, &named, &repairs.lost)).await?;
        summary.add(reinstall(session, broken, tolerance(given.ignore_failure)).await?);
    }
    Ok(summary)
}
