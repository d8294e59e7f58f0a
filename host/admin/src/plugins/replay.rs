//! Runs a candidate policy beside the one that is enforced, over the recorded calls, resource reads and prompts.

use std::pin::pin;
use std::sync::Arc;

use foldhash::HashMap;
use futures_util::TryStreamExt;
use indexmap::IndexMap;
use jiff::Timestamp;
use mews_contract::{ChangeGroup, ChangedCall, Error, ErrorKind, JsonObject, Replay, Result, VerdictChange};
use mews_decision::request_readings;
use mews_plugins::{
    CallFacts, CallerFacts, Component, Hook, Mode, Plugin, Reason, Refusal, RequestFacts, ServerFacts, Slot, ToolFacts,
    Verdict,
};
use mews_routing::{BUILT_IN, ContentKind, Snapshot, built_in, names, unaliased};
use mews_runtime::timestamp;
use mews_store::{CallFilter, StoredCall};
use mews_wire::method;
use serde::Deserialize;
use utoipa::IntoParams;

use crate::plugins::PluginManager;
use crate::plugins::change::{PluginChange, Upload};

const DEFAULT_LISTED: usize = 100;
const MAX_LISTED: usize = 100_000;
const MAX_GROUPS: usize = 1000;
/// A policy that spins would otherwise take its deadline for every recorded call.
const MAX_FAULTS: u64 = 10;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ReplayScope {
    pub agent: Option<String>,
    pub server: Option<String>,
    /// Only calls from this time on.
    #[param(value_type = Option<String>, format = DateTime)]
    pub since: Option<Timestamp>,
    /// How many changed calls to list: 100 by default, and 100,000 at most. All are counted.
    pub limit: Option<usize>,
}

/// By server and tool id.
type Tools = HashMap<(Arc<str>, Arc<str>), (Arc<ToolFacts>, Arc<ServerFacts>)>;

/// What a row stands for.
#[derive(Clone)]
enum Recorded {
    Call(Arc<CallFacts>),
    Request(RequestFacts),
}

impl Recorded {
    fn of(&self, row: &StoredCall) -> Self {
        let (arguments, time_ms) = (row.arguments.clone(), row.at as u64);
        match self {
            Self::Call(like) => Self::Call(Arc::new(CallFacts { arguments, time_ms, ..CallFacts::clone(like) })),
            Self::Request(like) => Self::Request(RequestFacts { arguments, time_ms, ..like.clone() }),
        }
    }

    async fn verdict_of(&self, plugin: &Plugin) -> Verdict {
        let request = match self {
            Self::Call(call) => return plugin.judge_call(call).await,
            Self::Request(request) => request,
        };
        let mut strictest = Verdict::Allow;
        for (request, as_call) in request_readings(request) {
            let verdict = plugin.judge_request(&request, as_call.as_ref()).await;
            strictest = std::cmp::max_by_key(verdict, strictest, Verdict::strictness);
        }
        strictest
    }
}

struct Replayer {
    snapshot: Arc<Snapshot>,
    tools: Tools,
    current: Option<Plugin>,
    /// Without one: every call is allowed, or refused if an enforced policy cannot be loaded.
    otherwise: Verdict,
    candidate: Plugin,
    limit: usize,
    language: &'static str,
    groups: IndexMap<VerdictChange, usize>,
    report: Replay,
}

impl PluginManager {
    /// Changes nothing. Tools and servers are taken as they are defined today.
    pub async fn replay_plugin(&self, upload: Upload, scope: ReplayScope, language: &'static str) -> Result<Replay> {
        let (name, component) = self.compile(&upload).await?;
        self.replay(name, component, &upload.change, scope, language).await
    }

    /// What would change if a policy that is installed enforced these settings.
    pub async fn replay_settings(
        &self,
        name: &str,
        settings: Option<JsonObject>,
        scope: ReplayScope,
        language: &'static str,
    ) -> Result<Replay> {
        let slot = self.plugins.loaded().slot(name)?.clone();
        let component = self.component_of(&slot).await.ok_or_else(|| not_a_call_policy(name))?;
        let change = PluginChange { mode: None, settings };
        self.replay(name.to_owned(), component, &change, scope, language).await
    }

