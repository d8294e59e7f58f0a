//! What can be wrong with a configuration. No message repeats a value, since any value may be a secret.

use std::{fmt, io, path::PathBuf};

/// The config file cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("cannot read {}: {cause}", file.display())]
    Read { file: PathBuf, cause: io::Error },
    #[error("{} is {state}, as after a failed save; restore it, or write {{}} in it to have no settings", file.display())]
    Damaged { file: PathBuf, state: &'static str },
    #[error("{}{}: {problem}", file.display(), problem.position.map(|at| format!(":{at}")).unwrap_or_default())]
    Invalid { file: PathBuf, problem: InputError },
}

/// A place in a file, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.line, self.column)
    }
}

/// A YAML or JSON document does not have the expected shape.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{path}{}{message}", if path.is_empty() { "" } else { ": " })]
pub struct InputError {
    pub position: Option<Position>,
    /// The keys that lead to the fault, such as `mcp_servers.files.args`.
    pub path: String,
    pub message: String,
}

impl InputError {
    pub(crate) fn new(message: impl fmt::Display) -> Self {
        Self { position: None, path: String::new(), message: message.to_string() }
    }

    /// Keeps a position that is already known, which is the more exact one.
    pub(crate) fn at(mut self, position: Option<Position>) -> Self {
        self.position = self.position.or(position);
        self
    }

    pub(crate) fn under(mut self, key: &str) -> Self {
        let separator = if self.path.is_empty() { "" } else { "." };
        self.path = format!("{}{separator}{}", shown_key(key), self.path);
        self
    }
}

/// One server cannot be started as it is written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ResolveError {
    #[error("the variable {0} is not set: set it where Mews starts, or give a default, as in ${{{0}:-value}}")]
    Unset(String),
    #[error("{0} is a secret of Mews itself, and is not available here")]
    OwnSecret(String),
    #[error("{0}")]
    Invalid(String),
}

/// A slip such as `{api_key:sk-123}` turns a value into a key, so only what looks like a name is repeated.
pub(crate) fn shown_key(key: &str) -> &str {
    let is_word = |word: &str| word.len() <= 20 && word.bytes().filter(u8::is_ascii_digit).count() <= 3;
    let is_plain = key.chars().all(|c| c.is_alphanumeric() || "_-.*/ ".contains(c));
    if is_plain && key.len() <= 64 && key.split(['_', '-', '.', '/', ' ']).all(is_word) { key } else { "…" }
}
