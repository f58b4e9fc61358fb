//! The lines at the foot of a terminal that show what is running, and what waits for it.

use std::io::Write;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use console::style;
use indexmap::IndexMap;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::events::{duration, name, plain};
use super::footer::{self, FooterRow};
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
    /// Only during a run, or while there is a footer.
    bar: Option<ProgressBar>,
    /// What the bar shows.
    drawn: String,
    is_running: bool,
    /// The user is being asked something.
    is_suspended: bool,
    footer: Vec<FooterRow>,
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
        self.change(|state| state.is_suspended = true);
        let result = work();
        self.change(|state| state.is_suspended = false);
        result
    }

    pub fn close(&self) {
        self.change(|state| {
            state.rows.clear();
            state.is_running = false;
        });
    }

    pub fn set_footer(&self, mut rows: Vec<FooterRow>, mask: &Mask) {
        rows.iter_mut().for_each(|row| row.state = plain(row.state.lines().next().unwrap_or_default(), mask));
        self.change(|state| state.footer = rows);
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        let mut state = lock(&self.0);
        change(&mut state);
        if state.is_suspended || !state.is_running && state.footer.is_empty() {
            state.bar.take().iter().for_each(ProgressBar::finish_and_clear);
            state.drawn.clear();
            state.draw();
        } else {
            state.bar.get_or_insert_with(new_bar);
        }
    }

    pub fn follow(&self, event: &Event, mask: &Mask) {
        match event.what {
            EventKind::RunStarted { .. } => return self.change(|state| state.is_running = true),
            EventKind::RunFinished { .. } if event.depth == 0 => return self.close(),
            _ => {}
        }
        let mut state = lock(&self.0);
        let step = event.who.as_ref().and_then(|who| who.operation.as_deref()).map_or("", operation::short);
        let row = |action, detail| Row { depth: event.depth, action, detail };
        let detail = match &event.what {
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
    // With no limit of its own on the rate, since a frame that it skipped might not be followed by another.
    let target = ProgressDrawTarget::term_like(Box::new(console::Term::buffered_stderr()));
    ProgressBar::with_draw_target(None, target)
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
        let (most_lines, columns) = (usize::from(height) / 2, usize::from(columns).saturating_sub(1));
        lines.extend(footer::lines(
            &self.footer,
            most_lines.min(usize::from(height).saturating_sub(lines.len() + 1)),
            columns,
        ));
        let fitted: Vec<_> = lines.iter().map(|line| console::truncate_str(line, columns, "…")).collect();
        let fitted = fitted.join("\n");
        if fitted != self.drawn {
            bar.set_message(fitted.clone());
            self.drawn = fitted;
        }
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
