//! `scale`: changes how many instances a node or a group has, within its bounds.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde::Deserialize;

use super::drive::Run;
use super::plan::preflight::Preflight;
use super::plan::teardown::tear_down;
use super::plan::{Plan, survey};
use super::workflows::{excluded, parameters, tolerance};
use super::{Error, Result, expand};
use crate::blueprint::{NodeId, Report, and_suggestion};
use crate::engine::{Level, RunSummary, Session};
use crate::state::{InstanceRecord, InstanceState, Scaled};
use crate::topology::{Instance, InstanceId, Topology};
use crate::workflow::converge::Action;
use crate::workflow::{DeploymentSnapshot, Tolerance, install};

/// One instance id, or a list of them.
#[derive(Deserialize)]
#[serde(untagged)]
enum Names {
    One(String),
    Many(Vec<String>),
}

/// The parameters of `scale`.
#[derive(Deserialize)]
struct Parameters {
    #[serde(alias = "node_id")]
    scalable_entity_name: String,
    delta: Option<isize>,
    #[serde(default)]
    scale_compute: bool,
    include_instances: Option<Names>,
    exclude_instances: Option<Names>,
    #[serde(default)]
    ignore_failure: bool,
    rollback_if_failed: Option<bool>,
}

pub(super) async fn scale(run: &Run) -> Result<RunSummary> {
    let session = &run.session;
    let given: Parameters = parameters(run)?;
    let topology = &session.deployment.newest().1.topology;
    let entity = entity(topology, &given)?;
    let count = topology.count(&entity);
    let current =
        session.deployment.read(|stored| stored.scaled.get(&entity).map_or(count.default, |scaled| scaled.current));
    let delta = given.delta.unwrap_or(1);
    let Some(next) =
        current.checked_add_signed(delta).filter(|next| *next >= count.min && count.max.is_none_or(|max| *next <= max))
    else {
        let bound = if delta < 0 {
            format!("minimum is {}", count.min)
        } else {
            format!("maximum is {}", count.max.unwrap_or(usize::MAX))
        };
        return Err(Error::refused(format!("`{entity}` cannot go from {current} instances by {delta:+}: its {bound}")));
    };

    let snapshot = session.deployment.snapshot();
    let existing = in_order_of_staying(&snapshot, &entity, &given, delta)?;
    let (arrivals, departures) = restage(session, &entity, next, &existing)?;
    refuse_if_cut_off(session, &snapshot, &departures)?;
    let definitions: Vec<_> = arrivals.iter().filter_map(|id| session.deployment.wanted(id)).collect();
    Preflight::of_install(session, definitions.iter().collect()).await?;
    survey::check(session, &mut Plan::of_arrivals(session, &arrivals), &Report::default()).await?;
    run.get_consent_to_remove(&departures).await?;
    run.begin(None, false).await?;
    let mut summary = apply(session, &arrivals, &departures, tolerance(given.ignore_failure)).await?;

    if !summary.failed.is_empty() && !arrivals.is_empty() && given.rollback_if_failed != Some(false) {
        session.say(Level::Warning, format!("taking `{entity}` back to {current} instances"));
        let (arrivals, departures) = restage(session, &entity, current, &existing)?;
        summary.add(apply(session, &arrivals, &departures, Tolerance::Ignore).await?);
    }
    Ok(summary)
}

/// An instance that a killed run left half made or half deleted would be counted as a whole one.
fn refuse_if_cut_off(session: &Session, snapshot: &DeploymentSnapshot, departures: &HashSet<InstanceId>) -> Result<()> {
    let is_half_done = |record: &InstanceRecord| match record.state {
        InstanceState::Deleting => true,
        InstanceState::Started => false,
        _ => !record.running.is_empty(),
    };
    let Some((_, record)) =
        snapshot.records.iter().find(|(id, record)| !departures.contains(*id) && is_half_done(record))
    else {
        return Ok(());
    };
    let name = session.source_of(&record.instance, None);
    Err(Error::refused(format!(
        "an earlier run left `{}` {}; finish with `ctl install` first",
        name.name(),
        record.state
    )))
}

fn entity(topology: &Topology, given: &Parameters) -> Result<NodeId> {
    let (blueprint, name) = (&topology.blueprint, given.scalable_entity_name.as_str());
    match blueprint.nodes.get(name) {
        Some(node) if given.scale_compute => Ok(node.host.clone().unwrap_or_else(|| name.into())),
        Some(_) => Ok(name.into()),
        None if blueprint.groups.contains_key(name) => Ok(name.into()),
        None => {
            let help = and_suggestion(name, blueprint.groups.keys().chain(blueprint.nodes.keys()).map(NodeId::as_str));
            Err(Error::refused(format!("there is no node or scaling group `{name}`{help}")))
        }
    }
}

