//! The names that a release made public and that ctl no longer uses. Each layer re-exports its own from here.
//!
//! An enum keeps its old name by `pub use`, since its variants cannot be imported through an alias.

#![allow(deprecated)]

mod kubernetes;
mod methods;
pub mod shared;

pub mod topology {
    pub use crate::topology::evaluate::EvalError as Fault;
}

pub mod workflow {
    #[deprecated = "ctl calls this an instance's spec"]
    pub type Definition = crate::workflow::InstanceSpec;
    #[deprecated = "ctl calls this a deployment's snapshot"]
    pub type Model = crate::workflow::DeploymentSnapshot;
}

pub mod engine {
    use crate::engine;
    pub use crate::engine::event::EventKind as What;

    #[deprecated = "write `Result<T, Failure>`"]
    pub type Outcome<T = serde_json::Value> = Result<T, engine::Failure>;
    #[deprecated = "ctl calls this a node instance"]
    pub type Party = engine::NodeInstance;
    #[deprecated = "ctl calls this an open deployment"]
    pub type Live = engine::OpenDeployment;
    #[deprecated = "ctl calls this an event's source"]
    pub type Who = engine::EventSource;
    #[deprecated = "ctl calls this a run's summary"]
    pub type Tally = engine::RunSummary;
    #[deprecated = "ctl calls these a session's options"]
    pub type Surroundings = engine::SessionOptions;
    #[deprecated = "ctl calls these a child's options"]
    pub type Terms = engine::ChildOptions;
}

pub mod run {
    #[deprecated = "ctl calls this importing"]
    pub mod adopt {
        pub use crate::run::import::{ExportedSecret, Installed, Passphrase};

        pub type Adopted = crate::run::import::Imported;
    }
}
