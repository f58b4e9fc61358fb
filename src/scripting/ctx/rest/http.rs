//! The routes as Cloudify's own client reaches them. Its `Execution-Token` header names the operation.

use axum::Json;
use axum::body::Bytes;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::{Refusal, Request, Result};
use crate::engine::Failure;
use crate::scripting::ctx::server::{self, Script};
use crate::scripting::ctx::words;

pub async fn serve(method: Method, uri: Uri, headers: HeaderMap, body: Bytes) -> Response {
    respond(method, uri, headers, body).await.unwrap_or_else(|refusal| as_json(refusal.reply()))
}

fn as_json((status, body): (StatusCode, Value)) -> Response {
    if status == StatusCode::NO_CONTENT { status.into_response() } else { (status, Json(body)).into_response() }
}

async fn respond(method: Method, uri: Uri, headers: HeaderMap, body: Bytes) -> Result<Response> {
    let token = headers.get("Execution-Token").ok_or_else(|| Refusal::not_found("such address".into()))?;
    let script = token.to_str().ok().and_then(server::find);
    let script =
        script.ok_or_else(|| Refusal(StatusCode::UNAUTHORIZED, "this token is of no running operation".into()))?;
    let decode = |part| percent_encoding::percent_decode_str(part).decode_utf8_lossy().into_owned();
    let parts: Vec<_> = uri.path().split('/').filter(|part| !part.is_empty()).map(decode).collect();
    let path = match parts.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        // A plugin's process holds this request open, and so learns at once that ctl has died.
        ["alive"] => {
            drop(script);
            return std::future::pending().await;
        }
        ["resources", "blueprints", _tenant, _blueprint, ref path @ ..] => {
            return resource(&script, &path.join("/")).await;
        }
        ["resources", ..] => return Err(Refusal::not_found("such file".into())),
        ["api", "version"] => &parts[1..],
        ["api", _version, ..] => &parts[2..],
        _ => &parts[..],
    };
    let unreadable = |why| Failure::Fatal(format!("the request's body is not JSON: {why}"));
    let request = Request {
        method: method.to_string(),
        path: path.into(),
        query: url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned().collect(),
        body: if body.is_empty() { Value::Null } else { serde_json::from_slice(&body).map_err(unreadable)? },
    };
    Ok(as_json(super::answer(&script, request).await))
}

/// A file of the blueprint, or for a folder an object whose keys are its files.
async fn resource(script: &Script, path: &str) -> Result<Response> {
    if let Ok(bytes) = words::contents(script, path, None).await {
        return Ok(bytes.to_vec().into_response());
    }
    let context = script.context().ok().filter(|context| !context.names_under(path).is_empty());
    let files = context.ok_or_else(|| Refusal::not_found(format!("file `{path}`")))?.folder(path).await?;
    Ok(Json(files.into_iter().map(|file| (file.path, json!(null))).collect::<Value>()).into_response())
}
