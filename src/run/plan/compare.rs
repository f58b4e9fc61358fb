//! Compares one instance with what was last applied, asks its back ends, and decides what to do.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

use super::Planned;
use crate::engine::baseline::{self, Placeholder};
use crate::engine::{Context, Failure, FieldDiff, Mode, Result, Session};
use crate::state::{InstanceRecord, StepBaseline};
use crate::topology::InstanceId;
use crate::workflow::converge::{self, Action, Change, Differences};
use crate::workflow::{Call, InstanceSpec, install, operation};

pub(in crate::run) struct Comparison<'a> {
    pub session: &'a Session,
    pub wanted: &'a InstanceSpec,
    /// The instances whose attributes are about to change.
    pub pending: &'a Arc<HashSet<InstanceId>>,
    pub is_forced: bool,
    /// Something that it depends on has yet to run, so its back end may be unable to look.
    pub is_downstream: bool,
    /// Whether to ask back ends about an instance that is only to be created.
    pub previews_creation: bool,
}

impl Comparison<'_> {
    pub async fn run(&self) -> Planned {
        let record = self.session.deployment.record(self.wanted.id());
        let record = record.unwrap_or_else(|| {
            InstanceRecord::new(self.wanted.instance.clone(), self.wanted.revision_id.clone()).into()
        });
        let mut planned = Planned::new(self.wanted.clone(), self.is_downstream);
        let mut found = Differences { is_forced: self.is_forced, ..Differences::default() };
        let is_compared = record.state.exists() && !self.is_forced;
        if is_compared || self.previews_creation {
            let calls = install::calls(self.wanted);
            if is_compared {
                self.compare(&record, &calls, &mut found, &mut planned).await;
            }
            self.preview(&calls, &mut found, &mut planned).await;
        }
        planned.decision =
            self.session.deployment.with_snapshot(|snapshot| converge::decide(snapshot, &record, self.wanted, &found));
        if !planned.waits_for.is_empty() && is_compared {
            planned.is_certain = false;
        }
        if found.previewed.is_none() || planned.diffs.is_empty() {
            planned.diffs.append(&mut planned.definition_diffs);
        }
        if planned.action() == Action::Keep {
            planned.diffs.clear();
        }
        planned
    }

    async fn compare(&self, record: &InstanceRecord, calls: &[Call], found: &mut Differences, planned: &mut Planned) {
        let pending = Some(&**self.pending);
        let properties = baseline::of_properties(self.session, self.wanted, pending);
        let mut diffs = FieldDiff::of_fields("", &record.applied.properties, &properties);
        found.properties = !diffs.is_empty();
        for call in calls {
            let name = step_name(call);
            let Some(before) = record.applied.steps.get(&call.key) else { continue };
            let files = baseline::current_files(self.session, call, Some(before)).await;
            let now = baseline::of_step(self.session, call, files, pending);
            if now != *before {
                found.steps.insert(call.key.clone());
                diffs.extend(step_diffs(&name, before, &now));
            }
        }
        // A step towards an instance that is no longer a target goes with its link.
        let is_target = |target: &InstanceId| self.wanted.instance.links.iter().any(|link| link.target == *target);
        for key in
            record.applied.steps.keys().filter(|key| key.link.as_ref().is_none_or(|(.., target)| is_target(target)))
        {
            if calls.iter().all(|call| call.key != *key) {
                found.steps.insert(key.clone());
                diffs.push(FieldDiff {
                    path: operation::short(&key.operation).into(),
                    old: Some(record.applied.steps[key].implementation.as_str().into()),
                    new: None,
                });
            }
        }
        for placeholder in diffs.iter().filter_map(|diff| diff.new.as_ref()).flat_map(Placeholder::within) {
            match placeholder {
                Placeholder::Later(node) => _ = planned.waits_for.insert(node.into()),
                // A value that cannot be read is not a changed one: that would replace the instance.
                Placeholder::Unevaluable(reason) => planned.error = Some(reason.into()),
                Placeholder::Secret => {}
            }
        }
        diffs.extend(self.link_diffs(record));
        planned.definition_diffs = diffs;
    }

    fn link_diffs(&self, record: &InstanceRecord) -> Vec<FieldDiff> {
        let Some(old) = self.session.deployment.definition(&record.instance.id) else { return vec![] };
        let only_in = |one: &InstanceSpec, other: &InstanceSpec| -> Vec<Value> {
            let lone = one.links().filter(|(link, relationship)| !other.has_link(relationship, &link.target));
            lone.map(|(link, relationship)| {
                format!("{} {}", relationship.types.name().rsplit('.').next().unwrap_or_default(), link.target).into()
            })
            .collect()
        };
        let diff = |old, new| FieldDiff { path: "relationship".into(), old, new };
        let removed = only_in(&old, self.wanted).into_iter().map(|link| diff(Some(link), None));
        removed.chain(only_in(self.wanted, &old).into_iter().map(|link| diff(None, Some(link)))).collect()
    }

    async fn preview(&self, calls: &[Call], found: &mut Differences, planned: &mut Planned) {
        let backends = &self.session.environment.backends;
        let converging = |call: &Call| {
            backends
                .operation(&call.operation.implementation)
                .map(|found| found.handler)
                .filter(|handler| handler.reconciler().is_some())
        };
        found.has_builtin_update =
            Call::of_node(self.wanted, operation::UPDATE).is_some_and(|call| converging(&call).is_some());
        for call in calls {
            let Some(backend) = converging(call) else {
                planned.summary.extend(script_name(call));
                continue;
            };
            if call.link.is_none() {
                found.repeatable.insert(call.key.clone());
            }
            if !planned.waits_for.is_empty() || planned.error.is_some() {
                planned.is_opaque = true;
                continue;
            }
            match self.ask(backend.as_ref(), call).await {
                Ok(None) => {}
                Ok(Some(preview)) => {
                    found.previewed = found.previewed.max(Some(preview.change));
                    planned.summary.extend(Some(preview.summary).filter(|summary| !summary.is_empty()));
                    planned.diffs.extend(preview.diffs.into_iter().filter(|_| preview.change != Change::None));
                    planned.resources.extend(preview.resources);
                    planned.destroys.extend(preview.destroys);
                }
                Err(_) if self.is_downstream => planned.is_opaque = true,
                Err(failure) => (planned.is_opaque, planned.error) = (true, Some(failure.to_string())),
            }
        }
    }

    /// A server that stays out of reach is left for the step itself to wait for.
    async fn ask(&self, handler: &dyn crate::engine::Handler, call: &Call) -> Result<Option<crate::engine::Preview>> {
        const PAUSES_IN_MILLISECONDS: [u64; 5] = [50, 150, 400, 1000, 2000];
        const TIMEOUT: std::time::Duration = std::time::Duration::from_secs(120);
        let timeout = self.session.settings().timeout.filter(|timeout| !timeout.is_zero()).unwrap_or(TIMEOUT);
        let Some(reconciler) = handler.reconciler() else { return Ok(None) };
        let attempts = async {
            let mut pauses = PAUSES_IN_MILLISECONDS.iter();
            loop {
                let context = Context::new(self.session, call, Mode::Preview(self.pending.clone()))?;
                match (reconciler.diff(&context).await.map_err(Failure::from), pauses.next()) {
                    (Err(Failure::Transient(_)), Some(pause)) if !self.is_downstream => {
                        tokio::time::sleep(std::time::Duration::from_millis(*pause)).await
                    }
                    (outcome, _) => return outcome,
                }
            }
        };
        let attempts = self.session.signals().stop.run_until_cancelled(attempts);
        let timed_out = |_| Failure::Fatal(format!("no answer within {}s about what would change", timeout.as_secs()));
        tokio::time::timeout(timeout, attempts).await.map_err(timed_out)?.unwrap_or(Err(Failure::Interrupted))
    }
}

