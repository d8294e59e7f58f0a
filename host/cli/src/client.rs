//! An operator's client of the REST API. Paths start after `/api/v1/`.

use std::fmt;
use std::net::SocketAddr;

use anyhow::{Context, Result, anyhow, bail};
use bytes::Bytes;
use futures_util::stream::{BoxStream, StreamExt, TryStreamExt};
use mews_http::is_loopback;
use mews_proxy::{connect_fault, http_client};
use mews_store::DataFolder;
use mews_wire::{Object, Rules};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{ACCEPT_LANGUAGE, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue, IF_MATCH};
use reqwest::{Method, RequestBuilder, Response, StatusCode, Url};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sse_stream::SseStream;

use crate::{DEFAULT_LISTEN, Place, address, output, variable};

const ADMIN_TOKEN: &str = "MEWS_ADMIN_TOKEN";

pub struct Client {
    http: reqwest::Client,
    url: Url,
    /// Where the admin token came from.
    token_source: String,
}

/// A successful answer, as the bytes that arrived.
pub struct Answer(pub Object);

/// What Mews refused a request with. A command that can add to it finds it with [`Refusal::has_code`].
#[derive(Debug)]
pub struct Refusal {
    pub code: String,
    pub message: String,
    /// The answer as it arrived.
    pub body: Object,
}

impl Client {
    pub fn find(place: &Place) -> Result<Self> {
        let (folder, given_token) = (place.data_folder(), variable(ADMIN_TOKEN));
        let recorded = || address::recorded(folder.as_ref().ok()?);
        let address = match place.given_listen().map(String::from).or_else(recorded) {
            Some(address) => address,
            // Such as a Mews in a container, whose data folder is out of sight.
            None if given_token.is_some() => DEFAULT_LISTEN.to_owned(),
            None => bail!(
                "Mews is not running with the data folder {}. Start it with `mews serve`, or name another with --data.",
                folder?.display()
            ),
        };
        let url = base_url(&address).with_context(|| {
            format!("--listen takes an address such as {DEFAULT_LISTEN}, or a URL with no password")
        })?;
        let (token, token_source) = match given_token {
            Some(token) => (token, ADMIN_TOKEN.to_owned()),
            None => {
                let folder = folder?;
                let source = folder.display().to_string();
                let missing = || {
                    format!(
                        "there is no admin token in {source}. Set {ADMIN_TOKEN}, or name the data folder of \
                         `mews serve` with --data."
                    )
                };
                (DataFolder::read_admin_token(&folder)?.with_context(missing)?, source)
            }
        };

        let mut bearer = HeaderValue::try_from(format!("Bearer {token}"))
            .with_context(|| format!("the admin token from {token_source} holds a control character"))?;
        bearer.set_sensitive(true);
        let mut headers = HeaderMap::from_iter([(AUTHORIZATION, bearer)]);
        let languages = sys_locale::get_locales().collect::<Vec<_>>().join(", ");
        headers.extend(HeaderValue::try_from(languages).ok().map(|languages| (ACCEPT_LANGUAGE, languages)));
        Ok(Self { http: http_client(&url, headers)?, url, token_source })
    }

    /// Such as `http://127.0.0.1:7411`.
    pub fn url(&self) -> &str {
        self.url.as_str().trim_end_matches('/')
    }

    /// Whether Mews is on this machine, where a path means the same to both.
    pub fn is_local(&self) -> bool {
        is_loopback(&self.url)
    }

    pub async fn get(&self, path: &str) -> Result<Answer> {
        self.answer(self.request(Method::GET, path)).await
    }

    /// A parameter that is `None` is left out.
    pub async fn query(&self, path: &str, parameters: &impl Serialize) -> Result<Answer> {
        self.answer(self.request(Method::GET, path).query(parameters)).await
    }

    pub async fn post(&self, path: &str, body: &impl Serialize) -> Result<Answer> {
        self.answer(self.request(Method::POST, path).json(body)).await
    }

    pub async fn put(&self, path: &str, body: &impl Serialize) -> Result<Answer> {
        self.answer(self.request(Method::PUT, path).json(body)).await
    }

