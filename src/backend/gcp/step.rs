//! One operation, with its configuration and inputs read.

use std::collections::HashMap;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::OwnedMutexGuard;

use super::api::{Api, Client, Link};
use super::config::Config;
use super::values::{entries, is_set, last_segment, pruned, text};
use crate::blueprint::Hierarchy;
use crate::blueprint::names::PREFIX;
use crate::engine::{Context, Failure, NodeInstance, Result, decode};
use crate::workflow::operation;

#[derive(Clone)]
pub struct Step {
    pub context: Context,
    pub config: Config,
    /// Only those that are set, so any other reads as null.
    pub inputs: Value,
    pub properties: Value,
    /// The blueprint's files that the inputs name, by input.
    files: HashMap<&'static str, Arc<[u8]>>,
}

/// Whether a type is the plugin's `name`, in its current or its older spelling.
pub fn is_a(types: &Hierarchy, name: &str) -> bool {
    let spellings = ["nodes.gcp", "gcp.nodes", "relationships.gcp", "gcp.relationships"];
    spellings.iter().any(|family| types.includes(&format!("{PREFIX}{family}.{name}")))
}

/// The targets of one of the plugin's relationships.
pub fn targets(instance: &NodeInstance, relationship: &str) -> Vec<NodeInstance> {
    let related = instance.relationships().into_iter();
    related.filter(|related| is_a(&related.types, relationship)).map(|related| related.target).collect()
}

/// Each input that names a file of the blueprint, with the path.
pub fn file_inputs(inputs: &Value) -> impl Iterator<Item = (&'static str, &str)> {
    let typed = [("private_key", "data"), ("certificate", "data"), ("startup_script", "script")].into_iter();
    let typed = typed.filter(|(name, _)| inputs[name]["type"] == "file").map(|(name, key)| (name, &inputs[name][key]));
    let paths = typed.chain([("image_path", &inputs["image_path"])]);
    paths.filter_map(|(name, path)| Some((name, path.as_str().filter(|path| !path.is_empty())?)))
}

impl Step {
    pub async fn new(context: &Context) -> Result<Step> {
        let mut step = Step {
            config: Config::of(context, context.this(), Some(context)).await?,
            inputs: pruned(&context.inputs().clone().into()),
            properties: pruned(&context.this().properties()?.into()),
            context: context.clone(),
            files: HashMap::new(),
        };
        if !step.is_external() {
            for (input, path) in file_inputs(&step.inputs) {
                step.files.insert(input, context.file(path).await?);
            }
        }
        Ok(step)
    }

    pub fn google(&self) -> &Client {
        &self.config.client
    }

    pub fn this(&self) -> &NodeInstance {
        self.context.this()
    }

    pub fn is_external(&self) -> bool {
        self.properties["use_external_resource"] == true
    }

    /// For a teardown. What is inside a replaced resource moves with it, though `--replace` does not name it.
    pub fn may_leave_project(&self) -> bool {
        self.context.may_move() || !self.context.settings().replace.is_empty()
    }

    pub fn input(&self, name: &str) -> Option<String> {
        self.inputs.get(name).map(text)
    }

    pub fn required(&self, name: &str) -> Result<String> {
        self.input(name).ok_or_else(|| Failure::Fatal(format!("`{name}` is required")))
    }

    pub fn inputs_as<T: DeserializeOwned>(&self) -> Result<T> {
        decode(&format!("the inputs of `{}`", operation::short(self.context.operation())), &self.inputs)
    }

    /// An input that must be a mapping, if it is set.
    pub fn mapping(&self, name: &str) -> Result<Value> {
        match self.inputs.get(name) {
            Some(value) if !value.is_object() => Err(Failure::Fatal(format!("`{name}` must be a mapping"))),
            value => Ok(value.cloned().unwrap_or_else(|| serde_json::json!({}))),
        }
    }

    pub fn file(&self, input: &str) -> Option<&Arc<[u8]>> {
        self.files.get(input)
    }

    pub fn text_file(&self, input: &str) -> Result<Option<String>> {
        let not_text = || Failure::Fatal(format!("the file of `{input}` is not UTF-8 or UTF-16 text"));
        self.file(input).map(|bytes| crate::yaml::decode(bytes).ok_or_else(not_text)).transpose()
    }

    /// One of the instance's own runtime properties.
    pub fn stored(&self, name: &str) -> Value {
        stored(self.this(), name)
    }

    pub fn in_project(&self, api: Api, segments: &[&str]) -> Result<Link> {
        Ok(Link::new(api, &["projects", &self.config.project.clone()?]).join(segments))
    }

    pub fn zone(&self) -> Result<String> {
        self.input("zone").map_or_else(|| self.config.zone.clone(), |zone| Ok(last_segment(&zone).into()))
    }

    /// The one given, or else that of the zone.
    pub fn region(&self) -> Result<String> {
        match self.input("region") {
            Some(region) => Ok(last_segment(&region).into()),
            None => self.zone().map(|zone| zone.rsplit_once('-').map_or(&*zone, |(region, _)| region).into()),
        }
    }

    /// The runtime properties of the related instances of one `kind`, whatever the relationship.
    pub fn related(&self, kind: &str) -> Vec<Value> {
        let all = self.this().relationships().into_iter().map(|related| related.target.runtime_properties());
        let mut found: Vec<Value> = Vec::new();
        for properties in all.map(Value::from).filter(|properties| properties["kind"] == kind) {
            if found.iter().all(|other| other["selfLink"] != properties["selfLink"]) {
                found.push(properties);
            }
        }
        found
    }

    pub async fn turn(&self, link: &Link) -> OwnedMutexGuard<()> {
        self.context.lock(link.identity()).await
    }
}

pub fn stored(instance: &NodeInstance, name: &str) -> Value {
    instance.record().runtime_properties.get(name).filter(|value| is_set(value)).cloned().unwrap_or_default()
}

/// Sets runtime properties. A null removes one.
pub fn store(instance: &NodeInstance, values: &Value) -> Result<()> {
    instance.update_runtime_properties(|properties| {
        for (name, value) in entries(values) {
            match value {
                Value::Null => properties.shift_remove(name),
                value => properties.insert(name.clone(), value.clone()),
            };
        }
    })
}
