//! Lets a security group be replaced while the VMs and interfaces that have it stay.

use serde_json::{Value, json};

use super::cloud::Cloud;
use super::context::AwsContext;
use super::kinds::{GROUP, INSTANCE, INTERFACE, Kind};
use super::resource;
use super::state::{ClaimState, ResourceState};
use crate::engine::{Level, NodeInstance};
use crate::sdk::json::{get, items, text};
use crate::sdk::{Error, Result};

/// How a kind's groups change in place.
pub struct Membership {
    pub kind: &'static Kind,
    /// Names the groups in a create.
    pub parameter: &'static str,
    /// Shows them in a description.
    field: &'static str,
    action: &'static str,
}

pub static MEMBERSHIPS: [Membership; 2] = [
    Membership {
        kind: &INSTANCE,
        parameter: "SecurityGroupIds",
        field: "SecurityGroups",
        action: "ModifyInstanceAttribute",
    },
    Membership { kind: &INTERFACE, parameter: "Groups", field: "Groups", action: "ModifyNetworkInterfaceAttribute" },
];

/// The default group of the VPC that `resource` is in.
pub async fn default_of(cloud: &Cloud, resource: &Value) -> Result<Value> {
    let vpc = text(&resource["VpcId"]).unwrap_or_default();
    let groups = resource::search(cloud, &GROUP, "vpc-id", &vpc).await?;
    let default = groups.into_iter().find(|group| group["GroupName"] == "default");
    default.ok_or_else(|| Error::fatal(format!("the VPC `{vpc}` has no default security group")))
}

/// A VM or an interface of the deployment that is on record as having a group.
struct Member {
    instance: NodeInstance,
    state: ResourceState,
    membership: &'static Membership,
}

fn members(aws: &AwsContext, group_id: &Value) -> Result<Vec<Member>> {
    let mut members = Vec::new();
    for instance in aws.context.instances() {
        for claimed in instance.claimed::<ClaimState>()? {
            if let ClaimState::Resource(state) = claimed.state
                && let Some(membership) = MEMBERSHIPS.iter().find(|membership| membership.kind.name == state.kind)
                && items(get(&state.parameters, membership.parameter)).contains(group_id)
            {
                members.push(Member { instance: instance.clone(), state, membership });
            }
        }
    }
    Ok(members)
}

/// Why the group cannot go, if it has a member to which this run would not give the new one.
fn member_left_behind(aws: &AwsContext, group_id: &Value) -> Result<Option<Error>> {
    let outside = members(aws, group_id)?.into_iter().find(|member| !member.instance.is_in_plan());
    Ok(outside.map(|Member { instance, .. }| {
        Error::fatal(format!("`{}` has this security group, but is outside the selection", instance.node()))
            .advise("run `ctl install` with both")
    }))
}

/// For a plan, if the node is a group that it replaces.
pub fn obstacle_to_replacing(aws: &AwsContext) -> Result<Option<Error>> {
    match ResourceState::on_record(aws, &GROUP)?.and_then(|group| group.id) {
        Some(id) if aws.this().is_about_to_be_replaced() => member_left_behind(aws, &id.into()),
        _ => Ok(None),
    }
}

/// Takes `group` from the deployment's VMs and interfaces. Each gets the new one when its own turn comes.
pub async fn release_members(aws: &AwsContext, group: &Value) -> Result<()> {
    let (cloud, id) = (aws.cloud().await?, &group["GroupId"]);
    if let Some(refusal) = member_left_behind(aws, id)? {
        aws.context.note_delete_refused()?;
        return Err(refusal);
    }
    for Member { state, membership: Membership { kind, field, action, .. }, .. } in members(aws, id)? {
        let Some(own_id) = &state.id else { continue };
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
