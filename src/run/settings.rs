//! Keeps a deployment's settings up to date: its protection, its context, and where each machine has its blueprint.

use std::path::Path;

use super::plan::Plan;
use super::stage::Staged;
use super::{Result, Runner};
use crate::engine::{OpenDeployment, Session, lock};
use crate::workflow::converge::Action;

impl Runner {
    /// Whether some machine last installed the deployment from this main file.
    pub(super) fn is_from(&self, deployment: &OpenDeployment, path: &Path) -> Result<bool> {
        let summary = deployment.read(|stored| stored.summary.clone());
        let places = self.environment.store.settings(&deployment.id)?.places_of(&summary);
        Ok(summary.blueprint == path || places.iter().any(|place| place.blueprint == path))
    }

    /// For an install that has begun.
    pub(super) fn save_settings(&self, staged: &Staged, session: &Session, plan: &Plan) -> Result<()> {
        let (store, id) = (&self.environment.store, session.deployment_id());
        let before = store.settings(id)?;
        let mut settings = before.clone();
        match staged.place.clone() {
            Some(place) => settings.add_place(place, &staged.before),
            // The record may now name another's folder, as after a saved plan.
            None if staged.before.blueprint != session.summary().blueprint && !staged.before.is_child() => {
                settings.places = before.clone().places_of(&staged.before);
            }
            None => {}
        }
        if let Some((_, protect)) =
            lock(&self.environment.remote.team.protect).as_ref().filter(|(named, _)| named == id)
        {
            settings.is_protected = *protect;
        }
        // A context under which the deployment's own objects cannot be found is a mistake.
        if plan.entries.values().all(|entry| entry.error.is_none() || entry.action == Action::Create) {
            settings.context = session.kube_context();
        }
        if settings != before {
            store.save_settings(id, &settings)?;
        }
        Ok(())
    }
}
