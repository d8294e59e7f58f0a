//! Every request that is not MCP: to registries, authorization servers and the webhook, and those of Wasm servers.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::HeaderValue;
use mews_config::Tls;
use percent_encoding::percent_decode_str;
use reqwest::redirect::Policy;
use reqwest::{Body, Request, Response};
use tokio::sync::OnceCell;
use url::Url;

use crate::addresses::{OutOfReach, Reach};
use crate::dial::{CONNECT_TIMEOUT, proxy_for};
use crate::tls;

pub const USER_AGENT: &str = concat!("mews/", env!("CARGO_PKG_VERSION"));
const MAX_IDLE_PER_HOST: usize = 4;

/// No message holds the URL, which may hold a credential.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    OutOfReach(#[from] OutOfReach),
    #[error("there was no answer within {0:?}")]
    Timeout(Duration),
    #[error("the answer has more than {0} bytes")]
    TooLarge(usize),
    #[error("{0}")]
    Failed(String),
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        match causes(&error).any(|cause| cause.is::<OutOfReach>()) {
            true => OutOfReach.into(),
            false => Self::Failed(root_cause(&error)),
        }
    }
}

pub struct Client {
    /// `None` for addresses that an operator gave. Only their redirects are followed.
    reach: Option<Reach>,
    tls: Tls,
    /// Without a proxy, and with one.
    pools: [OnceCell<reqwest::Client>; 2],
}

impl Client {
    /// For addresses that an operator gave.
    pub const fn trusting() -> Self {
        Self {
            reach: None,
            tls: Tls { ca: None, cert: None, key: None },
            pools: [OnceCell::const_new(), OnceCell::const_new()],
        }
    }

    /// For addresses that others name. It follows no redirect, so that the caller judges each hop.
    pub fn within(reach: Reach) -> Self {
        Self { reach: Some(reach), ..Self::trusting() }
    }

    pub fn with_tls(self, tls: Tls) -> Self {
        Self { tls, ..self }
    }

    /// Returns once the response's headers have come.
    pub async fn send(&self, request: http::Request<impl Into<Body>>, timeout: Duration) -> Result<Response, Error> {
        let mut request = Request::try_from(request)?;
        if let Some(credential) = take_credential(request.url_mut()) {
            request.headers_mut().insert(http::header::AUTHORIZATION, credential);
        }
        let (reach, is_proxied) = (self.reach.unwrap_or(Reach::Anywhere), proxy_for(request.url()).is_some());
        let sent = async {
            if is_proxied { reach.check(request.url()).await } else { reach.check_host(request.url()) }?;
            let pool = self.pools[usize::from(is_proxied)].get_or_try_init(|| self.pool(is_proxied)).await?;
            Ok(pool.execute(request).await?)
        };
        tokio::time::timeout(timeout, sent).await.map_err(|_| Error::Timeout(timeout))?
    }

    /// The whole response. An event stream may never end, and comes without its body.
    pub async fn fetch(
        &self,
        request: http::Request<Vec<u8>>,
        limit: usize,
        timeout: Duration,
    ) -> Result<http::Response<Vec<u8>>, Error> {
        let fetched = async {
            let (mut response, mut whole) = (self.send(request, timeout).await?, http::Response::new(Vec::new()));
            (*whole.status_mut(), *whole.headers_mut()) = (response.status(), response.headers().clone());
            let kind = whole.headers().get(http::header::CONTENT_TYPE);
            let is_stream = kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"));
            while !is_stream && let Some(chunk) = response.chunk().await? {
                whole.body_mut().extend_from_slice(&chunk);
                if whole.body().len() > limit {
                    return Err(Error::TooLarge(limit));
                }
            }
            Ok(whole)
        };
        tokio::time::timeout(timeout, fetched).await.map_err(|_| Error::Timeout(timeout))?
    }

    async fn pool(&self, is_proxied: bool) -> Result<reqwest::Client, Error> {
        let tls = tls::config(&self.tls).await.map_err(Error::Failed)?;
        let builder = reqwest::Client::builder()
            .tls_backend_preconfigured(rustls::ClientConfig::clone(&tls))
            .user_agent(USER_AGENT)
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_max_idle_per_host(MAX_IDLE_PER_HOST)
            .redirect(self.reach.map_or_else(Policy::default, |_| Policy::none()));
        let reach = self.reach.unwrap_or(Reach::Anywhere);
        Ok(if is_proxied { builder } else { builder.no_proxy().dns_resolver(reach) }.build()?)
    }
}

/// Takes the user and password out of a URL. A password alone is a bearer token.
fn take_credential(url: &mut Url) -> Option<HeaderValue> {
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy();
    let credential = match (decoded(url.username()), url.password().map(decoded)) {
        (user, password) if user.is_empty() => format!("Bearer {}", password?),
        (user, password) => format!("Basic {}", STANDARD.encode(format!("{user}:{}", password.unwrap_or_default()))),
    };
    url.set_password(None).and(url.set_username("")).ok()?;
    credential.try_into().ok()
}

fn causes<'a>(
    error: &'a (dyn std::error::Error + 'static),
) -> impl Iterator<Item = &'a (dyn std::error::Error + 'static)> {
    // An I/O error's source skips the error that it wraps.
    std::iter::successors(Some(error), |error| match error.downcast_ref::<std::io::Error>() {
        Some(wrapper) => wrapper.get_ref().map(|inner| inner as _),
        None => error.source(),
    })
}

/// The innermost cause, which is the one that says something: "Connection refused".
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    match tls_fault(error).unwrap_or_else(|| causes(error).last().unwrap_or(error).to_string()) {
        cause if cause.contains("close_notify") => {
            "it hung up, as some do when they refuse a client certificate".into()
        }
        // hyper-util keeps the proxy's status to itself.
        cause if cause == "tunnel error: unsuccessful" => "the proxy blocks that host, or cannot reach it".into(),
        cause => cause,
    }
}

/// What went wrong, if the other side is there and TLS failed.
pub fn tls_fault(error: &(dyn std::error::Error + 'static)) -> Option<String> {
    causes(error).find_map(|cause| cause.downcast_ref()).map(tls::in_words)
}
