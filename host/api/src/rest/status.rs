//! Whether Mews serves, and how it is doing.

use axum::Json;
use mews_admin::servers::LeftOut;
use mews_gateway::Unready;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{App, Routes};
use crate::error::Language;

pub fn router() -> Routes {
    Routes::new().routes(routes!(health)).routes(routes!(status)).routes(routes!(document))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Status {
    version: &'static str,
    /// Where people and their clients reach Mews.
    url: String,
    data_folder: String,
    /// `sqlite` or `postgresql`.
    database: &'static str,
    /// Why the config file, as it stands, is not the one in use.
    config_error: Option<String>,
    left_out_servers: Vec<LeftOut>,
    /// Why `/readyz` answers 503.
    unready: Option<Unready>,
    /// The disk is full, or the data folder has lost its database or key.
    storage_error: Option<String>,
    /// A line for each name or pattern of an agent, a plugin or the config file that matches nothing.
    unmatched: Vec<String>,
    /// Null until the self-test has run.
    bridge: Option<BridgeTest>,
    /// Null while the database cannot be reached.
    pending_approvals: Option<i64>,
}

#[derive(Serialize, ToSchema)]
struct BridgeTest {
    ok: bool,
    error: Option<String>,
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
        version: env!("CARGO_PKG_VERSION"),
        url: api.url(),
        data_folder: api.gateway.data_folder.display().to_string(),
        pending_approvals: api.admin.approval_queue.count_pending_approvals().await.ok(),
        database: api.admin.maintenance.database_engine(),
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
async fn document() -> Json<utoipa::openapi::OpenApi> {
    Json(super::openapi())
}
