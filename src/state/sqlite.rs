//! The default database: one SQLite file, and a lock file for each deployment.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior, params};
use rustix::fs::{Access, access};

use super::database::{
    Address, Batch, Database, FORMAT, Query, READABLE_SINCE, Row, check_format, last_key_from, migrations,
};
use super::lock_file::ResourceLockFile;
use super::{DeploymentId, Digest, Error, Holder, Result};

const FILE: &str = "state.db";
const JOURNAL: &str = "state.db-wal";
/// Locked, shared, by every process that has the state open.
const USERS: &str = "locks/users";
const RESOURCES: &str = "locks/resources";
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);
const RESTORE: &str = "move the folder aside, and restore it from a backup";
/// In place: `REPLACE` would also write a page of each index.
const OVERWRITE: &str =
    "INSERT INTO ctl_records VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE SET clear = ?4, sealed = ?5";
const INSERT_ONCE: &str = "INSERT INTO ctl_records VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO NOTHING";

/// A store in a folder of this machine.
pub(super) struct Sqlite {
    connection: Connection,
    folder: PathBuf,
    is_new: bool,
    /// `None` where nothing can be written.
    users: Option<File>,
    locks: HashMap<DeploymentId, File>,
    /// Opened at first need.
    resource_locks: Option<ResourceLockFile>,
}

fn failure(folder: &Path, cause: impl ToString) -> Error {
    Error::Database { place: folder.display().to_string(), cause: cause.to_string() }
}

fn explained(folder: &Path, error: &rusqlite::Error) -> Error {
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
            failure(folder, format!("{FILE} is corrupt ({error}); {RESTORE}"))
        }
        Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => {
            failure(folder, format!("{error}; if the disk is full, make room and run the command again"))
        }
        Some(ErrorCode::ReadOnly) => failure(folder, "it is read-only"),
        _ => failure(folder, error),
    }
}

fn private_file(path: &Path) -> io::Result<File> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?;
    OpenOptions::new().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)
}

impl Sqlite {
    pub fn exists(folder: &Path) -> bool {
        folder.join(FILE).try_exists().unwrap_or(true)
    }

    pub fn open(folder: &Path, may_create: bool) -> Result<Option<Sqlite>> {
        let is_new = match (Sqlite::exists(folder), may_create) {
            (true, _) => false,
            (false, true) => create(folder).map_err(|error| failure(folder, error))?,
            (false, false) => return Ok(None),
        };
        let users = private_file(&folder.join(USERS)).and_then(|file| file.lock_shared().map(|()| file)).ok();
        let (mut connection, found) = connect(folder).map_err(|error| explained(folder, &error))?;
        check_format(folder.display(), found)?;
        if found == 0 {
            return Err(failure(folder, format!("{FILE} was emptied, or is not ctl's; {RESTORE}")));
        }
        if found < FORMAT
            && let Err(error) = migrate(&mut connection)
        {
            let is_read_only = error.sqlite_error_code() == Some(rusqlite::ErrorCode::ReadOnly);
            if !is_read_only || found < READABLE_SINCE {
                return Err(explained(folder, &error));
            }
        }
        let (locks, resource_locks) = Default::default();
        Ok(Some(Sqlite { connection, folder: folder.into(), is_new, users, locks, resource_locks }))
    }

    /// Stands in for a store that does not exist yet, so that reading makes nothing.
    pub fn in_memory() -> Result<Sqlite> {
        let opened = Connection::open_in_memory().and_then(|mut empty| migrate(&mut empty).map(|()| empty));
        let connection = opened.map_err(|error| failure("memory".as_ref(), error))?;
        let (locks, resource_locks) = Default::default();
        Ok(Sqlite { connection, folder: PathBuf::new(), is_new: true, users: None, locks, resource_locks })
    }

    fn lock_path(&self, id: &DeploymentId) -> PathBuf {
        self.folder.join("locks").join(Digest::of(id.as_str().as_bytes()).as_str())
    }

    fn is_in_memory(&self) -> bool {
        self.folder.as_os_str().is_empty()
    }

