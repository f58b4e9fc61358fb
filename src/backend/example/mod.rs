//! The back end that `docs/back-ends.md` walks through. It is compiled only for its tests.

mod notes;
mod tests;
