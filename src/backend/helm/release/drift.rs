//! How a release and its objects differ from what ctl last left.
//!
//! Both sides of the comparison come from the server, so its defaults and its spelling of quantities are no drift.

use std::collections::HashSet;

use serde_json::Value;

use super::Release;
use super::manifest::Object;
use super::state::{Left, ReleaseState};
use super::status::{Phase, Status};
use crate::client::kubernetes::{self, Apply};
use crate::engine::FieldDiff;
use crate::sdk::Result;
use crate::topology::Values;

const REPLICAS: &str = "/spec/replicas";

/// What something else has changed since ctl left the release.
#[derive(Default)]
pub struct Drift {
    /// From what is there to what was left.
    pub diffs: Vec<FieldDiff>,
    /// The labels of the objects that were edited.
    pub edited: HashSet<String>,
}

impl Release {
    pub(super) fn left(&self, status: &Status, objects: &[Object]) -> Left {
        // A Job that has finished may be cleared away.
        let lasting = objects.iter().filter(|object| object.document.kind() != "Job");
        let objects = lasting.filter_map(|object| Some((self.label(&object.document), own_fields(object)?))).collect();
        Left { revision: status.revision, contents: status.contents(), objects }
    }

    pub(super) async fn drift(&self, state: &ReleaseState, status: Option<&Status>) -> Result<Drift> {
        let only = |path: &str, old: Option<Value>, new: Value| Drift {
            diffs: vec![FieldDiff { path: path.into(), old, new: Some(new) }],
            ..Drift::default()
        };
        let Some(status) = status.filter(|status| status.phase == Phase::Deployed) else {
            return Ok(only("status", Some(status.map_or("missing", Status::word).into()), "deployed".into()));
        };
        let Some(left) = &state.left else { return Ok(Drift::default()) };
        if left.contents != status.contents() {
            return Ok(only("revision", Some(status.revision.into()), format!("(as in {})", left.revision).into()));
        }
        let mut drift = Drift::default();
        for object in self.objects(status.documents()).await? {
            let label = self.label(&object.document);
            let (mut now, before) = (own_fields(&object), left.objects.get(&label));
            if let Some((count, earlier)) = now
                .as_mut()
                .and_then(|now| now.pointer_mut(REPLICAS))
                .zip(before.and_then(|before| before.pointer(REPLICAS)))
                && count != earlier
                && let Some(live) = &object.live
                && self.cluster.is_autoscaled(live).await
            {
                count.clone_from(earlier);
            }
            match (now, before) {
                (Some(now), Some(before)) if now != *before => {
                    drift.diffs.extend(kubernetes::diffs(&label, &now, before));
                    drift.edited.insert(label);
                }
                (None, Some(_)) => {
                    drift.diffs.push(FieldDiff { path: label, old: None, new: Some("(missing)".into()) })
                }
                _ => {}
            }
        }
        Ok(drift)
    }

    /// Helm 3 compares a custom object only with its own last manifest, and so leaves an edit in place.
    pub(super) async fn restore_custom_objects(&self, objects: &mut [Object], drift: &Drift) -> Result<()> {
        for Object { document, address, live } in objects {
            let Some(address) = address.as_ref().filter(|address| !kubernetes::is_built_in(&address.api_version))
            else {
                continue;
            };
            if drift.edited.contains(&self.label(document)) {
                let how = Apply { manager: "helm", force: true, dry_run: false };
                let applied = self.cluster.apply(address, &document.body, how).await;
                *live = Some(applied.map_err(|error| error.cannot("repair", address))?.object);
            }
        }
        Ok(())
    }
}

/// The live values of the fields that the manifest sets.
fn own_fields(object: &Object) -> Option<Value> {
    let live = object.live.as_deref().filter(|live| !kubernetes::is_terminating(live))?;
    let mut shape = kubernetes::content(&object.document.body);
    if let Some(Value::Object(mut texts)) = shape.shift_remove("stringData") {
        texts.extend(shape.get("data").and_then(Value::as_object).cloned().unwrap_or_default());
        shape.insert("data".into(), texts.into());
    }
    Some(project(live, &shape.into()))
}

fn project(live: &Value, shape: &Value) -> Value {
    match (live, shape) {
        (Value::Object(live), Value::Object(shape)) => {
            let set = shape.iter().filter(|(key, shape)| !is_left_open(key, shape));
            set.filter_map(|(key, shape)| Some((key.clone(), project(live.get(key)?, shape)))).collect()
        }
        // Others may add items, such as a sidecar.
        (Value::Array(live), Value::Array(shape)) if has_unique_names(shape) => {
            let find = |shape: &Value| Some(project(live.iter().find(|item| item["name"] == shape["name"])?, shape));
            shape.iter().filter_map(find).collect()
        }
        (Value::Array(live), Value::Array(shape)) if shape.iter().all(Value::is_object) => {
            live.iter().zip(shape).map(|(live, shape)| project(live, shape)).collect()
        }
        _ => live.clone(),
    }
}

/// A chart leaves a field empty for a controller to fill.
fn is_left_open(key: &str, value: &Value) -> bool {
    let is_empty = value.as_array().is_some_and(Vec::is_empty) || value.as_object().is_some_and(Values::is_empty);
    value.is_null() || is_empty || key == "caBundle"
}

fn has_unique_names(items: &[Value]) -> bool {
    items.iter().filter_map(|item| item["name"].as_str()).collect::<HashSet<_>>().len() == items.len()
}
