//! Which deployments need which: what must be uninstalled first, and the cycles that would make that impossible.

use std::collections::BTreeSet;

use serde_json::Value;

use super::drive::Run;
use super::stage::Staged;
use super::{Error, Result, Runner};
use crate::blueprint::{Function, quoted};
use crate::engine::OpenDeployment;
use crate::state::{self, DeploymentId, DeploymentState, InstanceRecord, Store, Summary};

/// Some deployments.
type Ids = BTreeSet<DeploymentId>;

/// `start`, and all that `next` leads to.
fn closure(start: Ids, next: impl Fn(&DeploymentId) -> state::Result<Ids>) -> state::Result<Ids> {
    let (mut pending, mut found): (Vec<_>, _) = (start.iter().cloned().collect(), start);
    while let Some(id) = pending.pop() {
        pending.extend(next(&id)?.into_iter().filter(|other| found.insert(other.clone())));
    }
    Ok(found)
}

/// The deployments that `get_capability` names outright within `value`.
pub(super) fn named_in(value: &Value) -> Vec<DeploymentId> {
    let call = Function::called_by_value(value).filter(|(function, _)| *function == Function::GetCapability);
    let own = call.and_then(|(_, arguments)| arguments.get(0)?.as_str()).map(DeploymentId::from);
    let within = value
        .as_object()
        .into_iter()
        .flat_map(|entries| entries.values())
        .chain(value.as_array().into_iter().flatten());
    own.into_iter().chain(within.flat_map(named_in)).collect()
}

/// Every deployment of a store, to ask who uses and who owns whom.
struct Family<'a> {
    store: &'a Store,
    summaries: Vec<Summary>,
}

impl<'a> Family<'a> {
    fn of(store: &'a Store) -> state::Result<Self> {
        Ok(Family { store, summaries: store.summaries()? })
    }

    fn children(&self, id: &DeploymentId) -> impl Iterator<Item = &Summary> {
        self.summaries.iter().filter(move |other| other.parent().as_ref() == Some(id))
    }

    /// `--parent` names a parent too, but only one that holds its child removes it.
    fn is_owner(&self, parent: &DeploymentId, child: &Summary) -> state::Result<bool> {
        // An instance that came from Cloudify claims nothing, and only shows its child's id.
        let shows_child = |record: &InstanceRecord| {
            let shown = record.runtime_properties.get("deployment");
            record.is_imported() && shown.is_some_and(|shown| shown["id"] == child.id.as_str())
        };
        Ok(self
            .store
            .claims_of_others(&child.id, &child.id.identity())?
            .iter()
            .any(|claim| claim.deployment == *parent)
            || child.is_imported
                && self.store.load(parent)?.is_some_and(|stored| stored.records.iter().any(shows_child)))
    }

    /// With all that goes when they do.
    fn with_owned(&self, ids: Ids) -> state::Result<Ids> {
        closure(ids, |id| {
            let owned = |child: &Summary| self.is_owner(id, child).map(|is| is.then(|| child.id.clone())).transpose();
            self.children(id).filter_map(owned).collect()
        })
    }

    fn users(&self, id: &DeploymentId) -> state::Result<Ids> {
        Ok(self.store.consumers(id)?.into_iter().chain(self.children(id).map(|child| child.id.clone())).collect())
    }
}

fn refuse_for(id: &DeploymentId, users: Ids) -> Result<()> {
    if users.is_empty() {
        return Ok(());
    }
    Err(Error::refused(format!("deployment `{id}` is used by {}, which must be uninstalled first", quoted(users))))
}

impl Runner {
    /// The deployments that need this one or its children, less those that go with it. Those that asked
    /// for it to go put their own children in order.
    fn users_of(&self, family: &Family<'_>, id: &DeploymentId) -> Result<Ids> {
        let going = family.with_owned([id.clone()].into())?;
        let mut users = Ids::new();
        for id in &going {
            users.extend(
                family.users(id)?.into_iter().filter(|user| !going.contains(user) && !self.lineage.contains(user)),
            );
        }
        Ok(if users.is_empty() {
            users
        } else {
            &users - &family.with_owned(self.lineage.iter().cloned().collect())?
        })
    }

