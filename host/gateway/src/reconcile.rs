//! Turns the config file, the database and what servers offer into the next snapshot.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use mews_config::{AgentConfig, Config, Permission, ServerConfig, Variables};
use mews_contract::{Error, Result};
use mews_decision::Approvals;
use mews_oauth::SignIns;
use mews_plugins::PluginSet;
use mews_replicas::Replicas;
use mews_routing::{
    Accepted, Agent, Current, Declared, Entry, EntryStatus, Offer, Server, Snapshot, Source, Visibility,
};
use mews_runtime::Tasks;
use mews_secrets::{Hint, Secrets, Tokens};
use mews_store::{Digest, Store, hash_token};
use mews_upstream::Listing;
use serde_json::json;

use crate::launcher::Launcher;
use crate::plugins::Plugins;
use crate::views::Views;

/// The names of servers in the order in which they first appeared.
pub const SENIORITY: &str = "server-order";
/// The setting that holds each stored token's [`Hint`].
const TOKEN_HINTS: &str = "token-hints";

/// What snapshots are made from. Its lock puts all changes in one order.
pub struct Inputs {
    pub config: Arc<Config>,
    /// The generation of the database that the plugins were last told of.
    announced: Option<i64>,
    stored: Stored,
    /// A server to judge again although nothing changed, since the files that it names may have.
    suspect: Option<Arc<str>>,
    /// Approvals have yet to be compared with what has changed.
    review_is_due: bool,
}

#[derive(Default)]
struct Stored {
    generation: Option<i64>,
    servers: Vec<Declared>,
    seniority: Vec<Arc<str>>,
    agents: Vec<(mews_store::AgentRecord, AgentConfig)>,
    token_hints: BTreeSet<Hint>,
    grants: Vec<mews_store::PermissionGrant>,
    accepted: Arc<Accepted>,
}

impl Inputs {
    pub fn new(config: Arc<Config>) -> Self {
        Self { config, announced: None, stored: Stored::default(), suspect: None, review_is_due: false }
    }
}

fn decode<T: serde::de::DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|_| Error::from(mews_store::Error::Damaged("configuration")))
}

impl Stored {
    /// Takes over only what was read within one generation, since a rename is spread over several tables.
    async fn update(&mut self, store: &Store, sign_ins: &SignIns) -> Result<()> {
        let mut generation = Some(store.generation().await?);
        while generation != self.generation {
            let read = self.read(store, sign_ins, generation).await?;
            generation = Some(store.generation().await?);
            if generation == read.generation {
                *self = read;
            }
        }
        Ok(())
    }

    async fn read(&self, store: &Store, sign_ins: &SignIns, generation: Option<i64>) -> Result<Self> {
        let agents = store.agents().await?.into_iter();
        let agents = agents.map(|record| decode(&record.config).map(|config| (record, config)));
        let servers = store.servers().await?.into_iter().map(|record| {
            Ok(Declared {
                name: record.name.as_str().into(),
                config: decode::<ServerConfig>(&record.config.0)?,
                record: Some(record),
            })
        });
        sign_ins.reload().await?;
        Ok(Self {
            generation,
            servers: servers.collect::<Result<_>>()?,
            seniority: decode(store.setting(SENIORITY).await?.as_deref().unwrap_or("[]"))?,
            agents: agents.collect::<Result<_>>()?,
            token_hints: decode(store.setting(TOKEN_HINTS).await?.as_deref().unwrap_or("[]"))?,
            grants: store.approvals.permission_grants().await?,
            // After the grants, so that no `always` is in effect before a rejection that preceded it.
            accepted: self.accepted.reloaded(store).await?,
        })
    }

