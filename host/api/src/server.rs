//! Accepts connections, and drains them when Mews stops.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use mews_upstream::GroupedStream;
use tokio::net::TcpListener;

use crate::Api;
use crate::front::Front;

/// Also how long an idle connection is kept. Longer than clients keep one, so that they close first.
const HEADER_PATIENCE: Duration = Duration::from_secs(120);
/// How long calls in flight may take to finish when Mews stops.
const DRAIN: Duration = Duration::from_secs(20);
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Serves until `stop` ends, then lets calls finish and closes the gateway.
pub async fn serve(api: Arc<Api>, listener: TcpListener, stop: impl Future<Output = ()>) {
    let front = Arc::new(Front::new(api.clone()));
    let connections = GracefulShutdown::new();
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEADER_PATIENCE);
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
            // It fails only for a peer that has already left.
            let _ = stream.set_nodelay(true);
            let front = front.clone();
            let service = service_fn(move |request| {
                let front = front.clone();
                Box::pin(async move { Ok::<_, Infallible>(front.handle(request, peer.ip()).await) })
            });
            tokio::spawn(connections.watch(http.serve_connection(TokioIo::new(GroupedStream::new(stream)), service)));
        }
    };
    tokio::select! { () = accept => {}, () = stop => {} }
    drop(listener);
    api.gateway.begin_closing();
    if tokio::time::timeout(DRAIN, connections.shutdown()).await.is_err() {
        tracing::warn!("stopping with calls still in flight");
    }
    api.gateway.close().await;
}
