//! What all servers share, and what all instances of one server share.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use mews_config::{Limits, Reach, ResolvedServer};
use mews_wire::Era;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::twins::DivergentTwins;
use crate::{Error, ErrorCode, Host, InProcess, Reaper};

const STDERR_SHOWN: usize = 4 << 10;
/// More than is shown, so that a secret cut in two by the start of the buffer is not.
const STDERR_KEPT: usize = 4 * STDERR_SHOWN;

pub struct Shared {
    /// How long a handshake or a discovery may take. `npx` may first have to download the server.
    pub start_timeout: Duration,
    /// How long a process may ignore `server/discover` before it is also sent `initialize`.
    pub probe_timeout: Duration,
    limits: Mutex<Limits>,
    pub reaper: Arc<Reaper>,
}

impl Shared {
    /// Cheap: the reaper starts with the first process, and TLS roots load with the first HTTPS server.
    pub fn new(limits: Limits, reaper: Reaper) -> Self {
        Self {
            start_timeout: Duration::from_secs(120),
            probe_timeout: Duration::from_secs(2),
            limits: Mutex::new(limits),
            reaper: Arc::new(reaper),
        }
    }

    /// Applies to servers that start from now on.
    pub fn set_limits(&self, limits: Limits) {
        *self.limits.lock() = limits;
    }
}

pub(crate) struct Server {
    pub name: String,
    pub config: ResolvedServer,
    pub shared: Arc<Shared>,
    pub host: Arc<dyn Host>,
    pub in_process: Option<Arc<dyn InProcess>>,
    pub limits: Limits,
    /// The era that worked last, which spares the next link a probe.
    pub era: Mutex<Option<Era>>,
    /// It has failed a call for its progress token, so it is sent none.
    pub refuses_progress: AtomicBool,
    pub divergent_twins: DivergentTwins,
    pub runtime: Handle,
    /// What must finish before the server counts as stopped.
    pub tasks: TaskTracker,
    pub stopping: CancellationToken,
    next_id: AtomicU64,
    stderr: Mutex<VecDeque<u8>>,
}

impl Server {
    pub fn new(
        name: String,
        config: ResolvedServer,
        shared: Arc<Shared>,
        host: Arc<dyn Host>,
        in_process: Option<Arc<dyn InProcess>>,
    ) -> Self {
        let limits = *shared.limits.lock();
        Self {
            name,
            config,
            shared,
            host,
            in_process,
            limits,
            era: Mutex::new(None),
            refuses_progress: AtomicBool::new(false),
            divergent_twins: DivergentTwins::default(),
            runtime: Handle::current(),
            tasks: TaskTracker::new(),
            stopping: CancellationToken::new(),
            next_id: AtomicU64::new(1),
            stderr: Mutex::default(),
        }
    }

    pub fn is_process(&self) -> bool {
        self.in_process.is_none() && matches!(self.config.reach, Reach::Stdio(_))
    }

    /// Unique across links, so that a request which never ran can move to the next one as it is.
    pub fn next_id(&self) -> u64 {
        self.next_id.fetch_add(1, Ordering::Relaxed)
    }

    /// Bounds the wait for something that Mews asked for on its own account.
    pub async fn in_time<T>(&self, what: &str, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let limit = self.config.start_timeout.unwrap_or(self.shared.start_timeout);
        let late = |_| Error::new(ErrorCode::Timeout, format!("the server did not finish {what} within {limit:?}"));
        tokio::time::timeout(limit, work).await.map_err(late)?
    }

    pub fn note_stderr(&self, output: &[u8]) {
        let mut tail = self.stderr.lock();
        tail.extend(&output[output.len().saturating_sub(STDERR_KEPT)..]);
        let excess = tail.len().saturating_sub(STDERR_KEPT);
        tail.drain(..excess);
    }

    pub fn stderr(&self) -> String {
        let kept = String::from_utf8_lossy(self.stderr.lock().make_contiguous()).into_owned();
        let text = self.host.without_secrets(&kept);
        text[text.ceil_char_boundary(text.len().saturating_sub(STDERR_SHOWN))..].to_owned()
    }

    /// For an error that may quote the server, before it is logged or shown.
    pub fn presentable(&self, error: Error) -> Error {
        Error { message: self.host.without_secrets(&error.message), ..error }
    }
}
