//! An agent as the config file, the REST API and the database hold it.

use std::fmt;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{CallLimits, Permission, ToolName, ToolPattern};

/// A named identity with a tool list and permissions.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct AgentConfig {
    /// Its bearer token. An unset or empty one disables the agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
    /// The client that it was made for, such as `claude-code`. It does not see the servers of other clients.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client: Option<String>,
    /// Whether a person watches its calls. Default: false.
    pub attended: bool,
    /// Mask every result that it gets. Default: false.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub mask: bool,
    #[serde(skip_serializing_if = "ToolMode::is_list")]
    pub tool_mode: ToolMode,
    /// The tools that it may see, as ids or patterns with `*`. Empty or absent: all.
    pub tools: Vec<ToolPattern>,
    /// Overrides of the servers' permissions, by tool id or pattern.
    #[schema(value_type = std::collections::HashMap<String, Permission>)]
    pub permissions: IndexMap<ToolPattern, Permission>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limits: Option<CallLimits>,
}

/// `list` (the default) shows an agent all its tools; `search` shows `search_tool`, `use_tool` and the memory tools.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum ToolMode {
    #[default]
    List,
    Search,
}

impl ToolMode {
    fn is_list(&self) -> bool {
        *self == Self::List
    }
}

impl AgentConfig {
    /// The token without the white space that a file or a paste adds, or `None` when the agent is disabled.
    pub fn token(&self) -> Option<&str> {
        self.token.as_deref().map(str::trim).filter(|token| !token.is_empty())
    }

    pub fn may_use(&self, tool: ToolName<'_>) -> bool {
        self.tools.is_empty() || self.tools.iter().any(|pattern| pattern.matches(tool))
    }

    /// This agent's override: an entry that names the tool wins, and among patterns the strictest.
    pub fn permission_for(&self, tool: ToolName<'_>) -> Option<Permission> {
        let matching = self.permissions.iter().filter(|(pattern, _)| pattern.matches(tool));
        matching.map(|(pattern, permission)| (pattern.is_exact(), *permission)).max().map(|(_, permission)| permission)
    }
}

impl fmt::Debug for AgentConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AgentConfig")
            .field("attended", &self.attended)
            .field("tools", &self.tools)
            .field("permissions", &self.permissions)
            .finish_non_exhaustive()
    }
}
