//! The commands that change a release, in the words of whichever Helm is installed.

use std::path::PathBuf;

use serde_json::json;

use super::drift::Drift;
use super::restart::Past;
use super::state::{Place, ReleaseState};
use super::status::{Phase, Status};
use super::watch::Watch;
use super::{Config, Release};
use crate::backend::helm::chart::{Chart, Index, Pin};
use crate::backend::helm::flags::{self, Flags};
use crate::backend::helm::program::{self, Command, Program, Version, is_fatal};
use crate::backend::helm::repository::Repository;
use crate::backend::helm::values::Values;
use crate::backend::helm::{images, registry, user};
use crate::client::kubernetes::AddressWait;
use crate::client::kubernetes::images::{BuiltImage, built_images};
use crate::engine::{Failure, Level};
use crate::sdk::{Error, Result};
use crate::state::Digest;

const CHART_CHOICE: &str = "chart";

/// The flags that Helm 4 renamed.
const RENAMED: [(&str, &str); 2] = [("atomic", "rollback-on-failure"), ("force", "force-replace")];
const REUSING: [&str; 2] = ["reuse-values", "reset-then-reuse-values"];
/// `replace` is for `helm install`, and `upgrade --install` needs none.
const SET_BY_CTL: flags::Names = &["output", "install", "replace"];
/// These say how to wait, and leave no mark on the release.
const WAITING: flags::Names = &["timeout", "wait", "wait-for-jobs", "atomic", "rollback-on-failure"];

/// What a release is to be.
pub struct Wanted {
    chart: Chart,
    values: Values,
    images: Vec<BuiltImage>,
    pub flags: Flags,
    pub digest: Digest,
    /// The same, as an earlier ctl recorded it.
    former_digest: Digest,
    /// The chart as the blueprint names it.
    reference: String,
    /// Once it has been fetched.
    path: Option<PathBuf>,
    pub pin: Option<Pin>,
    /// For the registries of its dependencies, once it has been fetched.
    logins: Flags,
}

impl Wanted {
    /// Reads every local file, and pulls nothing.
    pub async fn read(release: &Release, config: &Config) -> Result<Wanted> {
        let chart = Chart::find(&release.helm, &config.chart, &config.flags).await?;
        let values = Values::read(release.context(), config).await?;
        let images = built_images(release.context());
        if !images.is_empty() && config.flags.get("post-renderer").is_some() {
            return Err(Error::fatal("a release that depends on an Image cannot have a `post-renderer` of its own")
                .because("that is how ctl puts the image in"));
        }
        let flags = config.flags.clone().without(&flags::FETCH);
        let mut flags = flags.without(&[flags::GLOBAL, flags::CLUSTER, flags::VALUES, flags::PULL, SET_BY_CTL]);
        flags = flags.without(&[&["keep-history", "cascade"]]);
        let marks = flags.clone().without(&[WAITING]);
        let [digest, former_digest] =
            [chart.digest(), chart.digest_of_bytes()]
                .map(|chart| {
                    if images.is_empty() {
                        json!([chart, values, marks])
                    } else {
                        json!([chart, values, marks, images])
                    }
                })
                .map(|parts| Digest::of(parts.to_string().as_bytes()));
        if matches!(chart, Chart::Archive { .. }) {
            flags = flags.then(config.flags.only(&[flags::PROVENANCE]));
        }
        Ok(Wanted {
            chart,
            values,
            images,
            flags,
            digest,
            former_digest,
            reference: config.chart.clone(),
            path: None,
            pin: None,
            logins: Flags::default(),
        })
    }

    /// Whether it is what a release's record says was installed.
    pub fn is(&self, state: &ReleaseState) -> bool {
        state.applied.as_ref().is_some_and(|applied| [&self.digest, &self.former_digest].contains(&applied))
    }

    /// Whether the last install on record was of this. Under `--refresh`, a remote chart is pulled to find out.
    pub async fn is_applied(&mut self, release: &Release, state: &ReleaseState) -> Result<bool> {
        self.pin = self.frozen_pin(release).or(state.pin.clone());
        if release.context().settings().refresh && matches!(self.chart, Chart::Remote(_)) {
            self.pin = None;
            self.fetch(release, Index::Newest).await?;
        }
        self.note_pin(release)?;
        Ok(self.is(state) && self.pin == state.pin)
    }

    /// The version that a saved plan saw, or that the run had which is being gone back to.
    fn frozen_pin(&self, release: &Release) -> Option<Pin> {
        release.context().frozen_choice(CHART_CHOICE).filter(|pin: &Pin| pin.source == self.chart.digest())
    }

    fn note_pin(&self, release: &Release) -> Result<()> {
        Ok(self.pin.iter().try_for_each(|pin| release.context().note_choice(CHART_CHOICE, pin))?)
    }

