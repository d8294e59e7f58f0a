//! A turn: one answer of an agent, with everything about it bound on the server.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};

use http::{HeaderMap, HeaderName, HeaderValue};
use indexmap::IndexMap;
use mews_contract::{Error, Host, Result};
use mews_plugins::CallerFacts;
use mews_replicas::ReplicaId;
use mews_store::Digest;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

const MAX_ID_BYTES: usize = 256;

#[derive(Default, Serialize, Deserialize)]
pub struct Binding {
    pub conversation_id: Option<Arc<str>>,
    pub project_id: Option<Arc<str>>,
    pub project_type: Option<Arc<str>>,
    pub run_id: Option<Arc<str>>,
    pub has_ancestors: bool,
    /// The run is resumed under its own id.
    pub repeats_run: bool,
    pub attended: bool,
    pub solo: bool,
    pub host: Host,
    pub folders: Vec<PathBuf>,
    /// The one that opened it.
    pub replica: ReplicaId,
    pub headers: IndexMap<String, String>,
}

#[derive(Default)]
pub struct Turn {
    pub id: Arc<str>,
    pub agent: Arc<str>,
    pub binding: Binding,
    pub facts: Arc<CallerFacts>,
    pub headers: HeaderMap,
    pub ended: CancellationToken,
    /// The ledger keys that it was the first in its run to send.
    pub sent: Mutex<foldhash::HashSet<Digest>>,
    /// One of its calls has waited for a person.
    pub has_asked: AtomicBool,
    pub last_used: AtomicI64,
    pub saved_use: AtomicI64,
}

pub fn header_map(headers: &IndexMap<String, String>) -> Result<HeaderMap> {
    let parsed = |(name, value): (&String, &String)| {
        let pair = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
        pair.ok_or_else(|| Error::invalid(format_args!("headers.{name:.80}: not a valid header")))
    };
    headers.iter().map(parsed).collect()
}

impl Turn {
    pub fn new(stored: mews_store::Turn) -> Option<Self> {
        let binding: Binding = serde_json::from_str(&stored.binding.0).ok()?;
        let facts = CallerFacts {
            agent: stored.agent.clone(),
            attended: binding.attended,
            conversation: binding.conversation_id.as_deref().map(String::from),
            project: binding.project_id.as_deref().map(String::from),
            folders: binding.folders.iter().map(|folder| folder.to_string_lossy().into_owned()).collect(),
        };
        Some(Self {
            facts: Arc::new(facts),
            id: stored.id.into(),
            agent: stored.agent.into(),
            headers: header_map(&binding.headers).ok()?,
            binding,
            last_used: stored.last_used_at.into(),
            saved_use: stored.last_used_at.into(),
            ..Self::default()
        })
    }

    pub fn may_hold_approvals(&self) -> bool {
        self.binding.has_ancestors || self.binding.repeats_run || self.has_asked.load(Ordering::Relaxed)
    }

    pub fn scope(&self) -> TurnScope {
        TurnScope { host: self.binding.host, solo: self.binding.solo, has_folders: !self.binding.folders.is_empty() }
    }
}

/// An empty id is no id.
pub fn optional_id(key: &str, id: Option<String>) -> Result<Option<Arc<str>>> {
    match id.filter(|id| !id.is_empty()) {
        Some(id) if id.len() > MAX_ID_BYTES || id.contains('\0') => {
            Err(Error::invalid(format_args!("{key}: an id has at most {MAX_ID_BYTES} bytes, and no NUL")))
        }
        id => Ok(id.map(Arc::from)),
    }
}

/// What a turn changes about its agent's scope.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct TurnScope {
    pub host: Host,
    pub solo: bool,
    pub has_folders: bool,
}

impl TurnScope {
    pub fn reaches_servers(self) -> bool {
        self.host != Host::Opencode
    }
}
