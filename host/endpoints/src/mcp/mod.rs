//! `/mcp` and `/mcp/servers/{name}`: Streamable HTTP in both eras, and the older HTTP+SSE.

mod modern;
mod placed;
mod respond;
mod sse;

use std::sync::Arc;

use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};
use hyper::body::Incoming;
use mews_callers::{Client, Identity, Session, unsupported_version};
use mews_decision::REACH_SERVERS;
use mews_gateway::{Gateway, Unanswerable};
use mews_wire::{Era, Id, Message, Object, ParseError, Raw, Reply, Request, Revision, Rules, code, headers, method};

use self::placed::Arrival;
use crate::body;
use crate::error::{self, Language};

const SESSION_ID: HeaderName = HeaderName::from_static(headers::SESSION_ID);
const PROTOCOL_VERSION: HeaderName = HeaderName::from_static(headers::PROTOCOL_VERSION);
const MAX_BATCH: usize = 256;

/// For an MCP endpoint, the one server that it serves, if it names one.
pub fn endpoint(path: &str) -> Option<Option<&str>> {
    match path.strip_prefix("/mcp")?.trim_end_matches('/') {
        "" => Some(None),
        rest => rest.strip_prefix("/servers/").filter(|name| !name.contains('/')).map(Some),
    }
}

/// An answer that is given before any request is run.
struct Refusal(StatusCode, Reply);

impl Refusal {
    fn invalid(status: StatusCode, problem: impl std::fmt::Display) -> Self {
        Self(status, Reply::error(code::INVALID_REQUEST, problem))
    }

    /// For one that is given for the form of `body`.
    async fn recorded(self, gateway: &Gateway, client: &Client, body: Bytes) -> Self {
        Box::pin(gateway.auditor.record_malformed(client, body, &self.1)).await;
        self
    }

    fn to(self, id: Option<&Id>) -> Response {
        body::reply(self.0, id, self.1)
    }
}

impl From<Unanswerable> for Refusal {
    fn from(why: Unanswerable) -> Self {
        match why {
            Unanswerable::NoStream => session_gone(),
            Unanswerable::TooMany(limit) => Self::invalid(
                StatusCode::TOO_MANY_REQUESTS,
                format_args!("{limit} requests of this session are unanswered"),
            ),
        }
    }
}

fn text(headers: &HeaderMap, name: impl header::AsHeaderName) -> Option<&str> {
    headers.get(name).and_then(|value| value.to_str().ok())
}

pub async fn handle(gateway: &Arc<Gateway>, identity: Identity, request: http::Request<Incoming>) -> Response {
    let (mut head, body) = request.into_parts();
    let mut client = Client::plain(identity, std::mem::take(&mut head.headers));
    client.server = endpoint(head.uri.path()).flatten().map(Arc::from);
    if let Some(Err(error)) = client.server.as_deref().map(|name| gateway.mcp.require_server(name)) {
        return Language::of(&client.headers).refuse(&error);
    }
    let query = head.uri.query();
    if head.method != Method::POST {
        let detour = Arrival::of(gateway, &head, &client).and_then(Arrival::without_body);
        return placed::follow(detour, async { without_body(gateway, client, &head) }).await;
    }
    let (max_bytes, max_depth) = gateway.mcp.request_limits();
    let body = match body::read(body, max_bytes).await {
        Ok(body) => body,
        Err(error) => {
            let refusal = Refusal::invalid(error::status(&error), &error);
            return refusal.recorded(gateway, &client, Bytes::new()).await.to(None);
        }
    };
    match Message::parse(body.clone(), Rules::strict(max_depth)) {
        Ok(message) => match Arrival::of(gateway, &head, &client).and_then(|arrival| arrival.message(&message)) {
            None => post(gateway, client, query, message).await,
            detour => placed::follow(detour, post(gateway, client, query, message)).await,
        },
        Err(ParseError::Batch(batch)) => Box::pin(place_batch(gateway, client, &head, &batch)).await,
        Err(error) => {
            let mews_wire::Response { id, reply } = error.response();
            Refusal(StatusCode::BAD_REQUEST, reply).recorded(gateway, &client, body).await.to(id.as_ref())
        }
    }
}

fn without_body(gateway: &Arc<Gateway>, mut client: Client, head: &Parts) -> Response {
    let answered = match head.method {
        Method::GET | Method::DELETE if client.headers.contains_key(SESSION_ID) => {
            join(gateway, &mut client).map(|session| {
                if head.method == Method::GET {
                    return respond::stream(gateway.mcp.open_stream(client, &session), None);
                }
                gateway.mcp.end_session(&session);
                StatusCode::OK.into_response()
            })
        }
        Method::GET if client.proxy_id().is_some() && !sse::is_asked_for(&client.headers) => {
            Ok(respond::stream(gateway.mcp.hold_window(client), None))
        }
        Method::GET if sse::is_asked_for(&client.headers) => sse::open(gateway, client, head.uri.path()),
        _ => Ok((StatusCode::METHOD_NOT_ALLOWED, [(header::ALLOW, "POST")]).into_response()),
    };
    answered.unwrap_or_else(|refusal| refusal.to(None))
}

