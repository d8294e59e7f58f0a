//! Patterns that select tools.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::names::{MAX_TOOL_ID_LENGTH, is_id_char};

/// A tool as a pattern sees it. Its id alone would not do: ids are shortened, and cannot be split.
#[derive(Clone, Copy, Debug)]
pub struct ToolName<'a> {
    pub id: &'a str,
    /// `None` for a built-in tool.
    pub server: Option<&'a str>,
    /// The name that its server gave it.
    pub tool: &'a str,
}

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
        let pattern = self.as_str();
        let Some(server) = name.server else { return glob(pattern, name.id) };
        if pattern == name.id {
            return true;
        }
        let cleaned = name.tool.replace(|c| !is_id_char(c), "_");
        let is_tool = |pattern: &str| glob(pattern, name.tool) || glob(pattern, &cleaned);
        let full_id = format!("mcp_{server}_{cleaned}");
        let Some(rest) = pattern.strip_prefix("mcp_") else {
            return glob(pattern, name.id) || (pattern.starts_with('*') && glob(pattern, &full_id));
        };
        // An id that differs for none of these reasons collided, and the full one may belong to another server.
        let renamed = name.id == name.tool || full_id.len() > MAX_TOOL_ID_LENGTH || cleaned != name.tool;
        if self.is_exact() && !renamed {
            return false;
        }
        if !rest.contains('_') {
            return glob(pattern, &full_id);
        }
        rest.match_indices('_').any(|(at, _)| glob(&rest[..at], server) && is_tool(&rest[at + 1..]))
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

pub(crate) fn glob(pattern: &str, text: &str) -> bool {
    let Some((head, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, tail) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text.strip_prefix(head).and_then(|text| text.strip_suffix(tail));
    between.and_then(|text| middle.split('*').try_fold(text, |text, part| Some(text.split_once(part)?.1))).is_some()
}
