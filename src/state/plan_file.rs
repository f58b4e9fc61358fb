//! The file of a saved plan: one sealed record, with enough in clear to say why it does not open.

use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::database::{Address, Kind};
use super::store::{from_json, to_json};
use super::{Digest, Error, Store, key};

const FORMAT: u32 = 1;
const BEGINNING: &[u8] = br#"{"ctl_plan_format":"#;

#[derive(Serialize, Deserialize)]
struct File {
    ctl_plan_format: u32,
    /// The rules of planning may differ between versions.
    ctl_version: String,
    /// Nothing, sealed. It tells another key from damage.
    probe: String,
    sealed: String,
    /// Of the three fields above.
    checksum: Digest,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum PlanFileError {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    State(#[from] Error),
    #[error("it is not a file from `ctl plan --out`")]
    Foreign,
    #[error("it is cut short")]
    CutShort,
    #[error("it has been altered")]
    Altered,
    #[error("it is sealed under another key, or for another state")]
    OtherKey,
    #[error("it was made by ctl {0}; plan again with this one")]
    OtherVersion(String),
}

/// A plan in a blueprint's folder must not end up in the next plan.
pub(crate) fn is_plan_file(bytes: &[u8]) -> bool {
    bytes.starts_with(BEGINNING)
}

fn address(part: &str) -> Address {
    Address::new(Kind::Meta, "saved plan", part)
}

impl File {
    fn checksum(&self) -> Digest {
        Digest::of([&self.ctl_version, &self.probe, &self.sealed].map(String::as_str).join(" ").as_bytes())
    }

    fn parse(bytes: &[u8]) -> Result<File, PlanFileError> {
        let file: File = serde_json::from_slice(bytes).map_err(|error| match error {
            _ if !is_plan_file(bytes) && !BEGINNING.starts_with(bytes) => PlanFileError::Foreign,
            error if error.is_eof() => PlanFileError::CutShort,
            _ => PlanFileError::Altered,
        })?;
        if file.checksum != file.checksum() {
            return Err(PlanFileError::Altered);
        }
        if file.ctl_plan_format != FORMAT || file.ctl_version != env!("CARGO_PKG_VERSION") {
            return Err(PlanFileError::OtherVersion(file.ctl_version));
        }
        Ok(file)
    }
}

impl Store {
    pub(crate) fn write_plan(&self, path: &Path, plan: &impl Serialize) -> Result<(), PlanFileError> {
        let seal =
            |part, bytes: &[u8]| self.cipher()?.seal(&address(part), bytes).map(|sealed| STANDARD.encode(sealed));
        let mut file = File {
            ctl_plan_format: FORMAT,
            ctl_version: env!("CARGO_PKG_VERSION").into(),
            probe: seal("probe", b"")?,
            sealed: seal("plan", to_json(&address("plan"), plan)?.as_bytes())?,
            checksum: "".into(),
        };
        file.checksum = file.checksum();
        Ok(key::write_over(path, (to_json(&address("file"), &file)? + "\n").as_bytes())?)
    }

    pub(crate) fn read_plan<T: DeserializeOwned>(&self, path: &Path) -> Result<T, PlanFileError> {
        let file = File::parse(&std::fs::read(path)?)?;
        // Asking a store that does not exist for its cipher would make a key.
        if self.is_new()? {
            return Err(PlanFileError::OtherKey);
        }
        let cipher = self.cipher()?;
        let open = |part, text: &str| cipher.open(&address(part), &STANDARD.decode(text).ok()?).ok();
        open("probe", &file.probe).ok_or(PlanFileError::OtherKey)?;
        let plain = open("plan", &file.sealed).ok_or(PlanFileError::Altered)?;
        from_json(&address("plan"), &plain).map_err(|_| PlanFileError::OtherVersion(file.ctl_version))
    }
}

#[cfg(test)]
mod tests {
    use crate::state::{KeySource, Store, StoreLocation};

    #[test]
    fn a_fuzzed_file_gives_the_same_plan_or_none() {
        let folder = tempfile::tempdir().unwrap();
        let (location, path) = (StoreLocation::Folder(folder.path().join("state")), folder.path().join("plan"));
        let open = || Store::open(&location, KeySource::File(folder.path().join("key"))).unwrap();
        open().write_plan(&path, &"the plan").unwrap();
        let store = open();
        assert_eq!(store.read_plan::<String>(&path).unwrap(), "the plan");
        crate::yaml::fuzz::run(&[&std::fs::read_to_string(&path).unwrap()], |text| {
            std::fs::write(&path, text).unwrap();
            assert!(store.read_plan::<String>(&path).ok().is_none_or(|plan| plan == "the plan"));
        });
    }
}