    pub async fn fetch(&mut self, release: &Release, index: Index) -> Result<PathBuf> {
        if let Some(path) = &self.path {
            return Ok(path.clone());
        }
        let known = self.frozen_pin(release).or(self.pin.clone());
        let (path, pin) = self.chart.fetch(&release.helm, release.folder.path(), known.as_ref(), index).await?;
        self.pin = pin;
        self.note_pin(release)?;
        if self.flags.is_on("dependency-update") {
            self.reach_dependencies(&release.helm).await?;
        }
        Ok(self.path.insert(path).clone())
    }

    /// Gives helm the repositories and logins that the chart's dependencies may need.
    async fn reach_dependencies(&mut self, helm: &Program) -> Result<()> {
        let (named, mut repositories) = (self.chart.repositories(), Repository::all(helm));
        let is_named = |one: &Repository| {
            let spellings =
                [format!("@{}", one.name), format!("alias:{}", one.name), one.url.trim_end_matches('/').into()];
            named.iter().any(|name| spellings.iter().any(|spelling| spelling == name.trim_end_matches('/')))
        };
        for theirs in user::repositories().into_iter().filter(is_named) {
            if repositories.iter().all(|own| own.name != theirs.name) {
                repositories.push(theirs);
            }
        }
        for repository in repositories {
            repository.restore(helm).await?;
        }
        let mut logins = Vec::new();
        for registry in named.iter().filter(|name| name.starts_with("oci://")) {
            logins.push(registry::restore(helm, registry).await?);
        }
        // One command has one file of logins, and the blueprint's come first.
        if logins.iter().all(|flags| flags.iter().next().is_some()) {
            self.logins = logins.pop().unwrap_or_default();
        }
        Ok(())
    }
}

