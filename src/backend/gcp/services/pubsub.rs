//! Pub/Sub topics and subscriptions, and the nodes that are single calls on them.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::Method;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::backend::gcp::api::{Api, Request, ResourcePath, absent_if_not_found};
use crate::backend::gcp::context::{GcpContext, store};
use crate::backend::gcp::resource::{ANY, Edit, Kind, Naming, Rest, Update, in_place, listing, replaced};
use crate::backend::gcp::values::{last_segment, pruned, text, texts, with_camel_case_keys};
use crate::engine::{FieldDiff, Preview};
use crate::sdk::json::{items, overlay};
use crate::sdk::{Error, Result};
use crate::workflow::converge::Change;

pub const TOPIC: Kind = Kind {
    label: "topic",
    collection: |gcp| gcp.in_project(Api::PubSub, &["topics"]),
    naming: Naming::OrNodeName,
    publish: |_, path, found| {
        overlay(found, &json!({"name": path.name(), "topic_path": path.to_string()}));
        Ok(())
    },
    protocol: &Rest::Put,
    changes: &[replaced(&["tags"]), in_place(ANY, Update::Requests(|edit| patch(edit, "topic")))],
    ..Kind::PLAIN
};

pub const SUBSCRIPTION: Kind = Kind {
    label: "subscription",
    collection: |gcp| gcp.in_project(Api::PubSub, &["subscriptions"]),
    naming: Naming::OrNodeName,
    complete: |gcp, _, body| {
        let fields = json!({
            "topic": named(gcp, "topic")?.to_string(),
            "ackDeadlineSeconds": gcp.inputs.get("ack_deadline_seconds").filter(|seconds| **seconds != 0),
            "pushConfig": pruned(&with_camel_case_keys(&gcp.mapping("push_config")?)),
        });
        overlay(body, &pruned(&fields));
        Ok(())
    },
    publish: |_, path, found| {
        let own = json!({
            "name": path.name(),
            "name_path": path.to_string(),
            "topic": found["topic"].as_str().map(last_segment),
            "topic_path": found["topic"],
            "push_config": found["pushConfig"],
            "ack_deadline_seconds": found["ackDeadlineSeconds"],
        });
        overlay(found, &own);
        Ok(())
    },
    protocol: &Rest::Put,
    changes: &[
        replaced(&["enableMessageOrdering", "filter", "tags", "topic"]),
        in_place(ANY, Update::Requests(|edit| patch(edit, "subscription"))),
    ],
    ..Kind::PLAIN
};

/// What the input `topic` or `subscription` names, by a short name or a whole path.
fn named(gcp: &GcpContext, input: &str) -> Result<ResourcePath> {
    match gcp.required(input)? {
        path if path.starts_with("projects/") => Ok(ResourcePath::of_name(Api::PubSub, &path)),
        name => gcp.in_project(Api::PubSub, &[&format!("{input}s"), &name]),
    }
}

/// `noun` is the field of the request that has the resource.
fn patch(edit: &Edit<'_>, noun: &str) -> Vec<Request> {
    let mut resource = json!({"name": edit.path.to_string()});
    overlay(&mut resource, &edit.new);
    vec![Request::new(Method::PATCH, edit.path).body(json!({noun: resource, "updateMask": edit.fields.join(",")}))]
}

/// Finds the members that the policy has lost. Those that others have added are no reason to set it again.
pub async fn preview_policy(gcp: &GcpContext, input: &str) -> Result<Option<Preview>> {
    if gcp.is_external() || !gcp.this().record().applied.steps.contains_key(&gcp.context.call().key) {
        return Ok(None);
    }
    let request = Request::verb(&named(gcp, input)?, "getIamPolicy").by(Method::GET);
    let request = request.query("options.requestedPolicyVersion", "3");
    let read = async { absent_if_not_found(gcp.google().send(&request).await) };
    let Some(found) = listing::if_readable(gcp, "Pub/Sub policy", read).await? else { return Ok(None) };
    // Every policy has an `etag`, so a reply without one says nothing.
    if found.as_ref().is_some_and(|policy| !policy["etag"].is_string()) {
        return Ok(None);
    }
    let present = grants(&found.unwrap_or_default());
    let mut lost = grants(&gcp.mapping("policy")?);
    lost.retain(|grant| !present.iter().any(|one| one.eq_ignore_ascii_case(grant)));
    let diff = |path| FieldDiff { path, old: Some("(missing)".into()), new: Some("(to be added)".into()) };
    let diffs: Vec<_> = lost.into_iter().map(diff).collect();
    Ok((!diffs.is_empty()).then(|| Preview { change: Change::InPlace, diffs, ..Preview::default() }))
}

fn grants(policy: &Value) -> Vec<String> {
    let of_binding = |binding: &Value| {
        let role = text(&binding["role"]);
        texts(&binding["members"]).into_iter().map(move |member| format!("{member} as {role}"))
    };
    items(&policy["bindings"]).iter().flat_map(of_binding).collect()
}

pub async fn set_policy(gcp: &GcpContext, input: &str) -> Result<()> {
    if gcp.is_external() {
        return Ok(());
    }
    let request = Request::verb(&named(gcp, input)?, "setIamPolicy").body(json!({"policy": gcp.mapping("policy")?}));
    store(gcp.this(), &gcp.google().send(&request).await?)
}

pub async fn publish(gcp: &GcpContext) -> Result<()> {
    let mut messages = items(&gcp.inputs["messages"]).to_vec();
    if messages.iter().any(|message| !message.is_object()) {
        return Err(Error::fatal("each of `messages` must be a mapping, with `data` or `attributes`"));
    }
    for data in messages.iter_mut().filter_map(|message| message.get_mut("data")) {
        *data = STANDARD.encode(text(data)).into();
    }
    let request = Request::verb(&named(gcp, "topic")?, "publish").body(json!({"messages": messages}));
    store(gcp.this(), &gcp.google().send(&request).await?)
}

/// The inputs of a pull.
#[derive(Deserialize)]
struct Pull {
    #[serde(default)]
    return_immediately: bool,
    max_messages: usize,
}

/// Waits until it has `max_messages`.
pub async fn pull(gcp: &GcpContext) -> Result<()> {
    let Pull { return_immediately, max_messages } = gcp.inputs_as()?;
    let subscription = named(gcp, "subscription")?;
    let mut poll = gcp.poll();
    // By message, since one that is delivered again has a new ack id.
    let mut received = IndexMap::<String, Value>::new();
    while received.len() < max_messages {
        let progress = format!("{} of {max_messages} messages have arrived", received.len());
        gcp.context.progress(&progress);
        let body = json!({"returnImmediately": return_immediately, "maxMessages": max_messages - received.len()});
        let reply = gcp.google().send(&Request::verb(&subscription, "pull").body(body)).await?;
        let arrivals = items(&reply["receivedMessages"]);
        received.extend(arrivals.iter().map(|one| (text(&one["message"]["messageId"]), one["ackId"].clone())));
        if arrivals.is_empty() {
            poll.wait(progress).await?;
        }
    }
    Ok(gcp.this().set_runtime_property("ack_ids", received.into_values().collect::<Value>())?)
}

pub async fn acknowledge(gcp: &GcpContext) -> Result<()> {
    let (subscription, ids) = (named(gcp, "subscription")?, texts(&gcp.inputs["ack_ids"]));
    gcp.google().send(&Request::verb(&subscription, "acknowledge").body(json!({"ackIds": ids}))).await?;
    store(gcp.this(), &json!({"sub": subscription.name(), "ack_ids": ids}))
}
