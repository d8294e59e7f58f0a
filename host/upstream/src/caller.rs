//! Who calls, and who shares an instance of a server with them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use http::{HeaderMap, HeaderName, HeaderValue};
use mews_wire::{Json, Object, quote};

use crate::roots::Roots;

#[derive(Clone, Copy, Debug)]
pub struct Requester<'a> {
    pub agent: &'a str,
    pub session: Option<&'a str>,
    /// Already judged by the policies.
    pub project: Option<&'a Path>,
    /// Of the incoming request. Only those in `forward_headers` are read.
    pub headers: &'a HeaderMap,
    pub capabilities: Json<'a>,
    pub log_level: Option<&'a str>,
}

/// What keeps the callers of one server apart.
#[derive(Debug, Default)]
pub(crate) struct Partition {
    pub by_agent: bool,
    pub by_session: bool,
    pub by_project: bool,
    pub headers: Vec<HeaderName>,
    /// Each agent signs in as someone else.
    pub by_sign_in: bool,
}

impl Partition {
    /// A caller without the session or project asked for falls back to its agent, never to everyone.
    fn parts<'a>(&self, caller: &Requester<'a>) -> (Option<&'a str>, Option<&'a str>, Option<&'a Path>) {
        let by_agent =
            self.by_agent || self.by_sign_in || self.by_session || self.by_project && caller.project.is_none();
        (
            by_agent.then_some(caller.agent),
            caller.session.filter(|_| self.by_session),
            caller.project.filter(|_| self.by_project),
        )
    }

    fn forwarded<'a>(&'a self, caller: &Requester<'a>) -> impl Iterator<Item = (&'a HeaderName, &'a HeaderValue)> {
        let incoming = caller.headers;
        self.headers.iter().flat_map(move |name| incoming.get_all(name).iter().map(move |value| (name, value)))
    }

    /// Equal for callers that share an instance, and empty for the instance that belongs to nobody.
    pub fn key(&self, caller: &Requester<'_>) -> Vec<u8> {
        let mut key = Vec::new();
        let mut push = |tag: u8, part: Option<&[u8]>| {
            if let Some(part) = part {
                key.reserve(part.len() + 32);
                key.push(tag);
                key.extend_from_slice(&part.len().to_ne_bytes());
                key.extend_from_slice(part);
            }
        };
        let (agent, session, project) = self.parts(caller);
        push(b'a', agent.map(str::as_bytes));
        push(b's', session.map(str::as_bytes));
        push(b'p', project.map(|path| path.as_os_str().as_encoded_bytes()));
        for (name, value) in self.forwarded(caller) {
            push(b'n', Some(name.as_ref()));
            push(b'v', Some(value.as_bytes()));
        }
        key
    }

    /// Whether this caller's instance is started in a way that may change what it lists.
    pub fn has_own_listing(&self, caller: &Requester<'_>) -> bool {
        self.by_sign_in || self.by_project && caller.project.is_some() || self.forwarded(caller).next().is_some()
    }
}

/// Whom an instance belongs to. A field is `None` where the instance is not kept apart by it.
#[derive(Clone)]
pub struct Owner {
    pub agent: Option<String>,
    pub session: Option<String>,
    pub project: Option<PathBuf>,
    pub(crate) headers: Vec<(HeaderName, HeaderValue)>,
    pub(crate) key: Vec<u8>,
    /// For a session whose client has roots.
    pub(crate) roots: Option<Arc<Roots>>,
    partition: Arc<Partition>,
}

impl Owner {
    pub(crate) fn nobody(partition: Arc<Partition>) -> Self {
        Self { agent: None, session: None, project: None, headers: Vec::new(), key: Vec::new(), roots: None, partition }
    }

    pub(crate) fn of(caller: &Requester<'_>, partition: &Arc<Partition>) -> Self {
        let (agent, session, project) = partition.parts(caller);
        // A clone would keep the whole buffer of the incoming request alive.
        let copy = |value: &HeaderValue| HeaderValue::from_bytes(value.as_bytes()).unwrap_or_else(|_| value.clone());
        Self {
            agent: agent.map(str::to_owned),
            session: session.map(str::to_owned),
            project: project.map(Path::to_owned),
            headers: partition.forwarded(caller).map(|(name, value)| (name.clone(), copy(value))).collect(),
            key: partition.key(caller),
            roots: session.and(caller.capabilities.get("roots")).filter(|it| !it.is_null()).map(|_| Arc::default()),
            partition: partition.clone(),
        }
    }

    /// Whether this caller's requests go to this instance.
    pub fn matches(&self, caller: &Requester<'_>) -> bool {
        self.partition.key(caller) == self.key
    }

    /// Its folder, as an answer to `roots/list`.
    pub(crate) fn project_as_roots(&self) -> Option<Object> {
        let uri = quote(url::Url::from_file_path(self.project.as_ref()?).ok()?.as_str());
        Some(Object::of(&[("roots", Some(&format!(r#"[{{"uri":{uri}}}]"#)))]))
    }

    /// Whether the instance is kept for no one in particular.
    pub fn is_shared(&self) -> bool {
        self.key.is_empty()
    }
}
