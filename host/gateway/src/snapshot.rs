//! The configuration that a call reads: immutable, and replaced as a whole.

use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashMap;
use futures_util::future::join_all;
use indexmap::IndexMap;
use mews_config::Config;
use mews_plugins::PluginSet;
use mews_store::{Digest, Pin, Rejection, Store, digest_parts};
use mews_upstream::Upstream;
use parking_lot::RwLock;

use crate::hosts::{Host, TurnScope};
use crate::identity::Agent;
use crate::mcp::Client;
use crate::mcp::link::Link;
use crate::offer::{Offer, Tool};
use crate::route::Route;
use crate::secrets::Secrets;
use crate::server::{Entry, Server};
use crate::view::View;
use crate::visibility::{Location, Visibility};
use crate::{Error, ErrorKind, Gateway, Result};

pub(crate) struct Snapshot {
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
    pub limiters: crate::call::Limiters,
    /// The sign-ins whose tokens are among them.
    pub sign_ins: Arc<Vec<mews_store::SignIn>>,
    pub views: Cache<ViewKey, Arc<View>>,
    /// What servers offer to particular callers, by listing and variant.
    pub own_offers: Cache<(u64, String), Arc<Offer>>,
}

/// A running server.
pub(crate) struct Source {
    pub server: Arc<Server>,
    /// `None` until it has been discovered.
    pub offer: Option<Arc<Offer>>,
    /// Some callers get a listing of their own.
    pub varies: bool,
}

/// What people have decided, as far as every call needs to know it.
#[derive(Default, PartialEq)]
pub(crate) struct Accepted {
    /// The digests of accepted definitions, by server and by [`Offer::pin_name`].
    pins: HashMap<(String, String), Digest>,
    screenings: HashMap<(String, String), Digest>,
    /// When calls were rejected: by agent, tool and call key.
    rejections: HashMap<String, HashMap<String, HashMap<Digest, i64>>>,
    first_names: HashMap<String, String>,
}

impl Accepted {
    /// What the store holds now: `self` again, if that is the same.
    pub async fn reloaded(self: &Arc<Self>, store: &Store) -> Result<Arc<Self>> {
        let (pins, screenings) = (store.pins().await?, store.accepted_screenings().await?);
        let mut loaded = Self {
            pins: pins.into_iter().map(|pin| ((pin.server, pin.tool), pin.digest)).collect(),
            screenings: screenings.into_iter().map(|one| ((one.server, one.tool), one.digest)).collect(),
            rejections: HashMap::default(),
            first_names: store.first_server_names().await?.into_iter().collect(),
        };
        for Rejection { agent, tool, call_key, at } in store.rejections(None).await? {
            loaded.rejections.entry(agent).or_default().entry(tool).or_default().insert(call_key, at);
        }
        Ok(if loaded == **self { self.clone() } else { Arc::new(loaded) })
    }

    #[inline]
    pub fn rejections(&self, agent: &str, tool: &str) -> Option<&HashMap<Digest, i64>> {
        self.rejections.get(agent)?.get(tool)
    }

    /// The name that a server has in the keys of calls, so that a rename does not make them other calls.
    pub fn first_name<'a>(&'a self, server: &'a str) -> &'a str {
        self.first_names.get(server).map_or(server, String::as_str)
    }

    fn key(offer: &Offer, tool: &Tool) -> (String, String) {
        (offer.server.name.to_string(), offer.pin_name(tool))
    }

    fn first_pin(&self, offer: &Offer, tool: &Tool) -> Option<&Digest> {
        self.pins.get(&(offer.server.name.to_string(), tool.pin_name()))
    }

    /// A caller chooses its project and its headers, so a definition is not trusted for being the first in theirs.
    pub fn has_changed(&self, offer: &Offer, tool: &Tool) -> bool {
        let differs = || self.first_pin(offer, tool).is_some_and(|pinned| *pinned != tool.digest);
        offer.server.resolved.pin && differs() && self.pins.get(&Self::key(offer, tool)) != Some(&tool.digest)
    }

