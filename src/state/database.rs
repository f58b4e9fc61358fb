//! What a database must do to hold the state.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};

use super::{DeploymentId, Digest, Error, Result};

/// Raised whenever an older ctl would misread what a newer one writes.
pub(super) const FORMAT: u32 = 2;

/// The statements at index N take format N to N + 1. Each engine has its own words for `$NAME` and `$BYTES`.
const MIGRATIONS: [&str; FORMAT as usize] = [CREATE_TABLE, ONLY_NEW_KINDS];
const CREATE_TABLE: &str = "CREATE TABLE ctl_records (
    kind $NAME NOT NULL, scope $NAME NOT NULL, key $NAME NOT NULL, clear TEXT NOT NULL, sealed $BYTES NOT NULL,
    PRIMARY KEY (kind, scope, key));
    CREATE INDEX ctl_records_by_key ON ctl_records (kind, key);";
/// Format 1's rows stay as they are. Its ctl must still keep out, since it would ignore a protection and a deployment's
/// own secrets, and drop the files of checkpoints.
const ONLY_NEW_KINDS: &str = "";
/// From this format on, a store that cannot be migrated, being read-only, can be read as it is.
pub(super) const READABLE_SINCE: u32 = 1;

/// What brings format `from` up to date. `name_type` is text that sorts by its bytes.
pub(super) fn migrations(from: u32, name_type: &str, bytes_type: &str) -> String {
    let due: String = MIGRATIONS.into_iter().skip(from as usize).collect();
    due.replace("$NAME", name_type).replace("$BYTES", bytes_type)
}

pub(super) fn check_format(place: impl ToString, found: u32) -> Result<()> {
    if found > FORMAT { Err(Error::TooNew { place: place.to_string(), found, supported: FORMAT }) } else { Ok(()) }
}

/// What a row holds. The names are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Kind {
    Meta,
    Deployment,
    Revision,
    Instance,
    File,
    Run,
    Log,
    Secret,
    Claim,
    Blueprint,
    Settings,
    Checkpoint,
    OwnSecret,
    Attachment,
    Plugin,
    Amendment,
    Cohort,
}

impl Kind {
    pub const ALL: [Kind; 17] = {
        use Kind::*;
        [
            Meta, Deployment, Revision, Instance, File, Run, Log, Secret, Claim, Blueprint, Settings, Checkpoint,
            OwnSecret, Attachment, Plugin, Amendment, Cohort,
        ]
    };
    /// What is stored of a deployment, apart from its history and its own secrets.
    pub const OF_DEPLOYMENT: [Kind; 10] = {
        use Kind::*;
        [Deployment, Revision, Instance, File, Claim, Settings, Checkpoint, Attachment, Amendment, Cohort]
    };
    /// What makes up the records of instances.
    pub const OF_RECORD: [Kind; 3] = [Kind::Instance, Kind::Amendment, Kind::Cohort];

    pub fn name(self) -> &'static str {
        match self {
            Kind::Meta => "meta",
            Kind::Deployment => "deployment",
            Kind::Revision => "revision",
            Kind::Instance => "instance",
            Kind::File => "file",
            Kind::Run => "run",
            Kind::Log => "log",
            Kind::Secret => "secret",
            Kind::Claim => "claim",
            Kind::Blueprint => "blueprint",
            Kind::Settings => "settings",
            Kind::Checkpoint => "checkpoint",
            Kind::OwnSecret => "own_secret",
            Kind::Attachment => "attachment",
            Kind::Plugin => "plugin",
            Kind::Amendment => "amendment",
            Kind::Cohort => "cohort",
        }
    }
}

/// `scope` is the deployment that a row belongs to, or empty.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Address {
    pub kind: Kind,
    pub scope: String,
    pub key: String,
}

impl Address {
    pub fn new(kind: Kind, scope: impl ToString, key: impl ToString) -> Address {
        Address { kind, scope: scope.to_string(), key: key.to_string() }
    }

    pub fn starts_with(&self, start: &Address) -> bool {
        self.kind == start.kind && self.scope == start.scope && self.key.starts_with(&start.key)
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}/{}", self.kind.name(), self.scope, self.key)
    }
}

/// One stored record: a part in clear, and a sealed part.
#[derive(Clone, Debug)]
pub(super) struct Row {
    pub address: Address,
    /// JSON that is readable without the key. It never holds a user's values.
    pub clear: String,
    pub sealed: Vec<u8>,
}

