//! Bringing MCP clients over: importing their servers, and writing Mews into their files.

mod client_files;
mod common;
mod connect;
mod differences;
mod exposure;
mod grouping;
mod import;
mod moving;
pub mod offline;
mod plan;
mod provenance;
mod snippets;
mod sources;
mod upgrade;

pub use common::client_named;
pub use connect::{Choices, SwitchOff};
pub use import::ImportInput;
pub use moving::Moving;
pub use snippets::{PastedServer, TOKEN_PLACEHOLDER, parse_snippet, snippets};
