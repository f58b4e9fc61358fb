//! Reaches a Compute host as Cloudify would have, to install its agent.

use serde_json::Value;

use super::{Host, SshSettings};
use crate::engine::{Context, Failure, NodeInstance, Result};

/// The current property, and the obsolete one that wins where it is used.
const PROPERTIES: [&str; 2] = ["agent_config", "cloudify_agent"];

impl Host {
    /// Refuses, before the run, a host that ctl cannot reach this way.
    pub fn check_agent(host: &NodeInstance) -> Result<()> {
        if host.properties()?.get("os_family").is_some_and(|family| family == "windows") {
            return Err(Failure::Fatal(format!("ctl cannot run operations on the Windows host `{}`", host.node())));
        }
        Ok(())
    }

    /// `host` is from `Context::agent_host`.
    pub async fn of_agent(context: &Context, host: &NodeInstance) -> Result<Host> {
        let properties = host.properties()?;
        let given = PROPERTIES.iter().filter_map(|name| properties.get(*name)?.as_object()).flatten();
        let config: Value = given.map(|(name, value)| (name, value.clone())).collect();
        let mut settings = SshSettings::read(&format!("the `agent_config` of `{}`", host.node()), &config)?;
        settings.host = Some(host.host_ip()?.ok_or_else(|| {
            Failure::Fatal(format!(
                "this operation is meant for the host `{}`, which has no `ip`; \
                 to run it on this machine, set `agent_config.install_method` to `none`",
                host.node()
            ))
        })?);
        // The key is a path or the text itself. The usual port is a default, which `~/.ssh/config` may override.
        settings.key_filename.extend(settings.key.take());
        settings.port = settings.port.filter(|port| *port != 22);
        Host::new(context, settings).await
    }
}
