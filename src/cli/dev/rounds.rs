//! The rounds of `ctl dev`, and what the loops beside them know of them.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use tokio::sync::{Notify, SetOnce};

use super::screen::Screen;
use crate::cli::App;
use crate::cli::watch::Watch;
use crate::engine::{DevLoop, NodeInstance, OpenDeployment, lock};
use crate::run::{Developed, Error, Install, Result, Runner, Watched};

/// How far the rounds have come.
#[derive(Default)]
pub struct Progress {
    is_in_round: AtomicBool,
    has_failed: AtomicBool,
    /// What the present round works on, once it has read the blueprint.
    pub staged: Mutex<Option<Arc<OpenDeployment>>>,
    /// The instances may have other objects by now.
    pub moved: Notify,
    /// Those of the deployment and its children, as last looked up.
    pub instances: Mutex<Vec<NodeInstance>>,
    /// Whether they were looked up after the last round had ended.
    pub is_settled: AtomicBool,
    /// Begins a round.
    pub nudge: Notify,
}

impl Progress {
    pub fn is_in_round(&self) -> bool {
        self.is_in_round.load(Ordering::Relaxed)
    }

    /// Whether the last round has ended, and not well.
    pub fn has_failed(&self) -> bool {
        !self.is_in_round() && self.has_failed.load(Ordering::Relaxed)
    }

    pub fn is_at_rest(&self) -> bool {
        !self.is_in_round() && self.is_settled.load(Ordering::Relaxed)
    }
}

pub struct Rounds<'a> {
    app: &'a App,
    watch: Watch<'a>,
    runner: &'a Runner,
    screen: &'a Screen,
    dev: &'a DevLoop,
    progress: &'a Progress,
    /// A round has got as far as to change something, or to find nothing to change.
    has_begun: AtomicBool,
    refusal: SetOnce<String>,
}

impl<'a> Rounds<'a> {
    pub fn new(
        app: &'a App,
        watch: Watch<'a>,
        runner: &'a Runner,
        screen: &'a Screen,
        dev: &'a DevLoop,
        progress: &'a Progress,
    ) -> Rounds<'a> {
        Rounds { app, watch, runner, screen, dev, progress, has_begun: false.into(), refusal: SetOnce::new() }
    }

    /// Ends if `ctl dev` was started on a cluster that it may not use. No save would mend that.
    pub async fn first_refusal(&self) -> Error {
        Error::refused(self.refusal.wait().await)
    }
}

impl Watched for Rounds<'_> {
    fn request(&self) -> Result<Install> {
        self.progress.is_in_round.store(true, Ordering::Relaxed);
        self.progress.is_settled.store(false, Ordering::Relaxed);
        *lock(&self.dev.refusal) = None;
        let request = self.watch.request()?;
        if let Some(holder) = self.runner.environment.store.holder(&request.id)? {
            self.app.printer.note(&format!("Waiting for {holder}"));
        }
        Ok(request)
    }

    fn named_paths(&self) -> Vec<PathBuf> {
        self.watch.named_paths()
    }

    fn ended(&self, outcome: Result<Arc<OpenDeployment>>) {
        self.progress.has_failed.store(outcome.is_err(), Ordering::Relaxed);
        self.progress.is_in_round.store(false, Ordering::Relaxed);
        let staged = lock(&self.progress.staged).take();
        self.progress.moved.notify_one();
        let has_begun = self.has_begun.fetch_or(staged.is_some_and(|staged| staged.is_writable()), Ordering::Relaxed);
        match (&outcome, self.dev.refusal()) {
            (Err(_), Some(refusal)) if !has_begun => _ = self.refusal.set(refusal),
            _ => self.screen.round_ended(self.app, outcome),
        }
    }

    fn saved(&self, path: &Path) {
        self.screen.saved(path);
    }
}

impl Developed for Rounds<'_> {
    fn staged(&self, deployment: &Arc<OpenDeployment>) {
        *lock(&self.progress.staged) = Some(deployment.clone());
        if !self.has_begun.load(Ordering::Relaxed) {
            self.progress.moved.notify_one();
        }
    }

    fn nudges(&self) -> Option<&Notify> {
        Some(&self.progress.nudge)
    }
}
