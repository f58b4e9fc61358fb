//! Whether an object is ready, judged from the object alone.

use serde_json::Value;

use super::{is_built_in, is_terminating};
use crate::sdk::json::{items_at, text_at};

#[derive(Clone, Debug, PartialEq)]
pub enum Readiness {
    Ready,
    Waiting(String),
    /// It lacks only an external address, which a local cluster never gives.
    Unaddressed(String),
    Failed(String),
}

use Readiness::*;

pub fn readiness(object: &Value) -> Readiness {
    if is_terminating(object) {
        return Waiting("it is being deleted".into());
    }
    let observed = object["status"]["observedGeneration"].as_i64();
    let kind = if is_built_in(text_at(object, "/apiVersion")) { text_at(object, "/kind") } else { "" };
    let is_workload =
        matches!(kind, "Deployment" | "ReplicaSet" | "ReplicationController" | "StatefulSet" | "DaemonSet");
    // A pod's status lags its generation whenever there is no kubelet, and says what matters anyway.
    if kind != "Pod" && observed.map_or(is_workload, |observed| observed < count(object, "/metadata/generation")) {
        return Waiting("its controller has not seen the change yet".into());
    }
    let phase = text_at(object, "/status/phase");
    let verdict = match kind {
        "Pod" => pod(object, phase),
        "Deployment" => deployment(object),
        "ReplicaSet" | "ReplicationController" => replica_set(object),
        "StatefulSet" => stateful_set(object),
        "DaemonSet" => daemon_set(object),
        "Job" => job(object),
        "Service" if object["spec"]["type"] == "LoadBalancer" => address(object),
        "Ingress" => address(object),
        // A claim may stay pending until its first consumer comes, and that depends on it.
        "PersistentVolumeClaim" => in_phase(phase, &["Pending", "Available", "Bound"]),
        "PersistentVolume" => in_phase(phase, &["Available", "Bound"]),
        "CustomResourceDefinition" => condition(object, "NamesAccepted", "False")
            .map(Failed)
            .or_else(|| condition(object, "Established", "True").is_none().then(|| Waiting("not established".into()))),
        "Secret" => (is_account_token(object) && text_at(object, "/data/token").is_empty())
            .then(|| Waiting("its token has not been issued yet".into())),
        _ => condition(object, "Stalled", "True").map(Failed).or_else(|| {
            let unsettled = [("Reconciling", "True"), ("Ready", "False"), ("Ready", "Unknown")];
            unsettled.iter().find_map(|(name, status)| condition(object, name, status)).map(Waiting)
        }),
    };
    verdict.unwrap_or(Ready)
}

pub fn is_account_token(object: &Value) -> bool {
    object["kind"] == "Secret" && object["type"] == "kubernetes.io/service-account-token"
}

fn count(object: &Value, pointer: &str) -> i64 {
    object.pointer(pointer).and_then(Value::as_i64).unwrap_or(0)
}

/// The condition's reason and message, if it has this status.
pub(super) fn condition(object: &Value, name: &str, status: &str) -> Option<String> {
    let found =
        items_at(object, "/status/conditions").iter().find(|one| one["type"] == name && one["status"] == status)?;
    Some(Some(reason(found)).filter(|reason| !reason.is_empty()).unwrap_or_else(|| format!("{name} is {status}")))
}

/// For conditions, events and containers' states.
pub(super) fn reason(state: &Value) -> String {
    let parts = [text_at(state, "/reason"), text_at(state, "/message").trim()];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ")
}

/// The first of the status's counts that is short of `wanted`.
fn shortfall(object: &Value, wanted: i64, counts: &[(&str, &str)]) -> Option<Readiness> {
    counts.iter().find_map(|(field, word)| {
        let have = object["status"][field].as_i64().unwrap_or(0);
        (have < wanted).then(|| Waiting(format!("{have}/{wanted} {word}")))
    })
}

fn replicas(object: &Value) -> i64 {
    object["spec"]["replicas"].as_i64().unwrap_or(1)
}

fn surplus(object: &Value) -> Option<Readiness> {
    let extra = count(object, "/status/replicas") - replicas(object);
    (extra > 0).then(|| Waiting(format!("{extra} old or extra still running")))
}

fn in_phase(phase: &str, good: &[&str]) -> Option<Readiness> {
    (!good.contains(&phase))
        .then(|| Waiting(format!("its phase is {}", if phase.is_empty() { "unknown" } else { phase })))
}

fn pod(object: &Value, phase: &str) -> Option<Readiness> {
    match phase {
        "Failed" => Some(Failed(format!("its phase is Failed {}", reason(&object["status"])).trim_end().into())),
        "Running" => condition(object, "Ready", "True").is_none().then(|| Waiting("running, but not ready".into())),
        _ => in_phase(phase, &["Succeeded"]),
    }
}

fn deployment(object: &Value) -> Option<Readiness> {
    // Nothing will be rolled out until someone resumes it.
    if object["spec"]["paused"] == true {
        return None;
    }
    let stuck = condition(object, "Progressing", "False").filter(|why| why.starts_with("ProgressDeadlineExceeded"));
    let counts = [("updatedReplicas", "updated"), ("readyReplicas", "ready"), ("availableReplicas", "available")];
    stuck
        .map(Failed)
        .or_else(|| condition(object, "ReplicaFailure", "True").map(Waiting))
        .or_else(|| shortfall(object, replicas(object), &counts))
        .or_else(|| surplus(object))
        .or_else(|| condition(object, "Available", "False").map(Waiting))
}

fn replica_set(object: &Value) -> Option<Readiness> {
    condition(object, "ReplicaFailure", "True")
        .map(Waiting)
        .or_else(|| {
            shortfall(object, replicas(object), &[("readyReplicas", "ready"), ("availableReplicas", "available")])
        })
        .or_else(|| surplus(object))
}

fn stateful_set(object: &Value) -> Option<Readiness> {
    if text_at(object, "/spec/updateStrategy/type") == "OnDelete" {
        return None;
    }
    let to_update = replicas(object) - count(object, "/spec/updateStrategy/rollingUpdate/partition");
    shortfall(object, replicas(object), &[("readyReplicas", "ready")])
        .or_else(|| shortfall(object, to_update, &[("updatedReplicas", "updated")]))
        .or_else(|| surplus(object))
}

fn daemon_set(object: &Value) -> Option<Readiness> {
    let counts = [("updatedNumberScheduled", "updated"), ("numberReady", "ready"), ("numberAvailable", "available")];
    let is_rolled = text_at(object, "/spec/updateStrategy/type") != "OnDelete";
    shortfall(object, count(object, "/status/desiredNumberScheduled"), &counts[usize::from(!is_rolled)..])
}

fn job(object: &Value) -> Option<Readiness> {
    if object["spec"]["suspend"] == true || condition(object, "Complete", "True").is_some() {
        return None;
    }
    let (done, wanted) = (count(object, "/status/succeeded"), count(object, "/spec/completions").max(1));
    Some(condition(object, "Failed", "True").map_or_else(|| Waiting(format!("{done}/{wanted} completed")), Failed))
}

fn address(object: &Value) -> Option<Readiness> {
    items_at(object, "/status/loadBalancer/ingress")
        .is_empty()
        .then(|| Unaddressed("it has no external address".into()))
}
