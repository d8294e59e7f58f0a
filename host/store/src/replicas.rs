//! The Mews processes that share this database, and where they reach each other.

use std::time::Duration;

use crate::db::{EngineTx, Tx, sql};
use crate::record::{Record, record};
use crate::tables::ReplicaStore;
use crate::{Digest, Error, Notice, Result};

record! {
    pub struct Replica in "replicas" {
        /// New at each start, and higher for a later one.
        pub id: i64,
        pub url: String,
        pub version: String,
        /// A keyed hash of its admin token.
        pub admin_tag: Digest,
        pub started_at: i64,
        pub seen_at: i64,
    }
}

/// Released when it is dropped, or when its replica dies.
pub struct EditLock {
    _transaction: Option<EngineTx>,
}

impl ReplicaStore {
    /// Oldest first.
    pub async fn replicas(&self) -> Result<Vec<Replica>> {
        self.db.all(sql!(Replica::select("ORDER BY id"))).await
    }

    /// Takes the place of any replica at the same URL. Refused while one with another admin token has been seen
    /// after `alive_after`.
    pub async fn join_replicas(&self, replica: &Replica, alive_after: i64) -> Result<()> {
        let mut tx = self.db.begin().await?;
        tx.lock("replicas").await?;
        tx.run(sql!("DELETE FROM replicas WHERE url = $1", replica.url)).await?;
        let differing = "SELECT url FROM replicas WHERE admin_tag <> $1 AND seen_at > $2";
        if let Some(url) = tx.first(sql!(differing, replica.admin_tag, alive_after)).await? {
            return Err(Error::OtherAdminToken(url));
        }
        tx.run(replica.insert()).await?;
        commit(tx, true).await
    }

    /// Notes that the replica lives, and lists it again if it was given up.
    pub async fn renew_replica(&self, replica: &Replica) -> Result<()> {
        let mut tx = self.db.begin_behind().await?;
        let renew = sql!("UPDATE replicas SET seen_at = $2 WHERE id = $1", replica.id, replica.seen_at);
        let is_back = !tx.run(renew).await? && tx.run(replica.insert()).await?;
        commit(tx, is_back).await
    }

    /// Removes the replicas last seen at or before `dead_before`.
    pub async fn give_up_replicas(&self, dead_before: i64) -> Result<()> {
        let mut tx = self.db.begin_behind().await?;
        let changed = tx.run(sql!("DELETE FROM replicas WHERE seen_at <= $1", dead_before)).await?;
        commit(tx, changed).await
    }

    pub async fn leave_replicas(&self, id: i64) -> Result<()> {
        let mut tx = self.db.begin_behind().await?;
        let changed = tx.run(sql!("DELETE FROM replicas WHERE id = $1", id)).await?;
        commit(tx, changed).await
    }

    /// Waits until no other replica reads, changes and writes back. It does not exclude this process's own tasks
    /// on SQLite.
    pub async fn lock_edits(&self) -> Result<EditLock> {
        if self.db.is_sqlite() {
            return Ok(EditLock { _transaction: None });
        }
        let mut tx = self.db.begin().await?;
        // Longer than PostgreSQL lets a frozen replica hold it.
        tx.lock_within("edits", Duration::from_secs(150)).await?;
        Ok(EditLock { _transaction: Some(tx.engine) })
    }
}

async fn commit(tx: Tx<'_>, changed: bool) -> Result<()> {
    tx.commit_with(changed.then(|| Notice::for_all(Notice::REPLICAS_CHANGED, String::new())).as_slice()).await
}
