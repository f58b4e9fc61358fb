//! The manifests of a `ctl.nodes.Manifests`: files, folders and kustomizations, as they are kept for kubectl.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::files::{self, Origin};
use super::kustomize;
use super::manifest::{Manifest, StoredAt, require_name};
use super::spec::Spec;
use crate::blueprint::normalized;
use crate::engine::{Context, Tree, decode};
use crate::sdk::json::{items, text_at};
use crate::sdk::{Error, Result, template};
use crate::topology::{Values, has_calls};

const ENDINGS: [&str; 3] = [".yaml", ".yml", ".json"];

#[derive(Deserialize)]
struct Properties {
    path: Value,
    variables: Option<Values>,
}

/// What one `path` stands for.
enum Part {
    File(String),
    /// A file that was found in a folder, and so may be empty.
    Found(String),
    Kustomization(String),
}

impl Properties {
    fn of(context: &Context, properties: &Value) -> Result<Properties> {
        Ok(decode(&format!("the properties of `{}`", context.this().node()), properties)?)
    }

    fn parts(&self, context: &Context) -> Result<Vec<Part>> {
        let mistake =
            || Error::fatal("`path` must be a file, a folder, or a list of at least one of them").at_word("path");
        let paths: Option<Vec<_>> = items(&self.path).iter().map(Value::as_str).collect();
        let mut parts = Vec::new();
        for path in paths.filter(|paths| !paths.is_empty()).ok_or_else(mistake)? {
            parts.extend(parts_at(context, path)?);
        }
        Ok(parts)
    }
}

pub(super) fn joined(folder: &str, name: &str) -> String {
    normalized(&Path::new(folder).join(name)).to_string_lossy().into()
}

fn is_manifest(name: &Path) -> bool {
    let is_hidden = name.iter().any(|part| part.as_encoded_bytes().starts_with(b"."));
    !is_hidden && ENDINGS.iter().any(|ending| name.to_string_lossy().ends_with(ending))
}

fn parts_at(context: &Context, path: &str) -> Result<Vec<Part>> {
    if let Some(folder) = kustomize::folder_at(context, path) {
        return Ok(vec![Part::Kustomization(folder)]);
    }
    let names = if path.contains("://") { Vec::new() } else { context.names_under(path) };
    if names.is_empty() {
        context.require_file(path)?;
        return Ok(vec![Part::File(path.into())]);
    }
    watch_folder(context, path);
    // A chart or a kustomization further down is not meant for kubectl as it stands.
    let is_root = |name: &&String| Path::new(name).ends_with("Chart.yaml") || kustomize::is_kustomization(name);
    let roots: Vec<_> = names.iter().filter(is_root).filter_map(|name| Path::new(name).parent()).collect();
    if roots.contains(&Path::new("")) {
        return Err(Error::fatal(format!("`{path}` is a Helm chart"))
            .advise("install it with a `ctl.nodes.Chart`")
            .at_word(path));
    }
    let wanted = names
        .iter()
        .map(Path::new)
        .filter(|name| is_manifest(name) && !roots.iter().any(|root| name.starts_with(root)));
    let found = wanted.map(|name| joined(path, &name.to_string_lossy()));
    let found: Vec<_> = found.filter(|name| *name != context.call().files.main_file).map(Part::Found).collect();
    if found.is_empty() {
        return Err(Error::fatal(format!("`{path}` holds no YAML or JSON file")).at_word(path));
    }
    Ok(found)
}

/// For the manifests that are added to it.
fn watch_folder(context: &Context, path: &str) {
    struct Manifests(std::path::PathBuf);
    impl crate::engine::Filter for Manifests {
        fn admits(&self, path: &Path) -> bool {
            path.strip_prefix(&self.0).is_ok_and(is_manifest)
        }

        fn enters(&self, folder: &Path) -> bool {
            folder.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b"."))
        }
    }
    let Some(root) = context.call().files.folder.as_ref().and_then(|base| base.join(path).canonicalize().ok()) else {
        return;
    };
    if context.is_watching_tree(&root) {
        return;
    }
    let tree = Tree { filter: Arc::new(Manifests(root.clone())), root };
    // Reading the files reports one that cannot be read.
    if let Ok(listing) = tree.list() {
        context.watch_tree(tree, listing);
    }
}

