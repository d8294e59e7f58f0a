//! The state machine of approvals.
//!
//! ```text
//!            ┌─► rejected
//! pending ───┼─► released
//!    │       └─► approved ─► used
//!    │              ├──────► released
//!    └──────────────┴──────► lapsed, expired
//! ```
//!
//! [`Tx::shift`] makes every move, as one conditional write, so of racing copies exactly one makes it. Only
//! `approved` lets a call run, and nothing leads back to it.

use crate::db::{Sql, Tx, sql};
use crate::record::{Record, record, words};
use crate::tables::ApprovalStore;
use crate::{Digest, LedgerState, Permission, PermissionGrant, Result, Secret, WideGrant};

/// The approvals that may still let a call run. A unique index allows one for each call key and run.
pub(crate) const OPEN: &str = "status IN ('pending', 'approved')";

/// For so long, repeating a rejected call does not ask again.
const REJECTION_SILENCES_MS: i64 = 10 * 60_000;

/// Whether the approval is for the call `$1` of the run `$2`, which may be null, or of a run that it resumes.
const OF_CALL: &str = "call_key = $1 AND (run IS NULL AND CAST($2 AS TEXT) IS NULL OR run IN (
    WITH RECURSIVE lineage (id) AS (SELECT CAST($2 AS TEXT) UNION SELECT parent FROM runs JOIN lineage USING (id))
    SELECT id FROM lineage))";

words! {
    pub enum ApprovalStatus {
        Pending = "pending",
        Approved = "approved",
        Rejected = "rejected",
        /// Approved, and taken by its call.
        Used = "used",
        /// The call no longer needs it. It allows nothing by itself.
        Released = "released",
        /// It was withdrawn, or what it was asked for has changed.
        Lapsed = "lapsed",
        Expired = "expired",
    }
}

impl ApprovalStatus {
    /// The approvals that can come to have this status.
    fn reached_from(self) -> &'static str {
        match self {
            Self::Pending => "FALSE",
            Self::Approved | Self::Rejected => "status = 'pending'",
            Self::Used => "status = 'approved'",
            Self::Released | Self::Lapsed | Self::Expired => OPEN,
        }
    }
}

record! {
    pub struct Approval in "approvals" {
        pub id: String,
        /// Covers the agent, conversation, tool and canonical arguments: see [`crate::digest_parts`].
        pub call_key: Digest,
        /// Covers the server and the tool's definition, as they were when the call asked.
        pub definition_digest: Digest,
        pub agent: String,
        pub person: Option<String>,
        pub conversation: Option<String>,
        pub server: String,
        /// The server's name for the tool, or the method of any other request.
        pub tool: String,
        /// JSON, in full.
        pub arguments: Secret,
        /// JSON.
        pub reason: String,
        pub policy: Option<String>,
        /// Only the tool's permission asked, so a grant for the tool answers it.
        pub widenable: bool,
        pub turn: Option<String>,
        pub run: Option<String>,
        pub session: Option<String>,
        pub created_at: i64,
        pub expires_at: i64,
        pub status: ApprovalStatus,
        pub decided_at: Option<i64>,
        pub decided_by: Option<String>,
        pub rejection_reason: Option<String>,
    }
}

impl Approval {
    /// Whether approving this one also says yes to `request`. Its approver saw one definition, and one objection.
    fn answers(&self, request: &Self, asks: bool) -> bool {
        let is_same_objection = !self.widenable && self.policy == request.policy;
        (&self.server, self.definition_digest) == (&request.server, request.definition_digest)
            && (!asks || request.widenable || is_same_objection)
    }
}

/// A call that is about to be sent.
#[derive(Clone, Debug)]
pub struct Arrival<'a> {
    /// The approval to open, if it needs one.
    pub request: Approval,
    /// Whether anything asks for a person. If nothing does, only a rejection stops it.
    pub asks: bool,
    /// Its entry in the ledger of the request's run, to begin if it runs.
    pub ledger_key: Option<&'a Digest>,
    pub max_pending: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Admission {
    Runs {
        /// The call's own approval, or the one that was widened to its tool.
        approval: Option<String>,
        /// This copy of the call wrote the ledger entry.
        began: bool,
    },
    Rejected(Approval),
    Opened(Approval),
    /// The same call is already pending.
    Shared(Approval),
    TooManyPending,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    Approve(Scope),
    Reject { reason: Option<String> },
}

/// How much an approval allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Once,
    /// Adds a [`WideGrant`].
    Conversation,
    /// Adds a [`PermissionGrant`] of `always`.
    Always,
}

/// It stands until the same call has been approved and has run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rejection {
    pub agent: String,
    pub tool: String,
    pub call_key: Digest,
    pub at: i64,
}

#[derive(Clone, Debug, Default)]
pub struct ApprovalFilter {
    pub status: Option<ApprovalStatus>,
    pub agent: Option<String>,
    pub run: Option<String>,
    /// Continues a list after the approval with this id.
    pub before: Option<String>,
}

