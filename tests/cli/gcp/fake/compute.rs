//! Compute Engine. A new resource cannot be read until its operation is done.

use serde_json::{Value, json};

use super::world::*;
use super::{forms, machines};

const ROOT: &str = "https://www.googleapis.com/compute/v1/";
const REFERENCES: [&str; 13] = [
    "network",
    "subnetwork",
    "source",
    "healthChecks",
    "defaultService",
    "urlMap",
    "service",
    "sslCertificates",
    "target",
    "backendService",
    "nextHopInstance",
    "group",
    "instance",
];
const REQUIRED: &[(&str, &[&str])] = &[
    ("subnetworks", &["network", "ipCidrRange"]),
    ("firewalls", &["network", "allowed"]),
    ("routes", &["network", "destRange"]),
    ("instances", &["machineType", "disks", "networkInterfaces"]),
    ("backendServices", &["healthChecks"]),
    ("urlMaps", &["defaultService"]),
    ("sslCertificates", &["certificate", "privateKey"]),
    ("targetHttpProxies", &["urlMap"]),
    ("targetHttpsProxies", &["urlMap", "sslCertificates"]),
    ("targetTcpProxies", &["service"]),
    ("targetSslProxies", &["service", "sslCertificates"]),
];

pub fn link_of(key: &str) -> String {
    key.replacen("compute/", ROOT, 1)
}

pub fn key_of(link: &Value) -> String {
    link.as_str().unwrap().replacen(ROOT, "compute/", 1)
}

pub fn answer(world: &mut World, call: &Call, path: &str) -> Reply {
    let mut parts: Vec<_> = path.split('/').collect();
    if parts[2].starts_with("targetHttp") {
        parts.insert(2, "global");
    }
    let (scope, rest) = parts.split_at(if parts[2] == "global" { 3 } else { 4 });
    let scope = format!("compute/{}", scope.join("/"));
    let name = rest.get(1).copied().or(call.body["name"].as_str()).unwrap_or_default();
    let key = format!("{scope}/{}/{name}", rest[0]);
    match (call.method.as_str(), rest) {
        ("GET", ["operations", name]) => {
            world.poll(index_of(name));
            let operation = describe(world, index_of(name));
            require(world.operations[index_of(name)].target.starts_with(&scope), "the operation is in another scope")?;
            return Ok(operation);
        }
        ("GET", ["operations"]) => {
            require(call.query["filter"] == "status != DONE", "the fake knows one filter")?;
            let is_listed = |one: &Operation| one.outcome.is_none() && one.target.starts_with(&scope);
            let listed: Vec<_> = (0..world.operations.len()).filter(|at| is_listed(&world.operations[*at])).collect();
            let operations: Vec<_> = listed.iter().map(|at| describe(world, *at)).collect();
            listed.into_iter().for_each(|at| world.poll(at));
            return Ok(call.page("items", &operations));
        }
        ("GET", ["images", "family", family]) => {
            let images = children(&world.resources, &format!("{scope}/images"));
            let newest = images.into_iter().rfind(|image| image["family"] == *family);
            return newest.map_or_else(|| refuse(404, "notFound", "no such family"), Ok);
        }
        ("GET", [collection]) => {
            return Ok(call.page("items", &children(&world.resources, &format!("{scope}/{collection}"))));
        }
        ("GET", [_, _]) => return find(&mut world.resources, &key).cloned(),
        ("POST", [_, _, "listInstances"]) => {
            return Ok(call.page("items", &children(&world.resources, &format!("{key}/members"))));
        }
        _ => {}
    }
    let id = call.query.get("requestId");
    // The discovery document gives the `setLabels` of global resources no such parameter.
    let takes_id = !call.path.contains("/global/") || !call.path.ends_with("/setLabels");
    require(
        id.is_some_and(|id| id.len() == 36) == takes_id,
        "a change needs a UUID as its requestId, if it takes one",
    )?;
    if let Some(at) = world.operations.iter().position(|operation| takes_id && operation.request_id.as_ref() == id) {
        return Ok(describe(world, at));
    }
    if world.is_busy(&key) {
        return refuse(400, "resourceNotReady", format!("{key} is not ready"));
    }
    let (request, target, verb) = (call.clone(), key.clone(), rest.get(2).map(ToString::to_string));
    let effect = move |resources: &mut Resources| {
        let mut body = request.body.clone();
        resolve(resources, &target, "", &mut body)?;
        match (request.method.as_str(), &verb) {
            ("DELETE", _) => return delete(resources, &target),
            (_, Some(verb)) => custom(resources, &target, verb, &request, &body)?,
            ("PATCH", _) => forms::require_patchable(&target, &body).and(patch(find(resources, &target)?, &body))?,
            ("PUT", _) => machines::update(find(resources, &target)?, &body)?,
            _ => insert(resources, &target, body)?,
        }
        find(resources, &target).map(|resource| forms::respell(&target, resource))
    };
    world.begin(call, &key, Box::new(effect)).map(|at| describe(world, at))
}

