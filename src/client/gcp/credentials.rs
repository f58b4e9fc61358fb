//! Reads Google credentials in the forms that blueprints write, and finds the user's own.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Value, json};

use super::keyless::{Federation, Impersonation};
use super::{gcloud, web_url};
use crate::engine::{Failure, Level, Session, decode};
use crate::sdk::environment::{expand_home, variable};
use crate::sdk::{Error, Result};

const WHAT: &str = "the Google credentials";
const TOKEN_URI: &str = "https://oauth2.googleapis.com/token";
/// Where Terraform and gcloud look for a ready token.
const TOKEN_VARIABLES: [&str; 2] = ["GOOGLE_OAUTH_ACCESS_TOKEN", "CLOUDSDK_AUTH_ACCESS_TOKEN"];
/// Longer text is more likely a damaged key than a path, and is never shown.
const LONGEST_PATH: usize = 255;

/// A key or a login, with the projects that it names.
#[derive(Clone, Deserialize)]
pub struct Credentials {
    pub project_id: Option<String>,
    /// The project that pays for a user's calls.
    pub quota_project_id: Option<String>,
    #[serde(skip)]
    pub(super) grant: Grant,
}

/// What is exchanged for a token.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) enum Grant {
    ServiceAccount(ServiceAccount),
    User(User),
    Federation(Federation),
    /// With the caller's own credentials.
    Impersonation(Impersonation, Box<Grant>),
    /// An access token that the user has got already.
    Token(String),
    /// The machine's own account, from the host in `GCE_METADATA_HOST`.
    #[default]
    Metadata,
}

/// A service account's key.
#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
pub(super) struct ServiceAccount {
    pub client_email: String,
    pub private_key: String,
    #[serde(default = "token_uri")]
    pub token_uri: String,
}

/// A person's login, as `gcloud` stores it.
#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
pub(super) struct User {
    pub client_id: String,
    pub client_secret: String,
    pub refresh_token: String,
    #[serde(default = "token_uri")]
    pub token_uri: String,
}

fn token_uri() -> String {
    TOKEN_URI.into()
}

impl Grant {
    fn of_key(session: &Session, key: &Value) -> Result<Grant> {
        if !key.is_object() {
            return Err(Error::fatal(format!("{WHAT} must be a mapping, JSON text or a path")));
        }
        let kind = key["type"].as_str();
        let of_type = format!("{WHAT} of type `{}`", kind.unwrap_or_default());
        let acting_as = |caller: Grant| {
            let impersonation: Impersonation = decode(&of_type, key)?;
            impersonation.validate()?;
            Ok(Grant::Impersonation(impersonation, caller.into()))
        };
        match (kind, key["access_token"].as_str()) {
            (None | Some("authorized_user"), _) if key.get("refresh_token").is_some() => {
                let user: User = decode(WHAT, key)?;
                web_url("`token_uri`", &user.token_uri)?;
                Ok(Grant::User(user))
            }
            (None, Some(token)) if key.get("private_key").is_none() => {
                session.mask().learn(token.trim());
                Ok(Grant::Token(token.trim().into()))
            }
            (None | Some("service_account"), _) => {
                let mut account: ServiceAccount = decode(WHAT, key)?;
                web_url("`token_uri`", &account.token_uri)?;
                account.private_key = account.private_key.replace("\\n", "\n");
                session.mask().learn(&account.private_key);
                Ok(Grant::ServiceAccount(account))
            }
            (Some("external_account"), _) => {
                let federation: Federation = decode(&of_type, key)?;
                federation.validate()?;
                let own = Grant::Federation(federation);
                if key["service_account_impersonation_url"].is_null() { Ok(own) } else { acting_as(own) }
            }
            (Some("impersonated_service_account"), _) if key["source_credentials"].is_object() => {
                acting_as(Grant::of_key(session, &key["source_credentials"])?)
            }
            (Some("impersonated_service_account"), _) => {
                Err(Error::fatal(format!("{of_type} need `source_credentials`")))
            }
            (Some(other), _) => Err(Error::fatal(format!("{WHAT} are of type `{other}`")).advise(
                "ctl needs a `service_account`, an `authorized_user`, an `external_account`, \
                 an `impersonated_service_account` or an `access_token`",
            )),
        }
    }
}

