//! The crate as a library: its layers, and what a release has promised to its callers.

#![allow(deprecated)]

mod layers;
mod outside_backend;
mod paths;
