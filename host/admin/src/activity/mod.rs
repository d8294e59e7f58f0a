//! Reading the record of calls and changes, and following it live.

pub mod series;

use std::sync::Arc;

use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use mews_contract::{CallInfo, ChangeInfo, Result, raw_json};
use mews_replicas::{Event, Events, Replicas};
use mews_runtime::{Clock, Tasks, timestamp};
use mews_store::{AuditLog, CallFilter, Store, StoredChange};
use serde_json::json;
use tokio::sync::broadcast::error::RecvError;

use crate::changes::lines;

/// A live stream shows at most this many calls of each batch; the newest ones.
const LIVE_CALLS: u32 = 200;
const EXPORT_PAGE: u32 = 1000;

fn change_info(StoredChange { id, change }: StoredChange) -> ChangeInfo {
    let detail = raw_json(change.detail.as_deref());
    let parsed = detail.as_ref().and_then(|detail| serde_json::from_str(detail.as_str()).ok());
    ChangeInfo {
        id,
        at: timestamp(change.at),
        actor: change.actor,
        action: change.action,
        subject: change.subject,
        detail,
        summary: lines(&parsed.unwrap_or_default()),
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
        Ok(self.store.audit.changes(before, limit).await?.into_iter().map(change_info).collect())
    }

    /// Oldest first, a page at a time.
    pub fn export_changes(&self) -> impl Stream<Item = Result<Vec<ChangeInfo>>> + use<> {
        stream::try_unfold((self.store.clone(), 0), |(store, after)| async move {
            let page: Vec<ChangeInfo> =
                store.audit.changes_after(after, EXPORT_PAGE).await?.into_iter().map(change_info).collect();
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
