//! The servers, agents and plugin settings in effect, as a config file with a variable for each secret.

pub mod permissions;
pub mod secrets;

use std::sync::Arc;

use indexmap::IndexSet;
use mews_config::{AgentConfig, PluginConfig, ServerConfig, literal};
use mews_contract::{Export, JsonObject, Result};
use mews_gateway::Plugins;
use mews_oauth::SignIns;
use mews_plugins::{Origin, World};
use mews_routing::{Agent, Current, Snapshot};
use serde::Serialize;
use serde_json::{Value, json};

use crate::config_file::ConfigFollower;
use crate::config_file::version::Version;
use crate::edits::Edits;
use crate::export::secrets::Variables;
use crate::plugins::PluginManager;
use crate::settings;

fn without_defaults<T: Default + Serialize>(mut keys: Value) -> Value {
    let defaults = json!(T::default());
    if let Value::Object(keys) = &mut keys {
        keys.retain(|key, value| defaults.get(key) != Some(value));
    }
    keys
}

fn agent_keys(agent: &Agent, snapshot: &Snapshot, variables: &mut Variables) -> Value {
    let token = match agent.token_hash.is_some() || agent.shares_token {
        true => Some(variables.token(&agent.name)),
        // With no token at all, it could still be used in turns.
        false => agent.disabled.then(String::new),
    };
    let keys = AgentConfig {
        token,
        client: agent.config.client.as_deref().map(literal),
        tools: agent.config.tools.iter().map(|pattern| literal(pattern.as_str()).as_str().into()).collect(),
        permissions: permissions::with_grants(agent, snapshot),
        ..agent.config.clone()
    };
    without_defaults::<AgentConfig>(json!(keys))
}

pub struct Exporter {
    pub(crate) snapshot: Arc<Current>,
    pub(crate) sign_ins: Arc<SignIns>,
    pub(crate) plugins: Arc<Plugins>,
    pub(crate) edits: Arc<Edits>,
    pub(crate) config_file: Arc<ConfigFollower>,
    pub(crate) plugin_manager: Arc<PluginManager>,
}

impl Exporter {
    pub async fn export(&self) -> Result<Export> {
        // No rename is then half in the servers and half in the rules.
        let _editing = self.edits.begin_edit().await?;
        let (snapshot, file) = (self.snapshot.load_full(), self.config_file.version.lock().clone());
        let (media, servers): (Vec<_>, Vec<_>) =
            snapshot.entries.iter().map(|entry| &entry.declared).partition(|declared| declared.is_owned());
        let configs: Vec<_> = servers.iter().map(|server| &server.config).collect();
        let mut variables = Variables::avoiding(json!([configs, file.plugins, file.sections]).to_string());

        let mut config = json!({"mcp_servers": {}, "agents": {}});
        for server in &servers {
            let mut keys = variables.server(&server.name, &server.config);
            // The key that needed an unset variable is back at its default, which may allow more.
            keys.enabled &= keys.variable_fault.is_none();
            config["mcp_servers"][&*server.name] = without_defaults::<ServerConfig>(json!(keys));
        }
        for agent in snapshot.agents.values() {
            config["agents"][&*agent.name] = agent_keys(agent, &snapshot, &mut variables);
        }
        let Value::Object(mut config) = config else { unreachable!("it began as an object") };
        let plugins = self.plugins(&file, &mut variables).await;
        config.extend((!plugins.is_empty()).then(|| ("plugins".into(), plugins.into())));
        config.extend(file.sections.iter().map(|(name, section)| (name.clone(), variables.section(name, section))));

        let is_added = |origin| matches!(origin, Some(Origin::File | Origin::Database));
        let components = snapshot.plugins.slots().iter().filter(|slot| is_added(slot.origin));
        let files = configs.iter().filter_map(|server| server.component.clone());
        let rows = self.sign_ins.rows();
        let sign_ins = rows.iter().map(|sign_in| sign_in.server.clone());
        let sign_ins: IndexSet<_> =
            sign_ins.filter(|name| servers.iter().any(|server| *server.name == **name)).collect();
        Ok(Export {
            config,
            variables: variables.into_list(),
            components: components.map(|slot| slot.name.to_string()).collect(),
            component_files: files.filter(|file| mews_config::validate_name(file).is_err()).collect(),
            sign_ins: sign_ins.into_iter().collect(),
            exceptions: snapshot.agents.values().flat_map(|agent| permissions::exceptions(agent, &snapshot)).collect(),
            media_providers: media.iter().map(|server| server.name.to_string()).collect(),
        })
    }

    async fn plugins(&self, file: &Version, variables: &mut Variables) -> JsonObject {
        let (loaded, mut plugins) = (self.plugins.loaded(), JsonObject::new());
        // Once it is named, a Mews that lacks one of these refuses calls, and does not run them unguarded.
        let guards = loaded.set.slots().iter().filter(|slot| {
            matches!(slot.world, Some(World::Policy | World::Mask)) && slot.origin != Some(Origin::Embedded)
        });
        let names: IndexSet<&str> =
            loaded.options.keys().map(String::as_str).chain(guards.map(|slot| &*slot.name)).collect();
        for name in names {
            let options = loaded.options.get(name).cloned().unwrap_or_default();
            let manifest = match loaded.set.slot(name) {
                Some(slot) => self.plugin_manager.manifest_of(slot).await,
                None => self.plugins.running.of(name).last().map(|server| server.component().manifest().clone()),
            };
            let in_effect = serde_json::from_str(&options.settings).unwrap_or(json!({}));
            let shown = settings::shown(&in_effect, manifest.as_ref()).0;
            let written = json!(file.plugins.get(name).map(|plugin| &plugin.settings));
            let settings = variables.setting(&["plugins", name, "settings"].join("."), &in_effect, &shown, &written);
            let mut keys = without_defaults::<PluginConfig>(json!({"settings": settings, "isolate": options.isolate}));
            keys["mode"] = json!(options.mode);
            plugins.insert(name.to_owned(), keys);
        }
        plugins
    }
}
