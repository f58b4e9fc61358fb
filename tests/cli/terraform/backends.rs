//! A backend of the user's own, and moving the state.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, Method, StatusCode, Uri};
use serde_json::{Value, json};

use super::project::{ECHO, Project, chain, thing};
use crate::support::{Server, eventually};

on_both_programs!(
    the_modules_own_backend_keeps_the_state_and_a_change_of_place_is_refused,
    migrate_state_moves_it_out_and_back_with_no_secret_in_sight,
    a_killed_ctl_leaves_no_lock_and_another_persons_lock_is_never_forced,
    a_state_that_the_backend_refuses_is_sealed_and_given_to_it_later,
);

const PASSWORD: &str = "backend-password";

/// Terraform's `http` backend, by path.
pub struct Backend {
    server: Server,
    held: Arc<Mutex<Held>>,
}

#[derive(Default)]
struct Held {
    states: HashMap<String, String>,
    lock: Option<String>,
    refuses_states: bool,
}

impl Backend {
    pub fn start() -> Backend {
        let held = Arc::<Mutex<Held>>::default();
        let shared = held.clone();
        let answer = move |method: Method, uri: Uri, headers: HeaderMap, body: String| {
            let mut held = shared.lock().unwrap();
            let is_known =
                headers.get("authorization").is_some_and(|given| given == "Basic bWU6YmFja2VuZC1wYXNzd29yZA==");
            std::future::ready(match (method.as_str(), held.lock.clone()) {
                _ if !is_known => (StatusCode::UNAUTHORIZED, String::new()),
                ("GET", _) => held
                    .states
                    .get(uri.path())
                    .map_or((StatusCode::NOT_FOUND, String::new()), |state| (StatusCode::OK, state.clone())),
                ("POST", _) if held.refuses_states => (StatusCode::FORBIDDEN, String::new()),
                ("LOCK", Some(holder)) => (StatusCode::LOCKED, holder),
                (method, _) => {
                    match method {
                        "POST" => drop(held.states.insert(uri.path().into(), body)),
                        _ => held.lock = (method == "LOCK").then_some(body),
                    }
                    (StatusCode::OK, String::new())
                }
            })
        };
        Backend { server: Server::start(axum::Router::new().fallback(answer)), held }
    }

    fn options(&self, name: &str) -> Value {
        let address = format!("{}/{name}", self.server.url);
        json!({"address": address, "lock_address": address, "unlock_address": address, "username": "me"})
    }

    /// As a Module's property, with the password in the environment.
    pub fn property(&self, name: &str) -> Value {
        json!({"name": "http", "options": self.options(name), "credentials": {"TF_HTTP_PASSWORD": PASSWORD}})
    }

    /// The names of the resources in one of its states.
    fn resources(&self, name: &str) -> Vec<String> {
        let state: Value = serde_json::from_str(&self.held.lock().unwrap().states[&format!("/{name}")]).unwrap();
        state["resources"].as_array().unwrap().iter().map(|one| one["name"].as_str().unwrap().into()).collect()
    }

    pub fn put(&self, name: &str, state: String) {
        self.held.lock().unwrap().states.insert(format!("/{name}"), state);
    }
}

fn the_modules_own_backend_keeps_the_state_and_a_change_of_place_is_refused(program: &str) {
    let (mut dev, backend) = (Project::new(program, &format!("{ECHO}{}", thing("a", ""))), Backend::start());
    dev.set("TF_HTTP_PASSWORD", PASSWORD);
    let declare = |name| {
        dev.write("tf/state.tf.json", json!({"terraform": {"backend": {"http": backend.options(name)}}}).to_string())
    };
    declare("first");
    dev.ctl("install").success();
    assert_eq!((backend.resources("first"), dev.output("text")), (vec!["a".into(), "echo".into()], json!("one")));
    dev.calls();
    dev.ctl("plan --check").success();
    assert_eq!(dev.calls(), ["plan"]);

    dev.ctl("install -d twin").status(1).says("has the state of `infra_").says("of deployment `app`");
    dev.ctl("uninstall -d twin").success();

    declare("second");
    dev.ctl("install --yes").status(1).says("does not have the state that this module last had").says("migrate_state");
    std::fs::remove_file(dev.path("tf/state.tf.json")).unwrap();
    dev.ctl("install --yes")
        .status(1)
        .says("the module's state is in the backend `http`, but it would now use ctl's store");
    assert_eq!(dev.world(), ["a"]);
    dev.uninstall();
    assert_eq!(backend.resources("first"), [""; 0]);
}

