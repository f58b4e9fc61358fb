//! Lets a security group be replaced while the VMs and interfaces that have it stay.

use serde_json::{Value, json};

use super::cloud::Cloud;
use super::context::AwsContext;
use super::kinds::{GROUP, INSTANCE, INTERFACE, Kind};
use super::resource;
use super::state::ClaimState;
use crate::engine::Level;
use crate::sdk::json::{get, items, text};
use crate::sdk::{Error, Result};

/// The kinds whose groups change in place: the parameter that names them, the field that shows them, and the action.
pub const MEMBERS: [(&Kind, &str, &str, &str); 2] = [
    (&INSTANCE, "SecurityGroupIds", "SecurityGroups", "ModifyInstanceAttribute"),
    (&INTERFACE, "Groups", "Groups", "ModifyNetworkInterfaceAttribute"),
];

/// The default group of the VPC that `resource` is in.
pub async fn default_of(cloud: &Cloud, resource: &Value) -> Result<Value> {
    let vpc = text(&resource["VpcId"]).unwrap_or_default();
    let groups = resource::search(cloud, &GROUP, "vpc-id", &vpc).await?;
    let default = groups.into_iter().find(|group| group["GroupName"] == "default");
    default.ok_or_else(|| Error::fatal(format!("the VPC `{vpc}` has no default security group")))
}

/// Takes `group` from the deployment's VMs and interfaces. Each gets the new one when its own turn comes.
pub async fn release_members(aws: &AwsContext, group: &Value) -> Result<()> {
    let (cloud, id) = (aws.cloud().await?, &group["GroupId"]);
    for instance in aws.context.instances() {
        for claimed in instance.claimed::<ClaimState>()? {
            let ClaimState::Resource(state) = claimed.state else { continue };
            let Some((kind, parameter, field, action)) = MEMBERS.iter().find(|(kind, ..)| kind.name == state.kind)
            else {
                continue;
            };
            let Some(own_id) = state.id.as_ref().filter(|_| items(get(&state.parameters, parameter)).contains(id))
            else {
                continue;
            };
            // Two of its groups may be going at once.
            let _guard = aws.context.lock(state.identity.clone()).await?;
            let member = resource::describe(cloud, kind, own_id, &state.parameters).await?.unwrap_or_default();
            let mut groups: Vec<_> = items(&member[field]).iter().map(|one| one["GroupId"].clone()).collect();
            if !groups.contains(id) || kind.is_lost(&member) {
                continue;
            }
            groups.retain(|other| other != id);
            if groups.is_empty() {
                groups.push(stand_in(aws, group, &state.name(kind)).await?);
            }
            let mut request = kind.request(action, kind.id, own_id, &state.parameters);
            request.parameters.insert("Groups".into(), json!(groups));
            cloud.change(&request, &[]).await?;
        }
    }
    Ok(())
}

/// AWS allows nothing to be without a group. The default one serves, unless it would let the outside in.
async fn stand_in(aws: &AwsContext, group: &Value, member: &str) -> Result<Value> {
    let default = default_of(aws.cloud().await?, group).await?;
    let admits_addresses = |rule: &Value| {
        ["IpRanges", "Ipv6Ranges", "PrefixListIds"].iter().any(|ranges| !items(&rule[ranges]).is_empty())
    };
    if items(&default["IpPermissions"]).iter().any(admits_addresses) {
        aws.context.note_delete_refused()?;
        return Err(Error::fatal(format!(
            "{member} has no other security group, and the VPC's default one lets addresses in"
        ))
        .advise("put the edit back, give it a second group, and then make the edit"));
    }
    aws.context.log(Level::Warning, format!("{member} has the VPC's default security group until the new one is made"));
    Ok(default["GroupId"].clone())
}
