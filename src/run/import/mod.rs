//! Takes over a deployment that Cloudify installed: records it as it stands, and runs nothing.

mod place;
mod secrets;
mod source;

use std::path::Path;
use std::sync::Arc;

use indexmap::IndexSet;
pub use secrets::{ExportedSecret, Passphrase};
pub use source::Installed;

use super::plan::preflight::Preflight;
use super::stage::describe;
use super::{Error, Install, Result, Runner, revision};
use crate::blueprint::{Arguments, Implementation, NodeId};
use crate::engine::baseline::{self, Placeholder};
use crate::engine::{Context, Mode, OpenDeployment, Purpose, Session};
use crate::state::{Applied, DeploymentState, InstanceRecord, InstanceState, StepBaseline};
use crate::topology::Values;
use crate::workflow::operation::{self, *};
use crate::workflow::{Call, InstanceSpec, install};

/// What an import recorded.
pub struct Imported {
    pub instances: usize,
    /// The nodes that `install` still has work to do on.
    pub unfinished: IndexSet<NodeId>,
    /// The blueprint has inputs, and neither Cloudify's files nor the user gave any.
    pub lacks_inputs: bool,
}

impl Runner {
    /// The inputs and labels of `request` beat Cloudify's.
    pub(crate) async fn import(&self, request: Install, installed: Installed) -> Result<Imported> {
        let (id, store) = (&request.id, &self.environment.store);
        let origin = request.origin.ok_or_else(|| Error::refused("name the blueprint that Cloudify installed"))?;
        let _lock = self.lock(id, "state import").await?;
        if store.summaries()?.iter().any(|summary| summary.id == *id) {
            return Err(Error::refused(format!("there is a deployment `{id}` already; give another name with `-d`")));
        }
        let deployment = Arc::new(OpenDeployment::blank(store, &self.environment.mask, id));
        let mut inputs = Arguments::from(&installed.inputs);
        inputs.extend(request.inputs);
        self.environment.mask.learn_fields(&inputs.to_values());
        let mut loaded =
            self.loader.load(&origin, Some(inputs.clone()), request.report, Some(deployment.clone())).await?;
        self.assign_to_plugins(&deployment, &mut loaded.topology)?;
        let lacks_inputs = inputs.values.is_empty() && !loaded.topology.inputs.is_empty();

        let (instances, scaled) = place::place(&loaded.topology, &installed)?;
        let revision =
            Arc::new(revision::take(&deployment, &origin, loaded.topology, &loaded.read, &mut loaded.report)?);
        self.user.warn(&loaded.report);
        deployment.stage(revision.id(), revision.clone(), instances);
        for found in &installed.instances {
            deployment.update(&found.id, |record| {
                record.state = found.state;
                record.runtime_properties = found.runtime_properties.clone().unwrap_or_default();
                if found.state.exists() {
                    record.notes.insert(InstanceRecord::IMPORTED.into(), true.into());
                }
            })?;
        }
        let snapshot = deployment.snapshot();
        let unfinished = snapshot.records.values().filter(|record| record.state != InstanceState::Started);
        let unfinished: IndexSet<_> = unfinished.map(|record| record.instance.node.clone()).collect();
        deployment.update_deployment(|stored| {
            stored.inputs = inputs;
            stored.scaled = scaled;
            stored.given_labels = installed.labels.into_iter().chain(request.labels).collect();
            let summary = &mut stored.summary;
            summary.blueprint = origin.path;
            summary.installed_in = request.directory;
            summary.is_imported = true;
            summary.state = if unfinished.is_empty() { DeploymentState::Installed } else { DeploymentState::Partial };
            describe(stored, &revision.topology, true);
        })?;

        let session = self.prepare(Purpose::Import, deployment.clone(), "import", Values::new()).session;
        let definitions: Vec<_> = snapshot.records.values().map(|record| snapshot.definition(record)).collect();
        Preflight::of_install(&session, definitions.iter().collect()).await?;
        let existing: Vec<_> =
            snapshot.records.values().zip(&definitions).filter(|(one, _)| one.state.exists()).collect();
        let recorded = async {
            let refusal = |record: &InstanceRecord, why| Error::refused(format!("`{}`: {why}", record.instance.node));
            for (record, definition) in &existing {
                adopt(&session, definition, record.state, &installed.folder)
                    .await
                    .map_err(|why| refusal(record, why))?;
            }
            for (record, definition) in &existing {
                let applied =
                    baseline_of(&session, definition, record.state).await.map_err(|why| refusal(record, why))?;
                deployment.update(definition.id(), |record| record.applied = applied)?;
            }
            Ok(())
        };
        // A back end may have stored something for an earlier instance.
        recorded.await.inspect_err(|_: &Error| store.forget_deployment(id))?;
        deployment.begin_writing(true)?;
        store.flush().await?;
        Ok(Imported { instances: installed.instances.len(), unfinished, lacks_inputs })
    }
}

