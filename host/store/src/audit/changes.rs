//! What operators changed. These rows are few, and committed at once.

use crate::db::sql;
use crate::record::{Record, record};
use crate::settings::PUT_SETTING;
use crate::tables::AuditStore;
use crate::{Result, Secret};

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

impl AuditStore {
    pub async fn record_change(&self, change: &Change) -> Result<()> {
        self.db.begin_reserved().await?.commit_after(change.insert()).await.map(drop)
    }

    /// Replaces a setting, and records what `compare` makes of its earlier value. Of replicas that bring the same
    /// value, one records the difference. Says whether the value was new.
    pub async fn record_difference(
        &self,
        setting: &str,
        value: &str,
        compare: impl FnOnce(&str) -> Vec<Change>,
    ) -> Result<bool> {
        let mut tx = self.db.begin_reserved().await?;
        tx.lock(setting).await?;
        let earlier = tx.first::<Secret>(sql!("SELECT value FROM settings WHERE name = $1", setting)).await?;
        let value = Secret::from(value);
        if earlier.as_ref() == Some(&value) {
            return Ok(false);
        }
        for change in earlier.map(|earlier| compare(&earlier.0)).unwrap_or_default() {
            tx.run(change.insert()).await?;
        }
        tx.run(sql!(PUT_SETTING, setting, value)).await?;
        tx.commit().await.map(|()| true)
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
