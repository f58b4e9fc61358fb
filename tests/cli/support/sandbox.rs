//! A home, a state and a working folder for one test, and the binary run inside them.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

pub struct Sandbox {
    root: tempfile::TempDir,
    variables: BTreeMap<String, OsString>,
}

impl Sandbox {
    /// The working folder is called `app`, and so is the deployment by default.
    pub fn new() -> Sandbox {
        let mut sandbox = Sandbox {
            root: tempfile::Builder::new().prefix("ctl-test-").tempdir().unwrap(),
            variables: BTreeMap::new(),
        };
        for (name, folder) in [("HOME", "home"), ("TMPDIR", "tmp"), ("PWD", "app")] {
            std::fs::create_dir(sandbox.outside(folder)).unwrap();
            sandbox.set(name, sandbox.outside(folder));
        }
        sandbox.set("TRACE", sandbox.outside("trace"));
        sandbox.set("PATH", std::env::var_os("PATH").unwrap());
        sandbox.set("AWS_EC2_METADATA_DISABLED", "true");
        sandbox.set("LANG", "C.UTF-8");
        sandbox
    }

    /// `body` follows the version and the import of the core types.
    pub fn with_blueprint(body: &str) -> Sandbox {
        let sandbox = Sandbox::new();
        sandbox.blueprint(body);
        sandbox
    }

    /// Copies a folder of this repository into the working folder.
    pub fn with_copy_of(folder: &str) -> Sandbox {
        let sandbox = Sandbox::new();
        sandbox.copy(folder, "");
        sandbox
    }

    pub fn copy(&self, folder: &str, to: &str) {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
        for file in files_under(&source) {
            self.write(Path::new(to).join(file.strip_prefix(&source).unwrap()), std::fs::read(&file).unwrap());
        }
    }

    /// Writes `blueprint.yaml`. `body` may be indented, and may begin with more imports, as `- plugin:NAME`.
    pub fn blueprint(&self, body: &str) {
        let head = "tosca_definitions_version: cloudify_dsl_1_5\nimports:\n- cloudify/types/types.yaml\n";
        self.write("blueprint.yaml", format!("{head}{}", dedent(body)));
    }

    pub fn set(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.variables.insert(name.into(), value.as_ref().into());
    }

    pub fn variable(&self, name: &str) -> &OsStr {
        &self.variables[name]
    }

    pub fn unset(&mut self, name: &str) {
        self.variables.remove(name);
    }

    /// A path in the working folder.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.outside("app").join(name)
    }

    /// A path beside the working folder, such as `home`, `tmp` or `trace`.
    pub fn outside(&self, name: &str) -> PathBuf {
        self.root.path().canonicalize().unwrap().join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, contents).unwrap();
    }

    /// Writes text that is indented in the test's source.
    pub fn file(&self, name: &str, text: &str) {
        self.write(name, dedent(text));
    }

    pub fn read(&self, name: impl AsRef<Path>) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    #[track_caller]
    pub fn edit(&self, name: &str, old: &str, new: &str) {
        let text = self.read(name);
        assert!(text.contains(old), "{name} has no `{old}`");
        self.write(name, text.replace(old, new));
    }

    /// The lines that scripts have appended to `$TRACE` since the last call.
    pub fn trace(&self) -> Vec<String> {
        let text = std::fs::read_to_string(self.outside("trace")).unwrap_or_default();
        let _ = std::fs::remove_file(self.outside("trace"));
        text.lines().map(String::from).collect()
    }

    /// Any program, with this sandbox's variables and working folder.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.variables).current_dir(self.path("")).stdin(Stdio::null());
        command
    }

    /// A long run can name an optimised build in `CTL_TEST_BINARY`.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(std::env::var_os("CTL_TEST_BINARY").unwrap_or(env!("CARGO_BIN_EXE_ctl").into()));
        command.args(arguments);
        command
    }

    /// `line` is split at spaces.
    pub fn ctl(&self, line: &str) -> Ran {
        self.spawn(line).wait()
    }

    /// As `ctl`, with the binary of a release.
    pub fn released_ctl(&self, line: &str) -> Ran {
        Running::start(self.program(super::lab("CTL_RELEASED")).args(line.split_whitespace())).wait()
    }

    /// Has the release make the store anew, with the same secrets: it cannot open one of a later format.
    pub fn hand_store_to_release(&self) {
        let listed = self.ctl("secrets list").success().stdout;
        let secrets: Vec<_> =
            listed.lines().map(|name| (name, self.ctl(&format!("secrets get {name} --json")).json())).collect();
        let _ = std::fs::remove_dir_all(self.outside("home/.local/state/ctl"));
        for (name, secret) in secrets {
            let arguments = ["secrets", "set", name, secret["value"].as_str().unwrap()];
            Running::start(self.program(super::lab("CTL_RELEASED")).args(arguments)).wait().success();
        }
    }

    pub fn ctl_with(&self, arguments: &[&str]) -> Ran {
        Running::start(&mut self.command(arguments)).wait()
    }

    pub fn ctl_with_stdin(&self, line: &str, input: &str) -> Ran {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(input.as_bytes()).and_then(|()| file.rewind()).unwrap();
        Running::start(self.command(&line.split_whitespace().collect::<Vec<_>>()).stdin(file)).wait()
    }

    pub fn spawn(&self, line: &str) -> Running {
        Running::start(&mut self.command(&line.split_whitespace().collect::<Vec<_>>()))
    }

    /// Runs one operation, with inputs that may override its own. With no `nodes`, on all that have it.
    pub fn execute(&self, nodes: &[&str], operation: &str, inputs: Value) -> Ran {
        let parameters = serde_json::json!({
            "operation": operation, "node_ids": nodes, "operation_kwargs": inputs, "allow_kwargs_override": true,
        });
        self.ctl_with(&["run-workflow", "execute_operation", "--json", "-p", &parameters.to_string()])
    }

    /// A secret's value, trimmed.
    #[track_caller]
    pub fn secret(&self, name: &str) -> String {
        self.ctl(&format!("secrets get {name}")).success().stdout.trim().into()
    }

    /// The runtime properties of a node's first instance, unmasked.
    #[track_caller]
    pub fn runtime_properties(&self, node: &str) -> Value {
        self.ctl(&format!("instances {node} --json --show-secrets")).success().json()[0]["runtime_properties"].clone()
    }

    /// What `plan` says, as sorted `NODE ACTION`.
    #[track_caller]
    pub fn plan(&self, options: &str) -> Vec<String> {
        let plan = self.ctl(&format!("plan --json {options}")).success().json();
        let line =
            |change: &Value| format!("{} {}", change["node"].as_str().unwrap(), change["action"].as_str().unwrap());
        let mut lines: Vec<_> = plan["changes"].as_array().unwrap().iter().map(line).collect();
        lines.sort();
        lines
    }

    /// The files under one of the sandbox's folders, such as `home` or `tmp`.
    pub fn files_in(&self, folder: &str) -> Vec<PathBuf> {
        files_under(&self.outside(folder))
    }

    /// Fails if the state or a temporary file holds `secret` in clear.
    #[track_caller]
    pub fn assert_not_stored(&self, secret: &str) {
        for file in [self.files_in("home"), self.files_in("tmp")].concat() {
            let bytes = std::fs::read(&file).unwrap_or_default();
            assert!(!String::from_utf8_lossy(&bytes).contains(secret), "{} holds the secret", file.display());
        }
    }
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let walk = ignore::WalkBuilder::new(folder).standard_filters(false).build();
    walk.flatten()
        .filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()))
        .map(ignore::DirEntry::into_path)
        .collect()
}

