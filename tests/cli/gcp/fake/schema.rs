//! Holds requests and replies to Google's discovery documents. It fails without the reference material.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex};

use base64::Engine;
use fancy_regex::RegexBuilder;
use serde_json::Value;

use super::Call;
use crate::support::lab;

struct Document {
    whole: Value,
    /// Each with its path from the root.
    methods: Vec<(String, Value)>,
}

fn document(api: &str) -> Arc<Document> {
    static READ: LazyLock<Mutex<HashMap<String, Arc<Document>>>> = LazyLock::new(Mutex::default);
    let folder = Path::new(&lab("CTL_REFERENCE")).join("gcp-discovery");
    let read = || {
        let version =
            [("logging", 2), ("monitoring", 3)].iter().find(|(name, _)| *name == api).map_or(1, |found| found.1);
        let file = std::fs::File::open(folder.join(format!("{api}.v{version}.json.gz"))).unwrap();
        let mut text = String::new();
        flate2::read::GzDecoder::new(file).read_to_string(&mut text).unwrap();
        let (whole, mut methods): (Value, _) = (serde_json::from_str(&text).unwrap(), Vec::new());
        collect(&whole, whole["servicePath"].as_str().unwrap(), &mut methods);
        Arc::new(Document { whole, methods })
    };
    READ.lock().unwrap().entry(api.into()).or_insert_with(read).clone()
}

/// An API's discovery document, whole.
pub fn discovery_document(api: &str) -> Value {
    document(api).whole.clone()
}

fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn collect(resource: &Value, root: &str, methods: &mut Vec<(String, Value)>) {
    for (_, method) in fields(&resource["methods"]) {
        let path = method.get("flatPath").unwrap_or(&method["path"]).as_str().unwrap();
        let upload = method["mediaUpload"]["protocols"]["simple"]["path"].as_str().map(String::from);
        methods.extend([format!("/{root}{path}")].into_iter().chain(upload).map(|path| (path, method.clone())));
    }
    fields(&resource["resources"]).for_each(|(_, inner)| collect(inner, root, methods));
}

/// The values of a template's placeholders, if `path` fits it.
fn bind<'a>(template: &'a str, path: &'a str) -> Option<Vec<(&'a str, &'a str)>> {
    let (wanted, given): (Vec<_>, Vec<_>) = (template.split(['/', ':']).collect(), path.split(['/', ':']).collect());
    let is_alike = wanted.len() == given.len() && template.contains(':') == path.contains(':');
    let pairs = wanted.into_iter().zip(given);
    let fits = is_alike && pairs.clone().all(|(wanted, given)| wanted.starts_with('{') || wanted == given);
    fits.then(|| {
        pairs.filter_map(|(wanted, given)| Some((wanted.strip_prefix('{')?.strip_suffix('}')?, given))).collect()
    })
}

pub fn violations(call: &Call, reply: Option<&Value>) -> Vec<String> {
    let document = document(call.route().0);
    let request = format!("{} {}", call.method, call.path);
    let candidates = document.methods.iter().filter(|(_, method)| method["httpMethod"] == call.method);
    let bound = candidates.filter_map(|(template, method)| Some((bind(template, &call.path)?, method)));
    let Some((in_path, method)) = bound.min_by_key(|(in_path, _)| in_path.len()) else {
        return vec![format!("{request}: no such method")];
    };
    let mut check = Check { schemas: &document.whole["schemas"], allows_null: call.method == "PATCH", found: vec![] };
    for (name, value) in in_path {
        check.text(name, &method["parameters"][name], value);
    }
    for (name, value) in &call.query {
        match method["parameters"].get(name).or(document.whole["parameters"].get(name)) {
            Some(parameter) if parameter["location"] == "query" => check.text(name, parameter, value),
            _ => check.found.push(format!("{name}: no such parameter")),
        }
    }
    let required =
        fields(&method["parameters"]).filter(|(_, one)| one["required"] == true && one["location"] == "query");
    check.found.extend(
        required.filter(|(name, _)| !call.query.contains_key(*name)).map(|(name, _)| format!("{name}: missing")),
    );
    match method.get("request") {
        Some(schema) if !call.path.starts_with("/upload/") => check.value("request", schema, &call.body),
        None if !call.bytes.is_empty() => check.found.push("request: the method takes no body".into()),
        _ => {}
    }
    check.allows_null = false;
    if let Some((schema, reply)) = method.get("response").zip(reply) {
        check.value("reply", schema, reply);
    }
    check.found.into_iter().map(|problem| format!("{request}: {problem}")).collect()
}

struct Check<'a> {
    schemas: &'a Value,
    /// In a merge patch, null clears a field.
    allows_null: bool,
    found: Vec<String>,
}

impl Check<'_> {
    fn text(&mut self, at: &str, schema: &Value, text: &str) {
        // Some of Google's patterns repeat `\w` hundreds of times.
        let compile = |pattern| RegexBuilder::new(&format!("^(?:{pattern})$")).delegate_size_limit(1 << 28).build();
        let matches = |pattern| compile(pattern).unwrap().is_match(text).unwrap();
        let fits = match (schema["type"].as_str(), schema["format"].as_str()) {
            (Some("boolean"), _) => text.parse::<bool>().is_ok(),
            (_, Some("int64" | "uint64" | "int32" | "uint32")) => text.parse::<i128>().is_ok(),
            (_, Some("byte")) => base64::engine::general_purpose::STANDARD.decode(text).is_ok(),
            _ => schema["enum"].as_array().is_none_or(|allowed| allowed.contains(&text.into())),
        };
        if !fits || !schema["pattern"].as_str().is_none_or(matches) {
            self.found.push(format!("{at}: `{text}` is not allowed"));
        }
    }

    fn value(&mut self, at: &str, schema: &Value, value: &Value) {
        let schemas = self.schemas;
        let schema = schema["$ref"].as_str().map_or(schema, |name| &schemas[name]);
        match (schema["type"].as_str().unwrap(), value) {
            ("any", _) | ("boolean", Value::Bool(_)) | ("number", Value::Number(_)) => {}
            ("integer", Value::Number(number)) if !number.is_f64() => {}
            (_, Value::Null) if self.allows_null => {}
            ("string", Value::String(text)) => self.text(at, schema, text),
            ("array", Value::Array(items)) => items.iter().for_each(|item| self.value(at, &schema["items"], item)),
            ("object", Value::Object(entries)) => {
                for (name, value) in entries {
                    match schema["properties"].get(name).or(schema.get("additionalProperties")) {
                        Some(schema) => self.value(&format!("{at}.{name}"), schema, value),
                        None => self.found.push(format!("{at}.{name}: no such field")),
                    }
                }
            }
            (wanted, _) => self.found.push(format!("{at}: {value} is not of type {wanted}")),
        }
    }
}
