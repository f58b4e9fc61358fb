//! `run-workflow`: checks a workflow's parameters and availability, then runs it or hands it to its back end.

use std::collections::HashSet;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::drive::{Ending, Run};
use super::plan::preflight::Preflight;
use super::plan::teardown::tear_down;
use super::plan::{Plan, Selection, Use};
use super::plan::{apply, survey};
use super::restart::{self, Restart};
use super::{Error, Install, Result, Runner, Uninstall, checks, heal, scale};
use crate::blueprint::{self, Activity, Arguments, Report, Role, Workflow, quoted, suggestion};
use crate::engine::{EventKind, Level, OpenDeployment, Purpose, Registry, RunSummary, View, decode, lock};
use crate::state::{DeploymentId, InstanceState};
use crate::topology::python::is_truthy;
use crate::topology::{InstanceId, Values};
use crate::workflow::execute::{Order, Sweep};
use crate::workflow::uninstall::Teardown;
use crate::workflow::{Call, DeploymentSnapshot, Filter, Tolerance, Verb, operation};

const BUILTIN: &str = crate::standard!("plugins.workflows.");
/// Cloudify's later type files do not declare it, so a blueprint may use the name for its own.
pub const UPDATE: &str = "update";

/// A request to run one of a deployment's workflows.
#[derive(Default)]
pub struct RunWorkflow {
    pub name: String,
    pub parameters: Arguments,
    pub allow_custom: bool,
    pub inputs: Arguments,
    /// Holds the files that `parameters` and `inputs` were read from.
    pub report: Report,
}

/// The workflows of Cloudify's own plugin, by their tasks' names.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Builtin {
    Install,
    Uninstall,
    Reinstall,
    Start,
    Stop,
    Restart,
    Pull,
    ExecuteOperation,
    CheckStatus,
    CheckDrift,
    #[serde(rename = "auto_heal_reinstall_node_subgraph")]
    Heal,
    #[serde(rename = "scale_entity")]
    Scale,
    Rollback,
    Update,
}

impl Builtin {
    fn of(workflow: &Workflow) -> Option<Builtin> {
        Builtin::deserialize(Value::from(workflow.implementation.task().strip_prefix(BUILTIN)?)).ok()
    }
}

/// The parameters that several built-in workflows share.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Parameters {
    #[serde(flatten)]
    filter: Filter,
    ignore_failure: bool,
    recursive: bool,
    full_rollback: bool,
    run_by_dependency_order: bool,
    operation: String,
    #[serde(alias = "operation_parms", alias = "start_parms")]
    operation_kwargs: Values,
    stop_parms: Values,
    allow_kwargs_override: Option<bool>,
}

pub(super) fn parameters<T: DeserializeOwned>(run: &Run) -> Result<T> {
    let given = run
        .session
        .parameters
        .iter()
        .filter(|(_, value)| !value.is_null())
        .map(|(name, value)| (name.clone(), value.clone()));
    decode(&format!("the parameters of `{}`", run.session.workflow), &given.collect())
        .map_err(|failure| Error::refused(failure.to_string()))
}

pub(super) fn tolerance(ignore_failure: bool) -> Tolerance {
    if ignore_failure { Tolerance::Ignore } else { Tolerance::Strict }
}

impl Runner {
    /// Tells whether the workflow found drift.
    pub async fn run_workflow(&self, id: &DeploymentId, request: RunWorkflow) -> Result<bool> {
        let held = self.lock(id, &format!("run-workflow {}", request.name)).await?;
        let deployment = self.require(id)?;
        let revision = deployment.newest().1;
        let declared = &revision.topology.blueprint.workflows;
        let workflow = declared.get(&request.name);
        let builtin = match workflow {
            Some(workflow) => Builtin::of(workflow),
            None => (request.name == UPDATE).then_some(Builtin::Update),
        };
        if builtin == Some(Builtin::Update) {
            drop(held);
            self.update(&deployment, request).await?;
            return Ok(false);
        }
        let Some(workflow) = workflow else {
            let help = suggestion(&request.name, declared.keys().map(String::as_str))
                .unwrap_or_else(|| "`ctl run-workflow` lists them".into());
            return Err(Error::refused(format!("there is no workflow `{}`; {help}", request.name)));
        };
        self.override_inputs(&deployment, request.inputs.clone(), request.report.clone())?;
        let purpose = if builtin == Some(Builtin::Install) { Purpose::Install } else { Purpose::Workflow };
        let run =
            self.prepare(purpose, deployment.clone(), &request.name, bind_parameters(&deployment, workflow, &request)?);
        run.session.given_parameters.get_or_init(|| request.parameters.values.keys().map(String::from).collect());

        if let Some(why) = unavailable(workflow, &deployment.snapshot(), &self.environment.backends) {
            return Err(Error::refused(format!("`{}` is not available: {why}", request.name)));
        }
        let work = match builtin {
            Some(builtin) => self.run_builtin(&run, builtin).await,
            None => self.run_plugin_workflow(&run, workflow).await,
        };
        let has_drifted =
            builtin == Some(Builtin::CheckDrift) && work.as_ref().is_ok_and(|done| report_drift(&run, done));
        run.finish(work, Ending::Keep).await?;
        Ok(has_drifted)
    }

