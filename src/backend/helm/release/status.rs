//! What helm says of a release, and the runtime properties that are made from it.

use serde::Deserialize;
use serde_json::{Value, json};

use super::Release;
use super::manifest::{self, Document, Object};
use crate::backend::helm::program::is_fatal;
use crate::client::kubernetes::{Method, stored_form};
use crate::engine::decode;
use crate::sdk::encoding::escape;
use crate::sdk::json::{fields, items_at, text_at};
use crate::sdk::{Error, Result};
use crate::state::Digest;
use crate::topology::Values;

pub const INSTALL_OUTPUT: &str = "install_output";
pub const RUNTIME_PROPERTIES: [&str; 3] = [INSTALL_OUTPUT, "status_output", "kubernetes_status"];

/// How far a revision has come.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    Deployed,
    Superseded,
    PendingInstall,
    PendingUpgrade,
    PendingRollback,
    Uninstalling,
    Uninstalled,
    #[serde(other)]
    Failed,
}

impl Phase {
    /// Helm takes these for a lock, which has no owner and never expires.
    pub fn is_locked(self) -> bool {
        matches!(self, Phase::PendingInstall | Phase::PendingUpgrade | Phase::PendingRollback | Phase::Uninstalling)
    }
}

/// A revision, as `status`, `install` and `upgrade` print it.
pub struct Status {
    pub phase: Phase,
    pub revision: u64,
    printed: Value,
}

impl Status {
    pub fn read(mut printed: Value) -> Result<Status> {
        let phase = decode("the release's status", &printed["info"]["status"])?;
        let revision = decode("the release's revision", &printed["version"])?;
        for (section, bulky) in [("chart", &["templates", "files", "schema"][..]), ("info", &["resources"])] {
            if let Some(Value::Object(section)) = printed.get_mut(section) {
                section.retain(|key, _| !bulky.contains(&key.as_str()));
            }
        }
        Ok(Status { phase, revision, printed })
    }

    /// The phase in helm's own word.
    pub fn word(&self) -> &str {
        text_at(&self.printed, "/info/status")
    }

    /// Only Helm 4 applies on the server's side, and only to releases that began so.
    pub fn is_server_side(&self) -> bool {
        self.printed["apply_method"] == "ssa"
    }

    pub fn manifest(&self) -> &str {
        text_at(&self.printed, "/manifest")
    }

    pub fn documents(&self) -> Vec<Document> {
        manifest::read(self.manifest())
    }

    /// The templates of which `documents` lacks something.
    pub fn unreadable(&self) -> Vec<String> {
        manifest::parts(self.manifest())
            .into_iter()
            .filter(|(_, bodies)| bodies.is_none())
            .map(|(name, _)| name)
            .collect()
    }

    pub fn hooks(&self) -> Vec<Document> {
        let hooks = items_at(&self.printed, "/hooks").iter();
        hooks.filter_map(|hook| hook["manifest"].as_str()).flat_map(manifest::read).collect()
    }

    /// The same for two revisions of which one is a rollback to the other.
    pub fn contents(&self) -> Digest {
        let values = self.printed["config"].as_object().filter(|values| !values.is_empty());
        Digest::of(json!([self.manifest(), values]).to_string().as_bytes())
    }
}

impl Release {
    /// `None` if there is no such release.
    pub(super) async fn status(&self) -> Result<Option<Status>> {
        let ask = async || match self.command("status").json().await {
            Ok(printed) => Ok(Some(Status::read(printed)?).filter(|status| status.phase != Phase::Uninstalled)),
            Err(error) if is_fatal(&error) && error.to_string().ends_with("release: not found") => Ok(None),
            Err(failure) => Err(failure),
        };
        match ask().await {
            Err(error) if !error.is_interrupted() => {}
            outcome => return outcome,
        }
        // The same request from here tells a busy or lost server from a refusal. If it passes, so may have the trouble.
        let namespace = escape(&self.place.namespace);
        let path = format!("/api/v1/namespaces/{namespace}/secrets?labelSelector=owner%3Dhelm&limit=1");
        self.cluster.send(Method::GET, &path, None).await.map_err(|error| error.cannot("read", &self.place))?;
        ask().await
    }

    pub(super) async fn deployed(&self) -> Result<Status> {
        match self.status().await? {
            Some(status) if status.phase == Phase::Deployed => Ok(status),
            Some(status) => Err(Error::fatal(format!("{} is {}, not deployed", self.place, status.word()))),
            None => Err(Error::fatal(format!("{} does not exist", self.place))),
        }
    }

    pub(super) fn store_output(&self, status: &Status) -> Result<()> {
        Ok(self.context().this().set_runtime_property(INSTALL_OUTPUT, status.printed.clone())?)
    }

    /// Of several documents from one template, the last stands for it.
    pub(super) fn store_status(&self, status: &Status, objects: &[Object]) -> Result<()> {
        let documents = status.documents();
        let key = |document: &Document| document.template.replace('/', "_").replace(".yaml", "").replace('-', "__");
        let mut live: Values = documents.iter().map(|document| (key(document), json!({}))).collect();
        live.extend(
            objects.iter().filter_map(|object| Some((key(&object.document), stored_form(object.live.as_ref()?)))),
        );
        let mut output = fields(&status.printed);
        output.shift_remove("chart");
        output.insert("manifest".into(), documents.into_iter().map(|found| (found.template, found.body)).collect());
        let [_, status_output, kubernetes_status] = RUNTIME_PROPERTIES.map(String::from);
        let stored = [(status_output, output.into()), (kubernetes_status, live.into())];
        Ok(self.context().this().update_runtime_properties(|properties| properties.extend(stored))?)
    }
}