/// One write to the table.
pub(super) enum Change {
    Put(Row),
    Delete(Address),
    /// Every row of that kind and scope whose key starts so.
    DeleteFrom(Address),
}

/// The net effect of a series of changes: `cleared` applies first, and then `rows`.
#[derive(Default)]
pub(super) struct Batch {
    pub cleared: Vec<Address>,
    /// `None` deletes.
    pub rows: BTreeMap<Address, Option<Row>>,
}

impl Batch {
    pub fn add(&mut self, change: Change) {
        match change {
            Change::Put(row) => {
                self.rows.insert(row.address.clone(), Some(row));
            }
            Change::Delete(address) => {
                self.rows.insert(address, None);
            }
            Change::DeleteFrom(start) => {
                self.rows.retain(|at, _| !at.starts_with(&start));
                self.cleared.push(start);
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.cleared.is_empty() && self.rows.is_empty()
    }
}

/// Rows as they were at one instant. Those of each kind come in the order of scope and key.
#[derive(Clone)]
pub(super) struct Query {
    pub kinds: Vec<Kind>,
    pub scope: Option<String>,
    pub keys: Keys,
    pub with_sealed: bool,
}

impl Query {
    pub fn one(address: &Address) -> Query {
        Query { keys: Keys::Exactly(address.key.clone()), ..Query::all(address.kind).within(&address.scope) }
    }

    pub fn all(kind: Kind) -> Query {
        Query::of(&[kind])
    }

    pub fn of(kinds: &[Kind]) -> Query {
        Query { kinds: kinds.into(), scope: None, keys: Keys::StartingWith(String::new()), with_sealed: true }
    }

    pub fn within(self, scope: impl ToString) -> Query {
        Query { scope: Some(scope.to_string()), ..self }
    }

    pub fn clear_only(self) -> Query {
        Query { with_sealed: false, ..self }
    }
}

/// The keys that a query asks for.
#[derive(Clone)]
pub(super) enum Keys {
    Exactly(String),
    StartingWith(String),
}

impl Keys {
    /// The first and last key that match, in byte order.
    pub fn bounds(&self) -> (String, String) {
        match self {
            Keys::Exactly(key) => (key.clone(), key.clone()),
            Keys::StartingWith(start) => (start.clone(), last_key_from(start)),
        }
    }
}

pub(super) fn last_key_from(start: &str) -> String {
    format!("{start}{}", char::MAX)
}

/// Who holds a deployment's lock.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Holder {
    pub command: String,
    pub process: u32,
    pub host: String,
    pub since: String,
}

impl Holder {
    pub fn this_process(command: &str) -> Holder {
        let host = super::this_host();
        let since = jiff::Zoned::now().strftime("%Y-%m-%d %H:%M:%S %Z").to_string();
        Holder { command: command.into(), process: std::process::id(), host, since }
    }

    /// A run takes the lock before it can leave its name.
    pub(super) fn is_unnamed(&self) -> bool {
        self.process == 0
    }
}

impl std::fmt::Display for Holder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.process {
            0 => f.write_str("another run"),
            process => write!(f, "`ctl {}` (process {process} on {}, since {})", self.command, self.host, self.since),
        }
    }
}

/// Used from one thread, which is what orders reads after the writes before them.
pub(super) trait Database {
    fn read(&mut self, query: &Query) -> Result<Vec<Row>>;
    /// All of the batch is durable when this returns, or none is.
    fn commit(&mut self, batch: &Batch) -> Result<()>;
    /// Adds a row unless its address is taken.
    fn insert_once(&mut self, row: &Row) -> Result<()>;
    /// Fails at once with `Error::Locked` if another run holds it, even one of this process. It dies with the process.
    fn lock(&mut self, id: &DeploymentId, holder: &Holder) -> Result<()>;
    fn unlock(&mut self, id: &DeploymentId) -> Result<()>;
    fn holder(&mut self, id: &DeploymentId) -> Result<Option<Holder>>;
    /// False if another process holds the resource's lock. Taking one that is held here already changes nothing.
    fn lock_resource(&mut self, name: &Digest) -> Result<bool>;
    /// Skips those that are not held.
    fn unlock_resources(&mut self, names: HashSet<Digest>) -> Result<()>;
    /// False if another process has the state open. Otherwise none can open it until this one has closed it.
    fn exclude_others(&mut self) -> Result<bool>;
    /// Whether opening it made it.
    fn is_new(&self) -> bool;
}
