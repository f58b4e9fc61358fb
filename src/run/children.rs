//! Lets back ends read and run other deployments.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use async_trait::async_trait;

use super::{Error, Install, Origin, RunWorkflow, Runner, Uninstall};
use crate::engine::{ChildInstall, Deployments, Failure, FieldDiff, Outcome, Preview, Published, View};
use crate::state::{DeploymentId, Summary};
use crate::topology::Values;
use crate::workflow::converge::Change;

fn failure(id: &DeploymentId) -> impl Fn(Error) -> Failure {
    move |error| match error {
        Error::Interrupted => Failure::Interrupted,
        Error::State(busy @ crate::state::Error::Locked { .. }) => Failure::Transient(busy.to_string()),
        other => Failure::Fatal(format!("deployment `{id}`: {other}")),
    }
}

fn request(child: ChildInstall) -> super::Result<Install> {
    let mut origin = child.blueprint.map(|path| Origin::find(&path, child.main_file.as_deref())).transpose()?;
    if let Some((origin, shown)) = origin.as_mut().zip(child.origin) {
        origin.pack(shown);
    }
    let (drops_stored_inputs, inputs) = (child.inputs.is_some(), (&child.inputs.unwrap_or_default()).into());
    Ok(Install { origin, inputs, drops_stored_inputs, labels: child.labels, ..Install::again(child.id) })
}

#[async_trait]
impl Deployments for Runner {
    fn summaries(&self) -> Outcome<Vec<Summary>> {
        Ok(self.environment.store.summaries()?)
    }

    fn consumers(&self, id: &DeploymentId) -> Outcome<BTreeSet<DeploymentId>> {
        Ok(self.environment.store.consumers(id)?)
    }

    fn values(&self, id: &DeploymentId) -> Outcome<Option<Published>> {
        let Some(live) = self.find(id).map_err(failure(id))? else { return Ok(None) };
        let (view, revision) = (View::of(&live), live.newest().1);
        let blueprint = &revision.topology.blueprint;
        let instances = live.model().records.into_values().collect();
        Ok(Some(Published {
            outputs: view.values(&blueprint.outputs),
            capabilities: view.values(&blueprint.capabilities),
            instances,
        }))
    }

    fn registered(&self, blueprint_id: &str) -> Outcome<Option<PathBuf>> {
        Ok(self.environment.store.blueprints()?.remove(blueprint_id))
    }

    async fn register(&self, blueprint_id: &str, path: Option<&Path>) -> Outcome<()> {
        self.environment.store.name_blueprint(blueprint_id, path)?;
        Ok(self.environment.store.flush().await?)
    }

    async fn install(&self, child: ChildInstall) -> Outcome<()> {
        let (id, mut runner) = (child.id.clone(), self.clone());
        runner.environment.settings.has_consent |= child.has_consent;
        Runner::install(&runner, request(child).map_err(failure(&id))?).await.map(drop).map_err(failure(&id))
    }

    async fn preview(&self, child: ChildInstall) -> Outcome<Preview> {
        let id = child.id.clone();
        let plan = self.plan(request(child).map_err(failure(&id))?).await.map_err(failure(&id))?;
        let mut preview =
            Preview { summary: format!("deployment {id}"), resources: vec![id.identity()], ..Preview::default() };
        for planned in plan.changes() {
            let node = &planned.definition.instance.node;
            preview.diffs.push(FieldDiff {
                path: node.to_string(),
                old: None,
                new: Some(format!("to be {}", planned.action().verb().done).into()),
            });
            preview.diffs.extend(
                planned.diffs.iter().map(|diff| FieldDiff { path: format!("{node}.{}", diff.path), ..diff.clone() }),
            );
            preview
                .destroys
                .extend(planned.destroys.iter().map(|lost| format!("{lost} of `{node}` in deployment `{id}`")));
        }
        if !preview.diffs.is_empty() || plan.has_new_values {
            preview.change = Change::InPlace;
        }
        Ok(preview)
    }

    async fn uninstall(&self, id: &DeploymentId, ignore_failure: bool) -> Outcome<()> {
        if Deployments::summaries(self)?.iter().all(|summary| summary.id != *id) {
            return Ok(());
        }
        let request =
            Uninstall { id: id.clone(), inputs: Default::default(), report: Default::default(), ignore_failure };
        Runner::uninstall(self, request).await.map_err(failure(id))
    }

    async fn run_workflow(&self, id: &DeploymentId, workflow: &str, parameters: Values) -> Outcome<bool> {
        let request = RunWorkflow {
            name: workflow.into(),
            parameters: (&parameters).into(),
            allow_custom: true,
            ..RunWorkflow::default()
        };
        Runner::run_workflow(self, id, request).await.map_err(failure(id))
    }
}
