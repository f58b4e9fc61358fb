//! Encrypts what the store holds.

use std::num::NonZeroU32;

use aws_lc_rs::pbkdf2;
use chacha20poly1305::aead::{Aead, AeadInOut, KeyInit, Payload};
use chacha20poly1305::{XChaCha20Poly1305, XNonce};
use serde::{Deserialize, Serialize};

use super::database::{Address, Change, Kind, Row};
use super::store::{read_clear, to_json};
use super::{Digest, Error, Result};

const NONCE_BYTES: usize = 24;
const TAG_BYTES: usize = 16;
/// Slows guessing, for a key that a person may have chosen. Every command pays for these.
const ROUNDS_FOR_A_PHRASE: NonZeroU32 = NonZeroU32::new(20_000).unwrap();

/// The row that says how the key is derived, and by which a wrong key is told from a damaged record.
pub(super) fn probe_address() -> Address {
    Address::new(Kind::Meta, "", "key")
}

/// How the store's key is made from the user's text.
#[derive(Serialize, Deserialize)]
struct Derivation {
    salt: Digest,
    rounds: NonZeroU32,
}

/// Seals and opens rows, each for its own address.
#[derive(Clone)]
pub(super) struct Cipher(XChaCha20Poly1305);

impl Cipher {
    fn derive(key: &str, Derivation { salt, rounds }: &Derivation) -> Cipher {
        let mut derived = [0; 32];
        pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, *rounds, salt.as_str().as_bytes(), key.as_bytes(), &mut derived);
        Cipher(XChaCha20Poly1305::new(&derived.into()))
    }

    /// With a new salt, and the probe that records it.
    pub fn fresh(key: &str) -> Result<(Cipher, Row)> {
        let is_random = key.len() >= 64 && key.bytes().all(|byte| byte.is_ascii_hexdigit());
        let rounds = if is_random { NonZeroU32::MIN } else { ROUNDS_FOR_A_PHRASE };
        let (derivation, address) = (Derivation { salt: Digest::random(), rounds }, probe_address());
        let cipher = Cipher::derive(key, &derivation);
        let probe = Row { clear: to_json(&address, &derivation)?, sealed: cipher.seal(&address, b"")?, address };
        Ok((cipher, probe))
    }

    /// From the first of `keys` that opens the probe.
    pub fn matching(probe: &Row, keys: &[String]) -> Result<Option<Cipher>> {
        let derivation = read_clear(probe)?;
        let mut ciphers = keys.iter().map(|key| Cipher::derive(key, &derivation));
        Ok(ciphers.find(|cipher| cipher.open(&probe.address, &probe.sealed).is_ok()))
    }

    /// The same row, sealed by `other`.
    pub fn hand_over(&self, mut row: Row, other: &Cipher) -> Result<Row> {
        if !row.sealed.is_empty() {
            row.sealed = other.seal(&row.address, &self.open(&row.address, &row.sealed)?)?;
        }
        Ok(row)
    }

    pub fn put(&self, address: Address, clear: &impl Serialize, plain: &[u8]) -> Result<Change> {
        Ok(Change::Put(Row { sealed: self.seal(&address, plain)?, clear: to_json(&address, clear)?, address }))
    }

    /// The address is authenticated too, so a sealed value opens only where it was put.
    pub fn seal(&self, address: &Address, plain: &[u8]) -> Result<Vec<u8>> {
        let nonce: [u8; NONCE_BYTES] = rand::random();
        let place = address.to_string();
        let mut sealed = Vec::with_capacity(NONCE_BYTES + plain.len() + TAG_BYTES);
        sealed.extend_from_slice(&nonce);
        sealed.extend_from_slice(plain);
        let tag = self.0.encrypt_inout_detached(&nonce.into(), place.as_bytes(), (&mut sealed[NONCE_BYTES..]).into());
        sealed.extend_from_slice(&tag.map_err(|_| Error::Unstorable { place, cause: "it is too large".into() })?);
        Ok(sealed)
    }

    pub fn open(&self, address: &Address, sealed: &[u8]) -> Result<Vec<u8>> {
        let place = address.to_string();
        let plain = sealed.split_first_chunk::<NONCE_BYTES>().and_then(|(nonce, rest)| {
            self.0.decrypt(&XNonce::from(*nonce), Payload { msg: rest, aad: place.as_bytes() }).ok()
        });
        plain.ok_or(Error::Damaged(place))
    }
}