    /// A policy that is monitored or off decides nothing, so the candidate is then compared with allowing all.
    async fn replay(
        &self,
        name: String,
        component: Arc<Component>,
        change: &PluginChange,
        scope: ReplayScope,
        language: &'static str,
    ) -> Result<Replay> {
        if !component.has(Hook::CallPolicy) && !component.has(Hook::RequestPolicy) {
            return Err(not_a_call_policy(&name));
        }
        let candidate = self.try_plugin(&name, component, change).await?;
        let snapshot = self.snapshot.load_full();
        let running = snapshot.plugins.slot(&name).filter(|slot| slot.mode == Mode::Enforce);
        // A copy, so that the counts of the one that runs stay its own.
        let current = match running.and_then(|slot| slot.plugin.as_ref()) {
            Some(plugin) => {
                let same = PluginChange { mode: None, settings: serde_json::from_str(plugin.settings()).ok() };
                Some(self.try_plugin(&name, plugin.component().clone(), &same).await?)
            }
            None => None,
        };
        let digest = current.as_ref().map(|plugin| plugin.component().digest().to_string());
        let mut replayer = Replayer {
            tools: tools(&snapshot),
            otherwise: running.filter(|slot| slot.fails_closed).map_or(Verdict::Allow, not_loaded),
            limit: scope.limit.unwrap_or(DEFAULT_LISTED).min(MAX_LISTED),
            groups: IndexMap::new(),
            report: Replay { name, current: digest, ..Replay::default() },
            snapshot,
            current,
            candidate,
            language,
        };

        self.audit.flush().await?;
        let mut pages = pin!(self.store.audit.scan_calls(CallFilter {
            agent: scope.agent,
            server: scope.server,
            since: scope.since.map(|since| since.as_millisecond()),
            ..CallFilter::default()
        }));
        let mut next = pages.try_next().await?;
        while let Some(page) = next.filter(|_| !replayer.report.stopped_early) {
            // Off the workers, which have calls to serve, and while the next page is read.
            let runtime = tokio::runtime::Handle::current();
            let judged = tokio::task::spawn_blocking(move || runtime.block_on(replayer.judge(page)));
            next = pages.try_next().await?;
            replayer = judged.await.map_err(|_| Error::invalid("the replay was interrupted"))?;
        }
        replayer.groups.sort_by(|_, a, _, b| b.cmp(a));
        let groups = replayer.groups.into_iter().map(|(change, calls)| ChangeGroup { change, calls }).collect();
        Ok(Replay { groups, ..replayer.report })
    }
}

fn not_a_call_policy(name: &str) -> Error {
    Error::new(ErrorKind::Invalid, "not_a_call_policy").with("name", name)
}

fn not_loaded(slot: &Slot) -> Verdict {
    let (code, message) = ("plugin_not_loaded".into(), slot.error.iter().map(ToString::to_string).collect());
    let reason = Reason { code, message, params: Vec::new(), translations: Vec::new() };
    Verdict::Deny(Box::new(Refusal { plugin: slot.name.clone(), reason }))
}

fn tools(snapshot: &Snapshot) -> Tools {
    let common = snapshot.sources.iter().filter_map(|source| source.offer.clone());
    let mut tools = HashMap::default();
    for offer in snapshot.own_offers.values().into_iter().chain(common) {
        for tool in &offer.tools {
            for tool in [tool, &tool.displaced(&offer.server.name)] {
                let facts = (tool.facts.clone(), offer.server.facts.clone());
                tools.insert((offer.server.name.clone(), tool.id.clone()), facts);
            }
        }
    }
    let (server, facts) = &*BUILT_IN;
    for (_, tool) in built_in::offered(true, true, true, true) {
        tools.insert((server.clone(), tool.id.clone()), (tool.facts.clone(), facts.clone()));
    }
    tools
}

