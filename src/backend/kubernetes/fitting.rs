//! Makes a manifest that `kubectl` takes into one that server-side apply takes too.

use serde_json::{Value, json};

use crate::client::kubernetes::ApiError;
use crate::sdk::json::text_at;
use crate::topology::Values;

/// Lists in which the server stores two items of one key, but in which an apply refuses them.
const KEYED_LISTS: [(&str, &str); 4] =
    [("env", "name"), ("ports", "containerPort"), ("hostAliases", "ip"), ("imagePullSecrets", "name")];
/// What manifests put in a `caBundle` that a controller is to fill: nothing, or a line break in base64.
const NO_BUNDLE: [&str; 2] = ["", "Cg=="];

/// For a built-in kind. Of items with one key, the last wins, as it does in a container's environment.
pub(super) fn fit(fields: &mut Values) {
    fields.retain(|name, value| name != "caBundle" || !NO_BUNDLE.iter().any(|empty| value == empty));
    // The server copies each spelling into the other, so the one that no manager has would bring a removed name back.
    if let Some(account) = fields.get("serviceAccountName").filter(|_| fields.contains_key("containers")).cloned() {
        fields.entry("serviceAccount").or_insert(account);
    }
    for (name, value) in fields {
        match value {
            Value::Object(inner) if name != "data" => fit(inner),
            Value::Array(items) => {
                items.iter_mut().filter_map(Value::as_object_mut).for_each(fit);
                if let Some((_, key)) = KEYED_LISTS.iter().find(|(list, _)| list == name) {
                    merge_repeats(items, key);
                }
            }
            _ => {}
        }
    }
}

fn merge_repeats(items: &mut Vec<Value>, key: &str) {
    let protocol = |item: &Value| item["protocol"].as_str().unwrap_or("TCP").to_string();
    let mut at = 0;
    while let Some(item) = items.get(at) {
        let is_repeat =
            |other: &Value| !item[key].is_null() && other[key] == item[key] && protocol(other) == protocol(item);
        let Some(later) = items.iter().skip(at + 1).position(is_repeat) else {
            at += 1;
            continue;
        };
        let earlier = items.remove(at);
        if let Some(value) = earlier["value"].as_str() {
            // The variables up to its successor saw this value.
            let reference = format!("$({})", text_at(&earlier, "/name"));
            for seen in items[at..=at + later].iter_mut().filter_map(|item| item.get_mut("value")) {
                if let Value::String(text) = seen {
                    *text = text.split("$$").map(|part| part.replace(&reference, value)).collect::<Vec<_>>().join("$$");
                }
            }
        }
        if let Some(successor) = items[at + later].as_object_mut() {
            if let (Some(Value::Array(names)), Some(more)) =
                (successor.get_mut("hostnames"), earlier["hostnames"].as_array())
            {
                names.splice(0..0, more.iter().cloned());
            }
            if let Some(name) = earlier.get("name") {
                successor.entry("name").or_insert(name.clone());
            }
        }
    }
}

/// A default that an edit has made invalid, as `rollingUpdate` is beside `type: Recreate`. No manager has it, so no
/// apply removes it.
pub(super) struct Leftover {
    /// The pointer to the mapping that holds it.
    pub parent: String,
    name: String,
}

impl Leftover {
    /// Those that the server's refusal blames, in mappings that the request sets.
    pub fn blamed_by(error: &ApiError, request: &Value, live: &Value) -> Vec<Leftover> {
        let causes = error.causes().iter().filter(|_| error.code() == Some(422));
        let leftover = |field: &str| {
            let pointer = format!("/{}", field.replace('.', "/"));
            let (parent, name) = pointer.rsplit_once('/')?;
            let has_new_type = request.pointer(parent)?.get("type")? != live.pointer(parent)?.get("type")?;
            let is_left = live.pointer(&pointer).is_some() && request.pointer(&pointer).is_none_or(Value::is_null);
            (has_new_type && is_left).then(|| Leftover { parent: parent.into(), name: name.into() })
        };
        causes.filter_map(|cause| leftover(&cause.field)).collect()
    }

    /// The merge patch that gives its mapping the new type, and removes it.
    pub fn removal(&self, request: &Value) -> Value {
        let inner = json!({"type": request.pointer(&format!("{}/type", self.parent)), &self.name: null});
        self.parent.rsplit('/').filter(|key| !key.is_empty()).fold(inner, |inner, key| json!({ key: inner }))
    }
}
