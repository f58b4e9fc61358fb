//! An instance as an operation sees it: its own, an end of its relationship, or one that it is related to.

use std::collections::HashSet;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::credentials::{has_credential, is_credential, renew};
use super::masking::{SECRET_TEXTS, note_secret_texts};
use super::{Backend, Mode, Purpose, Result, Session, View, decode};
use crate::blueprint::{Function, Hierarchy, NodeId, Template};
use crate::state::{Amendment, Identity, InstanceRecord, InstanceState, LINK_WRITES, OWN_LINK_WRITES, Resource};
use crate::topology::{EvalError, Evaluator, Instance, InstanceId, Scope, Values};
use crate::workflow::{Call, InstanceSpec, operation};
use crate::yaml::Node;

/// A note that is different after each install that changes the instance. It is kept only under `plugin:ctl`.
pub(super) const LAST_CHANGE: &str = "last change";

/// The notes that `note_writes` keeps, each with an entry for each runtime property.
const NOTES_OF_WRITES: [&str; 3] = [SECRET_TEXTS, LINK_WRITES, OWN_LINK_WRITES];

/// How functions are evaluated.
#[derive(Clone, Default)]
pub(super) struct EvalMode {
    /// Run-time functions stay as calls.
    pub is_static: bool,
    pub is_teardown: bool,
    pub pending: Option<Arc<HashSet<InstanceId>>>,
    /// Knows which fields are credentials.
    pub backend: Option<Arc<dyn Backend>>,
    /// The instance whose step is running, if one is.
    pub actor: Option<Arc<Instance>>,
    /// That step is a relationship's.
    pub is_link: bool,
}

impl EvalMode {
    pub fn for_call(session: &Session, call: &Call, mode: &Mode) -> EvalMode {
        let backend = session.environment.backends.operation(&call.operation.implementation).map(|found| found.backend);
        let plain = EvalMode { backend, ..EvalMode::default() };
        match mode {
            Mode::Check => EvalMode { is_static: true, ..plain },
            Mode::Preview(pending) => EvalMode { pending: Some(pending.clone()), ..plain },
            Mode::Run { .. } => {
                let state = session.deployment.record(call.definition.id()).map(|record| record.state);
                let is_going = matches!(state, Some(InstanceState::Stopping | InstanceState::Deleting));
                let is_teardown = is_going || call.key.operation == operation::UNLINK;
                EvalMode {
                    is_teardown,
                    actor: Some(call.definition.instance.clone()),
                    is_link: call.link.is_some(),
                    ..plain
                }
            }
        }
    }
}

/// One instance of a node, with its spec and its record.
#[derive(Clone)]
pub struct NodeInstance {
    pub definition: InstanceSpec,
    pub(super) session: Session,
    pub(super) mode: EvalMode,
}

/// One of an instance's relationships, to one instance of its target.
pub struct Related {
    pub types: Hierarchy,
    /// The relationship's own.
    pub properties: Value,
    pub target: NodeInstance,
}

impl NodeInstance {
    pub(super) fn new(session: &Session, definition: InstanceSpec) -> NodeInstance {
        let create = definition.template().operations.get(operation::CREATE);
        let backend = create
            .and_then(|create| session.environment.backends.operation(&create.implementation))
            .map(|found| found.backend);
        NodeInstance { definition, session: session.clone(), mode: EvalMode { backend, ..EvalMode::default() } }
    }

    pub fn session(&self) -> &Session {
        &self.session
    }

    pub fn id(&self) -> &InstanceId {
        self.definition.id()
    }

    pub fn node(&self) -> &NodeId {
        &self.definition.instance.node
    }

    pub fn instance(&self) -> &Instance {
        &self.definition.instance
    }

    pub fn types(&self) -> &Hierarchy {
        &self.definition.template().types
    }

    pub fn record(&self) -> Arc<InstanceRecord> {
        let unknown =
            || InstanceRecord::new(self.definition.instance.clone(), self.definition.revision_id.clone()).into();
        self.session.deployment.record(self.id()).unwrap_or_else(unknown)
    }

