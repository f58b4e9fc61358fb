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
        Ok(Process { command, ..Process::script("") }.run(context, cancel, output).await?)
    }
}

pub mod script {
    pub use crate::scripting::script::{
        Interpreters, Language, PYTHON, Process, Script, local, require_python, variables,
    };
    pub use crate::sdk::environment::is_on_path;
}

pub mod secrets {
    pub use crate::sdk::secrets::{
        TURN, Worth, create, delete_all_but, has_holder, held, hold, overwrite, release_all_but, share, text,
    };
}

pub mod ssh {
    pub use crate::client::ssh::{Ended, Host, Job, Settings, Shown};
}

pub mod template {
    pub use crate::sdk::template::{ctx, environment, render, render_file, render_with};
}
