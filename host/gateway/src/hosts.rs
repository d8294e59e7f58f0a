//! The programs that hold a turn, and how each one's own tools change what Mews gives it.

use mews_config::{AgentConfig, ToolName};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Every turn has these, whatever its agent's list says.
const MEMORY_TOOLS: [&str; 2] = ["memory_search", "memory_expand"];
const TEAM_TOOLS: [&str; 4] = ["run_specialist", "delegate_to_agent", "handoff_to_colleague", "propose_team"];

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
            Self::Kimi => format!("`{tool}` on the MCP server named `mews`"),
            Self::Grok => format!("`use_tool` with `tool_name: \"mews__{tool}\"` and its arguments in `tool_input`"),
        }
    }

    /// A line for the system prompt.
    pub(crate) fn prompt_hint(self) -> Option<String> {
        let example = self.name_for(MEMORY_TOOLS[0]);
        match self {
            Self::Api => None,
            Self::Opencode => {
                Some("Mews gives you `memory_search` and `memory_expand`, under exactly those names.".into())
            }
            Self::Grok => Some(format!(
                "Find the tools of the MCP server `mews` with `search_tool`, then call `memory_search`, for example, as \
                 {example}. Never call the bare name: that is Grok's own memory."
            )),
            _ => Some(format!(
                "The tools of Mews are named by one rule: call `memory_search`, for example, as {example}."
            )),
        }
    }

    /// The tools that a CLI has of its own, and so does not get from Mews.
    pub(crate) fn native_tools(self, agent: &AgentConfig) -> Vec<&'static str> {
        let grants = |tool| agent.may_use(ToolName { id: tool, server: None, tool });
        let groups: [(&[_], bool); 3] = [
            (&["read_file", "grep", "glob"], true),
            (&["write_file", "edit_file"], grants("write_file") || grants("edit_file")),
            (&["run_command", "git_status", "git_diff"], grants("run_command")),
        ];
        groups
            .into_iter()
            .filter(|(_, native)| *native && self != Self::Api)
            .flat_map(|(tools, _)| tools)
            .copied()
            .collect()
    }
}

/// What a turn changes about its agent's scope.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct TurnScope {
    pub host: Host,
    pub solo: bool,
}

impl TurnScope {
    pub fn reaches_servers(self) -> bool {
        self.host != Host::Opencode
    }

    pub fn includes(self, agent: &AgentConfig, tool_id: &str, in_agents_list: bool) -> bool {
        let left_out =
            || self.solo && TEAM_TOOLS.contains(&tool_id) || self.host.native_tools(agent).contains(&tool_id);
        MEMORY_TOOLS.contains(&tool_id) || in_agents_list && self.reaches_servers() && !left_out()
    }
}
