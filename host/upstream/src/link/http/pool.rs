//! Keep-alive connections to one origin.
//!
//! hyper's pooled client gives each connection a task, so every request crosses between tasks twice.
//! Here the task that waits for a response drives its connection, and an idle one is not driven at all.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};
use std::task::{Context, Poll, Wake, Waker, ready};
use std::time::{Duration, Instant};

use bytes::{Bytes, BytesMut};
use futures_util::task::AtomicWaker;
use http::{Request, Response};
use http_body::Body as _;
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::client::conn::http1;
use mews_http::{Route, Stream, root_cause};
use parking_lot::Mutex;

use crate::{Error, ErrorCode};

const MAX_IDLE: usize = 1024;
/// How long the end of an event stream may trail its reply.
const TRAILING: Duration = Duration::from_millis(500);

pub(super) struct Pool {
    route: Route,
    idle_limit: Duration,
    /// Ready connections at the back, newest last; those with a response still to end at the front.
    idle: Mutex<VecDeque<Idle>>,
}

struct Idle {
    connection: Box<Connection>,
    unfinished: Option<Incoming>,
    since: Instant,
}

impl Pool {
    pub fn new(route: Route, is_https: bool) -> Self {
        // A request that crosses the server's close may have run, and so fails. Node and uvicorn close
        // after 5 s and load balancers after 60, so connections are given up before that.
        let idle_limit = Duration::from_secs(if is_https { 50 } else { 4 });
        Self { route, idle_limit, idle: Mutex::default() }
    }

    pub async fn send(self: &Arc<Self>, mut request: Request<Full<Bytes>>) -> Result<Response<Body>, Error> {
        loop {
            let (mut connection, is_reused) = match self.take() {
                Some(connection) => (connection, true),
                None => (Box::pin(self.connect()).await?, false),
            };
            let mut response = pin!(connection.sender.try_send_request(request));
            match poll_fn(|cx| connection.drive(cx, |cx| response.as_mut().poll(cx))).await {
                Ok(response) => {
                    return Ok(response.map(|incoming| Body { incoming, connection, pool: self.clone() }));
                }
                Err(mut error) => match error.take_message() {
                    Some(unsent) if is_reused => request = unsent,
                    unsent => return Err(Error { may_have_run: unsent.is_none(), ..broken(&error.into_error()) }),
                },
            }
        }
    }

    pub fn close_expired(&self) {
        self.idle.lock().retain(|idle| idle.since.elapsed() < self.idle_limit);
    }

    async fn connect(&self) -> Result<Box<Connection>, Error> {
        let (sender, driver) =
            http1::handshake(self.route.dial().await.map_err(|cause| Error::new(ErrorCode::Unreachable, cause))?)
                .await
                .map_err(|error| broken(&error))?;
        let gate = Arc::new(Gate::default());
        Ok(Box::new(Connection { sender, driver: Some(driver), waker: gate.clone().into(), gate }))
    }

    fn take(&self) -> Option<Box<Connection>> {
        loop {
            let mut idle = self.idle.lock().pop_back()?;
            let age = idle.since.elapsed();
            if age >= self.idle_limit {
                continue;
            }
            if !idle.finish() {
                if age > TRAILING {
                    continue;
                }
                self.idle.lock().push_front(idle);
                return None;
            }
            if idle.connection.is_usable() {
                return Some(idle.connection);
            }
        }
    }
}

impl Idle {
    /// Reads what has arrived of the last response, and returns whether that was all.
    fn finish(&mut self) -> bool {
        let Some(body) = &mut self.unfinished else { return true };
        let mut cx = Context::from_waker(Waker::noop());
        for _ in 0..8 {
            match self.connection.drive(&mut cx, |cx| Pin::new(&mut *body).poll_frame(cx)) {
                Poll::Pending => break,
                Poll::Ready(Some(Ok(_))) => {}
                Poll::Ready(_) => {
                    self.unfinished = None;
                    return true;
                }
            }
        }
        false
    }
}

struct Connection {
    sender: http1::SendRequest<Full<Bytes>>,
    driver: Option<http1::Connection<Box<dyn Stream>, Full<Bytes>>>,
    gate: Arc<Gate>,
    /// Wakes `gate`.
    waker: Waker,
}

