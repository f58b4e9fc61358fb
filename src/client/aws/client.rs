//! Signs and sends requests, with one set of credentials and in one region.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningInstructions, SigningSettings};
use aws_sigv4::sign::v4::SigningParams;
use futures::FutureExt;
use serde_json::{Value, json};
use tokio::sync::{Mutex, OnceCell};

use super::{Config, Error, Request, Service, credentials};
use crate::engine::{Failure, Result, Session, explain};
use crate::sdk;
use crate::sdk::wait::{Backoff, Interval};

/// Temporary credentials are renewed this long before they expire.
const RENEWAL_MARGIN: Duration = Duration::from_secs(5 * 60);
/// The retries of a throttled request take about six seconds in all.
const RETRY_INTERVAL: Interval = Interval::millis(300, 3_000);
/// After these, it is the whole operation that is tried again.
const THROTTLED_RETRIES: u32 = 6;
const READ_RETRIES: u32 = 2;

/// Calls AWS's APIs as one caller, in one region.
#[derive(Clone)]
pub struct Client {
    session: Session,
    connection: Arc<Connection>,
}

/// What the clients with one configuration share.
struct Connection {
    config: Config,
    region: String,
    credentials: Mutex<Option<Credentials>>,
    account: OnceCell<String>,
}

/// One run's connections.
#[derive(Default)]
struct Connections(Mutex<HashMap<Config, Arc<Connection>>>);

impl Client {
    /// Clients of one run with the same configuration share their credentials.
    pub async fn new(session: &Session, config: Config) -> Result<Client> {
        Ok(Client::open(session, config).await?)
    }

    /// As `new`, with an error's cause and advice kept apart.
    pub(crate) async fn open(session: &Session, config: Config) -> sdk::Result<Client> {
        let region = credentials::region(&config).boxed().await?;
        let connections = session.cache::<Connections>();
        let mut connections = connections.0.lock().await;
        let connection = connections.entry(config.clone()).or_insert_with(|| {
            Arc::new(Connection { config, region, credentials: Mutex::default(), account: OnceCell::new() })
        });
        Ok(Client { session: session.clone(), connection: connection.clone() })
    }

    pub fn region(&self) -> &str {
        &self.connection.region
    }

    pub async fn account(&self) -> Result<&str> {
        Ok(self.caller_account().await?)
    }

    /// As `account`, with an error's cause and advice kept apart.
    pub(crate) async fn caller_account(&self) -> sdk::Result<&str> {
        let ask = || async {
            let request = Service::Sts.request("GetCallerIdentity", Value::Null);
            let caller = self.call_as(&self.credentials().await?, &request).await?;
            let account = caller["Account"].as_str().map(String::from);
            account.ok_or_else(|| sdk::Error::fatal("GetCallerIdentity named no account"))
        };
        Ok(self.connection.account.get_or_try_init(ask).await?)
    }

    pub async fn call(&self, request: &Request) -> Result<Value, Error> {
        let credentials = self.credentials().await.map_err(Failure::from)?;
        self.call_as(&credentials, request).await
    }

    pub(super) async fn credentials(&self) -> sdk::Result<Credentials> {
        let Connection { config, region, credentials: cached, .. } = &*self.connection;
        let mut cached = cached.lock().await;
        let lasts = |found: &Credentials| found.expiry().is_none_or(|end| end > SystemTime::now() + RENEWAL_MARGIN);
        if let Some(found) = cached.clone().filter(lasts) {
            return Ok(found);
        }
        let mut found = match config.keys.clone() {
            Some(keys) => Credentials::new(keys.id, keys.secret, keys.session_token, None, "blueprint"),
            None => credentials::users_own(&self.session, config, region).boxed().await?,
        };
        self.hide(&found);
        if let Some(role) = &config.role {
            found = self.assume(role, &found).await?;
            self.hide(&found);
        }
        Ok(cached.insert(found).clone())
    }

    fn hide(&self, credentials: &Credentials) {
        self.session.mask().learn(credentials.secret_access_key());
        self.session.mask().learn(credentials.session_token().unwrap_or_default());
    }

