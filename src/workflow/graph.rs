//! A task graph: one task for each instance, ordered by their relationships.

use std::collections::HashMap;

use super::{Call, InstanceSpec, Step};
use crate::blueprint::names::LIFECYCLE;
use crate::topology::{Dag, InstanceId};

/// What a task does to its instance, in words: "creating" and "created".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Verb {
    pub doing: &'static str,
    pub done: &'static str,
}

macro_rules! verbs {
    ($($name:ident $doing:literal $done:literal)*) => {
        impl Verb {
            $(pub const $name: Verb = Verb { doing: $doing, done: $done };)*
        }
    };
}

verbs! {
    CREATE "creating" "created"
    RESUME "resuming" "resumed"
    UPDATE "updating" "updated"
    REPLACE "replacing" "replaced"
    DELETE "deleting" "deleted"
    UNLINK "unlinking" "unlinked"
    LINK "linking" "linked"
    START "starting" "started"
    STOP "stopping" "stopped"
    RUN "running" "done"
    CHECK "checking" "checked"
    HEAL "healing" "healed"
    ROLL_BACK "rolling back" "rolled back"
    KEEP "comparing" "unchanged"
}

impl Verb {
    pub(crate) const RENAME: Verb = Verb { doing: "renaming", done: "renamed" };
    pub(crate) const RESTART: Verb = Verb { doing: "restarting", done: "restarted" };
    /// For the old name of a renamed node, whose resources have all passed to the new one.
    pub(crate) const HAND_OVER: Verb = Verb { doing: "handing over", done: "handed over" };
}

/// What a task has to do.
#[derive(Clone)]
pub enum Work {
    /// The task only passes order on.
    None,
    Steps(Verb, Vec<Step>),
    /// The steps are chosen once the dependencies have run, since they may change what this reads.
    Decide,
}

impl Work {
    /// No work, unless some step calls an operation.
    pub fn of_calls(verb: Verb, steps: Vec<Step>) -> Work {
        if steps.iter().all(|step| step.calls().is_empty()) { Work::None } else { Work::Steps(verb, steps) }
    }
}

/// One instance's part in a workflow.
pub struct Task {
    pub definition: InstanceSpec,
    pub work: Work,
    pub after: Vec<Dependency>,
}

/// A task that another must wait for.
pub struct Dependency {
    /// A position in the graph.
    pub task: usize,
    /// The operation that is enough, if the whole task is not needed.
    pub operation: Option<String>,
}

/// The tasks of one pass over a deployment.
#[derive(Default)]
pub struct TaskGraph {
    pub tasks: Vec<Task>,
}

impl TaskGraph {
    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        let steps = self.tasks.iter().flat_map(|task| match &task.work {
            Work::Steps(_, steps) => steps.as_slice(),
            _ => &[],
        });
        steps.flat_map(Step::calls)
    }

    pub fn unordered(work: impl IntoIterator<Item = (InstanceSpec, Work)>) -> TaskGraph {
        TaskGraph {
            tasks: work.into_iter().map(|(definition, work)| Task { definition, work, after: vec![] }).collect(),
        }
    }

    /// Each instance after the targets of its relationships.
    pub fn targets_first(work: impl IntoIterator<Item = (InstanceSpec, Work)>) -> TaskGraph {
        let mut graph = TaskGraph::unordered(work);
        for (source, target, operation) in graph.edges() {
            graph.tasks[source].after.push(Dependency { task: target, operation });
        }
        graph
    }

    /// Each instance after those that depend on it.
    pub fn sources_first(work: impl IntoIterator<Item = (InstanceSpec, Work)>) -> TaskGraph {
        let mut graph = TaskGraph::unordered(work);
        for (source, target, _) in graph.edges() {
            graph.tasks[target].after.push(Dependency { task: source, operation: None });
        }
        graph
    }

    /// Definitions of different revisions can point at each other; the edge that would close a cycle is dropped.
    fn edges(&self) -> Vec<(usize, usize, Option<String>)> {
        let definitions = || self.tasks.iter().map(|task| &task.definition);
        let dag = Dag::new(definitions().map(|definition| &*definition.instance));
        let rank: HashMap<&InstanceId, usize> = dag.order().into_iter().zip(0..).collect();
        let position: HashMap<&InstanceId, usize> = definitions().map(InstanceSpec::id).zip(0..).collect();
        let mut edges = Vec::new();
        for (source, definition) in definitions().enumerate() {
            let links = definition.links().map(|(link, relationship)| (&link.target, relationship.starts_after()));
            for (target, operation) in links.chain(definition.instance.after.iter().map(|target| (target, None))) {
                if let Some(at) = position.get(target)
                    && rank[target] < rank[definition.id()]
                {
                    edges.push((source, *at, operation.map(|name| format!("{LIFECYCLE}.{name}"))));
                }
            }
        }
        edges
    }
}
