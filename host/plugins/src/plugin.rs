//! A component with its settings, and the hooks of the `policy` world.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::bindings::exports::mews::plugin::call_policy;
use crate::facts::Subject;
use crate::imports::subject;
use crate::instance::Access;
use crate::pool::{Pool, hook};
use crate::{
    CallFacts, Component, Fault, Hook, LoadError, Places, Reason, Refusal, RequestFacts, ServerFacts, Stats, ToolFacts,
    Verdict, World,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Enforce,
    /// Records what the plugin would have done, and changes nothing.
    Monitor,
    Off,
}

/// What the operator says of one plugin. Not `Debug`, since settings may hold secrets.
#[derive(Clone, PartialEq, Eq)]
pub struct PluginOptions {
    pub mode: Mode,
    /// A JSON object, which the component accepts or refuses.
    pub settings: String,
    /// Gives each call a fresh instance.
    pub isolate: bool,
}

impl Default for PluginOptions {
    fn default() -> Self {
        Self { mode: Mode::default(), settings: "{}".into(), isolate: false }
    }
}

/// A component that has accepted its settings. Its methods run it alone, whatever its mode; a hook that it does not
/// have allows, and one that fails denies.
pub struct Plugin {
    pub(crate) pool: Pool,
    places: Arc<Places>,
}

impl Plugin {
    pub async fn new(
        name: &str,
        component: Arc<Component>,
        options: &PluginOptions,
        places: Arc<Places>,
    ) -> Result<Self, LoadError> {
        let access = if component.world() == World::Server { Access::Nothing } else { Access::Rules(places.clone()) };
        Ok(Self { pool: Pool::start(name, component, options, access).await?, places })
    }

    pub fn name(&self) -> &Arc<str> {
        &self.pool.shared.name
    }

    pub fn component(&self) -> &Arc<Component> {
        &self.pool.component
    }

    /// The settings that it runs with, which after a refused change are the last good ones.
    pub fn settings(&self) -> &str {
        &self.pool.settings
    }

    pub fn stats(&self) -> Stats {
        self.pool.counters.read()
    }

    /// Whether loading it anew from these would change nothing.
    pub(crate) fn is_made_of(&self, component: &Component, options: &PluginOptions, places: &Places) -> bool {
        self.component().digest() == component.digest()
            && (self.settings(), self.pool.isolate) == (&options.settings, options.isolate)
            && *self.places == *places
    }

    pub async fn judge_call(&self, call: &Arc<CallFacts>) -> Verdict {
        if self.judges_calls_like(call).await { self.judge_unfiltered(call).await } else { Verdict::Allow }
    }

    /// A filter that fails exempts nothing.
    pub async fn judges_calls_like(&self, call: &CallFacts) -> bool {
        if !self.component().has(Hook::CallFilter) {
            return true;
        }
        let attended = call.caller.attended;
        let filter = hook!(call_filter, |hook, store| hook.call_judges_calls(store, subject(), subject(), attended));
        self.pool.call(Subject::Tool(call.tool.clone(), call.server.clone()), 0, filter).await.unwrap_or(true)
    }

    /// For a call that the filter is known to let through.
    pub async fn judge_unfiltered(&self, call: &Arc<CallFacts>) -> Verdict {
        if !self.component().has(Hook::CallPolicy) {
            return Verdict::Allow;
        }
        let judge = hook!(call_policy, |hook, store| hook.call_judge_call(store, subject()));
        self.verdict(self.pool.call(Subject::Call(call.clone()), 0, judge).await)
    }

    /// A policy without the hook sees only `as_call`: the reading of a file, as a call with its path. What asks about
    /// that refuses it.
    pub async fn judge_request(&self, request: &Arc<RequestFacts>, as_call: Option<&Arc<CallFacts>>) -> Verdict {
        if self.component().has(Hook::RequestPolicy) {
            let judge = hook!(request_policy, |hook, store| hook.call_judge_request(store, subject()));
            return self.verdict(self.pool.call(Subject::Request(request.clone()), 0, judge).await);
        }
        let Some(call) = as_call else { return Verdict::Allow };
        match self.judge_call(call).await {
            Verdict::Ask(refusal) => Verdict::Deny(refusal),
            verdict => verdict,
        }
    }

    pub async fn admit_server(&self, server: &Arc<ServerFacts>) -> Verdict {
        if !self.component().has(Hook::ServerPolicy) {
            return Verdict::Allow;
        }
        let admit = hook!(server_policy, |hook, store| hook.call_admit_server(store, subject()));
        self.allow_or_deny(self.pool.call(Subject::Server(server.clone()), 0, admit).await)
    }

    pub async fn screen_tool(&self, tool: &Arc<ToolFacts>, server: &Arc<ServerFacts>) -> Verdict {
        if !self.component().has(Hook::ToolPolicy) {
            return Verdict::Allow;
        }
        let screen = hook!(tool_policy, |hook, store| hook.call_screen_tool(store, subject(), subject()));
        self.allow_or_deny(self.pool.call(Subject::Tool(tool.clone(), server.clone()), 0, screen).await)
    }

    pub(crate) fn allow_or_deny(&self, answer: Result<Result<(), Reason>, Fault>) -> Verdict {
        self.verdict(answer.map(|answer| answer.err().map_or(call_policy::Verdict::Allow, call_policy::Verdict::Deny)))
    }

    fn verdict(&self, answer: Result<call_policy::Verdict, Fault>) -> Verdict {
        let counters = &self.pool.counters;
        let (count, verdict) = match answer {
            Ok(call_policy::Verdict::Allow) => (&counters.allowed, Verdict::Allow),
            Ok(call_policy::Verdict::Ask(reason)) => (&counters.asked, Verdict::Ask(Refusal::new(self.name(), reason))),
            Ok(call_policy::Verdict::Deny(reason)) => {
                (&counters.denied, Verdict::Deny(Refusal::new(self.name(), reason)))
            }
            Err(fault) => return Verdict::Deny(Refusal::failed(self.name(), fault)),
        };
        count.add();
        verdict
    }
}
