//! The config files of MCP clients: reads the servers in them, writes Mews into them, and takes it out again.
//!
//! - An edit is a few splices of the text, so every other byte stays as it was.
//! - No error quotes a file, since any part of it may be a secret.

mod client;
mod entry;
pub mod file;
mod found;
mod merge;
mod rewrite;
pub mod rules;
mod server;
mod syntax;
mod variables;

pub use client::{Client, Places};
pub use entry::{ENTRY, Gate, Way, lasting_path};
pub use found::{Found, Origin, Source};
pub use merge::{free_name, launch, usable_name};
pub use rewrite::{Addition, Draft, Undo, connect, with_entry};
pub use server::Server;
pub use variables::{Values, Variable};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// One clause that names the cause, but not the file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{english}")]
pub struct Error {
    english: String,
    translations: Vec<(&'static str, String)>,
}

impl Error {
    fn new(cause: impl ToString) -> Self {
        Self { english: cause.to_string(), translations: Vec::new() }
    }

    fn translated(english: impl ToString, french: impl ToString, hungarian: impl ToString) -> Self {
        Self { translations: vec![("fr", french.to_string()), ("hu", hungarian.to_string())], ..Self::new(english) }
    }

    /// What is wrong with an entry is translated. What a parser or the system says of a file is not.
    pub fn message_in(&self, language: &str) -> &str {
        self.translations.iter().find(|(known, _)| *known == language).map_or(&self.english, |(_, message)| message)
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::new(error)
    }
}