/// Whether Cloudify has finished an install step of an instance in that state.
fn has_run(state: InstanceState, name: &str) -> bool {
    const ORDER: [&str; 6] = [VALIDATE_CREATE, PRECREATE, CREATE, PRECONFIGURE, CONFIGURE, POSTCONFIGURE];
    let last = match state {
        InstanceState::Uninitialized | InstanceState::Initializing | InstanceState::Deleted => return false,
        InstanceState::Creating => PRECREATE,
        InstanceState::Created => CREATE,
        InstanceState::Configuring => PRECONFIGURE,
        InstanceState::Configured => CONFIGURE,
        InstanceState::Starting => POSTCONFIGURE,
        InstanceState::Started => return true,
        InstanceState::Stopping | InstanceState::Stopped | InstanceState::Deleting => return !STARTING.contains(&name),
    };
    ORDER.into_iter().rev().skip_while(|later| *later != last).any(|done| done == name)
}

/// Lets the back ends take over what they keep of an instance.
async fn adopt(
    session: &Session,
    definition: &InstanceSpec,
    state: InstanceState,
    folder: &Path,
) -> Result<(), String> {
    for call in install::calls(definition) {
        // The baseline reports inputs that cannot be evaluated.
        let context = Context::new(session, &call, Mode::Preview(Arc::default())).ok();
        if let Some((resolved, context)) =
            session.environment.backends.operation(&call.operation.implementation).zip(context)
        {
            let adopted = resolved.handler.adopt(&context, folder, has_run(state, &call.key.operation));
            adopted.await.map_err(|error| error.to_string())?;
        }
    }
    Ok(())
}

/// Takes the blueprint as it is now for what was applied. A value that cannot be read would count as a
/// change once it can, and have the instance replaced, so it is an error here.
async fn baseline_of(session: &Session, definition: &InstanceSpec, state: InstanceState) -> Result<Applied, String> {
    let mut applied = Applied { properties: baseline::of_properties(session, definition, None), ..Applied::default() };
    for call in install::calls(definition).into_iter().filter(|call| has_run(state, &call.key.operation)) {
        applied.steps.insert(call.key.clone(), step_baseline(session, &call).await?);
    }
    let values = applied.properties.values().chain(applied.steps.values().flat_map(|step| step.inputs.values()));
    let error = values.flat_map(Placeholder::within).find_map(|placeholder| match placeholder {
        Placeholder::Unevaluable(reason) => Some(reason.to_string()),
        _ => None,
    });
    error.map_or(Ok(applied), Err)
}

/// Of the files that a step read, only its script can be known without running it.
async fn step_baseline(session: &Session, call: &Call) -> Result<StepBaseline, String> {
    let mut step = baseline::of_step(session, call, Default::default(), None);
    let script = baseline::script(session, call, step.inputs.clone());
    step.files.extend(script.map(|script| (script.path, "".into())));
    step.files = baseline::current_files(session, call, Some(&step)).await;
    match &call.operation.implementation {
        Implementation::Script(path) if !step.files.contains_key(path) => {
            Err(format!("cannot read `{path}`, the script of {}", operation::short(&call.key.operation)))
        }
        _ => Ok(step),
    }
}
