//! Servers, agents, turns and approvals, and the one call path between them.
//!
//! - A request reaches a server only through `call::decision`, and a server's words reach a client only through
//!   `call::outlet`.
//! - A call reads one immutable snapshot. It waits for the database only for an approval or a run's ledger.
//! - Nothing here knows how a request arrived.

mod approvals;
mod built_in;
mod call;
mod clock;
mod config_file;
mod content;
mod edit;
mod error;
mod events;
mod hosts;
mod identity;
mod judge;
pub mod manage;
mod masking;
pub mod mcp;
mod media;
mod metrics;
mod monitor;
mod names;
mod offer;
mod outbound;
mod plugins;
mod readiness;
mod reconcile;
mod replicas;
mod resources;
mod route;
mod secrets;
mod server;
mod sign_in;
mod snapshot;
mod text;
mod tokens;
mod traces;
mod turns;
mod unmatched;
mod upkeep;
mod view;
mod visibility;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use futures_util::future::join_all;
use mews_config::{Config, LoadError, Variables};
use mews_plugins::{Engine, Registry};
use mews_store::{AuditLog, AuditOptions, DataFolder, KeySource, Store};
use mews_upstream::{Reaper, Shared};
use tokio::sync::{Mutex, Notify, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use approvals::{ApprovalInfo, GrantInfo, Scope};
pub use call::Outcome;
pub use clock::Clock;
pub use config_file::check::{CheckOptions, Findings, check_config};
pub use error::{Error, ErrorKind, LANGUAGES, Result};
pub use events::Event;
pub use hosts::{Host, OwnTools};
pub use identity::{Identity, Operator};
pub use masking::MaskedText;
pub use metrics::ConnectionCounts;
pub use mews_plugins::{Embedded, World};
pub use mews_store::{ApprovalFilter, ApprovalStatus, CallFilter, TurnOutcome};
pub use names::id as tool_id;
pub use readiness::Unready;
pub use replicas::{Address, Peer, ReplicaInfo};
pub use text::visible;
pub use turns::{OpenedTurn, RunInfo, TurnInput};

use crate::config_file::FollowedFile;
use crate::reconcile::Inputs;
use crate::replicas::{ALONE, Replicas};
use crate::snapshot::Snapshot;

/// The `mews/code` in the data of the error for a tool that does not exist.
pub const UNKNOWN_TOOL: &str = "unknown_tool";

/// How long calls whose clients have left may take to finish when Mews stops.
const GRACE: Duration = Duration::from_secs(5);

pub struct Options {
    pub config_file: Option<PathBuf>,
    /// The file was not asked for by name, and need not exist.
    pub config_is_optional: bool,
    pub data_folder: PathBuf,
    /// For compiled components. Default: `cache` in the data folder.
    pub cache_folder: Option<PathBuf>,
    pub database_url: Option<String>,
    pub secret_key: Option<String>,
    pub admin_token: Option<String>,
    /// Where other replicas reach this one. Unused on SQLite.
    pub address: Address,
    pub embedded: &'static [Embedded],
    pub reaper: Reaper,
    pub clock: Clock,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Config(#[from] LoadError),
    #[error(transparent)]
    Store(#[from] mews_store::Error),
    #[error("cannot run WebAssembly on this machine: {0}")]
    Engine(std::io::Error),
    #[error("MEWS_REPLICA_URL must be an http or https URL with no path, such as http://10.0.0.7:7411")]
    ReplicaUrl,
    #[error(transparent)]
    Gateway(#[from] Error),
}

/// Mews stopped before the rows of this many calls were written.
#[derive(Debug, thiserror::Error)]
#[error("the audit log could not be written out, and the rows of {0} calls are lost")]
pub struct LostRows(usize);

pub struct Gateway {
    snapshot: ArcSwap<Snapshot>,
    inputs: Mutex<Inputs>,
    /// Taken by `begin_edit`.
    editing: Mutex<()>,
    /// Asks for a new snapshot.
    stale: Notify,
    /// What some caller sees may have changed.
    views_changed: watch::Sender<()>,
    approval_decided: watch::Sender<()>,
    events: events::Events,
    config_error: parking_lot::Mutex<Option<String>>,
    /// The config file in use, as it is written.
    config_version: parking_lot::Mutex<config_file::Version>,
    unmatched: unmatched::Unmatched,

    store: Store,
    audit: AuditLog,
    metrics: Arc<metrics::Metrics>,
    traces: Option<traces::Traces>,
    draining: std::sync::atomic::AtomicBool,
    /// Where the sealing key came from; `None` on PostgreSQL.
    sqlite_key: Option<KeySource>,
    restart: Notify,
    plugins: plugins::Plugins,
    upstreams: Arc<Shared>,
    variables: Variables,
    admin_token: String,
    tokens: tokens::Tokens,
    data_folder: PathBuf,
    config_file: Option<PathBuf>,
    clock: Clock,

    /// As stored, and as of the latest snapshot.
    sign_ins: ArcSwap<Vec<mews_store::SignIn>>,
    turns: turns::Turns,
    sessions: mcp::session::Sessions,
    parked: mcp::parked::Parked,
    listeners: mcp::listen::Listeners,
    links: resources::Links,
    catalog_documents: manage::catalog::Documents,
    /// `None` on SQLite.
    replicas: Option<Replicas>,
    probes: manage::connections::Probes,

    tasks: TaskTracker,
    closing: CancellationToken,
    /// Ends the built-in tools' calls, when the servers are stopped.
    cut_off: CancellationToken,
}

/// `given` is the value of `MEWS_SECRET_KEY`.
pub fn key_source(given: Option<String>, config: &Config) -> KeySource {
    match (given, config.secrets.key) {
        (Some(key), _) => KeySource::Value(key.into()),
        (None, mews_config::KeySource::Keyring) => KeySource::Keyring,
        (None, mews_config::KeySource::File) => KeySource::File,
    }
}

/// Runs long work away from the threads that serve calls.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|ended| std::panic::resume_unwind(ended.into_panic()))
}

impl Gateway {
    /// Returns once calls can be served. It waits for no server.
    pub async fn start(options: Options) -> Result<Arc<Self>, StartError> {
        let opened = options.config_file.clone().map(|file| FollowedFile::open(file, options.config_is_optional));
        let (config_file, config) = opened.transpose()?.unzip();
        let config = Arc::new(config.unwrap_or_default());
        let folder = DataFolder::open(&options.data_folder)?;
        let key = key_source(options.secret_key, &config);
        let sqlite_key = options.database_url.is_none().then(|| key.clone());
        let store = Store::open(&folder, options.database_url.as_deref(), key).await?;
        if let Some(file) = &config_file {
            file.refuse_if_lost(&store).await?;
        }
        config.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        let engine = Engine::new(Some(options.cache_folder.unwrap_or_else(|| folder.path().join("cache"))))
            .map_err(StartError::Engine)?;
        let registry = Registry::new(engine, folder.path().to_owned(), options.embedded.to_vec());
        registry.create_folders();

        let metrics = Arc::<metrics::Metrics>::default();
        let admin_token = options.admin_token.map_or_else(|| folder.admin_token(), Ok)?;
        let (replicas, joining) =
            Replicas::of(&store, options.address, &admin_token, options.clock.now()).await?.unzip();
        let replica = replicas.as_ref().map_or(ALONE, Replicas::id);
        let outbox = replicas.as_ref().map(|replicas| replicas.outbox.clone());

        let gateway = Arc::new(Self {
            snapshot: ArcSwap::from_pointee(Snapshot::empty()),
            upstreams: Arc::new(Shared::new(config.limits, options.reaper)),
            plugins: plugins::Plugins::new(registry, config.clone()),
            inputs: Mutex::new(Inputs::new(config)),
            editing: Mutex::default(),
            stale: Notify::new(),
            views_changed: watch::Sender::default(),
            approval_decided: watch::Sender::default(),
            events: events::Events::new(outbox.clone()),
            config_error: parking_lot::Mutex::default(),
            config_version: parking_lot::Mutex::default(),
            unmatched: unmatched::Unmatched::default(),
            audit: AuditLog::start(store.clone(), AuditOptions::default()).counted_by(metrics.clone()),
            metrics,
            traces: traces::Traces::from_env(),
            draining: false.into(),
            sqlite_key,
            restart: Notify::new(),
            variables: Variables::from_env(options.config_file.as_deref())
                .with_checkouts(folder.path().join("mcp-servers")),
            admin_token,
            tokens: tokens::Tokens::default(),
            data_folder: folder.path().to_owned(),
            config_file: options.config_file,
            clock: options.clock,
            sign_ins: ArcSwap::default(),
            turns: turns::Turns::default(),
            sessions: mcp::session::Sessions::new(store.sealer().clone(), replica),
            parked: mcp::parked::Parked::new(store.sealer().clone(), replica),
            listeners: mcp::listen::Listeners::default(),
            catalog_documents: manage::catalog::Documents::default(),
            links: resources::Links::new(outbox),
            replicas,
            probes: manage::connections::Probes::default(),
            tasks: TaskTracker::new(),
            closing: CancellationToken::new(),
            cut_off: CancellationToken::new(),
            store,
        });
        gateway.load_plugins(&mut *gateway.plugins.loader.lock().await).await?;
        gateway.join_replicas().await?;
        gateway.reconcile().await?;
        if let Err(error) = gateway.finish_disconnects().await {
            tracing::warn!("the agent of a disconnected client has no token, but could not be removed: {error}");
        }
        gateway.start_upkeep(config_file);
        if let Some(joining) = joining {
            gateway.follow_replicas(joining);
            // Failing that, it is not ready until the database answers.
            let _ = gateway.await_confirmation().await;
        }
        Ok(gateway)
    }

    pub fn config(&self) -> Arc<Config> {
        self.snapshot.load().config.clone()
    }

    /// Why the config file, as it stands, is not the one in use.
    pub fn config_error(&self) -> Option<String> {
        self.config_error.lock().clone()
    }

    pub fn data_folder(&self) -> &std::path::Path {
        &self.data_folder
    }

    /// Ends streams and holds, so that the connections can drain. Calls in flight go on.
    pub fn begin_closing(&self) {
        self.closing.cancel();
    }

    /// Stops the servers and writes out the audit log.
    pub async fn close(&self) -> Result<(), LostRows> {
        self.begin_closing();
        self.parked.expire(true);
        self.tasks.close();
        let finished = || tokio::time::timeout(GRACE, self.tasks.wait());
        let _ = finished().await;
        self.cut_off.cancel();
        join_all(self.snapshot.load_full().upstreams().map(|upstream| upstream.stop())).await;
        // The calls that were still running have failed now, and leave their rows.
        let _ = finished().await;
        self.parked.expire(true);
        let lost = self.audit.drain().await.err().map(|_| self.audit.load());
        self.leave_replicas().await;
        self.store.close().await;
        if let Some(traces) = &self.traces {
            traces.close().await;
        }
        lost.map(|left| left.unwritten + left.in_flight).filter(|rows| *rows > 0).map(LostRows).map_or(Ok(()), Err)
    }

    fn spawn<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) {
        // Nothing is left to run it on when this is reached while the runtime is being dropped.
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            self.tasks.spawn_on(work, &runtime);
        }
    }
}
