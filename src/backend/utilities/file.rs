//! `File`: a file of the blueprint, copied to this machine with an owner and a mode.

use std::path::Path;
use std::process::Stdio;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{local_path, resource_configs};
use crate::backend::shared::template;
use crate::engine::{Context, Failure, Level, Outcome, decode};
use crate::state::{Identity, Resource};
use crate::topology::{Values, python};

const KIND: &str = "file:";

#[derive(Deserialize)]
struct Settings {
    resource_path: String,
    file_path: String,
    owner: String,
    /// Its decimal digits are read as octal ones.
    mode: Value,
    template_variables: Option<Values>,
    #[serde(default)]
    use_sudo: bool,
    #[serde(default)]
    allow_failure: bool,
}

fn written(context: &Context) -> Outcome {
    Ok(resource_configs(context, &context.this().properties()?).into_iter().flatten().collect())
}

pub fn check(context: &Context) -> Outcome<()> {
    if let Some(host) = context.place()? {
        return Err(Failure::Fatal(format!(
            "a File is written only on this machine, not on the host `{}`",
            host.node()
        )));
    }
    let written = written(context)?;
    let required = written["resource_path"].as_str().filter(|_| written["allow_failure"] == false);
    required.map_or(Ok(()), |path| context.require_file(path))
}

pub async fn create(context: &Context) -> Outcome<()> {
    let settings: Settings = decode("`resource_config`", &written(context)?)?;
    let (path, mode) = (local_path(&settings.file_path)?, python::display(&settings.mode));
    if !u32::from_str_radix(&mode, 8).is_ok_and(|mode| mode <= 0o7777) {
        return Err(Failure::Fatal(format!(
            "`mode` must be octal digits with no leading zero, such as 644, not {mode}"
        )));
    }
    if path.is_dir() {
        return Err(Failure::Fatal(format!("`file_path` is {}, which is a folder", path.display())));
    }
    let mut bytes = match context.file(&settings.resource_path).await {
        Ok(bytes) => bytes.to_vec(),
        Err(failure) if settings.allow_failure => {
            context.log(Level::Warning, format!("not writing {}: {failure}", path.display()));
            return Ok(());
        }
        Err(failure) => return Err(failure),
    };
    if let Some(variables) = settings.template_variables.filter(|variables| !variables.is_empty()) {
        bytes = template::render_file(context, &settings.resource_path, &variables).await?.into();
    }
    let copy = tempfile::NamedTempFile::new_in(context.temporary_folder().await?)
        .and_then(|copy| std::fs::write(&copy, bytes).map(|()| copy))
        .map_err(|error| Failure::Fatal(format!("cannot write a temporary file: {error}")))?;

    let identity = Identity::from(format!("{KIND}{}", path.display()));
    let is_adopted = path.exists() && !context.this().resources().contains_key(&identity);
    let (description, handle) = (format!("file {}", path.display()), json!({"use_sudo": settings.use_sudo}));
    context.hold(&identity, Resource { description, handle, ..Resource::default() }).await?;
    let (user, group) = settings.owner.split_once(':').unwrap_or((&settings.owner, &settings.owner));
    let command = ["install", "-m", &mode, "-o", user, "-g", group];
    let outcome = run(settings.use_sudo, &command, &[copy.path(), &path]).await;
    match outcome {
        Ok(()) if is_adopted => context.log(Level::Info, format!("replaced {}, which existed already", path.display())),
        // What was there is still there, and is not this node's to remove.
        Err(_) if is_adopted => context.release(&identity)?,
        _ => {}
    }
    outcome?;
    delete_all_but(context, Some(&identity)).await
}

pub async fn delete(context: &Context) -> Outcome<()> {
    if super::is_imported(context) {
        let settings: Settings = decode("`resource_config`", &written(context)?)?;
        return run(settings.use_sudo, &["rm", "-f"], &[&local_path(&settings.file_path)?]).await;
    }
    delete_all_but(context, None).await
}

async fn delete_all_but(context: &Context, kept: Option<&Identity>) -> Outcome<()> {
    for (identity, resource) in context.this().resources().iter().filter(|(identity, _)| Some(*identity) != kept) {
        let Some(path) = identity.as_str().strip_prefix(KIND) else { continue };
        if !context.leave_to_others(identity).await? {
            run(resource.handle["use_sudo"] == true, &["rm", "-f"], &[Path::new(path)]).await?;
            context.release(identity)?;
        }
    }
    Ok(())
}

async fn run(with_sudo: bool, words: &[&str], paths: &[&Path]) -> Outcome<()> {
    let mut words = ["sudo", "-n"].iter().filter(|_| with_sudo).chain(words).copied();
    let program = words.next().unwrap_or_default();
    let mut command = tokio::process::Command::new(program);
    let output = command.args(words).args(paths).stdin(Stdio::null()).kill_on_drop(true).output().await;
    match output.map_err(|error| Failure::Fatal(format!("cannot run `{program}`: {error}")))? {
        output if output.status.success() => Ok(()),
        output => Err(Failure::Failed(String::from_utf8_lossy(&output.stderr).trim().into())),
    }
}
