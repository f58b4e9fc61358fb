//! Takes an instance's baseline anew once its steps have run.
//!
//! Functions are evaluated again, since later steps may have written what earlier ones read. Files are not read
//! again: one that is saved while a step runs must count as changed.

use std::collections::{HashMap, HashSet};
use std::mem::take;
use std::sync::Arc;

use super::baseline::{FileDigests, Reader, current_files};
use super::{Result, Session};
use crate::blueprint::Function;
use crate::state::{Applied, InstanceRecord, Lookups, StepKey, StepReads};
use crate::topology::{InstanceId, Values};
use crate::workflow::{Call, InstanceSpec, Step, install, operation};
use crate::yaml::Node;

/// The install steps that count as done without running, each with the files and reads that it is taken to have seen.
#[derive(Default)]
pub(crate) struct Accepted {
    files: HashMap<StepKey, FileDigests>,
    reads: HashMap<StepKey, StepReads>,
}

impl Session {
    /// Asked before `steps` run. They may leave out steps that are new, and an `update` stands in for the node's own.
    pub(super) async fn accept(&self, spec: &InstanceSpec, steps: &[Step]) -> Result<Accepted> {
        let mut accepted = Accepted::default();
        let Some(record) = self.deployment.record(spec.id()) else { return Ok(accepted) };
        if !record.state.exists() {
            return Ok(accepted);
        }
        let to_run: HashSet<&StepKey> = steps.iter().flat_map(Step::calls).map(|call| &call.key).collect();
        let runs_update = to_run.iter().any(|key| operation::UPDATES.contains(&key.operation.as_str()));
        for call in install::calls(spec).iter().filter(|call| !to_run.contains(&call.key)) {
            let before = record.applied.steps.get(&call.key);
            if before.is_some() && !(runs_update && call.link.is_none()) {
                continue;
            }
            accepted.files.insert(call.key.clone(), current_files(self, call, before).await);
            if let Some(mut reads) = record.reads_of(&call.key) {
                self.renew_secret_reads(&mut reads)?;
                accepted.reads.insert(call.key.clone(), reads);
            }
        }
        Ok(accepted)
    }

    /// Takes the baseline of an instance's finished steps again, or with `all` of every step and its files.
    pub async fn renew_baseline(&self, definition: &InstanceSpec, all: bool) -> Result<()> {
        let mut accepted = Accepted::default();
        if all && let Some(record) = self.deployment.record(definition.id()) {
            for call in install::calls(definition) {
                let files = current_files(self, &call, record.applied.steps.get(&call.key)).await;
                accepted.files.insert(call.key, files);
            }
        }
        self.rebase(definition, accepted)
    }

    /// The new baseline has the steps that have finished, and those that are `accepted`.
    pub(crate) fn rebase(&self, spec: &InstanceSpec, mut accepted: Accepted) -> Result<()> {
        let Some(record) = self.deployment.record(spec.id()) else { return Ok(()) };
        let mut reader = Reader::new(self, spec, None);
        let mut applied = Applied {
            properties: reader.properties(None),
            steps: Default::default(),
            unlinked: record.applied.unlinked.clone(),
            is_dirty: record.applied.is_dirty,
        };
        for call in install::calls(spec) {
            let seen = || Some(record.applied.steps.get(&call.key)?.files.clone());
            if let Some(files) = accepted.files.remove(&call.key).or_else(seen) {
                applied.steps.insert(call.key.clone(), reader.step(&call, files, None));
            }
        }
        let reads = self.reads_to_rewrite(&record, &applied, accepted.reads);
        let lookups = reader.lookups;
        if applied == record.applied && reads.is_empty() && record.has_lookups(&lookups) {
            return Ok(());
        }
        // While this is shared, a change would have to copy it.
        drop(record);
        Ok(self.deployment.update(spec.id(), |record| {
            record.applied = applied;
            record.set_lookups(lookups);
            for (key, reads) in &reads {
                record.set_reads(key, reads);
            }
        })?)
    }

