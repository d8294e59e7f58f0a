//! Every plugin at one moment, and how their verdicts combine.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use crate::{
    CallFacts, Digest, Hook, Judgement, LoadError, Mode, Plugin, Refusal, RequestFacts, ServerFacts, ToolFacts,
    Verdict, World,
};

/// The policy without which no call runs.
const GATE: &str = "gate";

/// Where a component came from. A later origin replaces an earlier one of the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    Embedded,
    File,
    Database,
}

/// One name in a set, loaded or not.
#[derive(Clone)]
pub struct Slot {
    pub name: Arc<str>,
    pub mode: Mode,
    /// None for a name that only the settings know.
    pub origin: Option<Origin>,
    /// None when nothing that could be read tells.
    pub world: Option<World>,
    /// Of the version in use.
    pub digest: Option<Digest>,
    /// The last good version. An embedded server has none: it is compiled when a server first uses it.
    pub plugin: Option<Arc<Plugin>>,
    /// Why the newest version or settings are not in use.
    pub error: Option<LoadError>,
    /// Whether, having no good version, it refuses whatever it might have been asked about.
    pub fails_closed: bool,
}

impl Slot {
    /// Who answers a hook for this slot: nobody, its plugin, or its load error.
    pub(crate) fn answerer(&self, hook: Hook) -> Option<Result<&Plugin, Box<Refusal>>> {
        match (&self.plugin, &self.error) {
            _ if self.mode == Mode::Off => None,
            (Some(plugin), _) => plugin.component().has(hook).then_some(Ok(plugin)),
            (None, Some(error)) if self.fails_closed && self.world.is_none_or(|world| world == hook.world()) => {
                Some(Err(Refusal::not_loaded(&self.name, error)))
            }
            (None, _) => None,
        }
    }
}

/// Which slots of one set have said that they do not judge one tool's calls, by whether the caller is attended.
#[derive(Default)]
pub struct Exemptions([OnceLock<Box<[bool]>>; 2]);

/// Immutable: a change makes a new set, and calls in flight finish on the old one. The default one refuses every call.
#[derive(Clone, Default)]
pub struct PluginSet {
    slots: Vec<Slot>,
    gated: bool,
}

impl PluginSet {
    pub(crate) fn new(slots: Vec<Slot>) -> Self {
        let is_gate = |slot: &Slot| &*slot.name == GATE && slot.mode == Mode::Enforce;
        let gated = slots.iter().any(|slot| is_gate(slot) && slot.answerer(Hook::CallPolicy).is_some());
        Self { slots, gated }
    }

    /// In the order of their names.
    pub fn slots(&self) -> &[Slot] {
        &self.slots
    }

    pub fn slot(&self, name: &str) -> Option<&Slot> {
        self.slots.iter().find(|slot| &*slot.name == name)
    }

    pub fn refuses_every_call(&self) -> bool {
        !self.gated || self.slots.iter().any(|slot| matches!(slot.answerer(Hook::CallPolicy), Some(Err(_))))
    }

    /// May this call run?
    pub async fn judge_call(&self, call: &Arc<CallFacts>) -> Judgement {
        self.judge_known_call(call, &Exemptions::default()).await
    }

    /// The same, for a caller that keeps `exemptions` with this set and this tool.
    pub async fn judge_known_call(&self, call: &Arc<CallFacts>, exemptions: &Exemptions) -> Judgement {
        let remembered = &exemptions.0[usize::from(call.caller.attended)];
        let exempt = match remembered.get() {
            Some(exempt) => exempt,
            None => {
                let exempt = Box::pin(self.exempt_from(call)).await;
                remembered.get_or_init(|| exempt)
            }
        };
        self.judge_except(exempt, &[Hook::CallPolicy], self.for_want_of_gate(), |plugin| plugin.judge_unfiltered(call))
            .await
    }

    /// May this request be sent? See [`Plugin::judge_request`].
    pub async fn judge_request(&self, request: &Arc<RequestFacts>, as_call: Option<&Arc<CallFacts>>) -> Judgement {
        let (hooks, verdict) = ([Hook::RequestPolicy, Hook::CallPolicy], self.for_want_of_gate());
        self.judge_except(&[], &hooks, verdict, |plugin| plugin.judge_request(request, as_call)).await
    }

    fn for_want_of_gate(&self) -> Verdict {
        if self.gated { Verdict::Allow } else { Verdict::Deny(Refusal::no_gate(GATE)) }
    }

    async fn exempt_from(&self, call: &CallFacts) -> Box<[bool]> {
        let mut exempt = Vec::new();
        for slot in &self.slots {
            exempt.push(match slot.answerer(Hook::CallPolicy) {
                Some(Ok(plugin)) => !plugin.judges_calls_like(call).await,
                Some(Err(_)) => false,
                None => true,
            });
        }
        exempt.into()
    }

    /// May this server be saved and started?
    pub async fn admit_server(&self, server: &Arc<ServerFacts>) -> Judgement {
        self.judge(Hook::ServerPolicy, |plugin| plugin.admit_server(server)).await
    }

    /// May this tool definition be shown?
    pub async fn screen_tool(&self, tool: &Arc<ToolFacts>, server: &Arc<ServerFacts>) -> Judgement {
        self.judge(Hook::ToolPolicy, |plugin| plugin.screen_tool(tool, server)).await
    }

    pub(crate) async fn judge<'a, F: Future<Output = Verdict>>(
        &'a self,
        hook: Hook,
        ask: impl Fn(&'a Plugin) -> F,
    ) -> Judgement {
        self.judge_except(&[], &[hook], Verdict::Allow, ask).await
    }

    async fn judge_except<'a, F: Future<Output = Verdict>>(
        &'a self,
        exempt: &[bool],
        hooks: &[Hook],
        verdict: Verdict,
        ask: impl Fn(&'a Plugin) -> F,
    ) -> Judgement {
        let mut judgement = Judgement { verdict, monitored: Vec::new() };
        for (position, slot) in self.slots.iter().enumerate() {
            if exempt.get(position) == Some(&true) {
                continue;
            }
            let enforced = slot.mode == Mode::Enforce;
            let verdict = match hooks.iter().find_map(|hook| slot.answerer(*hook)) {
                None => continue,
                Some(_) if enforced && matches!(judgement.verdict, Verdict::Deny(_)) => continue,
                Some(Ok(plugin)) => ask(plugin).await,
                Some(Err(refusal)) => Verdict::Deny(refusal),
            };
            if enforced && verdict.strictness() > judgement.verdict.strictness() {
                judgement.verdict = verdict;
            } else if !enforced && verdict != Verdict::Allow {
                judgement.monitored.push(verdict);
            }
        }
        judgement
    }
}
