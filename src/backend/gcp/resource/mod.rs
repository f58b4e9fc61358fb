//! The one path by which every kind of resource is created, read, updated and deleted.

mod holders;
mod kind;
mod lifecycle;
mod preview;
mod protocol;
mod state;
mod update;

pub use holders::intents;
pub use kind::{Existing, Kind, Naming, Precedence, Shape, Wanted};
pub use lifecycle::{converge, ensure, remove, remove_one, rewrite, settled};
pub use preview::preview;
pub use protocol::{Protocol, Rest};
pub use state::{ResourceState, claimed};
pub use update::{ANY, Edit, Update};
