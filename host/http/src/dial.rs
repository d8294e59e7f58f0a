//! Opens connections: TCP, TLS with the platform's roots, and the proxy that the environment names.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use http::uri::Scheme;
use http::{HeaderValue, Uri};
use hyper_rustls::{ConfigBuilderExt, HttpsConnector};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use rustls::ClientConfig;
use tokio::sync::OnceCell;
use tower::ServiceExt;
use url::Url;

use crate::addresses::is_loopback;
use crate::client::root_cause;
use crate::grouped::GroupedStream;

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

type BoxError = Box<dyn std::error::Error + Send + Sync>;

pub trait Stream: hyper::rt::Read + hyper::rt::Write + Send + Unpin {}

impl<T: hyper::rt::Read + hyper::rt::Write + Send + Unpin> Stream for T {}

/// The way to one origin.
pub struct Route {
    origin: Uri,
    proxy: Option<Intercept>,
}

impl Route {
    /// `None` if the URL's host cannot be used.
    pub fn new(url: &Url) -> Option<Self> {
        let origin: Uri = url.origin().ascii_serialization().parse().ok()?;
        Some(Self { origin, proxy: proxy_for(url) })
    }

    /// `Some` if requests go to a proxy in the open, with its credential if it has one. They must then name the whole URL.
    pub fn open_proxy(&self) -> Option<Option<&HeaderValue>> {
        self.proxy.as_ref().filter(|_| !is_https(&self.origin)).map(Intercept::basic_auth)
    }

    pub async fn dial(&self) -> Result<Box<dyn Stream>, String> {
        let cause = match tokio::time::timeout(CONNECT_TIMEOUT, self.connect()).await {
            Ok(Ok(stream)) => return Ok(stream),
            Ok(Err(error)) => root_cause(&*error),
            Err(_) => format!("no connection within {CONNECT_TIMEOUT:?}"),
        };
        let host = self.origin.authority().map_or("", |authority| authority.as_str());
        let way = if self.proxy.is_some() { " through the proxy" } else { "" };
        Err(format!("{host} cannot be reached{way}: {cause}"))
    }

    async fn connect(&self) -> Result<Box<dyn Stream>, BoxError> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(Duration::from_secs(30)));

        let first_hop = self.proxy.as_ref().map_or(&self.origin, Intercept::uri).clone();
        if !matches!(first_hop.scheme_str(), Some("http" | "https")) {
            return Err("only HTTP and HTTPS proxies are supported".into());
        }
        if !is_https(&first_hop) && !is_https(&self.origin) {
            return Ok(Box::new(TokioIo::new(GroupedStream::new(tcp.oneshot(first_hop).await?.into_inner()))));
        }
        let tls = tls().await?;
        let direct = HttpsConnector::from((tcp, tls.clone()));
        match self.proxy.as_ref().filter(|_| is_https(&self.origin)) {
            None => Ok(Box::new(direct.oneshot(first_hop).await?)),
            Some(proxy) => {
                let mut tunnel = Tunnel::new(first_hop, direct);
                if let Some(credential) = proxy.basic_auth() {
                    tunnel = tunnel.with_auth(credential.clone());
                }
                Ok(Box::new(HttpsConnector::from((tunnel, tls.clone())).oneshot(self.origin.clone()).await?))
            }
        }
    }
}

/// The proxy that the environment names for `url`.
pub fn proxy_for(url: &Url) -> Option<Intercept> {
    static PROXIES: LazyLock<Matcher> = LazyLock::new(Matcher::from_env);
    PROXIES.intercept(&url.origin().ascii_serialization().parse().ok()?).filter(|_| !is_loopback(url))
}

/// Chooses the cryptography of every TLS client in the process. Call it before building one.
pub fn install_tls() {
    // It fails only when that has been done.
    let _ = provider().install_default();
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but is the provider that builds everywhere")]
fn provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// Made once, since reading the system's certificates takes a while.
pub async fn tls() -> Result<&'static Arc<ClientConfig>, BoxError> {
    static TLS: OnceCell<Arc<ClientConfig>> = OnceCell::const_new();
    TLS.get_or_try_init(async || tokio::task::spawn_blocking(load_tls).await?).await
}

fn load_tls() -> Result<Arc<ClientConfig>, BoxError> {
    let builder = ClientConfig::builder_with_provider(Arc::new(provider()));
    Ok(Arc::new(builder.with_safe_default_protocol_versions()?.try_with_platform_verifier()?.with_no_client_auth()))
}

fn is_https(uri: &Uri) -> bool {
    uri.scheme() == Some(&Scheme::HTTPS)
}