#[test]
fn a_local_backend_is_overridden_unless_it_has_a_state() {
    let dev = Project::new("terraform", ECHO);
    let path = dev.outside("plain.tfstate");
    dev.write("tf/backend.tf", format!("terraform {{\n backend \"local\" {{ path = {path:?} }}\n}}"));
    std::fs::write(&path, r#"{"version": 4, "serial": 1, "lineage": "x", "resources": []}"#).unwrap();
    dev.ctl("install").status(1).says("which ctl would not use");
    std::fs::remove_file(&path).unwrap();
    dev.ctl("install").success();
    assert_eq!((path.exists(), dev.output("text")), (false, json!("one")));
}

fn migrate_state_moves_it_out_and_back_with_no_secret_in_sight(program: &str) {
    let (dev, backend) = (Project::new(program, &thing("a", "")), Backend::start());
    dev.ctl("install").success();
    let made = dev.files_in("world");
    dev.configure(json!({"backend": backend.property("first")}));
    dev.ctl("install --yes").status(1).says("the module's state is in ctl's store").says("migrate_state");

    let migrate = |parameters: Value| dev.ctl_with(&["run-workflow", "migrate_state", "-p", &parameters.to_string()]);
    let to = |name| json!({"backend": {"name": "http", "options": backend.options(name)}, "backend_config": {"password": PASSWORD}});
    let foreign = json!({"version": 4, "serial": 3, "lineage": "another", "resources": [{
        "mode": "managed", "type": "terraform_data", "name": "theirs", "provider": "provider[\"terraform.io/builtin/terraform\"]",
        "instances": [{"schema_version": 0, "attributes": {"id": "1"}}],
    }]});
    backend.put("taken", foreign.to_string());
    migrate(to("taken")).status(1).says("has another state there already");
    migrate(to("first")).success();
    assert_eq!((backend.resources("first"), backend.resources("taken")), (vec!["a".into()], vec!["theirs".into()]));
    dev.ctl("install").success();
    dev.ctl("plan --check").success();
    dev.assert_not_on_disk(PASSWORD);
    assert!(!dev.whole_calls().concat().contains(PASSWORD));

    // A migration stands while the blueprint is as it was.
    migrate(json!({"backend": {"name": "local"}})).success();
    drop(backend);
    dev.ctl("plan --check").success();
    assert_eq!(dev.files_in("world"), made);
    dev.uninstall();
}

fn a_killed_ctl_leaves_no_lock_and_another_persons_lock_is_never_forced(program: &str) {
    let (dev, backend) = (Project::new(program, &chain()), Backend::start());
    dev.configure(json!({"backend": backend.property("first")}));
    dev.run_until("install", "b").kill();
    assert!(backend.held.lock().unwrap().lock.is_some());
    dev.open_gate("b");
    eventually("the lock is given back", || backend.held.lock().unwrap().lock.is_none());
    dev.ctl("install").success();
    assert_eq!((dev.world(), backend.resources("first").len()), (vec!["a".into(), "b".into(), "c".into()], 3));

    backend.held.lock().unwrap().lock = Some(json!({"ID": "their-lock", "Who": "a teammate"}).to_string());
    dev.ctl("uninstall").status(1).says("Error acquiring the state lock").says("their-lock");
    assert_eq!(dev.world().len(), 3);
    dev.ctl("terraform infra -- force-unlock -force their-lock").success();
    dev.uninstall();
}

fn a_state_that_the_backend_refuses_is_sealed_and_given_to_it_later(program: &str) {
    let (dev, backend) = (Project::new(program, &chain()), Backend::start());
    dev.configure(json!({"backend": backend.property("first")}));
    let running = dev.run_until("install", "c");
    backend.held.lock().unwrap().refuses_states = true;
    dev.open_gate("c");
    running.wait().status(1);
    dev.assert_not_on_disk("lineage");

    backend.held.lock().unwrap().refuses_states = false;
    dev.ctl("install").success().says("giving the backend the state");
    assert_eq!((dev.world(), backend.resources("first").len()), (vec!["a".into(), "b".into(), "c".into()], 3));
    dev.uninstall();
}
