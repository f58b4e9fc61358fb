//! The running pods of a deployment, for `ctl dev` and the commands beside it: their logs, ports and files.
//!
//! An `Observer` keeps up with the cluster for as long as a command lasts, through lost connections. Each of the other
//! files is one loop that looks at it, acts, and waits for it to change. None of them prints: they tell `News`.

mod events;
mod forward;
mod health;
mod logs;
mod news;
mod observer;
mod ports;
mod services;
mod site;
mod sync;

pub(crate) use events::follow_warnings;
pub(crate) use forward::{Destination, container_ports, serve};
pub(crate) use health::{health_of, missing_objects};
pub(crate) use logs::{LogOptions, follow_logs, print_logs};
pub(crate) use news::{News, Teller, Who};
pub(crate) use observer::{Member, Observer, Pod};
pub(crate) use ports::{bind, bind_like};
pub(crate) use services::{Forwards, PinnedPort, service_port};
use site::Site;
pub(crate) use sync::follow_saves;