/// The instances, with those that must stay first and those that must go last.
fn in_order_of_staying(
    snapshot: &DeploymentSnapshot,
    entity: &NodeId,
    given: &Parameters,
    delta: isize,
) -> Result<Vec<Arc<Instance>>> {
    // The instance of the entity that an instance is, or belongs to.
    let unit = |instance: &Instance| {
        let slot = instance.groups.iter().find(|slot| slot.group == *entity).map(|slot| slot.id.clone());
        slot.or_else(|| (instance.node == *entity).then(|| instance.id.clone()))
    };
    let mut instances: Vec<_> = snapshot.records.values().map(|record| record.instance.clone()).collect();
    let units = |names: &Option<Names>| -> Result<HashSet<InstanceId>> {
        let names = match names {
            None => &[][..],
            Some(Names::One(name)) => std::slice::from_ref(name),
            Some(Names::Many(names)) => names,
        };
        let find = |name: &String| {
            let found = instances.iter().find_map(|instance| {
                unit(instance).filter(|unit| unit.as_str() == name || instance.id.as_str() == name)
            });
            found.ok_or_else(|| {
                Error::refused(format!("`{name}` is not an instance of `{entity}`; `ctl instances` lists them"))
            })
        };
        names.iter().map(find).collect()
    };
    let (going, staying) = (units(&given.include_instances)?, units(&given.exclude_instances)?);
    let all: HashSet<_> = instances.iter().filter_map(|instance| unit(instance)).collect();
    let refusal = if going.is_empty() && staying.is_empty() {
        None
    } else if delta > 0 || given.scale_compute {
        Some("`include_instances` and `exclude_instances` are for scaling in, without `scale_compute`")
    } else if !going.is_disjoint(&staying) {
        Some("an instance is in both `include_instances` and `exclude_instances`")
    } else if all.len() - staying.len() < delta.unsigned_abs() {
        Some("`exclude_instances` leaves too few instances to remove")
    } else {
        None
    };
    if let Some(refusal) = refusal {
        return Err(Error::refused(refusal));
    }
    instances.sort_by_cached_key(|instance| {
        unit(instance).map(|unit| (!staying.contains(&unit), going.contains(&unit), instance.index))
    });
    Ok(instances)
}

/// Sets the count, and gives the instances that are to come and to go.
fn restage(
    session: &Session,
    entity: &NodeId,
    count: usize,
    existing: &[Arc<Instance>],
) -> Result<(HashSet<InstanceId>, HashSet<InstanceId>)> {
    let deployment = &session.deployment;
    let (id, revision) = deployment.newest();
    if let Some(behind) =
        deployment.snapshot().records.values().find(|record| record.revision != id && record.state.exists())
    {
        return Err(Error::refused(format!(
            "`{}` is not up to date with the blueprint; finish with `ctl install` first",
            behind.instance.node
        )));
    }
    let declared = revision.topology.count(entity).default;
    deployment
        .update_deployment(|stored| stored.scaled.extend([(entity.clone(), Scaled { declared, current: count })]))?;
    let scaled: HashMap<_, _> =
        deployment.read(|stored| stored.scaled.iter().map(|(name, scaled)| (name.clone(), scaled.current)).collect());
    let instances = expand(&revision.topology, existing, &scaled).map_err(|error| Error::refused(error.message))?;
    let before: HashSet<_> = deployment.with_snapshot(|snapshot| snapshot.records.keys().cloned().collect());
    let after: HashSet<_> = instances.iter().map(|instance| instance.id.clone()).collect();
    deployment.stage(id, revision.clone(), instances);

    Ok((&(&after - &before) - &excluded(deployment, &deployment.snapshot()), &before - &after))
}

async fn apply(
    session: &Session,
    arrivals: &HashSet<InstanceId>,
    departures: &HashSet<InstanceId>,
    tolerance: Tolerance,
) -> Result<RunSummary> {
    let mut summary = tear_down(session, departures, departures, tolerance).await?;
    if summary.is_ok() {
        let (snapshot, newest) = (session.deployment.snapshot(), session.deployment.newest().0);
        let instances: Vec<_> = snapshot
            .records
            .iter()
            .filter_map(|(id, record)| Some((&**record, session.deployment.wanted(id)?)))
            .collect();
        let current = instances.into_iter().filter(|(record, _)| record.revision == newest);
        summary.add(session.run_graph(install::graph(current, arrivals, Action::Create), None).await);
    }
    Ok(summary)
}
