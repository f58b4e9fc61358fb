//! The step that runs a playbook, and runs it again in place after a change.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Mutex;

use async_trait::async_trait;
use serde_json::Value;

use super::compare::LastRun;
use super::events::Outcome;
use super::inventory::{self, Inventory};
use super::launch::Launch;
use super::playbook::Playbook;
use super::program::Needs;
use super::settings::{self, Settings};
use super::{facts, program_node};
use crate::engine::{Context, FieldDiff, Handler, Level, Preview, Purpose, Reconciler, lock};
use crate::sdk::source::Location;
use crate::sdk::{Error, Result};
use crate::topology::{InstanceId, has_calls};
use crate::workflow::converge::Change;
use crate::workflow::operation;

const NAMING_THE_PLAYBOOK: [&str; 3] = ["playbook_path", "site_yaml_path", "playbook_source_path"];

/// The instances for which this run has run a playbook.
#[derive(Default)]
struct HaveRun(Mutex<HashSet<InstanceId>>);

pub fn has_run(context: &Context) -> bool {
    lock(&context.cache::<HaveRun>().0).contains(context.this().id())
}

/// All that a run of the playbook is made of.
struct Work {
    settings: Settings,
    playbook: Playbook,
    inventory: Inventory,
    now: LastRun,
}

impl Work {
    async fn of(context: &Context) -> Result<Work> {
        let settings = Settings::of(context)?;
        let (playbook, inventory) =
            (Playbook::read(context, &settings).await?, Inventory::require(context, &settings)?);
        let now = LastRun::now(context, &playbook, &inventory).await?;
        Ok(Work { settings, playbook, inventory, now })
    }

    /// One run for each tag, in the order given.
    async fn run_each(&self, launch: &Launch<'_>, more: &[&str]) -> Result<Vec<Outcome>> {
        let start = self.settings.start_at_task.iter().map(|name| format!("--start-at-task={name}"));
        let common: Vec<_> = start.chain(more.iter().map(|word| word.to_string())).collect();
        let mut runs: Vec<_> =
            self.settings.tags.iter().map(|tag| [common.clone(), vec![format!("--tags={tag}")]].concat()).collect();
        if runs.is_empty() {
            runs.push(common);
        }
        let mut outcomes = Vec::new();
        for arguments in runs {
            outcomes.push(launch.run_to_end(&launch.playbook, &arguments).await?);
        }
        Ok(outcomes)
    }

    /// What Ansible says that it would change. That contacts the hosts, and runs each task with `check_mode: false`.
    async fn check(&self, context: &Context) -> Result<Vec<FieldDiff>> {
        let program = Needs::require(context)?.provide(context).await?;
        let launch = Launch::prepare(context, &self.settings, &program, &self.playbook, &self.inventory).await?;
        let outcomes = self.run_each(&launch, &["--check", "--diff"]).await;
        launch.close().await;
        Ok(outcomes?.into_iter().flat_map(|outcome| outcome.diffs).collect())
    }
}

/// Before the run: the settings, if they name the playbook without the help of a function.
fn known_playbook(context: &Context) -> Result<Option<Settings>> {
    let values = settings::values(context)?;
    let is_later = NAMING_THE_PLAYBOOK.iter().any(|name| values.get(*name).is_some_and(has_calls));
    Settings::known(context).map(|settings| (!is_later).then_some(settings))
}

pub struct Run;

#[async_trait]
impl Handler for Run {
    async fn run(&self, context: &Context) -> Result<Value> {
        let work = Work::of(context).await?;
        // An install repeats all of a node's steps when one has changed.
        if context.purpose == Purpose::Install
            && operation::is_run_by_install(context.operation())
            && work.now.changes(context).is_none()
        {
            return Ok(Value::Null);
        }
        let program = Needs::require(context)?.provide(context).await?;
        program_node::publish(context, &program)?;
        work.inventory.store(context)?;
        work.now.unfinished().save(context)?;
        let launch = Launch::prepare(context, &work.settings, &program, &work.playbook, &work.inventory).await?;
        let outcome = async {
            for outcome in work.run_each(&launch, &[]).await? {
                context.log(Level::Info, format!("{}: {}", work.playbook.path, outcome.summary()));
            }
            lock(&context.cache::<HaveRun>().0).insert(context.this().id().clone());
            if context.operation() == operation::ESTABLISH && work.settings.store_facts != Some(false) {
                facts::gather(&launch).await?;
            }
            work.now.save(context)
        };
        let outcome = outcome.await;
        launch.close().await;
        outcome.map(|()| Value::Null)
    }

    fn validate(&self, context: &Context) -> Result<()> {
        let known = Settings::known(context)?;
        if let Some(text) = known.sources.as_str() {
            inventory::require_file(context, text)?;
        }
        known.additional_playbook_files.iter().try_for_each(|name| context.require_file(name))?;
        match known_playbook(context)?.as_ref().map(|settings| (settings.playbook(), &settings.playbook_source_path)) {
            Some((None, _)) => return Err(Error::fatal("there is no `playbook_path`")),
            Some((Some(path), None)) => context.require_file(path)?,
            _ => {}
        }
        Needs::of(context)?.map_or(Ok(()), |needs| needs.check())
    }

    async fn validate_ahead(&self, context: &Context) -> Result<()> {
        match known_playbook(context).ok().flatten().filter(|settings| settings.playbook_source_path.is_some()) {
            Some(settings) => Playbook::read(context, &settings).await.map(drop),
            None => Ok(()),
        }
    }

    async fn check_files(&self, context: &Context) -> Result<()> {
        let source = known_playbook(context)?.and_then(|settings| settings.playbook_source_path);
        let is_in_blueprint =
            source.is_some_and(|source| !Location::of(&source).is_remote() && !source.starts_with('/'));
        if is_in_blueprint { self.validate_ahead(context).await } else { Ok(()) }
    }

    fn reconciler(&self) -> Option<&dyn Reconciler> {
        Some(self)
    }

    fn link_check(&self) -> Option<&dyn Reconciler> {
        Some(self)
    }

    fn updates_link_in_place(&self) -> bool {
        true
    }

    fn is_script(&self) -> bool {
        true
    }

    async fn adopt(&self, context: &Context, _folder: &Path, has_run: bool) -> Result<()> {
        if has_run { Work::of(context).await?.now.save(context) } else { Ok(()) }
    }
}

#[async_trait]
impl Reconciler for Run {
    async fn diff(&self, context: &Context) -> Result<Option<Preview>> {
        let has_run = context.this().record().applied.steps.contains_key(&context.call().key);
        let checks = context.remote().checks_playbooks;
        if !has_run && !checks {
            let summary = Settings::of(context)?.playbook().map(|path| format!("playbook {path}"));
            return Ok(summary.map(|summary| Preview { summary, ..Preview::default() }));
        }
        let work = Work::of(context).await?;
        let Some(mut diffs) = work.now.changes(context) else { return Ok(None) };
        if checks {
            match work.check(context).await {
                Ok(found) => diffs.extend(found),
                Err(error) if error.is_interrupted() => return Err(error),
                Err(error) => {
                    diffs.push(FieldDiff { path: format!("could not be previewed: {error}"), old: None, new: None })
                }
            }
        }
        Ok(Some(Preview {
            change: Change::InPlace,
            summary: format!("playbook {}", work.playbook.path),
            diffs,
            ..Preview::default()
        }))
    }

    fn takes_long(&self) -> bool {
        true
    }
}
