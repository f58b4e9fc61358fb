//! Gives each option of `flags_override` to the commands that take it.

use serde_json::Value;

use crate::sdk::json::{items, text};
use crate::sdk::{Error, Result};

#[derive(Clone, Default)]
pub struct Flags {
    pub init: Vec<String>,
    /// For every command that reads variables.
    pub variables: Vec<String>,
    /// For every plan, and for its apply.
    pub plan_and_apply: Vec<String>,
    pub plan: Vec<String>,
    /// For a plan that builds. They would make a destroy fail, or leave something.
    pub building: Vec<String>,
}

impl Flags {
    pub fn read(given: &[Value]) -> Result<Flags> {
        let mut flags = Flags::default();
        for flag in given {
            match flag {
                Value::String(flag) => match flag.split_once('=') {
                    Some((name, value)) => flags.add(name, Some(value.into()))?,
                    None => flags.add(flag, None)?,
                },
                Value::Object(entries) => {
                    for (name, value) in entries {
                        if value.is_null() {
                            flags.add(name, None)?;
                        }
                        items(value).iter().try_for_each(|value| flags.add(name, text(value)))?;
                    }
                }
                _ => {
                    return Err(Error::fatal(
                        "each of `flags_override` must be a name, or a mapping of one to its value",
                    ));
                }
            }
        }
        Ok(flags)
    }

    fn add(&mut self, written: &str, value: Option<String>) -> Result<()> {
        let name = written.trim_start_matches('-').replace('_', "-");
        let list = match name.as_str() {
            "upgrade" | "backend-config" | "plugin-dir" | "get" | "lockfile" => &mut self.init,
            "var" | "var-file" => &mut self.variables,
            "parallelism" | "lock-timeout" | "lock" => &mut self.plan_and_apply,
            "refresh" => &mut self.plan,
            "target" | "exclude" | "replace" => &mut self.building,
            // ctl runs Terraform so already.
            "no-color" | "input" | "auto-approve" | "compact-warnings" | "concise" | "reconfigure"
            | "detailed-exitcode" => {
                return Ok(());
            }
            _ => {
                return Err(Error::fatal(format!("ctl does not support `{name}` in `flags_override`"))
                    .advise("`ctl terraform NODE -- ARGS` runs a command of your own")
                    .at_word(written));
            }
        };
        list.push(value.map_or_else(|| format!("-{name}"), |value| format!("-{name}={value}")));
        Ok(())
    }
}
