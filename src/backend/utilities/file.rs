//! `File`: a file of the blueprint, copied with an owner and a mode to the machine that runs the operation.

use std::process::Stdio;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{local_path, resource_configs};
use crate::client::ssh::{Host, Job};
use crate::engine::{Context, Failure, Level, Result, decode};
use crate::sdk::process::quote;
use crate::sdk::template;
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

#[derive(Serialize, Deserialize)]
struct Destination {
    path: String,
    /// The address of the instance's host, unless the file is on this machine.
    host: Option<String>,
    use_sudo: bool,
}

fn written(context: &Context) -> Result<Value> {
    Ok(resource_configs(context, &context.this().properties()?).into_iter().flatten().collect())
}

impl Settings {
    fn of(context: &Context) -> Result<Settings> {
        decode("`resource_config`", &written(context)?)
    }

    fn destination(&self, context: &Context) -> Result<Destination> {
        let host = context.agent_host()?.map(|host| host.host_ip()).transpose()?.map(Option::unwrap_or_default);
        let path = match &host {
            None => local_path(&self.file_path)?.to_string_lossy().into_owned(),
            Some(_) if self.file_path.starts_with('/') => self.file_path.clone(),
            Some(_) => return Err(Failure::Fatal("on a host, `file_path` must start with `/`".into())),
        };
        Ok(Destination { path, host, use_sudo: self.use_sudo })
    }

    /// The command, up to its two paths.
    fn copy_command(&self) -> Result<String> {
        let mode = python::display(&self.mode);
        if !u32::from_str_radix(&mode, 8).is_ok_and(|mode| mode <= 0o7777) {
            return Err(Failure::Fatal(format!(
                "`mode` must be octal digits with no leading zero, such as 644, not {mode}"
            )));
        }
        let (user, group) = self.owner.split_once(':').unwrap_or((&self.owner, &self.owner));
        Ok(format!("install -m {mode} -o {} -g {}", quote(user), quote(group)))
    }
}

pub fn check(context: &Context) -> Result<()> {
    context.agent_host()?.map_or(Ok(()), |host| Host::check_agent(&host))?;
    let written = written(context)?;
    let required = written["resource_path"].as_str().filter(|_| written["allow_failure"] == false);
    required.map_or(Ok(()), |path| context.require_file(path))
}

pub async fn create(context: &Context) -> Result<()> {
    let settings = Settings::of(context)?;
    let (destination, copy) = (settings.destination(context)?, settings.copy_command()?);
    let mut bytes = match context.file(&settings.resource_path).await {
        Ok(bytes) => bytes.to_vec(),
        Err(failure) if settings.allow_failure => {
            context.log(Level::Warning, format!("not writing {}: {failure}", destination.path));
            return Ok(());
        }
        Err(failure) => return Err(failure),
    };
    if let Some(variables) = settings.template_variables.filter(|variables| !variables.is_empty()) {
        bytes = template::render_file(context, &settings.resource_path, &variables).await?.into();
    }

    let name = destination.host.iter().chain([&destination.path]).map(String::as_str).collect::<Vec<_>>().join(":");
    let identity = Identity::from(format!("{KIND}{name}"));
    let is_adopted = !context.this().resources().contains_key(&identity)
        && destination.run(context, r#"[ ! -e "$to" ]"#, None).await?.is_err();
    let resource = Resource { description: format!("file {name}"), handle: json!(destination), ..Resource::default() };
    context.claim(&identity, resource).await?;
    let line = format!(r#"[ ! -d "$to" ] || {{ echo "$to is a folder" >&2; exit 1; }}; {copy} "$from" "$to""#);
    let outcome = destination.run(context, &line, Some(&bytes)).await?;
    match outcome {
        Ok(()) if is_adopted => context.log(Level::Info, format!("replaced {name}, which existed already")),
        // What was there is still there, and is not this node's to remove.
        Err(_) if is_adopted => context.release(&identity)?,
        _ => {}
    }
    outcome?;
    delete_all_but(context, Some(&identity)).await
}

pub async fn delete(context: &Context) -> Result<()> {
    if super::is_imported(context) {
        return Settings::of(context)?.destination(context)?.remove(context).await;
    }
    delete_all_but(context, None).await
}

async fn delete_all_but(context: &Context, kept: Option<&Identity>) -> Result<()> {
    for (identity, resource) in context.this().resources() {
        if identity.as_str().starts_with(KIND) && Some(&identity) != kept && !context.leave_to_others(&identity).await?
        {
            decode::<Destination>("the record of a file", &resource.handle)?.remove(context).await?;
            context.release(&identity)?;
        }
    }
    Ok(())
}

impl Destination {
    async fn remove(&self, context: &Context) -> Result<()> {
        self.run(context, r#"rm -f "$to""#, None).await?
    }

    /// Runs shell text, with the path in `$to` and a file of `content` in `$from`. The inner result is the text's own.
    async fn run(&self, context: &Context, line: &str, content: Option<&[u8]>) -> Result<Result<()>> {
        let line = format!("to={}; {line}", quote(&self.path));
        if let Some(host) = context.this().host().filter(|_| self.host.is_some()) {
            let files = content.map(|bytes| ("content".into(), bytes)).into_iter().collect();
            let line = format!(r#"from=${{0%/*}}/content; {line}"#);
            let job = Job { name: self.path.clone(), line, files, uses_sudo: self.use_sudo, ..Job::default() };
            return Ok(Host::of_agent(context, &host).await?.run(job).await?.success());
        }
        let copy = tempfile::NamedTempFile::new_in(context.temporary_folder().await?)
            .and_then(|copy| std::fs::write(&copy, content.unwrap_or_default()).map(|()| copy))
            .map_err(|error| Failure::Fatal(format!("cannot write a temporary file: {error}")))?;
        let (program, before): (_, &[&str]) =
            if self.use_sudo { ("sudo", &["-n", "/bin/sh"]) } else { ("/bin/sh", &[]) };
        let mut command = tokio::process::Command::new(program);
        command.args(before).arg("-c").arg(format!("from=$0; {line}")).arg(copy.path());
        let output = command.stdin(Stdio::null()).kill_on_drop(true).output().await;
        Ok(match output.map_err(|error| Failure::Fatal(format!("cannot run `{program}`: {error}")))? {
            output if output.status.success() => Ok(()),
            output => Err(Failure::Failed(String::from_utf8_lossy(&output.stderr).trim().into())),
        })
    }
}
