//! What one instance is to be, by one revision of the blueprint.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use super::operation;
use crate::blueprint::{Relationship, Template};
use crate::state::{Revision, RevisionId};
use crate::topology::{Instance, InstanceId, Link};

/// An instance under one revision of the blueprint.
#[derive(Clone)]
pub struct InstanceSpec {
    pub instance: Arc<Instance>,
    pub revision_id: RevisionId,
    pub revision: Arc<Revision>,
}

impl InstanceSpec {
    pub fn id(&self) -> &InstanceId {
        &self.instance.id
    }

    pub fn template(&self) -> &Template {
        static NONE: LazyLock<Template> = LazyLock::new(Template::default);
        self.revision.topology.node(&self.instance.node).unwrap_or(&NONE)
    }

    pub fn links(&self) -> impl DoubleEndedIterator<Item = (&Link, &Relationship)> {
        let relationships = &self.template().relationships;
        self.instance.links.iter().filter_map(|link| Some((link, relationships.get(link.relationship)?)))
    }

    /// This looks at every link.
    pub fn has_link(&self, relationship: &Relationship, target: &InstanceId) -> bool {
        self.links().any(|(link, own)| link.target == *target && own.types.name() == relationship.types.name())
    }

    pub(crate) fn link_set(&self) -> LinkSet<'_> {
        self.links().map(|(link, relationship)| (relationship.types.name(), &link.target)).collect()
    }

    /// Whether its node has an operation that takes on changed values.
    pub(crate) fn maps_update(&self) -> bool {
        operation::UPDATES.iter().any(|name| self.template().operations.contains_key(*name))
    }
}

/// Links by their relationship's type and their target, which is what stays the same from one revision to the next.
pub(crate) struct LinkSet<'a>(HashSet<(&'a str, &'a InstanceId)>);

impl LinkSet<'_> {
    pub fn has(&self, link: &Link, relationship: &Relationship) -> bool {
        self.0.contains(&(relationship.types.name(), &link.target))
    }
}

impl<'a> FromIterator<(&'a str, &'a InstanceId)> for LinkSet<'a> {
    fn from_iter<I: IntoIterator<Item = (&'a str, &'a InstanceId)>>(links: I) -> Self {
        LinkSet(links.into_iter().collect())
    }
}
