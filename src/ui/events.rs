//! A line of text for each event.

use std::sync::atomic::{AtomicUsize, Ordering};

use console::style;

use super::Verbosity;
use crate::engine::{Error, Event, EventKind, Level};
use crate::state::{Mask, RunOutcome};
use crate::workflow::operation;

const WIDEST_NAME: usize = 32;

pub(super) struct Lines {
    pub verbosity: Verbosity,
    /// What is under way is on the board, so only what has ended needs a line.
    has_board: bool,
    width: AtomicUsize,
}

pub(super) fn duration(seconds: f64) -> String {
    match seconds {
        ..10.0 => format!("{seconds:.1}s"),
        ..120.0 => format!("{seconds:.0}s"),
        _ => format!("{}m{:02}s", seconds as u64 / 60, seconds as u64 % 60),
    }
}

pub(super) fn finished(action: &str, seconds: f64) -> String {
    format!("{action:<9} {}", style(duration(seconds)).for_stderr().dim())
}

/// A script's own escape codes could move the cursor, or split a secret so that the mask misses it.
pub(super) fn plain(text: &str, mask: &Mask) -> String {
    let text: String =
        console::strip_ansi_codes(text).chars().filter(|c| !c.is_control() || matches!(c, '\n' | '\t')).collect();
    mask.apply(&text).into_owned()
}

/// An error for a person to read: why, then what could not be done, then what to do about it.
pub(super) fn cause_first(error: &Error) -> String {
    let advice = error.advice.as_ref().map(|advice| format!("help: {advice}"));
    let place = error.line().map(|(file, line)| format!("{file}:{line}: ")).unwrap_or_default();
    let lines: Vec<_> =
        error.cause.clone().into_iter().chain([format!("{place}{}", error.failure)]).chain(advice).collect();
    lines.join("\n")
}

/// An instance of a child deployment is named after it.
pub(super) fn name(event: &Event) -> String {
    let own = event.who.as_ref().map_or("", |who| who.name());
    if event.depth == 0 { own.into() } else { format!("{}/{own}", event.deployment) }
}

impl Lines {
    pub fn new(verbosity: Verbosity, has_board: bool) -> Lines {
        Lines { verbosity, has_board, width: AtomicUsize::new(0) }
    }

    fn is_shown(&self, what: &EventKind) -> bool {
        match what {
            EventKind::Failed { .. }
            | EventKind::RunFinished { .. }
            | EventKind::Log { level: Level::Warning | Level::Error, .. } => true,
            EventKind::Queued { .. } | EventKind::OperationStarted { attempt: 1.. } => false,
            EventKind::Log { level: Level::Debug, .. }
            | EventKind::OperationFinished { .. }
            | EventKind::Started { .. } => self.verbosity == Verbosity::Verbose,
            EventKind::OperationStarted { .. } | EventKind::Progress { .. } => {
                !self.has_board && self.verbosity >= Verbosity::Normal
            }
            _ => self.verbosity >= Verbosity::Normal,
        }
    }

    pub fn describe(&self, event: &Event, mask: &Mask) -> Option<String> {
        if let EventKind::RunStarted { width, .. } = &event.what {
            self.width.fetch_max((*width).min(WIDEST_NAME), Ordering::Relaxed);
        }
        if !self.is_shown(&event.what) {
            return None;
        }
        let paint = |text: &str| style(text.to_string()).for_stderr();
        let indent = "  ".repeat(event.depth);
        let step = event.who.as_ref().and_then(|who| who.operation.as_deref()).map_or("", operation::short);
        let after_step = |text: String| if step.is_empty() { text } else { format!("{step}: {text}") };
        let (mark, text) = match &event.what {
            EventKind::RunStarted { workflow, .. } => {
                return Some(format!("{indent}{}", paint(&opening(workflow, event)).bold()));
            }
            EventKind::RunFinished { workflow, outcome, seconds, counts } => {
                let counts: Vec<_> = counts.iter().map(|(word, count)| format!("{count} {word}")).collect();
                let counts = if counts.is_empty() { String::new() } else { format!(": {}", counts.join(", ")) };
                let closing = paint(&closing(workflow, *outcome, event)).bold();
                let (closing, time) =
                    if *outcome == RunOutcome::Done { (closing.green(), "in") } else { (closing.red(), "after") };
                return Some(format!("{indent}{closing} {time} {}{counts}", duration(*seconds)));
            }
            EventKind::Queued { .. } => return None,
            EventKind::Started { action } => (paint("·").dim(), action.to_string()),
            EventKind::OperationStarted { .. } => (paint("·").dim(), step.into()),
            EventKind::OperationFinished { seconds } => {
                (paint("·").dim(), after_step(format!("done in {}", duration(*seconds))))
            }
            EventKind::Progress { message } => (paint("·").dim(), after_step(plain(message, mask))),
            EventKind::Log { level: Level::Warning | Level::Error, message } => {
                (paint("!").yellow(), plain(message, mask))
            }
            EventKind::Log { level: Level::Info, message } => (paint("│").dim(), plain(message, mask)),
            EventKind::Log { message, .. } => (paint("│").dim(), paint(&plain(message, mask)).dim().to_string()),
            EventKind::Retrying { message, seconds } => {
                let first_line = plain(message.lines().next().unwrap_or_default(), mask);
                (paint("↻").yellow(), after_step(format!("{first_line}; retrying in {}", duration(*seconds))))
            }
            EventKind::Finished { action, seconds } => (paint("✓").green(), finished(action, *seconds)),
            EventKind::Failed { message } => (
                paint("✗").red(),
                format!("{} {}", paint(format!("{step} failed:").trim_start()).red(), plain(message, mask)),
            ),
            EventKind::Skipped { message } => (paint("-").dim(), format!("skipped: {message}")),
        };
        Some(self.aligned(event.depth, &mark.to_string(), event.who.is_some().then(|| name(event)), &text))
    }

    /// A line about an instance, or with no `name` about the whole run.
    pub fn aligned(&self, depth: usize, mark: &str, name: Option<String>, text: &str) -> String {
        let (indent, width) = ("  ".repeat(depth), self.width.load(Ordering::Relaxed));
        let head = name.map(|name| format!("{name:<width$}  ")).unwrap_or_default();
        let hanging = format!("\n{indent}    {}", " ".repeat(console::measure_text_width(&head)));
        format!("{indent}  {mark} {head}{}", text.replace('\n', &hanging))
    }
}

fn opening(workflow: &str, event: &Event) -> String {
    match workflow {
        "install" => format!("Installing {}", event.deployment),
        "uninstall" => format!("Uninstalling {}", event.deployment),
        _ => format!("Running {workflow} on {}", event.deployment),
    }
}

fn closing(workflow: &str, outcome: RunOutcome, event: &Event) -> String {
    let id = &event.deployment;
    match (workflow, outcome) {
        ("install", RunOutcome::Done) => format!("Installed {id}"),
        ("uninstall", RunOutcome::Done) => format!("Uninstalled {id}"),
        (_, RunOutcome::Done) => format!("Ran {workflow} on {id}"),
        ("install", _) => format!("Install of {id} {outcome}"),
        ("uninstall", _) => format!("Uninstall of {id} {outcome}"),
        _ => format!("Workflow {workflow} on {id} {outcome}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_person_is_told_the_cause_first_and_a_log_gets_one_line() {
        let error = Error::fatal("cannot apply Service web").because("port 80 is taken").advise("choose another");
        assert_eq!(cause_first(&error), "port 80 is taken\ncannot apply Service web\nhelp: choose another");
        assert_eq!(error.to_string(), "cannot apply Service web: port 80 is taken; choose another");
    }
}
