//! The notes of the one memory, and their imports.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures_util::{Stream, stream};
use mews_callers::Operator;
use mews_contract::{Conflict, Error, ImportInfo, NoteInfo, Result};
use mews_gateway::{EXCERPT_CHARS, draft, rounded, scope};
use mews_notes::{EXPORTED, MAX_SOURCE_CHARS, NewNote, Reading, Skipped, title_or_start};
use mews_runtime::{Clock, blocking, timestamp};
use mews_store::{Draft, ImportCounts, Note, NoteScope, Query, Sealer, Store};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::{IntoParams, ToSchema};

use crate::edits::Edits;
use crate::etag::{IfMatch, etag};
use crate::input::next_page;

const EXPORT_PAGE: u32 = 200;
/// The most notes that one transaction stores.
const NOTES_AT_ONCE: usize = 1024;
const SAMPLE_SIZE: usize = 5;

#[derive(Serialize, ToSchema)]
pub struct Notes {
    pub notes: Vec<NoteInfo>,
    /// In a list: the `before` of the next page, if this one is full.
    pub next: Option<i64>,
    /// In a search: at least this many more notes match.
    pub more: Option<usize>,
}

impl Notes {
    pub fn cut_short(mut self) -> Self {
        for note in &mut self.notes {
            note.content = note.content.chars().take(EXCERPT_CHARS).collect();
        }
        self
    }
}

/// Which notes: those of one scope, or with nothing set, all.
#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ScopeFilter {
    pub project_id: Option<String>,
    pub project_type: Option<String>,
    pub global: Option<bool>,
}

/// What is left out stays. Naming either id sets the scope, and `null` or an empty one is none.
#[derive(Default, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct NoteChange {
    pub title: Option<String>,
    pub content: Option<String>,
    #[serde(deserialize_with = "null_as_empty")]
    pub project_id: Option<String>,
    #[serde(deserialize_with = "null_as_empty")]
    pub project_type: Option<String>,
}

fn null_as_empty<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Ok(Some(Option::deserialize(deserializer)?.unwrap_or_default()))
}

/// One batch of an import: notes, files for Mews to read, or both.
#[derive(Default, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Batch {
    /// What a new import is listed as.
    pub name: Option<String>,
    /// Tells the folder that `files` are from apart from others of its name. A changed file replaces its note only
    /// if both came with the same `source`.
    pub source: Option<String>,
    pub notes: Vec<NewNote>,
    pub files: Vec<SourceFile>,
    /// The scope of the notes that have none.
    pub project_id: Option<String>,
    pub project_type: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SourceFile {
    /// A file's name, or its path from the chosen folder, that folder's name included.
    pub path: String,
    #[serde(default)]
    pub text: String,
    /// In place of `text`: the file as it is, whatever its encoding.
    pub base64: Option<String>,
}

/// The files of a folder, before any is read.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Paths {
    /// As in a batch's `files`.
    pub paths: Vec<String>,
}

impl Paths {
    /// Those that an import reads.
    pub fn holding_notes(mut self) -> Self {
        self.paths.retain(|path| mews_notes::holds_notes(path));
        self
    }
}

#[derive(Serialize, ToSchema)]
pub struct Preview {
    pub added: i64,
    pub updated: i64,
    pub unchanged: i64,
    pub conflicts: Vec<Conflict>,
    /// The first few titles.
    pub sample: Vec<String>,
    pub skipped: Vec<Skipped>,
}

#[derive(Serialize, ToSchema)]
pub struct Imported {
    /// With the totals of all its batches.
    pub import: ImportInfo,
    /// Those of this batch.
    pub conflicts: Vec<Conflict>,
    /// What this batch's files held that is no note.
    pub skipped: Vec<Skipped>,
}

#[derive(Serialize, ToSchema)]
pub struct RolledBack {
    pub import: ImportInfo,
    pub removed: usize,
}

fn note_info(note: Note, sealer: &Sealer) -> NoteInfo {
    let state = json!(["note", note.id, note.title, note.content, note.scope.project(), note.scope.project_type()]);
    NoteInfo {
        etag: etag(sealer, &state),
        project_id: note.scope.project().map(String::from),
        project_type: note.scope.project_type().map(String::from),
        id: note.id,
        title: note.title,
        content: note.content,
        source: note.source,
        import_id: note.import,
        created_at: timestamp(note.created_at),
        updated_at: timestamp(note.updated_at),
        score: None,
        excerpt: None,
    }
}