impl Credentials {
    /// `given` is a key as a mapping, as JSON text or as the path of a file, perhaps inside `{value: …}`.
    /// Null, and nothing else, stands for the application-default credentials.
    pub async fn read(session: &Session, given: &Value) -> Result<Credentials, Failure> {
        Ok(Credentials::load(session, given).await?)
    }

    /// As `read`, with the cause of an error kept apart.
    pub(crate) async fn load(session: &Session, given: &Value) -> Result<Credentials> {
        if given.is_null() {
            return Credentials::application_default(session);
        }
        match given.get("value").unwrap_or(given) {
            Value::String(text) => match text.trim_start_matches('\u{feff}').trim() {
                "" => Err(Error::fatal(format!("{WHAT} are empty"))),
                json if json.starts_with('{') => Credentials::of_json(session, json),
                token if token.starts_with("ya29.") && !token.ends_with(".json") => {
                    Credentials::of_key(session, &json!({"access_token": token}))
                }
                path if path.len() <= LONGEST_PATH && !path.contains(['\n', '"']) => {
                    let path = expand_home(path).display().to_string();
                    let neither =
                        |why| Error::fatal(format!("{WHAT} are neither a key in JSON nor a file")).because(why);
                    Credentials::of_file(session, &session.read_file(&path).await.map_err(neither)?)
                }
                _ => Err(Error::fatal(format!("{WHAT} are neither a key in JSON nor the path of one"))),
            },
            key => Credentials::of_key(session, key),
        }
    }

    fn of_file(session: &Session, bytes: &[u8]) -> Result<Credentials> {
        let text = crate::yaml::decode(bytes).ok_or_else(|| Error::fatal(format!("{WHAT} are not text")))?;
        Credentials::of_json(session, &text)
    }

    fn of_json(session: &Session, text: &str) -> Result<Credentials> {
        let key =
            serde_json::from_str(text).map_err(|why| Error::fatal(format!("{WHAT} are not JSON")).because(why))?;
        Credentials::of_key(session, &key)
    }

    fn of_key(session: &Session, key: &Value) -> Result<Credentials> {
        session.mask().learn_named(key);
        let grant = Grant::of_key(session, key)?;
        Ok(Credentials { grant, ..decode(WHAT, key)? })
    }

    /// The same for credentials that are the same caller. It is no secret.
    pub(crate) fn caller(&self) -> u64 {
        BuildHasherDefault::<DefaultHasher>::new().hash_one(&self.grant)
    }

    fn application_default(session: &Session) -> Result<Credentials> {
        let using = |source: &str| {
            session.say_once(Level::Info, format!("using the application-default Google credentials of {source}"));
        };
        let gcloud = gcloud::folder().map(|folder| folder.join("application_default_credentials.json"));
        let named = variable("GOOGLE_APPLICATION_CREDENTIALS").map(PathBuf::from);
        if named.is_none()
            && let Some((name, token)) = TOKEN_VARIABLES.into_iter().find_map(|name| Some((name, variable(name)?)))
        {
            session.say_once(Level::Info, format!("using the Google token in {name}"));
            return Credentials::of_key(session, &json!({"access_token": token}));
        }
        if let Some(path) = named.or(gcloud.filter(|path| path.exists())) {
            let unreadable = |why| Error::fatal(format!("cannot read {WHAT} in {}", path.display())).because(why);
            let credentials = Credentials::of_file(session, &std::fs::read(&path).map_err(unreadable)?)?;
            using(&path.display().to_string());
            return Ok(credentials);
        }
        let host = variable("GCE_METADATA_HOST").ok_or_else(|| {
            Error::fatal(
                "there are no Google credentials: give `auth` in `client_config`, set GOOGLE_APPLICATION_CREDENTIALS, \
                 run `gcloud auth application-default login`, or on Google Cloud set GCE_METADATA_HOST",
            )
        })?;
        using(&format!("the metadata server {host}"));
        Ok(Credentials { project_id: None, quota_project_id: None, grant: Grant::Metadata })
    }
}
