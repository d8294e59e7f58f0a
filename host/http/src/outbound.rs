//! HTTP requests of Mews's own, to registries, authorization servers and the webhook.

use mews_runtime::blocking;
use reqwest::{Client, ClientBuilder, Response};
use url::Url;

use crate::addresses::is_loopback;

/// Finishes a client for requests to `url`.
pub async fn client(url: &Url, builder: ClientBuilder) -> reqwest::Result<Client> {
    let builder = builder.user_agent(concat!("mews/", env!("CARGO_PKG_VERSION")));
    let builder = if is_loopback(url) { builder.no_proxy() } else { builder };
    // Reading the system's certificates takes a while.
    blocking(|| builder.build()).await
}

/// Stops reading once it has more than `limit` bytes.
pub async fn body(mut response: Response, limit: usize) -> reqwest::Result<Vec<u8>> {
    let mut body = Vec::new();
    while body.len() <= limit
        && let Some(chunk) = response.chunk().await?
    {
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// The innermost cause, which is the one that says something: "Connection refused".
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}
