//! Answers the `ctx` command: each word steps into an attribute, a mapping or a method.

use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::Location;
use super::server::{Reply, Script, retry};
use crate::blueprint::and_suggestion;
use crate::engine::{Context, Failure, Level, NodeInstance, Result, lock};
use crate::sdk::facts;
use crate::sdk::template;
use crate::state::PropertyKind;
use crate::topology::{Values, path, python};

const METHODS: [&str; 11] = [
    "capabilities",
    "logger",
    "send_event",
    "returns",
    "abort_operation",
    "retry_operation",
    "download_resource",
    "download_resource_and_render",
    "get_resource",
    "get_resource_and_render",
    "plugin",
];

fn refuse<T>(message: impl Into<String>) -> Result<T> {
    Err(Failure::Fatal(message.into()))
}

/// The first word as an attribute's name, and the rest.
fn split(words: &[Value]) -> (String, &[Value]) {
    words.split_first().map_or((String::new(), words), |(first, rest)| (python::display(first).replace('-', "_"), rest))
}

/// A method's arguments by position, or by name in a final JSON object.
struct Arguments<'a>(&'a [Value], &'static [&'static str]);

impl Arguments<'_> {
    fn get(&self, name: &str) -> Option<&Value> {
        let keywords = self
            .0
            .last()
            .and_then(Value::as_object)
            .filter(|last| !last.is_empty() && last.keys().all(|key| self.1.contains(&key.as_str())));
        let positional = &self.0[..self.0.len() - usize::from(keywords.is_some())];
        let by_position = positional.get(self.1.iter().position(|known| *known == name)?);
        by_position.or_else(|| keywords?.get(name)).filter(|value| !value.is_null())
    }

    fn text(&self, name: &str) -> Option<String> {
        self.get(name).map(python::display)
    }

    fn retry(&self) -> Failure {
        let seconds = self.get("retry_after").and_then(|value| value.as_f64().or_else(|| value.as_str()?.parse().ok()));
        retry(self.text("message").unwrap_or_else(|| "the script asked for a retry".into()), seconds)
    }
}

pub(super) async fn answer(script: &Script, words: &[Value]) -> Result<Reply> {
    let (first, rest) = split(words);
    let (second, after_second) = split(rest);
    let retry_arguments = |words| Arguments(words, &["message", "retry_after"]);
    let value = match (first.as_str(), second.as_str()) {
        ("logger", level) => {
            let level = Level::deserialize(Value::from(level))
                .or_else(|_| refuse("`ctx logger` takes debug, info, warning or error, then a message"))?;
            script.log(level, after_second.iter().map(python::display).collect::<Vec<_>>().join(" "));
            Value::Null
        }
        ("send_event", _) => {
            script.log(Level::Info, rest.first().map(python::display).unwrap_or_default());
            Value::Null
        }
        ("returns", _) => script.conclude(Ok(rest.first().cloned().unwrap_or_default())).map(|()| Value::Null)?,
        ("abort_operation" | "retry_operation", _) => {
            let failure = match first.as_str() {
                "abort_operation" => Failure::Fatal(
                    Arguments(rest, &["message"]).text("message").unwrap_or_else(|| "the script aborted".into()),
                ),
                _ => retry_arguments(rest).retry(),
            };
            script.conclude(Err(failure.clone()))?;
            return Ok(Reply::Stop(failure.to_string()));
        }
        ("operation", "retry") => {
            script.retry_if_it_ends_well(retry_arguments(after_second).retry());
            Value::Null
        }
        ("download_resource" | "download_resource_and_render" | "get_resource" | "get_resource_and_render", _) => {
            return resource(script, &first, rest).await;
        }
        ("capabilities", _) => capabilities(script.context()?, rest)?,
        ("plugin", "workdir") => json!(script.session().lasting_folder().await?),
        ("node" | "instance" | "source" | "target", _) => return end(script, words).await.map(Reply::Result),
        _ => {
            let facts = script.context().map_or_else(|_| facts::of_session(script.session()), facts::of_operation);
            attribute("ctx", &facts, words, &[&METHODS[..], &["node", "instance", "source", "target"]].concat())?
        }
    };
    Ok(Reply::Result(value))
}

