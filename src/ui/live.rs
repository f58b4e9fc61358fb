//! The lines at the foot of a terminal that show what is running, and what waits for it.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use console::{Term, measure_text_width, style};
use indexmap::IndexMap;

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
    /// The lines that the next frame replaces.
    drawn: Vec<String>,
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
        if !state.is_shown() || state.finished.len() >= MOST_HELD {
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
        if !state.is_shown() {
            state.draw();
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

impl State {
    fn is_shown(&self) -> bool {
        !self.is_suspended && (self.is_running || !self.footer.is_empty())
    }

    fn draw(&mut self) {
        if !self.is_shown() && self.drawn.is_empty() && self.finished.is_empty() {
            return;
        }
        let terminal = Term::buffered_stderr();
        let (height, columns) = terminal.size();
        let lines = if self.is_shown() { self.lines(height.into(), columns.into()) } else { Vec::new() };
        if lines == self.drawn && self.finished.is_empty() {
            return;
        }
        // A window that has been made narrower has wrapped them.
        let rows = |line: &String| measure_text_width(line).div_ceil(usize::from(columns).max(1)).max(1);
        let (stale, finished) = (self.drawn.iter().map(rows).sum(), std::mem::take(&mut self.finished));
        let write = || {
            if stale > 0 {
                terminal.clear_line()?;
                terminal.clear_last_lines(stale)?;
            }
            finished.iter().chain(&lines).try_for_each(|line| terminal.write_line(line))?;
            terminal.flush()
        };
        // A terminal that has closed is no reason to stop a run.
        write().ok();
        self.drawn = lines;
    }

    fn lines(&mut self, height: usize, columns: usize) -> Vec<String> {
        self.frames += 1;
        let (running, waiting): (Vec<_>, Vec<_>) = self.rows.iter().partition(|(_, row)| row.action.is_some());
        let shown: Vec<_> = running.iter().chain(&waiting).take(MOST_ROWS.min(height / 2)).collect();
        let width = shown.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
        let mut lines: Vec<_> =
            shown.iter().map(|(name, row)| row.line(name, width, SPINNER[self.frames % SPINNER.len()])).collect();
        if self.rows.len() > shown.len() {
            lines.push(format!("    … {} running, {} waiting", running.len(), waiting.len()));
        }
        let (room, columns) = (height.saturating_sub(lines.len() + 1), columns.saturating_sub(1));
        lines.extend(footer::lines(&self.footer, room.min(height / 2), columns));
        lines.iter().map(|line| console::truncate_str(line, columns, "…").into()).collect()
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
