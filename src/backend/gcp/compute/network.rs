//! Networks, subnetworks, peerings, routes, firewalls and addresses.

use async_trait::async_trait;
use serde_json::{Value, json};

use super::{COMPUTE, global, regional};
use crate::backend::gcp::api::{Api, Link, Request, RequestId, Result};
use crate::backend::gcp::resource::Shape::{AsIs, Text, Texts};
use crate::backend::gcp::resource::{ANY, Kind, Naming, Protocol, Update, Wanted, held};
use crate::backend::gcp::step::{Step, is_a, stored, targets};
use crate::backend::gcp::values::{entries, items, normalized, overlay, pruned, text, texts};
use crate::engine::{self, Failure};
use crate::state::Digest;

pub const NETWORK: Kind = Kind {
    label: "network",
    collection: |step| global(step, "networks"),
    naming: Naming::Normalized,
    fields: &[("autoCreateSubnetworks", "auto_subnets", AsIs)],
    publish: name_as_resource_id,
    updates: &[(&["routingConfig", "mtu"], Update::Merge)],
    ..COMPUTE
};

pub const SUBNETWORK: Kind = Kind {
    label: "subnetwork",
    collection: |step| regional(step, "subnetworks"),
    naming: Naming::Normalized,
    fields: &[("ipCidrRange", "subnet", Text)],
    complete: |step, _, body| {
        let container = targets(step.this(), "contained_in_network").into_iter();
        let container = container.map(|network| stored(&network, "selfLink")).find(Value::is_string);
        body["network"] = container.map_or_else(|| network_of(step), Ok)?;
        Ok(())
    },
    publish: name_as_resource_id,
    ..COMPUTE
};

pub const PEERING: Kind = Kind {
    label: "peering",
    collection: |step| Ok(network_link(step, "network")?.join(&["peerings"])),
    naming: Naming::Normalized,
    complete: |step, link, body| {
        // Google refuses a peering that exchanges no routes, so `autoCreateRoutes: false` is its to explain.
        let exchanges = step.inputs["autoCreateRoutes"] != false;
        let peer = network_link(step, "peerNetwork")?.to_string();
        *body = json!({"name": link.name(), "network": peer, "exchangeSubnetRoutes": exchanges});
        Ok(())
    },
    publish: name_as_resource_id,
    protocol: &Peering,
    ..COMPUTE
};

pub const ROUTE: Kind = Kind {
    label: "route",
    collection: |step| global(step, "routes"),
    naming: Naming::Normalized,
    fields: &[("destRange", "dest_range", Text), ("priority", "priority", AsIs), ("tags", "tags", Texts)],
    complete: |step, _, body| {
        body["network"] = network_of(step)?;
        match (step.input("next_hop"), step.related("compute#instance").first()) {
            (Some(address), _) => body["nextHopIp"] = address.into(),
            (None, Some(instance)) => body["nextHopInstance"] = instance["selfLink"].clone(),
            _ if entries(body).any(|(field, _)| field.starts_with("nextHop")) => {}
            _ => body["nextHopGateway"] = "global/gateways/default-internet-gateway".into(),
        }
        Ok(())
    },
    ..COMPUTE
};

pub const FIREWALL: Kind = Kind {
    label: "firewall rule",
    collection: |step| global(step, "firewalls"),
    naming: Naming::Normalized,
    fields: &[("targetTags", "target_tags", Texts)],
    complete: |step, _, body| add_rule(step, &step.inputs, body),
    publish: name_as_resource_id,
    updates: &[(ANY, Update::Merge)],
    admits: |field, _, _| !matches!(field, "network" | "direction"),
    ..COMPUTE
};

/// Google has no such thing. It is a firewall rule for each of `rules`, aimed at one tag.
pub const SECURITY_GROUP: Kind = Kind {
    several: Some(rules_of_group),
    publish: |step, _, found| {
        *found = json!({"name": group_tag(step)});
        Ok(())
    },
    label: "security group rule",
    ..FIREWALL
};

pub const ADDRESS: Kind = Kind {
    label: "address",
    collection: |step| (if is_a(step.this().types(), "Address") { regional } else { global })(step, "addresses"),
    ..COMPUTE
};

fn name_as_resource_id(_: &Step, link: &Link, found: &mut Value) -> engine::Result<()> {
    found["resource_id"] = link.name().into();
    Ok(())
}

