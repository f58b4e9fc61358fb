//! What a workload's pods say about why it is not ready.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use http::Method;
use jiff::Timestamp;
use serde_json::Value;

use super::readiness::{condition, reason};
use super::{Address, Cluster, Readiness, is_built_in, is_terminating, readiness, uid, version};
use crate::sdk::encoding::escape;
use crate::sdk::json::{items_at, text_at};

/// How long a container with no readiness probe must have run. Its start is known only to the second.
const PROOF: Duration = Duration::from_secs(3);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(330);
const BAD_IMAGE: [&str; 2] = ["ErrImagePull", "ImagePullBackOff"];
const NO_IMAGE: [&str; 2] = ["InvalidImageName", "ErrImageNeverPull"];
const CRASHING: [&str; 3] = ["CrashLoopBackOff", "RunContainerError", "CreateContainerError"];
const REVISION: &str = "deployment.kubernetes.io/revision";
pub(super) const REVISION_LABEL: &str = "controller-revision-hash";
const LOG_LINES: usize = 20;

/// In rising order of what is worth reporting.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Severity {
    Starting,
    Blocked,
    Exited,
    Crashing,
    /// A pull has failed.
    BadImage,
    /// No pull will be tried.
    NoImage,
}

pub(super) struct Trouble {
    pub severity: Severity,
    pub pod: Arc<Value>,
    /// The status of the container concerned.
    container: Value,
    pub reason: String,
}

impl Trouble {
    pub fn restarts(&self) -> i64 {
        self.container["restartCount"].as_i64().unwrap_or(0)
    }

    /// Whether the kubelet, whose pauses last up to five minutes, has yet to try the container again.
    pub fn has_restart_to_come(&self) -> bool {
        let last = ["/state", "/lastState"].iter().find_map(|state| {
            text_at(&self.container, &format!("{state}/terminated/finishedAt")).parse::<Timestamp>().ok()
        });
        last.is_some_and(|last| Timestamp::now().duration_since(last).unsigned_abs() < LONGEST_BACK_OFF)
    }
}

impl Cluster {
    /// How a Job ended that has gone since: by its last state if a watch saw that, or else by its events.
    pub(crate) async fn end_of_job(&self, address: &Address, uid: &str) -> Option<Readiness> {
        let seen = self.last_state(address, uid).await.map(|mut last| {
            last.get_mut("metadata")
                .and_then(Value::as_object_mut)
                .map(|metadata| metadata.remove("deletionTimestamp"));
            readiness(&last)
        });
        if matches!(seen, Some(Readiness::Ready | Readiness::Failed(_))) {
            return seen;
        }
        let like =
            Address { api_version: "v1".into(), kind: "Event".into(), plural: "events".into(), ..address.clone() };
        self.list_now(&like, &format!("involvedObject.uid={uid}")).await.iter().find_map(|event| {
            match text_at(event, "/reason") {
                "Completed" => Some(Readiness::Ready),
                "BackoffLimitExceeded" | "DeadlineExceeded" | "PodFailurePolicy" => {
                    Some(Readiness::Failed(reason(event)))
                }
                _ => None,
            }
        })
    }

    pub(super) async fn failed_pulls(&self, pod: &Value) -> i64 {
        let is_one = |event: &Value| {
            event["involvedObject"]["uid"] == uid(pod) && text_at(event, "/message").starts_with("Failed to pull image")
        };
        // Each container of the pod has tries of its own.
        let mut by_container = HashMap::<String, i64>::new();
        for event in self.select(&beside(pod, "v1", "Event"), is_one).await {
            let count = event["count"].as_i64().unwrap_or(1);
            *by_container.entry(text_at(&event, "/involvedObject/fieldPath").into()).or_default() += count;
        }
        by_container.into_values().max().unwrap_or(0)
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
    pub(super) async fn pods(&self, object: &Value) -> Vec<Arc<Value>> {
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
        // One that was evicted, say, stays for a long time after it has been replaced. Only a Job's tell its story.
        let is_dead =
            |pod: &Value| object["kind"] != "Job" && matches!(text_at(pod, "/status/phase"), "Failed" | "Succeeded");
        let counts = |pod: &Value| is_owned(pod, &owners) && is_current(pod) && !is_terminating(pod) && !is_dead(pod);
        self.select(&like("v1", "Pod"), counts).await
    }

    /// The Warning events about an object, oldest first.
    pub(super) async fn warnings(&self, object: &Value) -> Vec<String> {
        let is_about = |event: &Value| event["type"] == "Warning" && event["involvedObject"]["uid"] == uid(object);
        let mut events = self.select(&beside(object, "v1", "Event"), is_about).await;
        events.sort_by_key(|event| version(event));
        events.iter().map(|event| reason(event)).collect()
    }

    /// The end of what the container wrote before it last exited, as lines of a report.
    pub(super) async fn log(&self, Trouble { pod, container, .. }: &Trouble) -> String {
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
pub(super) fn beside(object: &Value, api_version: &str, kind: &str) -> Address {
    Address {
        api_version: api_version.into(),
        kind: kind.into(),
        plural: format!("{}s", kind.to_lowercase()),
        namespace: Some(object["metadata"]["namespace"].as_str().unwrap_or("default").into()),
        name: text_at(object, "/metadata/name").into(),
    }
}

/// What is most worth knowing of why these pods are not ready.
pub(crate) fn worst_trouble<'a>(pods: impl Iterator<Item = &'a Arc<Value>>) -> Option<String> {
    let worst = pods.flat_map(troubles).max_by_key(|trouble| trouble.severity)?;
    Some(if worst.severity >= Severity::Exited { worst.reason } else { format!("a pod {}", worst.reason) })
}

pub(super) fn troubles(pod: &Arc<Value>) -> Vec<Trouble> {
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
            (severity, format!("the container {name} exited with status {code} ({why}){looping}"))
        }
        (word, _) if BAD_IMAGE.contains(&word) || NO_IMAGE.contains(&word) => {
            let severity = if NO_IMAGE.contains(&word) { Severity::NoImage } else { Severity::BadImage };
            (severity, format!("cannot get the image {}: {}", text_at(status, "/image"), reason(waiting)))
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
