//! Writes the blueprint of `init --from`.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::found::{Found, dockerfile_variant, documents, sources_of, text_of};
use crate::cli::app::working_directory;
use crate::client::kubernetes::images::repository;
use crate::client::kubernetes::is_built_in;
use crate::sdk::json::text_at;
use crate::yaml;

const HEAD: &str = "tosca_definitions_version: cloudify_dsl_1_5\nimports: [cloudify/types/types.yaml, plugin:ctl]\n\nnode_templates:\n";
/// The tags of an image that is built on the spot.
const LOCAL_TAGS: [&str; 4] = ["", ":latest", ":dev", ":local"];

#[derive(Default)]
pub struct Draft {
    pub text: String,
    /// What the user should look at.
    pub remarks: Vec<String>,
    names: HashSet<String>,
}

/// A node that builds an image, and the image's name.
struct Image {
    node: String,
    name: String,
}

/// Bare where YAML reads it back as the same text.
fn scalar(text: &str) -> String {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "._-/".contains(c));
    if is_plain && yaml::parse_value(text).is_ok_and(|value| value == text) {
        text.into()
    } else {
        Value::from(text).to_string()
    }
}

fn path_text(path: &Path) -> String {
    scalar(&if path == Path::new("") { ".".into() } else { path.to_string_lossy() })
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    format!("[{}]", items.into_iter().collect::<Vec<_>>().join(", "))
}

/// Fit to name a node, a release and an image.
fn word(text: &str) -> String {
    let parts = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|part| !part.is_empty());
    Some(parts.collect::<Vec<_>>().join("-").to_lowercase())
        .filter(|word| !word.is_empty())
        .unwrap_or_else(|| "app".into())
}

fn last_word(path: &Path) -> String {
    word(&working_directory().join(path).file_name().unwrap_or_default().to_string_lossy())
}

/// The images that the files name. A chart's templates are no YAML, so it goes by lines.
fn images_in(files: impl IntoIterator<Item = PathBuf>) -> BTreeSet<String> {
    let mut images = BTreeSet::new();
    for text in files.into_iter().map(|file| text_of(&file)) {
        let words: Vec<_> =
            text.split(|c: char| c.is_whitespace() || "{},\"'".contains(c)).filter(|word| !word.is_empty()).collect();
        let named = words
            .windows(2)
            .filter(|pair| ["image:", "repository:", "newName:"].contains(&pair[0]))
            .map(|pair| pair[1]);
        images.extend(
            named
                .filter(|name| name.starts_with(|c: char| c.is_ascii_alphanumeric()) && !name.ends_with(':'))
                .map(String::from),
        );
    }
    images
}

fn chart_files(chart: &Path) -> impl Iterator<Item = PathBuf> {
    let templates = std::fs::read_dir(chart.join("templates")).into_iter().flatten().flatten();
    templates.map(|entry| entry.path()).chain([chart.join("values.yaml")])
}

impl Found {
    fn manifest_files(&self) -> impl Iterator<Item = PathBuf> {
        let own_files = self.kustomizations.iter().map(|folder| folder.join("kustomization.yaml"));
        self.kustomizations
            .iter()
            .flat_map(|folder| sources_of(folder))
            .chain(own_files)
            .chain(self.manifests.iter().cloned())
    }

    /// A folder stands for its manifests if it holds no other YAML, so that a file which is added there counts too.
    fn manifest_paths(&self) -> BTreeSet<&Path> {
        let is_pure = |folder: &&Path| {
            *folder != Path::new("")
                && self.folders.contains(*folder)
                && !self.others.iter().any(|other| other.starts_with(folder))
        };
        let widest =
            self.manifests.iter().map(|file| file.ancestors().skip(1).take_while(is_pure).last().unwrap_or(file));
        widest.chain(self.kustomizations.iter().map(PathBuf::as_path)).collect()
    }
}

impl Draft {
    pub fn of(found: Found) -> Draft {
        let mut draft = Draft { text: HEAD.into(), remarks: found.remarks.clone(), ..Draft::default() };
        let in_manifests = images_in(found.manifest_files());
        let in_charts: Vec<_> = found.charts.iter().map(|chart| images_in(chart_files(chart))).collect();
        let images = draft.add_images(&found, in_charts.iter().flatten().chain(&in_manifests).collect());
        let needed = |named: &BTreeSet<String>| -> Vec<String> {
            let is_named = |image: &&Image| named.iter().any(|written| repository(written) == image.name);
            images.iter().filter(is_named).map(|image| image.node.clone()).collect()
        };

        let mut charts = Vec::new();
        for (chart, named) in found.charts.iter().zip(&in_charts) {
            let declared = documents(&chart.join("Chart.yaml")).pop().unwrap_or_default();
            let name = declared["name"].as_str().map_or_else(|| last_word(&chart.with_extension("")), word);
            if declared["type"] != "library" {
                charts.push(draft.add(&name, "Chart", &[("chart", path_text(chart))], needed(named)));
            }
        }
        let paths: Vec<_> = found.manifest_paths().into_iter().map(path_text).collect();
        if let Some(first) = paths.first() {
            // Only a kind that a chart may define has to wait for the charts.
            let is_custom =
                |object: Value| object["kind"] != "Kustomization" && !is_built_in(text_at(&object, "/apiVersion"));
            let has_custom_kind = found.manifest_files().flat_map(|file| documents(&file)).any(is_custom);
            let after = needed(&in_manifests).into_iter().chain(charts.into_iter().filter(|_| has_custom_kind));
            let path = if paths.len() == 1 { first.clone() } else { list(paths) };
            draft.add("manifests", "Manifests", &[("path", path)], after.collect());
        }
        draft
    }

