//! `/api/v1/grants`.

use axum::extract::Path;
use axum::{Extension, Json};
use mews_callers::Operator;
use mews_contract::GrantInfo;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::input::{Params, Which};
use crate::{App, Routes};
use mews_endpoints::error::Result;

pub fn router() -> Routes {
    Routes::new().routes(routes!(list_grants)).routes(routes!(withdraw_grant))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Filter {
    agent: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Grants {
    grants: Vec<GrantInfo>,
}

#[derive(Serialize, ToSchema)]
struct Withdrawn {
    deleted: bool,
    grant: GrantInfo,
}

/// Unused approvals, conversation grants and the permissions set on top of agents' configuration, newest first.
#[utoipa::path(get, path = "/api/v1/grants", tag = "approvals", params(Filter), responses((status = OK, body = Grants)))]
async fn list_grants(api: App, filter: Params<Filter>) -> Result<Json<Grants>> {
    Ok(Json(Grants { grants: api.admin.approval_queue.grants(filter.0.agent.as_deref()).await? }))
}

/// Withdraws a grant. 404 if it has been used, has ended or has been replaced.
#[utoipa::path(delete, path = "/api/v1/grants/{id}", tag = "approvals", params(Which), responses((status = OK, body = Withdrawn)))]
async fn withdraw_grant(api: App, by: Extension<Operator>, which: Path<Which>) -> Result<Json<Withdrawn>> {
    Ok(Json(Withdrawn { deleted: true, grant: api.admin.approval_queue.withdraw_grant(&by, &which.id).await? }))
}
