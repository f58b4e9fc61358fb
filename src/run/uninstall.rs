//! `uninstall`: removes what a deployment made, from its stored copy, and then forgets it.

use std::collections::HashSet;

use super::drive::Ending;
use super::plan::apply;
use super::{Error, Result, Runner, workflows};
use crate::blueprint::{self, Arguments, Report, Role, quoted};
use crate::engine::{Level, OpenDeployment};
use crate::state::{DeploymentId, DeploymentState};
use crate::topology::Values;
use crate::workflow::Verb;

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
        let run = self.prepare(deployment.clone(), "uninstall", parameters);
        run.begin(Some(DeploymentState::Uninstalling), false).await?;

        let everything = deployment.with_snapshot(|snapshot| snapshot.records.keys().cloned().collect());
        let tolerance = workflows::tolerance(request.ignore_failure);
        let mut summary = apply::tear_down(&run.session, &everything, &HashSet::new(), tolerance).await?;
        let snapshot = deployment.snapshot();
        let left: Vec<_> = snapshot.records.values().filter(|record| record.state.exists()).collect();
        summary.done.retain(|id, verb| !snapshot.exists(id) && *verb != Verb::KEEP);
        let outcome = run.outcome(&summary);
        let ending = match (&outcome, left.as_slice()) {
            (Err(_), _) => Ending::Keep,
            (Ok(()), []) => Ending::Forget,
            (Ok(()), _) => {
                let names = left.iter().map(|record| run.session.source_of(&record.instance, None).name().to_string());
                run.session.say(
                    Level::Warning,
                    format!(
                        "left over: {}; `ctl status` has the details, and `ctl uninstall --forget` drops the record",
                        quoted(names)
                    ),
                );
                Ending::LeftOver
            }
        };
        run.finish(&summary, outcome, ending).await
    }

    /// Drops the record and touches nothing. Needs no key.
    pub async fn forget(&self, id: &DeploymentId) -> Result<()> {
        let store = &self.environment.store;
        let _lock = self.lock(id, "uninstall").await?;
        if store.summaries()?.iter().all(|summary| summary.id != *id) {
            return Err(self.unknown(id));
        }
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
