//! The one addition that built-in definitions make to the language.

use crate::yaml::{Key, Map, Node};

/// `aliases: {OLD: CURRENT}` declares `OLD` as an empty subtype, in the section that has `CURRENT`.
/// With a `*` at the end of both, it does so for every name that starts like `CURRENT`.
pub(super) fn expand_aliases(root: &mut Node) {
    let Some(sections) = root.entries_mut() else { return };
    let Some(aliases) = sections.shift_remove("aliases") else { return };
    for section in ["node_types", "relationships", "data_types"] {
        let Some(types) = sections.get_mut(section).and_then(Node::entries_mut) else { continue };
        let declared: Vec<Key> = types.keys().cloned().collect();
        for (old, current) in aliases.entries() {
            for parent in &declared {
                let Some(name) = twin(old.as_str(), current.as_str().unwrap_or_default(), parent.as_str()) else {
                    continue;
                };
                let body = Map::from([(Key::from("derived_from"), Node::text(parent.text.clone(), old.span))]);
                types.entry(Key { text: name.into(), span: old.span }).or_insert(Node::map(body, old.span));
            }
        }
    }
}

fn twin(old: &str, current: &str, declared: &str) -> Option<String> {
    match (old.strip_suffix('*'), current.strip_suffix('*')) {
        (Some(old), Some(current)) => Some(format!("{old}{}", declared.strip_prefix(current)?)),
        _ => (current == declared).then(|| old.into()),
    }
}
