//! Networks, subnetworks, peerings, routes, firewalls and addresses.

use std::net::Ipv4Addr;

use async_trait::async_trait;
use serde_json::{Value, json};

use super::storage::SET_LABELS;
use super::{COMPUTE, global, regional};
use crate::backend::gcp::api::{Api, ApiResult, Request, RequestId, ResourcePath};
use crate::backend::gcp::context::{GcpContext, is_a, stored, targets};
use crate::backend::gcp::resource::Shape::{AsIs, Text, Texts};
use crate::backend::gcp::resource::{
    ANY, Kind, Naming, Proposal, Protocol, Update, Wanted, claimed, in_place, listing, replaced,
};
use crate::backend::gcp::values::{normalized, pruned, text, texts};
use crate::sdk::changes::Effect;
use crate::sdk::json::{entries, items, overlay};
use crate::sdk::{Error, Result};
use crate::state::Digest;

pub const NETWORK: Kind = Kind {
    label: "network",
    collection: |gcp| global(gcp, "networks"),
    naming: Naming::Normalized,
    fields: &[("autoCreateSubnetworks", "auto_subnets", AsIs)],
    publish: name_as_resource_id,
    changes: &[
        in_place(
            &["enableUlaInternalIpv6", "mtu", "networkFirewallPolicyEnforcementOrder", "routingConfig"],
            Update::MergeEach,
        ),
        in_place(
            &["autoCreateSubnetworks"],
            Update::Requests(|edit| vec![Request::verb(edit.path, "switchToCustomMode")]),
        ),
    ],
    judge: |proposal| {
        let field = proposal.field;
        let turns_custom = proposal.from[field] == true && proposal.to[field] == false;
        (field == "autoCreateSubnetworks" && !turns_custom).then_some(Effect::Replace)
    },
    ..COMPUTE
};

pub const SUBNETWORK: Kind = Kind {
    label: "subnetwork",
    collection: |gcp| regional(gcp, "subnetworks"),
    naming: Naming::Normalized,
    fields: &[("ipCidrRange", "subnet", Text)],
    complete: |gcp, _, body| {
        let container = targets(gcp.this(), "contained_in_network").into_iter();
        let container = container.map(|network| stored(&network, "selfLink")).find(Value::is_string);
        body["network"] = container.map_or_else(|| network_of(gcp), Ok)?;
        Ok(())
    },
    publish: name_as_resource_id,
    changes: &[
        in_place(&["ipCidrRange"], Update::verb("expandIpCidrRange", "ipCidrRange")),
        in_place(&["privateIpGoogleAccess"], Update::verb("setPrivateIpGoogleAccess", "privateIpGoogleAccess")),
        in_place(
            &[
                "allowSubnetCidrRoutesOverlap",
                "enableFlowLogs",
                "ipCollection",
                "logConfig",
                "privateIpv6GoogleAccess",
                "purpose",
                "role",
                "secondaryIpRanges",
            ],
            Update::MergeEach,
        ),
        in_place(&["ipv6AccessType", "stackType"], Update::Merge),
    ],
    judge: |Proposal { field, from, to, .. }| {
        (*field == "ipCidrRange" && !covers(&to[field], &from[field])).then_some(Effect::Replace)
    },
    ..COMPUTE
};

pub const PEERING: Kind = Kind {
    label: "peering",
    collection: |gcp| Ok(network_path(gcp, "network")?.join(&["peerings"])),
    naming: Naming::Normalized,
    complete: |gcp, path, body| {
        // Google refuses a peering that exchanges no routes, so `autoCreateRoutes: false` is its to explain.
        let exchanges = gcp.inputs["autoCreateRoutes"] != false;
        let peer = network_path(gcp, "peerNetwork")?.to_string();
        *body = json!({"name": path.name(), "network": peer, "exchangeSubnetRoutes": exchanges});
        Ok(())
    },
    publish: name_as_resource_id,
    protocol: &Peering,
    ..COMPUTE
};

