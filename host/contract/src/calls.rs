//! How a call ends.

use std::sync::{Arc, LazyLock};

/// The `mews/code` in the data of the error for a tool that does not exist.
pub const UNKNOWN_TOOL: &str = "unknown_tool";

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Ran,
    Failed,
    Denied,
    Skipped,
    WaitingApproval,
    Cancelled,
}

impl Outcome {
    const NAMES: [&str; 6] = ["ran", "failed", "denied", "skipped", "waiting_approval", "cancelled"];

    pub fn as_str(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    pub fn shared(self) -> Arc<str> {
        static SHARED: LazyLock<[Arc<str>; 6]> = LazyLock::new(|| Outcome::NAMES.map(Arc::from));
        SHARED[self as usize].clone()
    }
}
