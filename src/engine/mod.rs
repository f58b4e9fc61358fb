//! Runs task graphs: order, limits, retries, time-outs, cancellation and durability.
//! It defines what a back end is, and knows none.

mod attempt;
mod backend;
pub mod baseline;
mod context;
mod deployments;
mod event;
mod files;
mod live;
mod party;
pub mod process;
mod remote;
mod schedule;
mod scratch;
mod session;
mod steps;
mod view;

pub use backend::{Backend, Failure, FieldDiff, Outcome, Preview, Registry, decode};
pub use context::{Context, Mode};
pub use deployments::{ChildBlueprint, ChildFiles, ChildInstall, Deployments, Published, Terms};
pub use event::{Event, Sink, What, Who};
pub use files::BlueprintFile;
pub use live::Live;
pub use party::{Party, Related};
pub use remote::{Mapped, Remote};
pub use schedule::{Decider, Tally};
pub use session::{Environment, Session, Settings, Signals, Surroundings};
pub use view::View;

pub use crate::state::{Level, lock};

/// An error with its causes, which is where libraries put the reason.
pub fn explain(error: &(dyn std::error::Error + 'static)) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()).map(ToString::to_string) {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}