/// The runtime properties of the instance's targets: all of them by instance, or the one of a name.
fn capabilities(context: &Context, words: &[Value]) -> Result<Value> {
    let mut all = Values::new();
    for related in context.this().relationships() {
        context.note_read(&related.target, PropertyKind::Runtime, Vec::new());
        all.insert(related.target.id().to_string(), related.target.runtime_properties().into());
    }
    let (method, rest) = split(words);
    if method == "get_all" {
        return read(&all, rest);
    }
    let name = words.first().map(python::display).unwrap_or_default();
    match all.values().filter_map(|properties| properties.get(&name)).collect::<Vec<_>>()[..] {
        [only] => Ok(only.clone()),
        ref found => refuse(format!("{} of the related instances have the capability `{name}`", found.len())),
    }
}

fn attribute(owner: &str, facts: &Values, words: &[Value], others: &[&str]) -> Result<Value> {
    let (name, rest) = split(words);
    match (facts.get(&name), rest) {
        (Some(value), []) => Ok(value.clone()),
        (Some(Value::Object(inner)), _) if matches!(name.as_str(), "workflow_parameters" | "labels") => {
            read(inner, rest)
        }
        (Some(Value::Object(inner)), _) => attribute(&format!("{owner} {name}"), inner, rest, &[]),
        (Some(_), _) => refuse(format!("`{owner} {name}` takes no more words")),
        (None, _) => {
            let help = and_suggestion(&name, facts.keys().map(String::as_str).chain(others.iter().copied()));
            refuse(format!("`{owner}` has no `{name}`{help}"))
        }
    }
}

async fn end(script: &Script, words: &[Value]) -> Result<Value> {
    let context = script.context()?;
    let (first, rest) = split(words);
    let (instance, words) = match (first.as_str(), context.target()) {
        ("node" | "instance", None) => (context.this(), words),
        ("source", Some(_)) => (context.this(), rest),
        ("target", Some(target)) => (target, rest),
        (_, None) => {
            return refuse(format!(
                "`ctx {first}` is for a relationship's operations; use `ctx node` or `ctx instance`"
            ));
        }
        (_, Some(_)) => {
            return refuse(format!("in a relationship's operation, use `ctx source {first}` or `ctx target {first}`"));
        }
    };
    let (part, words) = split(words);
    let (name, rest) = split(words);
    match (part.as_str(), name.as_str()) {
        ("node", "properties") => {
            let properties = instance.properties()?;
            context.note_read(instance, PropertyKind::Node, path_read(&properties, rest));
            read(&properties, rest)
        }
        ("node", _) => attribute("ctx node", &facts::of_node(instance), words, &["properties"]),
        ("instance", "runtime_properties") => runtime_properties(script, instance, rest).await,
        ("instance", "host_ip") => {
            context.note_host_read(instance);
            let address = instance.host_ip()?.map(Value::from);
            address.map_or_else(|| refuse(format!("`{}` has no host with an `ip`", instance.node())), Ok)
        }
        ("instance", "update" | "refresh") => Ok(Value::Null),
        ("instance", "relationships") => Ok(super::calls::relationships(instance)),
        ("instance", _) => {
            attribute("ctx instance", &facts::of_instance(instance), words, &["runtime_properties", "host_ip"])
        }
        _ => refuse(format!("`ctx {first}` takes `node` or `instance`")),
    }
}

/// `a.b[0].c` as keys and indexes.
fn steps(word: &Value) -> Vec<Value> {
    let mut steps = Vec::new();
    for part in python::display(word).split('.') {
        let indexes = part.split_once('[').and_then(|(key, rest)| {
            let indexes: Option<Vec<i64>> =
                rest.strip_suffix(']')?.split("][").map(|index| index.parse().ok()).collect();
            Some((key, indexes?))
        });
        let (key, indexes) = indexes.unwrap_or((part, vec![]));
        steps.extend([Value::from(key)].into_iter().chain(indexes.into_iter().map(Value::from)));
    }
    steps
}

