//! Reads what Cloudify knows of a deployment: cfy's local storage, or the JSON that a Manager gives.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use crate::blueprint::{NodeId, quoted};
use crate::engine::decode;
use crate::run::{Error, Result};
use crate::state::{DeploymentId, InstanceState, Labels};
use crate::topology::{InstanceId, Values};

/// Where local storage may be, from the folder that the user names.
const PROFILES: [&str; 4] = [".cloudify/profiles/local", "profiles/local", "local", ""];
const INSTANCES: &str = "node-instances";
/// What older versions of cfy call `deployment.json`.
const OLD_RECORD: &str = "data";

/// A deployment as Cloudify recorded it.
pub struct Installed {
    pub id: DeploymentId,
    /// Files that hold nothing recognisable.
    pub skipped: BTreeSet<PathBuf>,
    /// Where its files are.
    pub(super) folder: PathBuf,
    pub(super) inputs: Values,
    pub(super) labels: Labels,
    /// The nodes and groups that Cloudify's blueprint has, where that is known. One may have no instance.
    pub(super) declared: BTreeSet<NodeId>,
    pub(super) instances: Vec<Found>,
}

/// A node instance. A Manager's `cfy` prints no relationships, groups or index; its REST API does.
#[derive(Deserialize)]
pub(super) struct Found {
    pub id: InstanceId,
    pub node_id: NodeId,
    /// Local storage has none for an instance that no workflow has reached.
    #[serde(default)]
    pub state: InstanceState,
    pub deployment_id: Option<DeploymentId>,
    pub host_id: Option<InstanceId>,
    pub index: Option<usize>,
    /// `None` in a listing, which leaves them out.
    pub runtime_properties: Option<Values>,
    pub relationships: Option<Vec<FoundLink>>,
    pub scaling_groups: Option<Vec<FoundGroup>>,
}

/// A relationship in Cloudify's record of an instance.
#[derive(Deserialize)]
pub(super) struct FoundLink {
    #[serde(rename = "type")]
    pub type_name: Option<String>,
    pub target_id: InstanceId,
}

/// A scaling group in Cloudify's record of an instance.
#[derive(Deserialize)]
pub(super) struct FoundGroup {
    pub name: NodeId,
    pub id: Option<InstanceId>,
}

/// What has been recognised so far in Cloudify's files.
#[derive(Default)]
struct Collected {
    deployments: Vec<Value>,
    instances: BTreeMap<InstanceId, Found>,
    /// `cfy deployments inputs` and `labels list` print bare mappings, which only their files' names tell apart.
    inputs: Values,
    labels: Labels,
    skipped: BTreeSet<PathBuf>,
}

