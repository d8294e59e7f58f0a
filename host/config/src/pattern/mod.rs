//! Patterns that select tools.

mod matching;

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use self::matching::{MAX_TOOL_ID_LENGTH, ToolName, glob, is_id_char};

/// A tool's id, or a pattern in which `*` stands for any text. In `mcp_<server>_<tool>` the two parts are matched
/// separately.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(transparent)]
pub struct ToolPattern(String);

impl ToolPattern {
    pub fn new(pattern: impl Into<String>) -> Self {
        Self(pattern.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_exact(&self) -> bool {
        !self.0.contains('*')
    }

    pub fn matches(&self, name: ToolName<'_>) -> bool {
        matching::matches(self.as_str(), name)
    }

    pub fn names_resource(&self, server: &str, uri: &str, in_any_case: bool) -> bool {
        matching::matches_resource(self.as_str(), server, uri, in_any_case)
    }

    pub fn names_resources_of(&self, server: &str) -> bool {
        matching::uri_patterns(self.as_str(), server).next().is_some()
    }
}

impl From<&str> for ToolPattern {
    fn from(pattern: &str) -> Self {
        Self::new(pattern)
    }
}

impl fmt::Display for ToolPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
