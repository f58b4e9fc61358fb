//! The database for a team. One connection both writes and holds the advisory locks, so a run that has
//! lost its lock cannot write.

mod options;
mod server;
mod tls;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

pub use server::Server;
use sha2::{Digest as _, Sha256};
use tokio_postgres::Client;
use tokio_postgres::error::Severity;
use tokio_postgres::types::{FromSqlOwned, ToSql, Type};

use self::server::{Driver, within};
use super::database::{
    Address, Batch, Database, FORMAT, Kind, Query, READABLE_SINCE, Row, check_format, last_key_from, migrations,
};
use super::{DeploymentId, Digest, Error, Failure, Holder, Result};

/// For a server that takes a request and never answers.
const PATIENCE: Duration = Duration::from_secs(300);

/// A commit must be durable, and the session must last as long as the run. The server gives up on a silent
/// client after a minute, which is later than the client gives up on the server.
const SETTINGS: &str = "SELECT set_config(name, wanted, false) FROM pg_settings JOIN (VALUES
    ('synchronous_commit', 'on'), ('idle_session_timeout', '0'), ('jit', 'off'),
    ('default_transaction_isolation', 'read committed'), ('tcp_user_timeout', '60000'),
    ('tcp_keepalives_idle', '30'), ('tcp_keepalives_interval', '10'), ('tcp_keepalives_count', '3')
    ) AS settings (name, wanted) USING (name) WHERE name <> 'synchronous_commit' OR setting = 'off'";

/// Whoever migrates first makes the others wait, until its transaction ends.
const IS_READ_ONLY: &str =
    "SELECT current_setting('transaction_read_only')::bool OR NOT has_table_privilege('ctl_records', 'INSERT')";
const BEGIN_MIGRATION: &str = "BEGIN; SELECT pg_advisory_xact_lock(hashtext('ctl'), 0);
    CREATE TABLE IF NOT EXISTS ctl_format (version integer NOT NULL);
    CREATE TABLE IF NOT EXISTS ctl_holders (lock bigint PRIMARY KEY, backend integer NOT NULL, holder text NOT NULL)";

const READ: &str = "SELECT kind, scope, key, clear, CASE WHEN $5 THEN sealed ELSE '' END FROM ctl_records
    WHERE kind = ANY ($1) AND ($2 IS NULL OR scope = $2) AND key BETWEEN $3 AND $4 ORDER BY kind, scope, key";

/// One statement is one transaction, and one round trip. A row with no `clear` is deleted.
const COMMIT: &str = "WITH
    batch (kind, scope, key, clear, sealed) AS (SELECT * FROM unnest($1, $2, $3, $4, $5)),
    put AS (INSERT INTO ctl_records SELECT * FROM batch WHERE clear IS NOT NULL
        ON CONFLICT (kind, scope, key) DO UPDATE SET clear = excluded.clear, sealed = excluded.sealed),
    deleted AS (DELETE FROM ctl_records
        WHERE (kind, scope, key) IN (SELECT kind, scope, key FROM batch WHERE clear IS NULL))
    DELETE FROM ctl_records stored USING unnest($6, $7, $8, $9) AS cleared (kind, scope, first, last)
    WHERE (stored.kind, stored.scope) = (cleared.kind, cleared.scope) AND stored.key BETWEEN first AND last
        AND NOT EXISTS (SELECT FROM batch WHERE (kind, scope, key) = (stored.kind, stored.scope, stored.key))";

/// A session that has the lock already is another run's, which a pooler has lent to this one.
const LOCK: &str = "INSERT INTO ctl_holders SELECT $1, pg_backend_pid(), $2 WHERE NOT EXISTS (SELECT FROM pg_locks
        WHERE locktype = 'advisory' AND pid = pg_backend_pid() AND (classid::bigint << 32 | objid::bigint) = $1)
    AND pg_try_advisory_lock($1)
    ON CONFLICT (lock) DO UPDATE SET backend = excluded.backend, holder = excluded.holder RETURNING true";

const UNLOCK: &str = "WITH gone AS (DELETE FROM ctl_holders WHERE lock = $1 RETURNING lock)
    SELECT pg_advisory_unlock($1), count(*) FROM gone";

const HOLDER: &str = "SELECT coalesce(holder, '') FROM pg_locks LEFT JOIN ctl_holders ON lock = $1 AND backend = pid
    WHERE locktype = 'advisory' AND granted AND objsubid = 1 AND (classid::bigint << 32 | objid::bigint) = $1
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";

const SESSION: &str = "SELECT pg_backend_pid()";

