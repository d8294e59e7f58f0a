//! Streamable HTTP, and the HTTP+SSE transport of 2024-11-05.

mod body;
mod endpoint;
mod events;
mod gzip;
mod redirect;
mod stream;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use http::{HeaderValue, Method, Response, StatusCode};
use mews_config::Reach;
use mews_wire::headers::SESSION_ID;
use mews_wire::{Era, Message, Object, Reply, Rules, code};

use self::body::Body;
pub(crate) use self::endpoint::Endpoint;
pub(crate) use self::events::Events;
pub(crate) use self::stream::{listen, open_sse, resume};
use crate::error::reason;
use crate::link::liveness::FORGOTTEN;
use crate::link::{Link, Transport};
use crate::outgoing::Headers;
use crate::{Challenge, Error, ErrorCode, Remedy};

const MAX_ERROR_BODY: usize = 1 << 20;
const ABOUT_A_SESSION: [&str; 9] = [
    "session id",
    "session-id",
    "sessionid",
    "not initialized",
    "session expired",
    "session not found",
    "session is unknown",
    "unknown session",
    "invalid session",
];

/// How a server took a message.
pub(crate) enum Answer {
    /// If a reply is due, it comes on the link's own stream.
    Accepted,
    Body(Bytes),
    Events(Box<Events>),
}

pub(crate) fn endpoint(link: &Link) -> &Endpoint {
    let Transport::Http(endpoint) = &link.transport else { unreachable!("only HTTP links come here") };
    endpoint
}

pub(crate) async fn post(link: Arc<Link>, headers: Headers, body: Bytes) -> Result<Answer, Error> {
    let response = endpoint(&link).send(Method::POST, &headers, &body).await.map_err(|error| noted(&link, error))?;
    if !response.status().is_success() {
        return Err(noted(&link, Box::pin(refusal(&link, response)).await));
    }
    if !link.is_established()
        && let Some(session) = response.headers().get(SESSION_ID)
    {
        endpoint(&link).set_header(SESSION_ID, HeaderValue::from_bytes(session.as_bytes()).ok());
    }
    let limit = link.server.limits.server_message_bytes;
    let is_accepted = response.status() == StatusCode::ACCEPTED || link.replies_by_stream();
    if !is_accepted && is_event_stream(&response) {
        let mut events = Box::new(Events::new(response.into_body(), limit, None));
        events.is_greeting = !link.is_established();
        return Ok(Answer::Events(events));
    }
    let body = response.into_body().collect(limit).await?;
    Ok(if is_accepted || body.is_empty() { Answer::Accepted } else { Answer::Body(body) })
}

fn is_event_stream(response: &Response<Body>) -> bool {
    const TYPE: &[u8] = b"text/event-stream";
    let declared = response.headers().get(CONTENT_TYPE).and_then(|value| value.as_bytes().get(..TYPE.len()));
    declared.is_some_and(|declared| declared.eq_ignore_ascii_case(TYPE))
}

/// As [`failure`], for a request that the server should serve: the host hears what sign-in that would take.
async fn refusal(link: &Link, response: Response<Body>) -> Error {
    let header = challenge_in(&response);
    let (host, error) = (&link.server.host, failure(link, response).await);
    let (challenge, code) = match error.status {
        _ if error.code == ErrorCode::SessionExpired => return error,
        Some(StatusCode::UNAUTHORIZED) => (Challenge::Unauthorized(&header), ErrorCode::SignInRequired),
        Some(StatusCode::FORBIDDEN) => (Challenge::Forbidden(&header), ErrorCode::ScopeRequired),
        _ => return error,
    };
    if !endpoint(link).is_signed_in() && host.credential(&link.owner).is_some() {
        return Error::sign_in_changed();
    }
    match host.challenged(&link.owner, challenge).await {
        _ if error.code == ErrorCode::KeyRefused => error,
        Some(Remedy::SignIn(advice)) => Error { code, message: format!("{}; {advice}", error.message), ..error },
        Some(Remedy::SignedIn) => Error::sign_in_changed(),
        Some(Remedy::Failed(cause)) => Error { code: ErrorCode::KeyRefused, message: cause, ..error },
        None => error,
    }
}

/// Whether a 401 would be about a configured key. Beside one for a firewall, a server may still point to its sign-in.
fn blames_key(link: &Link, response: &Response<Body>) -> bool {
    let Reach::Remote(remote) = &link.server.config.reach else { return false };
    let wants_sign_in = remote.oauth.is_some() && challenge_in(response).contains("resource_metadata");
    remote.has_key && !wants_sign_in && !endpoint(link).is_signed_in()
}

fn challenge_in(response: &Response<Body>) -> String {
    let values = response.headers().get_all(WWW_AUTHENTICATE).iter().filter_map(|value| value.to_str().ok());
    values.collect::<Vec<_>>().join(", ")
}

