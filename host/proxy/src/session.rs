//! The session of a client that began with `initialize`, which outlives any one session of Mews.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::StreamExt;
use indexmap::IndexMap;
use mews_wire::{Id, Json, Notification, Object, Raw, Reply, Request, Revision, headers, method};
use reqwest::{
    Method, Response, StatusCode,
    header::{HeaderMap, HeaderName, HeaderValue},
};
use tokio::time::sleep;

use crate::{
    link::{Link, REOPEN_DELAY},
    parsed::{LISTS, Parsed},
};

const MAX_REMEMBERED: usize = 10_000;

pub struct Session {
    /// The client's own handshake, to open another session with.
    initialize: Bytes,
    headers: HeaderMap,
    capabilities: Object,
}

impl Session {
    /// Mews answers 404 to an unknown session before it runs anything.
    fn is_gone(&self, response: &Response) -> bool {
        response.status() == StatusCode::NOT_FOUND && self.headers.contains_key(headers::SESSION_ID)
    }
}

/// The requests whose effect a new session would lack: the log level, and subscriptions by their URI.
#[derive(Default)]
pub struct Setup(IndexMap<Option<String>, Request>);

impl Setup {
    /// Notes a request that succeeded.
    pub fn note(&mut self, request: &Request) {
        let uri = || request.params.string("uri").map(String::from);
        match request.method.as_str() {
            method::SUBSCRIBE | method::SET_LOG_LEVEL if self.0.len() < MAX_REMEMBERED => {
                // The client may use the same id again, so a repeat gets one of its own.
                let id = format!("\"mews-stdio-{}\"", self.0.len());
                let id = Id::new(Raw::assume_valid(id)).expect("it is a string");
                self.0.insert(uri(), Request { id, ..request.clone() });
            }
            method::UNSUBSCRIBE => drop(self.0.swap_remove(&uri())),
            _ => {}
        }
    }
}

impl Link {
    pub fn session(&self) -> Option<Arc<Session>> {
        self.session.lock().clone()
    }

    pub async fn initialize(&self, outgoing: &Parsed) {
        self.end_session().await;
        *self.setup.lock() = Setup::default();
        match self.handshake(&outgoing.bytes).await {
            Ok((answer, session)) => {
                *self.session.lock() = session;
                if !self.readdress(outgoing, outgoing.request_ids(), &answer).await {
                    self.pass_on(answer).await;
                }
            }
            Err(reason) => self.fail(outgoing, outgoing.request_ids(), &reason).await,
        }
    }

    /// Gives the answer of Mews and, unless that is an error, the session.
    async fn handshake(&self, initialize: &Bytes) -> Result<(Parsed, Option<Arc<Session>>), String> {
        let response = self.endpoint.send(Method::POST, &HeaderMap::new(), initialize).await?;
        let mut headers = HeaderMap::new();
        if let Some(id) = response.headers().get(headers::SESSION_ID) {
            headers.insert(headers::SESSION_ID, id.clone());
        }
        let mut incoming = self.open(response).await.map_err(|refusal| refusal.reason)?;
        while let Some(parsed) = incoming.next().await {
            let Some(reply) = parsed.replies().next().map(|(_, reply)| reply.clone()) else {
                self.pass_on(parsed).await;
                continue;
            };
            let Reply::Result(result) = reply else { return Ok((parsed, None)) };
            if let Some(version) = result.string("protocolVersion").and_then(|text| HeaderValue::from_str(&text).ok()) {
                headers.insert(headers::PROTOCOL_VERSION, version);
            }
            let capabilities = result.object("capabilities").unwrap_or(Object::EMPTY);
            return Ok((parsed, Some(Arc::new(Session { initialize: initialize.clone(), headers, capabilities }))));
        }
        Err(self.endpoint.lost())
    }

    pub async fn post_in_session(&self, outgoing: &Parsed) -> Result<Response, String> {
        let Some(session) = self.session() else {
            return self.endpoint.send(Method::POST, &HeaderMap::new(), &outgoing.bytes).await;
        };
        let response = self.endpoint.send(Method::POST, &session.headers, &outgoing.bytes).await?;
        // An answer or a notification speaks of the old session, and could be misread in a new one.
        if !session.is_gone(&response) || outgoing.request_ids().next().is_none() {
            return Ok(response);
        }
        self.endpoint.send(Method::POST, &self.renew(&session).await?.headers, &outgoing.bytes).await
    }

    async fn renew(&self, gone: &Arc<Session>) -> Result<Arc<Session>, String> {
        let _renewal = self.renewal.lock().await;
        if let Some(current) = self.session().filter(|current| !Arc::ptr_eq(current, gone)) {
            return Ok(current);
        }
        let (_, session) = self.handshake(&gone.initialize).await?;
        let session = session.ok_or("Mews ended the session and refused a new one. Restart this client.")?;
        let mut setup = vec![Notification::new(method::INITIALIZED, Object::EMPTY).encode()];
        setup.extend(self.setup.lock().0.values().map(Request::encode));
        for message in setup {
            let response = self.endpoint.send(Method::POST, &session.headers, &message.into()).await?;
            if let Ok(incoming) = self.open(response).await {
                incoming.any(async |parsed| parsed.replies().next().is_some()).await;
            }
        }
        *self.session.lock() = Some(Arc::clone(&session));
        Ok(session)
    }

    /// Holds the GET stream, on which Mews says what belongs to no request.
    pub async fn follow_session(&self) {
        let mut was_interrupted = false;
        while let Some(session) = self.session() {
            match self.endpoint.send(Method::GET, &session.headers, &Bytes::new()).await {
                Ok(response) if response.status() == StatusCode::METHOD_NOT_ALLOWED => return,
                Ok(response) if session.is_gone(&response) => drop(self.renew(&session).await),
                Ok(response) if response.status().is_success() => {
                    if was_interrupted {
                        self.announce_changes(&session).await;
                    }
                    if let Ok(incoming) = self.open(response).await {
                        incoming.for_each(|parsed| self.pass_on(parsed)).await;
                    }
                }
                _ => {}
            }
            was_interrupted = true;
            sleep(REOPEN_DELAY).await;
        }
    }

    /// For a client with no session, holds a stream by which Mews knows that its window is still open.
    pub async fn hold_window(&self) {
        self.served_modern.notified().await;
        let version = HeaderValue::from_static(Revision::MODERN.as_str());
        let headers = HeaderMap::from_iter([(HeaderName::from_static(headers::PROTOCOL_VERSION), version)]);
        loop {
            match self.endpoint.send(Method::GET, &headers, &Bytes::new()).await {
                Ok(response) if response.status() == StatusCode::METHOD_NOT_ALLOWED => return,
                Ok(mut response) => while let Ok(Some(_)) = response.chunk().await {},
                Err(_) => {}
            }
            sleep(REOPEN_DELAY).await;
        }
    }

    /// Lists may have changed while there was no stream to say so.
    async fn announce_changes(&self, session: &Session) {
        for (list, changed) in LISTS {
            if session.capabilities.json().at(&[list, "listChanged"]).and_then(Json::as_bool) == Some(true) {
                self.print(Notification::new(changed, Object::EMPTY).encode()).await;
            }
        }
    }

    pub async fn end_session(&self) {
        let session = self.session.lock().take();
        if let Some(session) = session.filter(|session| session.headers.contains_key(headers::SESSION_ID)) {
            // A session that is not ended expires.
            let _ = self.endpoint.send(Method::DELETE, &session.headers, &Bytes::new()).await;
        }
    }
}
