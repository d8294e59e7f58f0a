//! Turns, and the runs that they belong to.

use crate::db::{Sql, Tx, sql};
use crate::record::{Record, record, words};
use crate::tables::TurnStore;
use crate::{Digest, Error, Result, Secret};

/// Whether the run in `runs` has a pending approval that is unexpired at `$1`.
const AWAITS_APPROVAL: &str = "EXISTS (SELECT 1 FROM approval_runs JOIN approvals ON approvals.id = approval
    WHERE approval_runs.run = runs.id AND approvals.status = 'pending' AND expires_at > $1)";

record! {
    pub struct Turn in "turns" {
        pub id: String,
        pub secret_hash: Digest,
        pub agent: String,
        pub run: Option<String>,
        /// JSON: everything else that is bound to the turn.
        pub binding: Secret,
        pub created_at: i64,
        pub last_used_at: i64,
        pub ended_at: Option<i64>,
    }
}

words! {
    pub enum RunStatus {
        Running = "running",
        WaitingApproval = "waiting_approval",
        Resumable = "resumable",
        Completed = "completed",
        Failed = "failed",
        Abandoned = "abandoned",
    }
}

words! {
    /// How a turn ended.
    pub enum TurnOutcome {
        Completed = "completed",
        Failed = "failed",
        Abandoned = "abandoned",
    }
}

record! {
    pub struct Run in "runs" {
        pub id: String,
        pub agent: String,
        /// The run that this one resumes or retries.
        pub parent: Option<String>,
        pub status: RunStatus,
        /// One of its turns did not complete, and none that began since has.
        pub interruption: Option<TurnOutcome>,
        pub created_at: i64,
        pub updated_at: i64,
    }
}

impl TurnStore {
    pub async fn insert_turn(&self, turn: &Turn) -> Result<()> {
        self.db.write(turn.insert()).await.map(drop)
    }

    pub async fn turn(&self, id: &str) -> Result<Option<Turn>> {
        self.db.first(sql!(Turn::select("WHERE id = $1"), id)).await
    }

    /// The turn with this secret, unless it has ended or was last used at or before `idle_before`.
    pub async fn live_turn(&self, secret_hash: &Digest, idle_before: i64) -> Result<Option<Turn>> {
        let clauses = "WHERE secret_hash = $1 AND ended_at IS NULL AND last_used_at > $2";
        self.db.first(sql!(Turn::select(clauses), secret_hash, idle_before)).await
    }

    /// Records a use. `false` if the turn has ended.
    pub async fn touch_turn(&self, id: &str, now: i64) -> Result<bool> {
        let touch = "UPDATE turns SET last_used_at = CASE WHEN last_used_at < $2 THEN $2 ELSE last_used_at END
            WHERE id = $1 AND ended_at IS NULL";
        self.db.write(sql!(touch, id, now)).await
    }

    /// `None` if there is no such turn, or it had ended.
    pub async fn end_turn(&self, id: &str, outcome: TurnOutcome, now: i64) -> Result<Option<Turn>> {
        Ok(self.end_turns(sql!("id = $2", now, id), outcome).await?.pop())
    }

    /// Abandons and returns the turns last used at or before `idle_before`.
    pub async fn end_idle_turns(&self, idle_before: i64, now: i64) -> Result<Vec<Turn>> {
        self.end_turns(sql!("last_used_at <= $2", now, idle_before), TurnOutcome::Abandoned).await
    }

    async fn end_turns(&self, which: Sql<'_>, outcome: TurnOutcome) -> Result<Vec<Turn>> {
        let mut tx = self.db.begin_reserved().await?;
        let ended = tx.end_turns(which, outcome).await?;
        tx.commit_ending(ended.iter().map(|turn| turn.id.clone()).collect()).await?;
        Ok(ended)
    }

    /// The ids of the turns that have not ended.
    pub async fn open_turns(&self) -> Result<Vec<String>> {
        self.db.all(sql!("SELECT id FROM turns WHERE ended_at IS NULL")).await
    }

