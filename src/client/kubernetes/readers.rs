//! Configuration reaches the pods. Whoever changes a ConfigMap or a Secret first notes what each workload that reads it
//! started with. The workload is stale for as long as it has the same pods, and the configuration other contents.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::images::{SYNCED_ANNOTATION, built_images};
use super::node::claimed_objects;
use super::workloads::{generation_of_pods, pod_spec, use_of};
use super::{Address, Cluster};
use crate::engine::{Context, FieldDiff, Level, NodeInstance};
use crate::sdk::Result;
use crate::sdk::json::{fields, items_at};
use crate::state::Digest;
use crate::topology::InstanceId;

/// With the value `"false"`, on a workload or on its pods' template.
const OPT_OUT: &str = "ctl/restart";

/// What a workload started with. It is stored, so it is part of the state format.
#[derive(Clone, Serialize, Deserialize)]
struct Mark {
    workload: Address,
    pods: Digest,
    configuration: Address,
    /// `None` if there was no such object.
    contents: Option<Digest>,
}

impl Mark {
    fn key(&self) -> String {
        format!("{} {}", self.workload, self.configuration)
    }

    fn all_of(instance: &NodeInstance) -> Vec<Mark> {
        instance.stale_marks().values().filter_map(|mark| Mark::deserialize(mark).ok()).collect()
    }
}

/// The marks that a step has left for a change that it is about to make.
#[derive(Default)]
pub(crate) struct Marked(Vec<(NodeInstance, Mark)>);

/// A workload of the deployment whose pods use a configuration.
struct Reader {
    instance: NodeInstance,
    address: Address,
    live: Arc<Value>,
}

/// A workload that needs new pods.
pub(crate) struct Stale {
    pub address: Address,
    live: Arc<Value>,
    /// Such as `it mounts api-config, which changed`.
    pub reason: String,
}

/// The instances that had workloads when a run first asked. Most deployments of many ConfigMaps have none.
#[derive(Default)]
struct Runners(OnceLock<Vec<InstanceId>>);

/// Whether two versions of a ConfigMap or a Secret hold different data.
pub(crate) fn has_other_data(old: &Value, new: &Value) -> bool {
    contents(old) != contents(new)
}

fn contents(configuration: &Value) -> Digest {
    let mut parts = json!(["data", "binaryData", "stringData"].map(|part| fields(&configuration[part])));
    parts.sort_all_objects();
    Digest::of(parts.to_string().as_bytes())
}

fn reason(workload: &Value, configuration: &Address) -> String {
    format!("it {} {}, which changed", use_of(workload, configuration).unwrap_or("reads"), configuration.name)
}

fn opts_out(workload: &Value) -> bool {
    let holders = [&workload["metadata"], &workload["spec"]["template"]["metadata"]];
    holders.iter().any(|metadata| metadata["annotations"][OPT_OUT] == "false")
}

impl Cluster {
    async fn readers(&self, context: &Context, configuration: &Address) -> Result<Vec<Reader>> {
        let runners = context.cache::<Runners>();
        let runners = runners.0.get_or_init(|| {
            let has_workload =
                |instance: &NodeInstance| super::node::all_claimed_objects(instance).any(|(_, one)| one.is_workload());
            context.instances().into_iter().filter(has_workload).map(|instance| instance.id().clone()).collect()
        });
        let mut readers = Vec::new();
        for instance in runners.iter().filter_map(|id| context.this().other(id)) {
            for address in claimed_objects(&instance, self) {
                if address.is_workload()
                    && address.namespace == configuration.namespace
                    && let Some(live) = self.read_cached(&address, 0).await?
                    && use_of(&live, configuration).is_some()
                    && !opts_out(&live)
                {
                    readers.push(Reader { instance: instance.clone(), address, live });
                }
            }
        }
        Ok(readers)
    }

    /// For the preview of a change to a configuration's data. Gives what the plan has to say beside that change.
    pub(crate) async fn foresee_readers(&self, context: &Context, configuration: &Address) -> Result<Vec<FieldDiff>> {
        let mut remarks = Vec::new();
        for Reader { instance, address, live } in self.readers(context, configuration).await? {
            let why = reason(&live, configuration).replace("changed", "changes");
            let remark = if !context.restarts_readers() {
                format!("the pods of {address} keep the old {}, unless they are replaced", configuration.name)
            } else if instance.id() == context.this().id() {
                format!("{address} is restarted: {why}")
            } else {
                context.foresee_restart(instance.id(), format!("{address} is restarted: {why}"));
                continue;
            };
            remarks.push(FieldDiff { path: remark, old: None, new: None });
        }
        Ok(remarks)
    }

    /// Call it before the objects are written, and `flush` after it. Those that are no configuration are passed over.
    pub(crate) async fn mark_readers(&self, context: &Context, objects: &[Address]) -> Result<Marked> {
        let mut marked = Marked::default();
        for configuration in objects.iter().filter(|address| address.is_configuration()) {
            let readers = self.readers(context, configuration).await?;
            if readers.is_empty() {
                continue;
            }
            let contents = self.read(configuration).await?.as_deref().map(contents);
            for Reader { instance, address, .. } in readers {
                // The watch cache may not have heard of a rollout that this run has just begun.
                let Some(live) = self.read(&address).await? else { continue };
                if contents.is_none() && !self.has_started(&live).await {
                    continue;
                }
                let (pods, configuration) = (generation_of_pods(&live), configuration.clone());
                let mark = Mark { workload: address, pods, configuration, contents: contents.clone() };
                let is_earlier = |known: &Mark| known.key() == mark.key() && known.pods == mark.pods;
                let mark = Mark::all_of(&instance).into_iter().find(is_earlier).unwrap_or(mark);
                instance.set_stale_mark(&mark.key(), Some(json!(mark)))?;
                marked.0.push((instance, mark));
            }
        }
        Ok(marked)
    }

