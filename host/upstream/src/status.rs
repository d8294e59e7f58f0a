//! What an operator sees of a server.

use mews_wire::Revision;

use crate::{Error, ErrorCode};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Connected,
    Connecting,
    /// Crashed or unreachable, and being retried.
    Disconnected,
    /// Unlikely to work until someone changes something. Also retried.
    Error,
    /// Starts when it is used.
    Idle,
    AwaitingSignIn,
}

impl State {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Connected => "connected",
            Self::Connecting => "connecting",
            Self::Disconnected => "disconnected",
            Self::Error => "error",
            Self::Idle => "idle",
            Self::AwaitingSignIn => "awaiting_sign_in",
        }
    }

    pub(crate) fn after(error: &Error) -> Self {
        use ErrorCode::*;
        match error.code {
            SignInRequired | ScopeRequired => Self::AwaitingSignIn,
            Unreachable | Disconnected | SessionExpired | Timeout | Unanswered | Stopped => Self::Disconnected,
            Http if error.status.is_some_and(|status| status.is_server_error()) => Self::Disconnected,
            _ => Self::Error,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Status {
    pub state: State,
    pub error: Option<Error>,
    /// The end of what the server's processes wrote to stderr.
    pub stderr: String,
    pub revision: Option<Revision>,
}