    pub async fn delete(&self, path: &str) -> Result<Answer> {
        self.answer(self.request(Method::DELETE, path)).await
    }

    /// A change that Mews refuses unless what it changes still has this `etag`.
    pub async fn edit(&self, method: Method, path: &str, etag: &str, body: &impl Serialize) -> Result<Answer> {
        self.answer(self.request(method, path).header(IF_MATCH, etag).json(body)).await
    }

    pub async fn delete_if(&self, path: &str, etag: &str) -> Result<Answer> {
        let answer = self.answer(self.request(Method::DELETE, path).header(IF_MATCH, etag)).await?;
        answer.print_warnings()?;
        Ok(answer)
    }

    /// A body that is too large to hold.
    pub async fn download(&self, path: &str, parameters: &impl Serialize) -> Result<BoxStream<'_, Result<Bytes>>> {
        let response = self.send(self.request(Method::GET, path).query(parameters)).await?;
        Ok(response.bytes_stream().map_err(|_| self.lost()).boxed())
    }

    /// The kind of each thing that happens after this returns. The stream ends only in an error.
    pub async fn events(&self) -> Result<BoxStream<'_, Result<String>>> {
        let body = self.send(self.request(Method::GET, "events")).await?.bytes_stream();
        let events = SseStream::from_bytes_stream(body).take_while(|event| std::future::ready(event.is_ok()));
        let kinds = events.filter_map(|event| std::future::ready(event.ok().and_then(|event| event.event).map(Ok)));
        Ok(kinds.chain(futures_util::stream::once(async { bail!("Mews at {} has stopped.", self.url()) })).boxed())
    }

    /// For a request that the methods above cannot make; [`answer`](Self::answer) sends it.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}/api/v1/{path}", self.url()))
    }

    pub async fn answer(&self, request: RequestBuilder) -> Result<Answer> {
        let body = self.read(self.send(request).await?).await?;
        // A slow call has its status before its outcome.
        match body.get("jsonrpc").and(body.object("error")) {
            Some(error) => Err(Refusal::of_call(&error, body).into()),
            None => Ok(Answer(body)),
        }
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let url = self.url();
        let response = request.send().await.map_err(|error| match error.is_connect() {
            true => anyhow!(
                "cannot reach Mews at {url}: {}",
                connect_fault(&error, "Start it with `mews serve`, or say where it is with --listen.")
            ),
            false => self.lost(),
        })?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let is_call = response.url().path().ends_with("/call");
        let body = self.read(response).await?;
        // The call route answers with a JSON-RPC error.
        if let Some(error) = body.object("error").filter(|_| is_call) {
            return Err(Refusal::of_call(&error, body).into());
        }
        let (message, code) = (text(&body, "error"), text(&body, "code"));
        let message = match message.ok_or_else(|| self.stranger(status))? {
            _ if status == StatusCode::UNAUTHORIZED => format!(
                "Mews at {url} refused the admin token from {}. It takes the {ADMIN_TOKEN} that it was started with, \
                 else the one in its data folder (--data).",
                self.token_source
            ),
            message => message,
        };
        Err(Refusal { code: code.unwrap_or_default(), message, body }.into())
    }

    async fn read(&self, response: Response) -> Result<Object> {
        let status = response.status();
        if !response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/json")) {
            return Err(self.stranger(status));
        }
        Object::parse(response.bytes().await.map_err(|_| self.lost())?, Rules::ANY).map_err(|_| self.stranger(status))
    }

    fn lost(&self) -> anyhow::Error {
        anyhow!("Mews at {} broke off its answer. The request may have run: check before repeating it.", self.url())
    }

    fn stranger(&self, status: StatusCode) -> anyhow::Error {
        let advice = if status.is_server_error() { "If that is a proxy, Mews may be down." } else { "Check --listen." };
        anyhow!("{} answered {status}, and not as Mews does. {advice}", self.url())
    }
}

