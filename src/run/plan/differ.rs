//! Finds how an instance differs from its baseline. It asks no back end.

use std::collections::HashSet;

use serde_json::Value;

use crate::blueprint::dotted;
use crate::engine::baseline::{self, Placeholder, Reader, TokenRule, Unknown};
use crate::engine::{FieldDiff, Session};
use crate::state::{BegunCreate, Digest, InstanceRecord, InstanceState, PropertyKind, PropertyRead, StepBaseline};
use crate::topology::{InstanceId, Values};
use crate::workflow::converge::Differences;
use crate::workflow::{Call, InstanceSpec, install, operation};
use crate::yaml::with_unix_text;

/// How an instance differs from its baseline.
#[derive(Default)]
pub(super) struct Found {
    pub differences: Differences,
    pub diffs: Vec<FieldDiff>,
    pub unknowns: Vec<Unknown>,
    /// A file has changed, of which only its back end can say whether that matters.
    pub has_files_to_judge: bool,
}

impl Found {
    pub fn is_empty(&self) -> bool {
        let is_same = !self.differences.properties && self.differences.steps.is_empty();
        is_same && self.diffs.is_empty() && self.unknowns.is_empty() && !self.has_files_to_judge
    }
}

/// One instance's record beside the spec that it is to have.
pub(super) struct Differ<'a> {
    session: &'a Session,
    record: &'a InstanceRecord,
    /// The spec that the record was made by.
    old: InstanceSpec,
    wanted: &'a InstanceSpec,
    pending: &'a HashSet<InstanceId>,
    reader: Reader<'a>,
    found: Found,
}

impl<'a> Differ<'a> {
    pub fn new(
        session: &'a Session,
        record: &'a InstanceRecord,
        wanted: &'a InstanceSpec,
        pending: &'a HashSet<InstanceId>,
    ) -> Self {
        let old = session.deployment.with_snapshot(|snapshot| snapshot.definition(record));
        let reader = Reader::new(session, wanted, Some(pending));
        Differ { session, record, old, wanted, pending, reader, found: Found::default() }
    }

    /// `calls` are those that install the wanted spec.
    pub async fn compare(mut self, calls: &[Call]) -> Found {
        self.compare_properties();
        for call in calls {
            if let Some(before) = self.record.applied.steps.get(&call.key) {
                self.compare_step(call, before).await;
                self.compare_reads(call);
            } else if call.key.operation == operation::CREATE && !self.session.can_reconcile(call) {
                self.compare_begun_create(call);
            }
        }
        for call in operation::UPDATES.iter().filter_map(|name| Call::of_node(self.wanted, name)) {
            self.compare_reads(&call);
        }
        self.find_dropped_steps(calls);
        self.compare_links();
        self.found.unknowns.append(&mut self.reader.unknowns);
        self.found
    }

    fn compare_properties(&mut self) {
        let stored = &self.record.applied.properties;
        let now = self.reader.properties(Some(stored));
        if now == *stored {
            return;
        }
        let restored = self.restored(stored, |reader| Some(reader.properties(None)));
        let [old, new] = [restored.as_ref().unwrap_or(stored), &now].map(|properties| self.shown(properties));
        self.found.diffs = FieldDiff::between("", Some(&old), Some(&new));
        self.found.differences.properties = !self.found.diffs.is_empty();
    }

    fn shown(&self, values: &Values) -> Value {
        let mut shown = values.clone().into();
        self.session.mask().hide_secret_parts(&mut shown, Placeholder::hide);
        shown
    }

    fn input_diffs(&self, call: &Call, before: &StepBaseline, now: &StepBaseline) -> Vec<FieldDiff> {
        FieldDiff::between(&step_name(call), Some(&self.shown(&before.inputs)), Some(&self.shown(&now.inputs)))
    }

