//! The kinds of link between resources. A new one is a row here; `links` makes and undoes them all.

use std::net::IpAddr;

use serde_json::{Value, json};

use super::kinds::{self, Kind};
use super::values::{get, list, pick, text};
use crate::client::aws::Request;
use crate::topology::Values;

pub struct Joint {
    pub noun: &'static str,
    pub make: &'static str,
    pub undo: &'static str,
    /// The parameters of `make` that `undo` takes too.
    undo_with: &'static [&'static str],
    /// If the link has an id, which is then all that `undo` takes: its field in the reply to `make`, and in the list.
    pub id: Option<(&'static str, &'static str)>,
    /// The kind that lists these links, and the parameter that names the resource to ask about.
    owner: (&'static Kind, &'static str),
    /// Where the links are in the reply.
    list: &'static str,
    /// Whether a listed link is the one with these parameters.
    is_same: fn(&Value, &Values) -> bool,
    /// The field that reads `attached` once the link is usable, if making and undoing it take time.
    pub state: Option<&'static str>,
    /// The parameters that name what cannot be deleted while the link is there.
    pub pins: &'static [&'static str],
}

const PLAIN: Joint = Joint {
    noun: "",
    make: "",
    undo: "",
    undo_with: &[],
    id: None,
    owner: (&kinds::VPC, ""),
    list: "",
    is_same: |_, _| false,
    state: None,
    pins: &[],
};
const DESTINATIONS: [&str; 3] = ["DestinationCidrBlock", "DestinationIpv6CidrBlock", "DestinationPrefixListId"];

pub const GATEWAY: Joint = Joint {
    noun: "gateway attachment",
    make: "AttachInternetGateway",
    undo: "DetachInternetGateway",
    undo_with: &["InternetGatewayId", "VpcId"],
    owner: (&kinds::GATEWAY, "InternetGatewayId"),
    list: "/InternetGateways/0/Attachments",
    is_same: |found, asked| agree(found, asked, &["VpcId"]),
    pins: &["VpcId"],
    ..PLAIN
};
pub const SUBNET: Joint = Joint {
    noun: "route table association",
    make: "AssociateRouteTable",
    undo: "DisassociateRouteTable",
    id: Some(("AssociationId", "RouteTableAssociationId")),
    owner: (&kinds::ROUTE_TABLE, "RouteTableId"),
    list: "/RouteTables/0/Associations",
    is_same: |found, asked| agree(found, asked, &["SubnetId"]),
    ..PLAIN
};
pub const ROUTE: Joint = Joint {
    noun: "route",
    make: "CreateRoute",
    undo: "DeleteRoute",
    undo_with: &["RouteTableId", DESTINATIONS[0], DESTINATIONS[1], DESTINATIONS[2]],
    owner: (&kinds::ROUTE_TABLE, "RouteTableId"),
    list: "/RouteTables/0/Routes",
    is_same: is_same_route,
    ..PLAIN
};
pub const INGRESS: Joint = Joint {
    noun: "ingress rule",
    make: "AuthorizeSecurityGroupIngress",
    undo: "RevokeSecurityGroupIngress",
    undo_with: &["GroupId", "IpPermissions"],
    owner: (&kinds::GROUP, "GroupId"),
    list: "/SecurityGroups/0/IpPermissions",
    is_same: has_rule,
    pins: &["IpPermissions"],
    ..PLAIN
};
pub const EGRESS: Joint = Joint {
    noun: "egress rule",
    make: "AuthorizeSecurityGroupEgress",
    undo: "RevokeSecurityGroupEgress",
    list: "/SecurityGroups/0/IpPermissionsEgress",
    ..INGRESS
};
pub const ADDRESS: Joint = Joint {
    noun: "address association",
    make: "AssociateAddress",
    undo: "DisassociateAddress",
    id: Some(("AssociationId", "AssociationId")),
    owner: (&kinds::ADDRESS, "AllocationId"),
    list: "/Addresses",
    is_same: |found, asked| agree(found, asked, &["InstanceId", "NetworkInterfaceId"]),
    ..PLAIN
};
pub const INTERFACE: Joint = Joint {
    noun: "interface attachment",
    make: "AttachNetworkInterface",
    undo: "DetachNetworkInterface",
    id: Some(("AttachmentId", "AttachmentId")),
    owner: (&kinds::INTERFACE, "NetworkInterfaceId"),
    list: "/NetworkInterfaces/0/Attachment",
    is_same: |found, asked| agree(found, asked, &["InstanceId"]) && found["Status"] != "detached",
    state: Some("Status"),
    ..PLAIN
};
pub const VOLUME: Joint = Joint {
    noun: "volume attachment",
    make: "AttachVolume",
    undo: "DetachVolume",
    undo_with: &["VolumeId", "InstanceId", "Device"],
    owner: (&kinds::VOLUME, "VolumeId"),
    list: "/Volumes/0/Attachments",
    is_same: |found, asked| agree(found, asked, &["InstanceId"]) && found["State"] != "detached",
    state: Some("State"),
    pins: &["VolumeId"],
    ..PLAIN
};
pub const POLICY: Joint = Joint {
    noun: "policy attachment",
    make: "AttachRolePolicy",
    undo: "DetachRolePolicy",
    undo_with: &["RoleName", "PolicyArn"],
    owner: (&kinds::ROLE, "RoleName"),
    list: "/AttachedPolicies",
    is_same: |found, asked| agree(found, asked, &["PolicyArn"]),
    ..PLAIN
};

