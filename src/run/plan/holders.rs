//! Refuses, before any effect, a plan in which two holders would give one resource different values.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use indexmap::{IndexMap, IndexSet};

use super::{COMPARED_AT_ONCE, Entry, Plan, in_waves};
use crate::blueprint::quoted;
use crate::engine::{Context, Intent, Level, Mode, Session, disputed_fields};
use crate::run::{Error, Result};
use crate::state::Identity;
use crate::topology::InstanceId;
use crate::workflow::converge::Action;
use crate::workflow::{InstanceSpec, install};

/// A server that is slower than this is left for the step itself to ask.
const PATIENCE: Duration = Duration::from_secs(20);

/// What an instance's install steps mean to hold.
struct Intents {
    spec: InstanceSpec,
    all: Vec<Intent>,
    /// All that its steps do is known, so none of them can point a later one at another cluster or account.
    is_predictable: bool,
}

/// What cannot be known yet is checked by the step that claims it, before it touches the resource.
pub(in crate::run) async fn refuse_contradictions(session: &Session, plan: &Plan) -> Result<()> {
    let mut known = of_changes(session, plan).await;
    let identities = known.values().flat_map(|intents| &intents.all).map(|intent| &intent.identity);
    let mut partners: IndexSet<_> = identities.flat_map(|identity| session.deployment.owners(identity)).collect();
    partners.retain(|id| plan.entries.get(id).is_some_and(|entry| entry.action == Action::Keep));
    for spec in partners.iter().filter_map(|id| session.deployment.wanted(id)) {
        known.insert(spec.id().clone(), ask(session, &spec, Arc::default()).await);
    }

    let mut refusals = IndexSet::new();
    let mut first_holders = IndexMap::<&Identity, (&InstanceSpec, &Intent)>::new();
    for Intents { spec, all, .. } in known.values() {
        let node = &spec.instance.node;
        for intent in all {
            if !session.may_take_over(node) {
                let disputes = intent.disputes.iter().filter(|dispute| !dispute.is_tolerated);
                refusals.extend(disputes.map(|dispute| format!("`{node}`: {}", dispute.refusal(&intent.name, node))));
            }
            let first = *first_holders.entry(&intent.identity).or_insert((spec, intent));
            let Some(problem) = contradiction(first, (spec, intent)) else { continue };
            let owners = session.deployment.owners(&intent.identity);
            if owners.contains(first.0.id()) && owners.contains(spec.id()) {
                session.say_once(Level::Warning, problem);
            } else {
                refusals.insert(format!("{problem}; give each a name of its own"));
            }
        }
    }
    if refusals.is_empty() { Ok(()) } else { Err(Error::Refused(refusals.into_iter().collect())) }
}

/// What keeps two instances of this deployment from sharing a resource.
fn contradiction(one: (&InstanceSpec, &Intent), other: (&InstanceSpec, &Intent)) -> Option<String> {
    let ((spec, intent), (other_spec, other_intent)) = (one, other);
    if spec.id() == other_spec.id() {
        return None;
    }
    let (node, other_node, name) = (&spec.instance.node, &other_spec.instance.node, &intent.name);
    if node == other_node && intent.is_exclusive {
        return Some(format!("several instances of `{node}` name {name}"));
    }
    let fields = disputed_fields(&intent.fields, &other_intent.fields);
    let who =
        if node == other_node { format!("instances of `{node}`") } else { format!("`{node}` and `{other_node}`") };
    (!fields.is_empty()).then(|| format!("{who} give {} of {name} different values", quoted(fields)))
}

/// Asks each instance that has work to do, unless it comes after a step whose effects cannot be told.
async fn of_changes(session: &Session, plan: &Plan) -> IndexMap<InstanceId, Intents> {
    let has_work = |entry: &Entry| !matches!(entry.action, Action::Keep | Action::Delete);
    let pending = plan.having(has_work);
    let mut known = IndexMap::new();
    if pending.is_empty() {
        return known;
    }
    let specs: Vec<_> = plan.entries.keys().filter_map(|id| session.deployment.wanted(id)).collect();
    let pending = Arc::new(pending);
    let mut unpredictable = HashSet::new();
    for wave in in_waves(specs.iter()) {
        let mut due = Vec::new();
        for spec in wave {
            if spec.instance.dependencies().any(|id| unpredictable.contains(id)) {
                unpredictable.insert(spec.id().clone());
            } else if pending.contains(spec.id()) {
                due.push(Box::pin(ask(session, spec, pending.clone())));
            }
        }
        for intents in futures::stream::iter(due).buffered(COMPARED_AT_ONCE).collect::<Vec<_>>().await {
            if !intents.is_predictable {
                unpredictable.insert(intents.spec.id().clone());
            }
            if !intents.all.is_empty() {
                known.insert(intents.spec.id().clone(), intents);
            }
        }
    }
    known
}

async fn ask(session: &Session, spec: &InstanceSpec, pending: Arc<HashSet<InstanceId>>) -> Intents {
    let calls = install::calls(spec);
    let mut intents = Intents { spec: spec.clone(), all: Vec::new(), is_predictable: calls.is_empty() };
    let mut runs_a_script = false;
    for call in &calls {
        let resolved = session.environment.backends.operation(&call.operation.implementation);
        if resolved.as_ref().is_some_and(|resolved| resolved.handler.is_bookkeeping()) {
            continue;
        }
        let Some(reconciler) = resolved.as_ref().and_then(|resolved| resolved.handler.reconciler()) else {
            runs_a_script = true;
            break;
        };
        let Some(holder) = reconciler.holder() else { continue };
        let asking = async {
            let slot = session.new_slot();
            session.take_slot(&slot).await?;
            let context = Context::in_slot(slot, session, call, Mode::Preview(pending.clone()))?;
            tokio::time::timeout(PATIENCE, holder.intents(&context)).await.unwrap_or(Ok(Vec::new()))
        };
        if let Some(Ok(found)) = session.signals().stop.run_until_cancelled(asking).await {
            intents.all.extend(found);
            intents.is_predictable = true;
        }
    }
    intents.is_predictable &= !runs_a_script;
    intents
}
