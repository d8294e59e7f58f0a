//! One live connection to a server: a process, an HTTP session or a server inside Mews.

pub mod call;
pub mod http;
mod inbox;
pub mod liveness;
pub mod stdio;
pub mod subscribed;

use std::ops::Deref;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use mews_wire::headers::SESSION_ID;
use mews_wire::protocol::LOG_LEVELS;
use mews_wire::{Era, Id, Object, Reply, Revision, method, quote};
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::calls::Calls;
use crate::error::reason;
use crate::link::call::Call;
use crate::link::http::Endpoint;
use crate::link::stdio::Pipe;
use crate::link::subscribed::Subscribed;
use crate::server::Server;
use crate::{Error, ErrorCode, InProcess, Outgoing, Owner};

/// Notifications and answers on their way to an HTTP server, and questions waiting for the host.
const MAX_ERRANDS: usize = 256;
const START_UP_PATIENCE: Duration = Duration::from_secs(10);
const ERRAND_TIMEOUT: Duration = Duration::from_secs(600);

pub(crate) enum Transport {
    Stdio(Pipe),
    Http(Box<Endpoint>),
    InProcess(Arc<dyn InProcess>),
}

/// What the handshake established.
pub(crate) struct Greeting {
    pub revision: Revision,
    pub capabilities: Object,
    pub instructions: Option<String>,
}

pub(crate) struct Link {
    pub server: Arc<Server>,
    pub owner: Arc<Owner>,
    pub transport: Transport,
    pub calls: Mutex<Calls>,
    pub greeting: OnceLock<Greeting>,
    /// Signalled when the lists may have changed.
    pub stale: Notify,
    pub closed: CancellationToken,
    pub subscribed: tokio::sync::Mutex<Subscribed>,
    /// As `closed`, without its lock.
    is_closed: AtomicBool,
    replies_by_stream: AtomicBool,
    /// The most verbose level that a legacy server was asked for, as an index of [`LOG_LEVELS`].
    log_level: AtomicUsize,
    errands: Arc<Semaphore>,
    /// Held while Mews finds out whether the server still knows the session.
    doubt: Arc<tokio::sync::Mutex<()>>,
}

/// Closes its link when dropped, so that no abandoned attempt leaves a process behind.
pub(crate) struct OpenLink(Arc<Link>);

impl OpenLink {
    pub fn new(server: &Arc<Server>, owner: &Arc<Owner>, transport: Transport) -> Self {
        Self(Arc::new(Link {
            server: server.clone(),
            owner: owner.clone(),
            transport,
            calls: Mutex::default(),
            greeting: OnceLock::new(),
            stale: Notify::new(),
            closed: CancellationToken::new(),
            subscribed: tokio::sync::Mutex::default(),
            is_closed: AtomicBool::new(false),
            replies_by_stream: AtomicBool::new(false),
            log_level: AtomicUsize::new(usize::MAX),
            errands: Arc::new(Semaphore::new(MAX_ERRANDS)),
            doubt: Arc::default(),
        }))
    }
}

impl Deref for OpenLink {
    type Target = Arc<Link>;

    fn deref(&self) -> &Arc<Link> {
        &self.0
    }
}

impl Drop for OpenLink {
    fn drop(&mut self) {
        self.close(Error::stopped());
    }
}

impl Link {
    pub fn is_http(&self) -> bool {
        matches!(self.transport, Transport::Http(_))
    }

    /// Whether this is HTTP+SSE, where one stream carries every reply.
    pub fn replies_by_stream(&self) -> bool {
        self.replies_by_stream.load(Ordering::Relaxed)
    }

    pub fn has_session(&self) -> bool {
        self.replies_by_stream() || self.is_http() && http::endpoint(self).has_header(SESSION_ID)
    }

    pub fn expect_replies_by_stream(&self) {
        self.replies_by_stream.store(true, Ordering::Relaxed);
    }

    pub fn is_established(&self) -> bool {
        self.greeting.get().is_some()
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.load(Ordering::Acquire)
    }

    pub fn revision(&self) -> Revision {
        self.greeting.get().map_or(Revision::LATEST_LEGACY, |greeting| greeting.revision)
    }

    /// Whether the capability at `path` is declared, and not as `false`.
    pub fn offers(&self, path: &[&str]) -> bool {
        let declared = self.greeting.get().and_then(|greeting| greeting.capabilities.json().at(path));
        declared.is_some_and(|value| !value.is_null() && value.as_bool() != Some(false))
    }

