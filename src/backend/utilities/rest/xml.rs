//! XML as values, in the layout of Python's xmltodict: `@name` is an attribute, and `#text` the text beside others.

use quick_xml::escape::{escape, partial_escape, unescape};
use quick_xml::events::{BytesStart, Event};
use serde_json::Value;

use crate::topology::Values;
use crate::yaml::MAX_DEPTH;

type Error = Box<dyn std::error::Error>;

pub fn read(text: &str) -> Result<Value, Error> {
    let mut reader = quick_xml::Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    content(&mut reader, Values::new(), 0)
}

/// Reads up to the end of the element that has these attributes.
fn content(reader: &mut quick_xml::Reader<&[u8]>, mut fields: Values, depth: usize) -> Result<Value, Error> {
    let mut text = String::new();
    loop {
        match reader.read_event()? {
            Event::Start(_) if depth >= MAX_DEPTH => {
                return Err(format!("it nests past the limit of {MAX_DEPTH}").into());
            }
            Event::Start(start) => {
                let (name, child) = (start.name().0, content(reader, attributes(&start)?, depth + 1)?);
                match fields.get_mut(name) {
                    Some(Value::Array(siblings)) => siblings.push(child),
                    Some(first) => *first = vec![first.take(), child].into(),
                    None => _ = fields.insert(name.into(), child),
                }
            }
            Event::Text(part) => text.push_str(&part.xml10_content()),
            Event::CData(part) => text.push_str(&part.xml10_content()),
            Event::GeneralRef(name) => text.push_str(&unescape(&format!("&{};", name.xml10_content()))?),
            Event::Eof if depth > 0 || fields.is_empty() => return Err("it ends too soon".into()),
            Event::End(_) | Event::Eof => break,
            _ => {}
        }
    }
    let text = Some(text.trim()).filter(|text| !text.is_empty());
    if fields.is_empty() {
        return Ok(text.into());
    }
    fields.extend(text.map(|text| ("#text".into(), text.into())));
    Ok(fields.into())
}

fn attributes(start: &BytesStart<'_>) -> Result<Values, Error> {
    let mut fields = Values::new();
    for attribute in start.attributes() {
        let attribute = attribute?;
        fields.insert(format!("@{}", attribute.key.0), unescape(&attribute.value)?.into());
    }
    Ok(fields)
}

/// The `toxml` filter.
pub fn write(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::Object(fields) => fields.iter().map(|(name, value)| element(name, value)).collect(),
        other => partial_escape(crate::blueprint::dotted(other)).into(),
    }
}

fn element(name: &str, value: &Value) -> String {
    match value {
        _ if name.starts_with('@') => String::new(),
        _ if name == "#text" => write(value),
        Value::Array(items) => items.iter().map(|item| element(name, item)).collect(),
        _ => {
            let attribute = |(name, value): (&String, &Value)| {
                Some(format!(" {}=\"{}\"", name.strip_prefix('@')?, escape(crate::blueprint::dotted(value))))
            };
            let attributes: String = value.as_object().into_iter().flatten().filter_map(attribute).collect();
            format!("<{name}{attributes}>{}</{name}>", write(value))
        }
    }
}
