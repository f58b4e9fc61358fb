//! `install --watch`: converges again whenever a file that the blueprint uses is saved.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::sync::Notify;
use tokio::sync::mpsc::unbounded_channel;
use tokio_util::sync::CancellationToken;

use super::folders::Folders;
use super::saves::Files;
use super::stage::Staged;
use super::{Error, Install, InstallOptions, Result, Runner};
use crate::blueprint::{Diagnostic, Report};
use crate::engine::OpenDeployment;

/// What the command line knows, and a round needs.
pub trait Watched {
    /// Asked afresh for each round, since the inputs' files may have changed.
    fn request(&self) -> Result<Install>;
    /// The main file and the inputs' files and folders, even if they cannot be read.
    fn named_paths(&self) -> Vec<PathBuf>;
    fn ended(&self, outcome: Result<Arc<OpenDeployment>>);
    fn saved(&self, path: &Path);
}

/// What `ctl dev` needs of the rounds, besides.
pub(crate) trait Developed: Watched {
    /// The round has read the blueprint. Its steps will work on this very deployment.
    fn staged(&self, _deployment: &Arc<OpenDeployment>) {}

    /// Begins a round although nothing was saved.
    fn nudges(&self) -> Option<&Notify> {
        None
    }
}

/// Adds nothing.
struct Plain<'a, W>(&'a W);

impl<W: Watched> Developed for Plain<'_, W> {}

impl<W: Watched> Watched for Plain<'_, W> {
    fn request(&self) -> Result<Install> {
        self.0.request()
    }

    fn named_paths(&self) -> Vec<PathBuf> {
        self.0.named_paths()
    }

    fn ended(&self, outcome: Result<Arc<OpenDeployment>>) {
        self.0.ended(outcome);
    }

    fn saved(&self, path: &Path) {
        self.0.saved(path);
    }
}

/// Why there is another round.
enum Cause {
    Save(PathBuf),
    Nudge,
}

async fn next_cause(files: &mut Files, watched: &impl Developed) -> Cause {
    let nudge = async {
        watched.nudges()?.notified().await;
        Some(Cause::Nudge)
    };
    tokio::select! {
        path = files.next_save() => Cause::Save(path),
        Some(cause) = nudge => cause,
    }
}

impl Runner {
    /// Ends only when it is interrupted.
    pub async fn watch(self, watched: &impl Watched) -> Result<()> {
        self.watch_with(&Plain(watched), InstallOptions::default()).await
    }

    /// `options.take_over` holds only for the first round.
    pub(crate) async fn watch_with(mut self, watched: &impl Developed, mut options: InstallOptions) -> Result<()> {
        let mut files = Files::new()?;
        let stop = self.environment.signals.stop.clone();
        loop {
            self.environment.signals.outdated = CancellationToken::new();
            self.environment.store.forget_fetched_secrets();
            let (outcome, cause) = self.round(&mut files, watched, &options).await;
            options.take_over.clear();
            self.environment.remote.is_later_round.store(true, std::sync::atomic::Ordering::Relaxed);
            if stop.is_cancelled() {
                return Err(Error::Interrupted);
            }
            if let Err(Error::Blueprint(report)) = &outcome {
                files.add_sources(report.file_names().map(PathBuf::from));
                files.heeds_new_files = true;
            }
            if std::mem::take(&mut files.folders.is_exhausted) {
                let mut report = Report::default();
                report.add(Diagnostic::warning(Folders::EXHAUSTED));
                self.user.warn(&report);
            }
            watched.ended(outcome);
            let cause = match cause {
                Some(cause) => cause,
                None => stop.run_until_cancelled(next_cause(&mut files, watched)).await.ok_or(Error::Interrupted)?,
            };
            if let Cause::Save(path) = cause {
                watched.saved(&path);
            }
            // These are for one install, not for every save.
            let settings = &mut self.environment.settings;
            settings.replace.clear();
            settings.refresh = false;
        }
    }

    /// One install, and the first cause for another that came during it.
    async fn round(
        &self,
        files: &mut Files,
        watched: &impl Developed,
        options: &InstallOptions,
    ) -> (Result<Arc<OpenDeployment>>, Option<Cause>) {
        files.begin(watched.named_paths());
        let (sender, mut staged) = unbounded_channel();
        let tell = |staged: &Staged| {
            // The receiver outlives the install.
            sender.send((staged.deployment.clone(), staged.sources.clone())).ok();
        };
        let mut install = std::pin::pin!(async { self.install_watched(watched.request()?, options, &tell).await });
        let mut cause = None;
        let outcome = loop {
            tokio::select! {
                Some((deployment, read)) = staged.recv() => {
                    watched.staged(&deployment);
                    files.stage(deployment, &read);
                }
                outcome = &mut install => break outcome,
                next = next_cause(files, watched), if cause.is_none() && files.deployment.is_some() => {
                    cause = Some(next);
                    self.environment.signals.outdated.cancel();
                }
            }
        };
        if let Ok((deployment, read)) = staged.try_recv() {
            watched.staged(&deployment);
            files.stage(deployment, &read);
        }
        (outcome, cause)
    }
}
