//! Finds the credentials among a node's properties and inputs. They are never compared, and always the newest.

use serde_json::Value;

use super::{Backend, adapter};

/// The login to a host is a credential whichever back end makes the machine.
pub(super) fn is_credential(backend: &dyn Backend, path: &[&str]) -> bool {
    matches!(path, ["agent_config" | "cloudify_agent", "key" | "password"]) || adapter::is_credential(backend, path)
}

pub(super) fn has_credential<'a>(backend: &dyn Backend, path: &mut Vec<&'a str>, value: &'a Value) -> bool {
    is_credential(backend, path)
        || value.as_object().into_iter().flatten().any(|(key, value)| {
            path.push(key);
            let found = has_credential(backend, path, value);
            path.pop();
            found
        })
}

/// Gives `old` the fields of `new` that `is_renewed` picks by their path.
pub(super) fn renew<'a>(
    is_renewed: &dyn Fn(&[&str]) -> bool,
    path: &mut Vec<&'a str>,
    old: &mut Value,
    new: &'a Value,
) {
    if is_renewed(path) {
        return old.clone_from(new);
    }
    let (Some(old), Some(new)) = (old.as_object_mut(), new.as_object()) else { return };
    old.retain(|key, _| new.contains_key(key) || !is_renewed(&[path.as_slice(), &[key.as_str()]].concat()));
    for (key, value) in new {
        path.push(key);
        match old.get_mut(key) {
            Some(old) => renew(is_renewed, path, old, value),
            None if is_renewed(path) => old.extend([(key.clone(), value.clone())]),
            None => {}
        }
        path.pop();
    }
}
