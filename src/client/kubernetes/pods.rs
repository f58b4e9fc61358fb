//! What a workload's pods say about why it is not ready, and whether waiting can help.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use http::Method;
use jiff::Timestamp;
use serde_json::Value;

use super::readiness::{condition, reason};
use super::{Address, Cluster, Readiness, is_built_in, is_terminating, readiness, uid, version};
use crate::engine::lock;
use crate::sdk::encoding::escape;
use crate::sdk::json::{items_at, text_at};

/// How long a pod may stay in trouble: a registry may hiccup, and a container may start just before what it needs.
const GRACE: Duration = Duration::from_secs(5);
/// How long a container with no readiness probe must have run. Its start is known only to the second.
const PROOF: Duration = Duration::from_secs(3);
const BAD_IMAGE: [&str; 4] = ["ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"];
const CRASHING: [&str; 3] = ["CrashLoopBackOff", "RunContainerError", "CreateContainerError"];
const REVISION: &str = "deployment.kubernetes.io/revision";
const REVISION_LABEL: &str = "controller-revision-hash";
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
        let rank = |trouble: &Trouble| (trouble.severity, text_at(&trouble.pod, "/metadata/name").to_string());
        let trouble = pods.iter().flat_map(troubles).max_by_key(rank);
        let (subject, severity, why) = match &trouble {
            Some(Trouble { pod, severity, reason, .. }) => {
                let is_old = object["kind"] == "StatefulSet"
                    && pod["metadata"]["labels"][REVISION_LABEL] != object["status"]["updateRevision"];
                let advice = if is_old {
                    "; it is of an old revision, and holds up the rollout until it is ready or deleted"
                } else {
                    ""
                };
                (&**pod, *severity, format!("{why}; pod {} {reason}{advice}", text_at(pod, "/metadata/name")))
            }
            None => (object, Severity::Starting, why),
        };
        // A Job has a limit of its own on failures.
        let is_hopeless = severity >= if object["kind"] == "Job" { Severity::BadImage } else { Severity::Crashing };
        let key = (uid(subject).into(), is_hopeless);
        let is_overdue = lock(&self.connection.troubled).entry(key).or_insert_with(Instant::now).elapsed() >= GRACE;
        if has_failed || is_hopeless && is_overdue {
            let events = self.warnings(subject).await.into_iter().rev().take(EVENTS).rev();
            let events: String = events.map(|event| format!("\n  event: {event}")).collect();
            let log = if let Some(trouble) = &trouble { self.log(trouble).await } else { String::new() };
            return Readiness::Failed(why + &events + &log);
        }
        // A volume that cannot be mounted, a failing probe and a refused pod show only in events.
        let event =
            if is_overdue && severity == Severity::Starting { self.warnings(subject).await.pop() } else { None };
        Readiness::Waiting(event.map_or_else(|| why.clone(), |event| format!("{why} ({event})")))
    }

    /// Whether a container with no readiness probe has only just started. It counts as ready even if it is about to exit.
    pub async fn is_unproven(&self, object: &Value) -> bool {
        self.pods(object).await.iter().any(|pod| {
            let unprobed = items_at(pod, "/spec/containers").iter().filter(|one| one["readinessProbe"].is_null());
            let statuses = items_at(pod, "/status/containerStatuses").iter();
            statuses.filter(|status| unprobed.clone().any(|one| one["name"] == status["name"])).any(|status| {
                let started = text_at(status, "/state/running/startedAt").parse::<Timestamp>();
                started.is_ok_and(|started| Timestamp::now().duration_since(started).unsigned_abs() < PROOF)
            })
        })
    }

    /// Those of the newest revision. The old ones may be what the change is mending.
    async fn pods(&self, object: &Value) -> Vec<Arc<Value>> {
        let like = |api_version, kind| beside(object, api_version, kind);
        let is_owned = |child: &Value, owners: &HashSet<String>| {
            items_at(child, "/metadata/ownerReferences").iter().any(|owner| owners.contains(text_at(owner, "/uid")))
        };
        let (metadata, status) = (&object["metadata"], &object["status"]);
        let mut owners = HashSet::from([uid(object).to_string()]);
        let revision = match text_at(object, "/kind") {
            _ if !is_built_in(text_at(object, "/apiVersion")) => return vec![],
            "Pod" => return vec![object.clone().into()],
            "Job" => None,
            _ if status["observedGeneration"] != metadata["generation"] => return vec![],
            "ReplicaSet" | "ReplicationController" => None,
            // In order, an old pod that is not ready holds up the rest.
            "StatefulSet" if object["spec"]["podManagementPolicy"] != "Parallel" => None,
            "StatefulSet" => Some((REVISION_LABEL, &status["updateRevision"])),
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

    /// The Warning events about an object, oldest first.
    async fn warnings(&self, object: &Value) -> Vec<String> {
        let is_about = |event: &Value| event["type"] == "Warning" && event["involvedObject"]["uid"] == uid(object);
        let mut events = self.select(&beside(object, "v1", "Event"), is_about).await;
        events.sort_by_key(|event| version(event));
        events.iter().map(|event| reason(event)).collect()
    }

    /// The end of what the container wrote before it last exited, as lines of a report.
    async fn log(&self, Trouble { pod, container, .. }: &Trouble) -> String {
        let name = text_at(container, "/name");
        let has_exited = container["state"]["terminated"].is_object();
        if !has_exited && !container["lastState"]["terminated"].is_object() {
            return String::new();
        }
        let query =
            format!("container={}&tailLines={LOG_LINES}&limitBytes=8192&previous={}", escape(name), !has_exited);
        let path = format!("{}/log?{query}", beside(pod, "v1", "Pod").path());
        let (_, bytes) = self.api().exchange(Method::GET, &path, None).await.unwrap_or_default();
        String::from_utf8_lossy(&bytes).lines().map(|line| format!("\n  {name} | {line}")).collect()
    }
}

/// The object's namespace and name, under another kind. Events about what has no namespace go to `default`.
fn beside(object: &Value, api_version: &str, kind: &str) -> Address {
    Address {
        api_version: api_version.into(),
        kind: kind.into(),
        plural: format!("{}s", kind.to_lowercase()),
        namespace: Some(object["metadata"]["namespace"].as_str().unwrap_or("default").into()),
        name: text_at(object, "/metadata/name").into(),
    }
}

fn troubles(pod: &Arc<Value>) -> Vec<Trouble> {
    let trouble = |container: &Value, (severity, reason)| Trouble {
        severity,
        pod: pod.clone(),
        container: container.clone(),
        reason,
    };
    let unscheduled = condition(pod, "PodScheduled", "False").map(|why| (Severity::Blocked, format!("is {why}")));
    let containers =
        items_at(pod, "/status/initContainerStatuses").iter().chain(items_at(pod, "/status/containerStatuses"));
    let of_containers = containers.filter_map(|container| Some(trouble(container, of_container(container)?)));
    of_containers.chain(unscheduled.map(|found| trouble(&Value::Null, found))).collect()
}

fn of_container(status: &Value) -> Option<(Severity, String)> {
    let (name, waiting) = (text_at(status, "/name"), &status["state"]["waiting"]);
    let exit = |state: &str| status[state]["terminated"]["exitCode"].as_i64().filter(|code| *code != 0);
    let last_exit = exit("lastState").map(|code| format!(" (it exited with status {code})")).unwrap_or_default();
    Some(match (text_at(waiting, "/reason"), exit("state")) {
        (_, Some(code)) => {
            let severity =
                if status["restartCount"].as_i64() > Some(0) { Severity::Crashing } else { Severity::Exited };
            let why = reason(&status["state"]["terminated"]);
            let looping = if severity == Severity::Crashing { " and keeps crashing (CrashLoopBackOff)" } else { "" };
            (severity, format!("has the container {name}, which exited with status {code} ({why}){looping}"))
        }
        (word, _) if BAD_IMAGE.contains(&word) => {
            (Severity::BadImage, format!("cannot get the image {}: {}", text_at(status, "/image"), reason(waiting)))
        }
        (word, _) if CRASHING.contains(&word) => {
            (Severity::Crashing, format!("cannot run the container {name}{last_exit}: {}", reason(waiting)))
        }
        ("ContainerCreating" | "PodInitializing", _) => {
            (Severity::Starting, format!("is starting {}", text_at(status, "/image")))
        }
        ("", _) if status["ready"] == true || !status["state"]["running"].is_object() => return None,
        ("", _) => (Severity::Starting, format!("is running, but its container {name} is not ready")),
        _ => (Severity::Blocked, format!("cannot start the container {name}: {}", reason(waiting))),
    })
}
