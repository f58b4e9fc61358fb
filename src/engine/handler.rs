//! The code behind one implementation string. `docs/back-ends.md` walks through an example.

use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;

use super::{Context, Error, Intent, Preview, Result, Session};
use crate::blueprint::Implementation;
use crate::state::SecretShape;
use crate::topology::Values;

/// All that the engine knows of one operation.
#[async_trait]
pub trait Handler: Send + Sync {
    /// Runs one attempt. The value is the operation's result; a truthy one from `check_drift` is drift.
    async fn run(&self, context: &Context) -> Result<Value, Error>;

    /// Reports what is sure to fail, before anything runs. Run-time functions are still calls here.
    fn validate(&self, _context: &Context) -> Result<(), Error> {
        Ok(())
    }

    /// As `validate`, for what must be fetched or parsed. It is also asked about children that are yet to be
    /// installed, whose session has `Purpose::CheckChild`.
    async fn validate_ahead(&self, _context: &Context) -> Result<(), Error> {
        Ok(())
    }

    /// Reports a mistake within the files that the operation reads, with no network. Run-time functions are still calls.
    async fn check_files(&self, _context: &Context) -> Result<(), Error> {
        Ok(())
    }

    /// Builds what the operation needs on this machine, once an install has been agreed to and before its first effect.
    /// It is asked only for a node that a Python plugin runs.
    async fn prepare(&self, _context: &Context) -> Result<(), Error> {
        Ok(())
    }

    /// What the operation would store, which therefore need not exist before the run.
    fn provides(&self, _context: &Context) -> Provides {
        Provides::default()
    }

    /// `Some` if running this install step again brings its resource up to date, in place of a replacement.
    /// For an `update` task, `Some` means that repeating the install steps makes it needless.
    fn reconciler(&self) -> Option<&dyn Reconciler> {
        None
    }

    /// For a relationship's `establish`: `Some` if it can tell that what it did has been undone, so that it is run again.
    fn link_check(&self) -> Option<&dyn Reconciler> {
        None
    }

    /// For a relationship's `establish`: whether a change runs it again with no `unlink` first.
    fn updates_link_in_place(&self) -> bool {
        false
    }

    /// For an install step of an instance that is imported: records what running it here would have, as far as Cloudify
    /// `has_run` it. `folder` has Cloudify's files.
    async fn adopt(&self, _context: &Context, _folder: &Path, _has_run: bool) -> Result<(), Error> {
        Ok(())
    }

    /// Whether removing what it makes is a loss. This covers claims that were stored before ctl counted them as one.
    fn makes_data(&self) -> bool {
        false
    }

    /// Whether it changes nothing outside this deployment's own records and folders, so that later steps can be
    /// surveyed before it.
    fn is_bookkeeping(&self) -> bool {
        false
    }

    /// Whether it runs something of the user's, which may do anything, such as start a cluster.
    fn is_script(&self) -> bool {
        self.reconciler().is_none()
    }

    /// How this operation is run, given its back end's `usual` policy.
    fn policy(&self, _context: &Context, usual: Policy) -> Policy {
        usual
    }

    /// The script that these inputs name. An input may still be a function call.
    fn script(&self, _inputs: &Values) -> Option<ScriptFile> {
        None
    }
}

/// The part of a handler that compares the blueprint with the world.
#[async_trait]
pub trait Reconciler: Send + Sync {
    /// Changes nothing. `None` leaves the verdict to the other steps, or else to the comparison with the baseline.
    async fn diff(&self, context: &Context) -> Result<Option<Preview>, Error>;

    /// Whether `diff` tells if a change to the step's files matters, so that their bytes are not compared.
    fn judges_files(&self) -> bool {
        false
    }

    /// Whether `diff` can find nothing but drift while the step is as its baseline has it. `--no-drift` then skips it.
    fn asks_only_for_drift(&self) -> bool {
        false
    }

    /// Whether `diff` runs a program that takes as long as it takes, so that only the user's own time-out ends it.
    fn takes_long(&self) -> bool {
        false
    }

    /// The task that does `check_status`, `check_drift` or `restart`, given by its full name, for a type that does not
    /// map it.
    fn check_task(&self, _operation: &str) -> Option<&'static str> {
        None
    }

    /// `Some` if other nodes could name the same resources.
    fn holder(&self) -> Option<&dyn Holder> {
        None
    }
}

