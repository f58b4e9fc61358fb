//! The values by which an instance is compared with what was last applied.
//!
//! Credentials and the instance's own attributes are left out, and a secret counts by its digest.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::instance::is_credential;
use super::{Backend, Registry, Session, View};
use crate::blueprint::{Function, Implementation, Operation};
use crate::state::{Digest, StepBaseline};
use crate::topology::{EvalError, Evaluator, InstanceId, Scope, Values};
use crate::workflow::{Call, InstanceSpec};
use crate::yaml::Node;

/// A value that stands for one that is not stored. No blueprint's text starts with this character.
const MARK: char = '\u{f8ff}';

#[derive(Debug, PartialEq)]
pub enum Placeholder<'a> {
    Secret,
    /// With the node that it waits for.
    Later(&'a str),
    /// With the reason.
    Unevaluable(&'a str),
}

impl Placeholder<'_> {
    pub fn of(value: &Value) -> Option<Placeholder<'_>> {
        match value.as_str()?.strip_prefix(MARK)?.split_once(' ')? {
            ("secret", _) => Some(Placeholder::Secret),
            ("later", node) => Some(Placeholder::Later(node)),
            ("error", reason) => Some(Placeholder::Unevaluable(reason)),
            _ => None,
        }
    }

    /// Every placeholder inside `value`.
    pub fn within(value: &Value) -> Vec<Placeholder<'_>> {
        match value {
            Value::Array(items) => items.iter().flat_map(Placeholder::within).collect(),
            Value::Object(entries) => entries.values().flat_map(Placeholder::within).collect(),
            _ => Placeholder::of(value).into_iter().collect(),
        }
    }

    /// What a back end puts in a `FieldDiff` in place of a value that must not be shown.
    pub fn hide(value: &Value) -> Value {
        format!("{MARK}secret {}", Digest::of(value.to_string().as_bytes())).into()
    }
}

type Pending<'a> = Option<&'a HashSet<InstanceId>>;

pub fn of_properties(session: &Session, definition: &InstanceSpec, pending: Pending<'_>) -> Values {
    let template = definition.template();
    let scope = Scope::Node((&definition.instance).into());
    if template.operations.is_empty() {
        // Nothing runs when what it reads changes, so only what is written counts.
        return Evaluator::without_state(&definition.revision.topology)
            .fields(&template.properties, &scope)
            .unwrap_or_default();
    }
    Reader::new(session, definition, template.operations.values(), pending, scope)
        .fields(&template.properties, &mut vec![])
}

/// `files` are those that the step read, with their digests.
pub fn of_step(session: &Session, call: &Call, files: BTreeMap<String, Digest>, pending: Pending<'_>) -> StepBaseline {
    let definition = &call.definition;
    let own = (&definition.instance).into();
    let target = call.link.as_ref().and_then(|(link, _)| session.deployment.record(&link.target));
    let scope = match target {
        Some(target) => Scope::Link { source: own, target: (&target.instance).into() },
        None => Scope::Node(own),
    };
    let inputs =
        Reader::new(session, definition, [&call.operation], pending, scope).fields(&call.operation.inputs, &mut vec![]);
    let implementation = match &call.operation.implementation {
        Implementation::Script(text) | Implementation::Inline(text) | Implementation::Plugin { task: text, .. } => {
            text.clone()
        }
    };
    StepBaseline { implementation, inputs, files }
}

/// The files that a step read last time, and its script, as they are now. A missing one is left out.
pub async fn current_files(session: &Session, call: &Call, before: Option<&StepBaseline>) -> BTreeMap<String, Digest> {
    let script = match &call.operation.implementation {
        Implementation::Script(path) => Some(path),
        _ => None,
    };
    let authority = call.operation.inputs.at("ssl_cert_content").as_str();
    let mut files = BTreeMap::new();
    for name in before.iter().flat_map(|before| before.files.keys()).chain(script) {
        if let Ok(digest) = session.digest(&call.files, name, authority).await {
            files.insert(name.clone(), digest);
        }
    }
    files
}

struct Reader<'a> {
    view: View<'a>,
    definition: &'a InstanceSpec,
    registry: &'a Registry,
    backends: Vec<Arc<dyn Backend>>,
    scope: Scope,
}

impl<'a> Reader<'a> {
    fn new(
        session: &'a Session,
        definition: &'a InstanceSpec,
        operations: impl IntoIterator<Item = &'a Operation>,
        pending: Pending<'a>,
        scope: Scope,
    ) -> Self {
        let mut backends: Vec<_> = operations
            .into_iter()
            .filter_map(|operation| Some(session.environment.backends.operation(&operation.implementation)?.backend))
            .collect();
        backends.dedup_by(|a, b| Arc::ptr_eq(a, b));
        let mut view = View::of(&session.deployment);
        (view.pending, view.compared) = (pending, Some(definition));
        Reader { view, definition, registry: &session.environment.backends, backends, scope }
    }

    fn is_credential(&self, path: &[&str]) -> bool {
        self.backends.iter().any(|backend| is_credential(backend.as_ref(), path))
    }

    fn fields<'n>(&self, fields: &'n Node, path: &mut Vec<&'n str>) -> Values {
        let mut values = Values::new();
        for (name, node) in fields.entries() {
            path.push(name.as_str());
            if !self.is_credential(path) {
                values.insert(name.to_string(), self.value(node, path));
            }
            path.pop();
        }
        values
    }

    fn value<'n>(&self, node: &'n Node, path: &mut Vec<&'n str>) -> Value {
        if Function::called_by(node).is_none() {
            return match node.as_list() {
                Some(items) => items.iter().map(|item| self.value(item, path)).collect(),
                None if node.as_map().is_some() => self.fields(node, path).into(),
                None => node.to_value(),
            };
        }
        self.view.read_secret.set(false);
        match self.view.evaluate(&self.definition.revision, |evaluator| evaluator.value(node, &self.scope)) {
            Ok(mut value) => {
                self.strip_credentials(&mut value, path);
                self.registry
                    .0
                    .iter()
                    .filter_map(|backend| super::adapter::token_prefix(backend.as_ref()))
                    .for_each(|prefix| strip_tokens(&mut value, prefix));
                if self.view.read_secret.get() { hide_leaves(&value) } else { value }
            }
            Err(EvalError::Later(node)) => format!("{MARK}later {node}").into(),
            Err(error) => format!("{MARK}error {error}").into(),
        }
    }

    fn strip_credentials(&self, value: &mut Value, path: &[&str]) {
        let Some(entries) = value.as_object_mut() else { return };
        entries.retain(|key, value| {
            let path = [path, &[key.as_str()]].concat();
            self.strip_credentials(value, &path);
            !self.is_credential(&path)
        });
    }
}

/// A token may be anywhere in a text, as in a kubeconfig.
fn strip_tokens(value: &mut Value, prefix: &str) {
    let is_of_token = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| strip_tokens(item, prefix)),
        Value::Object(entries) => entries.values_mut().for_each(|item| strip_tokens(item, prefix)),
        Value::String(text) if let Some((head, rest)) = text.split_once(prefix) => {
            let tails = rest.split(prefix).map(|tail| tail.trim_start_matches(is_of_token));
            *text = [head].into_iter().chain(tails).collect::<Vec<_>>().join(prefix);
        }
        _ => {}
    }
}

/// Keeps the shape of a mapping, so that the order of its keys plays no part.
fn hide_leaves(value: &Value) -> Value {
    match value {
        Value::Object(entries) => entries.iter().map(|(key, value)| (key.clone(), hide_leaves(value))).collect(),
        other => Placeholder::hide(other),
    }
}