    /// Whether one of `earlier` has its tools under other ids, or has left its name to another.
    fn has_renamed<'a>(&self, earlier: impl Iterator<Item = &'a Declared>) -> bool {
        let differs = |old: &Declared, new: &Declared| match old.id() == new.id() {
            true => old.name != new.name || old.config.prefix != new.config.prefix,
            false => old.name == new.name,
        };
        earlier.filter(|old| old.record.is_some()).any(|old| self.servers.iter().any(|new| differs(old, new)))
    }

    /// Has other replicas and later starts know the tokens that were learnt here. A failure waits for the next round.
    async fn save_hints(&mut self, store: &Store, mut hints: BTreeSet<Hint>) {
        hints.retain(|hint| self.agents.iter().any(|(record, _)| record.token_hash == Some(hint.hash)));
        if hints != self.token_hints && store.set_setting(TOKEN_HINTS, &json!(hints).to_string()).await.is_ok() {
            self.token_hints = hints;
        }
    }

    /// The config file's agents, then the stored ones whose names it leaves free.
    /// A token that two hold says nothing of who is calling, so it serves no agent.
    fn agents(&self, config: &Config, admin_token: &str) -> Vec<Arc<Agent>> {
        let stored = self.agents.iter().filter(|(record, _)| !config.agents.contains_key(&record.name));
        let in_clear = config.agents.values().filter_map(AgentConfig::token).chain([admin_token]);
        let mut holders: HashMap<Digest, usize> = HashMap::default();
        for hash in in_clear.map(hash_token).chain(stored.clone().filter_map(|(record, _)| record.token_hash)) {
            *holders.entry(hash).or_default() += 1;
        }
        let agent = |name: &str, config: AgentConfig, token_hash: Option<Digest>, in_config_file: bool| {
            let mut grants: HashMap<String, HashMap<_, _>> = HashMap::default();
            for grant in self.grants.iter().filter(|grant| grant.agent == name) {
                let permission = match grant.permission {
                    mews_store::Permission::Always => Permission::Always,
                    mews_store::Permission::Ask => Permission::Ask,
                    mews_store::Permission::Never => Permission::Never,
                };
                grants.entry(grant.server.clone()).or_default().insert(grant.tool.clone(), permission);
            }
            let disabled = token_hash.is_none() && (config.token.is_some() || !in_config_file);
            let shares_token = token_hash.is_some_and(|hash| holders[&hash] > 1);
            let (config, token_hash) = (AgentConfig { token: None, ..config }, token_hash.filter(|_| !shares_token));
            Arc::new(Agent { token_hash, shares_token, disabled, in_config_file, grants, ..Agent::new(name, config) })
        };
        let declared =
            config.agents.iter().map(|(name, own)| agent(name, own.clone(), own.token().map(hash_token), true));
        declared.chain(stored.map(|(record, own)| agent(&record.name, own.clone(), record.token_hash, false))).collect()
    }
}

pub struct Reconciler {
    pub(crate) store: Store,
    pub(crate) tasks: Tasks,
    pub(crate) snapshot: Arc<Current>,
    pub(crate) replicas: Arc<Replicas>,
    pub(crate) tokens: Arc<Tokens>,
    pub(crate) sign_ins: Arc<SignIns>,
    pub(crate) variables: Variables,
    pub(crate) approvals: Arc<Approvals>,
    pub(crate) views: Arc<Views>,
    pub(crate) plugins: Arc<Plugins>,
    pub(crate) launcher: Arc<Launcher>,
    pub(crate) inputs: tokio::sync::Mutex<Inputs>,
}

impl Reconciler {
    /// Brings the snapshot up to date. What was committed before this call is in effect after it.
    pub async fn reconcile(&self) -> Result<()> {
        self.reconcile_locked(&mut *self.inputs.lock().await).await
    }

    /// Puts a new version of the config file in effect.
    pub async fn reconfigure(&self, config: Arc<Config>) {
        self.plugins.configure_plugins(&config).await;
        let mut inputs = self.inputs.lock().await;
        self.launcher.upstreams.set_limits(config.limits);
        inputs.config = config;
        // A fault of the database is logged where it arises.
        let _ = self.reconcile_locked(&mut inputs).await;
    }

    pub async fn judge_again(&self, id: &str) -> Result<Arc<Entry>> {
        let mut inputs = self.inputs.lock().await;
        inputs.suspect = Some(self.snapshot.load().entry(id)?.declared.name.clone());
        self.reconcile_locked(&mut inputs).await?;
        self.snapshot.load().entry(id).cloned()
    }

    /// A snapshot with what each server has listed by now, so that `connected` means that its tools are served.
    pub async fn settled_snapshot(&self) -> Arc<Snapshot> {
        let is_behind = |source: &Source| {
            source.server.upstream.listing().map(|listing| listing.id)
                != source.offer.as_ref().map(|offer| offer.listing.id)
        };
        if self.snapshot.load().sources.iter().any(is_behind) {
            // Without the database, the last snapshot is still worth showing.
            let _ = self.reconcile().await;
        }
        self.snapshot.load_full()
    }

