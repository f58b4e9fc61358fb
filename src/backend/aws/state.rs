//! What an instance keeps on record of each thing that it made or is about to make.
//!
//! These types are stored, so their serde names are part of the state format.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::tags::Tags;
use super::values::id_prefix;
use crate::sdk::claims::Managed;
use crate::sdk::json::strings;
use crate::state::Identity;
use crate::topology::Values;

/// The state behind one claim of an AWS node.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ClaimState {
    #[serde(rename = "made")]
    Resource(ResourceState),
    #[serde(rename = "joined")]
    Link(LinkState),
    /// A file with a generated private key.
    KeyFile(PathBuf),
    /// The name of a secret with a generated private key.
    Secret(String),
    /// A key file whose path is not UTF-8. It is stored as null, so ctl cannot find the file again to remove it.
    #[serde(untagged)]
    UnnamedKeyFile,
}

impl Managed for ClaimState {
    const SCHEME: &'static str = "aws:";
}

/// Where in AWS something is.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct AccountRegion {
    pub account: String,
    pub region: String,
}

/// The record of a resource, which is anything with an id of its own.
#[derive(Clone, Serialize, Deserialize)]
pub struct ResourceState {
    pub identity: Identity,
    #[serde(rename = "place")]
    pub location: AccountRegion,
    /// `Kind::name`
    pub kind: String,
    /// `AwsContext::target_id`
    #[serde(rename = "slot")]
    pub target_id: String,
    /// Sent as the client token and in a tag, by which the resource is found while `id` is unknown.
    pub token: String,
    pub asked_at: Timestamp,
    pub id: Option<String>,
    /// AWS has listed it, so its absence from now on means that it is gone.
    pub is_seen: bool,
    /// It was asked for again after a request that got no answer, so there may be two.
    pub is_resent: bool,
    /// ctl did not make it, so `parameters` only name it.
    #[serde(rename = "is_taken_over")]
    pub is_adopted: bool,
    pub parameters: Values,
    pub tags: Tags,
    /// The parameters that AWS showed otherwise once they had been sent, with what it showed. While they stay so, they
    /// have not drifted. ctl 0.1.0 stored none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub accepted: Option<Values>,
    /// The parameters and tags that an update was sending, if it began and did not end. ctl 0.1.0 stored none.
    #[serde(default, skip_serializing_if = "Values::is_empty")]
    pub sending: Values,
}

/// The record of a link between resources, such as a route, a rule or an attachment.
#[derive(Clone, Serialize, Deserialize)]
pub struct LinkState {
    #[serde(rename = "place")]
    pub location: AccountRegion,
    /// `Association::make`
    #[serde(rename = "joint")]
    pub association: String,
    /// `LinkSet::name`
    pub set: String,
    /// `AwsContext::target_id`
    #[serde(rename = "slot")]
    pub target_id: String,
    pub parameters: Values,
    pub stage: Stage,
    /// The id of the link itself, where it has one.
    pub id: Option<String>,
}

/// How far the making of a link has got.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Asked,
    Answered,
    Seen,
}

impl ClaimState {
    /// `None` for what is not in AWS.
    pub fn location(&self) -> Option<&AccountRegion> {
        match self {
            ClaimState::Resource(resource) => Some(&resource.location),
            ClaimState::Link(link) => Some(&link.location),
            ClaimState::KeyFile(_) | ClaimState::Secret(_) | ClaimState::UnnamedKeyFile => None,
        }
    }
}

impl AccountRegion {
    pub fn identity(&self, what: impl std::fmt::Display) -> Identity {
        identity_of(format!("{}/{}/{what}", self.account, self.region))
    }
}

/// An identity under this back end's scheme.
pub fn identity_of(name: impl std::fmt::Display) -> Identity {
    format!("{}{name}", ClaimState::SCHEME).into()
}

/// The resources named in `value` that AWS does not let go while they are in use. Their ids are unique everywhere.
pub fn mentioned(value: &Value) -> Vec<Identity> {
    const PREFIXES: [&str; 6] = ["eipalloc", "eni", "sg", "subnet", "vol", "vpc"];
    let is_id = |text: &&str| text.starts_with("arn:") || id_prefix(text).is_some_and(|kind| PREFIXES.contains(&kind));
    strings(value).into_iter().filter(is_id).map(identity_of).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_released_form_of_a_claim_is_read_and_written_back_unchanged() {
        let place = json!({"account": "123456789012", "region": "us-east-1"});
        let released = [
            json!({"made": {
                "identity": "aws:123456789012/us-east-1/0a", "place": place, "kind": "vpc", "slot": "", "token": "0a",
                "asked_at": "2024-01-01T00:00:00Z", "id": "vpc-0a1b2c3d", "is_seen": true, "is_resent": false,
                "is_taken_over": false, "parameters": {"CidrBlock": "10.0.0.0/16"}, "tags": {"Name": "shop"},
            }}),
            json!({"joined": {
                "place": place, "joint": "CreateRoute", "set": "route", "slot": "gateway_1",
                "parameters": {"RouteTableId": "rtb-0a1b2c3d"}, "stage": "seen", "id": null,
            }}),
            json!({"key_file": "/keys/shop.pem"}),
            json!({"secret": "shop"}),
            json!(null),
        ];
        for stored in released {
            let state: ClaimState = serde_json::from_value(stored.clone()).unwrap();
            assert_eq!(serde_json::to_string(&state).unwrap(), stored.to_string());
        }
        assert!(serde_json::from_value::<ClaimState>(json!({"made": {}})).is_err());
    }
}
