//! A plan as `ctl plan` shows it: each entry beside the spec that it is about.

use indexmap::{IndexMap, IndexSet};

use super::{Entry, Plan};
use crate::blueprint::NodeId;
use crate::engine::{FieldDiff, OpenDeployment};
use crate::state::DeploymentId;
use crate::topology::InstanceId;
use crate::workflow::InstanceSpec;
use crate::workflow::converge::Action;

/// What an install would do to a deployment.
#[non_exhaustive]
pub struct ShownPlan {
    pub deployment: DeploymentId,
    /// Removals first, then the selected instances, each after its dependencies.
    pub entries: IndexMap<InstanceId, Planned>,
    /// Whether outputs, capabilities or labels differ, which no instance shows.
    pub has_new_values: bool,
}

/// What an install would do to one instance.
pub struct Planned {
    /// The spec that it is to have, or for a removal the one that it has.
    pub definition: InstanceSpec,
    action: Action,
    /// False if it depends on values that are known only once `waits_for` have run.
    pub is_certain: bool,
    pub waits_for: IndexSet<String>,
    /// What it works on: scripts, objects, releases.
    pub summary: IndexSet<String>,
    pub diffs: Vec<FieldDiff>,
    /// What holds data, and would be lost.
    pub destroys: Vec<String>,
    /// The nodes that stay, and run their relationships to it again.
    pub relinks: IndexSet<NodeId>,
    /// Why it could not be compared.
    pub error: Option<String>,
    pub(crate) renamed_from: Option<NodeId>,
    /// For a removal: the node that takes all its resources over.
    pub(crate) renamed_to: Option<NodeId>,
}

impl Planned {
    fn new(definition: InstanceSpec, entry: Entry) -> Planned {
        Planned {
            definition,
            action: entry.action,
            is_certain: entry.is_certain,
            waits_for: entry.waits_for.iter().map(NodeId::to_string).collect(),
            summary: entry.summary,
            diffs: entry.diffs,
            destroys: entry.destroys,
            relinks: entry.relinks,
            error: entry.error,
            renamed_from: entry.renamed_from,
            renamed_to: entry.renamed_to,
        }
    }

    pub fn action(&self) -> Action {
        self.action
    }

    /// Whether it is new only in name.
    pub(crate) fn is_rename(&self) -> bool {
        self.renamed_from.is_some() && matches!(self.action, Action::Keep | Action::Create)
    }
}

impl ShownPlan {
    pub(in crate::run) fn new(plan: Plan, deployment: &OpenDeployment, has_new_values: bool) -> ShownPlan {
        let show = |(id, entry)| {
            let spec = deployment.wanted(&id).or_else(|| deployment.definition(&id))?;
            Some((id, Planned::new(spec, entry)))
        };
        ShownPlan {
            deployment: plan.deployment,
            entries: plan.entries.into_iter().filter_map(show).collect(),
            has_new_values,
        }
    }

    pub fn changes(&self) -> impl Iterator<Item = &Planned> {
        self.entries.values().filter(|planned| planned.action() != Action::Keep || planned.renamed_from.is_some())
    }
}
