//! Finds the parameters in which a resource is not as wanted, and changes them.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::context::AwsContext;
use super::kinds::{self, Kind};
use super::resource::Wanted;
use super::state::ResourceState;
use super::updates::Update;
use super::values::satisfies;
use super::{groups, machine, tags};
use crate::client::aws::Service;
use crate::engine::FieldDiff;
use crate::sdk::changes::{Cause, Difference, Effect, Sides, as_asked, not_in_place, with_additions};
use crate::sdk::json::{fields, get, is_blank, items, text};
use crate::sdk::{Error, Result};
use crate::topology::Values;

/// Stands for the tags among the parameters, which never have them.
const TAGS: &str = "tags";
/// The parameters of a VM that only DescribeInstanceAttribute gives, with their names there.
const ATTRIBUTES: [(&str, &str); 4] = [
    ("DisableApiStop", "disableApiStop"),
    ("DisableApiTermination", "disableApiTermination"),
    ("InstanceInitiatedShutdownBehavior", "instanceInitiatedShutdownBehavior"),
    ("UserData", "userData"),
];

/// One parameter that is not as wanted.
struct ParameterChange {
    name: String,
    difference: Difference,
    wanted: Value,
    effect: Effect,
    /// What each of its requests takes.
    requests: Vec<Value>,
}

/// How a resource differs from what is wanted.
pub struct Changes(Vec<ParameterChange>);

fn update_of(kind: &Kind, name: &str) -> Option<&'static Update> {
    kind.updates.iter().find(|update| update.parameter == name)
}

fn with_tags(parameters: &Values, tags: &tags::Tags) -> Values {
    parameters.clone().into_iter().chain([(TAGS.into(), json!(tags))]).collect()
}

/// What a resource's description says of the parameters that can change, and of its tags.
fn described(kind: &Kind, resource: &Value) -> Values {
    let value_of = |update: &Update| match &resource[update.described_as.unwrap_or(update.parameter)] {
        // EKS leaves out labels and taints when there are none.
        Value::Null if ["labels", "taints"].contains(&update.parameter) => Some(Value::Null),
        Value::Null => None,
        groups if update.action.starts_with("Modify") && groups.is_array() => {
            Some(items(groups).iter().map(|group| group["GroupId"].clone()).collect())
        }
        value => Some(value.clone()),
    };
    let parameters = kind.updates.iter().filter_map(|update| Some((update.parameter.into(), value_of(update)?)));
    if resource.is_null() { Values::new() } else { with_tags(&parameters.collect(), &tags::of_resource(resource)) }
}

/// As `described`, with what takes a request of its own, for those of `parameters` that are set.
pub async fn observe(aws: &AwsContext, kind: &Kind, resource: &Value, parameters: &Values) -> Result<Values> {
    let mut actual = described(kind, resource);
    for (name, attribute) in ATTRIBUTES {
        if *kind != kinds::INSTANCE || !parameters.contains_key(name) {
            continue;
        }
        let asked = json!({"InstanceId": resource["InstanceId"], "Attribute": attribute});
        let reply =
            match aws.cloud().await?.client.call(&Service::Ec2.request("DescribeInstanceAttribute", asked)).await {
                Ok(reply) => reply,
                Err(error) if error.is_throttled() => return Err(error.into()),
                // The plugin never needed this permission, and the record can stand in.
                Err(_) => continue,
            };
        let value = match &reply[name]["Value"] {
            Value::String(data) if name == "UserData" => {
                STANDARD.decode(data).ok().and_then(|bytes| String::from_utf8(bytes).ok()).into()
            }
            value => value.clone(),
        };
        actual.extend((!value.is_null()).then(|| (name.into(), value)));
    }
    Ok(actual)
}

