//! How an instance's objects are doing, as far as the observer knows.

use super::{Member, Observer};
use crate::client::kubernetes::workloads::is_ready_pod;
use crate::client::kubernetes::{Address, Readiness, is_terminating, readiness, worst_trouble};

pub(crate) struct Health {
    /// Why it is not ready, if it is not.
    pub trouble: Option<String>,
    pub ready_pods: usize,
    pub pods: usize,
}

/// A Job that has run may be cleared away.
pub(crate) fn missing_objects(observer: &Observer, member: &Member) -> Vec<Address> {
    let is_missing = |address: &&Address| address.kind != "Job" && observer.get(&member.site, address) == Some(None);
    member.objects.iter().filter(is_missing).cloned().collect()
}

pub(crate) fn health_of(observer: &Observer, member: &Member) -> Health {
    let workloads = member.objects.iter().filter(|address| address.is_workload()).cloned().collect();
    let workloads = Member { objects: workloads, ..member.clone() };
    let mut pods = observer.pods(std::slice::from_ref(&workloads));
    pods.retain(|pod| !is_terminating(&pod.object) && pod.object["status"]["phase"] != "Succeeded");
    let unready =
        workloads.objects.iter().find_map(|address| match readiness(observer.get(&member.site, address)??.as_ref()) {
            Readiness::Waiting(why) | Readiness::Failed(why) => Some(why),
            _ => None,
        });
    let trouble = if member.site.is_lost() {
        Some("the cluster is out of reach".into())
    } else if let Some(missing) = missing_objects(observer, member).first() {
        Some(format!("{missing} is missing"))
    } else {
        unready.map(|why| worst_trouble(pods.iter().map(|pod| &pod.object)).unwrap_or(why))
    };
    Health { trouble, ready_pods: pods.iter().filter(|pod| is_ready_pod(&pod.object)).count(), pods: pods.len() }
}
