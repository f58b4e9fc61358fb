//! Warns of an operation whose name is a slip for one that workflows run. It is valid, and would never run.

use super::{Diagnostic, Operations, Parser};
use crate::standard;

const INTERFACES: [(&str, &str); 4] = [
    (
        standard!("interfaces.lifecycle"),
        "precreate create configure start poststart prestop stop delete postdelete pull check_drift preupdate update \
         postupdate update_config update_apply update_postapply preheal heal postheal",
    ),
    (standard!("interfaces.relationship_lifecycle"), "preconfigure postconfigure establish unlink check_drift update"),
    (standard!("interfaces.validation"), "create delete creation deletion check_status check_drift"),
    (standard!("interfaces.monitoring"), "start stop"),
];

fn meant(name: &str) -> Option<String> {
    let (interface, operation) = name.rsplit_once('.')?;
    let (known, operations) = INTERFACES.iter().find(|(known, _)| strsim::osa_distance(known, interface) <= 2)?;
    if operations.split(' ').any(|one| one == operation) {
        return (*known != interface).then(|| format!("{known}.{operation}"));
    }
    let allowed = if operation.len() > 7 { 2 } else { 1 };
    let near = operations.split(' ').min_by_key(|one| strsim::osa_distance(one, operation))?;
    // `restart`, `recreate` and `reconfigure` are words of their own.
    (strsim::osa_distance(near, operation) <= allowed && !operation.starts_with("re"))
        .then(|| format!("{known}.{near}"))
}

impl Parser<'_> {
    pub(super) fn check_spelling(&mut self, operations: &Operations) {
        for (name, operation) in operations {
            if !self.report.is_builtin(operation.span)
                && let Some(meant) = meant(name)
            {
                let warning = Diagnostic::warning(format!("no workflow runs `{name}`"));
                self.report
                    .add(warning.at(operation.span, "never runs by itself").help(format!("did you mean `{meant}`?")));
            }
        }
    }
}
