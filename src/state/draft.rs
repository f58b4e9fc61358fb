//! The changes that the next commit will make.

use std::collections::HashMap;

use super::Result;
use super::database::{Address, Batch, Change};

/// Makes a sealed row when its commit is due.
type Sealer = Box<dyn FnOnce() -> Result<Change> + Send>;

/// The writes that wait for the next commit.
#[derive(Default)]
pub(super) struct Draft {
    batch: Batch,
    /// Rows that often change again before the commit, and so are sealed only then.
    unsealed: HashMap<Address, Sealer>,
}

impl Draft {
    pub fn add(&mut self, change: Change) {
        match &change {
            Change::Put(row) => self.withdraw(&row.address),
            Change::Delete(address) => self.withdraw(address),
            Change::DeleteFrom(start) => self.unsealed.retain(|at, _| !at.starts_with(start)),
        }
        self.batch.add(change);
    }

    pub fn defer(&mut self, address: Address, seal: impl FnOnce() -> Result<Change> + Send + 'static) {
        self.unsealed.insert(address, Box::new(seal));
    }

    /// Drops what was deferred for a row, which the caller is about to write again.
    pub fn withdraw(&mut self, address: &Address) {
        self.unsealed.remove(address);
    }

    pub fn is_empty(&self) -> bool {
        self.batch.is_empty() && self.unsealed.is_empty()
    }

    pub fn seal(mut self) -> Result<Batch> {
        for seal in self.unsealed.into_values() {
            self.batch.add(seal()?);
        }
        Ok(self.batch)
    }
}