impl ApprovalStore {
    /// Says what becomes of a call, and gives the approvals that were closed on the way.
    pub async fn admit(&self, arrival: Arrival<'_>) -> Result<(Admission, Vec<Approval>)> {
        let Arrival { request, asks, ledger_key, max_pending } = arrival;
        let (run, now, mut closed) = (request.run.clone(), request.created_at, Vec::new());
        let mut tx = self.db.begin().await?;
        tx.lock_approvals(&request.agent).await?;

        let mut own = None;
        let open = Approval::select(&format!("WHERE {OF_CALL} AND {OPEN} ORDER BY status, created_at"));
        for open in tx.all::<Approval>(sql!(open, request.call_key, run)).await? {
            if open.expires_at <= now {
                closed.extend(tx.shift_one(ApprovalStatus::Expired, &open.id).await?);
            } else if !open.answers(&request, asks) {
                closed.extend(tx.shift_one(ApprovalStatus::Lapsed, &open.id).await?);
            } else {
                own.get_or_insert(open);
            }
        }

        let used = match &own {
            Some(own) => tx.shift_one(ApprovalStatus::Used, &own.id).await?,
            None => None,
        };
        let pending = own.filter(|own| own.status == ApprovalStatus::Pending);
        let runs = |approval| Admission::Runs { approval, began: false };
        let mut admission = if let Some(used) = used {
            runs(Some(closed.push_mut(used).id.clone()))
        } else if let Some(rejection) = tx.rejection_since(&request.call_key, now - REJECTION_SILENCES_MS).await? {
            Admission::Rejected(rejection)
        } else if !asks {
            runs(None)
        } else if let Some(grant) = tx.grant_covering(&request).await? {
            runs(Some(grant.approval))
        } else if let Some(pending) = &pending {
            Admission::Shared(pending.clone())
        } else if tx.count_pending(&request.agent, now).await? >= max_pending.into() {
            Admission::TooManyPending
        } else {
            tx.run(request.insert()).await?;
            Admission::Opened(request.clone())
        };

        match (&mut admission, &run) {
            (Admission::Runs { began, .. }, _) => {
                if let Some(pending) = pending {
                    closed.extend(tx.shift_one(ApprovalStatus::Released, &pending.id).await?);
                }
                let came_back = format!("UPDATE approvals SET used_at = $3 WHERE {OF_CALL} AND used_at IS NULL");
                tx.run(sql!(came_back, request.call_key, run, now).then("AND status IN ('used', 'released')")).await?;
                if let (Some(run), Some(key)) = (&run, ledger_key) {
                    *began = tx.begin_ledger_entry(run, key, now).await? == LedgerState::Absent;
                }
            }
            (Admission::Opened(approval) | Admission::Shared(approval), Some(run)) => {
                let wait = "INSERT INTO approval_runs VALUES ($1, $2) ON CONFLICT DO NOTHING";
                tx.run(sql!(wait, run, approval.id)).await?;
            }
            _ => {}
        }
        tx.commit().await?;
        Ok((admission, closed))
    }

    /// Gives the decided approval, and then those that its conversation grant releases. That is none at all unless it
    /// was pending, unexpired and, for a wider scope, widenable.
    pub async fn decide(&self, approval: &Approval, decision: &Decision, by: &str, now: i64) -> Result<Vec<Approval>> {
        let (to, scope, reason) = match decision {
            Decision::Approve(scope) => (ApprovalStatus::Approved, *scope, &None),
            Decision::Reject { reason } => (ApprovalStatus::Rejected, Scope::Once, reason),
        };
        if scope != Scope::Once && !approval.widenable {
            return Ok(Vec::new());
        }
        let mut tx = self.db.begin_reserved().await?;
        // Permissions and rejections are part of the configuration, so that other calls need not read the database.
        if to == ApprovalStatus::Rejected || scope == Scope::Always {
            tx.bump_generation().await?;
        }
        tx.lock_approvals(&approval.agent).await?;
        let Some(_) = tx.shift(to, sql!("id = $1 AND expires_at > $2", approval.id, now)).await?.pop() else {
            return Ok(Vec::new());
        };
        let sign = Approval::update("SET decided_by = $2, decided_at = $3, rejection_reason = $4 WHERE id = $1");
        let mut closed: Vec<Approval> = tx.all(sql!(sign, approval.id, by, now, *reason)).await?;

        let Approval { agent, server, tool, .. } = approval.clone();
        match scope {
            Scope::Once => {}
            Scope::Conversation => {
                let grant = WideGrant::of(approval, now);
                tx.run(grant.upsert(WideGrant::KEY)).await?;
                let waiting = Approval::select("WHERE status = 'pending' AND agent = $1 AND server = $2 AND tool = $3");
                let waiting: Vec<Approval> = tx.all(sql!(waiting, agent, server, tool)).await?;
                for covered in waiting.iter().filter(|other| grant.covers(other)) {
                    closed.extend(tx.shift_one(ApprovalStatus::Released, &covered.id).await?);
                }
            }
            Scope::Always => {
                let grant = PermissionGrant { agent, server, tool, permission: Permission::Always, granted_at: now };
                tx.run(grant.upsert(PermissionGrant::KEY)).await?;
            }
        }
        tx.commit().await?;
        Ok(closed)
    }

