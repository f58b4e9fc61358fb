//! Finds, before any effect, where two holders would give one resource different values.

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

use super::Plan;
use super::survey::{Surveyed, ask};
use crate::blueprint::quoted;
use crate::engine::{Intent, Level, Session, disputed_fields};
use crate::state::Identity;
use crate::topology::InstanceId;
use crate::workflow::InstanceSpec;
use crate::workflow::converge::Action;

/// What cannot be `known` yet is checked by the step that claims it, before it touches the resource.
pub(super) async fn contradictions(
    session: &Session,
    plan: &Plan,
    mut known: IndexMap<InstanceId, Surveyed>,
) -> IndexSet<String> {
    let identities = known.values().flat_map(|one| &one.found.intents).map(|intent| &intent.identity);
    let mut partners: IndexSet<_> = identities.flat_map(|identity| session.deployment.owners(identity)).collect();
    partners.retain(|id| plan.entries.get(id).is_some_and(|entry| entry.action == Action::Keep));
    for spec in partners.iter().filter_map(|id| session.deployment.wanted(id)) {
        known.insert(spec.id().clone(), ask(session, &spec, Arc::default(), false).await);
    }

    let mut refusals = IndexSet::new();
    let mut first_holders = IndexMap::<&Identity, (&InstanceSpec, &Intent)>::new();
    for Surveyed { spec, found, .. } in known.values() {
        let node = &spec.instance.node;
        for intent in &found.intents {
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
    refusals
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
