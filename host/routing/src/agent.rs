//! An agent, and what its configuration and grants let it have.

use std::sync::{Arc, LazyLock};

use mews_callers::TurnScope;
use mews_config::{AgentConfig, Permission, ToolName, ToolPattern};
use mews_contract::{Host, OwnTools};
use mews_plugins::CallerFacts;
use mews_store::Digest;

use crate::names;
use crate::server::{BUILT_IN, Server};

/// Every turn has these, whatever its agent's list says.
const MEMORY_TOOLS: [&str; 2] = ["memory_search", "memory_expand"];
const TEAM_TOOLS: [&str; 4] = ["run_specialist", "delegate_to_agent", "handoff_to_colleague", "propose_team"];

#[derive(Default, PartialEq)]
pub struct Agent {
    pub name: Arc<str>,
    /// Without its token.
    pub config: AgentConfig,
    pub facts: Arc<CallerFacts>,
    pub token_hash: Option<Digest>,
    /// Someone else has its token too, so it has none.
    pub shares_token: bool,
    /// It was given a token that is empty.
    pub disabled: bool,
    pub in_config_file: bool,
    /// What operators set on top of `config`, by server and by the server's name for the tool.
    pub grants: foldhash::HashMap<String, foldhash::HashMap<String, Permission>>,
}

impl Agent {
    /// With no token and no grants.
    pub fn new(name: &str, config: AgentConfig) -> Self {
        let facts = Arc::new(CallerFacts { agent: name.into(), attended: config.attended, ..CallerFacts::default() });
        Self { name: name.into(), config, facts, ..Self::default() }
    }

    /// An agent with no tools, under a name that no other can have.
    pub fn nobody() -> &'static Arc<Self> {
        static NOBODY: LazyLock<Arc<Agent>> = LazyLock::new(|| {
            let config = AgentConfig { tools: vec!["(none)".into()], ..AgentConfig::default() };
            Arc::new(Agent::new("(nobody)", config))
        });
        &NOBODY
    }

    pub fn grant(&self, server: &str, tool: &str) -> Option<Permission> {
        self.grants.get(server)?.get(tool).copied()
    }

    /// A grant stands on top of the agent's configuration, but cannot lift its `never`.
    pub fn permission(&self, server: &str, tool: ToolName<'_>) -> Option<Permission> {
        match self.config.permission_for(tool) {
            Some(Permission::Never) => Some(Permission::Never),
            configured => self.grant(server, tool.tool).or(configured),
        }
    }

    /// Whether its list could take in some tool of this server, whatever those turn out to be.
    pub fn may_reach(&self, server: &Server) -> bool {
        let could_match = |pattern: &ToolPattern| {
            let fixed = pattern.as_str().split('*').next().unwrap_or_default();
            names::may_belong_to(fixed, &server.name, server.resolved.prefix)
        };
        !server.is_owned && (self.config.tools.is_empty() || self.config.tools.iter().any(could_match))
    }

    pub fn own_tools(&self) -> OwnTools {
        let grants = |tool| {
            let name = ToolName { id: tool, server: None, tool };
            self.config.may_use(name) && self.permission(&BUILT_IN.0, name) != Some(Permission::Never)
        };
        OwnTools {
            write: grants("write_file") || grants("edit_file"),
            shell: grants("run_command"),
            web_search: grants("web_search"),
            web_fetch: grants("web_fetch"),
        }
    }

    /// The tools that a CLI has of its own, and so does not get from Mews.
    pub fn native_tools(&self, host: Host) -> Vec<&'static str> {
        let own = self.own_tools();
        let groups: [(&[_], bool); 3] = [
            (&["read_file", "grep", "glob"], true),
            (&["write_file", "edit_file"], own.write),
            (&["run_command", "git_status", "git_diff"], own.shell),
        ];
        groups
            .into_iter()
            .filter(|(_, native)| *native && host != Host::Api)
            .flat_map(|(tools, _)| tools)
            .copied()
            .collect()
    }

    pub fn has_in_turn(&self, turn: TurnScope, tool_id: &str, in_agents_list: bool) -> bool {
        let left_out = || turn.solo && TEAM_TOOLS.contains(&tool_id) || self.native_tools(turn.host).contains(&tool_id);
        MEMORY_TOOLS.contains(&tool_id) || in_agents_list && turn.reaches_servers() && !left_out()
    }
}
