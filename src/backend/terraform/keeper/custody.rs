//! Gets what Terraform has done into the store, and outlasts the store's failure.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::mpsc::UnboundedReceiver;

use super::Journal;
use crate::backend::terraform::folder::Folder;
use crate::backend::terraform::messages::Message;
use crate::backend::terraform::state::{ATTACHMENT, State};
use crate::backend::terraform::state_server::Posted;
use crate::sdk::files::{self, FileLock, cannot};
use crate::sdk::wait::{Backoff, Interval};
use crate::sdk::{Error, Result};
use crate::state::{Attachments, ResourceGuard, Ticket};

/// How long the keeper goes on trying a store that has failed, once Terraform has ended.
const PATIENCE: Duration = Duration::from_secs(60 * 60);
const PAUSES: Interval = Interval::millis(5, 1000);

/// The keeper's hold on one instance.
pub struct Custody {
    ticket: Ticket,
    folder: Folder,
    pub attachments: Attachments,
    /// `None` while the store is lost.
    guard: Option<ResourceGuard>,
    _on_this_machine: FileLock,
    /// A state that the store does not have yet.
    unsaved: Option<Arc<[u8]>>,
    /// `None` leaves the stored one alone.
    journal: Option<Journal>,
    has_journal_ended: bool,
}

impl Custody {
    /// The only other takers are runs that look whether the locks are free.
    pub async fn take(ticket: Ticket, folder: Folder, journal: Option<Journal>) -> Result<Custody> {
        let (attachments, mut pauses) = (ticket.open()?, Backoff::new(PAUSES));
        loop {
            if let Some(on_this_machine) = FileLock::try_take(&folder.keeper_lock_file())?
                && let guard @ Some(_) = attachments.try_lock().await?
            {
                let (_on_this_machine, unsaved) = (on_this_machine, None);
                return Ok(Custody {
                    ticket,
                    folder,
                    attachments,
                    guard,
                    _on_this_machine,
                    unsaved,
                    journal,
                    has_journal_ended: false,
                });
            }
            pauses.pause().await;
        }
    }

    pub async fn save_journal(&self) -> Result<()> {
        match &self.journal {
            Some(journal) => Journal::save(Some(journal).filter(|_| !self.has_journal_ended), &self.attachments).await,
            None => Ok(()),
        }
    }

    /// Ends when Terraform has no more to say.
    pub async fn follow(
        mut self,
        mut posts: UnboundedReceiver<Posted>,
        mut messages: UnboundedReceiver<Message>,
    ) -> Custody {
        let mut pauses = Backoff::new(PAUSES);
        loop {
            tokio::select! {
                Some(Posted { state, saved }) = posts.recv() => {
                    saved.send(self.save_state(state).await.is_ok()).ok();
                }
                message = messages.recv() => {
                    let Some(first) = message else { return self };
                    let waiting = std::iter::once(first).chain(std::iter::from_fn(|| messages.try_recv().ok()));
                    let has_news = self.journal.as_mut().is_some_and(|journal| waiting.fold(false, |any, one| journal.note(one) | any));
                    if has_news && self.guard.is_some() && self.save_journal().await.is_err() {
                        self.guard = None;
                    }
                }
                () = self.attachments.failure(), if self.guard.is_some() => self.guard = None,
                () = pauses.pause(), if self.guard.is_none() => drop(self.reconnect().await),
            }
        }
    }

    /// It is durable when this succeeds: in the store, or else in a sealed file.
    pub async fn save_state(&mut self, state: Arc<[u8]>) -> Result<()> {
        if self.guard.is_some() && self.attachments.set(ATTACHMENT, Some(&state)).await.is_ok() {
            return Ok(());
        }
        let sealed = self.attachments.seal(ATTACHMENT, &state);
        (self.guard, self.unsaved) = (None, Some(state));
        write_durably(&self.folder.rescue_file(), &sealed?)
    }

    async fn reconnect(&mut self) -> Result<()> {
        self.attachments = self.ticket.open()?;
        let guard = self.attachments.try_lock().await?.ok_or_else(|| Error::fatal("another run has the instance"))?;
        if let Some(state) = self.unsaved.as_deref().map(State::parse).transpose()?.flatten() {
            take_rescued(&self.attachments, &self.folder, &state).await?;
        }
        self.unsaved = None;
        self.save_journal().await?;
        self.guard = Some(guard);
        Ok(())
    }

    /// `is_orderly` if Terraform has handed over its last state, so that the journal has no more use.
    pub async fn close(&mut self, is_orderly: bool) -> Result<()> {
        self.has_journal_ended = is_orderly;
        if self.guard.is_some() && self.save_journal().await.is_ok() {
            return Ok(());
        }
        self.guard = None;
        self.reconnect().await
    }

    /// After `close` has failed. It gives up early if the folder is deleted.
    pub async fn keep_trying(mut self) {
        let (began, mut pauses) = (Instant::now(), Backoff::new(PAUSES));
        while began.elapsed() < PATIENCE && self.folder.root.exists() && self.reconnect().await.is_err() {
            pauses.pause().await;
        }
    }

    /// Gives the store's lock back at once.
    pub async fn release(mut self) {
        self.guard = None;
        self.attachments.is_locked().await;
    }
}

fn write_durably(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write().map_err(cannot("write", path))
}

/// The state that a keeper has left on this machine.
pub fn rescued(attachments: &Attachments, folder: &Folder) -> Result<Option<State>> {
    let path = folder.rescue_file();
    if !path.exists() {
        return Ok(None);
    }
    let sealed = std::fs::read(&path).map_err(cannot("read", &path))?;
    let state = attachments.unseal(ATTACHMENT, &sealed).map_err(|_| {
        Error::fatal(format!("{} holds Terraform's newest state, and is sealed with another key", path.display()))
    })?;
    State::parse(&state)
}

/// Moves it into the store, unless a run elsewhere has gone further since.
pub async fn take_rescued(attachments: &Attachments, folder: &Folder, state: &State) -> Result<()> {
    if state.follows(State::parse(&attachments.get(ATTACHMENT)?.unwrap_or_default())?.as_ref()) {
        attachments.set(ATTACHMENT, Some(&state.bytes)).await?;
    }
    files::remove(&folder.rescue_file())
}
