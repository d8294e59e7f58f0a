//! Who sent a request, and what they can take in return.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use http::{HeaderMap, HeaderName};
use mews_upstream::Requester;
use mews_wire::{Era, Object, headers, method};

use crate::identity::Identity;
use crate::monitor::Monitored;
use crate::profile::Profile;
use crate::session::Session;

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
    pub has_stand_in_folder: bool,
    pub monitored: Monitored,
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
    pub fn forwardable_headers(&self) -> &HeaderMap {
        self.identity.turn().map_or(&self.headers, |turn| &turn.headers)
    }

    /// The folder that the caller works in, if it is known without asking.
    pub fn folder(&self) -> Option<Cow<'_, Path>> {
        if let Some(turn) = self.identity.turn() {
            return turn.binding.folders.first().map(|folder| Cow::Borrowed(folder.as_path()));
        }
        let named = self.headers.get(const { HeaderName::from_static(headers::PROJECT) }).and_then(|value| {
            Some(PathBuf::from(&*percent_encoding::percent_decode(value.as_bytes()).decode_utf8().ok()?))
        });
        named.or_else(|| self.root()?).filter(|folder| folder.is_absolute()).map(Cow::Owned)
    }

    /// `None` until the client has been asked for its roots.
    pub fn root(&self) -> Option<Option<PathBuf>> {
        self.session.as_ref().map_or_else(|| self.root.get().cloned(), |session| session.root())
    }

    pub fn set_root(&self, root: Option<PathBuf>) {
        match &self.session {
            Some(session) => session.set_root(Some(root)),
            None => drop(self.root.set(root)),
        }
    }

    /// Whether the client declared that it answers this kind of question.
    pub fn answers(&self, question: &str, params: &Object) -> bool {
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
    pub fn window(&self) -> Option<&str> {
        let turn = self.identity.turn().map(|turn| &*turn.id);
        turn.or(self.session.as_ref().map(|session| &*session.key)).or_else(|| self.proxy_id())
    }

    /// The caller as a server's supervisor sees it.
    pub fn as_requester<'a>(&'a self, project: Option<&'a Path>) -> Requester<'a> {
        Requester {
            agent: self.identity.caller.key(),
            session: self.window(),
            project,
            headers: self.forwardable_headers(),
            capabilities: self.profile.capabilities.json(),
            log_level: self.profile.log_level,
        }
    }
}
