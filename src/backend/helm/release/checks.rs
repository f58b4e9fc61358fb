//! `check_status` and `check_drift`.

use async_trait::async_trait;
use serde_json::{Value, json};

use super::apply::Wanted;
use super::manifest::Object;
use super::state::ReleaseState;
use super::status::Phase;
use super::{Config, Release, Setup};
use crate::client::kubernetes::{Readiness, readiness};
use crate::engine::{Context, Handler, Level, Reconciler};
use crate::sdk::{Error, NoVerdict, Result};
use crate::topology::Values;
use crate::workflow::operation;

/// Fails unless the release is deployed, and its objects are there and ready.
pub struct CheckStatus(pub Setup);

#[async_trait]
impl Handler for CheckStatus {
    async fn run(&self, context: &Context) -> Result<Value> {
        let config = Config::of(context, self.0)?;
        let release = Release::installed(context, &config).await?;
        let is_installing = operation::is_run_by_install(context.operation());
        if context.workflow == "heal" && !is_installing && !config.is_external {
            // A failure here would have the release uninstalled, with its data, where an upgrade may do.
            let state = ReleaseState::of(context)?.unwrap_or_default();
            let status = release.status().await?;
            if !release.drift(&state, status.as_ref()).await?.diffs.is_empty() {
                context.without_slot(context.execute(context.this(), operation::START, Values::new())).await?;
            }
        }
        let status = release.deployed().await?;
        let objects = release.objects(status.documents()).await?;
        release.store_status(&status, &objects)?;
        if is_installing {
            return Ok(Value::Null);
        }
        let problems: Vec<_> = objects.iter().filter_map(|object| release.problem(object)).collect();
        if problems.is_empty() { Ok(Value::Null) } else { Err(Error::failed(problems.join("; "))) }
    }

    fn reconciler(&self) -> Option<&dyn Reconciler> {
        Some(&NoVerdict)
    }
}

/// Names what differs, and gives no values, which may be secret.
pub struct CheckDrift(pub Setup);

#[async_trait]
impl Handler for CheckDrift {
    async fn run(&self, context: &Context) -> Result<Value> {
        let config = Config::of(context, self.0)?;
        let release = Release::installed(context, &config).await?;
        let state = ReleaseState::of(context)?.unwrap_or_default();
        let status = release.status().await?;
        let mut found: Vec<_> = match &status {
            None => vec![format!("{} is missing", release.place)],
            Some(status) if status.phase != Phase::Deployed => vec![format!("{} is {}", release.place, status.word())],
            _ => release.drift(&state, status.as_ref()).await?.diffs.into_iter().map(|diff| diff.path).collect(),
        };
        if state.applied.is_some() && !Wanted::read(&release, &config).await?.is(&state) {
            found.push("the chart or its values are not those of the blueprint".into());
        }
        Ok(if found.is_empty() { Value::Null } else { json!(found) })
    }
}

impl Release {
    fn problem(&self, object: &Object) -> Option<String> {
        let (label, kind) = (self.label(&object.document), object.document.kind());
        match object.live.as_deref().map(readiness) {
            None if kind != "Job" => Some(format!("{label} is missing")),
            Some(Readiness::Waiting(why) | Readiness::Failed(why)) => Some(format!("{label} is not ready: {why}")),
            // A local cluster never gives an address, and the pods may be serving all the same.
            Some(Readiness::Unaddressed(why)) if kind == "Service" => {
                self.context().log(Level::Warning, format!("{label} is not ready: {why}"));
                None
            }
            _ => None,
        }
    }
}
