//! Whether this replica should be sent calls.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use mews_contract::Unready;
use mews_replicas::Replicas;
use mews_routing::Current;
use mews_store::AuditLog;

pub struct Readiness {
    pub(crate) snapshot: Arc<Current>,
    pub(crate) replicas: Arc<Replicas>,
    pub(crate) audit: AuditLog,
    pub(crate) draining: AtomicBool,
}

impl Readiness {
    /// Costs no query, since anyone may ask. A server that is down does not count: it is down for every replica.
    pub fn readiness(&self) -> Result<(), Unready> {
        match () {
            () if self.draining.load(Ordering::Relaxed) => Err(Unready::Draining),
            () if !self.replicas.is_confirmed() => Err(Unready::Database),
            () if self.snapshot.load().plugins.refuses_every_call() => Err(Unready::Policy),
            () if self.audit.load().failing => Err(Unready::Audit),
            () => Ok(()),
        }
    }

    /// Mews is no longer ready, and goes on serving.
    pub fn announce_closing(&self) {
        self.draining.store(true, Ordering::Relaxed);
    }
}
