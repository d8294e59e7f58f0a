//! `/mcp` on a replica: finds the requests that are for another, and sends them there.

use std::sync::Arc;

use axum::response::Response;
use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::Method;
use http::request::Parts;
use mews_callers::{Client, Session};
use mews_gateway::Gateway;
use mews_replicas::Elsewhere;
use mews_wire::{Message, Raw, method};

use super::{MAX_BATCH, SESSION_ID, sse, text};
use crate::relay::{Forwardable, Relay};

/// Where a request goes, with all that is needed to send it there.
pub struct Detour(Relay, Elsewhere);

/// Boxed, to keep it out of the future of a call that stays.
pub fn follow<'a>(
    detour: Option<Box<Detour>>,
    here: impl Future<Output = Response> + Send + 'a,
) -> BoxFuture<'a, Response> {
    match detour {
        Some(detour) => detour.0.deliver(detour.1, here).boxed(),
        None => here.boxed(),
    }
}

/// A request that may be forwarded.
pub struct Arrival<'a> {
    gateway: &'a Arc<Gateway>,
    forwardable: Forwardable,
    head: &'a Parts,
    client: &'a Client,
    session: Option<Arc<Session>>,
    /// Its answers go to a stream of HTTP+SSE.
    is_on_stream: bool,
}

impl<'a> Arrival<'a> {
    /// `None` too for a session that has ended, which any replica can say.
    pub fn of(gateway: &'a Arc<Gateway>, head: &'a Parts, client: &'a Client) -> Option<Self> {
        let forwardable = *head.extensions.get()?;
        let on_stream = sse::session_id(head.uri.query());
        let session = match on_stream.or_else(|| text(&client.headers, SESSION_ID)) {
            Some(id) => Some(gateway.mcp.find_session(client, id)?),
            None => None,
        };
        Some(Self { gateway, forwardable, head, client, session, is_on_stream: on_stream.is_some() })
    }

    fn detour(&self, elsewhere: Elsewhere, body: Bytes) -> Box<Detour> {
        Box::new(Detour(Relay::new(self.gateway, self.forwardable, self.head, self.client, body), elsewhere))
    }

    fn placement(&self, message: &Message) -> Option<Elsewhere> {
        let session = self.session.as_deref();
        match self.is_on_stream {
            true => self.gateway.mcp.home_of(self.client, session),
            false => self.gateway.mcp.placement(self.client, session, message),
        }
    }

    /// For a GET or a DELETE.
    pub fn without_body(self) -> Option<Box<Detour>> {
        let elsewhere = match self.head.method {
            Method::DELETE => self.session.as_ref().map(|_| Elsewhere::Everywhere),
            _ => self.gateway.mcp.home_of(self.client, self.session.as_deref()),
        };
        Some(self.detour(elsewhere?, Bytes::new()))
    }

    pub fn message(&self, message: &Message) -> Option<Box<Detour>> {
        let mut detour = self.detour(self.placement(message)?, message.encode().into());
        if let Message::Request(request) = message {
            detour.0.id = Some(request.id.clone());
            detour.0.is_endless = request.method == method::LISTEN;
        }
        Some(detour)
    }

    /// What must reach other replicas as messages of their own, and where the batch as a whole goes.
    pub fn batch(self, batch: &Raw) -> (Vec<Detour>, Option<Box<Detour>>) {
        let (mut apart, mut whole) = (Vec::new(), None);
        for message in Message::parse_batch(batch).take(MAX_BATCH).flatten() {
            match self.placement(&message) {
                Some(home @ Elsewhere::Home(_)) => whole = whole.or(Some(home)),
                Some(elsewhere) => apart.push(*self.detour(elsewhere, message.encode().into())),
                None => {}
            }
        }
        (apart, whole.map(|home| self.detour(home, batch.clone().into_bytes())))
    }
}

/// Delivers each, and drops the answers.
pub async fn scatter(detours: Vec<Detour>) {
    for Detour(relay, elsewhere) in detours {
        relay.deliver(elsewhere, async { Response::default() }).await;
    }
}
