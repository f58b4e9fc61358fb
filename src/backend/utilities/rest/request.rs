//! Sends one call of a template.

use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use reqwest::header::CONTENT_TYPE;
use serde::Deserialize;
use serde_json::Value;

use super::answer::Answer;
use crate::engine::{Context, Failure, Level, Remote, explain};
use crate::sdk::{Error, Result, json};
use crate::state::Digest;
use crate::state::tls::{self, Authorities, ClientCertificate};
use crate::topology::{Values, python};

const MAX_ANSWER_BYTES: usize = 64 << 20;

/// A call's own fields, laid over the node's properties.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Request {
    hosts: Vec<String>,
    /// Its default is an empty list.
    host: Value,
    port: Value,
    ssl: bool,
    verify: Value,
    cert: Option<String>,
    timeout: Option<f64>,
    proxies: IndexMap<String, String>,
    path: String,
    method: Option<String>,
    headers: Values,
    params: Values,
    auth: Values,
    payload: Value,
    #[serde(alias = "raw_payload")]
    payload_raw: Option<String>,
    payload_format: Option<String>,
    files: Values,
    files_raw: IndexMap<String, String>,
    retry_on_connection_error: bool,
}

/// What a request carries.
enum Body {
    None,
    Raw(Vec<u8>),
    /// With its content type.
    Typed(Vec<u8>, String),
}

/// A list repeats its name, and null leaves it out.
fn pairs(values: &Values) -> Vec<(&str, String)> {
    let all = values.iter().flat_map(|(name, value)| {
        let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        items.iter().filter(|item| !item.is_null()).map(move |item| (name.as_str(), python::display(item)))
    });
    all.collect()
}

/// PEM text, or the file that holds it.
async fn pem(context: &Context, given: &str) -> Result<Arc<[u8]>> {
    if given.contains("-----BEGIN") { Ok(given.as_bytes().into()) } else { Ok(context.credential_file(given).await?) }
}

impl Request {
    /// Tries each host until one can be reached.
    pub async fn send(&self, context: &Context) -> Result<Answer> {
        let (client, body) = (self.client(context).await?, self.body(context).await?);
        let method = self.method.as_deref().unwrap_or("GET").to_uppercase();
        let method: reqwest::Method =
            method.parse().map_err(|_| Error::fatal(format!("`{method}` is no HTTP method")))?;
        let only = if self.hosts.is_empty() { self.host.as_str() } else { None };
        let mut last_error = Error::fatal("neither `hosts` nor `host` is given");
        for host in self.hosts.iter().map(String::as_str).chain(only) {
            let url = self.url(host)?;
            let call = format!("{method} {}{}", url.origin().ascii_serialization(), url.path());
            context.progress(&call);
            let error = match receive(self.fill(client.request(method.clone(), url), &body), &call).await {
                Ok(answer) => {
                    return answer.inspect(|answer| context.log(Level::Info, format!("{call}: {}", answer.status)));
                }
                Err(error) => error,
            };
            let is_unreachable = error.is_connect();
            let cause = explain(&error.without_url());
            last_error = if self.retry_on_connection_error {
                Error::from(Failure::Retry { message: call, after: None }).because(cause)
            } else {
                Error::failed(call).because(cause)
            };
            // The server may have acted on a request that it did not answer.
            if !is_unreachable {
                break;
            }
        }
        Err(last_error)
    }

    fn url(&self, host: &str) -> Result<url::Url> {
        let scheme = if self.ssl { "https" } else { "http" };
        let port = if self.port.is_null() || self.port == -1 {
            String::new()
        } else {
            format!(":{}", python::display(&self.port))
        };
        let slash = if self.path.starts_with('/') { "" } else { "/" };
        let text = format!("{scheme}://{host}{port}{slash}{}", self.path);
        text.parse().map_err(|error| Error::fatal(format!("`{text}` is not a URL")).because(error))
    }

    fn is_in_query(&self) -> bool {
        self.payload_format.as_deref() == Some("urlencoded") && self.payload.is_object()
    }

