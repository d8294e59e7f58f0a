//! The queue of calls that wait for a person, as operators see and decide it. The store holds the state machine.

pub mod grants;

use std::sync::Arc;

use mews_callers::Operator;
use mews_contract::{ApprovalInfo, Error, ErrorKind, Result};
use mews_decision::{Approvals, approval_info};
use mews_gateway::Reconciler;
use mews_routing::Current;
use mews_runtime::Clock;
use mews_store::{Approval, ApprovalFilter, ApprovalStatus, Decision, Store};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::edits::Edits;

const MAX_REASON_CHARS: usize = 2000;

/// How much an approval allows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// This call, once.
    #[default]
    Once,
    /// The tool, for the conversation; for an outside client, its session, or an hour without one.
    Conversation,
    /// The tool, for this agent from now on.
    Always,
}

pub struct ApprovalQueue {
    pub(crate) store: Store,
    pub(crate) clock: Clock,
    pub(crate) snapshot: Arc<Current>,
    pub(crate) approvals: Arc<Approvals>,
    pub(crate) reconciler: Arc<Reconciler>,
    pub(crate) edits: Arc<Edits>,
}

impl ApprovalQueue {
    /// Newest first.
    pub async fn approvals(&self, filter: &ApprovalFilter, limit: u32, language: &str) -> Result<Vec<ApprovalInfo>> {
        self.approvals.expire_approvals().await?;
        let approvals = self.store.approvals.approvals(filter, limit).await?;
        approvals.into_iter().map(|approval| approval_info(approval, language)).collect()
    }

    pub async fn count_pending_approvals(&self) -> Result<i64> {
        Ok(self.store.approvals.count_pending_approvals(self.clock.now()).await?)
    }

    pub async fn approval(&self, id: &str, language: &str) -> Result<ApprovalInfo> {
        approval_info(self.stored_approval(id).await?, language)
    }

    pub async fn approve(&self, operator: &Operator, id: &str, scope: Scope, language: &str) -> Result<ApprovalInfo> {
        // It may have been opened on a replica that had not yet heard of a `never`.
        self.reconciler.reconcile().await?;
        self.approvals.review_approvals().await?;
        let decision = Decision::Approve(match scope {
            Scope::Once => mews_store::Scope::Once,
            Scope::Conversation => mews_store::Scope::Conversation,
            Scope::Always => mews_store::Scope::Always,
        });
        self.decide(operator, id, decision, ("approval.approve", Some(json!({"scope": scope}))), language).await
    }

    /// The model is told the reason.
    pub async fn reject(
        &self,
        operator: &Operator,
        id: &str,
        reason: Option<&str>,
        language: &str,
    ) -> Result<ApprovalInfo> {
        let reason = reason.map(str::trim).filter(|reason| !reason.is_empty());
        if reason.is_some_and(|reason| reason.chars().count() > MAX_REASON_CHARS) {
            return Err(Error::invalid(format_args!("reason: at most {MAX_REASON_CHARS} characters")));
        }
        let reason = reason.map(|reason| self.snapshot.load().secrets.remove_from_text(reason).into_owned());
        let detail = reason.as_ref().map(|reason| json!({"reason": reason}));
        self.decide(operator, id, Decision::Reject { reason }, ("approval.reject", detail), language).await
    }

    async fn decide(
        &self,
        operator: &Operator,
        id: &str,
        decision: Decision,
        (action, detail): (&str, Option<serde_json::Value>),
        language: &str,
    ) -> Result<ApprovalInfo> {
        let approval = self.stored_approval(id).await?;
        let closed = self.store.approvals.decide(&approval, &decision, &operator.name, self.clock.now()).await?;
        let Some(decided) = closed.first().cloned() else {
            return Err(match self.stored_approval(id).await?.status {
                ApprovalStatus::Pending => Error::new(ErrorKind::Invalid, "approval_not_widenable"),
                status => Error::new(ErrorKind::Conflict, "approval_not_pending").with("status", status.as_str()),
            });
        };
        let in_force = self.edits.changed(operator, action, id, detail).await;
        // Only now is the held call woken, so that its caller's next one meets an `always`.
        self.approvals.announce_closed(&closed);
        self.approvals.settle_runs().await?;
        in_force?;
        approval_info(decided, language)
    }

    async fn stored_approval(&self, id: &str) -> Result<Approval> {
        self.approvals.expire_approvals().await?;
        self.store.approvals.approval(id).await?.ok_or_else(|| Error::not_found("approval_not_found", id))
    }
}
