//! A module laid out and initialised, in which Terraform's commands run.

use std::path::PathBuf;

use tokio::sync::mpsc::Receiver;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::configuration::{self, Layout, VARIABLES};
use super::flags::Flags;
use super::init::Initialized;
use super::invocation::{BACKEND_FILE, Invocation, Opened};
use super::keeper::{self, Job, Journal, Listener};
use super::module::Module;
use super::program::{self, Program};
use super::site::Site;
use super::state::State;
use super::state_server::StateServer;
use crate::engine::{Context, Level};
use crate::sdk::console::Input;
use crate::sdk::process::Process;
use crate::sdk::{Error, Result};

/// A large provider takes most of a gigabyte.
static AT_ONCE: Semaphore = Semaphore::const_new(4);
const STATE_FILE: &str = ".terraform/ctl.state";

pub struct Workspace<'a> {
    pub context: &'a Context,
    pub site: Site,
    pub module: Module,
    pub program: Program,
    pub flags: Flags,
    pub layout: Layout,
    pub initialized: Initialized,
    /// Serves what ctl holds, for the commands that only read.
    server: StateServer,
    _turn: Option<SemaphorePermit<'static>>,
}

/// How a command that only reads has ended.
pub struct Ran {
    pub output: std::process::Output,
    pub files: Opened,
}

/// Keeps what a command prints, for its error.
#[derive(Default)]
struct Complaints(Vec<u8>);

impl Listener for Complaints {
    fn output(&mut self, level: Level, bytes: &[u8]) {
        if level == Level::Stderr {
            self.0.extend_from_slice(bytes);
        }
    }
}

impl<'a> Workspace<'a> {
    pub async fn open(context: &'a Context, site: Site, module: Module) -> Result<Workspace<'a>> {
        let program = program::find(context, site.record.program.as_ref()).await?;
        let turn = match AT_ONCE.try_acquire() {
            Ok(turn) => Some(turn),
            Err(_) => {
                context.progress("waiting for another module's Terraform to end");
                let turn = context.signals().stop.run_until_cancelled(context.without_slot(AT_ONCE.acquire()));
                context.cancelled().run_until_cancelled(turn).await.flatten().ok_or_else(Error::interrupted)?.ok()
            }
        };
        let (flags, layout) = (Flags::read(&module.settings.flags_override)?, Layout::of(&module, context.mask())?);
        site.folder.lay_out(&layout, &module.folder)?;
        let server = StateServer::start(site.held.as_ref().map(|state| state.bytes.clone()), None).await?;
        let initialized = Initialized::default();
        let mut workspace =
            Workspace { context, site, module, program, flags, layout, initialized, server, _turn: turn };
        workspace.initialize().await?;
        Ok(workspace)
    }

    pub fn directory(&self) -> PathBuf {
        self.site.folder.module(&self.module.folder)
    }

    /// The type of the user's own backend. `None` means that ctl holds the state.
    pub fn backend(&self) -> Option<&str> {
        self.initialized.backend.as_deref()
    }

    pub fn invocation(&self, arguments: impl IntoIterator<Item = impl Into<String>>) -> Invocation {
        let invocation = Invocation {
            program: self.program.path.clone(),
            directory: self.directory(),
            arguments: arguments.into_iter().map(Into::into).collect(),
            variables: [super::init::cache_variables(), configuration::environment(&self.module)].concat(),
            hidden: self.layout.hidden.iter().chain(&self.initialized.override_file).cloned().collect(),
        };
        invocation.with_file(BACKEND_FILE, self.initialized.backend_file.clone())
    }

    /// The options that give the module its variables. The node's own come last, and win.
    pub fn variable_options(&self) -> Vec<String> {
        let files = self.module.settings.tfvars.as_deref().into_iter().map(|name| format!("-var-file={name}"));
        files.chain(self.flags.variables.iter().cloned()).chain([format!("-var-file={VARIABLES}")]).collect()
    }

    /// For a command that writes no state, and may be ended at any point.
    pub async fn look(&self, invocation: &Invocation) -> Result<Ran> {
        let of_server = self.backend().is_none().then_some(self.server.variables.as_slice());
        let (process, files) = invocation.prepare(Process::tethered, of_server)?;
        let output = self.context.cancelled().run_until_cancelled(process.output()).await;
        Ok(Ran { output: output.ok_or_else(Error::interrupted)??, files })
    }

    /// What such a command prints, if it succeeds.
    pub async fn read(&self, invocation: &Invocation) -> Result<Vec<u8>> {
        let Ran { output, .. } = self.look(invocation).await?;
        if output.status.success() { Ok(output.stdout) } else { Err(self.failure(invocation, &output.stderr)) }
    }

    pub fn failure(&self, invocation: &Invocation, said: &[u8]) -> Error {
        let command = invocation.arguments.first().map_or("", String::as_str);
        let said = String::from_utf8_lossy(said);
        let lines: Vec<_> = said.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect();
        Error::failed(format!("`{} {command}` failed", self.program.name())).because(lines.join("\n"))
    }

    /// For a command that writes state. Gives its exit status, or `None` if a signal ended it.
    pub async fn keep(
        &mut self,
        invocation: Invocation,
        journal: Option<Journal>,
        input: Option<Receiver<Input>>,
        listener: &mut dyn Listener,
    ) -> Result<Option<i32>> {
        let job = Job { invocation, folder: self.site.folder.clone(), serves_state: self.backend().is_none(), journal };
        let status = keeper::run(self.context, job, input, listener).await?;
        self.site.read_held(self.context).await?;
        self.serve_held();
        Ok(status)
    }

    /// As `keep`, for a command that says little and must succeed.
    pub async fn write(&mut self, invocation: Invocation) -> Result<()> {
        let mut complaints = Complaints::default();
        match self.keep(invocation.clone(), None, None, &mut complaints).await? {
            Some(0) => Ok(()),
            _ => Err(self.failure(&invocation, &complaints.0)),
        }
    }

    pub fn serve_held(&self) {
        self.server.serve(self.site.held.as_ref().map(|state| state.bytes.clone()));
    }

    /// From wherever it is kept.
    pub async fn state(&self) -> Result<Option<State>> {
        if self.backend().is_none() {
            return Ok(self.site.held.clone());
        }
        let state = State::parse(&self.read(&self.invocation(["state", "pull"])).await?)?;
        state.iter().for_each(|state| state.teach(self.context.mask()));
        // Some backends make up an empty one.
        Ok(state.filter(|state| state.version().1 > 0 || !state.resources().is_empty()))
    }

    /// Gives it to the user's backend.
    pub async fn push(&mut self, state: &State, options: &[&str]) -> Result<()> {
        let arguments = [&["state", "push"], options, &[STATE_FILE]].concat();
        self.write(self.invocation(arguments).with_file(STATE_FILE, state.bytes.to_vec())).await
    }

    /// Whether ctl holds a state that the user's backend failed to take.
    pub fn has_state_to_hand_back(&self) -> bool {
        self.backend().is_some() && self.site.record.backend.is_some() && self.site.held.is_some()
    }

    pub async fn hand_state_back(&mut self) -> Result<()> {
        let Some(held) = self.site.held.clone().filter(|_| self.has_state_to_hand_back()) else { return Ok(()) };
        let there = self.state().await?;
        // Terraform counts the serial up only as it saves, so one that it could not save may have the backend's own.
        if held.follows(there.as_ref()) || there.is_some_and(|there| there.version() == held.version()) {
            self.context.log(Level::Info, "giving the backend the state that it failed to take before");
            self.push(&held, &["-force"]).await?;
        }
        self.site.hold(self.context, None).await
    }
}
