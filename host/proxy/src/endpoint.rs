//! Where Mews is, how the helper signs in, and what to say when either is wrong.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, bail};
use bytes::Bytes;
use mews_http::tls_fault;
use mews_wire::headers::{self, BRIDGE_PATH};
use mews_wire::{Message, Rules, method};
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method, Response, StatusCode, Url};
use tokio::time::{Instant, sleep};

use crate::connection::{connect_fault, project_header};
use crate::startup::{StartService, Startup};

const DEFAULT_URL: &str = "http://127.0.0.1:7411";

/// How long a request waits for a Mews that was there a moment ago.
const RESTART_GRACE: Duration = Duration::from_secs(2);

pub struct Endpoint {
    client: Client,
    url: Url,
    url_variable: &'static str,
    /// What to do about a 401.
    sign_in_advice: &'static str,
    was_reached: AtomicBool,
    startup: Startup,
}

impl Endpoint {
    pub fn new(
        variable: impl Fn(&str) -> Option<String>,
        server: Option<&str>,
        project: Option<&Path>,
        start_service: StartService,
    ) -> anyhow::Result<Self> {
        let variable = |name| variable(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
        let mut headers = HeaderMap::new();
        let mut sign_in = |header: HeaderName, value: String, source: &str| {
            let mut value =
                HeaderValue::try_from(value).with_context(|| format!("{source} holds a control character"))?;
            value.set_sensitive(true);
            headers.insert(header, value);
            anyhow::Ok(())
        };
        let (url_variable, sign_in_advice) = match (variable("MEWS_BRIDGE_URL"), variable("MEWS_BRIDGE_SECRET")) {
            (Some(_), Some(secret)) => {
                sign_in(HeaderName::from_static(headers::BRIDGE_SECRET), secret, "MEWS_BRIDGE_SECRET")?;
                (
                    "MEWS_BRIDGE_URL",
                    "Mews refused MEWS_BRIDGE_SECRET (401): its turn is over, or this address may not use it.",
                )
            }
            (None, None) => match variable("MEWS_TOKEN") {
                Some(token) => {
                    sign_in(AUTHORIZATION, format!("Bearer {token}"), "MEWS_TOKEN")?;
                    ("MEWS_URL", "Mews refused MEWS_TOKEN. Set it to an agent's token in this client's settings.")
                }
                None => ("MEWS_URL", "MEWS_TOKEN is not set. Set it to an agent's token in this client's settings."),
            },
            // Falling back to the agent's token would take the call out of its turn.
            _ => bail!("set both MEWS_BRIDGE_URL and MEWS_BRIDGE_SECRET, or neither"),
        };
        if let Some(server) = server {
            mews_config::validate_name(server).context("--server")?;
        }
        let url = mcp_url(variable(url_variable).as_deref().unwrap_or(DEFAULT_URL), server)
            .with_context(|| format!("{url_variable} must be the address of Mews, such as {DEFAULT_URL}"))?;

        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(headers::HELPER, HeaderValue::from(rand::random::<u64>()));
        if let Some(project) = project {
            headers.insert(headers::PROJECT, project_header(project));
        }
        let client = crate::connection::http_client(&url, headers)?;
        // A turn does not outlive the Mews that began it.
        let startup = Startup::new(start_service, variable("MEWS_BRIDGE_URL").is_some());
        Ok(Self { client, url, url_variable, sign_in_advice, was_reached: AtomicBool::new(false), startup })
    }

    /// Sends once. Only a connection that could not be opened is tried again, and a handshake that a proxy gave up.
    pub async fn send(&self, method: Method, headers: &HeaderMap, body: &Bytes) -> Result<Response, String> {
        let deadline = Instant::now() + RESTART_GRACE;
        loop {
            let request = self.client.request(method.clone(), self.url.clone());
            let error = match request.headers(headers.clone()).body(body.clone()).send().await {
                Ok(response) if is_early(response.status(), body) && self.startup.is_awaited(&self.url) => {
                    sleep(RESTART_GRACE / 4).await;
                    continue;
                }
                Ok(response) => {
                    self.was_reached.store(true, Ordering::Relaxed);
                    self.startup.end();
                    return Ok(response);
                }
                Err(error) if error.is_connect() => error,
                Err(_) => return Err(self.lost()),
            };
            let may_be_restarting = self.was_reached.load(Ordering::Relaxed) && Instant::now() < deadline;
            if tls_fault(&error).is_some() || !may_be_restarting && !self.startup.is_awaited(&self.url) {
                self.was_reached.store(false, Ordering::Relaxed);
                let (url, variable) = (&self.url, self.url_variable);
                let advice = self.startup.service_advice();
                let advice = advice.unwrap_or_else(|| format!("Start it with `mews serve`, or correct {variable}."));
                return Err(format!("Cannot reach Mews at {url}: {}", connect_fault(&error, &advice)));
            }
            sleep(RESTART_GRACE / 20).await;
        }
    }

    pub fn lost(&self) -> String {
        let url = &self.url;
        format!("Mews at {url} stopped before it answered. The request may have run: check before sending it again.")
    }

    /// Words an HTTP answer that held no JSON-RPC message.
    pub fn explain(&self, status: StatusCode, body: &[u8]) -> String {
        let (url, variable) = (&self.url, self.url_variable);
        let body: serde_json::Value = serde_json::from_slice(body).unwrap_or_default();
        match (status, body["error"].as_str()) {
            (StatusCode::UNAUTHORIZED, _) => self.sign_in_advice.to_owned(),
            (_, Some(reason)) => format!("Mews answered {status}: {reason}"),
            _ if status.is_server_error() => format!("{url} answered {status}. The request may have run."),
            _ => format!("{url} answered {status}, and not with an MCP message. Check {variable} and --server."),
        }
    }
}

/// Whether a handshake met a proxy that has no Mews behind it yet.
fn is_early(status: StatusCode, body: &Bytes) -> bool {
    let is_handshake = |message| matches!(message, Message::Request(request) if [method::INITIALIZE, method::DISCOVER].contains(&&*request.method));
    matches!(status.as_u16(), 502 | 503) && Message::parse(body.clone(), Rules::ANY).is_ok_and(is_handshake)
}

/// `address` is the base URL of Mews, or that of its bridge or its MCP endpoint.
fn mcp_url(address: &str, server: Option<&str>) -> Option<Url> {
    let mut url = Url::parse(address).ok()?;
    if !matches!(url.scheme(), "http" | "https") || !url.username().is_empty() || url.password().is_some() {
        return None;
    }
    let path = url.path().trim_end_matches('/');
    let (base, named) = path.rsplit_once("/mcp/servers/").map_or((path, None), |(base, name)| (base, Some(name)));
    let base = base.strip_suffix(BRIDGE_PATH).or_else(|| base.strip_suffix("/mcp")).unwrap_or(base);
    let path = server.or(named).map_or(format!("{base}/mcp"), |server| format!("{base}/mcp/servers/{server}"));
    url.set_path(&path);
    url.set_query(None);
    Some(url)
}
