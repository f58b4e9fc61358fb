//! Writes Ansible Vault's format, so that what a killed run leaves on disk cannot be read.

use std::num::NonZeroU32;

use aws_lc_rs::cipher::{AES_256, EncryptingKey, EncryptionContext, UnboundCipherKey};
use aws_lc_rs::{hmac, pbkdf2};

use crate::sdk::{Error, Result};

/// The name under which Ansible is given the password.
pub const ID: &str = "ctl";
const ROUNDS: NonZeroU32 = NonZeroU32::new(10_000).unwrap();
const BLOCK: usize = 16;

pub fn encrypt(plain: &[u8], password: &str) -> Result<String> {
    let (salt, mut derived) = (rand::random::<[u8; 32]>(), [0; 80]);
    pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, ROUNDS, &salt, password.as_bytes(), &mut derived);
    let (cipher_key, hmac_key, counter) = (&derived[..32], &derived[32..64], &derived[64..]);
    let padding = BLOCK - plain.len() % BLOCK;
    let mut text = [plain, &vec![padding as u8; padding]].concat();
    let encrypt = |text: &mut [u8]| {
        let key = EncryptingKey::ctr(UnboundCipherKey::new(&AES_256, cipher_key)?)?;
        key.less_safe_encrypt(text, EncryptionContext::Iv128(counter.try_into()?))
    };
    encrypt(&mut text).map_err(|_| Error::fatal("cannot encrypt a file for Ansible"))?;
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, hmac_key), &text);
    let body = [&salt, tag.as_ref(), &text].map(hex::encode).join("\n");
    Ok(format!("$ANSIBLE_VAULT;1.2;AES256;{ID}\n{}\n", hex::encode(body)))
}