fn dedent(text: &str) -> String {
    let indent = text
        .lines()
        .filter(|line| !line.trim().is_empty())
        .map(|line| line.len() - line.trim_start().len())
        .min()
        .unwrap_or(0);
    let lines = text.trim_end().lines().skip_while(|line| line.trim().is_empty());
    lines.map(|line| format!("{}\n", line.get(indent..).unwrap_or_default())).collect()
}

/// A program whose output goes to files, so that it can be read while it runs. It is killed if dropped.
pub struct Running {
    child: Child,
    outputs: [tempfile::NamedTempFile; 2],
}

impl Running {
    pub fn start(command: &mut Command) -> Running {
        let outputs = [(); 2].map(|()| tempfile::NamedTempFile::new().unwrap());
        let [stdout, stderr] = outputs.each_ref().map(|file| File::options().append(true).open(file).unwrap());
        Running { child: command.stdout(stdout).stderr(stderr).spawn().unwrap(), outputs }
    }

    /// Its stdout and its stderr, so far.
    pub fn output(&self) -> [String; 2] {
        self.outputs.each_ref().map(|file| String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned())
    }

    /// Waits until `text` has been written `count` times, to either stream.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str, count: usize) {
        super::eventually(&format!("ctl says `{text}`"), || {
            let (has_ended, output) = (self.child.try_wait().unwrap().is_some(), self.output().concat());
            let is_said = output.matches(text).count() >= count;
            assert!(is_said || !has_ended, "ctl ended without saying `{text}`:\n{output}");
            is_said
        });
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn id(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.id(), signal).unwrap();
    }

    /// With SIGKILL.
    pub fn kill(mut self) -> Ran {
        self.child.kill().unwrap();
        self.wait()
    }

    pub fn wait(mut self) -> Ran {
        let status = self.child.wait().unwrap().code();
        let [stdout, stderr] = self.output();
        Ran { status, stdout, stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

#[derive(Debug)]
pub struct Ran {
    /// `None` after a signal.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn status(self, expected: i32) -> Ran {
        assert_eq!(self.status, Some(expected), "\n--- stdout\n{}--- stderr\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn success(self) -> Ran {
        self.status(0)
    }

    /// On either stream.
    #[track_caller]
    pub fn says(self, text: &str) -> Ran {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no `{text}` in:\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Ran {
        assert!(
            !self.stdout.contains(text) && !self.stderr.contains(text),
            "`{text}` in:\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|why| panic!("{why}:\n{}", self.stdout))
    }
}
