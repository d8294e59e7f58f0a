//! Admits servers and starts them.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use futures_util::future::BoxFuture;
use mews_callers::unanswerable;
use mews_config::{Config, Isolation, Permission, ResolvedServer, ServerConfig, Variables};
use mews_contract::{Error, ErrorKind, Result};
use mews_oauth::{Credentials, SignIns};
use mews_plugins::{PluginSet, ServerFacts};
use mews_routing::{Declared, EntryStatus, Server, facts};
use mews_runtime::Clock;
use mews_secrets::{Secrets, Tokens};
use mews_store::{Digest, Discovery, Store};
use mews_upstream::{Challenge, Credential, Host, Listing, Owner, Remedy, Shared, Upstream};
use mews_wire::{Notification, Object, Reply};

use crate::health::Probes;
use crate::launch::{Admitted, admitted_folder, empty_project, judge_launch, leave_data_folder, resolve};
use crate::notify::Notifier;
use crate::plugins::Plugins;

const DISCOVERY: &str = "discovery";

/// The keys that only the gateway reads can change without a restart.
fn launch(resolved: &ResolvedServer) -> ResolvedServer {
    let mut launch = resolved.clone();
    (launch.permission, launch.prefix, launch.pin, launch.mask) = (Permission::Ask, true, true, false);
    launch.allow_reads = false;
    launch
}

pub struct Launcher {
    pub(crate) store: Store,
    pub(crate) clock: Clock,
    pub(crate) tokens: Arc<Tokens>,
    pub(crate) sign_ins: Arc<SignIns>,
    pub(crate) variables: Variables,
    pub(crate) data_folder: PathBuf,
    pub(crate) admin_token: String,
    pub(crate) notifier: Arc<Notifier>,
    pub(crate) plugins: Arc<Plugins>,
    pub(crate) probes: Arc<Probes>,
    pub(crate) upstreams: Arc<Shared>,
    pub(crate) launches: AtomicU64,
}

impl Launcher {
    /// Checks a server without starting it. A policy's refusal is a conflict, and any other fault is invalid.
    pub async fn admit(&self, declared: &Declared, config: &Config, plugins: &PluginSet) -> Result<Admitted> {
        let mut resolved = resolve(&declared.config, config, &self.variables)?;
        if let Some(workspaces) = leave_data_folder(&declared.config, &mut resolved, &self.data_folder) {
            std::fs::create_dir_all(workspaces).map_err(Error::invalid)?;
        }
        let catalog = self.plugins.loaded();
        let entry = declared.record.as_ref().and_then(|record| catalog.entry(record.catalog_id.as_ref()?));
        let facts = Arc::new(ServerFacts {
            catalog_memory_store: entry.is_some_and(|offer| offer.entry.memory_store),
            ..facts::server_facts(&declared.name, &resolved)
        });
        let mut admitted = judge_launch(resolved, facts, plugins).await?;
        // A program that runs in its caller's folder is started once, so that operators see its status and tools.
        let (name, resolved) = (&declared.name, &admitted.resolved);
        admitted.resolved.listed_in = if !declared.config.projects.is_empty() {
            admitted_folder(
                name,
                resolved,
                declared.config.project_folders(&self.variables).flatten().collect(),
                plugins,
            )
            .await?
        } else if resolved.uses_project() && resolved.isolation == Isolation::Session {
            admitted_folder(name, resolved, Vec::from_iter(empty_project(&self.data_folder)), plugins)
                .await
                .ok()
                .flatten()
        } else {
            None
        };
        Ok(admitted)
    }

