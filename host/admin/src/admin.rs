//! Starts Mews: opens the config file and the store, and builds the parts that operators work with.

use std::path::PathBuf;
use std::sync::Arc;

use mews_config::Config;
use mews_contract::Result;
use mews_gateway::{Gateway, Setup};
use mews_plugins::{Embedded, Engine, Registry};
use mews_replicas::{Address, Replicas};
use mews_runtime::Clock;
use mews_store::{AuditLog, AuditOptions, DataFolder, KeySource, Store};
use mews_upstream::Reaper;

use crate::activity::Activity;
use crate::agents::Agents;
use crate::approvals::ApprovalQueue;
use crate::catalog::Catalog;
use crate::client_records::token_files;
use crate::config_file::{ConfigFollower, FollowedFile};
use crate::connections::Connections;
use crate::edits::Edits;
use crate::export::Exporter;
use crate::login::Login;
use crate::maintenance::Maintenance;
use crate::media::MediaSetup;
use crate::memory::Memory;
use crate::metrics::{Metrics, Monitoring};
use crate::plugins::PluginManager;
use crate::references::References;
use crate::servers::Servers;
use crate::sign_ins::SignInFlows;
use crate::start_error::StartError;
use crate::unmatched::Unmatched;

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

/// `given` is the value of `MEWS_SECRET_KEY`.
pub fn key_source(given: Option<String>, config: &Config) -> KeySource {
    match (given, config.secrets.key) {
        (Some(key), _) => KeySource::Value(key.into()),
        (None, mews_config::KeySource::Keyring) => KeySource::Keyring,
        (None, mews_config::KeySource::File) => KeySource::File,
    }
}

pub struct Admin {
    pub gateway: Arc<Gateway>,
    pub edits: Arc<Edits>,
    pub config_file: Arc<ConfigFollower>,
    pub plugin_manager: Arc<PluginManager>,
    pub references: Arc<References>,
    pub sign_in_flows: Arc<SignInFlows>,
    pub servers: Arc<Servers>,
    pub agents: Arc<Agents>,
    pub connections: Connections,
    pub activity: Activity,
    pub login: Arc<Login>,
    pub memory: Memory,
    pub catalog: Arc<Catalog>,
    pub media_setup: MediaSetup,
    pub exporter: Exporter,
    pub approval_queue: ApprovalQueue,
    pub unmatched: Unmatched,
    pub monitoring: Monitoring,
    pub maintenance: Maintenance,
}