impl ScopeFilter {
    fn scopes(self) -> Result<Option<Vec<NoteScope>>> {
        let scope = scope(self.project_id, self.project_type)?;
        Ok((self.global.unwrap_or_default() || scope != NoteScope::GLOBAL).then(|| vec![scope]))
    }
}

struct Prepared {
    drafts: Vec<Draft>,
    sample: Vec<String>,
    skipped: Vec<Skipped>,
}

impl Batch {
    /// Reads and checks all of it before any is stored, away from the threads that serve calls.
    async fn prepare(self) -> Result<Prepared> {
        let prepare = move || -> Result<Prepared> {
            let mut reading = Reading { notes: self.notes, skipped: Vec::new() };
            for file in self.files.iter().filter(|file| mews_notes::holds_notes(&file.path)) {
                let not_base64 = |error| Error::invalid(format_args!("files: {}: not Base64: {error}", file.path));
                let decoded = file.base64.as_ref().map(|bytes| BASE64_STANDARD.decode(bytes)).transpose();
                let decoded = decoded.map_err(not_base64)?;
                // A browser gives no more of a path than the chosen folder's name.
                let location = match self.source.as_deref().filter(|source| !source.trim().is_empty()) {
                    Some(source) if file.path.split('/').next() == Some(source) => file.path.clone(),
                    Some(source) => format!("{source}\n{}", file.path),
                    None => String::new(),
                };
                reading.add_file(&file.path, &location, decoded.as_deref().unwrap_or(file.text.as_bytes()));
            }
            let sample =
                reading.notes.iter().take(SAMPLE_SIZE).map(|note| title_or_start(&note.title, &note.content)).collect();
            let scoped = |(index, mut note): (usize, NewNote)| {
                if note.project_id.is_none() && note.project_type.is_none() {
                    (note.project_id, note.project_type) = (self.project_id.clone(), self.project_type.clone());
                }
                draft(note, "import").map_err(|error| Error::invalid(format_args!("notes[{index}].{error}")))
            };
            let drafts = reading.notes.into_iter().enumerate().map(scoped).collect::<Result<_>>()?;
            Ok(Prepared { drafts, sample, skipped: reading.skipped })
        };
        blocking(prepare).await
    }
}

pub struct Memory {
    pub(crate) store: Store,
    pub(crate) clock: Clock,
    pub(crate) edits: Arc<Edits>,
}

impl Memory {
    /// Newest first.
    pub async fn notes(&self, filter: ScopeFilter, before: Option<i64>, limit: u32) -> Result<Notes> {
        let notes = self.store.notes.notes(filter.scopes()?.as_deref(), before, limit).await?;
        let next = next_page(&notes, limit, |last| last.seq);
        Ok(Notes {
            notes: notes.into_iter().map(|note| note_info(note, self.store.sealer())).collect(),
            next,
            more: None,
        })
    }

    /// Best first.
    pub async fn search_notes(&self, filter: ScopeFilter, query: &str, limit: u32) -> Result<Notes> {
        let query = Query::new(query);
        let found = self.store.notes.search_notes(&query, filter.scopes()?.as_deref(), limit as usize).await?;
        let notes = found.hits.into_iter().map(|hit| NoteInfo {
            score: Some(rounded(hit.score)),
            excerpt: Some(query.excerpt(&hit.note.content, EXCERPT_CHARS)),
            ..note_info(hit.note, self.store.sealer())
        });
        Ok(Notes { notes: notes.collect(), next: None, more: Some(found.more) })
    }

    pub async fn note(&self, id: &str) -> Result<NoteInfo> {
        let note = self.store.notes.note(id, None).await?.ok_or_else(|| Error::not_found("note_not_found", id))?;
        Ok(note_info(note, self.store.sealer()))
    }

    pub async fn add_note(&self, operator: &Operator, note: NewNote) -> Result<NoteInfo> {
        let draft = draft(NewNote { origin: None, ..note }, "operator")?;
        let note = self.store.notes.add_note(&draft, self.clock.now()).await?;
        self.edits.record_change(operator, "note.add", &note.id, None).await?;
        Ok(note_info(note, self.store.sealer()))
    }

