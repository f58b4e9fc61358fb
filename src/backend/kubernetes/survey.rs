//! Finds the mistakes in a node's manifests before anything runs.

use std::collections::HashSet;
use std::sync::Mutex;

use serde_json::Value;

use super::apply::is_immutable;
use super::context::KubeContext;
use super::manifest::{self, Manifest, require_name};
use super::setup::{Setup, Source};
use super::spec::{self, Spec};
use super::{files, paths};
use crate::client::kubernetes::{Address, ApiError, FREE_FORM, is_built_in};
use crate::engine::{Context, Survey, lock};
use crate::sdk::{Error, Result, template};
use crate::topology::has_calls;

/// A dry run costs the server nearly what the write does. Past this many, only an object of a new shape gets one.
const CHECKED_WHOLE: usize = 20;

/// The objects that this run has had the server check.
#[derive(Default)]
struct Checked {
    count: usize,
    shapes: HashSet<String>,
}

/// With no cluster, and while run-time functions are still calls.
pub(super) async fn check_files(context: &Context, setup: Setup) -> Result<()> {
    if setup.source == Source::Paths {
        return paths::check_files(context).await;
    }
    for (path, variables) in spec::written_files(context, setup.source) {
        let text = context.text_file(&path).await?;
        if has_calls(&variables.clone().into()) || template::reads_ctx(&text) {
            template::check_syntax(&path, &text)?;
            continue;
        }
        for (number, (body, origin)) in files::objects_in(context, &path, &variables).await?.iter().enumerate() {
            require_name(body, &format!("`{path}#{number}`")).map_err(|error| origin.blame(error, None))?;
        }
    }
    Ok(())
}

pub(super) async fn survey(context: &Context, setup: Setup) -> Result<Survey> {
    let spec = Spec::of(context, setup)?;
    let mut survey = Survey::default();
    let mut manifests = match manifest::load(context, &spec).await {
        Ok(manifests) => manifests,
        // `check_files` finds what is wrong whatever earlier steps store.
        Err(error) if error.place.is_some() && !reads_ctx(context, setup).await => {
            return Ok(Survey { mistakes: vec![error], ..survey });
        }
        Err(error) => return Err(error),
    };
    let kube = KubeContext::open(context, spec).await?;
    if setup.source.is_own() {
        // Their namespace depends on the cluster.
        manifests = kube.manifests().await?;
    }
    for manifest in manifests.iter().filter(|manifest| !manifest.is_external) {
        let manifest = &*manifest.with(&kube.spec.additions);
        survey.may_add_kinds |= manifest.kind == "CustomResourceDefinition";
        let (error, is_certain) = match kube.locate(manifest).await? {
            Some(address) => match manifest.request(&address) {
                Ok(request) => {
                    let refusal = kube.refusal_of(manifest, &address, &request).await?;
                    survey.intents.push(kube.intent_on(&address, request).await?);
                    let Some(refusal) = refusal else { continue };
                    (refusal, is_built_in(&address.api_version))
                }
                Err(error) => (manifest.blame(error, Some("stringData")), true),
            },
            None => {
                let is_built_in = is_built_in(&manifest.api_version) && !manifest.api_version.is_empty();
                (manifest.blame(kube.unserved(manifest).await, Some("kind")), is_built_in)
            }
        };
        if is_certain && !manifest.origin.as_ref().is_some_and(files::Origin::reads_ctx) {
            survey.mistakes.push(error);
        } else {
            survey.doubts.push(error);
        }
    }
    Ok(survey)
}

async fn reads_ctx(context: &Context, setup: Setup) -> bool {
    if setup.source == Source::Paths {
        return paths::reads_ctx(context).await;
    }
    for (path, _) in spec::written_files(context, setup.source) {
        if context.text_file(&path).await.is_ok_and(|text| template::reads_ctx(&text)) {
            return true;
        }
    }
    false
}

impl KubeContext<'_> {
    /// Why the server would refuse the object, if that is the manifest's own fault.
    async fn refusal_of(&self, manifest: &Manifest, address: &Address, request: &Value) -> Result<Option<Error>> {
        let before = self.state_at(address)?;
        if before.as_ref().is_some_and(|before| before.written_from(manifest).is_some())
            || !self.is_worth_a_check(request)
        {
            return Ok(None);
        }
        let state = self.intent(address, before.as_ref(), None)?;
        let mut outcome = self.dry_run(&state, request, None).await?;
        if outcome.as_ref().is_err_and(|error| error.code() == Some(422))
            && let Some(live) = self.cluster.read(address).await?
        {
            outcome = self.dry_run(&state, request, Some(&live)).await?;
        }
        Ok(outcome.err().filter(is_own_fault).map(|error| {
            let field = blamed_field(&error);
            manifest.blame(self.rejection(address, error), field.as_deref())
        }))
    }

    fn is_worth_a_check(&self, request: &Value) -> bool {
        let mut shape = format!("{}{}", request["apiVersion"], request["kind"]);
        describe_shape(request, false, &mut shape);
        let checked = self.context.cache::<Mutex<Checked>>();
        let mut checked = lock(&checked);
        checked.count += 1;
        checked.shapes.insert(shape) || checked.count <= CHECKED_WHOLE
    }
}

/// The names of its fields and the types of its values, which are all that a schema's check of them looks at.
fn describe_shape(value: &Value, is_free_form: bool, shape: &mut String) {
    match value {
        Value::Object(fields) => {
            for (name, inner) in fields.iter().filter(|(_, inner)| !is_free_form || !inner.is_string()) {
                shape.extend(["{", name]);
                describe_shape(inner, FREE_FORM.contains(&name.as_str()), shape);
                shape.push('}');
            }
        }
        Value::Array(items) => {
            shape.push('[');
            items.iter().for_each(|item| describe_shape(item, false, shape));
        }
        Value::String(_) => shape.push('"'),
        Value::Number(_) => shape.push('0'),
        Value::Bool(_) | Value::Null => shape.push('?'),
    }
}

/// A port or an address that is taken may be freed by the run, and a field that cannot change has its own advice.
fn is_own_fault(error: &ApiError) -> bool {
    let is_invalid = error.code() == Some(422) && !error.causes().is_empty() && !is_immutable(error);
    let may_pass = ["already allocated", "denied", "metadata.uid"].iter().any(|sign| error.message().contains(sign));
    error.is_malformed() || is_invalid && !may_pass
}

/// The last name in the path that the server blames, as in `.spec.replica: field not declared in schema`.
fn blamed_field(error: &ApiError) -> Option<String> {
    let in_message = || error.message().split(": ").map(str::trim).find(|part| part.starts_with('.'));
    let path = error
        .causes()
        .first()
        .map(|cause| cause.field.as_str())
        .filter(|field| !field.is_empty())
        .or_else(in_message)?;
    Some(path.rsplit('.').next()?.split('[').next()?.into())
}
