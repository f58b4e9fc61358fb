//! Writes masked text to the two streams. A closed stream is no reason to stop a run.

use std::io::{IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use console::style;
use serde::Serialize;
use serde_json::Value;

use super::live::Board;
use super::{FooterRow, diagnostics, events};
use crate::blueprint::{Report, Severity};
use crate::engine::{self, Event, EventKind, Sink};
use crate::run::{Censor, Error, User};
use crate::state::{Mask, RunOutcome};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verbosity {
    /// Failures and the summary.
    Quiet,
    #[default]
    Normal,
    /// Debug logs too.
    Verbose,
}

pub struct Printer {
    pub(super) mask: Mask,
    pub is_json: bool,
    /// Only data is ever unmasked.
    pub shows_secrets: bool,
    /// With `--json`, events are the data, unless the command has a document of its own to print.
    prints_events_as_json: AtomicBool,
    has_failure_in_json: AtomicBool,
    pub(super) lines: events::Lines,
    /// On a terminal, the running steps redraw in place.
    board: Option<Arc<Board>>,
    /// Why the first write to stdout that failed did.
    unwritten: OnceLock<String>,
}

impl Printer {
    pub fn new(mask: Mask, is_json: bool, shows_secrets: bool, verbosity: Verbosity) -> Printer {
        let is_terminal =
            console::Term::stderr().features().is_attended() && std::env::var("TERM").is_ok_and(|name| name != "dumb");
        let board = (is_terminal && !is_json && verbosity != Verbosity::Quiet).then(Board::new);
        let lines = events::Lines::new(verbosity, board.is_some());
        Printer {
            mask,
            is_json,
            shows_secrets,
            prints_events_as_json: is_json.into(),
            has_failure_in_json: false.into(),
            lines,
            board,
            unwritten: OnceLock::new(),
        }
    }

    pub fn keep_events_off_stdout(&self) {
        self.prints_events_as_json.store(false, Ordering::Relaxed);
    }

    /// Whether stderr is a terminal on which lines are redrawn in place.
    pub(crate) fn is_live(&self) -> bool {
        self.board.is_some()
    }

    /// It stays at the foot of a terminal, between runs too, until it is set to nothing.
    pub(crate) fn set_footer(&self, rows: Vec<FooterRow>) {
        self.board.iter().for_each(|board| board.set_footer(rows.clone(), &self.mask));
    }

    /// As `emit`, but a terminal gets no line for the event.
    pub(crate) fn emit_unseen(&self, event: &Event) {
        let Some(board) = &self.board else { return self.emit(event) };
        self.lines.describe(event, &self.mask);
        board.follow(event, &self.mask);
    }

    /// One line of `--json`. Of its fields, only these can hold what a user or a server wrote.
    pub(super) fn json_line(&self, mut event: Value) {
        for field in ["message", "detail"] {
            if let Some(text) = event.get_mut(field) {
                *text = self.mask.apply_to_value(text);
            }
        }
        self.unmasked(&event.to_string());
    }

    pub(crate) fn censor(&self) -> Censor<'_> {
        Censor { mask: &self.mask, shows_secrets: self.shows_secrets }
    }

    /// The JSON that the command has printed says that it failed.
    pub(crate) fn note_failure_in_json(&self) {
        self.has_failure_in_json.store(true, Ordering::Relaxed);
    }

    /// With `--json`, the last line of a command that fails, unless its own JSON has told that.
    pub(crate) fn error_as_json(&self, error: &Error, status: u8) {
        if self.is_json && !self.has_failure_in_json.load(Ordering::Relaxed) {
            self.json_line(serde_json::json!({"event": "error", "status": status, "message": error.to_string()}));
        }
    }

    /// A value as it may be shown.
    pub fn shown(&self, value: &Value) -> Value {
        if self.shows_secrets { value.clone() } else { self.mask.apply_to_value(value) }
    }

    pub(crate) fn shown_text(&self, text: &str) -> String {
        self.censor().text(text)
    }

    /// Text on stdout, with a newline.
    pub fn data(&self, text: &str) {
        self.unmasked(&self.shown_text(text));
    }

    pub fn unmasked(&self, text: &str) {
        // A reader that has left, as `head` does, wanted no more.
        if let Err(error) = writeln!(std::io::stdout().lock(), "{text}")
            && error.kind() != std::io::ErrorKind::BrokenPipe
        {
            self.unwritten.get_or_init(|| error.to_string());
        }
    }

    /// Fails if some of the data never reached stdout.
    pub(crate) fn require_written(&self) -> Result<(), Error> {
        self.unwritten.get().map_or(Ok(()), |error| Err(Error::Failed(format!("cannot write to stdout: {error}"))))
    }

    pub fn json(&self, data: &impl Serialize) {
        self.unmasked(&format!("{:#}", self.shown(&serde_json::to_value(data).unwrap_or_default())));
    }

    /// For a document of ctl's own fields, in which the caller has masked what came from the user.
    pub(crate) fn json_as_it_is(&self, document: &Value) {
        self.unmasked(&format!("{document:#}"));
    }

    /// Text on stderr, with a newline.
    pub fn note(&self, text: &str) {
        self.note_as_it_is(&self.mask.apply(text));
    }

    pub(crate) fn note_as_it_is(&self, text: &str) {
        match &self.board {
            Some(board) => board.print(text),
            None => _ = std::io::stderr().write_all(format!("{text}\n").as_bytes()),
        }
    }

    pub fn warning(&self, text: &str) {
        self.note(&format!("{} {text}", style("warning:").for_stderr().yellow().bold()));
    }

    pub fn error(&self, error: &Error) {
        let label = style("error:").for_stderr().red().bold();
        match error {
            Error::Blueprint(report) => {
                self.note(&diagnostics::render(report, &self.mask));
                let count = report.count(Severity::Error);
                self.note(&format!(
                    "{count} {} in the blueprint or its inputs; nothing was changed",
                    if count == 1 { "error" } else { "errors" }
                ));
            }
            Error::Refused(reasons) => reasons.iter().for_each(|reason| self.note(&format!("{label} {reason}"))),
            // Each was shown as it happened, but with `--json` only on stdout.
            Error::Steps(_) | Error::Interrupted if !self.is_json => {}
            other => self.note(&format!("{label} {other}")),
        }
        self.board.iter().for_each(|board| board.close());
    }
}

