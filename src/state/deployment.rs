//! Deployments and their revisions.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::database::{Address, Change, Kind, Query};
use super::store::read_clear;
use super::{Digest, Error, Files, Identity, InstanceRecord, Result, STACK_BYTES, Store};
use crate::blueprint::names::PARENT_LABEL;
use crate::blueprint::{Arguments, NodeId};
use crate::topology::{Topology, Values};
use crate::yaml::Node;

crate::id_type!(DeploymentId);
crate::id_type! {
    /// The digest of a revision's contents.
    RevisionId
}

impl DeploymentId {
    /// What a node claims when it owns or shares this deployment.
    pub fn identity(&self) -> Identity {
        format!("deployment:{self}").into()
    }

    /// The default for a main file or an archive, given by its full path.
    pub fn for_blueprint(path: &Path) -> DeploymentId {
        let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let (folder, file) = (path.parent().map(name).unwrap_or_default(), name(path));
        let archive = [".zip", ".tar", ".tar.gz", ".tgz"].iter().find_map(|end| file.strip_suffix(end));
        match (archive, file.rsplit_once('.').map_or(file.as_str(), |(stem, _)| stem)) {
            (Some(stem), _) => stem.into(),
            (None, stem) if folder.is_empty() => stem.into(),
            (None, "blueprint") => folder.into(),
            (None, stem) => format!("{folder}-{stem}").into(),
        }
    }
}

/// A deployment's labels. Each key has a list of values.
pub type Labels = BTreeMap<String, Vec<String>>;

/// What a deployment's instances add up to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DeploymentState {
    #[default]
    Installing,
    Installed,
    /// Some instances were left out, stopped or rolled back.
    Partial,
    Failed,
    Interrupted,
    Uninstalling,
    /// Uninstalled with `--ignore-failure`, and something could not be deleted.
    LeftOver,
}

impl std::fmt::Display for DeploymentState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// The part of a deployment that is stored in clear.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    pub id: DeploymentId,
    pub state: DeploymentState,
    /// The main file, or the archive that holds it.
    pub blueprint: PathBuf,
    /// The working directory of the last install.
    pub installed_in: PathBuf,
    pub labels: Labels,
    /// The deployments that this one reads from, which cannot be uninstalled before it.
    pub uses: IndexSet<DeploymentId>,
    /// The names of the secrets that it reads.
    pub secrets: IndexSet<String>,
    pub updated: Timestamp,
    /// Cloudify installed it, and chose its id.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_imported: bool,
}

impl Summary {
    /// What a Manager would call the blueprint's id: its folder's name, plus the file's unless that is the usual one.
    pub fn blueprint_name(&self) -> String {
        DeploymentId::for_blueprint(&self.blueprint).to_string()
    }

    /// Whether another deployment installed it. One that a user gave a `--parent` was installed in some folder.
    pub(crate) fn is_child(&self) -> bool {
        self.installed_in.as_os_str().is_empty()
    }

    pub fn parent(&self) -> Option<DeploymentId> {
        Some(self.labels.get(PARENT_LABEL)?.first()?.as_str().into())
    }
}

/// What is stored of a deployment as a whole, beside the records of its instances.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Deployment {
    pub summary: Summary,
    /// The revision of the last install. Instances that it did not reach still have older ones.
    pub revision: RevisionId,
    /// What the user gave, which holds until it is given again.
    pub inputs: Arguments,
    /// Inputs that were given to a workflow since the last install. They beat those of every revision.
    pub overrides: IndexMap<String, Node>,
    pub given_labels: Labels,
    /// Nodes that the last install was told to leave out.
    pub excluded: Vec<NodeId>,
    pub scaled: BTreeMap<NodeId, Scaled>,
    /// The contents that each remote file had at its first use.
    pub pins: BTreeMap<String, Digest>,
    /// What back ends keep for the whole deployment, such as host keys.
    pub notes: Values,
    /// A private temporary folder, for what scripts download and a killed run leaves.
    pub scratch: Option<PathBuf>,
}

impl Deployment {
    pub fn new(id: DeploymentId) -> Deployment {
        let summary = Summary {
            id,
            state: DeploymentState::default(),
            blueprint: PathBuf::new(),
            installed_in: PathBuf::new(),
            labels: Labels::new(),
            uses: IndexSet::new(),
            secrets: IndexSet::new(),
            updated: Timestamp::now(),
            is_imported: false,
        };
        Deployment {
            summary,
            revision: "".into(),
            inputs: Arguments::default(),
            overrides: IndexMap::new(),
            given_labels: Labels::new(),
            excluded: Vec::new(),
            scaled: BTreeMap::new(),
            pins: BTreeMap::new(),
            notes: Values::new(),
            scratch: None,
        }
    }
}

