//! Answers what the Python package asks beyond the words of the `ctx` command.

use base64::Engine;
use serde::Deserialize;
use serde_json::{Value, json};

use super::server::{Reply, Script, retry};
use super::{Subject, client, rest, words, writes};
use crate::blueprint::Side;
use crate::engine::{Failure, NodeInstance, Result};
use crate::sdk::facts;
use crate::state::{InstanceState, PropertyKind};
use crate::topology::{InstanceId, Values};

#[derive(Deserialize)]
#[serde(tag = "call", rename_all = "snake_case")]
pub(super) enum Call {
    Hello,
    /// The `ctx` command, where this binary is not at hand to read its arguments.
    Command {
        arguments: Vec<String>,
    },
    Extension {
        request: Value,
    },
    Describe {
        instance: InstanceId,
    },
    Properties {
        instance: InstanceId,
    },
    RuntimeProperties {
        instance: InstanceId,
    },
    /// A plugin has used one value of another instance, or with no `name` all of them.
    Read {
        instance: InstanceId,
        kind: PropertyKind,
        name: Option<String>,
    },
    HostIp {
        instance: InstanceId,
    },
    Store {
        instance: InstanceId,
        changes: writes::Changes,
    },
    Resource {
        path: String,
        variables: Option<Values>,
    },
    /// Whether a resource could not be had because there is none.
    IsMissing {
        path: String,
    },
    Folder {
        path: String,
    },
    /// An exception has ended the script.
    Raise {
        message: String,
        retry: bool,
        retry_after: Option<f64>,
    },
    Secret {
        name: String,
    },
    SecretNames,
    SetSecret {
        name: String,
        value: Option<String>,
    },
    /// One of a Manager's routes, which a script on a host can reach only this way.
    Rest {
        request: rest::Request,
    },
    Instances,
    SetState {
        instance: InstanceId,
        state: InstanceState,
    },
    Execute {
        instance: InstanceId,
        operation: String,
        inputs: Values,
        allow_override: bool,
        link: Option<(InstanceId, Side)>,
    },
}

pub(super) fn encode(bytes: &[u8]) -> String {
    base64::engine::general_purpose::STANDARD.encode(bytes)
}

pub(super) fn find(script: &Script, id: &InstanceId) -> Result<NodeInstance> {
    let found = match &script.subject {
        Subject::Operation(context) => context.this().other(id),
        Subject::Workflow(session) => session.named(id.as_str())?.pop(),
    };
    found.ok_or_else(|| Failure::Fatal(format!("there is no instance `{id}`")))
}

/// An instance whose properties the script is about to be given, all at once.
pub(super) fn read_whole(script: &Script, id: &InstanceId, kind: PropertyKind) -> Result<NodeInstance> {
    let instance = find(script, id)?;
    if let Subject::Operation(context) = &script.subject {
        context.note_read(&instance, kind, Vec::new());
    }
    Ok(instance)
}

pub(super) fn relationships(instance: &NodeInstance) -> Value {
    let describe = |related: crate::engine::Related| {
        let (target, node) = (related.target.id(), related.target.node());
        json!({
            "type": related.types.name(),
            "type_hierarchy": related.types,
            "properties": related.properties,
            "target": target,
            "target_node": node,
        })
    };
    instance.relationships().into_iter().map(describe).collect()
}

fn describe(instance: &NodeInstance) -> Value {
    let operations: Vec<_> = instance.definition.template().operations.keys().collect();
    json!({
        "node": facts::of_node(instance),
        "instance": facts::of_instance(instance),
        "relationships": relationships(instance),
        "operations": operations,
        "container": instance.instance().container,
        "host": instance.instance().host,
    })
}

fn hello(script: &Script) -> Value {
    match &script.subject {
        Subject::Operation(context) => {
            let mut inputs = context.inputs().clone();
            inputs.extend(context.implementation().implied_input());
            let (this, target) = (describe(context.this()), context.target().map(describe));
            json!({"facts": facts::of_operation(context), "inputs": inputs, "this": this, "target": target})
        }
        Subject::Workflow(session) => json!({"facts": facts::of_session(session), "inputs": session.parameters}),
    }
}

