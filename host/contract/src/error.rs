//! What an operator's request can fail with, in the operator's language.

use std::fmt;

use mews_plugins::Refusal;

use crate::messages::{LANGUAGES, Messages};

#[derive(rust_embed::Embed)]
#[folder = "locales"]
struct Locales;

static MESSAGES: Messages<Locales> = Messages::unread();

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    Invalid,
    Unauthenticated,
    Forbidden,
    NotFound,
    WrongMethod,
    Conflict,
    /// An edit of a version that is no longer the current one.
    Stale,
    TooLarge,
    TooMany,
    /// Forwarded, but not by a replica to this one.
    Misdirected,
    /// A server or the database is at fault.
    Unavailable,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Error {
    pub kind: ErrorKind,
    source: Source,
}

#[derive(Clone, Debug, PartialEq)]
enum Source {
    /// The code is also the message's key in `locales/`.
    Own {
        code: &'static str,
        params: Vec<(&'static str, String)>,
    },
    Policy(Box<Refusal>),
    Server {
        code: &'static str,
        cause: String,
    },
}

impl Error {
    pub fn new(kind: ErrorKind, code: &'static str) -> Self {
        Self { kind, source: Source::Own { code, params: Vec::new() } }
    }

    /// Input that has the wrong shape.
    pub fn invalid(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Invalid, "invalid_input").with("cause", cause)
    }

    /// A server failed. The cause is often in its own words, and is not translated.
    pub fn from_server(code: &'static str, cause: &str) -> Self {
        Self { kind: ErrorKind::Unavailable, source: Source::Server { code, cause: cause.to_owned() } }
    }

    /// A plugin finds fault with the input. One that gave no answer says nothing of the input.
    pub fn unacceptable(refusal: Refusal) -> Self {
        let kind = if refusal.reason.code == "plugin_failed" { ErrorKind::Conflict } else { ErrorKind::Invalid };
        Self { kind, ..refusal.into() }
    }

    pub fn not_found(code: &'static str, name: &str) -> Self {
        Self::new(ErrorKind::NotFound, code).with("name", format_args!("{name:.200}"))
    }

    #[must_use]
    pub fn with(mut self, name: &'static str, value: impl fmt::Display) -> Self {
        if let Source::Own { params, .. } = &mut self.source {
            params.push((name, value.to_string()));
        }
        self
    }

    pub fn code(&self) -> &str {
        match &self.source {
            Source::Own { code, .. } | Source::Server { code, .. } => code,
            Source::Policy(refusal) => &refusal.reason.code,
        }
    }

    pub fn message(&self, language: &str) -> String {
        match &self.source {
            Source::Own { code, params } => {
                let params = params.iter().map(|(name, value)| (*name, value.as_str())).collect();
                MESSAGES
                    .format(language, code, &params)
                    .map_or_else(|| code.to_string(), |text| text.unwrap_or_else(|fault| fault))
            }
            Source::Server { cause, .. } => {
                Self::new(self.kind, "server_failed").with("cause", cause).message(language)
            }
            Source::Policy(refusal) => refusal.reason.message_in(language).to_owned(),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message(LANGUAGES[0]))
    }
}

impl std::error::Error for Error {}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self { kind: ErrorKind::Conflict, source: Source::Policy(Box::new(refusal)) }
    }
}

impl From<mews_store::Error> for Error {
    fn from(error: mews_store::Error) -> Self {
        use mews_store::Error::{Exists, NulInText, RunConflict, UnknownRun};
        match error {
            Exists { name, .. } => Self::new(ErrorKind::Conflict, "name_taken").with("name", name),
            UnknownRun(id) => Self::not_found("run_not_found", &id),
            RunConflict(id) => Self::new(ErrorKind::Conflict, "run_conflict").with("name", id),
            NulInText => Self::invalid(error),
            _ => {
                tracing::error!("{error}");
                let is_full = matches!(error, mews_store::Error::DiskFull);
                Self::new(ErrorKind::Unavailable, if is_full { "disk_full" } else { "database_unavailable" })
            }
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_message_exists_in_every_language_with_the_same_parameters() {
        let outline = |language: &str| {
            let file = |name| format!("{}/locales/{language}/{name}.ftl", env!("CARGO_MANIFEST_DIR"));
            let text = ["errors", "connect"].map(|name| std::fs::read_to_string(file(name)).unwrap()).concat();
            let messages = text.lines().filter_map(|line| line.split_once(" = ")).map(|(key, message)| {
                let mut params: Vec<_> =
                    message.split('$').skip(1).map(|rest| rest.split(' ').next().unwrap()).collect();
                params.sort_unstable();
                format!("{key} {params:?}")
            });
            messages.collect::<Vec<_>>()
        };
        assert!(outline("en").len() > 10);
        super::LANGUAGES.iter().for_each(|language| assert_eq!(outline(language), outline("en"), "{language}"));
    }
}
