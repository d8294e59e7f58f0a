//! An agent's tools, a page at a time, and what their definitions cost.

use indexmap::IndexMap;
use mews_callers::Client;
use mews_config::Permission;
use mews_contract::{AgentTool, Error, Result};
use mews_routing::{Access, Route};
use mews_wire::{Era, Object};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::agents::{Agents, agent_tool};

/// Of real servers' definitions, in the `o200k_base` encoding.
const BYTES_PER_TOKEN: f64 = 4.5;
const FRAME: &str = r#"{"name":"","description":,"inputSchema":}"#;

#[derive(Default, Deserialize, IntoParams)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ToolFilter {
    /// Words that its id or description must hold.
    pub q: String,
    pub server: Option<String>,
    pub permission: Option<Permission>,
    /// Whether the agent's tool list takes it in.
    pub in_scope: Option<bool>,
    /// How many matches to pass over.
    pub offset: usize,
    /// All unless given.
    pub limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
pub struct AgentTools {
    pub tools: Vec<AgentTool>,
    /// How many match.
    pub total: usize,
    /// Of the list that its client gets, whatever the filter.
    pub cost: Cost,
    /// The same for each server, the dearest first.
    pub servers: Vec<ServerCost>,
}

#[derive(Clone, Copy, Default, Serialize, ToSchema)]
pub struct Cost {
    pub tools: usize,
    /// About how many tokens of a model's context their definitions take.
    pub tokens: usize,
}

#[derive(Serialize, ToSchema)]
pub struct ServerCost {
    pub name: String,
    #[serde(flatten)]
    pub cost: Cost,
}

/// A client shows its model a tool's name, description and input schema.
pub fn tokens_of(route: &Route) -> usize {
    let length = |key| route.tool.definition.get(key).map_or(0, |value| value.text().len());
    let bytes = FRAME.len() + route.tool.id.len() + length("description") + length("inputSchema");
    (bytes as f64 / BYTES_PER_TOKEN).round() as usize
}

fn mentions(route: &Route, words: &[String]) -> bool {
    let description = route.tool.definition.string("description").unwrap_or_default();
    let text = format!("{} {description}", route.tool.id).to_lowercase();
    words.iter().all(|word| text.contains(word))
}

impl Agents {
    /// The definition of the tool that this caller's call of `id` would reach, be it a server's or built in.
    pub async fn definition(&self, client: &Client, id: &str) -> Result<Object> {
        let mut view = self.snapshot.load().common_view(client);
        // Listing for the caller may start processes, so it comes last.
        if view.tool(id).is_none() {
            view = self.views.full_view(client, None).await;
        }
        view.tool(id).map(|route| route.definition(Era::Modern)).ok_or_else(|| Error::not_found("tool_not_found", id))
    }

    /// Every tool that matches, with what it is to this agent.
    pub fn agent_tools(&self, name: &str, filter: &ToolFilter) -> Result<AgentTools> {
        let snapshot = self.snapshot.load();
        let agent = snapshot.agent(name)?;
        let view = snapshot.widest_view(agent);
        let words: Vec<_> = filter.q.split_whitespace().map(str::to_lowercase).collect();
        let matches = |route: &&Route| {
            filter.server.as_deref().is_none_or(|server| *server == **route.server_name())
                && filter.permission.is_none_or(|permission| permission == route.permission)
                && filter.in_scope.is_none_or(|wanted| wanted == (route.access != Access::OutOfScope))
                && (words.is_empty() || mentions(route, &words))
        };
        let matching: Vec<_> = view.routes().filter(matches).collect();
        let page = matching.iter().skip(filter.offset).take(filter.limit.unwrap_or(usize::MAX));

        let mut total = Cost::default();
        let mut servers: IndexMap<_, _> = view.routes().map(|route| (&**route.server_name(), total)).collect();
        // Without a turn, there are no file tools.
        for route in snapshot.view_of(agent, None, None).shown() {
            for cost in servers.get_mut(&**route.server_name()).into_iter().chain([&mut total]) {
                cost.tools += 1;
                cost.tokens += tokens_of(route);
            }
        }
        servers.sort_by(|_, one, _, other| other.tokens.cmp(&one.tokens));
        Ok(AgentTools {
            tools: page.map(|route| agent_tool(agent, route, self.store.sealer())).collect(),
            total: matching.len(),
            cost: total,
            servers: servers.into_iter().map(|(name, cost)| ServerCost { name: name.into(), cost }).collect(),
        })
    }
}
