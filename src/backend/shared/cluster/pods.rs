//! What a workload's pods say about why it is not ready, and whether waiting can help.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use http::Method;
use serde_json::Value;

use super::readiness::{condition, reason};
use super::{Address, Cluster, Readiness, escape, is_built_in, is_terminating, items, readiness, text, uid};
use crate::engine::lock;

/// How long a pod may stay in trouble: a registry may hiccup, and a container may start just before what it needs.
const GRACE: Duration = Duration::from_secs(5);
const BAD_IMAGE: [&str; 4] = ["ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"];
const CRASHING: [&str; 3] = ["CrashLoopBackOff", "RunContainerError", "CreateContainerError"];
const REVISION: &str = "deployment.kubernetes.io/revision";
const LOG_LINES: usize = 20;
const EVENTS: usize = 5;

/// In rising order of what is worth reporting.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Severity {
    Starting,
    Blocked,
    Exited,
    Crashing,
    BadImage,
}

struct Trouble {
    severity: Severity,
    pod: Arc<Value>,
    /// The status of the container concerned.
    container: Value,
    reason: String,
}

impl Cluster {
    /// As `readiness`, with what the object's current pods add.
    pub async fn health(&self, object: &Value) -> Readiness {
        let (why, has_failed) = match readiness(object) {
            Readiness::Waiting(why) => (why, false),
            Readiness::Failed(why) => (why, true),
            settled => return settled,
        };
        let pods = self.pods(object).await;
        let rank = |trouble: &Trouble| (trouble.severity, text(&trouble.pod, "/metadata/name").to_string());
        let Some(trouble) = pods.iter().flat_map(troubles).max_by_key(rank) else {
            return if has_failed { Readiness::Failed(why) } else { Readiness::Waiting(why) };
        };
        let why = format!("{why}; pod {} {}", text(&trouble.pod, "/metadata/name"), trouble.reason);
        // A Job has a limit of its own on failures.
        let least = if object["kind"] == "Job" { Severity::BadImage } else { Severity::Crashing };
        let since = || *lock(&self.connection.troubled).entry(uid(&trouble.pod).into()).or_insert_with(Instant::now);
        if has_failed || trouble.severity >= least && since().elapsed() >= GRACE {
            let (events, log) = futures::join!(self.warnings(&trouble.pod), self.log(&trouble));
            return Readiness::Failed(why + &events + &log);
        }
        Readiness::Waiting(why)
    }

    /// Those of the newest revision. The old ones may be what the change is mending.
    async fn pods(&self, object: &Value) -> Vec<Arc<Value>> {
        let like = |api_version: &str, kind: &str| Address {
            api_version: api_version.into(),
            kind: kind.into(),
            plural: format!("{}s", kind.to_lowercase()),
            namespace: Some(text(object, "/metadata/namespace").into()),
            name: String::new(),
        };
        let is_owned = |child: &Value, owners: &HashSet<String>| {
            items(child, "/metadata/ownerReferences").iter().any(|owner| owners.contains(text(owner, "/uid")))
        };
        let (metadata, status) = (&object["metadata"], &object["status"]);
        let mut owners = HashSet::from([uid(object).to_string()]);
        let revision = match text(object, "/kind") {
            _ if !is_built_in(text(object, "/apiVersion")) => return vec![],
            "Pod" => return vec![object.clone().into()],
            "Job" => None,
            _ if status["observedGeneration"] != metadata["generation"] => return vec![],
            "ReplicaSet" | "ReplicationController" => None,
            "StatefulSet" => Some(("controller-revision-hash", &status["updateRevision"])),
            "DaemonSet" => {
                Some(("pod-template-generation", &metadata["annotations"]["deprecated.daemonset.template.generation"]))
            }
            "Deployment" => {
                let is_newest =
                    |set: &Value| set["metadata"]["annotations"][REVISION] == metadata["annotations"][REVISION];
                let sets =
                    self.select(&like("apps/v1", "ReplicaSet"), |set| is_owned(set, &owners) && is_newest(set)).await;
                owners = sets.iter().map(|set| uid(set).into()).collect();
                None
            }
            _ => return vec![],
        };
        let is_current = |pod: &Value| revision.is_none_or(|(label, value)| pod["metadata"]["labels"][label] == *value);
        self.select(&like("v1", "Pod"), |pod| is_owned(pod, &owners) && is_current(pod) && !is_terminating(pod)).await
    }

