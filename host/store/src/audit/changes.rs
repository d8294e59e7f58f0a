//! What operators changed. These rows are few, and committed at once.

use crate::{
    Result, Store,
    db::sql,
    record::{Record, record},
};

record! {
    pub struct Change in "changes" {
        pub at: i64,
        pub actor: String,
        /// Such as `server.add`.
        pub action: String,
        pub subject: String,
        /// JSON, with no secret in it.
        pub detail: Option<String>,
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredChange {
    pub id: i64,
    pub change: Change,
}

impl Store {
    pub async fn record_change(&self, change: &Change) -> Result<()> {
        self.db.write(change.insert()).await.map(drop)
    }

    /// Newest first, below the id `before`.
    pub async fn changes(&self, before: Option<i64>, limit: u32) -> Result<Vec<StoredChange>> {
        self.changes_page("id < $1 ORDER BY id DESC", before.unwrap_or(i64::MAX), limit).await
    }

    /// Oldest first, above the id `after`.
    pub async fn changes_after(&self, after: i64, limit: u32) -> Result<Vec<StoredChange>> {
        self.changes_page("id > $1 ORDER BY id", after, limit).await
    }

    async fn changes_page(&self, clauses: &str, cursor: i64, limit: u32) -> Result<Vec<StoredChange>> {
        let select = format!("SELECT id, {} FROM changes WHERE {clauses} LIMIT $2", Change::COLUMNS.join(", "));
        let rows = self.db.all(sql!(select, cursor, limit)).await?;
        Ok(rows.into_iter().map(|(id, change)| StoredChange { id, change }).collect())
    }
}
