//! The address of a resource or a collection.

use serde::{Deserialize, Serialize};
use url::Url;

use crate::client::gcp::{redirected, web_url};
use crate::sdk::encoding::escape;
use crate::sdk::environment::variable;
use crate::sdk::{Error, Result};
use crate::state::Identity;

/// How the identity of every Google resource begins.
pub const SCHEME: &str = "gcp:";

/// One of Google's REST APIs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Api {
    Compute,
    Container,
    Dns,
    Iam,
    Logging,
    Monitoring,
    PubSub,
    ResourceManager,
    Storage,
    Upload,
}

impl Api {
    /// Its host under `googleapis.com`, and the start of its paths.
    fn root(self) -> (&'static str, &'static str) {
        match self {
            Api::Compute => ("compute", "compute/v1"),
            Api::Container => ("container", "v1"),
            Api::Dns => ("dns", "dns/v1"),
            Api::Iam => ("iam", "v1"),
            Api::Logging => ("logging", "v2"),
            Api::Monitoring => ("monitoring", "v3"),
            Api::PubSub => ("pubsub", "v1"),
            Api::ResourceManager => ("cloudresourcemanager", "v1"),
            Api::Storage => ("storage", "storage/v1"),
            Api::Upload => ("storage", "upload/storage/v1"),
        }
    }

    /// The host that stands in for this API, and takes no token.
    pub fn emulator(self) -> Option<String> {
        if self == Api::PubSub { variable("PUBSUB_EMULATOR_HOST") } else { None }
    }
}

/// Where a resource or a collection is. Each segment is as the user wrote it, and is escaped only in a URL.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ResourcePath {
    pub api: Api,
    segments: Vec<String>,
}

impl ResourcePath {
    pub fn new(api: Api, segments: &[&str]) -> ResourcePath {
        ResourcePath { api, segments: vec![] }.join(segments)
    }

    /// From a resource name such as `projects/p/topics/t`.
    pub fn of_name(api: Api, name: &str) -> ResourcePath {
        ResourcePath { api, segments: name.trim_matches('/').split('/').map(String::from).collect() }
    }

    /// From a Compute URL, whole or partial. One that names no project is in `project`.
    pub fn of_reference(reference: &str, project: &str) -> Option<ResourcePath> {
        let path = reference.strip_prefix("https://").or(reference.strip_prefix("http://"));
        let path = path.and_then(|rest| rest.get(rest.find("/projects/")? + 1..)).unwrap_or(reference);
        match path.split_once('/')?.0 {
            "projects" => Some(ResourcePath::of_name(Api::Compute, path)),
            "global" | "regions" | "zones" => {
                Some(ResourcePath::of_name(Api::Compute, &format!("projects/{project}/{path}")))
            }
            _ => None,
        }
    }

    pub fn join(&self, more: &[&str]) -> ResourcePath {
        let segments = self.segments.iter().cloned().chain(more.iter().map(ToString::to_string));
        ResourcePath { api: self.api, segments: segments.collect() }
    }

    pub fn first(&self, count: usize) -> ResourcePath {
        ResourcePath { api: self.api, segments: self.segments.iter().take(count).cloned().collect() }
    }

    pub fn up(&self, count: usize) -> ResourcePath {
        self.first(self.segments.len().saturating_sub(count))
    }

    /// The GKE cluster that this is, or is part of: `projects/P/locations/L/clusters/C`.
    pub fn cluster(&self) -> ResourcePath {
        self.first(6)
    }

    pub fn name(&self) -> &str {
        self.segments.last().map_or("", String::as_str)
    }

    /// The segment that follows the name of a collection, such as `zones`.
    pub fn after(&self, collection: &str) -> Option<&str> {
        self.segments.iter().skip_while(|segment| *segment != collection).nth(1).map(String::as_str)
    }

    pub fn project(&self) -> &str {
        self.after("projects").unwrap_or_default()
    }

    pub fn identity(&self) -> Identity {
        format!("{SCHEME}{}/{self}", self.api.root().0).into()
    }

    pub(super) fn url(&self, verb: Option<&str>) -> Result<Url> {
        // A URL has no way to escape these, and each would address something else.
        if self.segments.iter().any(|segment| matches!(segment.as_str(), "" | "." | "..")) {
            return Err(Error::fatal(format!("`{self}` has an empty or impossible name in it")));
        }
        let (host, start) = self.api.root();
        let path = self.segments.iter().map(|segment| escape(segment)).collect::<Vec<_>>().join("/");
        let mark = if self.api == Api::Compute { '/' } else { ':' };
        let path = format!("{start}/{path}{}", verb.map(|verb| format!("{mark}{verb}")).unwrap_or_default());
        Ok(match self.api.emulator() {
            Some(host) => web_url("PUBSUB_EMULATOR_HOST", &format!("http://{host}/{path}"))?,
            None => redirected(&format!("https://{host}.googleapis.com/{path}"))?,
        })
    }
}

impl std::fmt::Display for ResourcePath {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.segments.join("/"))
    }
}
