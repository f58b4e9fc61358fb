//! `heal` and `reinstall`.

use std::collections::HashSet;

use serde::Deserialize;

use super::drive::Run;
use super::workflows::{parameters, tolerance};
use super::{Error, Result, converge};
use crate::engine::{Session, Tally, What};
use crate::state::InstanceState;
use crate::topology::{InstanceId, Values};
use crate::workflow::converge::Action;
use crate::workflow::execute::{Order, Sweep};
use crate::workflow::operation::{CHECK_STATUS, HEAL, POSTHEAL, PREHEAL};
use crate::workflow::{Call, Model, Tolerance, Verb, install};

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
pub(super) async fn reinstall(session: &Session, selected: HashSet<InstanceId>, tolerance: Tolerance) -> Result<Tally> {
    let before = session.live.model();
    let mut inside = before.with_contents(selected.clone());
    inside.retain(|id| selected.contains(id) || before.exists(id));
    let mut tally = converge::tear_down(session, &inside, &HashSet::new(), tolerance).await?;
    if tally.is_ok() {
        let model = session.live.model();
        let instances = model.records.values().map(|record| (&**record, model.definition(record)));
        tally.add(session.run_graph(install::graph(instances, &inside, Action::Replace), None).await);
    }
    Ok(tally)
}

fn maps(model: &Model, id: &InstanceId, operation: &str) -> bool {
    Call::of_node(&model.definition(&model.records[id]), operation).is_some()
}

pub(super) async fn heal(run: &Run, allowed: &HashSet<InstanceId>) -> Result<Tally> {
    let session = &run.session;
    let given: Parameters = parameters(run)?;
    let model = session.live.model();
    let mut scope = allowed.clone();
    if let Some(name) = &given.node_instance_id {
        let named = model.named(name).map_err(Error::refused)?;
        scope = &scope
            & &model.with_contents(named.into_iter().map(|id| model.records[&id].instance.host.clone().unwrap_or(id)));
    }
    run.begin(None, false).await?;
    if given.force_reinstall {
        return reinstall(session, scope, tolerance(given.ignore_failure)).await;
    }

    let mut tally = Tally::default();
    if given.check_status {
        let graph = Sweep { model: &model, selected: &scope, order: Order::Any }.check_status(Tolerance::Ignore);
        tally.add(session.run_graph(graph, None).await);
    }
    let model = session.live.model();
    let is_unhealthy = |id: &InstanceId| match &model.records[id] {
        record if record.state != InstanceState::Started => record.state.exists() || given.node_instance_id.is_some(),
        record if maps(&model, id, CHECK_STATUS) => record.health.as_ref().is_some_and(|health| !health.is_ok),
        _ => given.node_instance_id.is_some(),
    };
    let (healable, mut broken): (HashSet<_>, HashSet<_>) =
        scope.into_iter().filter(is_unhealthy).partition(|id| maps(&model, id, HEAL));
    let healable = &healable - &model.with_contents(broken.clone());
    let graph = Sweep { model: &model, selected: &healable, order: Order::TargetsFirst }.operations(
        Verb::HEAL,
        &[PREHEAL, HEAL, POSTHEAL],
        &Values::new(),
    );
    let mut healing = session.run_graph(graph, None).await;
    for id in healing.done.keys() {
        session
            .live
            .update(id, |record| (record.health, record.error, record.failed_operation) = (None, None, None))?;
    }
    broken.extend(healing.failed.drain().chain(healing.skipped.drain()));
    tally.add(healing);

    if !given.allow_reinstall {
        for id in &broken {
            let message = "it can only be healed by reinstalling it, and `allow_reinstall` is false".into();
            session.emit(Some(session.who(&model.records[id].instance, None)), What::Failed { message });
        }
        tally.failed.extend(broken);
    } else if tally.is_ok() {
        tally.add(reinstall(session, broken, tolerance(given.ignore_failure)).await?);
    }
    Ok(tally)
}