    async fn compare_step(&mut self, call: &Call, stored: &StepBaseline) {
        let mut files = baseline::current_files(self.session, call, Some(stored)).await;
        let resolved = self.session.environment.backends.operation(&call.operation.implementation);
        let is_judged = resolved.is_some_and(|found| found.handler.reconciler().is_some_and(|one| one.judges_files()));
        // Without a claim, as after an import, a back end has nothing to judge by.
        if is_judged && !self.record.resources.is_empty() {
            self.found.has_files_to_judge |= files != stored.files;
            files.clone_from(&stored.files);
        }
        let mut now = self.reader.step(call, files, Some(stored));
        if now == *stored {
            return;
        }
        if let Some(script) = baseline::script(self.session, call, now.inputs.clone())
            && let (Some(before), Some(digest)) = (stored.files.get(&script.path), now.files.get_mut(&script.path))
            && self.is_saved_otherwise(before, digest)
        {
            digest.clone_from(before);
        }
        let inputs = self.restored(&stored.inputs, |reader| {
            let old_call = install::calls(&self.old).into_iter().find(|old| old.key == call.key)?;
            Some(reader.step(&old_call, Default::default(), None).inputs)
        });
        let before = StepBaseline { inputs: inputs.unwrap_or_else(|| stored.inputs.clone()), ..stored.clone() };
        if now != before {
            self.found.differences.steps.insert(call.key.clone());
            self.found.diffs.extend(step_diffs(&step_name(call), &before, &now, self.input_diffs(call, &before, &now)));
        }
    }

    /// A `create` that began may have made something under the names that its inputs gave.
    fn compare_begun_create(&mut self, call: &Call) {
        let Some(inputs) = self.begun_inputs() else { return };
        let begun = StepBaseline { inputs, ..StepBaseline::default() };
        let now = self.reader.step(call, Default::default(), Some(&begun));
        if now.inputs != begun.inputs {
            self.found.differences.steps.insert(call.key.clone());
            self.found.diffs.extend(self.input_diffs(call, &begun, &now));
        }
    }

    fn begun_inputs(&self) -> Option<Values> {
        match self.record.begun_create() {
            Some(BegunCreate::With(inputs)) => Some(inputs),
            // An earlier ctl kept no such note, so the old spec has to tell.
            None if self.record.state == InstanceState::Creating => {
                let mut reader = Reader::new(self.session, &self.old, None);
                let step = reader.step(&Call::of_node(&self.old, operation::CREATE)?, Default::default(), None);
                reader.unknowns.is_empty().then_some(step.inputs)
            }
            _ => None,
        }
    }

    /// Whether a script is the one that ran before, but for line ends or a byte-order mark, as in another checkout.
    fn is_saved_otherwise(&self, before: &Digest, now: &Digest) -> bool {
        let Ok(bytes) = self.session.deployment.content(now) else { return false };
        let unix = with_unix_text(&bytes);
        // The old contents go with their revision, so each usual form is tried against their digest.
        let windows = unix.split(|byte| *byte == b'\n').collect::<Vec<_>>().join(b"\r\n".as_slice());
        let is_before =
            |text: &[u8]| ["", "\u{feff}"].iter().any(|mark| Digest::of(&[mark.as_bytes(), text].concat()) == *before);
        is_before(&unix) || is_before(&windows)
    }

