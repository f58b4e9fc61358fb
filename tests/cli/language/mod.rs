//! Reading blueprints.

mod diagnostics;
mod files;
mod graph;
mod imports;
mod limits;
mod random;
