//! `/secrets`

use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Refusal, Request, Result};
use crate::engine::decode;
use crate::scripting::ctx::server::Script;

pub fn list(script: &Script, request: &Request) -> Result<Value> {
    request.require_only(&["key"])?;
    let names = script.session().secret_names()?.into_iter().filter(|name| request.allows("key", name));
    Ok(request.page(names.map(|name| json!({"key": name})).collect()))
}

pub fn get(script: &Script, key: &str) -> Result<Value> {
    let value = script.secret(key)?.ok_or_else(|| Refusal::not_found(format!("secret `{key}`")))?;
    Ok(json!({"key": key, "value": value}))
}

pub async fn change(script: &Script, request: &Request, key: &str) -> Result<Value> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Body {
        value: Value,
        update_if_exists: Option<bool>,
    }
    let body = decode::<Option<Body>>("the secret", &request.body)?.unwrap_or_default();
    let exists = script.session().secret_names()?.iter().any(|name| name == key);
    let value = match (request.method.as_str(), exists, body.value) {
        ("PUT", true, _) if body.update_if_exists != Some(true) => {
            return Err(Refusal(StatusCode::CONFLICT, format!("the secret `{key}` already exists")));
        }
        ("PATCH" | "DELETE", false, _) => return Err(Refusal::not_found(format!("secret `{key}`"))),
        ("DELETE", ..) => None,
        ("PATCH", _, Value::Null) => return get(script, key),
        (.., Value::String(text)) => Some(text),
        (.., other) => Some(other.to_string()),
    };
    script.set_secret(key, value.as_deref()).await?;
    Ok(json!({"key": key, "value": value}))
}