    /// An install from the stored copy.
    async fn update(&self, deployment: &OpenDeployment, request: RunWorkflow) -> Result<()> {
        if let Some(name) = request.parameters.values.keys().next() {
            return Err(Error::refused(format!(
                "`{UPDATE}` has no parameter `{name}`; `ctl install` has the options for an update"
            )));
        }
        let exclude = deployment.read(|stored| stored.excluded.clone());
        let again = Install::again(deployment.id.clone());
        self.install(Install { inputs: request.inputs, report: request.report, exclude, ..again }).await?;
        Ok(())
    }

    async fn run_plugin_workflow(&self, run: &Run, workflow: &Workflow) -> Result<RunSummary> {
        let task = workflow.implementation.task();
        let Some(handler) = self.environment.backends.workflow(task) else {
            let name = &run.session.workflow;
            let advice =
                super::bridge::advice(&run.session.deployment.newest().1.topology.blueprint, &workflow.implementation);
            return Err(Error::refused(format!(
                "ctl does not support the workflow `{name}`, which is mapped to `{task}`{advice}"
            )));
        };
        // What it does is not reported step by step.
        lock(&run.story).is_change = true;
        run.begin(None, false).await?;
        handler.run(&run.session, &workflow.implementation).await?;
        Ok(RunSummary::default())
    }

    async fn run_builtin(&self, run: &Run, builtin: Builtin) -> Result<RunSummary> {
        let session = &run.session;
        let given: Parameters = parameters(run)?;
        let snapshot = session.deployment.snapshot();
        let selected = select(run, &snapshot, &given.filter);
        let sweep = |order| Sweep {
            model: &snapshot,
            selected: &selected,
            order: if given.run_by_dependency_order { order } else { Order::Any },
        };
        let inputs = &given.operation_kwargs;
        let graph = match builtin {
            Builtin::Heal => return heal::heal(run, &selected).await,
            Builtin::Scale => return scale::scale(run).await,
            Builtin::Install | Builtin::Update => {
                return install_stored(run, &snapshot, &given.filter, &selected).await;
            }
            Builtin::Uninstall => return self.uninstall_some(run, &given, &selected).await,
            Builtin::Reinstall => {
                run.get_consent_to_remove(&snapshot.with_contents(selected.clone())).await?;
                run.begin(None, false).await?;
                return heal::reinstall(session, selected, tolerance(given.ignore_failure)).await;
            }
            Builtin::Rollback => {
                if given.full_rollback {
                    self.refuse_if_used(&session.deployment.id)?;
                    run.require_confirmation("this uninstalls it").await?;
                    run.get_consent_to_remove(&snapshot.records.keys().cloned().collect()).await?;
                    self.begin_removal(run).await?;
                } else {
                    run.begin(None, false).await?;
                }
                return roll_back(run, selected, given.full_rollback).await;
            }
            Builtin::Restart => {
                let restart = Restart {
                    selected: &selected,
                    is_ordered: given.run_by_dependency_order,
                    stop_inputs: &given.stop_parms,
                    start_inputs: inputs,
                };
                return restart.run(run).await;
            }
            Builtin::Start => restart::without_false_starts(session, sweep(Order::TargetsFirst).start(inputs)),
            Builtin::Stop => {
                restart::warn_of_unstoppable(session, &selected);
                sweep(Order::SourcesFirst).stop(inputs)
            }
            Builtin::Pull => sweep(Order::TargetsFirst).operations(Verb::RUN, &[operation::PULL], inputs),
            Builtin::CheckStatus => {
                let mapped = sweep(Order::TargetsFirst).check_status(Tolerance::Once);
                checks::complete(session, mapped, &selected, operation::CHECK_STATUS, Tolerance::Once)
            }
            Builtin::CheckDrift => {
                let mapped = sweep(Order::TargetsFirst).check_drift(Tolerance::Once);
                checks::complete(session, mapped, &selected, operation::CHECK_DRIFT, Tolerance::Once)
            }
            Builtin::ExecuteOperation => {
                let graph = sweep(Order::TargetsFirst).operations(Verb::RUN, &[&given.operation], inputs);
                if given.allow_kwargs_override != Some(true) {
                    graph.calls().try_for_each(refuse_override)?;
                }
                if graph.calls().next().is_none() {
                    session.say(Level::Warning, format!("no selected node maps `{}`", given.operation));
                }
                graph
            }
        };
        Preflight::of_calls(session, graph.calls())?;
        run.begin(None, false).await?;
        if builtin == Builtin::CheckDrift {
            selected.iter().try_for_each(|id| session.deployment.update(id, |record| record.drift = Value::Null))?;
        }
        if matches!(builtin, Builtin::CheckStatus | Builtin::CheckDrift) {
            return Ok(checks::run(session, graph).await);
        }
        Ok(session.run_graph(graph, None).await)
    }