/// A statement's values, each with its type.
type Parameters<'a> = &'a [(&'a (dyn ToSql + Sync), Type)];

/// A store in a schema of a PostgreSQL database.
pub(super) struct Postgres {
    client: Client,
    driver: Driver,
    server: Arc<Server>,
    failure: Failure,
    is_new: bool,
    /// Tells this store's locks from those of stores in the database's other schemas.
    table: u32,
    /// The server would grant a session the same lock twice.
    locks: HashSet<DeploymentId>,
    resource_locks: HashSet<Digest>,
    /// The session has been seen to be this connection's alone.
    has_own_session: bool,
}

impl Postgres {
    pub fn open(server: &Arc<Server>, may_create: bool, failure: &Failure) -> Result<Option<Postgres>> {
        let (client, driver) = server.connect(failure)?;
        let (server, failure) = (server.clone(), failure.clone());
        let mut database = Postgres {
            client,
            driver,
            server,
            failure,
            is_new: false,
            table: 0,
            locks: HashSet::new(),
            resource_locks: HashSet::new(),
            has_own_session: false,
        };
        database.execute(SETTINGS)?;
        match database.format()? {
            0 if !may_create => return Ok(None),
            FORMAT => {}
            READABLE_SINCE.. if database.value(IS_READ_ONLY, &[])? == Some(true) => {}
            _ => database.migrate()?,
        }
        database.table = database.value("SELECT 'ctl_format'::regclass::oid", &[])?.unwrap_or_default();
        database.query("SELECT pg_advisory_lock_shared($1)", &[(&database.lock_number(None), Type::INT8)])?;
        Ok(Some(database))
    }

    fn format(&self) -> Result<u32> {
        if self.value("SELECT to_regclass('ctl_format') IS NULL", &[])? == Some(true) {
            return Ok(0);
        }
        let found = self.value("SELECT version FROM ctl_format", &[])?.map_or(0, i32::unsigned_abs);
        check_format(&self.server, found).map(|()| found)
    }

    fn migrate(&mut self) -> Result<()> {
        self.execute(BEGIN_MIGRATION)?;
        let found = self.format()?;
        self.is_new = found == 0;
        let due = migrations(found, r#"text COLLATE "C""#, "bytea");
        self.execute(&format!("{due} DELETE FROM ctl_format; INSERT INTO ctl_format VALUES ({FORMAT}); COMMIT"))
    }

    /// With no deployment, the lock that every user of the store shares.
    fn lock_number(&self, id: Option<&DeploymentId>) -> i64 {
        number_of(&format!("ctl/{}/{}", self.table, id.map_or("", DeploymentId::as_str)))
    }

    fn resource_lock_number(&self, name: &Digest) -> i64 {
        number_of(&format!("ctl-resource/{}/{name}", self.table))
    }

    /// A pooler in transaction mode lends one session to many clients, so a lock of the session holds nobody off.
    /// It gives itself away when a second connection gets this one's session, or this one gets another.
    fn require_own_session(&mut self) -> Result<()> {
        if self.has_own_session {
            return Ok(());
        }
        let first: Option<i32> = self.value(SESSION, &[])?;
        let second = self.server.session_of_another_connection(SESSION);
        if second.is_some() && second == first || self.value(SESSION, &[])? != first {
            return Err(self.server.unusable(
                "its sessions are shared, as behind PgBouncer in transaction mode, so no lock would hold; \
                 connect directly, or through a pool in session mode",
            ));
        }
        self.has_own_session = true;
        Ok(())
    }

    fn wait<T>(&self, request: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T> {
        if let Some(lost @ Error::Disconnected { .. }) = self.failure.get() {
            return Err(lost.clone());
        }
        let is_fatal = |error: &tokio_postgres::Error| {
            let severity = error.as_db_error().and_then(|error| error.parsed_severity());
            error.is_closed() || matches!(severity, Some(Severity::Fatal | Severity::Panic))
        };
        let cause = match within(&self.driver.runtime, PATIENCE, request) {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(error)) if is_fatal(&error) => server::cause(&error),
            Ok(Err(error)) => return Err(self.server.unusable(server::cause(&error))),
            Err(silence) => silence,
        };
        let lost = self.server.lost(cause);
        self.failure.set(lost.clone()).ok();
        Err(lost)
    }

    fn execute(&self, statements: &str) -> Result<()> {
        self.wait(self.client.batch_execute(statements))
    }

    fn query(&self, statement: &str, parameters: Parameters<'_>) -> Result<Vec<tokio_postgres::Row>> {
        self.wait(self.client.query_typed(statement, parameters))
    }

    /// The first column of the first row.
    fn value<T: FromSqlOwned>(&self, statement: &str, parameters: Parameters<'_>) -> Result<Option<T>> {
        let value = self.query(statement, parameters)?.first().map(|row| row.try_get(0)).transpose();
        value.map_err(|error| self.server.unusable(server::cause(&error)))
    }
}

fn number_of(lock_name: &str) -> i64 {
    Sha256::digest(lock_name).iter().take(8).fold(0, |number, byte| number << 8 | i64::from(*byte)) & i64::MAX
}

/// Kinds, scopes and keys.
fn columns<'a>(addresses: impl Iterator<Item = &'a Address>) -> (Vec<&'a str>, Vec<&'a str>, Vec<&'a str>) {
    addresses.map(|address| (address.kind.name(), address.scope.as_str(), address.key.as_str())).collect()
}

fn row_of(found: &tokio_postgres::Row) -> Option<Row> {
    let name: &str = found.try_get(0).ok()?;
    let kind = Kind::ALL.into_iter().find(|kind| kind.name() == name)?;
    let address = Address { kind, scope: found.try_get(1).ok()?, key: found.try_get(2).ok()? };
    Some(Row { address, clear: found.try_get(3).ok()?, sealed: found.try_get(4).ok()? })
}

impl Database for Postgres {
    fn read(&mut self, query: &Query) -> Result<Vec<Row>> {
        let kinds: Vec<_> = query.kinds.iter().map(|kind| kind.name()).collect();
        let (first, last) = query.keys.bounds();
        let parameters: Parameters<'_> = &[
            (&kinds, Type::TEXT_ARRAY),
            (&query.scope, Type::TEXT),
            (&first, Type::TEXT),
            (&last, Type::TEXT),
            (&query.with_sealed, Type::BOOL),
        ];
        let rows: Option<_> = self.query(READ, parameters)?.iter().map(row_of).collect();
        rows.ok_or_else(|| self.server.unusable("the table `ctl_records` is not as ctl made it"))
    }

    fn commit(&mut self, batch: &Batch) -> Result<()> {
        let (rows, cleared) = (columns(batch.rows.keys()), columns(batch.cleared.iter()));
        let contents = batch.rows.values().map(|row| row.as_ref().map(|row| (&row.clear, &row.sealed)).unzip());
        let (clear, sealed): (Vec<_>, Vec<_>) = contents.unzip();
        let lasts: Vec<_> = batch.cleared.iter().map(|start| last_key_from(&start.key)).collect();
        let parameters: Parameters<'_> = &[
            (&rows.0, Type::TEXT_ARRAY),
            (&rows.1, Type::TEXT_ARRAY),
            (&rows.2, Type::TEXT_ARRAY),
            (&clear, Type::TEXT_ARRAY),
            (&sealed, Type::BYTEA_ARRAY),
            (&cleared.0, Type::TEXT_ARRAY),
            (&cleared.1, Type::TEXT_ARRAY),
            (&cleared.2, Type::TEXT_ARRAY),
            (&lasts, Type::TEXT_ARRAY),
        ];
        self.query(COMMIT, parameters).map(drop)
    }

    fn insert_once(&mut self, Row { address, clear, sealed }: &Row) -> Result<()> {
        let parameters: Parameters<'_> = &[
            (&address.kind.name(), Type::TEXT),
            (&address.scope, Type::TEXT),
            (&address.key, Type::TEXT),
            (clear, Type::TEXT),
            (sealed, Type::BYTEA),
        ];
        self.query("INSERT INTO ctl_records VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING", parameters).map(drop)
    }

    fn lock(&mut self, id: &DeploymentId, holder: &Holder) -> Result<()> {
        self.require_own_session()?;
        let (number, name) = (self.lock_number(Some(id)), serde_json::to_string(holder).unwrap_or_default());
        if self.locks.contains(id) || self.query(LOCK, &[(&number, Type::INT8), (&name, Type::TEXT)])?.is_empty() {
            return Err(Error::Locked { id: id.clone(), holder: self.holder(id)?.unwrap_or_default() });
        }
        self.locks.insert(id.clone());
        Ok(())
    }

    fn unlock(&mut self, id: &DeploymentId) -> Result<()> {
        self.locks.remove(id);
        self.query(UNLOCK, &[(&self.lock_number(Some(id)), Type::INT8)]).map(drop)
    }

    fn holder(&mut self, id: &DeploymentId) -> Result<Option<Holder>> {
        let name: Option<String> = self.value(HOLDER, &[(&self.lock_number(Some(id)), Type::INT8)])?;
        Ok(name.map(|name| serde_json::from_str(&name).unwrap_or_default()))
    }

    fn lock_resource(&mut self, name: &Digest) -> Result<bool> {
        if self.resource_locks.contains(name) {
            return Ok(true);
        }
        let number = self.resource_lock_number(name);
        let is_taken = self.value("SELECT pg_try_advisory_lock($1)", &[(&number, Type::INT8)])? == Some(true);
        if is_taken {
            self.resource_locks.insert(name.clone());
        }
        Ok(is_taken)
    }

    fn unlock_resources(&mut self, mut names: HashSet<Digest>) -> Result<()> {
        names.retain(|name| self.resource_locks.remove(name));
        if names.is_empty() {
            return Ok(());
        }
        let numbers: Vec<_> = names.iter().map(|name| self.resource_lock_number(name)).collect();
        self.query("SELECT pg_advisory_unlock(unnest($1))", &[(&numbers, Type::INT8_ARRAY)]).map(drop)
    }

    fn exclude_others(&mut self) -> Result<bool> {
        self.require_own_session()?;
        Ok(self.value("SELECT pg_try_advisory_lock($1)", &[(&self.lock_number(None), Type::INT8)])? == Some(true))
    }

    fn is_new(&self) -> bool {
        self.is_new
    }
}
