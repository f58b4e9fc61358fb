//! Plans as data, against a back end that only keeps a list.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use serde_json::{Value, json};

use super::{Plan, Selection, Use, apply};
use crate::blueprint::Report;
use crate::engine::{
    self, Backend, Context, Credentials, Environment, Event, EventKind, Handler, Registry, Sink, lock,
};
use crate::run::drive::{Ending, Run};
use crate::run::{Error, Install, Loader, Origin, Runner, User};
use crate::state::{DeploymentState, KeySource, Store, StoreLocation};

/// Lists each operation that it runs, and the end of each run.
#[derive(Clone, Default)]
struct Recorder(Arc<Mutex<Vec<String>>>);

impl Backend for Recorder {
    fn operation(&self, _plugin: &str, _task: &str) -> Option<Box<dyn Handler>> {
        Some(Box::new(self.clone()))
    }

    fn credentials(&self) -> Credentials {
        Credentials { token_prefix: Some("ya29."), ..Credentials::NONE }
    }
}

#[async_trait]
impl Handler for Recorder {
    async fn run(&self, context: &Context) -> engine::Result<Value, engine::Error> {
        let value = context.inputs().get("value").cloned().unwrap_or_default();
        lock(&self.0).push(format!("{} {} {value}", context.task(), context.this().node()));
        context.this().set_runtime_property("made", value)?;
        Ok(Value::Null)
    }
}

impl Sink for Recorder {
    fn emit(&self, event: &Event) {
        if let EventKind::RunFinished { outcome, .. } = event.what {
            lock(&self.0).push(outcome.to_string());
        }
    }
}

impl User for Recorder {
    fn warn(&self, _report: &Report) {}

    fn confirm(&self, _question: &str) -> Option<bool> {
        None
    }
}

const BLUEPRINT: &str = "
tosca_definitions_version: cloudify_dsl_1_5
imports: [cloudify/types/types.yaml]
plugins: { list: { executor: central_deployment_agent, install: false } }
inputs: { value: {} }
node_templates:
  db:
    type: cloudify.nodes.Root
    interfaces:
      cloudify.interfaces.lifecycle:
        create: { implementation: list.create, inputs: { value: { get_input: value } } }
        delete: list.delete
  web:
    type: cloudify.nodes.Root
    interfaces:
      cloudify.interfaces.lifecycle:
        create: { implementation: list.create, inputs: { value: { get_attribute: [db, made] } } }
        update: list.update
    relationships: [{ type: cloudify.relationships.depends_on, target: db }]
";

/// A deployment of `BLUEPRINT`, in a store of its own.
struct Installed {
    folder: tempfile::TempDir,
    runner: Runner,
    recorder: Recorder,
}

impl Installed {
    async fn with(value: &str) -> Installed {
        let (folder, recorder) = (tempfile::tempdir().unwrap(), Recorder::default());
        std::fs::create_dir(folder.path().join("app")).unwrap();
        std::fs::write(folder.path().join("app/blueprint.yaml"), BLUEPRINT).unwrap();
        let backends = Registry(vec![Arc::new(recorder.clone())]);
        let loader = Loader {
            plugin_folders: vec![],
            builtins: backends.definitions().collect(),
            remote: Arc::default(),
            registered: Arc::new(|| Ok(Default::default())),
        };
        let environment = Environment {
            store: Store::open(&StoreLocation::Folder(folder.path().join("state")), KeySource::Text("a key".into()))
                .unwrap(),
            mask: Default::default(),
            backends,
            remote: Arc::default(),
            settings: Default::default(),
            signals: Default::default(),
            slots: Arc::new(tokio::sync::Semaphore::new(1)),
        };
        let user = Arc::new(recorder.clone());
        let runner = Runner { environment, user, loader, lock_wait: Default::default(), lineage: vec![] };
        let installed = Installed { folder, runner, recorder };
        installed.runner.install(installed.request(value)).await.unwrap();
        installed.take_list();
        installed
    }

    fn request(&self, value: &str) -> Install {
        let origin = Origin::find(&self.folder.path().join("app"), None).ok();
        Install { origin, inputs: json!({"value": value}).as_object().unwrap().into(), ..Install::again("app".into()) }
    }

    async fn plan(&self, value: &str) -> (Run, Plan) {
        let staged = self.runner.stage(&self.request(value)).await.unwrap();
        self.runner.checked_plan(&staged, &Selection::default(), Use::ToShow).await.unwrap()
    }

    /// In a run of its own, which has only `plan` to go by.
    async fn apply(&self, value: &str, plan: Plan) -> Result<(), Error> {
        let (run, _) = self.plan(value).await;
        run.begin(Some(DeploymentState::Installing), true).await.unwrap();
        let work = apply::converge(&run, plan, &Selection::default()).await;
        run.finish(work, Ending::Keep).await
    }

    fn take_list(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.recorder.0))
    }
}

#[tokio::test]
async fn a_plan_survives_json_and_is_then_applied() {
    let installed = Installed::with("one").await;
    let (_, plan) = installed.plan("two").await;
    let read: Plan = serde_json::from_str(&serde_json::to_string(&plan).unwrap()).unwrap();
    assert_eq!(read, plan);
    installed.apply("two", read).await.unwrap();
    assert_eq!(installed.take_list(), ["delete db null", r#"create db "two""#, "update web null", "done"]);
}

#[tokio::test]
async fn a_plan_whose_records_have_changed_is_not_applied_and_its_run_still_finishes() {
    let installed = Installed::with("one").await;
    let (_, plan) = installed.plan("two").await;
    installed.runner.install(installed.request("three")).await.unwrap();
    installed.take_list();
    let error = installed.apply("two", plan).await.unwrap_err();
    assert_eq!(error.to_string(), "`db` has changed since the plan was made");
    assert_eq!(installed.take_list(), ["failed"]);
    assert_eq!(installed.runner.environment.store.summaries().unwrap()[0].state, DeploymentState::Failed);
}

#[tokio::test]
async fn the_attributes_that_an_instance_was_made_with_are_stored() {
    let installed = Installed::with("one").await;
    let snapshot = installed.runner.require(&"app".into()).unwrap().snapshot();
    let mut expected = crate::state::Lookups::default();
    expected.add_instance(&snapshot.records[0].instance);
    expected.add_attribute(&snapshot.records[0].instance.id, &["made".into()], "one".into());
    assert!(snapshot.records[1].has_lookups(&expected));
}

#[tokio::test]
async fn a_baseline_that_lost_text_after_a_tokens_prefix_plans_only_real_changes() {
    let installed = Installed::with("maya29.staging.example.com").await;
    let deployment = installed.runner.require(&"app".into()).unwrap();
    deployment.begin_writing(false).unwrap();
    for id in deployment.snapshot().records.keys() {
        deployment.update(id, |record| record.applied.steps[0].inputs["value"] = "maya29.".into()).unwrap();
    }
    assert_eq!(installed.plan("maya29.staging.example.com").await.1.changes().count(), 0);
    assert_eq!(installed.plan("maya29.prod.example.org").await.1.changes().count(), 2);
}
