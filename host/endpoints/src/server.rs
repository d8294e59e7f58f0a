//! Accepts connections, and drains them when Mews stops.

use std::convert::Infallible;
use std::io::Write;
use std::net::IpAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use axum::Router;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{HeaderValue, Request, Response, header};
use http_body::{Body, Frame, SizeHint};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use mews_contract::{Error, ErrorKind};
use mews_gateway::LostRows;
use tokio::net::TcpListener;

use crate::Api;
use crate::connections::Seat;
use crate::error::Language;
use crate::front::{self, Front};
use crate::stall::Impatient;

/// Also how long an idle connection is kept. Longer than clients keep one, so that they close first.
const HEADER_PATIENCE: Duration = Duration::from_secs(120);
const MAX_HEADER_BYTES: usize = 32 << 10;
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
const FULL: &[u8] = b"HTTP/1.1 503 Service Unavailable\r\nretry-after: 1\r\nconnection: close\r\n\r\n\
    every connection is in use (limits.connections)\n";

/// Serves until `stop` ends, then lets calls finish and closes the gateway.
///
/// It is boxed here, because an async function is compiled in the crate that awaits it, with that crate's optimisation.
pub fn serve(
    api: Arc<Api>,
    router: Router,
    listener: TcpListener,
    stop: BoxFuture<'_, ()>,
) -> BoxFuture<'_, Result<(), LostRows>> {
    Box::pin(run(api, router, listener, stop))
}

async fn run(api: Arc<Api>, router: Router, listener: TcpListener, stop: BoxFuture<'_, ()>) -> Result<(), LostRows> {
    let front = Arc::new(Front::new(api.clone(), router));
    let connections = GracefulShutdown::new();
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEADER_PATIENCE).max_header_size(MAX_HEADER_BYTES);
    // The other half is for the servers and the database.
    let most_files = rlimit::Resource::NOFILE.get_soft().map_or(usize::MAX, |files| (files / 2) as usize);
    let accept = async {
        loop {
            let (stream, peer) = match listener.accept().await {
                Ok(accepted) => accepted,
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                    continue;
                }
            };
            let Some(seat) = api.connections.admit(api.gateway.snapshot.config().limits.connections.min(most_files))
            else {
                // A courtesy, which is not waited for.
                let _ = stream.into_std().and_then(|mut stream| stream.write(FULL));
                continue;
            };
            // It fails only for a peer that has already left.
            let _ = stream.set_nodelay(true);
            let activity = seat.activity.clone();
            let stream = Impatient::new(stream, seat.all.clone(), activity.clone());
            let connection = Arc::new(Connection { api: api.clone(), front: front.clone(), peer: peer.ip(), seat });
            let service = service_fn(move |request| Box::pin(connection.clone().answer(request)));
            let task = tokio::spawn(connections.watch(http.serve_connection(TokioIo::new(stream), service)));
            activity.task.get_or_init(|| task.abort_handle());
            // Its request is read before a crowd of later connections can make it the idlest.
            tokio::task::yield_now().await;
        }
    };
    let stop_with_notice = async {
        stop.await;
        api.gateway.readiness.announce_closing();
        tokio::time::sleep(api.gateway.snapshot.config().shutdown.notice).await;
        let (began, drain) = (Instant::now(), api.gateway.snapshot.config().shutdown.drain);
        // The answer to a question needs a new connection. The other half is for the calls that are then running.
        let _ = tokio::time::timeout(drain / 2, api.gateway.mcp.questions_answered()).await;
        drain.saturating_sub(began.elapsed())
    };
    let drain = tokio::select! { drain = accept => drain, drain = stop_with_notice => drain };
    drop(listener);
    api.gateway.tasks.closing.cancel();
    if tokio::time::timeout(drain, connections.shutdown()).await.is_err() {
        tracing::warn!("stopping with calls still in flight");
    }
    api.gateway.close().await
}

struct Connection {
    api: Arc<Api>,
    front: Arc<Front>,
    peer: IpAddr,
    seat: Seat,
}

impl Connection {
    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Result<Response<Answer>, Infallible> {
        // Anyone can keep an open route waiting, so being in one protects no connection.
        let seated = if front::is_open(request.uri().path()) { Ok(()) } else { self.seat.begin(request.headers()) };
        let response = match seated {
            Ok(()) => self.front.handle(request, self.peer).await,
            Err(share) => {
                let error = Error::new(ErrorKind::Unavailable, "too_many_connections").with("limit", share);
                let mut response = Language::of(request.headers()).refuse(&error);
                response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
                response
            }
        };
        if response.status().as_u16() >= 400 {
            self.api.admin.monitoring.count_http_error(response.status());
        }
        self.seat.activity.response_bytes.store(response.size_hint().lower() as usize, Relaxed);
        Ok(response.map(|body| Answer { body, connection: self }))
    }
}

/// A response's body, at whose end the connection waits for its client again.
struct Answer {
    body: axum::body::Body,
    connection: Arc<Connection>,
}

impl Body for Answer {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        Pin::new(&mut self.body).poll_frame(cx)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl Drop for Answer {
    fn drop(&mut self) {
        self.connection.seat.answered();
    }
}
