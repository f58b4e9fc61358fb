//! A stand-in for Google Cloud on loopback. It keeps state, takes its time, and refuses what Google would.
//! It knows nothing of Google's schemas. The tests in `reference` hold it to those, and are skipped without them.

mod auth;
mod compute;
mod forms;
mod gke;
mod gke_updates;
mod machines;
mod schema;
mod services;
mod world;

use std::sync::{Arc, Mutex, MutexGuard};

use axum::http::{HeaderMap, Method, StatusCode, Uri};
use serde_json::{Value, json};

pub use self::gke_updates::slot;
pub use self::schema::{discovery_document, violations};
use self::world::World;
pub use self::world::{Call, Resources, Trap};
use crate::support::{Sandbox, Server, eventually};

pub const PROJECT: &str = "demo-project";
pub const ZONE: &str = "us-east1-b";

pub struct Fake {
    server: Server,
    world: Arc<Mutex<World>>,
}

impl Fake {
    pub fn start() -> Fake {
        let world = Arc::new(Mutex::new(World::new()));
        let shared = world.clone();
        let serve = move |method: Method, uri: Uri, headers: HeaderMap, bytes: axum::body::Bytes| {
            let answer = shared.lock().unwrap().receive(Call::new(&method, &uri, headers, &bytes));
            async move {
                let Some((status, body)) = answer else { return std::future::pending().await };
                (StatusCode::from_u16(status).unwrap(), axum::Json(body))
            }
        };
        Fake { server: Server::start(axum::Router::new().fallback(serve)), world }
    }

    fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap()
    }

    pub fn url(&self) -> &str {
        &self.server.url
    }

    /// A service account's key, whose `token_uri` is Google's own.
    pub fn key(&self) -> Value {
        json!({
            "type": "service_account",
            "project_id": PROJECT,
            "private_key_id": "0123456789abcdef",
            "private_key": auth::private_key(),
            "client_email": format!("deployer@{PROJECT}.iam.gserviceaccount.com"),
            "client_id": "100000000000000000001",
            "token_uri": "https://oauth2.googleapis.com/token",
            "client_x509_cert_url": "https://www.googleapis.com/robot/v1/metadata/x509/deployer",
            "universe_domain": "googleapis.com",
        })
    }

    /// Points `ctl` here. The key becomes the secret `gcp_credentials`, and the application-default credentials.
    pub fn attach(&self, sandbox: &mut Sandbox) {
        std::fs::write(sandbox.outside("key.json"), self.key().to_string()).unwrap();
        sandbox.set("GOOGLE_APPLICATION_CREDENTIALS", sandbox.outside("key.json"));
        sandbox.set("CTL_SECRET_gcp_credentials", self.key().to_string());
        sandbox.set("CLOUDSDK_COMPUTE_ZONE", ZONE);
        sandbox.set("CTL_GCP_ENDPOINT", self.url());
    }

    /// The token that is handed out, and accepted, from now on.
    pub fn issue_token(&self, token: &str) {
        self.world().token = token.into();
    }

    /// Gives new clusters a real API server, with its authority in PEM.
    pub fn serve_clusters_at(&self, server: &str, authority: &[u8]) {
        self.world().cluster_server = (server.trim_start_matches("https://").into(), authority.into());
    }

    /// Springs once, at the next request with this method whose path ends so.
    pub fn trap(&self, method: &'static str, path_end: &'static str, trap: Trap) {
        self.world().traps.push((method, path_end, trap));
    }

    /// From now on two requests in seven are refused, with 429 or 503.
    pub fn be_flaky(&self) {
        self.world().is_flaky = true;
    }

    pub fn wait_until_sprung(&self) {
        eventually("the request arrives", || self.world().traps.is_empty());
    }

    /// Runs a command, and kills it once this request has been taken up, with the reply unread.
    pub fn kill_during(&self, sandbox: &Sandbox, line: &str, method: &'static str, path_end: &'static str) {
        self.trap(method, path_end, Trap::WithholdReply);
        let running = sandbox.spawn(line);
        self.wait_until_sprung();
        running.kill();
    }

    /// What has been made and not deleted, such as `compute/projects/P/global/networks/N`, once pending work is done.
    pub fn resources(&self) -> Vec<String> {
        let (mut world, given) = (self.world(), World::new().resources);
        world.finish_everything();
        let is_deleted = |one: &Value| one["deleted"] == true || one["lifecycleState"] == "DELETE_REQUESTED";
        let made = world.resources.iter().filter(|(key, one)| !given.contains_key(*key) && !is_deleted(one));
        made.map(|(key, _)| key.clone()).collect()
    }

    /// The one resource whose key ends so.
    #[track_caller]
    pub fn get(&self, key_end: &str) -> Value {
        let resources = self.world().resources.clone();
        let found: Vec<_> = resources.iter().filter(|(key, _)| key.ends_with(key_end)).collect();
        assert_eq!(found.len(), 1, "looking for {key_end} in {:#?}", resources.keys());
        found[0].1.clone()
    }

    /// Changes the project behind `ctl`'s back.
    pub fn meddle(&self, change: impl FnOnce(&mut Resources)) {
        change(&mut self.world().resources);
    }

    /// The one key that ends so. A cluster's own pool is named as any other.
    #[track_caller]
    fn key_ending(&self, key_end: &str) -> String {
        let (end, pool) = key_end.split_at(key_end.find("/nodePools/").unwrap_or(key_end.len()));
        let keys: Vec<_> = self.world().resources.keys().filter(|key| key.ends_with(end)).cloned().collect();
        assert_eq!(keys.len(), 1, "looking for {key_end}");
        format!("{}{pool}", keys[0])
    }

    /// Changes one resource behind `ctl`'s back, and gives it as it is then.
    #[track_caller]
    pub fn edit(&self, key_end: &str, change: impl FnOnce(&mut Value)) -> Value {
        let (key, mut world) = (self.key_ending(key_end), self.world());
        let Ok(resource) = gke::locate(&mut world.resources, &key) else { panic!("there is no {key}") };
        change(resource);
        resource.clone()
    }

    /// Deletes a resource behind `ctl`'s back, with what goes with it.
    #[track_caller]
    pub fn delete(&self, key_end: &str) {
        let (key, mut world) = (self.key_ending(key_end), self.world());
        match key.split('/').next().unwrap() {
            "compute" => compute::remove(&mut world.resources, &key),
            "cloudresourcemanager" => {
                world.resources.get_mut(&key).unwrap()["lifecycleState"] = "DELETE_REQUESTED".into()
            }
            "iam" => world.resources.get_mut(&key).unwrap()["deleted"] = true.into(),
            _ => gke::remove(&mut world.resources, &key),
        }
    }

    /// From now on, each request that `is_forbidden` picks is refused with this status.
    pub fn forbid(&self, status: u16, is_forbidden: fn(&Call) -> bool) {
        self.world().forbidden = Some((status, is_forbidden));
    }

    /// Every request since the last call of this, or of `take_changes`.
    pub fn take_calls(&self) -> Vec<Call> {
        std::mem::take(&mut self.world().calls)
    }

    /// The requests so far with this method whose path ends so, refused ones included.
    pub fn calls(&self, method: &str, path_end: &str) -> Vec<Call> {
        self.world().calls.iter().filter(|call| call.matches(method, path_end)).cloned().collect()
    }

    /// The changes that were asked for since the last call of this, as `METHOD LAST_SEGMENT`.
    pub fn take_changes(&self) -> Vec<String> {
        let calls = self.take_calls().into_iter();
        let reads = ["token", "getIamPolicy", "listInstances"];
        let changes = calls.filter(|call| call.method != "GET" && !reads.iter().any(|end| call.path.ends_with(end)));
        changes.map(|call| format!("{} {}", call.method, call.path.rsplit(['/', ':']).next().unwrap())).collect()
    }

    /// Leaves the requests so far out of the check against Google's schemas.
    pub fn forget_answered(&self) {
        self.world().answered.clear();
    }

    /// Where the requests and replies so far depart from Google's schemas. It fails without the reference material.
    pub fn take_schema_violations(&self) -> Vec<String> {
        let answered = std::mem::take(&mut self.world().answered);
        answered.iter().flat_map(|(call, reply)| violations(call, reply.as_ref())).collect()
    }
}

/// Where the reference material is named, the traffic of every other test is put to use as well.
impl Drop for Fake {
    fn drop(&mut self) {
        if !std::thread::panicking() && std::env::var_os("CTL_REFERENCE").is_some() {
            assert_eq!(self.take_schema_violations(), [""; 0], "against Google's schemas");
        }
    }
}
