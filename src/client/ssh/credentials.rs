//! Keys, passwords and the SSH agent: finding them, and logging in with them.

use std::path::PathBuf;
use std::sync::Arc;

use russh::client::{AuthResult, Handle, Handler, KeyboardInteractiveAuthResponse as Conversation};
use russh::keys::agent::client::AgentClient;
use russh::keys::{HashAlg, PrivateKey, PrivateKeyWithHashAlg, PublicKey, decode_secret_key};
use russh::{Error, MethodKind};

use super::SshSettings;
use super::config::Config;
use crate::engine::{Context, Failure, Result};
use crate::sdk::environment::expand_home;

const USUAL_KEYS: [&str; 3] = ["~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa"];

#[derive(Clone, PartialEq)]
pub(super) enum Credential {
    Key(Arc<PrivateKey>),
    Password(String),
    /// With the path of its socket.
    Agent(PathBuf),
}

pub(super) fn describe(credentials: &[Credential]) -> String {
    let name = |credential: &Credential| match credential {
        Credential::Key(key) => format!("the key {}", key.fingerprint(HashAlg::Sha256)),
        Credential::Password(_) => "the password".into(),
        Credential::Agent(_) => "the keys of your SSH agent".into(),
    };
    credentials.iter().map(name).collect::<Vec<_>>().join(" and ")
}

/// The first kind that the blueprint gives. One that cannot be used is an error.
pub(super) async fn given(context: &Context, settings: &SshSettings) -> Result<Vec<Credential>> {
    let passphrase = settings.passphrase.as_deref().or(settings.password.as_deref());
    let read = |what: &str, text: &str| {
        context.mask().learn(text);
        read_key(text, passphrase).map_err(|why| Failure::Fatal(format!("cannot use {what}: {why}")))
    };
    if let Some(text) = &settings.key {
        return Ok(vec![read("the SSH key", text)?]);
    }
    let mut credentials = Vec::new();
    for name in &settings.key_filename {
        // `agent_config.key` is either.
        credentials.push(if name.contains("PRIVATE KEY") || name.trim().contains('\n') {
            read("the SSH key", name)?
        } else {
            read(&format!("the SSH key `{name}`"), &key_file(context, name.trim()).await?)?
        });
    }
    if credentials.is_empty() {
        credentials.extend(settings.password.clone().map(Credential::Password));
    }
    Ok(credentials)
}

/// A relative path is in the blueprint.
async fn key_file(context: &Context, name: &str) -> Result<String> {
    let path = expand_home(name);
    let bytes = if path.is_relative() {
        context.credential_file(name).await?.to_vec()
    } else {
        std::fs::read(path).map_err(|error| Failure::Fatal(format!("cannot read the SSH key `{name}`: {error}")))?
    };
    Ok(crate::yaml::decode(&bytes).unwrap_or_default())
}

fn read_key(text: &str, passphrase: Option<&str>) -> Result<Credential, &'static str> {
    let text = text.lines().map(str::trim).collect::<Vec<_>>().join("\n");
    match (decode_secret_key(&text, None), passphrase) {
        (Ok(key), _) => Ok(key),
        (Err(error), _) if !matches!(error, russh::keys::Error::KeyIsEncrypted) && !text.contains("ENCRYPTED") => {
            Err("it is not a private key in OpenSSH, PEM or PuTTY form")
        }
        (_, None) => Err("it is encrypted; give its `passphrase`, or give no key and add it to your SSH agent"),
        (_, Some(_)) => decode_secret_key(&text, passphrase).map_err(|_| "the passphrase is wrong"),
    }
    .map(|key| Credential::Key(key.into()))
}

/// What `ssh` would try: the key `files` of the configuration, the agent, and without such files the usual keys.
pub(super) fn own(settings: &SshSettings, config: &Config, files: &[String]) -> Vec<Credential> {
    let key =
        |path: &str| read_key(&std::fs::read_to_string(expand_home(path)).ok()?, settings.passphrase.as_deref()).ok();
    let socket = config.get("identityagent").filter(|socket| *socket != "SSH_AUTH_SOCK").map(expand_home);
    let socket = socket.or_else(agent_socket).filter(|_| !settings.no_agent && settings.allow_agent != Some(false));
    let usual = USUAL_KEYS.into_iter().filter(|_| files.is_empty()).filter_map(key);
    files.iter().filter_map(|file| key(file)).chain(socket.map(Credential::Agent)).chain(usual).collect()
}

pub(super) fn agent_socket() -> Option<PathBuf> {
    std::env::var_os("SSH_AUTH_SOCK").map(PathBuf::from).filter(|socket| socket.exists())
}

impl Credential {
    /// Tells whether the host accepted it.
    pub async fn offer(&self, handle: &mut Handle<impl Handler>, user: &str) -> Result<bool, Error> {
        match self {
            Credential::Key(key) => {
                for hash in hashes(handle, key.public_key()).await? {
                    let key = PrivateKeyWithHashAlg::new(key.clone(), hash);
                    if handle.authenticate_publickey(user, key).await?.success() {
                        return Ok(true);
                    }
                }
                Ok(false)
            }
            Credential::Agent(socket) => {
                let Ok(mut agent) = AgentClient::connect_uds(socket).await else { return Ok(false) };
                for identity in agent.request_identities().await.unwrap_or_default() {
                    let key = identity.public_key().into_owned();
                    let hash = hashes(handle, &key).await?.first().copied().flatten();
                    let verdict = handle.authenticate_publickey_with(user, key, hash, &mut agent).await;
                    if verdict.is_ok_and(|verdict| verdict.success()) {
                        return Ok(true);
                    }
                }
                Ok(false)
            }
            Credential::Password(password) => match handle.authenticate_none(user).await? {
                AuthResult::Success => Ok(true),
                AuthResult::Failure { remaining_methods, .. } if remaining_methods.contains(&MethodKind::Password) => {
                    Ok(handle.authenticate_password(user, password).await?.success())
                }
                AuthResult::Failure { .. } => {
                    let mut reply = handle.authenticate_keyboard_interactive_start(user, None).await?;
                    while let Conversation::InfoRequest { prompts, .. } = reply {
                        let answers = vec![password.clone(); prompts.len()];
                        reply = handle.authenticate_keyboard_interactive_respond(answers).await?;
                    }
                    Ok(matches!(reply, Conversation::Success))
                }
            },
        }
    }
}

/// Some old servers advertise a hash for RSA and then accept only SHA-1, which is `None`.
async fn hashes(handle: &mut Handle<impl Handler>, key: &PublicKey) -> Result<Vec<Option<HashAlg>>, Error> {
    let best = if key.algorithm().is_rsa() { handle.best_supported_rsa_hash().await?.flatten() } else { None };
    Ok(best.map(Some).into_iter().chain([None]).collect())
}
