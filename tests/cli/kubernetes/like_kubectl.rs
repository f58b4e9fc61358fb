//! Seeded: after any ordinary edit, the cluster has what a fresh `kubectl apply` of the manifest would give.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::support::seeds;

const ROUNDS: usize = 4;

fn first_objects() -> Vec<Value> {
    let workload = |kind: &str, name: &str| {
        let pod =
            json!({"nodeSelector": {"fits": "none"}, "containers": [{"name": "main", "image": "lab.invalid/a:1"}]});
        let template = json!({"metadata": {"labels": {"app": name}}, "spec": pod});
        let spec = json!({"replicas": 0, "selector": {"matchLabels": {"app": name}}, "template": template});
        json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
    };
    let plain = |kind: &str| json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "web"}});
    let mut service = plain("Service");
    service["spec"] = json!({"ports": [{"port": 80}]});
    vec![workload("Deployment", "web"), workload("StatefulSet", "db"), service, plain("ConfigMap"), plain("Secret")]
}

/// The fields of a kind that are edited, each with its values. Null removes it.
fn choices(kind: &str) -> Vec<(&'static str, Value)> {
    let variable = |name, value| json!({"name": name, "value": value});
    let from_field = json!({"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}});
    let side = json!({"name": "side", "image": "lab.invalid/b:1", "ports": [{"containerPort": 9}]});
    let mut all = vec![("/metadata/labels", json!([null, {"a": "1"}, {"a": "2", "b": "1"}]))];
    all.extend(match kind {
        "Deployment" | "StatefulSet" => vec![
            ("/spec/template/spec/containers/0/image", json!(["lab.invalid/a:1", "lab.invalid/a:2"])),
            ("/spec/template/spec/containers/0/env", json!([null, [variable("A", "1")], [variable("B", "1"), from_field]])),
            ("/spec/template/spec/containers/0/args", json!([null, ["a"], ["a", "b"]])),
            ("/spec/template/spec/containers/0/ports", json!([null, [{"containerPort": 80}], [{"containerPort": 81, "name": "a"}]])),
            ("/spec/template/spec/containers/0/livenessProbe", json!([null, {"httpGet": {"port": 80}}, {"exec": {"command": ["true"]}}])),
            ("/spec/template/spec/containers/0/resources", json!([null, {"limits": {"cpu": 1}}, {"requests": {"memory": "1Mi"}}])),
            ("/spec/template/spec/containers/1", json!([null, side])),
            ("/spec/template/spec/initContainers", json!([null, [{"name": "first", "image": "lab.invalid/b:1"}]])),
            ("/spec/template/spec/volumes", json!([null, [{"name": "v", "emptyDir": {}}], [{"name": "v", "configMap": {"name": "web"}}]])),
            ("/spec/template/spec/serviceAccountName", json!([null, "other"])),
            ("/spec/minReadySeconds", json!([null, 5])),
        ],
        "Service" => vec![
            ("/spec/type", json!([null, "NodePort", "LoadBalancer", "ClusterIP"])),
            ("/spec/ports", json!([[{"port": 80}], [{"port": 8080}], [{"name": "a", "port": 80}, {"name": "b", "port": 53, "protocol": "UDP"}]])),
            ("/spec/selector", json!([null, {"app": "web"}, {"app": "db"}])),
            ("/spec/sessionAffinity", json!([null, "ClientIP"])),
        ],
        "Secret" => vec![("/stringData", json!([null, {"a": "1"}, {"a": "2", "b": "1"}]))],
        _ => vec![("/data", json!([null, {"a": "1"}, {"a": "2", "b": "1"}]))],
    });
    let rolling = json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 2}});
    let strategy = match kind {
        "Deployment" => ("/spec/strategy", json!([null, {"type": "Recreate"}, rolling])),
        "StatefulSet" => ("/spec/updateStrategy", json!([null, {"type": "OnDelete"}])),
        _ => return all,
    };
    all.extend(vec![strategy; 3]);
    all
}

fn edit(objects: &mut [Value], random: &mut StdRng) {
    let object = &mut objects[random.random_range(0..objects.len())];
    let choices = choices(object["kind"].as_str().unwrap());
    let (pointer, values) = choices.choose(random).unwrap();
    let value = values.as_array().unwrap().choose(random).unwrap().clone();
    let (parent, name) = pointer.rsplit_once('/').unwrap();
    match object.pointer_mut(parent).unwrap() {
        Value::Array(items) => {
            items.truncate(name.parse().unwrap());
            items.extend(Some(value).filter(|value| !value.is_null()));
        }
        Value::Object(fields) if value.is_null() => _ = fields.shift_remove(name),
        parent => parent[name] = value,
    }
}

/// Less what the server assigns.
fn contents(listed: &str) -> Vec<Value> {
    let mut objects = serde_json::from_str::<Value>(listed).unwrap()["items"].as_array().unwrap().clone();
    for object in &mut objects {
        object["metadata"] = json!({"name": object["metadata"]["name"], "labels": object["metadata"]["labels"]});
        object["status"] = Value::Null;
        if object["kind"] == "Service" {
            object["spec"]["clusterIP"] = Value::Null;
            object["spec"]["clusterIPs"] = Value::Null;
            for port in object["spec"]["ports"].as_array_mut().unwrap() {
                port["nodePort"] = port["nodePort"].is_number().into();
            }
        }
    }
    objects
}

fn play(seed: u64, empty: &Namespace) {
    let (mut random, mut objects) = (StdRng::seed_from_u64(seed), first_objects());
    let properties = "validate_resource_status: false, file: {resource_path: app.yaml}";
    let dev = Dev::with_nodes(&node("app", "FileDefinedResource", properties, ""));
    let path = dev.path("app.yaml").display().to_string();
    for round in 0..=ROUNDS {
        (0..if round == 0 { 40 } else { 12 }).for_each(|_| edit(&mut objects, &mut random));
        dev.write("app.yaml", objects.iter().map(|object| format!("---\n{object}\n")).collect::<String>());
        if let (0, Some(first_author)) = (round, [None, Some("create"), Some("apply")][seed as usize % 3]) {
            dev.ns.kubectl(&[first_author, "-f", &path]);
        }
        let ran = dev.ctl("install");
        assert_eq!(ran.status, Some(0), "seed {seed}, round {round}: {}", ran.stderr);
        let fresh = contents(&empty.kubectl(&["apply", "--dry-run=server", "-o", "json", "-f", &path]));
        for (found, fresh) in contents(&dev.ns.kubectl(&["get", "-o", "json", "-f", &path])).iter().zip(&fresh) {
            assert!(found == fresh, "seed {seed}, round {round}:\n{found}\nis not\n{fresh}");
        }
        assert_eq!(dev.plan(""), NONE, "seed {seed}, round {round}");
    }
}

/// `CTL_TEST_SEEDS=FIRST..END` tries others.
#[test]
fn edits_end_as_a_fresh_kubectl_apply_whoever_made_the_objects() {
    let empty = Namespace::new();
    seeds(0..6).for_each(|seed| play(seed, &empty));
}