    /// The first reason given is the one that counts.
    pub fn close(self: &Arc<Self>, reason: Error) {
        let is_deliberate = reason.code == ErrorCode::Stopped;
        self.is_closed.store(true, Ordering::Release);
        let was_open = self.calls.lock().close(reason);
        if was_open {
            self.closed.cancel();
            if is_deliberate {
                http::end_session(self);
            }
        }
    }

    pub fn close_reason(&self) -> Error {
        self.calls.lock().closed.clone().unwrap_or_else(Error::stopped)
    }

    /// Starts a request of Mews's own.
    pub fn call(self: &Arc<Self>, era: Era, method: &str, params: &Object) -> Call {
        let request = Outgoing::own(method, params).encode(self.server.next_id(), era, self.is_http(), None, false);
        Call::new(self.clone(), request, None)
    }

    /// Makes a request of Mews's own, once the handshake is done.
    pub async fn request(self: &Arc<Self>, method: &str, params: &Object) -> Result<Object, Error> {
        let mut call = self.call(self.revision().era(), method, params);
        self.server.in_time(method, call.result(method)).await
    }

    /// A legacy server may ask for roots as soon as it is initialized. A round trip before the first call lets that
    /// question arrive while no call could be taken for its cause.
    pub async fn await_start_up(self: &Arc<Self>) {
        if self.revision().era() == Era::Legacy {
            let _ = timeout(START_UP_PATIENCE, self.round_trip(Duration::from_millis(500))).await;
        }
    }

    /// Learns from a server's error what to do otherwise from now on.
    fn note_refusal(self: &Arc<Self>, refusal: &Reply) {
        if reason(refusal).to_ascii_lowercase().contains("progresstoken") {
            self.server.refuses_progress.store(true, Ordering::Relaxed);
        }
        self.doubt_session(&Error::refused("", refusal.clone()));
    }

    /// Whether Mews would hear of a change to its tools. A legacy server without sessions has nobody to tell.
    pub fn announces_changes(&self) -> bool {
        let can_tell = self.revision().era() == Era::Modern || self.has_session();
        !self.is_http() || can_tell && self.offers(&["tools", "listChanged"])
    }

    /// Sends a notification or an answer without waiting for it to arrive.
    pub fn post(self: &Arc<Self>, message: String) {
        match &self.transport {
            Transport::Stdio(pipe) => drop(pipe.write(message.as_bytes(), false)),
            Transport::Http(_) => {
                let link = self.clone();
                self.run_errand(async move {
                    if let Err(error) = http::post(link.clone(), Vec::new(), message.into()).await {
                        tracing::debug!(
                            server = link.server.name,
                            code = error.code.as_str(),
                            "a message was not delivered"
                        );
                    }
                });
            }
            Transport::InProcess(_) => {}
        }
    }

    pub fn respond(self: &Arc<Self>, question: &Id, reply: &Reply) {
        self.post(reply.encode(Some(question), &[]));
    }

    /// Runs `errand` in the background, unless too many are under way.
    pub fn run_errand(&self, errand: impl Future<Output = ()> + Send + 'static) -> bool {
        let Ok(permit) = self.errands.clone().try_acquire_owned() else { return false };
        self.spawn(async move {
            let _ = timeout(ERRAND_TIMEOUT, errand).await;
            drop(permit);
        });
        true
    }

    /// Runs `task` until the link closes.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) -> tokio::task::JoinHandle<Option<()>> {
        self.server.runtime.spawn(self.closed.clone().run_until_cancelled_owned(task))
    }

    /// The level that a legacy server must be set to before it serves a caller who wants `level`.
    /// It only ever gets more verbose, since other callers may share the link.
    pub fn missing_log_level(&self, level: &str) -> Option<usize> {
        let wanted = LOG_LEVELS.iter().position(|known| *known == level)?;
        let is_missing = self.revision().era() == Era::Legacy && wanted < self.log_level.load(Ordering::Relaxed);
        is_missing.then_some(wanted)
    }

    pub async fn set_log_level(self: &Arc<Self>, level: usize) {
        if self.offers(&["logging"]) {
            let params = Object::of(&[("level", Some(&quote(LOG_LEVELS[level])))]);
            // The call matters more than its log messages, so it goes ahead whatever the answer.
            let _ = timeout(Duration::from_secs(2), self.request(method::SET_LOG_LEVEL, &params)).await;
        }
        self.log_level.fetch_min(level, Ordering::Relaxed);
    }
}
