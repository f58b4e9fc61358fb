//! Evaluates intrinsic functions, at any nesting. Without a `World`, the run-time ones stay as calls.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::{Input, Instance, InstanceId, Topology, Values, path, text};
use crate::blueprint::{Function, NodeId, Primitive, dotted};
use crate::yaml::{Kind, MAX_DEPTH, Node, Span};

const MAX_CALL_DEPTH: usize = 50;
/// Roughly the bytes that one evaluation may build, so that references that double are refused.
const BUDGET: usize = 96 << 20;
const COST_OF_A_VALUE: usize = 96;

/// Why a function has no value.
#[derive(Clone, Debug, thiserror::Error)]
pub enum EvalError {
    #[error("{message}")]
    Invalid { message: String, span: Span },
    /// Kept apart, as the one mistake that checking the calls cannot have reported already.
    #[error("{message}")]
    NoProperty { message: String, span: Span },
    /// Only while planning: this node has yet to run.
    #[error("known after `{0}` is installed")]
    Later(NodeId),
}

impl From<String> for EvalError {
    fn from(message: String) -> Self {
        EvalError::Invalid { message, span: Span::NONE }
    }
}

/// The state that run-time functions read.
pub trait World {
    fn instances(&self, node: &NodeId) -> Vec<Arc<Instance>>;
    /// The runtime property at `path`, unless it is absent or null.
    fn runtime_property(&self, instance: &Instance, path: &[Value]) -> Result<Option<Value>, EvalError>;
    fn secret(&self, name: &str) -> Result<String, EvalError>;
    /// Hears of what `get_secret` took out of a secret.
    #[doc(hidden)]
    fn note_secret_part(&self, _part: &Value) {}
    /// The functions that read labels, the deployment itself, or other deployments.
    fn lookup(&self, function: Function, arguments: &Value) -> Result<Value, EvalError>;
}

#[derive(Clone, Debug)]
pub struct Subject {
    pub node: NodeId,
    pub instance: Option<Arc<Instance>>,
}

impl From<&Arc<Instance>> for Subject {
    fn from(instance: &Arc<Instance>) -> Self {
        Subject { node: instance.node.clone(), instance: Some(instance.clone()) }
    }
}

/// What `SELF`, `SOURCE` and `TARGET` stand for.
#[derive(Clone, Debug)]
pub enum Scope {
    Deployment,
    Node(Subject),
    Link { source: Subject, target: Subject },
}

/// Hears of each `get_input`: the input's name, the path into it, and where it is read.
pub type InputListener<'a> = &'a dyn Fn(&str, &[Value], &Scope);

pub struct Evaluator<'a> {
    topology: &'a Topology,
    world: Option<&'a dyn World>,
    /// Beat the topology's own inputs.
    newer_inputs: Option<&'a IndexMap<String, Node>>,
    keeps: Option<fn(Function) -> bool>,
    on_input: Option<InputListener<'a>>,
    /// Calls that are being evaluated, outermost first.
    calls: RefCell<Vec<Span>>,
    depth: Cell<usize>,
    spent: Cell<usize>,
    values: Tally,
}

/// How many values this process has evaluated.
pub(crate) static VALUES_EVALUATED: AtomicUsize = AtomicUsize::new(0);

/// Adds up by itself, so that threads seldom touch the shared count.
#[derive(Default)]
struct Tally(Cell<usize>);

impl Drop for Tally {
    fn drop(&mut self) {
        VALUES_EVALUATED.fetch_add(self.0.get(), Ordering::Relaxed);
    }
}

pub fn has_calls(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_calls),
        Value::Object(entries) => Function::called_by_value(value).is_some() || entries.values().any(has_calls),
        _ => false,
    }
}

impl<'a> Evaluator<'a> {
    pub fn without_state(topology: &'a Topology) -> Self {
        Evaluator {
            topology,
            world: None,
            newer_inputs: None,
            keeps: Some(Function::is_run_time),
            on_input: None,
            calls: RefCell::default(),
            depth: Cell::new(0),
            spent: Cell::new(0),
            values: Tally::default(),
        }
    }

    pub fn new(topology: &'a Topology, world: &'a dyn World) -> Self {
        Evaluator { world: Some(world), keeps: None, ..Evaluator::without_state(topology) }
    }

    pub fn with_inputs(self, inputs: &'a IndexMap<String, Node>) -> Self {
        Evaluator { newer_inputs: Some(inputs), ..self }
    }