/// A file's text before and after it is rendered.
pub(super) async fn read(context: &Context, path: &str, variables: Option<&Values>) -> Result<(String, String)> {
    let written = context.text_file(path).await?;
    let text = match variables {
        Some(variables) => template::render_text(context, path, &written, variables)?,
        None => written.clone(),
    };
    Ok((written, text))
}

async fn objects(context: &Context, part: &Part, variables: Option<&Values>) -> Result<Vec<(Value, Origin)>> {
    let (Part::File(path) | Part::Found(path) | Part::Kustomization(path)) = part;
    let objects = if let Part::Kustomization(folder) = part {
        let text = kustomize::build(context, folder, variables).await?;
        files::objects_of_text(path, None, text).map_err(Error::without_place)?
    } else {
        let (written, text) = read(context, path, variables).await?;
        files::objects_of_text(path, variables.map(|_| written), text)?
    };
    if objects.is_empty() && !matches!(part, Part::Found(_)) {
        return Err(Error::fatal(format!("`{path}` has no objects")).at_word(path));
    }
    for (body, origin) in &objects {
        require_name(body, &format!("the {} in `{path}`", text_at(body, "/kind")))
            .map_err(|error| origin.blame(error, None))?;
    }
    Ok(objects)
}

pub(super) async fn manifests(context: &Context, spec: &Spec) -> Result<Vec<Manifest>> {
    let properties = Properties::of(context, &spec.properties.clone().into())?;
    let (mut manifests, mut keys, mut seen) = (Vec::new(), HashSet::new(), HashSet::new());
    for part in properties.parts(context)? {
        for (body, origin) in objects(context, &part, properties.variables.as_ref()).await? {
            let manifest = Manifest::new(body, StoredAt::Nowhere, spec, "the object");
            let mut manifest = manifest.map_err(|error| origin.blame(error, Some("metadata")))?;
            let full = format!("{}/{}/{}", manifest.kind, manifest.namespace, manifest.name());
            if !seen.insert((crate::client::kubernetes::group_of(&manifest.api_version).to_string(), full.clone())) {
                return Err(origin.blame(Error::fatal(format!("{manifest} is in the node's manifests twice")), None));
            }
            let short = format!("{}/{}", manifest.kind, manifest.name());
            manifest.stored_at = StoredAt::Object(if keys.insert(short.clone()) { short } else { full });
            // The lines of what kustomize prints are in no file.
            manifest.origin =
                Some(if matches!(part, Part::Kustomization(_)) { origin.without_lines() } else { origin });
            manifests.push(manifest);
        }
    }
    Ok(manifests)
}

/// The properties before a run, if they are known by then.
fn known_ahead(context: &Context, properties: &Value) -> Result<Option<Properties>> {
    if has_calls(&properties["path"]) { Ok(None) } else { Properties::of(context, properties).map(Some) }
}

pub(super) fn validate(context: &Context, properties: &Value) -> Result<()> {
    let Some(properties) = known_ahead(context, properties)? else { return Ok(()) };
    if properties.parts(context)?.iter().any(|part| matches!(part, Part::Kustomization(_))) {
        kustomize::program()?;
    }
    Ok(())
}

/// With no cluster and no other program, and while run-time functions are still calls.
pub(super) async fn check_files(context: &Context) -> Result<()> {
    let Some(properties) = known_ahead(context, &context.this().properties()?.into())? else { return Ok(()) };
    for part in properties.parts(context)? {
        let (Part::File(path) | Part::Found(path)) = &part else { continue };
        if path.contains("://") {
            continue;
        }
        let text = context.text_file(path).await?;
        match &properties.variables {
            Some(variables) if has_calls(&variables.clone().into()) || template::reads_ctx(&text) => {
                template::check_syntax(path, &text)?;
            }
            variables => _ = objects(context, &part, variables.as_ref()).await?,
        }
    }
    Ok(())
}

/// Whether what the files render to may change as earlier steps store runtime properties.
pub(super) async fn reads_ctx(context: &Context) -> bool {
    let known =
        context.this().properties().ok().and_then(|properties| Properties::of(context, &properties.into()).ok());
    let Some(properties) = known.filter(|properties| properties.variables.is_some()) else { return false };
    for part in properties.parts(context).unwrap_or_default() {
        let (Part::File(path) | Part::Found(path)) = &part else { return true };
        if context.text_file(path).await.is_ok_and(|text| template::reads_ctx(&text)) {
            return true;
        }
    }
    false
}
