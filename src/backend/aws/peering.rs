//! The legacy relationship from a route table to another VPC: a peering connection, with routes both ways.

use serde_json::{Value, json};

use super::kinds::{self, PEERING};
use super::links::{self, Link};
use super::node::{ID, Node};
use super::resource::{self, Wanted};
use super::values::{fields, get, list, text, without_blanks};
use super::{joints, legacy};
use crate::client::aws::Service;
use crate::engine::{Failure, Result};

const PROPERTY: &str = "vpc_peering_connections";
const OUTWARD: &str = "peering routes";
const BACK: &str = "return routes";

/// This relationship's entry in the route table's runtime properties.
fn entry(node: &Node) -> Option<Value> {
    let peer = get(&node.target().ok()?.runtime_properties(), ID).clone();
    list(&node.stored(PROPERTY)).iter().find(|entry| entry["vpc_peer_id"] == peer).cloned()
}

pub fn stored_id(node: &Node) -> Option<String> {
    text(&entry(node)?["vpc_peering_connection_id"])
}

/// Replaces the entry at both ends.
fn publish(node: &Node, new: Option<Value>) -> Result<()> {
    let old = entry(node);
    for instance in [node.this(), node.target()?] {
        instance.update_runtime_properties(|stored| {
            let others = list(get(stored, PROPERTY)).iter().filter(|entry| Some(*entry) != old.as_ref());
            let entries = others.cloned().chain(new.clone()).collect();
            stored.insert(PROPERTY.into(), entries);
        })?;
    }
    Ok(())
}

pub async fn request(node: &Node) -> Result<()> {
    let (vpc, peer) = (node.attribute(node.this(), "vpc_id")?, node.id_of(node.target()?)?);
    let parameters = json!({"VpcId": vpc, "PeerVpcId": peer, "PeerOwnerId": node.inputs["target_account_id"]});
    let wanted = Wanted { kind: &PEERING, parameters: without_blanks(fields(&parameters)), tags: Default::default() };
    let id = PEERING.id_in(&resource::create(node, &wanted).await?);
    let entry =
        json!({"vpc_peering_connection_id": id, "vpc_id": vpc, "vpc_peer_id": peer, "routes": node.inputs["routes"]});
    links::converge(node, OUTWARD, outward(node, &entry)?).await?;
    publish(node, Some(entry))?;
    legacy::publish_routes(node, &[])
}

fn outward(node: &Node, entry: &Value) -> Result<Vec<Link>> {
    let route = |route: &Value| {
        let mut route = fields(route);
        route.insert("vpc_peering_connection_id".into(), entry["vpc_peering_connection_id"].clone());
        legacy::route(node, route)
    };
    list(&entry["routes"]).iter().map(route).collect()
}

/// A route to the source's VPC in each route table of the peer.
async fn back(node: &Node, peer: &Node, entry: &Value) -> Result<Vec<Link>> {
    let id = |name: &str| text(&entry[name]).unwrap_or_default();
    let vpc = resource::require(node, &kinds::VPC, &id("vpc_id"), &Default::default()).await?;
    let tables = resource::search(peer.cloud().await?, &kinds::ROUTE_TABLE, "vpc-id", &id("vpc_peer_id")).await?;
    let route = |table: &Value| {
        let (table, connection) = (&table["RouteTableId"], id("vpc_peering_connection_id"));
        let route = json!({"RouteTableId": table, "DestinationCidrBlock": vpc["CidrBlock"], "VpcPeeringConnectionId": connection});
        Link::new(&joints::ROUTE, route)
    };
    Ok(tables.iter().map(route).collect())
}

pub async fn accept(node: &Node) -> Result<()> {
    let gone = || Failure::Fatal("the peering connection to accept does not exist".into());
    let (entry, found) = entry(node).zip(resource::find(node, &PEERING).await?).ok_or_else(gone)?;
    let peer = node.acting_as_target()?;
    if PEERING.state(&found) == "pending-acceptance" {
        let request = Service::Ec2.request("AcceptVpcPeeringConnection", json!({PEERING.id: found[PEERING.id]}));
        peer.cloud().await?.change(&request, &[]).await?;
    }
    links::converge(&peer, BACK, back(node, &peer, &entry).await?).await.map(drop)
}

pub async fn delete(node: &Node) -> Result<()> {
    let peer = node.acting_as_target()?;
    let (unrecorded_back, unrecorded_outward) = match entry(node).filter(|_| node.is_imported()) {
        Some(entry) => (back(node, &peer, &entry).await?, outward(node, &entry)?),
        None => Default::default(),
    };
    links::dissolve(&peer, BACK, unrecorded_back).await?;
    links::dissolve(node, OUTWARD, unrecorded_outward).await?;
    resource::delete(node, &PEERING).await?;
    publish(node, None)?;
    legacy::publish_routes(node, &[])
}
