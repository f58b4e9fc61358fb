//! The Terraform plugin, on the lab's OpenTofu and Terraform.

/// Makes each `fn NAME(program: &str)` a test of both programs.
macro_rules! on_both_programs {
    ($($name:ident),* $(,)?) => {
        mod tofu {
            $(#[test] fn $name() { super::$name("tofu") })*
        }
        mod terraform {
            $(#[test] fn $name() { super::$name("terraform") })*
        }
    };
}

mod backends;
mod cloudify;
mod keeper;
mod lifecycle;
mod program;
pub mod project;
mod reference;
mod settings;
pub mod sources;
mod sweep;
mod workflows;
