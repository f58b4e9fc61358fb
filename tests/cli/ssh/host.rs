//! A remote host for one test, and a relay to put in front of it.
//!
//! A login is this very machine. So each test has a key of its own, which sshd gives a home, a temporary folder
//! and a `PATH` inside the sandbox. That `PATH` holds a few harmless programs, and the test's stand-ins.

use std::io::Write;
use std::ops::{Deref, DerefMut};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU16, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tokio::net::{TcpSocket, TcpStream};
use tokio::task::AbortHandle;

use crate::support::{Sandbox, lab, write_program};

const PROGRAMS: &str =
    "bash cat chmod cp env grep head id ln ls mkdir mktemp mv ps rm rmdir sh sleep test touch tr true uname wc yes";
/// Text that any missing quote would change.
pub const AWKWARD: &str = "-n it's \"two\"\n lines $(echo x) `echo y` $HOME \\n %s ; * Grüße 世界 ";

pub struct Host(Sandbox);

impl Deref for Host {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.0
    }
}

impl DerefMut for Host {
    fn deref_mut(&mut self) -> &mut Sandbox {
        &mut self.0
    }
}

/// The interpreter itself, since a version manager's shim needs its own `PATH`.
pub fn python3() -> String {
    let asked = std::process::Command::new("python3").args(["-c", "import sys; print(sys.executable)"]).output();
    String::from_utf8(asked.unwrap().stdout).unwrap().trim().into()
}

pub fn port() -> u16 {
    lab("LAB_SSH_PORT").parse().unwrap()
}

/// This server has another host key, forwards nothing, and allows one session on a connection.
pub fn strict_port() -> u16 {
    lab("LAB_SSH_STRICT_PORT").parse().unwrap()
}

impl Host {
    pub fn new() -> Host {
        Host::with_variables(&[])
    }

    /// `more` is set in every session.
    pub fn with_variables(more: &[(&str, &str)]) -> Host {
        let mut host = Host(Sandbox::new());
        let folders = [("HOME", "home"), ("TMPDIR", "tmp"), ("PATH", "bin")].map(|(name, folder)| {
            std::fs::create_dir_all(host.remote(folder)).unwrap();
            (name, host.remote(folder).display().to_string())
        });
        for program in PROGRAMS.split(' ') {
            let found = ["/usr/bin", "/bin"].map(|folder| Path::new(folder).join(program));
            host.provide(program, found.iter().find(|path| path.exists()).unwrap());
        }
        let key = host.make_key("key", "");
        let variables = folders.into_iter().chain([("TRACE", host.outside("trace").display().to_string())]);
        let variables = variables.chain(more.iter().map(|(name, value)| (*name, value.to_string())));
        let options: Vec<_> = variables.map(|(name, value)| format!("environment=\"{name}={value}\"")).collect();
        let line = format!("{} {}", options.join(","), std::fs::read_to_string(key.with_extension("pub")).unwrap());
        let mut authorized = std::fs::File::options().append(true).open(lab("LAB_SSH_AUTHORIZED_KEYS")).unwrap();
        authorized.write_all(line.as_bytes()).unwrap();
        let text = host.key();
        host.set("CTL_SECRET_ssh_key", text);
        host
    }

    /// `home`, `tmp` or `bin` of the host, or a path within.
    pub fn remote(&self, path: &str) -> PathBuf {
        self.outside("host").join(path)
    }

    pub fn remote_text(&self, path: &str) -> String {
        std::fs::read_to_string(self.remote(path)).unwrap()
    }

    pub fn is_clean(&self) -> bool {
        self.remote("tmp").read_dir().unwrap().next().is_none()
    }

    pub fn provide(&self, name: &str, program: impl AsRef<Path>) {
        symlink(program, self.remote("bin").join(name)).unwrap();
    }

    pub fn stand_in(&self, name: &str, script: &str) {
        let path = self.remote("bin").join(name);
        let _ = std::fs::remove_file(&path);
        write_program(&path, &format!("#!/bin/sh\n{script}\n"));
    }

