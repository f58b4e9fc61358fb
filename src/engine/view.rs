//! What run-time functions see: runtime properties, secrets, labels and other deployments.

use std::cell::RefCell;
use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::{OpenDeployment, SideEffect};
use crate::blueprint::{Function, NodeId, Template, and_suggestion, dotted};
use crate::state::{self, DeploymentId, InstanceRecord, Lookups, Revision, Summary, is_sensitive_name};
use crate::topology::{EvalError, Evaluator, Instance, InstanceId, Scope, Values, World, path};
use crate::workflow::InstanceSpec;
use crate::yaml::Node;

const MAX_DEPLOYMENT_DEPTH: usize = 16;

/// One deployment, as its functions see it.
pub struct View<'a> {
    deployment: &'a OpenDeployment,
    /// While planning: the instances whose attributes are about to change.
    pub pending: Option<&'a HashSet<InstanceId>>,
    /// While comparing: the instance whose own attributes, and those of later nodes, read as unset.
    compared: Option<&'a InstanceSpec>,
    pub(super) is_teardown: bool,
    /// For a removal: the record whose install found attributes and capabilities, which are given again.
    pub(super) made: Option<Arc<InstanceRecord>>,
    trace: RefCell<Trace>,
    depth: usize,
}

/// What an evaluation met on its way.
#[derive(Default)]
pub(super) struct Trace {
    pub has_secret: bool,
    /// Gathered only for a baseline.
    pub lookups: Lookups,
    /// The attributes that an installed instance turned out not to have.
    pub unset: Vec<(InstanceId, String)>,
}

impl From<state::Error> for EvalError {
    fn from(error: state::Error) -> Self {
        error.to_string().into()
    }
}

impl<'a> View<'a> {
    pub fn of(deployment: &'a OpenDeployment) -> Self {
        View {
            deployment,
            pending: None,
            compared: None,
            is_teardown: false,
            made: None,
            trace: RefCell::default(),
            depth: 0,
        }
    }

    pub(super) fn for_baseline(
        deployment: &'a OpenDeployment,
        spec: &'a InstanceSpec,
        pending: Option<&'a HashSet<InstanceId>>,
    ) -> Self {
        View { pending, compared: Some(spec), ..View::of(deployment) }
    }

    /// What was met since this was last asked.
    pub(super) fn take_trace(&self) -> Trace {
        self.trace.take()
    }

