//! `/api/v1/media`: providers, defaults, balances and jobs.

use std::collections::BTreeMap;

use axum::extract::Path;
use axum::{Extension, Json};
use http::StatusCode;
use mews_admin::catalog::install::Installation;
use mews_admin::media::{DefaultInfo, ProviderInfo};
use mews_callers::Operator;
use mews_contract::{BalanceInfo, JobInfo};
use mews_store::{JobFilter, JobStatus};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::input::{Condition, Input, Params, Tagged, Which, page_size};
use crate::{App, DELETED, Deleted, Routes};
use mews_endpoints::error::{Language, Result};

pub fn router() -> Routes {
    Routes::new()
        .routes(routes!(list_providers))
        .routes(routes!(get_provider, set_up_provider, set_cap, remove_provider))
        .routes(routes!(get_defaults, set_defaults))
        .routes(routes!(list_balances))
        .routes(routes!(list_jobs))
}

#[derive(Serialize, ToSchema)]
struct Providers {
    providers: Vec<ProviderInfo>,
}

#[derive(Serialize, ToSchema)]
struct OneProvider {
    provider: ProviderInfo,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Cap {
    /// Null lifts the cap.
    #[serde(deserialize_with = "Option::deserialize")]
    #[schema(required)]
    daily_cap: Option<u32>,
}

#[derive(Serialize, ToSchema)]
struct Defaults {
    defaults: Vec<DefaultInfo>,
}

/// A provider's id by kind, such as `{"image": "fal"}`. Null takes a choice back.
#[derive(Deserialize, ToSchema)]
struct Choices(BTreeMap<String, Option<String>>);

#[derive(Serialize, ToSchema)]
struct Balances {
    providers: Vec<BalanceInfo>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Filter {
    agent: Option<String>,
    provider: Option<String>,
    /// `queued`, `running`, `completed`, `failed` or `cancelled`.
    #[param(value_type = Option<String>)]
    status: Option<JobStatus>,
    /// Continues after the job with this id.
    before: Option<String>,
    /// 100 unless given, 1,000 at most.
    limit: Option<u32>,
}

#[derive(Serialize, ToSchema)]
struct Jobs {
    jobs: Vec<JobInfo>,
}

fn one_provider(provider: ProviderInfo) -> Tagged<OneProvider> {
    Tagged(provider.etag.clone(), OneProvider { provider })
}

/// Every provider, set up or not.
#[utoipa::path(get, path = "/api/v1/media/providers", tag = "media", responses((status = OK, body = Providers)))]
async fn list_providers(api: App, language: Language) -> Result<Json<Providers>> {
    Ok(Json(Providers { providers: api.admin.media_setup.media_providers(language.0).await? }))
}

/// One provider.
#[utoipa::path(get, path = "/api/v1/media/providers/{id}", tag = "media", params(Which), responses((status = OK, body = OneProvider)))]
async fn get_provider(api: App, which: Path<Which>, language: Language) -> Result<Tagged<OneProvider>> {
    Ok(one_provider(api.admin.media_setup.media_provider(&which.id, language.0).await?))
}

/// Adds the provider's server and connects to it. One that needs a sign-in is then `awaiting_sign_in`.
#[utoipa::path(post, path = "/api/v1/media/providers/{id}", tag = "media", params(Which), request_body = Installation, responses((status = CREATED, body = OneProvider)))]
async fn set_up_provider(
    api: App,
    by: Extension<Operator>,
    which: Path<Which>,
    language: Language,
    input: Input<Installation>,
) -> Result<(StatusCode, Tagged<OneProvider>)> {
    let provider = api.admin.media_setup.set_up_media_provider(&by, &which.id, input.0, language.0).await?;
    Ok((StatusCode::CREATED, one_provider(provider)))
}

/// Sets or lifts the provider's daily cap.
#[utoipa::path(put, path = "/api/v1/media/providers/{id}", tag = "media", params(Which, Condition), request_body = Cap, responses((status = OK, body = OneProvider)))]
async fn set_cap(
    api: App,
    by: Extension<Operator>,
    condition: Condition,
    which: Path<Which>,
    language: Language,
    input: Input<Cap>,
) -> Result<Tagged<OneProvider>> {
    api.admin.media_setup.set_media_cap(&by, &which.id, input.0.daily_cap, &condition.0).await?;
    get_provider(api, which, language).await
}

/// Removes the provider's server, with its key or sign-in. Its cap and its jobs stay.
#[utoipa::path(delete, path = "/api/v1/media/providers/{id}", tag = "media", params(Which, Condition), responses((status = OK, body = Deleted)))]
async fn remove_provider(
    api: App,
    by: Extension<Operator>,
    condition: Condition,
    which: Path<Which>,
) -> Result<Json<Deleted>> {
    api.admin.media_setup.remove_media_provider(&by, &which.id, &condition.0).await?;
    Ok(DELETED)
}

/// Who gets each kind of request that names no provider.
#[utoipa::path(get, path = "/api/v1/media/defaults", tag = "media", responses((status = OK, body = Defaults)))]
async fn get_defaults(api: App) -> Result<Json<Defaults>> {
    Ok(Json(Defaults { defaults: api.admin.media_setup.media_defaults().await? }))
}

/// Chooses the default provider of the kinds that are given.
#[utoipa::path(put, path = "/api/v1/media/defaults", tag = "media", params(Condition), request_body = Choices, responses((status = OK, body = Defaults)))]
async fn set_defaults(
    api: App,
    by: Extension<Operator>,
    condition: Condition,
    input: Input<Choices>,
) -> Result<Json<Defaults>> {
    api.admin.media_setup.set_media_defaults(&by, &input.0.0, &condition.0).await?;
    get_defaults(api).await
}

/// Asks each provider that is set up for its credits.
#[utoipa::path(get, path = "/api/v1/media/balances", tag = "media", responses((status = OK, body = Balances)))]
async fn list_balances(api: App, language: Language) -> Result<Json<Balances>> {
    Ok(Json(Balances { providers: api.admin.media_setup.media_balances(language.0).await? }))
}

/// Every agent's jobs, newest first.
#[utoipa::path(get, path = "/api/v1/media/jobs", tag = "media", params(Filter), responses((status = OK, body = Jobs)))]
async fn list_jobs(api: App, filter: Params<Filter>) -> Result<Json<Jobs>> {
    let Filter { agent, provider, status, before, limit } = filter.0;
    let filter = JobFilter { agent, provider, status, before, ..JobFilter::default() };
    Ok(Json(Jobs { jobs: api.admin.media_setup.media_jobs(&filter, page_size(limit)).await? }))
}
