//! The REST API. Each route is declared once, for the router and for the OpenAPI document.

mod activity;
mod agents;
mod approvals;
mod clients;
mod connections;
mod export;
mod grants;
mod input;
mod login;
mod mask;
mod media;
mod memory;
mod monitoring;
mod plugins;
mod registry;
mod replicas;
mod restore;
mod servers;
mod sign_ins;
mod status;
mod turns;

use std::sync::Arc;

use axum::extract::State;
use mews_contract::{Error, ErrorKind};
use mews_endpoints::error::{ErrorBody, Refused, translate};
use mews_endpoints::{Api, plain};
use mews_gateway::LostRows;
use serde::Serialize;
use tokio::net::TcpListener;
use utoipa::openapi::security::{ApiKey, ApiKeyValue, Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{ContentBuilder, Ref, ResponseBuilder};
use utoipa::{OpenApi, ToSchema};
use utoipa_axum::router::OpenApiRouter;

type Routes = OpenApiRouter<Arc<Api>>;
type App = State<Arc<Api>>;

#[derive(OpenApi)]
#[openapi(
    info(title = "Mews", description = "The REST API of the Mews gateway."),
    security(("operator" = [])),
    components(schemas(ErrorBody))
)]
struct Document;

#[derive(Serialize, ToSchema)]
struct Deleted {
    deleted: bool,
}

const DELETED: axum::Json<Deleted> = axum::Json(Deleted { deleted: true });

/// Serves until `stop` ends, then lets calls finish and closes the gateway.
pub async fn serve(
    api: Arc<Api>,
    listener: TcpListener,
    stop: impl Future<Output = ()> + Send,
) -> Result<(), LostRows> {
    let router = router().split_for_parts().0.with_state(api.clone());
    mews_endpoints::serve(api, router, listener, Box::pin(stop)).await
}

fn router() -> Routes {
    OpenApiRouter::with_openapi(Document::openapi())
        .merge(status::router())
        .merge(monitoring::router())
        .merge(login::router())
        .merge(replicas::router())
        .merge(restore::router())
        .merge(export::router())
        .merge(servers::router())
        .merge(sign_ins::router())
        .merge(registry::router())
        .merge(plugins::router())
        .merge(connections::router())
        .merge(media::router())
        .merge(agents::router())
        .merge(clients::router())
        .merge(approvals::router())
        .merge(grants::router())
        .merge(turns::router())
        .merge(memory::router())
        .merge(activity::router())
        .merge(mask::router())
        .merge(plain::router())
        .fallback(async || Refused::from(Error::new(ErrorKind::NotFound, "route_not_found")))
        .layer(axum::middleware::map_response(translate))
}

pub fn openapi() -> utoipa::openapi::OpenApi {
    let mut document = router().into_openapi();
    let bearer = || SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    let secret = SecurityScheme::ApiKey(ApiKey::Header(ApiKeyValue::new(mews_wire::headers::BRIDGE_SECRET)));
    document.components.get_or_insert_default().add_security_schemes_from_iter([
        ("operator", bearer()),
        ("agent", bearer()),
        ("turn", secret),
    ]);

    let content = ContentBuilder::new().schema(Some(Ref::from_schema_name("ErrorBody"))).build();
    let refusal = ResponseBuilder::new().description("A refusal").content("application/json", content).build();
    let operations = document
        .paths
        .paths
        .values_mut()
        .flat_map(|path| [&mut path.get, &mut path.post, &mut path.put, &mut path.delete]);
    for operation in operations.flatten() {
        operation.responses.responses.insert("default".into(), refusal.clone().into());
    }
    document
}
