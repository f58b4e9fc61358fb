//! Lets back ends read and run other deployments.

use std::collections::{BTreeSet, HashMap};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::json;

use super::archive::{self, Content, Contents};
use super::{
    Error, Install, Loaded, Origin, Plan, Result, RunWorkflow, Runner, Uninstall, User, expand, revision, secrets,
};
use crate::blueprint::{Arguments, Report};
use crate::engine::{
    self, BlueprintFile, ChildBlueprint, ChildFiles, ChildInstall, ChildOptions, Context, Deployments, Environment,
    Event, EventKind, Failure, FieldDiff, Level, Mode, OpenDeployment, Preview, Published, Purpose, Signals, Sink,
    View,
};
use crate::state::{self, DeploymentId, DeploymentState, Digest, Revision, Summary};
use crate::topology::{Values, has_calls};
use crate::workflow::converge::Change;
use crate::workflow::{Verb, install, uninstall};

fn failure(id: &DeploymentId) -> impl Fn(Error) -> Failure {
    move |error| match error {
        Error::Interrupted => Failure::Interrupted,
        Error::State(busy @ state::Error::Locked { .. }) => Failure::Transient(busy.to_string()),
        other => Failure::Fatal(format!("deployment `{id}`: {other}")),
    }
}

fn fatal(error: impl ToString) -> Failure {
    Failure::Fatal(error.to_string())
}

fn origin_of(ChildBlueprint { place, files, main_file }: ChildBlueprint) -> Result<Origin> {
    let main_file = main_file.as_deref();
    match files {
        ChildFiles::OnDisk => Origin::find(&place, main_file),
        ChildFiles::Read(bytes) => {
            let unreadable = |error| Error::refused(format!("cannot read `{}`: {error}", place.display()));
            let unpacked = archive::read(std::io::Cursor::new(&bytes)).map_err(unreadable)?;
            let name = main_file.unwrap_or("blueprint.yaml").into();
            let contents = unpacked.unwrap_or_else(|| [(name, Content { bytes, is_executable: false })].into());
            Origin::in_memory(place, contents, main_file)
        }
        ChildFiles::Stored { files, folder } => {
            let entry = |BlueprintFile { path, bytes, is_executable }| (path, Content { bytes, is_executable });
            let contents = archive::seen_from(&folder, files.into_iter().map(entry).collect());
            let mut origin = Origin::in_memory(place, contents, main_file)?;
            if origin.path.file_name() != Some(origin.main.as_os_str()) {
                origin.path.push(main_file.map_or(origin.main.as_path(), Path::new));
            }
            Ok(origin)
        }
    }
}

/// Those of its own folder.
fn own_files(revision: &Revision) -> Vec<(&String, &Digest)> {
    revision
        .files
        .iter()
        .filter(|(path, _)| !path.starts_with("../"))
        .map(|(path, file)| (path, &file.digest))
        .collect()
}

fn as_one_change(plan: &Plan) -> Preview {
    let mut preview = Preview::default();
    for planned in plan.changes() {
        let (id, node) = (&plan.deployment, &planned.definition.instance.node);
        let verb = if planned.is_rename() { Verb::RENAME } else { planned.action().verb() };
        let action = format!("(to be {})", verb.done);
        let within = |diff: &FieldDiff| FieldDiff { path: format!("{node}.{}", diff.path), ..diff.clone() };
        preview.diffs.push(FieldDiff { path: node.to_string(), old: None, new: Some(action.into()) });
        preview.diffs.extend(planned.diffs.iter().map(within));
        preview.destroys.extend(planned.destroys.iter().map(|lost| format!("{lost} of `{node}` in deployment `{id}`")));
    }
    preview
}

/// Passes on all that a child says but its ordinary log.
struct Quiet(Arc<dyn User>);

impl Sink for Quiet {
    fn emit_failure(&self, event: &Event, error: &engine::Error) {
        self.0.emit_failure(event, error);
    }

    fn emit_finished(&self, event: &Event, detail: &str) {
        self.0.emit_finished(event, detail);
    }

    fn emit(&self, event: &Event) {
        if !matches!(event.what, EventKind::Log { level, .. } if level < Level::Warning) {
            self.0.emit(event);
        }
    }
}

impl User for Quiet {
    fn warn(&self, report: &Report) {
        self.0.warn(report);
    }

    fn confirm(&self, question: &str) -> Option<bool> {
        self.0.confirm(question)
    }

    fn ask(&self, question: &str) -> Option<String> {
        self.0.ask(question)
    }
}

