//! What the config file said at one time.

use std::path::Path;

use indexmap::{IndexMap, IndexSet};
use mews_config::{AgentConfig, ConfigFile, HIDDEN, PluginConfig, ServerConfig, without_secrets};
use mews_plugins::PluginSet;
use mews_routing::facts::text;
use mews_store::hash_token;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use crate::changes::{Redacted, difference};

/// It holds no variable's value and no agent's token, but may hold a secret that is written in the file.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Version {
    path: String,
    /// There was no file, or only comments in it.
    is_unwritten: bool,
    servers: IndexMap<String, ServerConfig>,
    agents: IndexMap<String, AgentConfig>,
    pub plugins: IndexMap<String, PluginConfig>,
    pub sections: IndexMap<String, Value>,
}

/// An action, its subject and the detail.
type Difference = (String, String, Value);

impl Version {
    pub fn of(path: &Path, file: &ConfigFile) -> Self {
        let mut version = Self {
            path: text(path),
            is_unwritten: file.written.is_none(),
            servers: file.config.mcp_servers.clone(),
            agents: file.config.agents.clone(),
            plugins: file.config.plugins.clone(),
            sections: file.other_sections().into_iter().collect(),
        };
        for agent in version.agents.values_mut() {
            agent.token = agent.token().map(|token| hex::encode(hash_token(token)));
        }
        for (name, plugin) in &mut version.plugins {
            plugin.settings = file.plugin_settings(name).cloned().unwrap_or_default();
        }
        version
    }

    /// Whether the settings of `before` have gone with nothing written in their place.
    pub fn has_lost(&self, before: &Self) -> bool {
        let settings = before.servers.len() + before.agents.len() + before.plugins.len() + before.sections.len();
        self.is_unwritten && self.path == before.path && settings > 0
    }

    pub fn differences(&self, before: &Self, plugins: &PluginSet) -> Vec<Difference> {
        let plugin = |name: &str, config: &PluginConfig| {
            let running = plugins.slot(name).and_then(|slot| slot.plugin.as_ref());
            let manifest = running.map(|plugin| plugin.component().manifest());
            Redacted::plugin(json!({"mode": config.mode, "isolate": config.isolate}), &json!(config.settings), manifest)
        };
        // A plugin or a section that the file leaves out still exists, with its defaults.
        let updated = |(action, subject, detail): Difference| {
            (format!("{}.update", action.split('.').next().unwrap_or_default()), subject, detail)
        };
        let section = |name: &str, value: &Value| Redacted::plain(json!({ name: shown(name, value) }));
        compare("server", &before.servers, &self.servers, Redacted::server)
            .chain(compare("agent", &before.agents, &self.agents, |_, agent| Redacted::agent(agent)))
            .chain(compare("plugin", &before.plugins, &self.plugins, plugin).map(updated))
            .chain(compare("config", &before.sections, &self.sections, section).map(updated))
            .collect()
    }
}

fn compare<T: Serialize>(
    kind: &str,
    before: &IndexMap<String, T>,
    after: &IndexMap<String, T>,
    redact: impl Fn(&str, &T) -> Redacted,
) -> std::vec::IntoIter<Difference> {
    let names: IndexSet<_> = before.keys().chain(after.keys()).collect();
    let differences = names.into_iter().filter_map(move |name| {
        let (old, new) = (before.get(name), after.get(name));
        let verb = match (old, new) {
            _ if json!(old) == json!(new) => return None,
            (None, _) => "add",
            (_, None) => "delete",
            _ => "update",
        };
        let detail = difference(old.map(|old| redact(name, old)), new.map(|new| redact(name, new)));
        // What changed may be hidden on both sides.
        Some((format!("{kind}.{verb}"), name.clone(), detail.unwrap_or_else(|| json!({"before": {}, "after": {}}))))
    });
    Vec::from_iter(differences).into_iter()
}

fn shown(key: &str, value: &Value) -> Value {
    match value {
        // The path of a webhook is usually its credential.
        Value::String(url) if key == "webhook" => match Url::parse(url) {
            Ok(url) => format!("{}/{HIDDEN}", url.origin().ascii_serialization()).into(),
            Err(_) => HIDDEN.into(),
        },
        Value::String(text) => without_secrets(text).into(),
        Value::Array(items) => items.iter().map(|item| shown(key, item)).collect(),
        Value::Object(members) => members.iter().map(|(key, value)| (key.clone(), shown(key, value))).collect(),
        other => other.clone(),
    }
}