    async fn assume(&self, role: &str, caller: &Credentials) -> sdk::Result<Credentials> {
        let external_id = &self.connection.config.external_id;
        let asked = json!({"RoleArn": role, "RoleSessionName": "ctl", "ExternalId": external_id});
        let request = Service::Sts.request("AssumeRole", asked);
        let reply = self.call_as(caller, &request).await?;
        let text = |name| reply["Credentials"][name].as_str().map(String::from);
        let expiry = text("Expiration").and_then(|time| time.parse::<jiff::Timestamp>().ok()).map(SystemTime::from);
        let keys = text("AccessKeyId").zip(text("SecretAccessKey"));
        let (id, secret) = keys.ok_or_else(|| sdk::Error::fatal(format!("AssumeRole gave no keys for {role}")))?;
        Ok(Credentials::new(id, secret, text("SessionToken"), expiry, "role"))
    }

    /// Repeats a request only where that cannot have its effect twice.
    async fn call_as(&self, credentials: &Credentials, request: &Request) -> Result<Value, Error> {
        let mut backoff = Backoff::new(RETRY_INTERVAL);
        let mut retries = 0;
        loop {
            match self.send(credentials, request).boxed().await {
                Err(error) if error.is_throttled() && retries < THROTTLED_RETRIES => {}
                Err(error) if error.is_in_doubt() && request.only_reads() && retries < READ_RETRIES => {}
                outcome => return outcome,
            }
            backoff.pause().await;
            retries += 1;
        }
    }

    async fn send(&self, credentials: &Credentials, request: &Request) -> Result<Value, Error> {
        let Request { service, action, .. } = *request;
        let endpoint = service.endpoint(self.region(), self.connection.config.endpoint.as_deref())?;
        let server = endpoint.origin().ascii_serialization();
        let mut sent = request.encode(endpoint)?;

        let headers = sent.headers().iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
        let body = SignableBody::Bytes(sent.body().and_then(reqwest::Body::as_bytes).unwrap_or_default());
        let signable = SignableRequest::new(sent.method().as_str(), sent.url().as_str(), headers, body);
        let signer = Signer { credentials, service, region: self.region(), time: SystemTime::now() };
        for header in signer.sign(signable, SigningSettings::default())?.into_parts().0 {
            let unfit = |_| Failure::Fatal("the AWS credentials hold a character that cannot be sent".into());
            sent.headers_mut().insert(header.name(), header.value().parse().map_err(unfit)?);
        }

        let unanswered = |error: reqwest::Error| Error::Unanswered {
            action,
            server: server.clone(),
            reason: explain(&error.without_url()),
        };
        // The origin leaves out any password that the endpoint has in it.
        tracing::debug!("{} {server}{} ({action})", sent.method(), &sent.url()[url::Position::BeforePath..]);
        let reply = self.session.remote().client()?.execute(sent).await.map_err(unanswered)?;
        let error_type =
            reply.headers().get("x-amzn-errortype").and_then(|value| value.to_str().ok()).map(String::from);
        let status = reply.status().as_u16();
        tracing::debug!("{action} got status {status}");
        request.decode(status, error_type.as_deref(), &reply.text().await.map_err(unanswered)?)
    }
}

/// Makes the signature of one request.
pub(super) struct Signer<'a> {
    pub credentials: &'a Credentials,
    pub service: Service,
    pub region: &'a str,
    pub time: SystemTime,
}

impl Signer<'_> {
    pub fn sign(
        &self,
        request: Result<SignableRequest<'_>, aws_sigv4::http_request::SigningError>,
        settings: SigningSettings,
    ) -> Result<SigningInstructions> {
        let failed = |why: String| Failure::Fatal(format!("cannot sign a request to AWS: {why}"));
        let identity = self.credentials.clone().into();
        let scope = SigningParams::builder().name(self.service.name()).region(self.service.signing_region(self.region));
        let parameters = scope.identity(&identity).time(self.time).settings(settings).build();
        let parameters = parameters.map_err(|error| failed(explain(&error)))?.into();
        let signed = request.and_then(|request| aws_sigv4::http_request::sign(request, &parameters));
        Ok(signed.map_err(|error| failed(explain(&error)))?.into_parts().0)
    }
}