impl Release {
    async fn upgrade_command(
        &self,
        wanted: &mut Wanted,
        mut flags: Flags,
        before: Option<&Status>,
    ) -> Result<Command<'_>> {
        let is_four = self.helm.version().await? >= Version(4, 0);
        for (old, new) in RENAMED {
            flags = if is_four { flags.renamed(old, new) } else { flags.renamed(new, old) };
        }
        if !is_four {
            flags = flags.without(&[&["force-conflicts", "server-side"]]);
        } else if flags.is_on("force-replace") {
            flags = flags.or("server-side", false);
        } else if flags.get("server-side") != Some("false") && before.is_none_or(Status::is_server_side) {
            // Helm 3 overwrites what others have edited, and the blueprint is the truth.
            flags = flags.or("force-conflicts", "");
        }
        if !REUSING.iter().any(|name| flags.is_on(name)) {
            flags = flags.or("reset-values", "");
        }
        let chart = wanted.fetch(self, Index::Newest).await?;
        if self.flags.get("registry-config").is_none() {
            flags = flags.then(wanted.logins.clone());
        }
        let command = self.command("upgrade").arg(&chart).arg("--install").flags(&flags);
        let command = images::put_into(command, &self.helm, &wanted.images, self.folder.path()).await?;
        wanted.values.hand_to(wanted.chart.name_in(command, &chart, &wanted.reference), self.folder.path())
    }

    /// The revision that an upgrade would make.
    pub(super) async fn render(&self, wanted: &mut Wanted, before: Option<&Status>) -> Result<Status> {
        // With the server's help, templates that look objects up render as they really would.
        let how = if self.helm.version().await? >= Version(3, 13) { "server" } else { "" };
        let flags = wanted.flags.clone().without(&[WAITING]).or("dry-run", how);
        Status::read(self.upgrade_command(wanted, flags, before).await?.json().await?)
    }

    /// Installs or upgrades, and waits. On success `state` has how the release was left, and is the caller's to store.
    pub(super) async fn apply(
        &self,
        wanted: &mut Wanted,
        state: &mut ReleaseState,
        before: Option<&Status>,
        drift: &Drift,
    ) -> Result<()> {
        let context = self.context();
        let mut flags = wanted.flags.clone().or("timeout", format!("{}s", self.helm.limit.as_secs()));
        // Helm 3 cannot wait for pods without waiting for addresses too.
        let waits_here = self.address_wait == AddressWait::Skip && flags.get("wait") != Some("false");
        if waits_here {
            flags = flags.without(&[&["wait", "atomic", "rollback-on-failure"]]);
        } else {
            // Helm 4's own way does not wait for addresses, which blueprints go on to read.
            flags = flags.or("wait", if self.helm.version().await? >= Version(4, 0) { "legacy" } else { "" });
        }
        let command = self.upgrade_command(wanted, flags, before).await?.arg("--output=json");
        let watch = Watch::new(self, before).await?;
        self.track(state, before).await?;
        let marked = self.cluster.mark_readers(context, &state.addresses).await?;
        self.claim_as_busy(state).await?;
        context.progress(format!("{} {}", if before.is_some() { "upgrading" } else { "installing" }, self.place));
        let printed = match command.change(watch.rollout()).await {
            Ok(printed) => printed,
            Err(failure) => {
                match self.status().await {
                    Ok(None) if before.is_none() && state.left.is_none() && state.addresses.is_empty() => {
                        self.claims().release(&self.identity())?
                    }
                    Ok(now) if now.as_ref().is_none_or(|now| !now.phase.is_locked()) => self.claim(state).await?,
                    Err(lost) if matches!(lost.failure, Failure::Transient(_)) => return Err(lost),
                    _ => {}
                }
                return Err(watch.explain(failure));
            }
        };
        self.claim(state).await?;
        self.cluster.confirm_readers(context, marked).await?;
        let status = Status::read(program::parse("upgrade", &printed)?)?;
        self.store_output(&status)?;
        for template in status.unreadable() {
            context.log(
                Level::Warning,
                format!("cannot read what `{template}` renders, so its objects are not watched for drift"),
            );
        }
        if waits_here {
            watch.until_ready(&status).await?;
        }
        let mut objects = self.objects(status.documents()).await?;
        self.restore_custom_objects(&mut objects, drift).await?;
        self.prune(state, Some(&status)).await?;
        state.left = Some(self.left(&status, &objects));
        self.store_status(&status, &objects)
    }

    /// The release's status, once it is free of any lock that an interrupted run left.
    pub(super) async fn unlock(&self, state: &mut ReleaseState, status: Option<Status>) -> Result<Option<Status>> {
        let was_busy = std::mem::take(&mut state.is_busy);
        let Some(locked) = status.as_ref().filter(|status| status.phase.is_locked()) else { return Ok(status) };
        let is_to_remove = matches!(locked.phase, Phase::PendingInstall | Phase::Uninstalling);
        if !was_busy {
            let command = if is_to_remove { "uninstall" } else { "rollback" };
            let Place { name, namespace } = &self.place;
            let message = format!("{} is {}, and not by this deployment's doing", self.place, locked.word());
            let advice = format!("if nobody is working on it, run `helm {command} {name} --namespace {namespace}`");
            return Err(Error::fatal(message).advise(advice));
        }
        let message = format!("repairing {}, which an interrupted run left {}", self.place, locked.word());
        self.context().log(Level::Warning, message);
        if self.has_never_deployed(state, locked).await? {
            self.restart(state, locked).await?;
        } else if is_to_remove {
            self.remove(state, locked, Flags::default()).await?;
        } else {
            self.roll_back(state, locked).await?;
        }
        self.status().await
    }

    /// To the last revision that worked. Even a rollback that fails frees the lock.
    async fn roll_back(&self, state: &mut ReleaseState, status: &Status) -> Result<()> {
        let history: Vec<Past> = self.command("history").json().await?;
        let earlier = history.iter().filter(|past| past.revision < status.revision);
        let best = earlier
            .max_by_key(|past| (past.status == Phase::Deployed, past.status == Phase::Superseded, past.revision));
        let Some(best) = best else { return Ok(()) };
        self.track(state, Some(status)).await?;
        self.claim_as_busy(state).await?;
        let mut flags = Flags::default().or("no-hooks", "");
        if status.is_server_side() && self.helm.version().await? >= Version(4, 0) {
            flags = flags.or("server-side", true).or("force-conflicts", "");
        }
        match self.command("rollback").arg(best.revision.to_string()).flags(&flags).change(std::future::pending()).await
        {
            Ok(_) => {}
            Err(error) if is_fatal(&error) => self.context().log(Level::Warning, error.to_string()),
            Err(error) => return Err(error),
        }
        Ok(())
    }

    pub(super) async fn remove(&self, state: &mut ReleaseState, status: &Status, flags: Flags) -> Result<()> {
        let mut flags = flags.or("timeout", format!("{}s", self.helm.limit.as_secs()));
        if self.helm.version().await? >= Version(3, 7) {
            flags = flags.or("wait", "");
        }
        let watch = Watch::new(self, Some(status)).await?;
        self.track(state, Some(status)).await?;
        self.claim_as_busy(state).await?;
        self.context().progress(format!("uninstalling {}", self.place));
        match self.command("uninstall").flags(&flags).change(watch.removal()).await {
            // Helm lists what the chart asks it to keep.
            Ok(printed) if printed.contains("were kept") => self.context().log(Level::Warning, printed.trim()),
            Ok(_) => {}
            Err(failure) => return Err(watch.explain(failure)),
        }
        Ok(())
    }
}
