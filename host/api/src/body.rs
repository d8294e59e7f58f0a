//! Request bodies within their limits, and the kinds of response body.

use std::convert::Infallible;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};
use std::time::Duration;

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use http::{HeaderValue, StatusCode, header};
use http_body::{Frame, SizeHint};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use mews_gateway::{Error, ErrorKind};
use mews_wire::{Id, Object, Reply};
use tokio::time::error::Elapsed;
use tokio::time::timeout;

const UPLOAD_PATIENCE: Duration = Duration::from_secs(120);
/// How long the rest of a refused body is read and thrown away.
const LINGER: Duration = Duration::from_secs(30);
/// Keeps proxies from closing a quiet stream, and finds out when its client has gone.
const KEEP_ALIVE: Duration = Duration::from_secs(15);
/// From this size on, a payload is sent from its own buffer.
const SHARED_FROM: usize = 8192;

pub async fn read<B>(mut body: B, limit: usize) -> Result<Bytes, Error>
where
    B: http_body::Body<Data = Bytes, Error: std::error::Error + Send + Sync + 'static> + Unpin + Send + 'static,
{
    let too_large = |mut body: B| {
        // Closing on a client that is still sending would show it a broken pipe in place of the refusal.
        tokio::spawn(timeout(LINGER, async move { while let Some(Ok(_)) = body.frame().await {} }));
        Error::new(ErrorKind::TooLarge, "request_too_large").with("limit", limit)
    };
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large(body));
    }
    match patiently(Limited::new(&mut body, limit).collect()).await {
        Ok(Ok(collected)) => Ok(collected.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large(body)),
        Ok(Err(_)) | Err(_) => Err(Error::invalid("the request's body did not arrive whole")),
    }
}

/// A small body has come with its head, and is there at the second poll. Only a slower one is worth a timer.
async fn patiently<F: Future>(upload: F) -> Result<F::Output, Elapsed> {
    let (mut upload, mut is_first) = (pin!(upload), true);
    let at_once = poll_fn(|context| match upload.as_mut().poll(context) {
        Poll::Ready(output) => Poll::Ready(Some(output)),
        Poll::Pending if std::mem::take(&mut is_first) => {
            context.waker().wake_by_ref();
            Poll::Pending
        }
        Poll::Pending => Poll::Ready(None),
    });
    match at_once.await {
        Some(output) => Ok(output),
        None => Box::pin(timeout(UPLOAD_PATIENCE, upload)).await,
    }
}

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
    let kept_alive = stream::unfold(events.boxed(), |mut events| async move {
        let event = timeout(KEEP_ALIVE, events.next()).await.unwrap_or_else(|_| Some(":\n\n".into()))?;
        Some((Ok::<_, Infallible>(event), events))
    });
    let mut response = typed(StatusCode::OK, "text/event-stream", Body::from_stream(kept_alive));
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-cache"));
    response.headers_mut().insert("x-accel-buffering", HeaderValue::from_static("no"));
    response
}