/// Sets `zone` or `region` from a key.
fn locate(resource: &mut Value, key: &str) {
    let parts: Vec<_> = key.split('/').collect();
    if parts[3] != "global" {
        resource[parts[3].trim_end_matches('s')] = link_of(&parts[..5].join("/")).into();
    }
}

fn describe(world: &World, at: usize) -> Value {
    let Operation { target, outcome, .. } = &world.operations[at];
    let status = if outcome.is_some() { "DONE" } else { "RUNNING" };
    let mut operation = json!({"kind": "compute#operation", "name": format!("operation-{at}"), "status": status});
    locate(&mut operation, target);
    operation["targetLink"] = link_of(target).into();
    if let Some(Err(Refusal { status, reason, message })) = outcome {
        operation["error"] = json!({"errors": [{"code": reason, "message": message}]});
        operation["httpErrorStatusCode"] = (*status).into();
    }
    operation
}

/// Turns each reference into a whole URL, and refuses one to something that is not there.
fn resolve(resources: &mut Resources, owner: &str, field: &str, value: &mut Value) -> Reply<()> {
    match value {
        Value::Array(items) => items.iter_mut().try_for_each(|item| resolve(resources, owner, field, item)),
        Value::Object(fields) => {
            let mut own = fields.iter_mut().filter(|(field, _)| *field != "rawDisk");
            own.try_for_each(|(field, value)| resolve(resources, owner, field, value))
        }
        Value::String(reference) if REFERENCES.contains(&field) => {
            let key = match reference.trim_start_matches(ROOT) {
                path if path.starts_with("projects/") => format!("compute/{path}"),
                path => format!("compute/projects/{}/{path}", owner.split('/').nth(2).unwrap()),
            };
            *reference = link_of(&key);
            find(resources, &key).map(drop)
        }
        _ => Ok(()),
    }
}

pub fn insert(resources: &mut Resources, key: &str, mut body: Value) -> Reply<()> {
    let (name, collection) = (key.rsplit('/').next().unwrap(), key.rsplit('/').nth(1).unwrap());
    let is_valid = fancy_regex::Regex::new("^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$").unwrap().is_match(name).unwrap();
    require(is_valid, format!("`{name}` is not a valid name"))?;
    for field in REQUIRED.iter().filter(|(kind, _)| *kind == collection).flat_map(|(_, fields)| *fields) {
        require(body.get(field).is_some(), format!("`{field}` is required"))?;
    }
    let kind = match collection {
        "addresses" => "address".into(),
        plural => plural.replace("Proxies", "Proxy").trim_end_matches('s').to_string(),
    };
    let own = json!({"kind": format!("compute#{kind}"), "id": serial().to_string(), "selfLink": link_of(key)});
    merge(&mut body, &own);
    locate(&mut body, key);
    forms::add_defaults(key, &mut body);
    match collection {
        "instances" => machines::boot(resources, key, &mut body)?,
        "subnetworks" => {
            let network = find(resources, &key_of(&body["network"]))?;
            require(network["autoCreateSubnetworks"] == false, "the network makes its own subnetworks")?;
        }
        "addresses" => merge(&mut body, &json!({"address": machines::address("203.0"), "status": "RESERVED"})),
        "disks" => body["status"] = "READY".into(),
        "sslCertificates" => merge(&mut body, &json!({"privateKey": null})),
        "forwardingRules" => require(body.get("target").or(body.get("backendService")).is_some(), "no target")?,
        "images" => {
            let source = body["rawDisk"]["source"].as_str().unwrap_or_default();
            let object = source.trim_start_matches("https://storage.googleapis.com/").replacen('/', "/o/", 1);
            find(resources, &format!("storage/b/{object}"))?;
        }
        _ => {}
    }
    add(resources, key, body).map(drop)
}

