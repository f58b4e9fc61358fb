//! Opens the state, and turns records into sealed rows and back.

use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::database::{Address, Change, Database, Query, Row};
use super::draft::Draft;
use super::locks::ResourceLocks;
use super::postgres::Postgres;
use super::records::RecordWriter;
use super::seal::{Cipher, probe_address};
use super::secrets::SecretLookup;
use super::sqlite::Sqlite;
use super::writer::{ROWS_READ, Writer};
use super::{DeploymentId, Error, Failure, Holder, KeySource, Result, Server};

/// Where a store is kept.
#[derive(Clone)]
pub enum StoreLocation {
    Folder(PathBuf),
    Postgres(Arc<Server>),
}

impl StoreLocation {
    /// A server is taken to have a store, since only opening it can tell.
    pub fn exists(&self) -> bool {
        match self {
            StoreLocation::Folder(folder) => Sqlite::exists(folder),
            StoreLocation::Postgres(_) => true,
        }
    }

    fn open(&self, may_create: bool, failure: &Failure) -> Result<Option<Box<dyn Database>>> {
        Ok(match self {
            StoreLocation::Folder(folder) => Sqlite::open(folder, may_create)?.map(|found| Box::new(found) as _),
            StoreLocation::Postgres(server) => {
                Postgres::open(server, may_create, failure)?.map(|found| Box::new(found) as _)
            }
        })
    }
}

impl std::fmt::Display for StoreLocation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            StoreLocation::Folder(folder) => folder.display().fmt(f),
            StoreLocation::Postgres(server) => server.fmt(f),
        }
    }
}

/// A handle on the state. Writes are queued in order; `flush` waits until they are durable.
#[derive(Clone)]
pub struct Store(Arc<Shared>);

/// What a store's clones share.
struct Shared {
    writer: Writer,
    /// `None` for one in memory.
    location: Option<StoreLocation>,
    key: KeySource,
    /// Made at first need, so that what is clear can be read without the key.
    cipher: OnceLock<Result<Cipher>>,
    resource_locks: ResourceLocks,
    secrets: SecretLookup,
    records: RecordWriter,
}

/// The right to change one deployment. It ends with the process, or when dropped, after the writes made under it.
pub struct Lock {
    store: Store,
    id: DeploymentId,
}

impl Drop for Lock {
    fn drop(&mut self) {
        let id = self.id.clone();
        // This fails only if the connection has gone, and the lock with it.
        self.store.0.writer.call(move |database| database.unlock(&id)).ok();
    }
}

impl Store {
    /// Makes the store if there is none.
    pub fn open(location: &StoreLocation, key: KeySource) -> Result<Store> {
        Store::start(location.clone(), key, true)
    }

    /// Where there is no store yet, gives an empty one that is kept nowhere.
    pub fn open_to_read(location: &StoreLocation, key: KeySource) -> Result<Store> {
        Store::start(location.clone(), key, false)
    }

    /// One in memory, for a command that needs no state.
    pub(crate) fn empty() -> Result<Store> {
        Ok(Store::over(Writer::start(|_| Ok(Box::new(Sqlite::in_memory()?)))?, None, KeySource::Missing))
    }

    pub(crate) fn resource_locks(&self) -> &ResourceLocks {
        &self.0.resource_locks
    }

    pub(super) fn secret_lookup(&self) -> &SecretLookup {
        &self.0.secrets
    }

    pub(super) fn record_writer(&self) -> &RecordWriter {
        &self.0.records
    }

    pub(super) fn writer(&self) -> &Writer {
        &self.0.writer
    }

    fn start(location: StoreLocation, key: KeySource, may_create: bool) -> Result<Store> {
        let key = match (&location, key) {
            (StoreLocation::Postgres(_), KeySource::File(_)) => KeySource::Missing,
            (_, key) => key,
        };
        if may_create && matches!(key, KeySource::Missing) {
            key.candidates()?;
        }
        let place = location.clone();
        let writer = Writer::start(move |failure| match place.open(may_create, failure)? {
            Some(database) => Ok(database),
            None => Ok(Box::new(Sqlite::in_memory()?)),
        })?;
        Ok(Store::over(writer, Some(location), key))
    }

    fn over(writer: Writer, location: Option<StoreLocation>, key: KeySource) -> Store {
        Store(Arc::new(Shared {
            writer,
            location,
            key,
            cipher: OnceLock::new(),
            resource_locks: ResourceLocks::default(),
            secrets: SecretLookup::default(),
            records: RecordWriter::default(),
        }))
    }

    /// Whether there was none before it was opened.
    pub fn is_new(&self) -> Result<bool> {
        self.0.writer.peek(|database| Ok(database.is_new()))
    }

    pub fn key_source(&self) -> &KeySource {
        &self.0.key
    }

    /// Set once nothing more can be recorded.
    pub fn failure(&self) -> Failure {
        self.0.writer.failure.clone()
    }

    pub async fn flush(&self) -> Result<()> {
        self.0.writer.flush().await
    }