/// As `observe`, and takes into `state` what an update that did not end has added to the resource.
pub async fn catch_up(
    aws: &AwsContext,
    state: &mut ResourceState,
    wanted: &Wanted,
    resource: &Value,
) -> Result<Values> {
    if state.sending.is_empty() {
        return observe(aws, wanted.kind, resource, &wanted.parameters).await;
    }
    let of_interest = wanted.parameters.clone().into_iter().chain(state.sending.clone()).collect();
    let actual = observe(aws, wanted.kind, resource, &of_interest).await?;
    let [sent, sending, shown] =
        [with_tags(&state.parameters, &state.tags), state.sending.clone(), actual.clone()].map(Value::Object);
    state.parameters = fields(&with_additions(&sent, &sending, &shown, satisfies));
    state.tags = tags::read(&state.parameters.shift_remove(TAGS).unwrap_or_default());
    Ok(actual)
}

/// Each parameter of `state` that is something else in `actual`, with that value.
pub fn deviations(state: &ResourceState, actual: &Values) -> Values {
    let sent = with_tags(&state.parameters, &state.tags);
    let seen = |(name, actual): (&String, &Value)| {
        let seen = as_asked(actual, get(&sent, name), satisfies);
        (seen != *get(&sent, name)).then(|| (name.clone(), seen))
    };
    actual.iter().filter_map(seen).collect()
}

/// For a record from before `accepted`. Most nodes store the resource as it was when they last ran, and of what they
/// do not store, nothing can be said to have drifted.
fn accepted_before(aws: &AwsContext, kind: &Kind, actual: &Values) -> Values {
    let stored = [aws.stored("resource"), aws.stored("create_response")].into_iter().find(Value::is_object);
    actual.clone().into_iter().chain(described(kind, &stored.unwrap_or_default())).collect()
}

impl Changes {
    /// `actual` is from `observe`, or empty.
    pub fn between(aws: &AwsContext, state: &ResourceState, wanted: &Wanted, actual: &Values) -> Result<Changes> {
        let kind = wanted.kind;
        let (old, new) = (with_tags(&state.parameters, &state.tags), with_tags(&wanted.parameters, &wanted.tags));
        let accepted = state.accepted.clone().unwrap_or_else(|| accepted_before(aws, kind, actual));
        let mut changes = Vec::new();
        for name in old.keys().chain(new.keys().filter(|name| !old.contains_key(*name))) {
            let sides = Sides {
                sent: get(&old, name),
                wanted: get(&new, name),
                actual: actual.get(name),
                accepted: accepted.get(name),
            };
            let Some(difference) = sides.compare(satisfies) else { continue };
            let (update, is_drift) = (update_of(kind, name), difference.cause == Cause::Drift);
            // Each holder tags a resource with its own name.
            let is_contested = name == TAGS && is_drift && aws.claims().other_owner(&state.identity)?.is_some();
            let may_move = update.is_some_and(|update| (update.may_move)(sides.sent, get(actual, name)));
            if difference.cause == Cause::Order && update.is_some()
                || is_contested
                || is_drift && may_move && !state.is_adopted
            {
                continue;
            }
            let requests = update.and_then(|update| (update.send)(name, &difference.from, sides.wanted));
            let effect = match (update, &requests) {
                _ if name == TAGS => Effect::InPlace,
                (Some(update), Some(requests)) if update.needs_stop && !requests.is_empty() => Effect::Stop,
                (Some(_), Some(_)) => Effect::InPlace,
                (None, _) if kind.holds_data && !kind.fixed.contains(&name.as_str()) => Effect::Unknown,
                _ => Effect::Replace,
            };
            if !is_drift || effect <= Effect::Stop {
                let (wanted, requests) = (sides.wanted.clone(), requests.unwrap_or_default());
                changes.push(ParameterChange { name: name.clone(), difference, wanted, effect, requests });
            }
        }
        Ok(Changes(changes))
    }

    /// That of the change which takes most.
    pub fn effect(&self) -> Option<Effect> {
        self.0.iter().map(|change| change.effect).max()
    }

    pub fn shown(&self) -> Vec<FieldDiff> {
        self.0.iter().flat_map(|change| change.difference.shown(&change.name, &change.wanted, change.effect)).collect()
    }

