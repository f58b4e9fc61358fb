//! AWS credentials, signed requests and EKS tokens.
//!
//! Parameters and replies are JSON with the names of the API reference, which are those that blueprints use.

mod client;
mod config;
mod credentials;
mod error;
mod form;
mod request;
mod token;
mod xml;

pub use client::Client;
pub use config::{Config, is_credential};
pub use error::Error;
pub use request::{Request, Service};
pub use token::{TOKEN_PREFIX, issue_kubeconfig, renew_token, sign_token, token_for_command};
