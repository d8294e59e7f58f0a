//! Hands a request to the replica that has what it needs, and that replica's answer to the client.

use std::net::IpAddr;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::future::join_all;
use http::request::Parts;
use http::{HeaderMap, HeaderName, Method, Request, StatusCode, header};
use mews_callers::Client;
use mews_contract::{Error, ErrorKind};
use mews_gateway::Gateway;
use mews_replicas::{Elsewhere, Peer};
use mews_wire::{Id, Reply, code};
use serde_json::json;
use tokio::time::timeout;

use crate::credentials::BRIDGE_SECRET;
use crate::{body, error};

const VOUCHER: HeaderName = HeaderName::from_static("x-mews-forwarded");
const CONNECT_PATIENCE: Duration = Duration::from_secs(2);
/// A replica that hangs holds up what goes to all of them for no longer.
const COPY_PATIENCE: Duration = Duration::from_secs(5);

/// They describe one connection, or one framing of the body.
const HOP_BY_HOP: [&str; 8] =
    ["connection", "content-length", "expect", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade"];

static HTTP: LazyLock<reqwest::Result<reqwest::Client>> = LazyLock::new(|| {
    let builder = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
    builder.connect_timeout(CONNECT_PATIENCE).pool_max_idle_per_host(64).build()
});

/// Among the extensions of a request that may be forwarded: it came to a replica, and not from another.
#[derive(Clone, Copy)]
pub struct Forwardable(IpAddr);

fn credential(headers: &HeaderMap) -> [&[u8]; 2] {
    [header::AUTHORIZATION, BRIDGE_SECRET].map(|name| headers.get(name).map_or(&[][..], |value| value.as_bytes()))
}

/// On a replica, the address that a request really came from. It is then authenticated like any other.
pub fn admit<B>(gateway: &Gateway, request: &mut Request<B>, peer: IpAddr) -> Result<IpAddr, Error> {
    let Some(voucher) = request.headers_mut().remove(VOUCHER) else {
        request.extensions_mut().insert(Forwardable(peer));
        return Ok(peer);
    };
    let from = gateway.replicas.vouched_for(voucher.to_str().unwrap_or_default(), &credential(request.headers()));
    from.ok_or_else(|| Error::new(ErrorKind::Misdirected, "forward_refused"))
}

pub struct Relay {
    gateway: Arc<Gateway>,
    from: IpAddr,
    method: Method,
    target: String,
    headers: HeaderMap,
    body: Bytes,
    /// Of the JSON-RPC request in the body.
    pub id: Option<Id>,
    /// The answer is a stream that only the client or a shutdown ends.
    pub is_endless: bool,
}

enum Failure {
    NotSent,
    /// The replica may have acted on it.
    Broken,
}

impl Relay {
    /// `head` has given its headers to `client`.
    pub fn new(
        gateway: &Arc<Gateway>,
        Forwardable(from): Forwardable,
        head: &Parts,
        client: &Client,
        body: Bytes,
    ) -> Self {
        Self {
            gateway: gateway.clone(),
            from,
            method: head.method.clone(),
            target: head.uri.path_and_query().map_or("/", |target| target.as_str()).to_owned(),
            headers: end_to_end(client.headers.clone()),
            body,
            id: None,
            is_endless: head.method == Method::GET,
        }
    }

    /// `here` answers unless another replica does.
    pub async fn deliver(self, elsewhere: Elsewhere, here: impl Future<Output = Response>) -> Response {
        let peers = match self.gateway.replicas.peers_for(elsewhere).await {
            Ok(peers) => peers,
            Err(error) => return self.refusal(error::status(&error), &error),
        };
        if elsewhere == Elsewhere::Everywhere {
            let copies = join_all(peers.iter().map(|peer| timeout(COPY_PATIENCE, self.send(peer))));
            return tokio::join!(here, copies).0;
        }
        for peer in &peers {
            match self.send(peer).await {
                Ok(answer) => return self.passed_on(answer),
                Err(Failure::NotSent) => {}
                Err(Failure::Broken) => {
                    return self
                        .refusal(StatusCode::BAD_GATEWAY, &Error::new(ErrorKind::Unavailable, "replica_failed"));
                }
            }
        }
        match elsewhere {
            Elsewhere::Only(_) => {
                // Clients read a JSON-RPC error only from a successful exchange.
                let status = if self.id.is_some() { StatusCode::OK } else { StatusCode::GONE };
                self.refusal(status, &Error::new(ErrorKind::Unavailable, "replica_gone"))
            }
            _ => here.await,
        }
    }

    async fn send(&self, peer: &Peer) -> Result<reqwest::Response, Failure> {
        let failed = |failure, cause: &dyn std::fmt::Display| {
            tracing::warn!("cannot forward a request to the replica at {}: {cause}", peer.url);
            failure
        };
        let http = HTTP.as_ref().map_err(|error| failed(Failure::Broken, error))?;
        let request = http.request(self.method.clone(), format!("{}{}", peer.url, self.target));
        let voucher = self.gateway.replicas.voucher(peer, self.from, &credential(&self.headers));
        match request.headers(self.headers.clone()).header(VOUCHER, voucher).body(self.body.clone()).send().await {
            Ok(answer) if answer.status() == StatusCode::MISDIRECTED_REQUEST => {
                Err(failed(Failure::NotSent, &"another process has its address, or the clocks differ by a minute"))
            }
            Ok(answer) => Ok(answer),
            Err(error) if error.is_connect() => Err(failed(Failure::NotSent, &"it takes no connection")),
            // The URL may hold a session's id.
            Err(error) => Err(failed(Failure::Broken, &error.without_url())),
        }
    }

    /// Dropping it hangs up on the other replica, as the client did here.
    fn passed_on(&self, answer: reqwest::Response) -> Response {
        let (mut head, body) = http::Response::from(answer).into_parts();
        head.headers = end_to_end(head.headers);
        // This replica's guard adds its own.
        head.headers.remove(header::VARY);
        let body = match self.is_endless {
            true => Body::from_stream(
                Body::new(body).into_data_stream().take_until(self.gateway.tasks.closing.clone().cancelled_owned()),
            ),
            false => Body::new(body),
        };
        Response::from_parts(head, body)
    }

    fn refusal(&self, status: StatusCode, error: &Error) -> Response {
        let data = json!({"mews/code": error.code()}).to_string();
        body::reply(status, self.id.as_ref(), Reply::error_with(code::INTERNAL_ERROR, error, Some(&data)))
    }
}

fn end_to_end(mut headers: HeaderMap) -> HeaderMap {
    for name in HOP_BY_HOP {
        headers.remove(name);
    }
    headers
}
