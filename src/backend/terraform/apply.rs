//! Applies a saved plan under the keeper, says how far it has got, and records what came of it.

use indexmap::IndexSet;

use super::invocation::PLAN_FILE;
use super::keeper::{Journal, Listener};
use super::messages::{Action, Hook, Message, Reader};
use super::plan::{Plan, describe_untracked};
use super::state::State;
use super::workspace::Workspace;
use super::{own_state, program_node, publish};
use crate::engine::{Context, Level};
use crate::sdk::{Error, Result};

/// Follows the messages of one apply.
struct Progress<'a> {
    context: &'a Context,
    logs_output: bool,
    reader: Reader,
    /// A replacement counts twice.
    total: usize,
    done: usize,
    in_flight: IndexSet<String>,
    errors: Vec<u8>,
}

/// What is being done, and what has been.
fn words(action: Action) -> Option<[&'static str; 2]> {
    match action {
        Action::Create => Some(["creating", "created"]),
        Action::Update => Some(["updating", "updated"]),
        Action::Replace => Some(["replacing", "replaced"]),
        Action::Delete => Some(["deleting", "deleted"]),
        Action::Read | Action::Other => None,
    }
}

impl Progress<'_> {
    fn say(&self, hook: &Hook) {
        let Some([doing, _]) = words(hook.action) else { return };
        let time = if hook.elapsed_seconds > 0.0 { format!(" ({:.0}s)", hook.elapsed_seconds) } else { String::new() };
        let begun = (self.done + self.in_flight.len()).min(self.total);
        self.context.progress(format!("{begun}/{}, {doing} {}{time}", self.total, hook.resource.addr));
    }

    fn hear(&mut self, message: Message) {
        match message {
            Message::ApplyStart { hook } if words(hook.action).is_some() => {
                self.in_flight.insert(hook.resource.addr.clone());
                self.say(&hook);
            }
            Message::ApplyProgress { hook } => self.say(&hook),
            Message::ApplyComplete { hook } => {
                if let Some([_, done]) = words(hook.action) {
                    self.in_flight.shift_remove(&hook.resource.addr);
                    self.done += 1;
                    self.context.log(Level::Info, format!("{done} {}", hook.resource.addr));
                }
            }
            Message::ApplyErrored { hook } => _ = self.in_flight.shift_remove(&hook.resource.addr),
            Message::ProvisionProgress { hook } if self.logs_output => {
                self.context.log(Level::Stdout, format!("{}: {}", hook.resource.addr, hook.output));
            }
            Message::Diagnostic { diagnostic } if diagnostic.is_error() => {
                self.errors.extend(diagnostic.describe().bytes().chain([b'\n']));
            }
            _ => {}
        }
    }
}

impl Listener for Progress<'_> {
    fn output(&mut self, level: Level, bytes: &[u8]) {
        match level {
            Level::Stdout => self.reader.push(bytes).into_iter().for_each(|message| self.hear(message)),
            _ => self.errors.extend_from_slice(bytes),
        }
    }

    fn interrupted(&mut self) {
        if !self.in_flight.is_empty() {
            let addresses = self.in_flight.iter().cloned().collect::<Vec<_>>().join(", ");
            let warning =
                format!("stopping Terraform in the middle of {addresses}; check that nothing is left half made");
            self.context.log(Level::Warning, warning);
        }
    }
}

impl Workspace<'_> {
    /// Fails unless the user has agreed to these losses, and to forget what a killed Terraform may have made.
    pub async fn require_consent(&self, mut losses: Vec<String>) -> Result<()> {
        losses.extend(describe_untracked(&self.untracked().await?));
        if losses.is_empty() || self.context.has_consent() { Ok(()) } else { Err(Error::needs_consent(&losses)) }
    }

    /// Records all that a removal would need, before a command that may make something.
    pub async fn claim(&mut self) -> Result<()> {
        self.module.attach_files(self.context).await?;
        self.describe_in_record();
        (self.site.record.resources, self.site.record.applied) = (None, None);
        self.site.record.save(self.context).await
    }

    fn describe_in_record(&mut self) {
        let (backend, record) = (self.initialized.backend.clone(), &mut self.site.record);
        if record.program.as_ref() != Some(&self.program) && super::program::node_of(self.context.this()).is_none() {
            self.context.log(Level::Info, format!("using {}", self.program.describe()));
        }
        if !record.may_have_resources() {
            record.seen = None;
        }
        (record.folder, record.program) = (Some(self.site.folder.root.clone()), Some(self.program.clone()));
        (record.backend, record.providers) = (backend, self.initialized.providers.clone());
        record.reload.clone_from(&self.module.reload);
    }

    /// What a failed apply has made is recorded too.
    pub async fn apply(&mut self, plan: &Plan) -> Result<()> {
        if !plan.has_changes {
            self.module.attach_files(self.context).await?;
            return Journal::save(None, &self.context.attachments()).await;
        }
        self.claim().await?;
        let variables = if self.program.applies_with_variables() { self.variable_options() } else { Vec::new() };
        let options = self.flags.plan_and_apply.iter().chain(&variables).map(String::as_str);
        let arguments = ["apply", "-json", "-input=false"].into_iter().chain(options).chain([PLAN_FILE]);
        let invocation = self.invocation(arguments).with_file(PLAN_FILE, plan.bytes.clone());
        let counted = [Action::Create, Action::Update, Action::Delete, Action::Replace];
        let mut progress = Progress {
            context: self.context,
            logs_output: self.module.settings.log_stdout != Some(false),
            reader: Reader::default(),
            total: plan.addresses(&counted).len() + plan.addresses(&[Action::Replace]).len(),
            done: 0,
            in_flight: IndexSet::new(),
            errors: Vec::new(),
        };
        let status = self.keep(invocation.clone(), Some(plan.journal()), None, &mut progress).await?;
        if status == Some(0) {
            return Ok(());
        }
        // The apply's own error says more than one of reading the state would.
        self.settle().await.ok();
        if status.is_none() {
            progress.errors.extend(b"a signal ended it");
        }
        Err(self.failure(&invocation, &progress.errors))
    }

    /// Reads the state, and brings the record and the runtime properties up to date with it.
    pub async fn settle(&mut self) -> Result<Option<State>> {
        let state = self.state().await?;
        let is_whole = Journal::find(&self.context.attachments())?.is_none() && !self.has_state_to_hand_back();
        self.describe_in_record();
        let record = &mut self.site.record;
        let addresses = state.iter().flat_map(State::managed).map(|one| one.address).collect();
        record.resources = is_whole.then_some(addresses);
        record.seen = state.as_ref().map(State::version).or(record.seen.take());
        record.published = Some(State::digest(state.as_ref()));
        record.amend(self.context)?;
        own_state::claim(self.context, self.backend().zip(state.as_ref()))?;
        program_node::publish(self.context, &self.program)?;
        publish::state(self.context, &self.module.settings, state.as_ref())?;
        Ok(state)
    }

    /// Applies the plan, after which Terraform has nothing more to do.
    pub async fn converge(&mut self, plan: &Plan) -> Result<()> {
        self.require_consent(plan.losses()).await?;
        self.warn_of(plan);
        self.apply(plan).await?;
        self.site.record.applied = Some(self.module.fingerprint());
        let state = self.settle().await?;
        publish::drift(self.context, None)?;
        publish::secrets(self.context, &self.module.settings, state.as_ref()).await
    }
}
