//! Why a call did not get its server's reply, and how the caller is told.

use std::sync::Arc;
use std::time::Duration;

use mews_callers::Client;
use mews_contract::{Outcome, UNKNOWN_TOOL};
use mews_routing::{ContentKind, Limited, Snapshot};
use mews_wire::{Era, Object, Reply, code};
use serde::{Deserialize, Serialize};
use serde_json::json;

/// JSON-RPC codes of Mews's own, outside the range that the protocol reserves.
const REFUSED: i64 = -31001;
const SERVER_FAILED: i64 = -31002;

const SKIPPED: &str = "already executed on the original run — duplicate side effect prevented";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StopReason {
    /// `None` where the gateway decided.
    pub policy: Option<Arc<str>>,
    pub code: String,
    pub message: String,
    /// The message by language.
    pub translations: Vec<(String, String)>,
}

impl StopReason {
    pub fn own(code: &str, message: String) -> Self {
        Self { policy: None, code: code.to_owned(), message, translations: Vec::new() }
    }
}

/// A reason to ask a person.
pub struct Ask {
    pub because: StopReason,
    /// Only the permission asked, so a person may allow the tool as a whole.
    pub widenable: bool,
}

impl Ask {
    /// One approval answers both, so the person is told both. That the tool is set to ask adds nothing.
    #[inline]
    pub fn both(first: Option<Self>, second: Option<Self>) -> Option<Self> {
        let Some(mut first) = first else { return second };
        if let Some(Self { because: more, widenable: false }) = second {
            for (language, message) in &mut first.because.translations {
                let translated = more.translations.iter().find(|(of, _)| of == language);
                *message = format!("{message} {}", translated.map_or(&more.message, |(_, text)| text));
            }
            first.because.message = format!("{} {}", first.because.message, more.message);
        }
        Some(first)
    }
}

pub enum Stop {
    Malformed(Reply),
    UnknownTool(String),
    /// No prompt or resource in the caller's scope has that name. The reply does not tell whether one outside it has.
    NotOffered(Reply),
    Denied(StopReason),
    /// An agent's or a server's limit is reached.
    Limited {
        because: StopReason,
        retry_after: Duration,
    },
    Skipped,
    Waiting {
        approval: String,
        because: StopReason,
    },
    /// The server is at fault.
    ServerFailed {
        message: String,
        may_have_run: bool,
    },
    /// The request ran, and its result could not be masked.
    Withheld {
        is_memory: bool,
        mask: Option<Arc<str>>,
    },
    /// The database is at fault. Nothing was sent.
    Unavailable,
}

impl From<mews_store::Error> for Stop {
    fn from(error: mews_store::Error) -> Self {
        tracing::error!("a call was refused: {error}");
        Self::Unavailable
    }
}

impl From<Limited> for Stop {
    fn from(Limited { code, message, retry_after }: Limited) -> Self {
        Self::Limited { because: StopReason::own(code, message), retry_after }
    }
}

impl Stop {
    /// The same whether or not there is one outside the caller's scope. It becomes the reason in the audit row.
    pub fn not_offered(kind: ContentKind, snapshot: &Snapshot, client: &Client, id: &str) -> Self {
        Self::NotOffered(match kind {
            ContentKind::Prompt => {
                let name = snapshot.secrets.remove_from_text(id);
                Reply::error(code::INVALID_PARAMS, format_args!("unknown prompt {name:.200}"))
            }
            ContentKind::Resource => {
                let code = if client.era() == Era::Modern { code::INVALID_PARAMS } else { code::RESOURCE_NOT_FOUND };
                Reply::error_with(code, "no server offers this resource", Some(&json!({"uri": id}).to_string()))
            }
            ContentKind::Task => Reply::error(code::INVALID_PARAMS, "unknown task"),
        })
    }

