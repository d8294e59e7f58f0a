//! A web page as Markdown. It reaches only the hosts that the operator grants, on every hop of a redirect.

use std::io;
use std::num::NonZeroUsize;

use encoding_rs::{Encoding, UTF_8};
use htmd::HtmlToMarkdown;
use mews_sdk::server::http::{Request, Response};
use mews_sdk::server::{Failure, McpServer, ToolDefinition, ToolResult, run_tool};
use mews_sdk::{Capability, NoSettings, Plugin, Reason};
use mime::Mime;
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

const MAX_REDIRECTS: usize = 10;
const HEADERS: &[(&str, &str)] = &[
    ("user-agent", concat!("Mews-fetch/", env!("CARGO_PKG_VERSION"))),
    ("accept", "text/markdown, text/html;q=0.9, */*;q=0.8"),
    ("accept-encoding", "identity"),
];

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// An http or https URL.
    url: String,
    /// The most characters to return.
    #[serde(default = "default_length")]
    max_length: NonZeroUsize,
    /// The character to start at, to continue a page that was cut.
    #[serde(default)]
    start_index: usize,
    /// Return HTML as it is.
    #[serde(default)]
    raw: bool,
}

fn default_length() -> NonZeroUsize {
    const { NonZeroUsize::new(10_000).unwrap() }
}

struct Fetch;

impl Plugin for Fetch {
    type Settings = NoSettings;

    fn new(_: NoSettings) -> Result<Self, Reason> {
        Ok(Self)
    }
}

impl McpServer for Fetch {
    fn capabilities() -> Vec<Capability> {
        vec![Capability::Host("*".into())]
    }

    fn tools(&self) -> Vec<ToolDefinition> {
        let description = "Fetches a web page as Markdown. A long page comes in parts: continue with start_index.";
        let annotations = r#"{"annotations":{"readOnlyHint":true,"openWorldHint":true}}"#;
        vec![ToolDefinition::new::<Arguments>("fetch", description).with_extra(annotations)]
    }

    fn call_tool(&self, name: &str, arguments: &str) -> Result<ToolResult, Failure> {
        let get = |url: &str| Request { headers: HEADERS, ..Request::get(url) }.send();
        match name {
            "fetch" => Ok(run_tool(arguments, |ask| fetch(&ask, get).map(ToolResult::text))),
            _ => Err(Failure::NotFound),
        }
    }
}

fn fetch(ask: &Arguments, get: impl Fn(&str) -> io::Result<Response>) -> Result<String, String> {
    let mut url = Url::parse(&ask.url).map_err(|error| format!("Not a valid URL: {error}."))?;
    for _ in 0..=MAX_REDIRECTS {
        if !matches!(url.scheme(), "http" | "https") || !url.username().is_empty() || url.password().is_some() {
            return Err("Only http and https URLs without a user or password can be fetched.".into());
        }
        let response = get(url.as_str()).map_err(|error| format!("Cannot fetch {url}: {error}."))?;
        match (response.status, response.header("location")) {
            (301 | 302 | 303 | 307 | 308, Some(next)) => {
                url = url.join(next).map_err(|error| format!("{url} redirects to an invalid URL: {error}."))?;
            }
            (200..=299, _) => return Ok(format!("Contents of {url}:\n\n{}", part(&text(&response, ask.raw)?, ask)?)),
            (status, _) => return Err(format!("{url} answered with status {status}.")),
        }
    }
    Err(format!("Gave up after {MAX_REDIRECTS} redirects."))
}

fn text(response: &Response, raw: bool) -> Result<String, String> {
    let mime = response.header("content-type").and_then(|value| value.parse().ok()).unwrap_or(mime::TEXT_PLAIN);
    let charset = Mime::get_param(&mime, mime::CHARSET).and_then(|name| Encoding::for_label(name.as_str().as_bytes()));
    let (text, ..) = charset.unwrap_or(UTF_8).decode(&response.body);
    if text.contains('\0') || mime.subtype() == mime::PDF {
        return Err(format!("The content is not text but {}.", mime.essence_str()));
    }
    if raw || !matches!(mime.essence_str(), "text/html" | "application/xhtml+xml") {
        return Ok(text.into_owned());
    }
    let converter = HtmlToMarkdown::builder().skip_tags(vec!["script", "style", "noscript", "template", "svg"]).build();
    converter.convert(&text).map_err(|error| format!("The page cannot be converted: {error}. Try raw."))
}

fn part(text: &str, ask: &Arguments) -> Result<String, String> {
    let (start, total) = (ask.start_index, text.chars().count());
    if start > 0 && start >= total {
        return Err(format!("The page has only {total} characters."));
    }
    let mut part: String = text.chars().skip(start).take(ask.max_length.get()).collect();
    let end = start.saturating_add(ask.max_length.get());
    if end < total {
        part += &format!("\n\n[Cut at {end} of {total} characters. Fetch again with start_index {end} for more.]");
    }
    Ok(part)
}

mews_sdk::export_server!(Fetch);

#[cfg(test)]
mod tests;
