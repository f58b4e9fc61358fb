//! The fabric plugin and operations meant for a host agent, against the lab's OpenSSH servers.

mod agent;
mod commands;
mod faults;
mod host;
mod logins;
mod scripts;
mod tasks;
