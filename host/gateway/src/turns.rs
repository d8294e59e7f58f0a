//! Turns: one answer of an agent, with a secret of its own and everything about it bound on the server.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use foldhash::HashMap;
use http::HeaderMap;
use mews_callers::{Binding, Client, Identity, Turn, header_map, optional_id};
use mews_contract::{Error, Host, Result, RunInfo, TurnInput};
use mews_decision::Approvals;
use mews_replicas::{Events, ReplicaId};
use mews_routing::{Agent, Current, List, RETURN_DIRECTLY};
use mews_runtime::{Clock, millis};
use mews_store::{Digest, RunStatus, Store, TurnOutcome, hash_token, new_id, new_token};
use mews_wire::{Era, Object};
use parking_lot::RwLock;
use serde_json::json;

use crate::views::Views;

const SECRET_PREFIX: &str = "mews_turn";
const IDLE_LIMIT: i64 = millis(Duration::from_secs(2 * 3600));
/// A turn's last use is written at most this often.
const SAVE_USE_EVERY: i64 = millis(Duration::from_secs(60));
const MAX_CACHED: usize = 65_536;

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

pub struct Turns {
    pub(crate) store: Store,
    pub(crate) clock: Clock,
    pub(crate) snapshot: Arc<Current>,
    pub(crate) events: Events,
    pub(crate) replica: ReplicaId,
    pub(crate) approvals: Arc<Approvals>,
    pub(crate) views: Arc<Views>,
    /// The turns in use, by the hash of their secrets.
    pub(crate) table: RwLock<HashMap<Digest, Arc<Turn>>>,
}

impl Turns {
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
            replica: self.replica,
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
                resumes.as_ref() == Some(id) || self.store.turns.run(id).await?.is_some_and(was_interrupted);
            let run = self
                .store
                .turns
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
        self.store.turns.insert_turn(&stored).await?;
        let turn = self.use_turn(&secret).await?.ok_or(mews_store::Error::Damaged("turn"))?;
        let view = self.views.full_view(&Client::plain(Identity::of_turn(turn), HeaderMap::new()), None).await;
        let marked = |tool: Object| {
            let is_terminal = tool.meta(RETURN_DIRECTLY).and_then(|mark| mark.as_bool()) == Some(true);
            tool.patched(&[("returnDirectly", Some(if is_terminal { "true" } else { "false" }))])
        };
        Ok(OpenedTurn {
            tools: view.list(List::Tools, Era::Legacy).objects("tools").map(marked).collect(),
            native_tools: agent.native_tools(binding.host),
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
            binding: Binding { host: Host::Opencode, replica: self.replica, ..Binding::default() },
            last_used: now.into(),
            saved_use: now.into(),
            ..Turn::default()
        });
        self.table.write().insert(hash_token(&secret), turn.clone());
        let outcome = test(secret).await;
        self.forget_turns(|other| other.id == turn.id);
        outcome
    }

    /// The live turn with this secret, which counts as used.
    pub async fn use_turn(&self, secret: &str) -> mews_store::Result<Option<Arc<Turn>>> {
        let (hash, now) = (hash_token(secret), self.clock.now());
        let is_idle = |turn: &Turn| now - turn.last_used.load(Ordering::Relaxed) >= IDLE_LIMIT;
        let cached = self.table.read().get(&hash).cloned();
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
            if !Box::pin(self.store.turns.touch_turn(&turn.id, now)).await? {
                return Ok(None);
            }
        }
        Ok(Some(turn))
    }

    async fn load_turn(&self, hash: Digest, now: i64) -> mews_store::Result<Option<Arc<Turn>>> {
        let live = || self.store.turns.live_turn(&hash, now - IDLE_LIMIT);
        let Some(loaded) = live().await?.and_then(Turn::new) else { return Ok(None) };
        let turn = {
            let mut turns = self.table.write();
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
    pub async fn forget_ended_turns(&self) -> mews_store::Result<()> {
        let mut doubtful: foldhash::HashSet<_> = self.table.read().values().map(|turn| turn.id.clone()).collect();
        if !doubtful.is_empty() {
            self.store.turns.open_turns().await?.iter().for_each(|id| _ = doubtful.remove(id.as_str()));
            self.forget_turns(|turn| doubtful.contains(&turn.id));
        }
        Ok(())
    }

    pub async fn end_turn(&self, id: &str, outcome: TurnOutcome) -> Result<()> {
        if self.store.turns.end_turn(id, outcome, self.clock.now()).await?.is_none()
            && self.store.turns.turn(id).await?.is_none()
        {
            return Err(Error::not_found("turn_not_found", id));
        }
        self.forget_turns(|turn| *turn.id == *id);
        Ok(self.approvals.settle_runs().await?)
    }

    pub async fn end_idle_turns(&self) -> mews_store::Result<()> {
        let now = self.clock.now();
        let ended = self.store.turns.end_idle_turns(now - IDLE_LIMIT - SAVE_USE_EVERY, now).await?;
        let ended: foldhash::HashSet<_> = ended.iter().map(|turn| &*turn.id).collect();
        self.forget_turns(|turn| ended.contains(&*turn.id));
        self.approvals.settle_runs().await
    }

    pub fn forget_turns(&self, has_ended: impl Fn(&Turn) -> bool) {
        let ended: Vec<_> = self.table.write().extract_if(|_, turn| has_ended(turn)).collect();
        for (_, turn) in ended {
            turn.ended.cancel();
            self.snapshot.load().upstreams().for_each(|upstream| upstream.end_session(&turn.id));
        }
    }

    pub async fn run(&self, id: &str) -> Result<RunInfo> {
        self.store.turns.run(id).await?.map(RunInfo::from).ok_or_else(|| Error::not_found("run_not_found", id))
    }
}
