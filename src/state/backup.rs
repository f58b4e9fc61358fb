//! Work on the whole store: writing it to a file, reading that into another, and changing its key.

use std::collections::BTreeSet;
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};

use super::database::{Address, Change, FORMAT, Kind, Query, Row, check_format};
use super::seal::{Cipher, probe_address};
use super::store::read_clear;
use super::{DeploymentId, Error, KeySource, Result, Store, Summary, key};

/// A store's rows, still sealed under its key.
pub struct Backup {
    probe: Row,
    rows: Vec<Row>,
    cipher: Cipher,
}

/// The names of what a backup holds.
#[derive(Default, Serialize)]
pub struct Contents {
    pub deployments: Vec<DeploymentId>,
    pub secrets: Vec<String>,
    pub blueprints: Vec<String>,
}

/// One JSON document, so that a file that was cut short does not parse.
#[derive(Serialize, Deserialize)]
struct File<Records> {
    ctl_state_format: u32,
    records: Records,
}

/// A row as an export writes it.
#[derive(Serialize, Deserialize)]
struct Record {
    #[serde(flatten)]
    address: Address,
    clear: String,
    sealed: String,
}

impl Backup {
    /// `None` if none of `keys` opens it.
    fn open(mut rows: Vec<Row>, keys: &[String]) -> Result<Option<Backup>> {
        let probe = rows.extract_if(.., |row| row.address == probe_address()).next();
        let probe = probe.ok_or_else(|| Error::Damaged(format!("{} is missing", probe_address())))?;
        let Some(cipher) = Cipher::matching(&probe, keys)? else { return Ok(None) };
        for row in rows.iter().filter(|row| !row.sealed.is_empty()) {
            cipher.open(&row.address, &row.sealed)?;
        }
        Ok(Some(Backup { probe, rows, cipher }))
    }

    /// Checks every record, with whichever of `sources` has the key.
    pub fn read(path: &Path, sources: &[KeySource]) -> Result<Backup, String> {
        let bytes = std::fs::read(path).map_err(|error| error.to_string())?;
        let foreign = |error| format!("it is not a whole file from `ctl state export` ({error})");
        let head: File<serde::de::IgnoredAny> = serde_json::from_slice(&bytes).map_err(foreign)?;
        check_format("it", head.ctl_state_format).map_err(|error| error.to_string())?;
        let file: File<Vec<Record>> = serde_json::from_slice(&bytes).map_err(foreign)?;
        let row = |Record { address, clear, sealed }| match STANDARD.decode(sealed) {
            Ok(sealed) => Ok(Row { address, clear, sealed }),
            Err(_) => Err(Error::Damaged(address.to_string())),
        };
        let keys: Vec<_> = sources.iter().flat_map(KeySource::candidates).flatten().collect();
        match file.records.into_iter().map(row).collect::<Result<_>>().and_then(|rows| Backup::open(rows, &keys)) {
            Ok(Some(backup)) => Ok(backup),
            Ok(None) => Err("it is sealed with another key; give that with `--key-file`, or as CTL_KEY".into()),
            Err(Error::Damaged(record)) => Err(format!("a record in it is damaged ({record})")),
            Err(other) => Err(other.to_string()),
        }
    }

    pub fn write(&self, path: &Path) -> std::io::Result<()> {
        let record = |row: &Row| Record {
            address: row.address.clone(),
            clear: row.clear.clone(),
            sealed: STANDARD.encode(&row.sealed),
        };
        let records: Vec<_> = [&self.probe].into_iter().chain(&self.rows).map(record).collect();
        let mut bytes = serde_json::to_vec_pretty(&File { ctl_state_format: FORMAT, records })?;
        bytes.push(b'\n');
        key::write_over(path, &bytes)
    }

