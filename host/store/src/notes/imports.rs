//! Imports: notes that arrive in batches, are never added twice, and can be taken back.

use foldhash::{HashMap, HashSet};

use super::{Draft, insert};
use crate::{
    Digest, Result, Store,
    db::{Sql, sql},
    new_id,
    record::{Record, record},
};

/// The most values that one statement lists.
const AT_ONCE: usize = 256;

record! {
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ImportCounts {
    pub added: i64,
    /// Each replaces the note that an earlier import brought from the same origin.
    pub updated: i64,
    pub unchanged: i64,
}

/// What a batch would do.
#[derive(Default)]
struct Plan<'a> {
    new: Vec<&'a Draft>,
    /// The digests of the notes that give way.
    replaced: Vec<Digest>,
    counts: ImportCounts,
}

/// The queries whose answers [`Plan::new`] needs: which of these digests and origins are stored, each with
/// its note's digest.
fn probes(keys: &[Vec<Digest>; 2]) -> Vec<Sql<'_>> {
    let columns = [("digest", &keys[0]), ("first_digest", &keys[0]), ("origin", &keys[1])];
    let probe = |column, chunk| {
        sql!(format!("SELECT {column}, digest FROM notes WHERE replaced = 0 AND {column} IN")).list(chunk)
    };
    columns.into_iter().flat_map(|(column, keys)| keys.chunks(AT_ONCE).map(move |chunk| probe(column, chunk))).collect()
}

fn keys(drafts: &[Draft]) -> [Vec<Digest>; 2] {
    [drafts.iter().map(|draft| draft.digest).collect(), drafts.iter().filter_map(|draft| draft.origin).collect()]
}

impl<'a> Plan<'a> {
    fn new(drafts: &'a [Draft], mut stored: HashMap<Digest, Digest>) -> Self {
        let mut plan = Self::default();
        // A note that has moved within the source, such as a renumbered record, is still wanted.
        let wanted: HashSet<_> = drafts.iter().map(|draft| draft.digest).collect();
        for draft in drafts {
            if stored.insert(draft.digest, draft.digest).is_some() {
                plan.counts.unchanged += 1;
                continue;
            }
            plan.new.push(draft);
            plan.replaced
                .extend(draft.origin.and_then(|origin| stored.remove(&origin)).filter(|old| !wanted.contains(old)));
        }
        plan.counts.updated = plan.replaced.len() as i64;
        plan.counts.added = plan.new.len() as i64 - plan.counts.updated;
        plan
    }
}

impl Store {
    /// What [`import_notes`](Self::import_notes) would do.
    pub async fn preview_import(&self, drafts: &[Draft]) -> Result<ImportCounts> {
        let (keys, mut stored) = (keys(drafts), HashMap::default());
        for probe in probes(&keys) {
            stored.extend(self.db.all::<(Digest, Digest)>(probe).await?);
        }
        Ok(Plan::new(drafts, stored).counts)
    }

    pub async fn begin_import(&self, name: &str, now: i64) -> Result<Import> {
        let import = Import {
            id: new_id("import"),
            name: name.into(),
            added: 0,
            updated: 0,
            unchanged: 0,
            created_at: now,
            rolled_back_at: None,
        };
        self.db.write(import.insert()).await?;
        Ok(import)
    }

    /// Stores a batch, whole or not at all. `None` if there is no such import, or it was rolled back.
    pub async fn import_notes(&self, id: &str, drafts: &[Draft], now: i64) -> Result<Option<Import>> {
        let mut tx = self.begin_notes().await?;
        let (keys, mut stored) = (keys(drafts), HashMap::default());
        for probe in probes(&keys) {
            stored.extend(tx.all::<(Digest, Digest)>(probe).await?);
        }
        let Plan { new, replaced, counts } = Plan::new(drafts, stored);
        let count = Import::update(
            "SET added = added + $2, updated = updated + $3, unchanged = unchanged + $4 WHERE id = $1 AND rolled_back_at IS NULL",
        );
        let Some(import) = tx.first(sql!(count, id, counts.added, counts.updated, counts.unchanged)).await? else {
            return Ok(None);
        };
        for digests in replaced.chunks(AT_ONCE) {
            tx.run(sql!("UPDATE notes SET replaced = 1 WHERE origin IS NOT NULL AND digest IN").list(digests)).await?;
        }
        insert(&mut tx, &new, Some(id), now).await?;
        tx.commit().await?;
        Ok(Some(import))
    }

    /// Newest first.
    pub async fn imports(&self, limit: u32) -> Result<Vec<Import>> {
        self.db.all(sql!(Import::select("ORDER BY created_at DESC LIMIT $1"), limit)).await
    }

    /// Deletes the import's notes and brings back what they replaced. It lets other writers in between its steps,
    /// and finishes an interrupted rollback when called again. Gives the number of notes deleted.
    pub async fn roll_back_import(&self, id: &str, now: i64) -> Result<Option<(Import, usize)>> {
        let close = Import::update("SET rolled_back_at = COALESCE(rolled_back_at, $2) WHERE id = $1");
        let Some(import) = self.db.write_returning(sql!(close, id, now)).await?.pop() else { return Ok(None) };
        let mut deleted = 0;
        loop {
            let mut tx = self.begin_notes().await?;
            let delete =
                "DELETE FROM notes WHERE seq IN (SELECT seq FROM notes WHERE import = $1 ORDER BY seq LIMIT 1024)
                RETURNING origin, replaced";
            let gone: Vec<(Option<Digest>, bool)> = tx.all(sql!(delete, id)).await?;
            if gone.is_empty() {
                return Ok(Some((import, deleted)));
            }
            let current: Vec<_> =
                gone.into_iter().filter(|(_, replaced)| !replaced).map(|(origin, _)| origin).collect();
            deleted += current.len();
            for origins in current.chunks(AT_ONCE) {
                let restore = "UPDATE notes SET replaced = 0 WHERE replaced = 1 AND seq IN (SELECT MAX(seq) FROM notes WHERE origin IN";
                tx.run(sql!(restore).list(origins).then("GROUP BY origin)")).await?;
            }
            tx.commit().await?;
        }
    }
}
