//! A back end from outside the crate, which has only the released methods of `Backend`.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use ctl::blueprint::{Implementation, Report};
use ctl::engine::{Backend, Context, Environment, Event, Failure, Outcome, Preview, Session, Sink, What};
use ctl::run::{Install, Loader, Origin, RunWorkflow, Runner, Uninstall, User};
use ctl::state::{KeySource, Resource, Store, StoreLocation};
use ctl::workflow::converge::{Action, Change};
use serde_json::Value;

use crate::support::Sandbox;

/// Keeps a node's `text` in a file.
struct Notes(PathBuf);

#[async_trait]
impl Backend for Notes {
    fn handles(&self, task: &str) -> bool {
        task.starts_with("notes.")
    }

    fn check(&self, context: &Context) -> Outcome<()> {
        match context.inputs().get("text") {
            Some(text) if text == "" => Err(Failure::Fatal("a note needs text".into())),
            _ => Ok(()),
        }
    }

    async fn run(&self, context: &Context) -> Outcome {
        let identity = "note:only".into();
        if context.task() == "notes.write" {
            context.hold(&identity, Resource { description: "the note".into(), ..Resource::default() }).await?;
            std::fs::write(&self.0, context.inputs()["text"].as_str().unwrap()).unwrap();
        } else if context.other_holders(&identity)?.is_empty() {
            std::fs::remove_file(&self.0).unwrap();
            context.release(&identity)?;
        }
        Ok(Value::Null)
    }

    fn converges(&self, task: &str) -> bool {
        task == "notes.write"
    }

    async fn preview(&self, context: &Context) -> Outcome<Option<Preview>> {
        let is_same = std::fs::read_to_string(&self.0).is_ok_and(|text| context.inputs()["text"] == text);
        Ok(Some(Preview { change: if is_same { Change::None } else { Change::InPlace }, ..Preview::default() }))
    }

    fn is_credential(&self, path: &[&str]) -> bool {
        path == ["pin"]
    }

    async fn run_workflow(&self, _implementation: &Implementation, session: &Session) -> Outcome<()> {
        std::fs::write(&self.0, format!("{} instance", session.parties().len())).unwrap();
        Ok(())
    }
}

#[derive(Default)]
struct Listener(Mutex<Vec<&'static str>>);

impl Sink for Listener {
    fn emit(&self, event: &Event) {
        if let What::Finished { action, .. } = event.what {
            self.0.lock().unwrap().push(action);
        }
    }
}

impl User for Listener {
    fn warn(&self, _report: &Report) {}

    fn confirm(&self, _question: &str) -> Option<bool> {
        None
    }
}

fn runner(dev: &Sandbox, user: Arc<Listener>) -> Runner {
    let mut backends = ctl::backend::registry();
    backends.0.push(Arc::new(Notes(dev.outside("note"))));
    let loader = Loader {
        plugin_folders: vec![],
        builtins: backends.definitions().collect(),
        remote: Arc::default(),
        registered: Arc::new(|| Ok(Default::default())),
    };
    let environment = Environment {
        store: Store::open(&StoreLocation::Folder(dev.outside("state")), KeySource::Text("a key".into())).unwrap(),
        mask: Default::default(),
        backends,
        remote: Arc::default(),
        settings: Default::default(),
        signals: Default::default(),
        slots: Arc::new(tokio::sync::Semaphore::new(1)),
    };
    Runner { environment, user, loader, lock_wait: Default::default(), lineage: vec![] }
}

#[tokio::test]
async fn it_is_checked_run_previewed_and_given_workflows() {
    let dev = Sandbox::with_blueprint(
        "
        plugins:
          mine: { executor: central_deployment_agent, install: false }
        node_templates:
          note:
            type: cloudify.nodes.Root
            interfaces:
              cloudify.interfaces.lifecycle:
                create: { implementation: mine.notes.write, inputs: { text: first, pin: 1234 } }
                delete: mine.notes.erase
        workflows:
          count: mine.notes.count",
    );
    let listener = Arc::new(Listener::default());
    let runner = runner(&dev, listener.clone());
    let request =
        || Install { origin: Some(Origin::find(&dev.path(""), None).unwrap()), ..Install::again("app".into()) };
    let note = || std::fs::read_to_string(dev.outside("note")).ok();
    runner.install(request()).await.unwrap();
    assert_eq!(note().as_deref(), Some("first"));

    dev.edit("blueprint.yaml", "1234", "5678");
    assert_eq!(runner.plan(request()).await.unwrap().changes().count(), 0);
    runner.run_workflow(&"app".into(), RunWorkflow { name: "count".into(), ..Default::default() }).await.unwrap();
    assert_eq!(note().as_deref(), Some("1 instance"));
    let plan = runner.plan(request()).await.unwrap();
    assert_eq!(plan.changes().map(|planned| planned.action()).collect::<Vec<_>>(), [Action::Update]);
    runner.install(request()).await.unwrap();
    assert_eq!(note().as_deref(), Some("first"));

    dev.edit("blueprint.yaml", "first", "''");
    assert_eq!(runner.install(request()).await.err().unwrap().to_string(), "`note`: a note needs text");
    let uninstall =
        Uninstall { id: "app".into(), inputs: Default::default(), report: Report::default(), ignore_failure: false };
    runner.uninstall(uninstall).await.unwrap();
    assert_eq!(note(), None);
    assert_eq!(*listener.0.lock().unwrap(), ["created", "updated", "deleted"]);
}

#[test]
fn the_built_in_back_ends_answer_the_released_methods() {
    let registry = ctl::backend::registry();
    let helm = registry.find("cloudify_helm.tasks.install_release").unwrap();
    assert!(
        helm.converges("cloudify_helm.tasks.install_release")
            && !helm.converges("cloudify_helm.tasks.uninstall_release")
    );
    assert!(helm.stops_itself() && helm.default_timeout().is_none());
    assert!(registry.0.iter().any(|backend| backend.token_prefix() == Some("ya29.")));
    assert!(registry.require("nobody.tasks.run").is_err());
}
