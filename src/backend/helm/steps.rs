//! Reads the settings of other steps than the running one, whose own `flags` inputs count too.

use super::binary;
use super::program::Program;
use crate::engine::{Context, Mode, NodeInstance};
use crate::workflow::Call;

/// `None` if the operation is not mapped, or its inputs cannot be evaluated.
pub fn of(context: &Context, instance: &NodeInstance, operation: &str) -> Option<Context> {
    Context::new(context, &Call::of_node(&instance.definition, operation)?, Mode::Preview(Default::default())).ok()
}

/// A step of each instance of a type that shares the program's folders.
pub fn of_neighbours(helm: &Program, type_name: &str, operation: &str) -> Vec<Context> {
    let context = &helm.context;
    let instances = context.instances().into_iter().filter(|instance| instance.types().includes(type_name));
    let instances = instances.filter_map(|instance| context.this().other(instance.id()));
    let instances = instances.filter(|instance| binary::of(instance).map(|binary| binary.id().clone()) == helm.binary);
    instances.filter_map(|instance| of(context, &instance, operation)).collect()
}