fn delete(resources: &mut Resources, key: &str) -> Reply<()> {
    let gone = find(resources, key)?.clone();
    // "Whether the resource should be protected against deletion", of `Instance.deletionProtection`.
    require(gone["deletionProtection"] != true, "Resource cannot be deleted if it's protected against deletion")?;
    let marks: Vec<_> =
        [&gone["selfLink"], &gone["address"]].iter().filter(|mark| mark.is_string()).map(ToString::to_string).collect();
    let is_user = |(other, one): &(&String, &Value)| {
        let can_use = *other != key && other.starts_with("compute/") && !other.contains("/members/");
        can_use && marks.iter().any(|mark| one.to_string().contains(mark))
    };
    if let Some((user, _)) = resources.iter().find(is_user) {
        return refuse(400, "resourceInUseByAnotherResource", format!("{key} is already being used by {user}"));
    }
    remove(resources, key);
    Ok(())
}

pub fn remove(resources: &mut Resources, key: &str) {
    let gone = resources[key].clone();
    for disk in list(&gone["disks"]).iter().filter(|disk| disk["autoDelete"] == true && disk["source"].is_string()) {
        resources.remove(&key_of(&disk["source"]));
    }
    resources.retain(|other, one| {
        other != key && !other.starts_with(&format!("{key}/")) && one["instance"] != gone["selfLink"]
    });
}

/// Refuses a change that was based on an older version, and starts a new one.
pub fn guard(holder: &mut Value, field: &str, body: &Value) -> Reply<()> {
    if holder[field] != body[field] {
        return refuse(412, "conditionNotMet", format!("the {field} is out of date"));
    }
    holder[field] = fingerprint();
    Ok(())
}

fn patch(resource: &mut Value, body: &Value) -> Reply<()> {
    let mut body = body.clone();
    if resource.get("fingerprint").is_some() {
        guard(resource, "fingerprint", &body)?;
        body["fingerprint"] = resource["fingerprint"].clone();
    }
    merge(resource, &body);
    Ok(())
}

fn custom(resources: &mut Resources, key: &str, verb: &str, call: &Call, body: &Value) -> Reply<()> {
    let resource = find(resources, key)?;
    match verb {
        "addPeering" | "removePeering" => {
            let mut peerings = list(&resource["peerings"]);
            let name = body["networkPeering"].get("name").unwrap_or(&body["name"]);
            let is_there = peerings.iter().any(|peering| peering["name"] == *name);
            require(is_there == (verb == "removePeering"), format!("cannot {verb} {name}"))?;
            peerings.retain(|peering| peering["name"] != *name);
            peerings.extend(body.get("networkPeering").cloned());
            merge(resource, &json!({"peerings": peerings}));
        }
        "resize" => {
            let size = |of: &Value| of["sizeGb"].as_str().unwrap().parse::<u32>().unwrap();
            require(size(body) > size(resource), "a disk can only grow")?;
            merge(resource, body);
        }
        "setLabels" => {
            guard(resource, "labelFingerprint", body)?;
            resource["labels"] = body.get("labels").cloned().unwrap_or(json!({}));
        }
        "switchToCustomMode" => resource["autoCreateSubnetworks"] = false.into(),
        "expandIpCidrRange" => {
            let length =
                |of: &Value| of["ipCidrRange"].as_str().unwrap().rsplit('/').next().unwrap().parse::<u8>().unwrap();
            require(length(body) < length(resource), "the range can only be larger than the one before")?;
            merge(resource, body);
        }
        "setBackendService"
        | "setCertificateMap"
        | "setPrivateIpGoogleAccess"
        | "setProxyHeader"
        | "setQuicOverride"
        | "setSslCertificates"
        | "setSslPolicy"
        | "setTarget"
        | "setUrlMap" => merge(resource, body),
        "addResourcePolicies" | "removeResourcePolicies" => {
            let (mut policies, named) = (list(&resource["resourcePolicies"]), &body["resourcePolicies"][0]);
            require(policies.contains(named) == verb.starts_with("remove"), format!("cannot {verb} {named}"))?;
            policies.retain(|policy| policy != named);
            policies.extend(verb.starts_with("add").then(|| named.clone()));
            merge(resource, &json!({"resourcePolicies": policies}));
        }
        "setNamedPorts" => patch(resource, body)?,
        "createSnapshot" => {
            let project = key.split('/').nth(2).unwrap();
            let snapshot = format!("compute/projects/{project}/global/snapshots/{}", body["name"].as_str().unwrap());
            insert(resources, &snapshot, body.clone())?;
        }
        "addInstances" | "removeInstances" => {
            let member = &body["instances"][0];
            let key = format!("{key}/members/{}", key_of(&member["instance"]).rsplit('/').next().unwrap());
            match verb {
                "addInstances" => add(resources, &key, member.clone()).map(drop)?,
                _ => require(resources.remove(&key).is_some(), "it is not a member")?,
            }
        }
        _ => machines::custom(resource, verb, call, body)?,
    }
    Ok(())
}
