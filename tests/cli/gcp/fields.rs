//! For each kind of resource: every field that changes in place is edited in the blueprint and then by hand, and the
//! resource is deleted by hand. Each time one install must put Google right, and the next must do nothing.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::fake::slot;
use super::{Fake, table, uninstall_leaves_nothing, with_parts};
use crate::support::Sandbox;

const BEFORE: usize = 0;
const AFTER: usize = 1;
/// Nodes of `fields.yaml` make these too, or tests in `drift` cover them: they have no field to edit.
const WITHOUT_A_CASE: [&str; 3] = ["cluster add-on", "peering", "policy binding"];

/// One node of `fields.yaml`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Case {
    /// As the manual's table has it.
    kind: String,
    #[serde(rename = "type")]
    type_name: String,
    /// How the resource's key in the fake ends. With none, Google names the resource.
    key: Option<String>,
    properties: Value,
    relationship: Option<Value>,
    /// The property that takes Google's own fields, or `input` if only the operation does.
    settings: Option<String>,
    /// By Google's name, with the values before and after the edit.
    fields: BTreeMap<String, [Value; 2]>,
    /// The fields that have a property of their own.
    from: BTreeMap<String, String>,
    /// The fields that Google keeps under another name.
    renamed: BTreeMap<String, String>,
    /// What Google shows after the edit, where that is not what the blueprint says.
    shown: BTreeMap<String, Value>,
    /// Google changes these by itself, so they never drift.
    not_by_hand: Vec<String>,
    /// Its id does not survive an edit.
    is_made_anew: bool,
    /// `key` is not a resource that the node itself would make.
    is_never_made_again: bool,
}

impl Case {
    fn node(&self, side: usize) -> Value {
        let on_ground = json!({"type": "cloudify.relationships.depends_on", "target": "ground"});
        let relationships: Vec<_> = self.relationship.iter().chain([&on_ground]).collect();
        let type_name = format!("cloudify.nodes.gcp.{}", self.type_name);
        let mut node = json!({"type": type_name, "properties": self.properties, "relationships": relationships});
        for (field, values) in &self.fields {
            let place = match (self.from.get(field), self.settings.as_deref()) {
                (Some(property), _) => slot(&mut node["properties"], property),
                (None, Some("input")) => {
                    let create = &mut node["interfaces"]["cloudify.interfaces.lifecycle"]["create"];
                    slot(&mut create["inputs"]["additional_settings"], field)
                }
                (None, settings) => slot(&mut node["properties"][settings.unwrap_or("additional_settings")], field),
            };
            *place = values[side].clone();
        }
        node
    }

    fn in_google<'a>(&'a self, field: &'a String) -> &'a str {
        self.renamed.get(field).unwrap_or(field)
    }
}

fn cases() -> Vec<Case> {
    serde_yaml::from_str(include_str!("fields.yaml")).unwrap()
}

/// Google adds fields and items, writes numbers as text, and writes references in full.
fn has(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (_, Value::Object(fields)) => fields.iter().all(|(name, expected)| has(&actual[name], expected)),
        (Value::Array(actual), Value::Array(expected)) => {
            expected.iter().all(|expected| actual.iter().any(|actual| has(actual, expected)))
        }
        (Value::String(actual), Value::String(expected)) => {
            actual == expected || actual.ends_with(&format!("/{expected}"))
        }
        (Value::String(actual), Value::Number(expected)) => *actual == expected.to_string(),
        _ => actual == expected,
    }
}

struct Stage {
    google: Fake,
    dev: Sandbox,
    cases: Vec<Case>,
}

impl Stage {
    fn write(&self, side: usize) {
        let nodes = self.cases.iter().enumerate().map(|(at, case)| (format!("n{at}"), case.node(side)));
        self.dev.write("nodes.yaml", json!({"node_templates": nodes.collect::<Value>()}).to_string());
    }

    fn keys(&self) -> Vec<String> {
        let named = |at| self.dev.runtime_properties(&format!("n{at}"))["name"].as_str().unwrap().to_string();
        self.cases.iter().enumerate().map(|(at, case)| case.key.clone().unwrap_or_else(|| named(at))).collect()
    }

    fn resources(&self) -> Vec<Value> {
        self.keys().iter().map(|key| self.google.edit(key, |_| {})).collect()
    }