    /// A pod that is waiting for a configuration to exist will start with it.
    async fn has_started(&self, workload: &Value) -> bool {
        let has_run = |status: &Value| status["containerID"].is_string();
        self.pods(workload).await.iter().any(|pod| items_at(pod, "/status/containerStatuses").iter().any(has_run))
    }

    /// Call it once the objects have been written. It drops the marks of what did not change.
    pub(crate) async fn confirm_readers(&self, context: &Context, marked: Marked) -> Result<()> {
        for (instance, mark) in marked.0 {
            let now = self.read(&mark.configuration).await?.as_deref().map(contents);
            // New pods could not start without it.
            if now == mark.contents || now.is_none() {
                instance.set_stale_mark(&mark.key(), None)?;
                continue;
            }
            let warning = format!(
                "the pods of {} are stale: they started before {} changed; `ctl restart {}` replaces them",
                mark.workload,
                mark.configuration,
                instance.node()
            );
            context.confirm_stale(instance.id(), &mark.key(), warning);
        }
        Ok(())
    }

    /// The instance's own workloads that an install restarts. In a run, it drops the marks of those with new pods.
    pub(crate) async fn stale_workloads(&self, context: &Context) -> Result<Vec<Stale>> {
        let (this, mut stale) = (context.this(), Vec::<Stale>::new());
        for mark in Mark::all_of(this) {
            let live = self.read(&mark.workload).await?;
            let Some(live) = live.filter(|live| generation_of_pods(live) == mark.pods && !opts_out(live)) else {
                if !context.is_preview() {
                    this.set_stale_mark(&mark.key(), None)?;
                }
                continue;
            };
            let can_restart = context.restarts_readers() && live["spec"]["paused"] != true;
            if can_restart
                && stale.iter().all(|known| known.address != mark.workload)
                && let Some(now) = self.read(&mark.configuration).await?
                && Some(contents(&now)) != mark.contents
            {
                stale.push(Stale { reason: reason(&live, &mark.configuration), address: mark.workload, live });
            }
        }
        if built_images(context).iter().any(|image| image.has_sync) {
            for address in claimed_objects(this, self).into_iter().filter(Address::is_workload) {
                let live = if context.is_preview() {
                    self.read_cached(&address, 0).await?
                } else {
                    self.read(&address).await?
                };
                if let Some(live) = live.filter(|_| stale.iter().all(|known| known.address != address))
                    && self.holds_copied_files(context, &live).await
                {
                    stale.push(Stale { address, live, reason: "it holds files that `ctl dev` copied".into() });
                }
            }
        }
        Ok(stale)
    }

    /// Whether a pod that is to stay was given files by a sync that has ended. They may differ from its image's.
    async fn holds_copied_files(&self, context: &Context, workload: &Value) -> bool {
        let images = |of: &Value| {
            items_at(pod_spec(of), "/containers").iter().map(|one| one["image"].clone()).collect::<Vec<_>>()
        };
        let is_over = |id: &str| !context.dev_loop().is_some_and(|dev| dev.is_syncing(id));
        self.pods(workload).await.iter().any(|pod| {
            let is_staying = images(workload).iter().all(|image| images(pod).contains(image));
            is_staying && pod["metadata"]["annotations"][SYNCED_ANNOTATION].as_str().is_some_and(is_over)
        })
    }

    /// Begins the restart of a stale workload. A bare pod is its back end's to make anew, which then `drop_marks`.
    pub(crate) async fn restart_stale(&self, context: &Context, stale: &Stale) -> Result<()> {
        self.restart(context, &stale.address, &stale.live).await?;
        self.drop_marks(context.this(), std::slice::from_ref(&stale.address))
    }

    /// For workloads that have been given new pods.
    pub(crate) fn drop_marks(&self, instance: &NodeInstance, workloads: &[Address]) -> Result<()> {
        for mark in Mark::all_of(instance).iter().filter(|mark| workloads.iter().any(|one| one.is_same(&mark.workload)))
        {
            instance.set_stale_mark(&mark.key(), None)?;
        }
        Ok(())
    }
}

impl Stale {
    pub fn remark(&self) -> FieldDiff {
        FieldDiff { path: format!("{} is restarted: {}", self.address, self.reason), old: None, new: None }
    }

    /// Says why they were restarted: as the step's last word if that `was_all` that it did.
    pub fn report(restarted: &[Stale], context: &Context, was_all: bool) {
        match restarted {
            [first, rest @ ..] if was_all && rest.iter().all(|other| other.reason == first.reason) => {
                context.conclude("restarted", &first.reason);
            }
            _ => {
                for Stale { address, reason, .. } in restarted {
                    context.log(Level::Info, format!("restarting {address}: {reason}"));
                }
            }
        }
    }
}
