//! The snapshot that is in effect, and word of its changes.

use std::sync::Arc;

use arc_swap::{ArcSwap, Guard};
use mews_callers::Identity;
use mews_config::Config;
use tokio::sync::{Notify, watch};

use crate::snapshot::Snapshot;

pub struct Current {
    snapshot: ArcSwap<Snapshot>,
    stale: Notify,
    views_changed: watch::Sender<()>,
}

impl Current {
    pub fn new(snapshot: Snapshot) -> Self {
        Self {
            snapshot: ArcSwap::from_pointee(snapshot),
            stale: Notify::new(),
            views_changed: watch::Sender::default(),
        }
    }

    #[inline]
    pub fn load(&self) -> Guard<Arc<Snapshot>> {
        self.snapshot.load()
    }

    /// To hold across a wait.
    #[inline]
    pub fn load_full(&self) -> Arc<Snapshot> {
        self.snapshot.load_full()
    }

    pub fn config(&self) -> Arc<Config> {
        self.load().config.clone()
    }

    pub fn publish(&self, snapshot: Snapshot) {
        self.snapshot.store(Arc::new(snapshot));
        self.announce();
    }

    /// Says that what some caller sees may have changed.
    pub fn announce(&self) {
        self.views_changed.send_replace(());
    }

    pub fn changes(&self) -> watch::Receiver<()> {
        self.views_changed.subscribe()
    }

    /// Ends once this credential no longer holds.
    pub async fn until_lapsed(&self, identity: &Identity) {
        let mut changes = self.changes();
        while self.load().agent_of(identity).is_some() && changes.changed().await.is_ok() {}
    }

    /// Asks for a new snapshot.
    pub fn mark_stale(&self) {
        self.stale.notify_one();
    }

    pub async fn until_stale(&self) {
        self.stale.notified().await;
    }
}
