//! The queue of calls that wait for a person, as operators see and decide it. The store holds the state machine.

mod grants;
mod review;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use mews_store::{Approval, ApprovalFilter, ApprovalStatus, Decision};
use mews_wire::{Raw, Rules, method};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

pub use self::grants::GrantInfo;
use crate::call::Because;
use crate::clock::timestamp;
use crate::{Error, ErrorKind, Gateway, Operator, Result, outbound};

/// Of an approval, and of a rejection.
pub(crate) const LIFETIME: Duration = Duration::from_secs(72 * 3600);
const MAX_REASON_CHARS: usize = 2000;
const WEBHOOK_PATIENCE: Duration = Duration::from_secs(10);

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

/// What is stored as an approval's reason.
#[derive(Serialize, Deserialize)]
pub(crate) struct Details {
    pub tool_id: Arc<str>,
    /// `None` for a tool call.
    pub method: Option<String>,
    pub because: Because,
}

impl Details {
    fn of(approval: &Approval) -> Result<Self> {
        serde_json::from_str(&approval.reason).map_err(|_| damaged())
    }
}

fn damaged() -> Error {
    mews_store::Error::Damaged("approval").into()
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ApprovalInfo {
    pub id: String,
    /// `pending`, `approved`, `rejected`, `used`, `released`, `lapsed` or `expired`.
    pub status: &'static str,
    pub agent: String,
    pub server: String,
    /// `tools/call`, `prompts/get` or `resources/read`.
    pub method: String,
    /// The id of the tool or prompt, or the URI of the resource.
    pub tool: String,
    #[schema(value_type = Object)]
    pub arguments: Raw,
    pub reason: String,
    pub code: String,
    pub policy: Option<String>,
    /// Whether it may be approved with a wider scope than `once`.
    pub widenable: bool,
    pub conversation_id: Option<String>,
    pub turn_id: Option<String>,
    pub run_id: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub expires_at: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub decided_at: Option<Timestamp>,
    pub decided_by: Option<String>,
    pub rejection_reason: Option<String>,
}

impl ApprovalInfo {
    fn new(approval: Approval, language: &str) -> Result<Self> {
        let Details { tool_id, method, because } = Details::of(&approval)?;
        let translated = because.translations.into_iter().find(|(of, _)| of == language).map(|(_, message)| message);
        Ok(Self {
            id: approval.id,
            status: approval.status.as_str(),
            agent: approval.agent,
            server: approval.server,
            method: method.unwrap_or_else(|| method::CALL_TOOL.into()),
            tool: tool_id.to_string(),
            arguments: Raw::parse(approval.arguments.0, Rules::ANY).map_err(|_| damaged())?,
            reason: translated.unwrap_or(because.message),
            code: because.code,
            policy: approval.policy,
            widenable: approval.widenable,
            conversation_id: approval.conversation,
            turn_id: approval.turn,
            run_id: approval.run,
            created_at: timestamp(approval.created_at),
            expires_at: timestamp(approval.expires_at),
            decided_at: approval.decided_at.map(timestamp),
            decided_by: approval.decided_by,
            rejection_reason: approval.rejection_reason,
        })
    }
}

impl Gateway {
    /// Newest first.
    pub async fn approvals(&self, filter: &ApprovalFilter, limit: u32, language: &str) -> Result<Vec<ApprovalInfo>> {
        self.expire_approvals().await?;
        self.store
            .approvals(filter, limit)
            .await?
            .into_iter()
            .map(|approval| ApprovalInfo::new(approval, language))
            .collect()
    }

    pub async fn count_pending_approvals(&self) -> Result<i64> {
        Ok(self.store.count_pending_approvals(self.clock.now()).await?)
    }

    pub async fn approval(&self, id: &str, language: &str) -> Result<ApprovalInfo> {
        ApprovalInfo::new(self.stored_approval(id).await?, language)
    }

    pub async fn approve(
        self: &Arc<Self>,
        operator: &Operator,
        id: &str,
        scope: Scope,
        language: &str,
    ) -> Result<ApprovalInfo> {
        // It may have been opened on a replica that had not yet heard of a `never`.
        self.reconcile().await?;
        self.review_approvals().await?;
        let decision = Decision::Approve(match scope {
            Scope::Once => mews_store::Scope::Once,
            Scope::Conversation => mews_store::Scope::Conversation,
            Scope::Always => mews_store::Scope::Always,
        });
        self.decide(operator, id, decision, ("approval.approve", Some(json!({"scope": scope}))), language).await
    }

    /// The model is told the reason.
    pub async fn reject(
        self: &Arc<Self>,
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
        self: &Arc<Self>,
        operator: &Operator,
        id: &str,
        decision: Decision,
        (action, detail): (&str, Option<serde_json::Value>),
        language: &str,
    ) -> Result<ApprovalInfo> {
        let approval = self.stored_approval(id).await?;
        let closed = self.store.decide(&approval, &decision, &operator.name, self.clock.now()).await?;
        let Some(decided) = closed.first().cloned() else {
            return Err(match self.stored_approval(id).await?.status {
                ApprovalStatus::Pending => Error::new(ErrorKind::Invalid, "approval_not_widenable"),
                status => Error::new(ErrorKind::Conflict, "approval_not_pending").with("status", status.as_str()),
            });
        };
        let in_force = self.changed(operator, action, id, detail).await;
        // Only now is the held call woken, so that its caller's next one meets an `always`.
        self.announce_closed(&closed);
        self.settle_runs().await?;
        in_force?;
        ApprovalInfo::new(decided, language)
    }

    async fn stored_approval(&self, id: &str) -> Result<Approval> {
        self.expire_approvals().await?;
        self.store.approval(id).await?.ok_or_else(|| Error::not_found("approval_not_found", id))
    }

    pub(crate) async fn expire_approvals(&self) -> mews_store::Result<()> {
        let expired = self.store.expire_approvals(self.clock.now()).await?;
        self.announce_closed(&expired);
        if expired.is_empty() { Ok(()) } else { self.settle_runs().await }
    }

    /// Tells operators, and wakes the calls that are held.
    pub(crate) fn announce_closed(&self, closed: &[Approval]) {
        for Approval { id, status, .. } in closed {
            self.events.send("approval", json!({"id": id, "status": status}));
            self.approval_decided.send_replace(());
        }
    }

    /// The arguments stay out of both the event and the webhook: they may be private, and are one request away.
    pub(crate) fn announce_opened(&self, approval: &Approval) {
        let Ok(info) = ApprovalInfo::new(approval.clone(), "en") else { return };
        // A URI is as private as arguments are.
        let tool = if info.method == method::READ_RESOURCE { &info.method } else { &info.tool };
        let summary = json!({
            "id": info.id, "status": info.status, "agent": info.agent, "tool": tool, "code": info.code,
            "policy": info.policy, "runId": info.run_id, "expiresAt": info.expires_at,
        });
        if let Some(webhook) = self.snapshot.load().config.approvals.webhook.clone() {
            let text = format!("{} asks to call {tool} (approval {})", info.agent, info.id);
            let body = json!({"text": text, "approval": summary});
            self.spawn(async move {
                let sent = async {
                    let client =
                        outbound::client(&webhook, reqwest::Client::builder().timeout(WEBHOOK_PATIENCE)).await?;
                    client.post(webhook).json(&body).send().await?.error_for_status()
                };
                if let Err(error) = sent.await {
                    tracing::warn!("the approvals webhook failed: {}", error.without_url());
                }
            });
        }
        self.events.send("approval", summary);
    }
}