    /// Installs with no consent to any loss, and gives the resources as they are then.
    #[track_caller]
    fn converge(&self, side: usize) -> Vec<Value> {
        self.dev.ctl("install").success().never_says("outside ctl");
        let mut resources = self.resources();
        for (case, resource) in self.cases.iter().zip(&mut resources).filter(|_| side == AFTER) {
            for (field, values) in &case.fields {
                let expected = case.shown.get(field).unwrap_or(&values[AFTER]);
                let actual = slot(resource, case.in_google(field));
                // A cluster that is made again starts at its present version.
                let is_upgraded = field == "initialClusterVersion" && *actual == "1.30.5-gke.100";
                assert!(has(actual, expected) || is_upgraded, "{field} of the {} is {actual}", case.kind);
            }
        }
        self.google.take_changes();
        self.dev.ctl("install").success().says(&format!("{} unchanged", self.cases.len() + 17));
        assert_eq!(self.google.take_changes(), [""; 0]);
        resources
    }

    #[track_caller]
    fn assert_same_resources(&self, before: &[Value], after: &[Value]) {
        for ((case, before), after) in
            self.cases.iter().zip(before).zip(after).filter(|((case, _), _)| !case.is_made_anew)
        {
            assert_eq!(before["id"], after["id"], "the {} was replaced", case.kind);
        }
    }
}

#[test]
fn every_field_is_edited_in_the_blueprint_and_by_hand_and_every_resource_is_deleted_by_hand() {
    let (google, dev) = with_parts(&["ground", "nodes"]);
    let stage = Stage { google, dev, cases: cases() };
    let Stage { google, dev, cases } = &stage;
    stage.write(BEFORE);
    let mut first = stage.converge(BEFORE);

    stage.write(AFTER);
    let edited = stage.converge(AFTER);
    stage.assert_same_resources(&first, &edited);
    assert_eq!(google.get("clusters/own")["currentMasterVersion"], "1.30.5-gke.100");
    assert_eq!(google.get("disks/own")["sizeGb"], "30");

    let by_hand =
        |case: &Case| Vec::from_iter(case.fields.keys().filter(|field| !case.not_by_hand.contains(field)).cloned());
    for ((case, key), first) in cases.iter().zip(stage.keys()).zip(&mut first) {
        google.edit(&key, |resource| {
            for field in &by_hand(case) {
                *slot(resource, case.in_google(field)) = slot(first, case.in_google(field)).clone();
            }
        });
    }
    let plan = dev.ctl("plan --json").success().json();
    for (at, case) in cases.iter().enumerate().filter(|(_, case)| !case.fields.is_empty()) {
        let change = plan["changes"].as_array().unwrap().iter().find(|change| change["node"] == format!("n{at}"));
        let change = change.unwrap_or_else(|| panic!("the plan misses the {}", case.kind));
        assert_eq!(change["action"], "update", "{change}");
        for field in by_hand(case) {
            let is_of_field = |diff: &Value| diff["path"].as_str().unwrap().starts_with(&field);
            assert!(change["diffs"].as_array().unwrap().iter().any(is_of_field), "no {field} in {change}");
        }
    }
    stage.assert_same_resources(&edited, &stage.converge(AFTER));

    let everything = google.resources().len();
    cases
        .iter()
        .zip(stage.keys())
        .filter(|(case, _)| !case.is_never_made_again)
        .for_each(|(_, key)| google.delete(&key));
    stage.converge(AFTER);
    assert_eq!(google.resources().len(), everything);
    uninstall_leaves_nothing(google, dev);
}

#[test]
fn the_cases_cover_each_kind_and_each_changeable_field_of_the_manuals_table() {
    let cases = cases();
    for row in table::rows().iter().filter(|row| !WITHOUT_A_CASE.contains(&row.kind)) {
        let own: Vec<_> = cases.iter().filter(|case| case.kind == row.kind).collect();
        assert!(!own.is_empty(), "there is no case for the {}", row.kind);
        for field in &row.changeable {
            assert!(
                own.iter().any(|case| case.fields.contains_key(*field)),
                "no case edits {field} of the {}",
                row.kind
            );
        }
    }
}

#[test]
#[ignore = "needs CTL_RELEASED, the binary of a release: `just upgrade` builds one"]
fn what_a_release_installed_of_each_kind_and_field_has_not_drifted() {
    let (google, dev) = with_parts(&["ground", "nodes"]);
    let stage = Stage { google, dev, cases: cases() };
    stage.write(BEFORE);
    stage.dev.released_ctl("install").success();
    // The release sends an unquoted GKE version as a number. Only this tree's requests are held to the schemas.
    stage.google.forget_answered();
    stage.dev.ctl("plan --check").success().never_says("outside ctl");
    stage.converge(BEFORE);
}
