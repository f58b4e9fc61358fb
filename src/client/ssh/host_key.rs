//! Trusts a host's key at the first login, and keeps it with the deployment.

use std::collections::HashSet;

use russh::keys::{HashAlg, PublicKey};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::login::{Login, Route};
use crate::engine::{Context, Failure, NodeInstance, Result};
use crate::topology::InstanceId;

/// Holds the fingerprints of changed keys that the user has checked.
const OVERRIDE: &str = "CTL_TRUST_HOST_KEY";
/// How the names of the deployment's notes of keys begin.
pub(super) const NOTE: &str = "ssh host key of ";
const MAKE_MACHINES: [&str; 2] = [crate::standard!("nodes.Compute"), crate::standard!("nodes.Component")];

/// The key that a host showed at the first login.
#[derive(Serialize, Deserialize)]
struct KnownHost {
    key: String,
    /// The instances that may have made the host. Each has a note, which goes when it is deleted.
    makers: Vec<InstanceId>,
}

/// Private addresses repeat behind different gateways.
fn note_name(login: &Login) -> String {
    match &login.route {
        Route::Gateway(gateway) => format!("{} then {}", note_name(gateway), login.address()),
        _ => format!("{NOTE}{}", login.address()),
    }
}

/// The key on record, unless this deployment has since made the machine anew.
pub(super) fn expected(context: &Context, login: &Login) -> Option<PublicKey> {
    expected_under(context, &note_name(login))
}

pub(super) fn expected_under(context: &Context, name: &str) -> Option<PublicKey> {
    let record: KnownHost = serde_json::from_value(context.deployment_note(name)?).ok()?;
    let is_same = |maker: &InstanceId| context.this().other(maker).is_some_and(|maker| maker.note(name).is_some());
    PublicKey::from_openssh(&record.key).ok().filter(|_| record.makers.iter().all(is_same))
}

pub(super) fn verify(context: &Context, login: &Login, found: &PublicKey) -> Result<()> {
    let Some(known) = expected(context, login).filter(|known| known.key_data() != found.key_data()) else {
        return Ok(());
    };
    let [known, found] = [&known, found].map(|key| key.fingerprint(HashAlg::Sha256).to_string());
    if context.settings().replace.contains(context.this().node()) {
        return Ok(());
    }
    require_checked(&login.address(), &known, &found)
}

/// For a key that has changed. Both are fingerprints.
pub(super) fn require_checked(address: &str, known: &str, found: &str) -> Result<()> {
    if std::env::var(OVERRIDE).is_ok_and(|list| list.split(',').any(|item| item.trim() == found)) {
        return Ok(());
    }
    Err(Failure::Fatal(format!(
        "the host key of {address} has changed from {known} to {found}, so this may be another machine\n\
         if it is the right one, run again with {OVERRIDE}={found}"
    )))
}

/// Call only once logged in: a machine may change its key while it first boots.
pub(super) async fn remember(context: &Context, login: &Login, key: &PublicKey) -> Result<()> {
    remember_under(context, note_name(login), key).await
}

pub(super) async fn remember_under(context: &Context, name: String, key: &PublicKey) -> Result<()> {
    if expected_under(context, &name).is_some_and(|known| known.key_data() == key.key_data()) {
        return Ok(());
    }
    let makers = makers(context.this());
    makers.iter().try_for_each(|maker| maker.set_note(&name, Some(true.into())))?;
    let record = KnownHost { key: key.to_string(), makers: makers.iter().map(|maker| maker.id().clone()).collect() };
    context.set_deployment_note(&name, Some(json!(record))).await
}

/// The machines and child deployments that `instance` is, or depends on however indirectly.
fn makers(instance: &NodeInstance) -> Vec<NodeInstance> {
    let (mut seen, mut unvisited, mut makers) = (HashSet::new(), vec![instance.clone()], Vec::new());
    while let Some(instance) = unvisited.pop() {
        let targets = instance.relationships().into_iter().map(|related| related.target);
        unvisited.extend(targets.filter(|target| seen.insert(target.id().clone())));
        let has_operations = !instance.definition.template().operations.is_empty();
        if has_operations && MAKE_MACHINES.iter().any(|name| instance.types().includes(name)) {
            makers.push(instance);
        }
    }
    makers
}
