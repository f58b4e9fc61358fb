//! Whether a resource's name is spoken for, for a step that chooses among names.

use super::Result;
use crate::engine::Context;
use crate::state::{Claim, Identity};

impl Context {
    /// Whether another instance, of any deployment, claims the resource and is not leaving this run's blueprint.
    pub(crate) fn has_staying_owner(&self, identity: &Identity) -> Result<bool> {
        let stays = |claim: &Claim| claim.deployment != *self.deployment_id() || !self.is_leaving(&claim.instance);
        Ok(self.other_owners(identity)?.iter().any(stays))
    }
}
