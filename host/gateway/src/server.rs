//! A server as it is declared, and as it runs.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::future::BoxFuture;
use http::HeaderName;
use mews_config::{Config, Isolation, Permission, Reach, ResolveError, ResolvedServer, ServerConfig, Variables};
use mews_plugins::{PluginSet, Refusal, ServerFacts};
use mews_store::{Digest, Discovery, ServerRecord};
use mews_upstream::{Challenge, Credential, Host, Listing, Owner, State, Upstream};
use mews_wire::{Notification, Object, Reply};

use crate::secrets::Secrets;
use crate::sign_in::credentials::Credentials;
use crate::{Error, ErrorKind, Gateway, Result, judge};

const DISCOVERY: &str = "discovery";
/// How long anyone waits for a server that is starting for the first time.
pub(crate) const FIRST_CONNECTION: Duration = Duration::from_secs(30);

#[derive(Clone, PartialEq)]
pub(crate) struct Declared {
    pub name: Arc<str>,
    pub config: ServerConfig,
    /// `None` for a server of the config file.
    pub record: Option<ServerRecord>,
}

impl Declared {
    pub fn id(&self) -> &str {
        self.record.as_ref().map_or(&self.name, |record| &record.id)
    }

    /// Whether it serves one of Mews's own features, and is hidden from agents.
    pub fn is_owned(&self) -> bool {
        self.record.as_ref().is_some_and(|record| record.owned_by.is_some())
    }
}

pub(crate) struct Entry {
    pub declared: Declared,
    pub standing: Standing,
}

pub(crate) enum Standing {
    Running(Arc<Server>),
    Disabled,
    Invalid(Error),
    Blocked(Error),
}

impl Entry {
    /// A policy gave no answer, which it may next time.
    pub fn went_unjudged(&self) -> bool {
        matches!(&self.standing, Standing::Blocked(error) if error.code() == "plugin_failed")
    }

    /// Why it is in no list: the config file declares it, and a policy refuses it.
    pub fn left_out(&self) -> Option<&Error> {
        let Standing::Blocked(error) = &self.standing else { return None };
        (self.declared.record.is_none() && !self.went_unjudged()).then_some(error)
    }

    pub fn server(&self) -> Option<&Arc<Server>> {
        match &self.standing {
            Standing::Running(server) => Some(server),
            _ => None,
        }
    }
}

/// A server that the policies admitted.
pub(crate) struct Admitted {
    resolved: ResolvedServer,
    facts: Arc<ServerFacts>,
}

pub(crate) struct Server {
    pub name: Arc<str>,
    pub resolved: ResolvedServer,
    pub facts: Arc<ServerFacts>,
    /// Its own, Mews's, and agents' tokens.
    pub secrets: Arc<Secrets>,
    /// Changes with the way the server is launched.
    pub fingerprint: Digest,
    pub upstream: Arc<Upstream>,
    /// `None` if it never signs in.
    pub credentials: Option<Arc<Credentials>>,
    /// See [`Declared::is_owned`].
    pub is_owned: bool,
    saved_listing: AtomicU64,
}

impl Server {
    pub fn is_per_project(&self) -> bool {
        self.resolved.isolation == Isolation::Project || self.resolved.uses_project()
    }

    pub fn is_per_session(&self) -> bool {
        self.resolved.isolation == Isolation::Session
    }

    /// For a server that has no offer in the snapshot: whether one is on its way.
    pub fn is_being_discovered(&self) -> bool {
        self.upstream.status().state == State::Connecting || self.upstream.listing().is_some()
    }

    pub fn forwarded_headers(&self) -> &[HeaderName] {
        match &self.resolved.reach {
            Reach::Remote(remote) => &remote.forward_headers,
            Reach::Stdio(_) | Reach::Wasm(_) => &[],
        }
    }
}

/// A policy sees a server's launch, and may quote it.
pub(crate) fn without_secrets(mut refusal: Refusal, secrets: &Secrets) -> Refusal {
    for message in
        refusal.reason.translations.iter_mut().map(|(_, message)| message).chain([&mut refusal.reason.message])
    {
        *message = secrets.remove_from_text(message).into_owned();
    }
    refusal
}

