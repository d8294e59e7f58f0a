//! Turns: one answer of an agent, with a secret of its own and everything about it bound on the server.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::time::Duration;

use foldhash::HashMap;
use http::{HeaderMap, HeaderName, HeaderValue};
use indexmap::IndexMap;
use jiff::Timestamp;
use mews_plugins::CallerFacts;
use mews_store::{Digest, RunStatus, TurnOutcome, hash_token, new_id, new_token};
use mews_wire::{Era, Object};
use parking_lot::{Mutex, RwLock};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio_util::sync::CancellationToken;
use utoipa::ToSchema;

use crate::clock::{millis, timestamp};
use crate::hosts::{Host, TurnScope};
use crate::identity::Agent;
use crate::mcp::Client;
use crate::offer::RETURN_DIRECTLY;
use crate::replicas::ReplicaId;
use crate::view::List;
use crate::{Error, Gateway, Identity, Result, judge};

const SECRET_PREFIX: &str = "mews_turn";
const IDLE_LIMIT: i64 = millis(Duration::from_secs(2 * 3600));
/// A turn's last use is written at most this often.
const SAVE_USE_EVERY: i64 = millis(Duration::from_secs(60));
const MAX_CACHED: usize = 65_536;
const MAX_ID_BYTES: usize = 256;

#[derive(Default, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct TurnInput {
    #[schema(required)]
    pub agent: String,
    pub conversation_id: Option<String>,
    pub project_id: Option<String>,
    pub project_type: Option<String>,
    /// Makes the turn part of a supervised run.
    pub run_id: Option<String>,
    /// The run whose completed calls are not to be repeated.
    pub resumes_run_id: Option<String>,
    /// False unless given, whatever the agent's setting.
    pub attended: Option<bool>,
    pub solo: Option<bool>,
    pub host: Option<Host>,
    /// Absolute paths. The first is the turn's `${project}`.
    #[schema(value_type = Option<Vec<String>>)]
    pub folders: Option<Vec<PathBuf>>,
    /// What `forward_headers` reads during the turn.
    pub headers: Option<IndexMap<String, String>>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Binding {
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
    headers: IndexMap<String, String>,
}

pub(crate) struct Turn {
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
    last_used: AtomicI64,
    saved_use: AtomicI64,
}

