//! `File`: a file of the blueprint, copied with an owner and a mode to the machine that runs the operation.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::node::{self, local_path, resource_configs};
use crate::client::ssh::{Host, Job};
use crate::engine::{Context, Handler, Level, Reconciler, decode};
use crate::sdk::claims::{Description, Managed};
use crate::sdk::environment::is_on_path;
use crate::sdk::process::{Process, quote};
use crate::sdk::{Deferred, Error, NoVerdict, Result, template};
use crate::state::Identity;
use crate::topology::{Values, python};

/// The node's `resource_config`.
#[derive(Deserialize)]
struct FileSettings {
    resource_path: Deferred<String>,
    file_path: Deferred<String>,
    owner: Deferred<String>,
    /// Its decimal digits are read as octal ones.
    mode: Value,
    template_variables: Option<Values>,
    #[serde(default)]
    use_sudo: Deferred<bool>,
    #[serde(default)]
    allow_failure: Deferred<bool>,
}

/// Where a file was copied to.
#[derive(Serialize, Deserialize)]
struct Destination {
    path: String,
    /// The address of the instance's host, unless the file is on this machine.
    host: Option<String>,
    use_sudo: bool,
}

impl Managed for Destination {
    const SCHEME: &'static str = "file:";
}

/// The settings from all their places, as one mapping.
fn written(context: &Context) -> Result<Value> {
    Ok(resource_configs(context, &context.this().properties()?).into_iter().flatten().collect())
}

impl FileSettings {
    fn read(written: &Value) -> Result<FileSettings> {
        Ok(decode("`resource_config`", written)?)
    }

    fn destination(&self, context: &Context) -> Result<Destination> {
        let file_path = self.file_path.require("file_path")?;
        let host = context.agent_host()?.map(|host| host.host_ip()).transpose()?.map(Option::unwrap_or_default);
        let path = match &host {
            None => local_path(file_path)?.to_string_lossy().into_owned(),
            Some(_) if file_path.starts_with('/') => file_path.clone(),
            Some(_) => return Err(Error::fatal("on a host, `file_path` must start with `/`")),
        };
        Ok(Destination { path, host, use_sudo: *self.use_sudo.require("use_sudo")? })
    }

    /// The command, up to its two paths.
    fn copy_command(&self) -> Result<String> {
        let mode = python::display(&self.mode);
        if !u32::from_str_radix(&mode, 8).is_ok_and(|mode| mode <= 0o7777) {
            return Err(Error::fatal(format!(
                "`mode` must be octal digits with no leading zero, such as 644, not {mode}"
            )));
        }
        let owner = self.owner.require("owner")?;
        let (user, group) = owner.split_once(':').unwrap_or((owner, owner));
        Ok(format!("install -m {mode} -o {} -g {}", quote(user), quote(group)))
    }
}

/// Copies the file, and removes the copy at an earlier `file_path`.
pub struct Create;

#[async_trait]
impl Handler for Create {
    async fn run(&self, context: &Context) -> Result<Value> {
        let settings = FileSettings::read(&written(context)?)?;
        let destination = settings.destination(context)?;
        let copy_command = settings.copy_command()?;
        let source = settings.resource_path.require("resource_path")?;
        let mut content = match context.file(source).await {
            Ok(bytes) => bytes.to_vec(),
            Err(failure) if *settings.allow_failure.require("allow_failure")? => {
                context.log(Level::Warning, format!("not writing {}: {failure}", destination.path));
                return Ok(Value::Null);
            }
            Err(failure) => return Err(failure.into()),
        };
        if let Some(variables) = settings.template_variables.as_ref().filter(|variables| !variables.is_empty()) {
            content = template::render_file(context, source, variables).await?.into();
        }
        destination.write(context, &copy_command, &content).await?;
        delete_all_but(context, Some(&destination.identity())).await?;
        Ok(Value::Null)
    }

