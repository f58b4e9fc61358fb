//! Records what a script's step began with. If it fails or is cut off, that is what it may have made something with.

use super::baseline::{FileDigests, Reader};
use super::{Context, Result, lock};
use crate::state::BegunCreate;
use crate::workflow::operation;

/// How far an attempt has got towards the place where it has its effect.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Reach {
    #[default]
    NotNeeded,
    Trying,
    Reached,
}

impl Context {
    /// For the connection without which the step can have no effect. A `create` that never gets one has not begun,
    /// so a corrected address does not send a `delete` to the wrong one.
    pub(crate) async fn reach<T, E>(&self, connect: impl Future<Output = Result<T, E>>) -> Result<T, E> {
        if lock(self.read_log()).reach == Reach::NotNeeded {
            lock(self.read_log()).reach = Reach::Trying;
        }
        let connection = connect.await?;
        lock(self.read_log()).reach = Reach::Reached;
        Ok(connection)
    }

    /// Call before an attempt of a step that no back end keeps a record of. Gives what `retract_begun` needs.
    pub(super) fn record_begun(&self) -> Result<Option<BegunCreate>> {
        let (call, record) = (self.call(), self.this().record());
        if !operation::is_run_by_install(self.operation()) || record.applied.steps.contains_key(&call.key) {
            return Ok(None);
        }
        let earlier = record.begun_create();
        drop(record);
        let mut reader = Reader::new(self, &call.definition, None);
        let inputs = reader.step(call, FileDigests::new(), None).inputs;
        self.deployment.update(self.this().id(), |record| {
            record.add_lookups(reader.lookups);
            if self.operation() == operation::CREATE {
                record.set_begun_create(Some(BegunCreate::With(inputs)));
            }
        })?;
        Ok(earlier)
    }

    /// Call after an attempt that did not succeed.
    pub(super) fn retract_begun(&self, earlier: Option<BegunCreate>) -> Result<()> {
        if self.operation() == operation::CREATE && lock(self.read_log()).reach == Reach::Trying {
            let begun = earlier.unwrap_or(BegunCreate::Unreached);
            self.deployment.update(self.this().id(), |record| record.set_begun_create(Some(begun)))?;
        }
        Ok(())
    }
}
