//! Waiting for a Mews that is down when the client starts, as it may be just after a login.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use reqwest::Url;
use tokio::time::Instant;

use crate::pipes;

/// Codex gives a server 10 seconds to start, and then shows its own error in place of ours.
const TIMEOUT: Duration = Duration::from_secs(8);

/// Starts the user's service if that is what serves the URL, and says what became of it.
pub type StartService = fn(&Url) -> Option<String>;

pub struct Startup {
    start_service: StartService,
    /// Once Mews has answered, it is down only because someone stopped it, perhaps for a restore.
    is_over: AtomicBool,
    /// One for all requests, since a client may try a second handshake.
    deadline: OnceLock<Instant>,
    service_advice: Arc<OnceLock<String>>,
}

impl Startup {
    pub fn new(start_service: StartService, is_over: bool) -> Self {
        Self { start_service, is_over: is_over.into(), deadline: OnceLock::new(), service_advice: Arc::default() }
    }

    pub fn end(&self) {
        self.is_over.store(true, Ordering::Relaxed);
    }

    /// Whether to try again. The first call starts the user's service, if that is what serves `url`.
    pub fn is_awaited(&self, url: &Url) -> bool {
        let begin = || {
            pipes::warn(&format!("Mews does not answer at {url}. Waiting up to {TIMEOUT:?} for it."));
            let (url, advice, start_service) = (url.clone(), self.service_advice.clone(), self.start_service);
            // The service manager may take longer than we can wait.
            tokio::task::spawn_blocking(move || start_service(&url).map(|outcome| advice.set(outcome)));
            Instant::now() + TIMEOUT
        };
        !self.is_over.load(Ordering::Relaxed) && Instant::now() < *self.deadline.get_or_init(begin)
    }

    /// What became of starting the service, while Mews has yet to answer.
    pub fn service_advice(&self) -> Option<String> {
        self.service_advice.get().filter(|_| !self.is_over.load(Ordering::Relaxed)).cloned()
    }
}