    pub fn on_input(self, listener: InputListener<'a>) -> Self {
        Evaluator { on_input: Some(listener), ..self }
    }

    /// Leaves these functions as calls, with their arguments evaluated.
    pub fn keeping(self, keeps: fn(Function) -> bool) -> Self {
        Evaluator { keeps: Some(keeps), ..self }
    }

    /// Evaluates properties or inputs, whose keys are names even if a function has the same one.
    pub fn fields(&self, fields: &Node, scope: &Scope) -> Result<Values, EvalError> {
        let mut values = Values::with_capacity(fields.entries().len());
        for (key, node) in fields.entries() {
            values.insert(key.as_str().into(), self.value(node, scope)?);
        }
        Ok(values)
    }

    pub fn value(&self, node: &Node, scope: &Scope) -> Result<Value, EvalError> {
        self.values.0.update(|count| count + 1);
        self.spend(COST_OF_A_VALUE + node.as_str().map_or(0, str::len))?;
        if self.depth.get() >= 2 * MAX_DEPTH {
            return Err(self.too_deep());
        }
        self.depth.update(|depth| depth + 1);
        let result = match (&node.kind, Function::called_by(node)) {
            (_, Some((function, arguments))) => self.traced_call(function, arguments, node, scope),
            (Kind::Map(_), None) => self.fields(node, scope).map(Value::Object),
            (Kind::List(items), None) => items.iter().map(|item| self.value(item, scope)).collect(),
            _ => Ok(node.to_value()),
        };
        self.depth.update(|depth| depth - 1);
        result
    }

    fn spend(&self, cost: usize) -> Result<(), EvalError> {
        self.spent.update(|spent| spent + cost);
        if self.spent.get() > BUDGET {
            return Err(format!("evaluating this builds more than the limit of {} MiB", BUDGET >> 20).into());
        }
        Ok(())
    }

    fn too_deep(&self) -> EvalError {
        let message = format!("functions refer to each other in a circle, or more than {MAX_CALL_DEPTH} deep");
        EvalError::Invalid { message, span: self.calls.borrow().iter().min().copied().unwrap_or_default() }
    }

    /// Makes an error point at the innermost call that has a position.
    fn traced_call(
        &self,
        function: Function,
        arguments: &Node,
        call: &Node,
        scope: &Scope,
    ) -> Result<Value, EvalError> {
        if self.calls.borrow().len() >= MAX_CALL_DEPTH {
            return Err(self.too_deep());
        }
        self.calls.borrow_mut().push(call.span);
        let result = self.value(arguments, scope).and_then(|arguments| self.call(function, arguments, call, scope));
        self.calls.borrow_mut().pop();
        result.map_err(|error| match error {
            EvalError::Invalid { message, span: Span::NONE } => EvalError::Invalid { message, span: call.span },
            EvalError::NoProperty { message, span: Span::NONE } => EvalError::NoProperty { message, span: call.span },
            other => other,
        })
    }

    fn call(&self, function: Function, arguments: Value, call: &Node, scope: &Scope) -> Result<Value, EvalError> {
        let items = arguments.as_array().map_or(std::slice::from_ref(&arguments), Vec::as_slice);
        let is_pending = |keeps: fn(Function) -> bool| match function {
            Function::Merge => items.iter().any(|item| Function::called_by_value(item).is_some()),
            _ => keeps(function) || has_calls(&arguments),
        };
        let unevaluated = || {
            let mut kept = call.to_value();
            kept[function.name()] = arguments.clone();
            kept
        };
        if self.keeps.is_some_and(is_pending) {
            return Ok(unevaluated());
        }
        let misuse = || EvalError::from(format!("`{}` takes {}", function.name(), function.usage()));
        let named = || items.split_first().map(|(name, path)| (dotted(name), path)).ok_or_else(misuse);
        let world = || self.world.ok_or_else(misuse);
        match function {
            Function::GetInput => {
                let (name, path) = named()?;
                let found = self.input(&name, path, scope)?.unwrap_or_else(unevaluated);
                check_type(&name, &found, call.at("type"))?;
                Ok(found)
            }
            Function::GetProperty => {
                let (node, path) = named()?;
                Ok(self.property(&node, path, call, scope)?.unwrap_or_else(unevaluated))
            }
            Function::GetAttribute => {
                let (node, path) = named()?;
                let subject = self.subject(&node, scope)?;
                let Some(instance) = subject.instance else {
                    let count = world()?.instances(&subject.node).len();
                    let advice = if count == 0 { "" } else { "; `get_attributes_list` reads them all" };
                    return Err(format!(
                        "`get_attribute` needs one instance of `{node}`, but there are {count}{advice}"
                    )
                    .into());
                };
                self.attribute(world()?, &instance, path)
            }
            Function::GetAttributesList | Function::GetAttributesDict => {
                let (node, paths) = named()?;
                self.attributes(world()?, function, &self.subject(&node, scope)?.node, paths)
            }
            Function::GetSecret => {
                let (name, path) = named()?;
                let part = secret_part(&name, world()?.secret(&name)?, path)?;
                world()?.note_secret_part(&part);
                Ok(part)
            }
            _ if function.is_run_time() => world()?.lookup(function, &arguments),
            _ => {
                let result = text::apply(function, &arguments)?;
                self.spend(
                    result.as_str().map_or(0, str::len) + result.as_array().map_or(0, Vec::len) * COST_OF_A_VALUE,
                )?;
                Ok(result)
            }
        }
    }

