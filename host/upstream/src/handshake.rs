//! Opens a link, and finds out which transport and revision the server speaks.

use std::sync::Arc;
use std::time::Duration;

use ::http::{HeaderValue, StatusCode};
use mews_config::{Reach, Remote, Stdio};
use mews_wire::headers::{PROTOCOL_VERSION, SESSION_ID};
use mews_wire::{Era, Notification, Object, Revision, code, method, quote};
use tokio::time::timeout;

use crate::error::reason;
use crate::link::http::{self, Endpoint};
use crate::link::{Greeting, Link, OpenLink, Transport, stdio};
use crate::outgoing::CLIENT_INFO;
use crate::server::Server;
use crate::{Error, ErrorCode, Owner};

/// For a server that refuses what it does not know, as older Java SDKs do.
const PLAINER_CAPABILITIES: [&str; 2] = [r#"{"roots":{"listChanged":true},"sampling":{},"elicitation":{}}"#, "{}"];
/// Some servers never answer the POST of a notification.
const NOTIFICATION_PATIENCE: Duration = Duration::from_secs(3);

pub(crate) struct Handshake<'a> {
    pub server: &'a Arc<Server>,
    pub owner: &'a Arc<Owner>,
    /// What a legacy server is told that its client can do.
    pub capabilities: &'a str,
}

impl Handshake<'_> {
    pub async fn connect(&self) -> Result<OpenLink, Error> {
        let server = self.server;
        if let Reach::Stdio(Stdio { checkout: Some(checkout), .. }) = &server.config.reach {
            Box::pin(crate::checkout::ensure(checkout, &server.shared)).await?;
        }
        let remembered = *server.era.lock();
        let attempt = async {
            match self.open(remembered).await {
                Err(error) if remembered == Some(Era::Legacy) && error.is_rejection() => self.open(None).await,
                Err(error) if error == Error::sign_in_changed() => self.open(remembered).await,
                outcome => outcome,
            }
        };
        server.in_time("its handshake", attempt).await
    }

    async fn open(&self, remembered: Option<Era>) -> Result<OpenLink, Error> {
        let should_probe = remembered != Some(Era::Legacy);
        if let Some(in_process) = &self.server.in_process {
            let own = self.owner.project.as_ref().and_then(|project| in_process.for_project(project));
            let transport = Transport::InProcess(own.unwrap_or_else(|| in_process.clone()));
            let link = OpenLink::new(self.server, self.owner, transport);
            let greeting = self.initialize(&link).await.unwrap_or_else(|_| Greeting {
                revision: Revision::LATEST_LEGACY,
                capabilities: Object::of(&[("tools", Some("{}"))]),
                instructions: None,
            });
            link.greeting.get_or_init(|| greeting);
            return Ok(link);
        }
        let project = self.owner.project.as_deref().or(self.server.config.listed_in.as_deref());
        let own = (!self.owner.is_shared() || project.is_some()).then(|| {
            let instance = [self.server.name.as_bytes(), b"/", &self.owner.key].concat();
            self.server.config.for_instance(&instance, project)
        });
        match &own.as_ref().unwrap_or(&self.server.config).reach {
            Reach::Stdio(config) => self.open_stdio(config, should_probe).await,
            Reach::Remote(remote) => self.open_http(remote, should_probe).await,
            Reach::Wasm(_) => Err(Error::new(ErrorCode::InvalidConfig, "the server's component is not loaded")),
        }
    }

    async fn open_stdio(&self, config: &Stdio, should_probe: bool) -> Result<OpenLink, Error> {
        let mut link = stdio::open(self.server, self.owner, config).await?;
        let greeting = if should_probe {
            match self.probe_process(&link).await {
                // Some legacy servers exit on any first message but `initialize`.
                Err(error) if error.code == ErrorCode::Disconnected => {
                    link = stdio::open(self.server, self.owner, config).await?;
                    self.initialize(&link).await?
                }
                outcome => outcome?,
            }
        } else {
            self.initialize(&link).await?
        };
        *self.server.era.lock() = Some(greeting.revision.era());
        if link.greeting.get_or_init(|| greeting).revision.era() == Era::Legacy {
            link.post(initialized());
        }
        Ok(link)
    }

    /// Silence may mean a legacy server or a slow start, so a late answer to the probe still counts.
    async fn probe_process(&self, link: &Arc<Link>) -> Result<Greeting, Error> {
        let patience = self.server.shared.probe_timeout;
        let mut probe = std::pin::pin!(discover(link));
        match timeout(patience, &mut probe).await {
            Ok(Err(error)) if error.is_rejection() => self.initialize(link).await,
            Ok(outcome) => outcome,
            Err(_) => match self.initialize(link).await {
                Err(error) if error.is_rejection() => {
                    timeout(patience, probe).await.ok().and_then(Result::ok).ok_or(error)
                }
                outcome => outcome,
            },
        }
    }

    async fn open_http(&self, remote: &Remote, should_probe: bool) -> Result<OpenLink, Error> {
        let endpoint = Endpoint::new(remote, self.owner, self.server.host.credential(self.owner))?;
        let link = OpenLink::new(self.server, self.owner, Transport::Http(Box::new(endpoint)));
        let set_version = |revision: Option<Revision>| {
            let value = revision.map(|revision| HeaderValue::from_static(revision.as_str()));
            http::endpoint(&link).set_header(PROTOCOL_VERSION, value);
        };

        let mut is_era_proven = true;
        if should_probe {
            set_version(Some(Revision::MODERN));
            let probed = timeout(self.server.shared.probe_timeout * 5, discover(&link)).await;
            http::endpoint(&link).set_header(SESSION_ID, None);
            match probed {
                Ok(Ok(greeting)) => {
                    link.greeting.get_or_init(|| greeting);
                    *self.server.era.lock() = Some(Era::Modern);
                    return Ok(link);
                }
                Ok(Err(error)) if error.is_rejection() => {}
                Ok(Err(error)) if is_barred(&error) => is_era_proven = false,
                // In an outage, `initialize` could tie a modern server to the older era.
                Ok(Err(error)) if error.status.is_some_and(|code| code != 500) || !error.may_have_run => {
                    return Err(error);
                }
                // Silence, a hang-up or the Java SDK's 500 may be how a legacy server takes an unknown method.
                _ => is_era_proven = false,
            }
            set_version(None);
        }

        let greeting = match self.initialize(&link).await {
            Err(error) if complaint(&error).contains("already initialized") => {
                let advice = "if it serves one session at a time, set `isolation: shared`";
                return Err(Error { message: format!("{}; {advice}", error.message), ..error });
            }
            Err(error) if error.status.is_some_and(|status| matches!(status.as_u16(), 400 | 404 | 405)) => {
                http::open_sse(&link).await.map_err(|other| if other.is_rejection() { error } else { other })?;
                self.initialize(&link).await?
            }
            outcome => outcome?,
        };
        set_version(Some(greeting.revision));
        link.greeting.get_or_init(|| greeting);
        if is_era_proven {
            *self.server.era.lock() = Some(Era::Legacy);
        }
        match timeout(NOTIFICATION_PATIENCE, http::post(link.clone(), Vec::new(), initialized().into())).await {
            // A server that dislikes the notification may serve requests all the same.
            Ok(Err(error)) if link.is_closed() => return Err(error),
            _ if link.replies_by_stream() => {}
            _ => http::listen(&link).await,
        }
        Ok(link)
    }

    /// Offers less for as long as the server complains of what was offered.
    async fn initialize(&self, link: &Arc<Link>) -> Result<Greeting, Error> {
        let mut older = Revision::ALL.into_iter().filter(|revision| *revision < Revision::LATEST_LEGACY);
        let (mut offered, mut capabilities, mut plainer) =
            (Revision::LATEST_LEGACY, self.capabilities, PLAINER_CAPABILITIES.into_iter());
        let result = loop {
            let params = Object::of(&[
                ("protocolVersion", Some(&quote(offered.as_str()))),
                ("capabilities", Some(capabilities)),
                ("clientInfo", Some(CLIENT_INFO)),
            ]);
            let error = match link.call(Era::Legacy, method::INITIALIZE, &params).result(method::INITIALIZE).await {
                Err(error) if error.reply_code() != Some(code::UNSUPPORTED_VERSION) => error,
                outcome => break outcome?,
            };
            let complaint = complaint(&error);
            if ["unrecognized", "unknown field", "capabilit", "invalid message"]
                .iter()
                .any(|words| complaint.contains(words))
            {
                capabilities = plainer.next().ok_or(error)?;
            } else {
                offered = older.next().filter(|_| complaint.contains("version")).ok_or(error)?;
            }
        };
        let version = result.string("protocolVersion").unwrap_or_default();
        let revision = match Revision::parse(&version) {
            // Whatever it names, a server that took `initialize` behaves as a legacy one.
            Some(revision) => revision.min(Revision::LATEST_LEGACY),
            // The first SDKs' name for what became 2024-11-05.
            None if version == "2024-10-07" => Revision::V2024_11_05,
            None => {
                let message = format!("the server speaks revision \"{version:.40}\" of MCP, which Mews does not");
                return Err(Error::new(ErrorCode::Protocol, message));
            }
        };
        Ok(greeting(revision, &result))
    }
}