    fn try_read(&mut self, query: &Query) -> rusqlite::Result<Vec<Row>> {
        let sealed = if query.with_sealed { "sealed" } else { "x''" };
        // The `+` keeps SQLite from scanning a whole kind in order to avoid sorting.
        let (scope, order) = if query.scope.is_some() { ("scope = ?2", "key") } else { ("?2 IS NULL", "+scope, key") };
        let sql = format!(
            "SELECT scope, key, clear, {sealed} FROM ctl_records
             WHERE kind = ?1 AND {scope} AND key BETWEEN ?3 AND ?4 ORDER BY {order}"
        );
        let (first, last) = query.keys.bounds();
        // One statement is a snapshot by itself.
        let _snapshot = (query.kinds.len() > 1).then(|| self.connection.unchecked_transaction()).transpose()?;
        let mut statement = self.connection.prepare_cached(&sql)?;
        let mut found = Vec::new();
        for &kind in &query.kinds {
            let mut rows = statement.query(params![kind.name(), query.scope, first, last])?;
            while let Some(row) = rows.next()? {
                let address = Address { kind, scope: row.get(0)?, key: row.get(1)? };
                found.push(Row { address, clear: row.get(2)?, sealed: row.get(3)? });
            }
        }
        Ok(found)
    }

    fn try_commit(&mut self, batch: &Batch) -> rusqlite::Result<()> {
        let transaction = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let delete = |from: &Address, last: &str| {
            let sql = "DELETE FROM ctl_records WHERE kind = ?1 AND scope = ?2 AND key BETWEEN ?3 AND ?4";
            transaction.prepare_cached(sql)?.execute(params![from.kind.name(), from.scope, from.key, last])
        };
        for start in &batch.cleared {
            delete(start, &last_key_from(&start.key))?;
        }
        for (address, row) in &batch.rows {
            match row {
                Some(row) => insert(&transaction, OVERWRITE, row)?,
                None => delete(address, &address.key)?,
            };
        }
        transaction.commit()
    }
}

/// The file appears whole, so an empty one is damage rather than a new store. False if another process made it first.
fn create(folder: &Path) -> io::Result<bool> {
    let turn = private_file(&folder.join("locks/create"))?;
    turn.lock()?;
    if Sqlite::exists(folder) {
        return Ok(false);
    }
    let draft = folder.join(FILE).with_added_extension("new");
    // The journal of a file that was deleted would be played into this one.
    for file in [&draft, &folder.join(JOURNAL)] {
        fs::remove_file(file).ok();
    }
    let file = private_file(&draft)?;
    let built = Connection::open(&draft).and_then(|mut connection| {
        connection.execute_batch("PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF")?;
        migrate(&mut connection)?;
        connection.pragma_update(None, "journal_mode", "WAL")
    });
    built.map_err(io::Error::other)?;
    file.sync_all()?;
    fs::rename(draft, folder.join(FILE))?;
    File::open(folder)?.sync_all().map(|()| true)
}

/// Also gives the file's format.
fn connect(folder: &Path) -> rusqlite::Result<(Connection, u32)> {
    let path = folder.join(FILE);
    let is_read_only = [folder, &path].iter().any(|path| access(*path, Access::WRITE_OK).is_err());
    let connection = match url::Url::from_file_path(&path) {
        // Even a reader makes a journal beside the file, unless it is told that nothing writes there.
        Ok(url) if is_read_only && !folder.join(JOURNAL).exists() => {
            let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
            Connection::open_with_flags(format!("{url}?immutable=1"), flags)?
        }
        _ => Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX)?,
    };
    connection.busy_timeout(BUSY_TIMEOUT)?;
    // Otherwise a statement with a range of keys is compiled again for each new range.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    connection.pragma_update(None, "synchronous", "FULL")?;
    // On macOS a plain sync leaves the data in the drive's cache. Elsewhere this does nothing.
    connection.pragma_update(None, "fullfsync", "ON")?;
    format_of(&connection).map(|found| (connection, found))
}

