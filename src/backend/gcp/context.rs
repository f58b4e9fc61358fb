//! One operation, with its configuration and inputs read.

use std::collections::HashMap;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::api::{Api, ApiResult, Client, INTERVAL, Request, ResourcePath};
use super::config::Config;
use super::resource::Kind;
use super::values::{last_segment, pruned, region_of, text};
use crate::blueprint::Hierarchy;
use crate::blueprint::names::PREFIX;
use crate::engine::{Context, Handler, Level, NodeInstance, ResourceGuard, decode};
use crate::sdk::json::{entries, is_blank};
use crate::sdk::wait::Poll;
use crate::sdk::{Error, Result};
use crate::workflow::operation;

/// What a handler may ask about any implementation string. The table of tasks passes it in.
#[derive(Clone, Copy)]
pub struct TaskIndex {
    /// Its handler, if it is one of this plugin's operations.
    pub handler: fn(&str) -> Option<Box<dyn Handler>>,
    /// The kind of resource that it creates, if any.
    pub creates: fn(&str) -> Option<&'static Kind>,
}

/// The engine's context for one operation, with what every GCP operation reads from it.
#[derive(Clone)]
pub struct GcpContext {
    pub context: Context,
    pub config: Config,
    /// Only those that are set, so any other reads as null.
    pub inputs: Value,
    pub properties: Value,
    pub tasks: TaskIndex,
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

impl GcpContext {
    pub async fn new(context: &Context, tasks: TaskIndex) -> Result<GcpContext> {
        let mut gcp = GcpContext {
            config: Config::of(context, context.this(), Some(context)).await?,
            inputs: pruned(&context.inputs().clone().into()),
            properties: pruned(&context.this().properties()?.into()),
            context: context.clone(),
            tasks,
            files: HashMap::new(),
        };
        if !gcp.is_external() {
            for (input, path) in file_inputs(&gcp.inputs) {
                gcp.files.insert(input, context.file(path).await?);
            }
        }
        Ok(gcp)
    }

    pub fn google(&self) -> &Client {
        &self.config.client
    }

    /// Sends a change, and waits until Google has carried it out.
    pub async fn perform(&self, request: Request) -> ApiResult<()> {
        self.google().perform(&self.context, request).await
    }

    /// Begins a wait that only the operation's time-out limits.
    pub fn poll(&self) -> Poll<'_> {
        self.context.poll(INTERVAL, None)
    }

    pub fn this(&self) -> &NodeInstance {
        self.context.this()
    }

    pub fn is_external(&self) -> bool {
        self.properties["use_external_resource"] == true
    }

    /// For a teardown. What is inside a replaced resource moves with it, though `--replace` does not name it.
    pub fn may_leave_project(&self) -> bool {
        self.context.is_being_replaced() || self.context.may_move()
    }

    pub fn input(&self, name: &str) -> Option<String> {
        self.inputs.get(name).map(text)
    }

    pub fn required(&self, name: &str) -> Result<String> {
        self.input(name).ok_or_else(|| Error::fatal(format!("`{name}` is required")))
    }

    pub fn inputs_as<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(decode(&format!("the inputs of `{}`", operation::short(self.context.operation())), &self.inputs)?)
    }

    /// An input that must be a mapping, if it is set.
    pub fn mapping(&self, name: &str) -> Result<Value> {
        match self.inputs.get(name) {
            Some(value) if !value.is_object() => Err(Error::fatal(format!("`{name}` must be a mapping"))),
            value => Ok(value.cloned().unwrap_or_else(|| serde_json::json!({}))),
        }
    }

    pub fn file(&self, input: &str) -> Option<&Arc<[u8]>> {
        self.files.get(input)
    }

    pub fn text_file(&self, input: &str) -> Result<Option<String>> {
        let not_text = || Error::fatal(format!("the file of `{input}` is not UTF-8 or UTF-16 text"));
        self.file(input).map(|bytes| crate::yaml::decode(bytes).ok_or_else(not_text)).transpose()
    }

    /// One of the instance's own runtime properties.
    pub fn stored(&self, name: &str) -> Value {
        stored(self.this(), name)
    }

    pub fn in_project(&self, api: Api, segments: &[&str]) -> Result<ResourcePath> {
        Ok(ResourcePath::new(api, &["projects", &self.config.project.clone()?]).join(segments))
    }

    pub fn zone(&self) -> Result<String> {
        self.input("zone").map_or_else(|| self.config.zone.clone(), |zone| Ok(last_segment(&zone).into()))
    }

    /// The one given, or else that of the zone.
    pub fn region(&self) -> Result<String> {
        match self.input("region") {
            Some(region) => Ok(last_segment(&region).into()),
            None => self.zone().map(|zone| region_of(&zone)),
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

    /// Says, once for the run, in which project and location a resource is.
    pub fn announce(&self, path: &ResourcePath) {
        if path.project().is_empty() {
            return;
        }
        let places = ["zones", "regions", "locations"].iter().find_map(|collection| path.after(collection));
        let place =
            places.map(|place| format!(", {} {place}", if region_of(place) == place { "region" } else { "zone" }));
        let message = format!("in Google Cloud project {}{}", path.project(), place.unwrap_or_default());
        self.context.say_once(Level::Info, message);
    }

    /// Keeps other steps from a resource until the guard is dropped.
    pub async fn lock(&self, path: &ResourcePath) -> Result<ResourceGuard> {
        Ok(self.context.lock(path.identity()).await?)
    }
}

pub fn stored(instance: &NodeInstance, name: &str) -> Value {
    instance.record().runtime_properties.get(name).filter(|value| !is_blank(value)).cloned().unwrap_or_default()
}

/// Sets runtime properties. A null removes one.
pub fn store(instance: &NodeInstance, values: &Value) -> Result<()> {
    Ok(instance.update_runtime_properties(|properties| {
        for (name, value) in entries(values) {
            match value {
                Value::Null => properties.shift_remove(name),
                value => properties.insert(name.clone(), value.clone()),
            };
        }
    })?)
}

pub fn clear_runtime_properties(context: &Context) -> Result<()> {
    Ok(context.this().update_runtime_properties(|properties| properties.clear())?)
}
