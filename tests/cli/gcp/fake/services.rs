//! DNS, Pub/Sub, Monitoring, Logging, IAM, projects and storage.

use serde_json::{Value, json};

use super::world::*;

const COLLECTIONS: [&str; 8] =
    ["exclusions", "managedZones", "metrics", "roles", "sinks", "subscriptions", "topics", "uptimeCheckConfigs"];

pub fn answer(world: &mut World, call: &Call, api: &str, path: &str) -> Reply {
    let (path, verb) = path.split_once(':').unwrap_or((path, ""));
    let (key, body) = (format!("{api}/{path}"), &call.body);
    let (parent, last) = key.rsplit_once('/').unwrap();
    let resources = &mut world.resources;
    let named = |name: &Value| format!("{key}/{}", name.as_str().unwrap().replace('/', "%2F").replace(' ', "%20"));
    let with = |body: &Value, more: Value| {
        let mut resource = body.clone();
        merge(&mut resource, &more);
        resource
    };
    match (api, call.method.as_str(), last) {
        ("cloudresourcemanager", ..) => project(world, call, &key, verb),
        ("pubsub", "GET", _) if verb == "getIamPolicy" => {
            find(resources, &key)?;
            Ok(with(resources.get(&format!("{key}/policy")).unwrap_or(&json!({})), json!({"etag": "ACAB"})))
        }
        ("pubsub", "POST", _) => messaging(resources, &key, verb, body),
        ("pubsub", "PUT", _) => {
            if let Some(topic) = body["topic"].as_str() {
                find(resources, &format!("pubsub/{topic}"))?;
            }
            let mut defaults = json!({"name": path});
            if body.get("topic").is_some() {
                merge(&mut defaults, &json!({"ackDeadlineSeconds": 10, "messageRetentionDuration": "604800s"}));
            }
            add(resources, &key, with(&defaults, body.clone()))
        }
        ("dns", "POST", "managedZones") => {
            require(body["dnsName"].as_str().unwrap().ends_with('.'), "the domain must end in a dot")?;
            require(body["description"].is_string(), "a zone needs a description")?;
            add(resources, &named(&body["name"]), with(body, json!({"nameServers": ["ns.example.com."]})))
        }
        ("dns", "POST", "changes") => change_records(world, call, parent),
        ("dns", "GET", "rrsets") => {
            find(resources, parent)?;
            let mut sets = children(resources, &key);
            sets.retain(|set| {
                ["name", "type"].iter().all(|by| call.query.get(*by).is_none_or(|asked| set[by] == *asked))
            });
            Ok(call.page("rrsets", &sets))
        }
        ("dns", "GET", id) if parent.ends_with("/changes") => {
            world.poll(index_of(id));
            Ok(
                json!({"id": id, "status": if world.operations[index_of(id)].outcome.is_some() { "done" } else { "pending" }}),
            )
        }
        ("dns", "DELETE", _) if !children(resources, &format!("{key}/rrsets")).is_empty() => {
            refuse(400, "containerNotEmpty", "the zone has records")
        }
        ("monitoring", "POST", "timeSeries") => require(body["timeSeries"].is_array(), "no series").map(|()| json!({})),
        ("monitoring", "POST", _) => {
            let name = format!("{path}/{}", serial());
            add(resources, &format!("{api}/{name}"), with(body, json!({"name": name})))
        }
        ("monitoring", "GET", "groups") => Ok(call.page("group", &children(resources, &key))),
        (_, "GET", _) if COLLECTIONS.contains(&last) => {
            let mut all = children(resources, &key);
            all.retain(|one| one["deleted"] != true);
            Ok(call.page(last, &all))
        }
        ("logging", "POST", _) => add(resources, &named(&body["name"]), body.clone()),
        ("iam", "POST", "roles") => {
            let id = body["roleId"].as_str().unwrap();
            require(!id.contains('-'), "a role's id has no dashes")?;
            add(resources, &named(&body["roleId"]), with(&body["role"], json!({"name": format!("{path}/{id}")})))
        }
        ("iam", "DELETE" | "POST", _) => {
            let (role, deletes) = (find(resources, &key)?, verb != "undelete");
            require((role["deleted"] == true) != deletes, "the role is in that state already")?;
            merge(role, &json!({"deleted": deletes.then_some(true)}));
            Ok(role.clone())
        }
        ("storage", "POST", _) => {
            let object = json!({"name": call.query["name"], "size": call.bytes.len().to_string()});
            resources.insert(named(&object["name"]), object.clone());
            Ok(object)
        }
        (_, "GET", _) => find(resources, &key).cloned(),
        (_, "DELETE", _) => {
            find(resources, &key)?;
            resources.retain(|other, _| *other != key && !other.starts_with(&format!("{key}/")));
            Ok(json!({}))
        }
        (_, "PUT", _) => find(resources, &key).map(|resource| {
            *resource = body.clone();
            body.clone()
        }),
        (_, "PATCH", _) => patch(find(resources, &key)?, call, api),
        _ => refuse(400, "unknownMethod", path),
    }
}

