//! `plan --uninstall`: what would be deleted, what kept, and what left to others. It goes by the records alone.

use std::collections::HashSet;

use super::losses;
use super::outline::{Censor, Change, Outline};
use crate::engine::{FieldDiff, Session};
use crate::run::{Result, Runner};
use crate::state::{DeploymentId, InstanceRecord};
use crate::topology::Provenance;
use crate::workflow::converge::Action;
use crate::workflow::{DeploymentSnapshot, uninstall};

impl Runner {
    pub(crate) fn plan_removal(&self, id: &DeploymentId, censor: Censor<'_>) -> Result<Outline> {
        let deployment = self.require(id)?;
        self.refuse_if_used(id)?;
        let family = self.look_at_family(deployment)?;
        let changes = Removal { family: &family, censor }.of(id)?;
        Ok(Outline {
            deployment: id.clone(),
            changes,
            left_out: 0,
            unchanged: 0,
            has_new_values: false,
            is_removal: true,
        })
    }
}

struct Removal<'a> {
    /// The deployments that go.
    family: &'a [Session],
    censor: Censor<'a>,
}

impl Removal<'_> {
    /// Dependents first.
    fn of(&self, id: &DeploymentId) -> Result<Vec<Change>> {
        let Some(session) = self.family.iter().find(|session| session.deployment_id() == id) else {
            return Ok(Vec::new());
        };
        let (snapshot, tenants) = (session.deployment.snapshot(), session.tenants()?);
        let mut changes = Vec::new();
        for id in snapshot.dag().order().into_iter().rev().filter(|id| snapshot.exists(id)) {
            let record = &snapshot.records[id];
            let mut change = self.change(session, &snapshot, record)?;
            let of_others = losses::of_tenants(session, &tenants, record, |identity| identity.is_adopted())?;
            change.destroys.extend(of_others.iter().map(|lost| self.censor.text(lost)));
            changes.push(change);
        }
        Ok(changes)
    }

    fn change(&self, session: &Session, snapshot: &DeploymentSnapshot, record: &InstanceRecord) -> Result<Change> {
        let (instance, censor) = (&record.instance, self.censor);
        let mut change = Change::new(
            &instance.node,
            &instance.id,
            session.deployment.is_only_instance(&instance.node),
            Action::Delete,
        );
        let mut staying = HashSet::new();
        for (identity, resource) in &record.resources {
            let name = censor.text(&resource.description);
            let mut holders =
                session.environment.store.claims_on_any(session.deployment_id(), &session.spellings(identity))?;
            holders.retain(|claim| self.family.iter().all(|going| *going.deployment_id() != claim.deployment));
            let child = self.family.iter().map(Session::deployment_id).find(|id| id.identity() == *identity);
            let is_strangers =
                child.is_none() && identity.as_str().starts_with(DeploymentId::from("").identity().as_str());
            if let Some(holder) = holders.first() {
                change.releases.push(format!("{name}, which deployment `{}` holds too", holder.deployment));
            } else if identity.is_adopted() || is_strangers {
                change.keeps.push(format!("{name}, which was there before"));
            } else {
                change.summary.push(name);
                child
                    .into_iter()
                    .filter(|id| *id != session.deployment_id())
                    .try_for_each(|id| self.add_child(id, &mut change))?;
                continue;
            }
            staying.insert(identity.clone());
        }
        let spec = snapshot.definition(record);
        if record.resources.is_empty() && Provenance::of(&record.applied.properties) == Provenance::External {
            change.keeps.push("its resource, which is external".into());
        }
        let scripts =
            uninstall::calls(&spec).into_iter().filter_map(|call| super::compare::script_name(session, &call));
        change.summary.extend(scripts.map(|name| censor.text(&name)).collect::<indexmap::IndexSet<_>>());
        change.destroys.extend(losses::of(session, snapshot, record, &staying).iter().map(|lost| censor.text(lost)));
        Ok(change)
    }

    fn add_child(&self, id: &DeploymentId, parent: &mut Change) -> Result<()> {
        for change in self.of(id)? {
            let what =
                if change.summary.is_empty() { String::new() } else { format!(": {}", change.summary.join(", ")) };
            let path = format!("{id}/{} is deleted{what}", change.name());
            parent.diffs.push(self.censor.diff(&FieldDiff { path, old: None, new: None }));
            parent.diffs.extend(change.diffs);
            parent.destroys.extend(change.destroys);
            parent.keeps.extend(change.keeps);
            parent.releases.extend(change.releases);
        }
        Ok(())
    }
}