    /// A `sudo` that changes no user. What it runs can tell by `$SUDO_USER`.
    pub fn stand_in_for_sudo(&self) {
        self.stand_in("sudo", r#"while [ "${1#-}" != "$1" ]; do shift; done; SUDO_USER=$USER exec "$@""#);
    }

    /// One of OpenSSH's programs.
    pub fn openssh(&self, name: &str) -> std::process::Command {
        self.program(Path::new(&lab("LAB_SSH_BIN")).join(name))
    }

    pub fn make_key(&self, name: &str, passphrase: &str) -> PathBuf {
        let arguments = ["-q", "-t", "ed25519", "-N", passphrase, "-f"];
        assert!(self.openssh("ssh-keygen").args(arguments).arg(self.outside(name)).status().unwrap().success());
        self.outside(name)
    }

    pub fn key(&self) -> String {
        std::fs::read_to_string(self.outside("key")).unwrap()
    }

    /// An operation of the fabric plugin. `inputs.fabric_env` adds to the settings that log in, or overrides them.
    pub fn operation(&self, task: &str, mut inputs: Value) -> Value {
        let mut login =
            json!({"host": "127.0.0.1", "port": port(), "user": "centos", "key": {"get_secret": "ssh_key"}});
        login.as_object_mut().unwrap().extend(inputs["fabric_env"].as_object().cloned().unwrap_or_default());
        inputs["fabric_env"] = login;
        json!({"implementation": format!("fabric.fabric_plugin.tasks.{task}"), "inputs": inputs})
    }

    /// Writes a blueprint of these node templates.
    pub fn nodes(&self, nodes: Value) {
        self.blueprint(&format!("- plugin:cloudify-fabric-plugin\nnode_templates: {nodes}"));
    }

    /// Writes a blueprint whose one node, `web`, is created by this task.
    pub fn creates_by(&self, task: &str, inputs: Value) {
        self.nodes(json!({"web": node(json!({"create": self.operation(task, inputs)}))}));
    }

    /// As `creates_by`, for a script with this name and text.
    pub fn creates_by_script(&self, name: &str, text: &str, mut inputs: Value) {
        self.file(name, text);
        inputs["script_path"] = name.into();
        self.creates_by("run_script", inputs);
    }
}

pub fn node(lifecycle: Value) -> Value {
    json!({"type": "cloudify.nodes.Root", "interfaces": {"cloudify.interfaces.lifecycle": lifecycle}})
}

/// A loopback port that is closed until it is led to another.
pub struct Relay {
    pub port: u16,
    socket: Option<TcpSocket>,
    shared: Arc<Relayed>,
    runtime: tokio::runtime::Runtime,
}

#[derive(Default)]
struct Relayed {
    target: AtomicU16,
    accepted: AtomicUsize,
    open: Mutex<Vec<AbortHandle>>,
}

impl Relay {
    pub fn closed() -> Relay {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        Relay { port: socket.local_addr().unwrap().port(), socket: Some(socket), shared: Arc::default(), runtime }
    }

    pub fn to(target: u16) -> Relay {
        let mut relay = Relay::closed();
        relay.lead_to(target);
        relay
    }

    pub fn lead_to(&mut self, target: u16) {
        self.shared.target.store(target, Ordering::SeqCst);
        let Some(socket) = self.socket.take() else { return };
        let (listener, shared) = (self.runtime.block_on(async { socket.listen(64) }).unwrap(), self.shared.clone());
        self.runtime.spawn(async move {
            while let Ok((mut near, _)) = listener.accept().await {
                shared.accepted.fetch_add(1, Ordering::SeqCst);
                let target = ("127.0.0.1", shared.target.load(Ordering::SeqCst));
                let Ok(mut far) = TcpStream::connect(target).await else { continue };
                near.set_nodelay(true).and(far.set_nodelay(true)).unwrap();
                let copy = tokio::spawn(async move { tokio::io::copy_bidirectional(&mut near, &mut far).await });
                shared.open.lock().unwrap().push(copy.abort_handle());
            }
        });
    }

    /// Drops every connection.
    pub fn cut(&self) {
        self.shared.open.lock().unwrap().drain(..).for_each(|copy| copy.abort());
    }

    pub fn connections(&self) -> usize {
        self.shared.accepted.load(Ordering::SeqCst)
    }
}
