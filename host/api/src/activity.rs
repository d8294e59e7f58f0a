//! `/api/v1/calls`, `/api/v1/changes` and `/api/v1/events`.

use std::future::ready;

use axum::Json;
use axum::body::Body;
use axum::response::Response;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use http::{HeaderMap, StatusCode};
use jiff::Timestamp;
use mews_admin::activity::series::{Series, SeriesScope};
use mews_admin::input::next_page;
use mews_contract::{CallInfo, ChangeInfo, Outcome};
use mews_store::CallFilter;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::input::{Params, page_size};
use crate::{App, Routes};
use mews_endpoints::error::Result;
use mews_endpoints::{body, credentials};

const JSON_LINES: &str = "application/x-ndjson";

pub fn router() -> Routes {
    Routes::new()
        .routes(routes!(list_calls))
        .routes(routes!(call_series))
        .routes(routes!(export_calls))
        .routes(routes!(list_changes))
        .routes(routes!(export_changes))
        .routes(routes!(events))
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Filter {
    agent: Option<String>,
    #[serde(alias = "conversation")]
    conversation_id: Option<String>,
    #[serde(alias = "project")]
    project_id: Option<String>,
    #[serde(alias = "turn")]
    turn_id: Option<String>,
    #[serde(alias = "run")]
    run_id: Option<String>,
    server: Option<String>,
    tool: Option<String>,
    method: Option<String>,
    #[param(value_type = Option<String>)]
    outcome: Option<Outcome>,
    policy: Option<String>,
    /// At or after this time.
    #[param(value_type = Option<String>, format = DateTime)]
    since: Option<Timestamp>,
    #[param(value_type = Option<String>, format = DateTime)]
    until: Option<Timestamp>,
    /// Continues a list: the `next` of the page before.
    before: Option<i64>,
    /// 100 unless given, 1,000 at most. An export has no limit.
    limit: Option<u32>,
    /// Answer in a time that does not grow with the record. A page may then be short, or empty, and have a `next`.
    #[serde(default)]
    quick: bool,
}

impl From<Filter> for CallFilter {
    fn from(filter: Filter) -> Self {
        Self {
            agent: filter.agent,
            conversation: filter.conversation_id,
            project: filter.project_id,
            turn: filter.turn_id,
            run: filter.run_id,
            server: filter.server,
            tool: filter.tool,
            method: filter.method,
            outcome: filter.outcome.map(|outcome| outcome.as_str().into()),
            policy: filter.policy,
            since: filter.since.map(Timestamp::as_millisecond),
            until: filter.until.map(Timestamp::as_millisecond),
            before: filter.before,
            after: None,
        }
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Page {
    before: Option<i64>,
    limit: Option<u32>,
}

#[derive(Serialize, ToSchema)]
struct Calls {
    calls: Vec<CallInfo>,
    /// The `before` of the next page, if this one is full.
    next: Option<i64>,
}

#[derive(Serialize, ToSchema)]
struct Changes {
    changes: Vec<ChangeInfo>,
    next: Option<i64>,
}

/// The record of calls, newest first.
#[utoipa::path(get, path = "/api/v1/calls", tag = "activity", params(Filter), responses((status = OK, body = Calls)))]
async fn list_calls(api: App, Params(filter): Params<Filter>) -> Result<Json<Calls>> {
    let limit = page_size(filter.limit);
    if filter.quick {
        let (calls, next) = api.admin.activity.search_calls(&filter.into(), limit).await?;
        return Ok(Json(Calls { calls, next }));
    }
    let calls = api.admin.activity.calls(&filter.into(), limit).await?;
    Ok(Json(Calls { next: next_page(&calls, limit, |last| last.id), calls }))
}

/// Counts of calls by outcome, and their latency, over time.
#[utoipa::path(get, path = "/api/v1/calls/series", tag = "activity", params(SeriesScope), responses((status = OK, body = Series)))]
async fn call_series(api: App, Params(scope): Params<SeriesScope>) -> Result<Json<Series>> {
    Ok(Json(api.admin.activity.call_series(&scope).await?))
}

/// The record of calls as JSON lines, oldest first.
#[utoipa::path(get, path = "/api/v1/calls/export", tag = "activity", params(Filter), responses((status = OK, body = CallInfo, content_type = "application/x-ndjson")))]
async fn export_calls(api: App, Params(filter): Params<Filter>) -> Result<Response> {
    Ok(json_lines(api.admin.activity.export_calls(filter.into()).await?))
}

/// What operators changed, newest first.
#[utoipa::path(get, path = "/api/v1/changes", tag = "activity", params(Page), responses((status = OK, body = Changes)))]
async fn list_changes(api: App, Params(page): Params<Page>) -> Result<Json<Changes>> {
    let limit = page_size(page.limit);
    let changes = api.admin.activity.changes(page.before, limit).await?;
    Ok(Json(Changes { next: next_page(&changes, limit, |last| last.id), changes }))
}

/// What operators changed, as JSON lines, oldest first.
#[utoipa::path(get, path = "/api/v1/changes/export", tag = "activity", responses((status = OK, body = ChangeInfo, content_type = "application/x-ndjson")))]
async fn export_changes(api: App) -> Response {
    json_lines(api.admin.activity.export_changes())
}

/// Server-sent events named `call`, `approval`, `run`, `server`, `connection`, `media`, `change` and `lagged`.
#[utoipa::path(get, path = "/api/v1/events", tag = "activity", responses((status = OK, body = String, content_type = "text/event-stream")))]
async fn events(api: App, headers: HeaderMap) -> Result<Response> {
    let events =
        api.admin.activity.events().await?.map(|event| format!("event: {}\ndata: {}\n\n", event.kind, event.data));
    let events = events.take_until(credentials::logged_out(api.admin.login.clone(), headers));
    Ok(body::events(stream::once(ready(":\n\n".to_owned())).chain(events)))
}

/// A failure breaks off the body, so that part of an export is never taken for the whole.
fn json_lines<T: Serialize + Send>(
    pages: impl Stream<Item = mews_contract::Result<Vec<T>>> + Send + 'static,
) -> Response {
    let lines = pages.err_into::<axum::BoxError>().map(|page| {
        let mut lines = Vec::new();
        for row in page? {
            serde_json::to_writer(&mut lines, &row)?;
            lines.push(b'\n');
        }
        Ok::<_, axum::BoxError>(lines)
    });
    body::typed(StatusCode::OK, JSON_LINES, Body::from_stream(lines))
}
