//! Reads request bodies, within the limit for one and the room for all.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::Duration;

use bytes::Bytes;
use http_body::Body;
use http_body_util::BodyExt;
use mews_contract::{Error, ErrorKind};
use tokio::time::{Instant, timeout, timeout_at};

use crate::stall;

const UPLOAD_PATIENCE: Duration = Duration::from_secs(120);
/// How long the rest of a refused body is read and thrown away.
const LINGER: Duration = Duration::from_secs(30);
/// How many bodies of the largest size may be arriving at once, and the least room that they have.
const ROOM_IN_BODIES: usize = 4;
const MIN_ROOM: usize = 128 << 20;
/// A body this small always has room, so that large ones cannot keep ordinary calls out.
const SMALL: usize = 64 << 10;

/// The memory of the bodies that are arriving.
static ARRIVING: AtomicUsize = AtomicUsize::new(0);

/// One body's part of [`ARRIVING`].
struct Room(usize);

impl Room {
    fn grow_to(&mut self, bytes: usize, in_all: usize) -> bool {
        let more = bytes.saturating_sub(SMALL) - self.0;
        self.0 += more;
        more == 0 || ARRIVING.fetch_add(more, Relaxed) + more <= in_all
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        ARRIVING.fetch_sub(self.0, Relaxed);
    }
}

pub async fn read<B>(mut body: B, limit: usize) -> Result<Bytes, Error>
where
    B: Body<Data = Bytes> + Unpin + Send + 'static,
{
    let read = async {
        if body.size_hint().lower() > limit as u64 {
            return Err(too_large(limit));
        }
        let first = at_once(next_piece(&mut body)).await.transpose()?.flatten().unwrap_or_default();
        if body.is_end_stream() && first.len() <= limit {
            return Ok(first);
        }
        Box::pin(gather(&mut body, first, limit, stall::PATIENCE)).await
    };
    let read = read.await;
    if read.as_ref().is_err_and(|error| error.kind != ErrorKind::Invalid) {
        // Closing on a client that is still sending would show it a broken pipe in place of the refusal.
        tokio::spawn(timeout(LINGER, async move { while let Ok(Some(_)) = next_piece(&mut body).await {} }));
    }
    read
}

fn too_large(limit: usize) -> Error {
    Error::new(ErrorKind::TooLarge, "request_too_large").with("limit", limit)
}

fn broken_off() -> Error {
    Error::invalid("the request's body did not arrive whole")
}

async fn next_piece(body: &mut (impl Body<Data = Bytes> + Unpin)) -> Result<Option<Bytes>, Error> {
    let frame = body.frame().await.transpose().map_err(|_| broken_off())?;
    Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
}

/// A small body has come with its head, and is there at the second poll. Only a slower one is worth a timer.
async fn at_once<F: Future>(arrival: F) -> Option<F::Output> {
    let (mut arrival, mut is_first) = (pin!(arrival), true);
    poll_fn(|context| match arrival.as_mut().poll(context) {
        Poll::Ready(output) => Poll::Ready(Some(output)),
        Poll::Pending if std::mem::take(&mut is_first) => {
            context.waker().wake_by_ref();
            Poll::Pending
        }
        Poll::Pending => Poll::Ready(None),
    })
    .await
}

/// Copies each piece, since even one of a single byte keeps a whole read buffer alive.
async fn gather(
    body: &mut (impl Body<Data = Bytes> + Unpin),
    mut piece: Bytes,
    limit: usize,
    patience: Duration,
) -> Result<Bytes, Error> {
    let (deadline, mut room, mut whole) = (Instant::now() + UPLOAD_PATIENCE, Room(0), Vec::new());
    let in_all = limit.saturating_mul(ROOM_IN_BODIES).max(MIN_ROOM);
    let longest = body.size_hint().upper().map_or(limit, |rest| limit.min(piece.len() + rest as usize));
    loop {
        let length = whole.len() + piece.len();
        if length > limit {
            return Err(too_large(limit));
        }
        if length > whole.capacity() {
            // Room is taken for what has arrived, not for what was announced.
            let capacity = (length * 4).min(longest).max(length);
            if !room.grow_to(capacity, in_all) {
                return Err(Error::new(ErrorKind::Unavailable, "too_many_uploads").with("limit", in_all));
            }
            whole.reserve_exact(capacity - whole.len());
        }
        whole.extend_from_slice(&std::mem::take(&mut piece));
        match timeout_at(deadline.min(Instant::now() + patience), next_piece(body))
            .await
            .map_err(|_| broken_off())??
        {
            Some(next) => piece = next,
            None => return Ok(whole.into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::{StreamExt, stream};

    use super::*;

    #[tokio::test]
    async fn a_body_in_pieces_is_whole_or_refused() {
        let pieces = || stream::iter(["ab", "", "cde", "f"].map(Ok::<_, std::io::Error>));
        let body = axum::body::Body::from_stream;
        assert_eq!(read(body(pieces().boxed()), 6).await.unwrap(), "abcdef");
        assert_eq!(read(body(pieces().boxed()), 5).await.unwrap_err(), too_large(5));
        let mut stalled = body(pieces().chain(stream::pending()).boxed());
        assert_eq!(gather(&mut stalled, Bytes::new(), 9, Duration::from_millis(10)).await.unwrap_err(), broken_off());
    }
}