    fn of(&self, kind: Kind) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(move |row| row.address.kind == kind)
    }

    pub fn contents(&self) -> Contents {
        let keys = |kind| self.of(kind).map(|row| row.address.key.clone()).collect::<Vec<_>>();
        let deployments = self.of(Kind::Deployment).map(|row| row.address.scope.as_str().into()).collect();
        Contents {
            deployments,
            secrets: [keys(Kind::Secret), keys(Kind::OwnSecret)].concat(),
            blueprints: keys(Kind::Blueprint),
        }
    }

    /// Keeps one deployment with its descendants, the secrets that they read, the blueprints' names and the plugins.
    pub fn narrow_to(&mut self, id: &DeploymentId) -> Result<()> {
        let all: Vec<Summary> = self.of(Kind::Deployment).map(read_clear).collect::<Result<_>>()?;
        let parent = |child: &DeploymentId| all.iter().find(|summary| summary.id == *child)?.parent();
        let is_kept = |summary: &&Summary| {
            std::iter::successors(Some(summary.id.clone()), parent).take(all.len()).any(|ancestor| ancestor == *id)
        };
        let kept: Vec<_> = all.iter().filter(is_kept).collect();
        self.rows.retain(|Row { address, .. }| match address.kind {
            Kind::Blueprint | Kind::Plugin => true,
            Kind::Secret => kept.iter().any(|summary| summary.secrets.contains(&address.key)),
            _ => kept.iter().any(|summary| summary.id.as_str() == address.scope),
        });
        Ok(())
    }
}

impl Store {
    /// As it was at one instant, so runs may go on.
    pub fn export(&self) -> Result<Backup> {
        self.cipher()?;
        let backup = Backup::open(self.rows(Query::of(&Kind::ALL))?, &self.key_source().candidates()?)?;
        backup.ok_or_else(|| Error::Key(format!("the key in {} has changed", self.key_source())))
    }

    /// What importing would overwrite: deployments of the same id, and secrets and names with other values.
    pub fn collisions(&self, backup: &Backup) -> Result<Contents> {
        let installed: BTreeSet<_> = self.summaries()?.into_iter().map(|summary| summary.id).collect();
        let mut found = Contents::default();
        found.deployments.extend(backup.contents().deployments.into_iter().filter(|id| installed.contains(id)));
        for ours in self.rows(Query::of(&[Kind::Secret, Kind::OwnSecret, Kind::Blueprint]))? {
            match backup.of(ours.address.kind).find(|theirs| theirs.address == ours.address) {
                Some(theirs) if ours.address.kind == Kind::Blueprint => {
                    found.blueprints.extend((theirs.clear != ours.clear).then_some(ours.address.key));
                }
                Some(theirs) if backup.cipher.open(&theirs.address, &theirs.sealed)? != self.unseal_bytes(&ours)? => {
                    found.secrets.push(ours.address.key);
                }
                _ => {}
            }
        }
        Ok(found)
    }

    /// In one commit, and under this store's key. The caller holds the deployments' locks.
    pub fn import(&self, backup: Backup) -> Result<()> {
        let deployments = backup.contents().deployments;
        // Two histories of one deployment would give two runs the same number.
        let kinds = || Kind::OF_DEPLOYMENT.into_iter().chain([Kind::Run, Kind::Log]);
        let replaced = deployments.iter().flat_map(|id| kinds().map(move |kind| Address::new(kind, id, "")));
        let mut changes: Vec<_> = replaced.map(Change::DeleteFrom).collect();
        for row in backup.rows {
            changes.push(Change::Put(backup.cipher.hand_over(row, self.cipher()?)?));
        }
        self.write(changes);
        Ok(())
    }

    /// Seals every record anew, in one commit. With no `new_key`, the key file gets a random one.
    /// The store cannot be used afterwards.
    pub async fn rekey(self, new_key: Option<&str>) -> Result<()> {
        self.exclude_others()?;
        let backup = self.export()?;
        let key = match (new_key, self.key_source()) {
            (Some(key), _) => key.trim().into(),
            (None, KeySource::File(path)) => KeySource::renew(path)?,
            (None, _) => return Err(Error::Key("there is no key file to renew; give the new key".into())),
        };
        let (cipher, probe) = Cipher::fresh(&key)?;
        let rows = backup.rows.into_iter().map(|row| backup.cipher.hand_over(row, &cipher)).chain([Ok(probe)]);
        self.write(rows.map(|row| row.map(Change::Put)).collect::<Result<_>>()?);
        self.flush().await
    }
}
