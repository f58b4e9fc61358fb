//! Decides which operations a Python plugin runs. That is part of the revision, so a removal follows the install.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::plan::Plan;
use super::{Error, Result, Runner, renames};
use crate::blueprint::{
    Blueprint, Bridging, DeclaredPlugins, Diagnostic, Implementation, NodeId, Report, Template, official, quoted,
};
use crate::engine::{Context, Mode, OpenDeployment, Session};
use crate::state::{AddedPlugin, DeploymentId, Revision, package_key};
use crate::topology::Topology;
use crate::workflow::converge::Action;
use crate::workflow::{Call, install, uninstall};

/// The modules of a Manager and its agents, which no plugin brings.
const MANAGERS_OWN: [&str; 6] =
    ["cloudify", "cloudify_agent", "cloudify_system_workflows", "cloudify_types", "script_runner", "worker_installer"];

fn implementations(template: &mut Template) -> impl Iterator<Item = &mut Implementation> {
    let of_links = template
        .relationships
        .iter_mut()
        .flat_map(|link| link.source_operations.values_mut().chain(link.target_operations.values_mut()));
    template.operations.values_mut().chain(of_links).map(|operation| &mut operation.implementation)
}

/// What ran an existing instance's tasks, by plugin and task.
type Sides = HashMap<(String, String), Bridging>;

fn sides_of(template: &Template) -> Sides {
    let marked = template.all_operations().filter_map(|(_, operation)| {
        let (why, task) = Bridging::of(operation.implementation.task())?;
        Some(((operation.implementation.bridged_plugin()?.into(), task.into()), why))
    });
    marked.collect()
}

/// Marks the implementations of one blueprint.
struct Marker<'a> {
    deployment: &'a OpenDeployment,
    declared: DeclaredPlugins,
    /// The plugins that have been looked for.
    wanted: HashSet<String>,
}

impl Marker<'_> {
    /// Whether there is code for the plugin. One that says nothing of its own may be in any of the others.
    fn find_code(&mut self, name: &str) -> Result<bool> {
        let Some(plugin) = self.declared.get_mut(name) else { return Ok(false) };
        if self.wanted.insert(name.into())
            && let Some(package) = &plugin.package
        {
            plugin.added = self.deployment.added_plugin(package, &plugin.versions)?.map(|added| added.version);
        }
        if plugin.package.is_some() || plugin.source.is_some() {
            return Ok(plugin.has_code());
        }
        let others = self.declared.iter().filter(|(_, other)| other.package.is_some() || other.source.is_some());
        let others: Vec<_> = others.map(|(name, _)| name.clone()).collect();
        others.iter().try_fold(false, |found, other| Ok(self.find_code(other)? || found))
    }

    /// Tells whether it is marked now.
    fn mark(&mut self, implementation: &mut Implementation, why: Bridging) -> Result<bool> {
        let Implementation::Plugin { plugin, task } = implementation else { return Ok(false) };
        let is_marked =
            !MANAGERS_OWN.contains(&task.split('.').next().unwrap_or_default()) && self.find_code(plugin)?;
        if is_marked {
            task.insert_str(0, why.mark());
        }
        Ok(is_marked)
    }

    fn is_named(&self, plugin: &str, names: &[String]) -> bool {
        let package = self.declared.get(plugin).and_then(|declared| declared.package.as_deref()).map(package_key);
        let is_package = |name: &str| package == Some(package_key(name));
        names.iter().any(|name| name == plugin || is_package(name) || is_package(&format!("cloudify-{name}-plugin")))
    }
}