    /// Unlike the command, the workflow keeps the deployment, so that it can be installed again.
    async fn uninstall_some(
        &self,
        run: &Run,
        given: &Parameters,
        selected: &HashSet<InstanceId>,
    ) -> Result<RunSummary> {
        let (id, is_whole) = (&run.session.deployment.id, given.filter.is_empty());
        if is_whole {
            run.require_confirmation("this uninstalls it").await?;
        }
        let descendants = if given.recursive { self.descendants_in_order(id, is_whole)? } else { vec![] };
        let after = |removed: usize| move |error: Error| if removed > 0 { error.after_changes() } else { error };
        for (removed, id) in descendants.iter().cloned().enumerate() {
            let request = Uninstall {
                id,
                inputs: Arguments::default(),
                report: Report::default(),
                ignore_failure: given.ignore_failure,
            };
            self.uninstall(request).await.map_err(after(removed))?;
        }
        if is_whole {
            // Also after a recursive check, as a deployment may have come to use this one since.
            self.refuse_if_used(id).map_err(after(descendants.len()))?;
        }
        run.get_consent_to_remove(selected).await.map_err(after(descendants.len()))?;
        if is_whole {
            self.begin_removal(run).await?
        } else {
            run.begin(None, false).await?
        }
        Ok(tear_down(&run.session, selected, &HashSet::new(), tolerance(given.ignore_failure)).await?)
    }
}

fn bind_parameters(deployment: &Arc<OpenDeployment>, workflow: &Workflow, request: &RunWorkflow) -> Result<Values> {
    let mut report = request.report.clone();
    let role = Role::Parameter { allow_custom: request.allow_custom };
    let bound = blueprint::bind(
        &workflow.parameters,
        &deployment.newest().1.topology.blueprint.data_types,
        &request.parameters,
        role,
        &mut report,
    );
    if report.has_errors() {
        return Err(Error::Blueprint(report.into()));
    }
    let evaluate = |(name, node): (String, _)| match View::of(deployment).value(&node) {
        Ok(value) => Ok((name, value)),
        Err(error) => Err(Error::refused(format!("parameter `{name}`: {error}"))),
    };
    bound.into_iter().map(evaluate).collect()
}

/// Why the workflow cannot run now, if it cannot.
pub fn unavailable(workflow: &Workflow, snapshot: &DeploymentSnapshot, backends: &Registry) -> Option<String> {
    // These do what is left to do, whatever the state.
    if matches!(Builtin::of(workflow), Some(Builtin::Install | Builtin::Uninstall | Builtin::Start)) {
        return None;
    }
    let task = workflow.implementation.task();
    let ignores_types = backends.workflow(task).is_some_and(|handler| handler.ignores_required_types());
    let rules = &workflow.availability;
    let states = || snapshot.records.values().map(|record| record.state);
    let holds = |activity: &Activity| match activity {
        Activity::All => states().all(|state| state == InstanceState::Started),
        Activity::None => states().all(|state| state != InstanceState::Started),
        Activity::Partial => {
            states().any(|state| state != InstanceState::Started) && states().any(InstanceState::exists)
        }
    };
    let has_type = |name: &String| {
        snapshot.records.values().any(|record| snapshot.definition(record).template().types.includes(name))
    };
    if rules.available == Some(false) {
        Some("the blueprint switches it off".into())
    } else if !rules.node_instances_active.is_empty() && !rules.node_instances_active.iter().any(holds) {
        let started = states().filter(|state| *state == InstanceState::Started).count();
        Some(format!(
            "its `node_instances_active` rule does not hold with {started} of {} instances started",
            snapshot.records.len()
        ))
    } else if !ignores_types && !rules.node_types_required.is_empty() && !rules.node_types_required.iter().any(has_type)
    {
        Some(format!("it needs a node of one of the types {}", quoted(&rules.node_types_required)))
    } else {
        None
    }
}

