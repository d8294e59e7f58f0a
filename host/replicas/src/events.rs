//! Tells operators' streams what has changed.

use std::borrow::Cow;
use std::sync::Arc;

use mews_store::Notice;
use serde::Serialize;
use tokio::sync::{broadcast, mpsc};

#[derive(Clone, Debug)]
pub struct Event {
    /// `approval`, `run`, `server`, `connection`, `media`, `change`, `call` or `lagged`.
    pub kind: Cow<'static, str>,
    /// JSON, on one line.
    pub data: Arc<str>,
}

impl Event {
    pub fn new(kind: &'static str, data: &impl Serialize) -> Self {
        Self { kind: kind.into(), data: serde_json::to_string(data).unwrap_or_default().into() }
    }
}

#[derive(Clone)]
pub struct Events {
    streams: broadcast::Sender<Event>,
    replicas: Option<Outbox>,
}

impl Events {
    pub fn new(replicas: Option<Outbox>) -> Self {
        Self { streams: broadcast::channel(1024).0, replicas }
    }

    /// To the streams of every replica.
    pub fn send(&self, kind: &'static str, data: impl Serialize) {
        if let Some(replicas) = &self.replicas {
            replicas.send(kind, Event::new(kind, &data).data.to_string());
        }
        self.send_local(kind, data);
    }

    /// For what each replica finds out by itself.
    pub fn send_local(&self, kind: &'static str, data: impl Serialize) {
        if self.streams.receiver_count() > 0 {
            self.pass_on(Event::new(kind, &data));
        }
    }

    pub fn pass_on(&self, event: Event) {
        // It fails only when nobody listens.
        let _ = self.streams.send(event);
    }

    pub fn subscribe(&self) -> broadcast::Receiver<Event> {
        self.streams.subscribe()
    }
}

pub const OUTBOX: usize = 4096;

/// Notices on their way to the other replicas. Nothing that must arrive goes this way: when it is full, they are lost.
#[derive(Clone)]
pub struct Outbox {
    pub(crate) origin: i64,
    pub(crate) queue: mpsc::Sender<Notice>,
}

impl Outbox {
    pub fn send(&self, kind: &str, data: String) {
        let _ = self.queue.try_send(Notice { origin: self.origin, kind: kind.into(), data });
    }

    pub fn is_crowded(&self) -> bool {
        self.queue.capacity() < OUTBOX / 2
    }
}