pub(crate) fn resolve(server: &ServerConfig, config: &Config, variables: &Variables) -> Result<ResolvedServer> {
    let transport = server.transport();
    if !config.security.allows(transport) {
        return Err(Error::new(ErrorKind::Invalid, "transport_forbidden").with("transport", transport.as_str()));
    }
    server.resolve(variables).map_err(|error| match error {
        ResolveError::Unset(name) => Error::new(ErrorKind::Invalid, "variable_unset").with("name", name),
        _ => Error::invalid(error),
    })
}

/// A config file may lie in the data folder, where no server may work unless it is in `workspaces/`. Gives that
/// folder if the server was moved there.
pub(crate) fn leave_data_folder(
    server: &ServerConfig,
    resolved: &mut ResolvedServer,
    data_folder: &Path,
) -> Option<PathBuf> {
    let (Reach::Stdio(stdio), None) = (&mut resolved.reach, &server.cwd) else { return None };
    let cwd = stdio.cwd.clone().or_else(|| std::env::current_dir().ok())?.canonicalize().ok()?;
    let must_leave = stdio.checkout.is_none() && cwd.starts_with(data_folder);
    must_leave.then(|| stdio.cwd.insert(data_folder.join("workspaces")).clone())
}

pub(crate) async fn judge_launch(
    resolved: ResolvedServer,
    facts: Arc<ServerFacts>,
    plugins: &PluginSet,
) -> Result<Admitted> {
    let secrets = || Secrets::new(resolved.secrets().iter().cloned());
    let subject = format!("the server `{}`", facts.name);
    for launch in [Some(facts.clone()), judge::clone_facts(&facts.name, &resolved)].into_iter().flatten() {
        if let Some(refusal) = judge::concluded(plugins.admit_server(&launch).await, &subject) {
            return Err(without_secrets(refusal, &secrets()).into());
        }
    }
    match judge::concluded(plugins.check_launch(&facts).await, &subject) {
        Some(refusal) => Err(Error::unacceptable(without_secrets(refusal, &secrets()))),
        None => Ok(Admitted { resolved, facts }),
    }
}

/// For a program that runs in its caller's folder, the first of `folders` that exists and that the policies admit it
/// in. Fails if they refuse it in each.
pub(crate) async fn admitted_folder(
    name: &str,
    resolved: &ResolvedServer,
    folders: Vec<PathBuf>,
    plugins: &PluginSet,
) -> Result<Option<PathBuf>> {
    let mut outcome = Ok(None);
    if !resolved.uses_project() || !matches!(resolved.reach, Reach::Stdio(_)) {
        return outcome;
    }
    for folder in folders {
        if folder.is_dir() {
            let launch = resolved.with_project(&folder);
            let facts = Arc::new(judge::server_facts(name, &launch));
            outcome = judge_launch(launch, facts, plugins).await.map(|_| Some(folder));
            if outcome.is_ok() {
                break;
            }
        }
    }
    outcome
}

/// The keys that only the gateway reads can change without a restart.
fn launch(resolved: &ResolvedServer) -> ResolvedServer {
    let mut launch = resolved.clone();
    (launch.permission, launch.prefix, launch.pin, launch.mask) = (Permission::Ask, true, true, false);
    launch.allow_reads = false;
    launch
}

