//! A plan as people read it, with its values masked. It is what `plan` prints, and what the history keeps.

use std::collections::HashMap;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Plan, Planned, ShownPlan};
use crate::blueprint::NodeId;
use crate::engine::baseline::Placeholder;
use crate::engine::{FieldDiff, OpenDeployment};
use crate::state::{DeploymentId, Mask, is_sensitive_name};
use crate::topology::InstanceId;
use crate::workflow::converge::Action;

/// It is stored, so it is part of the state format.
#[derive(Serialize, Deserialize)]
pub(crate) struct Outline {
    pub deployment: DeploymentId,
    pub changes: Vec<Change>,
    /// How many more changes there were than the history keeps.
    pub left_out: usize,
    pub unchanged: usize,
    /// Whether outputs, capabilities or labels differ, which no instance shows.
    pub has_new_values: bool,
    /// It is of an uninstall.
    pub is_removal: bool,
}

/// What happens to one instance.
#[derive(Serialize, Deserialize)]
pub(crate) struct Change {
    pub node: NodeId,
    pub instance: InstanceId,
    /// Whether the node's name is enough to tell which instance this is.
    pub is_only: bool,
    pub action: Action,
    pub is_certain: bool,
    pub waits_for: IndexSet<String>,
    pub summary: Vec<String>,
    pub diffs: Vec<ShownDiff>,
    pub destroys: Vec<String>,
    pub relinks: IndexSet<NodeId>,
    pub renamed_from: Option<NodeId>,
    pub renamed_to: Option<NodeId>,
    /// Of an uninstall: what stays since ctl did not make it, and what stays for another deployment.
    pub keeps: Vec<String>,
    pub releases: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ShownDiff {
    pub diff: FieldDiff,
    /// Its sides are the short digests of a file's contents.
    pub is_of_file: bool,
}

/// Makes values fit to be shown.
#[derive(Clone, Copy)]
pub(crate) struct Censor<'a> {
    pub mask: &'a Mask,
    /// `--show-secrets`
    pub shows_secrets: bool,
}

impl Censor<'_> {
    pub fn text(self, text: &str) -> String {
        if self.shows_secrets { text.into() } else { self.mask.apply(text).into() }
    }

    fn value(self, path: &str, value: &Value) -> Value {
        match (Placeholder::of(value), value) {
            (Some(Placeholder::Secret), _) => Mask::HIDDEN.into(),
            (Some(Placeholder::Later(node)), _) => format!("(known after `{node}` is installed)").into(),
            (Some(Placeholder::Unevaluable(_)), _) => "(unknown)".into(),
            (None, _) if self.mask.is_secret_path(path) => Mask::HIDDEN.into(),
            (None, Value::Array(items)) => items.iter().map(|item| self.value(path, item)).collect(),
            (None, Value::Object(entries)) => {
                entries.iter().map(|(key, item)| (key.clone(), self.value(key, item))).collect()
            }
            (None, Value::String(_) | Value::Number(_)) if is_sensitive_name(path) => Mask::HIDDEN.into(),
            _ if self.shows_secrets => value.clone(),
            _ => self.mask.apply_to_value(value),
        }
    }

    pub fn diff(self, diff: &FieldDiff) -> ShownDiff {
        let [mut old, new] =
            [&diff.old, &diff.new].map(|side| side.as_ref().map(|value| self.value(&diff.path, value)));
        // The mask knows only a secret's present value, so what it replaced is hidden with it.
        let is_secret =
            |side: &Option<Value>| side.as_ref().is_some_and(|value| value.to_string().contains(Mask::HIDDEN));
        if is_secret(&new) && !is_secret(&old) {
            old = old.map(|_| Mask::HIDDEN.into());
        }
        // An image's digest is longer.
        let digest = diff.old.as_ref().and_then(|old| old.as_str()?.strip_prefix("sha256:"));
        ShownDiff {
            diff: FieldDiff { path: self.text(&diff.path), old, new },
            is_of_file: digest.is_some_and(|digest| digest.len() == 8),
        }
    }
}

