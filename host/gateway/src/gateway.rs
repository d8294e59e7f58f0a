//! Builds the parts, hands each what it needs, and stops them.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use mews_callers::{Listeners, Sessions, Traces};
use mews_config::{Config, Variables};
use mews_contract::Result;
use mews_decision::{Approvals, Auditor, Consents, Decider, Roots};
use mews_oauth::SignIns;
use mews_plugins::Registry;
use mews_replicas::{Events, Joining, Replicas};
use mews_routing::{Current, Links, Snapshot};
use mews_runtime::{Clock, Tasks};
use mews_secrets::Tokens;
use mews_store::{AuditLog, Store};
use mews_upstream::{Reaper, Shared};

use crate::auth::Authenticator;
use crate::built_in::BuiltIns;
use crate::call::Calls;
use crate::health::Probes;
use crate::launcher::Launcher;
use crate::mcp::Mcp;
use crate::mcp::parked::Parked;
use crate::media::Media;
use crate::notify::Notifier;
use crate::outlet::Outlets;
use crate::plugins::{Loader, Plugins, TokenFiles};
use crate::readiness::Readiness;
use crate::reconcile::{Inputs, Reconciler};
use crate::task_ids::TaskIds;
use crate::turns::Turns;
use crate::views::Views;

/// How long calls whose clients have left may take to finish when Mews stops.
const GRACE: Duration = Duration::from_secs(5);

pub struct Setup {
    pub config: Arc<Config>,
    pub config_file: Option<PathBuf>,
    pub data_folder: PathBuf,
    pub store: Store,
    pub audit: AuditLog,
    pub registry: Registry,
    pub admin_token: String,
    pub replicas: (Replicas, Option<Joining>),
    pub token_files: TokenFiles,
    pub reaper: Reaper,
    pub clock: Clock,
}

/// Mews stopped before the rows of this many calls were written.
#[derive(Debug, thiserror::Error)]
#[error("the audit log could not be written out, and the rows of {0} calls are lost")]
pub struct LostRows(usize);

/// The parts that the API and operators reach. Those that only other parts use are not here.
pub struct Gateway {
    pub(crate) links: Arc<Links>,
    pub store: Store,
    pub clock: Clock,
    pub tasks: Tasks,
    pub snapshot: Arc<Current>,
    pub events: Events,
    pub replicas: Arc<Replicas>,
    pub audit: AuditLog,
    pub tokens: Arc<Tokens>,
    pub sign_ins: Arc<SignIns>,
    pub variables: Variables,
    pub data_folder: PathBuf,
    pub approvals: Arc<Approvals>,
    pub auditor: Arc<Auditor>,
    pub views: Arc<Views>,
    pub media: Arc<Media>,
    pub mcp: Arc<Mcp>,
    pub turns: Arc<Turns>,
    pub auth: Arc<Authenticator>,
    pub plugins: Arc<Plugins>,
    pub probes: Arc<Probes>,
    pub launcher: Arc<Launcher>,
    pub reconciler: Arc<Reconciler>,
    pub readiness: Arc<Readiness>,
}

