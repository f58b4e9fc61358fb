//! The properties of a `ctl.nodes.Chart`, as the Release that it stands for.

use serde::Deserialize;
use serde_json::Value;

use super::Config;
use crate::backend::helm::flags::{self, Flags};
use crate::engine::Context;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Properties {
    #[serde(deserialize_with = "flags::word")]
    chart: String,
    #[serde(deserialize_with = "flags::text")]
    repo: String,
    #[serde(deserialize_with = "flags::text")]
    version: String,
    #[serde(deserialize_with = "flags::word")]
    name: String,
    #[serde(deserialize_with = "flags::text")]
    namespace: String,
    values: Option<crate::topology::Values>,
    values_files: Option<Vec<Option<String>>>,
    pub client_config: Option<Value>,
}

impl Properties {
    pub fn config(self, context: &Context) -> Config {
        // Helm finds a registry's chart by its URL alone.
        let (chart, repo) = match self.repo.starts_with("oci://") {
            true => (format!("{}/{}", self.repo.trim_end_matches('/'), self.chart), String::new()),
            false => (self.chart, self.repo),
        };
        let given = [("namespace", self.namespace), ("repo", repo), ("version", self.version)];
        let given = given.into_iter().filter(|(_, value)| !value.is_empty());
        let mut flags = given.fold(Flags::default(), |flags, (name, value)| flags.or(name, value));
        if flags.get("repo").is_none() && context.has_file(&format!("{chart}/Chart.yaml")) {
            // This fetches only the dependencies that the chart does not have with it.
            flags = flags.or("dependency-update", "");
        }
        // A node's name may have what a release's may not.
        let of_node =
            || context.this().node().as_str().to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let mut config = Config::default();
        config.name = if self.name.is_empty() { of_node().trim_matches('-').into() } else { self.name };
        config.chart = chart;
        config.flags = flags;
        config.values = self.values.unwrap_or_default();
        config.values_files = self.values_files.into_iter().flatten().flatten().collect();
        config
    }
}
