//! What `ctl plugins add` does before it records a plugin.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::environment::{Builder, Environment, Progress, interpreter, interpreter_for};
use super::package::Package;
use crate::engine::{Mapped, Remote};
use crate::sdk::files::cannot;
use crate::sdk::process::Process;
use crate::sdk::{Error, Result, cache};
use crate::state::AddedPlugin;
use crate::yaml;

/// A plugin that is built, and ready to be recorded.
pub(crate) struct Addition {
    pub plugin: AddedPlugin,
    pub source: Vec<u8>,
    pub warnings: Vec<String>,
}

/// One plugin in a lock file.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Locked {
    pub name: String,
    pub version: String,
    pub source: String,
    pub sha256: String,
    pub yaml: Vec<String>,
    pub definitions_sha256: String,
    pub python: String,
    pub packages: Vec<String>,
}

impl Locked {
    /// Paths within `folder` are written from it, so that they hold in another checkout.
    pub fn of(plugin: AddedPlugin, folder: &Path) -> Locked {
        let portable = |place: &String| {
            Path::new(place).strip_prefix(folder).map_or(place.clone(), |inner| format!("./{}", inner.display()))
        };
        Locked {
            source: portable(&plugin.source),
            yaml: plugin.yaml.iter().map(portable).collect(),
            definitions_sha256: plugin.definitions_digest().to_string(),
            name: plugin.name,
            version: plugin.version,
            sha256: plugin.sha256,
            python: plugin.python,
            packages: plugin.packages,
        }
    }
}

fn is_url(text: &str) -> bool {
    text.contains("://")
}

/// As against a path or a URL.
fn is_requirement(source: &str) -> bool {
    !source.contains('/') && source.contains(['=', '<', '>']) && !Path::new(source).exists()
}

/// A path in full, and a URL or a requirement as it is.
fn lasting(place: &str, folder: &Path) -> String {
    if is_url(place) || is_requirement(place) {
        return place.into();
    }
    crate::blueprint::normalized(&folder.join(place)).to_string_lossy().into()
}

async fn fetch(place: &str, remote: &Remote) -> Result<Package> {
    match if is_url(place) { remote.locate(place) } else { Mapped::Path(place.into()) } {
        Mapped::Path(path) => Package::read(&path),
        Mapped::Url(url) => {
            let bytes = remote.get(&url, None, Remote::MAX_BYTES).await;
            Ok(Package::downloaded(
                place,
                bytes.map_err(|why| Error::failed(format!("cannot download {place}")).because(why))?,
            ))
        }
    }
}

async fn package(source: &str, builder: &Builder<'_>, remote: &Remote) -> Result<Package> {
    if is_requirement(source) { builder.download(source).await } else { fetch(source, remote).await }
}

/// Those that `given` names, or else each `plugin*.yaml` at the package's top. With a warning for each of the latter that
/// is broken, as one of the OpenStack plugin's is.
async fn definitions(
    given: &[String],
    package: &Package,
    remote: &Remote,
) -> Result<(BTreeMap<String, String>, Vec<String>)> {
    let mut files = BTreeMap::new();
    for place in given {
        let file = fetch(place, remote).await?;
        files.insert(file.file_name, file.bytes);
    }
    if given.is_empty() {
        let is_definitions = |name: &str| name.starts_with("plugin") && name.ends_with(".yaml") && !name.contains('/');
        files.extend(
            package
                .files()?
                .into_iter()
                .filter(|(name, _)| is_definitions(name))
                .map(|(name, file)| (name, file.bytes.to_vec())),
        );
    }
    let read = |(name, bytes): (String, Vec<u8>)| {
        let text = yaml::decode(&bytes).ok_or_else(|| Error::fatal(format!("`{name}` is not UTF-8 or UTF-16 text")))?;
        match yaml::parse_value(&text) {
            Ok(Value::Object(_)) => Ok((name, text)),
            Ok(_) => Err(Error::fatal(format!("`{name}` holds no definitions: it is not a mapping"))),
            Err(error) => Err(Error::fatal(format!("cannot read `{name}`")).because(error)),
        }
    };
    let (mut found, mut warnings) = (BTreeMap::new(), Vec::new());
    for outcome in files.into_iter().map(read) {
        match outcome {
            Ok(file) => found.extend([file]),
            Err(error) if given.is_empty() => warnings.push(format!("{error}; it is left out")),
            Err(error) => return Err(error),
        }
    }
    Ok((found, warnings))
}

