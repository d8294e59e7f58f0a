//! Notes and their imports.

use jiff::Timestamp;
use mews_notes::NewNote;
use mews_runtime::timestamp;
use mews_store::Import;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct NoteInfo {
    pub id: String,
    /// Its version, for `If-Match`.
    pub etag: String,
    pub title: String,
    pub content: String,
    pub source: String,
    pub project_id: Option<String>,
    pub project_type: Option<String>,
    /// The import that brought it, unless it has been edited since.
    pub import_id: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub updated_at: Timestamp,
    /// In a search.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub score: Option<f64>,
    /// In a search.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub excerpt: Option<String>,
}

/// A note that an import leaves out, since Mews has a version of it that it may not replace.
#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = NoteConflict)]
pub struct Conflict {
    pub source: String,
    pub title: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ImportInfo {
    pub id: String,
    pub name: String,
    pub added: i64,
    pub updated: i64,
    pub unchanged: i64,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub rolled_back_at: Option<Timestamp>,
}

impl From<(String, String)> for Conflict {
    fn from((source, title): (String, String)) -> Self {
        Self { source, title }
    }
}

impl From<Import> for ImportInfo {
    fn from(Import { id, name, added, updated, unchanged, created_at, rolled_back_at }: Import) -> Self {
        Self {
            id,
            name,
            added,
            updated,
            unchanged,
            created_at: timestamp(created_at),
            rolled_back_at: rolled_back_at.map(timestamp),
        }
    }
}

impl From<NoteInfo> for NewNote {
    fn from(NoteInfo { title, content, source, project_id, project_type, .. }: NoteInfo) -> Self {
        Self { title, content, source: Some(source), origin: None, project_id, project_type }
    }
}