impl Answer {
    /// For a command that makes up its own answer, which must be an object.
    pub fn of(value: &serde_json::Value) -> Self {
        Self(Object::from_value(value))
    }

    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        decode(self.0.as_str())
    }

    /// They say what still names a thing that was renamed or deleted.
    pub fn print_warnings(&self) -> Result<()> {
        for warning in self.part::<Option<Vec<String>>>("warnings")?.unwrap_or_default() {
            output::note(format_args!("warning: {warning}"));
        }
        Ok(())
    }

    /// One member, such as the `servers` of `{servers}`.
    pub fn part<T: DeserializeOwned>(&self, key: &str) -> Result<T> {
        decode(self.0.get(key).map_or("null", |part| part.text()))
    }
}

impl Refusal {
    fn of_call(error: &Object, body: Object) -> Self {
        let code = error.object("data").and_then(|data| text(&data, "mews/code")).unwrap_or_default();
        Self { code, message: text(error, "message").unwrap_or_default(), body }
    }

    pub fn has_code(error: &anyhow::Error, code: &str) -> bool {
        error.downcast_ref::<Self>().is_some_and(|refusal| refusal.code == code)
    }

    fn next_step(&self) -> Option<&'static str> {
        Some(match self.code.as_str() {
            "server_not_found" => "`mews list` shows the servers.",
            "plugin_not_found" | "plugin_version_not_found" => "`mews plugin list [NAME]` shows what there is.",
            "entry_not_found" => "`mews catalog search WORDS` finds entries.",
            "missing_inputs" | "unknown_inputs" => "`mews catalog show ID` lists the inputs; give each with --env.",
            "agent_not_found" => "`mews agent list` shows the agents.",
            "tool_not_found" | mews_contract::UNKNOWN_TOOL => "`mews list --tools` shows the tools and their ids.",
            "approval_not_found" | "approval_not_pending" => "`mews approvals` shows what is waiting.",
            "approval_not_widenable" => "Leave out --scope.",
            "note_not_found" => "`mews memory list` shows the notes.",
            "import_not_found" => "`mews memory imports` shows the imports.",
            "edit_conflict" => "To make your change on top of that one, run the command again.",
            "name_taken" => "Choose another name, or remove what has this one.",
            "route_not_found" => "Check that this program and the running Mews are the same version.",
            code if code.ends_with("_blocked") => "A policy refuses this server, so nothing was changed.",
            _ => return None,
        })
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.next_step().map_or(Ok(()), |step| write!(f, "\n{step}"))
    }
}

impl std::error::Error for Refusal {}

/// A name or an id as one segment of a path.
pub fn segment(name: &str) -> impl fmt::Display {
    utf8_percent_encode(name, NON_ALPHANUMERIC)
}

pub fn decode<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).context("cannot read the answer; check that this program and Mews are the same version")
}

fn text(object: &Object, key: &str) -> Option<String> {
    object.string(key).map(String::from)
}

/// `address` is what `serve` listens on, or the URL of a proxy in front of it.
fn base_url(address: &str) -> Option<Url> {
    let url = match address.parse::<SocketAddr>() {
        Ok(address) => mews_endpoints::local_url(address),
        Err(_) if address.contains("://") => address.to_owned(),
        Err(_) => address.rsplit_once(':').map(|_| format!("http://{address}"))?,
    };
    let is_plain = |url: &Url| url.username().is_empty() && url.password().is_none() && url.query().is_none();
    Url::parse(&url).ok().filter(|url| matches!(url.scheme(), "http" | "https") && is_plain(url))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_becomes_a_url() {
        for (address, expected) in [
            ("127.0.0.1:7411", Some(("http://127.0.0.1:7411/", true))),
            ("0.0.0.0:9000", Some(("http://127.0.0.1:9000/", true))),
            ("[::]:9000", Some(("http://[::1]:9000/", true))),
            ("LocalHost:9000", Some(("http://localhost:9000/", true))),
            ("https://mews.example/behind", Some(("https://mews.example/behind", false))),
            ("localhost.example:1", Some(("http://localhost.example:1/", false))),
            ("7411", None),
            (":7411", None),
            ("ftp://mews.example", None),
            ("https://me:secret@mews.example", None),
        ] {
            let url = base_url(address);
            assert_eq!(url.as_ref().map(|url| (url.as_str(), is_loopback(url))), expected, "{address}");
        }
    }
}
