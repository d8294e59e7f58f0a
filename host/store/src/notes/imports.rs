//! Imports: notes that arrive in batches, are never added twice, and can be taken back.

use foldhash::{HashMap, HashSet};

use super::{Draft, insert};
use crate::db::{Sql, Tx, sql};
use crate::record::{Bind, Record, record};
use crate::tables::NoteStore;
use crate::{Digest, Result, new_id};

/// The most values that one statement lists.
const AT_ONCE: usize = 256;

record! {
    #[derive(Default)]
    pub struct Import in "imports" {
        pub id: String,
        pub name: String,
        pub added: i64,
        pub updated: i64,
        pub unchanged: i64,
        pub created_at: i64,
        pub rolled_back_at: Option<i64>,
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ImportCounts {
    pub added: i64,
    /// Each replaces the note that an earlier import brought from the same origin.
    pub updated: i64,
    pub unchanged: i64,
    /// The source and title of each that is left out, since the note at its origin is not its to replace.
    pub conflicts: Vec<(String, String)>,
}

/// A stored note's digest, its origin, and the import that brought it, unless a person has edited it.
type Stored = (Digest, (Option<Digest>, Option<String>));

/// What a batch would do.
#[derive(Default)]
struct Plan<'a> {
    new: Vec<&'a Draft>,
    /// The digest of each note that gives way, and that of its successor.
    replaced: HashMap<Digest, Digest>,
    /// The new origins of notes that are found elsewhere. What takes their old place must not replace them.
    moved: Vec<(Digest, Option<Digest>)>,
    counts: ImportCounts,
}

/// The queries whose answers [`Plan::new`] needs: the notes that have, or had, these digests and origins.
fn probes(keys: &[Vec<Digest>; 2]) -> Vec<Sql<'_>> {
    let columns =
        [("digest", "digest", &keys[0]), ("first_digest", "first_digest", &keys[0]), ("digest", "origin", &keys[1])];
    let probes = columns.into_iter().flat_map(|(digest, column, keys)| {
        let select = format!("SELECT {digest}, origin, CASE WHEN first_digest IS NULL THEN import END FROM notes WHERE replaced = 0 AND {column} IN");
        keys.chunks(AT_ONCE).map(move |chunk| sql!(select.clone()).list(chunk))
    });
    probes.collect()
}

fn keys(drafts: &[Draft]) -> [Vec<Digest>; 2] {
    [drafts.iter().map(|draft| draft.digest).collect(), drafts.iter().filter_map(|draft| draft.origin).collect()]
}

impl<'a> Plan<'a> {
    fn new(drafts: &'a [Draft], stored: &[Stored], this_import: Option<&str>) -> Self {
        let found_at: HashSet<_> = drafts.iter().map(|draft| (draft.digest, draft.origin)).collect();
        let wanted: HashSet<_> = drafts.iter().map(|draft| draft.digest).collect();
        let (mut known, mut astray, mut outdated) = (HashSet::default(), HashSet::default(), HashMap::default());
        let (mut taken, mut edited) = (HashSet::default(), HashSet::default());
        for (digest, (origin, import)) in stored {
            known.insert(*digest);
            taken.extend(*origin);
            edited.extend(origin.filter(|_| import.is_none()));
            if import.is_some() && !found_at.contains(&(*digest, *origin)) {
                astray.insert(*digest);
            }
            if !wanted.contains(digest) && import.is_some() && import.as_deref() != this_import {
                outdated.extend(origin.map(|origin| (origin, *digest)));
            }
        }
        let (mut plan, mut conflicts) = (Self::default(), Vec::new());
        for draft in drafts {
            let held = if draft.is_copy { &taken } else { &edited };
            if !known.contains(&draft.digest) && draft.origin.is_some_and(|origin| held.contains(&origin)) {
                conflicts.push((draft.source.clone(), draft.title.clone()));
            } else if known.insert(draft.digest) {
                plan.new.push(draft);
                plan.replaced.extend(draft.origin.and_then(|origin| Some((outdated.remove(&origin)?, draft.digest))));
            } else if draft.origin.is_some() && !draft.is_copy && astray.remove(&draft.digest) {
                plan.moved.push((draft.digest, draft.origin));
            }
        }
        let (new, updated) = (plan.new.len() as i64, plan.replaced.len() as i64);
        let unchanged = (drafts.len() - conflicts.len()) as i64 - new;
        plan.counts = ImportCounts { added: new - updated, updated, unchanged, conflicts };
        plan
    }

