//! Keys, passwords and the SSH agent: finding them, and logging in with them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use russh::client::{AuthResult, Handle, Handler, KeyboardInteractiveAuthResponse as Conversation};
use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::AgentClient;
use russh::keys::ssh_key::public::KeyData;
use russh::keys::{Certificate, HashAlg, PrivateKey, PrivateKeyWithHashAlg, PublicKey, decode_secret_key};
use russh::{Error, MethodKind};

use super::config::Config;
use super::{SshSettings, pem};
use crate::engine::{Context, Failure, Result};
use crate::sdk::environment::{expand_home, variable};

/// What follows a key file's name in that of its certificate.
const CERTIFICATE: &str = "-cert.pub";
const USUAL_KEYS: [&str; 3] = ["~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa"];

#[derive(Clone, PartialEq)]
pub(super) enum Credential {
    Key(Arc<PrivateKey>),
    Certified(Arc<PrivateKey>, Arc<Certificate>),
    Password(String),
    Agent(Agent),
}

/// An SSH agent, and which of its keys to offer.
#[derive(Clone, PartialEq)]
pub(super) struct Agent {
    socket: PathBuf,
    /// Those of the `IdentityFile`s, which come first.
    named: Vec<KeyData>,
    offers_others: bool,
}

pub(super) fn describe(credentials: &[Credential]) -> String {
    let name = |credential: &Credential| match credential {
        Credential::Key(key) => format!("the key {}", key.fingerprint(HashAlg::Sha256)),
        Credential::Certified(_, certificate) => format!("the certificate `{}`", certificate.key_id()),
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
        read_key(text, passphrase)
            .map(Credential::Key)
            .map_err(|why| Failure::Fatal(format!("cannot use {what}: {why}")))
    };
    if let Some(text) = &settings.key {
        return Ok(vec![read("the SSH key", text)?]);
    }
    let mut credentials = Vec::new();
    for name in &settings.key_filename {
        // `agent_config.key` is either.
        if name.contains("PRIVATE KEY") || name.trim().contains('\n') {
            credentials.push(read("the SSH key", name)?);
            continue;
        }
        let key = read(&format!("the SSH key `{name}`"), &key_file(context, name.trim()).await?)?;
        let certificate = key_file(context, &format!("{}{CERTIFICATE}", name.trim())).await.unwrap_or_default();
        if let (Credential::Key(private), Ok(certificate)) = (&key, Certificate::from_openssh(certificate.trim())) {
            credentials.push(Credential::Certified(private.clone(), certificate.into()));
        }
        credentials.push(key);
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

fn read_key(text: &str, passphrase: Option<&str>) -> Result<Arc<PrivateKey>, &'static str> {
    let text = text.lines().map(str::trim).collect::<Vec<_>>().join("\n");
    let opened = match (decode_secret_key(&text, None), passphrase) {
        (Ok(key), _) => Some(key),
        (Err(error), _) if !matches!(error, russh::keys::Error::KeyIsEncrypted) && !text.contains("ENCRYPTED") => {
            return Err("it is not a private key in OpenSSH, PEM or PuTTY form");
        }
        (_, None) => return Err("it is encrypted; give its `passphrase`, or give no key and add it to your SSH agent"),
        (_, Some(passphrase)) if pem::is_traditional(&text) => {
            pem::decrypt(&text, passphrase)?.and_then(|clear| decode_secret_key(&clear, None).ok())
        }
        (_, Some(_)) => decode_secret_key(&text, passphrase).ok(),
    };
    opened.map(Arc::new).ok_or("the passphrase is wrong")
}

fn text_of(path: &Path, ending: &str) -> Option<String> {
    let mut path = path.as_os_str().to_owned();
    path.push(ending);
    Some(crate::yaml::decode(&std::fs::read(path).ok()?)?.trim().into())
}

/// An `IdentityFile` may be the public half, have it beside it, or show it while it is encrypted.
fn public_half(file: &Path) -> Option<KeyData> {
    let public = |ending| Some(PublicKey::from_openssh(&text_of(file, ending)?).ok()?.key_data().clone());
    let within = || Some(PrivateKey::from_openssh(text_of(file, "")?).ok()?.public_key().key_data().clone());
    public("").or_else(|| public(".pub")).or_else(within)
}

/// What `ssh` would try: the key files of the configuration, the agent, and without such files the usual keys.
/// `path_of` replaces the tokens in a path.
pub(super) fn own(settings: &SshSettings, config: &Config, path_of: impl Fn(&str) -> PathBuf) -> Vec<Credential> {
    let is_described = config.all("identityfile").next().is_some();
    let files: Vec<_> =
        if is_described { config.all("identityfile").map(&path_of).collect() } else { USUAL_KEYS.map(&path_of).into() };
    let beside = files.iter().filter_map(|file| text_of(file, CERTIFICATE));
    let certificates = config.all("certificatefile").filter_map(|file| text_of(&path_of(file), "")).chain(beside);
    let certificates: Vec<_> = certificates.flat_map(|text| Certificate::from_openssh(&text)).map(Arc::new).collect();
    let mut from_files = Vec::new();
    for key in files.iter().filter_map(|file| read_key(&text_of(file, "")?, settings.passphrase.as_deref()).ok()) {
        let its_own = certificates.iter().filter(|certificate| certificate.public_key() == key.public_key().key_data());
        from_files.extend(its_own.map(|certificate| Credential::Certified(key.clone(), certificate.clone())));
        from_files.push(Credential::Key(key));
    }

    let socket = match config.all("identityagent").next() {
        _ if settings.no_agent || settings.allow_agent == Some(false) => None,
        None | Some("SSH_AUTH_SOCK") => agent_socket(),
        Some(word) if word.eq_ignore_ascii_case("none") => None,
        Some(word) => match word.strip_prefix('$') {
            Some(name) => variable(name.trim_matches(['{', '}'])).map(PathBuf::from),
            None => Some(path_of(word)),
        },
    };
    let agent = Vec::from_iter(socket.map(|socket| {
        let named = files.iter().filter_map(|file| public_half(file)).collect();
        let offers_others = !config.get("identitiesonly").is_some_and(|word| word.eq_ignore_ascii_case("yes"));
        Credential::Agent(Agent { socket, named, offers_others })
    }));
    if is_described { [from_files, agent] } else { [agent, from_files] }.concat()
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
            Credential::Certified(key, certificate) => {
                let hash = hashes(handle, key.public_key()).await?.first().copied().flatten();
                let key = PrivateKeyWithHashAlg::new(key.clone(), hash);
                Ok(handle.authenticate_openssh_cert(user, key, Certificate::clone(certificate)).await?.success())
            }
            Credential::Agent(agent) => agent.offer(handle, user).await,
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

impl Agent {
    async fn offer(&self, handle: &mut Handle<impl Handler>, user: &str) -> Result<bool, Error> {
        let Ok(mut agent) = AgentClient::connect_uds(&self.socket).await else { return Ok(false) };
        let is_named = |identity: &AgentIdentity| self.named.contains(identity.public_key().key_data());
        let mut identities = agent.request_identities().await.unwrap_or_default();
        identities.retain(|identity| self.offers_others || is_named(identity));
        identities.sort_by_key(|identity| !is_named(identity));
        for identity in identities {
            let hash = hashes(handle, &identity.public_key()).await?.first().copied().flatten();
            let verdict = match identity {
                AgentIdentity::PublicKey { key, .. } => {
                    handle.authenticate_publickey_with(user, key, hash, &mut agent).await
                }
                AgentIdentity::Certificate { certificate, .. } => {
                    handle.authenticate_certificate_with(user, certificate, hash, &mut agent).await
                }
            };
            if verdict.is_ok_and(|verdict| verdict.success()) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Some old servers advertise a hash for RSA and then accept only SHA-1, which is `None`.
async fn hashes(handle: &mut Handle<impl Handler>, key: &PublicKey) -> Result<Vec<Option<HashAlg>>, Error> {
    let best = if key.algorithm().is_rsa() { handle.best_supported_rsa_hash().await?.flatten() } else { None };
    Ok(best.map(Some).into_iter().chain([None]).collect())
}
