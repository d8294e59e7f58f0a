//! The permissions that were set for single tools, as entries of an agent's `permissions`.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use mews_config::{Permission, ToolName, ToolPattern};
use mews_contract::Exception;
use mews_routing::{Agent, BUILT_IN, Route, Snapshot, View, names};

pub fn with_grants(agent: &Agent, snapshot: &Snapshot) -> IndexMap<ToolPattern, Permission> {
    // An agent's own view lacks the servers of other clients.
    let (view, mut permissions) = (snapshot.widest_view(Agent::nobody()), agent.config.permissions.clone());
    let grants =
        agent.grants.iter().flat_map(|(server, tools)| tools.iter().map(move |(tool, to)| ((server, tool), *to)));
    for ((server, tool), granted) in grants.collect::<BTreeMap<_, _>>() {
        let Some((id, pattern)) = naming(snapshot, &view, server, tool) else { continue };
        let name = ToolName { id: &id, server: Some(server.as_str()).filter(|it| **it != *BUILT_IN.0), tool };
        // A grant cannot lift the configuration's `never`, while an entry for the tool would.
        if agent.config.permission_for(name) != Some(Permission::Never) {
            // Of two entries that name one tool, the stricter would win.
            permissions.retain(|other, permission| !(other.is_exact() && other.matches(name) && *permission > granted));
            permissions.insert(ToolPattern::new(pattern), granted);
        }
    }
    permissions
}

/// For a client's agent, a grant lifts a server's `never` and an entry of `permissions` does not.
pub fn exceptions(agent: &Agent, snapshot: &Snapshot) -> Vec<Exception> {
    let view = snapshot.widest_view(agent);
    let lifted = view.routes().filter(|route| {
        agent.config.client.is_some()
            && route.permission != Permission::Never
            && route.offer().is_some_and(|offer| offer.server.resolved.permission == Permission::Never)
    });
    let exception = |route: &Route| Exception {
        agent: agent.name.to_string(),
        tool: route.tool.id.to_string(),
        permission: route.permission,
    };
    lifted.map(exception).collect()
}

/// A tool's id, and a pattern that selects no other server's tool. `None` if its server is gone.
fn naming(snapshot: &Snapshot, view: &View, server: &str, tool: &str) -> Option<(String, String)> {
    let twice = |id: String| Some((id.clone(), id));
    if *server == *BUILT_IN.0 {
        return twice(tool.to_owned());
    }
    if let Some(route) = view.route_of(server, tool) {
        return twice(route.named().id.to_owned());
    }
    // Its server is switched off, or has not listed it.
    let prefix = snapshot.entries.iter().find(|entry| *entry.declared.name == *server)?.declared.config.prefix;
    let id = names::id(server, tool, prefix);
    match view.tool(&id) {
        Some(_) => twice(names::displaced_id(server, tool)),
        None if id == tool => Some((id, format!("mcp_{server}_{tool}"))),
        None => twice(id),
    }
}
