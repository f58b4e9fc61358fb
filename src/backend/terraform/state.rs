//! Terraform's state, as far as ctl reads it.

use std::sync::Arc;

use serde_json::Value;

use crate::sdk::json::{entries, items_at, text, text_at};
use crate::sdk::{Error, Result};
use crate::state::{Digest, Mask};

/// The name of the attachment that holds it.
pub const ATTACHMENT: &str = "state";

#[derive(Clone)]
pub struct State {
    pub bytes: Arc<[u8]>,
    document: Arc<Value>,
}

/// One instance of a resource that Terraform manages.
pub struct Managed {
    pub address: String,
    pub id: Option<String>,
}

/// Such as `module.network.data.aws_ami.debian`.
pub fn address(resource: &Value) -> String {
    let mode = if resource["mode"] == "data" { "data" } else { "" };
    let parts = [text_at(resource, "/module"), mode, text_at(resource, "/type"), text_at(resource, "/name")];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(".")
}

impl State {
    /// `None` if there are no bytes, as from a backend that has no state yet.
    pub fn parse(bytes: &[u8]) -> Result<Option<State>> {
        if bytes.trim_ascii().is_empty() {
            return Ok(None);
        }
        let unreadable = |why: String| Error::fatal("cannot read Terraform's state").because(why);
        let document: Value = serde_json::from_slice(bytes).map_err(|error| unreadable(error.to_string()))?;
        if document.get("encrypted_data").is_some() {
            return Err(unreadable("the module has OpenTofu encrypt it".into()));
        }
        if document["version"] != 4 {
            return Err(unreadable("it is not of version 4, which Terraform 0.12 and later write".into()));
        }
        Ok(Some(State { bytes: bytes.into(), document: document.into() }))
    }

    pub fn digest(state: Option<&State>) -> Digest {
        Digest::of(state.map_or(&[], |state| &state.bytes))
    }

    /// Its lineage and its serial.
    pub fn version(&self) -> (String, u64) {
        (text_at(&self.document, "/lineage").into(), self.document["serial"].as_u64().unwrap_or(0))
    }

    /// Whether it may take the place of `other` with nothing lost.
    pub fn follows(&self, other: Option<&State>) -> bool {
        other.is_none_or(|other| {
            let ((lineage, serial), (their_lineage, their_serial)) = (self.version(), other.version());
            if lineage == their_lineage { serial > their_serial } else { other.managed().is_empty() }
        })
    }

    pub fn outputs(&self) -> impl Iterator<Item = (&String, &Value)> {
        entries(&self.document["outputs"])
    }

    pub fn resources(&self) -> &[Value] {
        items_at(&self.document, "/resources")
    }

    pub fn managed(&self) -> Vec<Managed> {
        let instances_of = |resource: &Value| {
            let describe = |instance: &Value| {
                let index = instance.get("index_key").map(|key| format!("[{key}]")).unwrap_or_default();
                Managed { address: format!("{}{index}", address(resource)), id: text(&instance["attributes"]["id"]) }
            };
            items_at(resource, "/instances").iter().map(describe).collect::<Vec<_>>()
        };
        self.resources().iter().filter(|resource| resource["mode"] == "managed").flat_map(instances_of).collect()
    }

    /// A copy of a sensitive value is not marked, so the mask must know the value itself.
    pub fn teach(&self, mask: &Mask) {
        for (_, output) in self.outputs().filter(|(_, output)| output["sensitive"] == true) {
            mask.learn_all(&output["value"]);
        }
        for instance in self.resources().iter().flat_map(|resource| items_at(resource, "/instances")) {
            for path in items_at(instance, "/sensitive_attributes") {
                let steps = path.as_array().map_or(&[][..], Vec::as_slice);
                mask.learn_all(steps.iter().fold(&instance["attributes"], follow));
            }
        }
    }
}

/// One step of a path in `sensitive_attributes`.
fn follow<'a>(value: &'a Value, step: &Value) -> &'a Value {
    let key = if step["type"] == "index" { &step["value"]["value"] } else { &step["value"] };
    let inner = match key.as_u64() {
        Some(index) => &value[index as usize],
        None => &value[key.as_str().unwrap_or_default()],
    };
    // An attribute of no fixed type is stored with its type.
    let is_wrapped = inner.as_object().is_some_and(|fields| fields.len() == 2 && fields.contains_key("type"));
    inner.get("value").filter(|_| is_wrapped).unwrap_or(inner)
}
