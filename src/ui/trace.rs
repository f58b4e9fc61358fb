//! `CTL_LOG=debug`: prints each request and child process, masked like everything else.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use super::Printer;
use crate::run::{Error, Result};
use crate::sdk::environment::variable;
use crate::state::{BYTES_WRITTEN, ROWS_READ};
use crate::topology::evaluate::VALUES_EVALUATED;

/// Gives each line of the trace to the printer. A line always comes in one write.
struct ToPrinter(Arc<Printer>);

impl Write for ToPrinter {
    fn write(&mut self, line: &[u8]) -> std::io::Result<usize> {
        self.0.note(String::from_utf8_lossy(line).trim_end());
        Ok(line.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// The work that the command did, in figures that do not depend on the machine.
pub(crate) fn end() {
    let [values, rows, bytes] =
        [&VALUES_EVALUATED, &ROWS_READ, &BYTES_WRITTEN].map(|count| count.load(Ordering::Relaxed));
    tracing::debug!("in all: {values} values evaluated, {rows} rows read, {bytes} bytes written");
}

pub fn start(printer: &Arc<Printer>) -> Result<()> {
    let Some(level) = variable("CTL_LOG") else { return Ok(()) };
    let level: LevelFilter =
        level.parse().map_err(|_| Error::refused(format!("CTL_LOG is `{level}`, but takes `debug` or `off`")))?;
    let printer = printer.clone();
    let lines = tracing_subscriber::fmt::layer().with_target(false).with_writer(move || ToPrinter(printer.clone()));
    // Libraries trace whole requests, with credentials that the mask has not seen.
    let only_ctl = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    tracing_subscriber::registry()
        .with(lines)
        .with(only_ctl)
        .try_init()
        .map_err(|error| Error::Failed(error.to_string()))
}