/// The path that `read` follows for these words. It is empty if they ask about the whole mapping.
fn path_read(mapping: &Values, words: &[Value]) -> Vec<Value> {
    let word = match words {
        [method, key, ..] if method == "get" => key,
        [word] => word,
        _ => return Vec::new(),
    };
    match python::display(word) {
        name if mapping.contains_key(&name) => vec![name.into()],
        name if name == "keys" || name == "copy" => Vec::new(),
        _ => steps(word),
    }
}

fn read(mapping: &Values, words: &[Value]) -> Result<Value> {
    let find = |word: &Value| {
        let steps = steps(word);
        let nested = || steps[1..].iter().try_fold(mapping.get(steps[0].as_str()?)?, path::step);
        nested().or_else(|| mapping.get(&python::display(word))).cloned()
    };
    match words {
        [] => Ok(mapping.clone().into()),
        [method, key, default @ ..] if method == "get" && default.len() <= 1 => {
            Ok(find(key).or(default.first().cloned()).unwrap_or_default())
        }
        [word] => match (find(word), word.as_str()) {
            (Some(value), _) => Ok(value),
            (None, Some("keys")) => Ok(mapping.keys().cloned().collect()),
            (None, Some("copy")) => Ok(mapping.clone().into()),
            _ => refuse(format!("illegal path: {}", python::display(word))),
        },
        [_, _] => refuse("these values are read-only"),
        _ => refuse("too many words: quote a value that has spaces"),
    }
}

async fn runtime_properties(script: &Script, instance: &NodeInstance, words: &[Value]) -> Result<Value> {
    // What the script changes by these methods would look like another's change.
    if words.first().is_some_and(|method| ["pop", "update", "clear"].iter().any(|name| method == name)) {
        lock(&script.seen).clear();
    }
    let result = match words {
        [method, key, default @ ..] if method == "pop" && default.len() <= 1 => {
            let names = [python::display(key)];
            let removed = instance.update_named_properties(&names, |properties| properties.shift_remove(&names[0]))?;
            removed
                .or(default.first().cloned())
                .map_or_else(|| refuse(format!("illegal path: {}", python::display(key))), Ok)?
        }
        [method, Value::Object(more)] if method == "update" => {
            let names: Vec<_> = more.keys().cloned().collect();
            instance
                .update_named_properties(&names, |properties| properties.extend(more.clone()))
                .map(|()| Value::Null)?
        }
        [method] if method == "clear" && !instance.record().runtime_properties.contains_key("clear") => {
            instance.update_runtime_properties(Values::clear).map(|()| Value::Null)?
        }
        [word, value] if word != "get" => set(script, instance, word, value)?,
        _ => {
            let properties = &instance.record().runtime_properties;
            let path = path_read(properties, words);
            lock(&script.seen).insert((instance.id().clone(), path.clone()), value_at(properties, &path).cloned());
            script.context()?.note_read(instance, PropertyKind::Runtime, path);
            return read(properties, words);
        }
    };
    script.session().flush().await?;
    Ok(result)
}

fn value_at<'a>(properties: &'a Values, steps: &[Value]) -> Option<&'a Value> {
    let (name, rest) = steps.split_first()?;
    rest.iter().try_fold(properties.get(name.as_str()?)?, path::step)
}

/// The last write wins, with a warning if the script had read something else there.
fn set(script: &Script, instance: &NodeInstance, word: &Value, value: &Value) -> Result<Value> {
    let (steps, name) = (steps(word), python::display(word));
    let seen = lock(&script.seen).remove(&(instance.id().clone(), steps.clone()));
    let outermost = Vec::from_iter(steps.first().map(python::display));
    let mut is_stale = false;
    let is_written = steps.len() <= crate::yaml::MAX_DEPTH
        && instance.update_named_properties(&outermost, |properties| {
            is_stale = seen.is_some_and(|seen| ![seen.as_ref(), Some(value)].contains(&value_at(properties, &steps)));
            write(properties, &steps, value).is_some()
        })?;
    if !is_written {
        return refuse(format!("illegal path: {name}"));
    }
    if is_stale {
        super::writes::warn_of_overwrite(script, instance, &name);
    }
    Ok(Value::Null)
}

