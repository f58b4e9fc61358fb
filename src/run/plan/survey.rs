//! Asks the back ends about each instance that has work to do, before any effect: what it means to hold, and what is
//! wrong with it.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use indexmap::{IndexMap, IndexSet};

use super::{COMPARED_AT_ONCE, Entry, Plan, batches, holders, in_waves};
use crate::blueprint::Report;
use crate::engine::{self, Context, FieldDiff, Handler, Holder, Mode, Session, Survey};
use crate::run::mistakes::position;
use crate::run::{Error, Result};
use crate::topology::InstanceId;
use crate::workflow::converge::Action;
use crate::workflow::{Call, InstanceSpec, install};

/// A server that is slower than this is left for the step itself to ask.
const PATIENCE: Duration = Duration::from_secs(20);
/// For one that an earlier step may have yet to start.
const PATIENCE_AFTER_A_SCRIPT: Duration = Duration::from_secs(5);

/// What was found for one instance's install steps together.
pub(super) struct Surveyed {
    pub spec: InstanceSpec,
    pub found: Survey,
    /// None of its steps can point a later one at another cluster or account, and none before it.
    is_predictable: bool,
    /// It has a step that changes something in the world.
    has_effects: bool,
    /// It was asked although a script comes first.
    was_asked_early: bool,
}

/// Refuses a plan that is sure to fail, and notes in it what can be checked only later. `report` has the blueprint's files.
pub(in crate::run) async fn check(session: &Session, plan: &mut Plan, report: &Report) -> Result<()> {
    let (mut all, awaiting) = of_changes(session, plan).await;
    if all.values().any(|one| one.was_asked_early) {
        // A script may put another server at the same address.
        session.clear_caches();
    }
    let may_add_kinds = all.values().any(|one| one.found.may_add_kinds);
    let mut refusals = IndexSet::new();
    for (id, Surveyed { spec, found, was_asked_early, .. }) in &mut all {
        let describe = |error: &engine::Error| match (error.line(), position(error, spec, report)) {
            (None, Some(position)) => format!("`{}`: {position}: {error}", spec.instance.node),
            _ => format!("`{}`: {error}", spec.instance.node),
        };
        refusals.extend(found.mistakes.iter().map(describe));
        if !may_add_kinds && !*was_asked_early && !awaiting.contains(id) {
            refusals.extend(found.doubts.iter().map(describe));
        } else if let Some(entry) = plan.entries.get_mut(id) {
            let remark = |error: &engine::Error| format!("checked when its turn comes, since so far {error}");
            entry.diffs.extend(found.doubts.iter().map(|error| FieldDiff {
                path: remark(error),
                old: None,
                new: None,
            }));
        }
    }
    refusals.extend(holders::contradictions(session, plan, all).await);
    if refusals.is_empty() { Ok(()) } else { Err(Error::Refused(refusals.into_iter().collect())) }
}

/// Also gives the instances that depend on one that has effects to come.
async fn of_changes(session: &Session, plan: &Plan) -> (IndexMap<InstanceId, Surveyed>, HashSet<InstanceId>) {
    let has_work = |entry: &Entry| entry.error.is_some() || !matches!(entry.action, Action::Keep | Action::Delete);
    let pending = Arc::new(plan.having(has_work));
    let (mut all, mut awaiting) = (IndexMap::<InstanceId, Surveyed>::new(), HashSet::new());
    if pending.is_empty() {
        return (all, awaiting);
    }
    let specs: Vec<_> = plan.entries.keys().filter_map(|id| session.deployment.wanted(id)).collect();
    let (mut unpredictable, mut effective) = (HashSet::new(), HashSet::new());
    for wave in in_waves(specs.iter()) {
        let mut due = Vec::new();
        for spec in wave {
            let follows_script = spec.instance.dependencies().any(|id| unpredictable.contains(id));
            if follows_script {
                unpredictable.insert(spec.id().clone());
            }
            if spec.instance.dependencies().any(|id| effective.contains(id) || awaiting.contains(id)) {
                awaiting.insert(spec.id().clone());
            }
            if pending.contains(spec.id()) {
                due.push((spec, follows_script));
            }
        }
        let questions = (0..due.len()).map(|at| {
            let (session, pending) = (session.clone(), pending.clone());
            let (spec, follows_script) = (due[at].0.clone(), due[at].1);
            async move { ask(&session, &spec, pending, follows_script).await }.boxed()
        });
        batches::run_in_order(questions, COMPARED_AT_ONCE, |one| {
            if !one.is_predictable {
                unpredictable.insert(one.spec.id().clone());
            }
            if one.has_effects {
                effective.insert(one.spec.id().clone());
            }
            if one.was_asked_early || !one.found.is_empty() {
                all.insert(one.spec.id().clone(), one);
            }
        })
        .await;
    }
    (all, awaiting)
}

pub(super) async fn ask(
    session: &Session,
    spec: &InstanceSpec,
    pending: Arc<HashSet<InstanceId>>,
    mut follows_script: bool,
) -> Surveyed {
    let (mut found, mut has_effects, mut has_answered, mut was_asked_early) = (Survey::default(), false, false, false);
    for call in &install::calls(spec) {
        let Some(resolved) = session.environment.backends.operation(&call.operation.implementation) else { continue };
        let handler = resolved.handler.as_ref();
        if handler.is_bookkeeping() {
            continue;
        }
        has_effects = true;
        follows_script |= handler.is_script();
        let holder = handler.reconciler().and_then(|reconciler| reconciler.holder());
        let Some(holder) = holder.filter(|holder| !follows_script || holder.finds_mistakes()) else { continue };
        was_asked_early |= follows_script;
        let patience = if follows_script { PATIENCE_AFTER_A_SCRIPT } else { PATIENCE };
        match ask_holder(session, holder, call, pending.clone(), patience).await {
            Some(mut more) => {
                has_answered = true;
                if follows_script {
                    more.intents.clear();
                }
                found.extend(more);
            }
            None => {
                found.may_add_kinds |= holder.finds_mistakes();
                found.mistakes.extend(check_files(session, handler, call).await);
            }
        }
    }
    let is_predictable = !follows_script && (has_answered || !has_effects);
    Surveyed { spec: spec.clone(), found, is_predictable, has_effects, was_asked_early }
}

async fn ask_holder(
    session: &Session,
    holder: &dyn Holder,
    call: &Call,
    pending: Arc<HashSet<InstanceId>>,
    patience: Duration,
) -> Option<Survey> {
    let slot = session.new_slot();
    session.take_slot(&slot).await.ok()?;
    let context = Context::in_slot(slot, session, call, Mode::Preview(pending)).ok()?;
    let patience =
        session.settings().timeout.filter(|limit| !limit.is_zero()).map_or(patience, |limit| limit.min(patience));
    let asking = tokio::time::timeout(patience, holder.survey(&context));
    session.signals().stop.run_until_cancelled(asking).await?.ok()?.ok()
}

async fn check_files(session: &Session, handler: &dyn Handler, call: &Call) -> Option<engine::Error> {
    handler.check_files(&Context::new(session, call, Mode::Check).ok()?).await.err()
}
