//! Follows the health of each server, by its own word and by probes.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use jiff::Timestamp;
use mews_contract::{Error, LANGUAGES, Result};
use mews_replicas::Events;
use mews_routing::{Current, Entry, EntryStatus};
use mews_runtime::{Clock, timestamp};
use mews_store::{Connection, Store};
use mews_upstream::State;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::Notify;
use tokio::time::sleep;

/// As it is stored.
#[derive(Serialize, Deserialize)]
pub struct ProbeFailure {
    pub at: Timestamp,
    pub code: String,
    /// By language.
    pub messages: BTreeMap<String, String>,
}

type Health = (&'static str, Option<Error>);

pub struct Probes {
    pub(crate) store: Store,
    pub(crate) clock: Clock,
    pub(crate) snapshot: Arc<Current>,
    pub(crate) events: Events,
    pub(crate) changed: Notify,
}

impl Probes {
    pub fn server_changed(&self, server: &str) {
        self.snapshot.mark_stale();
        self.events.send_local("server", serde_json::json!({"name": server}));
        self.changed.notify_one();
        if self.snapshot.load().source(server).is_some_and(|source| source.varies) {
            self.snapshot.announce();
        }
    }

    pub fn health(&self, entry: &Entry) -> Health {
        let server = match &entry.status {
            EntryStatus::Running(server) => server,
            EntryStatus::Disabled => return ("disabled", None),
            EntryStatus::Invalid(error) | EntryStatus::Blocked(error) => return ("failing", Some(error.clone())),
        };
        let status = server.upstream.status();
        let error = status.error.map(|error| server.error(&error));
        match status.state {
            State::Connected if error.is_none() => ("healthy", None),
            State::Connected | State::Disconnected | State::Error => ("failing", error),
            state => (state.as_str(), error),
        }
    }

    /// Keeps how probes ended: `None` for a server that answered.
    pub async fn note_probes(&self, mut probes: Vec<(Arc<Entry>, Option<Error>)>) -> Result<()> {
        let snapshot = self.snapshot.load_full();
        // One that was changed or removed meanwhile failed for that reason.
        probes.retain(|(entry, _)| snapshot.entries.iter().any(|current| Arc::ptr_eq(current, entry)));
        probes.retain(|(entry, _)| !matches!(entry.status, EntryStatus::Disabled));
        self.changed.notify_one();
        self.keep_checks(&probes).await
    }

    async fn keep_checks(&self, checks: &[(Arc<Entry>, Option<Error>)]) -> Result<()> {
        let now = self.clock.now();
        let failure = |error: &Error| {
            let messages = LANGUAGES.map(|language| (language.to_owned(), error.message(language))).into();
            json!(ProbeFailure { at: timestamp(now), code: error.code().to_owned(), messages }).to_string()
        };
        let row = |(entry, error): &(Arc<Entry>, Option<Error>)| Connection {
            server: entry.declared.name.to_string(),
            checked_at: now,
            succeeded_at: error.is_none().then_some(now),
            failure: error.as_ref().map(failure),
        };
        let rows: Vec<_> = checks.iter().map(row).collect();
        if !rows.is_empty() {
            self.store.note_checks(&rows).await?;
        }
        Ok(())
    }

    /// Records and announces each change of health as it happens.
    pub async fn follow_connections(self: Arc<Self>) {
        let (mut snapshots, mut known) = (self.snapshot.changes(), HashMap::<String, Health>::default());
        loop {
            let (mut before, mut checks, mut news) = (std::mem::take(&mut known), Vec::new(), Vec::new());
            for entry in self.snapshot.load_full().listed_entries() {
                let (id, health) = (entry.declared.id(), self.health(entry));
                if before.remove(id).as_ref() != Some(&health) {
                    news.push(json!({"id": id, "name": &*entry.declared.name, "status": health.0}));
                    checks.extend(
                        (health.0 == "healthy" || health.1.is_some()).then(|| (entry.clone(), health.1.clone())),
                    );
                }
                known.insert(id.to_owned(), health);
            }
            // The fault is logged where it arises, and the next probe makes up for it.
            let _ = self.keep_checks(&checks).await;
            news.iter().for_each(|row| self.events.send_local("connection", row));
            tokio::select! { () = self.changed.notified() => {}, _ = snapshots.changed() => {} }
        }
    }

    /// Finds the servers that died or hung without a word. One that is not running is left alone.
    pub async fn probe_regularly(self: Arc<Self>) {
        loop {
            sleep(self.snapshot.config().connections.interval).await;
            let entries = self.snapshot.load().entries.clone();
            let probes: FuturesUnordered<_> = entries.into_iter().map(|entry| self.probe_quietly(entry)).collect();
            let mut ended = probes.ready_chunks(256);
            while let Some(probes) = ended.next().await {
                let _ = self.note_probes(probes.into_iter().flatten().collect()).await;
            }
        }
    }

    async fn probe_quietly(&self, entry: Arc<Entry>) -> Option<(Arc<Entry>, Option<Error>)> {
        let server = entry.server()?;
        let error = match server.upstream.ping().await {
            Some(answer) => answer.err().map(|error| server.error(&error)),
            // Its supervisor is the one that keeps trying.
            None => Some(self.health(&entry).1?),
        };
        Some((entry, error))
    }
}
