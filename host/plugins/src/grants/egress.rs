//! Sends a server's HTTP requests. No redirect is followed here, so the guest's next hop is checked like its first.

use std::error::Error as _;
use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use http::{Request, Response, Uri};
use http_body_util::BodyExt;
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::dns::Name;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use mews_http::is_public;
use tokio::sync::OnceCell;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

use super::hosts::{HostPattern, Reach};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const FIRST_BYTE_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_IDLE_PER_HOST: usize = 4;

type Client = hyper_util::client::legacy::Client<HttpsConnector<HttpConnector<Resolver>>, WasiBody>;
type Sending<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

/// The default reaches nothing.
#[derive(Clone, Default)]
pub struct Egress(Arc<Routes>);

#[derive(Default)]
struct Routes {
    asked: Vec<HostPattern>,
    granted: Vec<HostPattern>,
    /// One pool for each reach, so that a connection made under one never serves the other.
    clients: [OnceCell<Client>; 2],
}

impl Egress {
    pub fn new(asked: Vec<HostPattern>, granted: Vec<HostPattern>) -> Self {
        Self(Arc::new(Routes { asked, granted, ..Routes::default() }))
    }

    pub(crate) fn reach(&self, uri: &Uri) -> Result<Reach, Error> {
        let authority = uri.authority().filter(|authority| !authority.as_str().contains('@'));
        let host = authority.ok_or(Error::HttpRequestUriInvalid)?.host();
        let port = uri.port_u16().unwrap_or(if uri.scheme_str() == Some("http") { 80 } else { 443 });
        let widest = |patterns: &[HostPattern]| patterns.iter().filter_map(|pattern| pattern.covers(host, port)).max();
        let reach = widest(&self.0.asked).and(widest(&self.0.granted)).ok_or(Error::HttpRequestDenied)?;
        // The connector resolves nothing for an address.
        match host.trim_matches(['[', ']']).parse() {
            Ok(address) if reach == Reach::Public && !is_public(address) => Err(Error::DestinationIpProhibited),
            _ => Ok(reach),
        }
    }

    async fn send(self, request: Request<WasiBody>, timeout: Duration) -> Result<Response<WasiBody>, Error> {
        let reach = self.reach(request.uri())?;
        let client = self.0.clients[reach as usize].get_or_try_init(|| client(reach)).await.map_err(Error::Tls)?;
        let response = tokio::time::timeout(timeout, client.request(request)).await;
        let response = response.map_err(|_| Error::ConnectionReadTimeout)?.map_err(|error| {
            let cause = std::iter::successors(error.source(), |&cause| cause.source()).last();
            match cause {
                Some(cause) if cause.is::<NotPublic>() => Error::DestinationIpProhibited,
                _ => Error::InternalError(Some(cause.unwrap_or(&error).to_string())),
            }
        })?;
        Ok(response.map(|body| body.map_err(Error::from).boxed_unsync()))
    }
}

impl WasiHttpHooks for Egress {
    fn send_request(
        &mut self,
        request: Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Sending<()>,
    ) -> Sending<(Response<WasiBody>, Sending<()>)> {
        let timeout = options.and_then(|options| options.first_byte_timeout).unwrap_or(FIRST_BYTE_TIMEOUT);
        let response = self.clone().send(request, timeout);
        Box::new(async move { Ok((response.await?, Box::new(async { Ok(()) }) as Sending<()>)) })
    }
}

async fn client(reach: Reach) -> io::Result<Client> {
    let mut tcp = HttpConnector::new_with_resolver(Resolver(reach));
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    let connector = HttpsConnector::from((tcp, mews_http::tls().await.map_err(io::Error::other)?.clone()));
    let mut builder = hyper_util::client::legacy::Client::builder(TokioExecutor::new());
    Ok(builder.pool_timer(TokioTimer::new()).pool_max_idle_per_host(MAX_IDLE_PER_HOST).build(connector))
}

#[derive(Debug, thiserror::Error)]
#[error("the host has no public address")]
struct NotPublic;

/// Checks the very addresses that are then connected to, so a name cannot change its answer in between.
#[derive(Clone)]
struct Resolver(Reach);

impl tower::Service<Name> for Resolver {
    type Response = std::vec::IntoIter<SocketAddr>;
    type Error = tower::BoxError;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, Self::Error>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), Self::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, name: Name) -> Self::Future {
        let reach = self.0;
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let allowed: Vec<_> = found.filter(|address| reach == Reach::Anywhere || is_public(address.ip())).collect();
            if allowed.is_empty() { Err(NotPublic.into()) } else { Ok(allowed.into_iter()) }
        })
    }
}
