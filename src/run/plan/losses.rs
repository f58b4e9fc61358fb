//! What data goes with an instance, which an install must ask about.

use std::collections::HashSet;

use crate::blueprint::Implementation;
use crate::engine::{Result, Session, Tenants};
use crate::state::{Identity, InstanceRecord};
use crate::topology::Provenance;
use crate::workflow::{DeploymentSnapshot, operation};

const HOLD_DATA: [&str; 4] = [
    crate::blueprint::names::COMPUTE,
    crate::standard!("nodes.Volume"),
    crate::standard!("nodes.DBMS"),
    crate::standard!("nodes.Database"),
];

/// What holds data and goes with the instance. Resources that are `taken` over by another instance stay.
pub(in crate::run) fn of(
    session: &Session,
    snapshot: &DeploymentSnapshot,
    record: &InstanceRecord,
    taken: &HashSet<Identity>,
) -> Vec<String> {
    if !record.state.exists() || session.went_with_its_host(record) {
        return Vec::new();
    }
    let mut lost: Vec<_> = record.resources.iter().collect();
    lost.retain(|(identity, resource)| !taken.contains(*identity) && !session.has_vanished(identity, resource));
    let with_data = lost.iter().filter(|(_, resource)| resource.holds_data);
    let known: Vec<_> = with_data.map(|(_, resource)| resource.description.clone()).collect();
    if !known.is_empty() {
        return known;
    }

    let spec = snapshot.definition(record);
    let template = spec.template();
    let mut handlers = template.operations.values().map(|operation| &operation.implementation);
    if let Some((_, made)) = lost.first()
        && handlers.any(|one| session.environment.backends.operation(one).is_some_and(|one| one.handler.makes_data()))
    {
        return vec![made.description.clone()];
    }
    let is_all_kept = !record.resources.is_empty() && lost.is_empty();
    let is_external = Provenance::of(&record.applied.properties) == Provenance::External;
    if template.operations.is_empty() || is_external || is_all_kept {
        return Vec::new();
    }
    if let Some(kind) = HOLD_DATA.iter().find(|kind| template.types.includes(kind)) {
        return vec![format!("a {}", kind.rsplit('.').next().unwrap_or(kind))];
    }
    // ctl cannot tell what a Python plugin makes.
    let is_made_by_python = |(name, one): (&String, &crate::blueprint::Operation)| {
        one.implementation.bridged_plugin().is_some()
            && (operation::is_run_by_install(name) || name == operation::DELETE)
    };
    if template.operations.iter().any(is_made_by_python) {
        return vec!["whatever its plugin made for it".into()];
    }
    // Nothing is on record of what a plugin made under Cloudify, so it may hold data.
    let uses_plugin =
        template.operations.values().any(|operation| matches!(operation.implementation, Implementation::Plugin { .. }));
    if uses_plugin && record.is_imported() && record.resources.is_empty() {
        return vec!["what Cloudify made for it".into()];
    }
    Vec::new()
}

/// What other deployments hold inside the instance's resources. `is_kept` names those that will not be deleted.
pub(in crate::run) fn of_tenants(
    session: &Session,
    tenants: &Tenants<'_>,
    record: &InstanceRecord,
    is_kept: impl Fn(&Identity) -> bool,
) -> Result<Vec<String>> {
    let mut lost = Vec::new();
    for (identity, resource) in &record.resources {
        if is_kept(identity) || session.has_vanished(identity, resource) {
            continue;
        }
        let inside = tenants.inside(identity, resource);
        let names: Vec<_> =
            resource.also_known_as.iter().chain([identity]).flat_map(|name| session.spellings(name)).collect();
        // One that another deployment holds too is left to that one.
        if !inside.is_empty() && session.environment.store.claims_on_any(session.deployment_id(), &names)?.is_empty() {
            lost.extend(inside);
        }
    }
    Ok(lost)
}