/// What a step has found out before anything runs.
#[derive(Default)]
pub struct Survey {
    pub intents: Vec<Intent>,
    /// Each is sure to fail the step.
    pub mistakes: Vec<Error>,
    /// Each fails the step, unless an earlier one changes the world first.
    pub doubts: Vec<Error>,
    /// The step may teach a server a kind of resource, which another may wait for without depending on it.
    pub may_add_kinds: bool,
}

impl Survey {
    pub(crate) fn of_intents(intents: Vec<Intent>) -> Survey {
        Survey { intents, ..Survey::default() }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.intents.is_empty() && self.mistakes.is_empty() && self.doubts.is_empty() && !self.may_add_kinds
    }

    pub(crate) fn extend(&mut self, more: Survey) {
        self.intents.extend(more.intents);
        self.mistakes.extend(more.mistakes);
        self.doubts.extend(more.doubts);
        self.may_add_kinds |= more.may_add_kinds;
    }
}

/// The part of a handler that says what it means to hold, so that contradictions and mistakes are refused before any
/// effect.
#[async_trait]
pub trait Holder: Send + Sync {
    /// Whether a survey can find mistakes, and so is worth making even if a script comes first.
    fn finds_mistakes(&self) -> bool {
        false
    }

    /// Changes nothing. After an error, the step's own checks are the only ones.
    async fn survey(&self, context: &Context) -> Result<Survey, Error>;
}

/// The code behind one workflow.
#[async_trait]
pub trait WorkflowHandler: Send + Sync {
    async fn run(&self, session: &Session, implementation: &Implementation) -> Result<(), Error>;

    /// Whether it runs whatever its `node_types_required` says.
    fn ignores_required_types(&self) -> bool {
        false
    }
}

/// What an operation brings about that other nodes may read.
#[derive(Default)]
pub struct Provides {
    pub secrets: Vec<String>,
    /// Those of them to which even an update in place would give another value.
    pub changed_secrets: Vec<String>,
}

/// A script of the blueprint, or at a URL.
pub struct ScriptFile {
    pub path: String,
    /// The certificate authority (PEM) to trust for an `https` URL.
    pub authority: Option<String>,
}

/// How the engine runs an operation.
#[derive(Clone, Copy)]
pub struct Policy {
    /// Applies unless the operation or `--timeout` gives another.
    pub timeout: Option<Duration>,
    pub commit: Commit,
    pub stop: Stop,
}

impl Policy {
    pub const DEFAULT: Policy =
        Policy { timeout: Some(Duration::from_secs(30 * 60)), commit: Commit::ByEngine, stop: Stop::ByDropping };
    /// For operations that run a program or another deployment, which take as long as they take.
    pub const PROGRAM: Policy = Policy { timeout: None, stop: Stop::ByItself, ..Policy::DEFAULT };
}

/// Who makes it durable that the step has begun, before its first effect.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Commit {
    ByEngine,
    /// `run` records a claim or a process before each effect, so the engine's own commit is spared.
    ByHandler,
}

/// How an operation ends at a time-out or a second Ctrl-C.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    ByDropping,
    /// `run` watches `Context::cancelled`, and is given time to end what it started.
    ByItself,
}

/// The values by which a back end logs in.
#[derive(Clone, Copy)]
pub struct Credentials {
    /// Whether the property or input at a path is a credential. The newest blueprint's is always used.
    pub is_field: fn(&[&str]) -> bool,
    /// Whether the field at a path says where to log in. It is compared. But a removal follows an attribute there to
    /// today's value, since the machine or cluster at the old one may have moved, or gone.
    pub is_address: fn(&[&str]) -> bool,
    /// How the tokens that it makes begin. They are not compared, whichever node reads them.
    pub token_prefix: Option<&'static str>,
    /// Objects whose contents are secret, whatever their fields are called.
    pub secret_shape: Option<SecretShape>,
}

impl Credentials {
    pub const NONE: Credentials =
        Credentials { is_field: |_| false, is_address: |_| false, token_prefix: None, secret_shape: None };
}