/// `{network, subnetwork}`: those that the node is related to, or else the configured network.
pub fn placement(step: &Step) -> engine::Result<Value> {
    let only = |kind: &str| match &step.related(&format!("compute#{kind}"))[..] {
        [_, _, ..] => Err(Failure::Fatal(format!("the node is related to more than one {kind}"))),
        found => Ok(found.first().cloned()),
    };
    if let Some(subnetwork) = only("subnetwork")? {
        return Ok(json!({"network": subnetwork["network"], "subnetwork": subnetwork["selfLink"]}));
    }
    let network = match (only("network")?, step.config.network.as_str()) {
        (Some(network), _) => text(&network["selfLink"]),
        (None, "default") => "global/networks/default".into(),
        (None, path) if path.contains('/') => path.into(),
        (None, name) => global(step, "networks")?.join(&[name]).to_string(),
    };
    Ok(json!({"network": network}))
}

pub fn network_of(step: &Step) -> engine::Result<Value> {
    Ok(placement(step)?["network"].take())
}

fn network_link(step: &Step, input: &str) -> engine::Result<Link> {
    let (networks, name) = (global(step, "networks")?, step.required(input)?);
    Ok(Link::of_reference(&name, networks.project()).unwrap_or_else(|| networks.join(&[&name])))
}

/// `rule` has `allowed`, from protocols to ports, and `sources`.
fn add_rule(step: &Step, rule: &Value, body: &mut Value) -> engine::Result<()> {
    if !rule["allowed"].is_object() && !items(&rule["allowed"]).is_empty() {
        return Err(Failure::Fatal("`allowed` must map protocols to ports, as in `{tcp: [22, 80]}`".into()));
    }
    let allow = |(protocol, ports)| pruned(&json!({"IPProtocol": protocol, "ports": texts(ports)}));
    let allowed: Vec<_> = entries(&rule["allowed"]).map(allow).collect();
    let is_range = |source: &String| source.starts_with(|c: char| c.is_ascii_digit()) || source.contains(':');
    let (ranges, tags): (Vec<_>, Vec<_>) = texts(&rule["sources"]).into_iter().partition(is_range);
    let fields = json!({"network": network_of(step)?, "allowed": allowed, "sourceRanges": ranges, "sourceTags": tags});
    overlay(body, &pruned(&fields));
    Ok(())
}

fn group_tag(step: &Step) -> String {
    format!("ctx-sg-{}", step.input("name").unwrap_or_else(|| normalized(step.this().id().as_str())))
}

fn rules_of_group(step: &Step) -> engine::Result<Vec<Wanted>> {
    let (firewalls, tag) = (global(step, "firewalls")?, group_tag(step));
    let mut wanted = Vec::<Wanted>::new();
    for rule in items(&step.inputs["rules"]) {
        let long = format!("{tag}-from-{}-to-{}", text(&rule["sources"]), text(&rule["allowed"]));
        let mut name = normalized(&long);
        // Rules may differ only in what a name has no room or no letters for.
        if wanted.iter().any(|other| other.link.name() == name) {
            name = normalized(&format!("{long}-{:.6}", Digest::of(long.as_bytes())));
        }
        let description = "Cloudify generated security group rule";
        let mut body = json!({"name": name, "description": description, "targetTags": [normalized(&tag)]});
        add_rule(step, rule, &mut body)?;
        wanted.push(Wanted { link: firewalls.join(&[&name]), body });
    }
    Ok(wanted)
}

pub async fn read_rules(step: &Step) -> Result {
    let mut rules = Vec::new();
    for held in held(step, &SECURITY_GROUP)? {
        rules.push(step.google().get(&held.link).await?);
    }
    Ok(step.this().set_runtime_property("rules", rules)?)
}

/// A peering is an entry in its network.
struct Peering;

impl Peering {
    /// Google runs one peering operation at a time on both of the networks.
    async fn change(step: &Step, request: Request) -> Result {
        let _turn = step.turn(&Link::new(Api::Compute, &["peerings"])).await;
        step.google().perform(request).await.map(drop)
    }
}

#[async_trait]
impl Protocol for Peering {
    async fn read(&self, step: &Step, link: &Link) -> Result<Option<Value>> {
        let network = step.google().find(&link.up(2)).await?.unwrap_or_default();
        Ok(items(&network["peerings"]).iter().find(|peering| peering["name"] == link.name()).cloned())
    }

    async fn insert(&self, step: &Step, wanted: &Wanted, id: &RequestId) -> Result {
        let request = Request::verb(&wanted.link.up(2), "addPeering").body(json!({"networkPeering": wanted.body}));
        Peering::change(step, request.id(id)).await
    }

    async fn delete(&self, step: &Step, link: &Link) -> Result {
        if self.read(step, link).await?.is_none() {
            return Ok(());
        }
        Peering::change(step, Request::verb(&link.up(2), "removePeering").body(json!({"name": link.name()}))).await
    }
}
