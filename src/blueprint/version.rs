//! The versions of the language.

use super::{Diagnostic, Report};
use crate::yaml::{Node, Span};

pub const VERSIONS: [&str; 6] = [
    "cloudify_dsl_1_0",
    "cloudify_dsl_1_1",
    "cloudify_dsl_1_2",
    "cloudify_dsl_1_3",
    "cloudify_dsl_1_4",
    "cloudify_dsl_1_5",
];
pub(super) const KEY: &str = "tosca_definitions_version";

/// `Version(3)` is `cloudify_dsl_1_3`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Version(pub u8);

impl Version {
    pub const LATEST: Version = Version(VERSIONS.len() as u8 - 1);

    pub fn read(node: &Node, report: &mut Report) -> Option<Version> {
        let name = node.as_str().map_or_else(|| node.to_value().to_string(), String::from);
        let found = VERSIONS.iter().position(|known| *known == name);
        if found.is_none() {
            let error = Diagnostic::error(format!("`{name}` is not a version of the blueprint language"));
            let help = format!("the versions are `{}` to `{}`", Version(0), Version::LATEST);
            report.add(error.at(node.span, "unknown version").help(help));
        }
        found.map(|minor| Version(minor as u8))
    }

    /// Reports a feature that came after this version. Built-in definitions serve every version, and so do an added
    /// plugin's: the official `plugin.yaml` files use more than `cloudify_dsl_1_3` has.
    pub fn require(self, since: u8, feature: &str, span: Span, report: &mut Report) {
        let since = Version(since);
        if self < since && !report.is_builtin(span) && !report.is_added(span) {
            let error = Diagnostic::error(format!("{feature} needs `{since}`, but the blueprint declares `{self}`"));
            report.add(error.at(span, "too new").help(format!("raise `{KEY}` in the main file")));
        }
    }
}

impl std::fmt::Display for Version {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(VERSIONS[usize::from(self.0)])
    }
}
