//! The ways in which AWS associates resources. A new one is a row here; `links` makes and undoes them all.

use ipnet::IpNet;
use serde_json::{Value, json};

use super::kinds::{self, Kind};
use crate::client::aws::Request;
use crate::sdk::json::{get, items, pick, text};
use crate::topology::Values;

/// One way to associate resources, such as by a route or an attachment. Each use of it is a `Link`.
pub struct Association {
    pub noun: &'static str,
    pub make: &'static str,
    pub undo: &'static str,
    /// The parameters of `make` that `undo` takes too.
    undo_with: &'static [&'static str],
    /// If the link has an id, which is then all that `undo` takes: its field in the reply to `make`, and in the list.
    pub id: Option<(&'static str, &'static str)>,
    /// The kind that lists these links, and the parameter that names the resource to ask about.
    listed_by: (&'static Kind, &'static str),
    /// Where the links are in the reply.
    list: &'static str,
    /// Whether a listed link is the one with these parameters.
    is_same: fn(&Value, &Values) -> bool,
    /// The field that reads `attached` once the link is usable, if making and undoing it take time.
    pub state: Option<&'static str>,
    /// The parameters that name what cannot be deleted while the link is there.
    pub pins: &'static [&'static str],
}

const PLAIN: Association = Association {
    noun: "",
    make: "",
    undo: "",
    undo_with: &[],
    id: None,
    listed_by: (&kinds::VPC, ""),
    list: "",
    is_same: |_, _| false,
    state: None,
    pins: &[],
};
const DESTINATIONS: [&str; 3] = ["DestinationCidrBlock", "DestinationIpv6CidrBlock", "DestinationPrefixListId"];

pub const GATEWAY: Association = Association {
    noun: "gateway attachment",
    make: "AttachInternetGateway",
    undo: "DetachInternetGateway",
    undo_with: &["InternetGatewayId", "VpcId"],
    listed_by: (&kinds::GATEWAY, "InternetGatewayId"),
    list: "/InternetGateways/0/Attachments",
    is_same: |found, asked| agree(found, asked, &["VpcId"]),
    pins: &["VpcId"],
    ..PLAIN
};
pub const SUBNET: Association = Association {
    noun: "route table association",
    make: "AssociateRouteTable",
    undo: "DisassociateRouteTable",
    id: Some(("AssociationId", "RouteTableAssociationId")),
    listed_by: (&kinds::ROUTE_TABLE, "RouteTableId"),
    list: "/RouteTables/0/Associations",
    is_same: |found, asked| agree(found, asked, &["SubnetId"]),
    ..PLAIN
};
pub const ROUTE: Association = Association {
    noun: "route",
    make: "CreateRoute",
    undo: "DeleteRoute",
    undo_with: &["RouteTableId", DESTINATIONS[0], DESTINATIONS[1], DESTINATIONS[2]],
    listed_by: (&kinds::ROUTE_TABLE, "RouteTableId"),
    list: "/RouteTables/0/Routes",
    is_same: is_same_route,
    ..PLAIN
};
pub const INGRESS: Association = Association {
    noun: "ingress rule",
    make: "AuthorizeSecurityGroupIngress",
    undo: "RevokeSecurityGroupIngress",
    undo_with: &["GroupId", "IpPermissions"],
    listed_by: (&kinds::GROUP, "GroupId"),
    list: "/SecurityGroups/0/IpPermissions",
    is_same: has_rule,
    pins: &["IpPermissions"],
    ..PLAIN
};
pub const EGRESS: Association = Association {
    noun: "egress rule",
    make: "AuthorizeSecurityGroupEgress",
    undo: "RevokeSecurityGroupEgress",
    list: "/SecurityGroups/0/IpPermissionsEgress",
    ..INGRESS
};
pub const ADDRESS: Association = Association {
    noun: "address association",
    make: "AssociateAddress",
    undo: "DisassociateAddress",
    id: Some(("AssociationId", "AssociationId")),
    listed_by: (&kinds::ADDRESS, "AllocationId"),
    list: "/Addresses",
    is_same: |found, asked| agree(found, asked, &["InstanceId", "NetworkInterfaceId"]),
    ..PLAIN
};
pub const INTERFACE: Association = Association {
    noun: "interface attachment",
    make: "AttachNetworkInterface",
    undo: "DetachNetworkInterface",
    id: Some(("AttachmentId", "AttachmentId")),
    listed_by: (&kinds::INTERFACE, "NetworkInterfaceId"),
    list: "/NetworkInterfaces/0/Attachment",
    is_same: |found, asked| agree(found, asked, &["InstanceId"]) && found["Status"] != "detached",
    state: Some("Status"),
    ..PLAIN
};
pub const VOLUME: Association = Association {
    noun: "volume attachment",
    make: "AttachVolume",
    undo: "DetachVolume",
    undo_with: &["VolumeId", "InstanceId", "Device"],
    listed_by: (&kinds::VOLUME, "VolumeId"),
    list: "/Volumes/0/Attachments",
    is_same: |found, asked| agree(found, asked, &["InstanceId"]) && found["State"] != "detached",
    state: Some("State"),
    pins: &["VolumeId"],
    ..PLAIN
};
pub const POLICY: Association = Association {
    noun: "policy attachment",
    make: "AttachRolePolicy",
    undo: "DetachRolePolicy",
    undo_with: &["RoleName", "PolicyArn"],
    listed_by: (&kinds::ROLE, "RoleName"),
    list: "/AttachedPolicies",
    is_same: |found, asked| agree(found, asked, &["PolicyArn"]),
    ..PLAIN
};

