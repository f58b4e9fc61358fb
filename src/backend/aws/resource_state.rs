//! The record of a resource: how it is named, found among an instance's claims, and told to the engine.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::context::{AwsContext, ID};
use super::kinds::{self, Kind};
use super::state::{AccountRegion, ClaimState, ResourceState, mentioned};
use super::tags::{self, Tags};
use super::{groups, keys, peering};
use crate::client::kubernetes::server_identity;
use crate::sdk::Result;
use crate::sdk::claims::Description;
use crate::sdk::json::{fields, get, omit, text, without_blanks};
use crate::state::Identity;
use crate::topology::Values;

/// The identity that a resource with these parameters has, whoever makes it.
pub fn identity(location: &AccountRegion, kind: &Kind, parameters: &Values) -> Option<Identity> {
    if kind.unique.is_empty() {
        return None;
    }
    let names: Vec<_> = kind.unique.iter().map(|name| text(get(parameters, name))).collect::<Option<_>>()?;
    let mut location = location.clone();
    // A role belongs to the whole account.
    if *kind == kinds::ROLE {
        location.region.clear();
    }
    Some(location.identity(format!("{}/{}", kind.name, names.join("/"))))
}

impl ResourceState {
    pub fn new(aws: &AwsContext, location: &AccountRegion, kind: &Kind, parameters: Values) -> ResourceState {
        let token = hex::encode(rand::random::<[u8; 16]>());
        ResourceState {
            identity: identity(location, kind, &parameters).unwrap_or_else(|| location.identity(&token)),
            location: location.clone(),
            kind: kind.name.into(),
            target_id: aws.target_id(),
            token,
            asked_at: Timestamp::now(),
            id: None,
            is_seen: false,
            is_resent: false,
            is_adopted: false,
            parameters,
            tags: Tags::new(),
            accepted: None,
            sending: Values::new(),
        }
    }

    pub fn adopted(self, id: String) -> ResourceState {
        ResourceState { id: Some(id), is_seen: true, is_adopted: true, ..self }
    }

    pub fn on_record(aws: &AwsContext, kind: &Kind) -> Result<Option<ResourceState>> {
        Ok(aws.claims().all()?.into_iter().find_map(|claimed| match claimed.state {
            ClaimState::Resource(state) if state.kind == kind.name && state.target_id == aws.target_id() => Some(state),
            _ => None,
        }))
    }

    /// What the step's node or relationship has made of this kind. It needs AWS only if there is such a thing.
    pub async fn of(aws: &AwsContext, kind: &Kind) -> Result<Option<ResourceState>> {
        if ResourceState::on_record(aws, kind)?.is_some() {
            // Connecting lets go of what is in an account that the user has left.
            aws.cloud().await?;
            return ResourceState::on_record(aws, kind);
        }
        if !aws.is_imported() || aws.is_external() {
            return Ok(None);
        }
        let id = if *kind == kinds::PEERING { peering::stored_id(aws) } else { text(&aws.stored(ID)) };
        let Some(id) = id else { return Ok(None) };
        let names = without_blanks(fields(&json!({kind.id: id, "clusterName": aws.stored("cluster_name")})));
        Ok(Some(ResourceState::new(aws, &aws.cloud().await?.location, kind, names).adopted(id)))
    }

    /// For people, as `VPC vpc-0a1b2c3d`.
    pub fn name(&self, kind: &Kind) -> String {
        let id = self.id.clone().or_else(|| text(get(&self.parameters, kind.id)));
        format!("{} {}", kind.noun, id.unwrap_or_default()).trim_end().into()
    }

    /// Claims the resource durably, before a request that makes or changes it. `resource` is as for `amend`.
    pub async fn record(&self, aws: &AwsContext, kind: &Kind, resource: &Value) -> Result<()> {
        let description = self.description(kind, resource);
        aws.claims().record(&self.identity, &ClaimState::Resource(self.clone()), description).await
    }

    /// Updates the claim. `resource` is as AWS describes it, or null.
    pub fn amend(&self, aws: &AwsContext, kind: &Kind, resource: &Value) -> Result<()> {
        aws.claims().amend(&self.identity, &ClaimState::Resource(self.clone()), self.description(kind, resource))
    }

    fn description(&self, kind: &Kind, resource: &Value) -> Description {
        let changeable = groups::MEMBERSHIPS.iter().filter(|one| one.kind == kind).map(|one| one.parameter);
        let mut within = mentioned(&omit(self.parameters.clone(), &Vec::from_iter(changeable)).into());
        let cluster = fields(&json!({"name": get(&self.parameters, "clusterName")}));
        within.extend(identity(&self.location, &kinds::CLUSTER, &cluster));
        let mut also_known_as = mentioned(&json!([self.id, resource["AllocationId"], tags::arn(resource)]));
        also_known_as.extend(resource["endpoint"].as_str().map(server_identity));
        let holds_data = kind.holds_data || keys::is_only_in_reply(kind, &self.parameters);
        Description { name: self.name(kind), holds_data, within, also_known_as }
    }
}