    /// `None` unless it was pending or approved.
    pub async fn lapse_approval(&self, id: &str) -> Result<Option<Approval>> {
        Ok(self.shift(ApprovalStatus::Lapsed, sql!("id = $1", id)).await?.pop())
    }

    /// `None` unless it was pending or approved.
    pub async fn release_approval(&self, id: &str) -> Result<Option<Approval>> {
        Ok(self.shift(ApprovalStatus::Released, sql!("id = $1", id)).await?.pop())
    }

    /// Marks the approvals whose time is up. They are unusable from that time on in any case.
    pub async fn expire_approvals(&self, now: i64) -> Result<Vec<Approval>> {
        self.shift(ApprovalStatus::Expired, sql!("expires_at <= $1", now)).await
    }

    async fn shift(&self, to: ApprovalStatus, which: Sql<'_>) -> Result<Vec<Approval>> {
        let mut tx = self.db.begin_reserved().await?;
        let moved = tx.shift(to, which).await?;
        tx.commit().await?;
        Ok(moved)
    }

    pub async fn approval(&self, id: &str) -> Result<Option<Approval>> {
        self.db.first(sql!(Approval::select("WHERE id = $1"), id)).await
    }

    /// Newest first.
    pub async fn approvals(&self, filter: &ApprovalFilter, limit: u32) -> Result<Vec<Approval>> {
        let query = sql!(Approval::select("WHERE TRUE"), limit)
            .with("AND status =", &filter.status)
            .with("AND agent =", &filter.agent)
            .with_subquery("AND id IN (SELECT approval FROM approval_runs WHERE run =", &filter.run)
            .with_subquery("AND (created_at, id) < (SELECT created_at, id FROM approvals WHERE id =", &filter.before);
        self.db.all(query.then("ORDER BY created_at DESC, id DESC LIMIT $1")).await
    }

    /// Those that are pending or approved.
    pub async fn open_approvals(&self) -> Result<Vec<Approval>> {
        self.db.all(sql!(Approval::select(&format!("WHERE {OPEN}")))).await
    }

    pub async fn count_pending_approvals(&self, now: i64) -> Result<i64> {
        let count = "SELECT COUNT(*) FROM approvals WHERE status = 'pending' AND expires_at > $1";
        Ok(self.db.first(sql!(count, now)).await?.unwrap_or_default())
    }

    /// Those of one call, or of all. Oldest first.
    pub async fn rejections(&self, call_key: Option<Digest>) -> Result<Vec<Rejection>> {
        let select = "SELECT agent, tool, call_key, decided_at FROM approvals AS rejected WHERE status = 'rejected'
            AND NOT EXISTS (SELECT 1 FROM approvals
                WHERE call_key = rejected.call_key AND status = 'used' AND created_at > rejected.decided_at)";
        let rows =
            self.db.all(sql!(select).with("AND call_key =", &call_key).then("ORDER BY decided_at")).await?.into_iter();
        Ok(rows.map(|((agent, tool), (call_key, at))| Rejection { agent, tool, call_key, at }).collect())
    }
}

impl Tx<'_> {
    /// Gives `to` to those approvals that the condition `which` selects and that can have it, and returns them.
    pub(crate) async fn shift(&mut self, to: ApprovalStatus, which: Sql<'_>) -> Result<Vec<Approval>> {
        let clauses = format!("SET status = '{}' WHERE {} AND {}", to.as_str(), to.reached_from(), which.text);
        self.all(Sql { text: Approval::update(&clauses).into(), ..which }).await
    }

    async fn shift_one(&mut self, to: ApprovalStatus, id: &str) -> Result<Option<Approval>> {
        Ok(self.shift(to, sql!("id = $1", id)).await?.pop())
    }

    pub(crate) async fn lapse_approvals(&mut self, column: &'static str, value: &str) -> Result<()> {
        self.shift(ApprovalStatus::Lapsed, sql!(format!("{column} = $1"), value)).await.map(drop)
    }

    /// Puts an agent's calls, decisions and withdrawals in one order. Take it after the generation's lock.
    pub(crate) async fn lock_approvals(&mut self, agent: &str) -> Result<()> {
        self.lock(&format!("approvals of {agent}")).await
    }

    async fn rejection_since(&mut self, call_key: &Digest, since: i64) -> Result<Option<Approval>> {
        let latest =
            "WHERE call_key = $1 AND status = 'rejected' AND decided_at >= $2 ORDER BY decided_at DESC LIMIT 1";
        self.first(sql!(Approval::select(latest), call_key, since)).await
    }

    async fn count_pending(&mut self, agent: &str, now: i64) -> Result<i64> {
        let count = "SELECT COUNT(*) FROM approvals WHERE status = 'pending' AND agent = $1 AND expires_at > $2";
        Ok(self.first(sql!(count, agent, now)).await?.unwrap_or_default())
    }
}
