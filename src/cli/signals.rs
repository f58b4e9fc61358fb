//! Turns signals into the end of a run. They are heard on a thread of their own, since the run's may all be stuck
//! on a stalled server or stream.

use std::sync::Arc;
use std::time::Duration;

use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::engine::{Signals, process};
use crate::run::{Error, Result};
use crate::ui::Printer;

pub const EXIT_INTERRUPTED: u8 = 130;

/// How long a run that was told to stop has to end its steps and record that. The next run recovers what is left.
const LAST_CHANCE: Duration = process::GRACE.saturating_mul(3);

/// A first Ctrl-C starts nothing new. A second, SIGTERM or SIGHUP stops what is running.
pub fn listen(signals: Signals, printer: Arc<Printer>) -> Result<()> {
    let deaf = |error| Error::Failed(format!("cannot listen for signals: {error}"));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(deaf)?;
    let listeners = {
        let _inside = runtime.enter();
        Listeners::new()
    };
    let listeners = match listeners {
        Ok(listeners) => listeners,
        Err(error) => {
            runtime.shutdown_background();
            return Err(deaf(error));
        }
    };
    std::thread::spawn(move || {
        runtime.block_on(listeners.follow(&signals, &printer));
        std::process::exit(EXIT_INTERRUPTED.into());
    });
    Ok(())
}

/// The signals that end a run.
struct Listeners {
    interrupt: Signal,
    terminate: Signal,
    /// `None` under `nohup`.
    hangup: Option<Signal>,
}

impl Listeners {
    fn new() -> std::io::Result<Listeners> {
        Ok(Listeners {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            hangup: if is_hangup_ignored() { None } else { Some(signal(SignalKind::hangup())?) },
        })
    }

    /// Ends only if the run has not, long after it was told to stop.
    async fn follow(mut self, signals: &Signals, printer: &Arc<Printer>) {
        let say = |text: &'static str| {
            let printer = printer.clone();
            // Printing may never return.
            std::thread::spawn(move || printer.note(text));
        };
        let twice = async {
            self.interrupt.recv().await;
            signals.stop.cancel();
            say("Interrupted: letting the running steps end. Press Ctrl-C again to stop them");
            self.interrupt.recv().await
        };
        let hangup = async { self.hangup.as_mut()?.recv().await };
        tokio::select! {
            _ = twice => {}
            _ = self.terminate.recv() => {}
            Some(()) = hangup => {}
        }
        say("Stopping the running steps");
        signals.stop.cancel();
        signals.abort.cancel();
        tokio::time::sleep(LAST_CHANCE).await;
    }
}

fn is_hangup_ignored() -> bool {
    let mut action = std::mem::MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: with no new action, this only writes the present one to `action`, which is valid even as zeroes.
    unsafe {
        libc::sigaction(libc::SIGHUP, std::ptr::null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}