/// Makes the mappings on the way. Changes nothing if the path runs through anything else.
fn write(properties: &mut Values, steps: &[Value], value: &Value) -> Option<()> {
    let name = steps.first()?.as_str()?;
    let mut whole = properties.get(name).cloned().unwrap_or_default();
    let mut place = &mut whole;
    for step in &steps[1..] {
        if place.is_null() {
            *place = json!({});
        }
        place = match (place, step) {
            (Value::Object(entries), Value::String(key)) => entries.entry(key).or_insert(Value::Null),
            (Value::Array(items), _) => path::position(step.as_i64()?, items.len()).map(|at| &mut items[at])?,
            _ => return None,
        };
    }
    *place = value.clone();
    properties.insert(name.into(), whole);
    Some(())
}

/// A template that speaks of the relationship's target may use any of its properties.
async fn render(context: &Context, path: &str, variables: &Values) -> Result<Arc<[u8]>> {
    let rendered = template::render_file(context, path, variables).await?;
    if let Some(target) = context.target()
        && context.text_file(path).await?.contains("target")
    {
        context.note_read(target, PropertyKind::Node, Vec::new());
        context.note_read(target, PropertyKind::Runtime, Vec::new());
        context.note_host_read(target);
    }
    Ok(rendered.into_bytes().into())
}

pub(super) async fn contents(script: &Script, path: &str, variables: Option<&Values>) -> Result<Arc<[u8]>> {
    match (script.context(), variables) {
        (context, Some(variables)) => render(context?, path, variables).await,
        (Ok(context), None) => context.file(path).await,
        (Err(_), None) => script.session().read_file(path).await,
    }
}

async fn resource(script: &Script, method: &str, words: &[Value]) -> Result<Reply> {
    let is_download = method.starts_with("download");
    let names: &[&str] = match is_download {
        true => &["resource_path", "target_path", "template_variables"],
        false => &["resource_path", "template_variables"],
    };
    let arguments = Arguments(words, names);
    let Some(path) = arguments.text("resource_path") else {
        return refuse(format!("`ctx {method}` takes the path of a file in the blueprint"));
    };
    let variables = method
        .ends_with("render")
        .then(|| arguments.get("template_variables").and_then(Value::as_object).cloned().unwrap_or_default());
    let bytes = contents(script, &path, variables.as_ref()).await?;
    if !is_download {
        return Ok(Reply::Result(String::from_utf8_lossy(&bytes).into()));
    }
    let (name, target) = (path.rsplit('/').next().unwrap_or_default().to_string(), arguments.text("target_path"));
    if script.location == Location::Remote {
        return Ok(Reply::File { name, target, bytes });
    }
    let (target, mode) = match target {
        Some(target) => (PathBuf::from(target), 0o666),
        None => (script.session().lasting_folder().await?.join(format!("{:08x}-{name}", rand::random::<u32>())), 0o600),
    };
    let file = Path::parent(&target)
        .map_or(Ok(()), std::fs::create_dir_all)
        .and_then(|()| std::fs::File::options().write(true).create(true).truncate(true).mode(mode).open(&target));
    file.and_then(|mut file| file.write_all(&bytes))
        .or_else(|error| refuse(format!("cannot write {}: {error}", target.display())))?;
    Ok(Reply::Result(json!(target)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scripting::ctx::client::Command;

    #[test]
    fn fuzzed_words_read_back_what_they_wrote_or_change_nothing() {
        let good = [
            "a.list[1].b @{\"x\":[1,2.5,null]}",
            "-t 5 --json-arg-prefix=% -- a.list[-1][0] %7 -j",
            "get a.text @true",
        ];
        let before = crate::sdk::json::fields(&json!({"a": {"list": [1, {"b": 2}, [3]], "text": "x"}}));
        crate::yaml::fuzz::run(&good, |text| {
            let Ok(command) = Command::parse(text.split(' ').map(String::from)) else { return };
            path_read(&before, &command.words);
            read(&before, &command.words).iter().for_each(|value| _ = command.print(value));
            let [word, value, ..] = &command.words[..] else { return };
            let (steps, mut after) = (steps(word), before.clone());
            match (steps.len() <= crate::yaml::MAX_DEPTH).then(|| write(&mut after, &steps, value)).flatten() {
                Some(()) => assert_eq!(value_at(&after, &steps), Some(value)),
                None => assert_eq!(after, before),
            }
        });
    }
}