    async fn carry_out(&self, tx: &mut Tx<'_>, import: &str, now: i64) -> Result<()> {
        let (old, mut lineages) = (Vec::from_iter(self.replaced.keys().copied()), Vec::new());
        for digests in old.chunks(AT_ONCE) {
            let retire = "UPDATE notes SET replaced = 1, lineage = COALESCE(lineage, seq)
                WHERE replaced = 0 AND import IS NOT NULL AND digest IN";
            let retired: Vec<(Digest, i64)> =
                tx.all(sql!(retire).list(digests).then("RETURNING digest, lineage")).await?;
            lineages.extend(retired.into_iter().map(|(digest, lineage)| (self.replaced[&digest], lineage)));
        }
        // A note whose place another has taken is kept, as that of a deleted file is.
        let taken: Vec<_> = self.moved.iter().filter_map(|(_, origin)| *origin).collect();
        for origins in taken.chunks(AT_ONCE) {
            tx.run(sql!("UPDATE notes SET origin = NULL WHERE replaced = 0 AND origin IN").list(origins)).await?;
        }
        set_each(tx, "origin", &self.moved).await?;
        insert(tx, &self.new, Some(import), now).await?;
        set_each(tx, "lineage", &lineages).await
    }
}

/// Gives the imported note with each digest its own value in `column`.
async fn set_each<T: Bind + Sync>(tx: &mut Tx<'_>, column: &str, values: &[(Digest, T)]) -> Result<()> {
    for chunk in values.chunks(AT_ONCE) {
        let mut update = sql!("WITH given (note, value) AS (VALUES");
        for (row, (digest, value)) in chunk.iter().enumerate() {
            update = update.then(if row == 0 { "(" } else { ",(" }).bound(digest).then(",").bound(value).then(")");
        }
        let set = format!(
            ") UPDATE notes SET {column} = value FROM given WHERE digest = note AND replaced = 0 AND import IS NOT NULL"
        );
        tx.run(update.then(&set)).await?;
    }
    Ok(())
}

impl NoteStore {
    /// What [`import_notes`](Self::import_notes) would do.
    pub async fn preview_import(&self, drafts: &[Draft]) -> Result<ImportCounts> {
        let (keys, mut stored) = (keys(drafts), Vec::new());
        for probe in probes(&keys) {
            stored.extend(self.db.all::<Stored>(probe).await?);
        }
        Ok(Plan::new(drafts, &stored, None).counts)
    }

    pub async fn begin_import(&self, name: &str, now: i64) -> Result<Import> {
        let import = Import { id: new_id("import"), name: name.into(), created_at: now, ..Import::default() };
        self.db.write(import.insert()).await?;
        Ok(import)
    }

    /// Stores a batch, whole or not at all, and gives the import's totals and the batch's. `None`
    /// if there is no such import, or it was rolled back.
    pub async fn import_notes(&self, id: &str, drafts: &[Draft], now: i64) -> Result<Option<(Import, ImportCounts)>> {
        let mut tx = self.begin_notes().await?;
        let (keys, mut stored) = (keys(drafts), Vec::new());
        for probe in probes(&keys) {
            stored.extend(tx.all::<Stored>(probe).await?);
        }
        let plan = Plan::new(drafts, &stored, Some(id));
        let counts = &plan.counts;
        let count = Import::update(
            "SET added = added + $2, updated = updated + $3, unchanged = unchanged + $4 WHERE id = $1 AND rolled_back_at IS NULL",
        );
        let Some(import) = tx.first(sql!(count, id, counts.added, counts.updated, counts.unchanged)).await? else {
            return Ok(None);
        };
        plan.carry_out(&mut tx, id, now).await?;
        tx.commit().await?;
        Ok(Some((import, plan.counts)))
    }

    /// Newest first.
    pub async fn imports(&self, limit: u32) -> Result<Vec<Import>> {
        self.db.all(sql!(Import::select("ORDER BY created_at DESC LIMIT $1"), limit)).await
    }

    /// Deletes the import's notes and brings back what they replaced. It lets other writers in between its steps,
    /// and finishes an interrupted rollback when called again. Gives the number of notes deleted.
    pub async fn roll_back_import(&self, id: &str, now: i64) -> Result<Option<(Import, usize)>> {
        let close = Import::update("SET rolled_back_at = COALESCE(rolled_back_at, $2) WHERE id = $1");
        let mut closed = self.db.begin().await?.commit_returning::<Import>(sql!(close, id, now)).await?;
        let Some(import) = closed.pop() else { return Ok(None) };
        let mut deleted = 0;
        loop {
            let mut tx = self.begin_notes().await?;
            let delete =
                "DELETE FROM notes WHERE seq IN (SELECT seq FROM notes WHERE import = $1 ORDER BY seq LIMIT 1024)
                RETURNING lineage, replaced";
            let gone: Vec<(Option<i64>, bool)> = tx.all(sql!(delete, id)).await?;
            if gone.is_empty() {
                return Ok(Some((import, deleted)));
            }
            let current: Vec<_> =
                gone.into_iter().filter(|(_, replaced)| !replaced).map(|(lineage, _)| lineage).collect();
            deleted += current.len();
            for lineages in current.chunks(AT_ONCE) {
                let restore = "UPDATE notes SET replaced = 0
                    WHERE seq IN (SELECT MAX(seq) FROM notes WHERE replaced = 1 AND lineage IN";
                tx.run(sql!(restore).list(lineages).then("GROUP BY lineage)")).await?;
            }
            tx.commit().await?;
        }
    }
}