    /// `None` keeps the call.
    fn input(&self, name: &str, path: &[Value], scope: &Scope) -> Result<Option<Value>, EvalError> {
        let newer = self.newer_inputs.and_then(|inputs| inputs.get(name));
        let input = match newer.map_or_else(|| self.topology.input(name), Input::Known) {
            Input::Known(input) => input,
            Input::Unknown if self.keeps.is_some() => return Ok(None),
            Input::Unknown => return Err(format!("the input `{name}` is not known yet").into()),
            Input::Undeclared => return Err(format!("there is no input `{name}`").into()),
        };
        self.on_input.inspect(|listener| listener(name, path, scope));
        self.follow(input, path, scope)?.map_err(|lack| format!("input `{name}` {lack}").into())
    }

    fn property(&self, node: &str, path: &[Value], call: &Node, scope: &Scope) -> Result<Option<Value>, EvalError> {
        let subject = self.subject(node, scope)?;
        let name = subject.node.clone();
        let properties = &self.topology.node(&name).ok_or_else(|| format!("there is no node `{name}`"))?.properties;
        // A property that names itself is left as it is.
        let is_own = matches!(scope, Scope::Node(own) if own.node == name);
        if is_own && path.iter().try_fold(properties, child) == Some(call) {
            return Ok(None);
        }
        let Some((first, rest)) = path.split_first().filter(|(first, _)| child(properties, first).is_some()) else {
            let lack = path::lacks(&properties.to_value(), path.first().unwrap_or(&Value::Null));
            let message = format!("node `{name}` {}", lack.replacen("key", "property", 1));
            return Err(EvalError::NoProperty { message, span: Span::NONE });
        };
        let first = dotted(first);
        let found = self.follow(properties.at(&first), rest, &Scope::Node(subject))?;
        found.map_err(|lack| format!("property `{first}` of node `{name}` {lack}").into())
    }

    /// Evaluates only what lies on `path`. The inner error tells what is lacking; `None` is a path
    /// through a call that is being kept.
    fn follow(
        &self,
        mut node: &Node,
        mut path: &[Value],
        scope: &Scope,
    ) -> Result<Result<Option<Value>, String>, EvalError> {
        while let Some((key, rest)) = path.split_first().filter(|_| Function::called_by(node).is_none()) {
            match child(node, key) {
                Some(next) => (node, path) = (next, rest),
                None => return Ok(Err(path::lacks(&node.to_value(), key))),
            }
        }
        let whole = self.value(node, scope)?;
        if path.is_empty() {
            return Ok(Ok(Some(whole)));
        }
        let mut value = &whole;
        for key in path {
            if self.keeps.is_some() && Function::called_by_value(value).is_some() {
                return Ok(Ok(None));
            }
            match path::step(value, key) {
                Some(next) => value = next,
                None => return Ok(Err(path::lacks(value, key))),
            }
        }
        Ok(Ok(Some(value.clone())))
    }

