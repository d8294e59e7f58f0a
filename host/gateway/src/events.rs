//! Tells operators' streams what has changed.

use std::sync::Arc;

use serde::Serialize;
use tokio::sync::broadcast;

#[derive(Clone, Debug)]
pub struct Event {
    /// `approval`, `run`, `server`, `change`, `call` or `lagged`.
    pub kind: &'static str,
    /// JSON, on one line.
    pub data: Arc<str>,
}

impl Event {
    pub(crate) fn new(kind: &'static str, data: &impl Serialize) -> Self {
        Self { kind, data: serde_json::to_string(data).unwrap_or_default().into() }
    }
}

pub(crate) struct Events(broadcast::Sender<Event>);

impl Default for Events {
    fn default() -> Self {
        Self(broadcast::channel(1024).0)
    }
}

impl Events {
    pub fn send(&self, kind: &'static str, data: impl Serialize) {
        if self.0.receiver_count() > 0 {
            // It fails only when the last listener has just left.
            let _ = self.0.send(Event::new(kind, &data));
        }
    }

    pub fn subscribe(&self) -> broadcast::Receiver<Event> {
        self.0.subscribe()
    }
}
