//! Gives up on a client that has stopped reading.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Instant, Interval, interval_at};

use crate::connections::{Activity, Connections};

/// How long a client may read nothing, or send nothing of a body that it has begun.
pub const PATIENCE: Duration = Duration::from_secs(30);
/// A pause that is shorter than this is only a slow network.
const PAUSE: Duration = Duration::from_secs(1);
/// While more than this is unread in all, nobody may pause.
const MAX_UNREAD_BYTES: usize = 256 << 20;

pub struct Impatient<S> {
    stream: S,
    all: Arc<Connections>,
    activity: Arc<Activity>,
    patience: Duration,
    wait: Option<Box<Wait>>,
}

struct Wait {
    since: Instant,
    pauses: Interval,
    /// What it has added to the unread bytes.
    unread: usize,
}

impl<S> Impatient<S> {
    pub fn new(stream: S, all: Arc<Connections>, activity: Arc<Activity>) -> Self {
        Self { stream, all, activity, patience: PATIENCE, wait: None }
    }

    #[inline]
    fn watch<T>(&mut self, cx: &mut Context<'_>, written: Poll<io::Result<T>>) -> Poll<io::Result<T>> {
        if written.is_pending() {
            return self.poll_given_up(cx).map(|()| Err(io::ErrorKind::TimedOut.into()));
        }
        self.end_wait();
        written
    }

    fn poll_given_up(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let wait = self.wait.get_or_insert_with(|| {
            let (since, unread) = (Instant::now(), self.activity.response_bytes.load(Relaxed));
            self.all.unread.fetch_add(unread, Relaxed);
            Box::new(Wait { since, pauses: interval_at(since + PAUSE, PAUSE), unread })
        });
        while wait.pauses.poll_tick(cx).is_ready() {
            self.activity.stalled.store(true, Relaxed);
            if wait.since.elapsed() >= self.patience || self.all.unread.load(Relaxed) > MAX_UNREAD_BYTES {
                self.all.count_shed();
                return Poll::Ready(());
            }
        }
        Poll::Pending
    }

    fn end_wait(&mut self) {
        if let Some(wait) = self.wait.take() {
            self.all.unread.fetch_sub(wait.unread, Relaxed);
            self.activity.stalled.store(false, Relaxed);
        }
    }
}

impl<S> Drop for Impatient<S> {
    fn drop(&mut self) {
        self.end_wait();
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Impatient<S> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, buffer)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Impatient<S> {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        pieces: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write_vectored(cx, pieces);
        self.watch(cx, written)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let closed = Pin::new(&mut self.stream).poll_shutdown(cx);
        self.watch(cx, closed)
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncWriteExt, duplex};

    use super::*;

    #[tokio::test]
    async fn a_client_that_reads_nothing_is_given_up_on_and_leaves_nothing_counted() {
        let ((near, _far), all, activity) = (duplex(8), Arc::<Connections>::default(), Arc::<Activity>::default());
        activity.response_bytes.store(16, Relaxed);
        let mut stream = Impatient::new(near, all.clone(), activity);
        stream.patience = PAUSE;
        assert_eq!(stream.write_all(&[0; 16]).await.unwrap_err().kind(), io::ErrorKind::TimedOut);
        assert_eq!(all.unread.load(Relaxed), 16);
        drop(stream);
        assert_eq!(all.unread.load(Relaxed), 0);
    }
}