impl Runner {
    fn origin(&self, blueprint: ChildBlueprint) -> Result<Origin> {
        self.kept_origin(&blueprint.place, blueprint.main_file.as_deref())?.map_or_else(|| origin_of(blueprint), Ok)
    }

    async fn request(&self, child: ChildInstall) -> Result<Install> {
        let (origin, mut inputs) = (self.origin(child.blueprint)?, child.references);
        if inputs != child.inputs {
            // Constraints and counts need a value before the run.
            let loaded = self.loader.load(&origin, None, Report::default(), self.find(&child.id)?).await?;
            inputs.extend(child.inputs.into_iter().filter(|(name, _)| {
                let declared = loaded.topology.blueprint.inputs.get(name);
                declared
                    .is_some_and(|input| !input.constraints.is_empty() || input.type_name.as_deref() == Some("integer"))
            }));
        }
        let (origin, inputs) = (Some(origin), (&inputs).into());
        Ok(Install { origin, inputs, drops_stored_inputs: true, labels: child.labels, ..Install::again(child.id) })
    }

    async fn preview_child(&self, child: ChildInstall) -> Result<Preview> {
        let before = self.find(&child.id)?;
        let request = self.request(child).await?;
        self.check_lineage(&request.id)?;
        let staged = self.stage(&request).await?;
        let plan = self.plan_to_show(&staged, &self.selection(&request, &[])).await?;
        let plan = Plan::new(plan, &staged.deployment, staged.has_new_values);
        let mut preview = as_one_change(&plan);
        // An edit that runs nothing, as to a `delete` script, must still reach the child's stored copy.
        let is_stored = before.is_some_and(|deployment| {
            let is_installed = deployment.read(|stored| stored.summary.state == DeploymentState::Installed);
            is_installed && own_files(&staged.deployment.newest().1) == own_files(&deployment.newest().1)
        });
        if !preview.diffs.is_empty() || plan.has_new_values || !is_stored {
            preview.change = Change::InPlace;
        }
        Ok(preview)
    }

    /// `None` when what is wrong may be so only for want of inputs that are known later.
    async fn load_ahead(
        &self,
        origin: &Origin,
        inputs: Values,
        deployment: &Arc<OpenDeployment>,
    ) -> Result<Option<Loaded>> {
        let mut is_known = true;
        let mut arguments = Arguments::from(&inputs);
        for (name, _) in inputs.iter().filter(|(_, value)| has_calls(value)) {
            arguments.mark_unknown(name);
            is_known = false;
        }
        let load = |inputs| self.loader.load(origin, inputs, Report::default(), Some(deployment.clone()));
        match load(Some(arguments)).await {
            Err(_) if !is_known => load(None).await.map(|_| None),
            loaded => loaded.map(Some),
        }
    }

    async fn check_child(&self, child: ChildInstall) -> Result<()> {
        self.check_lineage(&child.id)?;
        let (environment, origin) = (&self.environment, self.origin(child.blueprint)?);
        // What an installed child has pinned needs no network. Nothing that is staged here is saved.
        let deployment = self.find(&child.id)?.unwrap_or_else(|| self.blank(&child.id));
        self.enter_child(&deployment, &origin)?;
        let within = |error| Error::refused(format!("in {}: {error}", origin.path.display()));
        let Some(mut loaded) = self.load_ahead(&origin, child.inputs, &deployment).await.map_err(within)? else {
            return Ok(());
        };
        self.assign_to_plugins(&deployment, &mut loaded.topology).map_err(within)?;
        let instances =
            expand(&loaded.topology, &[], &HashMap::new()).map_err(|error| within(Error::refused(error.message)))?;
        let revision =
            Arc::new(revision::take(&deployment, &origin, loaded.topology, &loaded.read, &mut Report::default())?);
        let mut nodes = BTreeSet::new();
        let firsts: Vec<_> =
            instances.iter().filter(|instance| nodes.insert(&instance.node)).map(|first| first.id.clone()).collect();
        deployment.stage(revision.id(), revision, instances);
        deployment.update_deployment(|stored| stored.summary.blueprint.clone_from(&origin.path))?;
        self.note_child(&deployment);
        secrets::fetch_for(&environment.store, &deployment, deployment.newest().1.topology.needs.values().flatten())?;
        let session = self.prepare(Purpose::CheckChild, deployment.clone(), "check", Values::new()).session;
        for definition in firsts.iter().filter_map(|id| deployment.wanted(id)) {
            for call in install::calls(&definition).iter().chain(&uninstall::calls(&definition)) {
                let resolved = environment.backends.require_operation(&call.operation.implementation);
                let handler = resolved.map_err(|failure| within(failure.into()))?.handler;
                handler.validate_ahead(&Context::new(&session, call, Mode::Check)?).await?;
            }
        }
        Ok(())
    }
}

