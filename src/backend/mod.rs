//! The back ends, a folder each. They know neither the store nor the terminal.

mod script;
pub mod shared;

use std::sync::Arc;

use crate::engine::{Backend, Registry};

/// A new back end is one more line here.
pub fn registry() -> Registry {
    #[rustfmt::skip]
    let backends: Vec<Arc<dyn Backend>> = vec![
        Arc::new(script::Script),
    ];
    Registry(backends)
}