impl Sink for Printer {
    fn emit(&self, event: &Event) {
        self.emit_finished(event, "");
    }

    fn emit_finished(&self, event: &Event, detail: &str) {
        if self.prints_events_as_json.load(Ordering::Relaxed) {
            if let (0, EventKind::RunFinished { outcome, .. }) = (event.depth, &event.what) {
                self.has_failure_in_json.store(*outcome != RunOutcome::Done, Ordering::Relaxed);
            }
            let mut value = serde_json::to_value(event).unwrap_or_default();
            if let Some(fields) = value.as_object_mut().filter(|_| !detail.is_empty()) {
                fields.insert("detail".into(), detail.into());
            }
            return self.json_line(value);
        }
        match self.lines.describe(event, &self.mask) {
            Some(line) if detail.is_empty() => self.note_as_it_is(&line),
            Some(line) => self.note_as_it_is(&format!("{line}  {}", events::plain(detail, &self.mask))),
            None => {}
        }
        self.board.iter().for_each(|board| board.follow(event, &self.mask));
    }

    /// Off a terminal, the message stays the one line that logs are searched for.
    fn emit_failure(&self, event: &Event, error: &engine::Error) {
        if self.board.is_none() {
            return self.emit(event);
        }
        self.emit(&Event { what: EventKind::Failed { message: events::cause_first(error) }, ..event.clone() });
    }
}

impl User for Printer {
    fn warn(&self, report: &Report) {
        if report.count(Severity::Warning) > 0 && self.lines.verbosity != Verbosity::Quiet {
            self.note(&diagnostics::render(report, &self.mask));
        }
    }

    fn confirm(&self, question: &str) -> Option<bool> {
        Some(matches!(self.ask(&format!("{question} [y/N]"))?.to_lowercase().as_str(), "y" | "yes"))
    }

    fn note(&self, text: &str) {
        Printer::note(self, text);
    }

    fn ask(&self, question: &str) -> Option<String> {
        if !std::io::stdin().is_terminal() || !std::io::stderr().is_terminal() {
            return None;
        }
        let ask = || {
            let _ = write!(std::io::stderr(), "{} ", self.mask.apply(question));
            let mut answer = String::new();
            std::io::stdin().read_line(&mut answer).ok()?;
            Some(answer.trim().into())
        };
        self.board.as_ref().map_or_else(ask, |board| board.suspend(ask))
    }
}
