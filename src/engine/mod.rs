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
pub use event::{Event, Level, Sink, What, Who};
pub use files::BlueprintFile;
pub use live::Live;
pub use party::{Party, Related};
pub use remote::{Mapped, Remote};
pub use schedule::{Decider, Tally};
pub use session::{Environment, Session, Settings, Signals, Surroundings};
pub use view::View;

/// A poisoned lock only means that another step panicked, which is reported as that step's failure.
pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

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