    fn fill(&self, mut request: reqwest::RequestBuilder, body: &Body) -> reqwest::RequestBuilder {
        request = request.query(&pairs(&self.params));
        if self.is_in_query()
            && let Some(payload) = self.payload.as_object()
        {
            request = request.query(&pairs(payload));
        }
        for (name, value) in pairs(&self.headers) {
            request = request.header(name, value);
        }
        if let Some(user) = self.auth.get("user") {
            request = request.basic_auth(python::display(user), self.auth.get("password").map(python::display));
        }
        if let Some(timeout) = self.timeout.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()) {
            request = request.timeout(timeout);
        }
        let names_type = self.headers.keys().any(|name| name.eq_ignore_ascii_case(CONTENT_TYPE.as_str()));
        match body {
            Body::None => request,
            Body::Typed(bytes, kind) if !names_type => request.header(CONTENT_TYPE, kind).body(bytes.clone()),
            Body::Raw(bytes) | Body::Typed(bytes, _) => request.body(bytes.clone()),
        }
    }

    async fn body(&self, context: &Context) -> Result<Body> {
        if !self.files.is_empty() || !self.files_raw.is_empty() {
            return self.multipart(context).await;
        }
        let is_json = self.payload_format.as_deref().is_none_or(|format| format == "json");
        let json = |bytes| Body::Typed(bytes, "application/json".into());
        Ok(match (&self.payload_raw, &self.payload) {
            (Some(file), _) if is_json => json(context.file(file).await?.to_vec()),
            (Some(file), _) => Body::Raw(context.file(file).await?.to_vec()),
            (None, payload) if payload.is_null() || self.is_in_query() => Body::None,
            (None, payload) if is_json => json(python::json(payload).into()),
            (None, Value::Object(fields)) => {
                let form = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs(fields)).finish();
                Body::Typed(form.into(), "application/x-www-form-urlencoded".into())
            }
            (None, payload) => Body::Raw(python::display(payload).into()),
        })
    }

    async fn multipart(&self, context: &Context) -> Result<Body> {
        let boundary = Digest::random().to_string();
        let mut body = Vec::new();
        let mut add = |name: &str, file: Option<&str>, kind: Option<&str>, content: &[u8]| {
            let escape = |text: &str| text.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A");
            let file = file.map(|file| format!("; filename=\"{}\"", escape(file))).unwrap_or_default();
            let kind = kind.map(|kind| format!("Content-Type: {}\r\n", escape(kind))).unwrap_or_default();
            let disposition = format!("Content-Disposition: form-data; name=\"{}\"{file}", escape(name));
            body.extend([format!("--{boundary}\r\n{disposition}\r\n{kind}\r\n").as_bytes(), content, b"\r\n"].concat());
        };
        if !self.is_in_query() {
            for (name, value) in pairs(&json::fields(&self.payload)) {
                add(name, None, None, value.as_bytes());
            }
        }
        for (name, file) in &self.files_raw {
            add(name, Some(name), None, &context.file(file).await?);
        }
        for (name, part) in &self.files {
            match part.as_array().map(Vec::as_slice) {
                Some([file, content, rest @ ..]) => {
                    add(name, file.as_str(), rest.first().and_then(Value::as_str), python::display(content).as_bytes())
                }
                _ => add(name, Some(name), None, python::display(part).as_bytes()),
            }
        }
        body.extend(format!("--{boundary}--\r\n").bytes());
        Ok(Body::Typed(body, format!("multipart/form-data; boundary={boundary}")))
    }

    async fn client(&self, context: &Context) -> Result<reqwest::Client> {
        let unusable = |what: &'static str| {
            move |error: reqwest::Error| Error::fatal(format!("cannot use {what}")).because(explain(&error))
        };
        let authorities = match &self.verify {
            Value::String(given) if self.ssl && !given.is_empty() => {
                let found = tls::certificates(&pem(context, given).await?);
                Authorities::Only(found.map_err(|why| Error::fatal("cannot use `verify`").because(why))?)
            }
            Value::Bool(false) => Authorities::Anyone,
            // Plain HTTP is not spared the check, since it may be redirected.
            _ => Authorities::SystemAnd(Vec::new()),
        };
        let mut own = None;
        if let Some(given) = self.cert.as_deref().filter(|given| !given.is_empty()) {
            let both = pem(context, given).await?.to_vec();
            own = Some(ClientCertificate { chain: both.clone(), key: both });
        }
        let builder = Remote::trusting(authorities, own.as_ref());
        // A server may take as long to answer as the call's `timeout`, or else the operation's, allows.
        let mut builder = builder
            .map_err(|why| Error::fatal("cannot use `cert`").because(why))?
            .read_timeout(Duration::from_secs(24 * 60 * 60));
        if let Some(proxy) = self.proxies.get(if self.ssl { "https" } else { "http" }).or(self.proxies.get("all")) {
            builder = builder.proxy(reqwest::Proxy::all(proxy).map_err(unusable("`proxies`"))?);
        }
        builder.build().map_err(unusable("the connection's settings"))
    }
}

async fn receive(request: reqwest::RequestBuilder, call: &str) -> reqwest::Result<Result<Answer>> {
    tracing::debug!("{call}");
    let mut response = request.send().await?;
    tracing::debug!("{call}: {}", response.status());
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_ANSWER_BYTES {
            let limit = MAX_ANSWER_BYTES >> 20;
            return Ok(Err(Error::fatal(call).because(format!("the answer is larger than the limit of {limit} MiB"))));
        }
    }
    let (status, headers) = (response.status(), response.headers().clone());
    Ok(Ok(Answer { call: call.into(), status, headers, body: String::from_utf8_lossy(&body).into_owned() }))
}