    pub async fn edit_note(
        &self,
        operator: &Operator,
        id: &str,
        change: NoteChange,
        if_match: &IfMatch,
    ) -> Result<NoteInfo> {
        let _editing = self.edits.begin_edit().await?;
        let current = self.note(id).await?;
        if_match.check(&current.etag, &current.title)?;
        let mut note = NewNote::from(current);
        note.title = change.title.unwrap_or(note.title);
        note.content = change.content.unwrap_or(note.content);
        if change.project_id.is_some() || change.project_type.is_some() {
            (note.project_id, note.project_type) = (change.project_id, change.project_type);
        }
        let note = self.store.notes.edit_note(id, &draft(note, "")?, self.clock.now()).await?;
        let note = note.ok_or_else(|| Error::not_found("note_not_found", id))?;
        self.edits.record_change(operator, "note.update", id, None).await?;
        Ok(note_info(note, self.store.sealer()))
    }

    pub async fn delete_note(&self, operator: &Operator, id: &str, if_match: &IfMatch) -> Result<()> {
        let _editing = self.edits.begin_edit().await?;
        let current = self.note(id).await?;
        if_match.check(&current.etag, &current.title)?;
        if !self.store.notes.delete_note(id).await? {
            return Err(Error::not_found("note_not_found", id));
        }
        self.edits.record_change(operator, "note.delete", id, None).await
    }

    /// One Markdown document, a page of notes at a time.
    pub fn export_notes(&self, filter: ScopeFilter) -> Result<impl Stream<Item = Result<String>> + Send + use<>> {
        Ok(stream::try_unfold((self.store.clone(), filter.scopes()?, None), |(store, scopes, before)| async move {
            let page = store.notes.notes(scopes.as_deref(), before, EXPORT_PAGE).await?;
            let Some(last) = page.last().map(|last| last.seq) else { return Ok(None) };
            let section = |note: Note| {
                let origin = note.provenance().map(|provenance| format!("{EXPORTED}{provenance}"));
                mews_notes::to_markdown(NewNote { origin, ..note_info(note, store.sealer()).into() })
            };
            let text: String = page.into_iter().map(section).collect();
            Ok(Some((text, (store, scopes, Some(last)))))
        }))
    }

    pub async fn preview_import(&self, batch: Batch) -> Result<Preview> {
        let Prepared { drafts, sample, skipped } = batch.prepare().await?;
        let ImportCounts { added, updated, unchanged, conflicts } = self.store.notes.preview_import(&drafts).await?;
        let conflicts = conflicts.into_iter().map(Conflict::from).collect();
        Ok(Preview { added, updated, unchanged, conflicts, sample, skipped })
    }

    /// Stores a batch, in a new import unless `id` names one.
    pub async fn import_notes(&self, operator: &Operator, id: Option<String>, batch: Batch) -> Result<Imported> {
        let name: String = batch.name.as_deref().unwrap_or("import").chars().take(MAX_SOURCE_CHARS).collect();
        let Prepared { drafts, skipped, .. } = batch.prepare().await?;
        let id = match id {
            Some(id) => id,
            None => {
                let id = self.store.notes.begin_import(&name, self.clock.now()).await?.id;
                self.edits.record_change(operator, "memory.import", &id, Some(json!({"name": name}))).await?;
                id
            }
        };
        let (mut rest, mut conflicts) = (&drafts[..], Vec::new());
        loop {
            let chunk;
            (chunk, rest) = rest.split_at(rest.len().min(NOTES_AT_ONCE));
            let import = self.store.notes.import_notes(&id, chunk, self.clock.now()).await?;
            let (import, counts) = import.ok_or_else(|| Error::not_found("import_not_found", &id))?;
            conflicts.extend(counts.conflicts.into_iter().map(Conflict::from));
            if rest.is_empty() {
                return Ok(Imported { import: import.into(), conflicts, skipped });
            }
        }
    }

    /// Newest first.
    pub async fn imports(&self, limit: u32) -> Result<Vec<ImportInfo>> {
        Ok(self.store.notes.imports(limit).await?.into_iter().map(ImportInfo::from).collect())
    }

    pub async fn roll_back_import(&self, operator: &Operator, id: &str) -> Result<RolledBack> {
        let rolled_back = self.store.notes.roll_back_import(id, self.clock.now()).await?;
        let (import, removed) = rolled_back.ok_or_else(|| Error::not_found("import_not_found", id))?;
        self.edits.record_change(operator, "memory.rollback", id, Some(json!({"removed": removed}))).await?;
        Ok(RolledBack { import: import.into(), removed })
    }
}
