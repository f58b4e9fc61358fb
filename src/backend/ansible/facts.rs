//! The runtime property `facts`.

use serde_json::{Value, json};

use super::inventory::Inventory;
use super::launch::Launch;
use super::playbook::Playbook;
use super::program::Needs;
use super::settings::Settings;
use crate::engine::Context;
use crate::sdk::json::{get, text};
use crate::sdk::{Result, files};

pub const PROPERTY: &str = "facts";
/// The callback knows the task by this name.
pub const TASK: &str = "gather facts for ctl";

/// Those of the inventory's first host.
pub async fn gather(launch: &Launch<'_>) -> Result<()> {
    let fact_path = text(get(&launch.settings.ansible_env_vars, "ANSIBLE_FACT_PATH"));
    let options = fact_path.map_or(json!({}), |path| json!({"fact_path": path}));
    let play = json!([{"hosts": "all[0]", "gather_facts": false, "tasks": [{"name": TASK, "setup": options, "tags": ["always"]}]}]);
    let playbook = launch.beside("ctl_facts.json");
    files::write(&playbook, play.to_string().as_bytes(), files::PRIVATE)?;
    // The user's own place to start is in another playbook.
    let starts_late = launch.arguments.iter().any(|word| word.starts_with("--start-at-task"));
    let start = Vec::from_iter(starts_late.then(|| format!("--start-at-task={TASK}")));
    let mut facts = launch.run_to_end(&playbook, &start).await?.facts.unwrap_or_default();
    if let Some(Value::Object(environment)) = facts.get_mut("ansible_env") {
        environment.retain(|name, _| !name.starts_with("CTL_ANSIBLE_"));
    }
    Ok(launch.context.this().set_runtime_property(PROPERTY, facts)?)
}

/// Facts hold the time, so to gather them at each install would change whatever reads them.
pub async fn store(context: &Context) -> Result<()> {
    let settings = Settings::of(context)?;
    let is_install = crate::workflow::operation::is_run_by_install(context.operation());
    let has_them =
        is_install && context.this().runtime_properties().contains_key(PROPERTY) && !super::run::has_run(context);
    if settings.store_facts == Some(false) || has_them {
        return Ok(());
    }
    let Some(inventory) = Inventory::of(context, &settings)? else { return Ok(()) };
    // Its folder's `group_vars` may say how to log in.
    let playbook = match settings.playbook() {
        Some(_) => Playbook::read(context, &settings).await?,
        None => Playbook { path: "site.yml".into(), ..Playbook::default() },
    };
    let program = Needs::require(context)?.provide(context).await?;
    let launch = Launch::prepare(context, &settings, &program, &playbook, &inventory).await?;
    let outcome = gather(&launch).await;
    launch.close().await;
    outcome
}
