//! The stdio transport: one process, and a line for each message.

use std::future::poll_fn;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, BytesMut};
use mews_config::Stdio;
use mews_wire::framing::{Frame, Lines};
use parking_lot::Mutex;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::{Receiver, Sender};
use tokio::process::ChildStderr;
use tokio::sync::Notify;
use tokio::task::{JoinHandle, yield_now};
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use crate::link::{Link, OpenLink, Transport};
use crate::pace::Pace;
use crate::process::Process;
use crate::server::Server;
use crate::{Error, ErrorCode, Owner};

const READ_SIZE: usize = 64 << 10;
const MAX_UNWRITTEN: usize = 64 << 20;
/// How long a process's exit and the end of its output wait for each other.
const LAST_WORDS: Duration = Duration::from_millis(250);

/// The process's stdin.
pub(crate) struct Pipe {
    queue: Mutex<Queue>,
    filled: Notify,
}

struct Queue {
    /// Gone once the link closes, which tells the process to leave.
    stdin: Option<Arc<Sender>>,
    unwritten: BytesMut,
}

impl Pipe {
    /// With `expect_more`, the write waits for the tasks that are ready now, to share a system call with theirs.
    pub fn write(&self, message: &[u8], expect_more: bool) -> Result<(), Error> {
        let mut queue = self.queue.lock();
        let start = queue.unwritten.len();
        if start > MAX_UNWRITTEN {
            return Err(Error::new(ErrorCode::Overloaded, "the server has stopped reading its input"));
        }
        queue.unwritten.reserve(message.len() + 1);
        queue.unwritten.extend_from_slice(message);
        // A line break in JSON can only be white space.
        for offset in memchr::memchr2_iter(b'\n', b'\r', message) {
            queue.unwritten[start + offset] = b' ';
        }
        queue.unwritten.extend_from_slice(b"\n");
        // With something queued before, the writer is at work already.
        if start == 0 && (expect_more || !matches!(queue.flush(), Ok(true))) {
            drop(queue);
            self.filled.notify_one();
        }
        Ok(())
    }

    /// Returns when the process no longer reads.
    async fn keep_writing(&self) -> io::Result<()> {
        let stdin = self.queue.lock().stdin.clone().ok_or(io::ErrorKind::BrokenPipe)?;
        loop {
            self.filled.notified().await;
            yield_now().await;
            while !self.queue.lock().flush()? {
                stdin.writable().await?;
            }
        }
    }
}

impl Queue {
    /// Writes what the pipe takes at once, and returns whether that was all.
    fn flush(&mut self) -> io::Result<bool> {
        let stdin = self.stdin.as_ref().ok_or(io::ErrorKind::BrokenPipe)?;
        match stdin.try_write(&self.unwritten) {
            Ok(written) => self.unwritten.advance(written),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            Err(error) => return Err(error),
        }
        // Reclaiming succeeds only if the allocation is that large.
        if self.unwritten.is_empty() && self.unwritten.try_reclaim(16 * READ_SIZE) {
            self.unwritten = BytesMut::new();
        }
        Ok(self.unwritten.is_empty())
    }
}

pub(crate) async fn open(server: &Arc<Server>, owner: &Arc<Owner>, config: &Stdio) -> Result<OpenLink, Error> {
    let mut process = Process::start(config, &server.shared).await?;
    let child = &mut process.child;
    let (Some(stdin), Some(stdout), Some(stderr)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        unreachable!("all three are piped")
    };
    let unusable = |error| Error::new(ErrorCode::StartFailed, format!("the process's pipes cannot be used: {error}"));
    let stdin = stdin.into_owned_fd().and_then(Sender::from_owned_fd).map_err(unusable)?;
    let stdout = stdout.into_owned_fd().and_then(Receiver::from_owned_fd).map_err(unusable)?;
    let queue = Mutex::new(Queue { stdin: Some(Arc::new(stdin)), unwritten: BytesMut::new() });
    let link = OpenLink::new(server, owner, Transport::Stdio(Pipe { queue, filled: Notify::new() }));

    let stdout = AbortOnDropHandle::new(tokio::spawn(read_messages(link.clone(), stdout)));
    let stderr = AbortOnDropHandle::new(tokio::spawn(read_stderr(server.clone(), stderr)));
    let writer = link.clone();
    let writer = link.spawn(async move { drop(pipe(&writer).keep_writing().await) });
    server.tasks.spawn(watch(link.clone(), process, writer, stdout, stderr));
    Ok(link)
}

