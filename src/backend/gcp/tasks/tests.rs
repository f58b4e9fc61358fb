//! The manual's table of changes is the code's. The integration tests hold that table to the fake and to Google's schemas.

use super::KINDS;
use crate::backend::gcp::compute::network;
use crate::backend::gcp::resource::{ANY, Kind};
use crate::backend::gcp::services::gke;
use crate::sdk::changes::Effect;

const HEADER: &str = "| Kind | In place | Needs a stop | Replaces |";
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

fn cell(kind: &Kind, effect: Effect) -> String {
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
fn the_manual_has_the_table_of_every_kind() {
    let row = |kind: &Kind| {
        let cells = [Effect::InPlace, Effect::Stop, Effect::Replace].map(|effect| cell(kind, effect));
        format!("| {} | {} |", kind.label, cells.join(" | ")).replace("  ", " ")
    };
    let mut expected: Vec<_> = KINDS.iter().map(|(_, kind)| *kind).chain(OTHER_KINDS).map(row).collect();
    expected.sort_by_key(|row| row.replace(" |", "").to_lowercase());
    let manual = include_str!("../../../../docs/gcp.md").lines().skip_while(|line| *line != HEADER).skip(2);
    let actual: Vec<_> = manual.take_while(|line| line.starts_with('|')).collect();
    assert!(actual == expected, "docs/gcp.md should have:\n{}", expected.join("\n"));
}
