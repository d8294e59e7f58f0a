//! How a program on this machine connects to Mews.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use mews_http::is_loopback;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::{Url, redirect};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// An HTTP client that shows the credential in `headers` to `url` alone.
pub fn http_client(url: &Url, headers: HeaderMap) -> anyhow::Result<reqwest::Client> {
    mews_http::install_tls();
    let builder = reqwest::Client::builder().default_headers(headers).connect_timeout(CONNECT_TIMEOUT);
    // A redirect could take the credential elsewhere.
    let builder = builder.redirect(redirect::Policy::none());
    let builder = match url.scheme() {
        // Reading the system's certificates would be most of the start-up time, and a proxy would see the credential.
        "http" => builder.tls_certs_only([]).no_proxy(),
        _ => builder.tls_backend_preconfigured(mews_http::default_config().map_err(anyhow::Error::msg)?),
    };
    Ok(if is_loopback(url) { builder.no_proxy() } else { builder }.build()?)
}

/// Why no connection to Mews was made. `advice` is for a Mews that is not there.
pub fn connect_fault(error: &reqwest::Error, advice: &str) -> String {
    match mews_http::tls_fault(error) {
        Some(fault) => format!("{fault}."),
        None => format!("{}. {advice}", mews_http::root_cause(error)),
    }
}

/// The value of the header that tells Mews the caller's folder.
pub fn project_header(folder: &Path) -> HeaderValue {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.');
    percent_encode(folder.as_os_str().as_bytes(), ESCAPED).to_string().try_into().expect("it is printable ASCII")
}
