//! What a database must do to hold the state.

use serde::{Deserialize, Serialize};

use super::{DeploymentId, Result};

/// Raised whenever an older ctl would misread what a newer one writes.
pub(super) const FORMAT: u32 = 1;

/// What a row holds. The names are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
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
}

impl Kind {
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
        }
    }
}

/// `scope` is the deployment that a row belongs to, or empty.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Address {
    pub kind: Kind,
    pub scope: String,
    pub key: String,
}

impl Address {
    pub fn new(kind: Kind, scope: impl ToString, key: impl ToString) -> Address {
        Address { kind, scope: scope.to_string(), key: key.to_string() }
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}/{}", self.kind.name(), self.scope, self.key)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Row {
    pub address: Address,
    /// JSON that is readable without the key. It never holds a user's values.
    pub clear: String,
    pub sealed: Vec<u8>,
}

pub(super) enum Change {
    Put(Row),
    Delete(Address),
    /// Every row of that kind and scope whose key starts so.
    DeleteFrom(Address),
}

/// Rows of one kind, in the order of scope and key.
#[derive(Clone)]
pub(super) struct Query {
    pub kind: Kind,
    pub scope: Option<String>,
    pub keys: Keys,
    pub with_sealed: bool,
}

impl Query {
    pub fn one(address: &Address) -> Query {
        Query { keys: Keys::Exactly(address.key.clone()), ..Query::all(address.kind).within(&address.scope) }
    }

    pub fn all(kind: Kind) -> Query {
        Query { kind, scope: None, keys: Keys::StartingWith(String::new()), with_sealed: true }
    }

    pub fn within(self, scope: impl ToString) -> Query {
        Query { scope: Some(scope.to_string()), ..self }
    }

    pub fn clear_only(self) -> Query {
        Query { with_sealed: false, ..self }
    }
}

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
            Keys::StartingWith(start) => (start.clone(), format!("{start}{}", char::MAX)),
        }
    }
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
        let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let since = jiff::Zoned::now().strftime("%Y-%m-%d %H:%M:%S %Z").to_string();
        Holder { command: command.into(), process: std::process::id(), host, since }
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

/// Released when dropped, or when the process dies.
pub struct Lock {
    pub(super) _held: Box<dyn Send + Sync>,
}

/// Used from one thread, which is what orders reads after the writes before them.
pub(super) trait Database: Send {
    fn read(&mut self, query: &Query) -> Result<Vec<Row>>;
    /// All of the changes are durable when this returns, or none is.
    fn commit(&mut self, changes: &[Change]) -> Result<()>;
    /// Adds a row unless its address is taken, and gives the one that is there afterwards.
    fn insert_once(&mut self, row: Row) -> Result<Row>;
    /// Fails at once with `Error::Locked` if another run holds it.
    fn lock(&mut self, id: &DeploymentId, holder: &Holder) -> Result<Lock>;
    /// Finds out without getting in the way of a run that is starting.
    fn holder(&mut self, id: &DeploymentId) -> Result<Option<Holder>>;
}
