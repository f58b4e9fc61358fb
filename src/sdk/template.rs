//! Jinja templates, rendered as Python's Jinja2 renders them with its default settings.

use std::collections::BTreeSet;

use minijinja::{Environment, UndefinedBehavior};
use serde_json::{Value, json};

use crate::blueprint::quoted;
use crate::engine::{Context, Failure, Level, NodeInstance, Result};
use crate::topology::Values;

pub fn environment() -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    environment.set_auto_escape_callback(|_| minijinja::AutoEscape::None);
    environment
}

/// `name` is for messages.
pub fn render_with(environment: &Environment<'_>, name: &str, text: &str, variables: &Values) -> Result<String> {
    let rendered = environment.render_named_str(name, text, minijinja::value::Serde(variables));
    rendered.map_err(|error| Failure::Fatal(format!("cannot render `{name}`: {error}")))
}

/// Renders a file of the blueprint, with `ctx` in scope.
pub async fn render_file(context: &Context, path: &str, variables: &Values) -> Result<String> {
    render(context, path, &context.text_file(path).await?, variables)
}

pub fn render(context: &Context, name: &str, text: &str, variables: &Values) -> Result<String> {
    if variables.contains_key("ctx") {
        return Err(Failure::Fatal(format!(
            "cannot render `{name}`: `ctx` cannot be a template variable, as it is always defined"
        )));
    }
    let mut variables = variables.clone();
    // Evaluating every property can fail, so a template that cannot use them is spared it.
    if text.contains("ctx") {
        variables.insert("ctx".into(), ctx(context)?);
    }
    let mut strict = environment();
    strict.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    render_with(&strict, name, text, &variables).or_else(|_| {
        let rendered = render_with(&environment(), name, text, &variables)?;
        context.say_once(Level::Warning, undefined(&strict, name, text, &variables));
        Ok(rendered)
    })
}

/// The warning for a template that renders only if what is undefined counts as empty.
fn undefined(environment: &Environment<'_>, name: &str, text: &str, variables: &Values) -> String {
    let used = environment.template_from_named_str(name, text).map(|template| template.undeclared_variables(false));
    let is_unknown =
        |used: &String| !variables.contains_key(used) && environment.globals().all(|(name, _)| name != used);
    let unknown: BTreeSet<_> = used.into_iter().flatten().filter(is_unknown).collect();
    let names = if unknown.is_empty() { String::new() } else { format!("; it was not given {}", quoted(unknown)) };
    format!("`{name}` uses an undefined value, which renders as nothing{names}")
}

/// What a template knows as `ctx`.
pub fn ctx(context: &Context) -> Result<Value> {
    let mut ctx = super::facts::of_operation(context);
    match context.target() {
        None => ctx.extend(end(context.this())?),
        Some(target) => {
            ctx.extend([("source".into(), end(context.this())?.into()), ("target".into(), end(target)?.into())])
        }
    }
    Ok(ctx.into())
}

fn end(subject: &NodeInstance) -> Result<Values> {
    let (mut node, mut instance) = (super::facts::of_node(subject), super::facts::of_instance(subject));
    node.insert("properties".into(), subject.properties()?.into());
    instance.insert("runtime_properties".into(), subject.runtime_properties().into());
    instance.insert("host_ip".into(), json!(subject.host_ip()?));
    Ok(Values::from_iter([("node".into(), Value::from(node)), ("instance".into(), instance.into())]))
}
