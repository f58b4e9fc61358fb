//! What each implementation string does.

use futures::future::BoxFuture;

use super::api::Result;
use super::checks;
use super::compute::parts::{self, Parts};
use super::compute::{balancing, instance, keypair, network, power, storage};
use super::resource::Kind;
use super::services::{discovery, dns, gke, iam, logging, monitoring, pubsub};
use super::step::Step;
use crate::engine::{self, Context};

type Handler = for<'a> fn(&'a Step) -> BoxFuture<'a, Result>;

#[derive(Clone, Copy)]
pub enum Action {
    Create(&'static Kind),
    Update(&'static Kind),
    Delete(&'static Kind),
    /// Adds parts to a resource for a relationship, or takes them out again.
    Link(Parts),
    Unlink(Parts),
    Run(Handler),
    /// As `Run`, where running it again brings the node up to date.
    Refresh(Handler),
    /// Needs neither Google nor credentials.
    Local(fn(&Context) -> engine::Result<()>),
    /// As `Local`, and also run before anything else is.
    Validate(fn(&Context) -> engine::Result<()>),
    Workflow,
}

macro_rules! handler {
    ($function:path) => {
        |step| Box::pin($function(step))
    };
}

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
    ("compute.ssl_certificate", &balancing::SSL_CERTIFICATE),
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

#[rustfmt::skip]
const OTHERS: &[(&str, Action)] = {
    use Action::*;
    &[
        ("compute.backend_service.add_backend", Link(parts::backend)),
        ("compute.backend_service.remove_backend", Unlink(parts::backend)),
        ("compute.disk.resize", Run(handler!(storage::resize))),
        ("compute.forwarding_rule.creation_validation", Validate(checks::forwarding_rule)),
        ("compute.global_forwarding_rule.creation_validation", Validate(checks::forwarding_rule)),
        ("compute.instance.add_external_ip", Link(parts::external_address)),
        ("compute.instance.add_instance_tag", Link(parts::tags)),
        ("compute.instance.add_ssh_key", Local(keypair::authorize)),
        ("compute.instance.attach_disk", Link(parts::disk)),
        ("compute.instance.contained_in", Local(keypair::inherit)),
        ("compute.instance.detach_disk", Unlink(parts::disk)),
        ("compute.instance.instance_remove_access_config", Run(handler!(parts::remove_access))),
        ("compute.instance.remove_external_ip", Unlink(parts::external_address)),
        ("compute.instance.remove_instance_tag", Unlink(parts::tags)),
        ("compute.instance.resize", Run(handler!(power::resize))),
        ("compute.instance.start", Run(handler!(power::start))),
        ("compute.instance.stop", Run(handler!(power::stop))),
        ("compute.instance.validate_contained_in_network", Validate(|_| Ok(()))),
        ("compute.instance_group.add_to_instance_group", Link(parts::member)),
        ("compute.instance_group.remove_from_instance_group", Unlink(parts::member)),
        ("compute.keypair.create", Refresh(handler!(keypair::create))),
        ("compute.keypair.delete", Local(forget)),
        ("compute.network.add_peering", Create(&network::PEERING)),
        ("compute.network.remove_peering", Delete(&network::PEERING)),
        ("compute.region_backend_service.add_backend", Link(parts::region_backend)),
        ("compute.region_backend_service.remove_backend", Unlink(parts::region_backend)),
        ("compute.security_group.configure", Refresh(handler!(network::read_rules))),
        ("compute.security_group.creation_validation", Validate(checks::security_group)),
        ("compute.snapshot.create", Run(handler!(storage::take_snapshot))),
        ("compute.snapshot.delete", Run(handler!(storage::delete_snapshot))),
        ("compute.subnetwork.creation_validation", Validate(checks::subnetwork)),
        ("container_engine.cluster.create", Create(&gke::CLUSTER)),
        ("container_engine.cluster.delete", Run(|step| Box::pin(gke::delete(step, &gke::CLUSTER)))),
        ("container_engine.cluster.start", Run(|step| Box::pin(gke::start(step, &gke::CLUSTER)))),
        ("container_engine.cluster.stop", Run(|step| Box::pin(gke::stop(step, &gke::CLUSTER)))),
        ("container_engine.legacy_abac.disable_legacy_abac", Delete(&gke::LEGACY_ABAC)),
        ("container_engine.legacy_abac.enable_legacy_abac", Create(&gke::LEGACY_ABAC)),
        ("container_engine.monitoring.set_monitoring_service", Create(&gke::MONITORING)),
        ("container_engine.monitoring.unset_monitoring_service", Delete(&gke::MONITORING)),
        ("container_engine.network_policy.create_network_policy_config", Create(&gke::NETWORK_POLICY)),
        ("container_engine.network_policy.delete_network_policy_config", Delete(&gke::NETWORK_POLICY)),
        ("container_engine.network_policy.disable_network_policy_addon", Run(handler!(gke::disable_policy_addon))),
        ("container_engine.network_policy.enable_network_policy_addon", Create(&gke::POLICY_ADDON)),
        ("container_engine.node_pool.create", Create(&gke::NODE_POOL)),
        ("container_engine.node_pool.delete", Run(|step| Box::pin(gke::delete(step, &gke::NODE_POOL)))),
        ("container_engine.node_pool.start", Run(|step| Box::pin(gke::start(step, &gke::NODE_POOL)))),
        ("container_engine.node_pool.stop", Run(|step| Box::pin(gke::stop(step, &gke::NODE_POOL)))),
        ("dns.record.validate_contained_in", Validate(|_| Ok(()))),
        ("logging.exclusion.update", Update(&logging::EXCLUSION)),
        ("logging.project_metrics.update", Update(&logging::METRIC)),
        ("logging.sink.update", Update(&logging::SINK)),
        ("monitoring.stackdriver_group.update", Update(&monitoring::GROUP)),
        ("monitoring.stackdriver_timeseries.create", Run(handler!(monitoring::write_time_series))),
        ("pubsub.acknowledge.create", Run(handler!(pubsub::acknowledge))),
        ("pubsub.message.publish", Run(handler!(pubsub::publish))),
        ("pubsub.pull_request.pull", Run(handler!(pubsub::pull))),
        ("pubsub.subscription_policy.set_policy", Refresh(|step| Box::pin(pubsub::set_policy(step, "subscription")))),
        ("pubsub.topic_policy.set_policy", Refresh(|step| Box::pin(pubsub::set_policy(step, "topic")))),
        ("workflows.discover.discover_and_deploy", Workflow),
        ("workflows.resources.deinitialize", Local(forget)),
        ("workflows.resources.initialize", Refresh(handler!(discovery::initialize))),
    ]
};

pub fn find(task: &str) -> Option<Action> {
    let task = task.strip_prefix("cloudify_gcp.")?;
    if let Some((_, action)) = OTHERS.iter().find(|(name, _)| *name == task) {
        return Some(*action);
    }
    let (module, function) = task.rsplit_once('.')?;
    let (_, kind) = KINDS.iter().find(|(name, _)| *name == module)?;
    match function {
        "create" => Some(Action::Create(kind)),
        "delete" => Some(Action::Delete(kind)),
        _ => None,
    }
}

fn forget(context: &Context) -> engine::Result<()> {
    context.this().update_runtime_properties(|properties| properties.clear())
}