    /// The pod's latest Warning events, as lines of a report.
    async fn warnings(&self, pod: &Value) -> String {
        let selector = escape(&format!("involvedObject.uid={},type=Warning", uid(pod)));
        let path = format!("{}/events?fieldSelector={selector}", namespace_path(pod));
        let events = self.api().get(&path).await.unwrap_or_default();
        let latest = items(&events, "/items").rchunks(EVENTS).next().unwrap_or_default();
        latest.iter().map(|event| format!("\n  event: {}", reason(event))).collect()
    }

    /// The end of what the container wrote before it last exited, as lines of a report.
    async fn log(&self, Trouble { pod, container, .. }: &Trouble) -> String {
        let (pod_name, name) = (escape(text(pod, "/metadata/name")), text(container, "/name"));
        let has_exited = container["state"]["terminated"].is_object();
        if !has_exited && !container["lastState"]["terminated"].is_object() {
            return String::new();
        }
        let query =
            format!("container={}&tailLines={LOG_LINES}&limitBytes=8192&previous={}", escape(name), !has_exited);
        let path = format!("{}/pods/{pod_name}/log?{query}", namespace_path(pod));
        let (_, bytes) = self.api().exchange(Method::GET, &path, None).await.unwrap_or_default();
        String::from_utf8_lossy(&bytes).lines().map(|line| format!("\n  {name} | {line}")).collect()
    }
}

fn namespace_path(pod: &Value) -> String {
    format!("/api/v1/namespaces/{}", escape(text(pod, "/metadata/namespace")))
}

fn troubles(pod: &Arc<Value>) -> Vec<Trouble> {
    let trouble = |container: &Value, (severity, reason)| Trouble {
        severity,
        pod: pod.clone(),
        container: container.clone(),
        reason,
    };
    let unscheduled = condition(pod, "PodScheduled", "False").map(|why| (Severity::Blocked, format!("is {why}")));
    let containers = items(pod, "/status/initContainerStatuses").iter().chain(items(pod, "/status/containerStatuses"));
    let of_containers = containers.filter_map(|container| Some(trouble(container, of_container(container)?)));
    of_containers.chain(unscheduled.map(|found| trouble(&Value::Null, found))).collect()
}

fn of_container(status: &Value) -> Option<(Severity, String)> {
    let (name, waiting) = (text(status, "/name"), &status["state"]["waiting"]);
    let exit = |state: &str| status[state]["terminated"]["exitCode"].as_i64().filter(|code| *code != 0);
    let last_exit = exit("lastState").map(|code| format!(" (it exited with status {code})")).unwrap_or_default();
    Some(match (text(waiting, "/reason"), exit("state")) {
        (_, Some(code)) => {
            let severity =
                if status["restartCount"].as_i64() > Some(0) { Severity::Crashing } else { Severity::Exited };
            let why = reason(&status["state"]["terminated"]);
            let looping = if severity == Severity::Crashing { " and keeps crashing (CrashLoopBackOff)" } else { "" };
            (severity, format!("has the container {name}, which exited with status {code} ({why}){looping}"))
        }
        (word, _) if BAD_IMAGE.contains(&word) => {
            (Severity::BadImage, format!("cannot get the image {}: {}", text(status, "/image"), reason(waiting)))
        }
        (word, _) if CRASHING.contains(&word) => {
            (Severity::Crashing, format!("cannot run the container {name}{last_exit}: {}", reason(waiting)))
        }
        ("ContainerCreating" | "PodInitializing", _) => {
            (Severity::Starting, format!("is starting {}", text(status, "/image")))
        }
        ("", _) if status["ready"] == true || !status["state"]["running"].is_object() => return None,
        ("", _) => (Severity::Starting, format!("is running, but its container {name} is not ready")),
        _ => (Severity::Blocked, format!("cannot start the container {name}: {}", reason(waiting))),
    })
}