    /// Whether Cloudify installed the instance, and so left no record but its runtime properties.
    pub fn is_imported(&self) -> bool {
        self.record().is_imported()
    }

    /// While planning: whether this instance is about to be created or changed.
    pub fn is_pending(&self) -> bool {
        self.mode.pending.as_ref().is_some_and(|pending| pending.contains(self.id()))
    }

    /// Evaluated afresh at each call.
    pub fn properties(&self) -> Result<Values> {
        let scope = Scope::Node((&self.definition.instance).into());
        Ok(self.evaluate(&self.definition.template().properties, |newest| Some(&newest.properties), &scope)?)
    }

    /// One of them, whether or not the others can be evaluated yet.
    pub(crate) fn property(&self, name: &str) -> Result<Option<Value>> {
        let properties = &self.definition.template().properties;
        let only = properties.entries().iter().filter(|(key, _)| key.as_str() == name);
        let only = Node::map(only.map(|(key, node)| (key.clone(), node.clone())).collect(), properties.span);
        let scope = Scope::Node((&self.definition.instance).into());
        Ok(self.evaluate(&only, |newest| Some(&newest.properties), &scope)?.shift_remove(name))
    }

    pub fn properties_as<T: DeserializeOwned>(&self) -> Result<T> {
        decode(&format!("the properties of `{}`", self.node()), &self.properties()?.into())
    }

    /// With the calls of some functions left in place, to hand a reference on rather than its value.
    pub fn properties_keeping(&self, keeps: fn(Function) -> bool) -> Result<Values> {
        let scope = Scope::Node((&self.definition.instance).into());
        let read =
            |evaluator: Evaluator<'_>| evaluator.keeping(keeps).fields(&self.definition.template().properties, &scope);
        Ok(self.view().evaluate(&self.definition.revision, read)?)
    }

    pub fn runtime_properties(&self) -> Values {
        self.record().runtime_properties.clone()
    }

    /// Atomic. It is durable when the step ends, or after `Session::flush`.
    pub fn update_runtime_properties<T>(&self, change: impl FnOnce(&mut Values) -> T) -> Result<T> {
        let mut result = None;
        self.session.deployment.update(self.id(), |record| {
            let before = record.runtime_properties.clone();
            result = Some(change(&mut record.runtime_properties));
            self.note_writes(record, &changed_names(&before, &record.runtime_properties));
        })?;
        result.ok_or_else(|| self.gone())
    }

    /// As `update_runtime_properties`, for a change that touches no others than `names`. It costs the same however many
    /// others there are.
    pub(crate) fn update_named_properties<T>(
        &self,
        names: &[String],
        change: impl FnOnce(&mut Values) -> T,
    ) -> Result<T> {
        let mut result = None;
        self.session.deployment.amend(self.id(), |record| {
            let before: Vec<_> = names.iter().map(|name| record.runtime_properties.get(name).cloned()).collect();
            result = Some(change(&mut record.runtime_properties));
            let changed =
                names.iter().zip(before).filter(|(name, old)| record.runtime_properties.get(*name) != old.as_ref());
            let changed: Vec<_> = changed.map(|(name, _)| name.clone()).collect();
            self.note_writes(record, &changed);
            Amendment::of(record, changed, &NOTES_OF_WRITES)
        })?;
        result.ok_or_else(|| self.gone())
    }

    fn note_writes(&self, record: &mut InstanceRecord, changed: &[String]) {
        note_secret_texts(self.session.mask(), record, changed);
        let is_by_link = self.mode.actor.as_ref().is_some_and(|actor| actor.id != *self.id());
        if changed.is_empty() || !is_by_link && !self.mode.is_link {
            return;
        }
        self.session.deployment.note_side_effect();
        let changed = changed.iter().cloned();
        if is_by_link { record.add_link_writes(changed) } else { record.add_own_link_writes(changed) }
    }

    fn gone(&self) -> super::Failure {
        super::Failure::Fatal(format!("instance `{}` no longer exists", self.id()))
    }

