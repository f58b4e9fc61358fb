//! The functions whose result depends on their arguments alone.

use serde_json::Value;

use super::{path, python};
use crate::blueprint::Function;

pub(super) const MAX_TEXT_BYTES: usize = 16 << 20;

pub(super) fn apply(function: Function, arguments: &Value) -> Result<Value, String> {
    let items = arguments.as_array().map_or(std::slice::from_ref(arguments), Vec::as_slice);
    let misuse = || format!("`{}` takes {}", function.name(), function.usage());
    let text = |at: usize| items.get(at).and_then(Value::as_str).ok_or_else(misuse);
    let integer = |at: usize| items.get(at).map(|value| value.as_i64().ok_or_else(misuse)).transpose();
    Ok(match function {
        Function::Concat => items.iter().map(python::display).collect::<String>().into(),
        Function::Merge => {
            let mappings: Option<Vec<_>> = items.iter().map(Value::as_object).collect();
            mappings.ok_or_else(misuse)?.into_iter().flat_map(Clone::clone).collect()
        }
        Function::StringFind => {
            let whole = text(0)?;
            whole.find(text(1)?).map_or(-1, |at| whole[..at].chars().count() as i64).into()
        }
        Function::StringReplace => {
            let (whole, old, new) = (text(0)?, text(1)?, text(2)?);
            let count = integer(3)?.and_then(|count| usize::try_from(count).ok()).unwrap_or(usize::MAX);
            if whole.matches(old).count().min(count).saturating_mul(new.len()) > MAX_TEXT_BYTES {
                return Err(format!("the result of `string_replace` passes the limit of {} MiB", MAX_TEXT_BYTES >> 20));
            }
            whole.replacen(old, new, count).into()
        }
        Function::StringSplit => {
            if text(1)?.is_empty() {
                return Err("the separator of `string_split` is empty".into());
            }
            let parts: Vec<&str> = text(0)?.split(text(1)?).collect();
            match integer(2)? {
                None => parts.into(),
                Some(index) => match path::position(index, parts.len()) {
                    Some(position) => parts[position].into(),
                    None => {
                        return Err(format!("`string_split` has no index {index}: the text has {} parts", parts.len()));
                    }
                },
            }
        }
        Function::StringLower => arguments.as_str().ok_or_else(misuse)?.to_lowercase().into(),
        Function::StringUpper => arguments.as_str().ok_or_else(misuse)?.to_uppercase().into(),
        _ => return Err(misuse()),
    })
}
