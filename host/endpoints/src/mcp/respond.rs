//! Answers as JSON when there is only a reply, and as an event stream when something comes before it.

use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use axum::response::Response;
use futures_util::{FutureExt, Stream, StreamExt, stream};
use http::{HeaderMap, StatusCode, header};
use mews_callers::Client;
use mews_gateway::{Answering, Gateway, Step};
use mews_wire::{Era, Message, Reply, Request, code, framing};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout, timeout_at};

use crate::body;

/// A proxy gives up on a request that stays without an answer, so one begins after this long.
const QUIET: Duration = Duration::from_secs(10);

pub fn takes_events(headers: &HeaderMap) -> bool {
    headers
        .get_all(header::ACCEPT)
        .iter()
        .any(|accepted| accepted.to_str().is_ok_and(|accepted| accepted.contains("text/event-stream")))
}

fn status(reply: &Reply, era: Era) -> StatusCode {
    match (reply.error_code(), era) {
        (Some(code::METHOD_NOT_FOUND), Era::Modern) => StatusCode::NOT_FOUND,
        (Some(code::HEADER_MISMATCH | code::MISSING_CAPABILITY | code::UNSUPPORTED_VERSION), Era::Modern) => {
            StatusCode::BAD_REQUEST
        }
        _ => StatusCode::OK,
    }
}

fn as_events(messages: impl Stream<Item = Message> + Send + 'static) -> Response {
    body::events(messages.map(|message| framing::event(message.encode())))
}

async fn next_step(answering: &mut Answering, streams: bool) -> Option<Step> {
    if streams { answering.next().await } else { answering.reply().await.map(Step::Reply) }
}

pub async fn one(gateway: &Arc<Gateway>, client: Client, request: Request) -> Response {
    let (id, era, streams) = (request.id.clone(), client.era(), takes_events(&client.headers));
    let mut answering = gateway.mcp.answer(client, request);
    match timeout(QUIET, next_step(&mut answering, streams)).await {
        Ok(Some(Step::Reply(reply))) => body::reply(status(&reply, era), Some(&id), reply),
        Err(_) if !streams => body::late_json(async move {
            answering.reply().await.map(|reply| reply.encode(Some(&id), &[])).unwrap_or_default()
        }),
        first => as_events(stream::iter(first.ok().flatten()).chain(answering).map(move |step| step.into_message(&id))),
    }
}

pub async fn batch(gateway: &Arc<Gateway>, client: &Client, requests: Vec<Request>) -> Response {
    let streams = takes_events(&client.headers);
    // Each in a task: a client that is slow to read one reply must not freeze the others in mid-transaction.
    let (sender, mut receiver) = mpsc::channel(1);
    for request in requests {
        let (id, mut answering, sender) =
            (request.id.clone(), gateway.mcp.answer(client.clone(), request), sender.clone());
        tokio::spawn(async move {
            let relay = async {
                while let Some(step) = next_step(&mut answering, streams).await {
                    let _ = sender.send(step.into_message(&id)).await;
                }
            };
            tokio::select! { () = relay => {}, () = sender.closed() => {} }
        });
    }
    drop(sender);
    let mut messages = stream::poll_fn(move |context| receiver.poll_recv(context));
    let (mut early, deadline) = (Vec::new(), Instant::now() + QUIET);
    let joined = |all: Vec<Message>| format!("[{}]", all.iter().map(Message::encode).collect::<Vec<_>>().join(","));
    loop {
        match timeout_at(deadline, messages.next()).await {
            Ok(None) => return body::json(StatusCode::OK, joined(early)),
            Ok(Some(reply @ Message::Response(_))) => early.push(reply),
            Err(_) if !streams => return body::late_json(stream::iter(early).chain(messages).collect().map(joined)),
            next => return as_events(stream::iter(early.into_iter().chain(next.ok().flatten())).chain(messages)),
        }
    }
}

/// A session's own stream. It opens with `first`, or else a comment, so that the client sees it open.
pub fn stream(answering: Answering, first: Option<(String, super::sse::Ending)>) -> Response {
    let (first, ending) = first.unzip();
    let messages = answering.filter_map(move |step| {
        let _until_dropped = &ending;
        ready(match step {
            Step::Message(message) => Some(framing::event(message.encode())),
            Step::Reply(_) => None,
        })
    });
    body::events(stream::once(ready(first.unwrap_or_else(|| ":\n\n".into()))).chain(messages))
}
