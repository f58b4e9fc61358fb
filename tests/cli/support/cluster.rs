//! The lab's Kubernetes cluster, as seen through kubectl.

use std::io::{Seek, Write};
use std::process::Command;
use std::sync::LazyLock;

use base64::Engine;
use serde_json::{Value, json};

use super::{Ran, Running, Sandbox, lab};

/// A name that no other test has.
pub fn unique(prefix: &str) -> String {
    format!("{prefix}-{:08x}", rand::random::<u32>())
}

/// As the cluster's administrator.
pub fn kubectl(arguments: &[&str]) -> Ran {
    kubectl_with_stdin(arguments, "")
}

fn kubectl_with_stdin(arguments: &[&str], input: &str) -> Ran {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input.as_bytes()).and_then(|()| file.rewind()).unwrap();
    let kubeconfig = lab("KUBECONFIG");
    let options = ["--kubeconfig", &kubeconfig, "--cache-dir", &format!("{kubeconfig}.cache")];
    Running::start(Command::new("kubectl").args(options).args(arguments).stdin(file)).wait()
}

/// Makes the lab's the sandbox's own kubeconfig.
pub fn use_own_kubeconfig(sandbox: &mut Sandbox) {
    sandbox.set("KUBECONFIG", lab("KUBECONFIG"));
}

/// A kubeconfig that trusts the lab's authority, and needs no other file.
pub fn kubeconfig(server: &str, token: &str) -> Value {
    let authority = base64::engine::general_purpose::STANDARD.encode(std::fs::read(lab("LAB_KUBE_CA")).unwrap());
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "lab",
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
        "clusters": [{"name": "lab", "cluster": {"server": server, "certificate-authority-data": authority}}],
        "users": [{"name": "lab", "user": {"token": token}}],
    })
}

/// For a proxy in front of the lab's API server.
pub fn trusting_client() -> reqwest::Client {
    let authority = reqwest::Certificate::from_pem(&std::fs::read(lab("LAB_KUBE_CA")).unwrap()).unwrap();
    reqwest::Client::builder().no_proxy().tls_certs_only([authority]).build().unwrap()
}

/// What the API server answers to its administrator. This costs far less than a kubectl.
pub fn read(path: &str) -> Value {
    static CLIENT: LazyLock<(tokio::runtime::Runtime, reqwest::Client)> =
        LazyLock::new(|| (tokio::runtime::Runtime::new().unwrap(), trusting_client()));
    let (runtime, client) = &*CLIENT;
    let request = client.get(lab("LAB_KUBE_SERVER") + path).bearer_auth(lab("LAB_KUBE_TOKEN"));
    serde_json::from_slice(&runtime.block_on(async { request.send().await?.bytes().await }).unwrap()).unwrap()
}

/// One test's namespace. Dropping it begins its deletion.
pub struct Namespace {
    pub name: String,
}

impl Namespace {
    pub fn new() -> Namespace {
        let namespace = Namespace::unmade();
        let manifest = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace.name}});
        kubectl_with_stdin(&["create", "--raw", "/api/v1/namespaces", "-f", "-"], &manifest.to_string()).success();
        namespace
    }

    /// For a blueprint to create.
    pub fn unmade() -> Namespace {
        Namespace { name: unique("test") }
    }

    /// What kubectl prints, which must succeed.
    #[track_caller]
    pub fn kubectl(&self, arguments: &[&str]) -> String {
        kubectl(&[&["--namespace", &self.name], arguments].concat()).success().stdout
    }

    /// `object` is `KIND/NAME`.
    #[track_caller]
    pub fn get(&self, object: &str) -> Option<Value> {
        serde_json::from_str(&self.kubectl(&["get", object, "--ignore-not-found", "-o", "json"])).ok()
    }

    /// The sorted names of the objects of some kinds, less those that every namespace is given.
    #[track_caller]
    pub fn names(&self, kinds: &str) -> Vec<String> {
        let listed = self.kubectl(&["get", kinds, "-o", "jsonpath={.items[*].metadata.name}"]);
        let own = listed.split_whitespace().filter(|name| !["default", "kube-root-ca.crt"].contains(name));
        let mut names: Vec<_> = own.map(String::from).collect();
        names.sort();
        names
    }

    #[track_caller]
    pub fn apply(&self, yaml: &str) {
        let arguments =
            ["apply", "--server-side", "--force-conflicts", "--validate=false", "-n", &self.name, "-f", "-"];
        kubectl_with_stdin(&arguments, yaml).success();
    }

    /// Merges `status` into an object's, as its controller would.
    #[track_caller]
    pub fn set_status(&self, object: &str, status: Value) {
        let patch = json!({"status": status}).to_string();
        self.kubectl(&["patch", object, "--subresource=status", "--type=merge", "-p", &patch]);
    }

    /// Stands in for the kubelet, for the pods that exist now.
    #[track_caller]
    pub fn mark_pods_ready(&self) {
        let ready = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
        self.names("pods").iter().for_each(|pod| self.set_status(&format!("pod/{pod}"), ready.clone()));
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        kubectl(&["delete", "--raw", &format!("/api/v1/namespaces/{}", self.name)]);
    }
}