fn script_name(call: &Call) -> Option<String> {
    use crate::blueprint::Implementation::*;
    match &call.operation.implementation {
        Script(path) => Some(path.clone()),
        Inline(_) => Some("inline script".into()),
        Plugin { .. } => call.operation.inputs.at("script_path").as_str().map(String::from),
    }
}

fn step_name(call: &Call) -> String {
    let name = operation::short(&call.key.operation);
    call.link.as_ref().map_or_else(|| name.into(), |(link, _)| format!("{name}({})", link.target))
}

fn step_diffs(name: &str, before: &StepBaseline, now: &StepBaseline) -> Vec<FieldDiff> {
    let mut diffs = FieldDiff::between(
        name,
        Some(&before.implementation.as_str().into()),
        Some(&now.implementation.as_str().into()),
    );
    let is_same_script = diffs.is_empty();
    diffs.extend(FieldDiff::of_fields(name, &before.inputs, &now.inputs));
    let short = |digest: &crate::state::Digest| Value::from(format!("sha256:{:.8}", digest));
    for (file, old) in before.files.iter().filter(|(file, old)| is_same_script && now.files.get(*file) != Some(old)) {
        diffs.push(FieldDiff { path: file.clone(), old: Some(short(old)), new: now.files.get(file).map(short) });
    }
    diffs
}
