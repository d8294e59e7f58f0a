//! `/api/v1/memory`.

use axum::body::Body;
use axum::extract::Path;
use axum::response::Response;
use axum::{Extension, Json};
use http::StatusCode;
use mews_admin::memory::{Batch, Imported, NoteChange, Notes, Paths, Preview, RolledBack, ScopeFilter};
use mews_callers::Operator;
use mews_contract::{ImportInfo, NoteInfo};
use mews_notes::NewNote;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::input::{Condition, Input, Params, Tagged, Which, page_size};
use crate::{App, DELETED, Deleted, Routes};
use mews_endpoints::body;
use mews_endpoints::error::Result;

const SEARCH_RESULTS: u32 = 20;

pub fn router() -> Routes {
    Routes::new()
        .routes(routes!(list_notes, add_note))
        .routes(routes!(get_note, edit_note, delete_note))
        .routes(routes!(export_notes))
        .routes(routes!(list_imports, begin_import))
        .routes(routes!(select_files))
        .routes(routes!(preview_import))
        .routes(routes!(continue_import))
        .routes(routes!(roll_back_import))
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Filter {
    /// Searches for these words instead of listing.
    #[serde(alias = "query")]
    q: Option<String>,
    /// Only this project's own notes.
    project_id: Option<String>,
    /// Only this project type's own notes.
    project_type: Option<String>,
    /// Only global notes.
    global: Option<bool>,
    /// Continues a list: the `next` of the page before.
    before: Option<i64>,
    /// 100 unless given (20 in a search), 1,000 at most.
    limit: Option<u32>,
    /// Cuts each `content` to the length of an excerpt.
    #[serde(default)]
    brief: bool,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Latest {
    /// 100 unless given, 1,000 at most.
    limit: Option<u32>,
}

#[derive(Serialize, ToSchema)]
struct OneNote {
    note: NoteInfo,
}

fn tagged(note: NoteInfo) -> Tagged<OneNote> {
    Tagged(note.etag.clone(), OneNote { note })
}

#[derive(Serialize, ToSchema)]
struct Imports {
    imports: Vec<ImportInfo>,
}

/// Notes, newest first, or the best matches of a search. Nothing is masked.
#[utoipa::path(get, path = "/api/v1/memory", tag = "memory", params(Filter), responses((status = OK, body = Notes)))]
async fn list_notes(api: App, filter: Params<Filter>) -> Result<Json<Notes>> {
    let Filter { q, project_id, project_type, global, before, limit, brief } = filter.0;
    let scope = ScopeFilter { project_id, project_type, global };
    let notes = match q.filter(|query| !query.trim().is_empty()) {
        Some(query) => api.admin.memory.search_notes(scope, &query, page_size(limit.or(Some(SEARCH_RESULTS)))).await?,
        None => api.admin.memory.notes(scope, before, page_size(limit)).await?,
    };
    Ok(Json(if brief { notes.cut_short() } else { notes }))
}

/// Adds a note. If its scope has one with the same title and content, answers with that one.
#[utoipa::path(post, path = "/api/v1/memory", tag = "memory", request_body = NewNote, responses((status = CREATED, body = OneNote)))]
async fn add_note(api: App, by: Extension<Operator>, input: Input<NewNote>) -> Result<(StatusCode, Json<OneNote>)> {
    Ok((StatusCode::CREATED, Json(OneNote { note: api.admin.memory.add_note(&by, input.0).await? })))
}

/// One note.
#[utoipa::path(get, path = "/api/v1/memory/{id}", tag = "memory", params(Which), responses((status = OK, body = OneNote)))]
async fn get_note(api: App, which: Path<Which>) -> Result<Tagged<OneNote>> {
    Ok(tagged(api.admin.memory.note(&which.id).await?))
}

/// Changes a note. From then on, imports and rollbacks leave it alone.
#[utoipa::path(put, path = "/api/v1/memory/{id}", tag = "memory", params(Which, Condition), request_body = NoteChange, responses((status = OK, body = OneNote)))]
async fn edit_note(
    api: App,
    by: Extension<Operator>,
    which: Path<Which>,
    condition: Condition,
    input: Input<NoteChange>,
) -> Result<Tagged<OneNote>> {
    Ok(tagged(api.admin.memory.edit_note(&by, &which.id, input.0, &condition.0).await?))
}

/// Deletes a note.
#[utoipa::path(delete, path = "/api/v1/memory/{id}", tag = "memory", params(Which, Condition), responses((status = OK, body = Deleted)))]
async fn delete_note(
    api: App,
    by: Extension<Operator>,
    which: Path<Which>,
    condition: Condition,
) -> Result<Json<Deleted>> {
    api.admin.memory.delete_note(&by, &which.id, &condition.0).await?;
    Ok(DELETED)
}

/// The notes as one Markdown document, which can be imported again.
#[utoipa::path(get, path = "/api/v1/memory/export", tag = "memory", params(ScopeFilter), responses((status = OK, body = String, content_type = "text/markdown")))]
async fn export_notes(api: App, within: Params<ScopeFilter>) -> Result<Response> {
    let pages = api.admin.memory.export_notes(within.0)?;
    Ok(body::typed(StatusCode::OK, "text/markdown; charset=utf-8", Body::from_stream(pages)))
}

/// Imports, newest first.
#[utoipa::path(get, path = "/api/v1/memory/imports", tag = "memory", params(Latest), responses((status = OK, body = Imports)))]
async fn list_imports(api: App, latest: Params<Latest>) -> Result<Json<Imports>> {
    Ok(Json(Imports { imports: api.admin.memory.imports(page_size(latest.0.limit)).await? }))
}

/// Says which of a folder's files an import reads, so that no other need be sent.
#[utoipa::path(post, path = "/api/v1/memory/imports/select", tag = "memory", request_body = Paths, responses((status = OK, body = Paths)))]
async fn select_files(input: Input<Paths>) -> Json<Paths> {
    Json(input.0.holding_notes())
}

/// Says what importing a batch would do, and stores nothing.
#[utoipa::path(post, path = "/api/v1/memory/imports/preview", tag = "memory", request_body = Batch, responses((status = OK, body = Preview)))]
async fn preview_import(api: App, input: Input<Batch>) -> Result<Json<Preview>> {
    Ok(Json(api.admin.memory.preview_import(input.0).await?))
}

/// Begins an import with its first batch.
#[utoipa::path(post, path = "/api/v1/memory/imports", tag = "memory", request_body = Batch, responses((status = CREATED, body = Imported)))]
async fn begin_import(api: App, by: Extension<Operator>, input: Input<Batch>) -> Result<(StatusCode, Json<Imported>)> {
    Ok((StatusCode::CREATED, Json(api.admin.memory.import_notes(&by, None, input.0).await?)))
}

/// Adds a batch to an import.
#[utoipa::path(post, path = "/api/v1/memory/imports/{id}", tag = "memory", params(Which), request_body = Batch, responses((status = OK, body = Imported)))]
async fn continue_import(
    api: App,
    by: Extension<Operator>,
    which: Path<Which>,
    input: Input<Batch>,
) -> Result<Json<Imported>> {
    Ok(Json(api.admin.memory.import_notes(&by, Some(which.0.id), input.0).await?))
}

/// Removes an import's notes, except those edited since, and brings back the versions that they replaced.
#[utoipa::path(post, path = "/api/v1/memory/imports/{id}/rollback", tag = "memory", params(Which), responses((status = OK, body = RolledBack)))]
async fn roll_back_import(api: App, by: Extension<Operator>, which: Path<Which>) -> Result<Json<RolledBack>> {
    Ok(Json(api.admin.memory.roll_back_import(&by, &which.id).await?))
}
