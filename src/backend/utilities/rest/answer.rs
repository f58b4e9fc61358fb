//! Judges the answer to a call, and picks out what is kept of it.

use reqwest::header::{CONTENT_TYPE, HeaderMap, SET_COOKIE};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::blueprint::dotted;
use crate::engine::Failure;
use crate::sdk::{Error, Result};
use crate::topology::{path, python};

/// A server's whole answer to one call.
pub struct Answer {
    /// The method and URL, for messages.
    pub call: String,
    pub status: reqwest::StatusCode,
    pub headers: HeaderMap,
    pub body: String,
}

/// What a call expects of its answer, and keeps of it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Rules {
    recoverable_codes: Vec<u16>,
    successful_codes: Vec<u16>,
    response_format: Option<String>,
    nonrecoverable_response: Vec<Value>,
    response_expectation: Vec<Value>,
    response_translation: Value,
    header_translation: Value,
    cookies_translation: Value,
    translation_format: Option<String>,
}

impl Answer {
    fn fatal(&self, why: impl std::fmt::Display) -> Error {
        Error::fatal(&self.call).because(why)
    }

    fn retry(&self, why: impl std::fmt::Display) -> Error {
        Error::from(Failure::Retry { message: self.call.clone(), after: None }).because(why)
    }

    fn header_values(&self) -> Value {
        self.headers.iter().map(|(name, value)| (name.as_str(), String::from_utf8_lossy(value.as_bytes()))).collect()
    }

    fn cookies(&self) -> Value {
        let all = self.headers.get_all(SET_COOKIE).into_iter();
        all.filter_map(|header| header.to_str().ok()?.split(';').next()?.trim().split_once('=')).collect()
    }

    /// The first rule, each being `[KEY..., PATTERN]`, whose pattern matches or misses as `matches` says.
    fn find(&self, body: &Value, rules: &[Value], matches: bool) -> Result<Option<String>> {
        let several: Option<Vec<&[Value]>> = rules.iter().map(|rule| rule.as_array().map(Vec::as_slice)).collect();
        for (pattern, steps) in several.unwrap_or_else(|| vec![rules]).into_iter().filter_map(<[Value]>::split_last) {
            let found = path::require(body, steps).map_err(|lack| self.retry(format!("the answer {lack}")))?;
            let (pattern, text) = (python::display(pattern), python::display(found));
            let found = fancy_regex::Regex::new(&pattern)
                .and_then(|regex| Ok(regex.find(text.as_str())?.map(|found| found.start())));
            if (found.map_err(|error| self.fatal(format!("pattern `{pattern}`: {error}")))? == Some(0)) == matches {
                return Ok(Some(format!("`{}` is `{text:.200}`", dotted(&steps.into()))));
            }
        }
        Ok(None)
    }
}

impl Rules {
    pub fn apply(&self, answer: &Answer, kept: &mut Value) -> Result<()> {
        let code = answer.status.as_u16();
        if code >= 400 && !self.successful_codes.contains(&code) {
            let why = format!("{} {:.300}", answer.status, answer.body.trim());
            let why = why.trim_end();
            return Err(if self.recoverable_codes.contains(&code) { answer.retry(why) } else { answer.fatal(why) });
        }
        let mut keep = |part: &str, source: &Value, rules: &Value| {
            self.translate(source, rules, kept).map_err(|lack| answer.fatal(format!("{part} {lack}")))
        };
        let mut headers = answer.header_values();
        spell_as_in(&self.header_translation, &mut headers);
        keep("the list of headers", &headers, &self.header_translation)?;
        keep("the list of cookies", &answer.cookies(), &self.cookies_translation)?;

        let is_xml = answer
            .headers
            .get(CONTENT_TYPE)
            .and_then(|kind| kind.to_str().ok())
            .is_some_and(|kind| kind.contains("xml"));
        let is_read = python::is_truthy(&self.response_translation)
            || !self.response_expectation.is_empty()
            || !self.nonrecoverable_response.is_empty();
        let body = match self.response_format.as_deref().unwrap_or("auto").to_lowercase().as_str() {
            "text" => return mirror(&answer.body.as_str().into(), &json!(["text"]), kept).map_err(Error::fatal),
            "raw" => return Ok(()),
            "auto" | "json" | "xml" if !is_read => return Ok(()),
            format if format == "xml" || format == "auto" && is_xml => {
                super::xml::read(&answer.body).map_err(|why| answer.fatal(format!("the answer is not XML: {why}")))?
            }
            "auto" | "json" => serde_json::from_str(&answer.body)
                .map_err(|why| answer.fatal(format!("the answer is not JSON: {why}")))?,
            other => {
                return Err(answer.fatal(format!("`response_format` is `{other}`, not auto, json, xml, text or raw")));
            }
        };
        if let Some(found) = answer.find(&body, &self.nonrecoverable_response, true)? {
            return Err(answer.fatal(format!("{found}, which matches `nonrecoverable_response`")));
        }
        if let Some(found) = answer.find(&body, &self.response_expectation, false)? {
            return Err(answer.retry(format!("{found}, which does not match `response_expectation`")));
        }
        keep("the answer", &body, &self.response_translation)
    }

