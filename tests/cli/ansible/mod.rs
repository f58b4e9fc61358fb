//! The Ansible plugin, on the lab's two versions of ansible-core and its sshd.

/// Makes each `fn NAME(ansible: &str)` a test of both versions. `ansible` is the variable that names its environment.
macro_rules! on_both_versions {
    ($($name:ident),* $(,)?) => {
        mod newest {
            $(#[test] fn $name() { super::$name("LAB_ANSIBLE") })*
        }
        mod oldest {
            $(#[test] fn $name() { super::$name("LAB_OLD_ANSIBLE") })*
        }
    };
}

mod failures;
mod inventories;
mod lifecycle;
mod program;
pub mod project;
mod reference;
mod settings;
