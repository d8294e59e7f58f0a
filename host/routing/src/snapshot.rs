//! The configuration that a call reads: immutable, and replaced as a whole.

use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashMap;
use indexmap::IndexMap;
use mews_callers::{Client, Identity, TurnScope};
use mews_config::Config;
use mews_contract::{Error, ErrorKind, Host, Result};
use mews_plugins::{CallerFacts, PluginSet};
use mews_secrets::Secrets;
use mews_store::Digest;
use mews_upstream::Upstream;
use parking_lot::RwLock;

use crate::accepted::Accepted;
use crate::agent::Agent;
use crate::facts;
use crate::limits::Limiters;
use crate::offer::{Offer, Tool};
use crate::route::{Basis, Route};
use crate::server::{Entry, Server};
use crate::view::{View, ViewKey};
use crate::visibility::{Location, Visibility};

pub struct Snapshot {
    pub config: Arc<Config>,
    pub plugins: Arc<PluginSet>,
    /// Oldest first: an older server keeps a name that a newer one also wants.
    pub entries: Vec<Arc<Entry>>,
    pub sources: Vec<Source>,
    pub visibility: Visibility,
    pub agents: IndexMap<Arc<str>, Arc<Agent>, foldhash::fast::RandomState>,
    pub tokens: HashMap<Digest, Arc<str>>,
    pub accepted: Arc<Accepted>,
    /// Every secret that Mews holds.
    pub secrets: Secrets,
    pub limiters: Limiters,
    pub views: Cache<ViewKey, Arc<View>>,
    /// What servers offer to particular callers, by listing and variant.
    pub own_offers: Cache<(u64, String), Arc<Offer>>,
}

/// A running server.
pub struct Source {
    pub server: Arc<Server>,
    /// `None` until it has been discovered.
    pub offer: Option<Arc<Offer>>,
    /// Some callers get a listing of their own.
    pub varies: bool,
}

/// Starts afresh when it is full.
pub struct Cache<K, V>(RwLock<HashMap<K, V>>);

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}

impl<K: Clone + Eq + Hash, V: Clone> Cache<K, V> {
    const CAPACITY: usize = 512;

    pub fn get(&self, key: &K) -> Option<V> {
        self.0.read().get(key).cloned()
    }

    pub fn insert(&self, key: K, value: V) -> V {
        let mut entries = self.0.write();
        if entries.len() >= Self::CAPACITY {
            entries.clear();
        }
        entries.entry(key).or_insert(value).clone()
    }

    pub fn filtered(&self, keep: impl Fn(&V) -> bool) -> Self {
        let mut kept = self.0.read().clone();
        kept.retain(|_, value| keep(value));
        Self(RwLock::new(kept))
    }

    pub fn values(&self) -> Vec<V> {
        self.0.read().values().cloned().collect()
    }
}

impl Snapshot {
    /// Serves nobody.
    pub fn empty() -> Self {
        Self {
            config: Arc::default(),
            plugins: Arc::default(),
            entries: Vec::new(),
            sources: Vec::new(),
            visibility: Visibility::default(),
            agents: IndexMap::default(),
            tokens: HashMap::default(),
            accepted: Arc::default(),
            secrets: Secrets::new([]),
            limiters: Default::default(),
            views: Cache::default(),
            own_offers: Cache::default(),
        }
    }

    pub fn upstreams(&self) -> impl Iterator<Item = &Upstream> {
        self.sources.iter().map(|source| &*source.server.upstream)
    }

    pub fn source(&self, server: &str) -> Option<&Source> {
        self.sources.iter().find(|source| *source.server.name == *server)
    }

    pub fn listed_entries(&self) -> impl Iterator<Item = &Arc<Entry>> {
        self.entries.iter().filter(|entry| entry.left_out().is_none())
    }

    /// By id, or else by name.
    pub fn entry(&self, id: &str) -> Result<&Arc<Entry>> {
        let find = |is_it: &dyn Fn(&Entry) -> bool| self.entries.iter().find(|entry| is_it(entry));
        let entry = find(&|entry| entry.declared.id() == id).or_else(|| find(&|entry| *entry.declared.name == *id));
        entry.ok_or_else(|| Error::not_found("server_not_found", id))
    }

    pub fn agent(&self, name: &str) -> Result<&Arc<Agent>> {
        self.agents.get(name).ok_or_else(|| Error::not_found("agent_not_found", name))
    }

