//! The one path by which every kind of resource is created, read, updated and deleted.

mod held;
mod kind;
mod lifecycle;
mod preview;
mod protocol;
mod update;

pub use held::{Held, held};
pub use kind::{Existing, Kind, Naming, Precedence, Shape, Wanted};
pub use lifecycle::{apply, ensure, remove, remove_one, settled};
pub use preview::preview;
pub use protocol::{Protocol, Rest};
pub use update::{ANY, Edit, Update};