/// Relative paths are from the working folder.
pub(crate) async fn add(
    source: &str,
    yaml: &[String],
    with: &[String],
    python: Option<&str>,
    remote: &Remote,
    progress: Progress<'_>,
) -> Result<Addition> {
    if !source.contains('/') && !is_requirement(source) && !Path::new(source).exists() {
        return Err(Error::fatal(format!("there is no file or folder `{source}`")).advise(format!(
            "anyone can take a name on PyPI, so ctl installs from there only with a version, as in `{source}==1.0`"
        )));
    }
    let here = std::env::current_dir().map_err(cannot("read", Path::new(".")))?;
    let (source, yaml): (_, Vec<_>) =
        (lasting(source, &here), yaml.iter().map(|place| lasting(place, &here)).collect());
    let builder = Builder::new(interpreter(python)?, progress).await?;
    let package = package(&source, &builder, remote).await?;
    let (definitions, mut warnings) = definitions(&yaml, &package, remote).await?;
    let environment = builder.build(&package, with, &[]).await?;
    let metadata = environment.metadata()?;
    let plugin = AddedPlugin {
        source: if is_requirement(&source) { format!("{}=={}", metadata.name, metadata.version) } else { source },
        name: metadata.name,
        version: metadata.version,
        sha256: package.digest(),
        file_name: package.file_name,
        python: builder.version.clone(),
        interpreter: python.map(|given| if given.contains('/') { lasting(given, &here) } else { given.into() }),
        packages: builder.freeze(&environment).await?,
        yaml,
        definitions,
    };
    warnings.extend(try_tasks(&plugin, &environment, progress).await?);
    Ok(Addition { plugin, source: package.bytes, warnings })
}

/// Relative paths are from `folder`, which has the lock file.
pub(crate) async fn add_locked(
    locked: Locked,
    folder: &Path,
    python: Option<&str>,
    remote: &Remote,
    progress: Progress<'_>,
) -> Result<Addition> {
    let Locked { name, version, sha256, packages, .. } = locked;
    let program = if python.is_some() { interpreter(python)? } else { interpreter_for(None, &locked.python)? };
    let builder = Builder::new(program, progress).await?;
    if builder.version != locked.python {
        return Err(Error::fatal(format!(
            "`{name}` is locked for Python {}, and this is {}",
            locked.python, builder.version
        ))
        .advise("name another with `--python`"));
    }
    let (source, yaml): (_, Vec<_>) =
        (lasting(&locked.source, folder), locked.yaml.iter().map(|place| lasting(place, folder)).collect());
    let package = package(&source, &builder, remote).await?;
    let plugin = AddedPlugin {
        definitions: definitions(&yaml, &package, remote).await?.0,
        file_name: package.file_name.clone(),
        python: locked.python,
        interpreter: python.map(String::from),
        name,
        version,
        source,
        sha256,
        packages,
        yaml,
    };
    if package.digest() != plugin.sha256 || plugin.definitions_digest().as_str() != locked.definitions_sha256 {
        return Err(Error::fatal(format!(
            "the source or the definitions of `{}` are not those that were locked",
            plugin.name
        ))
        .advise("if that is meant, add it anew and run `ctl plugins lock`"));
    }
    builder
        .rebuild(&plugin, || Ok(Package { file_name: package.file_name.clone(), bytes: package.bytes.clone() }))
        .await?;
    Ok(Addition { plugin, source: package.bytes, warnings: Vec::new() })
}

/// Gives a warning for each reason why a task of the definitions cannot be imported.
async fn try_tasks(plugin: &AddedPlugin, environment: &Environment, progress: Progress<'_>) -> Result<Vec<String>> {
    let Some(file) = plugin.definitions_for(u8::MAX) else {
        let warning =
            "it has no `plugin.yaml`, so only built-in types and the blueprint's own can use it; `--yaml` gives one";
        return Ok(vec![format!("{}: {warning}", plugin.name)]);
    };
    let (tree, mut tasks) = (yaml::parse_value(&file.text).unwrap_or_default(), BTreeSet::new());
    for name in tree["plugins"].as_object().into_iter().flat_map(|plugins| plugins.keys()) {
        collect_tasks(&tree, &format!("{name}."), &mut tasks);
    }
    let check = environment.runner(Process::tethered, "check").args(tasks);
    let failures = cache::run(progress.cancel, "import `cloudify` in the plugin's environment", check).await?;
    Ok(failures.lines().map(|failure| format!("{}: {failure}", plugin.name)).collect())
}

fn collect_tasks(value: &Value, prefix: &str, tasks: &mut BTreeSet<String>) {
    match value {
        Value::String(text) => tasks.extend(
            text.strip_prefix(prefix).filter(|task| task.contains('.') && !task.contains(' ')).map(String::from),
        ),
        Value::Object(fields) => {
            let mapped = fields
                .iter()
                .filter(|(key, _)| !["inputs", "properties", "parameters", "derived_from"].contains(&key.as_str()));
            mapped.for_each(|(_, inner)| collect_tasks(inner, prefix, tasks));
        }
        _ => {}
    }
}
