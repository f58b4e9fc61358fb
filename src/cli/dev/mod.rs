//! `ctl dev`: the rounds of `install --watch`, and beside them one loop for each thing that follows the pods.

mod footer;
mod members;
mod repair;
mod rounds;
mod screen;

use std::sync::Arc;
use std::time::Duration;

use clap::Args;

use self::rounds::{Progress, Rounds};
use self::screen::Screen;
use super::App;
use super::install::Target;
use super::watch::Watch;
use crate::blueprint::Report;
use crate::client::pods::{Forwards, LogOptions, Observer, PinnedPort, follow_logs, follow_saves, follow_warnings};
use crate::engine::DevLoop;
use crate::run::{Error, Result, Runner, Uninstall};
use crate::state::DeploymentId;

/// How many lines a container that was running already shows of its past.
const PAST_LINES: usize = 10;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    pub target: Target,
    /// Uninstall on Ctrl-C
    #[arg(long, help_heading = None)]
    down: bool,
    /// Forward this local port to a Service's port, which is a number or a name
    #[arg(long, value_name = "LOCAL:SERVICE:PORT", value_parser = pinned_port, help_heading = None)]
    forward: Vec<PinnedPort>,
    /// Forward no port but those of `--forward`
    #[arg(long, help_heading = None)]
    no_forward: bool,
    /// Use this context although its cluster is not local
    #[arg(long, value_name = "NAME", help_heading = None)]
    allow_context: Vec<String>,
}

fn pinned_port(text: &str) -> Result<PinnedPort, String> {
    match text.split(':').collect::<Vec<_>>()[..] {
        [local, service, port]
            if !service.is_empty()
                && !port.is_empty()
                && let Ok(local @ 1..) = local.parse() =>
        {
            Ok(PinnedPort { local, service: service.into(), port: port.into() })
        }
        _ => Err("expected LOCAL:SERVICE:PORT, such as 8080:api:80".into()),
    }
}

pub async fn run(app: &App, Arguments { target, down, forward, no_forward, allow_context }: Arguments) -> Result<()> {
    if let Some(twice) = forward.iter().find(|one| forward.iter().filter(|other| other.local == one.local).count() > 1)
    {
        return Err(Error::refused(format!("`--forward` names the local port {} twice", twice.local)));
    }
    // The allocator keeps freed pages for a while, and over hours of saves they would add up.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 0);
    let watch = Watch::new(app, &target)?;
    let id = match app.named_deployment()? {
        Some(id) => id,
        None => app.default_id(&target.blueprint.require(app)?.path)?,
    };
    let of_environment = app.environment.as_ref().and_then(|environment| environment.context.clone());
    let allowed_contexts = allow_context.into_iter().chain(of_environment).collect();
    let dev = Arc::new(DevLoop { allowed_contexts, ..DevLoop::default() });
    let progress = Arc::new(Progress::default());
    let mut runner = target.runner_with(app, app.store()?, |remote| remote.dev_loop = Some(dev.clone()))?;
    runner.require_confirmation(&id, "`ctl dev` changes it at each save").await?;
    // A `ctl restart` beside the loop must not cost it a round.
    runner.lock_wait = target.run.wait_lock.unwrap_or(Duration::MAX);
    let stop = runner.environment.signals.stop.clone();
    let screen = Arc::new(Screen::new(app.printer.clone(), id.clone(), dev.clone(), progress.clone(), stop));
    runner.user = screen.clone();

    let observer = Observer::new(screen.teller());
    let forwards = Forwards::new(id.clone(), forward, !no_forward);
    let rounds = Rounds::new(app, watch, &runner, &screen, &dev, &progress);
    let logs = LogOptions { tail: PAST_LINES, container: None };
    let companions = async {
        tokio::join!(
            members::follow(&runner, &id, &observer, &progress),
            follow_logs(&observer, &logs),
            follow_warnings(&observer),
            forwards.follow(&observer),
            footer::follow(&app.printer, &observer, &forwards, &progress),
            footer::warn_of_unmatched(&observer, &forwards, &progress),
            async {
                if !target.no_drift {
                    repair::follow(&runner, &id, &observer, &progress).await
                }
            },
        );
        Ok(())
    };
    let outcome = tokio::select! {
        outcome = runner.clone().watch_with(&rounds, target.options(app)) => outcome,
        refusal = rounds.first_refusal() => Err(refusal),
        outcome = follow_saves(&observer, &dev, || progress.is_in_round()) => outcome,
        outcome = companions => outcome,
    };
    observer.set_members(Vec::new());
    drop(forwards);
    app.printer.set_footer(Vec::new());
    if matches!(outcome, Err(Error::Interrupted)) {
        leave(app, runner, id, down).await?;
    }
    outcome
}

async fn leave(app: &App, mut runner: Runner, id: DeploymentId, down: bool) -> Result<()> {
    let signals = &mut runner.environment.signals;
    if runner.environment.store.summaries()?.iter().all(|summary| summary.id != id) {
        return Ok(());
    }
    if !down || signals.abort.is_cancelled() {
        app.printer.note(&format!("{id} stays installed; `ctl uninstall` removes it"));
        return Ok(());
    }
    // The first Ctrl-C was for the loop. The next one stops the uninstall.
    signals.stop = signals.abort.child_token();
    runner.user = app.printer.clone();
    runner
        .uninstall(Uninstall { id, inputs: Default::default(), report: Report::default(), ignore_failure: false })
        .await
}
