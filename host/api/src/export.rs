//! `/api/v1/export`.

use axum::Json;
use mews_contract::Export;
use utoipa_axum::routes;

use crate::{App, Routes};
use mews_endpoints::error::Result;

pub fn router() -> Routes {
    Routes::new().routes(routes!(export_config))
}

/// The servers, agents and plugin settings as a config file, with a variable for each secret.
#[utoipa::path(get, path = "/api/v1/export", tag = "status", responses((status = OK, body = Export)))]
async fn export_config(api: App) -> Result<Json<Export>> {
    Ok(Json(api.admin.exporter.export().await?))
}
