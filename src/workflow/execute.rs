//! Workflows that run the same operations on many instances: `start`, `stop`, the checks and the like.

use std::collections::HashSet;

use super::operation::*;
use super::{Call, DeploymentSnapshot, InstanceSpec, Step, TaskGraph, Tolerance, Verb, Work};
use crate::state::{InstanceRecord, InstanceState};
use crate::topology::{InstanceId, Values};

/// Whether instances wait for each other, and which way round.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Any,
    TargetsFirst,
    SourcesFirst,
}

/// A pass over the selected instances, from which each of these workflows makes its graph.
pub struct Sweep<'a> {
    pub model: &'a DeploymentSnapshot,
    pub selected: &'a HashSet<InstanceId>,
    pub order: Order,
}

impl Sweep<'_> {
    fn graph(&self, work: impl Fn(&InstanceRecord, &InstanceSpec) -> Work) -> TaskGraph {
        let work = self.model.records.iter().map(|(id, record)| {
            let definition = self.model.definition(record);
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

    /// As `graph`, with no work for an instance that does not exist.
    fn graph_of_existing(&self, work: impl Fn(&InstanceRecord, &InstanceSpec) -> Work) -> TaskGraph {
        self.graph(|record, spec| if record.state.exists() { work(record, spec) } else { Work::None })
    }

    /// Unlike Cloudify's, this records the state, so that `install` knows to start the instance again. An instance with
    /// no `stop` operation is not reported as stopped, nor recorded so while it has resources, which run on.
    pub fn stop(&self, inputs: &Values) -> TaskGraph {
        self.graph(|record, spec| {
            let call = with_inputs(spec, STOP, inputs);
            match record.state {
                InstanceState::Started if call.is_none() && !record.resources.is_empty() => {
                    Work::Steps(Verb::KEEP, Vec::new())
                }
                InstanceState::Started | InstanceState::Stopping => {
                    let verb = if call.is_some() { Verb::STOP } else { Verb::KEEP };
                    let mut steps = vec![Step::State(InstanceState::Stopping), Step::Undo(&[START])];
                    steps.extend(call);
                    steps.push(Step::State(InstanceState::Stopped));
                    Work::Steps(verb, steps)
                }
                InstanceState::Starting => Work::of_calls(Verb::STOP, call.into_iter().collect()),
                _ => Work::None,
            }
        })
    }

    pub fn start(&self, inputs: &Values) -> TaskGraph {
        self.graph_of_existing(|record, spec| {
            let mut steps: Vec<_> = with_inputs(spec, START, inputs).into_iter().collect();
            let is_stopped =
                matches!(record.state, InstanceState::Stopping | InstanceState::Stopped | InstanceState::Starting);
            let is_done = |call: &Call| call.key.operation == START || record.applied.steps.contains_key(&call.key);
            if !is_stopped || !super::install::calls(spec).iter().all(is_done) {
                return Work::of_calls(Verb::START, steps);
            }
            let verb = if steps.is_empty() { Verb::KEEP } else { Verb::START };
            // A start that is cut off may have started it, so an uninstall must stop it.
            steps.insert(0, Step::State(InstanceState::Starting));
            steps.push(Step::State(InstanceState::Started));
            Work::Steps(verb, steps)
        })
    }

    pub fn check_status(&self, tolerance: Tolerance) -> TaskGraph {
        self.graph_of_existing(|_, spec| {
            let call = Call::of_node(spec, CHECK_STATUS).map(|call| call.tolerating(tolerance).into());
            Work::of_calls(Verb::CHECK, call.into_iter().collect())
        })
    }

    pub fn check_drift(&self, tolerance: Tolerance) -> TaskGraph {
        self.graph_of_existing(|_, spec| {
            // The Kubernetes types map this one under the validation interface too.
            let own = Call::of_node(spec, CHECK_DRIFT).or_else(|| Call::of_node(spec, "check_drift"));
            let groups =
                own.map(|call| vec![call]).into_iter().chain(Call::of_links(spec, LINK_CHECK_DRIFT, |_, _| true));
            let tolerant =
                |calls: Vec<Call>| Step::Calls(calls.into_iter().map(|call| call.tolerating(tolerance)).collect());
            Work::of_calls(Verb::CHECK, groups.map(tolerant).collect())
        })
    }
}

fn with_inputs(definition: &InstanceSpec, name: &str, inputs: &Values) -> Option<Step> {
    Some(Call { extra_inputs: inputs.clone(), ..Call::of_node(definition, name)? }.into())
}