    pub fn set_runtime_property(&self, name: &str, value: impl Into<Value>) -> Result<()> {
        self.update_named_properties(&[name.into()], |properties| _ = properties.insert(name.into(), value.into()))
    }

    /// What a back end keeps for itself. Notes are cleared when the instance is deleted.
    pub fn note(&self, key: &str) -> Option<Value> {
        self.record().notes.get(key).cloned()
    }

    /// Durable when the step ends, or after `Session::flush`.
    pub fn set_note(&self, key: &str, value: Option<Value>) -> Result<()> {
        Ok(self.session.deployment.update(self.id(), |record| set_entry(&mut record.notes, key, value))?)
    }

    /// For a script workflow, which manages states itself.
    pub fn set_state(&self, state: InstanceState) -> Result<()> {
        Ok(self.session.deployment.update(self.id(), |record| record.state = state)?)
    }

    /// What it claims, oldest first.
    pub fn resources(&self) -> indexmap::IndexMap<Identity, Resource> {
        self.record().resources.clone()
    }

    /// In the template's order, one for each instance of each target.
    pub fn relationships(&self) -> Vec<Related> {
        let related = self.definition.links().filter_map(|(link, relationship)| {
            Some(Related {
                types: relationship.types.clone(),
                properties: relationship.properties.to_value(),
                target: self.other(&link.target)?,
            })
        });
        related.collect()
    }

    /// Every instance that it comes after, directly or not.
    pub(crate) fn dependencies(&self) -> Vec<NodeInstance> {
        let mut seen = HashSet::from([self.id().clone()]);
        let (mut found, mut pending) = (Vec::new(), vec![self.clone()]);
        while let Some(next) = pending.pop() {
            let new = next.instance().dependencies().filter(|id| seen.insert((*id).clone()));
            let new: Vec<_> = new.filter_map(|id| self.other(id)).collect();
            pending.extend(new.iter().cloned());
            found.extend(new);
        }
        found
    }

    /// Stands for the last install that changed it, in a blueprint that imports `plugin:ctl`.
    pub(crate) fn last_change(&self) -> Option<Value> {
        self.note(LAST_CHANGE)
    }

    /// Whether Cloudify would have put an agent on this host.
    pub(crate) fn has_agent(&self) -> Result<bool> {
        let properties = Value::from(self.properties()?);
        Ok(properties["install_agent"].as_bool().unwrap_or(properties["agent_config"]["install_method"] != "none"))
    }

    /// The Compute instance that it is, or is inside.
    pub fn host(&self) -> Option<NodeInstance> {
        self.other(self.instance().host.as_ref()?)
    }

    /// The address of its host: the runtime property `ip`, or else the property.
    pub fn host_ip(&self) -> Result<Option<String>> {
        let Some(host) = self.host() else { return Ok(None) };
        let address =
            |values: &Values| values.get("ip").and_then(Value::as_str).filter(|ip| !ip.is_empty()).map(String::from);
        Ok(match address(&host.record().runtime_properties) {
            Some(ip) => Some(ip),
            None => address(&host.properties()?),
        })
    }

    /// Another instance: as this run wants it, unless this one is being removed.
    pub fn other(&self, id: &InstanceId) -> Option<NodeInstance> {
        let deployment = &self.session.deployment;
        let wanted = || if self.mode.is_teardown { None } else { deployment.wanted(id) };
        let definition =
            if id == self.id() { self.definition.clone() } else { wanted().or_else(|| deployment.definition(id))? };
        Some(NodeInstance { definition, ..self.clone() })
    }

