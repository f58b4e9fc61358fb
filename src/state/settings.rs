//! What holds for a deployment whoever runs a command on it. It is in clear, so `uninstall --forget` heeds it too.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::database::{Address, Kind, Query};
use super::store::{put_clear, read_clear};
use super::{DeploymentId, Result, Store, Summary};

/// Each run of a CI job may be on a new machine.
const MOST_PLACES: usize = 100;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct DeploymentSettings {
    pub is_protected: bool,
    /// The kubeconfig context of its nodes that have no client configuration.
    pub context: Option<String>,
    /// The most recent last.
    pub places: Vec<Place>,
}

/// Where one machine last installed the deployment from.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Place {
    /// Its name and the user's home, since users may share one.
    machine: String,
    pub blueprint: PathBuf,
    pub installed_in: PathBuf,
}

pub(crate) fn this_host() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

impl Place {
    pub fn here(blueprint: &Path, installed_in: &Path) -> Place {
        let machine = format!("{}:{}", this_host(), std::env::home_dir().unwrap_or_default().display());
        Place { machine, blueprint: blueprint.into(), installed_in: installed_in.into() }
    }

    /// That of the last install, whichever machine made it.
    fn of(summary: &Summary) -> Place {
        Place {
            machine: String::new(),
            blueprint: summary.blueprint.clone(),
            installed_in: summary.installed_in.clone(),
        }
    }
}

impl DeploymentSettings {
    /// `before` is what the deployment was until this install.
    pub fn add_place(&mut self, new: Place, before: &Summary) {
        // Format 1 did not say whose the folder was. One that is not on this machine is a teammate's.
        if self.places.is_empty() && !before.is_child() && !before.installed_in.exists() {
            self.places.push(Place::of(before));
        }
        let is_alike = |old: &Place| old.blueprint == new.blueprint && old.installed_in == new.installed_in;
        self.places.retain(|old| old.machine != new.machine && !is_alike(old));
        self.places.push(new);
        self.places.drain(..self.places.len().saturating_sub(MOST_PLACES));
    }

    pub fn places_of(self, summary: &Summary) -> Vec<Place> {
        if self.places.is_empty() { vec![Place::of(summary)] } else { self.places }
    }
}

impl Store {
    pub(crate) fn settings(&self, id: &DeploymentId) -> Result<DeploymentSettings> {
        let row = self.rows(Query::one(&Address::new(Kind::Settings, id, "")))?.pop();
        Ok(row.map(|row| read_clear(&row)).transpose()?.unwrap_or_default())
    }

    pub(crate) fn all_settings(&self) -> Result<HashMap<DeploymentId, DeploymentSettings>> {
        let rows = self.rows(Query::all(Kind::Settings))?;
        rows.iter().map(|row| Ok((row.address.scope.as_str().into(), read_clear(row)?))).collect()
    }

    pub(crate) fn save_settings(&self, id: &DeploymentId, settings: &DeploymentSettings) -> Result<()> {
        self.write(vec![put_clear(Address::new(Kind::Settings, id, ""), settings)?]);
        Ok(())
    }
}
