//! Finds the names and patterns that match nothing, as after a slip or a rename. A rule that has one does nothing.

use std::sync::{Arc, Weak};

use mews_config::{AgentConfig, Config, ToolName, ToolPattern, glob};
use mews_contract::{Error, ErrorKind};
use mews_plugins::{Mode, PluginSet};
use mews_routing::{BUILT_IN, Current, Offer, Snapshot, built_in, names};
use parking_lot::Mutex;
use serde_json::Value;

use crate::client_records::NO_NAME;
use crate::schema::{Named, mentions};

/// The servers and agents that exist.
pub struct Existing<'a> {
    servers: Vec<KnownServer<'a>>,
    agents: Vec<(&'a str, &'a AgentConfig)>,
    config: &'a Config,
    plugins: &'a PluginSet,
    /// Only the config file is known.
    is_partial: bool,
}

struct KnownServer<'a> {
    name: &'a str,
    is_prefixed: bool,
    /// `None` unless all that it offers is known.
    offer: Option<&'a Offer>,
}

impl KnownServer<'_> {
    /// `by_own_name` is for a plugin's pattern, which may also be the server's own name for a tool.
    fn may_match(&self, pattern: &ToolPattern, by_own_name: bool) -> bool {
        let (text, server) = (pattern.as_str(), Some(self.name));
        let fixed = text.split('*').next().unwrap_or_default();
        let by_own_name = by_own_name && !text.starts_with("mcp_");
        let may_be_resource = pattern.names_resources_of(self.name);
        let Some(offer) = self.offer else {
            return by_own_name || may_be_resource || names::may_belong_to(fixed, self.name, self.is_prefixed);
        };
        let is_named = |tool: &str| {
            let id = names::id(self.name, tool, self.is_prefixed);
            pattern.matches(ToolName { id: &id, server, tool })
                || (by_own_name && glob(text, tool))
                || text == names::displaced_id(self.name, tool)
        };
        let may_be_method = by_own_name && text.contains('/') && !text.contains(':');
        pattern.matches(ToolName { id: "", server, tool: "" })
            || may_be_method
            || (may_be_resource && offer.advertises(&["resources"]))
            || offer.tools.iter().any(|tool| is_named(&tool.name))
            || offer.prompts.iter().filter_map(|prompt| prompt.string("name")).any(|name| is_named(&name))
    }
}

impl<'a> Existing<'a> {
    pub fn in_file(config: &'a Config, plugins: &'a PluginSet) -> Self {
        let servers = config.mcp_servers.iter();
        Self {
            servers: servers
                .map(|(name, server)| KnownServer { name, is_prefixed: server.prefix, offer: None })
                .collect(),
            agents: config.agents.iter().map(|(name, agent)| (&**name, agent)).collect(),
            config,
            plugins,
            is_partial: true,
        }
    }

    fn in_snapshot(snapshot: &'a Snapshot) -> Self {
        let servers = snapshot.entries.iter().map(|entry| {
            let source = snapshot.source(&entry.declared.name).filter(|source| !source.varies);
            let offer = source.and_then(|source| source.offer.as_deref());
            KnownServer { name: &entry.declared.name, is_prefixed: entry.declared.config.prefix, offer }
        });
        Self {
            servers: servers.collect(),
            agents: snapshot.agents.values().map(|agent| (&*agent.name, &agent.config)).collect(),
            config: &snapshot.config,
            plugins: &snapshot.plugins,
            is_partial: false,
        }
    }

    pub fn unmatched(&self) -> Vec<Error> {
        let mut found = Vec::new();
        let mut check = |place: &str, kind: Named, pattern: &str, of_plugin: bool| {
            if !pattern.contains(NO_NAME) && !self.may_match(kind, pattern, of_plugin) {
                found.push(Error::new(ErrorKind::NotFound, self.code(kind)).with("place", place).with("name", pattern));
            }
        };
        for (name, agent) in &self.agents {
            let (tools, permissions) = (format!("agents.{name}.tools"), format!("agents.{name}.permissions"));
            agent.tools.iter().for_each(|pattern| check(&tools, Named::Tool, pattern.as_str(), false));
            agent.permissions.keys().for_each(|pattern| check(&permissions, Named::Tool, pattern.as_str(), false));
        }
        for pattern in &self.config.agent.tool_return_directly {
            check("agent.tool_return_directly", Named::Tool, pattern.as_str(), false);
        }
        for slot in self.plugins.slots().iter().filter(|slot| slot.mode != Mode::Off) {
            let Some(plugin) = &slot.plugin else { continue };
            let settings: Value = serde_json::from_str(plugin.settings()).unwrap_or_default();
            for mention in mentions(&plugin.component().manifest().settings_schema, &settings) {
                let place = format!("plugins.{}.settings{}", slot.name, mention.pointer.replace('/', "."));
                mention.patterns.iter().for_each(|pattern| check(&place, mention.kind, pattern, true));
            }
        }
        found
    }

    fn code(&self, kind: Named) -> &'static str {
        match kind {
            _ if self.is_partial => "matches_nothing_declared",
            Named::Server => "matches_no_server",
            Named::Agent => "matches_no_agent",
            Named::Tool => "matches_no_tool",
        }
    }

    fn may_match(&self, kind: Named, pattern: &str, of_plugin: bool) -> bool {
        let own_server = &*BUILT_IN.0;
        match kind {
            // A file that declares none leaves them to the database.
            Named::Agent if self.is_partial && self.agents.is_empty() => true,
            Named::Server | Named::Tool if self.is_partial && self.servers.is_empty() => true,
            Named::Agent => self.agents.iter().any(|(name, _)| glob(pattern, name)),
            Named::Server => glob(pattern, own_server) || self.servers.iter().any(|server| glob(pattern, server.name)),
            Named::Tool => {
                let (pattern, server) = (ToolPattern::new(pattern), of_plugin.then_some(own_server));
                built_in::offered(true, true, true, true)
                    .any(|(_, tool)| pattern.matches(ToolName { id: &tool.id, server, tool: &tool.name }))
                    || self.servers.iter().any(|server| server.may_match(&pattern, of_plugin))
            }
        }
    }
}

pub struct Unmatched {
    pub(crate) snapshot: Arc<Current>,
    /// Every page asks, and the answer may take a pass over every tool for each pattern.
    pub(crate) known: Mutex<(Weak<Snapshot>, Vec<Error>)>,
}

impl Unmatched {
    /// A line for each name or pattern that matches nothing.
    pub fn unmatched(&self, language: &str) -> Vec<String> {
        let snapshot = self.snapshot.load_full();
        let (known_for, found) = &mut *self.known.lock();
        if known_for.as_ptr() != Arc::as_ptr(&snapshot) {
            (*known_for, *found) = (Arc::downgrade(&snapshot), Existing::in_snapshot(&snapshot).unmatched());
        }
        found.iter().map(|warning| warning.message(language)).collect()
    }
}