    /// What functions find today.
    fn present_view(&self) -> View<'_> {
        let mut view = View::of(&self.session.deployment);
        view.pending = self.mode.pending.as_deref();
        view.is_teardown = self.mode.is_teardown;
        view
    }

    /// What was made is removed with the attributes and capabilities that it was made with.
    fn view(&self) -> View<'_> {
        let mut view = self.present_view();
        if self.mode.is_teardown {
            view.made = Some(self.record()).filter(|record| record.has_any_lookups());
        }
        view
    }

    /// Evaluates properties or inputs. Credentials are always today's: an old spec gets them from the newest
    /// blueprint, in which `newer` finds the same fields.
    pub(super) fn evaluate(
        &self,
        fields: &Node,
        newer: impl Fn(&Template) -> Option<&Node>,
        scope: &Scope,
    ) -> Result<Values, EvalError> {
        let own = &self.definition.revision;
        if self.mode.is_static {
            return Evaluator::without_state(&own.topology).fields(fields, scope);
        }
        let (view, present) = (self.view(), self.present_view());
        let (newest_id, newest) = self.session.deployment.newest();
        let may_be_outdated = newest_id != self.definition.revision_id || view.made.is_some();
        let newest_fields = newest.topology.node(self.node()).and_then(newer);
        let today = |name: &str, node: &Node| match newest_fields.and_then(|fields| fields.get(name)) {
            Some(node) => present.evaluate(&newest, |evaluator| evaluator.value(node, scope)),
            None => Evaluator::new(&own.topology, &present).with_inputs(&newest.topology.inputs).value(node, scope),
        };
        let mut values = Values::with_capacity(fields.entries().len());
        for (name, node) in fields.entries() {
            let mut value = view.evaluate(own, |evaluator| evaluator.value(node, scope));
            if value.is_err() && self.session.purpose == Purpose::Render {
                value = Ok(view.evaluate(own, |evaluator| as_far_as_known(&evaluator, node, scope)));
            }
            if view.made.is_some()
                && let (Some(backend), Ok(old)) = (self.mode.backend.as_deref(), &mut value)
                && let Ok(now) = present.evaluate(own, |evaluator| evaluator.value(node, scope))
            {
                renew(&backend.credentials().is_address, &mut vec![name.as_str()], old, &now);
            }
            if may_be_outdated
                && let Some(backend) = self.mode.backend.as_deref()
                && let Ok(new) = today(name.as_str(), node)
            {
                let path = &mut vec![name.as_str()];
                match &mut value {
                    Ok(old) => renew(&|path| is_credential(backend, path), path, old, &new),
                    // The old credential may be gone altogether, as when its secret was renamed.
                    Err(_) if has_credential(backend, path, &new) => value = Ok(new.clone()),
                    Err(_) => {}
                }
            }
            values.insert(name.as_str().into(), value?);
        }
        self.session.mask().learn_fields(&values);
        if self.mode.actor.as_ref().is_some_and(|actor| actor.id == *self.id()) && !self.mode.is_teardown {
            for (_, name) in view.take_trace().unset.into_iter().filter(|(id, _)| id != self.id()) {
                let warning = format!("`{}` reads the attribute {name}, which is not set, and gets null", self.node());
                self.session.say_once(crate::state::Level::Warning, warning);
            }
        }
        Ok(values)
    }
}

/// A call that has no value yet gives the reason in its place.
fn as_far_as_known(evaluator: &Evaluator<'_>, node: &Node, scope: &Scope) -> Value {
    let inner = |node| as_far_as_known(evaluator, node, scope);
    match evaluator.value(node, scope) {
        Ok(value) => value,
        Err(error) if Function::called_by(node).is_some() => format!("({error})").into(),
        Err(_) if node.as_list().is_some() => node.items().iter().map(inner).collect(),
        Err(_) => node.entries().iter().map(|(key, node)| (key.to_string(), inner(node))).collect(),
    }
}

fn changed_names(before: &Values, after: &Values) -> Vec<String> {
    let changed = before.iter().filter(|(name, value)| after.get(*name) != Some(value)).map(|(name, _)| name);
    changed.chain(after.keys().filter(|name| !before.contains_key(*name))).cloned().collect()
}

/// `None` removes the entry.
pub(super) fn set_entry(values: &mut Values, key: &str, value: Option<Value>) {
    match value {
        Some(value) => values.insert(key.into(), value),
        None => values.shift_remove(key),
    };
}
