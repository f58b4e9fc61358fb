//! Fetches the secrets from outside the store that a run is going to read, so that a failure comes before any effect.

use super::{Error, Result, Runner};
use crate::engine::{OpenDeployment, Session};
use crate::state::{DeploymentId, Store, Summary};
use crate::topology::Need;

/// A failure is kept for `require_fetched`.
fn fetch<'a>(store: &Store, deployment: &OpenDeployment, names: impl IntoIterator<Item = &'a String>) -> Result<()> {
    let line = deployment.line()?;
    for name in names.into_iter().filter(|name| store.is_external_secret(&line, name)) {
        deployment.secret(name).ok();
    }
    Ok(())
}

pub(super) fn fetch_for<'a>(
    store: &Store,
    deployment: &OpenDeployment,
    needs: impl IntoIterator<Item = &'a Need>,
) -> Result<()> {
    let name = |need: &'a Need| if let Need::Secret(name) = need { Some(name) } else { None };
    fetch(store, deployment, needs.into_iter().filter_map(name))
}

/// A workflow has no plan to tell which nodes it reaches, so it may read what any of them does, in any child.
pub(super) fn fetch_for_family(session: &Session) -> Result<()> {
    let store = &session.environment.store;
    if !store.has_secret_source() {
        return Ok(());
    }
    let all = store.summaries()?;
    let parent = |child: &DeploymentId| all.iter().find(|summary| summary.id == *child)?.parent();
    let is_within = |summary: &&Summary| {
        std::iter::successors(Some(summary.id.clone()), parent).take(all.len()).any(|id| id == *session.deployment_id())
    };
    fetch(store, &session.deployment, all.iter().filter(is_within).flat_map(|summary| &summary.secrets))
}

pub(super) fn require_fetched(store: &Store) -> Result<()> {
    let failures = store.secret_failures();
    if failures.is_empty() { Ok(()) } else { Err(Error::Refused(failures)) }
}

impl Runner {
    pub(super) fn require_secrets(&self) -> Result<()> {
        require_fetched(&self.environment.store)
    }
}
