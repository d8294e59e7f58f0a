//! The server that a newcomer finds, whose first call then needs nothing installed.

use std::sync::Arc;

use mews_store::{ServerRecord, new_id};
use serde_json::json;

use crate::{Gateway, Result};

const NAME: &str = "time";

impl Gateway {
    /// Adds the `time` server at the very first start, unless there is a config file. Says whether it did.
    pub async fn add_starter_server(self: &Arc<Self>, has_config_file: bool) -> Result<bool> {
        let is_first_start = self.store.claim_setting("starter-server", "considered").await?;
        if !is_first_start || has_config_file || !self.snapshot.load().entries.is_empty() {
            return Ok(false);
        }
        let now = self.clock.now();
        let record = ServerRecord {
            id: new_id("srv"),
            name: NAME.into(),
            config: json!({"component": NAME, "permission": "always"}).to_string().into(),
            owned_by: None,
            catalog_id: None,
            created_at: now,
            updated_at: now,
        };
        self.store.insert_server(&record).await?;
        self.reconcile().await?;
        Ok(true)
    }
}