impl Gateway {
    /// Returns once calls can be served. It waits for no server.
    pub async fn start(setup: Setup) -> Result<Arc<Self>> {
        let Setup { config, config_file, data_folder, store, audit, admin_token, clock, .. } = setup;
        let (replicas, joining) = (Arc::new(setup.replicas.0), setup.replicas.1);
        let (sealer, replica) = (store.sealer().clone(), replicas.replica_id());
        let (tasks, events) = (Tasks::default(), Events::new(replicas.outbox()));
        let (snapshot, links) = (Arc::new(Current::new(Snapshot::empty())), Arc::new(Links::new(replicas.outbox())));
        let (tokens, listeners) = (Arc::<Tokens>::default(), Arc::<Listeners>::default());
        let variables = Variables::from_env(config_file.as_deref()).with_checkouts(data_folder.join("mcp-servers"));
        let upstreams = Arc::new(Shared::new(config.limits, setup.reaper));
        let sign_ins = Arc::new(SignIns::new(store.clone(), clock.clone(), tasks.clone()));
        let approvals = Arc::new(Approvals {
            store: store.clone(),
            clock: clock.clone(),
            tasks: tasks.clone(),
            snapshot: snapshot.clone(),
            events: events.clone(),
            decided: Default::default(),
        });
        let auditor = Arc::new(Auditor {
            clock: clock.clone(),
            snapshot: snapshot.clone(),
            replicas: replicas.clone(),
            audit: audit.clone(),
            traces: Traces::from_env(),
        });
        let roots = Arc::new(Roots { clock: clock.clone(), snapshot: snapshot.clone() });
        let consents = Consents {
            store: store.clone(),
            clock: clock.clone(),
            tasks: tasks.clone(),
            snapshot: snapshot.clone(),
            replicas: replicas.clone(),
            approvals: approvals.clone(),
        };
        let decider = Decider { store: store.clone(), roots: roots.clone(), consents };
        let task_ids = Arc::new(TaskIds { sealer: sealer.clone(), replica });
        let outlets = Arc::new(Outlets {
            snapshot: snapshot.clone(),
            links: links.clone(),
            roots: roots.clone(),
            task_ids: task_ids.clone(),
        });
        let views = Arc::new(Views {
            store: store.clone(),
            clock: clock.clone(),
            snapshot: snapshot.clone(),
            data_folder: data_folder.clone(),
            roots: roots.clone(),
        });
        let media = Arc::new(Media {
            store: store.clone(),
            clock: clock.clone(),
            tasks: tasks.clone(),
            snapshot: snapshot.clone(),
            events: events.clone(),
        });
        let built_ins = BuiltIns {
            store: store.clone(),
            tasks: tasks.clone(),
            reaper: upstreams.reaper.clone(),
            views: views.clone(),
            media: media.clone(),
        };
        let calls = Calls {
            clock: clock.clone(),
            tasks: tasks.clone(),
            snapshot: snapshot.clone(),
            links: links.clone(),
            auditor: auditor.clone(),
            roots: roots.clone(),
            decider,
            task_ids: task_ids.clone(),
            outlets: outlets.clone(),
            views: views.clone(),
            built_ins,
        };
        let notifier = Arc::new(Notifier {
            clock: clock.clone(),
            tasks: tasks.clone(),
            snapshot: snapshot.clone(),
            replicas: replicas.clone(),
            listeners: listeners.clone(),
            task_ids: task_ids.clone(),
            outlets: outlets.clone(),
        });
        let mcp = Arc::new(Mcp {
            clock: clock.clone(),
            tasks: tasks.clone(),
            snapshot: snapshot.clone(),
            replica,
            listeners: listeners.clone(),
            auditor: auditor.clone(),
            roots: roots.clone(),
            views: views.clone(),
            calls,
            sessions: Sessions::new(sealer.clone(), replica),
            parked: Parked::new(sealer, replica),
        });
        let turns = Arc::new(Turns {
            store: store.clone(),
            clock: clock.clone(),
            snapshot: snapshot.clone(),
            events: events.clone(),
            replica,
            approvals: approvals.clone(),
            views: views.clone(),
            table: Default::default(),
        });
        let auth = Arc::new(Authenticator {
            snapshot: snapshot.clone(),
            tokens: tokens.clone(),
            admin_token: admin_token.clone(),
            turns: turns.clone(),
        });
        let plugins = Arc::new(Plugins {
            store: store.clone(),
            clock: clock.clone(),
            tasks: tasks.clone(),
            snapshot: snapshot.clone(),
            events: events.clone(),
            replicas: replicas.clone(),
            data_folder: data_folder.clone(),
            registry: setup.registry,
            loader: Loader::new(config.clone()).into(),
            stale: Default::default(),
            running: Default::default(),
            loaded: Default::default(),
            config_file,
            token_files: setup.token_files,
        });
        let probes = Arc::new(Probes {
            store: store.clone(),
            clock: clock.clone(),
            snapshot: snapshot.clone(),
            events: events.clone(),
            changed: Default::default(),
        });
        let launcher = Arc::new(Launcher {
            store: store.clone(),
            clock: clock.clone(),
            tokens: tokens.clone(),
            sign_ins: sign_ins.clone(),
            variables: variables.clone(),
            data_folder: data_folder.clone(),
            admin_token: admin_token.clone(),
            notifier: notifier.clone(),
            plugins: plugins.clone(),
            probes: probes.clone(),
            upstreams,
            launches: Default::default(),
        });
        let reconciler = Arc::new(Reconciler {
            store: store.clone(),
            tasks: tasks.clone(),
            snapshot: snapshot.clone(),
            replicas: replicas.clone(),
            tokens: tokens.clone(),
            sign_ins: sign_ins.clone(),
            variables: variables.clone(),
            approvals: approvals.clone(),
            views: views.clone(),
            plugins: plugins.clone(),
            launcher: launcher.clone(),
            inputs: Inputs::new(config).into(),
        });
        let readiness = Arc::new(Readiness {
            snapshot: snapshot.clone(),
            replicas: replicas.clone(),
            audit: audit.clone(),
            draining: Default::default(),
        });
        let gateway = Arc::new(Self {
            links,
            store,
            clock,
            tasks,
            snapshot,
            events,
            replicas,
            audit,
            tokens,
            sign_ins,
            variables,
            data_folder,
            approvals,
            auditor,
            views,
            media,
            mcp,
            turns,
            auth,
            plugins,
            probes,
            launcher,
            reconciler,
            readiness,
        });
        gateway.plugins.reload().await?;
        gateway.replicas.join_replicas().await?;
        gateway.reconciler.reconcile().await?;
        gateway.start_upkeep();
        if let Some(joining) = joining {
            gateway.replicas.follow_replicas(joining, gateway.clone());
            // Failing that, it is not ready until the database answers.
            let _ = gateway.replicas.await_confirmation().await;
        }
        Ok(gateway)
    }

    /// Stops the servers and writes out the audit log.
    pub async fn close(&self) -> Result<(), LostRows> {
        self.tasks.closing.cancel();
        self.mcp.parked.expire(true);
        self.tasks.tracker.close();
        let finished = || tokio::time::timeout(GRACE, self.tasks.tracker.wait());
        let _ = finished().await;
        self.tasks.cut_off.cancel();
        join_all(self.snapshot.load_full().upstreams().map(|upstream| upstream.stop())).await;
        // The calls that were still running have failed now, and leave their rows.
        let _ = finished().await;
        self.mcp.parked.expire(true);
        let lost = self.audit.drain().await.err().map(|_| self.audit.load());
        self.replicas.leave_replicas().await;
        self.store.close().await;
        if let Some(traces) = &self.auditor.traces {
            traces.close().await;
        }
        lost.map(|left| left.unwritten + left.in_flight).filter(|rows| *rows > 0).map(LostRows).map_or(Ok(()), Err)
    }
}
