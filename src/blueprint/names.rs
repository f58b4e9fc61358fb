//! The names that the language gives a meaning to, and the ids that blueprints coin.

/// Spells a standard name in full. Built-in definitions write `$.` for the same prefix.
#[macro_export]
macro_rules! standard {
    ($name:literal) => {
        concat!("cloudify.", $name)
    };
}

pub const PREFIX: &str = standard!("");
pub const ROOT: &str = standard!("nodes.Root");
pub const COMPUTE: &str = standard!("nodes.Compute");
/// The types whose nodes install deployments of their own.
pub const MAKE_DEPLOYMENTS: [&str; 2] = [standard!("nodes.Component"), standard!("nodes.DeploymentProxy")];
pub const DEPENDS_ON: &str = standard!("relationships.depends_on");
pub const CONTAINED_IN: &str = standard!("relationships.contained_in");
pub const EARLY_START: &str = standard!("relationships.depends_on_lifecycle_operation");
pub const LIFECYCLE: &str = standard!("interfaces.lifecycle");
pub const SCALING_POLICY: &str = standard!("policies.scaling");
pub const NAMESPACE_DELIMITER: &str = "--";
pub const PARENT_LABEL: &str = "csys-obj-parent";
/// The plugin of ctl's own types, whose import also brings `depends_on` and `get_file`.
pub(crate) const OWN_PLUGIN: &str = "ctl";
/// Among the plugins' properties: the members of every group, scaling or not, which Ansible's inventories need.
pub(crate) const GROUP_MEMBERS: &str = "group members";
/// Among the plugins' properties: the entries of `plugins` that a Python plugin may have to run.
pub(crate) const DECLARED_PLUGINS: &str = "declared plugins";
pub(crate) const GET_FILE: &str = "get_file";

/// Declares a cheaply cloned text id that cannot be mixed up with another kind.
#[macro_export]
macro_rules! id_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
        pub struct $name(std::sync::Arc<str>);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.into())
            }
        }

        impl From<String> for $name {
            fn from(text: String) -> Self {
                Self(text.into())
            }
        }

        impl std::borrow::Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

id_type! {
    /// A template's name, or a group's: the two share one space. One node may have many instances.
    NodeId
}
