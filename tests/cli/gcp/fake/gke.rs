//! GKE, which runs one operation on a cluster at a time. The pools that a cluster was made with are kept inside it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::gke_updates::{self, respell_pool, whole_version};
use super::world::*;

fn cluster_of(key: &str) -> String {
    key.split('/').take(7).collect::<Vec<_>>().join("/")
}

fn name_of(key: &str) -> &str {
    key.rsplit('/').next().unwrap()
}

/// A cluster or a pool, wherever it is kept.
pub fn locate<'a>(resources: &'a mut Resources, key: &str) -> Reply<&'a mut Value> {
    if resources.contains_key(key) || key == cluster_of(key) {
        return find(resources, key);
    }
    let pools = find(resources, &cluster_of(key))?.get_mut("nodePools").and_then(Value::as_array_mut);
    let pool = pools.into_iter().flatten().find(|pool| pool["name"] == name_of(key));
    pool.map_or_else(|| refuse(404, "notFound", format!("{key} was not found")), Ok)
}

pub fn remove(resources: &mut Resources, key: &str) {
    resources.retain(|other, _| other != key && !other.starts_with(&format!("{key}/")));
    if let Some(Value::Array(pools)) = resources.get_mut(&cluster_of(key)).and_then(|one| one.get_mut("nodePools")) {
        pools.retain(|pool| pool["name"] != name_of(key));
    }
}

/// As GKE shows it: a cluster with all its pools.
fn shown(resources: &Resources, key: &str, resource: &Value) -> Value {
    let mut resource = resource.clone();
    if key == cluster_of(key) {
        let pools = [list(&resource["nodePools"]), children(resources, &format!("{key}/nodePools"))].concat();
        merge(&mut resource, &json!({"nodePools": pools}));
    }
    resource
}

pub fn answer(world: &mut World, call: &Call, path: &str) -> Reply {
    let (path, verb) = path.split_once(':').unwrap_or((path, ""));
    let parts: Vec<_> = path.split('/').collect();
    let mut key = format!("container/{path}");
    let made = call.body.get("cluster").or(call.body.get("nodePool"));
    if let Some(made) = made {
        key = format!("{key}/{}", made["name"].as_str().unwrap());
    }
    let cluster = cluster_of(&key);
    let mut listing = json!({});
    match (call.method.as_str(), &parts[3..]) {
        ("GET", [_, "operations", name]) => {
            world.poll(index_of(name));
            return Ok(describe(world, index_of(name)));
        }
        ("GET", [_, "operations"]) => {
            let place = key.trim_end_matches("operations");
            let listed = (0..world.operations.len()).filter(|at| world.operations[*at].target.starts_with(place));
            let listed: Vec<_> = listed.collect();
            merge(&mut listing, &json!({"operations": Vec::from_iter(listed.iter().map(|at| describe(world, *at)))}));
            listed.into_iter().for_each(|at| world.poll(at));
            return Ok(listing);
        }
        ("GET", [location, "clusters"]) => {
            let is_asked = |one: &String| one.starts_with(&key) || *location == "-" && one.starts_with("container/");
            let all = world.resources.iter().filter(|(one, _)| is_asked(one) && **one == cluster_of(one));
            let all: Vec<_> = all.map(|(key, one)| shown(&world.resources, key, one)).collect();
            merge(&mut listing, &json!({"clusters": all}));
            return Ok(listing);
        }
        ("GET", [_, "clusters", _, "nodePools"]) => {
            let found = find(&mut world.resources, &cluster)?.clone();
            merge(&mut listing, &json!({"nodePools": shown(&world.resources, &cluster, &found)["nodePools"]}));
            return Ok(listing);
        }
        ("GET", _) => {
            world.is_busy(&cluster);
            let found = locate(&mut world.resources, &key)?.clone();
            return Ok(shown(&world.resources, &key, &found));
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
            complete_cluster(&mut made, parts[3])?;
            let (endpoint, authority) = &world.cluster_server;
            let known_late =
                json!({"endpoint": endpoint, "masterAuth": {"clusterCaCertificate": STANDARD.encode(authority)}});
            merge(&mut ready, &known_late);
        } else {
            find(&mut world.resources, &cluster)?;
            require(locate(&mut world.resources, &key).is_err(), "the pool exists already")?;
            respell_pool(&mut made);
        }
        add(&mut world.resources, &key, made)?;
    }
    let (method, verb, body) = (call.method.clone(), verb.to_string(), call.body.clone());
    let effect = move |resources: &mut Resources| {
        let resource = locate(resources, &key)?;
        match method.as_str() {
            "DELETE" => remove(resources, &key),
            "POST" if verb.is_empty() => merge(resource, &ready),
            _ if key == cluster_of(&key) => gke_updates::of_cluster(resource, &verb, &body)?,
            _ => gke_updates::of_pool(resource, &verb, &body)?,
        }
        Ok(())
    };
    world.begin(call, &cluster, Box::new(effect)).map(|at| describe(world, at))
}

fn complete_cluster(made: &mut Value, location: &str) -> Reply<()> {
    require(made.get("nodePools").is_some() != made.get("initialNodeCount").is_some(), "one or the other")?;
    let mut default = json!({"name": "default-pool"});
    merge(&mut default, &json!({"initialNodeCount": made["initialNodeCount"], "config": made["nodeConfig"]}));
    let mut pools = made.get("nodePools").map_or(vec![default], list);
    pools.iter_mut().for_each(respell_pool);
    let version = whole_version(&made["initialClusterVersion"]);
    let own = json!({
        "id": serial().to_string(),
        "location": location,
        "labelFingerprint": fingerprint(),
        "initialClusterVersion": version,
        "currentMasterVersion": version,
        "nodePools": pools,
    });
    merge(made, &own);
    Ok(())
}

fn describe(world: &World, at: usize) -> Value {
    let name = format!("operation-{at}");
    let mut operation = match &world.operations[at].outcome {
        None => json!({"name": name, "status": "RUNNING", "detail": "the fake is taking its time"}),
        Some(Ok(())) => json!({"name": name, "status": "DONE"}),
        Some(Err(refusal)) => json!({"name": name, "status": "DONE", "error": {"code": 8, "message": refusal.message}}),
    };
    let link = world.operations[at].target.replacen("container/", "https://container.googleapis.com/v1/", 1);
    operation["targetLink"] = link.into();
    operation
}