/// Succeeds if the server speaks the modern revision.
pub(crate) async fn discover(link: &Arc<Link>) -> Result<Greeting, Error> {
    let ask = async || link.call(Era::Modern, method::DISCOVER, &Object::EMPTY).result(method::DISCOVER).await;
    let has_modern = |versions: Option<mews_wire::Json<'_>>| {
        let mut versions = versions.into_iter().flat_map(|list| list.elements());
        versions.any(|version| version.as_str().is_some_and(|version| version == Revision::MODERN.as_str()))
    };
    let offers_retry = |error: &Error| {
        let supported = error.reply.as_ref().and_then(|reply| reply.payload().json().at(&["data", "supported"]));
        error.reply_code() == Some(code::UNSUPPORTED_VERSION) && has_modern(supported)
    };
    let result = match ask().await {
        Err(error) if offers_retry(&error) => ask().await?,
        outcome => outcome?,
    };
    if !has_modern(result.get("supportedVersions")) {
        return Err(Error::new(ErrorCode::Protocol, format!("the server does not speak {}", Revision::MODERN)));
    }
    Ok(greeting(Revision::MODERN, &result))
}

/// Whether a firewall or a key's permissions may know only the legacy methods.
fn is_barred(error: &Error) -> bool {
    matches!(
        (error.code, error.status),
        (ErrorCode::Http, Some(StatusCode::FORBIDDEN)) | (ErrorCode::KeyRefused, Some(StatusCode::UNAUTHORIZED))
    )
}

/// The server's own reason for a refusal, in lower case. Over HTTP it may have come as plain text.
fn complaint(error: &Error) -> String {
    let said = error.reply.as_deref().map(reason).or_else(|| error.status.map(|_| error.message.clone()));
    said.unwrap_or_default().to_lowercase()
}

fn greeting(revision: Revision, result: &Object) -> Greeting {
    let capabilities = result.get("capabilities").and_then(|json| Object::from_raw(json.into())).unwrap_or_default();
    Greeting { revision, capabilities, instructions: result.string("instructions").map(Into::into) }
}

fn initialized() -> String {
    Notification::new(method::INITIALIZED, Object::EMPTY).encode()
}
