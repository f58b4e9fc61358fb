//! What the table of tasks gives a handler, including a way to tell what the node's other operations do.

use crate::blueprint::Operation;
use crate::client::kubernetes::AddressWait;
use crate::engine::Context;
use crate::workflow::operation::is_run_by_install;

/// Where an operation's manifests come from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source {
    Inline,
    /// Inline, with an `api_mapping`.
    Mapped,
    File,
    Files,
    /// A SharedCluster's account, binding and token.
    Token,
    /// The files, folders and kustomizations of a `ctl.nodes.Manifests`.
    Paths,
    /// Only the node's `namespace`, if that has to be made.
    Namespace,
}

impl Source {
    /// Whether it is one of `plugin:ctl`'s, which have properties of their own.
    pub fn is_own(self) -> bool {
        matches!(self, Source::Paths | Source::Namespace)
    }
}

/// What an operation does to its objects.
#[derive(Clone, Copy)]
pub(super) enum Verb {
    Create,
    Read,
    Update,
    Delete,
    CheckStatus,
    CheckDrift,
    Restart,
}

/// What an operation does, and to which objects.
#[derive(Clone, Copy)]
pub(super) struct Action {
    pub source: Source,
    pub verb: Verb,
}

/// All that a handler knows before it has a context.
#[derive(Clone, Copy)]
pub(super) struct Setup {
    pub source: Source,
    pub address_wait: AddressWait,
    /// Gives `None` for a script, and for another plugin's task.
    pub action_of: fn(&str) -> Option<Action>,
}

impl Setup {
    /// Whether every operation of the node works on this one's manifests, with no inputs to change them.
    pub fn has_only_plain_steps(&self, context: &Context) -> bool {
        context.this().definition.template().all_operations().all(|(_, operation)| {
            self.action(operation).is_some_and(|action| action.source == self.source)
                && operation.inputs.entries().is_empty()
        })
    }

    /// Whether the node has an operation whose name passes `is_wanted`, and that writes objects.
    pub fn has_writing_step(&self, context: &Context, is_wanted: impl Fn(&str) -> bool) -> bool {
        context.this().definition.template().all_operations().any(|(name, operation)| {
            is_wanted(name) && matches!(self.action(operation), Some(Action { verb: Verb::Create | Verb::Update, .. }))
        })
    }

    /// Whether installing the node writes objects, and so puts them on record.
    pub fn writes_at_install(&self, context: &Context) -> bool {
        self.has_writing_step(context, is_run_by_install)
    }

    fn action(&self, operation: &Operation) -> Option<Action> {
        (self.action_of)(operation.implementation.task())
    }
}
