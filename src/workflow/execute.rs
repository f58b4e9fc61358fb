//! Workflows that run the same operations on many instances: `start`, `stop`, the checks and the like.

use std::collections::HashSet;

use super::operation::*;
use super::{Call, DeploymentSnapshot, InstanceSpec, Step, TaskGraph, Tolerance, Verb, Work};
use crate::state::{InstanceRecord, InstanceState};
use crate::topology::{InstanceId, Values};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Any,
    TargetsFirst,
    SourcesFirst,
}

pub struct Sweep<'a> {
    pub snapshot: &'a DeploymentSnapshot,
    pub selected: &'a HashSet<InstanceId>,
    pub order: Order,
}

impl Sweep<'_> {
    fn graph(&self, work: impl Fn(&InstanceRecord, &InstanceSpec) -> Work) -> TaskGraph {
        let work = self.snapshot.records.iter().map(|(id, record)| {
            let definition = self.snapshot.definition(record);
            let work = if self.selected.contains(id) { work(record, &definition) } else { Work::None };
            (definition, work)
        });
        match self.order {
            Order::Any => TaskGraph::unordered(work),
            Order::TargetsFirst => TaskGraph::targets_first(work),
            Order::SourcesFirst => TaskGraph::sources_first(work),
        }
    }

    /// Runs `names` in turn wherever they are mapped.
    pub fn operations(&self, verb: Verb, names: &[&str], inputs: &Values) -> TaskGraph {
        self.graph(|_, definition| {
            Work::of_calls(verb, names.iter().filter_map(|name| with_inputs(definition, name, inputs)).collect())
        })
    }

    /// Unlike Cloudify's, this records the state, so that `install` knows to start the instance again.
    pub fn stop(&self, inputs: &Values) -> TaskGraph {
        self.graph(|record, definition| {
            let call = with_inputs(definition, STOP, inputs);
            if !matches!(record.state, InstanceState::Started | InstanceState::Stopping) {
                return Work::of_calls(
                    Verb::STOP,
                    call.filter(|_| record.state == InstanceState::Starting).into_iter().collect(),
                );
            }
            let before = [Step::State(InstanceState::Stopping), Step::Undo(&[START])];
            Work::Steps(
                Verb::STOP,
                before.into_iter().chain(call).chain([Step::State(InstanceState::Stopped)]).collect(),
            )
        })
    }

    pub fn start(&self, inputs: &Values) -> TaskGraph {
        self.graph(|record, definition| {
            let call = with_inputs(definition, START, inputs).filter(|_| record.state.exists());
            let is_rest_done = || {
                super::install::calls(definition)
                    .iter()
                    .all(|call| call.key.operation == START || record.applied.steps.contains_key(&call.key))
            };
            match matches!(record.state, InstanceState::Stopping | InstanceState::Stopped) && is_rest_done() {
                true => {
                    Work::Steps(Verb::START, call.into_iter().chain([Step::State(InstanceState::Started)]).collect())
                }
                false => Work::of_calls(Verb::START, call.into_iter().collect()),
            }
        })
    }

    pub fn check_status(&self, tolerance: Tolerance) -> TaskGraph {
        self.graph(|record, definition| {
            let call = Call::of_node(definition, CHECK_STATUS).filter(|_| record.state.exists());
            Work::of_calls(Verb::CHECK, call.map(|call| call.tolerating(tolerance).into()).into_iter().collect())
        })
    }

    pub fn check_drift(&self, tolerance: Tolerance) -> TaskGraph {
        self.graph(|record, definition| {
            // The Kubernetes types map this one under the validation interface too.
            let own = Call::of_node(definition, CHECK_DRIFT)
                .or_else(|| Call::of_node(definition, "check_drift"))
                .map(|call| vec![call]);
            let groups = own
                .into_iter()
                .chain(Call::of_links(definition, LINK_CHECK_DRIFT, |_, _| true))
                .filter(|_| record.state.exists());
            let once =
                |calls: Vec<Call>| Step::Calls(calls.into_iter().map(|call| call.tolerating(tolerance)).collect());
            Work::of_calls(Verb::CHECK, groups.map(once).collect())
        })
    }
}

fn with_inputs(definition: &InstanceSpec, name: &str, inputs: &Values) -> Option<Step> {
    Some(Call { extra_inputs: inputs.clone(), ..Call::of_node(definition, name)? }.into())
}
