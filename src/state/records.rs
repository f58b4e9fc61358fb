//! How instances' records are stored, so that a small change is a small write.
//!
//! A record is one row. Two other kinds of row can update it: an amendment has the runtime properties that changed in
//! a large record, and a cohort's row gives a newer revision to all the records that were last written together.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::database::{Address, Change, Keys, Kind, Query, Row};
use super::draft::Draft;
use super::seal::Cipher;
use super::shared::claim;
use super::store::{read_clear, to_json};
use super::{DeploymentId, Error, Identity, InstanceRecord, InstanceState, Result, RevisionId, Store, lock};
use crate::blueprint::NodeId;
use crate::topology::{InstanceId, Values};

/// Below this, writing the whole record again touches no more pages than adding a row.
const LARGE_BYTES: usize = 8 << 10;
/// A record is written whole again once it has this many amendments more than properties.
const SPARE_AMENDMENTS: usize = 1000;

/// What a store remembers between writes of records.
pub(super) struct RecordWriter {
    /// That of the records which are written now. It is never one that has a row.
    cohort: Mutex<Arc<str>>,
    /// By the record's address, how many it has at most.
    amendments: Mutex<HashMap<Address, usize>>,
}

fn new_cohort() -> Arc<str> {
    format!("{:016x}", rand::random::<u64>()).into()
}

impl Default for RecordWriter {
    fn default() -> Self {
        RecordWriter { cohort: Mutex::new(new_cohort()), amendments: Mutex::default() }
    }
}

/// The part of a record's row that is in clear.
#[derive(Serialize)]
struct Label<'a> {
    node: &'a NodeId,
    state: InstanceState,
    cohort: &'a str,
}

/// The records of format 1 are all in the cohort without a name.
#[derive(Deserialize)]
struct Membership {
    #[serde(default)]
    cohort: String,
}

/// A change to some of a record's runtime properties.
#[derive(Serialize, Deserialize)]
pub(crate) struct Amendment {
    set: Values,
    delete: Vec<String>,
    /// For each note that has an entry for each property, the entries of those above. Null stands for none.
    notes: IndexMap<String, Values>,
}

impl Amendment {
    /// `record` has the change already. Of its notes, only `notes` may have changed, and only under `names`.
    pub fn of(record: &InstanceRecord, names: Vec<String>, notes: &[&str]) -> Amendment {
        let entries = |note: &Value| names.iter().map(|name| (name.clone(), note[name].clone())).collect();
        let notes =
            notes.iter().filter_map(|note| Some((note.to_string(), entries(record.notes.get(*note)?)))).collect();
        let (set, delete): (Vec<_>, _) =
            names.into_iter().partition(|name| record.runtime_properties.contains_key(name));
        let set = set.into_iter().map(|name| (name.clone(), record.runtime_properties[&name].clone())).collect();
        Amendment { set, delete, notes }
    }

    fn apply(self, record: &mut InstanceRecord) {
        for name in &self.delete {
            record.runtime_properties.shift_remove(name);
        }
        record.runtime_properties.extend(self.set);
        for (note, entries) in self.notes {
            let Value::Object(stored) = record.notes.entry(note).or_insert(Values::new().into()) else { continue };
            for (name, entry) in entries {
                if entry.is_null() {
                    stored.shift_remove(&name)
                } else {
                    stored.insert(name, entry)
                };
            }
        }
    }
}

/// Looks no further than it must, since it is asked at every write.
fn is_large(properties: &Values) -> bool {
    fn left_after(value: &Value, left: usize) -> Option<usize> {
        match value {
            Value::String(text) => left.checked_sub(text.len() + 3),
            Value::Array(items) => items.iter().try_fold(left.checked_sub(2)?, |left, item| left_after(item, left)),
            Value::Object(fields) => left_after_fields(fields, left),
            _ => left.checked_sub(4),
        }
    }
    fn left_after_fields(fields: &Values, left: usize) -> Option<usize> {
        fields.iter().try_fold(left, |left, (name, value)| left_after(value, left.checked_sub(name.len() + 4)?))
    }
    left_after_fields(properties, LARGE_BYTES).is_none()
}

