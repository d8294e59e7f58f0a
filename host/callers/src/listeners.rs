//! The clients that hold a stream open.

use std::sync::Arc;

use foldhash::HashMap;
use mews_upstream::Owner;
use parking_lot::Mutex;

use crate::audience::Audience;
use crate::client::Client;

pub type Listener = (Arc<Client>, Arc<Audience>);

/// The open streams, by agent.
#[derive(Default)]
pub struct Listeners(Mutex<HashMap<Arc<str>, HashMap<usize, Listener>>>);

/// Takes its stream off the list when it is dropped.
pub struct Listening<'a>(&'a Listeners, &'a Arc<Client>);

impl Listeners {
    pub fn add<'a>(&'a self, client: &'a Arc<Client>, audience: Arc<Audience>) -> Listening<'a> {
        let mut agents = self.0.lock();
        agents
            .entry(client.identity.caller.key().clone())
            .or_default()
            .insert(Arc::as_ptr(client).addr(), (client.clone(), audience));
        Listening(self, client)
    }

    pub fn has_window(&self, agent: &str, window: &str) -> bool {
        let agents = self.0.lock();
        agents.get(agent).is_some_and(|streams| streams.values().any(|(client, _)| client.window() == Some(window)))
    }

    /// The streams of the callers whose requests go to this instance of the server.
    pub fn of(&self, is_per_project: bool, owner: &Owner, wanted: impl Fn(&Listener) -> bool) -> Vec<Listener> {
        let agents = self.0.lock();
        let of_agent = agents.iter().filter(|(agent, _)| owner.agent.as_deref().is_none_or(|only| *only == ***agent));
        let is_owner = |client: &Client| {
            owner.matches(&client.as_requester(client.folder().filter(|_| is_per_project).as_deref()))
        };
        of_agent
            .flat_map(|(_, streams)| streams.values())
            .filter(|listener| wanted(listener) && is_owner(&listener.0))
            .cloned()
            .collect()
    }
}

impl Drop for Listening<'_> {
    fn drop(&mut self) {
        let removed = self
            .0
            .0
            .lock()
            .get_mut(self.1.identity.caller.key())
            .map(|streams| streams.remove(&Arc::as_ptr(self.1).addr()));
        drop(removed);
    }
}
