//! The steps that an instance goes through, one after another.

use std::sync::Arc;

use super::InstanceSpec;
use crate::blueprint::{Executor, Implementation, Operation, Relationship, Side, find_operation};
use crate::state::{InstanceState, Revision, StepKey};
use crate::topology::{Instance, InstanceId, Link, Scope, Values};

/// One thing that is done to an instance: operations to call, or a change to its record.
#[derive(Clone)]
pub enum Step {
    State(InstanceState),
    /// These run at once: the two sides of a relationship, for all of its targets.
    Calls(Vec<Call>),
    /// Takes on a spec, and forgets that the steps in `repeat` were done.
    Adopt {
        definition: InstanceSpec,
        repeat: Vec<StepKey>,
        is_update: bool,
    },
    /// Forgets that these operations of the node ran, since their effect is being undone.
    Undo(&'static [&'static str]),
    /// A relationship, by type and target, was undone while the instance stays.
    Unlinked(String, InstanceId),
    /// The instance has the links of this spec, and those to these targets are established.
    Linked(InstanceSpec, Vec<InstanceId>),
    /// The instance is started, and what it was installed with is the new baseline.
    Settle,
    /// The instance is gone from the world, and takes this state.
    Cleared(InstanceState),
    /// Drops the instance's record, unless something is left over.
    Forget,
}

/// What a failure of a call means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tolerance {
    #[default]
    Strict,
    /// A check: it fails without the retries that the operation allows.
    Once,
    /// As `Once`, but the steps after it go on.
    Ignore,
}

/// One operation of an instance, or of a relationship whose source it is.
#[derive(Clone)]
pub struct Call {
    pub definition: InstanceSpec,
    pub key: StepKey,
    /// The name that the workflow used, which `ctx` reports.
    pub name: String,
    pub operation: Operation,
    pub link: Option<(Link, Side)>,
    /// Whose files the operation reads.
    pub files: Arc<Revision>,
    /// Laid over the operation's own inputs.
    pub extra_inputs: Values,
    pub tolerance: Tolerance,
}

impl Call {
    fn new(definition: &InstanceSpec, name: &str, (full_name, operation): (&String, &Operation)) -> Call {
        Call {
            definition: definition.clone(),
            key: StepKey { operation: full_name.clone(), link: None },
            name: name.into(),
            operation: operation.clone(),
            link: None,
            files: definition.revision.clone(),
            extra_inputs: Values::new(),
            tolerance: Tolerance::Strict,
        }
    }

    /// `None` when the node does not map the operation.
    pub fn of_node(definition: &InstanceSpec, name: &str) -> Option<Call> {
        Some(Call::new(definition, name, find_operation(&definition.template().operations, name)?))
    }

    /// One that is never run, for whoever needs a step's view of the instance outside any step.
    pub(crate) fn idle(definition: &InstanceSpec) -> Call {
        let operation = Operation {
            written: String::new(),
            implementation: Implementation::Inline(String::new()),
            inputs: Default::default(),
            executor: Executor::Central,
            max_retries: None,
            retry_interval: None,
            timeout: None,
            timeout_recoverable: None,
            input_types: Vec::new(),
            span: Default::default(),
        };
        Call::new(definition, "", (&String::new(), &operation))
    }

    pub fn of_link(definition: &InstanceSpec, link: &Link, side: Side, name: &str) -> Option<Call> {
        let relationship = definition.template().relationships.get(link.relationship)?;
        let mut call = Call::new(definition, name, find_operation(relationship.operations(side), name)?);
        call.key.link = Some((side, relationship.types.name().into(), link.target.clone()));
        call.link = Some((link.clone(), side));
        Some(call)
    }

    /// The calls of each relationship that maps `name`, in the template's order.
    pub fn of_links(
        definition: &InstanceSpec,
        name: &str,
        keep: impl Fn(&Link, &Relationship) -> bool,
    ) -> Vec<Vec<Call>> {
        let links: Vec<_> =
            definition.links().filter(|(link, relationship)| keep(link, relationship)).map(|(link, _)| link).collect();
        let both_sides =
            |link: &&Link| [Side::Source, Side::Target].map(|side| Call::of_link(definition, link, side, name));
        let groups = links.chunk_by(|a, b| a.relationship == b.relationship);
        groups
            .map(|links| links.iter().flat_map(both_sides).flatten().collect::<Vec<_>>())
            .filter(|calls| !calls.is_empty())
            .collect()
    }

    /// What `SELF`, `SOURCE` and `TARGET` mean in its inputs. `target` is the other end of its relationship.
    pub(crate) fn scope(&self, target: Option<&Arc<Instance>>) -> Scope {
        let own = (&self.definition.instance).into();
        let relationship =
            self.link.as_ref().and_then(|(link, _)| self.definition.template().relationships.get(link.relationship));
        match target.zip(relationship) {
            Some((target, relationship)) => {
                Scope::Link { source: own, target: (&Instance::known_as(target, &relationship.target)).into() }
            }
            None => Scope::Node(own),
        }
    }

    /// An extra input that takes the place of one of the operation's own.
    pub fn overridden_input(&self) -> Option<&String> {
        self.extra_inputs.keys().find(|name| self.operation.inputs.get(name).is_some())
    }

    pub fn tolerating(self, tolerance: Tolerance) -> Call {
        Call { tolerance, ..self }
    }
}

impl From<Call> for Step {
    fn from(call: Call) -> Step {
        Step::Calls(vec![call])
    }
}

impl Step {
    pub fn calls(&self) -> &[Call] {
        match self {
            Step::Calls(calls) => calls,
            _ => &[],
        }
    }
}
