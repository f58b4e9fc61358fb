//! Finds the mistakes in the files that operations read, with no state and no network, and says where each one is.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Loaded, Origin, Result, Runner};
use crate::blueprint::{Diagnostic, Implementation, Report, SourceFile};
use crate::engine::{self, Context, Mode, OpenDeployment, Purpose, Session};
use crate::state::{DeploymentId, Files, Revision};
use crate::topology::{Instance, Values};
use crate::workflow::{Call, InstanceSpec, install, uninstall};
use crate::yaml::{Node, Span};

/// The first key or text in `node` that is `word`.
fn find(node: &Node, word: &str) -> Option<Span> {
    let in_entries = node
        .entries()
        .iter()
        .find_map(|(key, inner)| (key.as_str() == word).then_some(key.span).or_else(|| find(inner, word)));
    let itself = node.as_str().filter(|text| text.trim_start_matches('-') == word).map(|_| node.span);
    itself.or(in_entries).or_else(|| node.items().iter().find_map(|item| find(item, word)))
}

/// Where the blueprint has what an error is about.
fn span_of(word: Option<&str>, spec: &InstanceSpec) -> Span {
    let template = spec.template();
    let mut written =
        [&template.properties].into_iter().chain(template.all_operations().map(|(_, operation)| &operation.inputs));
    word.and_then(|word| written.find_map(|node| find(node, word))).unwrap_or(template.span)
}

/// As `blueprint.yaml:12`.
pub(super) fn position(error: &engine::Error, spec: &InstanceSpec, report: &Report) -> Option<String> {
    report.position(span_of(error.word(), spec))
}

impl Runner {
    /// Gives the blueprint's report with what was found. The runner's store is not read.
    pub(crate) async fn check_files(
        &self,
        origin: &Origin,
        loaded: Loaded,
        instances: Vec<Instance>,
    ) -> Result<Report> {
        let Loaded { topology, mut report, read, .. } = loaded;
        let id = DeploymentId::for_blueprint(&origin.path);
        let deployment = Arc::new(OpenDeployment::blank(&self.environment.store, &self.environment.mask, &id));
        // Files on disk are read as they are asked for.
        let revision = Arc::new(if origin.contents.is_none() && topology.blueprint.mounts.is_empty() {
            Revision {
                topology,
                files: Files::new(),
                main_file: String::new(),
                folder: origin.path.parent().map(Into::into),
            }
        } else {
            super::revision::take(&deployment, origin, topology, &read, &mut Report::default())?
        });
        let mut nodes = HashSet::new();
        let firsts: Vec<_> = instances.iter().filter(|one| nodes.insert(&one.node)).map(|one| one.id.clone()).collect();
        deployment.stage(revision.id(), revision, instances);
        let session = self.prepare(Purpose::CheckChild, deployment.clone(), "validate", Values::new()).session;
        for spec in firsts.iter().filter_map(|id| deployment.wanted(id)) {
            for call in install::calls(&spec).iter().chain(&uninstall::calls(&spec)) {
                if let Some(found) = check_call(&session, call, &mut report).await {
                    report.add(found);
                }
            }
        }
        Ok(report)
    }
}

/// Whether a blueprint has an operation that could read more than its own script.
pub(crate) fn has_files_to_check(loaded: &Loaded) -> bool {
    let mut operations = loaded.topology.blueprint.nodes.values().flat_map(|template| template.all_operations());
    operations.any(|(_, operation)| matches!(operation.implementation, Implementation::Plugin { .. }))
}

async fn check_call(session: &Session, call: &Call, report: &mut Report) -> Option<Diagnostic> {
    let handler = session.environment.backends.operation(&call.operation.implementation)?.handler;
    let context = Context::new(session, call, Mode::Check).ok()?;
    // The handler's other complaints are about this machine, such as a missing program, and are `plan`'s to make.
    if let Err(error) = handler.validate(&context) {
        let path = context.missing_file()?;
        return Some(Diagnostic::error(error.to_string()).at(span_of(Some(&path), &call.definition), "not found"));
    }
    let error = handler.check_files(&context).await.err()?;
    let Some((path, line)) = error.line().map(|(path, line)| (path.to_string(), line)) else {
        return Some(Diagnostic::error(error.to_string()).at(span_of(error.word(), &call.definition), "here"));
    };
    let text = context.text_file(&path).await.ok()?;
    // The lines around a mistake are drawn, and those of a Secret must not be.
    let text = if text.contains("Secret") { text.lines().map(|_| "…\n").collect() } else { text };
    let span = report.add_lines(SourceFile::new(path, text), line);
    Some(Diagnostic::error(error.without_place().to_string()).at(span, "here"))
}
