//! `uninstall`: removes what a deployment made, from its stored copy, and then forgets it.

use std::collections::HashSet;

use super::drive::{Ending, Run};
use super::plan::teardown::tear_down;
use super::{Error, Result, Runner, workflows};
use crate::blueprint::{self, Arguments, Report, Role, quoted};
use crate::engine::{Level, OpenDeployment, Purpose, RunSummary};
use crate::state::DeploymentId;
use crate::topology::{InstanceId, Values};
use crate::workflow::Verb;

/// A request to uninstall a deployment.
pub struct Uninstall {
    pub id: DeploymentId,
    pub inputs: Arguments,
    /// Holds the files that `inputs` were read from.
    pub report: Report,
    pub ignore_failure: bool,
}

impl Runner {
    pub async fn uninstall(&self, request: Uninstall) -> Result<()> {
        let _lock = self.lock(&request.id, "uninstall").await?;
        let deployment = self.require(&request.id)?;
        self.refuse_if_used(&deployment.id)?;
        self.override_inputs(&deployment, request.inputs, request.report)?;
        let parameters = Values::from_iter([("ignore_failure".into(), request.ignore_failure.into())]);
        let run = self.prepare(Purpose::Workflow, deployment.clone(), "uninstall", parameters);
        let everything = deployment.with_snapshot(|snapshot| snapshot.records.keys().cloned().collect());
        run.require_confirmation("this uninstalls it").await?;
        run.get_consent_to_remove(&everything).await?;
        let work = async {
            self.begin_removal(&run).await?;
            remove_everything(&run, &everything, request.ignore_failure).await
        };
        let work = work.await;
        let has_succeeded = work.as_ref().is_ok_and(|summary| run.verdict(summary).is_ok());
        let ending = if has_succeeded { report_left_over(&run) } else { Ending::Keep };
        run.finish(work, ending).await
    }

    /// Drops the record and touches nothing. Needs no key.
    pub async fn forget(&self, id: &DeploymentId) -> Result<()> {
        let store = &self.environment.store;
        let _lock = self.lock(id, "uninstall").await?;
        if store.summaries()?.iter().all(|summary| summary.id != *id) {
            return Err(self.unknown(id));
        }
        self.require_confirmation(id, "this drops its record").await?;
        if let Ok(Some(deployment)) = self.find(id) {
            deployment.clean_scratch(true);
        }
        store.forget_deployment(id);
        Ok(store.flush().await?)
    }

    /// Inputs that are given to a workflow beat those of every revision, until the next install.
    pub(super) fn override_inputs(
        &self,
        deployment: &OpenDeployment,
        inputs: Arguments,
        mut report: Report,
    ) -> Result<()> {
        self.environment.mask.learn_fields(&inputs.to_values());
        let revision = deployment.newest().1;
        let blueprint = &revision.topology.blueprint;
        let mut schema = blueprint.inputs.clone();
        schema.values_mut().for_each(|declared| declared.required = false);
        let mut bound = blueprint::bind(&schema, &blueprint.data_types, &inputs, Role::Input, &mut report);
        if report.has_errors() {
            return Err(Error::Blueprint(report.into()));
        }
        bound.retain(|name, _| inputs.values.contains_key(name));
        Ok(deployment.update_deployment(|stored| {
            stored.overrides.extend(bound);
            stored.inputs.extend(inputs);
        })?)
    }
}

async fn remove_everything(run: &Run, everything: &HashSet<InstanceId>, ignore_failure: bool) -> Result<RunSummary> {
    let deployment = &run.session.deployment;
    let mut summary =
        tear_down(&run.session, everything, &HashSet::new(), workflows::tolerance(ignore_failure)).await?;
    summary.done.retain(|id, verb| !deployment.exists(id) && *verb != Verb::KEEP);
    Ok(summary)
}

/// Says what could not be deleted, and tells whether the record must stay for that.
fn report_left_over(run: &Run) -> Ending {
    let snapshot = run.session.deployment.snapshot();
    let left = snapshot.records.values().filter(|record| record.state.exists());
    let names: Vec<_> = left.map(|record| run.session.source_of(&record.instance, None).name().to_string()).collect();
    if names.is_empty() {
        return Ending::Forget;
    }
    let advice = "`ctl status` has the details, and `ctl uninstall --forget` drops the record";
    run.session.say(Level::Warning, format!("left over: {}; {advice}", quoted(names)));
    Ending::LeftOver
}
