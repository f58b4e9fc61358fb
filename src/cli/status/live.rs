//! `ctl status --live`: what the back ends say of each instance just now.

use std::collections::HashMap;
use std::sync::Arc;

use serde::Serialize;

use crate::cli::pods;
use crate::client::pods::{Observer, health_of};
use crate::engine::{OpenDeployment, Session};
use crate::run::{Finding, Result, Runner};
use crate::topology::InstanceId;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Ready,
    NotReady,
    Missing,
    Drifted,
    Unknown,
}

impl std::fmt::Display for State {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            State::Ready => "ready",
            State::NotReady => "not ready",
            State::Missing => "missing",
            State::Drifted => "drifted",
            State::Unknown => "unknown",
        })
    }
}

#[derive(Serialize)]
pub struct Live {
    pub state: State,
    pub details: Vec<String>,
}

/// An instance that only scripts make is left out: asking them might change something.
pub async fn ask(runner: &Runner, deployment: Arc<OpenDeployment>) -> Result<HashMap<InstanceId, Live>> {
    let session = runner.look_at(deployment);
    let (findings, mut troubles) = tokio::join!(runner.compare_with_world(&session), troubles(&session));
    let judge = |(id, finding)| {
        let (state, details) = match (finding, troubles.remove(&id)) {
            (Finding::Unknown(why), _) => (State::Unknown, vec![why]),
            (Finding::Missing(parts), _) => (State::Missing, parts),
            (Finding::Differs(fields), trouble) => (
                State::Drifted,
                fields.into_iter().chain(trouble.map(|live| live.details).unwrap_or_default()).collect(),
            ),
            (Finding::Same, Some(trouble)) => (trouble.state, trouble.details),
            (Finding::Same, None) => (State::Ready, Vec::new()),
        };
        (id, Live { state, details })
    };
    Ok(findings?.into_iter().map(judge).collect())
}

/// Of the instances whose pods are not known to be ready.
async fn troubles(session: &Session) -> HashMap<InstanceId, Live> {
    let (observer, instances) = (Observer::new(Arc::new(|_, _| {})), session.instances());
    let members = futures::future::join_all(instances.iter().map(|instance| pods::member(&observer, instance))).await;
    // The comparison tells of a cluster that cannot be reached.
    observer.set_members(members.into_iter().filter_map(|member| member.ok()?).collect());
    let known = observer.until_pods_are_known().await;
    let judge = |member| match &known {
        Ok(()) => health_of(&observer, member).trouble.map(|why| Live { state: State::NotReady, details: vec![why] }),
        Err(error) => Some(Live { state: State::Unknown, details: vec![error.to_string()] }),
    };
    let members = observer.members();
    let with_pods = members.iter().filter(|member| member.objects.iter().any(|object| object.is_workload()));
    with_pods.filter_map(|member| Some((member.who.source.instance.clone(), judge(member)?))).collect()
}