pub struct OpenedTurn {
    pub id: String,
    pub secret: String,
    pub run_id: Option<String>,
    /// The definitions, each with `returnDirectly`.
    pub tools: Vec<Object>,
    pub native_tools: Vec<&'static str>,
    pub prompt_hint: Option<String>,
    pub host: Host,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunInfo {
    pub id: String,
    pub agent: String,
    /// `running`, `waiting_approval`, `resumable`, `completed`, `failed` or `abandoned`.
    pub status: &'static str,
    pub resumes_run_id: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub updated_at: Timestamp,
}

impl From<mews_store::Run> for RunInfo {
    fn from(run: mews_store::Run) -> Self {
        Self {
            id: run.id,
            agent: run.agent,
            status: run.status.as_str(),
            resumes_run_id: run.parent,
            updated_at: timestamp(run.updated_at),
        }
    }
}

/// The turns in use, by the hash of their secrets.
#[derive(Default)]
pub(crate) struct Turns(RwLock<HashMap<Digest, Arc<Turn>>>);

fn header_map(headers: &IndexMap<String, String>) -> Result<HeaderMap> {
    let parsed = |(name, value): (&String, &String)| {
        let pair = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
        pair.ok_or_else(|| Error::invalid(format_args!("headers.{name:.80}: not a valid header")))
    };
    headers.iter().map(parsed).collect()
}

impl Turn {
    fn new(stored: mews_store::Turn) -> Option<Self> {
        let binding: Binding = serde_json::from_str(&stored.binding.0).ok()?;
        let facts = CallerFacts {
            agent: stored.agent.clone(),
            attended: binding.attended,
            conversation: binding.conversation_id.as_deref().map(String::from),
            project: binding.project_id.as_deref().map(String::from),
            folders: binding.folders.iter().map(judge::text).collect(),
        };
        Some(Self {
            facts: Arc::new(facts),
            id: stored.id.into(),
            agent: stored.agent.into(),
            headers: header_map(&binding.headers).ok()?,
            binding,
            ended: CancellationToken::new(),
            sent: Mutex::default(),
            has_asked: false.into(),
            last_used: stored.last_used_at.into(),
            saved_use: stored.last_used_at.into(),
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
pub(crate) fn optional_id(key: &str, id: Option<String>) -> Result<Option<Arc<str>>> {
    match id.filter(|id| !id.is_empty()) {
        Some(id) if id.len() > MAX_ID_BYTES || id.contains('\0') => {
            Err(Error::invalid(format_args!("{key}: an id has at most {MAX_ID_BYTES} bytes, and no NUL")))
        }
        id => Ok(id.map(Arc::from)),
    }
}

impl Gateway {
    pub async fn open_turn(&self, input: TurnInput) -> Result<OpenedTurn> {
        if input.agent.is_empty() {
            return Err(Error::invalid("agent: required"));
        }
        let agent = self.snapshot.load().enabled_agent(&input.agent)?.clone();
        let resumes = optional_id("resumesRunId", input.resumes_run_id)?;
        let mut binding = Binding {
            conversation_id: optional_id("conversationId", input.conversation_id)?,
            project_id: optional_id("projectId", input.project_id)?,
            project_type: optional_id("projectType", input.project_type)?,
            run_id: optional_id("runId", input.run_id)?.or_else(|| resumes.is_some().then(|| new_id("run").into())),
            has_ancestors: false,
            repeats_run: false,
            attended: input.attended.unwrap_or_default(),
            solo: input.solo.unwrap_or_default(),
            host: input.host.unwrap_or_default(),
            folders: input.folders.unwrap_or_default(),
            replica: self.replica_id(),
            headers: input.headers.unwrap_or_default(),
        };
        header_map(&binding.headers)?;
        if let Some(folder) = binding.folders.iter().find(|folder| !folder.is_absolute()) {
            return Err(Error::invalid(format_args!("folders: {} is not an absolute path", folder.display())));
        }
        let now = self.clock.now();
        if let Some(id) = &binding.run_id {
            let was_interrupted = |run: mews_store::Run| {
                run.interruption.is_some() || matches!(run.status, RunStatus::WaitingApproval | RunStatus::Resumable)
            };
            binding.repeats_run =
                resumes.as_ref() == Some(id) || self.store.run(id).await?.is_some_and(was_interrupted);
            let run = self
                .store
                .start_run(id, &agent.name, resumes.as_deref().filter(|parent| **parent != **id), now)
                .await?;
            binding.has_ancestors = run.parent.is_some();
            self.events.send("run", json!(RunInfo::from(run)));
        }

        let secret = new_token(SECRET_PREFIX);
        let stored = mews_store::Turn {
            id: new_id("turn"),
            secret_hash: hash_token(&secret),
            agent: agent.name.to_string(),
            run: binding.run_id.as_deref().map(String::from),
            binding: json!(binding).to_string().into(),
            created_at: now,
            last_used_at: now,
            ended_at: None,
        };
        self.store.insert_turn(&stored).await?;
        let turn = self.use_turn(&secret).await?.ok_or(mews_store::Error::Damaged("turn"))?;
        let view = self.full_view(&Client::plain(Identity::of_turn(turn), HeaderMap::new()), None).await;
        let marked = |tool: Object| {
            let is_terminal = tool.meta(RETURN_DIRECTLY).and_then(|mark| mark.as_bool()) == Some(true);
            tool.patched(&[("returnDirectly", Some(if is_terminal { "true" } else { "false" }))])
        };
        Ok(OpenedTurn {
            tools: view.list(List::Tools, Era::Legacy).objects("tools").map(marked).collect(),
            native_tools: binding.host.native_tools(&agent),
            prompt_hint: binding.host.prompt_hint(),
            host: binding.host,
            id: stored.id,
            run_id: stored.run,
            secret,
        })
    }

    /// Runs `test` with the secret of a turn that has no tools and is never stored.
    pub async fn with_probe_turn<F: Future>(&self, test: impl FnOnce(String) -> F) -> F::Output {
        let (secret, now) = (new_token(SECRET_PREFIX), self.clock.now());
        let turn = Arc::new(Turn {
            id: new_id("turn").into(),
            agent: Agent::nobody().name.clone(),
            binding: Binding { host: Host::Opencode, replica: self.replica_id(), ..Binding::default() },
            facts: Arc::default(),
            headers: HeaderMap::new(),
            ended: CancellationToken::new(),
            sent: Mutex::default(),
            has_asked: false.into(),
            last_used: now.into(),
            saved_use: now.into(),
        });
        self.turns.0.write().insert(hash_token(&secret), turn.clone());
        let outcome = test(secret).await;
        self.forget_turns(|other| other.id == turn.id);
        outcome
    }

    /// The live turn with this secret, which counts as used.
    pub(crate) async fn use_turn(&self, secret: &str) -> mews_store::Result<Option<Arc<Turn>>> {
        let (hash, now) = (hash_token(secret), self.clock.now());
        let is_idle = |turn: &Turn| now - turn.last_used.load(Ordering::Relaxed) >= IDLE_LIMIT;
        let cached = self.turns.0.read().get(&hash).cloned();
        let turn = match cached {
            Some(turn) if !is_idle(&turn) => Some(turn),
            // One that is idle here may have been in use on another replica.
            _ if secret.starts_with(SECRET_PREFIX) => Box::pin(self.load_turn(hash, now)).await?,
            _ => None,
        };
        let Some(turn) = turn.filter(|turn| !turn.ended.is_cancelled()) else { return Ok(None) };
        turn.last_used.store(now, Ordering::Relaxed);
        if now - turn.saved_use.load(Ordering::Relaxed) >= SAVE_USE_EVERY {
            turn.saved_use.store(now, Ordering::Relaxed);
            if !Box::pin(self.store.touch_turn(&turn.id, now)).await? {
                return Ok(None);
            }
        }
        Ok(Some(turn))
    }

    async fn load_turn(&self, hash: Digest, now: i64) -> mews_store::Result<Option<Arc<Turn>>> {
        let live = || self.store.live_turn(&hash, now - IDLE_LIMIT);
        let Some(loaded) = live().await?.and_then(Turn::new) else { return Ok(None) };
        let turn = {
            let mut turns = self.turns.0.write();
            if turns.len() >= MAX_CACHED {
                turns.retain(|_, turn| Arc::strong_count(turn) > 1);
            }
            turns.entry(hash).or_insert(Arc::new(loaded)).clone()
        };
        // It may have been ended between the read and the insert, when there was nothing here to remove.
        let again = live().await;
        if !matches!(again, Ok(Some(_))) {
            self.forget_turns(|other| other.id == turn.id);
        }
        Ok(again?.map(|_| turn))
    }

    /// For a replica that may not have heard of their end.
    pub(crate) async fn forget_ended_turns(&self) -> mews_store::Result<()> {
        let mut doubtful: foldhash::HashSet<_> = self.turns.0.read().values().map(|turn| turn.id.clone()).collect();
        if !doubtful.is_empty() {
            self.store.open_turns().await?.iter().for_each(|id| _ = doubtful.remove(id.as_str()));
            self.forget_turns(|turn| doubtful.contains(&turn.id));
        }
        Ok(())
    }

    pub async fn end_turn(&self, id: &str, outcome: TurnOutcome) -> Result<()> {
        if self.store.end_turn(id, outcome, self.clock.now()).await?.is_none() && self.store.turn(id).await?.is_none() {
            return Err(Error::not_found("turn_not_found", id));
        }
        self.forget_turns(|turn| *turn.id == *id);
        Ok(self.settle_runs().await?)
    }

    pub(crate) async fn end_idle_turns(&self) -> mews_store::Result<()> {
        let now = self.clock.now();
        let ended = self.store.end_idle_turns(now - IDLE_LIMIT - SAVE_USE_EVERY, now).await?;
        let ended: foldhash::HashSet<_> = ended.iter().map(|turn| &*turn.id).collect();
        self.forget_turns(|turn| ended.contains(&*turn.id));
        self.settle_runs().await
    }

    pub(crate) fn forget_turns(&self, has_ended: impl Fn(&Turn) -> bool) {
        let ended: Vec<_> = self.turns.0.write().extract_if(|_, turn| has_ended(turn)).collect();
        for (_, turn) in ended {
            turn.ended.cancel();
            self.snapshot.load().upstreams().for_each(|upstream| upstream.end_session(&turn.id));
        }
    }

    pub(crate) async fn settle_runs(&self) -> mews_store::Result<()> {
        self.store
            .settle_runs(self.clock.now())
            .await?
            .into_iter()
            .for_each(|run| self.events.send("run", json!(RunInfo::from(run))));
        Ok(())
    }

    pub async fn run(&self, id: &str) -> Result<RunInfo> {
        self.store.run(id).await?.map(RunInfo::from).ok_or_else(|| Error::not_found("run_not_found", id))
    }
}
