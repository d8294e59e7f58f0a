//! A snapshot that is made straight from a config file's text. Its servers are never reached.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use http::HeaderMap;
use mews_callers::{Client, Identity};
use mews_config::{Config, Variables};
use mews_plugins::PluginSet;
use mews_routing::{Agent, Declared, Entry, EntryStatus, Offer, Server, Snapshot, Source, Visibility, facts};
use mews_secrets::Secrets;
use mews_store::hash_token;
use mews_upstream::{Host, Listing, Owner, Reaper, Shared, Upstream};
use mews_wire::{Notification, Object, Reply};
use serde_json::json;

struct Unheard;

impl Host for Unheard {
    fn changed(&self) {}

    fn notification(&self, _: &Owner, _: Notification) {}

    fn question<'a>(&'a self, _: &'a Owner, _: &'a str, _: Object) -> BoxFuture<'a, Reply> {
        Box::pin(async { Reply::EMPTY })
    }

    fn without_secrets(&self, text: &str) -> String {
        text.to_owned()
    }
}

fn listing() -> Listing {
    let tools = [json!({"name": "read", "annotations": {"readOnlyHint": true}}), json!({"name": "write"})];
    let listing = json!({"revision": "2025-11-25", "capabilities": {}, "tools": tools, "prompts": [], "resources": [], "templates": []});
    Listing::from_bytes(listing.to_string().as_bytes()).unwrap()
}

/// Each server has the tools `read` and `write`, and each agent has its name as its token.
pub async fn snapshot(config: &str, plugins: Arc<PluginSet>) -> Snapshot {
    let variables = Variables::default();
    let config =
        Arc::new(Config::parse(&config.replace("URL", "url: 'http://127.0.0.1:1', start: lazy"), &variables).unwrap());
    let shared = Arc::new(Shared::new(config.limits, Reaper::new("false", ["unused"])));
    let mut snapshot = Snapshot { config: config.clone(), plugins, ..Snapshot::empty() };
    for (name, keys) in &config.mcp_servers {
        let resolved = keys.resolve(&variables).unwrap();
        let upstream =
            Upstream::start(name, resolved.clone(), Some(listing()), shared.clone(), Arc::new(Unheard), None);
        let server = Arc::new(Server {
            name: name.as_str().into(),
            facts: Arc::new(facts::server_facts(name, &resolved)),
            secrets: Arc::new(Secrets::new([])),
            fingerprint: hash_token(&keys.shown_target()),
            upstream: Arc::new(upstream),
            credentials: None,
            is_owned: false,
            serial: 0,
            saved_listing: 0.into(),
            resolved,
        });
        let mut offer = Offer::new(server.clone(), Arc::new(listing()), String::new(), &snapshot.plugins).await;
        // An empty set of plugins would hide every tool.
        offer.tools.iter_mut().for_each(|tool| Arc::make_mut(tool).flagged = None);
        let declared = Declared { name: server.name.clone(), config: keys.clone(), record: None };
        snapshot.entries.push(Arc::new(Entry { declared, status: EntryStatus::Running(server.clone()) }));
        snapshot.sources.push(Source { server, offer: Some(Arc::new(offer)), varies: false });
    }
    let agent = |(name, keys): (&String, &_)| Agent {
        token_hash: Some(hash_token(name)),
        ..Agent::new(name, Clone::clone(keys))
    };
    let agents: Vec<_> = config.agents.iter().map(agent).map(Arc::new).collect();
    snapshot.limiters = snapshot.limiters.following(&agents, &snapshot.entries);
    snapshot.agents = agents.into_iter().map(|agent| (agent.name.clone(), agent)).collect();
    snapshot.visibility = Visibility::new(snapshot.entries.iter().map(|entry| &entry.declared), &variables);
    snapshot
}

pub fn client(agent: &str) -> Client {
    Client::plain(Identity::of_token(agent.into(), hash_token(agent)), HeaderMap::new())
}
