//! The values by which an instance is compared with what was last applied.
//!
//! Credentials and the instance's own attributes are left out, and a secret counts by its digest.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::credentials::is_credential;
use super::files::is_url;
pub use super::placeholder::Placeholder;
pub(crate) use super::placeholder::Unknown;
pub(crate) use super::tokens::TokenRule;
use super::{Backend, ScriptFile, Session, View};
use crate::blueprint::{Function, Implementation, Operation};
use crate::state::{Digest, Lookups, StepBaseline};
use crate::topology::{EvalError, Evaluator, InstanceId, Scope, Values};
use crate::workflow::{Call, InstanceSpec};
use crate::yaml::Node;

/// While planning: the instances whose attributes are about to change.
type Pending<'a> = Option<&'a HashSet<InstanceId>>;

/// The digest of each file, folder and URL that a step read.
pub(crate) type FileDigests = BTreeMap<String, Digest>;

pub fn of_properties(session: &Session, definition: &InstanceSpec, pending: Pending<'_>) -> Values {
    Reader::new(session, definition, pending).properties(None)
}

/// `files` are those that the step read.
pub fn of_step(session: &Session, call: &Call, files: FileDigests, pending: Pending<'_>) -> StepBaseline {
    Reader::new(session, &call.definition, pending).step(call, files, None)
}

/// The files that a step read last time, and its script, as they are now. A missing one is left out.
pub async fn current_files(session: &Session, call: &Call, before: Option<&StepBaseline>) -> FileDigests {
    let script = match &call.operation.implementation {
        Implementation::Script(path) => Some(path),
        _ => None,
    };
    let mut files = BTreeMap::new();
    for name in before.iter().flat_map(|before| before.files.keys()).chain(script) {
        let authority =
            if is_url(name) { written_script(session, call).and_then(|script| script.authority) } else { None };
        if let Ok(digest) = session.digest(&call.files, name, authority.as_deref()).await {
            files.insert(name.clone(), digest);
        }
    }
    files
}

/// The script that a call names without the help of a function.
pub(crate) fn written_script(session: &Session, call: &Call) -> Option<ScriptFile> {
    let inputs = call.operation.inputs.entries().iter().map(|(name, node)| (name.to_string(), node.to_value()));
    script(session, call, inputs.collect())
}

/// The script that a call runs, given its inputs.
pub(crate) fn script(session: &Session, call: &Call, mut inputs: Values) -> Option<ScriptFile> {
    let implementation = &call.operation.implementation;
    inputs.extend(implementation.implied_input());
    session.environment.backends.operation(implementation)?.handler.script(&inputs)
}

/// Evaluates one instance's properties and inputs for its baseline, and gathers what it meets on the way.
pub(crate) struct Reader<'a> {
    session: &'a Session,
    spec: &'a InstanceSpec,
    view: View<'a>,
    pub token_rule: TokenRule,
    /// The values that could not be evaluated, but for those that could not be last time either.
    pub unknowns: Vec<Unknown>,
    pub lookups: Lookups,
    /// Whether some text only looked like a token.
    pub has_look_alike: bool,
}

/// What holds for all the fields of a node's properties, or of one operation's inputs.
struct Section {
    scope: Scope,
    /// They know which fields are credentials.
    backends: Vec<Arc<dyn Backend>>,
}

