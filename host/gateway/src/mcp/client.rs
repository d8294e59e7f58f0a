//! Who sent a request, and what they can take in return.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use http::{HeaderMap, HeaderName};
use mews_wire::protocol::LOG_LEVELS;
use mews_wire::{Era, Json, Kind, Object, Raw, Reply, Revision, code, headers, meta, method};
use serde_json::json;

use super::session::Session;
use crate::identity::Identity;
use crate::monitor::Monitored;
use crate::server::Server;

/// A session keeps them for as long as it lasts.
pub(super) const MAX_CAPABILITIES_BYTES: usize = 8192;

/// What a client says of itself: once in a session, or with each modern request.
#[derive(Clone)]
pub struct Profile {
    pub revision: Revision,
    pub capabilities: Raw,
    pub log_level: Option<&'static str>,
}

impl Default for Profile {
    fn default() -> Self {
        Self { revision: Revision::LATEST_LEGACY, capabilities: Object::EMPTY.raw().clone(), log_level: None }
    }
}

impl Profile {
    pub(super) fn of_initialize(params: &Object) -> Self {
        let asked = params.string("protocolVersion").and_then(|version| Revision::parse(&version));
        let capabilities = params
            .get("capabilities")
            .filter(|value| value.kind() == Kind::Object && value.text().len() <= MAX_CAPABILITIES_BYTES);
        Self {
            revision: asked.filter(|asked| asked.era() == Era::Legacy).unwrap_or(Revision::LATEST_LEGACY),
            capabilities: capabilities.unwrap_or(Json::EMPTY_OBJECT).into(),
            log_level: None,
        }
    }

    pub(crate) fn wants_log(&self, params: &Object) -> bool {
        let rank = |level: &str| LOG_LEVELS.iter().position(|known| *known == level);
        match self.log_level {
            Some(least) => params.string("level").and_then(|level| rank(&level)) >= rank(least),
            None => self.revision.era() == Era::Legacy,
        }
    }

    /// Reads a modern request's `_meta`, whose version must be the one in the request's header.
    pub fn of_request(params: &Object, header_version: Option<&str>) -> Result<Self, Reply> {
        let (mut version, mut capabilities, mut level) = (None, None, None);
        for (key, value) in params.get("_meta").into_iter().flat_map(Json::members) {
            match &*key {
                meta::PROTOCOL_VERSION => version = value.as_str(),
                meta::CLIENT_CAPABILITIES => capabilities = Some(value).filter(|value| value.kind() == Kind::Object),
                meta::LOG_LEVEL => level = Some(value),
                _ => {}
            }
        }
        let missing = |key| Reply::error(code::INVALID_PARAMS, format_args!("`_meta` lacks `{key}`"));
        let version = version.ok_or_else(|| missing(meta::PROTOCOL_VERSION))?;
        if header_version != Some(&version) {
            return Err(header_mismatch(headers::PROTOCOL_VERSION));
        }
        let revision = Revision::parse(&version).filter(|revision| revision.era() == Era::Modern);
        Ok(Self {
            revision: revision.ok_or_else(|| unsupported_version(&version))?,
            capabilities: params.raw().share(capabilities.ok_or_else(|| missing(meta::CLIENT_CAPABILITIES))?),
            log_level: level.map(|level| log_level(Some(level))).transpose()?,
        })
    }
}