pub(super) async fn answer(script: &Script, call: Call) -> Result<Reply> {
    let session = script.session();
    let for_workflows = || match script.subject {
        Subject::Workflow(_) => Ok(()),
        Subject::Operation(_) => {
            Err(Failure::Fatal("`cloudify.workflows` is for a workflow's script, not an operation's".into()))
        }
    };
    Ok(Reply::Result(match call {
        Call::Hello => hello(script),
        Call::Command { arguments } => {
            let command = client::Command::parse(arguments.into_iter()).map_err(Failure::Fatal)?;
            match words::answer(script, &command.words).await? {
                Reply::Result(value) => command.print(&value).into(),
                other => return Ok(other),
            }
        }
        Call::Extension { request } => {
            script.extension.as_ref().ok_or_else(|| Failure::Fatal("this is only for a fabric task".into()))?(request)
                .await?
        }
        Call::Describe { instance } => describe(&find(script, &instance)?),
        Call::Properties { instance } => read_whole(script, &instance, PropertyKind::Node)?.properties()?.into(),
        Call::RuntimeProperties { instance } => {
            read_whole(script, &instance, PropertyKind::Runtime)?.runtime_properties().into()
        }
        Call::Read { instance, kind, name } => {
            script.context()?.note_read(&find(script, &instance)?, kind, name.map(Value::from).into_iter().collect());
            Value::Null
        }
        Call::HostIp { instance } => {
            let instance = find(script, &instance)?;
            if let Subject::Operation(context) = &script.subject {
                context.note_host_read(&instance);
            }
            json!(instance.host_ip()?)
        }
        Call::Store { instance, changes } => store(script, &instance, changes).await?.into(),
        Call::Resource { path, variables } => encode(&words::contents(script, &path, variables.as_ref()).await?).into(),
        Call::IsMissing { path } => words::contents(script, &path, None).await.is_err().into(),
        Call::Folder { path } => {
            let files = script.context()?.folder(&path).await?;
            files
                .iter()
                .map(
                    |file| json!({"path": file.path, "content": encode(&file.bytes), "executable": file.is_executable}),
                )
                .collect()
        }
        Call::Raise { message, retry: is_retry, retry_after } => {
            script.overrule(if is_retry { retry(message, retry_after) } else { Failure::Fatal(message) });
            Value::Null
        }
        Call::Secret { name } => json!(script.secret(&name)?),
        Call::SecretNames => json!(session.secret_names()?),
        Call::SetSecret { name, value } => script.set_secret(&name, value.as_deref()).await.map(|()| Value::Null)?,
        Call::Rest { request } => {
            let (status, body) = rest::answer(script, request).await;
            json!({"status": status.as_u16(), "body": body})
        }
        Call::Instances => for_workflows().map(|()| session.instances().iter().map(describe).collect())?,
        Call::SetState { instance, state } => {
            for_workflows().and_then(|()| find(script, &instance)?.set_state(state)).map(|()| Value::Null)?
        }
        Call::Execute { instance, operation, inputs, allow_override, link } => {
            for_workflows()?;
            execute(script, &find(script, &instance)?, &operation, inputs, allow_override, link).await?
        }
    }))
}

/// Gives the stale keys that were not written.
pub(super) async fn store(script: &Script, instance: &InstanceId, changes: writes::Changes) -> Result<Vec<String>> {
    if !script.may_write(instance) {
        return Err(Failure::Fatal(format!("the runtime properties of `{instance}` are read-only for this operation")));
    }
    let held_back = writes::store(script, &find(script, instance)?, changes)?;
    script.session().flush().await?;
    Ok(held_back)
}

async fn execute(
    script: &Script,
    instance: &NodeInstance,
    name: &str,
    extra_inputs: Values,
    allow_override: bool,
    link: Option<(InstanceId, Side)>,
) -> Result<Value> {
    use crate::workflow::Call;
    let definition = &instance.definition;
    let call = match link {
        None => Call::of_node(definition, name),
        Some((target, side)) => definition
            .links()
            .filter(|(link, _)| link.target == target)
            .find_map(|(link, _)| Call::of_link(definition, link, side, name)),
    };
    let Some(call) = call.map(|call| Call { extra_inputs, ..call }) else { return Ok(Value::Null) };
    if let Some(input) = call.overridden_input().filter(|_| !allow_override) {
        return Err(Failure::Fatal(format!(
            "`{name}` of `{}` already has the input `{input}`; pass `allow_kwargs_override=True`",
            instance.node()
        )));
    }
    let session = script.session().clone();
    let operation = script.operations.spawn(async move { session.execute_call(call).await });
    operation.await.unwrap_or(Err(Failure::Interrupted))
}