    /// The config file takes effect whatever the database does. An error says that the database's part may be stale.
    async fn reconcile_locked(&self, inputs: &mut Inputs) -> Result<()> {
        let Inputs { config, announced, stored, suspect, review_is_due } = inputs;
        let (old, read_at) = (self.snapshot.load_full(), tokio::time::Instant::now());
        let mut read = stored.update(&self.store, &self.sign_ins).await;
        if read.is_err() && (stored.generation.is_none() || Arc::ptr_eq(config, &old.config)) {
            return read;
        }
        if std::mem::replace(announced, stored.generation) != stored.generation {
            self.plugins.stale.notify_one();
            *review_is_due = true;
        }
        // The rules that name a server must not lag behind its name.
        if stored.has_renamed(old.entries.iter().map(|entry| &entry.declared)) {
            self.plugins.reload().await?;
        }
        let plugins = self.plugins.loaded().set.clone();
        let same_rules = Arc::ptr_eq(config, &old.config) && Arc::ptr_eq(&plugins, &old.plugins);

        let declared = self.declared_servers(config, stored, &old).await;
        let (mut entries, suspect) = (Vec::new(), suspect.take());
        for declared in declared {
            let previous = old.entries.iter().find(|entry| entry.declared.name == declared.name);
            let is_settled = same_rules
                && suspect.as_ref() != Some(&declared.name)
                && !previous.is_some_and(|entry| entry.went_unjudged());
            entries.push(match previous.filter(|previous| is_settled && previous.declared == declared) {
                Some(unchanged) => unchanged.clone(),
                None => self.enter(declared, previous, config, &plugins).await,
            });
        }

        let mut sources = Vec::new();
        for server in entries.iter().filter_map(|entry| entry.server()) {
            let known = old.source(&server.name).filter(|source| same_rules && Arc::ptr_eq(&source.server, server));
            let offer = match (server.upstream.listing(), known.and_then(|source| source.offer.as_ref())) {
                (None, _) => None,
                (Some(listing), Some(known)) if listing.id == known.listing.id => Some(known.clone()),
                // A listing that cannot be stored waits for the next round, and holds up nothing else.
                (Some(listing), known) => {
                    self.stored_offer(server, listing, &plugins, &stored.accepted).await.ok().or(known.cloned())
                }
            };
            sources.push(Source { server: server.clone(), offer, varies: server.upstream.lists_vary() });
        }
        if read.is_ok() {
            read = stored.update(&self.store, &self.sign_ins).await;
        }
        // A server that was deleted meanwhile must not be served without the `never` that went with it.
        let is_gone = |old: &Declared| old.record.is_some() && stored.servers.iter().all(|new| new.id() != old.id());
        let mut entered = entries.iter().map(|entry| &entry.declared);
        if stored.has_renamed(entered.clone()) || entered.any(is_gone) {
            self.stop_unless_kept(&sources, &old);
            return Box::pin(self.reconcile_locked(inputs)).await;
        }

        let hints = self.tokens.follow(config, &stored.token_hints);
        let agents = stored.agents(config, &self.launcher.admin_token);
        let same_sources = |(new, old): (&Source, &Source)| {
            new.varies == old.varies && new.offer.as_ref().map(Arc::as_ptr) == old.offer.as_ref().map(Arc::as_ptr)
        };
        let unchanged = same_rules
            && entries.iter().map(Arc::as_ptr).eq(old.entries.iter().map(Arc::as_ptr))
            && sources.iter().zip(&old.sources).all(same_sources)
            && Arc::ptr_eq(&stored.accepted, &old.accepted)
            && agents.iter().eq(old.agents.values());
        if !unchanged {
            let held =
                sources.iter().flat_map(|source| source.server.secrets.held()).chain(self.launcher.own_secrets());
            let is_kept = |offer: &Arc<Offer>| {
                same_rules && sources.iter().any(|source| Arc::ptr_eq(&source.server, &offer.server))
            };
            let own_offers = old.own_offers.filtered(is_kept);
            let secrets =
                Secrets::named(held).and(Some(self.tokens.secrets.clone())).and(Some(self.sign_ins.secrets.clone()));
            self.publish(
                &old,
                Snapshot {
                    limiters: old.limiters.following(&agents, &entries),
                    config: config.clone(),
                    plugins,
                    visibility: Visibility::new(entries.iter().map(|entry| &entry.declared), &self.variables),
                    entries,
                    sources,
                    tokens: agents.iter().filter_map(|agent| Some((agent.token_hash?, agent.name.clone()))).collect(),
                    agents: agents.into_iter().map(|agent| (agent.name.clone(), agent)).collect(),
                    accepted: stored.accepted.clone(),
                    secrets,
                    own_offers,
                    ..Snapshot::empty()
                },
            );
        }
        *review_is_due |= !unchanged;
        read?;
        self.replicas.applied(*announced, read_at);
        if *review_is_due {
            *review_is_due = self.approvals.review_approvals().await.is_err();
        }
        stored.save_hints(&self.store, hints).await;
        Ok(())
    }

