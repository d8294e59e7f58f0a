//! Closes approvals that have run out or been overtaken, and tells of each. The store holds the state machine.

mod review;

use std::sync::Arc;
use std::time::Duration;

use http::Request;
use http::header::CONTENT_TYPE;
use mews_contract::{ApprovalInfo, Error, Result, RunInfo};
use mews_replicas::Events;
use mews_routing::Current;
use mews_runtime::{Clock, Tasks, timestamp};
use mews_store::{Approval, Store};
use mews_wire::{Raw, Rules, method};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::watch;
use url::Url;

use crate::stop::StopReason;

/// Of an approval, and of a rejection.
pub const LIFETIME: Duration = Duration::from_secs(72 * 3600);
const WEBHOOK_TIMEOUT: Duration = Duration::from_secs(10);

/// What is stored as an approval's reason.
#[derive(Serialize, Deserialize)]
pub struct Details {
    pub tool_id: Arc<str>,
    /// `None` for a tool call.
    pub method: Option<String>,
    pub because: StopReason,
}

impl Details {
    pub fn of(approval: &Approval) -> Result<Self> {
        serde_json::from_str(&approval.reason).map_err(|_| damaged())
    }
}

fn damaged() -> Error {
    mews_store::Error::Damaged("approval").into()
}

pub fn approval_info(approval: Approval, language: &str) -> Result<ApprovalInfo> {
    let Details { tool_id, method, because } = Details::of(&approval)?;
    let translated = because.translations.into_iter().find(|(of, _)| of == language).map(|(_, message)| message);
    Ok(ApprovalInfo {
        id: approval.id,
        status: approval.status.as_str().into(),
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

async fn post(webhook: &Url, json: String) -> Result<(), Box<dyn std::error::Error>> {
    let request = Request::post(webhook.as_str()).header(CONTENT_TYPE, "application/json").body(json)?;
    let status = mews_http::Client::trusting().send(request, WEBHOOK_TIMEOUT).await?.status();
    if status.is_success() { Ok(()) } else { Err(format!("it answered HTTP {status}").into()) }
}

pub struct Approvals {
    pub store: Store,
    pub clock: Clock,
    pub tasks: Tasks,
    pub snapshot: Arc<Current>,
    pub events: Events,
    /// Wakes the calls that are held.
    pub decided: watch::Sender<()>,
}

impl Approvals {
    pub async fn expire_approvals(&self) -> mews_store::Result<()> {
        let expired = self.store.approvals.expire_approvals(self.clock.now()).await?;
        self.announce_closed(&expired);
        if expired.is_empty() { Ok(()) } else { self.settle_runs().await }
    }

    /// Tells operators, and wakes the calls that are held.
    pub fn announce_closed(&self, closed: &[Approval]) {
        for Approval { id, status, .. } in closed {
            self.events.send("approval", json!({"id": id, "status": status}));
            self.decided.send_replace(());
        }
    }

    /// The arguments stay out of both the event and the webhook: they may be private, and are one request away.
    pub fn announce_opened(&self, approval: &Approval) {
        let Ok(info) = approval_info(approval.clone(), "en") else { return };
        // A URI is as private as arguments are.
        let tool = if method::reads_resource(&info.method) { &info.method } else { &info.tool };
        let summary = json!({
            "id": info.id, "status": info.status, "agent": info.agent, "tool": tool, "code": info.code,
            "policy": info.policy, "runId": info.run_id, "expiresAt": info.expires_at,
        });
        if let Some(webhook) = self.snapshot.load().config.approvals.webhook.clone() {
            let text = format!("{} asks to call {tool} (approval {})", info.agent, info.id);
            let body = json!({"text": text, "approval": summary});
            self.tasks.spawn(async move {
                if let Err(cause) = post(&webhook, body.to_string()).await {
                    tracing::warn!("the approvals webhook failed: {cause}");
                }
            });
        }
        self.events.send("approval", summary);
    }

    pub async fn settle_runs(&self) -> mews_store::Result<()> {
        self.store
            .turns
            .settle_runs(self.clock.now())
            .await?
            .into_iter()
            .for_each(|run| self.events.send("run", json!(RunInfo::from(run))));
        Ok(())
    }
}
