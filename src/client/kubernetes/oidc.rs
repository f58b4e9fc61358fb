//! A kubeconfig's `auth-provider: oidc`. A refresh token may be good for one use, so its successor is written back.

use std::collections::HashMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::engine::{Context, Level, Remote, explain};
use crate::sdk::json::text_at;
use crate::sdk::{Error, Result};
use crate::state::tls::{self, Authorities};

const ID_TOKEN: &str = "id-token";
const REFRESH_TOKEN: &str = "refresh-token";
/// A token with less time left than this is renewed.
const MARGIN: SignedDuration = SignedDuration::from_secs(10);

/// Where a user's entry was read.
#[derive(Clone)]
pub(super) struct Origin {
    pub file: PathBuf,
    pub user: String,
}

/// The newest `config` of each provider, by the refresh token that the kubeconfig had.
#[derive(Default)]
struct Renewals(tokio::sync::Mutex<HashMap<String, Value>>);

pub(super) fn expiry(config: &Value) -> Option<Timestamp> {
    let claims = URL_SAFE_NO_PAD.decode(text_at(config, "/id-token").split('.').nth(1)?).ok()?;
    Timestamp::from_second(serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_i64()?).ok()
}

/// Gives the provider's `config` with an `id-token` that is still good.
pub(super) async fn renewed(context: &Context, config: &Value, origin: Option<&Origin>) -> Result<Value> {
    let renewals = context.cache::<Renewals>();
    let mut renewals = renewals.0.lock().await;
    let key = format!("{}{}", config[REFRESH_TOKEN], config[ID_TOKEN]);
    let newest = renewals.entry(key).or_insert_with(|| config.clone());
    if expiry(newest).is_none_or(|expiry| expiry.duration_since(Timestamp::now()) < MARGIN) {
        let issued = refresh(newest).await?;
        for (name, field) in [(ID_TOKEN, "id_token"), (REFRESH_TOKEN, "refresh_token")] {
            if let Some(token) = issued[field].as_str() {
                context.mask().learn(token);
                newest[name] = token.into();
            }
        }
        origin.inspect(|origin| origin.keep(context, newest));
    }
    Ok(newest.clone())
}

async fn refresh(config: &Value) -> Result<Value> {
    let cannot = || Error::fatal("cannot renew the kubeconfig's OIDC token");
    let text = |name: &str| config[name].as_str().filter(|text| !text.is_empty());
    let need = |name: &str| text(name).ok_or_else(|| cannot().because(format!("it has no `{name}`")));
    let (issuer, client_id, token) = (need("idp-issuer-url")?, need("client-id")?, need(REFRESH_TOKEN)?);
    let authority = match (text("idp-certificate-authority-data"), text("idp-certificate-authority")) {
        (Some(data), _) => Some(super::transport::decode("idp-certificate-authority-data", data)),
        (None, Some(file)) => Some(std::fs::read(file).map_err(|error| format!("cannot read `{file}`: {error}"))),
        (None, None) => None,
    };
    let authorities = authority.map(|pem| tls::certificates(&pem?)).transpose().map_err(|why| cannot().because(why))?;
    let authorities = authorities.map_or(Authorities::SystemAnd(Vec::new()), Authorities::Only);
    let lost = |error: reqwest::Error| cannot().because(explain(&error));
    let client = Remote::trusting(authorities, None).map_err(|why| cannot().because(why))?.build().map_err(lost)?;

    let discovery = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
    tracing::debug!("GET {discovery}");
    let found = client.get(discovery).send().await.and_then(reqwest::Response::error_for_status).map_err(lost)?;
    let found: Value = found.json().await.map_err(lost)?;
    let (endpoint, secret) = (text_at(&found, "/token_endpoint"), text("client-secret"));
    tracing::debug!("POST {endpoint}");
    let mut form = vec![("grant_type", "refresh_token"), ("refresh_token", token)];
    let mut answer = client.post(endpoint).basic_auth(client_id, secret).form(&form).send().await.map_err(lost)?;
    // Providers disagree on where a client says who it is.
    if !answer.status().is_success() {
        form.extend([("client_id", client_id)].into_iter().chain(secret.map(|secret| ("client_secret", secret))));
        answer = client.post(endpoint).form(&form).send().await.map_err(lost)?;
    }
    let status = answer.status();
    let issued: Value = answer.json().await.unwrap_or_default();
    if !issued["id_token"].is_string() {
        let said = format!("{} {}", text_at(&issued, "/error"), text_at(&issued, "/error_description"));
        return Err(cannot()
            .because(format!("{issuer} gave no id token ({status}) {}", said.trim()))
            .advise("sign in again"));
    }
    Ok(issued)
}

impl Origin {
    /// Stores the tokens of a provider's `config` in the file.
    pub fn keep(&self, context: &Context, config: &Value) {
        if let Err(error) = self.write(config) {
            let file = self.file.display();
            context.say_once(Level::Warning, format!("cannot store the renewed OIDC tokens in {file}: {error}"));
        }
    }

    fn write(&self, config: &Value) -> std::io::Result<()> {
        let path = self.file.canonicalize()?;
        let text = crate::yaml::decode(&std::fs::read(&path)?).unwrap_or_default();
        let mut whole: Value = serde_yaml::from_str(&text).map_err(std::io::Error::other)?;
        let mut users = whole.get_mut("users").and_then(Value::as_array_mut).into_iter().flatten();
        let entry = users.find(|entry| entry["name"] == *self.user);
        let Some(Value::Object(stored)) = entry.and_then(|entry| entry.pointer_mut("/user/auth-provider/config"))
        else {
            return Err(std::io::Error::other("its user has gone"));
        };
        stored.extend([ID_TOKEN, REFRESH_TOKEN].map(|name| (name.into(), config[name].clone())));
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new("/")))?;
        file.write_all(serde_yaml::to_string(&whole).map_err(std::io::Error::other)?.as_bytes())?;
        file.as_file().set_permissions(path.metadata()?.permissions())?;
        file.as_file().sync_all()?;
        file.persist(path).map(drop).map_err(|error| error.error)
    }
}
