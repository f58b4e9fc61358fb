//! `heal` and `reinstall`.

use std::collections::HashSet;

use serde::Deserialize;

use super::drive::Run;
use super::plan::teardown::tear_down;
use super::workflows::{parameters, tolerance};
use super::{Error, Result};
use crate::engine::{EventKind, RunSummary, Session};
use crate::state::InstanceState;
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

pub(super) async fn heal(run: &Run, allowed: &HashSet<InstanceId>) -> Result<RunSummary> {
    let session = &run.session;
    let given: Parameters = parameters(run)?;
    let snapshot = session.deployment.snapshot();
    let mut scope = allowed.clone();
    if let Some(name) = &given.node_instance_id {
        let named = snapshot.named(name).map_err(Error::refused)?;
        scope = &scope
            & &snapshot
                .with_contents(named.into_iter().map(|id| snapshot.records[&id].instance.host.clone().unwrap_or(id)));
    }
    run.begin(None, false).await?;
    if given.force_reinstall {
        return reinstall(session, scope, tolerance(given.ignore_failure)).await;
    }

    let mut summary = RunSummary::default();
    if given.check_status {
        let graph = Sweep { model: &snapshot, selected: &scope, order: Order::Any }.check_status(Tolerance::Ignore);
        summary.add(session.run_graph(graph, None).await);
    }
    let snapshot = session.deployment.snapshot();
    let is_unhealthy = |id: &InstanceId| match &snapshot.records[id] {
        record if record.state != InstanceState::Started => record.state.exists() || given.node_instance_id.is_some(),
        record if maps(&snapshot, id, CHECK_STATUS) => record.health.as_ref().is_some_and(|health| !health.is_ok),
        _ => given.node_instance_id.is_some(),
    };
    let (healable, mut broken): (HashSet<_>, HashSet<_>) =
        scope.into_iter().filter(is_unhealthy).partition(|id| maps(&snapshot, id, HEAL));
    let healable = &healable - &snapshot.with_contents(broken.clone());
    let graph = Sweep { model: &snapshot, selected: &healable, order: Order::TargetsFirst }.operations(
        Verb::HEAL,
        &[PREHEAL, HEAL, POSTHEAL],
        &Values::new(),
    );
    let mut healing = session.run_graph(graph, None).await;
    for id in healing.done.keys() {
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
        summary.add(reinstall(session, broken, tolerance(given.ignore_failure)).await?);
    }
    Ok(summary)
}
