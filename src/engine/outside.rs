//! What a run reads from outside its deployment: secrets and other deployments. Each is read once, so that one run
//! sees one value.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::{OpenDeployment, lock};
use crate::state::{DeploymentId, DeploymentState, Result, Summary};

/// What has been read so far.
#[derive(Default)]
pub(super) struct Outside {
    secrets: Mutex<HashMap<String, String>>,
    deployments: Mutex<HashMap<DeploymentId, Arc<OpenDeployment>>>,
    /// The deployments that are installing this one, outermost first. They may not be on record yet.
    installers: Mutex<Vec<DeploymentId>>,
    line: Mutex<Option<Arc<[DeploymentId]>>>,
}

impl OpenDeployment {
    /// This deployment, its parent, and so on up.
    pub(crate) fn line(&self) -> Result<Arc<[DeploymentId]>> {
        if let Some(known) = lock(&self.outside.line).clone() {
            return Ok(known);
        }
        let installers = lock(&self.outside.installers).clone();
        let mut parent = self.read(|stored| stored.summary.parent()).or(installers.last().cloned());
        let summaries = if parent.is_some() { self.store.summaries()? } else { Vec::new() };
        let mut line = vec![self.id.clone()];
        while let Some(id) = parent.filter(|id| !line.contains(id)) {
            parent = match summaries.iter().find(|summary| summary.id == id) {
                Some(summary) => summary.parent(),
                None => installers.windows(2).find(|pair| pair[1] == id).map(|pair| pair[0].clone()),
            };
            line.push(id);
        }
        Ok(lock(&self.outside.line).insert(line.into()).clone())
    }

    pub(crate) fn set_installers(&self, installers: &[DeploymentId]) {
        *lock(&self.outside.installers) = installers.into();
        self.forget_line();
    }

    /// Call it when the deployment may have another parent.
    pub(crate) fn forget_line(&self) {
        *lock(&self.outside.line) = None;
        self.reread_secrets();
    }

    pub fn secret(&self, name: &str) -> Result<Option<String>> {
        if let Some(known) = lock(&self.outside.secrets).get(name) {
            return Ok(Some(known.clone()));
        }
        let value = self.store.find_secret(&self.line()?, name)?;
        if let Some(value) = &value {
            self.mask.learn(value);
            lock(&self.outside.secrets).insert(name.into(), value.clone());
        }
        Ok(value)
    }

    /// Has the next read ask the store again, after this run or a child's has written there.
    pub fn reread_secrets(&self) {
        lock(&self.outside.secrets).clear();
        for other in lock(&self.outside.deployments).values() {
            other.reread_secrets();
        }
    }

    /// Another deployment, to read from. One that does not exist is looked for again, since a step may make it.
    pub(super) fn other(&self, id: &DeploymentId) -> Result<Option<Arc<OpenDeployment>>> {
        // The lock is kept while it loads, so that steps which start together load it once.
        let mut loaded = lock(&self.outside.deployments);
        if let Some(other) = loaded.get(id) {
            return Ok(Some(other.clone()));
        }
        let Some(other) = OpenDeployment::load(&self.store, &self.mask.apart(), id)?.map(Arc::new) else {
            return Ok(None);
        };
        // This deployment's own records change with each step.
        if *id != self.id {
            loaded.insert(id.clone(), other.clone());
        }
        Ok(Some(other))
    }

    /// Fails if one of the deployments that this one comes to use is being uninstalled. Its own children are its own
    /// affair.
    pub(crate) fn require_staying<'a>(&self, used: impl IntoIterator<Item = &'a DeploymentId>) -> Result<(), String> {
        let used: Vec<_> = used.into_iter().collect();
        if used.is_empty() {
            return Ok(());
        }
        let is_going =
            |other: &Summary| other.state == DeploymentState::Uninstalling && other.parent().as_ref() != Some(&self.id);
        let summaries = self.store.summaries().map_err(|error| error.to_string())?;
        match summaries.iter().find(|other| used.contains(&&other.id) && is_going(other)) {
            Some(Summary { id, .. }) => Err(format!("deployment `{id}` is being uninstalled, so it cannot be used")),
            None => Ok(()),
        }
    }

    /// Forgets what a run of another deployment may have changed.
    pub(crate) fn reread_outside(&self) -> Result<()> {
        self.reread_secrets();
        if !lock(&self.outside.deployments).is_empty() {
            self.forget_changed(&self.store.summaries()?);
        }
        Ok(())
    }

    fn forget_changed(&self, summaries: &[Summary]) {
        lock(&self.outside.deployments).retain(|id, other| {
            other.forget_changed(summaries);
            summaries.iter().any(|summary| summary.id == *id && summary.updated == other.updated_when_loaded)
        });
    }
}
