//! The legacy relationship from a route table to another VPC: a peering connection, with routes both ways.

use serde_json::{Value, json};

use super::context::{AwsContext, ID};
use super::kinds::{self, PEERING};
use super::links::{self, Link};
use super::resource::{self, Wanted};
use super::{associations, legacy};
use crate::client::aws::Service;
use crate::sdk::json::{fields, get, items, text, without_blanks};
use crate::sdk::{Error, Result};

const PROPERTY: &str = "vpc_peering_connections";
const OUTWARD: &str = "peering routes";
const BACK: &str = "return routes";

/// This relationship's entry in the route table's runtime properties.
fn entry(aws: &AwsContext) -> Option<Value> {
    let peer = get(&aws.target().ok()?.runtime_properties(), ID).clone();
    items(&aws.stored(PROPERTY)).iter().find(|entry| entry["vpc_peer_id"] == peer).cloned()
}

pub fn stored_id(aws: &AwsContext) -> Option<String> {
    text(&entry(aws)?["vpc_peering_connection_id"])
}

/// Replaces the entry at both ends.
fn publish(aws: &AwsContext, new: Option<Value>) -> Result<()> {
    let old = entry(aws);
    for instance in [aws.this(), aws.target()?] {
        instance.update_runtime_properties(|stored| {
            let others = items(get(stored, PROPERTY)).iter().filter(|entry| Some(*entry) != old.as_ref());
            let entries = others.cloned().chain(new.clone()).collect();
            stored.insert(PROPERTY.into(), entries);
        })?;
    }
    Ok(())
}

pub async fn request(aws: &AwsContext) -> Result<()> {
    let (vpc, peer) = (aws.attribute(aws.this(), "vpc_id")?, aws.id_of(aws.target()?)?);
    let parameters = json!({"VpcId": vpc, "PeerVpcId": peer, "PeerOwnerId": aws.inputs["target_account_id"]});
    let wanted = Wanted { kind: &PEERING, parameters: without_blanks(fields(&parameters)), tags: Default::default() };
    let id = PEERING.id_in(&resource::create(aws, &wanted).await?);
    let entry =
        json!({"vpc_peering_connection_id": id, "vpc_id": vpc, "vpc_peer_id": peer, "routes": aws.inputs["routes"]});
    links::converge(aws, OUTWARD, outward(aws, &entry)?).await?;
    publish(aws, Some(entry))?;
    legacy::publish_routes(aws, &[])
}

fn outward(aws: &AwsContext, entry: &Value) -> Result<Vec<Link>> {
    let route = |route: &Value| {
        let mut route = fields(route);
        route.insert("vpc_peering_connection_id".into(), entry["vpc_peering_connection_id"].clone());
        legacy::route(aws, route)
    };
    items(&entry["routes"]).iter().map(route).collect()
}

/// A route to the source's VPC in each route table of the peer.
async fn back(aws: &AwsContext, peer: &AwsContext, entry: &Value) -> Result<Vec<Link>> {
    let id = |name: &str| text(&entry[name]).unwrap_or_default();
    let vpc = resource::require(aws, &kinds::VPC, &id("vpc_id"), &Default::default()).await?;
    let tables = resource::search(peer.cloud().await?, &kinds::ROUTE_TABLE, "vpc-id", &id("vpc_peer_id")).await?;
    let route = |table: &Value| {
        let (table, connection) = (&table["RouteTableId"], id("vpc_peering_connection_id"));
        let route = json!({"RouteTableId": table, "DestinationCidrBlock": vpc["CidrBlock"], "VpcPeeringConnectionId": connection});
        Link::new(&associations::ROUTE, route)
    };
    Ok(tables.iter().map(route).collect())
}

pub async fn accept(aws: &AwsContext) -> Result<()> {
    let gone = || Error::fatal("the peering connection to accept does not exist");
    let (entry, found) = entry(aws).zip(resource::find(aws, &PEERING).await?).ok_or_else(gone)?;
    let peer = aws.acting_as_target()?;
    if PEERING.state(&found) == "pending-acceptance" {
        let request = Service::Ec2.request("AcceptVpcPeeringConnection", json!({PEERING.id: found[PEERING.id]}));
        peer.cloud().await?.change(&request, &[]).await?;
    }
    links::converge(&peer, BACK, back(aws, &peer, &entry).await?).await.map(drop)
}

pub async fn delete(aws: &AwsContext) -> Result<()> {
    let peer = aws.acting_as_target()?;
    let mut unrecorded_back = Vec::new();
    let mut unrecorded_outward = Vec::new();
    if aws.is_imported()
        && let Some(entry) = entry(aws)
    {
        unrecorded_back = back(aws, &peer, &entry).await?;
        unrecorded_outward = outward(aws, &entry)?;
    }
    links::dissolve(&peer, BACK, unrecorded_back).await?;
    links::dissolve(aws, OUTWARD, unrecorded_outward).await?;
    resource::delete(aws, &PEERING).await?;
    publish(aws, None)?;
    legacy::publish_routes(aws, &[])
}
