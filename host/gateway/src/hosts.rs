//! The programs that hold a turn, and how each one's own tools change what Mews gives it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use mews_config::{Permission, ToolName};
use mews_plugins::{CallFacts, Mode, ToolFacts};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::identity::Agent;
use crate::snapshot::Snapshot;
use crate::{Error, ErrorKind, Gateway, Result, built_in, monitor};

/// The policy that knows the protected places.
const PLACES_POLICY: &str = "memory-store";
/// Every turn has these, whatever its agent's list says.
const MEMORY_TOOLS: [&str; 2] = ["memory_search", "memory_expand"];
const TEAM_TOOLS: [&str; 4] = ["run_specialist", "delegate_to_agent", "handoff_to_colleague", "propose_team"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Host {
    /// An agent platform's own loop.
    #[default]
    Api,
    ClaudeCode,
    Grok,
    Kimi,
    Codex,
    Gemini,
    Opencode,
}

impl Host {
    /// How this host's model calls one of Mews's tools.
    pub fn name_for(self, tool: &str) -> String {
        match self {
            Self::Api | Self::Opencode => format!("`{tool}`"),
            Self::ClaudeCode | Self::Codex => format!("`mcp__mews__{tool}`"),
            Self::Gemini => format!("`mcp_mews_{tool}`"),
            Self::Kimi => format!("`mcp__mews__{tool}` (`{tool}` on the MCP server named `mews`)"),
            Self::Grok => format!("`use_tool` with `tool_name: \"mews__{tool}\"` and its arguments in `tool_input`"),
        }
    }

    /// A line for the system prompt.
    pub(crate) fn prompt_hint(self) -> Option<String> {
        let example = self.name_for(MEMORY_TOOLS[0]);
        match self {
            Self::Api => None,
            Self::Opencode => {
                Some("Mews gives you `memory_search` and `memory_expand`, under exactly those names.".into())
            }
            Self::Grok => Some(format!(
                "Find the tools of the MCP server `mews` with `search_tool`, then call `memory_search`, for example, as \
                 {example}. Never call the bare name: that is Grok's own memory."
            )),
            // Some of its models call tools from a script, and the others by namespace and name.
            Self::Codex => Some(format!(
                "The tools of Mews are in the namespace `mcp__mews`: `memory_search`, for example, is {example}."
            )),
            _ => Some(format!(
                "The tools of Mews are named by one rule: call `memory_search`, for example, as {example}."
            )),
        }
    }

    /// The tools that a CLI has of its own, and so does not get from Mews.
    pub(crate) fn native_tools(self, agent: &Agent) -> Vec<&'static str> {
        let own = OwnTools::of(agent);
        let groups: [(&[_], bool); 3] = [
            (&["read_file", "grep", "glob"], true),
            (&["write_file", "edit_file"], own.write),
            (&["run_command", "git_status", "git_diff"], own.shell),
        ];
        groups
            .into_iter()
            .filter(|(_, native)| *native && self != Self::Api)
            .flat_map(|(tools, _)| tools)
            .copied()
            .collect()
    }
}

/// Which of a CLI's own tools an agent may use.
#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct OwnTools {
    pub write: bool,
    pub shell: bool,
    pub web_search: bool,
    pub web_fetch: bool,
}

impl OwnTools {
    fn of(agent: &Agent) -> Self {
        let grants = |tool| {
            let name = ToolName { id: tool, server: None, tool };
            agent.config.may_use(name) && agent.permission(&built_in::SERVER.0, name) != Some(Permission::Never)
        };
        Self {
            write: grants("write_file") || grants("edit_file"),
            shell: grants("run_command"),
            web_search: grants("web_search"),
            web_fetch: grants("web_fetch"),
        }
    }
}

impl Gateway {
    /// For a CLI that will reach all of `paths` by itself, where no policy sees what it does.
    pub async fn check_cli(&self, agent: &str, paths: &[PathBuf]) -> Result<OwnTools> {
        let snapshot = self.snapshot.load_full();
        let agent = snapshot.enabled_agent(agent)?;
        for path in paths {
            check_path(&snapshot, agent, path).await?;
        }
        Ok(OwnTools::of(agent))
    }
}

/// Asks about a search of the whole folder. The other policies judge calls, and none is being made.
async fn check_path(snapshot: &Snapshot, agent: &Agent, path: &Path) -> Result<()> {
    let text = path.to_string_lossy();
    if !path.is_absolute() {
        return Err(Error::invalid(format_args!("paths: {text:.200} is not an absolute path")));
    }
    let Some(slot) = snapshot.plugins.slot(PLACES_POLICY).filter(|slot| slot.mode != Mode::Off) else {
        return Ok(());
    };
    let unchecked =
        || Error::new(ErrorKind::Conflict, "folder_unchecked").with("path", &text).with("policy", PLACES_POLICY);
    let search = Arc::new(CallFacts {
        caller: agent.facts.clone(),
        tool: Arc::new(ToolFacts { id: "search".into(), name: "search".into(), ..ToolFacts::default() }),
        arguments: json!({"path": text}).to_string().into(),
        ..CallFacts::default()
    });
    let verdict = match &slot.plugin {
        Some(plugin) => Some(plugin.judge_call(&search).await),
        None => None,
    };
    if slot.mode == Mode::Monitor {
        monitor::log(verdict.as_slice(), &format!("the folder {text:?}"));
        return Ok(());
    }
    let verdict = verdict.ok_or_else(unchecked)?;
    let Some(refusal) = verdict.refusal() else { return Ok(()) };
    let (_, place) = refusal.reason.params.iter().find(|(name, _)| name == "place").ok_or_else(unchecked)?;
    Err(Error::new(ErrorKind::Conflict, "folder_protected").with("path", &text).with("place", place))
}

/// What a turn changes about its agent's scope.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct TurnScope {
    pub host: Host,
    pub solo: bool,
    pub has_folders: bool,
}

impl TurnScope {
    pub fn reaches_servers(self) -> bool {
        self.host != Host::Opencode
    }

    pub fn includes(self, agent: &Agent, tool_id: &str, in_agents_list: bool) -> bool {
        let left_out =
            || self.solo && TEAM_TOOLS.contains(&tool_id) || self.host.native_tools(agent).contains(&tool_id);
        MEMORY_TOOLS.contains(&tool_id) || in_agents_list && self.reaches_servers() && !left_out()
    }
}
