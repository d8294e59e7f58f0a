//! Reading the record of calls and changes, and following it live.

pub mod series;

use std::sync::Arc;

use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use mews_contract::Result;
use mews_replicas::{Event, Events, Replicas};
use mews_runtime::{Clock, Tasks, timestamp};
use mews_store::{AuditLog, CallFilter, Store, StoredCall, StoredChange};
use mews_wire::{Raw, Rules, quote};
use serde::Serialize;
use serde_json::json;
use tokio::sync::broadcast::error::RecvError;
use utoipa::ToSchema;

use crate::changes::lines;

/// A live stream shows at most this many calls of each batch; the newest ones.
const LIVE_CALLS: u32 = 200;
const EXPORT_PAGE: u32 = 1000;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct CallInfo {
    pub id: i64,
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    pub agent: Arc<str>,
    pub person: Option<Arc<str>>,
    pub conversation_id: Option<Arc<str>>,
    pub project_id: Option<Arc<str>>,
    pub turn_id: Option<Arc<str>>,
    pub run_id: Option<Arc<str>>,
    pub attended: bool,
    pub method: Arc<str>,
    pub server: Option<Arc<str>>,
    /// The id of the tool or prompt, or the URI of the resource.
    pub tool: Arc<str>,
    /// An object; or, when they were cut, their first 4 KiB as a string.
    #[schema(value_type = Value)]
    pub arguments: Option<Raw>,
    pub arguments_cut: bool,
    /// `ran`, `failed`, `denied`, `skipped`, `waiting_approval` or `cancelled`.
    pub outcome: Arc<str>,
    pub policy: Option<Arc<str>>,
    /// The reason's stable name, such as `rate_limited`.
    pub code: Option<Arc<str>>,
    pub reason: Option<Arc<str>>,
    pub approval_id: Option<Arc<str>>,
    pub duration_ms: f64,
    /// How many findings of each kind were masked.
    #[schema(value_type = Option<Object>)]
    pub masked: Option<Raw>,
    /// What the policies in monitor mode would have done.
    #[schema(value_type = Option<Vec<Object>>)]
    pub monitored: Option<Raw>,
}

#[derive(Serialize, ToSchema)]
pub struct ChangeInfo {
    pub id: i64,
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    pub actor: String,
    /// Such as `server.add`.
    pub action: String,
    pub subject: String,
    /// For an edit, `before` and `after` with the keys that differ and `***` for each secret.
    #[schema(value_type = Option<Object>)]
    pub detail: Option<Raw>,
    /// The detail as lines for people.
    pub summary: Vec<String>,
}

fn raw(json: Option<&str>) -> Option<Raw> {
    Raw::parse(json?.to_owned(), Rules::ANY).ok()
}

impl From<StoredCall> for CallInfo {
    fn from(call: StoredCall) -> Self {
        let facts = (*call.facts).clone();
        let arguments = match facts.arguments_cut {
            true => Some(Raw::assume_valid(quote(&String::from_utf8_lossy(&call.arguments)))),
            false => {
                Raw::parse(mews_wire::framing::line(String::from_utf8_lossy(&call.arguments).into_owned()), Rules::ANY)
                    .ok()
            }
        };
        Self {
            id: call.id,
            at: timestamp(call.at),
            agent: facts.agent,
            person: facts.person,
            conversation_id: facts.conversation,
            project_id: facts.project,
            turn_id: facts.turn,
            run_id: facts.run,
            attended: facts.attended,
            method: facts.method,
            server: facts.server,
            tool: facts.tool,
            arguments,
            arguments_cut: facts.arguments_cut,
            outcome: facts.outcome,
            policy: facts.policy,
            code: facts.code,
            reason: facts.reason,
            approval_id: facts.approval,
            duration_ms: call.duration_us as f64 / 1000.0,
            masked: raw(facts.masked.as_deref()),
            monitored: raw(facts.monitored.as_deref()),
        }
    }
}

