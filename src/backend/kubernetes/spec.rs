//! What a node's properties and an operation's inputs ask for.

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::setup::{Setup, Source};
use crate::engine::{Context, decode};
use crate::sdk::json::{fields, get, items_at, text_at};
use crate::sdk::{Deferred, Error, Result};
use crate::topology::python::is_truthy;
use crate::topology::{Values, has_calls};

/// Inputs of these names take the place of the properties.
const OVERRIDES: [&str; 4] = ["definition", "file", "files", "api_mapping"];

/// The keys of an `api_mapping`, with how the Python client's methods for each begin.
const MAPPED_VERBS: [(&str, &[&str]); 4] = [
    ("create", &["create_"]),
    ("read", &["read_", "get_"]),
    ("update", &["replace_", "patch_"]),
    ("delete", &["delete_"]),
];

/// What one operation is asked to do.
pub(super) struct Spec {
    pub setup: Setup,
    pub flags: Flags,
    pub options: Options,
    /// With the inputs that override them.
    pub properties: Values,
    /// The operation names objects of its own, and not the node's.
    pub is_overridden: bool,
    /// `definitions_additions`, or null.
    pub additions: Value,
}

/// The properties that switch a behaviour on or off.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Flags {
    #[serde(rename = "use_external_resource", deserialize_with = "flag")]
    pub is_external: bool,
    #[serde(deserialize_with = "flag")]
    pub create_if_missing: bool,
    #[serde(rename = "use_if_exists", deserialize_with = "opposite")]
    pub refuses_existing: bool,
    #[serde(rename = "allow_node_redefinition", deserialize_with = "opposite")]
    pub refuses_renaming: bool,
    #[serde(rename = "validate_resource_status", deserialize_with = "flag")]
    pub awaits_readiness: bool,
}

/// The property `options`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Options {
    pub namespace: Option<String>,
    pub grace_period_seconds: Option<u64>,
    pub propagation_policy: Option<String>,
    pub group: Option<String>,
    pub version: Option<String>,
    pub plural: Option<String>,
}

/// A template of manifests.
#[derive(Deserialize)]
pub(super) struct File {
    pub resource_path: Deferred<String>,
    pub template_variables: Option<Values>,
}

/// A secret or an untyped input gives a flag as text.
fn flag<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::String(word) => word.trim().to_lowercase().parse().map_err(serde::de::Error::custom),
        other => Ok(is_truthy(&other)),
    }
}

fn opposite<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    flag(deserializer).map(|is_set| !is_set)
}

impl Spec {
    pub fn of(context: &Context, setup: Setup) -> Result<Spec> {
        let (properties, is_overridden) = properties(context)?;
        let (what, properties) = (format!("the properties of `{}`", context.this().node()), Value::from(properties));
        let mut flags: Flags = match setup.source {
            Source::Token | Source::Namespace => Flags::default(),
            Source::Paths => Flags { awaits_readiness: true, ..Flags::default() },
            _ => decode(&what, &properties)?,
        };
        // The file types refuse by default, which would forbid most edits of a manifest.
        flags.refuses_renaming &= !is_default_false(context, &["allow_node_redefinition"]);
        let options = if setup.source.is_own() {
            let namespace: Option<String> = decode(&format!("`namespace` in {what}"), &properties["namespace"])?;
            Options { namespace: namespace.filter(|name| !name.is_empty()), ..Options::default() }
        } else {
            decode::<Option<_>>(&format!("`options` in {what}"), &properties["options"])?.unwrap_or_default()
        };
        let additions = mapping("definitions_additions", context.inputs().get("definitions_additions"))?;
        let properties = if let Value::Object(properties) = properties { properties } else { Values::new() };
        Ok(Spec { setup, flags, options, properties, is_overridden, additions })
    }

    pub fn namespace(&self) -> &str {
        self.options.namespace.as_deref().filter(|name| !name.is_empty()).unwrap_or("default")
    }

    pub fn property(&self, name: &str) -> &Value {
        get(&self.properties, name)
    }

    pub fn files(&self) -> Result<Vec<File>> {
        match (self.setup.source, self.property("files")) {
            (Source::File, _) => Ok(vec![decode("`file`", self.property("file"))?]),
            (_, files) if is_truthy(files) => Ok(decode("`files`", files)?),
            _ => Err(no_files()),
        }
    }
}