pub const ALL: [&Joint; 9] = [&GATEWAY, &SUBNET, &ROUTE, &INGRESS, &EGRESS, &ADDRESS, &INTERFACE, &VOLUME, &POLICY];

impl Joint {
    /// The request whose reply lists the link, if it is there.
    pub fn listing(&self, parameters: &Values) -> Request {
        let (kind, name) = self.owner;
        match get(parameters, name) {
            role if *kind == kinds::ROLE => kind.service.request("ListAttachedRolePolicies", json!({name: role})),
            id => kind.service.request(kind.describe, json!({format!("{name}s"): [id]})),
        }
    }

    pub fn find<'a>(&self, listing: &'a Value, parameters: &Values) -> Option<&'a Value> {
        list(listing.pointer(self.list)?).iter().find(|found| (self.is_same)(found, parameters))
    }

    pub fn making(&self, parameters: &Values) -> Request {
        self.owner.0.service.request(self.make, parameters.clone())
    }

    pub fn undoing(&self, parameters: &Values, id: Option<&str>) -> Request {
        let mut parameters = pick(parameters, self.undo_with);
        parameters.extend(self.id.map(|(name, _)| (name.into(), id.into())));
        self.owner.0.service.request(self.undo, parameters)
    }
}

fn agree(found: &Value, asked: &Values, names: &[&str]) -> bool {
    names.iter().all(|name| asked.get(*name).is_none_or(|value| found[name] == *value))
}

/// AWS lists some targets under another name than the one that they were given by.
fn is_same_route(found: &Value, asked: &Values) -> bool {
    asked.iter().all(|(name, value)| match name.as_str() {
        "RouteTableId" | "DryRun" => true,
        name if DESTINATIONS.contains(&name) => network(&found[name]) == network(value),
        _ => found.as_object().is_some_and(|found| found.values().any(|listed| listed == value)),
    })
}

/// The lists of a permission that name its sources, with the fields that may identify one.
pub const SOURCES: [(&str, &[&str]); 4] = [
    ("IpRanges", &["CidrIp"]),
    ("Ipv6Ranges", &["CidrIpv6"]),
    ("PrefixListIds", &["PrefixListId"]),
    ("UserIdGroupPairs", &["GroupId", "GroupName"]),
];

/// `asked` has one permission with one source, whereas AWS lists all the sources of a port range together.
fn has_rule(found: &Value, asked: &Values) -> bool {
    let asked = &get(asked, "IpPermissions")[0];
    let traffic = |rule: &Value| {
        let port = |name| text(&rule[name]).filter(|port| port != "-1");
        let protocol = text(&rule["IpProtocol"]).unwrap_or_default().to_lowercase();
        match protocol.as_str() {
            "tcp" | "6" => ("tcp".to_owned(), port("FromPort"), port("ToPort")),
            "udp" | "17" => ("udp".into(), port("FromPort"), port("ToPort")),
            "icmp" | "1" => ("icmp".into(), port("FromPort"), port("ToPort")),
            "icmpv6" | "58" => ("icmpv6".into(), port("FromPort"), port("ToPort")),
            "all" => ("-1".into(), None, None),
            _ => (protocol, None, None),
        }
    };
    let has_source = |(sources, names): &(&str, &[&str])| {
        let mut given = names.iter().filter_map(|name| Some((name, network(&asked[sources][0][name])?)));
        given.any(|(name, source)| {
            list(&found[sources]).iter().any(|listed| network(&listed[name]) == Some(source.clone()))
        })
    };
    traffic(found) == traffic(asked) && SOURCES.iter().any(has_source)
}

/// Text that is the same for all spellings of a CIDR block, since AWS clears the host bits. Other text stays.
fn network(value: &Value) -> Option<String> {
    let text = text(value)?;
    let masked = text.split_once('/').and_then(|(address, length)| {
        let (bits, width) = match address.parse().ok()? {
            IpAddr::V4(address) => (address.to_bits().into(), 32_u32),
            IpAddr::V6(address) => (address.to_bits(), 128),
        };
        let host_bits = width.checked_sub(length.parse().ok()?)?;
        Some(format!("{}/{length}", bits.checked_shr(host_bits).unwrap_or_default()))
    });
    Some(masked.unwrap_or(text))
}
