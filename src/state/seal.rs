//! Encrypts what the store holds, under a key that is kept apart from it.

use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use chacha20poly1305::aead::{Aead, KeyInit, Payload};
use chacha20poly1305::{XChaCha20Poly1305, XNonce};
use sha2::{Digest, Sha256};

use super::database::Address;
use super::{Error, Result};

const NONCE_BYTES: usize = 24;

#[derive(Clone)]
pub enum KeySource {
    /// The value of `CTL_KEY`.
    Text(String),
    /// Made on first use. Its contents work as `CTL_KEY` too.
    File(PathBuf),
}

impl std::fmt::Display for KeySource {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            KeySource::Text(_) => f.write_str("CTL_KEY"),
            KeySource::File(path) => path.display().fmt(f),
        }
    }
}

impl KeySource {
    /// `may_create` is for a store that has sealed nothing yet.
    pub(super) fn read(&self, may_create: bool) -> Result<String> {
        let path = match self {
            KeySource::Text(text) => return Ok(text.trim().into()),
            KeySource::File(path) => path,
        };
        let failed = |error: std::io::Error| {
            Error::Key(format!(
                "cannot read the key of the state from {self}: {error}; restore that file, or set CTL_KEY to its contents"
            ))
        };
        if may_create && !path.exists() {
            create(path).map_err(|error| {
                Error::Key(format!("cannot make the key file {self}: {error}; set CTL_KEY to do without one"))
            })?;
        }
        Ok(std::fs::read_to_string(path).map_err(failed)?.trim().into())
    }
}

/// The file appears whole or not at all, and the first of two racing runs wins.
fn create(path: &Path) -> std::io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(file, "{}", super::Digest::random())?;
    file.as_file().sync_all()?;
    match file.persist_noclobber(path) {
        Err(failure) if failure.error.kind() != std::io::ErrorKind::AlreadyExists => Err(failure.error),
        _ => std::fs::File::open(folder)?.sync_all(),
    }
}

pub(super) struct Cipher(XChaCha20Poly1305);

impl Cipher {
    pub fn new(key: &str, salt: &str) -> Cipher {
        Cipher(XChaCha20Poly1305::new(&Sha256::new().chain_update(salt).chain_update([0]).chain_update(key).finalize()))
    }

    /// The address is authenticated too, so a sealed value opens only where it was put.
    pub fn seal(&self, address: &Address, plain: &[u8]) -> Result<Vec<u8>> {
        let nonce: [u8; NONCE_BYTES] = rand::random();
        let place = address.to_string();
        let sealed = self.0.encrypt(&XNonce::from(nonce), Payload { msg: plain, aad: place.as_bytes() });
        Ok([&nonce[..], &sealed.map_err(|_| Error::Damaged(format!("{place} is too large to seal")))?].concat())
    }

    pub fn open(&self, address: &Address, sealed: &[u8]) -> Result<Vec<u8>> {
        let place = address.to_string();
        let plain = sealed.split_first_chunk::<NONCE_BYTES>().and_then(|(nonce, rest)| {
            self.0.decrypt(&XNonce::from(*nonce), Payload { msg: rest, aad: place.as_bytes() }).ok()
        });
        plain.ok_or(Error::Damaged(place))
    }
}
