//! GKE, which runs one operation on a cluster at a time.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::world::*;

pub fn answer(world: &mut World, call: &Call, path: &str) -> Reply {
    let (path, verb) = path.split_once(':').unwrap_or((path, ""));
    let parts: Vec<_> = path.split('/').collect();
    let mut key = format!("container/{path}");
    let made = call.body.get("cluster").or(call.body.get("nodePool"));
    if let Some(made) = made {
        key = format!("{key}/{}", made["name"].as_str().unwrap());
    }
    let cluster = key.split('/').take(7).collect::<Vec<_>>().join("/");
    match (call.method.as_str(), &parts[3..]) {
        ("GET", [_, "operations", name]) => {
            world.poll(index_of(name));
            return Ok(describe(world, index_of(name)));
        }
        ("GET", ["-", "clusters"]) => {
            let all =
                world.resources.iter().filter(|(key, _)| key.starts_with("container/") && !key.contains("/nodePools/"));
            let mut listing = json!({});
            merge(&mut listing, &json!({"clusters": all.map(|(_, one)| one).collect::<Vec<_>>()}));
            return Ok(listing);
        }
        ("GET", _) => {
            world.is_busy(&cluster);
            return find(&mut world.resources, &key).cloned();
        }
        _ if world.is_busy(&cluster) => {
            return refuse(400, "FAILED_PRECONDITION", "the cluster is running an incompatible operation");
        }
        _ => {}
    }
    let mut ready = json!({"status": "RUNNING"});
    if let Some(mut made) = made.cloned() {
        merge(&mut made, &json!({"status": "PROVISIONING"}));
        if key == cluster {
            require(made.get("nodePools").is_some() != made.get("initialNodeCount").is_some(), "one or the other")?;
            merge(&mut made, &json!({"location": parts[3], "labelFingerprint": fingerprint()}));
            let (endpoint, authority) = &world.cluster_server;
            let known_late =
                json!({"endpoint": endpoint, "masterAuth": {"clusterCaCertificate": STANDARD.encode(authority)}});
            merge(&mut ready, &known_late);
        } else {
            find(&mut world.resources, &cluster)?;
        }
        add(&mut world.resources, &key, made)?;
    }
    let (method, verb, body) = (call.method.clone(), verb.to_string(), call.body.clone());
    let effect = move |resources: &mut Resources| {
        let resource = find(resources, &key)?;
        match method.as_str() {
            "DELETE" => resources.retain(|other, _| *other != key && !other.starts_with(&format!("{key}/"))),
            "POST" if verb.is_empty() => merge(resource, &ready),
            _ => set(resource, &verb, &body)?,
        }
        Ok(())
    };
    world.begin(call, &cluster, Box::new(effect)).map(|at| describe(world, at))
}

fn set(resource: &mut Value, verb: &str, body: &Value) -> Reply<()> {
    let change = match verb {
        "setLegacyAbac" => json!({"legacyAbac": body}),
        "setSize" => json!({"initialNodeCount": body["nodeCount"]}),
        "" => json!({"addonsConfig": body["update"]["desiredAddonsConfig"]}),
        _ => body.clone(),
    };
    merge(resource, &change);
    let has_addon = resource.pointer("/addonsConfig/networkPolicyConfig/disabled") == Some(&false.into());
    require(
        has_addon || resource.pointer("/networkPolicy/enabled") != Some(&true.into()),
        "the policy needs its add-on",
    )
}

fn describe(world: &World, at: usize) -> Value {
    let name = format!("operation-{at}");
    match &world.operations[at].outcome {
        None => json!({"name": name, "status": "RUNNING", "detail": "the fake is taking its time"}),
        Some(Ok(())) => json!({"name": name, "status": "DONE"}),
        Some(Err(refusal)) => json!({"name": name, "status": "DONE", "error": {"code": 8, "message": refusal.message}}),
    }
}
