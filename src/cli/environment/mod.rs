//! `-e NAME`: an environment of `ctl.yaml`, which gives a command the options that a team has agreed on.

mod secrets;

use std::path::{Path, PathBuf};

use indexmap::IndexMap;

pub use self::secrets::ExternalSecrets;
use super::app::working_directory;
use super::arguments;
use crate::blueprint::shape::{Field, Shape, Shape::*, check_file, field};
use crate::blueprint::{Arguments, Diagnostic, Given, Report, SourceFile, normalized, quoted};
use crate::run::{Error, Result};
use crate::state::DeploymentId;
use crate::yaml::{Key, Node};

pub const FILE: &str = "ctl.yaml";

const BLUEPRINT: Field = field("blueprint", &Text);
const DEPLOYMENT: Field = field("deployment", &Text);
const CONTEXT: Field = field("context", &Text);
const INPUTS: Field = field("inputs", &Either(&[ListOf(&Either(&[Text, Mapping])), Text, Mapping]));
const STATE: Field = field("state", &Text);
const MAP: Field = field("map", &MapOf(&Text));
const PROTECT: Field = field("protect", &Boolean);
const SECRETS: Field = field("secrets", &MapOf(&secrets::SHAPE));
const ENVIRONMENT: Shape = Record(&[BLUEPRINT, DEPLOYMENT, CONTEXT, INPUTS, STATE, MAP, PROTECT, SECRETS]);
pub const SHAPE: Shape = Record(&[
    BLUEPRINT,
    DEPLOYMENT,
    CONTEXT,
    INPUTS,
    STATE,
    MAP,
    PROTECT,
    SECRETS,
    field("environments", &MapOf(&ENVIRONMENT)),
]);

pub struct Environment {
    name: String,
    /// `ctl.yaml`, from the working directory.
    pub file: PathBuf,
    pub blueprint: Option<PathBuf>,
    pub deployment: Option<String>,
    pub context: Option<String>,
    pub state: Option<String>,
    pub map: Vec<(String, String)>,
    pub protect: Option<bool>,
    secrets: IndexMap<String, secrets::Origin>,
}

/// One environment as it is written, over the file's defaults.
struct Written {
    root: Node,
    own: Node,
    folder: PathBuf,
}

impl Written {
    /// The file goes into `report`, so that a later complaint can point into it.
    fn read(file: &Path, name: &str, report: &mut Report) -> Result<Written> {
        // JSON is YAML too, but for the tabs that it may be indented with.
        let text = arguments::read_file(file)?;
        let is_json = serde_json::from_str::<serde_json::Value>(&text).is_ok();
        let root = report
            .load(SourceFile::new(file.display().to_string(), if is_json { text.replace('\t', " ") } else { text }))
            .unwrap_or_default();
        check_file(FILE, &root, &SHAPE, report);
        let environments = root.at("environments");
        for holder in environments.entries().values().chain([&root]) {
            holder.at(SECRETS.name).entries().iter().for_each(|(name, secret)| secrets::check(name, secret, report));
        }
        require_valid(report)?;
        let Some(own) = environments.get(name).cloned() else {
            let names = || environments.entries().keys().map(Key::as_str);
            let known =
                if names().next().is_some() { format!("it has {}", quoted(names())) } else { "it has none".into() };
            let help = crate::blueprint::suggestion(name, names()).unwrap_or(known);
            return Err(Error::refused(format!("`{}` has no environment `{name}`; {help}", file.display())));
        };
        Ok(Written { root, own, folder: file.parent().unwrap_or(file).into() })
    }

    fn get(&self, field: &Field) -> &Node {
        Some(self.own.at(field.name)).filter(|own| !own.is_null()).unwrap_or(self.root.at(field.name))
    }

    fn text(&self, field: &Field) -> Option<String> {
        self.get(field).as_str().filter(|text| !text.is_empty()).map(String::from)
    }

    /// The defaults' entries too, less those that the environment has itself.
    fn entries(&self, field: &Field) -> IndexMap<&str, &Node> {
        let both = self.root.at(field.name).entries().iter().chain(self.own.at(field.name).entries());
        both.filter(|(_, node)| !node.is_null()).map(|(key, node)| (key.as_str(), node)).collect()
    }

    /// A URL stays as it is.
    fn place(&self, text: &str) -> String {
        if text.contains("://") {
            text.into()
        } else {
            working_directory().join(&self.folder).join(text).to_string_lossy().into()
        }
    }

    fn inputs(&self) -> &[Node] {
        let given = self.get(&INPUTS);
        given.as_list().unwrap_or(std::slice::from_ref(given))
    }
}

fn require_valid(report: &Report) -> Result<()> {
    if report.has_errors() { Err(Error::Blueprint(report.clone().into())) } else { Ok(()) }
}

