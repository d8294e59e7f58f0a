//! A server's URL, with the headers that every request to it carries.

use std::sync::Arc;

use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HOST, LOCATION, PROXY_AUTHORIZATION, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Response, StatusCode, Uri};
use http_body_util::Full;
use mews_config::Remote;
use mews_http::Route;
use parking_lot::RwLock;
use url::{Position, Url};

use super::pool::{Body, Pool};
use crate::{Credential, Error, ErrorCode, Owner, Unusable};

const MAX_REDIRECTS: usize = 5;

pub(crate) struct Endpoint {
    pool: Arc<Pool>,
    /// Whether a request names the whole URL, as a proxy needs.
    names_origin: bool,
    target: RwLock<Target>,
    sign_in: Option<Arc<dyn Credential>>,
}

struct Target {
    url: Url,
    uri: Uri,
    headers: HeaderMap,
}

impl Endpoint {
    pub fn new(remote: &Remote, owner: &Owner, sign_in: Option<Arc<dyn Credential>>) -> Result<Self, Error> {
        let route = Route::new(&remote.url)
            .ok_or_else(|| Error::new(ErrorCode::InvalidConfig, "the URL's host cannot be used"))?;
        let mut headers = credentials(remote, owner);
        let host =
            HeaderValue::from_str(&remote.url[Position::BeforeHost..Position::AfterPort]).map_err(|_| unusable())?;
        headers.entry(HOST).or_insert(host);
        headers.entry(USER_AGENT).or_insert(HeaderValue::from_static(mews_http::USER_AGENT));
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.extend(route.open_proxy().flatten().map(|credential| (PROXY_AUTHORIZATION, credential.clone())));

        let names_origin = route.open_proxy().is_some();
        let target = Target { uri: request_uri(&remote.url, names_origin)?, url: remote.url.clone(), headers };
        let pool = Arc::new(Pool::new(route, remote.url.scheme() == "https"));
        Ok(Self { pool, names_origin, target: RwLock::new(target), sign_in })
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

    /// Sends later requests to `location`. Another origin is refused, since it would get the credentials.
    pub fn move_to(&self, location: &[u8]) -> Result<(), Error> {
        let mut target = self.target.write();
        let url = str::from_utf8(location).ok().and_then(|location| target.url.join(location).ok());
        let url =
            url.ok_or_else(|| Error::new(ErrorCode::Protocol, "the server points to something that is not a URL"))?;
        if url.origin() != target.url.origin() {
            let origin = url.origin().ascii_serialization();
            let message = format!("the server points to another origin, {origin}: if you trust it, make it the `url`");
            return Err(Error::new(ErrorCode::InvalidConfig, message));
        }
        target.uri = request_uri(&url, self.names_origin)?;
        target.url = url;
        Ok(())
    }

    pub fn close_expired(&self) {
        self.pool.close_expired();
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

    /// Follows the redirects that keep the method, and remembers where they led.
    async fn follow(
        &self,
        method: Method,
        headers: &[(HeaderName, HeaderValue)],
        body: &Bytes,
    ) -> Result<Response<Body>, Error> {
        for _ in 0..=MAX_REDIRECTS {
            let response = self.pool.send(self.request(&method, headers, body)).await?;
            let is_moved = matches!(response.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
            match is_moved.then(|| response.headers().get(LOCATION)).flatten() {
                Some(location) => self.move_to(location.as_bytes())?,
                None => return Ok(response),
            }
        }
        Err(Error::new(ErrorCode::InvalidConfig, format!("the server redirects more than {MAX_REDIRECTS} times")))
    }

    fn request(&self, method: &Method, headers: &[(HeaderName, HeaderValue)], body: &Bytes) -> Request<Full<Bytes>> {
        let mut request = Request::new(Full::new(body.clone()));
        {
            let target = self.target.read();
            *request.uri_mut() = target.uri.clone();
            *request.headers_mut() = target.headers.clone();
        }
        for (name, value) in headers {
            request.headers_mut().insert(name, value.clone());
        }
        if method != Method::POST {
            request.headers_mut().remove(CONTENT_TYPE);
        }
        *request.method_mut() = method.clone();
        request
    }
}

/// A configured header wins over a caller's.
fn credentials(remote: &Remote, owner: &Owner) -> HeaderMap {
    let mut headers = HeaderMap::with_capacity(remote.headers.len() + owner.headers.len() + 10);
    headers.extend(owner.headers.iter().cloned());
    headers.extend(remote.headers.clone());
    headers
}

fn request_uri(url: &Url, names_origin: bool) -> Result<Uri, Error> {
    let start = if names_origin { Position::BeforeScheme } else { Position::BeforePath };
    url[start..Position::AfterQuery].parse().map_err(|_| unusable())
}

fn unusable() -> Error {
    Error::new(ErrorCode::InvalidConfig, "the URL cannot be used in a request")
}
