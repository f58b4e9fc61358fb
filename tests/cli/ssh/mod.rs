//! The fabric plugin and operations meant for a host agent, against the lab's OpenSSH servers.

mod agent;
mod commands;
mod faults;
pub mod host;
mod like_ssh;
mod logins;
mod minikube;
mod scripts;
mod tasks;
