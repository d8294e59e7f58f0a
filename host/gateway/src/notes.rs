//! What every note must pass, whoever writes it.

use mews_callers::optional_id;
use mews_contract::{Error, Result};
use mews_notes::{EXPORTED, MAX_CONTENT_BYTES, MAX_SOURCE_CHARS, MAX_TITLE_CHARS, NewNote, title_or_start};
use mews_store::{Draft, NoteScope};

pub const EXCERPT_CHARS: usize = 300;

pub fn scope(project_id: Option<String>, project_type: Option<String>) -> Result<NoteScope> {
    let (project, kind) = (optional_id("projectId", project_id)?, optional_id("projectType", project_type)?);
    Ok(NoteScope::narrowest(project.as_deref(), kind.as_deref()))
}

/// Few digits, so that no mask takes a score for a card number.
pub fn rounded(score: f64) -> f64 {
    (score * 1000.0).round() / 1000.0
}

pub fn draft(note: NewNote, default_source: &str) -> Result<Draft> {
    let content = note.content.replace("\r\n", "\n").trim().to_owned();
    let title = title_or_start(&note.title, &content).split_whitespace().collect::<Vec<_>>().join(" ");
    let source = note.source.unwrap_or_else(|| default_source.into());
    if content.is_empty() {
        return Err(Error::invalid("content: required"));
    }
    for (key, text, length, limit, unit) in [
        ("content", &content, content.len(), MAX_CONTENT_BYTES, "bytes"),
        ("title", &title, title.chars().count(), MAX_TITLE_CHARS, "characters"),
        ("source", &source, source.chars().count(), MAX_SOURCE_CHARS, "characters"),
    ] {
        if length > limit || text.contains('\0') {
            return Err(Error::invalid(format_args!("{key}: at most {limit} {unit}, and no NUL")));
        }
    }
    let draft = Draft::new(scope(note.project_id, note.project_type)?, source, title, content);
    Ok(match note.origin.as_deref().and_then(|origin| origin.strip_prefix(EXPORTED)) {
        Some(provenance) => draft.copy_of(provenance),
        None => draft.at_origin(note.origin.as_deref()),
    })
}
