//! An agent's tool list and permissions across a server's change of name.

use indexmap::{IndexMap, IndexSet};
use mews_config::{AgentConfig, Permission, ToolPattern};

use crate::references::patterns::{Dialect, Renaming};
use crate::references::{Effect, NO_TOOL};

pub fn followed(agent: &AgentConfig, renaming: &Renaming) -> AgentConfig {
    let follow = |old: &ToolPattern| renaming.follow(old.as_str(), Dialect::Agent).into_iter().map(ToolPattern::new);
    let mut tools: Vec<_> = agent.tools.iter().flat_map(follow).collect();
    if tools != agent.tools {
        tools = Vec::from_iter(IndexSet::<_>::from_iter(tools));
        // An empty list means all.
        tools.extend(tools.is_empty().then(|| NO_TOOL.into()));
    }
    let mut permissions = IndexMap::<_, Permission>::new();
    for (old, &permission) in &agent.permissions {
        for pattern in follow(old) {
            permissions.entry(pattern).and_modify(|other| *other = permission.max(*other)).or_insert(permission);
        }
    }
    AgentConfig { tools, permissions, ..agent.clone() }
}

/// What the change does to an agent that is `before` until then and `after` from then on. `asks` tells whether a
/// server's tools all ask by default.
pub fn effect(before: &AgentConfig, after: &AgentConfig, renaming: &Renaming, asks: impl Fn(&str) -> bool) -> Effect {
    let patterns = before.tools.iter().chain(before.permissions.keys()).map(ToolPattern::as_str);
    let mut effect = Effect::default();
    for item in renaming.moved(patterns, Dialect::Agent) {
        let (old, Some(new)) = (item.before(), item.after()) else { continue };
        let (had, has) = (before.permission_for(old), after.permission_for(new));
        let by_default = if new.server.is_some_and(&asks) { Permission::Ask } else { Permission::Always };
        effect.lapses |= had.is_some_and(|had| has.unwrap_or(by_default) < had);
        effect.gains |= (has.is_some() && has != had) || (after.may_use(new) && !before.may_use(old));
    }
    effect
}
