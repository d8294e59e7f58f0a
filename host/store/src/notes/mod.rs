//! The notes of the one memory.

mod imports;
mod search;
mod words;

use crate::db::{Sql, Tx, sql};
use crate::record::{Bind, Record, record};
use crate::tables::NoteStore;
use crate::{Digest, Error, Result, digest_parts, new_id};

pub use imports::{Import, ImportCounts};
pub use search::{Found, Hit};
pub use words::Query;

/// Held by every writer, so that no two add the same note.
const LOCK: &str = "notes";

/// Who sees a note. The text is empty, or `type:` or `project:` and a name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct NoteScope(String);

impl NoteScope {
    pub const GLOBAL: Self = Self(String::new());

    /// The project, else the project type, else global.
    pub fn narrowest(project: Option<&str>, project_type: Option<&str>) -> Self {
        match (project, project_type) {
            (Some(project), _) => Self(format!("project:{project}")),
            (None, Some(project_type)) => Self(format!("type:{project_type}")),
            (None, None) => Self::GLOBAL,
        }
    }

    /// Every scope that is seen from within a project.
    pub fn seen_from(project: Option<&str>, project_type: Option<&str>) -> Vec<Self> {
        vec![Self::narrowest(project, None), Self::narrowest(None, project_type), Self::GLOBAL]
    }

    pub fn project(&self) -> Option<&str> {
        self.0.strip_prefix("project:")
    }

    pub fn project_type(&self) -> Option<&str> {
        self.0.strip_prefix("type:")
    }
}

impl Bind for NoteScope {
    fn nullable(value: Option<&Self>) -> crate::record::Value<'_> {
        String::nullable(value.map(|scope| &scope.0))
    }
}

impl crate::record::Column for NoteScope {
    fn read(row: &mut crate::record::Row<'_>) -> Result<Option<Self>> {
        Ok(row.take()?.map(Self))
    }
}

record! {
    pub struct Note in "notes" {
        /// Rises as notes are added: the cursor of [`NoteStore::notes`].
        pub seq: i64,
        pub id: String,
        pub scope: NoteScope,
        /// The import that brought it, unless it has been edited since.
        pub import: Option<String>,
        pub created_at: i64,
        pub updated_at: i64,
        pub source: String,
        pub title: String,
        pub content: String,
        pub origin: Option<Digest>,
        /// What its digest was before a person edited it.
        pub first_digest: Option<Digest>,
    }
}

impl Note {
    /// What lets a copy of it, in another database, be known when its file is imported there.
    pub fn provenance(&self) -> Option<String> {
        let first = self.first_digest.map(hex::encode).unwrap_or_default();
        Some(format!("{}:{first}:{}", hex::encode(self.origin?), self.scope.0))
    }
}

/// A note to be stored. Making one does the work of indexing it, outside any transaction.
#[derive(Clone, Debug)]
pub struct Draft {
    id: String,
    scope: NoteScope,
    source: String,
    title: String,
    content: String,
    digest: Digest,
    origin: Option<Digest>,
    first_digest: Option<Digest>,
    /// It is a copy, which may be older than the note that is at its origin.
    is_copy: bool,
    terms: String,
}

impl Draft {
    pub fn new(scope: NoteScope, source: String, title: String, content: String) -> Self {
        let digest = digest_parts(&[scope.0.as_bytes(), title.as_bytes(), content.as_bytes()]);
        let terms = words::terms(&scope, &title, &content);
        Self {
            id: new_id("note"),
            scope,
            source,
            title,
            content,
            digest,
            origin: None,
            first_digest: None,
            is_copy: false,
            terms,
        }
    }

    /// Names the place that it is imported from. A later import from there replaces it.
    #[must_use]
    pub fn at_origin(self, origin: Option<&str>) -> Self {
        Self { origin: origin.map(|origin| digest_parts(&[self.scope.0.as_bytes(), origin.as_bytes()])), ..self }
    }

    /// Takes on a [`Note::provenance`], which holds only in that note's scope.
    #[must_use]
    pub fn copy_of(self, provenance: &str) -> Self {
        let digest = |text: &str| hex::FromHex::from_hex(text).ok();
        match provenance.splitn(3, ':').collect::<Vec<_>>()[..] {
            [origin, first, scope] if scope == self.scope.0 => {
                Self { origin: digest(origin), first_digest: digest(first), is_copy: true, ..self }
            }
            _ => self,
        }
    }
}

/// `None` is every scope.
fn within<'a>(query: Sql<'a>, scopes: Option<&'a [NoteScope]>) -> Sql<'a> {
    match scopes {
        None => query,
        Some([]) => query.then("AND FALSE"),
        Some(scopes) => query.then("AND scope IN").list(scopes),
    }
}