    pub fn lock(&self, id: &DeploymentId, command: &str) -> Result<Lock> {
        let (locked, holder) = (id.clone(), Holder::this_process(command));
        let is_unnamed =
            |outcome: &Result<()>| matches!(outcome, Err(Error::Locked { holder, .. }) if holder.is_unnamed());
        self.0.writer.call(move |database| briefly_repeat(|| database.lock(&locked, &holder), is_unnamed))?;
        Ok(Lock { store: self.clone(), id: id.clone() })
    }

    /// The run that is working on a deployment, if one is.
    pub fn holder(&self, id: &DeploymentId) -> Result<Option<Holder>> {
        let id = id.clone();
        self.0.writer.call(move |database| database.holder(&id))
    }

    /// Keeps every other process out until this one ends.
    pub(super) fn exclude_others(&self) -> Result<()> {
        let is_shared = |outcome: &Result<bool>| matches!(outcome, Ok(false));
        let is_alone = self.0.writer.call(move |database| briefly_repeat(|| database.exclude_others(), is_shared))?;
        if is_alone { Ok(()) } else { Err(Error::Busy) }
    }

    pub(super) fn cipher(&self) -> Result<&Cipher> {
        self.0.cipher.get_or_init(|| self.unlock()).as_ref().map_err(Clone::clone)
    }

    pub(super) fn location(&self) -> Option<&StoreLocation> {
        self.0.location.as_ref()
    }

    /// A key file may have been renewed for another store, and its old key retired.
    pub(super) fn key_in_use(&self) -> Result<String> {
        self.cipher()?;
        let probe = self.rows(Query::one(&probe_address()))?.pop();
        let opens = |key: &String| {
            probe
                .as_ref()
                .is_some_and(|probe| matches!(Cipher::matching(probe, std::slice::from_ref(key)), Ok(Some(_))))
        };
        let found = self.0.key.candidates()?.into_iter().find(opens);
        found.ok_or_else(|| Error::Key(format!("the key in {} has changed", self.0.key)))
    }

    fn unlock(&self) -> Result<Cipher> {
        let read_probe = || self.rows(Query::one(&probe_address())).map(|mut rows| rows.pop());
        let probe = match read_probe()? {
            Some(probe) => probe,
            None => {
                let (cipher, ours) = Cipher::fresh(&self.0.key.read_or_create()?)?;
                let salt = ours.clear.clone();
                self.0.writer.call(move |database| database.insert_once(&ours))?;
                match read_probe()?.filter(|first| first.clear != salt) {
                    Some(first) => first,
                    None => return Ok(cipher),
                }
            }
        };
        Cipher::matching(&probe, &self.0.key.candidates()?)?.ok_or_else(|| {
            Error::Key(format!("the key in {} is not the one that the state was sealed with", self.0.key))
        })
    }

    pub(super) fn write(&self, changes: Vec<Change>) {
        self.edit(|draft| changes.into_iter().for_each(|change| draft.add(change)));
    }

    pub(super) fn edit<T>(&self, edit: impl FnOnce(&mut Draft) -> T) -> T {
        self.0.writer.write(edit)
    }

    pub(super) fn rows(&self, query: Query) -> Result<Vec<Row>> {
        self.0.writer.call(move |database| read(database, &query))
    }

    /// Faster than `rows` during a run, but may miss this process's latest writes.
    pub(super) fn rows_of_others(&self, queries: Vec<Query>) -> Result<Vec<Row>> {
        self.0.writer.peek(move |database| {
            let found: Result<Vec<_>> = queries.iter().map(|query| read(database, query)).collect();
            Ok(found?.concat())
        })
    }

    pub(super) fn put_bytes(&self, address: Address, clear: &impl Serialize, bytes: &[u8]) -> Result<Change> {
        self.cipher()?.put(address, clear, bytes)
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

fn read(database: &mut dyn Database, query: &Query) -> Result<Vec<Row>> {
    database.read(query).inspect(|rows| _ = ROWS_READ.fetch_add(rows.len(), Ordering::Relaxed))
}

/// Outlasts another process that is only passing through.
fn briefly_repeat<T>(mut attempt: impl FnMut() -> T, is_in_the_way: impl Fn(&T) -> bool) -> T {
    for milliseconds in [5, 10, 20, 50, 100, 200, 400, 800, 1600] {
        match attempt() {
            outcome if is_in_the_way(&outcome) => std::thread::sleep(Duration::from_millis(milliseconds)),
            outcome => return outcome,
        }
    }
    attempt()
}

/// A row with nothing to seal.
pub(super) fn put_clear(address: Address, clear: &impl Serialize) -> Result<Change> {
    Ok(Change::Put(Row { clear: to_json(&address, clear)?, address, sealed: vec![] }))
}

pub(super) fn read_clear<T: DeserializeOwned>(row: &Row) -> Result<T> {
    from_json(&row.address, row.clear.as_bytes())
}

pub(super) fn to_json(address: &Address, value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value)
        .map_err(|error| Error::Unstorable { place: address.to_string(), cause: error.to_string() })
}

/// Whatever was written must be read back, however deeply a record wraps a user's value.
pub(super) fn from_json<T: DeserializeOwned>(address: &Address, bytes: &[u8]) -> Result<T> {
    let mut reader = serde_json::Deserializer::from_slice(bytes);
    reader.disable_recursion_limit();
    T::deserialize(&mut reader).map_err(|error| Error::Damaged(format!("{address}, at byte {}", error.column())))
}