pub(super) fn log_level(level: Option<Json<'_>>) -> Result<&'static str, Reply> {
    let level = level.and_then(Json::as_str);
    let known = LOG_LEVELS.into_iter().find(|known| level.as_deref() == Some(known));
    known.ok_or_else(|| Reply::error(code::INVALID_PARAMS, format_args!("the log level is one of {LOG_LEVELS:?}")))
}

pub fn header_mismatch(header: &str) -> Reply {
    Reply::error(code::HEADER_MISMATCH, format_args!("the `{header}` header is missing or differs from the body"))
}

pub fn unsupported_version(requested: &str) -> Reply {
    let data = json!({"supported": Revision::ALL, "requested": requested}).to_string();
    Reply::error_with(code::UNSUPPORTED_VERSION, "unsupported protocol version", Some(&data))
}

#[derive(Clone)]
pub struct Client {
    pub identity: Identity,
    /// The one server asked for, which is then served under its own names.
    pub server: Option<Arc<str>>,
    pub headers: HeaderMap,
    pub session: Option<Arc<Session>>,
    pub profile: Profile,
    /// The first root of a client with no session, once it has been asked during this request.
    root: OnceLock<Option<PathBuf>>,
    /// Its root is not its own, but an empty project that its servers are listed in.
    pub(crate) has_stand_in_folder: bool,
    pub(crate) monitored: Monitored,
}

impl Client {
    /// A caller with no session, which takes one reply and no questions.
    pub fn plain(identity: Identity, headers: HeaderMap) -> Self {
        let (profile, root, monitored) = Default::default();
        Self { identity, server: None, headers, session: None, profile, root, has_stand_in_folder: false, monitored }
    }

    pub fn era(&self) -> Era {
        self.profile.revision.era()
    }

    /// The headers that may be forwarded. A turn's are the ones bound to it, whatever it sends.
    pub(crate) fn forwardable_headers(&self) -> &HeaderMap {
        self.identity.turn().map_or(&self.headers, |turn| &turn.headers)
    }

    /// The folder that the caller works in, if it is known without asking.
    pub(crate) fn folder(&self) -> Option<Cow<'_, Path>> {
        if let Some(turn) = self.identity.turn() {
            return turn.binding.folders.first().map(|folder| Cow::Borrowed(folder.as_path()));
        }
        let named = self.headers.get(const { HeaderName::from_static(headers::PROJECT) }).and_then(|value| {
            Some(PathBuf::from(&*percent_encoding::percent_decode(value.as_bytes()).decode_utf8().ok()?))
        });
        named.or_else(|| self.root()?).filter(|folder| folder.is_absolute()).map(Cow::Owned)
    }

    /// Whether this server's root is the folder of the caller's turn, which nothing that it sends can change.
    pub(crate) fn has_bound_folder(&self, server: &Server) -> bool {
        self.identity.is_turn() && server.is_per_project() && self.folder().is_some()
    }

    /// `None` until the client has been asked for its roots.
    pub(crate) fn root(&self) -> Option<Option<PathBuf>> {
        self.session.as_ref().map_or_else(|| self.root.get().cloned(), |session| session.root())
    }

    pub(crate) fn set_root(&self, root: Option<PathBuf>) {
        match &self.session {
            Some(session) => session.set_root(Some(root)),
            None => drop(self.root.set(root)),
        }
    }

    /// Whether the client declared that it answers this kind of question.
    pub(crate) fn answers(&self, question: &str, params: &Object) -> bool {
        let declared = |path: &[&str]| self.profile.capabilities.json().at(path).is_some_and(|value| !value.is_null());
        match question {
            method::LIST_ROOTS => declared(&["roots"]),
            method::SAMPLE if params.get("tools").is_some() => declared(&["sampling", "tools"]),
            method::SAMPLE => declared(&["sampling"]),
            method::ELICIT if params.string("mode").as_deref() == Some("url") => declared(&["elicitation", "url"]),
            // With no mode named, the capability means forms.
            method::ELICIT => {
                declared(&["elicitation", "form"]) || declared(&["elicitation"]) && !declared(&["elicitation", "url"])
            }
            // A session can carry any request, and its client refuses the ones it does not know.
            _ => self.session.is_some(),
        }
    }

    /// The number that each `mews stdio` picks for itself. No session's key or turn's id looks like one.
    pub fn proxy_id(&self) -> Option<&str> {
        let id = self.headers.get(const { HeaderName::from_static(headers::HELPER) })?.to_str().ok()?;
        (id.len() <= 20 && id.bytes().all(|byte| byte.is_ascii_digit())).then_some(id)
    }

    /// What `isolation: session` keeps apart: a turn, a legacy session, or a modern client's `mews stdio`.
    pub(crate) fn window(&self) -> Option<&str> {
        let turn = self.identity.turn().map(|turn| &*turn.id);
        turn.or(self.session.as_ref().map(|session| &*session.key)).or_else(|| self.proxy_id())
    }

    /// The caller as a server's supervisor sees it.
    pub(crate) fn as_caller<'a>(&'a self, project: Option<&'a Path>) -> mews_upstream::Caller<'a> {
        mews_upstream::Caller {
            agent: &self.identity.agent,
            session: self.window(),
            project,
            headers: self.forwardable_headers(),
            capabilities: self.profile.capabilities.json(),
            log_level: self.profile.log_level,
        }
    }
}
