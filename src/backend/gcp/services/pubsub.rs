//! Pub/Sub topics and subscriptions, and the nodes that are single calls on them.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::Method;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::backend::gcp::api::{Api, Error, Link, Pauses, Request, Result};
use crate::backend::gcp::resource::{Edit, Kind, Naming, Rest, Update};
use crate::backend::gcp::step::{Step, store};
use crate::backend::gcp::values::{items, last_segment, overlay, pruned, text, texts, with_camel_case_keys};
use crate::engine;

pub const TOPIC: Kind = Kind {
    label: "topic",
    collection: |step| step.in_project(Api::PubSub, &["topics"]),
    naming: Naming::OrNodeName,
    publish: |_, link, found| {
        overlay(found, &json!({"name": link.name(), "topic_path": link.to_string()}));
        Ok(())
    },
    protocol: &Rest::Put,
    ..Kind::PLAIN
};

pub const SUBSCRIPTION: Kind = Kind {
    label: "subscription",
    collection: |step| step.in_project(Api::PubSub, &["subscriptions"]),
    naming: Naming::OrNodeName,
    complete: |step, _, body| {
        let fields = json!({
            "topic": named(step, "topic")?.to_string(),
            "ackDeadlineSeconds": step.inputs.get("ack_deadline_seconds").filter(|seconds| **seconds != 0),
            "pushConfig": pruned(&with_camel_case_keys(&step.mapping("push_config")?)),
        });
        overlay(body, &pruned(&fields));
        Ok(())
    },
    publish: |_, link, found| {
        let own = json!({
            "name": link.name(),
            "name_path": link.to_string(),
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
fn named(step: &Step, input: &str) -> engine::Result<Link> {
    match step.required(input)? {
        path if path.starts_with("projects/") => Ok(Link::of_name(Api::PubSub, &path)),
        name => step.in_project(Api::PubSub, &[&format!("{input}s"), &name]),
    }
}

async fn patch_subscription(edit: &Edit<'_>) -> Result {
    let mut subscription = json!({"name": edit.link.to_string()});
    overlay(&mut subscription, edit.new);
    let body = json!({"subscription": subscription, "updateMask": edit.fields.join(",")});
    edit.perform(Request::new(Method::PATCH, edit.link).body(body)).await
}

pub async fn set_policy(step: &Step, input: &str) -> Result {
    if step.is_external() {
        return Ok(());
    }
    let request = Request::verb(&named(step, input)?, "setIamPolicy").body(json!({"policy": step.mapping("policy")?}));
    Ok(store(step.this(), &step.google().send(&request).await?)?)
}

pub async fn publish(step: &Step) -> Result {
    let mut messages = items(&step.inputs["messages"]).to_vec();
    if messages.iter().any(|message| !message.is_object()) {
        return Err(Error::fatal("each of `messages` must be a mapping, with `data` or `attributes`"));
    }
    for data in messages.iter_mut().filter_map(|message| message.get_mut("data")) {
        *data = STANDARD.encode(text(data)).into();
    }
    let request = Request::verb(&named(step, "topic")?, "publish").body(json!({"messages": messages}));
    Ok(store(step.this(), &step.google().send(&request).await?)?)
}

#[derive(Deserialize)]
struct Pull {
    #[serde(default)]
    return_immediately: bool,
    max_messages: usize,
}

/// Waits until it has `max_messages`.
pub async fn pull(step: &Step) -> Result {
    let Pull { return_immediately, max_messages } = step.inputs_as()?;
    let (subscription, mut pauses) = (named(step, "subscription")?, Pauses::new());
    // By message, since one that is delivered again has a new ack id.
    let mut received = IndexMap::<String, Value>::new();
    while received.len() < max_messages {
        step.google().progress(format!("{} of {max_messages} messages have arrived", received.len()));
        let body = json!({"returnImmediately": return_immediately, "maxMessages": max_messages - received.len()});
        let reply = step.google().send(&Request::verb(&subscription, "pull").body(body)).await?;
        let arrivals = items(&reply["receivedMessages"]);
        received.extend(arrivals.iter().map(|one| (text(&one["message"]["messageId"]), one["ackId"].clone())));
        if arrivals.is_empty() {
            pauses.take().await;
        }
    }
    Ok(step.this().set_runtime_property("ack_ids", received.into_values().collect::<Value>())?)
}

pub async fn acknowledge(step: &Step) -> Result {
    let (subscription, ids) = (named(step, "subscription")?, texts(&step.inputs["ack_ids"]));
    step.google().send(&Request::verb(&subscription, "acknowledge").body(json!({"ackIds": ids}))).await?;
    Ok(store(step.this(), &json!({"sub": subscription.name(), "ack_ids": ids}))?)
}
