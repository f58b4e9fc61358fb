//! Opens the state, and turns records into sealed rows and back.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::database::{Address, Change, Database, Kind, Query, Row};
use super::seal::Cipher;
use super::sqlite::Sqlite;
use super::writer::Writer;
use super::{DeploymentId, Digest, Error, Holder, KeySource, Lock, Result};

#[derive(Clone, Debug)]
pub enum StoreLocation {
    Folder(PathBuf),
}

impl StoreLocation {
    pub fn exists(&self) -> bool {
        match self {
            StoreLocation::Folder(folder) => Sqlite::exists(folder),
        }
    }
}

impl std::fmt::Display for StoreLocation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            StoreLocation::Folder(folder) => folder.display().fmt(f),
        }
    }
}

/// A handle on the state. Writes are queued in order; `flush` waits until they are durable.
#[derive(Clone)]
pub struct Store(Arc<Shared>);

struct Shared {
    writer: Writer,
    key: KeySource,
    /// Made at first need, so that what is clear can be read without the key.
    cipher: OnceLock<Result<Cipher>>,
}

impl Store {
    /// Makes the store if there is none.
    pub fn open(location: &StoreLocation, key: KeySource) -> Result<Store> {
        let location = location.clone();
        Store::start(key, move || match location {
            StoreLocation::Folder(folder) => Ok(Box::new(Sqlite::open(&folder)?)),
        })
    }

    /// Where there is no store yet, gives an empty one that is kept nowhere.
    pub fn open_to_read(location: &StoreLocation, key: KeySource) -> Result<Store> {
        match location.clone() {
            StoreLocation::Folder(folder) if !location.exists() => {
                Store::start(KeySource::Text(String::new()), move || Ok(Box::new(Sqlite::empty(&folder)?)))
            }
            _ => Store::open(location, key),
        }
    }

    fn start(key: KeySource, open: impl FnOnce() -> Result<Box<dyn Database>> + Send + 'static) -> Result<Store> {
        Ok(Store(Arc::new(Shared { writer: Writer::start(open)?, key, cipher: OnceLock::new() })))
    }

    pub async fn flush(&self) -> Result<()> {
        self.0.writer.flush().await
    }

    pub fn lock(&self, id: &DeploymentId, command: &str) -> Result<Lock> {
        let (id, holder) = (id.clone(), Holder::this_process(command));
        self.0.writer.call(move |database| database.lock(&id, &holder))
    }

    /// The run that is working on a deployment, if one is.
    pub fn holder(&self, id: &DeploymentId) -> Result<Option<Holder>> {
        let id = id.clone();
        self.0.writer.call(move |database| database.holder(&id))
    }

    fn cipher(&self) -> Result<&Cipher> {
        self.0.cipher.get_or_init(|| self.unlock()).as_ref().map_err(Clone::clone)
    }

    /// The first use seals a probe, by which later ones tell a wrong key from a damaged record.
    fn unlock(&self) -> Result<Cipher> {
        let address = Address::new(Kind::Meta, "", "key");
        let probe = self.rows(Query::one(&address))?.pop();
        let key = self.0.key.read(probe.is_none())?;
        let probe = match probe {
            Some(probe) => probe,
            None => {
                let salt = Digest::random().to_string();
                let row = Row { sealed: Cipher::new(&key, &salt).seal(&address, b"")?, address, clear: salt };
                self.0.writer.call(move |database| database.insert_once(row))?
            }
        };
        let cipher = Cipher::new(&key, &probe.clear);
        match cipher.open(&probe.address, &probe.sealed) {
            Ok(_) => Ok(cipher),
            Err(_) => {
                Err(Error::Key(format!("the key in {} is not the one that the state was sealed with", self.0.key)))
            }
        }
    }

    pub(super) fn write(&self, changes: Vec<Change>) {
        self.0.writer.write(changes);
    }

    pub(super) fn rows(&self, query: Query) -> Result<Vec<Row>> {
        self.0.writer.call(move |database| database.read(&query))
    }

    /// Faster than `rows` during a run, but may miss this process's latest writes.
    pub(super) fn rows_of_others(&self, query: Query) -> Result<Vec<Row>> {
        self.0.writer.peek(move |database| database.read(&query))
    }

    pub(super) fn put_bytes(&self, address: Address, clear: &impl Serialize, bytes: &[u8]) -> Result<Change> {
        Ok(Change::Put(Row {
            sealed: self.cipher()?.seal(&address, bytes)?,
            clear: to_json(&address, clear)?,
            address,
        }))
    }

    pub(super) fn put(&self, address: Address, clear: &impl Serialize, sealed: &impl Serialize) -> Result<Change> {
        let text = to_json(&address, sealed)?;
        self.put_bytes(address, clear, text.as_bytes())
    }

    pub(super) fn unseal_bytes(&self, row: &Row) -> Result<Vec<u8>> {
        self.cipher()?.open(&row.address, &row.sealed)
    }

    pub(super) fn unseal<T: DeserializeOwned>(&self, row: &Row) -> Result<T> {
        from_json(&row.address, &self.unseal_bytes(row)?)
    }

    pub(super) fn get<T: DeserializeOwned>(&self, address: &Address) -> Result<Option<T>> {
        self.rows(Query::one(address))?.first().map(|row| self.unseal(row)).transpose()
    }

    pub(super) fn list<T: DeserializeOwned>(&self, query: Query) -> Result<Vec<T>> {
        self.rows(query)?.iter().map(|row| self.unseal(row)).collect()
    }
}

/// A row with nothing to seal.
pub(super) fn put_clear(address: Address, clear: &impl Serialize) -> Result<Change> {
    Ok(Change::Put(Row { clear: to_json(&address, clear)?, address, sealed: vec![] }))
}

pub(super) fn read_clear<T: DeserializeOwned>(row: &Row) -> Result<T> {
    from_json(&row.address, row.clear.as_bytes())
}

fn to_json(address: &Address, value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|error| Error::Damaged(format!("{address}: {error}")))
}

/// Whatever was written must be read back, however deeply a record wraps a user's value.
fn from_json<T: DeserializeOwned>(address: &Address, bytes: &[u8]) -> Result<T> {
    let mut reader = serde_json::Deserializer::from_slice(bytes);
    reader.disable_recursion_limit();
    T::deserialize(&mut reader).map_err(|error| Error::Damaged(format!("{address}, at byte {}", error.column())))
}
