//! Exchanges credentials for access tokens.
//!
//! gcp_auth reads the key and signs. The exchange goes through reqwest, since gcp_auth's own drops Google's
//! reason for a refusal, and follows neither proxies nor `CTL_GCP_ENDPOINT`.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use gcp_auth::CustomServiceAccount;
use serde::Deserialize;
use serde_json::json;

use super::credentials::{Credentials, Grant, ServiceAccount};
use super::{redirected, send_logged, web_url};
use crate::engine::{Failure, Session, explain};
use crate::sdk::environment::variable;
use crate::sdk::{Error, Result};

const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const LIFETIME_IN_SECONDS: u64 = 3600;

/// Each token, with the time to renew it. The lock is held during an exchange, so that one serves all who wait.
#[derive(Default)]
struct Tokens(tokio::sync::Mutex<HashMap<Grant, (String, SystemTime)>>);

/// The token endpoint's answer: a token, or the reason for giving none.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Reply {
    access_token: Option<String>,
    expires_in: Option<u64>,
    error: Option<String>,
    error_description: Option<String>,
}

impl Credentials {
    pub async fn token(&self, session: &Session) -> Result<String, Failure> {
        Ok(self.cached_token(session).await?)
    }

    /// As `token`, with the cause of an error kept apart.
    pub(crate) async fn cached_token(&self, session: &Session) -> Result<String> {
        let cache = session.cache::<Tokens>();
        let mut tokens = cache.0.lock().await;
        if let Some((token, _)) = tokens.get(&self.grant).filter(|(_, renewal)| SystemTime::now() < *renewal) {
            return Ok(token.clone());
        }
        let (token, lifetime) = exchange(self.grant.request(session.remote().client()?)?).await?;
        session.mask().learn(&token);
        // Half its life is left for whoever is handed it, such as a Helm that waits.
        tokens.insert(self.grant.clone(), (token.clone(), SystemTime::now() + lifetime / 2));
        Ok(token)
    }
}

impl Grant {
    fn request(&self, client: &reqwest::Client) -> Result<reqwest::RequestBuilder> {
        Ok(match self {
            Grant::ServiceAccount(account) => client.post(redirected(&account.token_uri)?).form(&[
                ("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"),
                ("assertion", &account.assertion()?),
            ]),
            Grant::User(user) => client.post(redirected(&user.token_uri)?).form(&[
                ("grant_type", "refresh_token"),
                ("client_id", &user.client_id),
                ("client_secret", &user.client_secret),
                ("refresh_token", &user.refresh_token),
            ]),
            Grant::Metadata => {
                let host = variable("GCE_METADATA_HOST").unwrap_or_default();
                let url = format!("http://{host}/computeMetadata/v1/instance/service-accounts/default/token");
                client.get(web_url("the metadata server", &url)?).header("Metadata-Flavor", "Google")
            }
        })
    }
}

impl ServiceAccount {
    fn assertion(&self) -> Result<String> {
        let ServiceAccount { client_email, private_key, token_uri } = self;
        let unusable = |why| Error::fatal(format!("cannot use the `private_key` of {client_email}")).because(why);
        let key = json!({"client_email": client_email, "private_key": private_key, "token_uri": token_uri});
        let account = CustomServiceAccount::from_json(&key.to_string()).map_err(unusable)?;
        let now = jiff::Timestamp::now().as_second();
        let expiry = now.saturating_add_unsigned(LIFETIME_IN_SECONDS);
        let claims = json!({"iss": client_email, "scope": SCOPE, "aud": token_uri, "iat": now, "exp": expiry});
        let parts = [json!({"alg": "RS256", "typ": "JWT"}), claims];
        let signed = parts.map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let signature = account.signer().sign(signed.as_bytes()).map_err(unusable)?;
        Ok(format!("{signed}.{}", URL_SAFE_NO_PAD.encode(signature)))
    }
}

async fn exchange(request: reqwest::RequestBuilder) -> Result<(String, Duration)> {
    let lost = |error: reqwest::Error| Error::transient("cannot get a Google token").because(explain(&error));
    let response = send_logged(request).await.map_err(lost)?;
    let status = response.status();
    let reply: Reply = serde_json::from_slice(&response.bytes().await.map_err(lost)?).unwrap_or_default();
    if status.is_success()
        && let Some(token) = reply.access_token
    {
        let seconds = reply.expires_in.unwrap_or(LIFETIME_IN_SECONDS).min(LIFETIME_IN_SECONDS);
        return Ok((token, Duration::from_secs(seconds)));
    }
    let reasons: Vec<_> =
        [Some(status.to_string()), reply.error, reply.error_description].into_iter().flatten().collect();
    let message = "Google gave no token for the credentials";
    let may_pass = status.is_server_error() || status == http::StatusCode::TOO_MANY_REQUESTS;
    let error = if may_pass { Error::transient(message) } else { Error::fatal(message) };
    Err(error.because(reasons.join(": ")))
}
