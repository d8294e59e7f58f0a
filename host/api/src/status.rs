//! Whether Mews serves, and how it is doing.

use axum::Json;
use mews_contract::{BridgeTest, Status};
use mews_endpoints::error::Language;
use utoipa::openapi::{OpenApi, Server};
use utoipa_axum::routes;

use crate::{App, Routes};

pub fn router() -> Routes {
    Routes::new().routes(routes!(health)).routes(routes!(status)).routes(routes!(document))
}

/// Answers once calls are served.
#[utoipa::path(get, path = "/healthz", tag = "status", security(()), responses((status = OK, body = String)))]
async fn health() -> &'static str {
    "ok\n"
}

/// The version, and what needs attention.
#[utoipa::path(get, path = "/api/v1/status", tag = "status", responses((status = OK, body = Status)))]
async fn status(api: App, Language(language): Language) -> Json<Status> {
    Json(Status {
        version: env!("CARGO_PKG_VERSION").into(),
        url: api.url(),
        data_folder: api.gateway.data_folder.display().to_string(),
        pending_approvals: api.admin.approval_queue.count_pending_approvals().await.ok(),
        database: api.admin.maintenance.database_engine().into(),
        config_error: api.admin.config_file.config_error(),
        left_out_servers: api.admin.servers.left_out_servers(language),
        unready: api.gateway.readiness.readiness().err(),
        storage_error: api.admin.maintenance.storage_error().await,
        unmatched: api.admin.unmatched.unmatched(language),
        bridge: api.bridge_test.get().map(|outcome| BridgeTest { ok: outcome.is_ok(), error: outcome.clone().err() }),
    })
}

/// This document.
#[utoipa::path(get, path = "/api/v1/openapi.json", tag = "status", responses((status = OK, body = Object)))]
async fn document(api: App) -> Json<OpenApi> {
    let (mut document, config) = (super::openapi(), api.gateway.snapshot.config());
    document.servers = Some(config.base_path()).filter(|path| !path.is_empty()).map(|path| vec![Server::new(path)]);
    Json(document)
}