    /// If not, its baseline is the same whatever other steps do.
    pub(crate) fn may_read_others(&self, spec: &InstanceSpec) -> bool {
        fn has_calls(node: &Node) -> bool {
            Function::called_by(node).is_some() || node.entries().values().chain(node.items()).any(has_calls)
        }
        let template = spec.template();
        !template.relationships.is_empty()
            || has_calls(&template.properties)
            || template.operations.values().any(|operation| has_calls(&operation.inputs))
            || self.deployment.record(spec.id()).is_some_and(|record| !record.all_reads().is_empty())
    }

    /// The properties of an instance that takes on `spec`, and the lookups that its removal will need. An edit may have a
    /// finished step get the same value from another place, and then nothing runs that would note where.
    pub(super) fn baseline_on_adopting(&self, spec: &InstanceSpec) -> (Values, Lookups) {
        let mut reader = Reader::new(self, spec, None);
        let (properties, mut lookups) = (reader.properties(None), take(&mut reader.lookups));
        let has_inputs =
            |record: &Arc<InstanceRecord>| record.applied.steps.values().any(|step| !step.inputs.is_empty());
        if let Some(record) = self.deployment.record(spec.id()).filter(has_inputs) {
            for call in install::calls(spec) {
                let Some(before) = record.applied.steps.get(&call.key) else { continue };
                let (now, found) = (reader.step(&call, FileDigests::new(), None), take(&mut reader.lookups));
                if now.inputs == before.inputs {
                    lookups.extend(found);
                }
            }
        }
        (properties, lookups)
    }

    /// For an instance whose install kept no lookups, before a run changes what they would find: takes the attributes
    /// and capabilities as they are now for those that it was made with.
    pub(crate) fn assume_lookups(&self, id: &InstanceId) -> Result<()> {
        let is_lacking = |record: Arc<InstanceRecord>| record.state.exists() && !record.has_any_lookups();
        let Some(spec) = self.deployment.definition(id) else { return Ok(()) };
        if !self.deployment.record(id).is_some_and(is_lacking) {
            return Ok(());
        }
        let mut reader = Reader::new(self, &spec, None);
        reader.properties(None);
        for call in install::calls(&spec) {
            reader.step(&call, FileDigests::new(), None);
        }
        if reader.lookups != Lookups::default() {
            self.deployment.update(id, |record| record.add_lookups(reader.lookups))?;
        }
        Ok(())
    }

    /// The steps whose stored reads are out of date, each with its new ones. A step that is gone has none.
    fn reads_to_rewrite(
        &self,
        record: &InstanceRecord,
        applied: &Applied,
        mut accepted: HashMap<StepKey, StepReads>,
    ) -> Vec<(StepKey, StepReads)> {
        let mut rewritten = Vec::new();
        for (key, before) in record.all_reads() {
            let mut now = StepReads::default();
            if applied.steps.contains_key(&key) || operation::UPDATES.contains(&key.operation.as_str()) {
                now = accepted.remove(&key).unwrap_or_else(|| before.clone());
                self.renew_property_reads(&mut now);
            }
            if now != before {
                rewritten.push((key, now));
            }
        }
        rewritten
    }

    /// Takes the steps towards `targets` as done, and forgets those towards instances that are targets no more.
    pub(super) async fn rebase_links(&self, spec: &InstanceSpec, targets: &[InstanceId]) -> Result<()> {
        let linked: HashSet<_> = targets.iter().collect();
        let is_linked = |call: &Call| call.link.as_ref().is_some_and(|(link, _)| linked.contains(&link.target));
        let mut done = Vec::new();
        for call in install::calls(spec).into_iter().filter(is_linked) {
            let files = current_files(self, &call, None).await;
            done.push((call.key.clone(), super::baseline::of_step(self, &call, files, None)));
        }
        let all_targets: HashSet<_> = spec.instance.links.iter().map(|link| &link.target).collect();
        Ok(self.deployment.update(spec.id(), |record| {
            let steps = &mut record.applied.steps;
            steps.retain(|key, _| key.target().is_none_or(|target| all_targets.contains(target)));
            for (key, baseline) in done {
                steps.entry(key).or_insert(baseline);
            }
        })?)
    }
}
