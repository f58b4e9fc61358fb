//! What `ctl dev` shows of its rounds and its pods. A loop repeats itself, so on a terminal it says less than an install.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use console::style;
use tokio_util::sync::CancellationToken;

use super::rounds::Progress;
use crate::blueprint::Report;
use crate::cli::watch::short_path;
use crate::cli::{App, outputs};
use crate::client::pods::{News, Teller, Who};
use crate::engine::{self, DevLoop, Event, EventKind, Failure, Level, OpenDeployment, Sink, lock};
use crate::run::{Error, Result, User};
use crate::state::{DeploymentId, RunOutcome};
use crate::ui::{Printer, Stream};

/// The sync and the rounds may each hear of one save. They do so within this time.
const SAME_SAVE: Duration = Duration::from_millis(300);

pub struct Screen {
    printer: Arc<Printer>,
    id: DeploymentId,
    dev: Arc<DevLoop>,
    progress: Arc<Progress>,
    /// Cancelled by Ctrl-C.
    stop: CancellationToken,
    said: Mutex<Said>,
}

/// What need not be said again.
#[derive(Default)]
struct Said {
    /// The contexts that the last heading named.
    contexts: Option<Vec<String>>,
    warnings: Vec<String>,
    outputs: Vec<String>,
    save: Option<(PathBuf, Instant)>,
    /// In this round, why steps are being tried again.
    retries: HashSet<String>,
    /// In this round, whether an instance had a line of its own.
    has_work: bool,
}

impl Screen {
    pub fn new(
        printer: Arc<Printer>,
        id: DeploymentId,
        dev: Arc<DevLoop>,
        progress: Arc<Progress>,
        stop: CancellationToken,
    ) -> Screen {
        Screen { printer, id, dev, progress, stop, said: Mutex::default() }
    }

    pub fn teller(self: &Arc<Screen>) -> Teller {
        let screen = self.clone();
        Arc::new(move |who, news| screen.tell(who, news))
    }

    fn tell(&self, who: Option<&Who>, news: News) {
        match news {
            News::Saved(path) => self.saved(&path),
            News::NeedsBuild(why) => {
                self.tell(who, News::Log { level: Level::Info, message: format!("{why}, so it is built instead") });
                self.progress.nudge.notify_one();
            }
            news => {
                self.show_heading();
                self.printer.tell(who, &news, Stream::Notes);
                // The files may be what a failed step was missing.
                if matches!(news, News::Synced { is_of_save: true, .. }) && self.progress.has_failed() {
                    self.progress.nudge.notify_one();
                }
            }
        }
    }

    pub fn saved(&self, path: &Path) {
        let before = lock(&self.said).save.replace((path.into(), Instant::now()));
        if before.is_none_or(|(known, when)| known != path || when.elapsed() > SAME_SAVE) {
            let time = style(jiff::Zoned::now().strftime("%H:%M:%S").to_string()).for_stderr().dim();
            let name: String = short_path(path).to_string().replace(char::is_control, "?");
            self.printer.note(&format!("{time} {} changed", style(name).for_stderr().bold()));
        }
    }

    fn show_heading(&self) {
        let contexts: Vec<_> = lock(&self.dev.contexts).iter().cloned().collect();
        if lock(&self.said).contexts.replace(contexts.clone()).as_ref() != Some(&contexts) {
            let place = match &contexts[..] {
                [] => String::new(),
                [only] => format!(" on context {only}"),
                several => format!(" on contexts {}", several.join(", ")),
            };
            self.printer.note(&style(format!("Developing {}{place}", self.id)).for_stderr().bold().to_string());
        }
    }

    pub fn round_ended(&self, app: &App, outcome: Result<Arc<OpenDeployment>>) {
        let is_well = outcome.is_ok();
        match outcome {
            Ok(deployment) => {
                let lines = outputs::summary(app, &deployment);
                if std::mem::replace(&mut lock(&self.said).outputs, lines.clone()) != lines {
                    lines.iter().for_each(|line| self.printer.note_as_it_is(line));
                }
            }
            Err(Error::Interrupted) => return,
            Err(error) => self.printer.error(&error),
        }
        if !self.printer.is_live() || !is_well {
            self.printer.note("Watching for changes. Press Ctrl-C to stop");
        }
    }

    /// Whether a terminal is better off without the event's line.
    fn is_needless(&self, event: &Event) -> bool {
        let mut said = lock(&self.said);
        match &event.what {
            EventKind::RunStarted { .. } if event.depth == 0 => {
                (said.retries, said.has_work) = Default::default();
                true
            }
            EventKind::RunFinished { outcome: RunOutcome::Done, .. } => event.depth == 0 && said.has_work,
            EventKind::RunFinished { outcome: RunOutcome::Interrupted, .. } => !self.stop.is_cancelled(),
            EventKind::Retrying { message, .. } => !said.retries.insert(message.clone()),
            EventKind::Finished { .. } => {
                said.has_work = true;
                false
            }
            _ => false,
        }
    }
}

impl Sink for Screen {
    fn emit(&self, event: &Event) {
        self.emit_finished(event, "");
    }

    fn emit_finished(&self, event: &Event, detail: &str) {
        match event.what {
            EventKind::RunStarted { .. } => self.show_heading(),
            // A step that waits has claimed its objects, and their logs may tell why it waits.
            EventKind::Progress { .. } | EventKind::Finished { .. } => self.progress.moved.notify_one(),
            _ => {}
        }
        if self.is_needless(event) {
            self.printer.emit_unseen(event)
        } else {
            self.printer.emit_finished(event, detail)
        }
    }

    fn emit_failure(&self, event: &Event, error: &engine::Error) {
        if matches!(error.failure, Failure::Interrupted) && !self.stop.is_cancelled() {
            let what = EventKind::Skipped { message: "superseded by a newer change".into() };
            return self.printer.emit(&Event { what, ..event.clone() });
        }
        self.printer.emit_failure(event, error);
    }
}

impl User for Screen {
    fn warn(&self, report: &Report) {
        let warnings: Vec<_> = report.sorted().into_iter().map(|found| found.message.clone()).collect();
        if !warnings.is_empty() && std::mem::replace(&mut lock(&self.said).warnings, warnings.clone()) != warnings {
            self.printer.warn(report);
        }
    }

    fn confirm(&self, question: &str) -> Option<bool> {
        self.printer.confirm(question)
    }

    fn ask(&self, question: &str) -> Option<String> {
        self.printer.ask(question)
    }
}
