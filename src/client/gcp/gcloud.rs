//! What ctl reads of `gcloud`'s own settings.

use std::path::PathBuf;

use crate::sdk::environment::variable;

pub(super) fn folder() -> Option<PathBuf> {
    variable("CLOUDSDK_CONFIG").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".config/gcloud")))
}

/// The project that `gcloud config get project` would print.
pub(crate) fn gcloud_project() -> Option<String> {
    variable("CLOUDSDK_CORE_PROJECT").or_else(|| {
        let read = |name: &str| crate::yaml::decode(&std::fs::read(folder()?.join(name)).ok()?);
        let active = variable("CLOUDSDK_ACTIVE_CONFIG_NAME").or_else(|| read("active_config"));
        let active = active.as_deref().map(str::trim).filter(|name| !name.is_empty()).unwrap_or("default");
        core_project(&read(&format!("configurations/config_{active}"))?)
    })
}

fn core_project(configuration: &str) -> Option<String> {
    let lines = configuration.lines().map(str::trim);
    let core = lines.skip_while(|line| *line != "[core]").skip(1).take_while(|line| !line.starts_with('['));
    let (_, project) = core.filter_map(|line| line.split_once('=')).find(|(name, _)| name.trim() == "project")?;
    Some(project.trim().to_owned()).filter(|project| !project.is_empty())
}
