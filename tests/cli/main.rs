//! Tests of the real binary. One test program, since each costs a link.

mod ansible;
mod aws;
mod commands;
mod deployment;
mod dev;
mod engine;
mod faults;
mod gcp;
mod growth;
mod hello;
mod helm;
mod kubernetes;
mod language;
mod library;
mod manual;
mod messages;
mod model;
mod plugins;
mod script;
mod ssh;
mod state;
mod support;
mod teams;
mod terraform;
mod trace;
mod utilities;
