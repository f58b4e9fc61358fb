//! The example works, and is what the page shows.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Semaphore;

use super::notes::Notes;
use crate::blueprint::Report;
use crate::engine::{Environment, Event, EventKind, Registry, Remote, Sink};
use crate::run::{self, Install, Loader, Origin, Runner, Uninstall, User};
use crate::state::{KeySource, Store, StoreLocation};

/// Keeps the messages of the steps that failed.
#[derive(Default)]
struct Failures(Mutex<Vec<String>>);

impl Sink for Failures {
    fn emit(&self, event: &Event) {
        if let EventKind::Failed { message } = &event.what {
            self.0.lock().unwrap().push(message.clone());
        }
    }
}

impl User for Failures {
    fn warn(&self, _report: &Report) {}

    fn confirm(&self, _question: &str) -> Option<bool> {
        None
    }
}

/// A temporary folder with its own store, and a runner that has only the example.
struct Desk {
    folder: tempfile::TempDir,
    runner: Runner,
    failures: Arc<Failures>,
}

impl Desk {
    fn new() -> Desk {
        let folder = tempfile::tempdir().unwrap();
        let location = StoreLocation::Folder(folder.path().join("state"));
        let backends = Registry(vec![Arc::new(Notes)]);
        let remote = Arc::new(Remote::new(vec![]));
        let loader = Loader {
            plugin_folders: vec![],
            builtins: backends.definitions().collect(),
            remote: remote.clone(),
            registered: Arc::new(|| Ok(Default::default())),
        };
        let environment = Environment {
            store: Store::open(&location, KeySource::File(folder.path().join("key"))).unwrap(),
            mask: Default::default(),
            backends,
            remote,
            settings: Default::default(),
            signals: Default::default(),
            slots: Semaphore::new(1).into(),
        };
        let failures = Arc::new(Failures::default());
        let runner = Runner { environment, user: failures.clone(), loader, lock_wait: Duration::ZERO, lineage: vec![] };
        Desk { folder, runner, failures }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn read(&self, name: &str) -> Option<String> {
        std::fs::read_to_string(self.path(name)).ok()
    }

    /// A node template whose note is the file `name` of the folder.
    fn note(&self, node: &str, name: &str, text: &str) -> String {
        note(node, &format!("'{}'", self.path(name).display()), text)
    }

    async fn install(&self, deployment: &str, nodes: &str) -> run::Result<()> {
        let path = self.path(&format!("{deployment}/blueprint.yaml"));
        let head = "tosca_definitions_version: cloudify_dsl_1_4\nimports: [cloudify/types/types.yaml, 'plugin:notes']";
        std::fs::create_dir_all(self.path(deployment)).unwrap();
        std::fs::write(&path, format!("{head}\nnode_templates:\n{nodes}")).unwrap();
        let request = Install { origin: Some(Origin::find(&path, None)?), ..Install::again(deployment.into()) };
        self.runner.install(request).await.map(drop)
    }

    async fn uninstall(&self, deployment: &str) {
        let request = Uninstall {
            id: deployment.into(),
            inputs: Default::default(),
            report: Report::default(),
            ignore_failure: false,
        };
        self.runner.uninstall(request).await.unwrap();
    }
}

/// `path` and `text` are YAML.
fn note(node: &str, path: &str, text: &str) -> String {
    format!("  {node}: {{ type: cloudify.nodes.Note, properties: {{ path: {path}, text: {text} }} }}\n")
}

#[tokio::test(flavor = "multi_thread")]
async fn a_note_is_written_updated_repaired_moved_and_removed() {
    let desk = Desk::new();
    desk.install("app", &desk.note("memo", "a", "first")).await.unwrap();
    assert_eq!(desk.read("a").as_deref(), Some("first"));

    desk.install("app", &desk.note("memo", "a", "second")).await.unwrap();
    assert_eq!(desk.read("a").as_deref(), Some("second"));

    let file = std::fs::File::open(desk.path("a")).unwrap();
    file.set_modified(std::time::UNIX_EPOCH).unwrap();
    desk.install("app", &desk.note("memo", "a", "second")).await.unwrap();
    assert_eq!(desk.path("a").metadata().unwrap().mtime(), 0, "an unchanged note was written again");

    std::fs::write(desk.path("a"), "scribbled over").unwrap();
    desk.install("app", &desk.note("memo", "a", "second")).await.unwrap();
    assert_eq!(desk.read("a").as_deref(), Some("second"));

    desk.install("app", &desk.note("memo", "b", "second")).await.unwrap();
    assert_eq!((desk.read("a"), desk.read("b").as_deref()), (None, Some("second")));

    desk.uninstall("app").await;
    assert_eq!(desk.read("b"), None);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_renamed_node_inherits_its_note() {
    let desk = Desk::new();
    desk.install("app", &desk.note("memo", "a", "first")).await.unwrap();
    // The link stays with the first file, so it would not see the text of one that was made anew.
    std::fs::hard_link(desk.path("a"), desk.path("link")).unwrap();
    desk.install("app", &desk.note("renamed", "a", "second")).await.unwrap();
    assert_eq!((desk.read("a").as_deref(), desk.read("link").as_deref()), (Some("second"), Some("second")));
    desk.uninstall("app").await;
    assert_eq!(desk.read("a"), None);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_file_of_the_user_or_of_another_deployment_is_left_alone() {
    let desk = Desk::new();
    std::fs::write(desk.path("users"), "theirs").unwrap();
    desk.install("other", &desk.note("memo", "others", "theirs")).await.unwrap();
    for name in ["users", "others"] {
        desk.install("app", &desk.note("memo", name, "mine")).await.unwrap_err();
        let failure = desk.failures.0.lock().unwrap().pop().unwrap();
        assert!(failure.ends_with(&format!("{name} is not this node's; name another path")), "{failure}");
        desk.uninstall("app").await;
        assert_eq!(desk.read(name).as_deref(), Some("theirs"));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_wrong_path_is_refused_before_the_run_and_a_call_is_left_for_it() {
    let desk = Desk::new();
    let first = desk.note("first", "a", "hello");
    let refusal = desk.install("app", &(first.clone() + &note("second", "no/root", "hello"))).await.unwrap_err();
    assert_eq!(refusal.to_string(), "`second`: `path` must start with `/`");
    assert_eq!(desk.read("a"), None);

    let second = note("second", "{ concat: [{ get_attribute: [first, path] }, .copy] }", "hello");
    desk.install("app", &(first + &second)).await.unwrap();
    assert_eq!(desk.read("a.copy").as_deref(), Some("hello"));
}

#[test]
fn the_page_shows_the_whole_example_which_is_under_100_lines() {
    let page = std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/back-ends.md")).unwrap();
    let blocks = |language: &str| {
        let fence = format!("```{language}\n");
        page.split(&fence).skip(1).map(|rest| rest.split("```").next().unwrap()).collect::<Vec<_>>().join("\n")
    };
    assert_eq!(blocks("rust"), include_str!("notes.rs"));
    assert_eq!(blocks("yaml"), include_str!("definitions.yaml"));
    assert!(include_str!("notes.rs").lines().count() < 100);
}