    /// The caller's agent, for as long as the credential holds.
    pub fn agent_of(&self, identity: &Identity) -> Option<&Arc<Agent>> {
        let nobody = || Some(Agent::nobody()).filter(|nobody| nobody.name == identity.caller.agent);
        let agent = self.agents.get(&identity.caller.agent).or_else(nobody);
        agent.filter(|agent| !agent.disabled && identity.holds(agent.token_hash.as_ref()))
    }

    pub fn caller_facts(&self, client: &Client) -> Arc<CallerFacts> {
        if let Some(turn) = client.identity.turn() {
            return turn.facts.clone();
        }
        let agent = self.agent_of(&client.identity).map(|agent| agent.facts.clone()).unwrap_or_default();
        match client.folder() {
            Some(folder) => Arc::new(CallerFacts { folders: vec![facts::text(folder)], ..CallerFacts::clone(&agent) }),
            None => agent,
        }
    }

    /// Whether agents have the media tools.
    pub fn has_media(&self) -> bool {
        self.entries.iter().any(|entry| entry.media_provider().is_some() && entry.declared.config.enabled)
    }

    /// The tools that wait for an operator, in the common listing and in callers' own.
    pub fn unaccepted(&self, server: &str) -> Vec<(Arc<Offer>, Arc<Tool>)> {
        let own = self.own_offers.values().into_iter().filter(|offer| *offer.server.name == *server);
        let offers = self.source(server).and_then(|source| source.offer.clone()).into_iter().chain(own);
        let mut waiting = Vec::new();
        for offer in offers.filter(|offer| !offer.server.is_owned) {
            let waits = |tool: &&Arc<Tool>| {
                self.accepted.has_changed(&offer, tool) || self.accepted.is_screened_out(&offer, tool)
            };
            waiting.extend(offer.tools.iter().filter(waits).map(|tool| (offer.clone(), tool.clone())));
        }
        waiting
    }

    pub fn enabled_agent(&self, name: &str) -> Result<&Arc<Agent>> {
        let disabled = || Error::new(ErrorKind::Conflict, "agent_disabled").with("name", name);
        Some(self.agent(name)?).filter(|agent| !agent.disabled).ok_or_else(disabled)
    }

    /// Whether some caller's own listing may have another tool under this one's name.
    pub fn may_differ_by_caller(&self, route: &Route) -> bool {
        match route.offer() {
            Some(offer) => offer.server.upstream.lists_vary(),
            None => self.sources.iter().any(|source| source.varies && !source.server.resolved.prefix),
        }
    }

    /// The caller's view of what the servers offer to everyone.
    pub fn common_view(&self, client: &Client) -> Arc<View> {
        self.view(client, Vec::new())
    }

    /// A caller whose credential has lapsed sees nothing.
    pub fn view(&self, client: &Client, own: Vec<(usize, Option<Arc<Offer>>)>) -> Arc<View> {
        let Some(agent) = self.agent_of(&client.identity) else { return Arc::default() };
        let turn = client.identity.turn().map(|turn| turn.scope());
        let (caller, location) = (client.identity.caller.key().clone(), self.visibility.location_of(client));
        self.view_for(agent, ViewKey { caller, turn, server: client.server.clone(), location, own: Vec::new() }, own)
    }

    /// With every tool that the agent could have in some turn.
    pub fn widest_view(&self, agent: &Agent) -> Arc<View> {
        self.view_of(agent, Some(TurnScope { host: Host::Api, solo: false, has_folders: true }), None)
    }

    /// As an operator sees it, with the servers of every project under their real names.
    pub fn view_of(&self, agent: &Agent, turn: Option<TurnScope>, server: Option<Arc<str>>) -> Arc<View> {
        let key = ViewKey { caller: agent.name.clone(), turn, server, location: Location::Everywhere, own: Vec::new() };
        self.view_for(agent, key, Vec::new())
    }

    fn view_for(&self, agent: &Agent, mut key: ViewKey, own: Vec<(usize, Option<Arc<Offer>>)>) -> Arc<View> {
        let seen = |offer: &Arc<Offer>| (offer.listing.id, offer.variant.clone());
        key.own = own.iter().map(|(position, offer)| (*position, offer.as_ref().map(seen))).collect();
        self.views.get(&key).unwrap_or_else(|| {
            let mut offers: Vec<_> = self.sources.iter().map(|source| source.offer.clone()).collect();
            own.into_iter().for_each(|(position, offer)| offers[position] = offer);
            let Self { config, accepted, visibility, .. } = self;
            let basis = Basis { config, accepted, visibility, has_media: self.has_media() };
            let view = View::new(agent, &key, offers.into_iter().flatten(), &basis);
            self.views.insert(key, Arc::new(view))
        })
    }
}
