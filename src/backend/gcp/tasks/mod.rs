//! What each implementation string does.

#[cfg(test)]
mod tests;

use super::compute::{balancing, certificate, instance, keypair, network, parts, power, storage};
use super::context::{TaskIndex, clear_runtime_properties};
use super::handlers::{Action, ActionFn, Create, Delete, Link, Local, SetPolicy, Validation};
use super::resource::{self, Kind};
use super::services::{discovery, dns, gke, iam, logging, monitoring, pubsub};
use super::{checking, checks};
use crate::engine::{Handler, WorkflowHandler};

const PACKAGE: &str = "cloudify_gcp.";
const CLUSTER_MODULE: &str = "cloudify_gcp.container_engine.cluster.";
const NODE_POOL_MODULE: &str = "cloudify_gcp.container_engine.node_pool.";

const INDEX: TaskIndex = TaskIndex { handler: operation, creates: |task| kind_created_by(task.strip_prefix(PACKAGE)?) };

/// The modules whose `create` and `delete` take the common path.
const KINDS: &[(&str, &Kind)] = &[
    ("admin.projects", &iam::PROJECT),
    ("compute.address", &network::ADDRESS),
    ("compute.backend_service", &balancing::BACKEND_SERVICE),
    ("compute.disk", &storage::DISK),
    ("compute.firewall", &network::FIREWALL),
    ("compute.forwarding_rule", &balancing::FORWARDING_RULE),
    ("compute.global_forwarding_rule", &balancing::GLOBAL_FORWARDING_RULE),
    ("compute.health_check", &balancing::HEALTH_CHECK),
    ("compute.image", &storage::IMAGE),
    ("compute.instance", &instance::INSTANCE),
    ("compute.instance_group", &balancing::INSTANCE_GROUP),
    ("compute.network", &network::NETWORK),
    ("compute.region_backend_service", &balancing::REGION_BACKEND_SERVICE),
    ("compute.route", &network::ROUTE),
    ("compute.security_group", &network::SECURITY_GROUP),
    ("compute.ssl_certificate", &certificate::SSL_CERTIFICATE),
    ("compute.subnetwork", &network::SUBNETWORK),
    ("compute.target_proxy", &balancing::TARGET_PROXY),
    ("compute.url_map", &balancing::URL_MAP),
    ("dns.dns", &dns::ZONE),
    ("dns.record", &dns::RECORD),
    ("iam.policy_binding", &iam::GRANT),
    ("iam.role", &iam::ROLE),
    ("logging.exclusion", &logging::EXCLUSION),
    ("logging.project_metrics", &logging::METRIC),
    ("logging.sink", &logging::SINK),
    ("monitoring.stackdriver_group", &monitoring::GROUP),
    ("monitoring.stackdriver_uptimecheck", &monitoring::UPTIME_CHECK),
    ("pubsub.subscription", &pubsub::SUBSCRIPTION),
    ("pubsub.topic", &pubsub::TOPIC),
];

/// Makes an `ActionFn` of an async function, and of the arguments that follow its context.
macro_rules! call {
    ($function:path $(, $argument:expr)*) => {
        |gcp| Box::pin($function(gcp $(, $argument)*))
    };
}

