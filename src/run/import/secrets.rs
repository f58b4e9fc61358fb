//! Reads the file that `cfy secrets export` writes.

use std::num::NonZeroU32;
use std::path::Path;

use aws_lc_rs::cipher::{AES_256, DecryptionContext, PaddedBlockDecryptingKey, UnboundCipherKey};
use aws_lc_rs::{hmac, pbkdf2};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE;
use serde::Deserialize;
use serde_json::Value;

use super::source::read_json;
use crate::run::{Error, Result};

/// One entry of `cfy secrets export`.
#[derive(Deserialize)]
pub struct ExportedSecret {
    pub key: String,
    pub tenant_name: Option<String>,
    #[serde(default)]
    pub encrypted: bool,
    /// Null for one that the Manager reads from a provider.
    #[serde(default)]
    value: Value,
}

impl ExportedSecret {
    pub fn read_all(file: &Path) -> Result<Vec<ExportedSecret>> {
        let lists: Result<Vec<Vec<_>>, _> = read_json(file)?.into_iter().map(serde_json::from_value).collect();
        // The library's message may quote a value.
        let foreign = || Error::refused(format!("`{}` is not a file from `cfy secrets export`", file.display()));
        Ok(lists.ok().filter(|lists| !lists.is_empty()).ok_or_else(foreign)?.into_iter().flatten().collect())
    }

    /// A value that is not text is given as JSON.
    pub fn value(&self, passphrase: Option<&Passphrase>) -> Result<Option<String>> {
        Ok(match &self.value {
            Value::Null => None,
            Value::String(token) if self.encrypted => {
                let plain = passphrase.and_then(|passphrase| passphrase.decrypt(token));
                Some(plain.ok_or_else(|| Error::refused(format!("the passphrase does not open `{}`", self.key)))?)
            }
            Value::String(text) => Some(text.clone()),
            other => Some(other.to_string()),
        })
    }
}

/// The signing key and the encryption key of Cloudify's Fernet tokens, which use AES-256.
pub struct Passphrase([[u8; 32]; 2]);

impl Passphrase {
    pub fn new(text: &str) -> Passphrase {
        const ROUNDS: NonZeroU32 = NonZeroU32::new(100_000).unwrap();
        let mut keys = [[0; 32]; 2];
        pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, ROUNDS, b"salt_", text.as_bytes(), keys.as_flattened_mut());
        Passphrase(keys)
    }

    fn decrypt(&self, token: &str) -> Option<String> {
        const VERSION_AND_TIME: usize = 9;
        let ([signing, encryption], token) = (&self.0, URL_SAFE.decode(token).ok()?);
        let (signed, tag) = token.split_last_chunk::<32>()?;
        hmac::verify(&hmac::Key::new(hmac::HMAC_SHA256, signing), signed, tag).ok()?;
        let (vector, sealed) = signed.get(VERSION_AND_TIME..)?.split_first_chunk::<16>()?;
        let key = PaddedBlockDecryptingKey::cbc_pkcs7(UnboundCipherKey::new(&AES_256, encryption).ok()?).ok()?;
        let mut buffer = sealed.to_vec();
        String::from_utf8(key.decrypt(&mut buffer, DecryptionContext::Iv128(vector.into())).ok()?.to_vec()).ok()
    }
}
