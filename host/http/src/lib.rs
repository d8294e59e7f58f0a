//! Outbound HTTP: TLS, proxies, address checks, and the client for all that is not MCP.

mod addresses;
mod client;
mod dial;
mod grouped;

pub use addresses::{OutOfReach, Reach, is_loopback, is_public};
pub use client::{Client, Error, USER_AGENT, root_cause};
pub use dial::{Route, Stream, install_tls};
pub use grouped::GroupedStream;
