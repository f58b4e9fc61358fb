//! The Python plugins that `ctl plugins add` has recorded. Any machine can build their environments from this.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::database::{Address, Change, Kind, Query};
use super::{Digest, Error, Result, Store};
use crate::blueprint::{AddedDefinitions, versions};

/// The key of the row that has a plugin's own source ends so.
const SOURCE: &str = "/source";

/// One version of a plugin.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct AddedPlugin {
    pub name: String,
    pub version: String,
    /// A requirement, a URL or a full path.
    pub source: String,
    /// Of the source's bytes.
    pub sha256: String,
    /// A wheel's name says what it runs on, so it is kept.
    pub file_name: String,
    /// Such as `3.11`.
    pub python: String,
    /// What `--python` gave.
    pub interpreter: Option<String>,
    /// Every library of its environment, with its exact version.
    pub packages: Vec<String>,
    /// What `--yaml` gave.
    pub yaml: Vec<String>,
    /// The text of each file, by its name.
    pub definitions: BTreeMap<String, String>,
}

/// Python takes `My_Plugin` and `my-plugin` for one name.
pub(crate) fn package_key(name: &str) -> String {
    name.to_lowercase().replace(['_', '.'], "-")
}

fn key(name: &str, version: &str) -> String {
    format!("{}=={version}", package_key(name))
}

impl AddedPlugin {
    /// The file for that minor version of the language, or else for the nearest below it, or else the plain one.
    pub fn definitions_for(&self, language: u8) -> Option<AddedDefinitions> {
        let written_for = |name: &str| name.rsplit_once("_1_")?.1.split('.').next()?.parse::<u8>().ok();
        let usable = self.definitions.iter().filter(|(name, _)| written_for(name).is_none_or(|own| own <= language));
        let best = usable.max_by_key(|(name, _)| (written_for(name), *name == "plugin.yaml"));
        let (name, text) = best.or(self.definitions.first_key_value())?;
        Some(AddedDefinitions { label: format!("{} {}/{name}", self.name, self.version), text: text.clone() })
    }

    pub fn definitions_digest(&self) -> Digest {
        Digest::of(serde_json::json!(self.definitions).to_string().as_bytes())
    }
}

impl Store {
    /// Each plugin's name and version, in their order. This needs no key.
    pub(crate) fn plugin_names(&self) -> Result<Vec<(String, String)>> {
        let rows = self.rows(Query::all(Kind::Plugin).clear_only())?;
        let keys = rows.iter().map(|row| row.address.key.as_str()).filter(|key| !key.ends_with(SOURCE));
        let mut names: Vec<(String, String)> =
            keys.filter_map(|key| key.split_once("==")).map(|(name, version)| (name.into(), version.into())).collect();
        names.sort_by(|one, other| one.0.cmp(&other.0).then_with(|| versions::compare(&one.1, &other.1)));
        Ok(names)
    }

    pub(crate) fn plugin(&self, name: &str, version: &str) -> Result<Option<AddedPlugin>> {
        self.get(&Address::new(Kind::Plugin, "", key(name, version)))
    }

    pub(crate) fn plugins(&self) -> Result<Vec<AddedPlugin>> {
        self.plugin_names()?.iter().filter_map(|(name, version)| self.plugin(name, version).transpose()).collect()
    }

    /// `preferred` if it is among the `allowed` versions, or else the highest of those.
    pub(crate) fn best_plugin(
        &self,
        name: &str,
        allowed: &str,
        preferred: Option<&str>,
    ) -> Result<Option<AddedPlugin>> {
        let mut found = self.plugin_names()?;
        found.retain(|(own, version)| *own == package_key(name) && versions::allows(allowed, version));
        let best = found.iter().find(|(_, version)| Some(version.as_str()) == preferred).or(found.last());
        best.map_or(Ok(None), |(name, version)| self.plugin(name, version))
    }

    pub(crate) fn plugin_source(&self, plugin: &AddedPlugin) -> Result<Vec<u8>> {
        let address = Address::new(Kind::Plugin, "", key(&plugin.name, &plugin.version) + SOURCE);
        let row = self.rows(Query::one(&address))?.pop();
        self.unseal_bytes(&row.ok_or_else(|| Error::Damaged(format!("the source of `{}` is missing", plugin.name)))?)
    }

    pub(crate) fn save_plugin(&self, plugin: &AddedPlugin, source: &[u8]) -> Result<()> {
        let key = key(&plugin.name, &plugin.version);
        let record = self.put(Address::new(Kind::Plugin, "", &key), &(), plugin)?;
        self.write(vec![record, self.put_bytes(Address::new(Kind::Plugin, "", key + SOURCE), &(), source)?]);
        Ok(())
    }

    pub(crate) fn remove_plugin(&self, name: &str, version: &str) {
        let delete = |end| Change::Delete(Address::new(Kind::Plugin, "", key(name, version) + end));
        self.write(vec![delete(""), delete(SOURCE)]);
    }
}
