//! Waiting for a Mews that is down when the client starts, as it may be just after a login.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use reqwest::Url;
use tokio::time::Instant;

use super::pipes;
use crate::clients::start_service_at;

/// Codex gives a server 10 seconds to start, and then shows its own error in place of ours.
const TIMEOUT: Duration = Duration::from_secs(8);

#[derive(Default)]
pub struct Startup {
    /// Once Mews has answered, it is down only because someone stopped it, perhaps for a restore.
    is_over: AtomicBool,
    /// One for all requests, since a client may try a second handshake.
    deadline: OnceLock<Instant>,
    service_advice: Arc<OnceLock<String>>,
}

impl Startup {
    pub fn over() -> Self {
        Self { is_over: AtomicBool::new(true), ..Self::default() }
    }

    pub fn end(&self) {
        self.is_over.store(true, Ordering::Relaxed);
    }

    /// Whether to try again. The first call starts the user's service, if that is what serves `url`.
    pub fn is_awaited(&self, url: &Url) -> bool {
        let begin = || {
            pipes::warn(&format!("Mews does not answer at {url}. Waiting up to {TIMEOUT:?} for it."));
            let (url, advice) = (url.clone(), self.service_advice.clone());
            // The service manager may take longer than we can wait.
            tokio::task::spawn_blocking(move || start_service_at(&url).map(|outcome| advice.set(outcome)));
            Instant::now() + TIMEOUT
        };
        !self.is_over.load(Ordering::Relaxed) && Instant::now() < *self.deadline.get_or_init(begin)
    }

    /// What became of starting the service, while Mews has yet to answer.
    pub fn service_advice(&self) -> Option<String> {
        self.service_advice.get().filter(|_| !self.is_over.load(Ordering::Relaxed)).cloned()
    }
}
