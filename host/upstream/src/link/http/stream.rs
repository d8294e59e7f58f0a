//! The streams that a legacy server is asked for with GET.

use std::future::poll_fn;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::ACCEPT;
use http::{HeaderName, HeaderValue, Method, StatusCode};
use mews_wire::framing::Frame;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout};

use super::events::{Events, Position};
use super::{Answer, endpoint, failure, is_event_stream, noted, refusal};
use crate::link::Link;
use crate::pace::{Backoff, Pace};
use crate::{Error, ErrorCode};

/// Some servers hold back their headers until they have an event.
const OPENING_PATIENCE: Duration = Duration::from_millis(500);
const DEFAULT_RETRY: Duration = Duration::from_millis(250);
const SHORTEST_RETRY: Duration = Duration::from_millis(20);
const RESUME_ATTEMPTS: usize = 3;

async fn get(link: &Link, from: Option<&Position>) -> Result<Events, Error> {
    let mut headers = vec![(ACCEPT, HeaderValue::from_static("text/event-stream"))];
    headers.extend(from.map(|from| (HeaderName::from_static("last-event-id"), from.last_id.clone())));
    let response = endpoint(link).send(Method::GET, &headers, &Bytes::new()).await?;
    if !response.status().is_success() {
        // Once there is a session, the server need not offer a stream at all.
        return Err(if link.is_established() { failure(link, response).await } else { refusal(link, response).await });
    }
    if !is_event_stream(&response) {
        return Err(Error::new(ErrorCode::Protocol, "the server's response is not an event stream"));
    }
    Ok(Events::new(response.into_body(), link.server.limits.server_message_bytes, from))
}

async fn relay(link: &Arc<Link>, events: &mut Events) -> Result<(), Error> {
    let mut pace = Pace::new();
    while let Some(frame) = poll_fn(|cx| events.poll_message(cx)).await? {
        let size = if let Frame::Line(line) = &frame { line.len() } else { link.server.limits.server_message_bytes };
        pace.after_message(size, link.receive(frame)).await;
    }
    Ok(())
}

/// Takes up a call's stream where it broke off. The request itself is not sent again.
pub(crate) async fn resume(link: Arc<Link>, from: Position) -> Result<Answer, Error> {
    let mut attempts = 0;
    loop {
        sleep(from.retry.unwrap_or(DEFAULT_RETRY).max(SHORTEST_RETRY)).await;
        attempts += 1;
        match get(&link, Some(&from)).await {
            Ok(events) => return Ok(Answer::Events(Box::new(events))),
            Err(error) if attempts < RESUME_ATTEMPTS && !error.is_rejection() => {}
            Err(error) => {
                let message = format!("the response broke off and could not be resumed: {error}");
                return Err(Error::new(ErrorCode::Disconnected, message).after_sending());
            }
        }
    }
}

/// Opens the stream for messages outside calls, and keeps it open for as long as the link is.
pub(crate) async fn listen(link: &Arc<Link>) {
    let (opening, opened) = oneshot::channel();
    link.spawn(keep_listening(link.clone(), opening));
    let _ = timeout(OPENING_PATIENCE, opened).await;
}

async fn keep_listening(link: Arc<Link>, opening: oneshot::Sender<()>) {
    let (mut opening, mut backoff) = (Some(opening), Backoff::default());
    let (mut position, mut has_worked, mut has_gap) = (None, false, false);
    loop {
        let began = Instant::now();
        let opened = get(&link, position.as_ref()).await;
        opening.take();
        match opened {
            Ok(mut events) => {
                if has_gap {
                    link.stale.notify_one();
                }
                has_worked = true;
                has_gap = relay(&link, &mut events).await.is_err();
                position = events.position();
            }
            // The stream is optional, and a missing route looks like an expired session.
            Err(error) if !has_worked && (error.is_rejection() || error.status == Some(StatusCode::UNAUTHORIZED)) => {
                return;
            }
            Err(error) => {
                if noted(&link, error).is_rejection() {
                    (position, has_gap) = (None, true);
                }
            }
        }
        let asked = position.as_ref().and_then(|position: &Position| position.retry);
        sleep(backoff.after(began).max(asked.unwrap_or_default())).await;
    }
}

/// Begins the transport of 2024-11-05: one stream carries all replies, and first says where to post.
pub(crate) async fn open_sse(link: &Arc<Link>) -> Result<(), Error> {
    let mut events = get(link, None).await?;
    loop {
        match events.next_event().await? {
            Some((name, Frame::Line(location))) if name == "endpoint" => {
                break endpoint(link).move_to(location.trim_ascii())?;
            }
            Some(_) => {}
            None => return Err(Error::new(ErrorCode::Protocol, "the event stream named no endpoint")),
        }
    }
    link.expect_replies_by_stream();
    let reader = link.clone();
    link.spawn(async move {
        let ended = Error::new(ErrorCode::Disconnected, "the server ended its event stream");
        reader.close(relay(&reader, &mut events).await.err().unwrap_or(ended));
    });
    Ok(())
}
