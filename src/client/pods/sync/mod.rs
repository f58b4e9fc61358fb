//! Copies saved files into the running containers of an image, in place of a build. Each container is compared with
//! what it was last given, so one that is new or restarted catches up by the same rule.

mod copy;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;

use self::copy::{Difference, File, Files};
use super::{News, Observer, Pod, Who};
use crate::client::kubernetes::is_terminating;
use crate::engine::{DevLoop, Failure, ImageKey, Listing, SyncedImage};
use crate::run::folders::{Changes, Folders, may_touch};
use crate::sdk::json::{items_at, text_at};
use crate::sdk::{Error, Result};

/// Before a copy is tried again that failed by no fault of the container's.
const RETRY: Duration = Duration::from_secs(1);

/// One container that runs an image, or should.
struct Container {
    pod: Pod,
    name: String,
    status: Value,
}

impl Container {
    fn id_if_running(&self) -> Option<&str> {
        self.status["containerID"].as_str().filter(|_| self.status["state"]["running"].is_object())
    }

    fn is_down(&self) -> bool {
        self.status["state"]["terminated"].is_object()
            || self.status["state"]["waiting"]["reason"] == "CrashLoopBackOff"
    }

    /// Whether the server still has it running. One that has ended during a copy is no reason to build.
    async fn is_still_running(&self) -> bool {
        // The kubelet takes a moment to notice.
        tokio::time::sleep(2 * RETRY).await;
        let Ok(Some(pod)) = self.pod.site.cluster().await.read(&self.pod.address).await else { return false };
        let is_same = |status: &Value| {
            status["containerID"] == self.status["containerID"] && status["state"]["running"].is_object()
        };
        !is_terminating(&pod) && items_at(&pod, "/status/containerStatuses").iter().any(is_same)
    }
}

/// The sync of one build of one image.
struct Syncing {
    image: Arc<SyncedImage>,
    who: Who,
    /// For each rule, what it holds now.
    listings: Vec<Listing>,
    built: Arc<Files>,
    wanted: Arc<Files>,
    /// By container id. One that is not here has what was built.
    given: HashMap<String, Arc<Files>>,
    /// A save has yet to be answered.
    is_saved: bool,
}

fn files_of(image: &SyncedImage, listings: &[Listing]) -> Arc<Files> {
    let mut all = Files::default();
    for (rule, listing) in image.rules.iter().zip(listings) {
        let there = |path: &Path| -> PathBuf {
            rule.to.iter().chain(path.strip_prefix(&rule.from.root).unwrap_or(Path::new(""))).collect()
        };
        let file = |(source, digest): (&PathBuf, &crate::state::Digest)| {
            (there(source), File { source: source.clone(), digest: digest.clone(), root: rule.to.clone() })
        };
        all.files.extend(listing.files.iter().map(file));
        all.folders.extend(
            listing
                .folders
                .iter()
                .filter(|folder| **folder != rule.from.root)
                .map(|folder| (there(folder), rule.to.clone())),
        );
    }
    all.into()
}

impl Syncing {
    fn new(image: Arc<SyncedImage>, key: &ImageKey) -> Syncing {
        let listings: Vec<_> = image.rules.iter().map(|rule| rule.built.clone()).collect();
        let who = Who { deployment: key.0.clone(), depth: image.depth, source: image.source.clone() };
        let built = files_of(&image, &listings);
        Syncing { image, who, listings, wanted: built.clone(), built, given: HashMap::new(), is_saved: false }
    }

    /// Lists again what `changes` may have touched, or without them all.
    fn look(&mut self, observer: &Observer, folders: &mut Folders, changes: Option<&Changes>) -> Result<()> {
        let mut saved = None;
        for (rule, listing) in self.image.rules.iter().zip(&mut self.listings) {
            if changes.is_none_or(|changes| may_touch(changes, &rule.from)) {
                let now =
                    folders.follow(&rule.from, &listing.folders).map_err(|error| Error::fatal(error.to_string()))?;
                saved = saved.or(listing.first_change(&now).cloned());
                *listing = now;
            }
        }
        if let Some(path) = saved {
            (self.wanted, self.is_saved) = (files_of(&self.image, &self.listings), true);
            (observer.tell)(Some(&self.who), News::Saved(path));
        }
        Ok(())
    }

    fn containers(&self, pods: &[Pod]) -> Vec<Container> {
        let mut containers = Vec::new();
        let is_over =
            |pod: &Value| is_terminating(pod) || matches!(text_at(pod, "/status/phase"), "Succeeded" | "Failed");
        for pod in pods.iter().filter(|pod| !is_over(&pod.object)) {
            for spec in
                items_at(&pod.object, "/spec/containers").iter().filter(|spec| spec["image"] == *self.image.reference)
            {
                let status = items_at(&pod.object, "/status/containerStatuses")
                    .iter()
                    .find(|status| status["name"] == spec["name"]);
                containers.push(Container {
                    pod: pod.clone(),
                    name: text_at(spec, "/name").into(),
                    status: status.cloned().unwrap_or_default(),
                });
            }
        }
        containers
    }

