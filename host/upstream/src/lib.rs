//! Reaches and supervises the MCP servers behind Mews, in every revision of the protocol.
//!
//! An [`Upstream`] is one configured server. It has an instance for each [`Owner`] that must be kept
//! apart from the others. An instance keeps a link (a process or an HTTP session) alive, and a link
//! carries calls. An [`Exchange`] is a request as the gateway sees it, the same in both eras.
//!
//! Invariants:
//! - A request that may have run is never sent again.
//! - A question or log message reaches a call only if no other caller could be meant.
//! - A call has no task of its own: it is driven by whoever awaits [`Exchange::next`].

mod caller;
mod calls;
mod checkout;
mod discovery;
mod error;
mod exchange;
mod handshake;
mod host;
mod instance;
mod link;
mod listing;
mod outgoing;
mod pace;
mod process;
pub mod reaper;
mod roots;
pub mod sandbox;
mod search_path;
mod server;
mod status;
mod subscription;
mod twins;
mod upstream;

pub use caller::{Owner, Requester};
pub use error::{Error, ErrorCode};
pub use exchange::{Event, Exchange, Question};
pub use host::{Challenge, Credential, Host, InProcess, Remedy, Unusable};
pub use link::subscribed::Topic;
pub use listing::Listing;
pub use outgoing::Outgoing;
pub use process::{inherited_secrets, is_inherited};
pub use reaper::Reaper;
pub use roots::RootsRequest;
pub use server::Shared;
pub use status::{State, Status};
pub use subscription::Subscription;
pub use upstream::Upstream;