async fn post(gateway: &Arc<Gateway>, mut client: Client, query: Option<&str>, message: Message) -> Response {
    let id = match &message {
        Message::Request(request) => Some(request.id.clone()),
        Message::Notification(_) | Message::Response(_) => None,
    };
    let posted = async {
        if let Some(session) = sse::session_id(query) {
            return sse::post(gateway, client, session, message);
        }
        let is_modern = modern::is_meant(&client.headers, &message);
        match message {
            Message::Request(request) if is_modern => {
                match modern::check(&client.headers, &request).map_err(|reply| Refusal(StatusCode::BAD_REQUEST, reply))
                {
                    Ok(profile) => client.profile = profile,
                    Err(refusal) if REACH_SERVERS.contains(&&*request.method) => {
                        return Err(refusal.recorded(gateway, &client, request.encode().into()).await);
                    }
                    Err(refusal) => return Err(refusal),
                }
                Ok(respond::one(gateway, client, request).await)
            }
            Message::Request(request) if request.method == method::INITIALIZE => {
                Box::pin(initialize(gateway, client, request)).await
            }
            Message::Request(request) => {
                join(gateway, &mut client)?;
                Ok(respond::one(gateway, client, request).await)
            }
            other => {
                if !is_modern {
                    join(gateway, &mut client)?;
                    gateway.mcp.receive(&client, other);
                }
                Ok(StatusCode::ACCEPTED.into_response())
            }
        }
    };
    posted.await.unwrap_or_else(|refusal| refusal.to(id.as_ref()))
}

async fn place_batch(gateway: &Arc<Gateway>, client: Client, head: &Parts, batch: &Raw) -> Response {
    let (apart, whole) = Arrival::of(gateway, head, &client).map(|arrival| arrival.batch(batch)).unwrap_or_default();
    placed::scatter(apart).await;
    let here = post_batch(gateway, client, head.uri.query(), batch);
    placed::follow(whole, async { here.await.unwrap_or_else(|refusal| refusal.to(None)) }).await
}

async fn post_batch(
    gateway: &Arc<Gateway>,
    mut client: Client,
    query: Option<&str>,
    batch: &Raw,
) -> Result<Response, Refusal> {
    let on_stream = sse::session_id(query).map(|id| find(gateway, &client, id)).transpose()?;
    match on_stream.clone() {
        Some(session) => enter(&mut client, session),
        None => join(gateway, &mut client)?,
    };
    let messages = match messages_of(batch, client.profile.revision) {
        Ok(messages) => messages,
        Err(refusal) => return Err(refusal.recorded(gateway, &client, batch.clone().into_bytes()).await),
    };
    let mut requests = Vec::new();
    for message in messages {
        match message {
            Message::Request(request) if on_stream.is_some() => {
                gateway.mcp.answer_on_stream(client.clone(), request)?;
            }
            Message::Request(request) => requests.push(request),
            other => gateway.mcp.receive(&client, other),
        }
    }
    Ok(if requests.is_empty() {
        StatusCode::ACCEPTED.into_response()
    } else {
        respond::batch(gateway, &client, requests).await
    })
}

fn messages_of(batch: &Raw, revision: Revision) -> Result<Vec<Message>, Refusal> {
    let invalid = |problem: &dyn std::fmt::Display| Refusal::invalid(StatusCode::BAD_REQUEST, problem);
    if revision > Revision::V2025_03_26 {
        return Err(invalid(&format_args!("{revision} has no batches")));
    }
    let messages: Result<Vec<_>, _> = Message::parse_batch(batch).take(MAX_BATCH + 1).collect();
    let messages = messages.map_err(|error| invalid(&error))?;
    if !(1..=MAX_BATCH).contains(&messages.len()) {
        return Err(invalid(&format_args!("a batch holds 1 to {MAX_BATCH} messages")));
    }
    Ok(messages)
}

fn open_session(gateway: &Gateway, client: &mut Client, initialize: &Object) -> Result<Arc<Session>, Refusal> {
    let full = || Refusal::invalid(StatusCode::SERVICE_UNAVAILABLE, "every session is in use (limits.sessions)");
    Ok(enter(client, gateway.mcp.open_session(client, initialize).ok_or_else(full)?))
}

async fn initialize(gateway: &Arc<Gateway>, mut client: Client, request: Request) -> Result<Response, Refusal> {
    let session = open_session(gateway, &mut client, &request.params)?;
    let mut response = respond::one(gateway, client, request).await;
    response.headers_mut().extend(HeaderValue::from_str(&session.id).ok().map(|id| (SESSION_ID, id)));
    Ok(response)
}

/// Puts the client in the session that its header names.
fn join(gateway: &Gateway, client: &mut Client) -> Result<Arc<Session>, Refusal> {
    if let Some(version) = text(&client.headers, PROTOCOL_VERSION)
        // Some clients send it twice, which makes a list.
        && version.split(',').any(|version| Revision::parse(version.trim()).is_none_or(|revision| revision.era() == Era::Modern))
    {
        return Err(Refusal(StatusCode::BAD_REQUEST, unsupported_version(version)));
    }
    let missing =
        || Refusal::invalid(StatusCode::BAD_REQUEST, "the Mcp-Session-Id header is missing: send `initialize` first");
    let session = find(gateway, client, text(&client.headers, SESSION_ID).ok_or_else(missing)?)?;
    Ok(enter(client, session))
}

fn find(gateway: &Gateway, client: &Client, id: &str) -> Result<Arc<Session>, Refusal> {
    gateway.mcp.find_session(client, id).ok_or_else(session_gone)
}

fn session_gone() -> Refusal {
    Refusal::invalid(StatusCode::NOT_FOUND, "the session has ended: send `initialize` again")
}

fn enter(client: &mut Client, session: Arc<Session>) -> Arc<Session> {
    client.profile = session.profile();
    client.session.insert(session).clone()
}