impl Change {
    pub fn new(node: &NodeId, instance: &InstanceId, is_only: bool, action: Action) -> Change {
        Change {
            node: node.clone(),
            instance: instance.clone(),
            is_only,
            action,
            is_certain: true,
            waits_for: IndexSet::new(),
            summary: Vec::new(),
            diffs: Vec::new(),
            destroys: Vec::new(),
            relinks: IndexSet::new(),
            renamed_from: None,
            renamed_to: None,
            keeps: Vec::new(),
            releases: Vec::new(),
        }
    }

    pub fn name(&self) -> &str {
        if self.is_only { self.node.as_str() } else { self.instance.as_str() }
    }

    /// Whether it is new only in name.
    pub fn is_rename(&self) -> bool {
        self.renamed_from.is_some() && matches!(self.action, Action::Keep | Action::Create)
    }
}

impl Outline {
    /// It has at most `most` of the changes.
    pub fn of(plan: &ShownPlan, censor: Censor<'_>, most: usize) -> Outline {
        let mut counts = HashMap::<_, usize>::new();
        plan.entries.values().for_each(|planned| *counts.entry(&planned.definition.instance.node).or_default() += 1);
        let change = |planned: &Planned| {
            let instance = &planned.definition.instance;
            Change {
                is_certain: planned.is_certain,
                waits_for: planned.waits_for.clone(),
                summary: planned.summary.iter().map(|text| censor.text(text)).collect(),
                diffs: planned.diffs.iter().map(|diff| censor.diff(diff)).collect(),
                destroys: planned.destroys.iter().map(|text| censor.text(text)).collect(),
                relinks: planned.relinks.clone(),
                renamed_from: planned.renamed_from.clone(),
                renamed_to: planned.renamed_to.clone(),
                ..Change::new(&instance.node, &instance.id, counts[&instance.node] == 1, planned.action())
            }
        };
        let count = plan.changes().count();
        Outline {
            deployment: plan.deployment.clone(),
            changes: plan.changes().take(most).map(change).collect(),
            left_out: count.saturating_sub(most),
            unchanged: plan.entries.len() - count,
            has_new_values: plan.has_new_values,
            is_removal: false,
        }
    }

    /// As `of`, without a copy of the entries that are left out.
    pub(in crate::run) fn of_first(
        plan: &Plan,
        deployment: &OpenDeployment,
        has_new_values: bool,
        censor: Censor<'_>,
        most: usize,
    ) -> Outline {
        let changes =
            plan.entries.iter().filter(|(_, entry)| entry.action != Action::Keep || entry.renamed_from.is_some());
        let count = changes.clone().count();
        let entries = changes.take(most).map(|(id, entry)| (id.clone(), entry.clone())).collect();
        let first = Plan { deployment: plan.deployment.clone(), revision: plan.revision.clone(), entries };
        let mut outline = Outline::of(&ShownPlan::new(first, deployment, has_new_values), censor, most);
        let mut counts = HashMap::<_, usize>::new();
        plan.entries.values().for_each(|entry| *counts.entry(&entry.node).or_default() += 1);
        outline.changes.iter_mut().for_each(|change| change.is_only = counts.get(&change.node) == Some(&1));
        Outline { left_out: count.saturating_sub(most), unchanged: plan.entries.len() - count, ..outline }
    }

    /// For a stored one, in which some text may have become a secret since.
    pub fn mask_again(&mut self, mask: &Mask) {
        let sides = self
            .changes
            .iter_mut()
            .flat_map(|change| &mut change.diffs)
            .flat_map(|shown| [&mut shown.diff.old, &mut shown.diff.new]);
        sides.flatten().for_each(|value| *value = mask.apply_to_value(value));
    }

    pub fn has_work(&self) -> bool {
        !self.changes.is_empty() || self.has_new_values
    }
}