/// A count that `scale` set. It holds for as long as the blueprint declares the same one.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Scaled {
    pub declared: usize,
    pub current: usize,
}

/// One version of a blueprint with its inputs and files: enough to undo what it made.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Revision {
    pub topology: Topology,
    pub files: Files,
    /// The main file's name among `files`.
    pub main_file: String,
    /// Where the files were read, to find those that were not copied. `None` for an archive.
    pub folder: Option<PathBuf>,
}

impl Revision {
    pub fn id(&self) -> RevisionId {
        Digest::of_json(self).as_str().into()
    }
}

/// A deployment as it was at one instant, whatever a run is doing to it.
pub struct Stored {
    pub deployment: Deployment,
    pub records: Vec<InstanceRecord>,
    /// Those that the deployment and its records name.
    pub revisions: HashMap<RevisionId, Revision>,
}

fn address(id: &DeploymentId) -> Address {
    Address::new(Kind::Deployment, id, "")
}

impl Store {
    /// Needs no key.
    pub fn summaries(&self) -> Result<Vec<Summary>> {
        self.rows(Query::all(Kind::Deployment).clear_only())?.iter().map(read_clear).collect()
    }

    pub fn load(&self, id: &DeploymentId) -> Result<Option<Stored>> {
        let kinds = [&[Kind::Deployment, Kind::Revision][..], &Kind::OF_RECORD].concat();
        let rows = self.rows(Query::of(&kinds).within(id))?;
        let (of_records, rows): (_, Vec<_>) =
            rows.into_iter().partition(|row| Kind::OF_RECORD.contains(&row.address.kind));
        let of = |kind| rows.iter().filter(move |row| row.address.kind == kind);
        let Some(row) = of(Kind::Deployment).next() else { return Ok(None) };
        let deployment: Deployment = self.unseal(row)?;
        let revision = |name: &RevisionId| {
            let row = of(Kind::Revision).find(|row| row.address.key == name.as_str());
            let row = row.ok_or_else(|| Error::Damaged(format!("revision/{id}/{name} is missing")))?;
            Ok((name.clone(), self.unseal(row)?))
        };
        // In a large deployment the two take about as long.
        let (records, newest) = std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
            let reading = thread.spawn_scoped(scope, || revision(&deployment.revision));
            let records = self.records_among(of_records);
            let newest = reading.ok().and_then(|reading| reading.join().ok());
            (records, newest.unwrap_or_else(|| revision(&deployment.revision)))
        });
        let records = records?;
        let older: HashSet<_> =
            records.iter().map(|record| &record.revision).filter(|name| **name != deployment.revision).collect();
        let revisions = older.into_iter().map(revision).chain([newest]).collect::<Result<_>>()?;
        Ok(Some(Stored { deployment, records, revisions }))
    }

    pub fn save_deployment(&self, deployment: &Deployment) -> Result<()> {
        self.save_deployment_with(deployment, [])
    }

    /// In one commit.
    pub fn save_deployment_with<'a>(
        &self,
        deployment: &Deployment,
        records: impl IntoIterator<Item = &'a InstanceRecord>,
    ) -> Result<()> {
        let id = &deployment.summary.id;
        let mut changes = self.put_instances(id, records)?;
        changes.push(self.put(address(id), &deployment.summary, deployment)?);
        self.write(changes);
        Ok(())
    }

    /// Drops all that is stored of a deployment but its history. Needs no key.
    pub fn forget_deployment(&self, id: &DeploymentId) {
        self.write(Kind::OF_DEPLOYMENT.map(|kind| Change::DeleteFrom(Address::new(kind, id, ""))).into());
    }

    pub fn save_revision(&self, id: &DeploymentId, name: &RevisionId, revision: &Revision) -> Result<()> {
        self.write(vec![self.put(Address::new(Kind::Revision, id, name), &(), revision)?]);
        Ok(())
    }

    /// Drops the revisions and files that nothing refers to any more.
    pub fn prune(&self, id: &DeploymentId, revisions: &HashSet<&str>, files: &HashSet<&str>) -> Result<()> {
        let rows = self.rows(Query::of(&[Kind::Revision, Kind::File]).within(id).clear_only())?;
        let is_unused = |at: &Address| !if at.kind == Kind::File { files } else { revisions }.contains(at.key.as_str());
        self.write(rows.into_iter().map(|row| row.address).filter(is_unused).map(Change::Delete).collect());
        Ok(())
    }
}
