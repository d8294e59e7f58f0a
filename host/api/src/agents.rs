//! `/api/v1/agents`.

use axum::extract::Path;
use axum::{Extension, Json};
use http::{HeaderMap, StatusCode};
use mews_admin::agents::tools::{AgentTools, ToolFilter};
use mews_callers::{Client, Operator};
use mews_config::{AgentConfig, Permission};
use mews_contract::{AgentInfo, AgentTool, JsonObject};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::input::{Condition, Input, Params, Tagged};
use crate::servers::Removed;
use crate::{App, Routes};
use mews_endpoints::error::{Language, Result};

pub fn router() -> Routes {
    Routes::new()
        .routes(routes!(list_agents, add_agent))
        .routes(routes!(get_agent, update_agent, delete_agent))
        .routes(routes!(rotate_token))
        .routes(routes!(agent_tools))
        .routes(routes!(set_permission))
        .routes(routes!(tool_definition))
}

#[derive(Deserialize, IntoParams)]
struct Which {
    name: String,
}

#[derive(Deserialize, IntoParams)]
struct WhichTool {
    name: String,
    /// The tool's id.
    tool: String,
}

#[derive(Serialize, ToSchema)]
struct NamedAgent {
    /// Required for a new agent.
    name: Option<String>,
    #[serde(flatten)]
    config: AgentConfig,
}

#[derive(Serialize, ToSchema)]
struct Agents {
    agents: Vec<AgentInfo>,
}

#[derive(Serialize, ToSchema)]
struct OneAgent {
    agent: AgentInfo,
}

#[derive(Serialize, ToSchema)]
struct AgentWithToken {
    agent: AgentInfo,
    /// Shown only this once.
    token: String,
}

#[derive(Serialize, ToSchema)]
struct OneAgentTool {
    tool: AgentTool,
}

#[derive(Serialize, ToSchema)]
struct Definition {
    #[schema(value_type = Object)]
    definition: mews_wire::Object,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct PermissionInput {
    /// Null goes back to the configured one.
    permission: Option<Permission>,
}

fn one_agent(agent: AgentInfo) -> Tagged<OneAgent> {
    Tagged(agent.etag.clone(), OneAgent { agent })
}

fn one_tool(tool: AgentTool) -> Tagged<OneAgentTool> {
    Tagged(tool.etag.clone(), OneAgentTool { tool })
}

/// Every agent.
#[utoipa::path(get, path = "/api/v1/agents", tag = "agents", responses((status = OK, body = Agents)))]
async fn list_agents(api: App) -> Json<Agents> {
    Json(Agents { agents: api.admin.agents.agents() })
}

/// Adds an agent. Its token is generated unless one is given.
#[utoipa::path(post, path = "/api/v1/agents", tag = "agents", request_body = NamedAgent, responses((status = CREATED, body = AgentWithToken)))]
async fn add_agent(
    api: App,
    by: Extension<Operator>,
    input: Input<JsonObject>,
) -> Result<(StatusCode, Json<AgentWithToken>)> {
    let (agent, token) = api.admin.agents.add_agent(&by, input.0).await?;
    Ok((StatusCode::CREATED, Json(AgentWithToken { agent, token })))
}

/// One agent.
#[utoipa::path(get, path = "/api/v1/agents/{name}", tag = "agents", params(Which), responses((status = OK, body = OneAgent)))]
async fn get_agent(api: App, which: Path<Which>) -> Result<Tagged<OneAgent>> {
    Ok(one_agent(api.admin.agents.agent(&which.name)?))
}

/// Changes the keys that are given.
#[utoipa::path(put, path = "/api/v1/agents/{name}", tag = "agents", params(Which, Condition), request_body = NamedAgent, responses((status = OK, body = OneAgent)))]
async fn update_agent(
    api: App,
    by: Extension<Operator>,
    condition: Condition,
    which: Path<Which>,
    input: Input<JsonObject>,
) -> Result<Tagged<OneAgent>> {
    Ok(one_agent(api.admin.agents.update_agent(&by, &which.name, input.0, &condition.0).await?))
}

/// Removes an agent, ends its turns, lapses its approvals and takes its name out of plugins' settings.
#[utoipa::path(delete, path = "/api/v1/agents/{name}", tag = "agents", params(Which, Condition), responses((status = OK, body = Removed)))]
async fn delete_agent(
    api: App,
    by: Extension<Operator>,
    condition: Condition,
    which: Path<Which>,
    language: Language,
) -> Result<Json<Removed>> {
    Ok(Removed::with(&api.admin.agents.delete_agent(&by, &which.name, &condition.0).await?, language))
}

/// Replaces the agent's token. The old one stops working at once.
#[utoipa::path(post, path = "/api/v1/agents/{name}/token", tag = "agents", params(Which, Condition), responses((status = OK, body = AgentWithToken)))]
async fn rotate_token(
    api: App,
    by: Extension<Operator>,
    condition: Condition,
    which: Path<Which>,
) -> Result<Json<AgentWithToken>> {
    let token = api.admin.agents.rotate_token(&by, &which.name, &condition.0).await?;
    Ok(Json(AgentWithToken { agent: api.admin.agents.agent(&which.name)?, token }))
}

/// Every tool, with this agent's permission for it.
#[utoipa::path(get, path = "/api/v1/agents/{name}/tools", tag = "agents", params(Which, ToolFilter), responses((status = OK, body = AgentTools)))]
async fn agent_tools(api: App, which: Path<Which>, filter: Params<ToolFilter>) -> Result<Json<AgentTools>> {
    Ok(Json(api.admin.agents.agent_tools(&which.name, &filter.0)?))
}

/// The definition of the tool that this agent calls by this id.
#[utoipa::path(get, path = "/api/v1/agents/{name}/tools/{tool}/definition", tag = "agents", params(WhichTool), responses((status = OK, body = Definition)))]
async fn tool_definition(
    api: App,
    by: Extension<Operator>,
    which: Path<WhichTool>,
    headers: HeaderMap,
) -> Result<Json<Definition>> {
    let client = Client::plain(api.gateway.auth.act_as(&by, &which.name)?, headers);
    Ok(Json(Definition { definition: api.admin.agents.definition(&client, &which.tool).await? }))
}

/// Sets one tool to always, ask or never, also for an agent of the config file.
#[utoipa::path(put, path = "/api/v1/agents/{name}/tools/{tool}", tag = "agents", params(WhichTool, Condition), request_body = PermissionInput, responses((status = OK, body = OneAgentTool)))]
async fn set_permission(
    api: App,
    by: Extension<Operator>,
    condition: Condition,
    which: Path<WhichTool>,
    input: Input<PermissionInput>,
) -> Result<Tagged<OneAgentTool>> {
    Ok(one_tool(
        api.admin.agents.set_permission(&by, &which.name, &which.tool, input.0.permission, &condition.0).await?,
    ))
}
