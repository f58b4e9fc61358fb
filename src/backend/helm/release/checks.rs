//! `check_status` and `check_drift`.

use serde_json::{Value, json};

use super::apply::Wanted;
use super::manifest::Object;
use super::record::Record;
use super::status::Phase;
use super::{Config, Release};
use crate::client::kubernetes::{Readiness, readiness};
use crate::engine::{Context, Level, Result};
use crate::topology::Values;
use crate::workflow::operation;

/// Fails unless the release is deployed. Gives what is wrong with its objects, if anything is.
pub async fn check_status(context: &Context) -> Result<Value> {
    let config = Config::of(context)?;
    let release = Release::installed(context, &config).await?;
    let is_installing = operation::is_run_by_install(context.operation());
    if context.workflow == "heal" && !is_installing && !config.is_external {
        // A failure here would have the release uninstalled, with its data, where an upgrade may do.
        let (record, status) = (Record::of(context.this()).unwrap_or_default(), release.status().await?);
        if !release.drift(&record, status.as_ref()).await?.diffs.is_empty() {
            context.without_slot(context.execute(context.this(), operation::START, Values::new())).await?;
        }
    }
    let status = release.deployed().await?;
    let objects = release.objects(status.documents()).await?;
    release.store_status(&status, &objects)?;
    let problems: Vec<_> =
        objects.iter().filter(|_| !is_installing).filter_map(|object| release.problem(object)).collect();
    problems.iter().for_each(|problem| context.log(Level::Warning, problem));
    Ok(if problems.is_empty() { Value::Null } else { json!(problems) })
}

/// Names what differs, and gives no values, which may be secret.
pub async fn check_drift(context: &Context) -> Result<Value> {
    let config = Config::of(context)?;
    let release = Release::installed(context, &config).await?;
    let (record, status) = (Record::of(context.this()).unwrap_or_default(), release.status().await?);
    let mut found: Vec<_> = match &status {
        None => vec![format!("{} is missing", release.place)],
        Some(status) if status.phase != Phase::Deployed => vec![format!("{} is {}", release.place, status.word())],
        _ => release.drift(&record, status.as_ref()).await?.diffs.into_iter().map(|diff| diff.path).collect(),
    };
    if record.applied.is_some() && record.applied != Some(Wanted::read(&release, &config).await?.digest) {
        found.push("the chart or its values are not those of the blueprint".into());
    }
    Ok(if found.is_empty() { Value::Null } else { json!(found) })
}

impl Release {
    fn problem(&self, object: &Object) -> Option<String> {
        let (label, kind) = (self.label(&object.document), object.document.kind());
        match object.live.as_deref().map(readiness) {
            None if kind != "Job" => Some(format!("{label} is missing")),
            Some(Readiness::Waiting(why) | Readiness::Failed(why)) => Some(format!("{label} is not ready: {why}")),
            Some(Readiness::Unaddressed(why)) if kind == "Service" => Some(format!("{label} is not ready: {why}")),
            _ => None,
        }
    }
}
