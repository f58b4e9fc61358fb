//! Reads the settings of other steps than the running one, whose own `flags` inputs count too.

use super::binary;
use super::program::Program;
use crate::engine::{Context, Mode, Party};
use crate::workflow::Call;

/// `None` if the operation is not mapped, or its inputs cannot be evaluated.
pub fn of(context: &Context, party: &Party, operation: &str) -> Option<Context> {
    Context::new(context, &Call::of_node(&party.definition, operation)?, Mode::Preview(Default::default())).ok()
}

/// A step of each instance of a type that shares the program's folders.
pub fn of_neighbours(helm: &Program, type_name: &str, operation: &str) -> Vec<Context> {
    let context = &helm.context;
    let parties = context.parties().into_iter().filter(|party| party.types().includes(type_name));
    let parties = parties.filter_map(|party| context.this().other(party.id()));
    let parties = parties.filter(|party| binary::of(party).map(|binary| binary.id().clone()) == helm.binary);
    parties.filter_map(|party| of(context, &party, operation)).collect()
}
