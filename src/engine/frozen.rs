//! A run that converges on a checkpoint. It takes from the pins what another run would look up afresh.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Context, Failure, OpenDeployment, Result};

/// Where the checkpoint is from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Frozen {
    Plan,
    Revert,
}

impl OpenDeployment {
    pub(crate) fn freeze(&self, kind: Frozen) {
        self.frozen.get_or_init(|| kind);
    }

    pub(crate) fn frozen(&self) -> Option<Frozen> {
        self.frozen.get().copied()
    }
}

impl Context {
    fn pin_of_choice(&self, name: &str) -> String {
        format!("choice:{}:{name}", self.this().node())
    }

    /// Pins what the back end has chosen where the blueprint left it open, such as a chart's version.
    pub(crate) fn note_choice(&self, name: &str, choice: &impl Serialize) -> Result<()> {
        let bytes = serde_json::to_vec(choice).map_err(|error| Failure::Fatal(error.to_string()))?;
        self.deployment.pin(&self.pin_of_choice(name), bytes)?;
        Ok(())
    }

    /// What was chosen when the checkpoint was made. `None` in any other run.
    pub(crate) fn frozen_choice<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        self.deployment.frozen()?;
        let digest = self.deployment.pinned(&self.pin_of_choice(name))?;
        serde_json::from_slice(&self.deployment.content(&digest).ok()?).ok()
    }
}