pub const ALL: [&Association; 9] =
    [&GATEWAY, &SUBNET, &ROUTE, &INGRESS, &EGRESS, &ADDRESS, &INTERFACE, &VOLUME, &POLICY];

impl Association {
    /// The request whose reply lists the link, if it is there.
    pub fn listing(&self, parameters: &Values) -> Request {
        let (kind, name) = self.listed_by;
        match get(parameters, name) {
            role if *kind == kinds::ROLE => kind.service.request("ListAttachedRolePolicies", json!({name: role})),
            id => kind.service.request(kind.describe, json!({format!("{name}s"): [id]})),
        }
    }

    pub fn find<'a>(&self, listing: &'a Value, parameters: &Values) -> Option<&'a Value> {
        items(listing.pointer(self.list)?).iter().find(|found| (self.is_same)(found, parameters))
    }

    pub fn making(&self, parameters: &Values) -> Request {
        self.listed_by.0.service.request(self.make, parameters.clone())
    }

    pub fn undoing(&self, parameters: &Values, id: Option<&str>) -> Request {
        let mut parameters = pick(parameters, self.undo_with);
        parameters.extend(self.id.map(|(name, _)| (name.into(), id.into())));
        self.listed_by.0.service.request(self.undo, parameters)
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
            items(&found[sources]).iter().any(|listed| network(&listed[name]) == Some(source.clone()))
        })
    };
    traffic(found) == traffic(asked) && SOURCES.iter().any(has_source)
}

/// Text that is the same for all spellings of a CIDR block, since AWS clears the host bits. Other text stays.
fn network(value: &Value) -> Option<String> {
    let text = text(value)?;
    Some(match text.parse::<IpNet>() {
        Ok(block) => block.trunc().to_string(),
        Err(_) => text,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_loses_its_host_bits_and_other_text_stays() {
        let read = |text: &str| network(&text.into()).unwrap();
        assert_eq!(read("10.1.2.3/16"), "10.1.0.0/16");
        assert_eq!(read("10.1.2.3/0"), "0.0.0.0/0");
        assert_eq!(read("2001:DB8:0:0::1/64"), "2001:db8::/64");
        assert_eq!(read("10.1.2.3/33"), "10.1.2.3/33");
        assert_eq!(read("pl-0a1b2c3d"), "pl-0a1b2c3d");
    }
}
