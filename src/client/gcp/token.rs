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
use serde_json::{Value, json};

use super::credentials::{Credentials, Grant, ServiceAccount};
use super::{redirected, send_logged, web_url};
use crate::engine::{Failure, Session, explain};
use crate::sdk::environment::variable;
use crate::sdk::{Error, Result};

const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
/// With the second scope, a cluster's RBAC knows the account by its e-mail address rather than by a number.
const CLUSTER_SCOPES: &str =
    "https://www.googleapis.com/auth/cloud-platform https://www.googleapis.com/auth/userinfo.email";
const LIFETIME_IN_SECONDS: u64 = 3600;

/// By grant and scope. The lock is held during an exchange, so that one serves all who wait.
#[derive(Default)]
struct Tokens(tokio::sync::Mutex<HashMap<(Grant, &'static str), Expiring>>);

/// A token, with the time to renew it.
type Expiring = (String, SystemTime);

/// The token endpoint's answer: a token, or the reason for giving none.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Reply {
    #[serde(alias = "accessToken")]
    access_token: Option<String>,
    expires_in: Option<u64>,
    /// Text from OAuth, and a mapping with a `message` from the API that impersonates.
    error: Value,
    error_description: Option<String>,
}

impl Credentials {
    pub async fn token(&self, session: &Session) -> Result<String, Failure> {
        Ok(self.cached_token(session).await?)
    }

    /// As `token`, with the cause of an error kept apart.
    pub(crate) async fn cached_token(&self, session: &Session) -> Result<String> {
        self.token_for(session, SCOPE).await
    }

    pub(super) async fn token_for_clusters(&self, session: &Session) -> Result<String> {
        self.token_for(session, CLUSTER_SCOPES).await
    }

    async fn token_for(&self, session: &Session, scope: &'static str) -> Result<String> {
        let (cache, key) = (session.cache::<Tokens>(), (self.grant.clone(), scope));
        let mut tokens = cache.0.lock().await;
        if let Some((token, _)) = tokens.get(&key).filter(|(_, renewal)| SystemTime::now() < *renewal) {
            return Ok(token.clone());
        }
        let (token, lifetime) = self.grant.redeem(session, scope).await?;
        // Half its life is left for whoever is handed it, such as a Helm that waits.
        tokens.insert(key, (token.clone(), SystemTime::now() + lifetime / 2));
        Ok(token)
    }
}

impl Grant {
    /// Gives a token, and how long it lasts. A login, a ready token and the metadata server have their own scopes.
    async fn redeem(&self, session: &Session, scope: &str) -> Result<(String, Duration)> {
        let client = session.remote().client()?;
        let request = match self {
            Grant::Token(token) => return Ok((token.clone(), Duration::from_secs(LIFETIME_IN_SECONDS))),
            Grant::ServiceAccount(account) => client.post(redirected(&account.token_uri)?).form(&[
                ("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"),
                ("assertion", &account.assertion(scope)?),
            ]),
            Grant::User(user) => client.post(redirected(&user.token_uri)?).form(&[
                ("grant_type", "refresh_token"),
                ("client_id", &user.client_id),
                ("client_secret", &user.client_secret),
                ("refresh_token", &user.refresh_token),
            ]),
            Grant::Federation(federation) => federation.request(session, scope).await?,
            Grant::Impersonation(impersonation, caller) => {
                let (token, _) = Box::pin(caller.redeem(session, SCOPE)).await?;
                impersonation.request(session, &token, scope)?
            }
            Grant::Metadata => {
                let host = variable("GCE_METADATA_HOST").unwrap_or_default();
                let url = format!("http://{host}/computeMetadata/v1/instance/service-accounts/default/token");
                client.get(web_url("the metadata server", &url)?).header("Metadata-Flavor", "Google")
            }
        };
        let (token, lifetime) = exchange(request).await?;
        session.mask().learn(&token);
        Ok((token, lifetime))
    }
}

impl ServiceAccount {
    fn assertion(&self, scope: &str) -> Result<String> {
        let ServiceAccount { client_email, private_key, token_uri } = self;
        let unusable = |why| Error::fatal(format!("cannot use the `private_key` of {client_email}")).because(why);
        let key = json!({"client_email": client_email, "private_key": private_key, "token_uri": token_uri});
        let account = CustomServiceAccount::from_json(&key.to_string()).map_err(unusable)?;
        let now = jiff::Timestamp::now().as_second();
        let expiry = now.saturating_add_unsigned(LIFETIME_IN_SECONDS);
        let claims = json!({"iss": client_email, "scope": scope, "aud": token_uri, "iat": now, "exp": expiry});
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
    let error = reply.error.as_str().or(reply.error["message"].as_str()).map(String::from);
    let reasons: Vec<_> = [Some(status.to_string()), error, reply.error_description].into_iter().flatten().collect();
    let message = "Google gave no token for the credentials";
    let may_pass = status.is_server_error() || status == http::StatusCode::TOO_MANY_REQUESTS;
    let error = if may_pass { Error::transient(message) } else { Error::fatal(message) };
    Err(error.because(reasons.join(": ")))
}