pub const ROUTE: Kind = Kind {
    label: "route",
    collection: |gcp| global(gcp, "routes"),
    naming: Naming::Normalized,
    fields: &[("destRange", "dest_range", Text), ("priority", "priority", AsIs), ("tags", "tags", Texts)],
    complete: |gcp, _, body| {
        body["network"] = network_of(gcp)?;
        match (gcp.input("next_hop"), gcp.related("compute#instance").first()) {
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
    collection: |gcp| global(gcp, "firewalls"),
    naming: Naming::Normalized,
    fields: &[("targetTags", "target_tags", Texts)],
    complete: |gcp, _, body| add_rule(gcp, &gcp.inputs, body),
    publish: name_as_resource_id,
    changes: &[replaced(&["direction", "network", "params"]), in_place(ANY, Update::Merge)],
    judge: |Proposal { field, from, to, .. }| {
        let changes_action = from["denied"].is_null() != to["denied"].is_null();
        (changes_action && ["allowed", "denied"].contains(field)).then_some(Effect::Replace)
    },
    ..COMPUTE
};

/// Google has no such thing. It is a firewall rule for each of `rules`, aimed at one tag.
pub const SECURITY_GROUP: Kind = Kind {
    several: Some(rules_of_group),
    publish: |gcp, _, found| {
        *found = json!({"name": group_tag(gcp)});
        Ok(())
    },
    label: "security group rule",
    ..FIREWALL
};

pub const ADDRESS: Kind = Kind {
    label: "address",
    collection: |gcp| (if is_a(gcp.this().types(), "Address") { regional } else { global })(gcp, "addresses"),
    holds_data: true,
    changes: &[
        SET_LABELS,
        replaced(&[
            "address",
            "addressType",
            "description",
            "ipVersion",
            "network",
            "networkTier",
            "prefixLength",
            "purpose",
            "subnetwork",
        ]),
    ],
    ..COMPUTE
};

/// Whether the range of IPv4 addresses `outer` has all of `inner`.
fn covers(outer: &Value, inner: &Value) -> bool {
    let parse = |range: &Value| {
        let (start, length) = range.as_str()?.split_once('/')?;
        Some((start.parse::<Ipv4Addr>().ok()?.to_bits(), length.parse::<u32>().ok()?))
    };
    parse(outer).zip(parse(inner)).is_some_and(|((outer, length), (inner, inner_length))| {
        length <= inner_length && (outer ^ inner).leading_zeros() >= length
    })
}

fn name_as_resource_id(_: &GcpContext, path: &ResourcePath, found: &mut Value) -> Result<()> {
    found["resource_id"] = path.name().into();
    Ok(())
}

/// `{network, subnetwork}`: those that the node is related to, or else the configured network.
pub fn placement(gcp: &GcpContext) -> Result<Value> {
    let only = |kind: &str| match &gcp.related(&format!("compute#{kind}"))[..] {
        [_, _, ..] => Err(Error::fatal(format!("the node is related to more than one {kind}"))),
        found => Ok(found.first().cloned()),
    };
    if let Some(subnetwork) = only("subnetwork")? {
        return Ok(json!({"network": subnetwork["network"], "subnetwork": subnetwork["selfLink"]}));
    }
    let network = match (only("network")?, gcp.config.network.as_str()) {
        (Some(network), _) => text(&network["selfLink"]),
        (None, "default") => "global/networks/default".into(),
        (None, path) if path.contains('/') => path.into(),
        (None, name) => global(gcp, "networks")?.join(&[name]).to_string(),
    };
    Ok(json!({"network": network}))
}

pub fn network_of(gcp: &GcpContext) -> Result<Value> {
    Ok(placement(gcp)?["network"].take())
}

fn network_path(gcp: &GcpContext, input: &str) -> Result<ResourcePath> {
    let (networks, name) = (global(gcp, "networks")?, gcp.required(input)?);
    Ok(ResourcePath::of_reference(&name, networks.project()).unwrap_or_else(|| networks.join(&[&name])))
}

/// `rule` has `allowed`, from protocols to ports, and `sources`.
fn add_rule(gcp: &GcpContext, rule: &Value, body: &mut Value) -> Result<()> {
    if !rule["allowed"].is_object() && !items(&rule["allowed"]).is_empty() {
        return Err(Error::fatal("`allowed` must map protocols to ports, as in `{tcp: [22, 80]}`"));
    }
    let allow = |(protocol, ports)| pruned(&json!({"IPProtocol": protocol, "ports": texts(ports)}));
    let allowed: Vec<_> = entries(&rule["allowed"]).map(allow).collect();
    let is_range = |source: &String| source.starts_with(|c: char| c.is_ascii_digit()) || source.contains(':');
    let (ranges, tags): (Vec<_>, Vec<_>) = texts(&rule["sources"]).into_iter().partition(is_range);
    let fields = json!({"network": network_of(gcp)?, "allowed": allowed, "sourceRanges": ranges, "sourceTags": tags});
    overlay(body, &pruned(&fields));
    Ok(())
}

fn group_tag(gcp: &GcpContext) -> String {
    format!("ctx-sg-{}", gcp.input("name").unwrap_or_else(|| normalized(gcp.this().id().as_str())))
}

fn rules_of_group(gcp: &GcpContext) -> Result<Vec<Wanted>> {
    let (firewalls, tag) = (global(gcp, "firewalls")?, group_tag(gcp));
    let mut wanted = Vec::<Wanted>::new();
    for rule in items(&gcp.inputs["rules"]) {
        let long = format!("{tag}-from-{}-to-{}", text(&rule["sources"]), text(&rule["allowed"]));
        let mut name = normalized(&long);
        // Rules may differ only in what a name has no room or no letters for.
        if wanted.iter().any(|other| other.path.name() == name) {
            name = normalized(&format!("{long}-{:.6}", Digest::of(long.as_bytes())));
        }
        let description = "Cloudify generated security group rule";
        let mut body = json!({"name": name, "description": description, "targetTags": [normalized(&tag)]});
        add_rule(gcp, rule, &mut body)?;
        wanted.push(Wanted { path: firewalls.join(&[&name]), body });
    }
    Ok(wanted)
}

pub async fn read_rules(gcp: &GcpContext) -> Result<()> {
    let mut rules = Vec::new();
    for state in claimed(gcp, &SECURITY_GROUP)? {
        rules.push(gcp.google().get(&state.path).await?);
    }
    Ok(gcp.this().set_runtime_property("rules", rules)?)
}

/// A peering is an entry in its network.
struct Peering;

impl Peering {
    fn among(network: Option<Value>, path: &ResourcePath) -> Option<Value> {
        items(&network?["peerings"]).iter().find(|peering| peering["name"] == path.name()).cloned()
    }

    /// Google runs one peering operation at a time on both of the networks.
    async fn change(gcp: &GcpContext, request: Request) -> ApiResult<()> {
        let _guard = gcp.lock(&ResourcePath::new(Api::Compute, &["peerings"])).await?;
        gcp.perform(request).await
    }
}

#[async_trait]
impl Protocol for Peering {
    async fn read(&self, gcp: &GcpContext, path: &ResourcePath) -> ApiResult<Option<Value>> {
        Ok(Peering::among(gcp.google().find(&path.up(2)).await?, path))
    }

    async fn look(&self, gcp: &GcpContext, path: &ResourcePath) -> ApiResult<Option<Value>> {
        match Peering::among(listing::look_up(gcp, &path.up(2)).await?, path) {
            None => self.read(gcp, path).await,
            found => Ok(found),
        }
    }

    async fn insert(&self, gcp: &GcpContext, wanted: &Wanted, id: &RequestId) -> ApiResult<()> {
        let request = Request::verb(&wanted.path.up(2), "addPeering").body(json!({"networkPeering": wanted.body}));
        Peering::change(gcp, request.id(id)).await
    }

    async fn delete(&self, gcp: &GcpContext, path: &ResourcePath) -> ApiResult<()> {
        if self.read(gcp, path).await?.is_none() {
            return Ok(());
        }
        Peering::change(gcp, Request::verb(&path.up(2), "removePeering").body(json!({"name": path.name()}))).await
    }
}
