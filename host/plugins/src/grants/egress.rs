//! Sends a server's HTTP requests. No redirect is followed here, so the guest's next hop is checked like its first.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use http::{Request, Response, Uri};
use http_body::Body as _;
use http_body_util::BodyExt;
use mews_http::{Client, Reach};
use url::Url;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

use super::hosts::HostPattern;

const FIRST_BYTE_TIMEOUT: Duration = Duration::from_secs(60);

type Sending<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

/// The default reaches nothing.
#[derive(Clone, Default)]
pub struct Egress(Arc<Routes>);

#[derive(Default)]
struct Routes {
    asked: Vec<HostPattern>,
    granted: Vec<HostPattern>,
    /// One pool for each reach, so that a connection made under one never serves the other.
    public: OnceLock<Client>,
    anywhere: OnceLock<Client>,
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
        let url = Url::parse(&format!("http://{host}")).map_err(|_| Error::HttpRequestUriInvalid)?;
        reach.check_host(&url).map(|()| reach).map_err(|_| Error::DestinationIpProhibited)
    }

    async fn send(self, request: Request<WasiBody>, timeout: Duration) -> Result<Response<WasiBody>, Error> {
        let reach = self.reach(request.uri())?;
        let client = if reach == Reach::Anywhere { &self.0.anywhere } else { &self.0.public };
        let request = request.map(|body| match body.is_end_stream() {
            true => reqwest::Body::default(),
            false => reqwest::Body::wrap_stream(body.into_data_stream()),
        });
        let response = client.get_or_init(|| Client::within(reach)).send(request, timeout).await.map_err(for_guest)?;
        Ok(Response::from(response).map(|body| body.map_err(|error| for_guest(error.into())).boxed_unsync()))
    }
}

fn for_guest(error: mews_http::Error) -> Error {
    match error {
        mews_http::Error::OutOfReach(_) => Error::DestinationIpProhibited,
        mews_http::Error::Timeout(_) => Error::ConnectionReadTimeout,
        other => Error::InternalError(Some(other.to_string())),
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
