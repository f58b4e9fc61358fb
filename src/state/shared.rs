//! What deployments share: claims on resources, and blueprints' names.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::database::{Address, Change, Keys, Kind, Query};
use super::store::{put_clear, read_clear};
use super::{DeploymentId, Digest, Identity, InstanceRecord, Result, Store};
use crate::topology::InstanceId;

/// One owner of a resource. The last one deletes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub deployment: DeploymentId,
    pub instance: InstanceId,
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
