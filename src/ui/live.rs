//! The lines at the foot of a terminal that show what is running, and what waits for it.

use std::io::Write;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use console::style;
use indexmap::IndexMap;
use indicatif::{ProgressBar, ProgressStyle};

use super::events::{duration, name, plain};
use crate::engine::{Event, EventKind, lock};
use crate::state::Mask;
use crate::workflow::operation;

const FRAME: Duration = Duration::from_millis(80);
const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
const MOST_ROWS: usize = 12;

#[derive(Default)]
pub(super) struct Board(Mutex<State>);

#[derive(Default)]
struct State {
    /// Only during a run.
    bar: Option<ProgressBar>,
    rows: IndexMap<String, Row>,
    /// Printed above the rows at the next frame: a redraw for each line would slow a chatty script.
    finished: Vec<String>,
    frames: usize,
}

struct Row {
    depth: usize,
    /// What it is doing and since when, once it has begun.
    action: Option<(&'static str, Instant)>,
    detail: String,
}

impl Board {
    pub fn new() -> Arc<Board> {
        let board = Arc::new(Board::default());
        let watched = Arc::downgrade(&board);
        std::thread::spawn(move || {
            while watched.upgrade().map(|board| lock(&board.0).draw()).is_some() {
                std::thread::sleep(FRAME);
            }
        });
        board
    }

    pub fn print(&self, text: &str) {
        const MOST_HELD: usize = 1000;
        let mut state = lock(&self.0);
        state.finished.push(text.into());
        if state.bar.is_none() || state.finished.len() >= MOST_HELD {
            state.draw();
        }
    }

    pub fn suspend<T>(&self, work: impl FnOnce() -> T) -> T {
        let bar = lock(&self.0).bar.take();
        bar.iter().for_each(ProgressBar::finish_and_clear);
        lock(&self.0).draw();
        let result = work();
        lock(&self.0).bar = bar.map(|_| new_bar());
        result
    }

    pub fn close(&self) {
        let mut state = lock(&self.0);
        state.rows.clear();
        state.bar.take().iter().for_each(ProgressBar::finish_and_clear);
        state.draw();
    }

    pub fn follow(&self, event: &Event, mask: &Mask) {
        if matches!(event.what, EventKind::RunFinished { .. }) && event.depth == 0 {
            return self.close();
        }
        let mut state = lock(&self.0);
        let step = event.who.as_ref().and_then(|who| who.operation.as_deref()).map_or("", operation::short);
        let row = |action, detail| Row { depth: event.depth, action, detail };
        let detail = match &event.what {
            EventKind::RunStarted { .. } => {
                state.bar.get_or_insert_with(new_bar);
                return;
            }
            EventKind::Queued { waits_for } => {
                return drop(
                    state.rows.insert(name(event), row(None, format!("waiting for {}", waits_for.join(", ")))),
                );
            }
            EventKind::Started { action } => {
                return drop(state.rows.insert(name(event), row(Some((*action, Instant::now())), String::new())));
            }
            EventKind::Finished { .. } | EventKind::Failed { .. } | EventKind::Skipped { .. } => {
                return drop(state.rows.shift_remove(&name(event)));
            }
            EventKind::OperationStarted { .. } => step.into(),
            EventKind::Progress { message } | EventKind::Retrying { message, .. } => {
                plain(message.lines().next().unwrap_or_default(), mask)
            }
            _ => return,
        };
        if let Some(row) = state.rows.get_mut(&name(event)) {
            row.detail = detail;
        }
    }
}

fn new_bar() -> ProgressBar {
    ProgressBar::no_length()
        .with_style(ProgressStyle::with_template("{msg}").unwrap_or_else(|_| ProgressStyle::default_spinner()))
}

impl State {
    fn draw(&mut self) {
        let finished = std::mem::take(&mut self.finished);
        let Some(bar) = &self.bar else {
            return finished.iter().for_each(|text| _ = writeln!(std::io::stderr(), "{text}"));
        };
        self.frames += 1;
        let (height, columns) = console::Term::stderr().size();
        let (running, waiting): (Vec<_>, Vec<_>) = self.rows.iter().partition(|(_, row)| row.action.is_some());
        let shown: Vec<_> = running.iter().chain(&waiting).take(MOST_ROWS.min(usize::from(height) / 2)).collect();
        let width = shown.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
        let mut lines: Vec<_> =
            shown.iter().map(|(name, row)| row.line(name, width, SPINNER[self.frames % SPINNER.len()])).collect();
        if self.rows.len() > shown.len() {
            lines.push(format!("    … {} running, {} waiting", running.len(), waiting.len()));
        }
        let fitted: Vec<_> =
            lines.iter().map(|line| console::truncate_str(line, usize::from(columns).saturating_sub(1), "…")).collect();
        bar.set_message(fitted.join("\n"));
        if !finished.is_empty() {
            bar.println(finished.join("\n"));
        }
    }
}

impl Row {
    fn line(&self, name: &str, width: usize, spinner: char) -> String {
        let indent = "  ".repeat(self.depth + 1);
        match self.action {
            Some((action, since)) => {
                let time = style(duration(since.elapsed().as_secs_f64())).for_stderr().dim();
                format!(
                    "{indent}{} {name:<width$}  {action:<9} {time}  {}",
                    style(spinner).for_stderr().cyan(),
                    self.detail
                )
            }
            None => style(format!("{indent}· {name:<width$}  {}", self.detail)).for_stderr().dim().to_string(),
        }
    }
}