impl Environment {
    /// From the `ctl.yaml` of the working directory, or the nearest above.
    pub fn find(name: &str) -> Result<Environment> {
        let levels = working_directory().ancestors().position(|folder| folder.join(FILE).exists());
        let levels = levels
            .ok_or_else(|| Error::refused(format!("`-e {name}` needs a `{FILE}`, and there is none here or above")))?;
        let file = PathBuf::from("../".repeat(levels)).join(FILE);
        let written = Written::read(&file, name, &mut Report::default())?;
        let mapping = |(url, other): (&str, &Node)| Some((url.into(), written.place(other.as_str()?)));
        let folder = normalized(&working_directory().join(&written.folder));
        let secret = |(name, node): (&str, &Node)| Some((name.into(), secrets::Origin::of(node, &folder)?));
        // The working directory's own blueprint comes first, so that one file can serve several.
        let beside = ["blueprint.yaml", "blueprint.yml"]
            .map(|name| written.folder.join(name))
            .into_iter()
            .find(|path| path.is_file());
        let beside = beside.filter(|_| crate::run::Origin::here().is_none());
        Ok(Environment {
            name: name.into(),
            blueprint: written.text(&BLUEPRINT).map(|path| written.folder.join(path)).or(beside),
            deployment: written.text(&DEPLOYMENT),
            context: written.text(&CONTEXT),
            state: written.text(&STATE).map(|state| written.place(&state)),
            map: written.entries(&MAP).into_iter().filter_map(mapping).collect(),
            protect: written.get(&PROTECT).as_bool(),
            secrets: written.entries(&SECRETS).into_iter().filter_map(secret).collect(),
            file,
        })
    }

    /// The blueprint's folder, a hyphen and the environment. `given` is the blueprint that the command names.
    pub fn default_id(&self, given: Option<&Path>) -> String {
        let path = normalized(&working_directory().join(given.or(self.blueprint.as_deref()).unwrap_or(Path::new(""))));
        let is_main_file = !path.is_dir() && path.extension().is_some_and(|end| end == "yaml" || end == "yml");
        let is_archive = !path.is_dir() && !is_main_file && path.extension().is_some();
        let main = if is_main_file {
            path.with_file_name("blueprint.yaml")
        } else if is_archive {
            path
        } else {
            path.join("blueprint.yaml")
        };
        format!("{}-{}", DeploymentId::for_blueprint(&main), self.name)
    }

    /// They are read afresh each time, for a watch.
    pub fn inputs(&self, report: &mut Report) -> Result<Arguments> {
        let (written, mut inputs) = (Written::read(&self.file, &self.name, report)?, Arguments::default());
        for item in written.inputs() {
            match item.as_str().map(|path| written.folder.join(path)) {
                Some(path) if path.exists() => arguments::add_files(&mut inputs, &path, report)?,
                Some(path) => report
                    .add(Diagnostic::error(format!("there is no `{}`", path.display())).at(item.span, "named here")),
                None => item.entries().iter().for_each(|(name, value)| inputs.set(name, Given::Value(value.clone()))),
            }
        }
        require_valid(report).map(|()| inputs)
    }

    /// The files and folders that give inputs, as far as they can be told.
    pub fn input_paths(&self) -> Vec<PathBuf> {
        let written = Written::read(&self.file, &self.name, &mut Report::default()).ok();
        let named = written
            .iter()
            .flat_map(|written| written.inputs().iter().filter_map(|item| Some(written.folder.join(item.as_str()?))));
        named.chain([self.file.clone()]).collect()
    }

    pub fn secrets_for(&self, deployment: DeploymentId) -> Option<ExternalSecrets> {
        (!self.secrets.is_empty()).then(|| ExternalSecrets { deployment, origins: self.secrets.clone() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fuzzed_file_is_read_or_refused() {
        let good = "blueprint: app\ninputs: [a.yaml, {size: 1}]\nmap: {'https://a/': b}\nenvironments:\n  dev: {}\n  prod:\n    \
                    state: postgres://db/ctl\n    protect: true\n    secrets: {a: {env: A}, b: {file: b}, c: {command: [cat, c]}}\n";
        let file = tempfile::NamedTempFile::new().unwrap();
        let read = |text: &str| -> Result<_> {
            std::fs::write(&file, text).unwrap();
            let written = Written::read(file.path(), "prod", &mut Report::default())?;
            written.entries(&SECRETS).values().for_each(|node| _ = secrets::Origin::of(node, &written.folder));
            Ok((written.inputs().len(), written.text(&STATE).map(|state| written.place(&state))))
        };
        assert!(matches!(read(good), Ok((2, Some(_)))));
        crate::yaml::fuzz::run(&[good], |text| _ = read(text));
    }
}
