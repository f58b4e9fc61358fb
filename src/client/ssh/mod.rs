//! Runs commands and scripts on another machine over SSH.

mod agent;
mod algorithms;
mod attach;
mod config;
mod connection;
mod credentials;
mod host_key;
mod job;
mod keeper;
pub(crate) mod known_hosts;
mod login;
mod pem;
mod pool;
mod proxy_command;
mod settings;
mod shell;
mod transfer;

pub use job::{Ended, Job, Shown};
pub(crate) use job::{FOLDER, path_word};
pub(crate) use pool::{KEYS_ARRIVE, KEYS_ARRIVE_AFTER_BOOT, LONGEST_BOOT};
pub use settings::SshSettings;

use self::login::Login;
use crate::engine::{Context, Result};

/// A machine as one operation reaches it. Nothing connects until something has to run.
pub struct Host {
    pub(crate) context: Context,
    login: Login,
    pub settings: SshSettings,
}

impl Host {
    pub(crate) fn address(&self) -> String {
        self.login.address()
    }

    pub async fn new(context: &Context, settings: SshSettings) -> Result<Host> {
        Ok(Host { context: context.clone(), login: Login::resolve(context, &settings).await?, settings })
    }
}
