//! What deployments share: secrets, claims on resources, and blueprints' names.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::database::{Address, Change, Keys, Kind, Query};
use super::store::{put_clear, read_clear};
use super::{DeploymentId, Digest, Identity, InstanceRecord, Result, Store};
use crate::topology::InstanceId;

/// What is stored of a secret in clear.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SecretRecord {
    pub name: String,
    pub updated: Timestamp,
}

/// One owner of a resource. The last one deletes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub deployment: DeploymentId,
    pub instance: InstanceId,
}

fn secret_address(name: &str) -> Address {
    Address::new(Kind::Secret, "", name)
}

/// An identity may hold a user's values, so only its digest is stored in clear.
fn claim_prefix(identity: &Identity) -> String {
    format!("{}/", Digest::of(identity.as_str().as_bytes()))
}

/// Adds the instance's claim on `identity`, or drops it if the instance no longer has one.
pub(super) fn claim(id: &DeploymentId, record: &InstanceRecord, identity: &Identity) -> Result<Change> {
    let claim = Claim { deployment: id.clone(), instance: record.instance.id.clone() };
    let address = Address::new(Kind::Claim, id, format!("{}{}", claim_prefix(identity), claim.instance));
    if record.resources.contains_key(identity) { put_clear(address, &claim) } else { Ok(Change::Delete(address)) }
}

impl Store {
    pub fn secret(&self, name: &str) -> Result<Option<String>> {
        self.get(&secret_address(name))
    }

    /// Needs no key.
    pub fn secrets(&self) -> Result<Vec<SecretRecord>> {
        self.rows(Query::all(Kind::Secret).clear_only())?.iter().map(read_clear).collect()
    }

    pub fn secret_values(&self) -> Result<Vec<(String, String)>> {
        let rows = self.rows(Query::all(Kind::Secret))?;
        rows.iter().map(|row| Ok((row.address.key.clone(), self.unseal(row)?))).collect()
    }

    pub fn save_secret(&self, name: &str, value: &str) -> Result<()> {
        let record = SecretRecord { name: name.into(), updated: Timestamp::now() };
        self.write(vec![self.put(secret_address(name), &record, &value)?]);
        Ok(())
    }

    pub fn delete_secret(&self, name: &str) {
        self.write(vec![Change::Delete(secret_address(name))]);
    }

    /// The deployments that read a secret.
    pub fn secret_users(&self, name: &str) -> Result<Vec<DeploymentId>> {
        Ok(self
            .summaries()?
            .into_iter()
            .filter(|summary| summary.secrets.contains(name))
            .map(|summary| summary.id)
            .collect())
    }

    /// The claims of deployments other than `id`.
    pub fn claims_of_others(&self, id: &DeploymentId, identity: &Identity) -> Result<Vec<Claim>> {
        self.claims_on_any(id, std::slice::from_ref(identity))
    }

    pub(crate) fn claims_on_any(&self, id: &DeploymentId, identities: &[Identity]) -> Result<Vec<Claim>> {
        let query = |identity| Query {
            keys: Keys::StartingWith(claim_prefix(identity)),
            ..Query::all(Kind::Claim).clear_only()
        };
        let rows = self.rows_of_others(identities.iter().map(query).collect())?;
        rows.iter().filter(|row| row.address.scope != id.as_str()).map(read_clear).collect()
    }

    /// The deployments that read from `id`, or that have a node which stands for it.
    pub fn consumers(&self, id: &DeploymentId) -> Result<BTreeSet<DeploymentId>> {
        let readers = self.summaries()?.into_iter().filter(|other| other.uses.contains(id)).map(|other| other.id);
        Ok(readers
            .chain(self.claims_of_others(id, &id.identity())?.into_iter().map(|claim| claim.deployment))
            .collect())
    }

    pub fn blueprints(&self) -> Result<BTreeMap<String, PathBuf>> {
        let rows = self.rows(Query::all(Kind::Blueprint))?;
        rows.iter().map(|row| Ok((row.address.key.clone(), read_clear(row)?))).collect()
    }

    /// `None` removes the name.
    pub fn name_blueprint(&self, id: &str, path: Option<&Path>) -> Result<()> {
        let address = Address::new(Kind::Blueprint, "", id);
        self.write(vec![match path {
            Some(path) => put_clear(address, &path)?,
            None => Change::Delete(address),
        }]);
        Ok(())
    }
}
