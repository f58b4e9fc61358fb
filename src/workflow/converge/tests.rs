//! `decide`, case by case.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::*;
use crate::blueprint::{self, CORE_TYPES, Location, Report, Source};
use crate::state::{Revision, StepBaseline};
use crate::topology::{self, Expansion};

/// A blueprint that is one text, and imports only the core types.
struct OneFile(String);

impl Source for OneFile {
    fn read(&self, _path: &Path) -> std::io::Result<Vec<u8>> {
        Ok(self.0.clone().into())
    }

    fn fetch(&self, url: &url::Url) -> Result<Vec<u8>, String> {
        Err(url.to_string())
    }

    fn is_file(&self, path: &Path) -> bool {
        path.extension().is_some_and(|end| end == "sh")
    }

    fn list(&self, _folder: &Path) -> Vec<String> {
        Vec::new()
    }

    fn is_mapped(&self, _url: &url::Url) -> bool {
        false
    }

    fn definitions(&self, name: &str) -> Option<Location> {
        (name == CORE_TYPES.name).then_some(Location::Builtin(CORE_TYPES))
    }

    fn registered(&self, id: &str) -> Result<PathBuf, String> {
        Err(id.into())
    }
}

const HEAD: &str = "
tosca_definitions_version: cloudify_dsl_1_5
imports: [cloudify/types/types.yaml]
node_types:
  Plain:
    derived_from: cloudify.nodes.Root
    interfaces: { cloudify.interfaces.lifecycle: { create: a.sh, start: a.sh } }
  Updated:
    derived_from: Plain
    interfaces: { cloudify.interfaces.lifecycle: { update: a.sh } }
  Unrelated:
    derived_from: cloudify.nodes.Root
    interfaces: { cloudify.interfaces.lifecycle: { create: a.sh, start: a.sh } }
relationships:
  linked:
    derived_from: cloudify.relationships.connected_to
    source_interfaces: { cloudify.interfaces.relationship_lifecycle: { establish: a.sh, unlink: a.sh } }
node_templates:
  db: { type: cloudify.nodes.Root }
  app: ";
const EMPTY: &str = "{ type: cloudify.nodes.Root }";
const PLAIN: &str = "{ type: Plain }";
const UPDATED: &str = "{ type: Updated }";
const LINKED: &str = "{ type: Plain, relationships: [{ type: linked, target: db }] }";
const INSIDE: &str = "{ type: Plain, relationships: [{ type: cloudify.relationships.contained_in, target: db }] }";

/// The specs of `db` and of `app`, which is written as `template`.
fn specs(template: &str) -> Vec<InstanceSpec> {
    let mut report = Report::default();
    let blueprint = blueprint::parse("blueprint.yaml".as_ref(), &OneFile(format!("{HEAD}{template}")), &mut report);
    let topology = topology::bind(blueprint.unwrap(), Some(&Default::default()), &mut report);
    assert!(!report.has_errors(), "{:?}", report.sorted().first().map(|found| &found.message));
    let expansion =
        Expansion { topology: &topology, existing: &[], scaled: &Default::default(), suffix: &mut || "1".into() };
    let instances = expansion.run().ok().unwrap();
    let revision = Arc::new(Revision { topology, ..Revision::default() });
    let spec = |instance| InstanceSpec {
        instance: Arc::new(instance),
        revision_id: template.into(),
        revision: revision.clone(),
    };
    instances.into_iter().map(spec).collect()
}

/// `app` as it was installed, and as it is wanted now.
struct Row {
    old: &'static str,
    new: &'static str,
    state: InstanceState,
    /// The operations that have not finished.
    undone: &'static [&'static str],
    /// The operations whose baseline differs.
    changed: &'static [&'static str],
    /// The operations that a back end can run again.
    repeatable: &'static [&'static str],
    found: Differences,
}

fn row(old: &'static str, new: &'static str) -> Row {
    Row {
        old,
        new,
        state: InstanceState::Started,
        undone: &[],
        changed: &[],
        repeatable: &[],
        found: Differences::default(),
    }
}

/// The action, and the operations that it runs.
fn outcome(row: Row) -> (Action, String) {
    let mut snapshot = DeploymentSnapshot::default();
    let old = specs(row.old);
    for spec in &old {
        let mut record = InstanceRecord::new(spec.instance.clone(), spec.revision_id.clone());
        record.state = if spec.instance.node.as_str() == "app" { row.state } else { InstanceState::Started };
        let done = install::calls(spec)
            .into_iter()
            .filter(|call| !row.undone.contains(&operation::short(&call.key.operation)));
        record.applied.steps.extend(done.map(|call| (call.key, StepBaseline::default())));
        snapshot.records.insert(spec.id().clone(), record.into());
        snapshot.revisions.insert(spec.revision_id.clone(), spec.revision.clone());
    }
    let wanted = specs(row.new).into_iter().find(|spec| spec.instance.node.as_str() == "app").unwrap();
    let keys = |names: &[&str]| {
        let keys = install::calls(&wanted).into_iter().map(|call| call.key);
        keys.filter(|key| names.contains(&operation::short(&key.operation))).collect()
    };
    let found = Differences { steps: keys(row.changed), repeatable: keys(row.repeatable), ..row.found };
    let decision = decide(&snapshot, &snapshot.records[wanted.id()], &wanted, &found);
    let calls = decision.steps.iter().flat_map(Step::calls).map(|call| operation::short(&call.key.operation));
    (decision.action, calls.collect::<Vec<_>>().join(" "))
}