    /// Runs `read` with an evaluator for `revision`, under the inputs that workflows were given since.
    pub fn evaluate<T>(&self, revision: &Revision, read: impl FnOnce(Evaluator<'_>) -> T) -> T {
        let overrides = self.deployment.read(|stored| stored.overrides.clone());
        read(Evaluator::new(&revision.topology, self).with_inputs(&overrides))
    }

    /// Evaluates an output, a capability or a label of the newest revision.
    pub fn value(&self, node: &Node) -> Result<Value, EvalError> {
        self.evaluate(&self.deployment.newest().1, |evaluator| evaluator.value(node, &Scope::Deployment))
    }

    /// Outputs or capabilities. One that cannot be evaluated, as when its secret is missing, is left out.
    pub fn values(&self, declared: &IndexMap<String, Node>) -> Values {
        declared.iter().filter_map(|(name, node)| Some((name.clone(), self.value(node).ok()?))).collect()
    }

    /// Whether the value at `path` is kept for the removal. A credential is not, since only today's will work.
    fn keeps_lookup(&self, path: &[Value]) -> bool {
        self.compared.is_some() && !path.iter().filter_map(Value::as_str).any(is_sensitive_name)
    }

    /// Whether an attribute that the instance lacks is null for good: it is installed, and has no such property.
    fn has_no_fallback(&self, record: &InstanceRecord, steps: &[Value]) -> bool {
        let name = steps.first().and_then(Value::as_str).unwrap_or_default();
        let newest = self.deployment.newest().1;
        let is_property =
            newest.topology.node(&record.instance.node).is_none_or(|node| node.properties.get(name).is_some());
        record.state == state::InstanceState::Started && !is_property && !name.starts_with("node_instance_")
    }

    /// Fails while planning, if a step of another instance is expected to write the value.
    fn foresee(&self, effect: SideEffect) -> Result<(), EvalError> {
        match self.compared.and_then(|own| self.deployment.foresee_read(effect, &own.instance)) {
            Some(writer) => Err(EvalError::Later(writer)),
            None => Ok(()),
        }
    }

    fn capability(&self, deployment: &str, arguments: &[Value]) -> Result<Value, EvalError> {
        if self.depth >= MAX_DEPLOYMENT_DEPTH {
            return Err(format!(
                "the capabilities of `{deployment}` and `{}` refer to each other in a circle",
                self.deployment.id
            )
            .into());
        }
        if let Some(value) = self.made.as_ref().and_then(|made| made.looked_up_capability(deployment, arguments)) {
            return Ok(value.clone());
        }
        let id = DeploymentId::from(deployment);
        let other = self.deployment.other(&id)?;
        let other = other.ok_or_else(|| format!("there is no deployment `{id}`; `ctl deployments` lists them"))?;
        let (name, rest) =
            arguments.split_first().map_or((String::new(), arguments), |(name, rest)| (dotted(name), rest));
        let revision = other.newest().1;
        let declared = &revision.topology.blueprint.capabilities;
        let Some(node) = declared.get(&name) else {
            let help = and_suggestion(&name, declared.keys().map(String::as_str));
            return Err(format!("deployment `{id}` has no capability `{name}`{help}").into());
        };
        let theirs = View { depth: self.depth + 1, ..View::of(&other) };
        let value = theirs.value(node).map_err(|error| format!("capability `{name}` of deployment `{id}`: {error}"))?;
        let has_secret = theirs.take_trace().has_secret;
        self.trace.borrow_mut().has_secret |= has_secret;
        // What is being taken down reads it for the last time.
        if !self.is_teardown && id != self.deployment.id && !self.deployment.read(|own| own.summary.uses.contains(&id))
        {
            self.deployment.update_deployment(|own| own.summary.uses.extend([id.clone()]))?;
            // The use is recorded before the look, so an uninstall that has not begun yet will see it.
            if self.deployment.is_writable()
                && let Err(why) = self.deployment.require_staying([&id])
            {
                self.deployment.update_deployment(|own| _ = own.summary.uses.shift_remove(&id))?;
                return Err(why.into());
            }
        }
        let found =
            path::require(&value, rest).map_err(|lack| format!("capability `{name}` of deployment `{id}` {lack}"))?;
        other.mask.learn_field(&name, &value);
        self.deployment.mask.learn_from(&other.mask, found);
        if self.keeps_lookup(arguments) && !has_secret {
            self.trace.borrow_mut().lookups.add_capability(deployment, arguments, found.clone());
        }
        Ok(found.clone())
    }

    fn label(&self, own: &Summary, key: &str, index: Option<&Value>) -> Result<Value, EvalError> {
        let values = own.labels.get(key).ok_or_else(|| {
            format!("deployment `{}` has no label `{key}`; give it with `--label {key}=VALUE`", own.id)
        })?;
        let Some(index) = index.map(dotted) else { return Ok(json!(values)) };
        let value = index.parse().ok().and_then(|index| values.get(path::position(index, values.len())?));
        Ok(json!(value.ok_or_else(|| format!("label `{key}` has no index {index}: it has {} values", values.len()))?))
    }

    fn system(&self, own: &Summary, entity: &str, field: &str) -> Result<Value, EvalError> {
        let display_name = self.deployment.newest().1.topology.blueprint.display_name.clone();
        Ok(match (entity, field) {
            ("tenant", "name") => json!("default_tenant"),
            ("deployment", "name") if !display_name.is_null() && self.depth < MAX_DEPLOYMENT_DEPTH => {
                View { depth: MAX_DEPLOYMENT_DEPTH, ..View::of(self.deployment) }.value(&display_name)?
            }
            ("deployment", "id" | "name") => json!(own.id),
            ("deployment", "blueprint") => json!(own.blueprint_name()),
            ("deployment", "owner") => json!(std::env::var("USER").unwrap_or_else(|_| "admin".into())),
            _ => return Err(format!("`get_sys` takes {}", Function::GetSys.usage()).into()),
        })
    }
}

/// Whether a relationship has written the attribute before, or nothing at all has given it a value yet.
fn may_be_written_by_link(record: &InstanceRecord, template: Option<&Template>, steps: &[Value]) -> bool {
    let Some(name) = steps.first().and_then(Value::as_str) else { return false };
    let is_given = record.runtime_properties.contains_key(name)
        || template.is_some_and(|template| template.properties.get(name).is_some());
    record.is_written_by_link(name) || record.is_written_by_own_link(name) || !is_given
}

impl World for View<'_> {
    fn instances(&self, node: &NodeId) -> Vec<Arc<Instance>> {
        // Those that it was made with may have left the blueprint first.
        let read = self.made.as_ref().map(|made| made.looked_up_instances(node)).unwrap_or_default();
        if read.is_empty() || read.iter().any(|id| self.deployment.record(id).is_some()) {
            return self.deployment.instances_of(node, self.is_teardown);
        }
        read.into_iter().zip(1..).map(|(id, index)| Instance::unrelated(id, node, index).into()).collect()
    }

