//! What a step says about its playbook, and what of that ctl refuses.

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::{arguments, copies};
use crate::engine::{Context, decode};
use crate::sdk::json::{get, is_blank, items, text, without_blanks};
use crate::sdk::{Error, Result};
use crate::state::Mask;
use crate::topology::{Values, has_calls};

pub const TASKS: &str = "cloudify_ansible.tasks.";
pub const PLAYBOOK: &str = crate::standard!("nodes.ansible.Playbook");
/// The types whose properties are settings.
pub const TYPES: [&str; 2] = [crate::standard!("nodes.ansible.Executor"), PLAYBOOK];
pub const RELOAD: &str = "ansible.reload";
pub const SOURCES: &str = "sources";

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Settings {
    playbook_path: Option<String>,
    site_yaml_path: Option<String>,
    pub playbook_source_path: Option<String>,
    pub additional_playbook_files: Vec<String>,
    pub sources: Value,
    pub remerge_sources: bool,
    pub run_data: Values,
    pub ansible_env_vars: Values,
    pub options_config: Values,
    pub additional_args: String,
    pub start_at_task: Option<String>,
    pub timeout: Value,
    pub ssh_common_args: Value,
    pub ssh_extra_args: Value,
    pub scp_extra_args: Value,
    pub sftp_extra_args: Value,
    pub module_path: Value,
    #[serde(deserialize_with = "texts")]
    pub tags: Vec<String>,
    pub debug_level: Option<usize>,
    pub log_stdout: Option<bool>,
    pub number_of_attempts: Option<u32>,
    pub store_facts: Option<bool>,
}

/// A list of scalars, or one alone.
pub fn texts<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    Ok(items(&Value::deserialize(deserializer)?).iter().filter_map(text).collect())
}

/// The node's properties, if they are settings.
pub fn properties(context: &Context) -> Result<Values> {
    let this = context.this();
    Ok(if TYPES.iter().any(|name| this.types().includes(name)) { this.properties()? } else { Values::new() })
}

/// The step's inputs, over the node's properties. Before the run, some may be function calls.
pub fn values(context: &Context) -> Result<Values> {
    let mut values = properties(context)?;
    // It counts only as an input.
    values.shift_remove("number_of_attempts");
    values.extend(copies::renewed_inputs(context)?.into_iter().filter(|(_, value)| !value.is_null()));
    Ok(without_blanks(values))
}

impl Settings {
    pub fn of(context: &Context) -> Result<Settings> {
        let values = values(context)?;
        refuse_unsupported(&values)?;
        teach(context.mask(), &values);
        Settings::read(context, values)
    }

    /// Before the run: those that are written out.
    pub fn known(context: &Context) -> Result<Settings> {
        let mut values = values(context)?;
        refuse_unsupported(&values)?;
        values.retain(|_, value| !has_calls(value));
        Settings::read(context, values)
    }

    fn read(context: &Context, values: Values) -> Result<Settings> {
        let settings: Settings = decode(&format!("the settings of `{}`", context.this().node()), &values.into())?;
        arguments::of(&settings).map(|_| settings)
    }

    pub fn playbook(&self) -> Option<&str> {
        self.playbook_path.as_deref().or(self.site_yaml_path.as_deref())
    }

    pub fn logs_tasks(&self) -> bool {
        self.log_stdout != Some(false)
    }
}

pub fn refuse_unsupported(values: &Values) -> Result<()> {
    if !is_blank(get(values, "kerberos_config")) {
        return Err(Error::fatal("ctl does not support `kerberos_config`").at_word("kerberos_config"));
    }
    if get(values, "auto_tags") == true {
        return Err(Error::fatal("ctl does not support `auto_tags`")
            .advise("list them in `tags`")
            .at_word("auto_tags"));
    }
    Ok(())
}

/// Hides what is under `sensitive_keys`, at any depth.
pub fn teach(mask: &Mask, values: &Values) {
    fn walk(mask: &Mask, keys: &[Value], value: &Value) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| walk(mask, keys, item)),
            Value::Object(entries) => {
                for (key, inner) in entries {
                    if keys.iter().any(|sensitive| sensitive == key) {
                        mask.learn_all(inner)
                    } else {
                        walk(mask, keys, inner)
                    }
                }
            }
            _ => {}
        }
    }
    walk(mask, items(get(values, "sensitive_keys")), &values.clone().into());
}
