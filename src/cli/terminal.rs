//! Attaches this process's streams to a command that runs elsewhere.

use std::io::{IsTerminal, Read, Write};

use rustix::termios::{OptionalActions, Termios, tcgetattr, tcgetwinsize, tcsetattr};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc::{Sender, channel};

use crate::engine::Level;
use crate::run::{Error, Result};
use crate::sdk::console::{Console, Input, Size};

/// While it lives, each key goes to the command as it is typed, Ctrl-C too.
struct RawMode(Termios);

impl RawMode {
    fn begin() -> std::io::Result<RawMode> {
        let usual = tcgetattr(std::io::stdin())?;
        let mut raw = usual.clone();
        raw.make_raw();
        tcsetattr(std::io::stdin(), OptionalActions::Now, &raw)?;
        Ok(RawMode(usual))
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        // A terminal that has gone needs no mending.
        tcsetattr(std::io::stdin(), OptionalActions::Now, &self.0).ok();
    }
}

/// `None` unless both stdin and stdout are a terminal.
fn size() -> Option<Size> {
    let size = tcgetwinsize(std::io::stdout()).ok().filter(|_| std::io::stdin().is_terminal())?;
    Some(Size { columns: size.ws_col, rows: size.ws_row })
}

/// It blocks, so it needs a thread of its own.
fn pass_stdin(sender: &Sender<Input>) {
    let mut buffer = vec![0; 32 << 10];
    while let Ok(count @ 1..) = std::io::stdin().read(&mut buffer) {
        if sender.blocking_send(Input::Bytes(buffer[..count].into())).is_err() {
            return;
        }
    }
}

/// The bytes are the user's own command's, which may be an archive, so they are not masked.
fn write(level: Level, bytes: &[u8]) -> bool {
    let all = |stream: &mut dyn Write| stream.write_all(bytes).and_then(|()| stream.flush()).is_ok();
    if level == Level::Stderr { all(&mut std::io::stderr()) } else { all(&mut std::io::stdout()) }
}

/// For a command that needs no terminal, and whose run hears the signals. Gives its status.
pub async fn pass_through(command: impl AsyncFnOnce(Console<'_>) -> crate::sdk::Result<u8>) -> crate::sdk::Result<u8> {
    let (sender, input) = channel(4);
    std::thread::spawn(move || pass_stdin(&sender));
    command(Console { input, terminal: None, output: &mut write }).await
}

/// Gives the command's status.
pub async fn attach(command: impl AsyncFnOnce(Console<'_>) -> crate::sdk::Result<u8>) -> Result<u8> {
    let unfit = |error: std::io::Error| Error::Failed(format!("cannot attach to the terminal: {error}"));
    let listen = |kind| signal(kind).map_err(unfit);
    let (mut resized, mut interrupt, mut terminate) =
        (listen(SignalKind::window_change())?, listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    let (terminal, (sender, input)) = (size(), channel(4));
    let _raw = terminal.map(|_| RawMode::begin()).transpose().map_err(unfit)?;
    // A weak sender lets the command's input end when stdin does.
    let resizes = sender.downgrade();
    std::thread::spawn(move || pass_stdin(&sender));
    let follow_size = async {
        while resized.recv().await.is_some() {
            if let Some((sender, size)) = resizes.upgrade().zip(size()) {
                sender.send(Input::Resize(size)).await.ok();
            }
        }
        std::future::pending().await
    };
    let output = &mut write;
    tokio::select! {
        status = command(Console { input, terminal, output }) => Ok(status?),
        _ = interrupt.recv() => Err(Error::Interrupted),
        _ = terminate.recv() => Err(Error::Interrupted),
        never = follow_size => never,
    }
}
