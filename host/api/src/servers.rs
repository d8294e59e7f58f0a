//! `/api/v1/mcp/servers`. `{id}` is a server's id or its name.

use std::collections::HashSet;

use axum::extract::Path;
use axum::{Extension, Json};
use http::StatusCode;
use mews_admin::servers::{Refreshed, Tested};
use mews_callers::Operator;
use mews_config::ServerConfig;
use mews_contract::{Error, JsonObject, ServerInfo, ToolInfo};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::input::{Condition, Input, Tagged, Which};
use crate::{App, Routes};
use mews_endpoints::error::{Language, Result};

pub fn router() -> Routes {
    Routes::new()
        .routes(routes!(list_servers, add_server))
        .routes(routes!(get_server, update_server, delete_server))
        .routes(routes!(test_server))
        .routes(routes!(refresh_server))
        .routes(routes!(server_tools))
        .routes(routes!(server_resources))
        .routes(routes!(server_prompts))
        .routes(routes!(accept_definitions))
}

#[derive(Serialize, ToSchema)]
struct NamedServer {
    /// Required for a new server.
    name: Option<String>,
    #[serde(flatten)]
    config: ServerConfig,
}

#[derive(Serialize, ToSchema)]
struct Servers {
    servers: Vec<ServerInfo>,
}

#[derive(Serialize, ToSchema)]
pub struct OneServer {
    pub server: ServerInfo,
}