#[track_caller]
fn check(row: Row, action: Action, operations: &str) {
    assert_eq!(outcome(row), (action, operations.into()));
}

fn new_properties() -> Differences {
    Differences { properties: true, ..Differences::default() }
}

fn previewed(change: Change) -> Differences {
    Differences { previewed: Some(change), ..Differences::default() }
}

#[test]
fn by_the_state_of_the_record() {
    use InstanceState::*;
    let at = |state, undone| Row { state, undone, ..row(PLAIN, PLAIN) };
    check(at(Started, &[]), Action::Keep, "");
    check(at(Uninitialized, &["create", "start"]), Action::Create, "create start");
    check(at(Deleted, &["create", "start"]), Action::Create, "create start");
    check(at(Starting, &["start"]), Action::Resume, "start");
    check(at(Stopped, &["start"]), Action::Start, "start");
    check(at(Deleting, &["start"]), Action::Replace, "create start");
}

#[test]
fn an_unfinished_instance_is_judged_by_what_it_has_made() {
    use InstanceState::*;
    let starting = |node| Row { state: Starting, undone: &["start"], ..row(node, node) };
    let creating = |node| Row { state: Creating, undone: &["create", "start"], ..row(node, node) };
    check(Row { changed: &["create"], ..starting(PLAIN) }, Action::Replace, "create start");
    check(Row { found: new_properties(), ..starting(PLAIN) }, Action::Replace, "create start");
    check(Row { changed: &["create"], ..starting(UPDATED) }, Action::Update, "update start");
    check(Row { changed: &["create"], repeatable: &["create"], ..starting(PLAIN) }, Action::Resume, "create start");
    check(creating(PLAIN), Action::Resume, "create start");
    check(Row { changed: &["create"], ..creating(UPDATED) }, Action::Replace, "create start");
    check(Row { state: Initializing, found: new_properties(), ..creating(PLAIN) }, Action::Resume, "create start");
    check(Row { state: Stopped, changed: &["create"], ..creating(UPDATED) }, Action::Replace, "create start");
}

#[test]
fn by_what_differs() {
    check(Row { found: new_properties(), ..row(PLAIN, PLAIN) }, Action::Replace, "create start");
    check(Row { changed: &["start"], ..row(PLAIN, PLAIN) }, Action::Replace, "create start");
    check(Row { found: new_properties(), ..row(UPDATED, UPDATED) }, Action::Update, "update");
    check(Row { changed: &["create"], ..row(UPDATED, UPDATED) }, Action::Update, "update");
    check(Row { found: new_properties(), ..row(EMPTY, EMPTY) }, Action::Update, "");
    check(row(PLAIN, UPDATED), Action::Keep, "");
    check(row(PLAIN, "{ type: Unrelated }"), Action::Replace, "create start");
    let forced = Differences { is_forced: true, ..Differences::default() };
    check(Row { found: forced, ..row(UPDATED, UPDATED) }, Action::Replace, "create start");
}

#[test]
fn by_the_back_ends_verdict() {
    let with = |found| Row { repeatable: &["create"], found, ..row(PLAIN, PLAIN) };
    check(with(previewed(Change::None)), Action::Keep, "");
    check(with(previewed(Change::InPlace)), Action::Update, "create");
    check(with(previewed(Change::Replace)), Action::Replace, "create start");
    check(with(new_properties()), Action::Update, "create");
    let builtin = Differences { has_builtin_update: true, ..new_properties() };
    check(Row { old: UPDATED, new: UPDATED, ..with(builtin) }, Action::Update, "create");
}

#[test]
fn by_the_relationships() {
    check(row(LINKED, LINKED), Action::Keep, "");
    check(row(PLAIN, LINKED), Action::Update, "establish");
    check(row(LINKED, PLAIN), Action::Update, "unlink");
    check(Row { changed: &["establish"], ..row(LINKED, LINKED) }, Action::Update, "unlink establish");
    check(Row { undone: &["establish"], ..row(LINKED, LINKED) }, Action::Update, "establish");
    check(row(PLAIN, INSIDE), Action::Replace, "create start");
}
