//! `uninstall`: removes what a deployment made, from its stored copy, and then forgets it.

use std::collections::HashSet;

use super::drive::Ending;
use super::{Error, Result, Runner, converge, workflows};
use crate::blueprint::{self, Arguments, Report, Role, quoted};
use crate::engine::{Level, Live};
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
        let live = self.require(&request.id)?;
        self.refuse_if_used(&live.id)?;
        self.override_inputs(&live, request.inputs, request.report)?;
        let parameters = Values::from_iter([("ignore_failure".into(), request.ignore_failure.into())]);
        let run = self.prepare(live.clone(), "uninstall", parameters);
        run.begin(Some(DeploymentState::Uninstalling), false).await?;

        let everything = live.with_model(|model| model.records.keys().cloned().collect());
        let tolerance = workflows::tolerance(request.ignore_failure);
        let mut tally = converge::tear_down(&run.session, &everything, &HashSet::new(), tolerance).await?;
        let model = live.model();
        let left: Vec<_> = model.records.values().filter(|record| record.state.exists()).collect();
        tally.done.retain(|id, verb| !model.exists(id) && *verb != Verb::KEEP);
        let outcome = run.outcome(&tally);
        let ending = match (&outcome, left.as_slice()) {
            (Err(_), _) => Ending::Keep,
            (Ok(()), []) => Ending::Forget,
            (Ok(()), _) => {
                let names = left.iter().map(|record| run.session.who(&record.instance, None).name().to_string());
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
        run.finish(&tally, outcome, ending).await
    }

    /// Drops the record and touches nothing. Needs no key.
    pub async fn forget(&self, id: &DeploymentId) -> Result<()> {
        let store = &self.environment.store;
        let _lock = self.lock(id, "uninstall").await?;
        if store.summaries()?.iter().all(|summary| summary.id != *id) {
            return Err(self.unknown(id));
        }
        if let Ok(Some(live)) = self.find(id) {
            live.clean_scratch(true);
        }
        store.forget_deployment(id);
        Ok(store.flush().await?)
    }

    /// Inputs that are given to a workflow beat those of every revision, until the next install.
    pub(super) fn override_inputs(&self, live: &Live, inputs: Arguments, mut report: Report) -> Result<()> {
        self.environment.mask.learn_fields(&inputs.to_values());
        let revision = live.newest().1;
        let blueprint = &revision.topology.blueprint;
        let mut schema = blueprint.inputs.clone();
        schema.values_mut().for_each(|declared| declared.required = false);
        let mut bound = blueprint::bind(&schema, &blueprint.data_types, &inputs, Role::Input, &mut report);
        if report.has_errors() {
            return Err(Error::Blueprint(report.into()));
        }
        bound.retain(|name, _| inputs.values.contains_key(name));
        Ok(live.update_deployment(|deployment| {
            deployment.overrides.extend(bound);
            deployment.inputs.extend(inputs);
        })?)
    }
}
