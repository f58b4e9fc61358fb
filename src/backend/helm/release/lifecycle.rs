//! Installing, upgrading and uninstalling, and whose release it is.

use async_trait::async_trait;
use serde_json::Value;

use super::apply::Wanted;
use super::drift::Drift;
use super::holders::Contents;
use super::state::{Place, ReleaseState};
use super::status::{INSTALL_OUTPUT, Phase, RUNTIME_PROPERTIES, Status};
use super::{Config, Release, Setup, config, preview, survey};
use crate::backend::helm::binary;
use crate::backend::helm::chart::Index;
use crate::backend::helm::flags::{self, Flags};
use crate::client::kubernetes::{Address, Stale};
use crate::engine::{Context, Handler, Holder, Level, Preview, Reconciler, Survey};
use crate::sdk::claims::Owner;
use crate::sdk::{Error, Result};
use crate::state::Claim;
use crate::workflow::operation::RESTART;

/// Installs a release, or brings it up to date.
pub struct Install(pub Setup);

#[async_trait]
impl Handler for Install {
    async fn run(&self, context: &Context) -> Result<Value> {
        install(context, Config::of(context, self.0)?).await?;
        Ok(Value::Null)
    }

    fn validate(&self, context: &Context) -> Result<()> {
        binary::validate(context, self.0.is_chart_node)?;
        config::validate(context, self.0)
    }

    fn reconciler(&self) -> Option<&dyn Reconciler> {
        Some(self)
    }
}

#[async_trait]
impl Reconciler for Install {
    async fn diff(&self, context: &Context) -> Result<Option<Preview>> {
        preview::preview(context, Config::of(context, self.0)?).await.map(Some)
    }

    fn asks_only_for_drift(&self) -> bool {
        true
    }

    fn judges_files(&self) -> bool {
        true
    }

    fn check_task(&self, operation: &str) -> Option<&'static str> {
        let task = if self.0.is_chart_node {
            "cloudify_helm.tasks.restart_chart"
        } else {
            "cloudify_helm.tasks.restart_release"
        };
        (operation == RESTART).then_some(task)
    }

    fn holder(&self) -> Option<&dyn Holder> {
        Some(self)
    }
}

#[async_trait]
impl Holder for Install {
    fn finds_mistakes(&self) -> bool {
        true
    }

    async fn survey(&self, context: &Context) -> Result<Survey> {
        survey::survey(context, &Config::of(context, self.0)?).await
    }
}

/// Does nothing to a release that is as wanted, since each upgrade adds a revision.
async fn install(context: &Context, config: Config) -> Result<()> {
    let cluster = config.connect(context).await?;
    cluster.pin_identity(context)?;
    let place = config.place(&cluster);
    let release = Release::open(context, &config, cluster, place).await?;
    if config.is_external {
        forget(context)?;
        return release.observe(&release.deployed().await?).await;
    }
    let mut wanted = Wanted::read(&release, &config).await?;
    let (_guard, owner) = release.claims().lock(&release.identity()).await?;
    release.claims().join(&release.identity(), &Contents { release: &release, config: &config }).await?;
    let status = release.status().await?;
    let mut state = match (ReleaseState::of(context)?, &status) {
        (Some(state), _) if state.place != release.place => return Err(moved(&state)),
        (Some(state), _) => state,
        (None, Some(status)) => match owner {
            Owner::This(state) | Owner::Predecessor(state) => state,
            Owner::Other(claim) => release.share_with(&claim, &mut wanted, status).await?,
            Owner::Nobody => return Err(exists_already(&release.place)),
        },
        (None, None) => ReleaseState::new(release.place.clone()),
    };
    let was_locked = status.as_ref().is_some_and(|status| status.phase.is_locked());
    let mut status = release.unlock(&mut state, status).await?;
    let is_applied = wanted.is_applied(&release, &state).await?;
    let drift = release.drift(&state, status.as_ref()).await?;
    let is_as_wanted = status.is_some() && is_applied && drift.diffs.is_empty();
    match &status {
        Some(status) if is_as_wanted => release.observe(status).await?,
        _ => {
            if status.as_ref().is_some_and(|status| status.phase != Phase::Deployed) {
                // Helm would wait for pods that only their new configuration can mend.
                release.restart_stale(false).await?;
            }
            wanted.fetch(&release, Index::Newest).await?;
            if was_locked && !context.has_consent() {
                release.refuse_losses(&mut wanted, &state, status.as_ref()).await?;
            }
            if let Some(failed) = &status
                && release.has_never_deployed(&state, failed).await?
            {
                release.restart(&mut state, failed).await?;
                status = None;
            }
            state.applied = None;
            state.pin.clone_from(&wanted.pin);
            release.apply(&mut wanted, &mut state, status.as_ref(), &drift).await?;
            state.applied = Some(wanted.digest);
        }
    }
    release.claim(&state).await?;
    let restarted = release.restart_stale(is_as_wanted).await?;
    let waits: Vec<_> = restarted.iter().map(|address| release.cluster.until_rolled_out(context, address)).collect();
    futures::future::try_join_all(waits).await.map(drop)
}

/// Upgrades a release with the operation's inputs. What it leaves stands until the blueprint changes,
/// or the release drifts.
pub struct Upgrade(pub Setup);