    /// The error for the changes that no update can make.
    pub fn require_in_place(&self, aws: &AwsContext, what: &str) -> Result<()> {
        let Some(effect) = self.effect().filter(|effect| *effect > Effect::Stop) else { return Ok(()) };
        let fixed = self.0.iter().filter(|change| change.effect == effect);
        let names: Vec<_> = fixed.map(|change| change.name.as_str()).collect();
        Err(not_in_place(&names, effect, what, aws.this().node()))
    }

    /// The new value of each parameter that changes.
    pub fn wanted(&self) -> Values {
        self.0.iter().map(|change| (change.name.clone(), change.wanted.clone())).collect()
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|change| change.name == name)
    }

    /// Brings a resource that is ready up to date. A VM runs again afterwards, even if AWS refuses a change.
    pub async fn apply(
        &self,
        aws: &AwsContext,
        state: &ResourceState,
        wanted: &Wanted,
        resource: &Value,
    ) -> Result<()> {
        let kind = wanted.kind;
        self.require_in_place(aws, &state.name(kind))?;
        self.send(aws, wanted, resource, Effect::InPlace).await?;
        if self.effect() == Some(Effect::Stop) {
            machine::while_stopped(aws, resource, self.send(aws, wanted, resource, Effect::Stop)).await?;
        }
        if self.has(TAGS) {
            tags::update(aws.cloud().await?, kind, resource, &state.tags, &wanted.tags).await?;
        }
        Ok(())
    }

    async fn send(&self, aws: &AwsContext, wanted: &Wanted, resource: &Value, effect: Effect) -> Result<()> {
        let (kind, cloud) = (wanted.kind, aws.cloud().await?);
        // A volume takes one modification in hours, so these actions get all their parameters at once.
        let takes_many = ["ModifyVolume", "UpdateRole", "UpdateNodegroupConfig", "UpdateNodegroupVersion"];
        let mut requests = IndexMap::<_, Values>::new();
        for update in kind.updates {
            let own = self.0.iter().filter(|change| change.name == update.parameter && change.effect == effect);
            for parameters in own.flat_map(|change| &change.requests) {
                let apart = if takes_many.contains(&update.action) { 0 } else { requests.len() };
                requests.entry((update.action, apart)).or_default().extend(fields(parameters));
            }
        }
        for ((action, _), mut parameters) in requests {
            if let Some(groups) = parameters.get_mut("Groups").filter(|groups| is_blank(groups)) {
                *groups = json!([groups::default_of(cloud, resource).await?["GroupId"]]);
            }
            let mut request =
                kind.request(action, kind.id, &kind.id_in(resource).unwrap_or_default(), &wanted.parameters);
            request.parameters.extend(parameters);
            match cloud.change(&request, &[]).await {
                Err(error) if kind.service == Service::Eks && is_needless(&error.to_string()) => {}
                reply => await_eks_update(aws, kind, &request.parameters, reply?).await?,
            }
        }
        Ok(())
    }
}

/// EKS refuses an update to what a cluster has already.
fn is_needless(refusal: &str) -> bool {
    ["already at the desired configuration", "No changes needed"].iter().any(|words| refusal.contains(words))
}

/// A failed update leaves its cluster or node group active, so only the update itself tells.
async fn await_eks_update(aws: &AwsContext, kind: &Kind, subject: &Values, mut reply: Value) -> Result<()> {
    let names = if *kind == kinds::CLUSTER {
        json!({"name": get(subject, "name")})
    } else {
        json!({"name": get(subject, "clusterName"), "nodegroupName": get(subject, "nodegroupName")})
    };
    let mut request = Service::Eks.request("DescribeUpdate", names);
    request.parameters.insert("updateId".into(), reply["update"]["id"].clone());
    let mut poll = aws.poll();
    loop {
        match reply["update"]["status"].as_str() {
            Some("InProgress") => poll.wait(format!("the {} is being updated", kind.noun)).await?,
            Some(status @ ("Failed" | "Cancelled")) => {
                let reason = text(&reply["update"]["errors"][0]["errorMessage"]).unwrap_or_else(|| status.into());
                return Err(Error::fatal(format!("the update of the {} failed", kind.noun)).because(reason));
            }
            _ => return Ok(()),
        }
        reply = aws.cloud().await?.read(&request).await?;
    }
}