    async fn stored_offer(
        &self,
        server: &Arc<Server>,
        listing: Arc<Listing>,
        plugins: &PluginSet,
        accepted: &Accepted,
    ) -> Result<Arc<Offer>> {
        self.launcher.save_listing(server, &listing).await?;
        let offer = Offer::new(server.clone(), listing, String::new(), plugins).await;
        self.views.pin_new_tools(&offer, accepted).await?;
        Ok(Arc::new(offer))
    }

    fn stop_unless_kept(&self, sources: &[Source], keeper: &Snapshot) {
        for upstream in sources.iter().map(|source| source.server.upstream.clone()) {
            if !keeper.upstreams().any(|kept| std::ptr::eq(kept, &*upstream)) {
                self.tasks.spawn(async move { upstream.stop().await });
            }
        }
    }

    fn publish(&self, old: &Snapshot, new: Snapshot) {
        self.stop_unless_kept(&old.sources, &new);
        for agent in new.agents.values().filter(|agent| agent.shares_token) {
            if old.agents.get(&agent.name).is_none_or(|before| !before.shares_token) {
                tracing::error!(
                    "the agent `{}` cannot sign in: its token is also another agent's, or the admin token",
                    agent.name
                );
            }
        }
        self.snapshot.publish(new);
    }

    /// The config file's servers and the stored ones whose names it leaves free, oldest first.
    async fn declared_servers(&self, config: &Config, stored: &mut Stored, old: &Snapshot) -> Vec<Declared> {
        let in_file = config.mcp_servers.iter();
        let in_file =
            in_file.map(|(name, config)| Declared { name: name.as_str().into(), config: config.clone(), record: None });
        let not_shadowed = stored.servers.iter().filter(|server| !config.mcp_servers.contains_key(&*server.name));
        let mut declared: Vec<_> = in_file.chain(not_shadowed.cloned()).collect();
        declared.sort_by_cached_key(|server| {
            stored.seniority.iter().position(|name| *name == server.name).unwrap_or(usize::MAX)
        });

        let mut seniority: indexmap::IndexSet<_> = declared.iter().map(|server| server.name.clone()).collect();
        // Replicas' config files differ during a rollout, and each would keep striking out the other's names.
        if self.replicas.is_replica() {
            let was_own = |name: &Arc<str>| old.entries.iter().any(|entry| entry.declared.name == *name);
            let kept = stored.seniority.iter().filter(|name| seniority.contains(*name) || !was_own(name));
            seniority = kept.chain(&seniority).cloned().collect();
        }
        let seniority = Vec::from_iter(seniority);
        // If it cannot be saved, the next round tries again.
        if seniority != stored.seniority
            && self.store.set_setting(SENIORITY, &json!(seniority).to_string()).await.is_ok()
        {
            stored.seniority = seniority;
        }
        declared
    }

    async fn enter(
        &self,
        declared: Declared,
        previous: Option<&Arc<Entry>>,
        config: &Config,
        plugins: &PluginSet,
    ) -> Arc<Entry> {
        let admitted = self.launcher.admit(&declared, config, plugins).await;
        let status = self.launcher.launch(&declared, admitted, previous.and_then(|entry| entry.server())).await;
        let fault = |status: &EntryStatus| match status {
            EntryStatus::Invalid(error) | EntryStatus::Blocked(error) => Some(error.clone()),
            EntryStatus::Running(_) | EntryStatus::Disabled => None,
        };
        match (fault(&status), previous) {
            (Some(error), Some(previous))
                if previous.declared == declared && fault(&previous.status).as_ref() == Some(&error) =>
            {
                return previous.clone();
            }
            (Some(error), _) => tracing::error!("the server `{}` is not started: {error}", declared.name),
            (None, _) => {}
        }
        Arc::new(Entry { declared, status })
    }
}