    pub fn is_screened_out(&self, offer: &Offer, tool: &Tool) -> bool {
        tool.flagged.is_some() && self.screenings.get(&Self::key(offer, tool)) != Some(&tool.digest)
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct ViewKey {
    pub agent: Arc<str>,
    pub turn: Option<TurnScope>,
    pub server: Option<Arc<str>>,
    pub location: Location,
    /// For each source that is not seen as usual: its position, and the listing and variant seen instead.
    own: Vec<(usize, Option<(u64, String)>)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Listing,
    /// The decision judges the caller's folder, so the view does that only before it starts a process there.
    Request,
}

/// Starts afresh when it is full.
pub(crate) struct Cache<K, V>(RwLock<HashMap<K, V>>);

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}

impl<K: Eq + Hash, V: Clone> Cache<K, V> {
    const CAPACITY: usize = 512;

    fn get(&self, key: &K) -> Option<V> {
        self.0.read().get(key).cloned()
    }

    fn insert(&self, key: K, value: V) -> V {
        let mut entries = self.0.write();
        if entries.len() >= Self::CAPACITY {
            entries.clear();
        }
        entries.entry(key).or_insert(value).clone()
    }

    pub fn filtered(&self, keep: impl Fn(&V) -> bool) -> Self
    where
        K: Clone,
    {
        Self(RwLock::new(
            self.0
                .read()
                .iter()
                .filter(|(_, value)| keep(value))
                .map(|(key, value)| (key.clone(), value.clone()))
                .collect(),
        ))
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
            sign_ins: Arc::default(),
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
    fn view(&self, client: &Client, own: Vec<(usize, Option<Arc<Offer>>)>) -> Arc<View> {
        let Some(agent) = self.agent_of(&client.identity) else { return Arc::default() };
        let turn = client.identity.turn().map(|turn| turn.scope());
        self.view_from(self.visibility.location_of(client), agent, turn, client.server.clone(), own)
    }

    /// With every tool that the agent could have in some turn.
    pub fn widest_view(&self, agent: &Agent) -> Arc<View> {
        self.view_of(agent, Some(TurnScope { host: Host::Api, solo: false, has_folders: true }), None, Vec::new())
    }

    /// As an operator sees it, with the servers of every project under their real names.
    pub fn view_of(
        &self,
        agent: &Agent,
        turn: Option<TurnScope>,
        server: Option<Arc<str>>,
        own: Vec<(usize, Option<Arc<Offer>>)>,
    ) -> Arc<View> {
        self.view_from(Location::Everywhere, agent, turn, server, own)
    }

    fn view_from(
        &self,
        location: Location,
        agent: &Agent,
        turn: Option<TurnScope>,
        server: Option<Arc<str>>,
        own: Vec<(usize, Option<Arc<Offer>>)>,
    ) -> Arc<View> {
        let seen = |offer: &Arc<Offer>| (offer.listing.id, offer.variant.clone());
        let own_keys = own.iter().map(|(position, offer)| (*position, offer.as_ref().map(seen))).collect();
        let key = ViewKey { agent: agent.name.clone(), turn, server, location, own: own_keys };
        self.views.get(&key).unwrap_or_else(|| {
            let mut offers: Vec<_> = self.sources.iter().map(|source| source.offer.clone()).collect();
            own.into_iter().for_each(|(position, offer)| offers[position] = offer);
            let view = View::new(agent, &key, offers.into_iter().flatten(), self);
            self.views.insert(key, Arc::new(view))
        })
    }
}

impl Gateway {
    /// The caller's view with every listing of its own. With a link, the client may be asked for its folder.
    pub(crate) async fn full_view(&self, client: &Client, link: Option<&Link>) -> Arc<View> {
        self.own_view(&self.snapshot.load_full(), client, link, |_| true, Purpose::Listing).await
    }

