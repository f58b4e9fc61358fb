//! Works out the paths that `get_file` is given by other functions.

use super::{Evaluator, Scope, Topology};
use crate::blueprint::{ComputedPaths, Diagnostic, Report};

/// Moves each path that is `wanted` to the `known` ones. One that needs an input which has no value yet stays unknown,
/// and is a mistake only if the topology `has_all_inputs`.
pub(crate) fn compute_paths(topology: &Topology, has_all_inputs: bool, paths: &mut ComputedPaths, report: &mut Report) {
    for call in std::mem::take(&mut paths.wanted) {
        let why = match Evaluator::without_state(topology).value(&call, &Scope::Deployment) {
            Ok(serde_json::Value::String(path)) => {
                paths.known.insert(ComputedPaths::key(&call), path);
                continue;
            }
            Ok(_) if !has_all_inputs => continue,
            Ok(value) => format!("this gives {value}"),
            Err(error) => error.to_string(),
        };
        let error = Diagnostic::error("the path of `get_file` must be text that is known before the run");
        report.add(error.at(call.span, why));
    }
}
