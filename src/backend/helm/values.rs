//! A release's values. `--set` would show them to every user of the machine, so ctl follows its rules itself, and
//! hands helm the result on standard input.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::files;
use super::flags::{self, Flag};
use super::program::Command;
use super::release::Config;
use crate::engine::Context;
use crate::sdk::encoding::json_for_yaml;
use crate::sdk::{Error, Result};
use crate::state::{Mask, is_sensitive_name};

/// Helm's own limits on a path.
const MOST_SEGMENTS: usize = 30;
const HIGHEST_INDEX: usize = 65_536;
/// A number from a values file is a float, which Go prints with an exponent from here on.
const FIRST_WITH_EXPONENT: u64 = 1_000_000;

/// An entry of `set_values`.
#[derive(Clone, Deserialize)]
pub struct SetValue {
    #[serde(deserialize_with = "flags::text")]
    name: String,
    #[serde(default)]
    value: Value,
}

/// All the values that a release is given.
#[derive(Default, Serialize)]
pub struct Values {
    /// The text of each values file, for helm to read in its own way.
    files: Vec<String>,
    /// Laid over the files.
    set: Value,
    /// Only `--set` gives a chart an integer, so those that are no secret go that way too.
    integers: Vec<(Vec<Segment>, i64)>,
    #[serde(skip)]
    parsed_files: Vec<Value>,
    /// Of `files`, as the blueprint has them.
    #[serde(skip)]
    names: Vec<String>,
}

/// One part of the name of a value.
#[derive(Clone, Serialize)]
enum Segment {
    Key(String),
    Index(usize),
}

/// How the text of a value is read.
type Typing = fn(&str) -> Value;

impl Values {
    pub async fn read(context: &Context, config: &Config) -> Result<Values> {
        let (flags, set_values) = (&config.flags, config.set_values.as_deref().unwrap_or_default());
        let mut values = Values { set: config.values.clone().into(), ..Values::default() };
        let named = |name| flags.iter().filter(move |flag| flag.name == name);
        let listed = named("values").flat_map(|flag| flag.value.split(','));
        let files = [&config.values_file].into_iter().chain(&config.values_files).map(String::as_str);
        for name in files.chain(listed).filter(|name| !name.is_empty()) {
            let text = context.text_file(name).await?;
            values.parsed_files.extend(crate::yaml::parse_values(&text).unwrap_or_default());
            values.files.push(text);
            values.names.push(name.into());
        }
        values.parsed_files.iter().for_each(|parsed| context.mask().learn_named(parsed));
        // Helm applies the kinds in this order, wherever they stand.
        for kind in flags::VALUES.iter().skip(1) {
            for flag in named(kind) {
                values.apply_flag(context, flag).await?;
            }
            if *kind != "set" {
                continue;
            }
            for SetValue { name, value } in set_values {
                match value {
                    Value::String(text) => values.assign_text(context.mask(), name, text, typed)?,
                    Value::Number(number) => values.assign_text(context.mask(), name, &number.to_string(), typed)?,
                    other => values.assign(context.mask(), &path(name)?, other.clone()),
                }
            }
        }
        let Values { integers, set, .. } = &mut values;
        integers.retain(|(path, integer)| find(set, path).is_some_and(|last| last == integer));
        Ok(values)
    }

    async fn apply_flag(&mut self, context: &Context, flag: &Flag) -> Result<()> {
        let malformed = || Error::fatal(format!("the flag `{}` takes NAME=VALUE", flag.name));
        let (mask, mut rest) = (context.mask(), flag.value.as_str());
        while !rest.is_empty() {
            let (name, after) = split(rest, '=');
            let after = after.ok_or_else(malformed)?;
            let length = match flag.name.as_str() {
                "set-literal" => {
                    self.assign(mask, &path(name)?, after.into());
                    after.len()
                }
                "set-json" => {
                    let mut documents = serde_json::Deserializer::from_str(after).into_iter();
                    self.assign(mask, &path(name)?, documents.next().and_then(Result::ok).ok_or_else(malformed)?);
                    documents.byte_offset()
                }
                "set-file" => {
                    let file = split(after, ',').0;
                    let text = context.text_file(&unescape(file)).await?;
                    self.assign(mask, &path(name)?, text.into());
                    file.len()
                }
                kind => {
                    let typing: Typing = if kind == "set" { typed } else { |text| text.into() };
                    let list = after.get(..=split(after, '}').0.len()).filter(|_| after.starts_with('{'));
                    let written = list.unwrap_or(split(after, ',').0);
                    self.assign_text(mask, name, &list.map_or_else(|| unescape(written), String::from), typing)?;
                    written.len()
                }
            };
            rest = after.get(length..).unwrap_or_default().trim_start_matches(',');
        }
        Ok(())
    }

    fn assign_text(&mut self, mask: &Mask, name: &str, text: &str, typing: Typing) -> Result<()> {
        let path = path(name)?;
        let is_secret = is_sensitive(&path) || mask.apply(text) != text;
        let assign = |values: &mut Values, path: Vec<Segment>, text: &str| {
            let mut value = typing(text);
            match value.as_i64() {
                Some(integer) if !is_secret => values.integers.push((path.clone(), integer)),
                Some(integer) if integer.unsigned_abs() >= FIRST_WITH_EXPONENT => value = text.into(),
                _ => {}
            }
            values.assign(mask, &path, value);
        };
        let Some((items, Some(""))) = text.strip_prefix('{').map(|list| split(list, '}')) else {
            assign(self, path, text);
            return Ok(());
        };
        self.assign(mask, &path, json!([]));
        let items = std::iter::successors(Some(split(items, ',')), |(_, rest)| Some(split((*rest)?, ',')));
        for (at, (item, _)) in items.enumerate() {
            assign(self, [path.as_slice(), &[Segment::Index(at)]].concat(), &unescape(item));
        }
        Ok(())
    }

