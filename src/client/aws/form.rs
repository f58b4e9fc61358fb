//! Writes parameters as the form that EC2, IAM and STS take.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use super::{Request, Service};
use crate::sdk::encoding::escape;

/// EC2's names on the wire, as (within, name, wire name). An empty `within` is anywhere, and the first match wins.
/// Besides these, a list whose name ends in `Ids` or `Names` loses its `s`.
const RENAMED: [(&str, &str, &str); 14] = [
    ("CreateSecurityGroup", "Description", "GroupDescription"),
    ("ModifyInstanceAttribute", "Groups", "GroupId"),
    ("RunInstances", "Ipv6Addresses", "Ipv6Address"),
    ("SecondaryInterfaces", "Ipv6Addresses", "Ipv6Address"),
    ("SecondaryInterfaces", "PrivateIpAddresses", "PrivateIpAddress"),
    ("", "AvailabilityZoneAddresses", "AvailabilityZoneAddress"),
    ("", "ExecutableUsers", "ExecutableBy"),
    ("", "Groups", "SecurityGroupId"),
    ("", "Ipv4Prefixes", "Ipv4Prefix"),
    ("", "Ipv6Prefixes", "Ipv6Prefix"),
    ("", "PrefixListIds", "PrefixListIds"),
    ("", "Resources", "ResourceId"),
    ("", "SecondaryPrivateIpAddresses", "SecondaryPrivateIpAddress"),
    ("", "UserIdGroupPairs", "Groups"),
];
const SINGULAR: [&str; 13] = [
    "BlockDeviceMappings",
    "ElasticInferenceAccelerators",
    "Filters",
    "LicenseSpecifications",
    "NetworkInterfaces",
    "Owners",
    "PublicIps",
    "SecondaryInterfaces",
    "SecurityGroups",
    "StandbyAvailabilityZones",
    "TagSpecifications",
    "Tags",
    "Values",
];
const IN_BASE64: [&str; 3] = ["UserData", "UserData.Value", "PublicKeyMaterial"];

pub(super) fn encode(request: &Request, version: &str) -> String {
    let mut form =
        Form { service: request.service, pairs: vec![format!("Action={}&Version={version}", request.action)] };
    for (name, value) in &request.parameters {
        form.add(form.wire_name(request.action, name).into(), name, value);
    }
    form.pairs.join("&")
}

struct Form {
    service: Service,
    pairs: Vec<String>,
}

impl Form {
    fn wire_name<'a>(&self, within: &str, name: &'a str) -> &'a str {
        let is_singular = SINGULAR.contains(&name) || name.ends_with("Ids") || name.ends_with("Names");
        match RENAMED.iter().find(|(place, from, _)| *from == name && ["", within].contains(place)) {
            _ if self.service != Service::Ec2 => name,
            Some((.., wire_name)) => wire_name,
            None if is_singular => name.strip_suffix('s').unwrap_or(name),
            None => name,
        }
    }

    fn add(&mut self, path: String, name: &str, value: &Value) {
        let is_document = name.ends_with("PolicyDocument");
        let text = match value {
            Value::Null => return,
            Value::Object(fields) if !is_document => {
                return fields.iter().for_each(|(field, value)| {
                    self.add(format!("{path}.{}", self.wire_name(name, field)), field, value)
                });
            }
            Value::Array(items) => {
                let member = if self.service == Service::Ec2 { "" } else { ".member" };
                return items
                    .iter()
                    .zip(1..)
                    .for_each(|(item, at)| self.add(format!("{path}{member}.{at}"), name, item));
            }
            Value::String(text) if IN_BASE64.contains(&path.as_str()) => STANDARD.encode(text),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        self.pairs.push(format!("{}={}", escape(&path), escape(&text)));
    }
}
