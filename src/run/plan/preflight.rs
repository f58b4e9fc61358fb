//! Finds what is sure to fail before the first effect, and reports it together.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};

use crate::blueprint::names::MAKE_DEPLOYMENTS;
use crate::blueprint::{NodeId, Template, quoted};
use crate::engine::{Context, Mode, Resolved, Session};
use crate::run::{Error, Result, bridge};
use crate::topology::{Need, Topology};
use crate::workflow::uninstall;
use crate::workflow::{Call, InstanceSpec, install};

/// Each problem, with the nodes that have it.
#[derive(Default)]
pub(in crate::run) struct Preflight {
    problems: IndexMap<String, IndexSet<NodeId>>,
    secrets_written: HashSet<String>,
    /// Each with its readers.
    missing_secrets: IndexMap<String, IndexSet<NodeId>>,
}

impl Preflight {
    /// For instances that are to be installed or changed. What would remove them must work too.
    pub async fn of_install(session: &Session, instances: Vec<&InstanceSpec>) -> Result<()> {
        let mut preflight = Preflight::default();
        let by_node: IndexMap<_, _> =
            instances.into_iter().map(|definition| (&definition.instance.node, definition)).collect();
        for definition in by_node.values() {
            install::calls(definition)
                .iter()
                .chain(&uninstall::calls(definition))
                .for_each(|call| preflight.call(session, call));
        }
        for definition in by_node.values() {
            preflight.needs(session, definition)?;
            preflight.ahead(session, definition).await;
        }
        preflight.finish()
    }

    pub fn of_calls<'a>(session: &Session, calls: impl IntoIterator<Item = &'a Call>) -> Result<()> {
        let mut preflight = Preflight::default();
        calls.into_iter().for_each(|call| preflight.call(session, call));
        preflight.finish()
    }

    fn add(&mut self, node: &NodeId, problem: String) {
        self.problems.entry(problem).or_default().insert(node.clone());
    }

    fn call(&mut self, session: &Session, call: &Call) {
        let node = &call.definition.instance.node;
        let Some(Resolved { handler, .. }) = session.environment.backends.operation(&call.operation.implementation)
        else {
            let advice = bridge::advice(&call.definition.revision.topology.blueprint, &call.operation.implementation);
            return self
                .add(node, format!("ctl does not support the implementation `{}`{advice}", call.operation.written));
        };
        let checked = Context::new(session, call, Mode::Check).and_then(|context| {
            self.secrets_written.extend(handler.provides(&context).secrets);
            Ok(handler.validate(&context)?)
        });
        if let Err(failure) = checked {
            self.add(node, failure.to_string());
        }
    }

    async fn ahead(&mut self, session: &Session, definition: &InstanceSpec) {
        for call in install::calls(definition) {
            let resolved = session.environment.backends.operation(&call.operation.implementation);
            if let Some((resolved, context)) = resolved.zip(Context::new(session, &call, Mode::Check).ok())
                && let Err(failure) = resolved.handler.validate_ahead(&context).await
            {
                self.add(&definition.instance.node, failure.to_string());
            }
        }
    }

    fn needs(&mut self, session: &Session, spec: &InstanceSpec) -> Result<()> {
        let (topology, node) = (&spec.revision.topology, &spec.instance.node);
        for need in topology.needs.get(node).into_iter().flatten() {
            if let Some(problem) = self.unmet(session, topology, node, need)? {
                self.add(node, problem);
            }
        }
        Ok(())
    }

    fn unmet(&mut self, session: &Session, topology: &Topology, node: &NodeId, need: &Need) -> Result<Option<String>> {
        let makes_deployments = |node: &Template| MAKE_DEPLOYMENTS.iter().any(|name| node.types.includes(name));
        Ok(match need {
            Need::Secret(name) if self.secrets_written.contains(name) || session.secret(name)?.is_some() => None,
            Need::Secret(name) => {
                self.missing_secrets.entry(name.clone()).or_default().insert(node.clone());
                None
            }
            Need::DeploymentGroup => {
                Some("ctl does not support `get_group_capability`: it has no deployment groups".into())
            }
            // The run itself may make it.
            Need::Deployment(_) if topology.blueprint.nodes.values().any(makes_deployments) => None,
            Need::Deployment(id) => missing_deployment(session, id)?,
            Need::Parent => match session.summary().parent() {
                Some(parent) => missing_deployment(session, parent.as_str())?,
                None => {
                    Some("`get_environment_capability` needs a parent deployment; give one with `--parent ID`".into())
                }
            },
        })
    }

    fn finish(mut self) -> Result<()> {
        const MOST_NODES: usize = 6;
        let names: Vec<_> = self.missing_secrets.keys().collect();
        let problem = match names[..] {
            [] => None,
            [name] => Some(format!("there is no secret `{name}`; set it with `ctl secrets set {name}`")),
            _ => Some(format!(
                "there is no secret {}; set each with `ctl secrets set NAME`, or all with `ctl secrets import`",
                quoted(names)
            )),
        };
        self.problems
            .extend(problem.map(|problem| (problem, self.missing_secrets.values().flatten().cloned().collect())));
        let line = |(problem, nodes): (String, IndexSet<NodeId>)| {
            let more = if nodes.len() > MOST_NODES {
                format!(" and {} more", nodes.len() - MOST_NODES)
            } else {
                String::new()
            };
            format!("{}{more}: {problem}", quoted(nodes.iter().take(MOST_NODES)))
        };
        if self.problems.is_empty() {
            Ok(())
        } else {
            Err(Error::Refused(self.problems.into_iter().map(line).collect()))
        }
    }
}

fn missing_deployment(session: &Session, id: &str) -> Result<Option<String>> {
    let exists = session.environment.store.summaries()?.iter().any(|summary| summary.id.as_str() == id);
    Ok((!exists).then(|| format!("there is no deployment `{id}` to read a capability from")))
}
