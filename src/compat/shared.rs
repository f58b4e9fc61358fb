//! What `ctl::backend::shared` exports. ctl keeps these in `sdk`, `client` and `scripting`.

pub mod amazon {
    pub use crate::client::aws::{
        Client, Config, Error, Request, Service, TOKEN_PREFIX, is_credential, issue_kubeconfig, renew_token,
        sign_token, token_for_command,
    };
}

pub mod cluster {
    pub use crate::client::kubernetes::{
        Address, ApiError, Applied, Apply, Cluster, Method, Options, Readiness, SET_BY_SERVER, connect, content, diffs,
        group_of, holds_data, is_account_token, is_built_in, is_credential, is_pinned as is_settled, is_terminating,
        readiness, server_identity, stored_form, uid, version,
    };
    pub use crate::sdk::json::{items_at as items, text_at as text};
}

pub mod ctx {
    pub use crate::scripting::ctx::{Endpoint, Extension, Location, Subject, client, package};
    pub use crate::sdk::facts;
}

pub mod encoding {
    pub use crate::sdk::encoding::{escape, json_for_yaml};
}

pub mod environment {
    pub use crate::sdk::environment::{expand_home, variable};
}

pub mod google {
    pub use crate::client::gcp::{Credentials, access_token, redirected, web_url};
}

pub mod process {
    use std::process::ExitStatus;

    use tokio::process::Command;
    use tokio_util::sync::CancellationToken;

    use crate::engine::{Context, Level, Result};
    pub use crate::sdk::lines::{Lines, Tail};
    use crate::sdk::process::Process;
    pub use crate::sdk::process::quote;

    /// A shell that runs `line` only once `run` has recorded its process group.
    pub fn shell(line: &str) -> Command {
        Process::script(line).command
    }

    /// Runs a command from `shell` until it exits. Without a `context`, nothing is recorded.
    pub async fn run(
        command: Command,
        context: Option<&Context>,
        cancel: &CancellationToken,
        output: &(dyn Fn(Level, String) + Sync),
    ) -> Result<ExitStatus> {
        let mut process = Process::script("");
        process.command = command;
        Ok(process.run(context, cancel, output).await?)
    }
}

pub mod script {
    use serde_json::Value;

    use crate::engine::Result;
    use crate::scripting::ctx::Endpoint;
    pub use crate::scripting::script::{
        Interpreters, Language, PYTHON, ProcessInput as Process, Script, require_python, variables,
    };
    pub use crate::sdk::environment::is_on_path;

    pub mod local {
        use serde_json::Value;

        use crate::engine::{Context, Result, Session};
        use crate::scripting::ctx::Extension;
        use crate::scripting::script::{Script, local};

        pub async fn run_operation(context: &Context, script: &Script) -> Result<Value> {
            Ok(local::run_operation(context, script).await?)
        }

        /// For a Python script that has `modules` to import, whose calls `extension` answers.
        pub async fn run_extended(
            context: &Context,
            script: &Script,
            modules: &[(&str, &str)],
            extension: Extension,
        ) -> Result<Value> {
            Ok(local::run_extended(context, script, modules, extension).await?)
        }

        pub async fn run_workflow(session: &Session, script: &Script) -> Result<()> {
            Ok(local::run_workflow(session, script).await?)
        }
    }

    impl Endpoint {
        /// The result, given how the script's process ended.
        #[deprecated = "ctl keeps an error's cause apart"]
        pub async fn outcome(self, ending: Result<()>) -> Result<Value> {
            Ok(self.close(ending.map_err(Into::into)).await?)
        }
    }
}

pub mod secrets {
    use crate::engine::{Context, Result};
    use crate::sdk::secrets;
    pub use crate::sdk::secrets::{Worth, text};

    /// For back ends outside ctl to take around looking for a secret and making it. ctl's own do not take it.
    pub static TURN: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

    /// The names of those that the instance claims.
    pub fn held(context: &Context) -> Vec<String> {
        secrets::claimed(context).unwrap_or_default()
    }

    /// Whether an instance of any deployment made it, and not the user.
    pub fn has_holder(context: &Context, name: &str) -> Result<bool> {
        Ok(secrets::has_owner(context, name)?)
    }

    pub async fn hold(context: &Context, name: &str, worth: Worth) -> Result<()> {
        Ok(secrets::claim(context, name, worth).await?)
    }

    /// Claims it only if another instance does.
    pub async fn share(context: &Context, name: &str, worth: Worth) -> Result<()> {
        Ok(secrets::share(context, name, worth).await?)
    }

    /// Never overwrites what the instance does not own. `otherwise` ends the message of that refusal.
    pub async fn create(context: &Context, name: &str, value: &str, worth: Worth, otherwise: &str) -> Result<()> {
        Ok(secrets::create(context, name, value, worth, otherwise).await?)
    }

    pub async fn overwrite(context: &Context, name: &str, value: &str, worth: Worth) -> Result<()> {
        Ok(secrets::overwrite(context, name, value, worth).await?)
    }

    /// Deletes the secrets that the instance claims, but for `kept`.
    pub async fn delete_all_but(context: &Context, kept: &[String]) -> Result<()> {
        Ok(secrets::delete_all_but(context, kept).await?)
    }

    /// Drops the claims on them, and leaves them in the store.
    pub fn release_all_but(context: &Context, kept: &[String]) -> Result<()> {
        Ok(secrets::release_all_but(context, kept)?)
    }
}

pub mod ssh {
    use serde_json::Value;

    pub use crate::client::ssh::{Ended, Host, Job, Shown, SshSettings as Settings};
    use crate::engine::Result;
    use crate::scripting::script::Script;

    impl Host {
        #[deprecated = "ctl keeps an error's cause apart"]
        pub async fn run(&self, job: Job<'_>) -> Result<Ended> {
            Ok(self.execute(job).await?)
        }

        /// `job` has the variables and the manner of running. `judge` says what an exit status means.
        #[deprecated = "ctl keeps an error's cause apart"]
        pub async fn run_script(
            &self,
            script: &Script,
            job: Job<'_>,
            judge: impl FnOnce(Ended) -> Result<()>,
        ) -> Result<Value> {
            Ok(self.execute_script(script, job, judge).await?)
        }
    }
}

pub mod template {
    pub use crate::sdk::template::{ctx, environment, render, render_file, render_with};
}
