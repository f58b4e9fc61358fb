//! What a command says to all its runs about protection, consent and the cluster, and what a deployment has on record
//! about those.

use std::collections::HashSet;
use std::path::Path;
use std::sync::{Arc, Mutex};

use super::{Frozen, OpenDeployment, Session, lock};
use crate::blueprint::NodeId;
use crate::state::{ChildCopy, DeploymentId, DeploymentSettings, Result};
use crate::topology::InstanceId;

#[derive(Default)]
pub(crate) struct TeamOptions {
    /// `--context`, or the environment's. An empty one is `Some(None)`: no stored one holds either.
    pub context: Mutex<Option<Option<String>>>,
    /// What the environment's `protect` says, of its deployment.
    pub protect: Mutex<Option<(DeploymentId, bool)>>,
    /// `--state`, or the environment's, for a `Command` that runs ctl.
    pub state: Option<String>,
    /// The ids that were typed, or given with `--confirm`.
    pub confirmed: Mutex<HashSet<DeploymentId>>,
    /// `--allow-loss`, which names nodes of the deployment that the command is about.
    pub allowed_losses: Vec<NodeId>,
    /// While a checkpoint is converged on.
    pub kept_children: Mutex<Option<KeptChildren>>,
    /// While a plan is made to be saved: the descendants that it has looked at.
    pub seen_children: Mutex<Option<Vec<Arc<OpenDeployment>>>>,
}

/// The descendants' blueprints as a checkpoint has them.
pub(crate) struct KeptChildren {
    pub copies: Vec<ChildCopy>,
    /// Has their contents.
    pub holder: Arc<OpenDeployment>,
}

impl TeamOptions {
    /// With the deployment that has its contents.
    pub fn kept_child(
        &self,
        place: &Path,
        main_file: Option<&str>,
    ) -> Option<(ChildCopy, Arc<OpenDeployment>, Frozen)> {
        let kept = lock(&self.kept_children);
        let KeptChildren { copies, holder } = kept.as_ref()?;
        let is_usual = |copy: &&ChildCopy| (copy.path == place, copy.main_file.starts_with("blueprint.y"));
        let copy = copies.iter().filter(|copy| copy.is_at(place, main_file)).max_by_key(is_usual)?;
        Some((copy.clone(), holder.clone(), holder.frozen()?))
    }

    /// Whether the deployment is protected for this command. `protect: false` takes effect only once it has been stored.
    pub fn protects(&self, id: &DeploymentId, stored: &DeploymentSettings) -> bool {
        stored.is_protected || *lock(&self.protect) == Some((id.clone(), true))
    }
}

/// What holds for a deployment by its own settings and its ancestors'.
pub(super) struct Inherited {
    /// The nearest last.
    protected: Vec<DeploymentId>,
    context: Option<String>,
}

impl Session {
    fn read_inherited(&self) -> Result<Inherited> {
        let mut inherited = Inherited { protected: Vec::new(), context: None };
        let line = self.deployment.line()?;
        let summaries = if line.len() > 1 { self.environment.store.summaries()? } else { Vec::new() };
        for id in line.iter().rev() {
            let stored = self.environment.store.settings(id)?;
            // One that only names its parent with `--parent` is installed and removed by itself.
            if summaries.iter().any(|own| own.id == *id && !own.is_child()) {
                inherited = Inherited { protected: Vec::new(), context: None };
            }
            inherited.protected.extend(self.remote().team.protects(id, &stored).then(|| id.clone()));
            inherited.context = inherited.context.or(stored.context);
        }
        Ok(inherited)
    }

    /// A store that cannot be read must not count as one with no protection. The run fails at its first write.
    fn inherited(&self) -> &Inherited {
        let in_doubt = |_| Inherited { protected: vec![self.deployment.id.clone()], context: None };
        self.inherited.get_or_init(|| self.read_inherited().unwrap_or_else(in_doubt))
    }

    pub(crate) fn is_protected(&self) -> bool {
        !self.inherited().protected.is_empty()
    }

    /// A protected deployment, this one or an ancestor, whose id has yet to be given.
    pub(crate) fn unconfirmed(&self) -> Option<DeploymentId> {
        let protected = &self.inherited().protected;
        protected.iter().find(|id| !lock(&self.remote().team.confirmed).contains(*id)).cloned()
    }

    pub(super) fn is_loss_allowed(&self, instance: &InstanceId) -> bool {
        let allowed = &self.remote().team.allowed_losses;
        self.depth == 0
            && self.deployment.record(instance).is_some_and(|record| allowed.contains(&record.instance.node))
    }

    /// In place of the current one of the user's own kubeconfig.
    pub(crate) fn kube_context(&self) -> Option<String> {
        let given = lock(&self.remote().team.context).clone();
        given.unwrap_or_else(|| self.inherited().context.clone())
    }
}
