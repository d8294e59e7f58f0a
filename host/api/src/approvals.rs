//! `/api/v1/approvals`.

use axum::extract::Path;
use axum::{Extension, Json};
use mews_admin::approvals::Scope;
use mews_callers::Operator;
use mews_contract::ApprovalInfo;
use mews_store::{ApprovalFilter, ApprovalStatus};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::input::{Input, Params, Which, page_size};
use crate::{App, Routes};
use mews_endpoints::error::{Language, Result};

pub fn router() -> Routes {
    Routes::new()
        .routes(routes!(list_approvals))
        .routes(routes!(get_approval))
        .routes(routes!(approve))
        .routes(routes!(reject))
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Filter {
    /// `pending`, `approved`, `rejected`, `used`, `released`, `lapsed` or `expired`.
    #[param(value_type = Option<String>)]
    status: Option<ApprovalStatus>,
    agent: Option<String>,
    run_id: Option<String>,
    /// Continues after the approval with this id.
    before: Option<String>,
    /// 100 unless given, 1,000 at most.
    limit: Option<u32>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Decision {
    scope: Option<Scope>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Rejection {
    /// For the model and the record, in at most 2,000 characters.
    reason: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Approvals {
    approvals: Vec<ApprovalInfo>,
}

#[derive(Serialize, ToSchema)]
struct OneApproval {
    approval: ApprovalInfo,
}

/// Approvals, newest first.
#[utoipa::path(get, path = "/api/v1/approvals", tag = "approvals", params(Filter), responses((status = OK, body = Approvals)))]
async fn list_approvals(api: App, language: Language, filter: Params<Filter>) -> Result<Json<Approvals>> {
    let Filter { status, agent, run_id: run, before, limit } = filter.0;
    let filter = ApprovalFilter { status, agent, run, before };
    Ok(Json(Approvals { approvals: api.admin.approval_queue.approvals(&filter, page_size(limit), language.0).await? }))
}

/// One approval.
#[utoipa::path(get, path = "/api/v1/approvals/{id}", tag = "approvals", params(Which), responses((status = OK, body = OneApproval)))]
async fn get_approval(api: App, which: Path<Which>, language: Language) -> Result<Json<OneApproval>> {
    Ok(Json(OneApproval { approval: api.admin.approval_queue.approval(&which.id, language.0).await? }))
}

/// Lets the call run once. 409 unless the approval is pending.
#[utoipa::path(post, path = "/api/v1/approvals/{id}/approve", tag = "approvals", params(Which), request_body = Decision, responses((status = OK, body = OneApproval)))]
async fn approve(
    api: App,
    by: Extension<Operator>,
    which: Path<Which>,
    language: Language,
    input: Input<Decision>,
) -> Result<Json<OneApproval>> {
    let scope = input.0.scope.unwrap_or_default();
    Ok(Json(OneApproval { approval: api.admin.approval_queue.approve(&by, &which.id, scope, language.0).await? }))
}

/// Refuses the call. 409 unless the approval is pending.
#[utoipa::path(post, path = "/api/v1/approvals/{id}/reject", tag = "approvals", params(Which), request_body = Rejection, responses((status = OK, body = OneApproval)))]
async fn reject(
    api: App,
    by: Extension<Operator>,
    which: Path<Which>,
    language: Language,
    input: Input<Rejection>,
) -> Result<Json<OneApproval>> {
    Ok(Json(OneApproval {
        approval: api.admin.approval_queue.reject(&by, &which.id, input.0.reason.as_deref(), language.0).await?,
    }))
}
