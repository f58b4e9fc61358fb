//! These need the lab's `pods` and `builder`.

mod commands;
mod configuration;
mod forwards;
mod images;
mod rounds;
mod sync;
mod types;
