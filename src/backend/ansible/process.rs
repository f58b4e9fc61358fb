//! One run of `ansible-playbook`, and what ctl does at each of its events.

use std::io::Read;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::Mutex;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::unix::pipe;

use super::environment::EVENTS;
use super::events::{Event, Outcome, Status};
use super::launch::Launch;
use super::program::NAME;
use crate::client::ssh::known_hosts;
use crate::engine::{Context, Level, lock};
use crate::sdk::lines::Tail;
use crate::sdk::process::Process;
use crate::sdk::{Error, Result};

const MOST_LINES_KEPT: usize = 2000;

/// How one run of the program has ended.
pub struct Ended {
    pub outcome: Outcome,
    pub status: ExitStatus,
    /// What it wrote to stderr, from its first error on.
    pub errors: Tail,
}

impl Launch<'_> {
    pub async fn run(&self, playbook: &Path, more: &[String]) -> Result<Ended> {
        let context = self.context;
        let no_pipe = |error| Error::fatal(format!("cannot run {NAME}")).because(error);
        let (sender, receiver) = pipe::pipe().map_err(no_pipe)?;
        let is_verbose = context.remote().is_verbose && self.settings.logs_tasks();
        let verbosity =
            is_verbose.then(|| format!("-{}", "v".repeat(self.settings.debug_level.unwrap_or(2).clamp(1, 6))));
        let process =
            Process::new(&self.program.path).args([playbook]).args(&self.arguments).args(more).args(verbosity);
        let process = process.directory(self.beside("")).envs(self.variables());
        let process = process.inheriting(vec![(EVENTS, sender.into_blocking_fd().map_err(no_pipe)?)])?;
        let said = Mutex::new(Vec::new());
        let log = |level, line: String| {
            if level == Level::Stderr && lock(&said).len() < MOST_LINES_KEPT {
                lock(&said).push(self.shorten(&line));
            }
            if is_verbose {
                context.log(Level::Debug, line);
            }
        };
        let (status, outcome) = self.follow(process.run(Some(context), context.cancelled(), &log), receiver).await?;
        let errors = first_error(&lock(&said));
        Ok(Ended { outcome, status, errors })
    }

    /// Hears the events until the program has ended. It must not be dropped before that, so an error waits.
    async fn follow(
        &self,
        running: impl Future<Output = Result<ExitStatus>>,
        events: pipe::Receiver,
    ) -> Result<(ExitStatus, Outcome)> {
        let (mut running, mut events) = (std::pin::pin!(running), BufReader::new(events));
        let (mut line, mut outcome, mut is_open, mut heard) = (Vec::new(), Outcome::default(), true, Ok(()));
        let status = loop {
            tokio::select! {
                status = &mut running => break status,
                read = events.read_until(b'\n', &mut line), if is_open => {
                    is_open = matches!(read, Ok(1..));
                    heard = heard.and(self.hear(&std::mem::take(&mut line), &mut outcome).await);
                }
            }
        };
        // A daemon that a task started may hold the pipe open, so only what is there now is read.
        line.extend_from_slice(events.buffer());
        if let Ok(pipe) = events.into_inner().into_nonblocking_fd() {
            std::fs::File::from(pipe).read_to_end(&mut line).ok();
        }
        for line in line.split(|byte| *byte == b'\n') {
            self.hear(line, &mut outcome).await?;
        }
        heard.and(status).map(|status| (status, outcome))
    }

    async fn hear(&self, line: &[u8], outcome: &mut Outcome) -> Result<()> {
        let context = self.context;
        let Ok(event) = serde_json::from_slice(line) else { return Ok(()) };
        match &event {
            _ if context.is_preview() => {}
            Event::Start { version } => {
                context
                    .say_once(Level::Info, format!("using ansible-core {version} at {}", self.program.path.display()));
            }
            Event::Task { name } => context.progress(name),
            Event::Property { path, value } => store_property(context, path, value.clone()).await?,
            Event::Result(result) => {
                let has_logged_in = result.is_remote && !matches!(result.status, Status::Unreachable | Status::Skipped);
                if has_logged_in && !outcome.answered.contains(&result.host) {
                    known_hosts::remember(context, &std::fs::read_to_string(self.known_hosts()).unwrap_or_default())
                        .await?;
                }
                if self.settings.logs_tasks() && result.status != Status::Unreachable {
                    let said = result
                        .message
                        .lines()
                        .next()
                        .filter(|_| result.status != Status::Failed)
                        .map(|said| format!(": {said}"));
                    context.log(
                        Level::Stdout,
                        format!("{} [{}] {}{}", result.status, result.host, result.task, said.unwrap_or_default()),
                    );
                }
            }
            _ => {}
        }
        outcome.note(event);
        Ok(())
    }
}

/// Warnings come before it, and after a bad option the whole help follows.
fn first_error(lines: &[String]) -> Tail {
    const MOST_LINES: usize = 12;
    let start = lines.iter().position(|line| line.contains("ERROR") || line.contains(": error: "));
    let from_there = lines[start.unwrap_or(lines.len().saturating_sub(MOST_LINES))..].iter();
    let tail = Tail::of(MOST_LINES);
    from_there.take_while(|line| !line.starts_with("usage:")).take(MOST_LINES).for_each(|line| tail.push(line));
    tail
}

/// `path` is dotted.
async fn store_property(context: &Context, path: &str, value: Value) -> Result<()> {
    let (first, rest) = path.split_once('.').map_or((path, None), |(first, rest)| (first, Some(rest)));
    context.this().update_runtime_properties(|properties| {
        let mut place = properties.entry(first).or_insert(Value::Null);
        for name in rest.into_iter().flat_map(|rest| rest.split('.')) {
            if !place.is_object() {
                *place = json!({});
            }
            place = &mut place[name];
        }
        *place = value;
    })?;
    Ok(context.flush().await?)
}
