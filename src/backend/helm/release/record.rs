//! What the state holds about a release.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Release;
use super::status::INSTALL_OUTPUT;
use crate::backend::helm::chart::Pin;
use crate::client::kubernetes::{Address, Cluster};
use crate::engine::{NodeInstance, Result};
use crate::state::{Digest, Identity, Resource};
use crate::topology::Values;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub name: String,
    pub namespace: String,
}

impl Place {
    pub fn identity(&self, cluster: &Cluster) -> Identity {
        format!("helm:{}/{}/{}", cluster.id(), self.namespace, self.name).into()
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Helm release {}/{}", self.namespace, self.name)
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Record {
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

impl Record {
    pub fn new(place: Place) -> Record {
        Record { place, ..Record::default() }
    }

    pub fn of(instance: &NodeInstance) -> Option<Record> {
        let instance = instance.record();
        let held = instance.resources.values().find_map(|resource| Record::deserialize(&resource.handle).ok());
        held.or_else(|| {
            let output = instance.runtime_properties.get(INSTALL_OUTPUT).filter(|_| instance.is_imported())?;
            Place::deserialize(output).ok().map(Record::new)
        })
    }
}

impl Release {
    pub(super) fn identity(&self) -> Identity {
        self.place.identity(&self.cluster)
    }

    /// Call it before helm changes the release.
    pub(super) async fn hold_busy(&self, record: &Record) -> Result<()> {
        self.hold(&Record { is_busy: true, ..record.clone() }).await
    }

    /// An external release is never held, even while it is upgraded on request.
    pub(super) async fn hold(&self, record: &Record) -> Result<()> {
        if self.is_external {
            return Ok(());
        }
        let resource = Resource {
            description: self.place.to_string(),
            handle: json!(record),
            holds_data: true,
            within: self.cluster.within(Some(&self.place.namespace)),
            ..Resource::default()
        };
        self.context().claim(&self.identity(), resource).await
    }
}