impl Runner {
    /// Gives the plugins that have code each operation that no back end runs, and those that `--bridge` asks for.
    pub(super) fn assign_to_plugins(&self, deployment: &OpenDeployment, topology: &mut Topology) -> Result<()> {
        let (backends, chosen) = (&self.environment.backends, &self.environment.remote.bridged);
        let mut marker = Marker { deployment, declared: topology.blueprint.declared_plugins(), wanted: HashSet::new() };
        let unknown = chosen
            .iter()
            .find(|name| !marker.declared.keys().any(|own| marker.is_named(own, std::slice::from_ref(name))));
        if let Some(name) = unknown.filter(|_| self.lineage.is_empty()) {
            return Err(Error::refused(format!("`--bridge` names `{name}`, but the blueprint has no such plugin")));
        }
        let has_bridged = |snapshot: &crate::workflow::DeploymentSnapshot| {
            snapshot.revisions.values().any(|revision| !revision.topology.blueprint.declared_plugins().is_empty())
        };
        let is_plain = chosen.is_empty() && !deployment.with_snapshot(has_bridged);
        let existing = if is_plain { HashMap::new() } else { self.existing_sides(deployment, topology) };

        for (node, template) in &mut topology.blueprint.nodes {
            for implementation in implementations(template) {
                let Implementation::Plugin { plugin, task } = &*implementation else { continue };
                let before = existing.get(node);
                let is_chosen = match before {
                    Some(sides) => sides.iter().any(|((own, _), why)| own == plugin && *why == Bridging::Chosen),
                    None => !chosen.is_empty() && marker.is_named(plugin, chosen),
                };
                let kept = before.and_then(|sides| sides.get(&(plugin.clone(), task.clone())).copied());
                let why = match (kept, is_chosen) {
                    (Some(why), _) => why,
                    (None, true) => Bridging::Chosen,
                    (None, false) if backends.operation(implementation).is_none() => Bridging::Needed,
                    (None, false) => continue,
                };
                let plugin = plugin.clone();
                // ctl's own back end must not take over what it did not make.
                if !marker.mark(implementation, why)?
                    && (why == Bridging::Chosen || kept.is_some())
                    && !marker.find_code(&plugin)?
                {
                    let advice = how_to_add(&marker.declared, &plugin).unwrap_or_else(|| "give it a `source`".into());
                    return Err(Error::refused(format!(
                        "`{node}` is run by the plugin `{plugin}`, which is missing; {advice}"
                    )));
                }
            }
        }
        for workflow in topology.blueprint.workflows.values_mut() {
            let Implementation::Plugin { plugin, task } = &workflow.implementation else { continue };
            let is_chosen = marker.is_named(plugin, chosen);
            if is_chosen || backends.workflow(task).is_none() {
                marker
                    .mark(&mut workflow.implementation, if is_chosen { Bridging::Chosen } else { Bridging::Needed })?;
            }
        }
        marker.declared.retain(|name, _| marker.wanted.contains(name));
        topology.blueprint.set_declared_plugins(&marker.declared);
        Ok(())
    }

    /// For each node that has an instance which stays, under the name that `topology` gives it.
    fn existing_sides(&self, deployment: &OpenDeployment, topology: &Topology) -> HashMap<NodeId, Sides> {
        let (renames, replaced) = (renames::find(deployment, topology), &self.environment.settings.replace);
        let mut found = HashMap::new();
        deployment.with_snapshot(|snapshot| {
            for record in snapshot.records.values().filter(|record| record.state.exists()) {
                let node = renames.get(&record.instance.node).unwrap_or(&record.instance.node);
                if !replaced.contains(node) {
                    found.entry(node.clone()).or_insert_with(|| sides_of(snapshot.definition(record).template()));
                }
            }
        });
        found
    }

    /// Every added plugin, with the deployments that have a node which it runs.
    pub(crate) fn plugins_in_use(&self) -> Result<Vec<(AddedPlugin, BTreeSet<DeploymentId>)>> {
        let store = &self.environment.store;
        let mut plugins: Vec<_> = store.plugins()?.into_iter().map(|plugin| (plugin, BTreeSet::new())).collect();
        for summary in if plugins.is_empty() { Vec::new() } else { store.summaries()? } {
            let Some(deployment) = self.find(&summary.id)? else { continue };
            let used: Vec<_> = deployment.with_snapshot(|snapshot| {
                snapshot.revisions.values().flat_map(|revision| added_in_use(&revision.topology.blueprint)).collect()
            });
            for (plugin, users) in &mut plugins {
                users.extend(
                    used.contains(&(package_key(&plugin.name), plugin.version.clone())).then(|| summary.id.clone()),
                );
            }
        }
        Ok(plugins)
    }
}