/// Makes an error of a response that is not a success.
async fn failure(link: &Link, response: Response<Body>) -> Error {
    let (status, blames_key) = (response.status(), blames_key(link, &response));
    let body = response.into_body().collect(MAX_ERROR_BODY).await.unwrap_or_default();
    let reply = match Message::parse(body.clone(), Rules::ANY) {
        Ok(Message::Response(response)) => Some(response.reply).filter(|reply| reply.error_code().is_some()),
        _ => None,
    };
    let is_about_request = matches!(
        reply.as_ref().and_then(|reply| reply.error_code()),
        Some(code::METHOD_NOT_FOUND | code::INVALID_PARAMS | code::RESOURCE_NOT_FOUND)
    );
    let has_session = !is_about_request && link.has_session();
    // The specification says 404, but servers modelled on the TypeScript SDK's examples say 400, and others 401, 409 or 503.
    let blames_session = || {
        let text = String::from_utf8_lossy(&body).to_ascii_lowercase();
        ABOUT_A_SESSION.iter().any(|words| text.contains(words))
    };
    let (code, mut message) = match status.as_u16() {
        400..500 | 503 if has_session && (status == 404 || blames_session()) => {
            (ErrorCode::SessionExpired, FORGOTTEN.to_owned())
        }
        401 if blames_key => (ErrorCode::KeyRefused, "the key was refused (HTTP 401)".to_owned()),
        401 => (ErrorCode::SignInRequired, "the server asks for a sign-in or a valid key (HTTP 401)".to_owned()),
        300..400 => (ErrorCode::Http, format!("the server answered HTTP {status}: make the new address the `url`")),
        _ => (ErrorCode::Http, format!("the server answered HTTP {status}")),
    };
    // A refusal of a key may quote a part of it, which would not be recognised.
    let said = reply.clone().or_else(|| explanation(&body).filter(|_| status != 401));
    message.extend(said.map(|said| format!(": {}", reason(&said))));
    let may_have_run = !status.is_client_error();
    Error { code, message, may_have_run, reply: reply.map(Box::new), status: Some(status) }
}

/// What a proxy or a web framework says in a body that is not JSON-RPC. Of a page of HTML, that is its title.
fn explanation(body: &Bytes) -> Option<Reply> {
    let text = match Object::parse(body.clone(), Rules::ANY) {
        Ok(json) => {
            ["message", "error_description", "detail", "error"].iter().find_map(|key| json.string(key))?.into_owned()
        }
        Err(_) => {
            let page = str::from_utf8(body).ok()?;
            let title = page.split_once("<title>").and_then(|(_, rest)| rest.split('<').next());
            title.or(Some(page).filter(|text| !text.contains('<')))?.trim().to_owned()
        }
    };
    (!text.is_empty()).then(|| Reply::error(code::INTERNAL_ERROR, text))
}

/// Closes the link if the error shows it to be of no more use.
fn noted(link: &Arc<Link>, error: Error) -> Error {
    let is_dead = matches!(
        error.code,
        ErrorCode::Unreachable | ErrorCode::SessionExpired | ErrorCode::SignInRequired | ErrorCode::KeyRefused
    );
    if link.is_established() && is_dead {
        link.close(error.clone());
    } else if link.is_established() && suggests_another_era(link, &error) {
        *link.server.era.lock() = None;
        link.close(Error::new(ErrorCode::SessionExpired, "the server has changed its protocol"));
    }
    error
}

/// Whether a server of the other era seems to have taken over the URL.
fn suggests_another_era(link: &Link, error: &Error) -> bool {
    let misses_handshake = || {
        let complaint = error.reply.as_deref().map(reason).unwrap_or_default().to_ascii_lowercase();
        complaint.is_empty() || ["session", "version", "initializ"].iter().any(|word| complaint.contains(word))
    };
    match (link.revision().era(), error.reply_code()) {
        (_, Some(code::UNSUPPORTED_VERSION)) | (Era::Legacy, Some(code::HEADER_MISMATCH)) => true,
        (Era::Modern, Some(code::HEADER_MISMATCH | code::MISSING_CAPABILITY | code::INVALID_PARAMS)) => false,
        (era, _) => era == Era::Modern && error.status == Some(StatusCode::BAD_REQUEST) && misses_handshake(),
    }
}

/// Tells the server that its session is over, if it has one.
pub(crate) fn end_session(link: &Arc<Link>) {
    if link.is_http() && endpoint(link).has_header(SESSION_ID) {
        let closed = link.clone();
        let delete = async move {
            let nothing = Bytes::new();
            let _ = tokio::time::timeout(Duration::from_secs(2), endpoint(&closed).send(Method::DELETE, &[], &nothing))
                .await;
        };
        link.server.tasks.spawn_on(delete, &link.server.runtime);
    }
}