impl Installed {
    /// `wanted` chooses among several deployments.
    pub fn read(place: &Path, wanted: Option<&DeploymentId>) -> Result<Installed> {
        place.metadata().map_err(|error| unreadable(place, error))?;
        let local = local_deployments(place);
        let folder = choose(place, local.keys().collect(), wanted)?.and_then(|id| local.get(&id));
        let folder = folder.map_or(place, PathBuf::as_path);
        let mut all = Collected::default();
        for file in files_in(folder) {
            for value in read_json(&file)? {
                all.add(&file, value)?;
            }
        }

        let owners: BTreeSet<_> = all.instances.values().filter_map(|found| found.deployment_id.as_ref()).collect();
        if owners.len() > 1 && !(all.inputs.is_empty() && all.labels.is_empty()) {
            let (place, owners) = (place.display(), quoted(owners));
            return Err(Error::refused(format!(
                "the inputs and labels in `{place}` could belong to any of {owners}; give each a folder of its own"
            )));
        }
        let owner = choose(place, owners, wanted)?;
        let is_ours = |record: &&Value| owner.as_ref().is_none_or(|id| record["id"] == id.as_str());
        let records: Vec<_> = all.deployments.iter().filter(is_ours).collect();
        let mut instances: Vec<_> = all.instances.into_values().collect();
        instances.retain(|found| found.deployment_id.is_none() || found.deployment_id == owner);
        instances.sort_by_key(|found| found.index);
        check_whole(place, &instances)?;

        let folder_name = || std::fs::canonicalize(folder).ok()?.file_name()?.to_str().map(DeploymentId::from);
        let id = owner.or_else(|| Some(records.first()?["id"].as_str()?.into())).or_else(folder_name);
        let (mut inputs, mut labels, mut declared) = (Values::new(), Labels::new(), BTreeSet::new());
        for record in records {
            inputs.extend(
                record["inputs"].as_object().or(record["plan"]["inputs"].as_object()).cloned().unwrap_or_default(),
            );
            labels.extend(labels_of(&record["labels"]));
            let sections = ["nodes", "scaling_groups"].into_iter().filter_map(|name| record[name].as_object());
            declared.extend(sections.flat_map(Values::keys).map(|name| NodeId::from(name.as_str())));
        }
        inputs.extend(all.inputs);
        // Cloudify stores an optional input that was not given as null.
        inputs.retain(|_, value| !value.is_null());
        labels.extend(all.labels);
        let id = id.ok_or_else(|| unreadable(place, "it does not name its deployment"))?;
        let folder = if place.is_dir() { place.into() } else { place.with_file_name("") };
        Ok(Installed { id, skipped: all.skipped, folder, inputs, labels, declared, instances })
    }
}

impl Collected {
    fn add(&mut self, file: &Path, value: Value) -> Result<()> {
        const WRAPPERS: [&str; 4] = ["items", "deployment", "deployments", "node_instances"];
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let has = |key: &str| value.get(key).is_some();
        let is_instance = has("id") && has("node_id") && (has("state") || has("runtime_properties"));
        let is_deployment = name == OLD_RECORD || has("id") && (has("blueprint_id") || has("inputs"));
        let is_execution = has("workflow_id");
        match value {
            Value::Array(items) => items.into_iter().try_for_each(|item| self.add(file, item))?,
            _ if is_instance => {
                let found: Found = decode("a node instance", &value).map_err(|error| unreadable(file, error))?;
                let detail = |found: &Found| (found.runtime_properties.is_some(), found.relationships.is_some());
                if self.instances.get(&found.id).is_none_or(|before| detail(before) <= detail(&found)) {
                    self.instances.insert(found.id.clone(), found);
                }
            }
            _ if is_execution && has("id") => {}
            _ if is_deployment => self.deployments.push(value),
            Value::Object(inputs) if name.contains("inputs") => self.inputs.extend(inputs),
            Value::Object(_) if name.contains("labels") => self.labels.extend(labels_of(&value)),
            Value::Object(mut fields) if WRAPPERS.iter().any(|key| fields.contains_key(*key)) => {
                WRAPPERS.iter().filter_map(|key| fields.remove(*key)).try_for_each(|inner| self.add(file, inner))?;
            }
            _ => {
                self.skipped.insert(file.into());
            }
        }
        Ok(())
    }
}

fn unreadable(path: &Path, why: impl std::fmt::Display) -> Error {
    Error::refused(format!("cannot read `{}`: {why}", path.display()))
}

/// A file may hold the output of several commands, one after another.
pub(super) fn read_json(file: &Path) -> Result<Vec<Value>> {
    let bytes = std::fs::read(file).map_err(|error| unreadable(file, error))?;
    let text = crate::yaml::decode(&bytes).ok_or_else(|| unreadable(file, "it is not UTF-8 or UTF-16 text"))?;
    let values: Result<_, _> = serde_json::Deserializer::from_str(&text).into_iter().collect();
    values.map_err(|error| unreadable(file, format!("it is not JSON ({error})")))
}