    /// The error says what `source` lacks.
    fn translate(&self, source: &Value, rules: &Value, kept: &mut Value) -> Result<(), String> {
        let pairs = Vec::<(Vec<Value>, Vec<Value>)>::deserialize(rules);
        match (self.translation_format.as_deref(), rules, pairs) {
            (Some("v3"), Value::Object(rules), _) => {
                let step = |value, key: &Value| {
                    path::step(value, key).or_else(|| value.get(dotted(key).parse::<usize>().ok()?))
                };
                for (name, steps) in rules {
                    let found = steps.as_array().into_iter().flatten().try_fold(source, step);
                    save(kept, &[name.as_str().into()], found.cloned().unwrap_or_default());
                }
                Ok(())
            }
            (.., Ok(pairs)) => pairs.iter().try_for_each(|(from, to)| copy(source, from, to, kept)),
            _ => mirror(source, rules, kept),
        }
    }
}

/// Header names have no case, so each is also listed as the rules spell it.
fn spell_as_in(rules: &Value, headers: &mut Value) {
    let names: Vec<&str> = match rules {
        Value::Array(items) => return items.iter().for_each(|item| spell_as_in(item, headers)),
        Value::Object(entries) => {
            entries.values().for_each(|item| spell_as_in(item, headers));
            entries.keys().map(String::as_str).collect()
        }
        other => other.as_str().into_iter().collect(),
    };
    for name in names {
        if let Some(value) = headers.get(name.to_lowercase()).cloned() {
            save(headers, &[name.into()], value);
        }
    }
}

/// The first format: the rules have the shape of the answer, with a destination where a value is wanted.
fn mirror(source: &Value, rules: &Value, kept: &mut Value) -> Result<(), String> {
    let mut below = |key: Value, rules| mirror(path::require(source, &[key])?, rules, kept);
    match rules {
        Value::Object(entries) => entries.iter().try_for_each(|(key, rules)| below(key.as_str().into(), rules)),
        Value::Array(items) if items.iter().all(|item| item.is_array() || item.is_object()) => items
            .iter()
            .enumerate()
            .filter(|_| python::is_truthy(source))
            .try_for_each(|(index, rules)| below(index.into(), rules)),
        Value::Array(destination) => {
            save(kept, destination, source.clone());
            Ok(())
        }
        _ => Ok(()),
    }
}

/// The second format: from one path to another. A list within `from` is followed in every item.
fn copy(source: &Value, from: &[Value], to: &[Value], kept: &mut Value) -> Result<(), String> {
    let (before, rest) = from.split_at(from.iter().position(Value::is_array).unwrap_or(from.len()));
    let found = path::require(source, before)?;
    let [Value::Array(inner), after @ ..] = rest else {
        save(kept, to, found.clone());
        return Ok(());
    };
    let items = found.as_array().ok_or_else(|| format!("has no list at `{}`", dotted(&before.into())))?;
    let (list, within) = match to {
        [list @ .., Value::Array(within)] => (list, within.as_slice()),
        list => (list, [].as_slice()),
    };
    // Several rules may fill the items of one list.
    let mut copies = path::require(kept, list).ok().and_then(Value::as_array).cloned().unwrap_or_default();
    copies.resize(items.len(), Value::Null);
    for (item, kept) in items.iter().zip(&mut copies) {
        copy(item, &[inner.as_slice(), after].concat(), within, kept)?;
    }
    save(kept, list, copies.into());
    Ok(())
}

fn save(place: &mut Value, steps: &[Value], value: Value) {
    match (steps, place) {
        ([], place) => *place = value,
        ([key, rest @ ..], Value::Object(entries)) => {
            save(entries.entry(dotted(key)).or_insert(Value::Null), rest, value)
        }
        (_, place) => {
            *place = json!({});
            save(place, steps, value)
        }
    }
}
