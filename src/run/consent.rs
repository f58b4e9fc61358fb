//! The one gate that every loss of data passes, whichever command or workflow would cause it.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};

use super::drive::Run;
use super::plan::{Plan, losses};
use super::{Error, Result};
use crate::blueprint::quoted;
use crate::topology::InstanceId;

/// What would be lost with one instance.
pub(super) struct Loss {
    pub instance: InstanceId,
    /// Such as `replacing`.
    pub doing: &'static str,
    pub is_certain: bool,
    pub destroys: Vec<String>,
}

impl Run {
    /// Asks, unless an option or an earlier answer has settled it. With nobody to ask, it refuses.
    pub(super) async fn get_consent(&self, losses: Vec<Loss>) -> Result<()> {
        self.get_consent_beside(losses, Vec::new()).await
    }

    /// `rest` has a line for each kind of change that the run makes.
    async fn get_consent_beside(&self, mut losses: Vec<Loss>, rest: Vec<String>) -> Result<()> {
        let session = &self.session;
        self.require_known_names()?;
        let at_stake = losses.iter().filter(|loss| !loss.destroys.is_empty());
        self.confirm_for_tenants(&at_stake.map(|loss| loss.instance.clone()).collect()).await?;
        losses.retain(|loss| !loss.destroys.is_empty() && !session.has_consent_for(&loss.instance));
        self.confirm_losses(&losses).await?;
        // The id is consent enough, unless the user has also said which nodes may lose data.
        if session.is_protected() && session.remote().team.allowed_losses.is_empty() {
            session.consent_to(losses.iter().map(|loss| loss.instance.clone()));
        }
        self.ask_about(losses, rest).await
    }

    async fn confirm_losses(&self, losses: &[Loss]) -> Result<()> {
        if losses.is_empty() || !self.session.is_protected() {
            return Ok(());
        }
        self.require_confirmation(&losses.iter().map(|loss| self.describe(loss)).collect::<Vec<_>>().join("; ")).await
    }

    async fn ask_about(&self, mut losses: Vec<Loss>, rest: Vec<String>) -> Result<()> {
        let session = &self.session;
        losses.retain(|loss| !loss.destroys.is_empty() && !session.has_consent_for(&loss.instance));
        if losses.is_empty() {
            return Ok(());
        }
        let lines: Vec<_> = losses.iter().map(|loss| self.describe(loss)).collect();
        let rest = if rest.is_empty() { String::new() } else { format!("The plan:\n  {}\n", rest.join("\n  ")) };
        let question = format!("{rest}This {} loses data:\n  {}\nGo ahead?", session.workflow, lines.join("\n  "));
        let user = self.user.clone();
        let answer = tokio::task::spawn_blocking(move || user.confirm(&question));
        match session.signals().stop.run_until_cancelled(answer).await.ok_or(Error::Interrupted)? {
            Ok(Some(true)) => session.consent_to(losses.into_iter().map(|loss| loss.instance)),
            Ok(Some(false)) => return Err(Error::refused("consent was not given")),
            _ => return Err(Error::refused(format!("{}; pass `--yes` to allow that", lines.join("; ")))),
        }
        Ok(())
    }

    pub(super) async fn get_consent_to_plan(&self, plan: &Plan) -> Result<()> {
        // One that could not be compared is asked about by its own step.
        let at_stake = plan.entries.iter().filter(|(_, entry)| !entry.destroys.is_empty() && entry.error.is_none());
        let losses = at_stake.map(|(id, entry)| Loss {
            instance: id.clone(),
            doing: entry.action.verb().doing,
            is_certain: entry.is_certain,
            destroys: entry.destroys.clone(),
        });
        let losses: Vec<_> = losses.collect();
        if losses.is_empty() {
            return Ok(());
        }
        let mut by_verb = IndexMap::<_, IndexSet<_>>::new();
        plan.changes().for_each(|(_, entry)| _ = by_verb.entry(entry.verb().doing).or_default().insert(&entry.node));
        let rest = by_verb.iter().map(|(doing, nodes)| format!("{doing} {}", quoted(nodes)));
        self.get_consent_beside(losses, rest.collect()).await
    }

    /// For a removal that the user has asked for. That covers the deployment's own data unless it is protected, but
    /// nobody else's.
    pub(super) async fn get_consent_to_remove(&self, instances: &HashSet<InstanceId>) -> Result<()> {
        if self.session.unconfirmed().is_some() {
            let snapshot = self.session.deployment.snapshot();
            let own = snapshot.records.iter().filter(|(id, _)| instances.contains(*id)).map(|(id, record)| {
                let destroys = losses::of(&self.session, &snapshot, record, &HashSet::new());
                Loss { instance: id.clone(), doing: "deleting", is_certain: true, destroys }
            });
            self.confirm_losses(&own.filter(|loss| !loss.destroys.is_empty()).collect::<Vec<_>>()).await?;
        }
        self.confirm_for_tenants(instances).await?;
        if self.session.settings().has_consent {
            return Ok(());
        }
        let tenants = self.session.tenants()?;
        let mut losses = Vec::new();
        for (id, record) in self.session.deployment.snapshot().records.iter().filter(|(id, _)| instances.contains(*id))
        {
            let destroys = losses::of_tenants(&self.session, &tenants, record, |identity| identity.is_adopted())?;
            losses.push(Loss { instance: id.clone(), doing: "deleting", is_certain: true, destroys });
        }
        self.ask_about(losses, Vec::new()).await
    }

    fn describe(&self, loss: &Loss) -> String {
        let spec = self.session.deployment.definition(&loss.instance);
        let source = spec.map(|spec| self.session.source_of(&spec.instance, None));
        let name = source.as_ref().map_or(loss.instance.as_str(), |source| source.name());
        let destroys = if loss.is_certain { "destroys" } else { "may destroy" };
        format!("{} `{name}` {destroys} {}", loss.doing, loss.destroys.join(", "))
    }
}
