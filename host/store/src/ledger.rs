//! The calls that a run has sent, so that resuming it repeats none.
//!
//! A ledger key covers the tool, its canonical arguments and the folder that it works in. Unlike an approval's key it
//! leaves out the conversation.

use crate::db::{Tx, sql};
use crate::tables::TurnStore;
use crate::{Digest, Result};

const COMPLETED_AT: &str = "SELECT completed_at FROM ledger WHERE run = $1 AND call_key = $2";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LedgerState {
    Absent,
    /// It may have run.
    Started,
    Completed,
}

impl LedgerState {
    fn of(completion_times: Vec<Option<i64>>) -> Self {
        let states = completion_times.iter().map(|time| time.map_or(Self::Started, |_| Self::Completed));
        states.max().unwrap_or(Self::Absent)
    }
}

impl TurnStore {
    /// Commits the call as started, and returns what this run held before: of racing copies exactly one gets
    /// `Absent`. An existing entry is left as it is. The run must exist.
    pub async fn begin_ledger_entry(&self, run: &str, key: &Digest, now: i64) -> Result<LedgerState> {
        let mut tx = self.db.begin().await?;
        let before = tx.begin_ledger_entry(run, key, now).await?;
        tx.commit().await?;
        Ok(before)
    }

    pub async fn finish_ledger_entry(&self, run: &str, key: &Digest, now: i64) -> Result<()> {
        // An insert too: a copy that was not sent may have abandoned the entry meanwhile.
        let finish =
            "INSERT INTO ledger VALUES ($1, $2, $3, $3) ON CONFLICT (run, call_key) DO UPDATE SET completed_at = $3";
        self.db.write(sql!(finish, run, key, now)).await.map(drop)
    }

    /// Withdraws a started entry. Only for the copy that began it, and only if nothing was sent.
    pub async fn abandon_ledger_entry(&self, run: &str, key: &Digest) -> Result<()> {
        let abandon = "DELETE FROM ledger WHERE run = $1 AND call_key = $2 AND completed_at IS NULL";
        self.db.write(sql!(abandon, run, key)).await.map(drop)
    }

    /// Each renamed server's name, with the one that its calls' keys hold.
    pub async fn first_server_names(&self) -> Result<Vec<(String, String)>> {
        self.db.all(sql!("SELECT name, first_name FROM servers WHERE first_name IS NOT NULL")).await
    }

    /// What this run itself did.
    pub async fn ledger_state(&self, run: &str, key: &Digest) -> Result<LedgerState> {
        self.db.all(sql!(COMPLETED_AT, run, key)).await.map(LedgerState::of)
    }

    /// The furthest that any other run got which stems from the same original, or is that original.
    pub async fn relatives_ledger_state(&self, run: &str, key: &Digest) -> Result<LedgerState> {
        let select = "WITH RECURSIVE
                lineage (id) AS (SELECT CAST($1 AS TEXT) UNION SELECT parent FROM runs JOIN lineage USING (id)),
                family (id) AS (SELECT id FROM lineage UNION SELECT runs.id FROM runs JOIN family ON parent = family.id)
            SELECT completed_at FROM ledger WHERE run IN (SELECT id FROM family) AND run <> $1 AND call_key = $2";
        self.db.all(sql!(select, run, key)).await.map(LedgerState::of)
    }
}

impl Tx<'_> {
    pub(crate) async fn begin_ledger_entry(&mut self, run: &str, key: &Digest, now: i64) -> Result<LedgerState> {
        let begin = "INSERT INTO ledger VALUES ($1, $2, $3, NULL) ON CONFLICT DO NOTHING";
        if self.run(sql!(begin, run, key, now)).await? {
            return Ok(LedgerState::Absent);
        }
        // The entry may have been abandoned since the insert met it. This copy has lost all the same.
        Ok(LedgerState::of(self.all(sql!(COMPLETED_AT, run, key)).await?).max(LedgerState::Started))
    }
}
