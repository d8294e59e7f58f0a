//! The kinds of response body.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use http::{HeaderValue, StatusCode, header};
use http_body::{Frame, SizeHint};
use mews_wire::{Id, Object, Reply};
use tokio::time::timeout;

pub use crate::upload::read;

/// Keeps proxies from closing a quiet stream, and finds out when its client has gone.
const KEEP_ALIVE: Duration = Duration::from_secs(15);
/// From this size on, a payload is sent from its own buffer.
const SHARED_FROM: usize = 8192;

pub fn typed(status: StatusCode, content_type: &'static str, body: Body) -> Response {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

pub fn json(status: StatusCode, body: impl Into<Body>) -> Response {
    typed(status, "application/json", body.into())
}

/// A JSON-RPC response.
pub fn reply(status: StatusCode, id: Option<&Id>, reply: Reply) -> Response {
    let payload = reply.payload().raw().clone().into_bytes();
    if payload.len() < SHARED_FROM {
        return json(status, reply.encode(id, &[]));
    }
    let mut head = Bytes::from(reply.map(|_| Object::EMPTY).encode(id, &[]));
    let tail = head.split_off(head.len() - "{}}".len()).slice("{}".len()..);
    json(status, Body::new(Pieces([head, payload, tail].into_iter())))
}

/// A body of known length in a few buffers.
struct Pieces(std::array::IntoIter<Bytes, 3>);

impl http_body::Body for Pieces {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        Poll::Ready(self.0.next().map(|piece| Ok(Frame::data(piece))))
    }

    fn is_end_stream(&self) -> bool {
        self.0.len() == 0
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.0.as_slice().iter().map(|piece| piece.len() as u64).sum())
    }
}

/// An event stream of these framed events.
pub fn events(events: impl Stream<Item = String> + Send + 'static) -> Response {
    kept_alive("text/event-stream", ":\n\n", events)
}

/// Begins at once, with white space until the JSON is there.
pub fn late_json(json: impl Future<Output = String> + Send + 'static) -> Response {
    kept_alive("application/json", "\n", stream::once(json))
}

fn kept_alive(
    kind: &'static str,
    filler: &'static str,
    pieces: impl Stream<Item = String> + Send + 'static,
) -> Response {
    let filled = stream::unfold(pieces.boxed(), move |mut pieces| async move {
        let piece = timeout(KEEP_ALIVE, pieces.next()).await.unwrap_or_else(|_| Some(filler.into()))?;
        Some((Ok::<_, Infallible>(piece), pieces))
    });
    let mut response = typed(StatusCode::OK, kind, Body::from_stream(filled));
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-cache"));
    response.headers_mut().insert("x-accel-buffering", HeaderValue::from_static("no"));
    response
}
