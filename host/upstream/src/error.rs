//! Why a server could not be reached, or a request got no reply.

use http::StatusCode;
use mews_wire::Reply;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorCode {
    CommandNotFound,
    StartFailed,
    CloneFailed,
    SandboxUnavailable,
    InvalidConfig,
    /// The server needs `${project}`, and the caller has no folder.
    ProjectRequired,
    TooManyInstances,
    Unreachable,
    /// The process ended, or the connection broke.
    Disconnected,
    SignInRequired,
    /// A 401 in answer to a configured key.
    KeyRefused,
    /// The sign-in lacks a scope.
    ScopeRequired,
    SessionExpired,
    /// An HTTP status other than success.
    Http,
    /// The server sent something that MCP does not allow.
    Protocol,
    /// The server answered a request of Mews's own with an error.
    Refused,
    Timeout,
    /// It is there, but gives no sign of life.
    Unanswered,
    MessageTooLarge,
    ListTooLong,
    /// The server does not read what it is sent.
    Overloaded,
    /// The client answered a modern server's question with an error.
    QuestionUnanswered,
    TooManyRounds,
    Stopped,
}

impl ErrorCode {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::CommandNotFound => "command_not_found",
            Self::StartFailed => "start_failed",
            Self::CloneFailed => "clone_failed",
            Self::SandboxUnavailable => "sandbox_unavailable",
            Self::InvalidConfig => "invalid_config",
            Self::ProjectRequired => "project_required",
            Self::TooManyInstances => "too_many_instances",
            Self::Unreachable => "unreachable",
            Self::Disconnected => "disconnected",
            Self::SignInRequired => "sign_in_required",
            Self::KeyRefused => "key_refused",
            Self::Unanswered => "connection_unanswered",
            Self::ScopeRequired => "scope_required",
            Self::SessionExpired => "session_expired",
            Self::Http => "http_error",
            Self::Protocol => "protocol_error",
            Self::Refused => "refused",
            Self::Timeout => "timeout",
            Self::MessageTooLarge => "message_too_large",
            Self::ListTooLong => "list_too_long",
            Self::Overloaded => "overloaded",
            Self::QuestionUnanswered => "question_unanswered",
            Self::TooManyRounds => "too_many_rounds",
            Self::Stopped => "stopped",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: ErrorCode,
    /// One clause that names the cause, but not the server. It may quote the server.
    pub message: String,
    /// Whether the server may have acted on the request.
    pub may_have_run: bool,
    /// The server's own error, if it sent one.
    pub reply: Option<Box<Reply>>,
    pub(crate) status: Option<StatusCode>,
}

impl Error {
    /// An error from before the server could act.
    pub(crate) fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), may_have_run: false, reply: None, status: None }
    }

    pub(crate) fn after_sending(self) -> Self {
        Self { may_have_run: true, ..self }
    }

    pub(crate) fn stopped() -> Self {
        Self::new(ErrorCode::Stopped, "the server was stopped")
    }

    /// A link ends with the sign-in that it began with, and the next one starts afresh.
    pub(crate) fn sign_in_changed() -> Self {
        Self::new(ErrorCode::SessionExpired, "the sign-in has changed")
    }

    pub(crate) fn too_large(limit: usize) -> Self {
        let message =
            format!("the server sent a message over the limit of {limit} bytes (`limits.server_message_bytes`)");
        Self::new(ErrorCode::MessageTooLarge, message).after_sending()
    }

    pub(crate) fn refused(method: &str, reply: Reply) -> Self {
        let message = format!("the server refused `{method}`: {}", reason(&reply));
        Self { reply: Some(Box::new(reply)), ..Self::new(ErrorCode::Refused, message) }
    }

    pub(crate) fn reply_code(&self) -> Option<i64> {
        self.reply.as_ref()?.error_code()
    }

    /// Whether the server is there and said no, as opposed to failing or wanting a credential.
    pub(crate) fn is_rejection(&self) -> bool {
        match self.status {
            Some(status) => status.is_client_error() && !matches!(status.as_u16(), 401 | 403 | 429),
            None => matches!(self.code, ErrorCode::Refused | ErrorCode::Protocol),
        }
    }
}

/// The start of an error reply's message. It ends between words, since part of a secret would not be recognised.
pub(crate) fn reason(reply: &Reply) -> String {
    let text = reply.payload().string("message").unwrap_or("no reason given".into());
    match text.char_indices().nth(300) {
        Some((end, _)) => format!("{}…", text[..end].trim_end_matches(|c: char| !c.is_whitespace() && c != '"')),
        None => text.into_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_reason_keeps_no_part_of_a_word() {
        let padding = "é".repeat(289);
        for (end, kept) in
            [(" sk-0123456", " sk-0123456"), (" sk-0123456789", " …"), (r#":"sk-0123456789"}"#, r#":"…"#)]
        {
            assert_eq!(reason(&Reply::error(-1, format!("{padding}{end}"))), format!("{padding}{kept}"));
        }
    }
}
