//! What all outbound HTTP shares: TLS, proxies, and telling what kind of place an address is.

mod addresses;
mod dial;
mod grouped;
pub mod outbound;

pub use addresses::{is_loopback, is_public};
pub use dial::{Route, Stream, install_tls, tls};
pub use grouped::GroupedStream;
pub use outbound::root_cause;