    /// A baseline that was taken by `TokenRule::Any` has lost text that only looked like a token, which must not
    /// count as a change. The old spec gives that text back, if it still gives the same baseline by that rule.
    fn restored(&self, stored: &Values, read: impl Fn(&mut Reader<'_>) -> Option<Values>) -> Option<Values> {
        if !self.reader.has_look_alike {
            return None;
        }
        let mut reader = Reader::new(self.session, &self.old, None);
        let whole = read(&mut reader)?;
        reader.token_rule = TokenRule::Any;
        (read(&mut reader)? == *stored).then_some(whole)
    }

    /// What a step read by itself can repeat it, or run `update`, and never replaces the instance.
    fn compare_reads(&mut self, call: &Call) {
        let Some(reads) = self.record.reads_of(&call.key) else { return };
        if call.link.is_none() && !self.is_updated_by_own_operation() {
            return;
        }
        let changed = self.session.changed_reads(&self.wanted.instance, &reads, self.pending);
        if changed.is_empty() {
            return;
        }
        self.found.differences.steps.insert(call.key.clone());
        let step = step_name(call);
        for (name, unknown) in changed.secrets {
            self.found.unknowns.extend(unknown);
            let hidden = Some(Placeholder::hide(&Value::Null));
            self.found.diffs.push(FieldDiff {
                path: format!("{step}: secret {name}"),
                old: hidden.clone(),
                new: hidden,
            });
        }
        for (read, unknown) in changed.properties {
            let new = unknown.as_ref().map_or_else(|| "(changed)".into(), Unknown::placeholder);
            self.found.diffs.push(FieldDiff {
                path: format!("{step}: {}", describe(&read)),
                old: None,
                new: Some(new),
            });
            self.found.unknowns.extend(unknown);
        }
    }

    fn is_updated_by_own_operation(&self) -> bool {
        let is_builtin =
            Call::of_node(self.wanted, operation::UPDATE).is_some_and(|call| self.session.can_reconcile(&call));
        self.wanted.maps_update() && !is_builtin
    }

    fn find_dropped_steps(&mut self, calls: &[Call]) {
        if self.record.applied.steps.is_empty() {
            return;
        }
        let mapped: HashSet<_> = calls.iter().map(|call| &call.key).collect();
        let targets: HashSet<_> = self.wanted.instance.links.iter().map(|link| &link.target).collect();
        for (key, step) in &self.record.applied.steps {
            // A step towards an instance that is no longer a target goes with its link.
            if !mapped.contains(key) && key.target().is_none_or(|target| targets.contains(target)) {
                self.found.differences.steps.insert(key.clone());
                let old = Some(step.implementation.as_str().into());
                self.found.diffs.push(FieldDiff { path: operation::short(&key.operation).into(), old, new: None });
            }
        }
    }

    fn compare_links(&mut self) {
        let diff = |old, new| FieldDiff { path: "relationship".into(), old, new };
        let removed = links_only_in(&self.old, self.wanted).into_iter().map(|link| diff(Some(link), None));
        let added = links_only_in(self.wanted, &self.old).into_iter().map(|link| diff(None, Some(link)));
        self.found.diffs.extend(removed.chain(added));
    }
}

fn links_only_in(one: &InstanceSpec, other: &InstanceSpec) -> Vec<Value> {
    let others = other.link_set();
    let lone = one.links().filter(|(link, relationship)| !others.has(link, relationship));
    let describe = |(link, relationship): (&crate::topology::Link, &crate::blueprint::Relationship)| {
        format!("{} {}", relationship.types.name().rsplit('.').next().unwrap_or_default(), link.target).into()
    };
    lone.map(describe).collect()
}

/// Such as `runtime property port of db_a1b2c3`.
fn describe(read: &PropertyRead) -> String {
    let kind = if read.kind == PropertyKind::Runtime { "runtime " } else { "" };
    match read.path.as_slice() {
        [] => format!("{kind}properties of {}", read.instance),
        path => format!("{kind}property {} of {}", dotted(&path.into()), read.instance),
    }
}

fn step_name(call: &Call) -> String {
    let name = operation::short(&call.key.operation);
    call.key.target().map_or_else(|| name.into(), |target| format!("{name}({target})"))
}

fn step_diffs(name: &str, before: &StepBaseline, now: &StepBaseline, of_inputs: Vec<FieldDiff>) -> Vec<FieldDiff> {
    let implementation = |step: &StepBaseline| Value::from(step.implementation.as_str());
    let mut diffs = FieldDiff::between(name, Some(&implementation(before)), Some(&implementation(now)));
    diffs.extend(of_inputs);
    // Another script reads other files, which would say nothing more.
    if before.implementation == now.implementation {
        let short = |digest: &Digest| Value::from(format!("sha256:{digest:.8}"));
        for (file, old) in before.files.iter().filter(|(file, old)| now.files.get(*file) != Some(old)) {
            diffs.push(FieldDiff { path: file.clone(), old: Some(short(old)), new: now.files.get(file).map(short) });
        }
    }
    diffs
}
