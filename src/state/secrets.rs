//! Secrets: the store's, each deployment's own, and those that come from outside and are never stored.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, OnceLock};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::database::{Address, Change, Kind, Query};
use super::store::read_clear;
use super::{DeploymentId, Digest, Error, Result, SECRET_VARIABLE, Store, lock};

/// What is stored of a secret in clear.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SecretRecord {
    pub name: String,
    pub updated: Timestamp,
}

/// Gives one deployment and its children some secrets from outside the store.
pub(crate) trait SecretSource: Send + Sync {
    fn deployment(&self) -> &DeploymentId;
    fn names(&self) -> Vec<String>;
    /// For one of `names`. The error says why it has no value.
    fn fetch(&self, name: &str) -> Result<String, String>;
}

/// A secret as some deployment has read it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SecretRead {
    /// The reader, its parent, and so on up.
    pub line: Vec<DeploymentId>,
    pub name: String,
    /// `None` if there was no such secret.
    pub digest: Option<Digest>,
}

/// What this process knows of secrets, beside the rows.
#[derive(Default)]
pub(super) struct SecretLookup {
    source: OnceLock<Arc<dyn SecretSource>>,
    fetched: Mutex<BTreeMap<String, Result<String, String>>>,
    /// By reader and name.
    reads: Mutex<BTreeMap<(Option<DeploymentId>, String), SecretRead>>,
}

/// With no `owner`, the store's.
fn address(owner: Option<&DeploymentId>, name: &str) -> Address {
    owner.map_or_else(|| Address::new(Kind::Secret, "", name), |owner| Address::new(Kind::OwnSecret, owner, name))
}

/// In the variable's name, `_` may stand for `-` and `.`.
fn from_variable(name: &str) -> Option<String> {
    let variable = |name: &str| std::env::var(format!("{SECRET_VARIABLE}{name}")).ok();
    variable(name).or_else(|| variable(&name.replace(['-', '.'], "_")))
}

impl Store {
    pub fn secret(&self, name: &str) -> Result<Option<String>> {
        self.secret_in(None, name)
    }

    /// Needs no key.
    pub fn secrets(&self) -> Result<Vec<SecretRecord>> {
        self.secrets_in(None)
    }

    pub fn secret_values(&self) -> Result<Vec<(String, String)>> {
        let rows = self.rows(Query::all(Kind::Secret))?;
        rows.iter().map(|row| Ok((row.address.key.clone(), self.unseal(row)?))).collect()
    }

    pub fn save_secret(&self, name: &str, value: &str) -> Result<()> {
        self.save_secret_in(None, name, value)
    }

    pub fn delete_secret(&self, name: &str) {
        self.delete_secret_in(None, name);
    }

    /// The deployments that read a secret of the store, having none of their own by that name.
    pub fn secret_users(&self, name: &str) -> Result<Vec<DeploymentId>> {
        let mut users = Vec::new();
        for summary in self.summaries()?.into_iter().filter(|summary| summary.secrets.contains(name)) {
            let line: Vec<_> = [summary.id.clone()].into_iter().chain(summary.parent()).collect();
            users.extend(self.owner_of_secret(&line, name)?.is_none().then_some(summary.id));
        }
        Ok(users)
    }

    pub(crate) fn secret_in(&self, owner: Option<&DeploymentId>, name: &str) -> Result<Option<String>> {
        self.get(&address(owner, name))
    }

    pub(crate) fn secrets_in(&self, owner: Option<&DeploymentId>) -> Result<Vec<SecretRecord>> {
        let Address { kind, scope, .. } = address(owner, "");
        self.rows(Query::all(kind).within(scope).clear_only())?.iter().map(read_clear).collect()
    }

    pub(crate) fn save_secret_in(&self, owner: Option<&DeploymentId>, name: &str, value: &str) -> Result<()> {
        let record = SecretRecord { name: name.into(), updated: Timestamp::now() };
        self.write(vec![self.put(address(owner, name), &record, &value)?]);
        Ok(())
    }

    pub(crate) fn delete_secret_in(&self, owner: Option<&DeploymentId>, name: &str) {
        self.write(vec![Change::Delete(address(owner, name))]);
    }

    /// The first of `line` that has its own secret of this name.
    pub(crate) fn owner_of_secret(&self, line: &[DeploymentId], name: &str) -> Result<Option<DeploymentId>> {
        for id in line {
            if !self.rows(Query::one(&address(Some(id), name)).clear_only())?.is_empty() {
                return Ok(Some(id.clone()));
            }
        }
        Ok(None)
    }

    /// `line` is the reader, its parent, and so on up. A variable comes first, then the outside source, then the nearest
    /// deployment's own, and last the store's.
    pub(crate) fn find_secret(&self, line: &[DeploymentId], name: &str) -> Result<Option<String>> {
        let value = match (from_variable(name), self.source_of(line, name)) {
            (Some(value), _) => Some(value),
            (None, Some(source)) => {
                // The lock is kept meanwhile, so that steps which start together fetch it once.
                let mut fetched = lock(&self.secret_lookup().fetched);
                Some(fetched.entry(name.into()).or_insert_with(|| source.fetch(name)).clone().map_err(Error::Key)?)
            }
            (None, None) => self.secret_in(self.owner_of_secret(line, name)?.as_ref(), name)?,
        };
        let digest = value.as_ref().map(|value| Digest::of(value.as_bytes()));
        let read = SecretRead { line: line.into(), name: name.into(), digest };
        lock(&self.secret_lookup().reads).insert((line.first().cloned(), name.into()), read);
        Ok(value)
    }

    pub(crate) fn secret_names_for(&self, line: &[DeploymentId]) -> Result<Vec<String>> {
        let source = self.secret_lookup().source.get().filter(|source| line.contains(source.deployment()));
        let mut names: BTreeSet<_> = source.map(|source| source.names()).unwrap_or_default().into_iter().collect();
        for owner in line.iter().map(Some).chain([None]) {
            names.extend(self.secrets_in(owner)?.into_iter().map(|secret| secret.name));
        }
        Ok(names.into_iter().collect())
    }

    /// Each secret that this process has read.
    pub(crate) fn secret_reads(&self) -> Vec<SecretRead> {
        lock(&self.secret_lookup().reads).values().cloned().collect()
    }

    /// Only the first call counts.
    pub(crate) fn use_secret_source(&self, source: Arc<dyn SecretSource>) {
        self.secret_lookup().source.get_or_init(|| source);
    }

    pub(crate) fn has_secret_source(&self) -> bool {
        self.secret_lookup().source.get().is_some()
    }

    fn source_of(&self, line: &[DeploymentId], name: &str) -> Option<&dyn SecretSource> {
        let source = self.secret_lookup().source.get()?;
        (line.contains(source.deployment()) && source.names().iter().any(|known| known == name)).then_some(&**source)
    }

    pub(crate) fn is_external_secret(&self, line: &[DeploymentId], name: &str) -> bool {
        from_variable(name).is_none() && self.source_of(line, name).is_some()
    }

    /// Why secrets could not be fetched.
    pub(crate) fn secret_failures(&self) -> Vec<String> {
        lock(&self.secret_lookup().fetched).values().filter_map(|fetched| fetched.clone().err()).collect()
    }

    /// For the next round of a watch, which is another run.
    pub(crate) fn forget_fetched_secrets(&self) {
        lock(&self.secret_lookup().fetched).clear();
    }
}
