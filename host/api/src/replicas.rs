//! The Mews processes that share the database.

use axum::Json;
use mews_replicas::ReplicaInfo;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::{App, Routes};
use mews_endpoints::error::Result;

pub fn router() -> Routes {
    Routes::new().routes(routes!(list_replicas))
}

#[derive(Serialize, ToSchema)]
struct Replicas {
    replicas: Vec<ReplicaInfo>,
}

/// The replicas on this PostgreSQL database, oldest first. None on SQLite.
#[utoipa::path(get, path = "/api/v1/replicas", tag = "status", responses((status = OK, body = Replicas)))]
async fn list_replicas(api: App) -> Result<Json<Replicas>> {
    Ok(Json(Replicas { replicas: api.gateway.replicas.replicas().await? }))
}