fn pipe(link: &Link) -> &Pipe {
    let Transport::Stdio(pipe) = &link.transport else { unreachable!("only stdio links come here") };
    pipe
}

/// Closes the link when the process ends, and ends the process when the link closes.
async fn watch(
    link: Arc<Link>,
    mut process: Process,
    writer: JoinHandle<Option<()>>,
    mut stdout: AbortOnDropHandle<()>,
    stderr: AbortOnDropHandle<()>,
) {
    let is_read = tokio::select! {
        _ = &mut stdout => true,
        _ = process.child.wait() => false,
        _ = writer => false,
    };
    let _stderr = if link.is_closed() {
        Some(stderr)
    } else {
        let rest = async {
            if !is_read {
                let _ = (&mut stdout).await;
            }
            stderr.await
        };
        let (status, _) = tokio::join!(process.exit_status(LAST_WORDS), timeout(LAST_WORDS, rest));
        let message = status
            .map_or("the process closed its input or output".into(), |status| format!("the process ended ({status})"));
        link.close(Error::new(ErrorCode::Disconnected, message));
        None
    };
    {
        let mut queue = pipe(&link).queue.lock();
        let _ = queue.flush();
        queue.stdin = None;
    }
    process.end().await;
}

async fn read_messages(link: Arc<Link>, stdout: Receiver) {
    let mut lines = Lines::new(link.server.limits.server_message_bytes);
    let (mut buffer, mut pace) = (BytesMut::new(), Pace::new());
    loop {
        if buffer.capacity() - buffer.len() < READ_SIZE / 8 {
            buffer.reserve(READ_SIZE);
        }
        let size = read(&stdout, &mut buffer).await.unwrap_or(0);
        if size == 0 {
            // The last line may lack its line feed.
            buffer.extend_from_slice(b"\n");
        }
        let mut unaccounted = buffer.len();
        while let Some(frame) = lines.next(&mut buffer) {
            let size = if let Frame::Line(line) = &frame { line.len() } else { 0 };
            unaccounted -= size;
            if size > 16 * READ_SIZE {
                // Lets go of the allocation that grew for it.
                buffer = BytesMut::from(&buffer[..]);
            }
            pace.after_message(size, link.receive(frame)).await;
        }
        if size == 0 {
            return;
        }
        // Blank lines, and what is skipped of a line that is too long.
        pace.after_bytes(unaccounted.saturating_sub(buffer.len()).min(size)).await;
    }
}

/// Takes a short read to mean that the pipe is empty, which saves a system call for each reply.
async fn read(pipe: &Receiver, buffer: &mut BytesMut) -> io::Result<usize> {
    loop {
        poll_fn(|cx| pipe.poll_read_ready(cx)).await?;
        let (room, mut size) = (buffer.capacity() - buffer.len(), None);
        let outcome = pipe.try_io(|| match *size.insert(pipe.try_read_buf(buffer)?) {
            read if read > 0 && read < room => Err(io::ErrorKind::WouldBlock.into()),
            _ => Ok(()),
        });
        match (size, outcome) {
            (Some(size), _) => return Ok(size),
            (None, Err(error)) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
            (None, _) => {}
        }
    }
}

async fn read_stderr(server: Arc<Server>, mut stderr: ChildStderr) {
    let (mut buffer, mut pace) = (vec![0; 16 << 10], Pace::new());
    while let Ok(size @ 1..) = stderr.read(&mut buffer).await {
        server.note_stderr(&buffer[..size]);
        pace.after_message(size, false).await;
    }
}
