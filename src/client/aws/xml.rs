//! Reads an XML reply as JSON, with the names and types of the API reference.

use percent_encoding::percent_decode_str;
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::Event;
use serde_json::Value;

const MAX_DEPTH: usize = 64;

/// As (within, wire name, name). An empty `within` is anywhere. Any other name is capitalised, and
/// `fooSet` becomes `Foos`.
const RENAMED: [(&str, &str, &str); 21] = [
    ("attachmentSet", "status", "State"),
    ("volumeSet", "status", "State"),
    ("instancesSet", "groupSet", "SecurityGroups"),
    ("instancesSet", "ipAddress", "PublicIpAddress"),
    ("networkInterfaceSet", "tagSet", "TagSet"),
    ("productCodes", "type", "ProductCodeType"),
    ("", "blockDeviceMapping", "BlockDeviceMappings"),
    ("", "cidrBlockAssociationSet", "CidrBlockAssociationSet"),
    ("", "cidrBlockSet", "CidrBlockSet"),
    ("", "dnsName", "PublicDnsName"),
    ("", "groupDescription", "Description"),
    ("", "groups", "UserIdGroupPairs"),
    ("", "imageOwnerId", "OwnerId"),
    ("", "imageState", "State"),
    ("", "instanceState", "State"),
    ("", "ipv6CidrBlockAssociationSet", "Ipv6CidrBlockAssociationSet"),
    ("", "isPublic", "Public"),
    ("", "keySet", "KeyPairs"),
    ("", "productCode", "ProductCodeId"),
    ("", "reason", "StateTransitionReason"),
    ("", "securityGroupInfo", "SecurityGroups"),
];
/// Lists that may be empty, besides those whose name ends in `Set`.
#[rustfmt::skip]
const LISTS: [&str; 11] = [
    "AttachedPolicies", "Tags", "blockDeviceMapping", "groups", "ipPermissions", "ipPermissionsEgress", "ipRanges",
    "ipv6Ranges", "prefixListIds", "productCodes", "securityGroupInfo",
];
/// The last words in the names of numbers.
const NUMBERS: [&str; 11] =
    ["Code", "Core", "Count", "Duration", "Index", "Iops", "Limit", "Port", "Size", "Throughput", "Timeout"];
/// How the names of fields end whose text a user chooses, and which may therefore read `true`.
const TEXTS: [&str; 4] = ["Description", "Key", "Name", "Value"];

#[derive(Default)]
struct Element {
    name: String,
    text: String,
    children: Vec<Element>,
}

/// `None` if it is not XML, or not the reply to `action`.
pub(super) fn decode(body: &str, action: Option<&str>) -> Option<Value> {
    let root = parse(body)?;
    let Some(action) = action else { return Some(root.to_value("")) };
    let result = root.children.iter().find(|child| child.name == format!("{action}Result"));
    (root.name == format!("{action}Response")).then(|| result.unwrap_or(&root).fields(""))
}

fn parse(body: &str) -> Option<Element> {
    let mut reader = quick_xml::Reader::from_str(body);
    reader.config_mut().expand_empty_elements = true;
    let (mut open, mut current) = (Vec::new(), Element::default());
    loop {
        match reader.read_event().ok().filter(|_| open.len() < MAX_DEPTH)? {
            Event::Start(start) => {
                let child = Element { name: start.local_name().into_inner().into(), ..Element::default() };
                open.push(std::mem::replace(&mut current, child));
            }
            Event::End(_) => {
                let child = std::mem::replace(&mut current, open.pop()?);
                current.children.push(child);
            }
            Event::Text(text) => current.text.push_str(&text),
            Event::CData(text) => current.text.push_str(&text),
            Event::GeneralRef(entity) => match entity.resolve_char_ref().ok()? {
                Some(character) => current.text.push(character),
                None => current.text.push_str(resolve_xml_entity(&entity)?),
            },
            Event::Eof => return current.children.pop().filter(|_| open.is_empty()),
            _ => {}
        }
    }
}

impl Element {
    fn is_item(&self) -> bool {
        self.name == "item" || self.name == "member"
    }

    /// `list` names the list that this is an item of, if it is one.
    fn to_value(&self, list: &str) -> Value {
        if self.children.iter().any(Element::is_item) || self.name.ends_with("Set") || LISTS.contains(&&*self.name) {
            return self.children.iter().map(|item| item.to_value(&self.name)).collect();
        }
        if !self.children.is_empty() {
            return self.fields(if self.is_item() { list } else { &self.name });
        }
        let name = public_name("", &self.name);
        let ends_in = |ends: &[&str]| ends.iter().any(|end| name.ends_with(end));
        let typed = match self.text.as_str() {
            "true" | "false" if !ends_in(&TEXTS) => Some((self.text == "true").into()),
            text if ends_in(&NUMBERS) => text.parse::<i64>().ok().map(Value::from),
            text if name.ends_with("PolicyDocument") => {
                serde_json::from_str(&percent_decode_str(text).decode_utf8_lossy()).ok()
            }
            _ => None,
        };
        typed.unwrap_or_else(|| self.text.as_str().into())
    }

    fn fields(&self, within: &str) -> Value {
        self.children.iter().map(|child| (public_name(within, &child.name), child.to_value(""))).collect()
    }
}

fn public_name(within: &str, wire_name: &str) -> String {
    if let Some((.., name)) = RENAMED.iter().find(|(place, from, _)| *from == wire_name && ["", within].contains(place))
    {
        return (*name).into();
    }
    let mut name = match wire_name.strip_suffix("Set") {
        Some(stem) if stem.ends_with("ss") || stem.ends_with('x') => format!("{stem}es"),
        Some(stem) => format!("{}s", stem.trim_end_matches('s')),
        None => wire_name.into(),
    };
    if let Some(first) = name.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    name
}
