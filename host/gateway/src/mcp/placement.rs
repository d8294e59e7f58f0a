//! Which replica a message is for. Any serves a plain call; what needs something live goes to the one that has it.

use std::sync::Arc;

use mews_callers::{Client, Session, Turn, asker};
use mews_replicas::{Elsewhere, ReplicaId};
use mews_wire::{Message, Request, method};

use crate::mcp::Mcp;
use crate::task_ids::task_replica;

impl Mcp {
    /// Where the session's stream, subscriptions and tasks are, unless that is here.
    pub fn home_of(&self, client: &Client, session: Option<&Session>) -> Option<Elsewhere> {
        let home = client.identity.turn().map(|turn| turn.binding.replica).or(session.map(|session| session.replica));
        self.other(home).map(Elsewhere::Home)
    }

    /// `None` for a message that is served here alone.
    pub fn placement(&self, client: &Client, session: Option<&Session>, message: &Message) -> Option<Elsewhere> {
        match message {
            Message::Request(request) => self.placement_of_request(client, session, request),
            Message::Response(answer) => {
                self.other(session.and(answer.id.as_ref()).and_then(asker)).map(Elsewhere::Only)
            }
            Message::Notification(notification) => {
                let concerns_calls = matches!(&*notification.method, method::CANCELLED | method::ROOTS_CHANGED);
                (concerns_calls && session.is_some()).then_some(Elsewhere::Everywhere)
            }
        }
    }

    fn placement_of_request(&self, client: &Client, session: Option<&Session>, request: &Request) -> Option<Elsewhere> {
        let given = |key| request.params.get(key).filter(|value| !value.is_null());
        if let (None, Some(state)) = (session, given("requestState")) {
            return self.other(self.parked.keeper(state)).map(Elsewhere::Only);
        }
        let task = match &*request.method {
            method::SET_LOG_LEVEL => return session.map(|_| Elsewhere::Everywhere),
            method::SUBSCRIBE | method::UNSUBSCRIBE | method::LIST_TASKS => return self.home_of(client, session),
            method::GET_TASK | method::CANCEL_TASK | method::UPDATE_TASK | method::TASK_RESULT => given("taskId"),
            method::LISTEN => given("notifications").and_then(|filter| filter.get("taskIds")?.elements().next()),
            _ => None,
        };
        match task.and_then(|id| task_replica(&id.as_str()?)) {
            Some(replica) => self.other(Some(replica)).map(Elsewhere::Home),
            None if given("task").is_some() => self.home_of(client, session),
            None => self.home_of_calls(client, session),
        }
    }

    /// Like [`Self::home_of`], for a caller whose calls build on each other in one process.
    pub fn home_of_calls(&self, client: &Client, session: Option<&Session>) -> Option<Elsewhere> {
        let home = self.home_of(client, session)?;
        // A turn's folders are on one machine, and what it has sent in a resumed run is in one memory.
        let is_tied = |turn: &Arc<Turn>| turn.binding.repeats_run || !turn.binding.folders.is_empty();
        if client.identity.turn().is_some_and(is_tied) || session.is_some_and(|session| !session.is_portable) {
            return Some(home);
        }
        let snapshot = self.snapshot.load();
        let view = snapshot.common_view(client);
        let mut servers = snapshot.sources.iter().map(|source| &source.server);
        let has_own_process = servers.any(|server| {
            // Only its home may know the client's root, and so its project.
            server.is_per_session()
                && (view.name_of(&server.name).is_some() || snapshot.visibility.has_projects())
                && snapshot.agent_of(&client.identity).is_some_and(|agent| agent.may_reach(server))
        });
        has_own_process.then_some(home)
    }

    fn other(&self, replica: Option<ReplicaId>) -> Option<ReplicaId> {
        replica.filter(|replica| *replica != self.replica)
    }
}