impl Admin {
    /// Returns once calls can be served. It waits for no server.
    pub async fn start(options: Options) -> Result<Self, StartError> {
        let opened = options.config_file.clone().map(|file| FollowedFile::open(file, options.config_is_optional));
        let (followed, config) = opened.transpose()?.unzip();
        let config = Arc::new(config.unwrap_or_default());
        let folder = DataFolder::open(&options.data_folder)?;
        let key = key_source(options.secret_key, &config);
        let sqlite_key = options.database_url.is_none().then(|| key.clone());
        let store = Store::open(&folder, options.database_url.as_deref(), key).await?;
        if let Some(file) = &followed {
            file.refuse_if_lost(&store).await?;
        }
        config.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        let engine = Engine::new(Some(options.cache_folder.unwrap_or_else(|| folder.path().join("cache"))))
            .map_err(StartError::Engine)?;
        let registry = Registry::new(engine, folder.path().to_owned(), options.embedded.to_vec());
        registry.create_folders();

        let metrics = Arc::<Metrics>::default();
        let admin_token = options.admin_token.map_or_else(|| folder.admin_token(), Ok)?;
        let gateway = Gateway::start(Setup {
            replicas: Replicas::new(store.clone(), options.clock.clone(), options.address, &admin_token).await?,
            audit: AuditLog::start(store.clone(), AuditOptions::default()).counted_by(metrics.clone()),
            config_file: options.config_file,
            data_folder: folder.path().to_owned(),
            token_files: |store| Box::pin(token_files(store)),
            reaper: options.reaper,
            clock: options.clock,
            config,
            store,
            registry,
            admin_token,
        })
        .await?;
        let Gateway { store, clock, snapshot, plugins, .. } = &*gateway;
        let edits = Arc::new(Edits {
            store: store.clone(),
            clock: clock.clone(),
            events: gateway.events.clone(),
            replicas: gateway.replicas.clone(),
            reconciler: gateway.reconciler.clone(),
            editing: Default::default(),
        });
        let plugin_manager = Arc::new(PluginManager {
            store: store.clone(),
            clock: clock.clone(),
            snapshot: snapshot.clone(),
            audit: gateway.audit.clone(),
            plugins: plugins.clone(),
            reconciler: gateway.reconciler.clone(),
            edits: edits.clone(),
        });
        let references = Arc::new(References {
            store: store.clone(),
            snapshot: snapshot.clone(),
            plugins: plugins.clone(),
            edits: edits.clone(),
            plugin_manager: plugin_manager.clone(),
        });
        let sign_in_flows = Arc::new(SignInFlows {
            store: store.clone(),
            clock: clock.clone(),
            snapshot: snapshot.clone(),
            sign_ins: gateway.sign_ins.clone(),
            probes: gateway.probes.clone(),
            reconciler: gateway.reconciler.clone(),
            edits: edits.clone(),
        });
        let config_file = Arc::new(ConfigFollower {
            store: store.clone(),
            clock: clock.clone(),
            plugins: plugins.clone(),
            reconciler: gateway.reconciler.clone(),
            edits: edits.clone(),
            sign_in_flows: sign_in_flows.clone(),
            error: Default::default(),
            version: Default::default(),
        });
        let servers = Arc::new(Servers {
            store: store.clone(),
            clock: clock.clone(),
            snapshot: snapshot.clone(),
            approvals: gateway.approvals.clone(),
            plugins: plugins.clone(),
            probes: gateway.probes.clone(),
            launcher: gateway.launcher.clone(),
            reconciler: gateway.reconciler.clone(),
            edits: edits.clone(),
            references: references.clone(),
            sign_in_flows: sign_in_flows.clone(),
        });
        let catalog = Arc::new(Catalog {
            store: store.clone(),
            snapshot: snapshot.clone(),
            variables: gateway.variables.clone(),
            data_folder: gateway.data_folder.clone(),
            plugins: plugins.clone(),
            servers: servers.clone(),
            catalog_documents: Default::default(),
        });
        if let Some(file) = followed {
            gateway.tasks.until_closing(file.follow(config_file.clone()));
        }
        Ok(Self {
            agents: Arc::new(Agents {
                store: store.clone(),
                clock: clock.clone(),
                snapshot: snapshot.clone(),
                tokens: gateway.tokens.clone(),
                views: gateway.views.clone(),
                turns: gateway.turns.clone(),
                auth: gateway.auth.clone(),
                reconciler: gateway.reconciler.clone(),
                edits: edits.clone(),
                references: references.clone(),
                sign_in_flows: sign_in_flows.clone(),
            }),
            connections: Connections {
                store: store.clone(),
                snapshot: snapshot.clone(),
                probes: gateway.probes.clone(),
                servers: servers.clone(),
            },
            activity: Activity {
                store: store.clone(),
                clock: clock.clone(),
                tasks: gateway.tasks.clone(),
                events: gateway.events.clone(),
                replicas: gateway.replicas.clone(),
                audit: gateway.audit.clone(),
            },
            login: Arc::new(Login { store: store.clone(), clock: clock.clone(), edits: edits.clone() }),
            memory: Memory { store: store.clone(), clock: clock.clone(), edits: edits.clone() },
            media_setup: MediaSetup {
                store: store.clone(),
                clock: clock.clone(),
                media: gateway.media.clone(),
                plugins: plugins.clone(),
                edits: edits.clone(),
                servers: servers.clone(),
                catalog: catalog.clone(),
            },
            exporter: Exporter {
                snapshot: snapshot.clone(),
                sign_ins: gateway.sign_ins.clone(),
                plugins: plugins.clone(),
                edits: edits.clone(),
                config_file: config_file.clone(),
                plugin_manager: plugin_manager.clone(),
            },
            approval_queue: ApprovalQueue {
                store: store.clone(),
                clock: clock.clone(),
                snapshot: snapshot.clone(),
                approvals: gateway.approvals.clone(),
                reconciler: gateway.reconciler.clone(),
                edits: edits.clone(),
            },
            unmatched: Unmatched { snapshot: snapshot.clone(), known: Default::default() },
            monitoring: Monitoring {
                store: store.clone(),
                snapshot: snapshot.clone(),
                audit: gateway.audit.clone(),
                metrics,
                readiness: gateway.readiness.clone(),
                config_file: config_file.clone(),
                plugin_manager: plugin_manager.clone(),
            },
            maintenance: Maintenance {
                store: store.clone(),
                data_folder: gateway.data_folder.clone(),
                sqlite_key,
                restart: Default::default(),
            },
            gateway,
            edits,
            config_file,
            plugin_manager,
            references,
            sign_in_flows,
            servers,
            catalog,
        })
    }
}