    /// The node that `name` means here, and its instance if that is clear.
    fn subject(&self, name: &str, scope: &Scope) -> Result<Subject, EvalError> {
        let viewers = match (name, scope) {
            ("SELF", Scope::Node(own))
            | ("SOURCE", Scope::Link { source: own, .. })
            | ("TARGET", Scope::Link { target: own, .. }) => {
                return Ok(own.clone());
            }
            ("SELF" | "SOURCE" | "TARGET", _) => return Err(format!("`{name}` has no meaning here").into()),
            (_, Scope::Deployment) => vec![],
            (_, Scope::Node(own)) => vec![(own, true)],
            (_, Scope::Link { source, target }) => vec![(source, false), (target, false)],
        };
        let Some((node, _)) = self.topology.blueprint.nodes.get_key_value(name) else {
            return Err(format!("there is no node `{name}`").into());
        };
        let candidates = self.world.map(|world| world.instances(node)).unwrap_or_default();
        let instance = match candidates.as_slice() {
            [only] => Some(only),
            several => {
                viewers.into_iter().find_map(|(viewer, by_links)| viewer.instance.as_ref()?.pick(several, by_links))
            }
        };
        Ok(Subject { node: node.clone(), instance: instance.cloned() })
    }

    fn attribute(&self, world: &dyn World, instance: &Arc<Instance>, path: &[Value]) -> Result<Value, EvalError> {
        let own = Scope::Node(instance.into());
        let identity = match path {
            [name] if name == "node_instance_id" => Some(json!(instance.id)),
            [name] if name == "node_instance_index" => Some(json!(instance.index)),
            _ => None,
        };
        let stored = match world.runtime_property(instance, path) {
            Err(EvalError::Later(_)) if identity.is_some() => None,
            other => other?,
        };
        match stored.or(identity) {
            Some(value) if has_calls(&value) => self.value(&Node::from(&value), &own),
            Some(value) => Ok(value),
            None => {
                let Some(template) = self.topology.node(&instance.node) else { return Ok(Value::Null) };
                // A property that reads the attribute of its own name has nothing to fall back on.
                let circles =
                    path.iter().try_fold(&template.properties, child).and_then(Function::called_by).is_some_and(
                        |(function, arguments)| {
                            let arguments: Vec<_> = arguments.items().iter().map(Node::to_value).collect();
                            let is_own = |node: &Value| node == "SELF" || node == instance.node.as_str();
                            function == Function::GetAttribute
                                && arguments.split_first().is_some_and(|(node, rest)| is_own(node) && rest == path)
                        },
                    );
                Ok(if circles { None } else { self.follow(&template.properties, path, &own)?.ok().flatten() }
                    .unwrap_or_default())
            }
        }
    }

    fn attributes(
        &self,
        world: &dyn World,
        function: Function,
        node: &NodeId,
        paths: &[Value],
    ) -> Result<Value, EvalError> {
        let instances = world.instances(node);
        if function == Function::GetAttributesList {
            return instances.iter().map(|instance| self.attribute(world, instance, paths)).collect();
        }
        let of_one = |instance: &Arc<Instance>| -> Result<(InstanceId, Value), EvalError> {
            let read = |path: &Value| {
                let steps = path.as_array().map_or(std::slice::from_ref(path), Vec::as_slice);
                Ok((dotted(path), self.attribute(world, instance, steps)?))
            };
            Ok((instance.id.clone(), paths.iter().map(read).collect::<Result<Value, EvalError>>()?))
        };
        instances.iter().map(|instance| of_one(instance).map(|(id, values)| (id.to_string(), values))).collect()
    }
}

fn child<'n>(node: &'n Node, key: &Value) -> Option<&'n Node> {
    match node.as_list() {
        Some(items) => items.get(path::position(key.as_i64()?, items.len())?),
        None => node.get(&dotted(key)),
    }
}

/// `{get_input: NAME, type: TYPE}` insists on the type.
fn check_type(name: &str, value: &Value, wanted: &Node) -> Result<(), EvalError> {
    let Some((type_name, primitive)) = wanted.as_str().and_then(|name| Some((name, Primitive::named(name)?))) else {
        return Ok(());
    };
    let value = Node::from(value);
    if primitive.admits(&value) || Function::called_by(&value).is_some() {
        return Ok(());
    }
    Err(format!("input `{name}` must be of type `{type_name}` here, but is {}", value.describe()).into())
}

/// No message quotes the secret or its keys.
fn secret_part(name: &str, secret: String, path: &[Value]) -> Result<Value, EvalError> {
    if path.is_empty() {
        return Ok(secret.into());
    }
    let parsed: Value =
        serde_json::from_str(&secret).map_err(|_| format!("secret `{name}` is read by a path, but is not JSON"))?;
    let found = path.iter().try_fold(&parsed, path::step);
    Ok(found.ok_or_else(|| format!("secret `{name}` has nothing at `{}`", dotted(&path.into())))?.clone())
}
