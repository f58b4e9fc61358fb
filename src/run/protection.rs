//! A protected deployment: before it is uninstalled, developed or loses data, its id must be given.

use std::collections::{BTreeSet, HashSet};

use super::drive::Run;
use super::plan::losses;
use super::{Error, Result, Runner};
use crate::blueprint::and_suggestion;
use crate::engine::{Purpose, lock};
use crate::state::DeploymentId;
use crate::topology::{InstanceId, Values};

impl Run {
    /// Asks for the id unless `--confirm` has given it. `what` is about to happen.
    pub(super) async fn require_confirmation(&self, what: &str) -> Result<()> {
        self.require_known_names()?;
        while let Some(id) = self.session.unconfirmed() {
            self.require_id(id, what).await?;
        }
        Ok(())
    }

    /// For the protected deployments that hold something inside what `going` are about to delete.
    pub(super) async fn confirm_for_tenants(&self, going: &HashSet<InstanceId>) -> Result<()> {
        let session = &self.session;
        for id in self.protected_deployments()? {
            if lock(&session.remote().team.confirmed).contains(&id) {
                continue;
            }
            let (tenants, mut lost) = (session.tenants_among(|other| *other == id)?, Vec::new());
            for record in going.iter().filter_map(|instance| session.deployment.record(instance)) {
                lost.extend(losses::of_tenants(session, &tenants, &record, |identity| identity.is_adopted())?);
            }
            if !lost.is_empty() {
                self.require_id(id, &format!("this destroys {}", lost.join(", "))).await?;
            }
        }
        Ok(())
    }

    fn protected_deployments(&self) -> Result<BTreeSet<DeploymentId>> {
        let all = self.session.environment.store.all_settings()?;
        Ok(all.into_iter().filter(|(_, settings)| settings.is_protected).map(|(id, _)| id).collect())
    }

    async fn require_id(&self, id: DeploymentId, what: &str) -> Result<()> {
        let (user, session) = (self.user.clone(), &self.session);
        let question = format!("Deployment `{id}` is protected, and {what}.\nType its id to go ahead:");
        let answer = tokio::task::spawn_blocking(move || user.ask(&question));
        match session.signals().stop.run_until_cancelled(answer).await.ok_or(Error::Interrupted)? {
            Ok(Some(typed)) if typed == id.as_str() => {
                lock(&session.remote().team.confirmed).insert(id);
                Ok(())
            }
            Ok(Some(_)) => Err(Error::refused(format!("that is not the id of deployment `{id}`"))),
            _ => Err(Error::refused(format!(
                "deployment `{id}` is protected, and {what}; pass `--confirm {id}` to allow that"
            ))),
        }
    }

    /// A mistyped `--confirm` or `--allow-loss` may mean that the user is not where they think.
    pub(super) fn require_known_names(&self) -> Result<()> {
        let (session, team) = (&self.session, &self.session.remote().team);
        if session.depth > 0 {
            return Ok(());
        }
        let (own, confirmed) = (session.deployment_id(), lock(&team.confirmed).clone());
        let line = session.deployment.line()?;
        if let Some(other) = confirmed.iter().find(|id| !line.contains(id))
            && !self.protected_deployments()?.contains(other)
        {
            return Err(Error::refused(format!("`--confirm` names `{other}`, but the deployment is `{own}`")));
        }
        session.deployment.with_snapshot(|snapshot| {
            let known = || snapshot.records.values().map(|record| record.instance.node.as_str());
            match team.allowed_losses.iter().find(|node| !known().any(|name| name == node.as_str())) {
                Some(node) => {
                    Err(Error::refused(format!("there is no node `{node}`{}", and_suggestion(node.as_str(), known()))))
                }
                None => Ok(()),
            }
        })
    }
}

impl Runner {
    /// For a command that has no run of its own yet. It needs no key.
    pub(crate) async fn require_confirmation(&self, id: &DeploymentId, what: &str) -> Result<()> {
        let deployment = self.find(id).ok().flatten().unwrap_or_else(|| self.blank(id));
        self.prepare(Purpose::Workflow, deployment, "confirm", Values::new()).require_confirmation(what).await
    }
}