pub fn operation(task: &str) -> Option<Box<dyn Handler>> {
    if [checking::STATUS, checking::DRIFT].contains(&task) {
        return Some(Box::new(checking::Check(INDEX)));
    }
    let task = task.strip_prefix(PACKAGE)?;
    if let Some(kind) = kind_created_by(task) {
        return Some(Box::new(Create { kind, tasks: INDEX }));
    }
    if let Some(kind) = kind_deleted_by(task) {
        return Some(Box::new(Delete { kind, tasks: INDEX }));
    }
    Some(match task {
        "compute.backend_service.add_backend" => link(parts::backend),
        "compute.backend_service.remove_backend" => action(call!(parts::unlink, parts::backend)),
        "compute.disk.resize" => action(call!(storage::resize)),
        "compute.forwarding_rule.creation_validation" => Box::new(Validation(checks::forwarding_rule)),
        "compute.global_forwarding_rule.creation_validation" => Box::new(Validation(checks::forwarding_rule)),
        "compute.instance.add_external_ip" => link(parts::external_address),
        "compute.instance.add_instance_tag" => link(parts::tags),
        "compute.instance.add_ssh_key" => Box::new(Local(keypair::authorize)),
        "compute.instance.attach_disk" => link(parts::disk),
        "compute.instance.contained_in" => Box::new(Local(keypair::inherit)),
        "compute.instance.detach_disk" => action(call!(parts::unlink, parts::disk)),
        "compute.instance.instance_remove_access_config" => action(call!(parts::remove_access)),
        "compute.instance.remove_external_ip" => action(call!(parts::unlink, parts::external_address)),
        "compute.instance.remove_instance_tag" => action(call!(parts::unlink, parts::tags)),
        "compute.instance.resize" => action(call!(power::resize)),
        "compute.instance.start" => action(call!(power::start)),
        "compute.instance.stop" => action(call!(power::stop)),
        "compute.instance.validate_contained_in_network" => Box::new(Validation(|_| Ok(()))),
        "compute.instance_group.add_to_instance_group" => link(parts::member),
        "compute.instance_group.remove_from_instance_group" => action(call!(parts::unlink, parts::member)),
        "compute.keypair.create" => repeatable(call!(keypair::create)),
        "compute.keypair.delete" => Box::new(Local(clear_runtime_properties)),
        "compute.region_backend_service.add_backend" => link(parts::region_backend),
        "compute.region_backend_service.remove_backend" => action(call!(parts::unlink, parts::region_backend)),
        "compute.security_group.configure" => repeatable(call!(network::read_rules)),
        "compute.security_group.creation_validation" => Box::new(Validation(checks::security_group)),
        "compute.snapshot.create" => action(call!(storage::take_snapshot)),
        "compute.snapshot.delete" => action(call!(storage::delete_snapshot)),
        "compute.subnetwork.creation_validation" => Box::new(Validation(checks::subnetwork)),
        "container_engine.cluster.delete" => action(call!(gke::delete, &gke::CLUSTER, CLUSTER_MODULE)),
        "container_engine.cluster.start" => action(call!(gke::start, &gke::CLUSTER)),
        "container_engine.cluster.stop" => action(call!(gke::stop, &gke::CLUSTER)),
        "container_engine.network_policy.disable_network_policy_addon" => action(call!(gke::disable_policy_addon)),
        "container_engine.node_pool.delete" => action(call!(gke::delete, &gke::NODE_POOL, NODE_POOL_MODULE)),
        "container_engine.node_pool.start" => action(call!(gke::start, &gke::NODE_POOL)),
        "container_engine.node_pool.stop" => action(call!(gke::stop, &gke::NODE_POOL)),
        "dns.record.validate_contained_in" => Box::new(Validation(|_| Ok(()))),
        "logging.exclusion.update" => repeatable(call!(resource::rewrite, &logging::EXCLUSION)),
        "logging.project_metrics.update" => repeatable(call!(resource::rewrite, &logging::METRIC)),
        "logging.sink.update" => repeatable(call!(resource::rewrite, &logging::SINK)),
        "monitoring.stackdriver_group.update" => repeatable(call!(resource::rewrite, &monitoring::GROUP)),
        "monitoring.stackdriver_timeseries.create" => action(call!(monitoring::write_time_series)),
        "pubsub.acknowledge.create" => action(call!(pubsub::acknowledge)),
        "pubsub.message.publish" => action(call!(pubsub::publish)),
        "pubsub.pull_request.pull" => action(call!(pubsub::pull)),
        "pubsub.subscription_policy.set_policy" => Box::new(SetPolicy { of: "subscription", tasks: INDEX }),
        "pubsub.topic_policy.set_policy" => Box::new(SetPolicy { of: "topic", tasks: INDEX }),
        "workflows.resources.deinitialize" => Box::new(Local(clear_runtime_properties)),
        "workflows.resources.initialize" => repeatable(call!(discovery::initialize)),
        _ => return None,
    })
}

pub fn workflow(task: &str) -> Option<Box<dyn WorkflowHandler>> {
    match task.strip_prefix(PACKAGE)? {
        "workflows.discover.discover_and_deploy" => Some(Box::new(discovery::DiscoverAndDeploy)),
        _ => None,
    }
}

fn kind_created_by(task: &str) -> Option<&'static Kind> {
    match task {
        "compute.network.add_peering" => Some(&network::PEERING),
        "container_engine.cluster.create" => Some(&gke::CLUSTER),
        "container_engine.legacy_abac.enable_legacy_abac" => Some(&gke::LEGACY_ABAC),
        "container_engine.monitoring.set_monitoring_service" => Some(&gke::MONITORING),
        "container_engine.network_policy.create_network_policy_config" => Some(&gke::NETWORK_POLICY),
        "container_engine.network_policy.enable_network_policy_addon" => Some(&gke::POLICY_ADDON),
        "container_engine.node_pool.create" => Some(&gke::NODE_POOL),
        _ => kind_of_module(task.strip_suffix(".create")?),
    }
}

fn kind_deleted_by(task: &str) -> Option<&'static Kind> {
    match task {
        "compute.network.remove_peering" => Some(&network::PEERING),
        "container_engine.legacy_abac.disable_legacy_abac" => Some(&gke::LEGACY_ABAC),
        "container_engine.monitoring.unset_monitoring_service" => Some(&gke::MONITORING),
        "container_engine.network_policy.delete_network_policy_config" => Some(&gke::NETWORK_POLICY),
        _ => kind_of_module(task.strip_suffix(".delete")?),
    }
}

fn kind_of_module(module: &str) -> Option<&'static Kind> {
    KINDS.iter().find(|(name, _)| *name == module).map(|(_, kind)| *kind)
}

fn action(run: ActionFn) -> Box<dyn Handler> {
    Box::new(Action { run, is_repeatable: false, tasks: INDEX })
}

fn link(parts: parts::Parts) -> Box<dyn Handler> {
    Box::new(Link { parts, tasks: INDEX })
}

fn repeatable(run: ActionFn) -> Box<dyn Handler> {
    Box::new(Action { run, is_repeatable: true, tasks: INDEX })
}
