//! An instance's account and region, and the patience that AWS asks for.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::Value;

use super::held::{Held, Place};
use super::node::Node;
use super::values::strings;
use crate::client::aws::{Client, Config, Error, Request, Service};
use crate::engine::{Context, Failure, Level, NodeInstance, Result, lock};

/// How long a new resource may stay unknown to other calls.
pub const PROPAGATION: Duration = Duration::from_secs(60);
/// Refusals that end by themselves, once something else has settled or gone.
const BUSY: [&str; 10] = [
    "ConcurrentModification",
    "DependencyViolation",
    "Gateway.NotAttached",
    "IncorrectInstanceState",
    "IncorrectState",
    "InvalidGroup.InUse",
    "InvalidIPAddress.InUse",
    "InvalidNetworkInterface.InUse",
    "ResourceInUseException",
    "VolumeInUse",
];

pub struct Cloud {
    pub client: Client,
    /// Where the instance's resources are.
    pub place: Place,
    /// The region that the blueprint asks for now, if that is another.
    pub new_region: Option<String>,
    context: Context,
}

/// The ids that this run has made, and when.
#[derive(Default)]
struct Fresh(Mutex<HashMap<String, Timestamp>>);

impl Cloud {
    /// Keeps to the region on record, and refuses another account: there, everything would seem to be gone.
    pub async fn of(node: &Node) -> Result<Cloud> {
        let context = &node.context;
        let held: Vec<_> = Held::by(node.this()).filter(|(_, held)| held.place().is_some()).collect();
        let Some(recorded) = held.iter().find_map(|(_, held)| held.place()) else {
            return Cloud::of_other(node, node.this()).await;
        };
        let mut config = Config::of(node.this())?;
        let new_region = config.region.replace(recorded.region.clone()).filter(|region| *region != recorded.region);
        let cloud = Cloud { new_region, ..Cloud::connect(context, config).await? };
        let (before, now) = (&recorded.account, &cloud.place.account);
        if before == now {
            return Ok(cloud);
        }
        if !context.may_move() {
            return Err(Failure::Fatal(format!(
                "it was installed in AWS account {before}, but its credentials are now those of account {now}; \
                 restore them, or give `--replace {}` to leave the old resources behind",
                node.this().node()
            )));
        }
        for (identity, _) in held.iter().filter(|_| !context.is_preview()) {
            let what = node.this().resources().get(identity).map(|resource| resource.description.clone());
            context.log(Level::Warning, format!("leaving {} in AWS account {before}", what.unwrap_or_default()));
            context.release(identity)?;
        }
        Cloud::of_other(node, node.this()).await
    }

    /// Wherever the party's configuration leads.
    pub async fn of_other(node: &Node, instance: &NodeInstance) -> Result<Cloud> {
        let mut config = Config::of(instance)?;
        config.default_region = node.is_legacy().then_some("us-east-1");
        Cloud::connect(&node.context, config).await
    }

    async fn connect(context: &Context, config: Config) -> Result<Cloud> {
        let client = Client::new(context, config).await?;
        let place = Place { account: client.account().await?.into(), region: client.region().into() };
        Ok(Cloud { client, place, new_region: None, context: context.clone() })
    }

    /// Null if what it asks about does not exist.
    pub async fn read(&self, request: &Request) -> Result<Value> {
        match self.client.call(request).await {
            Err(error) if error.is_not_found() => Ok(Value::Null),
            reply => Ok(reply?),
        }
    }

    /// Repeats a request, for a bounded time, while AWS is busy with its subject or has yet to hear of it.
    /// An error with one of the codes `expected` is returned at once.
    pub async fn change(&self, request: &Request, expected: &[&str]) -> Result<Value, Error> {
        let pace = Pace::new(&self.context);
        let patience = Duration::from_secs(60 * if request.service == Service::Eks { 20 } else { 5 });
        loop {
            let error = match self.client.call(request).await {
                Err(error) if !expected.contains(&error.code()) => error,
                outcome => return outcome,
            };
            let is_busy = BUSY.contains(&error.code()) && pace.elapsed() < patience;
            if !is_busy && !self.is_too_early(request, &error) {
                return Err(error);
            }
            pace.wait(error.to_string()).await?;
        }
    }

    /// As `change`, for a request that removes something: that it is not there is success.
    pub async fn remove(&self, request: &Request, expected: &[&str]) -> Result<()> {
        match self.change(request, expected).await {
            Err(error) if !error.is_not_found() && !expected.contains(&error.code()) => Err(error.into()),
            _ => Ok(()),
        }
    }

    pub fn note_as_new(&self, ids: &[Option<String>], made: Timestamp) {
        lock(&self.context.cache::<Fresh>().0).extend(ids.iter().flatten().map(|id| (id.clone(), made)));
    }

    /// Whether the error is about something that this run has just made.
    fn is_too_early(&self, request: &Request, error: &Error) -> bool {
        let removes = ["Delete", "Deregister", "Detach", "Disassociate", "Release", "Revoke", "Terminate"];
        let message = error.to_string();
        // EKS says of a new role that it cannot be assumed.
        let is_unknown = error.is_not_found()
            || error.code() == "InvalidParameterException" && message.to_lowercase().contains("assume");
        if !is_unknown || removes.iter().any(|verb| request.action.starts_with(verb)) {
            return false;
        }
        let named: Vec<_> = request.parameters.values().flat_map(strings).filter(|text| text.len() > 4).collect();
        let blamed: Vec<_> = named.iter().copied().filter(|text| message.contains(text)).collect();
        let fresh = self.context.cache::<Fresh>();
        let is_fresh = |id: &&str| lock(&fresh.0).get(*id).is_some_and(|made| age(*made) < PROPAGATION);
        if blamed.is_empty() { named } else { blamed }.iter().any(is_fresh)
    }
}

pub fn age(time: Timestamp) -> Duration {
    Timestamp::now().duration_since(time).unsigned_abs()
}

/// The pauses of a wait, which grow with it. AWS has nothing to watch.
pub struct Pace<'a> {
    context: &'a Context,
    began: Instant,
}

impl<'a> Pace<'a> {
    pub fn new(context: &'a Context) -> Self {
        Pace { context, began: Instant::now() }
    }

    pub fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }

    pub async fn wait(&self, reason: String) -> Result<()> {
        self.context.progress(reason);
        let pause = (self.elapsed() / 4).clamp(Duration::from_millis(100), Duration::from_secs(10));
        let sleep = async {
            tokio::time::sleep(pause).await;
            Ok(())
        };
        self.context.idle(sleep).await
    }
}