    /// Starts the server, or carries on with the processes of `previous` if it is launched the same way.
    pub async fn launch(
        &self,
        declared: &Declared,
        admitted: Result<Admitted>,
        previous: Option<&Arc<Server>>,
    ) -> EntryStatus {
        let Admitted { resolved, facts } = match admitted {
            Err(error) if error.kind == ErrorKind::Conflict => return EntryStatus::Blocked(error),
            _ if !declared.config.enabled => return EntryStatus::Disabled,
            Err(error) => return EntryStatus::Invalid(error),
            Ok(admitted) => admitted,
        };
        let is_owned = declared.is_owned();
        let previous = previous.filter(|previous| previous.is_owned == is_owned);
        if let Some(previous) = previous.filter(|previous| previous.resolved == resolved && previous.facts == facts) {
            return EntryStatus::Running(previous.clone());
        }
        let name = declared.name.clone();
        let config = ServerConfig {
            permission: Permission::Ask,
            allow_reads: false,
            prefix: true,
            pin: true,
            mask: false,
            limits: None,
            projects: Vec::new(),
            clients: Vec::new(),
            alias: None,
            ..declared.config.clone()
        };
        let launched_by = serde_json::json!([config, resolved.shown_target(), resolved.secrets()]).to_string();
        let fingerprint = self.store.sealer().tag("launch", launched_by.as_bytes());

        let previous = previous.filter(|previous| launch(&previous.resolved) == launch(&resolved));
        let credentials =
            previous.map_or_else(|| self.sign_ins.credentials(&name, &resolved), |it| it.credentials.clone());
        let names = resolved.secret_names().iter().map(|secret| format!("{secret} of the server {name}"));
        let secrets = Secrets::named(resolved.secrets().iter().cloned().zip(names).chain(self.own_secrets()))
            .and(credentials.as_ref().map(|credentials| credentials.secrets.clone()))
            .and(Some(self.tokens.secrets.clone()));
        let secrets = Arc::new(secrets);
        let upstream = match previous {
            Some(previous) => previous.upstream.clone(),
            None => {
                let in_process = self.plugins.in_process(&name, &resolved);
                let stored = self.stored_listing(&name, &fingerprint).await;
                let host = Arc::new(ServerHost {
                    notifier: self.notifier.clone(),
                    probes: self.probes.clone(),
                    server: name.clone(),
                    secrets: secrets.clone(),
                    credentials: credentials.clone(),
                });
                Arc::new(Upstream::start(&*name, resolved.clone(), stored, self.upstreams.clone(), host, in_process))
            }
        };
        credentials.iter().for_each(|credentials| _ = credentials.upstream.set(Arc::downgrade(&upstream)));
        let saved_listing = upstream.listing().map_or(0, |listing| listing.id).into();
        EntryStatus::Running(Arc::new(Server {
            name,
            resolved,
            facts,
            secrets,
            fingerprint,
            upstream,
            credentials,
            is_owned,
            serial: self.launches.fetch_add(1, Ordering::Relaxed),
            saved_listing,
        }))
    }

    pub fn own_secrets(&self) -> impl Iterator<Item = (String, String)> + use<> {
        let own = [
            (self.admin_token.clone(), "the admin token".into()),
            (self.store.sealer().key_hex(), "the sealing key".into()),
        ];
        own.into_iter().chain(mews_upstream::inherited_secrets())
    }

    async fn stored_listing(&self, server: &str, fingerprint: &Digest) -> Option<Listing> {
        let stored =
            self.store.discovery(server).await.ok()?.filter(|stored| stored.fingerprint == hex::encode(fingerprint))?;
        Listing::from_bytes(&self.store.sealer().open(DISCOVERY, &stored.content)?)
    }

    /// Sealed, because a server may quote its key in a description.
    pub async fn save_listing(&self, server: &Server, listing: &Listing) -> Result<()> {
        if server.saved_listing.load(Ordering::Relaxed) != listing.id {
            let discovery = Discovery {
                server: server.name.to_string(),
                fingerprint: hex::encode(server.fingerprint),
                content: self.store.sealer().seal(DISCOVERY, &listing.to_bytes()),
                discovered_at: self.clock.now(),
            };
            self.store.put_discovery(&discovery).await?;
            server.saved_listing.store(listing.id, Ordering::Relaxed);
        }
        Ok(())
    }
}

struct ServerHost {
    notifier: Arc<Notifier>,
    probes: Arc<Probes>,
    server: Arc<str>,
    secrets: Arc<Secrets>,
    credentials: Option<Arc<Credentials>>,
}

impl Host for ServerHost {
    fn credential(&self, owner: &Owner) -> Option<Arc<dyn Credential>> {
        self.credentials.as_ref()?.credential(owner)
    }

    fn challenged<'a>(&'a self, owner: &'a Owner, challenge: Challenge<'a>) -> BoxFuture<'a, Option<Remedy>> {
        Box::pin(async move { self.credentials.as_ref()?.challenged(owner, challenge, || self.changed()).await })
    }

    fn is_connected(&self, owner: &Owner) -> bool {
        let (Some(agent), Some(window)) = (&owner.agent, &owner.session) else { return false };
        self.notifier.listeners.has_window(agent, window)
    }

    fn without_secrets(&self, text: &str) -> String {
        self.secrets.remove_from_text(text).into_owned()
    }

    fn changed(&self) {
        self.probes.server_changed(&self.server);
    }

    fn notification(&self, owner: &Owner, notification: Notification) {
        self.notifier.announce(&self.server, owner, &notification);
    }

    fn question<'a>(&'a self, owner: &'a Owner, method: &'a str, params: Object) -> BoxFuture<'a, Reply> {
        Box::pin(async move {
            self.notifier.ask_owner(&self.server, owner, method, params).await.unwrap_or_else(|| unanswerable(method))
        })
    }
}
