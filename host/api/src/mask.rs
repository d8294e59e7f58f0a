//! `/api/v1/mask`.

use axum::Json;
use mews_gateway::MaskedText;
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::input::Input;
use crate::{App, Routes};
use mews_endpoints::error::Result;

pub fn router() -> Routes {
    Routes::new().routes(routes!(try_mask))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Text {
    text: String,
}

/// Shows what the enforcing masks make of a text.
#[utoipa::path(post, path = "/api/v1/mask", tag = "plugins", request_body = Text, responses((status = OK, body = MaskedText)))]
async fn try_mask(api: App, input: Input<Text>) -> Result<Json<MaskedText>> {
    Ok(Json(mews_gateway::try_mask(&api.gateway.snapshot.load_full(), input.0.text).await?))
}