fn patch(resource: &mut Value, call: &Call, api: &str) -> Reply {
    if api == "dns" {
        merge(resource, &call.body);
        return Ok(json!({"status": "done"}));
    }
    let mask = call.query.get("updateMask").map(String::as_str).or(call.body["updateMask"].as_str());
    require(mask.is_some_and(|mask| !mask.split(',').any(|field| field == "name")), "it needs an updateMask")?;
    let new = call.body.get("subscription").or(call.body.get("topic")).unwrap_or(&call.body);
    // A field that a mask names is replaced whole.
    merge(resource, &mask.unwrap().split(',').map(|field| (field, Value::Null)).collect());
    merge(resource, &mask.unwrap().split(',').map(|field| (field, new[field].clone())).collect());
    Ok(resource.clone())
}

/// A subscription's unacknowledged messages are its children. A pull gives one at a time.
fn messaging(resources: &mut Resources, key: &str, verb: &str, body: &Value) -> Reply {
    let name = find(resources, key)?["name"].clone();
    match verb {
        "setIamPolicy" => {
            resources.insert(format!("{key}/policy"), body["policy"].clone());
            Ok(body["policy"].clone())
        }
        "publish" => {
            let subscribed = resources.iter().filter(|(_, one)| one["topic"] == name);
            let subscriptions: Vec<_> = subscribed.map(|(key, _)| key.clone()).collect();
            let deliver = |mut message: Value| {
                let id = format!("{:08}", serial());
                message["messageId"] = id.clone().into();
                for subscription in &subscriptions {
                    resources.insert(format!("{subscription}/waiting/{id}"), json!({"ackId": id, "message": message}));
                }
                id
            };
            Ok(json!({"messageIds": list(&body["messages"]).into_iter().map(deliver).collect::<Vec<_>>()}))
        }
        "pull" => {
            let Some(next) = children(resources, &format!("{key}/waiting")).into_iter().next() else {
                return Ok(json!({}));
            };
            let id = next["ackId"].as_str().unwrap();
            resources.remove(&format!("{key}/waiting/{id}"));
            resources.insert(format!("{key}/leased/{id}"), next.clone());
            Ok(json!({"receivedMessages": [next]}))
        }
        _ => {
            for id in list(&body["ackIds"]) {
                require(resources.remove(&format!("{key}/leased/{}", id.as_str().unwrap())).is_some(), "bad ack id")?;
            }
            Ok(json!({}))
        }
    }
}

/// The records change at once, and only the servers lag.
fn change_records(world: &mut World, call: &Call, zone: &str) -> Reply {
    let mut resources = world.resources.clone();
    let domain = find(&mut resources, zone)?["dnsName"].as_str().unwrap().to_string();
    let key = |set: &Value| format!("{zone}/rrsets/{}{}", set["name"].as_str().unwrap(), set["type"].as_str().unwrap());
    for set in list(&call.body["deletions"]) {
        if resources.remove(&key(&set)).as_ref() != Some(&set) {
            return refuse(412, "conditionNotMet", "a deletion must match the record exactly");
        }
    }
    for set in list(&call.body["additions"]) {
        require(set["name"].as_str().unwrap().ends_with(&domain) && set["rrdatas"].is_array(), "bad record")?;
        add(&mut resources, &key(&set), set)?;
    }
    world.resources = resources;
    world.begin(call, zone, Box::new(|_| Ok(()))).map(|at| json!({"id": at.to_string(), "status": "pending"}))
}

fn project(world: &mut World, call: &Call, key: &str, verb: &str) -> Reply {
    let mut body = call.body.clone();
    if let Some(name) = key.strip_prefix("cloudresourcemanager/").filter(|name| name.starts_with("operations/")) {
        world.poll(index_of(name));
        return Ok(json!({"name": name, "done": world.operations[index_of(name)].outcome.is_some()}));
    }
    if key.ends_with("/projects") {
        let key = format!("{key}/{}", body["projectId"].as_str().unwrap());
        if world.is_busy(&key) {
            return refuse(429, "rateLimitExceeded", "it is being created");
        }
        body["lifecycleState"] = "ACTIVE".into();
        let target = key.clone();
        let at = world.begin(call, &target, Box::new(move |resources| add(resources, &key, body.clone()).map(drop)))?;
        return Ok(json!({"name": format!("operations/cp-{at}")}));
    }
    let Some(project) = world.resources.get_mut(key) else { return refuse(403, "forbidden", "no permission") };
    match call.method.as_str() {
        "GET" => Ok(project.clone()),
        "PUT" => Ok(std::mem::replace(project, body)),
        "DELETE" => {
            project["lifecycleState"] = "DELETE_REQUESTED".into();
            Ok(json!({}))
        }
        _ if verb == "undelete" => {
            project["lifecycleState"] = "ACTIVE".into();
            Ok(json!({}))
        }
        _ => policy(find(&mut world.resources, &key.replace("cloudresourcemanager/", "policy/"))?, verb, &body),
    }
}

fn policy(policy: &mut Value, verb: &str, body: &Value) -> Reply {
    if verb == "getIamPolicy" {
        require(body["options"]["requestedPolicyVersion"] == 3, "conditions need version 3")?;
        return Ok(policy.clone());
    }
    let new = &body["policy"];
    if new["etag"] != policy["etag"] {
        return refuse(409, "ABORTED", "there were concurrent policy changes");
    }
    let has_condition = list(&new["bindings"]).iter().any(|binding| binding.get("condition").is_some());
    require(!has_condition || new["version"] == 3, "conditions need version 3")?;
    *policy = new.clone();
    policy["etag"] = fingerprint();
    Ok(policy.clone())
}
