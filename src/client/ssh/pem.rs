//! Opens a key in OpenSSL's traditional encrypted form, of which the SSH library knows only one cipher.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use cbc::cipher::block_padding::Pkcs7;
use cbc::cipher::{BlockCipherDecrypt, BlockModeDecrypt, KeyInit, KeyIvInit};

const HEADER: &str = "DEK-Info:";

pub(super) fn is_traditional(text: &str) -> bool {
    text.contains(HEADER)
}

/// The same key in clear. `None` if the passphrase is wrong.
pub(super) fn decrypt(text: &str, passphrase: &str) -> Result<Option<String>, &'static str> {
    const DAMAGED: &str = "its encrypted text is damaged";
    let header = text.lines().find_map(|line| line.strip_prefix(HEADER)?.trim().split_once(','));
    let (cipher, iv) = header.ok_or(DAMAGED)?;
    let iv = hex::decode(iv).map_err(|_| DAMAGED)?;
    let (marks, lines): (Vec<_>, Vec<_>) =
        text.lines().filter(|line| !line.contains(':')).partition(|line| line.starts_with("-----"));
    let sealed = STANDARD.decode(lines.concat()).map_err(|_| DAMAGED)?;
    let clear = match cipher {
        "AES-128-CBC" => open::<aes::Aes128>(sealed, passphrase, &iv),
        "AES-192-CBC" => open::<aes::Aes192>(sealed, passphrase, &iv),
        "AES-256-CBC" => open::<aes::Aes256>(sealed, passphrase, &iv),
        "DES-EDE3-CBC" => open::<des::TdesEde3>(sealed, passphrase, &iv),
        _ => return Err("it is encrypted with a cipher other than AES-CBC and 3DES"),
    };
    let [.., begin, end] = marks[..] else { return Err(DAMAGED) };
    Ok(clear.map(|clear| format!("{begin}\n{}\n{end}", STANDARD.encode(clear))))
}

fn open<Cipher: BlockCipherDecrypt + KeyInit>(mut sealed: Vec<u8>, passphrase: &str, iv: &[u8]) -> Option<Vec<u8>> {
    // The key is a chain of MD5 digests, salted with the start of the IV.
    let first = md5::compute([passphrase.as_bytes(), iv.get(..8)?].concat());
    let second = md5::compute([&first.0, passphrase.as_bytes(), iv.get(..8)?].concat());
    let key = [first.0, second.0].concat();
    let decryptor = cbc::Decryptor::<Cipher>::new_from_slices(key.get(..Cipher::key_size())?, iv).ok()?;
    Some(decryptor.decrypt_padded::<Pkcs7>(&mut sealed).ok()?.to_vec())
}
