//! HTTP to the granted hosts. A redirect is returned, not followed.

use std::io::{Error, ErrorKind, Read, Result, Write};

use wasip2::http::outgoing_handler;
use wasip2::http::types::{ErrorCode, Fields, Method, OutgoingBody, OutgoingRequest, Scheme};

#[derive(Clone, Debug)]
pub struct Request<'a> {
    pub method: &'a str,
    /// Absolute and already percent-encoded.
    pub url: &'a str,
    pub headers: &'a [(&'a str, &'a str)],
    pub body: &'a [u8],
    /// A longer response body is an error.
    pub max_response_bytes: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Response {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }
}

impl<'a> Request<'a> {
    pub fn get(url: &'a str) -> Self {
        Self { method: "GET", url, headers: &[], body: &[], max_response_bytes: 8 << 20 }
    }

    pub fn send(&self) -> Result<Response> {
        let request = self.head().ok_or_else(|| Error::new(ErrorKind::InvalidInput, "not a valid HTTP request"))?;
        let body = request.body().expect("taken once");
        let pending = outgoing_handler::handle(request, None).map_err(io_error)?;
        let sent = self.write_body(body);
        pending.subscribe().block();
        let response = pending.get().expect("it is ready").expect("taken once").map_err(io_error)?;
        // A refused request also breaks its body's stream, and the refusal is the better explanation.
        sent?;

        let incoming = response.consume().expect("taken once");
        let mut body = Vec::new();
        let stream = incoming.stream().expect("taken once");
        stream.take(self.max_response_bytes.saturating_add(1)).read_to_end(&mut body)?;
        if body.len() as u64 > self.max_response_bytes {
            return Err(Error::other(format!("the response is larger than {} bytes", self.max_response_bytes)));
        }
        let headers = response.headers().entries().into_iter();
        let headers = headers.map(|(name, value)| (name, String::from_utf8_lossy(&value).into_owned())).collect();
        Ok(Response { status: response.status(), headers, body })
    }

    fn head(&self) -> Option<OutgoingRequest> {
        let (scheme, rest) = self.url.split('#').next()?.split_once("://")?;
        let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let headers = Fields::new();
        for (name, value) in self.headers {
            headers.append(name, value.as_bytes()).ok()?;
        }
        if !self.body.is_empty() {
            headers.set("content-length", &[self.body.len().to_string().into()]).ok()?;
        }
        let request = OutgoingRequest::new(headers);
        request.set_method(&Method::Other(self.method.into())).ok()?;
        request.set_scheme(Some(&Scheme::Other(scheme.into()))).ok()?;
        request.set_authority(Some(authority)).ok()?;
        request.set_path_with_query(Some(&format!("/{}", path.strip_prefix('/').unwrap_or(path)))).ok()?;
        Some(request)
    }

    fn write_body(&self, body: OutgoingBody) -> Result<()> {
        if !self.body.is_empty() {
            let mut stream = body.write().expect("taken once");
            stream.write_all(self.body)?;
        }
        OutgoingBody::finish(body, None).map_err(io_error)
    }
}

fn io_error(code: ErrorCode) -> Error {
    match code {
        ErrorCode::HttpRequestDenied => Error::new(ErrorKind::PermissionDenied, "this host is not granted"),
        ErrorCode::DestinationIpProhibited => {
            Error::new(ErrorKind::PermissionDenied, "this host has a private address and is not granted by name")
        }
        ErrorCode::InternalError(Some(message)) => Error::other(message),
        other => Error::other(other.to_string()),
    }
}