    fn assign(&mut self, mask: &Mask, path: &[Segment], value: Value) {
        if is_sensitive(path) {
            mask.learn_all(&value)
        } else {
            mask.learn_named(&value)
        }
        // A later file replaces a list whole, so one that is changed in part starts as the files have it.
        if let Some(list) =
            path.iter().position(|segment| matches!(segment, Segment::Index(_))).and_then(|at| path.get(..at))
            && find(&self.set, list).is_none()
            && let Some(before) = self.parsed_files.iter().rev().find_map(|file| find(file, list))
        {
            *place(&mut self.set, list) = before.clone();
        }
        *place(&mut self.set, path) = value;
    }

    /// Writes the files into `folder`. Gives the command their names, and the rest on its standard input.
    pub fn hand_to<'a>(&self, mut command: Command<'a>, folder: &Path) -> Result<Command<'a>> {
        for (at, (text, name)) in self.files.iter().zip(&self.names).enumerate() {
            let path = folder.join(format!("values-{}.yaml", at + 1));
            files::write(&path, text.as_bytes(), files::PRIVATE)?;
            command = command.arg("--values").arg(&path).naming(&path, name);
        }
        let integers = self.integers.iter().map(|(path, value)| format!("--set={}={value}", written(path)));
        Ok(command.arg("--values=-").args(integers).input(json_for_yaml(&self.set)))
    }
}

/// As `--set` reads a scalar.
fn typed(text: &str) -> Value {
    match text.to_ascii_lowercase().as_str() {
        "true" => true.into(),
        "false" => false.into(),
        "null" => Value::Null,
        _ if text.starts_with('0') && text != "0" => text.into(),
        _ => text.parse::<i64>().map_or_else(|_| text.into(), Value::from),
    }
}

/// At the first `mark` that no backslash escapes.
fn split(text: &str, mark: char) -> (&str, Option<&str>) {
    let mut is_escaped = false;
    let is_mark = |c: char| {
        let was_escaped = std::mem::take(&mut is_escaped);
        is_escaped = c == '\\' && !was_escaped;
        c == mark && !was_escaped
    };
    text.split_once(is_mark).map_or((text, None), |(before, after)| (before, Some(after)))
}

fn unescape(text: &str) -> String {
    let mut rest = text.chars();
    std::iter::from_fn(|| rest.next().and_then(|c| if c == '\\' { rest.next() } else { Some(c) })).collect()
}

/// Reads `a.b[0].c\.d`.
fn path(name: &str) -> Result<Vec<Segment>> {
    let read = || {
        let mut segments = Vec::new();
        for (part, _) in std::iter::successors(Some(split(name, '.')), |(_, rest)| Some(split((*rest)?, '.'))) {
            let (key, indexes) = split(part, '[');
            segments.push(Segment::Key(Some(unescape(key)).filter(|key| !key.is_empty())?));
            for index in indexes.into_iter().flat_map(|indexes| indexes.split('[')) {
                segments.push(Segment::Index(index.strip_suffix(']')?.parse().ok().filter(|at| *at <= HIGHEST_INDEX)?));
            }
        }
        Some(segments).filter(|segments| segments.len() <= MOST_SEGMENTS)
    };
    read().ok_or_else(|| Error::fatal(format!("`{name}` is not the name of a value, such as `a.b[0].c`")))
}

fn written(path: &[Segment]) -> String {
    let escape = |c: char| if r"\.,=[".contains(c) { format!("\\{c}") } else { c.into() };
    let segment = |segment: &Segment| match segment {
        Segment::Key(key) => format!(".{}", key.chars().map(escape).collect::<String>()),
        Segment::Index(at) => format!("[{at}]"),
    };
    path.iter().map(segment).collect::<String>().replacen('.', "", 1)
}

fn is_sensitive(path: &[Segment]) -> bool {
    matches!(path.last(), Some(Segment::Key(key)) if is_sensitive_name(key))
}

fn find<'v>(root: &'v Value, path: &[Segment]) -> Option<&'v Value> {
    path.iter().try_fold(root, |value, segment| match segment {
        Segment::Key(key) => value.get(key),
        Segment::Index(at) => value.get(at),
    })
}

/// Makes the way to `path`, replacing whatever is in it.
fn place<'v>(value: &'v mut Value, path: &[Segment]) -> &'v mut Value {
    let Some((segment, rest)) = path.split_first() else { return value };
    match (segment, value) {
        (Segment::Key(key), Value::Object(entries)) => place(entries.entry(key).or_insert(Value::Null), rest),
        (Segment::Index(at), Value::Array(items)) => {
            items.resize(items.len().max(at + 1), Value::Null);
            place(&mut items[*at], rest)
        }
        (segment, other) => {
            *other = if matches!(segment, Segment::Key(_)) { json!({}) } else { json!([]) };
            place(other, path)
        }
    }
}
