//! What helm says of a release, and the runtime properties that are made from it.

use serde::Deserialize;
use serde_json::{Value, json};

use super::Release;
use super::manifest::{self, Document, Object};
use crate::client::kubernetes::{Method, stored_form};
use crate::engine::{Failure, Result, decode};
use crate::sdk::encoding::escape;
use crate::state::Digest;
use crate::topology::Values;

pub const INSTALL_OUTPUT: &str = "install_output";
pub const RUNTIME_PROPERTIES: [&str; 3] = [INSTALL_OUTPUT, "status_output", "kubernetes_status"];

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
        self.printed["info"]["status"].as_str().unwrap_or_default()
    }

    /// Only Helm 4 applies on the server's side, and only to releases that began so.
    pub fn is_server_side(&self) -> bool {
        self.printed["apply_method"] == "ssa"
    }

    pub fn manifest(&self) -> &str {
        self.printed["manifest"].as_str().unwrap_or_default()
    }

    pub fn documents(&self) -> Vec<Document> {
        manifest::read(self.manifest())
    }

    pub fn hooks(&self) -> Vec<Document> {
        let hooks = self.printed["hooks"].as_array().into_iter().flatten();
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
            Err(Failure::Fatal(why)) if why.ends_with("release: not found") => Ok(None),
            Err(failure) => Err(failure),
        };
        match ask().await {
            Err(Failure::Fatal(_)) => {}
            outcome => return outcome,
        }
        // The same request from here tells a busy or lost server from a refusal. If it passes, so may have the trouble.
        let namespace = escape(&self.place.namespace);
        let path = format!("/api/v1/namespaces/{namespace}/secrets?labelSelector=owner%3Dhelm&limit=1");
        self.cluster.send(Method::GET, &path, None).await.map_err(|error| error.during("read", &self.place))?;
        ask().await
    }

    pub(super) async fn deployed(&self) -> Result<Status> {
        match self.status().await? {
            Some(status) if status.phase == Phase::Deployed => Ok(status),
            Some(status) => Err(Failure::Fatal(format!("{} is {}, not deployed", self.place, status.word()))),
            None => Err(Failure::Fatal(format!("{} does not exist", self.place))),
        }
    }

    pub(super) fn store_output(&self, status: &Status) -> Result<()> {
        self.context().this().set_runtime_property(INSTALL_OUTPUT, status.printed.clone())
    }

    /// Of several documents from one template, the last stands for it.
    pub(super) fn store_status(&self, status: &Status, objects: &[Object]) -> Result<()> {
        let documents = status.documents();
        let key = |document: &Document| document.template.replace('/', "_").replace(".yaml", "").replace('-', "__");
        let mut live: Values = documents.iter().map(|document| (key(document), json!({}))).collect();
        live.extend(
            objects.iter().filter_map(|object| Some((key(&object.document), stored_form(object.live.as_ref()?)))),
        );
        let mut output = status.printed.as_object().cloned().unwrap_or_default();
        output.shift_remove("chart");
        output.insert("manifest".into(), documents.into_iter().map(|found| (found.template, found.body)).collect());
        let [_, status_output, kubernetes_status] = RUNTIME_PROPERTIES.map(String::from);
        let stored = [(status_output, output.into()), (kubernetes_status, live.into())];
        self.context().this().update_runtime_properties(|properties| properties.extend(stored))
    }
}
