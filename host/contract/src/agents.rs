//! Agents and their permissions.

use mews_config::{Permission, ToolMode};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AgentInfo {
    /// The same as `name`.
    pub id: String,
    /// Its version, for `If-Match`. It also covers the permissions that were set for single tools.
    pub etag: String,
    pub name: String,
    /// The client that it was made for.
    pub client: Option<String>,
    pub attended: bool,
    pub mask: bool,
    pub tool_mode: ToolMode,
    /// Ids or patterns. Empty means all.
    pub tools: Vec<String>,
    pub permissions: indexmap::IndexMap<String, Permission>,
    pub limits: Option<mews_config::CallLimits>,
    /// False while it has no token.
    pub enabled: bool,
    /// The config file declares it.
    pub read_only: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AgentTool {
    pub id: String,
    /// The version of its permission, for `If-Match`.
    pub etag: String,
    pub server: String,
    pub name: String,
    pub description: Option<String>,
    /// What applies to this agent.
    pub permission: Permission,
    /// Whether the agent's tool list takes it in.
    pub in_scope: bool,
    /// It is in scope for a turn, but not for a client that has only the agent's token.
    pub turns_only: bool,
    /// Whether the agent sees it.
    pub listed: bool,
    /// The agent's configuration says `never`, which nothing else can lift.
    pub fixed: bool,
    /// It asks until its new definition is accepted.
    pub changed: bool,
    /// About how many tokens of a model's context its definition takes.
    pub tokens: usize,
}