fn local_deployments(place: &Path) -> BTreeMap<DeploymentId, PathBuf> {
    let profiles = PROFILES.iter().map(|profile| place.join(profile));
    let folders = profiles.flat_map(|profile| [profile.join("deployments"), profile]);
    let entries = folders.flat_map(std::fs::read_dir).flatten().flatten();
    let deployments = entries.filter(|entry| entry.path().join(INSTANCES).is_dir());
    deployments.map(|entry| (entry.file_name().to_string_lossy().as_ref().into(), entry.path())).collect()
}

fn files_in(place: &Path) -> Vec<PathBuf> {
    let entries = |folder: &Path| {
        let paths = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let is_hidden = |path: &PathBuf| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with('.'));
        paths.filter(|path| !is_hidden(path)).collect::<BTreeSet<_>>()
    };
    let is_json = |path: &PathBuf| path.extension().is_some_and(|end| end == "json");
    let mut files = Vec::from_iter((!place.is_dir()).then(|| place.into()));
    for path in entries(place) {
        match path.file_name().and_then(|name| name.to_str()) {
            Some(INSTANCES) => files.extend(entries(&path)),
            // These are the blueprint's files, and those of its scripts.
            Some("resources" | "work" | "workdir") => {}
            _ if path.is_dir() => files.extend(entries(&path).into_iter().filter(is_json)),
            name => files.extend((name == Some(OLD_RECORD) || is_json(&path)).then(|| path.clone())),
        }
    }
    files
}

/// Where there is only one, `wanted` is its new name rather than a choice.
fn choose(place: &Path, ids: BTreeSet<&DeploymentId>, wanted: Option<&DeploymentId>) -> Result<Option<DeploymentId>> {
    match wanted.filter(|wanted| ids.contains(wanted)) {
        None if ids.len() > 1 => Err(Error::refused(format!(
            "`{}` has several deployments; name one with `-d`: {}",
            place.display(),
            quoted(ids)
        ))),
        chosen => Ok(chosen.or(ids.first().copied()).cloned()),
    }
}

fn check_whole(place: &Path, instances: &[Found]) -> Result<()> {
    if instances.is_empty() {
        return Err(Error::refused(format!(
            "`{}` is not cfy's local storage (`~/.cloudify`), and has no JSON of a node instance",
            place.display()
        )));
    }
    let bare = instances.iter().filter(|found| found.runtime_properties.is_none() && found.state.exists());
    match quoted(bare.map(|found| &found.id).take(5)) {
        none if none.is_empty() => Ok(()),
        ids => Err(Error::refused(format!(
            "the runtime properties of {ids} are missing; save `cfy node-instances get ID --json` for each instance"
        ))),
    }
}

/// From the REST API's list of pairs, the mapping of `labels list`, or the `"KEY:VALUE,…"` of `deployments list`.
fn labels_of(value: &Value) -> Labels {
    let text = |value: &Value| value.as_str().map(String::from);
    let pairs: Vec<(String, String)> = match value {
        Value::Array(pairs) => pairs.iter().filter_map(|pair| text(&pair["key"]).zip(text(&pair["value"]))).collect(),
        Value::Object(keys) => keys
            .iter()
            .flat_map(|(key, values)| values.as_array().into_iter().flatten().map(move |value| (key, value)))
            .filter_map(|(key, value)| Some((key.clone(), text(value)?)))
            .collect(),
        Value::String(line) => {
            // No label holds a control character, so one can stand in for an escaped comma.
            let line = line.trim_matches('"').replace("\\,", "\0");
            let plain = |value: &str| value.replace('\0', ",").replace("\\:", ":").replace("\\$", "$");
            let pairs = line.split(',').filter_map(|pair| pair.split_once(':'));
            pairs.map(|(key, value)| (key.into(), plain(value))).collect()
        }
        _ => vec![],
    };
    let mut labels = Labels::new();
    pairs.into_iter().for_each(|(key, value)| labels.entry(key).or_default().push(value));
    labels
}