    fn runtime_property(&self, instance: &Instance, steps: &[Value]) -> Result<Option<Value>, EvalError> {
        let is_hidden = self.compared.is_some_and(|own| {
            let later = own.revision.topology.unordered_reads.get(&own.instance.node);
            *own.id() == instance.id || later.is_some_and(|nodes| nodes.contains(&instance.node))
        });
        if is_hidden {
            return Ok(None);
        }
        if self.pending.is_some_and(|pending| pending.contains(&instance.id)) {
            return Err(EvalError::Later(instance.node.clone()));
        }
        if let Some(value) = self.made.as_ref().and_then(|made| made.looked_up_attribute(&instance.id, steps)) {
            return Ok(Some(value.clone()).filter(|value| !value.is_null()));
        }
        let Some(record) = self.deployment.record(&instance.id) else { return Ok(None) };
        if self
            .compared
            .is_some_and(|own| may_be_written_by_link(&record, own.revision.topology.node(&instance.node), steps))
        {
            self.foresee(SideEffect::Links(instance.id.clone()))?;
        }
        let found = path::attribute(&record.runtime_properties, steps);
        let found = found.map_err(|lack| format!("an attribute of `{}` {lack}", instance.node))?;
        if found.is_none() && self.compared.is_none() && self.has_no_fallback(&record, steps) {
            let name = format!("`{}` of `{}`", dotted(&steps.into()), instance.node);
            self.trace.borrow_mut().unset.push((instance.id.clone(), name));
        }
        if self.keeps_lookup(steps) {
            let lookups = &mut self.trace.borrow_mut().lookups;
            lookups.add_instance(instance);
            lookups.add_attribute(&instance.id, steps, found.cloned().unwrap_or_default());
        }
        Ok(found.cloned())
    }

    fn secret(&self, name: &str) -> Result<String, EvalError> {
        self.trace.borrow_mut().has_secret = true;
        self.foresee(SideEffect::Secret(name.into()))?;
        let value = self.deployment.secret(name)?;
        Ok(value.ok_or_else(|| format!("there is no secret `{name}`; set it with `ctl secrets set {name}`"))?)
    }

    fn note_secret_part(&self, part: &Value) {
        self.deployment.mask.learn_all(part);
    }

    fn lookup(&self, function: Function, arguments: &Value) -> Result<Value, EvalError> {
        let items = arguments.as_array().map_or(std::slice::from_ref(arguments), Vec::as_slice);
        let text = |at: usize| items.get(at).map(dotted).unwrap_or_default();
        let own = self.deployment.read(|stored| stored.summary.clone());
        match function {
            Function::GetCapability => self.capability(&text(0), items.get(1..).unwrap_or_default()),
            Function::GetEnvironmentCapability => {
                let parent = own.parent().ok_or_else(|| {
                    format!(
                        "deployment `{}` has no parent to read `{}` from; give one with `--parent ID`",
                        own.id,
                        text(0)
                    )
                })?;
                self.capability(parent.as_str(), items)
            }
            Function::GetLabel => self.label(&own, &text(0), items.get(1)),
            Function::GetSys => self.system(&own, &text(0), &text(1)),
            Function::GetConsumers => {
                let consumers = self.deployment.store.consumers(&own.id)?;
                Ok(if text(0) == "count" { consumers.len().into() } else { json!(consumers) })
            }
            _ => Err(format!("ctl does not support `{}`: it has no deployment groups", function.name()).into()),
        }
    }
}
