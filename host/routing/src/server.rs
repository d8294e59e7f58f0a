//! A server as it is declared, and as it runs.

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use http::HeaderName;
use mews_callers::Client;
use mews_config::{Isolation, Reach, ResolvedServer, ServerConfig};
use mews_contract::{Error, ErrorKind, Result};
use mews_oauth::Credentials;
use mews_plugins::{Refusal, ServerFacts};
use mews_secrets::Secrets;
use mews_store::{Digest, ServerRecord};
use mews_upstream::{State, Upstream};

/// How long anyone waits for a server that is starting for the first time.
pub const FIRST_CONNECTION: Duration = Duration::from_secs(30);
/// The `ownedBy` of a media provider's server.
pub const MEDIA_OWNER: &str = "media";

/// What grants, approvals and policies see in a server's place. No server can have this name.
pub static BUILT_IN: LazyLock<(Arc<str>, Arc<ServerFacts>)> = LazyLock::new(|| {
    let name = "(built-in)";
    (name.into(), Arc::new(ServerFacts { name: name.into(), transport: "builtin".into(), ..ServerFacts::default() }))
});

#[derive(Clone, PartialEq)]
pub struct Declared {
    pub name: Arc<str>,
    pub config: ServerConfig,
    /// `None` for a server of the config file.
    pub record: Option<ServerRecord>,
}

impl Declared {
    pub fn id(&self) -> &str {
        self.record.as_ref().map_or(&self.name, |record| &record.id)
    }

    /// Whether it serves one of Mews's own features, and is hidden from agents.
    pub fn is_owned(&self) -> bool {
        self.record.as_ref().is_some_and(|record| record.owned_by.is_some())
    }
}

pub struct Entry {
    pub declared: Declared,
    pub status: EntryStatus,
}

pub enum EntryStatus {
    Running(Arc<Server>),
    Disabled,
    Invalid(Error),
    Blocked(Error),
}

impl Entry {
    /// The running server, or why there is none.
    pub fn running(&self) -> Result<&Arc<Server>> {
        match &self.status {
            EntryStatus::Running(server) => Ok(server),
            EntryStatus::Disabled => {
                Err(Error::new(ErrorKind::Invalid, "server_disabled").with("name", &self.declared.name))
            }
            EntryStatus::Invalid(error) | EntryStatus::Blocked(error) => Err(error.clone()),
        }
    }

    pub fn media_provider(&self) -> Option<&str> {
        self.declared
            .record
            .as_ref()
            .filter(|record| record.owned_by.as_deref() == Some(MEDIA_OWNER))?
            .catalog_id
            .as_deref()
    }

    /// A policy gave no answer, which it may next time.
    pub fn went_unjudged(&self) -> bool {
        matches!(&self.status, EntryStatus::Blocked(error) if error.code() == "plugin_failed")
    }

    /// Why it is in no list: the config file declares it, and a policy refuses it.
    pub fn left_out(&self) -> Option<&Error> {
        let EntryStatus::Blocked(error) = &self.status else { return None };
        (self.declared.record.is_none() && !self.went_unjudged()).then_some(error)
    }

    pub fn server(&self) -> Option<&Arc<Server>> {
        match &self.status {
            EntryStatus::Running(server) => Some(server),
            _ => None,
        }
    }
}

pub struct Server {
    pub name: Arc<str>,
    pub resolved: ResolvedServer,
    pub facts: Arc<ServerFacts>,
    /// Its own, Mews's, and agents' tokens.
    pub secrets: Arc<Secrets>,
    /// Changes with the way the server is launched.
    pub fingerprint: Digest,
    pub upstream: Arc<Upstream>,
    /// `None` if it never signs in.
    pub credentials: Option<Arc<Credentials>>,
    /// See [`Declared::is_owned`].
    pub is_owned: bool,
    /// No other has it, so it tells a server from the one that a change replaced it with.
    pub serial: u64,
    /// The id of the listing that the store has.
    pub saved_listing: AtomicU64,
}

impl Server {
    pub fn error(&self, error: &mews_upstream::Error) -> Error {
        Error::from_server(error.code.as_str(), &self.secrets.remove_from_text(&error.message))
    }

    /// Whether this server's root is the folder of the caller's turn, which nothing that it sends can change.
    pub fn has_bound_folder(&self, client: &Client) -> bool {
        client.identity.is_turn() && self.is_per_project() && client.folder().is_some()
    }

    pub fn is_per_project(&self) -> bool {
        self.resolved.isolation == Isolation::Project || self.resolved.uses_project()
    }

    pub fn is_per_session(&self) -> bool {
        self.resolved.isolation == Isolation::Session
    }

    /// For a server that has no offer in the snapshot: whether one is on its way.
    pub fn is_being_discovered(&self) -> bool {
        self.upstream.status().state == State::Connecting || self.upstream.listing().is_some()
    }

    pub fn forwarded_headers(&self) -> &[HeaderName] {
        match &self.resolved.reach {
            Reach::Remote(remote) => &remote.forward_headers,
            Reach::Stdio(_) | Reach::Wasm(_) => &[],
        }
    }
}

/// A policy sees a server's launch, and may quote it.
pub fn without_secrets(mut refusal: Refusal, secrets: &Secrets) -> Refusal {
    for message in
        refusal.reason.translations.iter_mut().map(|(_, message)| message).chain([&mut refusal.reason.message])
    {
        *message = secrets.remove_from_text(message).into_owned();
    }
    refusal
}
