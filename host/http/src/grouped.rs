//! A TCP stream whose small writes leave together, once the thread has nothing else to run.
//!
//! A send runs the kernel's whole network stack and wakes the peer, and what runs after it finds the processor's
//! caches and predictors cold. Handling every ready request first, and sending afterwards, makes a call about a fifth
//! cheaper under load. Nothing waits for a timer, and while writes come one at a time they leave at once.

use std::cell::RefCell;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, ready};

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::Notify;

/// The most that a stream holds back. More goes out at once, which is also how a slow peer slows its writer.
const MAX_HELD: usize = 4096;
/// After so many writes that found no company, only one in as many still waits for some.
const LONE_WRITES: usize = 16;

pub struct GroupedStream {
    reader: OwnedReadHalf,
    writer: Arc<Writer>,
}

struct Writer {
    socket: OwnedWriteHalf,
    held: Mutex<Vec<u8>>,
}

impl Writer {
    /// After any error but `WouldBlock` nothing is held, and the reading side will learn of the broken connection.
    fn try_send(&self) -> io::Result<()> {
        let mut held = self.held.lock();
        while !held.is_empty() {
            match self.socket.try_write(&held) {
                Ok(sent) => drop(held.drain(..sent)),
                Err(error) if would_block(&error) => return Err(error),
                Err(error) => {
                    held.clear();
                    return Err(error);
                }
            }
        }
        Ok(())
    }

    fn poll_until_written<T>(&self, cx: &mut Context<'_>, write: impl Fn() -> io::Result<T>) -> Poll<io::Result<T>> {
        loop {
            match write() {
                Err(error) if would_block(&error) => ready!(self.socket.as_ref().poll_write_ready(cx))?,
                outcome => return Poll::Ready(outcome),
            }
        }
    }

    /// For a peer that reads slowly. It gives up when nobody else has held the stream for a while.
    async fn send_later(self: Arc<Self>) {
        const LINGER: std::time::Duration = std::time::Duration::from_secs(30);
        while self.try_send().is_err_and(|error| would_block(&error)) {
            if tokio::time::timeout(LINGER, self.socket.writable()).await.is_err() && Arc::strong_count(&self) == 1 {
                return;
            }
        }
    }
}

fn would_block(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::WouldBlock
}

/// The streams that one thread has written to since it last sent.
#[derive(Default)]
struct Group {
    writers: Mutex<Vec<Arc<Writer>>>,
    begun: Notify,
    /// How many writes in a row have left alone.
    lone: AtomicUsize,
}

impl Group {
    /// `false` if waiting is unlikely to pay.
    fn join(writer: &Arc<Writer>) -> bool {
        thread_local! {
            /// Owned by its task, so that it ends with the runtime.
            static GROUP: RefCell<Weak<Group>> = const { RefCell::new(Weak::new()) };
        }
        let group = GROUP.with_borrow(Weak::upgrade).unwrap_or_else(|| {
            let group = Arc::<Group>::default();
            GROUP.set(Arc::downgrade(&group));
            tokio::spawn(group.clone().keep_sending());
            group
        });
        let (mut writers, lone) = (group.writers.lock(), group.lone.load(Relaxed));
        if writers.is_empty() {
            group.lone.store(lone.wrapping_add(1), Relaxed);
            if lone > LONE_WRITES && lone % LONE_WRITES != 0 {
                return false;
            }
            group.begun.notify_one();
        } else {
            group.lone.store(0, Relaxed);
        }
        writers.push(writer.clone());
        true
    }

    async fn keep_sending(self: Arc<Self>) {
        let mut writers = Vec::new();
        loop {
            self.begun.notified().await;
            tokio::task::yield_now().await;
            std::mem::swap(&mut writers, &mut self.writers.lock());
            for writer in writers.drain(..) {
                if writer.try_send().is_err_and(|error| would_block(&error)) {
                    tokio::spawn(writer.send_later());
                }
            }
        }
    }
}

impl GroupedStream {
    pub fn new(stream: TcpStream) -> Self {
        let (reader, socket) = stream.into_split();
        Self { reader, writer: Arc::new(Writer { socket, held: Mutex::default() }) }
    }
}

impl AsyncRead for GroupedStream {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.reader).poll_read(cx, buffer)
    }
}

impl AsyncWrite for GroupedStream {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        pieces: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let (writer, length) = (&self.writer, pieces.iter().map(|piece| piece.len()).sum::<usize>());
        let mut held = writer.held.lock();
        if held.len() + length > MAX_HELD || (held.is_empty() && !Group::join(writer)) {
            drop(held);
            return writer
                .poll_until_written(cx, || writer.try_send().and_then(|()| writer.socket.try_write_vectored(pieces)));
        }
        pieces.iter().for_each(|piece| held.extend_from_slice(piece));
        Poll::Ready(Ok(length))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    /// What is held is on its way without further calls.
    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    /// The peer sees the end once the stream is dropped.
    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.writer.poll_until_written(cx, || self.writer.try_send())
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpListener;

    use super::*;

    #[tokio::test]
    async fn writes_of_every_size_arrive_whole_and_in_order_at_a_slow_peer() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut stream = GroupedStream::new(TcpStream::connect(listener.local_addr().unwrap()).await.unwrap());
        let (mut peer, _) = listener.accept().await.unwrap();
        let sizes = [1, 700, MAX_HELD, 3, MAX_HELD + 1, 100_000, 40].into_iter().cycle().take(700);
        let pieces: Vec<_> = sizes.enumerate().map(|(number, size)| vec![number as u8; size]).collect();
        let expected = pieces.concat();
        tokio::spawn(async move {
            for piece in pieces {
                stream.write_all(&piece).await.unwrap();
                tokio::task::yield_now().await;
            }
        });
        tokio::time::sleep(std::time::Duration::from_millis(200)).await;
        let mut received = Vec::new();
        peer.read_to_end(&mut received).await.unwrap();
        assert!(received == expected, "{} of {} bytes", received.len(), expected.len());
    }
}
