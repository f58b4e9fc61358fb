//! Runs over SSH what Cloudify would have given to the agent on a Compute host.

use serde_json::Value;

use crate::backend::shared::script::{Script, variables};
use crate::backend::shared::ssh::{Ended, Host, Job, Settings};
use crate::engine::{Context, Failure, Outcome, Party};
use crate::topology::Values;

/// The current property, and the obsolete one that wins where it is used.
pub(super) const PROPERTIES: [&str; 2] = ["agent_config", "cloudify_agent"];

pub(super) fn check(host: &Party) -> Outcome<()> {
    if host.properties()?.get("os_family").is_some_and(|family| family == "windows") {
        return Err(Failure::Fatal(format!("ctl does not support scripts on the Windows host `{}`", host.node())));
    }
    Ok(())
}

pub(super) async fn run(context: &Context, host: &Party, script: Script) -> Outcome {
    let properties = host.properties()?;
    let given = PROPERTIES.iter().filter_map(|name| properties.get(*name)?.as_object()).flatten();
    let config = Value::from(given.map(|(name, value)| (name.clone(), value.clone())).collect::<Values>());
    let mut settings = Settings::read(&format!("the `agent_config` of `{}`", host.node()), &config)?;
    settings.host = Some(host.host_ip()?.ok_or_else(|| {
        Failure::Fatal(format!(
            "this script is meant for the host `{}`, which has no `ip`; \
             to run it on this machine, set `agent_config.install_method` to `none`",
            host.node()
        ))
    })?);
    // The key is a path or the text itself. The usual port is a default, which `~/.ssh/config` may override.
    settings.key_filename.extend(settings.key.take());
    settings.port = settings.port.filter(|port| *port != 22);

    let mut job = Job { base: config["executable_temp_path"].as_str(), ..Job::default() };
    job.variables = variables(config["env"].as_object().into_iter().flatten())?;
    job.variables.extend(script.variables(context.inputs())?);
    let judge = |ended: Ended| if ended.status == 0 { Ok(()) } else { Err(Failure::Failed(ended.explanation)) };
    Host::new(context, settings).await?.run_script(&script, job, judge).await
}
