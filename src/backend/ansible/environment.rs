//! The environment variables of `ansible-playbook`.

use std::os::fd::RawFd;

use super::facts;
use super::launch::Launch;
use crate::sdk::environment::variable;
use crate::sdk::process::quote;

/// Ansible refuses a locale that is not UTF-8, or not installed.
pub const LOCALE: (&str, &str) = ("LC_ALL", if cfg!(target_os = "macos") { "en_US.UTF-8" } else { "C.UTF-8" });
/// The descriptor on which the callback writes.
pub const EVENTS: RawFd = 20;
/// Holds the password of the run's encrypted files.
pub const PASSWORD: &str = "CTL_ANSIBLE_VAULT";
const SSH_ARGS: &str = "ANSIBLE_SSH_ARGS";
const USUAL_SSH_ARGS: &str = "-C -o ControlMaster=auto -o ControlPersist=60s";

impl Launch<'_> {
    /// ssh takes the first value of each option, so these hold even if the blueprint turns checking off.
    pub fn host_key_options(&self) -> String {
        let file = quote(&format!("UserKnownHostsFile=\"{}\"", self.known_hosts().display()));
        format!(
            "-o {file} -o GlobalKnownHostsFile=/dev/null -o StrictHostKeyChecking=accept-new -o HashKnownHosts=no \
             -o UpdateHostKeys=no -o CheckHostIP=no"
        )
    }

    /// A setting of the playbook's own `ansible.cfg`, which a variable of ctl's would hide.
    fn configured(&self, name: &str) -> Option<String> {
        let text = std::fs::read_to_string(self.beside("ansible.cfg")).ok()?;
        text.lines()
            .find_map(|line| Some(line.strip_prefix(name)?.trim_start().strip_prefix(['=', ':'])?.trim().to_string()))
    }

    pub fn variables(&self) -> Vec<(String, String)> {
        let mut all = indexmap::IndexMap::<String, String>::new();
        all.insert(LOCALE.0.into(), LOCALE.1.into());
        all.insert("ANSIBLE_HOST_KEY_CHECKING".into(), "False".into());
        all.insert("ANSIBLE_INVALID_TASK_ATTRIBUTE_FAILED".into(), "False".into());
        // It keeps a task's arguments off the host's disk.
        if variable("ANSIBLE_PIPELINING").or_else(|| self.configured("pipelining")).is_none() {
            all.insert("ANSIBLE_PIPELINING".into(), "1".into());
        }
        for (name, value) in self.settings.ansible_env_vars.iter().filter(|(_, value)| !value.is_null()) {
            // Bare ansible-core has neither of these.
            if name != "ANSIBLE_STDOUT_CALLBACK" || value != "json" && value != "dense" {
                all.insert(name.clone(), crate::sdk::secrets::text(value));
            }
        }
        let mut put_first = |name: &str, own: String, separator: &str, usual: Option<String>| {
            let rest = all.get(name).cloned().or_else(|| variable(name)).or(usual);
            all.insert(name.into(), [own].into_iter().chain(rest).collect::<Vec<_>>().join(separator));
        };
        put_first(SSH_ARGS, self.host_key_options(), " ", self.configured("ssh_args").or(Some(USUAL_SSH_ARGS.into())));
        if let Some(environment) = &self.program.environment {
            put_first("PATH", environment.join("bin").display().to_string(), ":", None);
        }
        for kind in ["collections", "roles"].into_iter().filter(|_| self.program.galaxy.is_some()) {
            let usual = self
                .configured(&format!("{kind}_path"))
                .unwrap_or(format!("~/.ansible/{kind}:/usr/share/ansible/{kind}:/etc/ansible/{kind}"));
            let own = self.program.galaxy.clone().unwrap_or_default().join(kind).display().to_string();
            put_first(&format!("ANSIBLE_{}_PATH", kind.to_uppercase()), own, ":", Some(usual));
        }
        let own = [
            ("ANSIBLE_INVENTORY_UNPARSED_FAILED", "1".into()),
            ("ANSIBLE_NOCOLOR", "1".into()),
            ("ANSIBLE_LOCAL_TEMP", self.own("tmp").display().to_string()),
            ("ANSIBLE_SSH_CONTROL_PATH_DIR", self.sockets.path().display().to_string()),
            (PASSWORD, self.password.to_string()),
            ("CTL_ANSIBLE_EVENTS", EVENTS.to_string()),
            ("CTL_ANSIBLE_LOCK", self.own("lock").display().to_string()),
            ("CTL_ANSIBLE_INSTANCE", self.context.this().id().to_string()),
            ("CTL_ANSIBLE_FACTS_TASK", facts::TASK.into()),
        ];
        all.into_iter().chain(own.map(|(name, value)| (name.into(), value))).collect()
    }
}
