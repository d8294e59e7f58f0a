//! Outbound HTTP: TLS, proxies, address checks, and the client for all that is not MCP.

mod addresses;
mod client;
mod dial;
mod pool;
mod tls;

pub use addresses::{OutOfReach, Reach, is_loopback, is_public};
pub use client::{Client, Error, USER_AGENT, root_cause, tls_fault};
pub use dial::{DialError, Route};
pub use pool::{Pool, pool};
pub use tls::{default_config, install_tls};
