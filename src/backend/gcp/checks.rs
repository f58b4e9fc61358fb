//! Mistakes that show in the blueprint alone. Before a run, a value that is still a call counts as given.

use serde_json::Value;

use super::config;
use super::context::{file_inputs, targets};
use super::services::discovery::CLUSTERS;
use super::values::text;
use crate::blueprint::quoted;
use crate::engine::Context;
use crate::sdk::json::{is_blank, items};
use crate::sdk::{Error, Result};
use crate::topology::has_calls;

const LOG_PARENTS: &[&str] = &["BillingAccount", "Folder", "Organization", "Project"];
const PROTOCOLS: &[&str] = &["http", "https", "tcp", "ssl"];
/// Where in the inputs, and what may be there.
const CHOICES: &[(&str, &[&str])] = &[
    ("/health_check_type", PROTOCOLS),
    ("/target_proxy_type", PROTOCOLS),
    ("/sink_type", LOG_PARENTS),
    ("/exclusion_type", LOG_PARENTS),
    ("/private_key/type", &["text", "file"]),
    ("/certificate/type", &["text", "file"]),
    ("/startup_script/type", &["string", "file"]),
    ("/resource_config/resource_types", &[CLUSTERS]),
];

fn require(is_so: bool, complaint: &str) -> Result<()> {
    if is_so { Ok(()) } else { Err(Error::fatal(complaint)) }
}

fn properties(context: &Context) -> Result<Value> {
    Ok(context.this().properties()?.into())
}

pub fn choice(name: &str, value: &Value, allowed: &[&str]) -> Result<()> {
    match items(value).iter().find(|item| !has_calls(item) && !allowed.contains(&text(item).as_str())) {
        Some(other) => {
            Err(Error::fatal(format!("`{name}` is `{}`, but must be one of {}", text(other), quoted(allowed))))
        }
        None => Ok(()),
    }
}

pub fn of_inputs(context: &Context) -> Result<()> {
    config::written(&properties(context)?)?;
    let inputs = Value::from(context.inputs().clone());
    CHOICES.iter().try_for_each(|(pointer, allowed)| {
        let name = pointer.trim_start_matches('/').replace('/', ".");
        inputs.pointer(pointer).map_or(Ok(()), |value| choice(&name, value, allowed))
    })
}

pub fn of_inputs_and_files(context: &Context) -> Result<()> {
    of_inputs(context)?;
    if is_external(&properties(context)?) {
        return Ok(());
    }
    for (_, path) in file_inputs(&context.inputs().clone().into()) {
        context.require_file(path)?;
    }
    Ok(())
}

fn is_external(properties: &Value) -> bool {
    crate::topology::python::is_truthy(&properties["use_external_resource"])
}

pub fn subnetwork(context: &Context) -> Result<()> {
    let own = properties(context)?;
    require(!is_blank(&own["region"]), "a subnetwork needs `region`")?;
    let [network] = &targets(context.this(), "contained_in_network")[..] else {
        return require(false, "a subnetwork needs exactly one `contained_in_network` relationship");
    };
    let network = Value::from(network.properties()?);
    require(is_external(&own) || !is_blank(&own["subnet"]), "a subnetwork needs `subnet`, its range of addresses")?;
    require(
        is_external(&own) || is_external(&network) || network["auto_subnets"] != true,
        "a subnetwork needs a network with `auto_subnets: false`",
    )
}

pub fn forwarding_rule(context: &Context) -> Result<()> {
    let own = properties(context)?;
    if is_external(&own) || has_calls(&own["scheme"]) {
        return Ok(());
    }
    if text(&own["scheme"]).eq_ignore_ascii_case("internal") {
        return require(!is_blank(&own["backend_service"]), "an internal forwarding rule needs `backend_service`");
    }
    require(
        !is_blank(&own["target_proxy"])
            || !targets(context.this(), "forwarding_rule_connected_to_target_proxy").is_empty(),
        "a forwarding rule needs `target_proxy`, or a `forwarding_rule_connected_to_target_proxy` relationship",
    )
}

pub fn security_group(context: &Context) -> Result<()> {
    let own = properties(context)?;
    let rules = items(&own["rules"]);
    require(!rules.is_empty(), "a security group needs at least one rule")?;
    require(rules.iter().all(|rule| has_calls(rule) || !is_blank(&rule["allowed"])), "each of `rules` needs `allowed`")
}