    /// `named` are the images that manifests and charts name.
    fn add_images(&mut self, found: &Found, mut named: BTreeSet<&String>) -> Vec<Image> {
        let mut images = Vec::new();
        let mut dockerfiles: Vec<_> = found.dockerfiles.iter().collect();
        dockerfiles.sort_by_key(|dockerfile| dockerfile_variant(dockerfile) != Some(""));
        for dockerfile in &dockerfiles {
            let (context, variant) =
                (dockerfile.parent().unwrap_or(dockerfile), dockerfile_variant(dockerfile).unwrap_or_default());
            let own = if variant.is_empty() { last_word(context) } else { word(variant) };
            let is_only = dockerfiles.iter().filter(|other| dockerfile_variant(other) == Some("")).count() <= 1
                && images.is_empty();
            let name = guess_name(dockerfile, &own, is_only, &named);
            if name.is_none() && !variant.is_empty() && dockerfiles.len() > 1 {
                self.remarks.push(format!("`{}` is left out, since no manifest names its image", dockerfile.display()));
                continue;
            }
            let mut properties =
                vec![("name", scalar(name.as_deref().unwrap_or(&own))), ("context", path_text(context))];
            properties.extend(
                (!variant.is_empty())
                    .then(|| ("dockerfile", path_text(dockerfile.strip_prefix(context).unwrap_or(dockerfile)))),
            );
            properties.extend(name.is_none().then(|| ("deliver", "none".into())));
            let node = self.add(
                &if is_only { "image".into() } else { format!("{own}-image") },
                "Image",
                &properties,
                Vec::new(),
            );
            match &name {
                Some(name) => named.retain(|written| repository(written) != name),
                None => self.remarks.push(format!(
                    "cannot tell which image `{}` builds. Give `{node}` the `name` that the manifests use, drop its \
                     `deliver`, and have them depend on it",
                    dockerfile.display()
                )),
            }
            images.push(Image { node, name: name.unwrap_or_default() });
        }
        images
    }

    /// Gives the node's name.
    fn add(&mut self, wanted: &str, kind: &str, properties: &[(&str, String)], after: Vec<String>) -> String {
        let mut numbered = std::iter::once(wanted.to_string()).chain((2..).map(|number| format!("{wanted}-{number}")));
        let name = numbered.find(|name| self.names.insert(name.clone())).unwrap_or_default();
        let gap = if self.names.len() > 1 { "\n" } else { "" };
        self.text += &format!("{gap}  {}:\n    type: ctl.nodes.{kind}\n    properties:\n", scalar(&name));
        self.text.extend(properties.iter().map(|(key, value)| format!("      {key}: {value}\n")));
        if !after.is_empty() {
            self.text += &format!("    depends_on: {}\n", list(after.iter().map(|node| scalar(node))));
        }
        name
    }
}

/// The image that is named after the Dockerfile's folder or the project. Or else, for the only Dockerfile, the only one
/// that looks as if it were built here. A wrong guess would replace a stranger's image, so there may be none.
fn guess_name(dockerfile: &Path, own: &str, is_only: bool, named: &BTreeSet<&String>) -> Option<String> {
    let text = text_of(dockerfile);
    let from_lines = text.lines().filter(|line| line.to_uppercase().starts_with("FROM "));
    let bases: Vec<_> = from_lines.flat_map(str::split_whitespace).map(repository).collect();
    let only = |is_fit: &dyn Fn(&str, &str) -> bool| {
        let fitting =
            named.iter().filter(|written| is_fit(written, repository(written).rsplit('/').next().unwrap_or_default()));
        let names: BTreeSet<_> =
            fitting.map(|written| repository(written)).filter(|name| !bases.contains(name)).collect();
        names.first().filter(|_| names.len() == 1).map(|name| name.to_string())
    };
    let is_local = |written: &str| written.contains('/') && LOCAL_TAGS.contains(&&written[repository(written).len()..]);
    only(&|_, last| word(last) == own)
        .or_else(|| only(&|_, last| word(last).ends_with(&format!("-{own}"))))
        .or_else(|| only(&|_, last| is_only && word(last) == last_word(Path::new(""))))
        .or_else(|| only(&|written, _| is_only && is_local(written)))
}