    pub(super) fn refuse_if_used(&self, id: &DeploymentId) -> Result<()> {
        refuse_for(id, self.users_of(&Family::of(&self.environment.store)?, id)?)
    }

    /// Begins a run that removes the whole deployment. A new user records its use and then looks at this one's state,
    /// and this records its state and then looks for users, so at least one of the two sees the other.
    pub(super) async fn begin_removal(&self, run: &Run) -> Result<()> {
        let deployment = &run.session.deployment;
        let before = deployment.read(|stored| stored.summary.state);
        run.begin(Some(DeploymentState::Uninstalling), false).await?;
        let unused = self.refuse_if_used(&deployment.id);
        if unused.is_err() {
            deployment.update_deployment(|stored| stored.summary.state = before)?;
        }
        unused
    }

    /// Refuses to begin using a deployment that is being uninstalled.
    pub(super) fn refuse_departing(&self, staged: &Staged) -> Result<()> {
        let others = staged.new_uses.iter().filter(|id| !self.lineage.contains(id));
        staged.deployment.require_staying(others).map_err(Error::refused)
    }

    /// The descendants that no parent's uninstall removes, users first. Refuses if something else needs
    /// one of them or, with `goes_too`, the deployment itself.
    pub(super) fn descendants_in_order(&self, id: &DeploymentId, goes_too: bool) -> Result<Vec<DeploymentId>> {
        let family = Family::of(&self.environment.store)?;
        let all = closure([id.clone()].into(), |id| Ok(family.children(id).map(|child| child.id.clone()).collect()))?;
        let mut pending = Vec::new();
        for parent in &all {
            for child in family.children(parent) {
                if !family.is_owner(parent, child)? {
                    pending.push((child.id.clone(), self.users_of(&family, &child.id)?));
                }
            }
        }
        let (mut order, mut gone) = (Vec::new(), Ids::new());
        while let Some(at) = pending.iter().position(|(_, users)| users.is_subset(&gone)) {
            let (next, _) = pending.remove(at);
            gone.extend(family.with_owned([next.clone()].into())?);
            order.push(next);
        }
        // What is outside the family is the cause; the rest only wait for it.
        if let Some((stuck, users)) = pending.iter().max_by_key(|(_, users)| !users.is_subset(&all)) {
            refuse_for(stuck, users - &gone)?;
        }
        if goes_too {
            refuse_for(id, &self.users_of(&family, id)? - &gone)?;
        }
        Ok(order)
    }

    /// Refuses a deployment that would come to depend on itself, as a child or as a reader.
    pub(super) fn refuse_cycles(&self, deployment: &OpenDeployment) -> Result<()> {
        self.check_parent(deployment)?;
        for used in deployment.read(|stored| stored.summary.uses.clone()) {
            self.refuse_cycle(&deployment.id, &used)?;
        }
        Ok(())
    }

    fn check_parent(&self, deployment: &OpenDeployment) -> Result<()> {
        let Some(mut parent) = deployment.read(|stored| stored.summary.parent()) else { return Ok(()) };
        let summaries = self.environment.store.summaries()?;
        for _ in 0..=summaries.len() {
            if parent == deployment.id {
                return Err(Error::refused(format!(
                    "the deployments form a cycle: `{}` would be its own ancestor",
                    deployment.id
                )));
            }
            match summaries.iter().find(|summary| summary.id == parent) {
                Some(summary) if let Some(next) = summary.parent() => parent = next,
                None if !self.lineage.contains(&parent) => return Err(self.unknown(&parent)),
                _ => break,
            }
        }
        Ok(())
    }

    pub(super) fn refuse_cycle(&self, user: &DeploymentId, used: &DeploymentId) -> Result<()> {
        let family = Family::of(&self.environment.store)?;
        let above = closure([user.clone()].into(), |id| family.users(id))?;
        if !above.contains(used) {
            return Ok(());
        }
        // Parents and their children read from each other, and go together. A new child is not on record yet.
        for root in &above {
            let members = family.with_owned([root.clone()].into())?;
            if user != used && members.contains(used) && (members.contains(user) || self.lineage.contains(root)) {
                return Ok(());
            }
        }
        Err(Error::refused(format!("the deployments form a cycle: `{user}` would use `{used}`, which needs `{user}`")))
    }
}
