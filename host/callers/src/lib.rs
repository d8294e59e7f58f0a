//! Who is asking, and the way back to them.

mod audience;
mod caller;
mod client;
mod identity;
mod link;
mod listeners;
mod monitor;
mod profile;
mod session;
mod traces;
mod turn;

pub use audience::{Audience, BACKLOG, Watch};
pub use caller::Caller;
pub use client::Client;
pub use identity::{Identity, Operator};
pub use link::{Answers, Due, Link, Outgoing, unanswerable};
pub use listeners::{Listener, Listeners};
pub use monitor::log_monitored;
pub use profile::{MAX_CAPABILITIES_BYTES, Profile, header_mismatch, log_level, unsupported_version};
pub use session::{Session, Sessions, asker};
pub use traces::{Trace, Traces};
pub use turn::{Binding, Turn, TurnScope, header_map, optional_id};