#[async_trait]
impl Handler for Upgrade {
    async fn run(&self, context: &Context) -> Result<Value> {
        let config = Config::of(context, self.0)?.overridden(context.inputs_as()?);
        let release = Release::installed(context, &config).await?;
        let _guard = context.lock(release.identity()).await?;
        if ReleaseState::of(context)?.is_some() {
            release.claims().join(&release.identity(), &Contents { release: &release, config: &config }).await?;
        }
        let recorded = ReleaseState::of(context)?;
        let mut state = recorded.clone().unwrap_or_else(|| ReleaseState::new(release.place.clone()));
        if config.flags.given("namespace").is_some_and(|namespace| namespace != release.place.namespace) {
            return Err(moved(&state));
        }
        let found = release.status().await?;
        // A release of the same name that the node never installed is someone else's.
        let status = if recorded.is_some() || config.is_external { found } else { None };
        let Some(status) = release.unlock(&mut state, status).await? else {
            return Err(Error::fatal(format!("{} is not installed", release.place)).advise("`ctl install` installs it"));
        };
        release.cluster.pin_identity(context)?;
        let mut wanted = Wanted::read(&release, &config).await?;
        wanted.fetch(&release, Index::AsLastRead).await?;
        if wanted.flags.get("rollback-on-failure").is_none() {
            wanted.flags = wanted.flags.or("atomic", "");
        }
        release.apply(&mut wanted, &mut state, Some(&status), &Drift::default()).await?;
        if state.pin.as_ref().map(|pin| &pin.source) == wanted.pin.as_ref().map(|pin| &pin.source) {
            state.pin = wanted.pin;
        }
        state.applied.get_or_insert(wanted.digest);
        release.claim(&state).await?;
        Ok(Value::Null)
    }
}

/// Uninstalls the release, if this instance is its last owner.
pub struct Uninstall(pub Setup);

#[async_trait]
impl Handler for Uninstall {
    async fn run(&self, context: &Context) -> Result<Value> {
        if ReleaseState::of(context)?.is_some() {
            let config = Config::of(context, self.0)?;
            if !config.is_external {
                uninstall(context, &config).await?;
            }
        }
        forget(context)?;
        Ok(Value::Null)
    }
}

async fn uninstall(context: &Context, config: &Config) -> Result<()> {
    let release = Release::installed(context, config).await?;
    release.cluster.pin_identity(context)?;
    // The claim has just been dropped if it was in another cluster.
    let Some(mut state) = ReleaseState::of(context)? else { return Ok(()) };
    let delete = async {
        if let Some(status) = release.status().await? {
            let given = Flags::of_operation(context)?.without(&[&["namespace"], flags::CLUSTER]);
            let flags = config.flags.only(&[flags::UNINSTALL]).then(given);
            release.remove(&mut state, &status, flags).await?;
        }
        release.prune(&mut state, None).await
    };
    release.claims().remove(&release.identity(), delete).await
}

/// Drops the instance's claims and runtime properties, and leaves the release as it is.
fn forget(context: &Context) -> Result<()> {
    let this = context.this();
    for claimed in context.claims::<ReleaseState>().all()? {
        context.claims::<ReleaseState>().release(&claimed.identity)?;
    }
    Ok(this.update_runtime_properties(|stored| stored.retain(|name, _| !RUNTIME_PROPERTIES.contains(&name.as_str())))?)
}

fn moved(state: &ReleaseState) -> Error {
    Error::fatal(format!("it is installed as {}", state.place))
        .advise("only `ctl install` can move it, by replacing it")
}

fn exists_already(place: &Place) -> Error {
    Error::fatal(format!("{place} already exists, and no deployment here made it"))
        .advise("uninstall it, choose another name, or set `use_external_resource: true`")
}

impl Release {
    /// Begins to restart the workloads whose configuration has changed, and gives them. `is_all` if the step has
    /// changed nothing else. Nothing would make a bare pod again, so the run only says that it is stale.
    async fn restart_stale(&self, is_all: bool) -> Result<Vec<Address>> {
        let all = self.stale_workloads().await?;
        Stale::report(&all, self.context(), is_all);
        for stale in &all {
            self.cluster.restart_stale(self.context(), stale).await?;
        }
        Ok(all.into_iter().map(|stale| stale.address).collect())
    }

    pub(super) async fn stale_workloads(&self) -> Result<Vec<Stale>> {
        let mut all = self.cluster.stale_workloads(self.context()).await?;
        all.retain(|stale| stale.address.kind != "Pod");
        Ok(all)
    }

    /// Stores the runtime properties of a release that needs no change.
    async fn observe(&self, status: &Status) -> Result<()> {
        if !self.context().this().record().runtime_properties.contains_key(INSTALL_OUTPUT) {
            self.store_output(status)?;
        }
        self.store_status(status, &self.objects(status.documents()).await?)
    }

    /// Joins the owners of a release that exists, unless that would overwrite what they installed.
    async fn share_with(&self, claim: &Claim, wanted: &mut Wanted, status: &Status) -> Result<ReleaseState> {
        let owner = format!("`{}` of deployment `{}`", claim.instance, claim.deployment);
        if status.phase != Phase::Deployed || self.render(wanted, Some(status)).await?.contents() != status.contents() {
            let message = format!("{} belongs to {owner}, with other contents", self.place);
            return Err(Error::fatal(message).advise("choose another name"));
        }
        self.context().log(Level::Info, format!("sharing {} with {owner}", self.place));
        let left = Some(self.left(status, &self.objects(status.documents()).await?));
        let (applied, pin) = (Some(wanted.digest.clone()), wanted.pin.clone());
        Ok(ReleaseState { applied, pin, left, ..ReleaseState::new(self.place.clone()) })
    }
}
