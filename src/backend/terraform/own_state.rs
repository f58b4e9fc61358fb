//! Keeps Terraform from working on a state that is not the instance's. With another one, it would make everything again,
//! or destroy what is another's.

use serde::{Deserialize, Serialize};

use super::state::State;
use super::workspace::Workspace;
use crate::engine::Context;
use crate::sdk::claims::{Description, Managed};
use crate::sdk::{Error, Result};
use crate::state::Identity;

/// A claim on a state in a backend of the user's, which its lineage names.
#[derive(Serialize, Deserialize)]
struct InBackend;

impl Managed for InBackend {
    const SCHEME: &'static str = "terraform-state:";
}

fn identity(state: &State) -> Identity {
    format!("{}{}", InBackend::SCHEME, state.version().0).into()
}

/// `kept` is the backend's type and the state that it has, if the instance has any there.
pub fn claim(context: &Context, kept: Option<(&str, &State)>) -> Result<()> {
    let (claims, wanted) = (context.claims::<InBackend>(), kept.map(|(_, state)| identity(state)));
    for old in claims.all()?.into_iter().filter(|old| Some(&old.identity) != wanted.as_ref()) {
        claims.release(&old.identity)?;
    }
    let Some((name, state)) = kept else { return Ok(()) };
    claims.amend(&identity(state), &InBackend, Description::named(format!("its state in the backend `{name}`")))
}

impl Workspace<'_> {
    /// For an instance that has nothing yet, and may take over what a backend has.
    pub async fn require_unclaimed_state(&self) -> Result<()> {
        let Some(name) = self.backend().filter(|_| !self.site.record.may_have_resources()) else { return Ok(()) };
        let Some(state) = self.state().await?.filter(|state| !state.managed().is_empty()) else { return Ok(()) };
        match self.context.claims::<InBackend>().other_owner(&identity(&state))? {
            Some(owner) if self.context.has_staying_owner(&identity(&state))? => Err(Error::fatal(format!(
                "the backend `{name}` has the state of `{}` of deployment `{}` there",
                owner.instance, owner.deployment
            ))
            .advise("give each a place of its own in the backend")),
            _ => Ok(()),
        }
    }

    /// Fails unless Terraform is looking at the state that the instance's resources are in.
    pub async fn require_own_state(&self) -> Result<()> {
        let record = &self.site.record;
        let is_same_place = record.backend.as_deref() == self.backend();
        if !record.may_have_resources() || is_same_place && (self.backend().is_none() || record.seen.is_none()) {
            return Ok(());
        }
        let found = self.state().await?.map(|state| state.version());
        if found.zip(record.seen.as_ref()).is_some_and(|(found, seen)| found.0 == seen.0 && found.1 >= seen.1) {
            return Ok(());
        }
        let place =
            |backend: Option<&str>| backend.map_or("ctl's store".into(), |name| format!("the backend `{name}`"));
        let (then, now) = (place(record.backend.as_deref()), place(self.backend()));
        let message = if is_same_place {
            format!("{now} does not have the state that this module last had")
        } else {
            format!("the module's state is in {then}, but it would now use {now}")
        };
        Err(Error::fatal(message)
            .advise("put the backend back as it was, or move the state with `ctl run-workflow migrate_state`"))
    }
}
