//! The dev loop, the commands that work on pods, and the types of `plugin:ctl`.

mod command;
mod draft;
mod language;
mod render;
pub mod shop;
mod with_pods;
