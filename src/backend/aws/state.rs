//! What an instance keeps on record of each thing that it made or is about to make.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::tags::Tags;
use super::values::{id_prefix, strings};
use crate::engine::NodeInstance;
use crate::state::{Identity, Resource};
use crate::topology::Values;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Held {
    Made(Made),
    Joined(Joined),
    KeyFile(PathBuf),
    Secret(String),
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub account: String,
    pub region: String,
}

/// A resource.
#[derive(Clone, Serialize, Deserialize)]
pub struct Made {
    pub identity: Identity,
    pub place: Place,
    /// `Kind::name`
    pub kind: String,
    /// `Node::slot`
    pub slot: String,
    /// Sent as the client token and in a tag, by which the resource is found while `id` is unknown.
    pub token: String,
    pub asked_at: Timestamp,
    pub id: Option<String>,
    /// AWS has listed it, so its absence from now on means that it is gone.
    pub is_seen: bool,
    /// It was asked for again after a request that got no answer, so there may be two.
    pub is_resent: bool,
    /// ctl did not make it, so `parameters` only name it.
    pub is_taken_over: bool,
    pub parameters: Values,
    pub tags: Tags,
}

/// A link between resources, such as a route, a rule or an attachment.
#[derive(Clone, Serialize, Deserialize)]
pub struct Joined {
    pub place: Place,
    /// `Joint::make`
    pub joint: String,
    /// `Links::name`
    pub set: String,
    pub slot: String,
    pub parameters: Values,
    pub stage: Stage,
    /// The id of the link itself, where it has one.
    pub id: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Asked,
    Answered,
    Seen,
}

impl Held {
    pub fn by(instance: &NodeInstance) -> impl Iterator<Item = (Identity, Held)> + use<> {
        let read =
            |(identity, resource): (_, Resource)| Some((identity, serde_json::from_value(resource.handle).ok()?));
        instance.resources().into_iter().filter_map(read)
    }

    pub fn place(&self) -> Option<&Place> {
        match self {
            Held::Made(Made { place, .. }) | Held::Joined(Joined { place, .. }) => Some(place),
            Held::KeyFile(_) | Held::Secret(_) => None,
        }
    }

    pub fn described(&self, description: String) -> Resource {
        Resource { description, handle: serde_json::to_value(self).unwrap_or_default(), ..Resource::default() }
    }
}

impl Place {
    pub fn identity(&self, what: impl std::fmt::Display) -> Identity {
        format!("aws:{}/{}/{what}", self.account, self.region).as_str().into()
    }
}

/// The resources named in `value` that AWS does not let go while they are in use. Their ids are unique everywhere.
pub fn mentioned(value: &Value) -> Vec<Identity> {
    const PREFIXES: [&str; 6] = ["eipalloc", "eni", "sg", "subnet", "vol", "vpc"];
    let is_id = |text: &&str| text.starts_with("arn:") || id_prefix(text).is_some_and(|kind| PREFIXES.contains(&kind));
    strings(value).into_iter().filter(is_id).map(|id| format!("aws:{id}").as_str().into()).collect()
}