/// Their names and versions.
fn added_in_use(blueprint: &Blueprint) -> Vec<(String, String)> {
    let declared = blueprint.declared_plugins();
    let operations = blueprint.nodes.values().flat_map(Template::all_operations);
    let used: HashSet<_> = operations.filter_map(|(_, operation)| operation.implementation.bridged_plugin()).collect();
    let may_be_any = used.iter().any(|name| declared.get(*name).is_some_and(|plugin| !plugin.has_code()));
    let used = declared.iter().filter(|(name, _)| may_be_any || used.contains(name.as_str()));
    used.filter_map(|(_, plugin)| Some((package_key(plugin.package.as_ref()?), plugin.added.clone()?))).collect()
}

fn how_to_add(declared: &DeclaredPlugins, name: &str) -> Option<String> {
    let plugin = declared.get(name)?;
    Some(official::how_to_add(plugin.package.as_ref()?, &plugin.versions))
}

/// How the refusal of an implementation ends, where a plugin could run it.
pub(super) fn advice(blueprint: &Blueprint, implementation: &Implementation) -> String {
    let Implementation::Plugin { plugin, .. } = implementation else { return String::new() };
    how_to_add(&blueprint.declared_plugins(), plugin)
        .map(|line| format!("; {line}, and then install"))
        .unwrap_or_default()
}

/// The plugin that runs a step, for people.
pub(super) fn plugin_of(call: &Call) -> Option<String> {
    let name = call.operation.implementation.bridged_plugin()?;
    Some(call.definition.revision.topology.blueprint.declared_plugins().get(name)?.describe(name))
}

/// A plugin's code is not compared, so an edit would otherwise pass in silence.
pub(super) fn mention_edits(earlier: &Revision, newest: &Revision, report: &mut Report) {
    let files = |revision: &Revision, folder: &str| {
        let inside = revision.files.iter().filter(|(path, _)| std::path::Path::new(path).starts_with(folder));
        inside
            .filter(|(path, _)| !path.ends_with(".pyc"))
            .map(|(path, file)| (path.clone(), file.digest.clone()))
            .collect::<Vec<_>>()
    };
    let declared = newest.topology.blueprint.declared_plugins();
    let mut edited: BTreeSet<_> = declared.iter().filter_map(|(name, plugin)| plugin.folder(name)).collect();
    edited.retain(|folder| !files(earlier, folder).is_empty() && files(earlier, folder) != files(newest, folder));
    if !edited.is_empty() {
        let warning = Diagnostic::warning(format!("the code in {} has changed", quoted(edited)));
        report.add(warning.help("operations use it from this install on; `--replace NODE` runs a node's again"));
    }
}

/// Builds what the plan's steps need before the first of them runs. A plan alone never does, since that runs code.
pub(super) async fn prepare(session: &Session, plan: &Plan) -> Result<()> {
    let deployment = &session.deployment;
    let mut seen = HashSet::new();
    for (id, entry) in plan.entries.iter().filter(|(_, entry)| entry.action != Action::Keep) {
        if !seen.insert(&entry.node) {
            continue;
        }
        let is_bridged = |template: &Template| {
            template.all_operations().any(|(_, one)| one.implementation.bridged_plugin().is_some())
        };
        let coming = deployment.wanted(id).filter(|spec| is_bridged(spec.template()));
        let going = deployment
            .definition(id)
            .filter(|spec| matches!(entry.action, Action::Delete | Action::Replace) && is_bridged(spec.template()));
        let calls: Vec<_> =
            coming.iter().flat_map(install::calls).chain(going.iter().flat_map(uninstall::calls)).collect();
        for call in calls {
            let resolved = session.environment.backends.operation(&call.operation.implementation);
            let Some((resolved, context)) = resolved.zip(Context::new(session, &call, Mode::Check).ok()) else {
                continue;
            };
            resolved.handler.prepare(&context).await.map_err(|error| match error.is_interrupted() {
                true => Error::Interrupted,
                false => Error::refused(format!("`{}`: {error}", entry.node)),
            })?;
        }
    }
    Ok(())
}