impl Connection {
    /// Runs the connection until `poll` is ready.
    fn drive<T>(&mut self, cx: &mut Context<'_>, mut poll: impl FnMut(&mut Context<'_>) -> Poll<T>) -> Poll<T> {
        for _ in 0..8 {
            self.gate.state.store(Gate::RUNNING, Ordering::SeqCst);
            self.step();
            if let ready @ Poll::Ready(_) = poll(&mut Context::from_waker(&self.waker)) {
                return ready;
            }
            self.gate.task.register(cx.waker());
            if self
                .gate
                .state
                .compare_exchange(Gate::RUNNING, Gate::WAITING, Ordering::SeqCst, Ordering::SeqCst)
                .is_ok()
            {
                return Poll::Pending;
            }
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }

    fn step(&mut self) {
        // hyper also reports an error to the request or body that it concerns.
        let mut cx = Context::from_waker(&self.waker);
        if self.driver.as_mut().is_some_and(|driver| Pin::new(driver).poll(&mut cx).is_ready()) {
            self.driver = None;
        }
    }

    /// Notices a close that arrived while the connection was idle.
    fn is_usable(&mut self) -> bool {
        self.step();
        self.driver.is_some() && self.sender.is_ready()
    }
}

/// Passes a wake-up on only while the task waits. The two halves of a connection wake each other
/// all the time, and a task that wakes itself makes the runtime rouse another thread.
#[derive(Default)]
struct Gate {
    state: AtomicU8,
    task: AtomicWaker,
}

impl Gate {
    const RUNNING: u8 = 0;
    const WOKEN: u8 = 1;
    const WAITING: u8 = 2;
}

impl Wake for Gate {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if self.state.swap(Self::WOKEN, Ordering::SeqCst) == Self::WAITING {
            self.task.wake();
        }
    }
}

/// A response body with its connection. Dropping it closes the connection.
pub(crate) struct Body {
    incoming: Incoming,
    connection: Box<Connection>,
    pool: Arc<Pool>,
}

impl Body {
    pub fn poll_chunk(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Bytes>, Error>> {
        let mut poll = |cx: &mut Context<'_>| Pin::new(&mut self.incoming).poll_frame(cx);
        // The first chunk usually came with the head.
        let frame = match poll(&mut Context::from_waker(&self.connection.waker)) {
            Poll::Ready(frame) => frame,
            Poll::Pending => ready!(self.connection.drive(cx, poll)),
        };
        let chunk = frame.transpose().map(|frame| frame.map(|frame| frame.into_data().unwrap_or_default()));
        Poll::Ready(chunk.map_err(|error| broken(&error).after_sending()))
    }

    /// Reads it all, without a copy if it comes in one piece.
    pub async fn collect(mut self, limit: usize) -> Result<Bytes, Error> {
        let announced = usize::try_from(self.incoming.size_hint().lower()).unwrap_or(usize::MAX);
        if announced > limit {
            return Err(Error::too_large(limit));
        }
        let (mut first, mut joined) = (Bytes::new(), BytesMut::new());
        while !self.incoming.is_end_stream() {
            let Some(chunk) = poll_fn(|cx| self.poll_chunk(cx)).await? else { break };
            if first.len() + joined.len() + chunk.len() > limit {
                return Err(Error::too_large(limit));
            }
            if first.is_empty() && joined.is_empty() {
                first = chunk;
            } else {
                joined.reserve(announced.saturating_sub(joined.len()));
                joined.extend_from_slice(&std::mem::take(&mut first));
                joined.extend_from_slice(&chunk);
            }
        }
        self.keep(true);
        Ok(if joined.is_empty() { first } else { joined.freeze() })
    }

    /// Keeps the connection for another request, once the rest of this response has arrived.
    pub fn release(self) {
        let is_finished = self.incoming.is_end_stream();
        self.keep(is_finished);
    }

    fn keep(self, is_finished: bool) {
        let unfinished = (!is_finished).then_some(self.incoming);
        let mut idle = Idle { connection: self.connection, unfinished, since: Instant::now() };
        let is_finished = idle.finish();
        let mut pool = self.pool.idle.lock();
        match (pool.len() < MAX_IDLE, is_finished) {
            (true, true) => pool.push_back(idle),
            (true, false) => pool.push_front(idle),
            (false, _) => {}
        }
    }
}

fn broken(error: &hyper::Error) -> Error {
    Error::new(ErrorCode::Disconnected, format!("the connection broke: {}", root_cause(error)))
}
