//! The manual's list of changes is the code's. The integration tests hold that list to the fake and to Google's schemas.

use super::KINDS;
use crate::backend::gcp::compute::network;
use crate::backend::gcp::resource::{ANY, Kind};
use crate::backend::gcp::services::gke;
use crate::sdk::changes::Effect;

const EFFECTS: [(&str, Effect); 3] =
    [("In place", Effect::InPlace), ("Needs a stop", Effect::Stop), ("Replaces", Effect::Replace)];
/// Those whose tasks are not a module's plain `create` and `delete`.
const OTHER_KINDS: [&Kind; 7] = [
    &network::PEERING,
    &gke::CLUSTER,
    &gke::NODE_POOL,
    &gke::LEGACY_ABAC,
    &gke::MONITORING,
    &gke::NETWORK_POLICY,
    &gke::POLICY_ADDON,
];

fn fields(kind: &Kind, effect: Effect) -> String {
    let rows = kind.changes.iter().filter(|row| row.effect == effect);
    let mut fields: Vec<_> = rows.flat_map(|row| row.fields).map(|field| format!("`{field}`")).collect();
    fields.sort();
    if kind.usual_effect("a field of no row") == effect {
        let is_alone = kind.changes.iter().all(|row| row.fields == ANY);
        fields.push(if is_alone { "any" } else { "any other" }.into());
    }
    fields.join(", ")
}

#[test]
fn the_manual_has_the_fields_of_every_kind() {
    let section = |kind: &Kind| {
        let line = |(title, effect)| {
            Some(fields(kind, effect)).filter(|all| !all.is_empty()).map(|all| format!("- {title}: {all}\n"))
        };
        format!("\n### {}\n\n{}", kind.label, EFFECTS.into_iter().filter_map(line).collect::<String>())
    };
    let mut kinds: Vec<_> = KINDS.iter().map(|(_, kind)| *kind).chain(OTHER_KINDS).collect();
    kinds.sort_by_key(|kind| kind.label.to_lowercase());
    let expected: String = kinds.into_iter().map(section).collect();
    let (_, actual) = include_str!("../../../../docs/gcp-edits.md").split_once("## By kind\n").unwrap();
    assert!(actual == expected, "docs/gcp-edits.md should end with:\n{expected}");
}
