//! Deleting what is too old or too much, in short transactions that let other writers in between.

use crate::Result;
use crate::approvals::OPEN;
use crate::db::sql;
use crate::tables::AuditStore;

pub(crate) const DAY_MS: i64 = 86_400_000;
const ROWS_AT_ONCE: u32 = 5000;
/// What a call takes besides its arguments, roughly.
const ROW_OVERHEAD_BYTES: i64 = 40;

#[derive(Clone, Copy, Debug)]
pub struct Retention {
    pub max_age_ms: i64,
    /// A cap on the calls' content. Freed space is reused; the database file does not shrink.
    pub max_bytes: i64,
}

impl Default for Retention {
    fn default() -> Self {
        Self { max_age_ms: 30 * DAY_MS, max_bytes: 1 << 30 }
    }
}

impl AuditStore {
    /// Deletes old calls, changes, closed approvals, ended turns and media jobs, expired grants, and then the oldest
    /// calls beyond the size cap. Runs and their ledgers are kept, since a run may be resumed at any time.
    pub async fn prune(&self, retention: Retention, now: i64) -> Result<()> {
        let cutoff = now.saturating_sub(retention.max_age_ms);
        // Each of the two reads every call, so it runs only if it may find something.
        if self.first_tallied_hour().await?.is_some_and(|hour| hour < cutoff) {
            self.prune_calls_by_age(cutoff).await?;
        }
        let may_be_full = self.bytes_in_use().await? > retention.max_bytes;
        if may_be_full {
            self.prune_calls_by_size(retention.max_bytes).await?;
        }
        self.prune_terms().await?;
        self.prune_tallies(cutoff, now).await?;

        // Tallies outlast the calls that went for their size.
        let oldest_call = match may_be_full {
            true => self.db.first::<Option<i64>>(sql!("SELECT MIN(at) FROM calls")).await?.flatten(),
            false => self.first_tallied_hour().await?,
        };
        // A call in flight may still refer to recent facts, however few calls are stored.
        let unused = oldest_call.unwrap_or(i64::MAX).min(now.saturating_sub(DAY_MS));
        let closed_approvals = format!("DELETE FROM approvals WHERE created_at < $1 AND NOT {OPEN}");
        for delete in [
            sql!("DELETE FROM call_facts WHERE used_until < $1", unused),
            sql!("DELETE FROM changes WHERE at < $1", cutoff),
            sql!(closed_approvals, cutoff),
            sql!("DELETE FROM turns WHERE ended_at < $1", cutoff),
            // The last day's jobs count against caps.
            sql!("DELETE FROM media_jobs WHERE check_at IS NULL AND created_at < $1", cutoff.min(now - DAY_MS)),
            sql!("DELETE FROM wide_grants WHERE expires_at <= $1", now),
        ] {
            self.db.write(delete).await?;
        }
        Ok(())
    }

    async fn prune_calls_by_age(&self, cutoff: i64) -> Result<()> {
        let chunk = "SELECT MAX(id), COUNT(*) FROM (SELECT id FROM calls WHERE at < $1 ORDER BY id LIMIT $2) AS old";
        while let Some((Some(last), rows)) =
            self.db.first::<(Option<i64>, i64)>(sql!(chunk, cutoff, ROWS_AT_ONCE)).await?
        {
            self.db.write(sql!("DELETE FROM calls WHERE id <= $1 AND at < $2", last, cutoff)).await?;
            if rows < ROWS_AT_ONCE.into() {
                break;
            }
        }
        Ok(())
    }

    /// At least what the calls and their facts take on disk, known without reading them.
    async fn bytes_in_use(&self) -> Result<i64> {
        let select = match self.db.is_sqlite() {
            true => {
                "SELECT (page_count - freelist_count) * page_size
                FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
            }
            false => "SELECT pg_total_relation_size('calls') + pg_total_relation_size('call_facts')",
        };
        Ok(self.db.first(sql!(select)).await?.unwrap_or(0))
    }

    async fn prune_calls_by_size(&self, max_bytes: i64) -> Result<()> {
        let calls = "SELECT MAX(id), COUNT(*), CAST(COALESCE(SUM(LENGTH(arguments)), 0) AS BIGINT) FROM calls";
        let Some((Some(newest), (count, arguments))) = self.db.first::<(Option<i64>, (i64, i64))>(sql!(calls)).await?
        else {
            return Ok(());
        };
        // Each call bears an equal share of the facts in use, which are stored as JSON and again as columns.
        let facts = "SELECT CAST(COALESCE(SUM(OCTET_LENGTH(facts)), 0) AS BIGINT) FROM call_facts
            WHERE id IN (SELECT facts FROM calls)";
        let overhead = ROW_OVERHEAD_BYTES + 2 * self.db.first::<i64>(sql!(facts)).await?.unwrap_or(0) / count;
        let mut excess = (arguments + count * overhead).saturating_sub(max_bytes);
        while excess > 0 {
            let oldest = "SELECT id, LENGTH(arguments) + $1 FROM calls WHERE id <= $2 ORDER BY id LIMIT $3";
            let mut last = None;
            for (id, bytes) in self.db.all::<(i64, i64)>(sql!(oldest, overhead, newest, ROWS_AT_ONCE)).await? {
                if excess > 0 {
                    excess -= bytes;
                    last = Some(id);
                }
            }
            let Some(last) = last else { break };
            self.db.write(sql!("DELETE FROM calls WHERE id <= $1", last)).await?;
        }
        Ok(())
    }
}
