//! Finds the pods of a deployment's instances, for the commands that work on them. It takes no lock.

use std::sync::Arc;

use super::App;
use crate::backend::cluster_step;
use crate::blueprint::quoted;
use crate::client::kubernetes::workloads::container_names;
use crate::client::pods::{Member, Observer, Pod, Who};
use crate::engine::{self, Context, Mode, NodeInstance};
use crate::run::{Error, Result};
use crate::ui::Stream;

/// The instances that a command was pointed at.
pub struct Looked {
    /// Such as "`api`".
    pub name: String,
    pub instances: Vec<NodeInstance>,
}

pub fn who_is(instance: &NodeInstance) -> Who {
    let session = instance.session();
    let source = session.source_of(instance.instance(), None);
    Who { deployment: session.deployment_id().clone(), depth: session.depth, source }
}

/// `None` if the instance has nothing in a cluster.
pub async fn member(observer: &Observer, instance: &NodeInstance) -> engine::Result<Option<Member>, engine::Error> {
    let step = cluster_step(&instance.definition).filter(|_| instance.record().state.exists());
    let Some((call, node)) = step else { return Ok(None) };
    let context = Context::new(instance.session(), &call, Mode::Preview(Arc::default()))?;
    observer.member(who_is(instance), context, node.into()).await.map(Some)
}

/// One that prints its news as the command's data.
fn observer(app: &App) -> Arc<Observer> {
    let printer = app.printer.clone();
    Observer::new(Arc::new(move |who, news| printer.tell(who, &news, Stream::Data)))
}

impl Looked {
    /// With no `name`, all instances, those of child deployments too.
    pub fn at(app: &App, name: Option<&str>) -> Result<Looked> {
        let (runner, deployment) = app.read_deployment()?;
        let Some(name) = name else {
            let name = format!("deployment `{}`", deployment.id);
            let instances = runner.look_at_family(deployment)?.iter().flat_map(|session| session.instances()).collect();
            return Ok(Looked { name, instances });
        };
        let mut instances =
            runner.look_at(deployment).named(name).map_err(|error| Error::refused(error.to_string()))?;
        instances.retain(|instance| instance.record().state.exists());
        if instances.is_empty() {
            return Err(Error::refused(format!("`{name}` is not installed")));
        }
        Ok(Looked { name: format!("`{name}`"), instances })
    }

    pub fn is_in_a_cluster(&self) -> bool {
        self.instances.iter().any(|instance| cluster_step(&instance.definition).is_some())
    }

    /// Ends once the pods are known. It refuses instances that cannot have any.
    pub async fn observe_pods(&self, app: &App) -> Result<Arc<Observer>> {
        let observer = observer(app);
        let members = futures::future::try_join_all(self.instances.iter().map(|instance| member(&observer, instance)));
        let members: Vec<_> = members.await?.into_iter().flatten().collect();
        if !members.iter().flat_map(|member| &member.objects).any(|object| object.has_pods() || object.is_service()) {
            return Err(Error::refused(format!("{} has no workload and no Service, and so no pods", self.name)));
        }
        observer.set_members(members);
        observer.until_pods_are_known().await?;
        Ok(observer)
    }
}

/// Refuses a name that none of the pods' containers has, if there are pods.
pub fn require_container(pods: &[Pod], wanted: &str) -> Result<()> {
    let names: indexmap::IndexSet<_> = pods.iter().flat_map(|pod| container_names(&pod.object)).collect();
    if names.is_empty() || names.contains(wanted) {
        return Ok(());
    }
    Err(Error::refused(format!("there is no container `{wanted}`; the pods have {}", quoted(names))))
}

/// For work that goes on until Ctrl-C.
pub async fn until_interrupted(work: impl Future<Output = ()>) -> Result<()> {
    tokio::select! {
        // Ctrl-C is listened for before the work says that it has begun.
        biased;
        Ok(()) = tokio::signal::ctrl_c() => Err(Error::Interrupted),
        () = work => Ok(()),
    }
}
