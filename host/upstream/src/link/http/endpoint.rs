//! A server's URL, with the headers that every request to it carries.

use std::sync::Arc;

use bytes::Bytes;
use cookie_store::CookieStore;
use http::header::{
    ACCEPT, ACCEPT_ENCODING, AUTHORIZATION, CONTENT_TYPE, COOKIE, HOST, LOCATION, PROXY_AUTHORIZATION, SET_COOKIE,
    USER_AGENT,
};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Response, StatusCode, Uri};
use http_body_util::Full;
use hyper_util::client::legacy::{self, ResponseFuture};
use mews_config::{Remote, Tls};
use mews_http::{DialError, Pool, Route, root_cause};
use mews_wire::headers::PROTOCOL_VERSION;
use parking_lot::RwLock;
use url::{Position, Url};

use super::body::{Body, broken};
use super::redirect::{destination, is_same_resource};
use crate::{Credential, Error, ErrorCode, Owner, Unusable};

const MAX_REDIRECTS: usize = 5;
/// With a browser's 4 KiB for each.
const MAX_COOKIES: usize = 50;
const MAX_COOKIE_BYTES: usize = 4096;

pub(crate) struct Endpoint {
    target: RwLock<Target>,
    tls: Tls,
    sign_in: Option<Arc<dyn Credential>>,
}

struct Target {
    pool: Pool,
    url: Url,
    uri: Uri,
    headers: HeaderMap,
    /// A load balancer keeps a session on its node by one.
    cookies: CookieStore,
}

impl Target {
    fn new(url: Url, mut headers: HeaderMap, tls: &Tls) -> Result<Self, Error> {
        let route = Route::new(&url, tls)
            .ok_or_else(|| Error::new(ErrorCode::InvalidConfig, "the URL's host cannot be used"))?;
        headers.extend(route.open_proxy().flatten().map(|credential| (PROXY_AUTHORIZATION, credential.clone())));
        Ok(Self { pool: mews_http::pool(route), uri: request_uri(&url)?, url, headers, cookies: CookieStore::new() })
    }

    /// The configured cookies come first, which is the place that counts.
    fn cookie_header(&self) -> Option<HeaderValue> {
        self.cookies.iter_any().next()?;
        let configured = self.headers.get(COOKIE).and_then(|configured| configured.to_str().ok()).map(String::from);
        let kept = self.cookies.get_request_values(&self.url).map(|(name, value)| format!("{name}={value}"));
        configured.into_iter().chain(kept).reduce(|all, cookie| all + "; " + &cookie)?.try_into().ok()
    }

    fn keep_cookie(&mut self, line: &HeaderValue) {
        let Some(line) = line.to_str().ok().filter(|line| line.len() <= MAX_COOKIE_BYTES) else { return };
        if self.cookies.iter_any().count() >= MAX_COOKIES {
            self.cookies.clear();
        }
        // One for another site is refused, as a browser would.
        let _ = self.cookies.parse(line, &self.url);
    }
}

impl Endpoint {
    pub fn new(remote: &Remote, owner: &Owner, sign_in: Option<Arc<dyn Credential>>) -> Result<Self, Error> {
        let mut headers = credentials(remote, owner);
        let host =
            HeaderValue::from_str(&remote.url[Position::BeforeHost..Position::AfterPort]).map_err(|_| unusable())?;
        headers.entry(HOST).or_insert(host);
        headers.entry(USER_AGENT).or_insert(HeaderValue::from_static(mews_http::USER_AGENT));
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        // Without it, a server may choose any compression.
        headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        let target = Target::new(remote.url.clone(), headers, &remote.tls)?;
        Ok(Self { target: RwLock::new(target), tls: Tls::clone(&remote.tls), sign_in })
    }

    /// Adds a header to every later request, or removes it.
    pub fn set_header(&self, name: &'static str, value: Option<HeaderValue>) {
        let headers = &mut self.target.write().headers;
        match value {
            Some(value) => headers.insert(name, value),
            None => headers.remove(name),
        };
    }

    pub fn has_header(&self, name: &str) -> bool {
        self.target.read().headers.contains_key(name)
    }

    /// Sends later requests to `location`.
    pub fn move_to(&self, location: &[u8]) -> Result<(), Error> {
        let mut target = self.target.write();
        let url = destination(&target.url, location)?;
        if url.origin() == target.url.origin() {
            (target.uri, target.url) = (request_uri(&url)?, url);
        } else {
            let mut headers = target.headers.clone();
            headers.remove(PROXY_AUTHORIZATION);
            *target = Target::new(url, headers, &self.tls)?;
        }
        Ok(())
    }

    pub fn is_signed_in(&self) -> bool {
        self.sign_in.is_some()
    }

