//! `/api/v1/mcp/registry`: the catalog.

use std::collections::BTreeMap;

use axum::extract::Path;
use axum::{Extension, Json};
use http::StatusCode;
use mews_gateway::Operator;
use mews_gateway::manage::catalog::EntryInfo;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::input::Input;
use super::servers::OneServer;
use super::{App, Routes};
use crate::error::{Language, Result};

pub fn router() -> Routes {
    Routes::new().routes(routes!(list_entries)).routes(routes!(get_entry)).routes(routes!(install_entry))
}

#[derive(Deserialize, IntoParams)]
struct Which {
    /// The entry's id.
    id: String,
}

#[derive(Serialize, ToSchema)]
struct Entries {
    servers: Vec<EntryInfo>,
}

#[derive(Serialize, ToSchema)]
struct OneEntry {
    server: EntryInfo,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Installation {
    /// The values of the entry's inputs, by name.
    #[serde(default)]
    env: BTreeMap<String, String>,
}

/// The servers that can be installed, and those that cannot.
#[utoipa::path(get, path = "/api/v1/mcp/registry", tag = "catalog", responses((status = OK, body = Entries)))]
async fn list_entries(api: App) -> Json<Entries> {
    Json(Entries { servers: api.gateway.catalog() })
}

/// One entry.
#[utoipa::path(get, path = "/api/v1/mcp/registry/{id}", tag = "catalog", params(Which), responses((status = OK, body = OneEntry)))]
async fn get_entry(api: App, which: Path<Which>) -> Result<Json<OneEntry>> {
    Ok(Json(OneEntry { server: api.gateway.catalog_entry(&which.id)? }))
}

/// Adds the entry as a server, named by its id. A memory store is refused with 409, and missing inputs with 400.
#[utoipa::path(post, path = "/api/v1/mcp/registry/{id}/install", tag = "catalog", params(Which), request_body = Installation, responses((status = CREATED, body = OneServer)))]
async fn install_entry(
    api: App,
    by: Extension<Operator>,
    which: Path<Which>,
    language: Language,
    input: Input<Installation>,
) -> Result<(StatusCode, Json<OneServer>)> {
    let server = api.gateway.install_entry(&by, &which.id, input.0.env, language.0).await?;
    Ok((StatusCode::CREATED, Json(OneServer { server })))
}
