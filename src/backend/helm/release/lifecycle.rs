//! Installing, upgrading and uninstalling, and whose release it is.

use super::apply::Wanted;
use super::drift::Drift;
use super::record::Record;
use super::status::{INSTALL_OUTPUT, Phase, RUNTIME_PROPERTIES, Status};
use super::{Config, Release};
use crate::backend::helm::chart::Index;
use crate::backend::helm::flags::{self, Flags};
use crate::engine::{Context, Failure, Level, Result};

/// Does nothing to a release that is as wanted, since each upgrade adds a revision.
pub async fn install(context: &Context) -> Result<()> {
    let config = Config::of(context)?;
    let cluster = config.connect(context).await?;
    cluster.pin_identity(context)?;
    let place = config.place(&cluster);
    let release = Release::open(context, &config, cluster, place).await?;
    if config.is_external {
        forget(context)?;
        return release.observe(&release.deployed().await?).await;
    }
    let mut wanted = Wanted::read(&release, &config).await?;
    let status = release.status().await?;
    let mut record = match (Record::of(context.this()), &status) {
        (Some(record), _) if record.place != release.place => return Err(moved(&record)),
        (Some(record), _) => record,
        (None, Some(status)) => release.join(&mut wanted, status).await?,
        (None, None) => Record::new(release.place.clone()),
    };
    let was_locked = status.as_ref().is_some_and(|status| status.phase.is_locked());
    let status = release.unlock(&mut record, status).await?;
    let is_applied = wanted.is_applied(&release, &record).await?;
    let drift = release.drift(&record, status.as_ref()).await?;
    match &status {
        Some(status) if is_applied && drift.diffs.is_empty() => release.observe(status).await?,
        _ => {
            wanted.fetch(&release, Index::Newest).await?;
            if let Some(status) = status.as_ref().filter(|_| was_locked && !context.has_consent()) {
                release.refuse_losses(&mut wanted, status).await?;
            }
            (record.applied, record.pin) = (None, wanted.pin.clone());
            release.apply(&mut wanted, &mut record, status.as_ref(), &drift).await?;
            record.applied = Some(wanted.digest);
        }
    }
    release.hold(&record).await
}

/// What it leaves stands until the blueprint changes, or the release drifts.
pub async fn upgrade(context: &Context) -> Result<()> {
    let config = Config::of(context)?.overridden(context.inputs_as()?);
    let release = Release::installed(context, &config).await?;
    let recorded = Record::of(context.this());
    let mut record = recorded.clone().unwrap_or_else(|| Record::new(release.place.clone()));
    if config.flags.given("namespace").is_some_and(|namespace| namespace != release.place.namespace) {
        return Err(moved(&record));
    }
    let status = release.status().await?.filter(|_| recorded.is_some() || config.is_external);
    let Some(status) = release.unlock(&mut record, status).await? else {
        return Err(Failure::Fatal(format!("{} is not installed; `ctl install` installs it", release.place)));
    };
    release.cluster.pin_identity(context)?;
    let mut wanted = Wanted::read(&release, &config).await?;
    wanted.fetch(&release, Index::AsLastRead).await?;
    if wanted.flags.get("rollback-on-failure").is_none() {
        wanted.flags = wanted.flags.or("atomic", "");
    }
    release.apply(&mut wanted, &mut record, Some(&status), &Drift::default()).await?;
    if record.pin.as_ref().map(|pin| &pin.source) == wanted.pin.as_ref().map(|pin| &pin.source) {
        record.pin = wanted.pin;
    }
    record.applied.get_or_insert(wanted.digest);
    release.hold(&record).await
}

pub async fn uninstall(context: &Context) -> Result<()> {
    if Record::of(context.this()).is_none() {
        return forget(context);
    }
    let config = Config::of(context)?;
    if config.is_external {
        return forget(context);
    }
    let release = Release::installed(context, &config).await?;
    release.cluster.pin_identity(context)?;
    if let Some(mut record) = Record::of(context.this())
        && !context.leave_to_others(&release.identity()).await?
    {
        if let Some(status) = release.status().await? {
            let given = Flags::of_operation(context)?.without(&[&["namespace"], flags::CLUSTER]);
            let flags = config.flags.only(&[flags::UNINSTALL]).then(given);
            release.remove(&mut record, &status, flags).await?;
        }
        release.prune(&mut record, None).await?;
    }
    forget(context)
}

fn forget(context: &Context) -> Result<()> {
    let this = context.this();
    this.resources().keys().try_for_each(|identity| context.release(identity))?;
    this.update_runtime_properties(|stored| stored.retain(|name, _| !RUNTIME_PROPERTIES.contains(&name.as_str())))
}

fn moved(record: &Record) -> Failure {
    Failure::Fatal(format!("it is installed as {}; only `ctl install` can move it, by replacing it", record.place))
}

impl Release {
    /// Stores the runtime properties of a release that needs no change.
    async fn observe(&self, status: &Status) -> Result<()> {
        if !self.context().this().record().runtime_properties.contains_key(INSTALL_OUTPUT) {
            self.store_output(status)?;
        }
        self.store_status(status, &self.objects(status.documents()).await?)
    }

    /// The record of the instance that this one succeeds, as when its node is renamed.
    pub(super) fn inherited(&self) -> Result<Option<Record>> {
        let (context, this) = (self.context(), self.context().this());
        let holders = context.other_owners(&self.identity())?;
        let holders = holders.iter().filter(|holder| holder.deployment == *context.deployment_id());
        let mut instances = holders.filter_map(|holder| this.other(&holder.instance));
        Ok(instances
            .find(|instance| instance.definition.revision_id != this.definition.revision_id)
            .as_ref()
            .and_then(Record::of))
    }

    /// Takes hold of a release that exists, unless that would overwrite someone else's.
    async fn join(&self, wanted: &mut Wanted, status: &Status) -> Result<Record> {
        if let Some(record) = self.inherited()? {
            return Ok(record);
        }
        let Some(holder) = self.context().other_owners(&self.identity())?.into_iter().next() else {
            return Err(Failure::Fatal(format!(
                "{} already exists, and no deployment here made it; uninstall it, choose another name, or set \
                 `use_external_resource: true`",
                self.place
            )));
        };
        let owner = format!("`{}` of deployment `{}`", holder.instance, holder.deployment);
        if status.phase != Phase::Deployed || self.render(wanted, status).await?.contents() != status.contents() {
            let why = format!("{} belongs to {owner}, with other contents; choose another name", self.place);
            return Err(Failure::Fatal(why));
        }
        self.context().log(Level::Info, format!("sharing {} with {owner}", self.place));
        let left = Some(self.left(status, &self.objects(status.documents()).await?));
        let (applied, pin) = (Some(wanted.digest.clone()), wanted.pin.clone());
        Ok(Record { applied, pin, left, ..Record::new(self.place.clone()) })
    }
}