    pub(super) async fn send(
        &self,
        method: Method,
        headers: &[(HeaderName, HeaderValue)],
        body: &Bytes,
    ) -> Result<Response<Body>, Error> {
        match &self.sign_in {
            None => self.follow(method, headers, body).await,
            Some(sign_in) => Box::pin(self.send_signed_in(&**sign_in, method, headers, body)).await,
        }
    }

    /// A request that got a 401 has not run, so it goes out again if there is a better token.
    async fn send_signed_in(
        &self,
        sign_in: &dyn Credential,
        method: Method,
        headers: &[(HeaderName, HeaderValue)],
        body: &Bytes,
    ) -> Result<Response<Body>, Error> {
        let unusable = |why| match why {
            Unusable::Ended => Error::sign_in_changed(),
            Unusable::ForNow(cause) => Error::new(ErrorCode::Disconnected, cause),
        };
        let with = |token: &HeaderValue| [headers, &[(AUTHORIZATION, token.clone())]].concat();
        let token = sign_in.authorization(None).await.map_err(unusable)?;
        let response = self.follow(method.clone(), &with(&token), body).await?;
        if response.status() != StatusCode::UNAUTHORIZED {
            return Ok(response);
        }
        let better = sign_in.authorization(Some(&token)).await.map_err(unusable)?;
        if better == token { Ok(response) } else { self.follow(method, &with(&better), body).await }
    }

    /// Follows redirects with the same method, and remembers where they led.
    async fn follow(
        &self,
        method: Method,
        headers: &[(HeaderName, HeaderValue)],
        body: &Bytes,
    ) -> Result<Response<Body>, Error> {
        for _ in 0..=MAX_REDIRECTS {
            let response = Body::of(self.request(&method, headers, body).await.map_err(unanswered)?);
            for line in response.headers().get_all(SET_COOKIE) {
                self.target.write().keep_cookie(line);
            }
            match self.redirect_in(&response, &method) {
                Some(location) => self.move_to(location.as_bytes())?,
                None => return Ok(response),
            }
        }
        Err(Error::new(ErrorCode::InvalidConfig, format!("the server redirects more than {MAX_REDIRECTS} times")))
    }

    fn redirect_in<'a>(&self, response: &'a Response<Body>, method: &Method) -> Option<&'a HeaderValue> {
        let location = || response.headers().get(LOCATION);
        match response.status() {
            StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT => location(),
            // These may also mean that the request has run, or lead to a login page.
            StatusCode::MOVED_PERMANENTLY | StatusCode::FOUND => location().filter(|location| {
                let Target { url, headers, .. } = &*self.target.read();
                let opens_sse = method == Method::GET && !headers.contains_key(PROTOCOL_VERSION);
                destination(url, location.as_bytes())
                    .is_ok_and(|to| opens_sse || to != *url && is_same_resource(url, &to))
            }),
            _ => None,
        }
    }

    fn request(&self, method: &Method, headers: &[(HeaderName, HeaderValue)], body: &Bytes) -> ResponseFuture {
        let (mut request, target) = (Request::new(Full::new(body.clone())), self.target.read());
        *request.uri_mut() = target.uri.clone();
        *request.headers_mut() = target.headers.clone();
        if let Some(cookies) = target.cookie_header() {
            request.headers_mut().insert(COOKIE, cookies);
        }
        for (name, value) in headers {
            request.headers_mut().insert(name, value.clone());
        }
        if method != Method::POST {
            request.headers_mut().remove(CONTENT_TYPE);
        }
        *request.method_mut() = method.clone();
        target.pool.request(request)
    }
}

/// A configured header wins over a caller's.
fn credentials(remote: &Remote, owner: &Owner) -> HeaderMap {
    let mut headers = HeaderMap::with_capacity(remote.headers.len() + owner.headers.len() + 10);
    headers.extend(owner.headers.iter().cloned());
    headers.extend(remote.headers.clone());
    headers
}

fn request_uri(url: &Url) -> Result<Uri, Error> {
    url[..Position::AfterQuery].parse().map_err(|_| unusable())
}

/// The pool itself tries again where a kept connection turns out to be closed before anything was sent.
fn unanswered(error: legacy::Error) -> Error {
    match std::error::Error::source(&error).and_then(|cause| cause.downcast_ref()) {
        Some(DialError::Files(fault)) => Error::new(ErrorCode::InvalidConfig, fault),
        _ if error.is_connect() => Error::new(ErrorCode::Unreachable, root_cause(&error)),
        _ => broken(&error),
    }
}

fn unusable() -> Error {
    Error::new(ErrorCode::InvalidConfig, "the URL cannot be used in a request")
}
