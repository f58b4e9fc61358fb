//! What the utilities' nodes have in common.

use std::path::PathBuf;

use crate::engine::Context;
use crate::sdk::environment::expand_home;
use crate::sdk::{Error, Result, json};
use crate::topology::Values;

pub fn clear_runtime_properties(context: &Context) -> Result<()> {
    Ok(context.this().update_runtime_properties(Values::clear)?)
}

/// An instance that came from Cloudify claims nothing at first, so what it made is found from its values.
pub fn is_imported(context: &Context) -> bool {
    context.this().is_imported() && context.this().resources().is_empty()
}

/// A runtime property that is a mapping. It is empty if there is none.
pub fn stored_mapping(context: &Context, name: &str) -> Values {
    json::fields(json::get(&context.this().record().runtime_properties, name))
}

/// `resource_config` among the properties, the runtime properties and the inputs, in that order.
pub fn resource_configs(context: &Context, properties: &Values) -> [Values; 3] {
    [properties, &context.this().runtime_properties(), context.inputs()]
        .map(|values| json::fields(json::get(values, "resource_config")))
}

/// A full path on this machine, with `~` for the home folder.
pub fn local_path(written: &str) -> Result<PathBuf> {
    std::path::absolute(expand_home(written))
        .map_err(|error| Error::fatal(format!("cannot use the path `{written}`")).because(error))
}
