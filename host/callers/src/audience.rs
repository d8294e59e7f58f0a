//! What one client wants to hear of outside its calls.

use std::sync::Arc;

use mews_upstream::Subscription;
use mews_wire::{Message, Notification, Object, method};
use parking_lot::Mutex;
use tokio::sync::mpsc;

/// A client that falls this far behind misses notifications, and holds up nobody.
pub const BACKLOG: usize = 256;

/// What one client wants to hear of, and its stream while it has one.
#[derive(Default)]
pub struct Audience {
    pub watches: Mutex<Vec<Watch>>,
    pub tasks: Vec<(String, Subscription)>,
    pub stream: Mutex<Option<mpsc::Sender<Message>>>,
}

pub struct Watch {
    /// As the client spells it.
    pub uri: String,
    pub own_uri: String,
    pub server: Arc<str>,
    /// Of the server as it was when this was decided.
    pub serial: u64,
    pub _subscription: Subscription,
}

impl Audience {
    /// Replaces any stream that it had.
    pub fn open(&self) -> mpsc::Receiver<Message> {
        let (stream, messages) = mpsc::channel(BACKLOG);
        *self.stream.lock() = Some(stream);
        messages
    }

    pub fn unwatch(&self, uri: &str) {
        self.watches.lock().retain(|watch| watch.uri != uri);
    }

    pub fn close(&self) {
        self.watches.lock().clear();
        self.stream.lock().take();
    }

    pub fn announce_list_changes(&self) {
        let Some(stream) = self.stream() else { return };
        for method in [method::TOOLS_CHANGED, method::PROMPTS_CHANGED, method::RESOURCES_CHANGED] {
            let _ = stream.try_send(Message::Notification(Notification::new(method, Object::EMPTY)));
        }
    }

    pub fn stream(&self) -> Option<mpsc::Sender<Message>> {
        self.stream.lock().clone().filter(|stream| !stream.is_closed())
    }
}
