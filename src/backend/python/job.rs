//! One operation or workflow: what `cloudify-common` is told of it, and its process.

use std::sync::{Arc, Mutex};

use futures::FutureExt;
use serde::Deserialize;
use serde_json::{Value, json};

use super::code::{Code, Ready};
use super::fork;
use crate::blueprint::Side;
use crate::engine::{Context, Level, NodeInstance, Session, decode, lock};
use crate::scripting::ctx::{Endpoint, Extension, Location, Subject};
use crate::sdk::json::fields;
use crate::sdk::lines::Tail;
use crate::sdk::{Error, Result, facts, files};
use crate::state::Digest;
use crate::topology::Values;

const AWS_PLUGIN: &str = "cloudify-aws-plugin";
const LAST_LINES: usize = 20;

/// What the runner says beyond the calls that a script has.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Message {
    Begin,
    /// The runner has given its verdict. Without this, an exit with 0 is no success.
    End,
    /// The traceback of an exception that says neither to retry nor not to.
    Crash(String),
}

pub struct Job<'a> {
    session: &'a Session,
    /// A workflow has none.
    operation: Option<&'a Context>,
    code: &'a Code,
    /// Cloudify's `__cloudify_context`.
    context: Values,
    arguments: Values,
    variables: Values,
}

impl<'a> Job<'a> {
    fn new(session: &'a Session, code: &'a Code, arguments: Values) -> Job<'a> {
        let summary = session.summary();
        let context = fields(&json!({
            "task_name": code.task,
            "task_id": format!("{:.32}", Digest::random()),
            "task_target": "ctl",
            "deployment_id": summary.id,
            "deployment_display_name": summary.id,
            "deployment_resource_tags": fields(&session.resource_tags().unwrap_or_default()),
            "blueprint_id": summary.blueprint_name(),
            "execution_id": session.run_id,
            "workflow_id": session.workflow,
            "workflow_parameters": session.parameters,
            "tenant": {"name": "default_tenant"},
        }));
        Job { session, operation: None, code, context, arguments, variables: Values::new() }
    }

    pub fn of_workflow(session: &'a Session, code: &'a Code) -> Job<'a> {
        let mut job = Job::new(session, code, session.parameters.clone());
        let threads = session.environment.slots.available_permits().max(1);
        job.context.extend(fields(&json!({"type": "workflow", "local_task_thread_pool_size": threads})));
        job
    }

    pub fn of_operation(context: &'a Context, code: &'a Code) -> Result<Job<'a>> {
        let mut job = Job { operation: Some(context), ..Job::new(context, code, context.inputs().clone()) };
        let (declaration, properties) = (code.declaration(), context.plugin_properties(&code.plugin)?);
        context.mask().learn_fields(&fields(&properties));
        let wrapped: Values =
            fields(&properties).into_iter().map(|(name, value)| (name, json!({"value": value}))).collect();
        let is_on_target = matches!(context.call().link, Some((_, Side::Target)));
        let (main, other) = match context.target() {
            Some(target) if is_on_target => (target, Some(context.this())),
            target => (context.this(), target),
        };
        job.context.extend(fields(&json!({
            "type": "operation",
            "node_id": main.id(),
            "node_name": main.node(),
            "operation": facts::of_operation(context)["operation"],
            "plugin": {
                "name": code.plugin,
                "package_name": declaration.package,
                "package_version": declaration.added,
                "properties": wrapped,
            },
        })));
        let related =
            other.map(|other| json!({"node_id": other.id(), "node_name": other.node(), "is_target": !is_on_target}));
        job.context.extend(related.map(|related| ("related".into(), related)));
        if declaration.package.as_deref() == Some(AWS_PLUGIN) {
            let url = aws_endpoint(context, [main].into_iter().chain(other), &properties)?;
            job.variables.extend(url.map(|url| ("AWS_ENDPOINT_URL".into(), url)));
        }
        Ok(job)
    }

    pub async fn run(mut self, ready: Arc<Ready>) -> Result<Value> {
        let session = self.session;
        let (work, temporary) = (session.work_folder().await?, session.temporary_folder().await?);
        files::make_private_folder(&work.join("deployments/default_tenant").join(session.deployment_id().as_str()))?;
        // With equal roots, the library copies no file between them.
        let roots = ["AGENT_WORK_DIR", "CFY_RESOURCES_ROOT", "MANAGER_FILE_SERVER_ROOT"];
        self.variables.extend(roots.map(|name| (name.into(), work.to_string_lossy().into())));
        self.variables.insert("CFY_EXEC_TEMP".into(), temporary.to_string_lossy().into());

        let orders = json!({"context": self.context, "arguments": self.arguments, "variables": self.variables});
        let last = Arc::new(Mutex::new(Message::Begin));
        let reported = last.clone();
        let extension: Extension = Box::new(move |message| {
            let reply = decode("the runner's message", &message).map(|message| {
                let reply = if matches!(message, Message::Begin) { orders.clone() } else { Value::Null };
                *lock(&reported) = message;
                reply
            });
            std::future::ready(reply).boxed()
        });
        let subject =
            self.operation.map_or_else(|| Subject::Workflow(session.clone()), |own| Subject::Operation(own.clone()));
        let endpoint = Endpoint::open(subject, Location::Local, Some(extension)).await?;
        let process = fork::process(&ready, &temporary, self.code.module(), &endpoint.url(endpoint.port)).await?;

        let tail = Tail::of(LAST_LINES);
        let output =
            |level, line: String| if session.remote().is_verbose { self.show(level, line) } else { tail.push(&line) };
        let cancel = self.operation.map_or(&session.signals().abort, Context::cancelled);
        let ending = process.run(self.operation, cancel, &output).await.and_then(|status| {
            let cause = match &*lock(&last) {
                Message::End => return Ok(()),
                Message::Crash(traceback) => Some(traceback.clone()),
                Message::Begin => None,
            };
            let task = format!("`{}`", self.code.task);
            let printed = tail.explain("", status);
            printed.lines().skip(1).for_each(|line| self.show(Level::Stderr, line.into()));
            let error = match cause {
                Some(cause) => {
                    Error::failed(format!("{task} raised an exception")).because(format!("\n{}", cause.trim_end()))
                }
                None => Error::failed(format!("the process of {task} ended without a result")),
            };
            Err(if self.operation.is_some() {
                error.advise("a Manager would try again, as ctl does with `--retries N`")
            } else {
                error
            })
        });
        endpoint.close(ending).await
    }

    /// Plugins print whole responses, with keys that the mask has never seen, so this is never stored.
    fn show(&self, level: Level, line: String) {
        let source = self.operation.map(|own| self.session.source_of(own.this().instance(), Some(own.operation())));
        self.session.show_unrecorded(source, level, line);
    }
}

/// The AWS plugin passes over `endpoint_url`, and would reach Amazon where ctl's own back end reaches a simulator.
fn aws_endpoint<'i>(
    context: &Context,
    ends: impl Iterator<Item = &'i NodeInstance>,
    of_plugin: &Value,
) -> Result<Option<Value>> {
    let mut places = vec![context.inputs().clone()];
    for instance in ends {
        places.extend([instance.runtime_properties(), instance.properties()?]);
    }
    let sections =
        places.iter().flat_map(|values| ["client_config", "aws_config"].map(|name| values.get(name))).flatten();
    let mut urls = sections.chain([of_plugin]).map(|section| &section["endpoint_url"]);
    Ok(urls.find(|url| url.as_str().is_some_and(|url| !url.is_empty())).cloned())
}
