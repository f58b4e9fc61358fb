//! What a Manager itself implements: nodes that own or share other deployments, name blueprints, or make passwords.

mod blueprint;
mod child_id;
mod claim;
mod component;
mod config;
mod create_child;
mod password;
mod publish;
mod references;
mod shared;

use crate::engine::{Backend, Handler, Policy};
use crate::sdk::{handler, repeatable};

pub struct Deployment;

impl Backend for Deployment {
    fn operation(&self, _plugin: &str, task: &str) -> Option<Box<dyn Handler>> {
        let (module, function) = task.rsplit_once('.')?;
        let module = if module == claim::PROXY_TASKS { "component" } else { module.strip_prefix("cloudify_types.")? };
        Some(match (module, function) {
            ("component", "upload_blueprint") => repeatable(blueprint::show),
            ("component", "create" | "create_deployment") => Box::new(create_child::CreateChild),
            ("component", "execute_start") => repeatable(component::run),
            ("component", "update") => repeatable(component::update),
            ("component", "heal") => handler(component::heal),
            ("component", "check_status") => handler(component::check_status),
            ("component", "delete" | "delete_deployment") => handler(component::delete),
            ("shared_resource", "connect_deployment") => Box::new(shared::Connect),
            ("shared_resource", "execute_workflow") => handler(shared::run_workflow),
            ("shared_resource", "check_status") => handler(shared::check_status),
            ("shared_resource", "disconnect_deployment") => handler(shared::disconnect),
            ("component" | "shared_resource", "refresh") => handler(publish::refresh),
            ("component" | "shared_resource", "check_drift") => handler(component::check_drift),
            ("blueprint", "upload") => Box::new(blueprint::Register),
            ("blueprint", "delete") => handler(blueprint::forget),
            ("password_secret", "creation_validation") => repeatable(password::check),
            ("password_secret", "create") => Box::new(password::Create),
            ("password_secret", "delete") => handler(password::delete),
            _ => return None,
        })
    }

    /// The other deployment's operations have their own time-outs.
    fn usual_policy(&self) -> Policy {
        Policy::PROGRAM
    }
}