impl Gateway {
    /// Checks a server without starting it. A policy's refusal is a conflict, and any other fault is invalid.
    pub(crate) async fn admit(&self, declared: &Declared, config: &Config, plugins: &PluginSet) -> Result<Admitted> {
        let mut resolved = resolve(&declared.config, config, &self.variables)?;
        if let Some(workspaces) = leave_data_folder(&declared.config, &mut resolved, &self.data_folder) {
            std::fs::create_dir_all(workspaces).map_err(Error::invalid)?;
        }
        let catalog = self.plugins.loaded();
        let entry = declared.record.as_ref().and_then(|record| catalog.entry(record.catalog_id.as_ref()?));
        let facts = Arc::new(ServerFacts {
            catalog_memory_store: entry.is_some_and(|offer| offer.entry.memory_store),
            ..judge::server_facts(&declared.name, &resolved)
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
            admitted_folder(name, resolved, Vec::from_iter(self.empty_project()), plugins).await.ok().flatten()
        } else {
            None
        };
        Ok(admitted)
    }

    /// Starts the server, or carries on with the processes of `previous` if it is launched the same way.
    pub(crate) async fn standing(
        self: &Arc<Self>,
        declared: &Declared,
        admitted: Result<Admitted>,
        previous: Option<&Arc<Server>>,
    ) -> Standing {
        let Admitted { resolved, facts } = match admitted {
            Err(error) if error.kind == ErrorKind::Conflict => return Standing::Blocked(error),
            _ if !declared.config.enabled => return Standing::Disabled,
            Err(error) => return Standing::Invalid(error),
            Ok(admitted) => admitted,
        };
        let is_owned = declared.is_owned();
        let previous = previous.filter(|previous| previous.is_owned == is_owned);
        if let Some(previous) = previous.filter(|previous| previous.resolved == resolved && previous.facts == facts) {
            return Standing::Running(previous.clone());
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
            previous.map_or_else(|| Credentials::new(self, &name, &resolved), |it| it.credentials.clone());
        let names = resolved.secret_names().iter().map(|secret| format!("{secret} of the server {name}"));
        let secrets = Secrets::named(resolved.secrets().iter().cloned().zip(names).chain(self.own_secrets()))
            .and(credentials.as_ref().map(|credentials| credentials.secrets.clone()))
            .and(Some(self.tokens.secrets.clone()));
        let secrets = Arc::new(secrets);
        let upstream = match previous {
            Some(previous) => previous.upstream.clone(),
            None => {
                let in_process = self.in_process(&name, &resolved);
                let stored = self.stored_listing(&name, &fingerprint).await;
                let host = Arc::new(ServerHost {
                    gateway: Arc::downgrade(self),
                    server: name.clone(),
                    secrets: secrets.clone(),
                    credentials: credentials.clone(),
                });
                Arc::new(Upstream::start(&*name, resolved.clone(), stored, self.upstreams.clone(), host, in_process))
            }
        };
        let saved_listing = upstream.listing().map_or(0, |listing| listing.id).into();
        Standing::Running(Arc::new(Server {
            name,
            resolved,
            facts,
            secrets,
            fingerprint,
            upstream,
            credentials,
            is_owned,
            saved_listing,
        }))
    }

    pub(crate) fn own_secrets(&self) -> [(String, String); 2] {
        [
            (self.admin_token.clone(), "the admin token".into()),
            (self.store.sealer().key_hex(), "the sealing key".into()),
        ]
    }

    async fn stored_listing(&self, server: &str, fingerprint: &Digest) -> Option<Listing> {
        let stored =
            self.store.discovery(server).await.ok()?.filter(|stored| stored.fingerprint == hex::encode(fingerprint))?;
        Listing::from_bytes(&self.store.sealer().open(DISCOVERY, &stored.content)?)
    }

    /// Sealed, because a server may quote its key in a description.
    pub(crate) async fn save_listing(&self, server: &Server, listing: &Listing) -> Result<()> {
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
    gateway: Weak<Gateway>,
    server: Arc<str>,
    secrets: Arc<Secrets>,
    credentials: Option<Arc<Credentials>>,
}

impl Host for ServerHost {
    fn credential(&self, owner: &Owner) -> Option<Arc<dyn Credential>> {
        self.credentials.as_ref()?.credential(owner)
    }

    fn challenged<'a>(&'a self, owner: &'a Owner, challenge: Challenge<'a>) -> BoxFuture<'a, Option<String>> {
        Box::pin(async move { self.credentials.as_ref()?.challenged(owner, challenge).await })
    }

    fn is_connected(&self, owner: &Owner) -> bool {
        let (Some(gateway), Some(agent), Some(window)) = (self.gateway.upgrade(), &owner.agent, &owner.session) else {
            return false;
        };
        gateway.listeners.has_window(agent, window)
    }

    fn without_secrets(&self, text: &str) -> String {
        self.secrets.remove_from_text(text).into_owned()
    }

    fn changed(&self) {
        if let Some(gateway) = self.gateway.upgrade() {
            gateway.server_changed(&self.server);
        }
    }

    fn notification(&self, owner: &Owner, notification: Notification) {
        if let Some(gateway) = self.gateway.upgrade() {
            gateway.announce(&self.server, owner, &notification);
        }
    }

    fn question<'a>(&'a self, owner: &'a Owner, method: &'a str, params: Object) -> BoxFuture<'a, Reply> {
        Box::pin(async move {
            let gateway = self.gateway.upgrade();
            let answer = async { gateway?.ask_owner(&self.server, owner, method, params).await };
            answer.await.unwrap_or_else(|| crate::call::unanswerable(method))
        })
    }
}
