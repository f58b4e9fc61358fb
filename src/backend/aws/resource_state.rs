//! The record of a resource: how it is named, found among an instance's, and told to the engine.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::held::{Held, Made, Place, mentioned};
use super::kinds::{self, Kind};
use super::node::{ID, Node};
use super::tags::{self, Tags};
use super::values::{fields, get, text, without_blanks};
use super::{keys, peering};
use crate::client::kubernetes::server_identity;
use crate::engine::Result;
use crate::state::{Identity, Resource};
use crate::topology::Values;

/// The identity that a resource with these parameters has, whoever makes it.
pub fn identity(place: &Place, kind: &Kind, parameters: &Values) -> Option<Identity> {
    let names: Vec<_> = kind.unique.iter().map(|name| text(get(parameters, name))).collect::<Option<_>>()?;
    let place = if *kind == kinds::ROLE { &Place { region: String::new(), ..place.clone() } } else { place };
    (!names.is_empty()).then(|| place.identity(format!("{}/{}", kind.name, names.join("/"))))
}

impl Made {
    pub fn new(node: &Node, place: &Place, kind: &Kind, parameters: Values) -> Made {
        let token = format!("{:032x}", rand::random::<u128>());
        Made {
            identity: identity(place, kind, &parameters).unwrap_or_else(|| place.identity(&token)),
            place: place.clone(),
            kind: kind.name.into(),
            slot: node.slot(),
            token,
            asked_at: Timestamp::now(),
            id: None,
            is_seen: false,
            is_resent: false,
            is_taken_over: false,
            parameters,
            tags: Tags::new(),
        }
    }

    pub fn taken_over(self, id: String) -> Made {
        Made { id: Some(id), is_seen: true, is_taken_over: true, ..self }
    }

    pub fn on_record(node: &Node, kind: &Kind) -> Option<Made> {
        Held::by(node.this()).find_map(|(_, held)| match held {
            Held::Made(made) if made.kind == kind.name && made.slot == node.slot() => Some(made),
            _ => None,
        })
    }

    /// What the step's node or relationship has made of this kind. It needs AWS only if there is such a thing.
    pub async fn of(node: &Node, kind: &Kind) -> Result<Option<Made>> {
        if Made::on_record(node, kind).is_some() {
            // Connecting lets go of what is in an account that the user has left.
            return node.cloud().await.map(|_| Made::on_record(node, kind));
        }
        let id = if *kind == kinds::PEERING { peering::stored_id(node) } else { text(&node.stored(ID)) };
        let Some(id) = id.filter(|_| node.is_imported() && !node.is_external()) else { return Ok(None) };
        let names = without_blanks(fields(&json!({kind.id: id, "clusterName": node.stored("cluster_name")})));
        Ok(Some(Made::new(node, &node.cloud().await?.place, kind, names).taken_over(id)))
    }

    pub fn description(&self, kind: &Kind) -> String {
        let name = self.id.clone().or_else(|| text(get(&self.parameters, kind.id)));
        format!("{} {}", kind.noun, name.unwrap_or_default()).trim_end().into()
    }

    /// `resource` is as AWS describes it, or null.
    pub fn record(&self, kind: &Kind, resource: &Value) -> Resource {
        let mut within = mentioned(&self.parameters.clone().into());
        within.extend(identity(
            &self.place,
            &kinds::CLUSTER,
            &fields(&json!({"name": get(&self.parameters, "clusterName")})),
        ));
        let mut also_known_as = mentioned(&json!([self.id, resource["AllocationId"], tags::arn(resource)]));
        also_known_as.extend(resource["endpoint"].as_str().map(server_identity));
        let holds_data = kind.holds_data || keys::is_only_in_reply(kind, &self.parameters);
        Resource { within, also_known_as, holds_data, ..Held::Made(self.clone()).described(self.description(kind)) }
    }
}
