//! The changes that the next commit will make.

use std::collections::HashMap;

use super::Result;
use super::database::{Address, Batch, Change};

/// Makes a sealed row when its commit is due.
type Sealer = Box<dyn FnOnce(Address) -> Result<Change> + Send>;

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
            Change::Put(row) => _ = self.withdraw(&row.address),
            Change::Delete(address) => _ = self.withdraw(address),
            Change::DeleteFrom(start) => self.unsealed.retain(|at, _| !at.starts_with(start)),
        }
        self.batch.add(change);
    }

    pub fn defer(&mut self, address: Address, seal: impl FnOnce(Address) -> Result<Change> + Send + 'static) {
        self.unsealed.insert(address, Box::new(seal));
    }

    /// Drops what was deferred for a row, which the caller is about to write again. Tells whether there was any.
    pub fn withdraw(&mut self, address: &Address) -> bool {
        self.unsealed.remove(address).is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.batch.is_empty() && self.unsealed.is_empty()
    }

    pub fn seal(mut self) -> Result<Batch> {
        for (address, seal) in self.unsealed {
            self.batch.add(seal(address)?);
        }
        Ok(self.batch)
    }
}
