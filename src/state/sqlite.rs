//! The default database: one SQLite file, and a lock file for each deployment.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior, params};

use super::database::{Address, Change, Database, FORMAT, Keys, Query, Row};
use super::{DeploymentId, Digest, Error, Holder, Lock, Result};

const FILE: &str = "state.db";
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);

/// The statement at index N takes format N to N + 1.
const MIGRATIONS: [&str; FORMAT as usize] = ["CREATE TABLE records (
    kind TEXT NOT NULL, scope TEXT NOT NULL, key TEXT NOT NULL, clear TEXT NOT NULL, sealed BLOB NOT NULL,
    PRIMARY KEY (kind, scope, key));
    CREATE INDEX records_by_key ON records (kind, key)"];

pub(super) struct Sqlite {
    connection: Connection,
    folder: PathBuf,
}

fn failure(folder: &Path, cause: impl ToString) -> Error {
    Error::Database { place: folder.display().to_string(), cause: cause.to_string() }
}

fn private_file(path: &Path) -> std::io::Result<File> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?;
    OpenOptions::new().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)
}

impl Sqlite {
    pub fn exists(folder: &Path) -> bool {
        folder.join(FILE).try_exists().unwrap_or(true)
    }

    pub fn open(folder: &Path) -> Result<Sqlite> {
        let path = folder.join(FILE);
        if !Sqlite::exists(folder) {
            private_file(&path).map_err(|error| failure(folder, error))?;
        }
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        Sqlite::prepare(Connection::open_with_flags(path, flags), folder)
    }

    /// Stands in for a store that does not exist yet, so that reading makes nothing.
    pub fn empty(folder: &Path) -> Result<Sqlite> {
        Sqlite::prepare(Connection::open_in_memory(), folder)
    }

    fn prepare(connection: rusqlite::Result<Connection>, folder: &Path) -> Result<Sqlite> {
        let mut connection = connection.map_err(|error| failure(folder, error))?;
        // Two processes that switch a new file to WAL at once get "busy" without waiting.
        let deadline = Instant::now() + BUSY_TIMEOUT;
        let found = loop {
            match migrate(&mut connection) {
                Err(error)
                    if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) && Instant::now() < deadline =>
                {
                    std::thread::sleep(Duration::from_millis(5));
                }
                other => break other.map_err(|error| failure(folder, error))?,
            }
        };
        if found > FORMAT {
            return Err(Error::TooNew { place: folder.display().to_string(), found, supported: FORMAT });
        }
        Ok(Sqlite { connection, folder: folder.into() })
    }

    fn lock_path(&self, id: &DeploymentId) -> PathBuf {
        self.folder.join("locks").join(Digest::of(id.as_str().as_bytes()).as_str())
    }

    fn try_read(&self, query: &Query) -> rusqlite::Result<Vec<Row>> {
        let sealed = if query.with_sealed { "sealed" } else { "x''" };
        // The `+` keeps SQLite from scanning a whole kind in order to avoid sorting.
        let (scope, order) = if query.scope.is_some() { ("scope = ?2", "key") } else { ("?2 IS NULL", "+scope, key") };
        let sql = format!(
            "SELECT scope, key, clear, {sealed} FROM records WHERE kind = ?1 AND {scope} AND key BETWEEN ?3 AND ?4 ORDER BY {order}"
        );
        let (first, last) = query.keys.bounds();
        let mut statement = self.connection.prepare_cached(&sql)?;
        let rows = statement.query_map(params![query.kind.name(), query.scope, first, last], |row| {
            let address = Address { kind: query.kind, scope: row.get(0)?, key: row.get(1)? };
            Ok(Row { address, clear: row.get(2)?, sealed: row.get(3)? })
        })?;
        rows.collect()
    }

    fn try_commit(&mut self, changes: &[Change]) -> rusqlite::Result<()> {
        let transaction = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        for change in changes {
            let (address, keys) = match change {
                Change::Put(row) => {
                    insert(&transaction, "REPLACE", row)?;
                    continue;
                }
                Change::Delete(address) => (address, Keys::Exactly(address.key.clone())),
                Change::DeleteFrom(address) => (address, Keys::StartingWith(address.key.clone())),
            };
            let (first, last) = keys.bounds();
            let mut statement = transaction
                .prepare_cached("DELETE FROM records WHERE kind = ?1 AND scope = ?2 AND key BETWEEN ?3 AND ?4")?;
            statement.execute(params![address.kind.name(), address.scope, first, last])?;
        }
        transaction.commit()
    }
}

fn insert(connection: &Connection, on_conflict: &str, row: &Row) -> rusqlite::Result<usize> {
    let mut statement =
        connection.prepare_cached(&format!("INSERT OR {on_conflict} INTO records VALUES (?1, ?2, ?3, ?4, ?5)"))?;
    statement.execute(params![row.address.kind.name(), row.address.scope, row.address.key, row.clear, row.sealed])
}

/// Brings an older file up to date, and gives the format that it had.
fn migrate(connection: &mut Connection) -> rusqlite::Result<u32> {
    let format =
        |connection: &Connection| connection.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0));
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.pragma_update(None, "synchronous", "FULL")?;
    let found = format(connection)?;
    if found < FORMAT {
        connection.pragma_update(None, "journal_mode", "WAL")?;
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        for migration in MIGRATIONS.iter().skip(format(&transaction)? as usize) {
            transaction.execute_batch(migration)?;
        }
        transaction.pragma_update(None, "user_version", FORMAT)?;
        transaction.commit()?;
    }
    Ok(found)
}

fn read_holder(path: &Path) -> Holder {
    fs::read(path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
}

/// Empties the file before the lock goes, so that a holder's name means a run that is live, or was killed.
struct Held(File);

impl Drop for Held {
    fn drop(&mut self) {
        let _ = self.0.set_len(0);
        // A child between fork and exec shares the file, and would keep the lock past its closing.
        let _ = self.0.unlock();
    }
}

impl Database for Sqlite {
    fn read(&mut self, query: &Query) -> Result<Vec<Row>> {
        self.try_read(query).map_err(|error| failure(&self.folder, error))
    }

    fn commit(&mut self, changes: &[Change]) -> Result<()> {
        self.try_commit(changes).map_err(|error| failure(&self.folder, error))
    }

    fn insert_once(&mut self, row: Row) -> Result<Row> {
        insert(&self.connection, "IGNORE", &row).map_err(|error| failure(&self.folder, error))?;
        Ok(self.read(&Query::one(&row.address))?.pop().unwrap_or(row))
    }

    fn lock(&mut self, id: &DeploymentId, holder: &Holder) -> Result<Lock> {
        let path = self.lock_path(id);
        let mut file = private_file(&path).map_err(|error| failure(&self.folder, error))?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Err(Error::Locked { id: id.clone(), holder: read_holder(&path) }),
            Err(TryLockError::Error(error)) => return Err(failure(&self.folder, error)),
        }
        let text = serde_json::to_vec(holder).unwrap_or_default();
        file.set_len(0).and_then(|()| file.write_all(&text)).map_err(|error| failure(&self.folder, error))?;
        Ok(Lock { _held: Box::new(Held(file)) })
    }

    fn holder(&mut self, id: &DeploymentId) -> Result<Option<Holder>> {
        let holder = read_holder(&self.lock_path(id));
        let process = i32::try_from(holder.process).ok().and_then(rustix::process::Pid::from_raw);
        Ok(process.filter(|process| rustix::process::test_kill_process(*process).is_ok()).map(|_| holder))
    }
}