fn no_files() -> Error {
    Error::fatal("`files` must be a list of at least one file")
}

fn properties(context: &Context) -> Result<(Values, bool)> {
    let mut properties = context.this().properties()?;
    let overrides =
        context.inputs().iter().filter(|(name, value)| OVERRIDES.contains(&name.as_str()) && is_truthy(value));
    let is_overridden = overrides.clone().any(|(name, _)| name != "api_mapping");
    properties.extend(overrides.map(|(name, value)| (name.clone(), value.clone())));
    Ok((properties, is_overridden))
}

/// Whether the property at `path` is false only because a built-in type says so.
pub(super) fn is_default_false(context: &Context, path: &[&str]) -> bool {
    let template = context.this().definition.template();
    path.iter().fold(&template.properties, |node, key| node.at(key)).as_bool() == Some(false)
        && !template.switched_off.contains(&path.join("."))
}

/// A mapping that may be given as YAML text. Nothing, or an empty one, gives null.
pub(super) fn mapping(name: &str, given: Option<&Value>) -> Result<Value> {
    let value = match given {
        Some(Value::String(text)) => crate::yaml::parse_value(text)
            .map_err(|error| Error::fatal(format!("`{name}` is not YAML")).because(error))?,
        other => other.cloned().unwrap_or_default(),
    };
    match value {
        _ if !is_truthy(&value) => Ok(Value::Null),
        Value::Object(_) => Ok(value),
        _ => Err(Error::fatal(format!("`{name}` must be a mapping"))),
    }
}

/// What can be told before the run, while some values are still calls.
pub(super) fn validate(context: &Context, source: Source) -> Result<()> {
    let properties = Value::from(properties(context)?.0);
    let definition = &properties["definition"];
    match (source, &properties["files"]) {
        (Source::Token | Source::Namespace, _) => Ok(()),
        (Source::Paths, _) => super::paths::validate(context, &properties),
        (Source::File, _) => validate_file(context, "`file`", &properties["file"]),
        (Source::Files, Value::Array(files)) if !files.is_empty() => {
            files.iter().try_for_each(|file| validate_file(context, "`files`", file))
        }
        (Source::Files, files) => has_calls(files).then_some(()).ok_or_else(no_files),
        _ if definition["metadata"]["name"].is_null() && !has_calls(definition) && context.inputs().is_empty() => {
            Err(Error::fatal("the definition needs a `metadata.name`"))
        }
        (Source::Inline, _) => Ok(()),
        (Source::Mapped, _) => {
            MAPPED_VERBS.iter().try_for_each(|(key, verbs)| match text_at(&properties["api_mapping"][key], "/method") {
                method if method.is_empty() || verbs.iter().any(|verb| method.starts_with(verb)) => Ok(()),
                method => Err(Error::fatal(format!("`api_mapping.{key}` names `{method}`, which does not {key}"))),
            })
        }
    }
}

/// The path and the variables of each file of the blueprint that the node names without the help of a function.
pub(super) fn written_files(context: &Context, source: Source) -> Vec<(String, Values)> {
    let properties = Value::from(properties(context).unwrap_or_default().0);
    let files = match source {
        Source::File => std::slice::from_ref(&properties["file"]),
        Source::Files => items_at(&properties, "/files"),
        _ => &[],
    };
    let named = files.iter().filter_map(|file| Some((file["resource_path"].as_str()?, &file["template_variables"])));
    let local = named.filter(|(path, _)| !path.contains("://") && context.require_file(path).is_ok());
    local.map(|(path, variables)| (path.into(), fields(variables))).collect()
}

/// `what` names it in errors.
fn validate_file(context: &Context, what: &str, file: &Value) -> Result<()> {
    match decode(what, file) {
        Ok(Deferred::Known(File { resource_path: Deferred::Known(path), .. })) => Ok(context.require_file(&path)?),
        Ok(_) => Ok(()),
        Err(_) if !file["resource_path"].is_string() => Err(Error::fatal("a file needs a `resource_path`")),
        Err(failure) => Err(failure.into()),
    }
}
