//! Jinja templates, rendered as Python's Jinja2 renders them with its default settings.

use std::collections::BTreeSet;

use minijinja::{Environment, UndefinedBehavior};
use serde_json::{Value, json};

use crate::blueprint::quoted;
use crate::engine::{Context, Error, Level, NodeInstance, Result};
use crate::topology::Values;

pub fn environment() -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    environment.set_auto_escape_callback(|_| minijinja::AutoEscape::None);
    environment.add_filter(super::percent::FILTER, super::percent::apply);
    environment
}

/// `name` is for messages.
pub fn render_with(environment: &Environment<'_>, name: &str, text: &str, variables: &Values) -> Result<String> {
    Ok(render_in(environment, name, text, variables)?)
}

fn render_in(environment: &Environment<'_>, name: &str, text: &str, variables: &Values) -> Result<String, Error> {
    let text = super::percent::as_filters(text);
    environment
        .render_named_str(name, &text, minijinja::value::Serde(variables))
        .map_err(|error| unrenderable(name, &error))
}

fn unrenderable(name: &str, error: &minijinja::Error) -> Error {
    let cause = error.detail().map_or_else(|| error.kind().to_string(), |detail| format!("{}: {detail}", error.kind()));
    Error::fatal(format!("cannot render `{name}`")).because(cause).at_line(name, error.line().unwrap_or(1))
}

/// For a template whose variables are not known yet.
pub(crate) fn check_syntax(name: &str, text: &str) -> Result<(), Error> {
    environment().template_from_named_str(name, text).map(drop).map_err(|error| unrenderable(name, &error))
}

/// Whether it may, since any mention of the word counts.
pub(crate) fn reads_ctx(text: &str) -> bool {
    text.contains("ctx")
}

/// Renders a file of the blueprint, with `ctx` in scope.
pub async fn render_file(context: &Context, path: &str, variables: &Values) -> Result<String> {
    render(context, path, &context.text_file(path).await?, variables)
}

pub fn render(context: &Context, name: &str, text: &str, variables: &Values) -> Result<String> {
    Ok(render_text(context, name, text, variables)?)
}

/// As `render`, with an error that has its line.
pub(crate) fn render_text(context: &Context, name: &str, text: &str, variables: &Values) -> Result<String, Error> {
    if variables.contains_key("ctx") {
        return Err(Error::fatal(format!(
            "cannot render `{name}`: `ctx` cannot be a template variable, as it is always defined"
        )));
    }
    let mut variables = variables.clone();
    // Evaluating every property can fail, so a template that cannot use them is spared it.
    if reads_ctx(text) {
        variables.insert("ctx".into(), ctx(context)?);
    }
    let mut strict = environment();
    strict.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    render_in(&strict, name, text, &variables).or_else(|_| {
        let rendered = render_in(&environment(), name, text, &variables)?;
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