impl Section {
    fn is_credential(&self, path: &[&str]) -> bool {
        self.backends.iter().any(|backend| is_credential(backend.as_ref(), path))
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

impl<'a> Reader<'a> {
    pub fn new(session: &'a Session, spec: &'a InstanceSpec, pending: Pending<'a>) -> Self {
        Reader {
            session,
            spec,
            view: View::for_baseline(&session.deployment, spec, pending),
            token_rule: TokenRule::Shaped,
            unknowns: Vec::new(),
            lookups: Lookups::default(),
            has_look_alike: false,
        }
    }

    /// `before` is the stored baseline, if they are to be compared with one.
    pub fn properties(&mut self, before: Option<&Values>) -> Values {
        let template = self.spec.template();
        let section = self.section(self.own_scope(), template.operations.values());
        if template.operations.is_empty() {
            // Nothing runs when what it reads changes, so only what is written counts.
            let evaluator = Evaluator::without_state(&self.spec.revision.topology);
            return evaluator.fields(&template.properties, &section.scope).unwrap_or_default();
        }
        self.fields(&section, &template.properties, &mut vec![], before)
    }

    /// What another instance's step finds under one name, or under all.
    pub fn properties_named(&mut self, wanted: Option<&str>) -> Values {
        let template = self.spec.template();
        let section = self.section(self.own_scope(), template.operations.values());
        let mut values = Values::new();
        for (name, node) in template.properties.entries() {
            let mut path = vec![name.as_str()];
            if wanted.is_none_or(|wanted| wanted == name.as_str()) && !section.is_credential(&path) {
                values.insert(name.to_string(), self.value(&section, node, &mut path, None));
            }
        }
        values
    }

    pub fn step(&mut self, call: &Call, files: FileDigests, before: Option<&StepBaseline>) -> StepBaseline {
        let target = call.link.as_ref().and_then(|(link, _)| self.session.deployment.record(&link.target));
        let scope = call.scope(target.as_ref().map(|target| &target.instance));
        let section = self.section(scope, [&call.operation]);
        let inputs = self.fields(&section, &call.operation.inputs, &mut vec![], before.map(|before| &before.inputs));
        let (Implementation::Script(text) | Implementation::Inline(text) | Implementation::Plugin { task: text, .. }) =
            &call.operation.implementation;
        // An imported step ran before its plugin was added, and is the same step afterwards.
        let text = text.strip_prefix(crate::blueprint::Bridging::Needed.mark()).unwrap_or(text);
        StepBaseline { implementation: text.into(), inputs, files }
    }

    fn own_scope(&self) -> Scope {
        Scope::Node((&self.spec.instance).into())
    }

    fn section<'o>(&self, scope: Scope, operations: impl IntoIterator<Item = &'o Operation>) -> Section {
        let registry = &self.session.environment.backends;
        let mut backends: Vec<_> = operations
            .into_iter()
            .filter_map(|operation| Some(registry.operation(&operation.implementation)?.backend))
            .collect();
        backends.dedup_by(|a, b| Arc::ptr_eq(a, b));
        Section { scope, backends }
    }

    fn fields<'n>(
        &mut self,
        section: &Section,
        fields: &'n Node,
        path: &mut Vec<&'n str>,
        before: Option<&Values>,
    ) -> Values {
        let mut values = Values::with_capacity(fields.entries().len());
        for (name, node) in fields.entries() {
            path.push(name.as_str());
            if !section.is_credential(path) {
                let before = before.and_then(|before| before.get(name.as_str()));
                values.insert(name.as_str().into(), self.value(section, node, path, before));
            }
            path.pop();
        }
        values
    }

    fn value<'n>(
        &mut self,
        section: &Section,
        node: &'n Node,
        path: &mut Vec<&'n str>,
        before: Option<&Value>,
    ) -> Value {
        if Function::called_by(node).is_some() {
            return self.call(section, node, path).unwrap_or_else(|unknown| {
                let placeholder = unknown.placeholder();
                if before != Some(&placeholder) {
                    self.unknowns.push(unknown);
                }
                placeholder
            });
        }
        if let Some(items) = node.as_list() {
            let item = |(at, item)| self.value(section, item, path, before.and_then(|before| before.get::<usize>(at)));
            return items.iter().enumerate().map(item).collect();
        }
        match node.as_map() {
            Some(_) => self.fields(section, node, path, before.and_then(Value::as_object)).into(),
            None => node.to_value(),
        }
    }

    fn call(&mut self, section: &Section, node: &Node, path: &[&str]) -> Result<Value, Unknown> {
        let evaluated = self.view.evaluate(&self.spec.revision, |evaluator| evaluator.value(node, &section.scope));
        let trace = self.view.take_trace();
        let mut value = evaluated.map_err(|error| match error {
            EvalError::Later(node) => Unknown::Later(node),
            other => Unknown::Unevaluable(other.to_string()),
        })?;
        section.strip_credentials(&mut value, path);
        let found = self.session.environment.backends.strip_tokens_by(self.token_rule, &mut value);
        self.has_look_alike |= found.has_look_alike;
        if !found.has_token {
            self.lookups.extend(trace.lookups);
        }
        Ok(if trace.has_secret { hide_leaves(&value) } else { value })
    }
}

/// Keeps the shape of a mapping, so that the order of its keys plays no part.
fn hide_leaves(value: &Value) -> Value {
    match value {
        Value::Object(entries) => entries.iter().map(|(key, value)| (key.clone(), hide_leaves(value))).collect(),
        other => Placeholder::hide(other),
    }
}
