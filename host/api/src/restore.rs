//! The running gateway's part in `mews restore`.

use axum::Json;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::{App, Routes};
use mews_endpoints::error::Result;

pub fn router() -> Routes {
    Routes::new().routes(routes!(restore))
}

#[derive(Serialize, ToSchema)]
struct Restarting {
    restarting: bool,
}

/// Drains, and starts again with the backup that `mews restore` has laid ready in the data folder.
#[utoipa::path(post, path = "/api/v1/restore", tag = "status", responses((status = OK, body = Restarting)))]
async fn restore(api: App) -> Result<Json<Restarting>> {
    api.admin.maintenance.restart_with_backup()?;
    Ok(Json(Restarting { restarting: true }))
}