fn format_of(connection: &Connection) -> rusqlite::Result<u32> {
    connection.pragma_query_value(None, "user_version", |row| row.get(0))
}

fn migrate(connection: &mut Connection) -> rusqlite::Result<()> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    transaction.execute_batch(&migrations(format_of(&transaction)?, "TEXT", "BLOB"))?;
    transaction.pragma_update(None, "user_version", FORMAT)?;
    transaction.commit()
}

fn insert(connection: &Connection, sql: &str, row: &Row) -> rusqlite::Result<usize> {
    let mut statement = connection.prepare_cached(sql)?;
    statement.execute(params![row.address.kind.name(), row.address.scope, row.address.key, row.clear, row.sealed])
}

fn try_lock(file: &File) -> io::Result<bool> {
    match file.try_lock() {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

impl Database for Sqlite {
    fn read(&mut self, query: &Query) -> Result<Vec<Row>> {
        self.try_read(query).map_err(|error| explained(&self.folder, &error))
    }

    fn commit(&mut self, batch: &Batch) -> Result<()> {
        self.try_commit(batch).map_err(|error| explained(&self.folder, &error))
    }

    fn insert_once(&mut self, row: &Row) -> Result<()> {
        insert(&self.connection, INSERT_ONCE, row).map(drop).map_err(|error| explained(&self.folder, &error))
    }

    fn lock(&mut self, id: &DeploymentId, holder: &Holder) -> Result<()> {
        if self.is_in_memory() {
            return Ok(());
        }
        let taken = private_file(&self.lock_path(id)).and_then(|file| Ok(try_lock(&file)?.then_some(file)));
        let Some(mut file) = taken.map_err(|error| failure(&self.folder, error))? else {
            return Err(Error::Locked { id: id.clone(), holder: self.holder(id)?.unwrap_or_default() });
        };
        let name = serde_json::to_vec(holder).unwrap_or_default();
        file.set_len(0).and_then(|()| file.write_all(&name)).map_err(|error| failure(&self.folder, error))?;
        self.locks.insert(id.clone(), file);
        Ok(())
    }

    fn unlock(&mut self, id: &DeploymentId) -> Result<()> {
        // A child between fork and exec shares the file, and would keep the lock past its closing.
        let released = self.locks.remove(id).map_or(Ok(()), |file| file.set_len(0).and(file.unlock()));
        released.map_err(|error| failure(&self.folder, error))
    }

    /// A run that starts during this look finds the lock held by nobody, and tries again.
    fn holder(&mut self, id: &DeploymentId) -> Result<Option<Holder>> {
        let held = File::open(self.lock_path(id)).ok().filter(|file| file.try_lock_shared().is_err());
        Ok(held.map(|file| serde_json::from_reader(io::BufReader::new(file)).unwrap_or_default()))
    }

    fn lock_resource(&mut self, name: &Digest) -> Result<bool> {
        if self.is_in_memory() {
            return Ok(true);
        }
        let taken = match &self.resource_locks {
            Some(file) => file.try_lock(name),
            None => private_file(&self.folder.join(RESOURCES))
                .and_then(|file| self.resource_locks.insert(ResourceLockFile(file)).try_lock(name)),
        };
        taken.map_err(|error| failure(&self.folder, error))
    }

    fn unlock_resources(&mut self, names: HashSet<Digest>) -> Result<()> {
        let Some(file) = &self.resource_locks else { return Ok(()) };
        names.iter().try_for_each(|name| file.unlock(name)).map_err(|error| failure(&self.folder, error))
    }

    fn exclude_others(&mut self) -> Result<bool> {
        let users = self.users.as_ref().ok_or_else(|| failure(&self.folder, "it is read-only"))?;
        // What is sealed anew must not stay behind, in free pages, under the old key.
        self.connection.pragma_update(None, "secure_delete", "ON").map_err(|error| explained(&self.folder, &error))?;
        try_lock(users).map_err(|error| failure(&self.folder, error))
    }

    fn is_new(&self) -> bool {
        self.is_new
    }
}
