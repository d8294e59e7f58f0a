//! The server that a newcomer finds, whose first call then needs nothing installed.

use mews_config::{Config, PluginMode, Transport};
use mews_contract::Result;
use serde_json::json;

use crate::servers::Servers;

const NAME: &str = "time";

/// A file that declares agents is a whole set-up, such as an export, and nothing is added to what they may call.
fn leaves_room(config: &Config) -> bool {
    config.agents.is_empty()
        && !config.mcp_servers.contains_key(NAME)
        && config.security.allows(Transport::Wasm)
        && config.plugins.get(NAME).is_none_or(|plugin| plugin.mode != PluginMode::Off)
}

impl Servers {
    /// Adds the `time` server at the very first start, if the config file leaves room for it. Says whether it did.
    pub async fn add_starter_server(&self) -> Result<bool> {
        let is_first_start = self.store.claim_setting("starter-server", "considered").await?;
        let snapshot = self.snapshot.load_full();
        let has_stored_servers = snapshot.entries.iter().any(|entry| entry.declared.record.is_some());
        if !is_first_start || has_stored_servers || !leaves_room(&snapshot.config) {
            return Ok(false);
        }
        let record = self.new_record(NAME.into(), &json!({"component": NAME, "permission": "always"}));
        self.store.insert_server(&record).await?;
        self.reconciler.reconcile().await?;
        Ok(true)
    }
}
