//! Notes what a step reads by itself, and tells later whether that has changed.
//!
//! What an instance reads of itself does not count. Nor does what a step writes, or what relationships have written
//! on their target: those are results, and comparing them would repeat the steps that wrote them for ever.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use indexmap::IndexSet;
use serde_json::Value;

use super::baseline::{Reader, Unknown};
use super::begun::Reach;
use super::{Context, NodeInstance, Result, Session, SideEffect, lock};
use crate::state::{Digest, PropertyKind, PropertyRead, StepReads};
use crate::topology::{Instance, InstanceId, path};

/// What one attempt has read so far.
#[derive(Default)]
pub(super) struct ReadLog {
    /// Each as it was when it was first read, so that a save after that counts as a change.
    pub files: BTreeMap<String, Digest>,
    secrets: BTreeMap<String, Option<Digest>>,
    secrets_written: BTreeSet<String>,
    properties: IndexSet<PropertyRead>,
    pub reach: Reach,
}

/// How a step's reads compare with the present.
#[derive(Default)]
pub(crate) struct ChangedReads {
    /// The names of the secrets that differ, or that another node is about to write.
    pub secrets: Vec<(String, Option<Unknown>)>,
    /// Each with why its value is not known, if it is not.
    pub properties: Vec<(PropertyRead, Option<Unknown>)>,
}

impl ChangedReads {
    pub fn is_empty(&self) -> bool {
        self.secrets.is_empty() && self.properties.is_empty()
    }
}

fn digest_of_secret(value: Option<&str>) -> Option<Digest> {
    value.map(|value| Digest::of(value.as_bytes()))
}

impl Context {
    /// A secret that the step depends on. When it changes, a relationship's or an `update` step runs again.
    pub(crate) fn read_secret(&self, name: &str) -> Result<Option<String>> {
        let value = self.secret(name)?;
        lock(self.read_log()).secrets.entry(name.into()).or_insert_with(|| digest_of_secret(value.as_deref()));
        Ok(value)
    }

    pub(crate) async fn write_secret(&self, name: &str, value: Option<&str>) -> Result<()> {
        lock(self.read_log()).secrets_written.insert(name.into());
        self.set_secret(name, value).await
    }

    /// Notes that the step depends on a property of `instance`, or with an empty `path` on them all.
    pub(crate) fn note_read(&self, instance: &NodeInstance, kind: PropertyKind, path: Vec<Value>) {
        if instance.id() != self.this().id() {
            lock(self.read_log()).properties.insert(PropertyRead { instance: instance.id().clone(), kind, path });
        }
    }

    /// Notes that the step depends on the address of the host that `instance` is in.
    pub(crate) fn note_host_read(&self, instance: &NodeInstance) {
        if let Some(host) = instance.host() {
            self.note_read(&host, PropertyKind::Runtime, vec!["ip".into()]);
            self.note_read(&host, PropertyKind::Node, vec!["ip".into()]);
        }
    }

    /// For the end of the step.
    pub(super) fn step_reads(&self) -> StepReads {
        let log = lock(self.read_log());
        let mut secrets = log.secrets.clone();
        secrets.retain(|name, _| !log.secrets_written.contains(name));
        let properties =
            log.properties.iter().filter_map(|read| Some((read.clone(), self.digest_of(read, None).ok()?)));
        StepReads { secrets, properties: properties.collect(), secrets_written: log.secrets_written.clone() }
    }
}

impl Session {
    /// `pending` are the instances whose attributes are about to change.
    pub(crate) fn changed_reads(
        &self,
        reader: &Instance,
        reads: &StepReads,
        pending: &HashSet<InstanceId>,
    ) -> ChangedReads {
        let mut changed = ChangedReads::default();
        for (name, before) in &reads.secrets {
            let writer = self.deployment.foresee_read(SideEffect::Secret(name.clone()), reader);
            if writer.is_some() || self.secret(name).is_ok_and(|now| digest_of_secret(now.as_deref()) != *before) {
                changed.secrets.push((name.clone(), writer.map(Unknown::Later)));
            }
        }
        for (read, before) in &reads.properties {
            match self.digest_of(read, Some(pending)) {
                Ok(now) if now == *before => {}
                Ok(_) => changed.properties.push((read.clone(), None)),
                Err(later @ Unknown::Later(_)) => changed.properties.push((read.clone(), Some(later))),
                // A value that cannot be read is not a changed one.
                Err(Unknown::Unevaluable(_)) => {}
            }
        }
        changed
    }

    /// Takes the properties as they are now for what the step read.
    pub(super) fn renew_property_reads(&self, reads: &mut StepReads) {
        for (read, digest) in &mut reads.properties {
            if let Ok(now) = self.digest_of(read, None) {
                *digest = now;
            }
        }
    }

    /// Takes the secrets as they are now for what the step read.
    pub(super) fn renew_secret_reads(&self, reads: &mut StepReads) -> Result<()> {
        for (name, digest) in &mut reads.secrets {
            *digest = digest_of_secret(self.secret(name)?.as_deref());
        }
        Ok(())
    }

    fn digest_of(&self, read: &PropertyRead, pending: Option<&HashSet<InstanceId>>) -> Result<Digest, Unknown> {
        let mut value = match read.kind {
            PropertyKind::Node => self.node_property(read, pending)?,
            PropertyKind::Runtime => self.runtime_property(read, pending)?,
        };
        value.sort_all_objects();
        Ok(Digest::of(value.to_string().as_bytes()))
    }

    fn node_property(&self, read: &PropertyRead, pending: Option<&HashSet<InstanceId>>) -> Result<Value, Unknown> {
        let Some(spec) = self.deployment.wanted(&read.instance) else { return Ok(Value::Null) };
        let mut reader = Reader::new(self, &spec, pending);
        let properties = Value::from(reader.properties_named(read.path.first().and_then(Value::as_str)));
        match reader.unknowns.pop() {
            Some(unknown) => Err(unknown),
            None => Ok(part_at(&properties, &read.path).clone()),
        }
    }

    fn runtime_property(&self, read: &PropertyRead, pending: Option<&HashSet<InstanceId>>) -> Result<Value, Unknown> {
        let Some(record) = self.deployment.record(&read.instance) else { return Ok(Value::Null) };
        if pending.is_some_and(|pending| pending.contains(&read.instance)) {
            return Err(Unknown::Later(record.instance.node.clone()));
        }
        let mut value = match read.path.split_first() {
            Some((Value::String(name), rest)) if !record.is_written_by_link(name) => {
                record.runtime_properties.get(name).map(|value| part_at(value, rest).clone()).unwrap_or_default()
            }
            Some(_) => return Err(Unknown::Unevaluable("relationships write it".into())),
            None => {
                let own = record.runtime_properties.iter().filter(|(name, _)| !record.is_written_by_link(name));
                own.map(|(name, value)| (name.clone(), value.clone())).collect()
            }
        };
        self.environment.backends.strip_tokens(&mut value);
        Ok(value)
    }
}

/// The value at `steps`, or the scalar that they run into, as a secret's digest is.
fn part_at<'a>(mut value: &'a Value, steps: &[Value]) -> &'a Value {
    for step in steps {
        if value.is_object() || value.is_array() {
            value = path::step(value, step).unwrap_or(&Value::Null);
        }
    }
    value
}
