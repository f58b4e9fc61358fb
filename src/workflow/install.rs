//! The steps that install instances.

use std::collections::HashSet;

use super::converge::{self, Action};
use super::operation::*;
use super::{Call, InstanceSpec, Step, TaskGraph, Verb, Work};
use crate::blueprint::names::COMPUTE;
use crate::state::InstanceRecord;
use crate::state::InstanceState::*;
use crate::topology::{InstanceId, Link};

/// The install steps that `is_wanted` keeps, with the states around them if `with_states`.
pub fn steps(definition: &InstanceSpec, with_states: bool, is_wanted: impl Fn(&Call) -> bool) -> Vec<Step> {
    let is_compute = definition.template().types.includes(COMPUTE);
    let node = |before, name, after| {
        let Some(call) = Call::of_node(definition, name).filter(&is_wanted) else { return vec![] };
        let state = |state: Option<_>| if with_states { state.map(Step::State) } else { None };
        state(before).into_iter().chain([call.into()]).chain(state(after)).collect()
    };
    let links = |name| {
        let groups = Call::of_links(definition, name, |_, _| true).into_iter();
        let groups = groups.map(|calls| calls.into_iter().filter(&is_wanted).collect::<Vec<_>>());
        groups.filter(|calls| !calls.is_empty()).map(Step::Calls).collect()
    };
    let on_compute = |name| if is_compute { node(None, name, None) } else { vec![] };
    [
        node(None, VALIDATE_CREATE, None),
        node(None, PRECREATE, None),
        node(Some(Creating), CREATE, Some(Created)),
        links(PRECONFIGURE),
        node(Some(Configuring), CONFIGURE, Some(Configured)),
        links(POSTCONFIGURE),
        node(Some(Starting), START, None),
        on_compute(HOST_STATE),
        on_compute(MONITOR_INSTALL),
        on_compute(MONITOR_START),
        node(None, POSTSTART, None),
        node(None, MONITORING_START, None),
        links(ESTABLISH),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// Every call that installs the instance.
pub fn calls(definition: &InstanceSpec) -> Vec<Call> {
    let calls_of = |step| match step {
        Step::Calls(calls) => calls,
        _ => vec![],
    };
    steps(definition, false, |_| true).into_iter().flat_map(calls_of).collect()
}

/// What an instance that stays does once `arrivals`, which it has relationships to, are installed.
pub fn establish(record: &InstanceRecord, definition: &InstanceSpec, arrivals: &HashSet<InstanceId>) -> Work {
    // An `all_to_one` relationship whose target has left moves to one that was there before.
    let before: HashSet<_> = record.instance.links.iter().map(|link| (link.relationship, &link.target)).collect();
    let is_new = |link: &Link| arrivals.contains(&link.target) || !before.contains(&(link.relationship, &link.target));
    let targets: Vec<_> =
        definition.instance.links.iter().filter(|link| is_new(link)).map(|link| link.target.clone()).collect();
    if targets.is_empty() && record.instance == definition.instance {
        return Work::None;
    }
    let groups = Call::of_links(definition, ESTABLISH, |link, _| record.state == Started && is_new(link));
    let verb = if groups.is_empty() { Verb::KEEP } else { Verb::LINK };
    let linked = Step::Linked(definition.clone(), if record.state == Started { targets } else { vec![] });
    Work::Steps(verb, groups.into_iter().map(Step::Calls).chain([linked]).collect())
}

/// Installs `arrivals` from nothing. The other instances only establish their relationships to them.
pub fn graph<'a>(
    instances: impl IntoIterator<Item = (&'a InstanceRecord, InstanceSpec)>,
    arrivals: &HashSet<InstanceId>,
    action: Action,
) -> TaskGraph {
    TaskGraph::targets_first(instances.into_iter().map(|(record, definition)| {
        let work = if arrivals.contains(definition.id()) {
            Work::Steps(action.verb(), converge::create(&definition, action).steps)
        } else {
            establish(record, &definition, arrivals)
        };
        (definition, work)
    }))
}
