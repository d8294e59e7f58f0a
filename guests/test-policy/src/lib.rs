//! With no settings it allows everything. `{"rules": [{"when": "boom", "then": "trap"}]}` traps on a call whose tool id
//! or arguments hold `boom`; `servers` and `tools` do the same for a server's name and a tool's definition.

use std::cell::{Cell, RefCell};
use std::hint::black_box;

use mews_sdk::{Call, Message, Plugin, Policy, Reason, Server, Tool, Verdict, host};
use schemars::JsonSchema;
use serde::Deserialize;

const REFUSED: Message = Message::new("test_refusal", "Refused because of {word}.")
    .translated(&[("fr", "Refusé à cause de {word}."), ("hu", "Elutasítva, oka: {word}.")]);

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[allow(dead_code, reason = "some are here for their schema alone")]
struct Settings {
    rules: Vec<Rule>,
    servers: Vec<Rule>,
    tools: Vec<Rule>,
    key: Option<String>,
    #[schemars(extend("writeOnly" = true))]
    salt: Option<String>,
    peers: Vec<Peer>,
    #[schemars(extend("format" = "mews-server"))]
    watched: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[allow(dead_code, reason = "it is here for its schema alone")]
struct Peer {
    host: String,
    #[schemars(extend("writeOnly" = true))]
    pin: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Rule {
    when: String,
    then: Action,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Ask,
    Deny,
    Trap,
    Spin,
    /// Allocates without end.
    Eat,
    /// Keeps 16 MiB and allows.
    Grow,
    /// Asks, with the number of calls that this instance has counted as the message.
    Count,
    /// Asks, with everything that the host says of the call as the message.
    Echo,
}

struct TestPolicy {
    settings: Settings,
    counted: Cell<u32>,
    kept: RefCell<Vec<Vec<u8>>>,
}

impl Plugin for TestPolicy {
    type Settings = Settings;

    fn new(settings: Settings) -> Result<Self, Reason> {
        Ok(Self { settings, counted: Cell::new(0), kept: RefCell::default() })
    }
}

impl TestPolicy {
    fn apply(&self, rules: &[Rule], texts: &[&str], call: &Call) -> Verdict {
        let Some(rule) = rules.iter().find(|rule| texts.iter().any(|text| text.contains(&rule.when))) else {
            return Verdict::Allow;
        };
        let keep = || self.kept.borrow_mut().push(black_box(Vec::with_capacity(16 << 20)));
        match rule.then {
            Action::Ask => Verdict::Ask(REFUSED.with(&[("word", &rule.when)])),
            Action::Deny => Verdict::Deny(REFUSED.with(&[("word", &rule.when)])),
            Action::Trap => panic!("told to trap"),
            Action::Spin => loop {
                black_box(());
            },
            Action::Eat => loop {
                keep();
            },
            Action::Grow => {
                keep();
                Verdict::Allow
            }
            Action::Count => {
                self.counted.update(|count| count + 1);
                Verdict::Ask(Reason::new("count", self.counted.get().to_string()))
            }
            Action::Echo => Verdict::Ask(Reason::new("echo", echo(call))),
        }
    }

    fn check(&self, rules: &[Rule], text: &str) -> Result<(), Reason> {
        match self.apply(rules, &[text], &Call::default()) {
            Verdict::Allow => Ok(()),
            Verdict::Ask(reason) | Verdict::Deny(reason) => Err(reason),
        }
    }
}

fn echo(call: &Call) -> String {
    let (tool, server) = (call.tool(), call.server());
    let cwd = server.cwd().unwrap_or_default();
    format!(
        "{:?}\n{:?}\n{:?}\n{:?}\n{:?}",
        (call.agent(), call.arguments(), call.attended(), call.conversation(), call.project(), call.folders()),
        (tool.id(), tool.name(), tool.definition(), tool.annotations()),
        (server.name(), server.transport(), server.command(), server.args(), server.env(), server.url()),
        (server.granted_folders(), server.catalog_memory_store(), host::real_path(cwd), host::exists(cwd)),
        (call.time(), host::now(), host::places()),
    )
}

impl Policy for TestPolicy {
    fn judge_call(&self, call: &Call) -> Verdict {
        self.apply(&self.settings.rules, &[call.tool().id(), call.arguments()], call)
    }

    fn admit_server(&self, server: &Server) -> Result<(), Reason> {
        self.check(&self.settings.servers, server.name())
    }

    fn screen_tool(&self, tool: &Tool, _: &Server) -> Result<(), Reason> {
        self.check(&self.settings.tools, tool.definition())
    }
}

mews_sdk::export_policy!(TestPolicy);
