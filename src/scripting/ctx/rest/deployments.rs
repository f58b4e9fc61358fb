//! `/deployments`, `/blueprints` and `/executions`

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Refusal, Request, Result};
use crate::engine::{ChildOptions, Failure, OpenDeployment, QueuedOperation, Session, View, decode, lock};
use crate::scripting::ctx::server::{Script, Subject};
use crate::state::{DeploymentId, Digest};
use crate::topology::Values;
use crate::workflow::Filter;

const EXECUTE_OPERATION: &str = "execute_operation";

fn unknown(id: &str) -> Refusal {
    Refusal::not_found(format!("deployment `{id}`"))
}

/// The script's own is read as this run has it.
fn read<T>(script: &Script, id: &str, read: impl FnOnce(&OpenDeployment) -> T) -> Result<T> {
    let session = script.session();
    if id == session.deployment_id().as_str() {
        return Ok(read(&session.deployment));
    }
    let other = OpenDeployment::load(&session.environment.store, session.mask(), &id.into()).map_err(Failure::from)?;
    Ok(read(&other.ok_or_else(|| unknown(id))?))
}

pub fn get(script: &Script, id: &str) -> Result<Value> {
    read(script, id, |deployment| {
        let (summary, revision) = (deployment.read(|stored| stored.summary.clone()), deployment.newest().1);
        let labels = summary
            .labels
            .iter()
            .flat_map(|(key, values)| values.iter().map(move |value| json!({"key": key, "value": value})));
        let groups = revision.topology.blueprint.groups.iter().map(|(name, group)| {
            let count = revision.topology.count(name).default;
            (name.to_string(), json!({"members": group.members, "properties": {"default_instances": count}}))
        });
        json!({
            "id": summary.id,
            "display_name": summary.id,
            "blueprint_id": summary.blueprint_name(),
            "tenant_name": "default_tenant",
            "inputs": View::of(deployment).values(&revision.topology.inputs),
            "labels": labels.collect::<Value>(),
            "scaling_groups": groups.collect::<Values>(),
        })
    })
}

pub fn list(script: &Script, request: &Request) -> Result<Value> {
    request.require_only(&["id", "blueprint_id"])?;
    let mut summaries = script.session().deployments.summaries()?;
    summaries
        .retain(|one| request.allows("id", one.id.as_str()) && request.allows("blueprint_id", &one.blueprint_name()));
    Ok(request.page(summaries.iter().map(|summary| get(script, summary.id.as_str())).collect::<Result<_>>()?))
}

/// `section` is `outputs` or `capabilities`.
pub fn values(script: &Script, id: &str, section: &str) -> Result<Value> {
    read(script, id, |deployment| {
        let blueprint = &deployment.newest().1.topology.blueprint;
        let declared = if section == "outputs" { &blueprint.outputs } else { &blueprint.capabilities };
        json!({"deployment_id": id, section: View::of(deployment).values(declared)})
    })
}

/// The files of imported blueprints are found under their namespaces already, so none is mapped.
pub fn blueprint(script: &Script, id: &str) -> Result<Value> {
    if script.session().summary().blueprint_name() != id {
        return Err(Refusal::not_found(format!("blueprint `{id}`")));
    }
    Ok(json!({"id": id, "visibility": "tenant", "tenant_name": "default_tenant", "plan": {"namespaces_mapping": {}}}))
}

pub fn execution(script: &Script, id: &str) -> Result<Value> {
    let session = script.session();
    if id == session.run_id.to_string() {
        return Ok(json!({
            "id": id,
            "deployment_id": session.deployment_id(),
            "workflow_id": session.workflow,
            "parameters": session.parameters,
            "status": "started",
        }));
    }
    lock(&script.rest).executions.get(id).cloned().ok_or_else(|| Refusal::not_found(format!("execution `{id}`")))
}

/// The AWS plugin has the nodes around a machine describe themselves again in this way.
fn queue(session: &Session, parameters: &Values) -> Result<()> {
    #[derive(Deserialize)]
    struct Parameters {
        operation: String,
        operation_kwargs: Option<Values>,
        #[serde(flatten)]
        filter: Filter,
    }
    let Parameters { operation, operation_kwargs, filter } = decode("the parameters", &parameters.clone().into())?;
    let selected = session.deployment.with_snapshot(|snapshot| filter.select(snapshot));
    for instance in selected.into_iter().collect::<BTreeSet<_>>() {
        session.queue(QueuedOperation {
            instance,
            name: operation.clone(),
            inputs: operation_kwargs.clone().unwrap_or_default(),
        });
    }
    Ok(())
}

/// Runs a workflow of another deployment to its end, since nothing would be left to run it later.
pub async fn execute(script: &Script, request: &Request) -> Result<Value> {
    #[derive(Deserialize)]
    struct Body {
        deployment_id: DeploymentId,
        workflow_id: String,
        parameters: Option<Values>,
        dry_run: Option<String>,
        scheduled_time: Option<String>,
    }
    let Body { deployment_id: id, workflow_id: workflow, parameters, dry_run, scheduled_time } =
        decode("the execution", &request.body)?;
    let (session, parameters) = (script.session(), parameters.unwrap_or_default());
    if dry_run.as_deref() == Some("true") || scheduled_time.is_some() {
        return Err(Failure::Fatal("ctl has no dry runs of workflows, and no schedules".into()).into());
    }
    if id == *session.deployment_id() && workflow != EXECUTE_OPERATION {
        return Err(Failure::Fatal(format!(
            "`{workflow}` cannot start on `{id}` while `{}` runs on it",
            session.workflow
        ))
        .into());
    }
    read(script, id.as_str(), |_| ())?;
    let outcome = match &script.subject {
        _ if id == *session.deployment_id() => {
            queue(session, &parameters)?;
            return Ok(
                json!({"id": format!("{:.32}", Digest::random()), "deployment_id": id, "workflow_id": workflow, "status": "queued"}),
            );
        }
        Subject::Operation(context) => {
            let terms = ChildOptions { has_consent: session.settings().has_consent, ..ChildOptions::default() };
            let (id, workflow, parameters) = (&id, &workflow, parameters.clone());
            context.run_other(terms, |others| async move { others.run_workflow(id, workflow, parameters).await }).await
        }
        Subject::Workflow(_) => session.deployments.run_workflow(&id, &workflow, parameters.clone()).await,
    };
    let (name, error) = (format!("{:.32}", Digest::random()), outcome.err().map(|failure| failure.to_string()));
    let status = if error.is_none() { "terminated" } else { "failed" };
    let execution = json!({
        "id": name, "deployment_id": id, "workflow_id": workflow, "parameters": parameters, "status": status, "error": error,
    });
    lock(&script.rest).executions.insert(name, execution.clone());
    Ok(execution)
}
