//! `/api/v1/connections`: the health of each server.

use axum::Json;
use axum::extract::Path;
use mews_admin::connections::ConnectionInfo;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::input::Which;
use crate::{App, Routes};
use mews_endpoints::error::{Language, Result};

pub fn router() -> Routes {
    Routes::new().routes(routes!(list_connections)).routes(routes!(get_connection)).routes(routes!(test_connection))
}

#[derive(Serialize, ToSchema)]
struct Connections {
    connections: Vec<ConnectionInfo>,
}

#[derive(Serialize, ToSchema)]
struct OneConnection {
    connection: ConnectionInfo,
}

#[derive(Serialize, ToSchema)]
struct Probed {
    ok: bool,
    connection: ConnectionInfo,
}

/// A row for each server.
#[utoipa::path(get, path = "/api/v1/connections", tag = "connections", responses((status = OK, body = Connections)))]
async fn list_connections(api: App, language: Language) -> Result<Json<Connections>> {
    Ok(Json(Connections { connections: api.admin.connections.connections(language.0).await? }))
}

/// One row.
#[utoipa::path(get, path = "/api/v1/connections/{id}", tag = "connections", params(Which), responses((status = OK, body = OneConnection)))]
async fn get_connection(api: App, which: Path<Which>, language: Language) -> Result<Json<OneConnection>> {
    Ok(Json(OneConnection { connection: api.admin.connections.connection(&which.id, language.0).await? }))
}

/// Probes the server now, and starts it if it is lazy.
#[utoipa::path(post, path = "/api/v1/connections/{id}/test", tag = "connections", params(Which), responses((status = OK, body = Probed)))]
async fn test_connection(api: App, which: Path<Which>, language: Language) -> Result<Json<Probed>> {
    let connection = api.admin.connections.test_connection(&which.id, language.0).await?;
    Ok(Json(Probed { ok: connection.status == "healthy", connection }))
}