    /// For a request that goes on to the decision. Waits only for the `wanted` servers, so that no other can delay the caller.
    pub(crate) async fn view_with(
        &self,
        snapshot: &Snapshot,
        client: &Client,
        link: Option<&Link>,
        wanted: impl Fn(&Server) -> bool,
    ) -> Arc<View> {
        self.own_view(snapshot, client, link, wanted, Purpose::Request).await
    }

    async fn own_view(
        &self,
        snapshot: &Snapshot,
        client: &Client,
        link: Option<&Link>,
        wanted: impl Fn(&Server) -> bool,
        purpose: Purpose,
    ) -> Arc<View> {
        let reaches_servers = client.identity.turn().is_none_or(|turn| turn.scope().reaches_servers());
        let agent = snapshot.agent_of(&client.identity).filter(|_| reaches_servers);
        if let Some(link) = link.filter(|_| agent.is_some() && snapshot.visibility.has_projects())
            && snapshot.sources.iter().any(|source| wanted(&source.server))
        {
            self.learn_root(client, link).await;
        }
        let common = snapshot.common_view(client);
        // Listing may start a process, which is not for an agent that can have none of its tools.
        let is_served = |Source { server, .. }: &Source| {
            agent.is_some_and(|agent| agent.may_reach(server)) && common.name_of(&server.name).is_some()
        };
        let varying = snapshot.sources.iter().enumerate();
        let varying: Vec<_> =
            varying.filter(|(_, source)| source.varies && is_served(source) && wanted(&source.server)).collect();
        if let Some(link) = link.filter(|_| varying.iter().any(|(_, source)| source.server.is_per_project())) {
            self.learn_root(client, link).await;
        }
        let own = varying.into_iter().map(|(position, source)| async move {
            (position, self.own_offer(snapshot, source, client, purpose).await)
        });
        snapshot.view(client, join_all(own).await)
    }

    async fn own_offer(
        &self,
        snapshot: &Snapshot,
        source: &Source,
        client: &Client,
        purpose: Purpose,
    ) -> Option<Arc<Offer>> {
        let server = &source.server;
        let project = client.folder().filter(|_| server.is_per_project());
        let caller = client.as_caller(project.as_deref());
        let listing = match server.upstream.own_listing(&caller).filter(|_| purpose == Purpose::Request) {
            Some(listing) => listing,
            None => {
                self.judged_project(snapshot, client, server).await.ok()?;
                server.upstream.listing_for(&caller).await?
            }
        };
        if let Some(common) = source.offer.as_ref().filter(|common| common.listing.id == listing.id) {
            return Some(common.clone());
        }
        let forwarded = server.forwarded_headers().iter().flat_map(|name| client.forwardable_headers().get_all(name));
        let parts = forwarded
            .map(|value| value.as_bytes())
            .chain(project.iter().map(|path| path.as_os_str().as_encoded_bytes()));
        let parts: Vec<_> = parts.collect();
        let variant = if parts.is_empty() { String::new() } else { hex::encode(&digest_parts(&parts)[..16]) };

        let key = (listing.id, variant.clone());
        if let Some(known) = snapshot.own_offers.get(&key) {
            return Some(known);
        }
        let offer = Arc::new(Offer::new(server.clone(), listing, variant, &snapshot.plugins).await);
        if self.pin_new_tools(&offer, &snapshot.accepted).await.ok()? {
            self.stale.notify_one();
        }
        Some(snapshot.own_offers.insert(key, offer))
    }

    /// A tool's first definition is the one that its permission is taken to be for.
    pub(crate) async fn pin_new_tools(&self, offer: &Offer, accepted: &Accepted) -> Result<bool> {
        let new = offer.tools.iter().filter(|tool| accepted.first_pin(offer, tool).is_none());
        let pins: Vec<_> = new.map(|tool| Pin { tool: tool.pin_name(), ..offer.pin(tool, self.clock.now()) }).collect();
        Ok(!pins.is_empty() && self.store.pin_new(&pins).await?)
    }
}
