//! Pub/Sub topics and subscriptions, and the nodes that are single calls on them.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::Method;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::backend::gcp::api::{Api, Request, ResourcePath};
use crate::backend::gcp::context::{GcpContext, store};
use crate::backend::gcp::resource::{Edit, Kind, Naming, Rest, Update};
use crate::backend::gcp::values::{last_segment, pruned, text, texts, with_camel_case_keys};
use crate::sdk::json::{items, overlay};
use crate::sdk::{Error, Result};

pub const TOPIC: Kind = Kind {
    label: "topic",
    collection: |gcp| gcp.in_project(Api::PubSub, &["topics"]),
    naming: Naming::OrNodeName,
    publish: |_, path, found| {
        overlay(found, &json!({"name": path.name(), "topic_path": path.to_string()}));
        Ok(())
    },
    protocol: &Rest::Put,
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
    updates: &[(&["ackDeadlineSeconds", "pushConfig"], Update::Own(|edit| Box::pin(patch_subscription(edit))))],
    ..Kind::PLAIN
};

/// What the input `topic` or `subscription` names, by a short name or a whole path.
fn named(gcp: &GcpContext, input: &str) -> Result<ResourcePath> {
    match gcp.required(input)? {
        path if path.starts_with("projects/") => Ok(ResourcePath::of_name(Api::PubSub, &path)),
        name => gcp.in_project(Api::PubSub, &[&format!("{input}s"), &name]),
    }
}

async fn patch_subscription(edit: &Edit<'_>) -> Result<()> {
    let mut subscription = json!({"name": edit.path.to_string()});
    overlay(&mut subscription, edit.new);
    let body = json!({"subscription": subscription, "updateMask": edit.fields.join(",")});
    edit.perform(Request::new(Method::PATCH, edit.path).body(body)).await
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
