//! Runs a script on a host, with `ctx` and the `cloudify` package within its reach.

use serde_json::Value;

use crate::client::ssh::{Ended, FOLDER, Host, Job, Shown, path_word};
use crate::engine::Failure;
use crate::scripting::ctx::{Endpoint, Location, Subject, package};
use crate::scripting::script::{Interpreters, Script};
use crate::sdk::Result;
use crate::sdk::process::quote;

const TOOLS: [(&str, &str); 2] = [("ctx", include_str!("tools/ctx")), ("ctl-python", include_str!("tools/ctl-python"))];

impl Host {
    /// `job` has the variables and the manner of running. `judge` says what an exit status means.
    pub(crate) async fn execute_script(
        &self,
        script: &Script,
        job: Job<'_>,
        judge: impl FnOnce(Ended) -> Result<(), Failure>,
    ) -> Result<Value> {
        let (settings, mut variables) = (&script.process, job.variables);
        let keeper = self.keeper().await?;
        let endpoint = Endpoint::open(Subject::Operation(self.context.clone()), Location::Remote, None).await?;
        if script.has_ctx() {
            if let Some(port) = keeper.forward(endpoint.port).await {
                variables.insert("CTX_SOCKET_URL".into(), endpoint.url(port));
            } else {
                let why = format!("ctx needs TCP forwarding, which {} does not allow", self.address());
                variables.insert("CTX_UNAVAILABLE".into(), why);
            }
        }
        if script.name.ends_with(".py") {
            variables.entry("PYTHONUNBUFFERED".into()).or_insert_with(|| "1".into());
        }

        let path = format!("script/{}", script.file_name());
        let python = format!("/bin/sh {FOLDER}/tools/ctl-python");
        let interpreters = Interpreters { python: &python, shell: r#""$(command -v bash || echo /bin/sh)""# };
        let line = format!(
            "cd -P -- {} || exit\n\
             export CTX_DOWNLOADS={FOLDER} PATH={FOLDER}\"/tools:$PATH\"\n\
             export PYTHONPATH={FOLDER}\"/tools${{PYTHONPATH:+:$PYTHONPATH}}\"\n{}",
            script.directory().map_or(format!("{FOLDER}/work"), path_word),
            script.command_line(&format!("{FOLDER}/{}", quote(&path)), &interpreters),
        );
        let tools = package::FILES.iter().chain(&TOOLS).map(|(path, text)| (format!("tools/{path}"), text.as_bytes()));
        let job = Job {
            name: script.name.clone(),
            line,
            files: tools.chain([(path, script.bytes.as_slice())]).collect(),
            variables,
            base: settings
                .base_dir
                .as_deref()
                .filter(|base| !base.is_empty())
                .or(self.settings.executable_temp_path.as_deref()),
            shares_work: script.directory().is_none(),
            shown: Shown {
                stdout: job.shown.stdout && settings.log_stdout != Some(false),
                stderr: job.shown.stderr && settings.log_stderr != Some(false),
            },
            ..job
        };
        let ending = keeper.run(job).await.and_then(|ended| Ok(judge(ended)?));
        endpoint.close(ending).await
    }
}
