//! What the state holds about a release.

use serde::{Deserialize, Serialize};

use super::Release;
use super::status::INSTALL_OUTPUT;
use crate::backend::helm::chart::Pin;
use crate::client::kubernetes::{Address, Cluster};
use crate::engine::Context;
use crate::sdk::Result;
use crate::sdk::claims::{Claims, Description, Managed};
use crate::state::{Digest, Identity};
use crate::topology::Values;

/// Which release of a cluster is meant.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub name: String,
    pub namespace: String,
}

impl Place {
    pub fn identity(&self, cluster: &Cluster) -> Identity {
        format!("{}{}/{}/{}", ReleaseState::SCHEME, cluster.id(), self.namespace, self.name).into()
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Helm release {}/{}", self.namespace, self.name)
    }
}

/// What is kept of one release. It is stored, so it is part of the state format.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ReleaseState {
    pub place: Place,
    /// Of the chart, values and flags of the last install, once it has succeeded.
    pub applied: Option<Digest>,
    pub pin: Option<Pin>,
    pub left: Option<Left>,
    /// The objects of the last revision that worked, and of each since. Helm forgets those that only a failed one had.
    pub addresses: Vec<Address>,
    /// Helm was started and not seen to end, so a lock on the release is ctl's own.
    pub is_busy: bool,
}

/// How ctl last left the release, against which drift is measured.
#[derive(Clone, Serialize, Deserialize)]
pub struct Left {
    pub revision: u64,
    /// Of the manifest and the values.
    pub contents: Digest,
    /// By address, the fields that the manifest sets, as the server had them.
    pub objects: Values,
}

impl Managed for ReleaseState {
    const SCHEME: &'static str = "helm:";
}

impl ReleaseState {
    pub fn new(place: Place) -> ReleaseState {
        ReleaseState { place, ..ReleaseState::default() }
    }

    /// That of the release which the instance claims, or which Cloudify installed for it.
    pub fn of(context: &Context) -> Result<Option<ReleaseState>> {
        if let Some(claim) = context.claims::<ReleaseState>().all()?.into_iter().next() {
            return Ok(Some(claim.state));
        }
        let instance = context.this().record();
        if !instance.is_imported() {
            return Ok(None);
        }
        let output = instance.runtime_properties.get(INSTALL_OUTPUT);
        Ok(output.and_then(|output| Place::deserialize(output).ok()).map(ReleaseState::new))
    }
}

impl Release {
    pub(super) fn claims(&self) -> Claims<'_, ReleaseState> {
        self.context().claims()
    }

    pub(super) fn identity(&self) -> Identity {
        self.place.identity(&self.cluster)
    }

    /// Call it before helm changes the release.
    pub(super) async fn claim_as_busy(&self, state: &ReleaseState) -> Result<()> {
        self.claim(&ReleaseState { is_busy: true, ..state.clone() }).await
    }

    /// An external release is never claimed, even while it is upgraded on request.
    pub(super) async fn claim(&self, state: &ReleaseState) -> Result<()> {
        if self.is_external {
            return Ok(());
        }
        let description = Description {
            holds_data: true,
            within: self.cluster.within(Some(&self.place.namespace)),
            ..Description::named(self.place.to_string())
        };
        self.claims().record(&self.identity(), state, description).await
    }
}
