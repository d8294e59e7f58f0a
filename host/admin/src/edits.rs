//! Puts operators' edits in one order, records each, and puts it in effect.

use std::sync::Arc;

use mews_callers::Operator;
use mews_contract::Result;
use mews_gateway::Reconciler;
use mews_replicas::{Events, Replicas};
use mews_runtime::Clock;
use mews_store::{Change, Store};
use serde_json::{Value, json};

/// Held while something is read, changed and written back.
pub type Editing<'a> = (tokio::sync::MutexGuard<'a, ()>, mews_store::EditLock);

pub struct Edits {
    pub(crate) store: Store,
    pub(crate) clock: Clock,
    pub(crate) events: Events,
    pub(crate) replicas: Arc<Replicas>,
    pub(crate) reconciler: Arc<Reconciler>,
    pub(crate) editing: tokio::sync::Mutex<()>,
}

impl Edits {
    /// To hold while something is read, changed and written back. The snapshot then has every earlier edit.
    pub async fn begin_edit(&self) -> Result<Editing<'_>> {
        let locks = (self.editing.lock().await, self.store.replicas.lock_edits().await?);
        self.replicas.await_confirmation().await?;
        Ok(locks)
    }

    /// `detail` holds no secret.
    pub async fn changed(&self, operator: &Operator, action: &str, subject: &str, detail: Option<Value>) -> Result<()> {
        let recorded = self.write_change(&operator.name, action, subject, detail).await;
        self.reconciler.reconcile().await?;
        self.announce_change(action, subject);
        recorded
    }

    /// For a change that no snapshot holds.
    pub async fn record_change(
        &self,
        operator: &Operator,
        action: &str,
        subject: &str,
        detail: Option<Value>,
    ) -> Result<()> {
        let recorded = self.write_change(&operator.name, action, subject, detail).await;
        self.announce_change(action, subject);
        recorded
    }

    pub async fn write_change(&self, actor: &str, action: &str, subject: &str, detail: Option<Value>) -> Result<()> {
        let (at, actor, detail) = (self.clock.now(), actor.to_owned(), detail.map(|detail| detail.to_string()));
        let change = Change { at, actor, action: action.into(), subject: subject.into(), detail };
        Ok(self.store.audit.record_change(&change).await?)
    }

    pub fn announce_change(&self, action: &str, subject: &str) {
        self.events.send("change", json!({"action": action, "subject": subject}));
    }
}