/// What the filter passes, less what the last install left out.
fn select(run: &Run, snapshot: &DeploymentSnapshot, filter: &Filter) -> HashSet<InstanceId> {
    for name in filter.node_ids.iter().chain(&filter.node_instance_ids) {
        if let Err(why) = snapshot.named(name) {
            run.session.say(Level::Warning, why);
        }
    }
    &filter.select(snapshot) - &excluded(&run.session.deployment, snapshot)
}

/// The instances that the last install was told to leave out, with their dependents.
pub(super) fn excluded(deployment: &OpenDeployment, snapshot: &DeploymentSnapshot) -> HashSet<InstanceId> {
    let nodes = deployment.read(|stored| stored.excluded.clone());
    let named = snapshot.records.iter().filter(|(_, record)| nodes.contains(&record.instance.node));
    snapshot.dag().with_dependents(named.map(|(id, _)| id))
}

fn refuse_override(call: &Call) -> Result<()> {
    match call.overridden_input() {
        Some(name) => Err(Error::refused(format!(
            "`{}` already has the input `{name}`; pass `-p allow_kwargs_override=true` to replace it",
            call.definition.instance.node
        ))),
        None => Ok(()),
    }
}

fn report_drift(run: &Run, summary: &RunSummary) -> bool {
    let records = summary.done.keys().filter_map(|id| run.session.deployment.record(id));
    let drifted: Vec<_> = records.filter(|record| is_truthy(&record.drift)).collect();
    for record in &drifted {
        let message = format!("has drifted: {}", crate::blueprint::dotted(&record.drift));
        run.session.emit(
            Some(run.session.source_of(&record.instance, None)),
            EventKind::Log { level: Level::Warning, message },
        );
    }
    !drifted.is_empty()
}

/// Finishes the selected instances, and what they depend on, by the definitions that they have.
async fn install_stored(
    run: &Run,
    snapshot: &DeploymentSnapshot,
    filter: &Filter,
    selected: &HashSet<InstanceId>,
) -> Result<RunSummary> {
    if selected.is_empty() {
        return run.begin(None, false).await.map(|()| RunSummary::default());
    }
    let mut selection =
        Selection { exclude: run.session.deployment.read(|stored| stored.excluded.clone()), ..Selection::default() };
    if !filter.is_empty() {
        let nodes: HashSet<_> = selected.iter().map(|id| &snapshot.records[id].instance.node).collect();
        selection.only = nodes.into_iter().cloned().collect();
    }
    let mut plan = Plan::make(&run.session, &selection, Use::ToApply).await?;
    let specs: Vec<_> = plan.changes().filter_map(|(id, _)| run.session.deployment.wanted(id)).collect();
    Preflight::of_install(&run.session, specs.iter().collect()).await?;
    survey::check(&run.session, &mut plan, &Report::default()).await?;
    run.get_consent_to_plan(&plan).await?;
    run.begin(None, false).await?;
    apply::converge(run, plan, &selection).await
}

async fn roll_back(run: &Run, mut selected: HashSet<InstanceId>, is_full: bool) -> Result<RunSummary> {
    let session = &run.session;
    let snapshot = session.deployment.snapshot();
    selected.retain(|id| {
        matches!(
            snapshot.records[id].state,
            InstanceState::Creating | InstanceState::Configuring | InstanceState::Starting
        )
    });
    if selected.is_empty() && !is_full {
        session.say(
            Level::Warning,
            "no instance is unfinished, so there is nothing to roll back; `ctl revert` goes back to an earlier install",
        );
    }
    let teardown = Teardown {
        model: &snapshot,
        selected: &selected,
        leaving: &HashSet::new(),
        tolerance: Tolerance::Ignore,
        newest: &session.deployment.newest().1,
    };
    let mut summary = session.run_graph(teardown.rollback_graph(), None).await;
    if is_full && summary.is_ok() {
        summary.add(
            tear_down(session, &snapshot.records.keys().cloned().collect(), &HashSet::new(), Tolerance::Ignore).await?,
        );
    }
    Ok(summary)
}
