//! Google credentials and access tokens, for the GCP back end and for GKE clusters.

mod credentials;
mod gcloud;
mod keyless;
mod token;

use serde_json::Value;
use url::Url;

pub use credentials::Credentials;
pub(crate) use gcloud::gcloud_project;

use crate::engine::{Failure, Result, Session};
use crate::sdk::environment::variable;

/// A token for Google's APIs and for GKE clusters, cached for the run and masked. See `Credentials::read` for the forms.
pub async fn access_token(session: &Session, credentials: &Value) -> Result<String> {
    Ok(Credentials::load(session, credentials).await?.token_for_clusters(session).await?)
}

/// Where a request for one of Google's URLs goes: `CTL_GCP_ENDPOINT` replaces the origin, and the path is kept.
pub fn redirected(url: &str) -> Result<Url> {
    let url = web_url("a Google address", url)?;
    let Some(endpoint) = variable("CTL_GCP_ENDPOINT") else { return Ok(url) };
    web_url("CTL_GCP_ENDPOINT", &endpoint)?;
    web_url("CTL_GCP_ENDPOINT", &format!("{}{}", endpoint.trim_end_matches('/'), &url[url::Position::BeforePath..]))
}

pub fn web_url(what: &str, text: &str) -> Result<Url> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| Failure::Fatal(format!("{what} must be an http or https URL, but is `{text}`")))
}

/// Sends a request, and logs its method, URL and status. Headers and bodies hold credentials, so they are left out.
pub(crate) async fn send_logged(request: reqwest::RequestBuilder) -> reqwest::Result<reqwest::Response> {
    let (client, request) = request.build_split();
    let request = request?;
    let line = format!("{} {}", request.method(), request.url());
    tracing::debug!("{line}");
    let response = client.execute(request).await?;
    tracing::debug!("{line}: {}", response.status());
    Ok(response)
}