fn seal(cipher: &Cipher, address: Address, record: &InstanceRecord, cohort: &str) -> Result<Change> {
    let text = to_json(&address, record)?;
    cipher.put(address, &Label { node: &record.instance.node, state: record.state, cohort }, text.as_bytes())
}

/// With an empty `number`, how the keys of all the record's amendments begin.
fn amendment_address(record: &Address, number: &str) -> Address {
    Address::new(Kind::Amendment, &record.scope, format!("{}/{number}", record.key))
}

impl Store {
    /// Changes a record and saves it, in one commit with its claim on `claimed` if that has come or gone.
    /// `change` must not use the store.
    pub fn update_instance(
        &self,
        id: &DeploymentId,
        record: &mut Arc<InstanceRecord>,
        claimed: Option<&Identity>,
        change: impl FnOnce(&mut InstanceRecord),
    ) -> Result<()> {
        let (cipher, address) = (self.cipher()?, Address::new(Kind::Instance, id, &record.instance.id));
        self.edit(|draft| {
            // While the draft shares the record, a change would have to copy it.
            draft.withdraw(&address);
            change(Arc::make_mut(record));
            self.write_whole(draft, cipher, address, record);
            claimed.into_iter().try_for_each(|identity| claim(id, record, identity).map(|change| draft.add(change)))
        })
    }

    /// As `update_instance`, for a change that says what it did. If the record is large, only that is written.
    pub(crate) fn amend_instance(
        &self,
        id: &DeploymentId,
        record: &mut Arc<InstanceRecord>,
        change: impl FnOnce(&mut InstanceRecord) -> Amendment,
    ) -> Result<()> {
        let (cipher, address) = (self.cipher()?, Address::new(Kind::Instance, id, &record.instance.id));
        self.edit(|draft| {
            let was_due = draft.withdraw(&address);
            let amendment = change(Arc::make_mut(record));
            let mut counts = lock(&self.record_writer().amendments);
            let count = counts.get(&address).copied().unwrap_or(0);
            let properties = &record.runtime_properties;
            if was_due || count >= properties.len() + SPARE_AMENDMENTS || !is_large(properties) {
                drop(counts);
                self.write_whole(draft, cipher, address, record);
            } else {
                draft.add(self.put(amendment_address(&address, &format!("{count:010}")), &(), &amendment)?);
                counts.insert(address, count + 1);
            }
            Ok(())
        })
    }

    fn write_whole(&self, draft: &mut Draft, cipher: &Cipher, address: Address, record: &Arc<InstanceRecord>) {
        self.drop_amendments(&address).into_iter().for_each(|change| draft.add(change));
        let (cipher, record, cohort) = (cipher.clone(), record.clone(), lock(&self.record_writer().cohort).clone());
        draft.defer(address, move |address| seal(&cipher, address, &record, &cohort));
    }

    /// It must be committed with the record's row.
    fn drop_amendments(&self, record: &Address) -> Option<Change> {
        let had_any = lock(&self.record_writer().amendments).remove(record).is_some();
        had_any.then(|| Change::DeleteFrom(amendment_address(record, "")))
    }

