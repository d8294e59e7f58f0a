//! The configuration in effect, and what each caller sees of it. It starts no server.

mod accepted;
pub mod adapt;
mod agent;
pub mod built_in;
mod content;
mod current;
mod edit;
pub mod facts;
mod limits;
pub mod names;
mod offer;
mod output_schema;
mod resources;
mod route;
mod server;
mod shapes;
mod snapshot;
mod view;
mod visibility;

pub use accepted::Accepted;
pub use agent::Agent;
pub use content::{Content, ContentKind, readings};
pub use current::Current;
pub use edit::edit_strings;
pub use limits::{Limited, Permits};
pub use offer::{Offer, RETURN_DIRECTLY, Tool};
pub use resources::{LINK_NOTICE, Links, unaliased};
pub use route::{Access, Provider, Route};
pub use server::{BUILT_IN, Declared, Entry, EntryStatus, FIRST_CONNECTION, MEDIA_OWNER, Server, without_secrets};
pub use snapshot::{Snapshot, Source};
pub use view::{List, View};
pub use visibility::Visibility;
