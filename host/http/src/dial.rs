//! Opens connections: TCP, TLS, and the proxy that the environment names.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use http::uri::Scheme;
use http::{HeaderValue, Uri};
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use mews_config::Tls;
use rustls::ClientConfig;
use tower::ServiceExt;
use url::Url;

use crate::addresses::is_loopback;
use crate::client::root_cause;
use crate::tls::config;

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

type BoxError = Box<dyn std::error::Error + Send + Sync>;

pub trait Stream: hyper::rt::Read + hyper::rt::Write + Send + Unpin {}

impl<T: hyper::rt::Read + hyper::rt::Write + Send + Unpin> Stream for T {}

#[derive(Debug, thiserror::Error)]
pub enum DialError {
    /// The files of `tls` cannot be used.
    #[error("{0}")]
    Files(String),
    #[error("{0}")]
    Unreachable(String),
}

/// The way to one origin.
#[derive(Clone)]
pub struct Route {
    origin: Uri,
    proxy: Option<Intercept>,
    tls: Tls,
}

impl Route {
    /// `None` if the URL's host cannot be used.
    pub fn new(url: &Url, tls: &Tls) -> Option<Self> {
        let origin: Uri = url.origin().ascii_serialization().parse().ok()?;
        Some(Self { origin, proxy: proxy_for(url), tls: tls.clone() })
    }

    /// `Some` if requests go to a proxy in the open, with its credential if it has one.
    pub fn open_proxy(&self) -> Option<Option<&HeaderValue>> {
        self.proxy.as_ref().filter(|proxy| !is_https(&self.origin) && !is_socks(proxy)).map(Intercept::basic_auth)
    }

    pub(crate) fn is_https(&self) -> bool {
        is_https(&self.origin)
    }

    pub(crate) async fn dial(&self) -> Result<Box<dyn Stream>, DialError> {
        let cause = match tokio::time::timeout(CONNECT_TIMEOUT, self.connect()).await {
            Ok(Ok(stream)) => return Ok(stream),
            Ok(Err(error)) => match error.downcast() {
                Ok(in_files) => return Err(*in_files),
                Err(error) => root_cause(&*error),
            },
            Err(_) => format!("no connection within {CONNECT_TIMEOUT:?}"),
        };
        let host = self.origin.authority().map_or("", |authority| authority.as_str());
        let proxy = self.proxy.as_ref().and_then(|proxy| proxy.uri().authority());
        let way = proxy.map(|proxy| format!(" through the proxy {proxy}")).unwrap_or_default();
        Err(DialError::Unreachable(format!("{host} cannot be reached{way}: {cause}")))
    }

    async fn tls(&self) -> Result<Arc<ClientConfig>, DialError> {
        config(&self.tls).await.map_err(DialError::Files)
    }

    async fn connect(&self) -> Result<Box<dyn Stream>, BoxError> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(Duration::from_secs(30)));

        let first_hop = self.proxy.as_ref().map_or(&self.origin, Intercept::uri).clone();
        if let Some(proxy) = self.proxy.as_ref().filter(|proxy| is_socks(proxy)) {
            let address =
                format!("http://{}:{}", first_hop.host().unwrap_or_default(), first_hop.port_u16().unwrap_or(1080));
            let mut socks = SocksV5::new(address.parse()?, tcp).local_dns(first_hop.scheme_str() == Some("socks5"));
            if let Some((user, password)) = proxy.raw_auth() {
                socks = socks.with_auth(user.into(), password.into());
            }
            return Ok(match is_https(&self.origin) {
                true => Box::new(HttpsConnector::from((socks, self.tls().await?)).oneshot(self.origin.clone()).await?),
                false => Box::new(socks.oneshot(self.origin.clone()).await?),
            });
        }
        if !matches!(first_hop.scheme_str(), Some("http" | "https")) {
            return Err("only HTTP, HTTPS and SOCKS5 proxies are supported".into());
        }
        if !is_https(&first_hop) && !is_https(&self.origin) {
            return Ok(Box::new(tcp.oneshot(first_hop).await?));
        }
        let tls = self.tls().await?;
        let direct = HttpsConnector::from((tcp, tls.clone()));
        match self.proxy.as_ref().filter(|_| is_https(&self.origin)) {
            None => Ok(Box::new(direct.oneshot(first_hop).await?)),
            Some(proxy) => {
                let mut tunnel = Tunnel::new(first_hop, direct);
                if let Some(credential) = proxy.basic_auth() {
                    tunnel = tunnel.with_auth(credential.clone());
                }
                Ok(Box::new(HttpsConnector::from((tunnel, tls)).oneshot(self.origin.clone()).await?))
            }
        }
    }
}

/// The proxy that the environment names for `url`.
pub fn proxy_for(url: &Url) -> Option<Intercept> {
    static PROXIES: LazyLock<Matcher> = LazyLock::new(Matcher::from_env);
    PROXIES.intercept(&url.origin().ascii_serialization().parse().ok()?).filter(|_| !is_loopback(url))
}

fn is_socks(proxy: &Intercept) -> bool {
    matches!(proxy.uri().scheme_str(), Some("socks5" | "socks5h"))
}

fn is_https(uri: &Uri) -> bool {
    uri.scheme() == Some(&Scheme::HTTPS)
}