    pub(super) fn put_instances<'a>(
        &self,
        id: &DeploymentId,
        records: impl IntoIterator<Item = &'a InstanceRecord>,
    ) -> Result<Vec<Change>> {
        let (mut changes, cohort) = (Vec::new(), lock(&self.record_writer().cohort).clone());
        for record in records {
            let address = Address::new(Kind::Instance, id, &record.instance.id);
            changes.extend(self.drop_amendments(&address));
            changes.push(seal(self.cipher()?, address, record, &cohort)?);
        }
        Ok(changes)
    }

    pub fn delete_instance(&self, id: &DeploymentId, instance: &InstanceId) {
        let address = Address::new(Kind::Instance, id, instance);
        self.write(self.drop_amendments(&address).into_iter().chain([Change::Delete(address)]).collect());
    }

    /// Saves in one commit that the `moved` among a deployment's `records` have `revision`, and are otherwise as they
    /// are stored. Of each cohort it writes those that moved, or those that did not, whichever are fewer.
    pub(crate) fn save_moves(
        &self,
        id: &DeploymentId,
        records: &IndexMap<InstanceId, Arc<InstanceRecord>>,
        moved: &HashSet<InstanceId>,
        revision: &RevisionId,
    ) -> Result<()> {
        *lock(&self.record_writer().cohort) = new_cohort();
        let rows = self.rows(Query::of(&[Kind::Instance, Kind::Cohort]).within(id).clear_only())?;
        let mut cohorts = HashMap::<String, Vec<&InstanceRecord>>::new();
        for row in rows.iter().filter(|row| row.address.kind == Kind::Instance) {
            let members = cohorts.entry(read_clear::<Membership>(row)?.cohort).or_default();
            members.extend(records.get(row.address.key.as_str()).map(|record| &**record));
        }
        let is_empty = |at: &Address| at.kind == Kind::Cohort && !cohorts.contains_key(&at.key);
        let mut changes: Vec<_> =
            rows.into_iter().map(|row| row.address).filter(is_empty).map(Change::Delete).collect();
        for (cohort, members) in cohorts {
            let movers: Vec<_> = members.iter().copied().filter(|one| moved.contains(&one.instance.id)).collect();
            let stayers: Vec<_> = members.into_iter().filter(|one| one.revision != *revision).collect();
            if movers.len() > stayers.len() + 1 {
                changes.push(self.put(Address::new(Kind::Cohort, id, cohort), &(), revision)?);
                changes.extend(self.put_instances(id, stayers)?);
            } else {
                changes.extend(self.put_instances(id, movers)?);
            }
        }
        self.write(changes);
        Ok(())
    }

    pub(crate) fn record(&self, id: &DeploymentId, instance: &InstanceId) -> Result<Option<InstanceRecord>> {
        let keys = Keys::StartingWith(instance.to_string());
        let mut rows = self.rows(Query { keys, ..Query::of(&[Kind::Instance, Kind::Amendment]).within(id) })?;
        rows.extend(self.rows(Query::all(Kind::Cohort).within(id))?);
        Ok(self.records_among(rows)?.into_iter().find(|record| record.instance.id == *instance))
    }

    pub(crate) fn records(&self, id: &DeploymentId) -> Result<Vec<InstanceRecord>> {
        self.records_among(self.rows(Query::of(&Kind::OF_RECORD).within(id))?)
    }

    /// `rows` are of one deployment, and of the kinds `Kind::OF_RECORD`.
    pub(super) fn records_among(&self, mut rows: Vec<Row>) -> Result<Vec<InstanceRecord>> {
        let mut revisions = HashMap::<String, RevisionId>::new();
        let mut amendments = HashMap::<String, Vec<Row>>::new();
        for row in rows.extract_if(.., |row| row.address.kind != Kind::Instance) {
            if row.address.kind == Kind::Cohort {
                revisions.insert(row.address.key.clone(), self.unseal(&row)?);
                continue;
            }
            let damaged = || Error::Damaged(row.address.to_string());
            let (instance, number) = row.address.key.rsplit_once('/').ok_or_else(damaged)?;
            let number: usize = number.parse().map_err(|_| damaged())?;
            let mut counts = lock(&self.record_writer().amendments);
            let count = counts.entry(Address::new(Kind::Instance, &row.address.scope, instance)).or_default();
            *count = number.saturating_add(1).max(*count);
            amendments.entry(instance.into()).or_default().push(row);
        }
        let read = |row: Row| {
            let mut record: InstanceRecord = self.unseal(&row)?;
            for amendment in amendments.get(&row.address.key).into_iter().flatten() {
                self.unseal::<Amendment>(amendment)?.apply(&mut record);
            }
            if !revisions.is_empty()
                && let Some(revision) = revisions.get(&read_clear::<Membership>(&row)?.cohort)
            {
                record.revision = revision.clone();
            }
            Ok(record)
        };
        rows.into_iter().map(read).collect()
    }
}
