//! The one path by which every kind of resource is created, read, compared, updated and deleted.

mod compare;
mod holders;
mod kind;
mod lifecycle;
pub mod listing;
mod preview;
mod protocol;
mod removal;
mod state;
mod status;
mod table;
mod update;

pub use compare::{Asked, Bodies, Comparison};
pub use holders::survey;
pub use kind::{Existing, Kind, Naming, Precedence, Shape, Wanted};
pub use lifecycle::{converge, ensure, rewrite};
pub use preview::{check_external, preview};
pub use protocol::{Protocol, Rest};
pub use removal::{remove, remove_one};
pub use state::{ResourceState, claimed};
pub use status::settled;
pub use table::{ANY, Proposal, Row, in_place, replaced, stopped};
pub use update::{Edit, Update};
