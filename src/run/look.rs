//! Sessions that only look. They take no lock and store nothing, so they work beside a run.

use std::collections::HashMap;
use std::sync::Arc;

use super::plan::{Entry, Plan, Selection, Use};
use super::{Install, InstallOptions, Result, Runner, User};
use crate::blueprint::Report;
use crate::engine::{Event, OpenDeployment, Purpose, Session, Sink};
use crate::topology::{InstanceId, Values};
use crate::workflow::converge::Change;

/// How the back ends' previews speak of something that is gone.
const ABSENT: [&str; 3] = ["(missing)", "missing", "deleted"];
const IS_MISSING: &str = " is missing";

/// What an instance's back end says of the world.
pub(crate) enum Finding {
    Same,
    /// Each part that is.
    Missing(Vec<String>),
    /// Each field or part that differs.
    Differs(Vec<String>),
    /// Why it could not tell.
    Unknown(String),
}

/// What the back ends say on their way is for whoever installs.
struct Nobody;

impl Sink for Nobody {
    fn emit(&self, _event: &Event) {}
}

impl User for Nobody {
    fn warn(&self, _report: &Report) {}

    fn confirm(&self, _question: &str) -> Option<bool> {
        None
    }
}

impl Runner {
    pub(crate) fn look_at(&self, deployment: Arc<OpenDeployment>) -> Session {
        self.quiet_session(Purpose::Workflow, deployment)
    }

    fn quiet_session(&self, purpose: Purpose, deployment: Arc<OpenDeployment>) -> Session {
        let quiet = Runner { user: Arc::new(Nobody), ..self.clone() };
        quiet.prepare(purpose, deployment, "install", Values::new()).session
    }

    /// The session's deployment, and then those that were installed as its children, however far down.
    pub(crate) fn look_at_family(&self, deployment: Arc<OpenDeployment>) -> Result<Vec<Session>> {
        let mut summaries = self.environment.store.summaries()?;
        summaries.retain(|summary| summary.is_child());
        let (mut family, mut pending) = (Vec::new(), vec![(self.clone(), deployment)]);
        while let Some((mut runner, deployment)) = pending.pop() {
            family.push(runner.look_at(deployment.clone()));
            runner.lineage.push(deployment.id.clone());
            for child in summaries.extract_if(.., |summary| summary.parent().as_ref() == Some(&deployment.id)) {
                pending.extend(self.find(&child.id)?.map(|child| (runner.clone(), child)));
            }
        }
        Ok(family)
    }

    /// The deployment as `request` would have it.
    pub(crate) async fn look_ahead(&self, request: &Install, has_all_inputs: bool) -> Result<Session> {
        let staged = self.stage_with(request, &InstallOptions { has_all_inputs, ..InstallOptions::default() }).await?;
        Ok(self.quiet_session(Purpose::Render, staged.deployment))
    }

    /// An instance has no finding if it does not exist, or if only scripts make it.
    pub(crate) async fn compare_with_world(&self, session: &Session) -> Result<HashMap<InstanceId, Finding>> {
        let plan = Plan::make(session, &Selection::default(), Use::ToApply).await?;
        let existing = plan.entries.into_iter().filter(|(id, _)| session.deployment.exists(id));
        Ok(existing.filter_map(|(id, entry)| Some((id, finding(entry)?))).collect())
    }
}

fn finding(entry: Entry) -> Option<Finding> {
    if let Some(error) = entry.error {
        return Some(Finding::Unknown(error));
    }
    if entry.is_opaque {
        return Some(Finding::Unknown("something that it depends on has changed".into()));
    }
    if entry.differences.previewed? == Change::None {
        return Some(Finding::Same);
    }
    let is_absence =
        |side: &Option<serde_json::Value>| side.as_ref().is_some_and(|side| ABSENT.iter().any(|word| side == word));
    let (missing, others): (Vec<_>, Vec<_>) = entry
        .diffs
        .into_iter()
        .partition(|diff| is_absence(&diff.old) || is_absence(&diff.new) || diff.path.contains(IS_MISSING));
    Some(if missing.is_empty() {
        Finding::Differs(others.into_iter().map(|diff| diff.path).collect())
    } else {
        Finding::Missing(
            missing.iter().filter_map(|diff| diff.path.split(IS_MISSING).next()).map(String::from).collect(),
        )
    })
}
