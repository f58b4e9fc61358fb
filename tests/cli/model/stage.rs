//! The store, the world and the cluster of one sequence, and the commands that are run on them.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Mutex;

use serde_json::{Value, json};

use super::design::{self, CHILD, Design, POOL};
use crate::state::{Engine, Place};
use crate::support::cluster::{Namespace, read, use_own_kubeconfig};
use crate::support::{Ran, Running, Sandbox, sorted};

const STEP: &str = include_str!("step.sh");

pub struct Stage {
    dev: Sandbox,
    _store: Place,
    pub namespace: Option<Namespace>,
    /// Every value that the planted secret has had.
    words: Vec<String>,
    /// The value of the capability of the deployment `base`.
    pub capability: String,
    story: Mutex<String>,
}

/// How a command is run.
#[derive(Clone, Copy, Default)]
pub struct Terms<'a> {
    /// As `step.sh` reads them.
    pub faults: &'a str,
    /// The user has said that data may go.
    pub has_consent: bool,
}

/// An object in the cluster.
#[derive(Clone, Debug, PartialEq)]
pub struct Object {
    pub uid: Value,
    pub data: Value,
}

impl Stage {
    /// Installs the deployments that the others use.
    pub fn new(seed: u64, engine: Engine, has_cluster: bool) -> Stage {
        let store = Place::new(engine);
        let mut dev = store.shared_with(Sandbox::new());
        // A random key needs no stretching, which would be most of each command's time.
        dev.set("CTL_KEY", "5a".repeat(32));
        dev.set("WORLD", dev.outside("world"));
        std::fs::create_dir(dev.outside("world")).unwrap();
        let namespace = has_cluster.then(Namespace::unmade);
        if has_cluster {
            use_own_kubeconfig(&mut dev);
        }
        let story = Mutex::new(format!("seed {seed}"));
        let mut stage = Stage { dev, _store: store, namespace, words: Vec::new(), capability: String::new(), story };
        stage.write_single("single", POOL);
        stage.rotate_secret();
        stage.change_capability();
        stage.succeed("pool", "install single -i name=pool --label csys-obj-type=on-demand-resource");
        stage.succeed("pool", "run-workflow uninstall");
        if let Some(namespace) = &stage.namespace {
            stage.dev.write("landlord/blueprint.yaml", design::landlord(&namespace.name));
            stage.succeed("landlord", "install landlord");
        }
        stage
    }

    fn write_single(&self, folder: &str, number: usize) {
        self.dev.write(format!("{folder}/blueprint.yaml"), design::single(number));
        self.dev.write(format!("{folder}/step.sh"), STEP);
    }

    pub fn add_folder(&self, id: &str) {
        self.dev.write(format!("{id}/step.sh"), STEP);
        self.write_single(&format!("{id}/child"), CHILD);
    }

    pub fn write(&self, design: &Design) {
        design.files().iter().for_each(|(path, text)| self.dev.write(Path::new(design.id).join(path), text));
    }

    pub fn rotate_secret(&mut self) {
        let word = format!("planted-{:016x}", rand::random::<u64>());
        self.dev.ctl_with_stdin("secrets set planted", &json!({"word": word}).to_string()).success();
        self.words.push(word);
    }

    pub fn change_capability(&mut self) {
        self.capability = format!("base{:04x}", rand::random::<u16>());
        self.succeed("base", &format!("install single -i name={}", self.capability));
    }

    pub fn tell(&self, text: &str) {
        *self.story.lock().unwrap() += &format!("\n--- {text}");
    }

    pub fn story(&self) -> String {
        self.story.lock().unwrap().clone()
    }

    /// Runs a command on a deployment. Also gives the steps that it began, each as its node's number and its name.
    pub fn run(&self, id: &str, line: &str, terms: Terms) -> (Ran, Vec<(usize, String)>) {
        // A script of a killed run may outlive it, so each run has a log of its own.
        let log = self.dev.outside(&format!("done-{:x}", rand::random::<u64>()));
        let mut command = self.dev.command(&line.split_whitespace().collect::<Vec<_>>());
        command.env("CTL_DEPLOYMENT", id).env("DONE", &log).env("FAULTS", terms.faults);
        let ran = Running::start(command.env("CONSENT", if terms.has_consent { "yes" } else { "" })).wait();
        self.tell(&format!("{id}: {line} [{}]: {:?}\n{}{}", terms.faults, ran.status, ran.stdout, ran.stderr));
        for word in self.words.iter().map(String::as_str).chain(["panicked", "failed unexpectedly"]) {
            assert!(!ran.stdout.contains(word) && !ran.stderr.contains(word), "`{word}` is shown\n{}", self.story());
        }
        let steps = std::fs::read_to_string(log).unwrap_or_default();
        let steps = steps.lines().filter_map(|line| line.split_once(' '));
        (ran, steps.map(|(number, step)| (number.parse().unwrap(), step.into())).collect())
    }

    #[track_caller]
    pub fn succeed(&self, id: &str, line: &str) -> Ran {
        let (ran, _) = self.run(id, line, Terms { has_consent: true, ..Terms::default() });
        assert_eq!(ran.status, Some(0), "{}", self.story());
        ran
    }

    /// What the scripts have seen go wrong.
    pub fn complaints(&self) -> Vec<String> {
        self.dev.trace()
    }

    fn paths(&self, prefix: &str) -> Vec<std::path::PathBuf> {
        let paths = std::fs::read_dir(self.dev.outside("world")).unwrap().map(|entry| entry.unwrap().path());
        paths.filter(|path| path.file_name().unwrap().to_str().unwrap().starts_with(prefix)).collect()
    }

    /// A line for each resource whose name starts so, as `Design::world` has them.
    pub fn world(&self, prefix: &str) -> Vec<String> {
        let text = |path: &Path| std::fs::read_to_string(path).unwrap_or_default().trim().to_string();
        let describe = |path: std::path::PathBuf| {
            let parts = std::fs::read_dir(&path).into_iter().flatten().map(|entry| entry.unwrap().path());
            let parts =
                sorted(parts.map(|part| format!("{}={}", part.file_name().unwrap().display(), text(&part))).collect());
            let contents = if path.is_dir() { parts.join(" ") } else { text(&path) };
            format!("{} {contents}", path.file_stem().unwrap().display())
        };
        sorted(self.paths(prefix).into_iter().map(describe).collect())
    }

    /// Damages one resource whose name starts so, as its `check_status` will find.
    pub fn damage(&self, prefix: &str) {
        self.paths(prefix).first().inspect(|folder| std::fs::remove_file(folder.join("value")).unwrap());
    }

    /// By name. None if the sequence has no cluster.
    pub fn objects(&self) -> BTreeMap<String, Object> {
        let Some(namespace) = &self.namespace else { return BTreeMap::new() };
        let mut objects = BTreeMap::new();
        for plural in ["configmaps", "persistentvolumeclaims"] {
            let listed = read(&format!("/api/v1/namespaces/{}/{plural}", namespace.name));
            for object in listed["items"].as_array().unwrap() {
                let found = Object { uid: object["metadata"]["uid"].clone(), data: object["data"].clone() };
                objects.insert(object["metadata"]["name"].as_str().unwrap().to_string(), found);
            }
        }
        objects.remove("kube-root-ca.crt");
        objects
    }

    /// Null if there is none.
    pub fn phase_of_namespace(&self) -> Value {
        let Some(namespace) = &self.namespace else { return Value::Null };
        read(&format!("/api/v1/namespaces/{}", namespace.name))["status"]["phase"].clone()
    }
}
