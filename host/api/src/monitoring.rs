//! What a load balancer and Prometheus ask.

use axum::Json;
use axum::response::Response;
use http::StatusCode;
use mews_contract::Unready;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::{App, Routes};
use mews_endpoints::body;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub fn router() -> Routes {
    Routes::new().routes(routes!(ready)).routes(routes!(metrics))
}

#[derive(Serialize, ToSchema)]
struct Readiness {
    ready: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<Unready>,
}

/// Whether this replica should be sent calls.
#[utoipa::path(get, path = "/readyz", tag = "status", security(()), responses((status = OK, body = Readiness), (status = SERVICE_UNAVAILABLE, body = Readiness)))]
async fn ready(api: App) -> (StatusCode, Json<Readiness>) {
    let reason = api.gateway.readiness.readiness().err();
    let status = if reason.is_none() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    (status, Json(Readiness { ready: reason.is_none(), reason }))
}

/// This replica's metrics, for Prometheus.
#[utoipa::path(get, path = "/metrics", tag = "status", responses((status = OK, body = String, content_type = "application/openmetrics-text")))]
async fn metrics(api: App) -> Response {
    body::typed(StatusCode::OK, OPEN_METRICS, api.admin.monitoring.metrics(api.connections.counts()).into())
}
