//! HTTP+SSE (2024-11-05): a stream that names where to post, and carries every answer.

use std::sync::Arc;

use axum::response::{IntoResponse, Response};
use http::{HeaderMap, StatusCode};
use mews_callers::{Client, Session};
use mews_gateway::Gateway;
use mews_wire::{Message, Object, Revision};

use super::{PROTOCOL_VERSION, Refusal, enter, find, open_session, respond, text};

const SESSION_KEY: &str = "sessionId=";

/// Ends the session when its stream is dropped.
pub struct Ending(Arc<Gateway>, Arc<Session>);

impl Drop for Ending {
    fn drop(&mut self) {
        self.0.mcp.end_session(&self.1);
    }
}

pub fn is_asked_for(headers: &HeaderMap) -> bool {
    respond::takes_events(headers)
        && text(headers, PROTOCOL_VERSION).and_then(Revision::parse) != Some(Revision::MODERN)
}

pub fn session_id(query: Option<&str>) -> Option<&str> {
    query?.split('&').find_map(|pair| pair.strip_prefix(SESSION_KEY))
}

pub(super) fn open(gateway: &Arc<Gateway>, mut client: Client, path: &str) -> Result<Response, Refusal> {
    let session = open_session(gateway, &mut client, &Object::EMPTY)?;
    let endpoint = format!(
        "event: endpoint\ndata: {}{path}?{SESSION_KEY}{}\n\n",
        gateway.snapshot.config().base_path(),
        session.id
    );
    Ok(respond::stream(gateway.mcp.open_stream(client, &session), Some((endpoint, Ending(gateway.clone(), session)))))
}

pub(super) fn post(
    gateway: &Arc<Gateway>,
    mut client: Client,
    session: &str,
    message: Message,
) -> Result<Response, Refusal> {
    let session = find(gateway, &client, session)?;
    enter(&mut client, session);
    match message {
        Message::Request(request) => gateway.mcp.answer_on_stream(client, request)?,
        other => gateway.mcp.receive(&client, other),
    }
    Ok(StatusCode::ACCEPTED.into_response())
}
