//! An instance's folder and the state that ctl holds for it, once no earlier command is at work there.

use super::folder::Folder;
use super::keeper;
use super::record::Record;
use super::state::{ATTACHMENT, State};
use crate::engine::Context;
use crate::sdk::Result;
use crate::sdk::files::FileLock;

pub struct Site {
    pub record: Record,
    pub folder: Folder,
    /// With a backend of the user's, only a state that the backend would not take.
    pub held: Option<State>,
    _lock: FileLock,
}

impl Site {
    pub async fn enter(context: &Context, record: Record) -> Result<Site> {
        let (folder, attachments) = (Folder::of(context, &record).await?, context.attachments());
        let lock = context.lock_file(&folder.lock_file(), "another ctl that is running this module").await?;
        let is_free = || async {
            let is_free_here = FileLock::try_take(&folder.keeper_lock_file())?.is_some();
            Ok((is_free_here && !attachments.is_locked().await).then_some(()))
        };
        context.wait_for("the Terraform that an earlier run started to finish", is_free).await?;
        let mut site = Site { record, folder, held: None, _lock: lock };
        site.read_held(context).await?;
        Ok(site)
    }

    pub async fn read_held(&mut self, context: &Context) -> Result<()> {
        let attachments = context.attachments();
        self.held = State::parse(&attachments.get(ATTACHMENT)?.unwrap_or_default())?;
        if let Some(rescued) = keeper::rescued(&attachments, &self.folder)? {
            if !context.is_preview() {
                keeper::take_rescued(&attachments, &self.folder, &rescued).await?;
            }
            if rescued.follows(self.held.as_ref()) {
                self.held = Some(rescued);
            }
        }
        self.held.iter().for_each(|state| state.teach(context.mask()));
        Ok(())
    }

    pub async fn hold(&mut self, context: &Context, state: Option<State>) -> Result<()> {
        context.attachments().set(ATTACHMENT, state.as_ref().map(|state| &*state.bytes)).await?;
        self.held = state;
        Ok(())
    }
}