    /// Creates the run, or sets it running again. A parent must be an existing run of the same agent, and is fixed
    /// when the run is created, so ancestors never form a cycle.
    pub async fn start_run(&self, id: &str, agent: &str, parent: Option<&str>, now: i64) -> Result<Run> {
        let mut tx = self.db.begin().await?;
        if let Some(parent) = parent {
            require_run(&mut tx, parent, agent).await?;
        }
        let upsert = "INSERT INTO runs (id, agent, parent, status, created_at, updated_at)
            VALUES ($1, $2, $3, 'running', $4, $4)
            ON CONFLICT (id) DO UPDATE SET status = 'running', updated_at = $4
            WHERE runs.agent = $2 AND ($3 IS NULL OR runs.parent = $3)";
        if !tx.run(sql!(upsert, id, agent, parent, now)).await? {
            return Err(Error::RunConflict(id.into()));
        }
        let run = require_run(&mut tx, id, agent).await?;
        tx.commit().await?;
        Ok(run)
    }

    pub async fn run(&self, id: &str) -> Result<Option<Run>> {
        self.db.first(sql!(Run::select("WHERE id = $1"), id)).await
    }

    /// Settles each running run whose turns have all ended, and each waiting one, and returns those that changed.
    /// Call it after a turn ends and after an approval is decided, lapses or expires.
    ///
    /// A run waits while one of its approvals is pending. It is then resumable, as it is at once if it holds an
    /// approval whose call has not come back. Any other run has failed, is abandoned or is completed, as its turns were.
    pub async fn settle_runs(&self, now: i64) -> Result<Vec<Run>> {
        let settle = Run::update(&format!(
            "SET updated_at = $1, status = CASE
                WHEN {AWAITS_APPROVAL} THEN 'waiting_approval'
                WHEN status = 'waiting_approval' OR EXISTS (SELECT 1 FROM approval_runs JOIN approvals
                    ON approvals.id = approval WHERE approval_runs.run = runs.id
                    AND approvals.status IN ('approved', 'released') AND used_at IS NULL)
                THEN 'resumable' ELSE COALESCE(interruption, 'completed') END
            WHERE (status = 'waiting_approval' AND NOT {AWAITS_APPROVAL}) OR (status = 'running'
                AND NOT EXISTS (SELECT 1 FROM turns WHERE run = runs.id AND ended_at IS NULL)
                AND EXISTS (SELECT 1 FROM turns WHERE run = runs.id AND ended_at >= runs.updated_at))"
        ));
        self.db.begin_reserved().await?.commit_returning(sql!(settle, now)).await
    }
}

impl Tx<'_> {
    /// Ends, at the time `$1`, the open turns that the condition `which` selects.
    pub(crate) async fn end_turns(&mut self, which: Sql<'_>, outcome: TurnOutcome) -> Result<Vec<Turn>> {
        let end = Turn::update(&format!("SET ended_at = $1 WHERE ended_at IS NULL AND {}", which.text));
        let ended: Vec<Turn> = self.all(Sql { text: end.into(), ..which }).await?;
        for Turn { run, created_at, ended_at, .. } in ended.iter().filter(|turn| turn.run.is_some()) {
            let retried = "UPDATE runs SET interruption = NULL WHERE id = $1 AND interrupted_at <= $2";
            let interrupted = "UPDATE runs SET interruption = $2, interrupted_at = $3 WHERE id = $1";
            self.run(match outcome {
                TurnOutcome::Completed => sql!(retried, *run, *created_at),
                TurnOutcome::Failed | TurnOutcome::Abandoned => sql!(interrupted, *run, outcome, *ended_at),
            })
            .await?;
        }
        Ok(ended)
    }
}

async fn require_run(tx: &mut Tx<'_>, id: &str, agent: &str) -> Result<Run> {
    let run = tx.first(sql!(Run::select("WHERE id = $1 AND agent = $2"), id, agent)).await?;
    run.ok_or_else(|| Error::UnknownRun(id.into()))
}
