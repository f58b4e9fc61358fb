//! Credentials that hold no key: workload identity federation, and acting as a service account.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{redirected, send_logged, web_url};
use crate::engine::{Session, explain};
use crate::sdk::environment::expand_home;
use crate::sdk::{Error, Result};

/// Another system's proof of identity, which Google's token service exchanges.
#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
pub(super) struct Federation {
    audience: String,
    subject_token_type: String,
    #[serde(default = "token_url")]
    token_url: String,
    credential_source: Source,
    /// For a pool of people: the project that pays.
    workforce_pool_user_project: Option<String>,
}

/// Where the proof is. It is read anew for each exchange, since whoever issues it renews it.
#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
struct Source {
    file: Option<String>,
    url: Option<String>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    #[serde(default)]
    format: Format,
    /// Set only for AWS, whose `url` is not that of a token.
    environment_id: Option<String>,
}

/// Text, or JSON with the proof in one field.
#[derive(Clone, Default, PartialEq, Eq, Hash, Deserialize)]
struct Format {
    subject_token_field_name: Option<String>,
}

/// The service account to act as.
#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
pub(super) struct Impersonation {
    service_account_impersonation_url: String,
    #[serde(default)]
    delegates: Vec<String>,
}

fn token_url() -> String {
    "https://sts.googleapis.com/v1/token".into()
}

impl Federation {
    pub fn validate(&self) -> Result<()> {
        web_url("`token_url`", &self.token_url)?;
        let Source { file, url, environment_id, .. } = &self.credential_source;
        if environment_id.is_none() && (file.is_some() || url.is_some()) {
            return Ok(());
        }
        Err(Error::fatal("ctl supports only a `credential_source` that is a `file` or a `url`")
            .advise("for AWS, an executable or a certificate, give a ready token in GOOGLE_OAUTH_ACCESS_TOKEN"))
    }

    pub async fn request(&self, session: &Session, scope: &str) -> Result<reqwest::RequestBuilder> {
        let proof = self.credential_source.read(session).await?;
        session.mask().learn(&proof);
        let mut form = vec![
            ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
            ("requested_token_type", "urn:ietf:params:oauth:token-type:access_token"),
            ("audience", &self.audience),
            ("scope", scope),
            ("subject_token_type", &self.subject_token_type),
            ("subject_token", &proof),
        ];
        let options = self.workforce_pool_user_project.as_ref().map(|name| json!({"userProject": name}).to_string());
        form.extend(options.as_deref().map(|options| ("options", options)));
        Ok(session.remote().client()?.post(redirected(&self.token_url)?).form(&form))
    }
}

impl Source {
    async fn read(&self, session: &Session) -> Result<String> {
        const WHAT: &str = "the token that `credential_source` names";
        let bytes = match (&self.file, &self.url) {
            (Some(path), _) => std::fs::read(expand_home(path))
                .map_err(|why| Error::fatal(format!("cannot read {WHAT}, in {path}")).because(why))?,
            (None, url) => {
                let url = web_url("the `url` of `credential_source`", url.as_deref().unwrap_or_default())?;
                let mut request = session.remote().client()?.get(url);
                for (name, value) in &self.headers {
                    session.mask().learn_named(&json!({name: value}));
                    request = request.header(name, value);
                }
                let fetched = async { send_logged(request).await?.error_for_status()?.bytes().await };
                let failed = |error: reqwest::Error| {
                    let is_final = error.is_builder() || error.status().is_some_and(|status| status.is_client_error());
                    let message = format!("cannot fetch {WHAT}");
                    let failure = if is_final { Error::fatal(message) } else { Error::transient(message) };
                    failure.because(explain(&error.without_url()))
                };
                fetched.await.map_err(failed)?.into()
            }
        };
        let text = crate::yaml::decode(&bytes).ok_or_else(|| Error::fatal(format!("{WHAT} is not text")))?;
        let Some(field) = &self.format.subject_token_field_name else { return Ok(text.trim().into()) };
        let fields: Value = serde_json::from_str(&text).unwrap_or_default();
        let proof = fields[field].as_str().map(String::from);
        proof.ok_or_else(|| Error::fatal(format!("{WHAT} is not JSON with the field `{field}`")))
    }
}

impl Impersonation {
    pub fn validate(&self) -> Result<()> {
        web_url("`service_account_impersonation_url`", &self.service_account_impersonation_url)?;
        Ok(())
    }

    /// `token` is that of the caller.
    pub fn request(&self, session: &Session, token: &str, scope: &str) -> Result<reqwest::RequestBuilder> {
        let body = json!({"scope": scope.split(' ').collect::<Vec<_>>(), "delegates": self.delegates});
        let url = redirected(&self.service_account_impersonation_url)?;
        Ok(session.remote().client()?.post(url).bearer_auth(token).json(&body))
    }
}