    pub fn outcome(&self) -> Outcome {
        match self {
            Self::UnknownTool(_) | Self::NotOffered(_) | Self::Denied(_) | Self::Limited { .. } => Outcome::Denied,
            Self::Skipped => Outcome::Skipped,
            Self::Waiting { .. } => Outcome::WaitingApproval,
            Self::Malformed(_) | Self::ServerFailed { .. } | Self::Withheld { .. } | Self::Unavailable => {
                Outcome::Failed
            }
        }
    }

    pub fn because(&self) -> Option<&StopReason> {
        match self {
            Self::Denied(because) | Self::Limited { because, .. } | Self::Waiting { because, .. } => Some(because),
            _ => None,
        }
    }

    pub fn code(&self) -> &str {
        match self {
            Self::Denied(because) | Self::Limited { because, .. } | Self::Waiting { because, .. } => &because.code,
            Self::Malformed(_) => "malformed",
            Self::UnknownTool(_) => UNKNOWN_TOOL,
            Self::NotOffered(_) => "not_offered",
            Self::Skipped => "already_executed",
            Self::ServerFailed { .. } => "server_failed",
            Self::Withheld { .. } => "withheld",
            Self::Unavailable => "database_unavailable",
        }
    }

    pub fn message(&self) -> String {
        match self {
            Self::Malformed(reply) | Self::NotOffered(reply) => {
                reply.payload().string("message").unwrap_or_default().into_owned()
            }
            Self::UnknownTool(name) => format!("unknown tool {name}"),
            Self::Denied(because) => format!("Denied: {}", because.message),
            Self::Limited { because, retry_after } => format!(
                "Denied: {} The call did not run. Try again in {} s.",
                because.message,
                retry_after.as_secs_f64().ceil()
            ),
            Self::Skipped => SKIPPED.to_owned(),
            Self::Waiting { approval, because } => format!(
                "Waiting for approval ({approval}): {} The call has not run. Once a person approves it, repeat it \
                 with the same arguments.",
                because.message
            ),
            Self::ServerFailed { message, may_have_run: true } => format!("{message}. The request may have run."),
            Self::ServerFailed { message, may_have_run: false } => format!("{message}. The request did not run."),
            Self::Withheld { is_memory, .. } => {
                format!(
                    "Error: {} result withheld (privacy scan failed)",
                    if *is_memory { "memory tool" } else { "tool" }
                )
            }
            Self::Unavailable => "Mews cannot use its database, so the request did not run. Try again shortly.".into(),
        }
    }

    fn meta(&self) -> serde_json::Value {
        let mut meta = json!({"mews/outcome": self.outcome().as_str()});
        if let Self::Waiting { approval, .. } = self {
            meta["mews/approvalId"] = json!(approval);
        }
        if let Self::Limited { retry_after, .. } = self {
            meta["mews/retryAfterMs"] = json!(retry_after.as_millis() as u64 + 1);
        }
        if let Some(because) = self.because() {
            meta["mews/code"] = json!(because.code);
        }
        meta
    }

    /// A result with `isError`, so that the model reads it; a protocol error only for a faulty request.
    pub fn into_tool_reply(self) -> Reply {
        if matches!(self, Self::Malformed(_) | Self::UnknownTool(_)) {
            return self.into_error();
        }
        let content = [json!({"type": "text", "text": self.message()})];
        Reply::Result(Object::from_value(&json!({"content": content, "isError": true, "_meta": self.meta()})))
    }

    pub fn into_error(self) -> Reply {
        let (code, data) = match self {
            Self::Malformed(reply) | Self::NotOffered(reply) => return reply,
            Self::UnknownTool(_) => (code::INVALID_PARAMS, json!({"mews/code": UNKNOWN_TOOL})),
            Self::Denied(_) | Self::Limited { .. } | Self::Skipped | Self::Waiting { .. } => (REFUSED, self.meta()),
            Self::ServerFailed { .. } => (SERVER_FAILED, self.meta()),
            Self::Withheld { .. } | Self::Unavailable => (code::INTERNAL_ERROR, self.meta()),
        };
        Reply::error_with(code, self.message(), Some(&data.to_string()))
    }
}
