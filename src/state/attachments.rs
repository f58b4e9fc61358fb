//! What a back end keeps for one instance in rows apart from its record. A process that outlives the run can write them.

use std::collections::HashSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::database::{Address, Change, Kind, Query};
use super::{DeploymentId, Error, Identity, KeySource, ResourceGuard, Result, Server, Store, StoreLocation};
use crate::topology::InstanceId;

/// The sealed values of one instance, by name.
#[derive(Clone)]
pub(crate) struct Attachments {
    store: Store,
    deployment: DeploymentId,
    instance: InstanceId,
}

/// All that another process needs to open the same attachments. It holds the key, so it must travel through a pipe.
#[derive(Serialize, Deserialize)]
pub(crate) struct Ticket {
    place: Place,
    key: String,
    deployment: DeploymentId,
    instance: InstanceId,
}

#[derive(Serialize, Deserialize)]
enum Place {
    Folder(PathBuf),
    Url(String),
}

impl Ticket {
    /// Each call makes a new connection.
    pub fn open(&self) -> Result<Attachments> {
        let location = match &self.place {
            Place::Folder(folder) => StoreLocation::Folder(folder.clone()),
            Place::Url(url) => StoreLocation::Postgres(Server::parse(url).map_err(Error::Key)?.into()),
        };
        let store = Store::open_to_read(&location, KeySource::Text(self.key.clone()))?;
        if store.is_new()? {
            return Err(Error::Database { place: location.to_string(), cause: "it has gone".into() });
        }
        store.cipher()?;
        Ok(store.attachments(&self.deployment, &self.instance))
    }
}

impl Attachments {
    fn address(&self, name: &str) -> Address {
        Address::new(Kind::Attachment, &self.deployment, format!("{}/{name}", self.instance))
    }

    pub fn get(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let row = self.store.rows(Query::one(&self.address(name)))?.pop();
        row.map(|row| self.store.unseal_bytes(&row)).transpose()
    }

    /// It is durable when this returns. `None` deletes.
    pub async fn set(&self, name: &str, bytes: Option<&[u8]>) -> Result<()> {
        let address = self.address(name);
        self.store.write(vec![match bytes {
            Some(bytes) => self.store.put_bytes(address, &(), bytes)?,
            None => Change::Delete(address),
        }]);
        self.store.flush().await
    }

    /// For a value that is kept outside the store. This works even once the store has failed.
    pub fn seal(&self, name: &str, bytes: &[u8]) -> Result<Vec<u8>> {
        self.store.cipher()?.seal(&self.address(name), bytes)
    }

    pub fn unseal(&self, name: &str, sealed: &[u8]) -> Result<Vec<u8>> {
        self.store.cipher()?.open(&self.address(name), sealed)
    }

    /// The right to write them, on every machine that shares the store. `None` if another process has it.
    pub async fn try_lock(&self) -> Result<Option<ResourceGuard>> {
        let identity = Identity::from(format!("attachments:{}/{}", self.deployment, self.instance));
        let mut guard = ResourceGuard::from(self.store.resource_locks().of(identity.clone()).lock_owned().await);
        Ok(guard.try_exclude_other_runs(&self.store, &identity).await?.then_some(guard))
    }

    /// A store that cannot be locked, being read-only, has no writer that this could wait for.
    pub async fn is_locked(&self) -> bool {
        let is_locked = matches!(self.try_lock().await, Ok(None));
        // The lock is given back with the next commit, which a writer that starts now should not have to wait for.
        self.store.flush().await.ok();
        is_locked
    }

    /// Ends once nothing more can be written, when any lock has gone too.
    pub async fn failure(&self) {
        self.store.failure().wait().await;
    }

    pub fn ticket(&self) -> Result<Ticket> {
        let place = match self.store.location() {
            Some(StoreLocation::Folder(folder)) => Place::Folder(folder.clone()),
            Some(StoreLocation::Postgres(server)) => Place::Url(server.url().into()),
            None => return Err(Error::Database { place: "memory".into(), cause: "nothing can be kept there".into() }),
        };
        let (deployment, instance) = (self.deployment.clone(), self.instance.clone());
        Ok(Ticket { place, key: self.store.key_in_use()?, deployment, instance })
    }
}

impl Store {
    pub(crate) fn attachments(&self, deployment: &DeploymentId, instance: &InstanceId) -> Attachments {
        Attachments { store: self.clone(), deployment: deployment.clone(), instance: instance.clone() }
    }

    /// Drops those of instances that the deployment no longer has.
    pub(crate) fn prune_attachments(&self, id: &DeploymentId, instances: &HashSet<&str>) -> Result<()> {
        let rows = self.rows(Query::all(Kind::Attachment).within(id).clear_only())?;
        let is_unused = |at: &Address| at.key.rsplit_once('/').is_none_or(|(owner, _)| !instances.contains(owner));
        self.write(rows.into_iter().map(|row| row.address).filter(is_unused).map(Change::Delete).collect());
        Ok(())
    }
}
