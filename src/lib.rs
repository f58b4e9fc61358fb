//! Runs Cloudify blueprints with no Manager. `docs/architecture.md` follows one install through the layers,
//! each of which imports only from those before it: `yaml`, `blueprint`, `topology`, `state`, `workflow`,
//! `engine`, `run`, `sdk`, `client`, `scripting`, `backend`, `ui`, `cli`.

pub mod backend;
pub mod blueprint;
pub mod cli;
mod client;
mod compat;
pub mod engine;
pub mod run;
mod scripting;
mod sdk;
pub mod state;
pub mod topology;
pub mod ui;
pub mod workflow;
pub mod yaml;
