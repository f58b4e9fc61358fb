//! The streams of a command that runs in a pod or on a host while somebody is attached to it.

use tokio::sync::mpsc::Receiver;

use crate::engine::Level;

/// In characters.
#[derive(Clone, Copy)]
pub(crate) struct Size {
    pub columns: u16,
    pub rows: u16,
}

pub(crate) enum Input {
    Bytes(Vec<u8>),
    Resize(Size),
}

pub(crate) struct Console<'a> {
    /// The command's input ends when this closes.
    pub input: Receiver<Input>,
    /// `Some` gives the command a terminal.
    pub terminal: Option<Size>,
    /// The level is `Stdout` or `Stderr`. `false` means that nobody reads any more.
    pub output: &'a mut (dyn FnMut(Level, &[u8]) -> bool + Send),
}

/// The status of a command that was ended because nobody read its output, as by SIGPIPE.
pub(crate) const UNREAD: u8 = 141;
