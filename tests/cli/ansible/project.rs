//! A blueprint with a playbook, and a host to run it on.

use std::ops::{Deref, DerefMut};

use serde_json::{Value, json};

use crate::ssh::host::{Host, port, python3};
use crate::support::{Sandbox, lab, write_program};

pub const RUN: &str = "ansible.cloudify_ansible.tasks.run";

/// Puts that Ansible first on PATH, behind a script that notes each command, with the lab's ssh.
pub fn provide(sandbox: &mut Sandbox, ansible: &str) {
    let (calls, real) = (sandbox.outside("ansible-calls"), lab(ansible));
    for name in ["ansible-playbook", "ansible-galaxy"] {
        let script = format!("#!/bin/sh\necho \"$*\" >>{}\nexec {real}/bin/{name} \"$@\"\n", calls.display());
        write_program(&sandbox.outside("bin").join(name), &script);
    }
    for name in ["ssh", "sftp", "scp"] {
        // Its own settings would come from the home of whoever runs the tests.
        let script = format!("#!/bin/sh\nexec {}/{name} -F /dev/null \"$@\"\n", lab("LAB_SSH_BIN"));
        write_program(&sandbox.outside("bin").join(name), &script);
    }
    let path = format!("{}:{}", sandbox.outside("bin").display(), sandbox.variable("PATH").display());
    sandbox.set("PATH", path);
}

/// A play of these tasks on every host.
pub fn play(tasks: Value) -> String {
    serde_json::to_string_pretty(&json!([{"hosts": "all", "gather_facts": false, "tasks": tasks}])).unwrap()
}

/// A task that adds a line to the trace, on the host. It needs no Python there, and so is quick.
pub fn say(text: &str) -> Value {
    json!({"name": "Say it", "raw": format!("echo {text} >>$TRACE")})
}

/// `base` with the entries of `more`.
pub fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

pub struct Project(Host);

impl Deref for Project {
    type Target = Host;

    fn deref(&self) -> &Host {
        &self.0
    }
}

impl DerefMut for Project {
    fn deref_mut(&mut self) -> &mut Host {
        &mut self.0
    }
}

impl Project {
    /// The node is `site`, an Executor of `playbook/site.yml` on the host `web`.
    pub fn new(ansible: &str, tasks: Value) -> Project {
        let mut project = Project(Host::new());
        provide(&mut project, ansible);
        project.write("playbook/site.yml", play(tasks));
        project.configure(json!({}));
        project
    }

    /// The variables that log in to the host.
    pub fn login(&self) -> Value {
        json!({
            "ansible_host": "127.0.0.1",
            "ansible_port": port(),
            "ansible_user": "centos",
            "ansible_ssh_private_key_file": {"get_secret": "ssh_key"},
            "ansible_remote_tmp": self.remote("tmp"),
            "ansible_python_interpreter": python3(),
        })
    }

    /// An inventory whose one host has these variables too.
    pub fn inventory(&self, more: Value) -> Value {
        json!({"servers": {"hosts": {"web": with(self.login(), more)}}})
    }

    pub fn settings(&self, more: Value) -> Value {
        with(json!({"playbook_path": "playbook/site.yml", "sources": self.inventory(json!({}))}), more)
    }

    pub fn executor(&self, more: Value) -> Value {
        json!({"type": "cloudify.nodes.ansible.Executor", "properties": self.settings(more)})
    }

    pub fn configure(&self, more: Value) {
        self.nodes(json!({"site": self.executor(more)}));
    }

    pub fn nodes(&self, nodes: Value) {
        self.blueprint(&format!("- plugin:cloudify-ansible-plugin\nnode_templates: {nodes}"));
    }

    /// A Compute node that is the host, and on which nothing is installed.
    pub fn compute(&self) -> Value {
        let agent =
            json!({"install_method": "none", "user": "centos", "port": port(), "key": {"get_secret": "ssh_key"}});
        json!({"type": "cloudify.nodes.Compute", "properties": {"ip": "127.0.0.1", "agent_config": agent}})
    }

    /// The arguments of each command since the last call.
    pub fn calls(&self) -> Vec<String> {
        let text = std::fs::read_to_string(self.outside("ansible-calls")).unwrap_or_default();
        let _ = std::fs::remove_file(self.outside("ansible-calls"));
        text.lines().map(String::from).collect()
    }
}
