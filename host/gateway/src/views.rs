//! A caller's view, with the listings that servers keep for that caller alone.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::join_all;
use mews_callers::{Client, Link};
use mews_contract::Result;
use mews_decision::Roots;
use mews_routing::{Accepted, Current, Offer, Server, Snapshot, Source, View};
use mews_runtime::Clock;
use mews_store::{Pin, Store, digest_parts};
use mews_wire::{Era, Object, method};

use crate::launch::empty_project;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Listing,
    /// The decision judges the caller's folder, so the view does that only before it starts a process there.
    Request,
}

pub struct Views {
    pub(crate) store: Store,
    pub(crate) clock: Clock,
    pub(crate) snapshot: Arc<Current>,
    pub(crate) data_folder: PathBuf,
    pub(crate) roots: Arc<Roots>,
}

impl Views {
    /// The caller's view with every listing of its own. With a link, the client may be asked for its folder.
    pub async fn full_view(&self, client: &Client, link: Option<&Link>) -> Arc<View> {
        self.own_view(&self.snapshot.load_full(), client, link, |_| true, Purpose::Listing).await
    }

    /// A modern client can be asked for its roots only in a call. So that it has tools to call, the servers that need
    /// a folder are listed for it as they are in an empty project.
    pub fn for_listing<'a>(&self, client: &'a Client) -> Cow<'a, Client> {
        let has_only_roots = client.era() == Era::Modern
            && !client.identity.is_turn()
            && client.answers(method::LIST_ROOTS, &Object::EMPTY)
            && client.folder().is_none();
        let is_needed = || self.snapshot.load().sources.iter().any(|source| source.server.resolved.uses_project());
        if !has_only_roots || !is_needed() {
            return Cow::Borrowed(client);
        }
        let mut stand_in = client.clone();
        stand_in.set_root(empty_project(&self.data_folder));
        stand_in.has_stand_in_folder = true;
        Cow::Owned(stand_in)
    }

    /// Waits only for the `wanted` servers, so that no other can delay the caller.
    pub(crate) async fn own_view(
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
            self.roots.learn_root(client, link).await;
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
            self.roots.learn_root(client, link).await;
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
        let caller = client.as_requester(project.as_deref());
        let listing = match server.upstream.own_listing(&caller).filter(|_| purpose == Purpose::Request) {
            Some(listing) => listing,
            None => {
                self.roots.judged_project(snapshot, client, server).await.ok()?;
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
            self.snapshot.mark_stale();
        }
        Some(snapshot.own_offers.insert(key, offer))
    }

    /// A tool's first definition is the one that its permission is taken to be for.
    pub async fn pin_new_tools(&self, offer: &Offer, accepted: &Accepted) -> Result<bool> {
        let new = offer.tools.iter().filter(|tool| accepted.first_pin(offer, tool).is_none());
        let pins: Vec<_> = new.map(|tool| Pin { tool: tool.pin_name(), ..offer.pin(tool, self.clock.now()) }).collect();
        Ok(!pins.is_empty() && self.store.pin_new(&pins).await?)
    }
}
