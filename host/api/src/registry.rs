//! `/api/v1/mcp/registry`: the catalog.

use axum::extract::Path;
use axum::{Extension, Json};
use http::StatusCode;
use mews_admin::catalog::Entries;
use mews_admin::catalog::install::{Installation, LaunchPreview};
use mews_callers::Operator;
use mews_contract::EntryInfo;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::input::{Input, Params, Which};
use crate::servers::OneServer;
use crate::{App, Routes};
use mews_endpoints::error::{Language, Result};

pub fn router() -> Routes {
    Routes::new()
        .routes(routes!(list_entries))
        .routes(routes!(get_entry))
        .routes(routes!(preview_entry))
        .routes(routes!(install_entry))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Search {
    /// Words that an entry must all hold. Only with these are the registries asked.
    search: Option<String>,
    /// Search without asking the registries.
    offline: Option<bool>,
}

#[derive(Serialize, ToSchema)]
struct OneEntry {
    server: EntryInfo,
}

/// The servers that can be installed, and those that cannot.
#[utoipa::path(get, path = "/api/v1/mcp/registry", tag = "catalog", params(Search), responses((status = OK, body = Entries)))]
async fn list_entries(api: App, language: Language, Params(query): Params<Search>) -> Json<Entries> {
    let (search, offline) = (query.search.unwrap_or_default(), query.offline.unwrap_or_default());
    Json(api.admin.catalog.search_catalog(&search, !offline, language.0).await)
}

/// One entry.
#[utoipa::path(get, path = "/api/v1/mcp/registry/{id}", tag = "catalog", params(Which), responses((status = OK, body = OneEntry)))]
async fn get_entry(api: App, which: Path<Which>, language: Language) -> Result<Json<OneEntry>> {
    Ok(Json(OneEntry { server: api.admin.catalog.catalog_entry(&which.id, language.0).await? }))
}

/// Says what installing the entry with these inputs would run, and adds nothing.
#[utoipa::path(post, path = "/api/v1/mcp/registry/{id}/preview", tag = "catalog", params(Which), request_body = Installation, responses((status = OK, body = LaunchPreview)))]
async fn preview_entry(api: App, which: Path<Which>, input: Input<Installation>) -> Result<Json<LaunchPreview>> {
    Ok(Json(api.admin.catalog.preview_entry(&which.id, input.0).await?))
}

/// Adds the entry as a server, named by its id unless a name is given. A memory store is refused with 409, and
/// missing inputs with 400.
#[utoipa::path(post, path = "/api/v1/mcp/registry/{id}/install", tag = "catalog", params(Which), request_body = Installation, responses((status = CREATED, body = OneServer)))]
async fn install_entry(
    api: App,
    by: Extension<Operator>,
    which: Path<Which>,
    language: Language,
    input: Input<Installation>,
) -> Result<(StatusCode, Json<OneServer>)> {
    let server = api.admin.catalog.install_entry(&by, &which.id, input.0, language.0).await?;
    Ok((StatusCode::CREATED, Json(OneServer { server })))
}
