//! Finds what is sure to fail before the first effect, and reports it together.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};

use crate::blueprint::names::MAKE_DEPLOYMENTS;
use crate::blueprint::{NodeId, quoted};
use crate::engine::{Context, Mode, Resolved, Session};
use crate::run::{Error, Result};
use crate::topology::Need;
use crate::workflow::uninstall;
use crate::workflow::{Call, InstanceSpec, install};

/// Each problem, with the nodes that have it.
#[derive(Default)]
pub(in crate::run) struct Preflight {
    problems: IndexMap<String, IndexSet<NodeId>>,
    secrets_written: HashSet<String>,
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
            return self.add(node, format!("ctl does not support the implementation `{}`", call.operation.written));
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

    fn needs(&mut self, session: &Session, definition: &InstanceSpec) -> Result<()> {
        let (topology, node) = (&definition.revision.topology, &definition.instance.node);
        for need in topology.needs.get(node).into_iter().flatten() {
            let parent = session.summary().parent();
            let deployment = match need {
                Need::Secret(name) => {
                    if !self.secrets_written.contains(name) && session.secret(name)?.is_none() {
                        self.add(node, format!("there is no secret `{name}`; set it with `ctl secrets set {name}`"));
                    }
                    continue;
                }
                Need::DeploymentGroup => {
                    self.add(node, "ctl does not support `get_group_capability`: it has no deployment groups".into());
                    continue;
                }
                Need::Deployment(_)
                    if topology
                        .blueprint
                        .nodes
                        .values()
                        .any(|other| MAKE_DEPLOYMENTS.iter().any(|name| other.types.includes(name))) =>
                {
                    continue;
                }
                Need::Deployment(id) => id.as_str(),
                Need::Parent => parent.as_ref().map_or("", |parent| parent.as_str()),
            };
            if deployment.is_empty() {
                self.add(
                    node,
                    "`get_environment_capability` needs a parent deployment; give one with `--parent ID`".into(),
                );
            } else if session.environment.store.summaries()?.iter().all(|summary| summary.id.as_str() != deployment) {
                self.add(node, format!("there is no deployment `{deployment}` to read a capability from"));
            }
        }
        Ok(())
    }

    fn finish(self) -> Result<()> {
        const MOST_NODES: usize = 6;
        let line = |(problem, nodes): (String, IndexSet<NodeId>)| {
            let more = nodes
                .len()
                .checked_sub(MOST_NODES)
                .filter(|more| *more > 0)
                .map(|more| format!(" and {more} more"))
                .unwrap_or_default();
            format!("{}{more}: {problem}", quoted(nodes.iter().take(MOST_NODES)))
        };
        if self.problems.is_empty() {
            Ok(())
        } else {
            Err(Error::Refused(self.problems.into_iter().map(line).collect()))
        }
    }
}