async fn insert(tx: &mut Tx<'_>, mut drafts: &[&Draft], import: Option<&str>, now: i64) -> Result<()> {
    while !drafts.is_empty() {
        let chunk;
        // SQLite writes a segment of its index for each statement, so a statement has many rows.
        (chunk, drafts) = drafts.split_at(1 << drafts.len().min(128).ilog2());
        let mut insert = sql!(
            "INSERT INTO notes (import, created_at, updated_at, id, scope, origin, digest, first_digest, source, title, terms, content) VALUES",
            import,
            now
        );
        for (row, draft) in chunk.iter().enumerate() {
            let Draft { id, scope, source, title, content, digest, origin, first_digest, terms, .. } = draft;
            let values = [
                id.value(),
                scope.value(),
                origin.value(),
                digest.value(),
                first_digest.value(),
                source.value(),
                title.value(),
                terms.value(),
                content.value(),
            ];
            let places: String =
                (1..=values.len()).map(|column| format!(",${}", insert.values.len() + column)).collect();
            insert.values.extend(values);
            insert = insert.then(&format!("{}($1,$2,$2{places})", if row == 0 { "" } else { "," }));
        }
        tx.run(insert).await?;
    }
    Ok(())
}

/// Once a person has edited or deleted a note, no rollback brings back its earlier versions.
async fn forget_versions(tx: &mut Tx<'_>, id: &str) -> Result<bool> {
    tx.run(sql!(
        "DELETE FROM notes WHERE replaced = 1 AND lineage = (SELECT lineage FROM notes WHERE id = $1 AND replaced = 0)",
        id
    ))
    .await
}

impl NoteStore {
    async fn begin_notes(&self) -> Result<Tx<'_>> {
        let mut tx = self.db.begin().await?;
        tx.lock(LOCK).await?;
        Ok(tx)
    }

    /// If the scope has a note with this title and content, gives that one instead.
    pub async fn add_note(&self, draft: &Draft, now: i64) -> Result<Note> {
        let mut tx = self.begin_notes().await?;
        let same = Note::select("WHERE digest = $1 AND replaced = 0");
        if let Some(note) = tx.first(sql!(same.clone(), draft.digest)).await? {
            return Ok(note);
        }
        insert(&mut tx, &[draft], None, now).await?;
        let note = tx.first(sql!(same, draft.digest)).await?.ok_or(Error::Damaged("note"))?;
        tx.commit().await?;
        Ok(note)
    }

    /// With no `scopes`, looks in all of them.
    pub async fn note(&self, id: &str, scopes: Option<&[NoteScope]>) -> Result<Option<Note>> {
        if id.contains('\0') {
            return Ok(None);
        }
        self.db.first(within(sql!(Note::select("WHERE id = $1 AND replaced = 0"), id), scopes)).await
    }

    /// Newest first.
    pub async fn notes(&self, scopes: Option<&[NoteScope]>, before: Option<i64>, limit: u32) -> Result<Vec<Note>> {
        let select = within(sql!(Note::select("WHERE replaced = 0"), limit), scopes).with("AND seq <", &before);
        self.db.all(select.then("ORDER BY seq DESC LIMIT $1")).await
    }

    /// An edited note is the person's own: no import replaces it, brings its old text again or rolls it back.
    /// Saving it as it is changes nothing.
    pub async fn edit_note(&self, id: &str, draft: &Draft, now: i64) -> Result<Option<Note>> {
        let mut tx = self.begin_notes().await?;
        let same = Note::select("WHERE id = $1 AND digest = $2 AND replaced = 0");
        if let Some(note) = tx.first(sql!(same, id, draft.digest)).await? {
            return Ok(Some(note));
        }
        forget_versions(&mut tx, id).await?;
        let edit = Note::update(
            "SET scope = $2, title = $3, content = $4, terms = $5, digest = $6, updated_at = $7, import = NULL,
            first_digest = COALESCE(first_digest, digest) WHERE id = $1 AND replaced = 0",
        );
        let note =
            tx.first(sql!(edit, id, draft.scope, draft.title, draft.content, draft.terms, draft.digest, now)).await?;
        tx.commit().await?;
        Ok(note)
    }

    pub async fn delete_note(&self, id: &str) -> Result<bool> {
        let mut tx = self.begin_notes().await?;
        forget_versions(&mut tx, id).await?;
        let deleted = tx.run(sql!("DELETE FROM notes WHERE id = $1 AND replaced = 0", id)).await?;
        tx.commit().await?;
        Ok(deleted)
    }
}
