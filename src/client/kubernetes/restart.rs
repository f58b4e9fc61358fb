//! Gives a workload new pods.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use futures::future::try_join_all;
use serde_json::{Value, json};

use super::node::claimed_objects;
use super::workloads::{is_ready_pod, name_of, selects};
use super::{Address, Cluster, Method, Readiness, Waiter, is_terminating, uid};
use crate::engine::{Context, lock};
use crate::sdk::json::text_at;
use crate::sdk::wait::Interval;
use crate::sdk::{Error, Result};
use crate::topology::python::is_truthy;
use crate::workflow::Verb;

/// kubectl's own, so that a restart by either takes the place of the last.
const ANNOTATION: &str = "kubectl.kubernetes.io/restartedAt";
const MANAGER: &str = "ctl-restart";
const LOOKS: Interval = Interval::millis(100, 500);

/// The workloads that a run has restarted on request, by uid.
#[derive(Default)]
struct Restarted(Mutex<HashSet<String>>);

impl Cluster {
    /// The `restart` operation of a node that has these `objects`. `remade` are bare pods that its back end has seen to.
    pub(crate) async fn restart_all(&self, context: &Context, objects: &[Address], remade: &[Address]) -> Result<()> {
        let mut workloads: Vec<_> = objects.iter().filter(|address| address.is_workload()).cloned().collect();
        // Where every node is restarted, a Service's pods are restarted with their own.
        let is_named =
            ["node_ids", "node_instance_ids"].iter().any(|name| context.parameters.get(*name).is_some_and(is_truthy));
        if workloads.is_empty() && is_named {
            workloads = self.behind_services(context, objects).await?;
        }
        let restart = async |address: &Address| {
            let missing = || Error::fatal(format!("{address} is missing")).advise("`ctl install` creates it again");
            let live = self.read(address).await?.ok_or_else(missing)?;
            let is_first = lock(&context.cache::<Restarted>().0).insert(uid(&live).into());
            if is_first && !remade.contains(address) {
                let restarted = self.restart(context, address, &live).await;
                restarted.inspect_err(|_| _ = lock(&context.cache::<Restarted>().0).remove(uid(&live)))?;
            }
            self.until_rolled_out(context, address).await
        };
        let restarts: Vec<_> = workloads.iter().map(restart).collect();
        try_join_all(restarts).await?;
        if workloads.is_empty() {
            context.conclude(Verb::KEEP.done, "it has no pods to restart");
        }
        for instance in context.instances_with_marks() {
            self.drop_marks(&instance, &workloads)?;
        }
        Ok(())
    }

    /// The deployment's workloads whose pods the Services among `objects` lead to.
    async fn behind_services(&self, context: &Context, objects: &[Address]) -> Result<Vec<Address>> {
        let mut found = Vec::new();
        for address in objects.iter().filter(|address| address.is_service()) {
            let Some(service) = self.read(address).await? else { continue };
            let pods = self.select(&address.beside("Pod", ""), |pod| selects(&service, pod)).await;
            for workload in context.instances().iter().flat_map(|instance| claimed_objects(instance, self)) {
                let is_behind =
                    workload.namespace == address.namespace && pods.iter().any(|pod| workload.owns_pod(pod));
                if workload.is_workload() && is_behind && !found.contains(&workload) {
                    found.push(workload);
                }
            }
        }
        Ok(found)
    }

    /// Begins a rolling restart. Where the controller would not roll, the pods are replaced here, one at a time.
    pub(super) async fn restart(&self, context: &Context, address: &Address, live: &Value) -> Result<()> {
        let cannot = |why: &str| Error::fatal(format!("cannot restart {address}")).because(why);
        match address.kind.as_str() {
            "Pod" => return Err(cannot("nothing would make it again")),
            _ if live["spec"]["paused"] == true => return Err(cannot("it is paused")),
            "ReplicaSet" | "ReplicationController" => return self.replace_pods(context, address, live).await,
            _ if text_at(live, "/spec/updateStrategy/type") == "OnDelete" => {
                return self.replace_pods(context, address, live).await;
            }
            _ => {}
        }
        let annotations = json!({ANNOTATION: jiff::Timestamp::now()});
        let patch = json!({"spec": {"template": {"metadata": {"annotations": annotations}}}});
        self.merge(address, &patch, MANAGER).await.map_err(|error| error.cannot("restart", address))?;
        if address.kind == "StatefulSet" {
            // Its controller would wait for these to be ready, and the restart may be what mends them.
            for pod in self.pods_now(address).await.iter().filter(|pod| !is_ready_pod(pod)) {
                self.delete_pod(address, pod).await?;
            }
        }
        Ok(())
    }

    async fn pods_now(&self, workload: &Address) -> Vec<Arc<Value>> {
        self.select(&workload.beside("Pod", ""), |pod| workload.owns_pod(pod) && !is_terminating(pod)).await
    }

    async fn delete_pod(&self, workload: &Address, pod: &Value) -> Result<()> {
        let address = workload.beside("Pod", name_of(pod));
        match self.send(Method::DELETE, &address.path(), Some(&json!({"preconditions": {"uid": uid(pod)}}))).await {
            // It has gone, and another may have its name.
            Err(error) if !matches!(error.code(), Some(404 | 409)) => Err(error.cannot("delete", &address)),
            _ => Ok(()),
        }
    }

    async fn replace_pods(&self, context: &Context, address: &Address, live: &Value) -> Result<()> {
        let mut old = self.pods_now(address).await;
        if old.is_empty() && live["status"]["replicas"].as_i64() > Some(0) {
            return Err(Error::fatal(format!("cannot restart {address}")).because("its pods cannot be listed"));
        }
        old.sort_by_key(|pod| is_ready_pod(pod));
        for (replaced, pod) in old.iter().enumerate() {
            self.delete_pod(address, pod).await?;
            let mut poll = context.poll(LOOKS, None);
            loop {
                let mut new = self.pods_now(address).await;
                new.retain(|pod| old.iter().all(|known| uid(known) != uid(pod)));
                if new.iter().filter(|pod| is_ready_pod(pod)).count() > replaced {
                    break;
                }
                for pod in &new {
                    if let Readiness::Failed(why) = self.health_for(pod, Some(Waiter::of(context))).await {
                        return Err(Error::fatal(format!("{address} failed")).because(why));
                    }
                }
                poll.wait(format!("waiting for {address}: {replaced}/{} pods replaced", old.len())).await?;
            }
        }
        Ok(())
    }

    pub(crate) async fn until_rolled_out(&self, context: &Context, address: &Address) -> Result<()> {
        let rolled_out = self.watch_until(address, self.read(address).await?, |now| async move {
            let now = now.ok_or_else(|| Error::fatal(format!("{address} was deleted before it was ready")))?;
            let why = match self.health_for(&now, Some(Waiter::of(context))).await {
                Readiness::Failed(why) => return Err(Error::fatal(format!("{address} failed")).because(why)),
                Readiness::Waiting(why) => why,
                _ if self.is_unproven(&now).await => "a container with no readiness probe has only just started".into(),
                _ => return Ok(Some(())),
            };
            context.progress(format!("waiting for {address}: {why}"));
            Ok(None)
        });
        context.idle(async { Ok(rolled_out.await) }).await?
    }
}