fn caller(recorded: &mews_store::CallFacts) -> CallerFacts {
    #[derive(Default, Deserialize)]
    struct Context {
        folders: Vec<String>,
    }
    let context = recorded.context.as_deref().and_then(|context| serde_json::from_str::<Context>(context).ok());
    CallerFacts {
        agent: recorded.agent.to_string(),
        attended: recorded.attended,
        conversation: recorded.conversation.as_deref().map(String::from),
        project: recorded.project.as_deref().map(String::from),
        folders: context.unwrap_or_default().folders,
    }
}

impl Replayer {
    async fn judge(mut self, page: Vec<StoredCall>) -> Self {
        // Calls of one kind share their recorded facts.
        let mut kinds = HashMap::<usize, Option<Recorded>>::default();
        let is_replayed =
            |method: &str| matches!(method, method::CALL_TOOL | method::GET_PROMPT) || method::reads_resource(method);
        for call in page.iter().filter(|call| is_replayed(&call.facts.method)) {
            let kind = kinds.entry(Arc::as_ptr(&call.facts).addr()).or_insert_with(|| self.kind(&call.facts));
            let skipped = &mut self.report.not_replayable;
            match kind {
                _ if call.facts.arguments_cut => skipped.cut += 1,
                _ if call.facts.arguments_altered => skipped.altered += 1,
                None => skipped.unknown_tool += 1,
                Some(kind) => self.compare(call, &kind.of(call)).await,
            }
            if self.current.iter().chain([&self.candidate]).any(|plugin| plugin.stats().faults >= MAX_FAULTS) {
                self.report.stopped_early = true;
                break;
            }
        }
        self
    }

    fn kind(&self, recorded: &mews_store::CallFacts) -> Option<Recorded> {
        let (server, caller) = (recorded.server.as_ref().unwrap_or(&BUILT_IN.0), Arc::new(caller(recorded)));
        if &*recorded.method == method::CALL_TOOL {
            let (tool, server) = self.tools.get(&(server.clone(), recorded.tool.clone()))?.clone();
            return Some(Recorded::Call(Arc::new(CallFacts { caller, tool, server, ..CallFacts::default() })));
        }
        let (source, id) = (self.snapshot.source(server)?, &*recorded.tool);
        let (kind, name) = if method::reads_resource(&recorded.method) {
            (ContentKind::Resource, unaliased(id).map_or_else(|| id.to_owned(), |(_, own)| own))
        } else {
            let mut names = source.offer.as_ref()?.prompts.iter().filter_map(|prompt| prompt.string("name"));
            let ids = |name: &str| [name.to_owned(), names::id(server, name, true), names::displaced_id(server, name)];
            (ContentKind::Prompt, names.find(|name| ids(name).iter().any(|known| known == id))?.into_owned())
        };
        let (server, method, kind) = (source.server.facts.clone(), recorded.method.to_string(), kind.as_str().into());
        Some(Recorded::Request(RequestFacts { caller, server, method, kind, name, ..RequestFacts::default() }))
    }

    async fn compare(&mut self, call: &StoredCall, facts: &Recorded) {
        let before = match &self.current {
            Some(current) => facts.verdict_of(current).await,
            None => self.otherwise.clone(),
        };
        let after = facts.verdict_of(&self.candidate).await;
        let (from, to, report) = (before.as_str(), after.as_str(), &mut self.report);
        report.replayed += 1;
        let Some(refusal) = after.refusal().or(before.refusal()).filter(|_| from != to) else { return };
        report.changed += 1;
        let change = VerdictChange {
            tool: call.facts.tool.clone(),
            from: from.into(),
            to: to.into(),
            code: refusal.reason.code.clone(),
        };
        if report.changes.len() < self.limit {
            report.changes.push(ChangedCall {
                id: call.id,
                at: timestamp(call.at),
                agent: call.facts.agent.to_string(),
                change: change.clone(),
                reason: self.snapshot.secrets.remove_from_text(refusal.reason.message_in(self.language)).into_owned(),
            });
        }
        if self.groups.len() < MAX_GROUPS || self.groups.contains_key(&change) {
            *self.groups.entry(change).or_default() += 1;
        }
    }
}
