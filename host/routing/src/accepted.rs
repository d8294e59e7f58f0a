//! Accepted definitions and rejected calls.

use std::sync::Arc;

use foldhash::HashMap;
use mews_callers::Caller;
use mews_contract::Result;
use mews_store::{Digest, Rejection, Store};

use crate::offer::{Offer, Tool};

/// What people have decided, as far as every call needs to know it.
#[derive(Default, PartialEq)]
pub struct Accepted {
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
            first_names: store.turns.first_server_names().await?.into_iter().collect(),
        };
        for Rejection { agent, tool, call_key, at } in store.approvals.rejections(None).await? {
            loaded.rejections.entry(agent).or_default().entry(tool).or_default().insert(call_key, at);
        }
        Ok(if loaded == **self { self.clone() } else { Arc::new(loaded) })
    }

    #[inline]
    pub fn rejections(&self, caller: &Caller, tool: &str) -> Option<&HashMap<Digest, i64>> {
        self.rejections.get(&**caller.key())?.get(tool)
    }

    /// The name that a server has in the keys of calls, so that a rename does not make them other calls.
    pub fn first_name<'a>(&'a self, server: &'a str) -> &'a str {
        self.first_names.get(server).map_or(server, String::as_str)
    }

    fn key(offer: &Offer, tool: &Tool) -> (String, String) {
        (offer.server.name.to_string(), offer.pin_name(tool))
    }

    pub fn first_pin(&self, offer: &Offer, tool: &Tool) -> Option<&Digest> {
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
