//! What there is to tell of running pods. With `--json` most of it is an event a line, so those shapes are public.

use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;

use crate::engine::{EventSource, Level};
use crate::state::DeploymentId;

/// An instance, of the deployment or of one of its children.
#[derive(Clone, Serialize)]
pub(crate) struct Who {
    pub deployment: DeploymentId,
    pub depth: usize,
    #[serde(flatten)]
    pub source: EventSource,
}

impl Who {
    pub fn name(&self) -> String {
        if self.depth == 0 { self.source.name().into() } else { format!("{}/{}", self.deployment, self.source.name()) }
    }

    pub fn is(&self, other: &Who) -> bool {
        self.deployment == other.deployment && self.source.instance == other.source.instance
    }
}

#[derive(Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub(crate) enum News {
    PodLog {
        pod: String,
        container: String,
        /// A short name for the two.
        #[serde(skip)]
        label: String,
        message: String,
    },
    Forwarding {
        url: String,
        /// Such as `service/api:80`.
        target: String,
    },
    Synced {
        files: usize,
        containers: usize,
        seconds: f64,
        /// It follows a save, and not the start of a container.
        #[serde(skip)]
        is_of_save: bool,
    },
    Log {
        level: Level,
        message: String,
    },
    /// A file that is to be synced.
    #[serde(skip)]
    Saved(PathBuf),
    /// Why copying files will not do.
    #[serde(skip)]
    NeedsBuild(String),
}

impl News {
    pub fn warning(message: impl Into<String>) -> News {
        News::Log { level: Level::Warning, message: message.into() }
    }
}

/// Whoever hears the news. It is about no one instance if there is no `Who`.
pub(crate) type Teller = Arc<dyn Fn(Option<&Who>, News) + Send + Sync>;