fn write_out(contents: &Contents, folder: &Path) -> std::io::Result<()> {
    for (path, content) in contents.iter().filter(|(path, _)| !path.starts_with("../")) {
        let path = folder.join(path);
        std::fs::create_dir_all(path.parent().unwrap_or(folder))?;
        std::fs::write(&path, &content.bytes)?;
        std::fs::set_permissions(path, PermissionsExt::from_mode(if content.is_executable { 0o700 } else { 0o600 }))?;
    }
    Ok(())
}

#[async_trait]
impl Deployments for Runner {
    fn summaries(&self) -> engine::Result<Vec<Summary>> {
        Ok(self.environment.store.summaries()?)
    }

    fn consumers(&self, id: &DeploymentId) -> engine::Result<BTreeSet<DeploymentId>> {
        Ok(self.environment.store.consumers(id)?)
    }

    fn check_use(&self, user: &DeploymentId, used: &DeploymentId) -> engine::Result<()> {
        self.refuse_cycle(user, used).map_err(fatal)
    }

    fn values(&self, id: &DeploymentId) -> engine::Result<Option<Published>> {
        let Environment { store, mask, .. } = &self.environment;
        let Some(deployment) = OpenDeployment::load(store, &mask.apart(), id)? else { return Ok(None) };
        let deployment = &deployment;
        let (view, revision) = (View::of(deployment), deployment.newest().1);
        let blueprint = &revision.topology.blueprint;
        let published = Published {
            outputs: view.values(&blueprint.outputs),
            capabilities: view.values(&blueprint.capabilities),
            instances: deployment.snapshot().records.into_values().collect(),
        };
        let properties: Vec<_> = published.instances.iter().map(|record| &record.runtime_properties).collect();
        mask.learn_from(&deployment.mask, &json!([published.outputs, published.capabilities, properties]));
        Ok(Some(published))
    }

    fn registered(&self, blueprint_id: &str) -> engine::Result<Option<PathBuf>> {
        Ok(self.environment.store.blueprints()?.remove(blueprint_id))
    }

    async fn register(&self, blueprint_id: &str, path: Option<&Path>) -> engine::Result<()> {
        self.environment.store.name_blueprint(blueprint_id, path)?;
        Ok(self.environment.store.flush().await?)
    }

    fn put_on_disk(&self, blueprint: ChildBlueprint, folder: &Path) -> engine::Result<PathBuf> {
        let origin = self.origin(blueprint).map_err(fatal)?;
        let Some(contents) = &origin.contents else { return Ok(origin.path) };
        write_out(contents, folder).map_err(|error| fatal(format!("cannot write in {}: {error}", folder.display())))?;
        Ok(folder.join(&origin.main))
    }

    fn on_terms(&self, terms: ChildOptions, signals: Signals) -> Arc<dyn Deployments> {
        let mut runner = self.clone();
        runner.environment.signals = signals;
        runner.environment.settings.has_consent |= terms.has_consent;
        if terms.is_quiet {
            runner.user = Arc::new(Quiet(runner.user));
        }
        Arc::new(runner)
    }

    async fn check(&self, child: ChildInstall) -> engine::Result<()> {
        self.check_child(child).await.map_err(fatal)
    }

    async fn preview(&self, child: ChildInstall) -> engine::Result<Preview> {
        let id = child.id.clone();
        self.preview_child(child).await.map_err(failure(&id))
    }

    async fn install(&self, child: ChildInstall) -> engine::Result<()> {
        let id = child.id.clone();
        Runner::install(self, self.request(child).await.map_err(failure(&id))?).await.map(drop).map_err(failure(&id))
    }

    async fn uninstall(&self, id: &DeploymentId, mut inputs: Values, ignore_failure: bool) -> engine::Result<()> {
        let Some(deployment) = self.find(id).map_err(failure(id))? else { return Ok(()) };
        inputs.retain(|name, _| deployment.newest().1.topology.inputs.contains_key(name));
        let request = Uninstall { id: id.clone(), inputs: (&inputs).into(), report: Report::default(), ignore_failure };
        Runner::uninstall(self, request).await.map_err(failure(id))
    }

    async fn run_workflow(&self, id: &DeploymentId, workflow: &str, parameters: Values) -> engine::Result<bool> {
        let request = RunWorkflow {
            name: workflow.into(),
            parameters: (&parameters).into(),
            allow_custom: true,
            ..RunWorkflow::default()
        };
        Runner::run_workflow(self, id, request).await.map_err(failure(id))
    }
}
