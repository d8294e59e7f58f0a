//! The programs that hold a turn, and what each calls the tools of Mews.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Host {
    /// An agent platform's own loop.
    #[default]
    Api,
    ClaudeCode,
    Grok,
    Kimi,
    Codex,
    Gemini,
    Opencode,
}

impl Host {
    /// How this host's model calls one of Mews's tools.
    pub fn name_for(self, tool: &str) -> String {
        match self {
            Self::Api | Self::Opencode => format!("`{tool}`"),
            Self::ClaudeCode | Self::Codex => format!("`mcp__mews__{tool}`"),
            Self::Gemini => format!("`mcp_mews_{tool}`"),
            Self::Kimi => format!("`mcp__mews__{tool}` (`{tool}` on the MCP server named `mews`)"),
            Self::Grok => format!("`use_tool` with `tool_name: \"mews__{tool}\"` and its arguments in `tool_input`"),
        }
    }

    /// A line for the system prompt.
    pub fn prompt_hint(self) -> Option<String> {
        let example = self.name_for("memory_search");
        match self {
            Self::Api => None,
            Self::Opencode => {
                Some("Mews gives you `memory_search` and `memory_expand`, under exactly those names.".into())
            }
            Self::Grok => Some(format!(
                "Find the tools of the MCP server `mews` with `search_tool`, then call `memory_search`, for example, as \
                 {example}. Never call the bare name: that is Grok's own memory."
            )),
            // Some of its models call tools from a script, and the others by namespace and name.
            Self::Codex => Some(format!(
                "The tools of Mews are in the namespace `mcp__mews`: `memory_search`, for example, is {example}."
            )),
            _ => Some(format!(
                "The tools of Mews are named by one rule: call `memory_search`, for example, as {example}."
            )),
        }
    }
}

/// Which of a CLI's own tools an agent may use.
#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct OwnTools {
    pub write: bool,
    pub shell: bool,
    pub web_search: bool,
    pub web_fetch: bool,
}
