//! An instance's account and region, and the requests that wait until AWS is ready for them.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::context::AwsContext;
use super::state::AccountRegion;
use crate::client::aws::{Client, Config, Error as ApiError, Request, Service};
use crate::engine::{Context, Failure, Level, NodeInstance, lock};
use crate::sdk::json::strings;
use crate::sdk::wait::Interval;
use crate::sdk::{Error, Result};

/// How long a new resource may stay unknown to other calls.
pub const PROPAGATION: Duration = Duration::from_secs(60);
/// AWS has nothing to watch, so every wait asks again and again.
pub const POLL_INTERVAL: Interval = Interval::millis(100, 10_000);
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

/// How EKS speaks of a role that is too new for it, or whose policies are.
const OF_NEW_ROLE: [&str; 5] =
    ["assume", "does not exist", "error in role params", "amazon eks managed policies", "policy must include"];

/// One operation's connection to an account and region.
pub struct Cloud {
    pub client: Client,
    /// Where the instance's resources are.
    pub location: AccountRegion,
    /// The region that the blueprint asks for now, if that is another.
    pub new_region: Option<String>,
    context: Context,
}

/// The ids that this run has made, and when.
#[derive(Default)]
struct Fresh(Mutex<HashMap<String, Timestamp>>);

impl Cloud {
    /// Keeps to the region on record, and refuses another account: there, everything would seem to be gone.
    pub async fn of(aws: &AwsContext) -> Result<Cloud> {
        let context = &aws.context;
        let mut in_aws = aws.claims().all()?;
        in_aws.retain(|claimed| claimed.state.location().is_some());
        let Some(recorded) = in_aws.iter().find_map(|claimed| claimed.state.location()) else {
            return Cloud::of_other(aws, aws.this()).await;
        };
        let mut config = Config::read(aws.this())?;
        let new_region = config.region.replace(recorded.region.clone()).filter(|region| *region != recorded.region);
        let cloud = Cloud { new_region, ..Cloud::connect(context, config).await? };
        let (before, now) = (&recorded.account, &cloud.location.account);
        if before == now {
            return Ok(cloud);
        }
        if !context.may_move() {
            let node = aws.this().node();
            return Err(Error::fatal(format!(
                "it was installed in AWS account {before}, but its credentials are now those of account {now}"
            ))
            .advise(format!("restore them, or give `--replace {node}` to leave the old resources behind")));
        }
        if !context.is_preview() {
            for claimed in &in_aws {
                let what = aws.this().resources().get(&claimed.identity).map(|resource| resource.description.clone());
                context.log(Level::Warning, format!("leaving {} in AWS account {before}", what.unwrap_or_default()));
                aws.claims().release(&claimed.identity)?;
            }
        }
        Cloud::of_other(aws, aws.this()).await
    }

    /// Wherever the configuration of `instance` leads.
    pub async fn of_other(aws: &AwsContext, instance: &NodeInstance) -> Result<Cloud> {
        let mut config = Config::read(instance)?;
        config.default_region = aws.is_legacy().then_some("us-east-1");
        Cloud::connect(&aws.context, config).await
    }

    async fn connect(context: &Context, config: Config) -> Result<Cloud> {
        let client = Client::open(context, config).await?;
        let location = AccountRegion { account: client.caller_account().await?.into(), region: client.region().into() };
        let AccountRegion { account, region } = &location;
        context.say_once(Level::Info, format!("in AWS account {account}, region {region}"));
        Ok(Cloud { client, location, new_region: None, context: context.clone() })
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
    pub async fn change(&self, request: &Request, expected: &[&str]) -> Result<Value, ApiError> {
        let mut poll = self.context.poll(POLL_INTERVAL, None);
        let deadline = Duration::from_secs(60 * if request.service == Service::Eks { 20 } else { 5 });
        loop {
            let error = match self.client.call(request).await {
                Err(error) if !expected.contains(&error.code()) => error,
                outcome => return outcome,
            };
            let is_busy = BUSY.contains(&error.code()) && poll.elapsed() < deadline;
            if !is_busy && !self.is_too_early(request, &error) {
                return Err(error);
            }
            poll.wait(error.to_string()).await.map_err(Failure::from)?;
        }
    }

    /// As `change`, for a request that removes something: that it is not there is success.
    pub async fn remove(&self, request: &Request, expected: &[&str]) -> Result<()> {
        match self.change(request, expected).await {
            Err(error) if !error.is_not_found() && !expected.contains(&error.code()) => Err(error.into()),
            _ => Ok(()),
        }
    }

    pub fn note_as_new(&self, ids: &[Option<String>], made_at: Timestamp) {
        lock(&self.context.cache::<Fresh>().0).extend(ids.iter().flatten().map(|id| (id.clone(), made_at)));
    }

    /// Whether the error is about something that this run has just made.
    fn is_too_early(&self, request: &Request, error: &ApiError) -> bool {
        let removes = ["Delete", "Deregister", "Detach", "Disassociate", "Release", "Revoke", "Terminate"];
        let message = error.to_string();
        let is_of_role = OF_NEW_ROLE.iter().any(|words| message.to_lowercase().contains(words));
        let is_unknown = error.is_not_found() || error.code() == "InvalidParameterException" && is_of_role;
        if !is_unknown || removes.iter().any(|verb| request.action.starts_with(verb)) {
            return false;
        }
        let named: Vec<_> = request.parameters.values().flat_map(strings).filter(|text| text.len() > 4).collect();
        let blamed: Vec<_> = named.iter().copied().filter(|text| message.contains(text)).collect();
        let fresh = self.context.cache::<Fresh>();
        let is_fresh = |id: &&str| lock(&fresh.0).get(*id).is_some_and(|made_at| age(*made_at) < PROPAGATION);
        if blamed.is_empty() { named } else { blamed }.iter().any(is_fresh)
    }
}

pub fn age(time: Timestamp) -> Duration {
    Timestamp::now().duration_since(time).unsigned_abs()
}
