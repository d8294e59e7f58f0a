//! Whether this replica should be sent calls.

use std::sync::atomic::Ordering;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Gateway;

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Unready {
    Draining,
    /// It has not heard from PostgreSQL for 5 s, and refuses calls.
    Database,
    /// Rows cannot be written, and calls are refused once the queue is full.
    Audit,
    /// Every call is refused: an enforced policy has no version that loads, or `gate` is not enforced.
    Policy,
}

impl Gateway {
    /// Costs no query, since anyone may ask. A server that is down does not count: it is down for every replica.
    pub fn readiness(&self) -> Result<(), Unready> {
        match () {
            () if self.draining.load(Ordering::Relaxed) => Err(Unready::Draining),
            () if !self.is_confirmed() => Err(Unready::Database),
            () if self.snapshot.load().plugins.refuses_every_call() => Err(Unready::Policy),
            () if self.audit.load().failing => Err(Unready::Audit),
            () => Ok(()),
        }
    }

    /// A full disk, or a file that the data folder has lost since the start.
    pub async fn storage_error(&self) -> Option<String> {
        Some(self.store.folder_fault(self.sqlite_key.as_ref()?).await?.to_string())
    }

    /// Mews is no longer ready, and goes on serving.
    pub fn announce_closing(&self) {
        self.draining.store(true, Ordering::Relaxed);
    }

    /// Ends once no client owes an answer.
    pub async fn questions_answered(&self) {
        while self.parked.has_calls() || self.sessions.have_questions() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
}