#[derive(Serialize, ToSchema)]
struct UpdatedServer {
    server: ServerInfo,
    /// What names it and did not follow a new name, such as a place in the config file.
    warnings: Vec<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Removed {
    deleted: bool,
    /// What still names it, such as a place in the config file.
    warnings: Vec<String>,
}

impl Removed {
    pub fn with(warnings: &[Error], language: Language) -> Json<Self> {
        Json(Self { deleted: true, warnings: worded(warnings, language) })
    }
}

fn worded(warnings: &[Error], language: Language) -> Vec<String> {
    warnings.iter().map(|warning| warning.message(language.0)).collect()
}

#[derive(Serialize, ToSchema)]
struct Tools {
    tools: Vec<ToolInfo>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Resources {
    #[schema(value_type = Vec<Object>)]
    resources: Vec<mews_wire::Object>,
    #[schema(value_type = Vec<Object>)]
    resource_templates: Vec<mews_wire::Object>,
}

#[derive(Serialize, ToSchema)]
struct Prompts {
    #[schema(value_type = Vec<Object>)]
    prompts: Vec<mews_wire::Object>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Acceptance {
    /// One tool's id or name. Absent: all of the server's.
    tool: Option<String>,
    /// The `digest` of each definition that was reviewed. One that has changed again since is left waiting.
    digests: Option<HashSet<String>>,
}

#[derive(Serialize, ToSchema)]
struct Accepted {
    accepted: usize,
}

fn one_server(server: ServerInfo) -> Tagged<OneServer> {
    Tagged(server.etag.clone(), OneServer { server })
}

/// Every server, with its status.
#[utoipa::path(get, path = "/api/v1/mcp/servers", tag = "servers", responses((status = OK, body = Servers)))]
async fn list_servers(api: App, language: Language) -> Result<Json<Servers>> {
    Ok(Json(Servers { servers: api.admin.servers.servers(language.0).await? }))
}

/// Adds a server and connects to it. It is saved also when the connection fails, but not when a policy refuses it.
#[utoipa::path(post, path = "/api/v1/mcp/servers", tag = "servers", request_body = NamedServer, responses((status = CREATED, body = OneServer)))]
async fn add_server(
    api: App,
    by: Extension<Operator>,
    language: Language,
    input: Input<JsonObject>,
) -> Result<(StatusCode, Tagged<OneServer>)> {
    Ok((StatusCode::CREATED, one_server(api.admin.servers.add_server(&by, input.0, language.0).await?)))
}

/// One server.
#[utoipa::path(get, path = "/api/v1/mcp/servers/{id}", tag = "servers", params(Which), responses((status = OK, body = OneServer)))]
async fn get_server(api: App, which: Path<Which>, language: Language) -> Result<Tagged<OneServer>> {
    Ok(one_server(api.admin.servers.server(&which.id, language.0).await?))
}

/// Changes the keys that are given, and reconnects. An omitted secret is kept; null clears a key.
#[utoipa::path(put, path = "/api/v1/mcp/servers/{id}", tag = "servers", params(Which, Condition), request_body = NamedServer, responses((status = OK, body = UpdatedServer)))]
async fn update_server(
    api: App,
    by: Extension<Operator>,
    condition: Condition,
    which: Path<Which>,
    language: Language,
    input: Input<JsonObject>,
) -> Result<Tagged<UpdatedServer>> {
    let (server, warnings) = api.admin.servers.update_server(&by, &which.id, input.0, &condition.0, language.0).await?;
    Ok(Tagged(server.etag.clone(), UpdatedServer { server, warnings: worded(&warnings, language) }))
}

/// Stops and removes a server, with its grants and accepted definitions, and takes its name out of agents and plugins.
#[utoipa::path(delete, path = "/api/v1/mcp/servers/{id}", tag = "servers", params(Which, Condition), responses((status = OK, body = Removed)))]
async fn delete_server(
    api: App,
    by: Extension<Operator>,
    condition: Condition,
    which: Path<Which>,
    language: Language,
) -> Result<Json<Removed>> {
    Ok(Removed::with(&api.admin.servers.delete_server(&by, &which.id, &condition.0).await?, language))
}

/// Makes a real connection, and keeps the result.
#[utoipa::path(post, path = "/api/v1/mcp/servers/{id}/test", tag = "servers", params(Which), responses((status = OK, body = Tested)))]
async fn test_server(api: App, which: Path<Which>, language: Language) -> Result<Json<Tested>> {
    Ok(Json(api.admin.servers.test_server(&which.id, language.0).await?))
}

/// Discovers again what the server offers.
#[utoipa::path(post, path = "/api/v1/mcp/servers/{id}/refresh", tag = "servers", params(Which), responses((status = OK, body = Refreshed)))]
async fn refresh_server(api: App, which: Path<Which>, language: Language) -> Result<Json<Refreshed>> {
    Ok(Json(api.admin.servers.refresh_server(&which.id, language.0).await?))
}

/// The server's tools.
#[utoipa::path(get, path = "/api/v1/mcp/servers/{id}/tools", tag = "servers", params(Which), responses((status = OK, body = Tools)))]
async fn server_tools(api: App, which: Path<Which>, language: Language) -> Result<Json<Tools>> {
    Ok(Json(Tools { tools: api.admin.servers.server_tools(&which.id, language.0).await? }))
}

/// The server's resources and their templates.
#[utoipa::path(get, path = "/api/v1/mcp/servers/{id}/resources", tag = "servers", params(Which), responses((status = OK, body = Resources)))]
async fn server_resources(api: App, which: Path<Which>) -> Result<Json<Resources>> {
    let [resources, resource_templates, _] = api.admin.servers.server_contents(&which.id).await?;
    Ok(Json(Resources { resources, resource_templates }))
}

/// The server's prompts.
#[utoipa::path(get, path = "/api/v1/mcp/servers/{id}/prompts", tag = "servers", params(Which), responses((status = OK, body = Prompts)))]
async fn server_prompts(api: App, which: Path<Which>) -> Result<Json<Prompts>> {
    let [_, _, prompts] = api.admin.servers.server_contents(&which.id).await?;
    Ok(Json(Prompts { prompts }))
}

/// Accepts tool definitions that have changed, or that a policy hides.
#[utoipa::path(post, path = "/api/v1/mcp/servers/{id}/accept", tag = "servers", params(Which), request_body = Acceptance, responses((status = OK, body = Accepted)))]
async fn accept_definitions(
    api: App,
    by: Extension<Operator>,
    which: Path<Which>,
    input: Input<Acceptance>,
) -> Result<Json<Accepted>> {
    let Acceptance { tool, digests } = input.0;
    let accepted = api.admin.servers.accept_definitions(&by, &which.id, tool.as_deref(), digests.as_ref()).await?;
    Ok(Json(Accepted { accepted }))
}
