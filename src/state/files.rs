//! The stored copy of a blueprint's folder, by content.

use std::collections::{BTreeMap, HashSet};
use std::io::{BufWriter, Write};

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use super::database::{Address, Kind, Query};
use super::{DeploymentId, Error, Result, Store};

crate::id_type! {
    /// SHA-256, in hexadecimal.
    Digest
}

struct Hasher(Sha256);

impl Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

impl Digest {
    pub fn of(bytes: &[u8]) -> Digest {
        Digest::written(&Sha256::digest(bytes))
    }

    /// Of its JSON, which is never held whole.
    pub(super) fn of_json(value: &impl Serialize) -> Digest {
        let mut hasher = BufWriter::new(Hasher(Sha256::new()));
        // Hashing cannot fail, and a value that is not JSON is refused when it is stored.
        serde_json::to_writer(&mut hasher, value).ok();
        hasher.flush().ok();
        Digest::written(&hasher.get_ref().0.clone().finalize())
    }

    fn written(hash: &[u8]) -> Digest {
        const DIGITS: &[u8; 16] = b"0123456789abcdef";
        let nibbles = hash.iter().flat_map(|byte| [byte >> 4, byte & 15]);
        nibbles.map(|nibble| char::from(DIGITS[usize::from(nibble)])).collect::<String>().into()
    }

    pub fn random() -> Digest {
        Digest::of(&rand::random::<[u8; 32]>())
    }
}

/// One file of a revision. Its contents are stored once, under their digest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileEntry {
    pub digest: Digest,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_executable: bool,
}

/// By path from the main file's folder, with `/` between the parts.
pub type Files = BTreeMap<String, FileEntry>;

impl Store {
    pub fn file(&self, id: &DeploymentId, digest: &Digest) -> Result<Vec<u8>> {
        let address = Address::new(Kind::File, id, digest);
        let row = self.rows(Query::one(&address))?.pop();
        self.unseal_bytes(&row.ok_or_else(|| Error::Damaged(format!("{address} is missing")))?)
    }

    pub fn stored_files(&self, id: &DeploymentId) -> Result<HashSet<Digest>> {
        let rows = self.rows(Query::all(Kind::File).within(id).clear_only())?;
        Ok(rows.into_iter().map(|row| row.address.key.into()).collect())
    }

    pub fn save_file(&self, id: &DeploymentId, digest: &Digest, bytes: &[u8]) -> Result<()> {
        self.write(vec![self.put_bytes(Address::new(Kind::File, id, digest), &(), bytes)?]);
        Ok(())
    }
}
