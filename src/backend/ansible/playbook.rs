//! A playbook with the files that go with it.

use std::path::Path;

use super::settings::Settings;
use crate::blueprint::normalized;
use crate::engine::Context;
use crate::sdk::source::{self, Content, Contents, Form, Location};
use crate::sdk::{Error, Result};

/// Keys that only the files of a blueprint have at their top.
const SECTIONS: [&str; 8] = [
    "tosca_definitions_version:",
    "node_templates:",
    "node_types:",
    "data_types:",
    "dsl_definitions:",
    "imports:",
    "inputs:",
    "capabilities:",
];

#[derive(Default)]
pub struct Playbook {
    /// By their paths from the blueprint's folder, or from the top of the source.
    pub files: Contents,
    /// Its own path among them.
    pub path: String,
}

impl Playbook {
    pub async fn read(context: &Context, settings: &Settings) -> Result<Playbook> {
        let given = settings.playbook().ok_or_else(|| Error::fatal("there is no `playbook_path`"))?;
        let path = normalized(Path::new(given)).to_string_lossy().into_owned();
        let mut files = match &settings.playbook_source_path {
            Some(location) => of_source(context, location, &path).await?,
            None => of_blueprint(context, &path)?,
        };
        for name in &settings.additional_playbook_files {
            let key = normalized(Path::new(name)).to_string_lossy().into_owned();
            let is_executable = context.call().files.files.get(&key).is_some_and(|file| file.is_executable);
            files.insert(key, Content { bytes: context.file(name).await?, is_executable });
        }
        Ok(Playbook { files, path })
    }

    /// Those whose change runs the playbook again. Playbooks often lie beside the blueprint's own files.
    pub fn compared(&self) -> impl Iterator<Item = (&String, &Content)> {
        let is_blueprints = |name: &str, content: &Content| {
            let is_yaml = name.ends_with(".yaml") || name.ends_with(".yml");
            let has_variables = name.split('/').any(|part| part.ends_with("vars") || part == "defaults");
            let text = || crate::yaml::decode(&content.bytes).unwrap_or_default();
            let has_section = || text().lines().any(|line| SECTIONS.iter().any(|section| line.starts_with(section)));
            name == "ctl.yaml" || is_yaml && !has_variables && has_section()
        };
        self.files.iter().filter(move |(name, content)| **name == self.path || !is_blueprints(name, content))
    }
}

async fn of_source(context: &Context, location: &str, path: &str) -> Result<Contents> {
    let source = Location::of(location).read(context).await?;
    let files = match source.form {
        Form::Archive | Form::DownloadedArchive if !source.files.contains_key(path) => {
            source::without_top_folder(source.files)
        }
        _ => source.files,
    };
    if files.contains_key(path) {
        Ok(files)
    } else {
        Err(Error::fatal(format!("`{location}` has no playbook `{path}`")))
    }
}

fn of_blueprint(context: &Context, path: &str) -> Result<Contents> {
    let folder = Path::new(path).parent().unwrap_or(Path::new(""));
    let files = source::read_folder(context, &folder.to_string_lossy())?;
    let files: Contents =
        files.into_iter().map(|(name, content)| (folder.join(name).to_string_lossy().into(), content)).collect();
    if !files.contains_key(path) {
        context.require_file(path)?;
        return Err(Error::fatal(format!("the blueprint has no playbook `{path}`")));
    }
    Ok(files)
}