impl From<StoredChange> for ChangeInfo {
    fn from(StoredChange { id, change }: StoredChange) -> Self {
        let detail = raw(change.detail.as_deref());
        let parsed = detail.as_ref().and_then(|detail| serde_json::from_str(detail.as_str()).ok());
        Self {
            id,
            at: timestamp(change.at),
            actor: change.actor,
            action: change.action,
            subject: change.subject,
            detail,
            summary: lines(&parsed.unwrap_or_default()),
        }
    }
}

fn infos<T, U: From<T>>(rows: Vec<T>) -> Vec<U> {
    rows.into_iter().map(U::from).collect()
}

pub struct Activity {
    pub(crate) store: Store,
    pub(crate) clock: Clock,
    pub(crate) tasks: Tasks,
    pub(crate) events: Events,
    pub(crate) replicas: Arc<Replicas>,
    pub(crate) audit: AuditLog,
}

impl Activity {
    /// Newest first, with every call that has been answered.
    pub async fn calls(&self, filter: &CallFilter, limit: u32) -> Result<Vec<CallInfo>> {
        self.audit.flush().await?;
        Ok(infos(self.store.audit.calls(filter, limit).await?))
    }

    /// As [`Self::calls`], with the `before` to go on from. It is quick however long the record is, and for that may
    /// stop short of `limit`.
    pub async fn search_calls(&self, filter: &CallFilter, limit: u32) -> Result<(Vec<CallInfo>, Option<i64>)> {
        self.audit.flush().await?;
        let found = self.store.audit.search_calls(filter, limit).await?;
        Ok((infos(found.calls), found.next))
    }

    /// Oldest first, a page at a time.
    pub async fn export_calls(&self, filter: CallFilter) -> Result<impl Stream<Item = Result<Vec<CallInfo>>> + use<>> {
        self.audit.flush().await?;
        Ok(self.store.audit.scan_calls(filter).map_ok(infos).err_into())
    }

    /// Newest first.
    pub async fn changes(&self, before: Option<i64>, limit: u32) -> Result<Vec<ChangeInfo>> {
        Ok(infos(self.store.audit.changes(before, limit).await?))
    }

    /// Oldest first, a page at a time.
    pub fn export_changes(&self) -> impl Stream<Item = Result<Vec<ChangeInfo>>> + use<> {
        stream::try_unfold((self.store.clone(), 0), |(store, after)| async move {
            let page: Vec<ChangeInfo> = infos(store.audit.changes_after(after, EXPORT_PAGE).await?);
            Ok(page.last().map(|last| last.id).map(|last| (page, (store, last))))
        })
    }

    /// What happens from now on, until Mews stops. A reader that falls behind gets a `lagged` event.
    pub async fn events(&self) -> Result<impl Stream<Item = Event> + use<>> {
        let announced = stream::unfold(self.events.subscribe(), |mut events| async move {
            match events.recv().await {
                Ok(event) => Some((event, events)),
                Err(RecvError::Lagged(missed)) => Some((Event::new("lagged", &json!({"missed": missed})), events)),
                Err(RecvError::Closed) => None,
            }
        });
        let written = self.replicas.last_call().unwrap_or_else(|| self.audit.written());
        let state = (self.store.clone(), written, self.store.audit.last_call_id().await?);
        let calls = stream::unfold(state, |(store, mut written, last)| async move {
            written.changed().await.ok()?;
            let calls = store
                .audit
                .calls(&CallFilter { after: Some(last), ..CallFilter::default() }, LIVE_CALLS)
                .await
                .unwrap_or_default();
            let last = calls.first().map_or(last, |newest| newest.id);
            let events = calls.into_iter().rev().map(|call| Event::new("call", &CallInfo::from(call)));
            Some((stream::iter(events), (store, written, last)))
        });
        Ok(stream::select(announced, calls.flatten()).take_until(self.tasks.closing.clone().cancelled_owned()))
    }
}