    /// Tells whether a copy is to be tried again. The error is why only a build will do.
    async fn catch_up(&mut self, observer: &Observer, pods: &[Pod], is_in_round: bool) -> Result<bool> {
        let (containers, began) = (self.containers(pods), Instant::now());
        let is_of_save = std::mem::take(&mut self.is_saved);
        if is_of_save && let Some(down) = containers.iter().find(|container| container.is_down()) {
            return Err(Error::fatal(format!("{} is not running", down.pod.address)));
        }
        // A round may be about to start one, which then gets the files.
        if is_of_save && containers.is_empty() && !is_in_round {
            return Err(Error::fatal("no container runs the image"));
        }
        self.given.retain(|id, _| containers.iter().any(|container| container.id_if_running() == Some(id)));
        let mut behind = Vec::new();
        for container in &containers {
            let Some(id) = container.id_if_running() else { continue };
            let has = self.given.get(id).unwrap_or(&self.built).clone();
            if !Arc::ptr_eq(&has, &self.wanted) {
                behind.push((container, id, has));
            }
        }
        let (wanted, image) = (self.wanted.clone(), &self.image);
        let copy = async |container: &Container, has: &Files| {
            let difference = Difference::between(has, &wanted);
            if difference.count() == 0 {
                return Ok(0);
            }
            match difference.apply(&container.pod, &container.name, &image.id).await {
                Err(error) if matches!(error.failure, Failure::Transient(_)) || !container.is_still_running().await => {
                    Err(Error::transient(error.to_string()))
                }
                Err(error) => Err(Error::fatal(format!("cannot copy to {}", container.pod.address)).because(error)),
                Ok(()) => Ok(difference.count()),
            }
        };
        let copies: Vec<_> = behind.iter().map(|(container, _, has)| copy(container, has)).collect();
        let outcomes = futures::future::join_all(copies).await;
        let (mut files, mut reached, mut is_unfinished) = (0, 0, false);
        for ((_, id, has), outcome) in behind.iter().zip(outcomes) {
            match outcome {
                Ok(count) => {
                    self.given.insert((*id).into(), wanted.clone());
                    (files, reached) = (files.max(count), reached + usize::from(count > 0));
                }
                Err(error) if matches!(error.failure, Failure::Transient(_)) => {
                    self.given.insert((*id).into(), has.in_doubt(&wanted).into());
                    is_unfinished = true;
                }
                Err(error) => return Err(error),
            }
        }
        if reached > 0 {
            let seconds = began.elapsed().as_secs_f64();
            (observer.tell)(Some(&self.who), News::Synced { files, containers: reached, seconds, is_of_save });
        }
        Ok(is_unfinished)
    }
}

/// Ends only if files cannot be watched at all.
pub(crate) async fn follow_saves(
    observer: &Observer,
    dev: &DevLoop,
    is_in_round: impl Fn() -> bool,
) -> crate::run::Result<()> {
    let (mut folders, mut changes, mut images) = (Folders::new()?, observer.changes(), dev.synced.subscribe());
    let mut all = HashMap::<ImageKey, Syncing>::new();
    let mut saved = Changes::new();
    loop {
        let current = images.borrow_and_update().clone();
        all.retain(|key, syncing| current.get(key).is_some_and(|image| Arc::ptr_eq(image, &syncing.image)));
        let pods = if current.is_empty() { Vec::new() } else { observer.pods(&observer.members()) };
        let mut is_unfinished = false;
        for (key, image) in current {
            let changes = all.contains_key(&key).then_some(&saved);
            let syncing = all.entry(key.clone()).or_insert_with(|| Syncing::new(image, &key));
            let outcome = async {
                syncing.look(observer, &mut folders, changes)?;
                syncing.catch_up(observer, &pods, is_in_round()).await
            };
            match outcome.await {
                Ok(is_to_retry) => is_unfinished |= is_to_retry,
                // A newer build has taken its place meanwhile.
                Err(_) if !dev.is_syncing(&syncing.image.id) => {}
                Err(error) => {
                    dev.stop_syncing(&key);
                    (observer.tell)(Some(&syncing.who), News::NeedsBuild(error.to_string()));
                }
            }
        }
        if std::mem::take(&mut folders.is_exhausted) {
            (observer.tell)(None, News::warning(Folders::EXHAUSTED));
        }
        saved = tokio::select! {
            saved = folders.next_changes() => saved,
            () = changes.next(), if folders.changes.is_empty() => Changes::new(),
            _ = images.changed() => Changes::new(),
            () = tokio::time::sleep(RETRY), if is_unfinished => Changes::new(),
        };
    }
}
