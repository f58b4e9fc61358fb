//! The options of `ansible-playbook` that the settings give.

use serde_json::Value;

use super::settings::Settings;
use crate::sdk::json::{is_blank, items, text};
use crate::sdk::{Error, Result};

/// It goes into the file of variables, and not onto the command line.
pub const EXTRA_VARS: &str = "extra_vars";

/// Less those that choose where to start, which are a run's own.
pub fn of(settings: &Settings) -> Result<Vec<String>> {
    let named = [
        ("timeout", &settings.timeout),
        ("ssh_common_args", &settings.ssh_common_args),
        ("ssh_extra_args", &settings.ssh_extra_args),
        ("scp_extra_args", &settings.scp_extra_args),
        ("sftp_extra_args", &settings.sftp_extra_args),
        ("module_path", &settings.module_path),
    ];
    let given = settings.options_config.iter().map(|(name, value)| (name.as_str(), value));
    let given = given.filter(|(name, value)| *name != EXTRA_VARS || !value.is_object());
    let mut arguments: Vec<_> = named.into_iter().chain(given).flat_map(|(name, value)| option(name, value)).collect();
    let more = shlex::split(&settings.additional_args);
    arguments.extend(
        more.ok_or_else(|| {
            Error::fatal("`additional_args` has a quote that is not closed").at_word("additional_args")
        })?,
    );
    let asks = |word: &&String| word.starts_with("--ask-") || ["--step", "-k", "-K", "-J"].contains(&word.as_str());
    match arguments.iter().find(asks) {
        Some(word) => {
            let name = word.trim_start_matches('-').replace('-', "_");
            let written = if settings.options_config.contains_key(&name) { &name } else { word };
            Err(Error::fatal(format!("ctl does not support `{written}`, since nobody can answer Ansible's questions"))
                .at_word(written))
        }
        None => Ok(arguments),
    }
}

fn option(name: &str, value: &Value) -> Vec<String> {
    let flag = format!("--{}", name.trim_start_matches('-').replace('_', "-"));
    let word = |value: &Value| text(value).unwrap_or_else(|| value.to_string());
    match value {
        Value::Bool(true) => vec![flag],
        _ if is_blank(value) || value == false => vec![],
        Value::Array(tags) if flag.ends_with("tags") => {
            vec![format!("{flag}={}", tags.iter().map(word).collect::<Vec<_>>().join(","))]
        }
        _ => items(value).iter().map(|item| format!("{flag}={}", word(item))).collect(),
    }
}

/// Whether these could explain why no task has run.
pub fn select_by_tag(arguments: &[String]) -> bool {
    arguments.iter().any(|word| ["--tags", "--skip-tags", "-t"].iter().any(|flag| word.starts_with(flag)))
}
