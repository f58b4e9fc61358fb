//! A command of the user's own that may change a deployment. It is a run, so it has the lock and is in the history.

use std::sync::Arc;

use super::drive::Ending;
use super::{Result, Runner, User};
use crate::blueprint::Report;
use crate::engine::{Event, EventKind, Purpose, RunSummary, Session, Sink, lock};
use crate::state::DeploymentId;
use crate::topology::Values;

/// Leaves the streams to the command, but for what ctl waits for or warns of.
struct Discreet(Arc<dyn User>);

impl Sink for Discreet {
    fn emit(&self, event: &Event) {
        match &event.what {
            EventKind::Log { .. } => self.0.emit(event),
            EventKind::Progress { message } if message.starts_with("waiting") => {
                let what = EventKind::Log { level: crate::state::Level::Info, message: message.clone() };
                self.0.emit(&Event { what, ..event.clone() });
            }
            _ => {}
        }
    }
}

impl User for Discreet {
    fn warn(&self, report: &Report) {
        self.0.warn(report);
    }

    fn confirm(&self, question: &str) -> Option<bool> {
        self.0.confirm(question)
    }
}

impl Runner {
    /// `prepare` may still refuse, with nothing changed.
    pub(crate) async fn run_own_command<P, T>(
        &self,
        id: &DeploymentId,
        name: &str,
        prepare: impl FnOnce(&Session) -> Result<P>,
        work: impl AsyncFnOnce(&Session, P) -> Result<T>,
    ) -> Result<T> {
        let _lock = self.lock(id, name).await?;
        let deployment = self.require(id)?;
        let runner = Runner { user: Arc::new(Discreet(self.user.clone())), ..self.clone() };
        let run = runner.prepare(Purpose::Workflow, deployment, name, Values::new());
        let prepared = prepare(&run.session)?;
        self.require_confirmation(id, &format!("`ctl {name}` can change or destroy anything")).await?;
        lock(&run.story).is_change = true;
        run.begin(None, false).await?;
        match work(&run.session, prepared).await {
            Ok(outcome) => run.finish(Ok(RunSummary::default()), Ending::Keep).await.map(|()| outcome),
            Err(error) => {
                let message = error.to_string();
                Err(run.finish(Err(error), Ending::Keep).await.err().unwrap_or(super::Error::Failed(message)))
            }
        }
    }
}