    fn validate(&self, context: &Context) -> Result<()> {
        if let Some(host) = context.agent_host()? {
            Host::check_agent(&host)?;
        }
        // An earlier script may yet complete the settings, through the runtime properties.
        if let Ok(settings) = FileSettings::read(&written(context)?)
            && let Some(source) = settings.resource_path.known()
            && settings.allow_failure == Deferred::Known(false)
        {
            context.require_file(source)?;
        }
        Ok(())
    }

    fn reconciler(&self) -> Option<&dyn Reconciler> {
        Some(&NoVerdict)
    }
}

pub async fn delete(context: &Context) -> Result<()> {
    if node::is_imported(context) {
        return FileSettings::read(&written(context)?)?.destination(context)?.remove(context).await;
    }
    delete_all_but(context, None).await
}

async fn delete_all_but(context: &Context, kept: Option<&Identity>) -> Result<()> {
    let claims = context.claims::<Destination>();
    claims.prune(|file| Some(&file.identity) == kept, |file| async move { file.state.remove(context).await }).await
}

impl Destination {
    fn name(&self) -> String {
        match &self.host {
            Some(host) => format!("{host}:{}", self.path),
            None => self.path.clone(),
        }
    }

    fn identity(&self) -> Identity {
        format!("{}{}", Destination::SCHEME, self.name()).into()
    }

    async fn write(&self, context: &Context, copy_command: &str, content: &[u8]) -> Result<()> {
        let claims = context.claims::<Destination>();
        let (name, identity) = (self.name(), self.identity());
        let is_adopted =
            claims.get(&identity)?.is_none() && self.run(context, r#"[ ! -e "$to" ]"#, None).await?.is_err();
        claims.record(&identity, self, Description::named(format!("file {name}"))).await?;
        let line =
            format!(r#"[ ! -d "$to" ] || {{ echo "$to is a folder" >&2; exit 1; }}; {copy_command} "$from" "$to""#);
        let outcome = self.run(context, &line, Some(content)).await?;
        match outcome {
            Ok(()) if is_adopted => context.log(Level::Info, format!("replaced {name}, which existed already")),
            // What was there is still there, and is not this node's to remove.
            Err(_) if is_adopted => claims.release(&identity)?,
            _ => {}
        }
        outcome
    }

    async fn remove(&self, context: &Context) -> Result<()> {
        self.run(context, r#"rm -f "$to""#, None).await?
    }

    /// Runs shell text, with the path in `$to` and a file of `content` in `$from`. The inner result is the text's own.
    async fn run(&self, context: &Context, line: &str, content: Option<&[u8]>) -> Result<Result<()>> {
        let line = format!("to={}; {line}", quote(&self.path));
        if self.host.is_some()
            && let Some(host) = context.this().host()
        {
            let files = content.map(|bytes| ("content".into(), bytes)).into_iter().collect();
            let line = format!(r#"from=${{0%/*}}/content; {line}"#);
            let job = Job { name: self.path.clone(), line, files, uses_sudo: self.use_sudo, ..Job::default() };
            let ended = Host::of_agent(context, &host).await?.execute(job).await?;
            return Ok(ended.success().map_err(Error::from));
        }
        let copy = tempfile::NamedTempFile::new_in(context.temporary_folder().await?)
            .and_then(|copy| std::fs::write(&copy, content.unwrap_or_default()).map(|()| copy))
            .map_err(|error| Error::fatal("cannot write a temporary file").because(error))?;
        let output = self.local_shell()?.args(["-c", &format!("from=$0; {line}")]).args([copy.path()]).output().await?;
        if output.status.success() {
            Ok(Ok(()))
        } else {
            Ok(Err(Error::failed(String::from_utf8_lossy(&output.stderr).trim())))
        }
    }

    fn local_shell(&self) -> Result<Process> {
        if !self.use_sudo {
            return Ok(Process::new("/bin/sh"));
        }
        // A missing program would otherwise look like a failure of the shell text.
        if !is_on_path("sudo") {
            return Err(Error::fatal("cannot run `sudo`").because(rustix::io::Errno::NOENT));
        }
        Ok(Process::new("sudo").args(["-n", "/bin/sh"]))
    }
}
