//! The files that ctl adds to a module, and those of the module's own that must stay off the disk.

use serde_json::{Value, json};

use super::invocation::Hidden;
use super::module::{Module, is_configuration};
use super::program::Program;
use super::settings::Backend;
use crate::sdk::json::text;
use crate::sdk::source::{Contents, inner_path};
use crate::sdk::{Error, Result};
use crate::state::{Digest, Mask};

pub const VARIABLES: &str = "ctl.vars.json";
pub const OVERRIDE: &str = "ctl_override.tf.json";
pub const LOCK_FILE: &str = ".terraform.lock.hcl";
/// The type of backend by which Terraform reaches the state that ctl holds.
pub const HTTP: &str = "http";
pub const LOCAL: &str = "local";

/// A module as it lies in its folder.
pub struct Layout {
    pub on_disk: Contents,
    pub hidden: Vec<Hidden>,
}

fn hidden(name: impl Into<String>, value: &Value) -> Hidden {
    Hidden { name: name.into(), bytes: value.to_string().into_bytes() }
}

impl Layout {
    pub fn of(module: &Module, mask: &Mask) -> Result<Layout> {
        let settings = &module.settings;
        let mut layout = Layout { on_disk: module.files.clone(), hidden: Vec::new() };
        let mut drop_own = |name: &str| layout.on_disk.remove(&format!("{}{name}", module.folder));
        drop_own(LOCK_FILE);
        if module.backend.is_some() {
            drop_own("backend.tf");
        }
        let mut generated = Vec::new();
        if !settings.provider.providers.is_empty() {
            let blocks = settings.provider.providers.iter();
            let blocks =
                blocks.map(|one| json!({ one.name.trim_matches('"'): one.options.clone().unwrap_or_default() }));
            let mut file = json!({"provider": blocks.collect::<Vec<_>>()});
            escape(&mut file, &|text| mask.apply(text) != text);
            generated.push((settings.provider.filename.as_deref().unwrap_or("provider.tf"), file));
        }
        let required = &settings.required_providers;
        if !required.required_providers.is_empty() {
            let file = json!({"terraform": {"required_providers": required.required_providers}});
            generated.push((required.filename.as_deref().unwrap_or("versions.tf.json"), file));
        }
        for (name, file) in generated {
            if name.contains('/') {
                return Err(Error::fatal(format!("the `filename` `{name}` must not name a folder")));
            }
            let stem = name.trim_end_matches(".json").trim_end_matches(".tf");
            drop_own(&format!("{stem}.tf"));
            drop_own(&format!("{stem}.tf.json"));
            layout.hidden.push(hidden(format!("{stem}.tf.json"), &file));
        }
        // The shell that starts Terraform drops an environment variable with a `-` in its name.
        let of_environment = environment(module).into_iter().filter(|(name, _)| name.contains('-'));
        let of_environment =
            of_environment.filter_map(|(name, value)| Some((name.strip_prefix("TF_VAR_")?.into(), value.into())));
        layout
            .hidden
            .push(hidden(VARIABLES, &Value::Object(of_environment.chain(settings.variables.clone()).collect())));
        layout.hide_variable_files(module);
        Ok(layout)
    }

    /// Only those that Terraform may read are there at all.
    fn hide_variable_files(&mut self, module: &Module) {
        let up = "../".repeat(module.folder.matches('/').count());
        let named = module.settings.tfvars.as_ref().and_then(|name| inner_path(&format!("{}{name}", module.folder)));
        let has_variables = |path: &String| {
            [".tfvars", ".tfvars.json"].iter().any(|end| path.ends_with(end)) || named.as_ref() == Some(path)
        };
        for (path, content) in self.on_disk.extract_if(.., |path, _| has_variables(path)) {
            let name = path.strip_prefix(&module.folder).map_or_else(|| format!("{up}{path}"), String::from);
            self.hidden.push(Hidden { name, bytes: content.bytes.to_vec() });
        }
    }

    /// Of all that `init` reads.
    pub fn digest_for_init(&self, program: &Program, more: &Value) -> Digest {
        let on_disk = self.on_disk.iter().map(|(name, content)| (name, &*content.bytes));
        let hidden = self.hidden.iter().map(|file| (&file.name, file.bytes.as_slice()));
        let read = on_disk.chain(hidden).filter(|(name, _)| is_configuration(name));
        let read: Vec<_> = read.map(|(name, bytes)| (name, Digest::of(bytes))).collect();
        Digest::of(json!([program, read, more]).to_string().as_bytes())
    }
}

/// Whether the module could declare a backend. Only `init` can tell whether it does.
pub fn may_have_backend(module: &Module) -> bool {
    let own = module.files.iter().filter(|(name, _)| {
        name.strip_prefix(&module.folder).is_some_and(|name| !name.contains('/') && is_configuration(name))
    });
    let mut words =
        own.flat_map(|(_, content)| content.bytes.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_'));
    words.any(|word| word == b"backend" || word == b"cloud")
}

/// The override file that gives the module this backend, whichever it declares.
pub fn backend_override(backend: &Backend, program: &Program) -> Hidden {
    let mut file = json!({"terraform": {"backend": { &backend.name: backend.options }}});
    escape(&mut file, &|_| program.evaluates_early());
    hidden(OVERRIDE, &file)
}

pub fn own_backend_override() -> Hidden {
    hidden(OVERRIDE, &json!({"terraform": {"backend": { HTTP: {} }}}))
}

pub fn no_override() -> Hidden {
    hidden(OVERRIDE, &json!({}))
}

/// Keeps Terraform from reading the texts that `is_literal` picks as templates.
fn escape(value: &mut Value, is_literal: &dyn Fn(&str) -> bool) {
    match value {
        Value::String(text) if is_literal(text) => *text = text.replace("${", "$${").replace("%{", "%%{"),
        Value::Array(items) => items.iter_mut().for_each(|item| escape(item, is_literal)),
        Value::Object(entries) => entries.values_mut().for_each(|item| escape(item, is_literal)),
        _ => {}
    }
}

/// What the module adds to the environment.
pub fn environment(module: &Module) -> Vec<(String, String)> {
    let of_migration = module.backend.iter().flat_map(|backend| &backend.credentials);
    let given =
        module.settings.environment_variables.iter().chain(of_migration).chain(&module.settings.backend.credentials);
    let as_text = |value: &Value| match value {
        Value::Array(_) | Value::Object(_) => value.to_string(),
        scalar => text(scalar).unwrap_or_default(),
    };
    given.filter(|(_, value)| !value.is_null()).map(|(name, value)| (name.clone(), as_text(value))).collect()
}
