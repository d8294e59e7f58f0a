//! `disconnect` while Mews is stopped.

use std::path::PathBuf;

use mews_admin::client_records::Record;
use mews_admin::etag::IfMatch;
use mews_callers::Operator;
use mews_clients::{Client, Places};
use mews_contract::{Error, ErrorKind, Result};
use mews_store::Store;

use crate::connect::{Connector, given_to};

/// `disconnected:CLIENT:AGENT`, until the next start removes that agent.
const DISCONNECTED: &str = "disconnected:";

pub async fn is_connected(store: &Store, client: Client, places: &Places) -> Result<bool> {
    Ok(Record::load(store, client, places).await?.is_some())
}

/// Restores the client's files and revokes its token. Gives the file that held Mews.
pub async fn disconnect(store: &Store, client: Client, places: &Places, now: i64) -> Result<PathBuf> {
    let Some(record) = Record::load(store, client, places).await? else {
        return Err(Error::new(ErrorKind::Conflict, "client_not_connected").with("name", client.name()));
    };
    record.restore_files().await?;
    store.set_agent_token(&record.agent, None, now).await?;
    store.set_setting(&format!("{DISCONNECTED}{}:{}", client.id(), record.agent), "").await?;
    store.delete_setting(&given_to(&record.agent)).await?;
    Record::delete(store, client, places).await?;
    Ok(record.files().take(1).collect())
}

impl Connector {
    /// Removing an agent also changes the rules that name it, which takes a running Mews.
    pub async fn finish_disconnects(&self) -> Result<()> {
        let operator = Operator { name: "admin".into() };
        for (setting, _) in self.store.settings_under(DISCONNECTED).await? {
            let (client, name) = setting[DISCONNECTED.len()..].split_once(':').unwrap_or_default();
            // Another replica may have given it a new token meanwhile.
            if self.snapshot.load_full().agent(name).is_ok_and(|agent| agent.disabled && !agent.in_config_file) {
                self.agents.delete_agent(&operator, name, &IfMatch::ANY).await?;
            }
            if self.store.delete_setting(&setting).await? {
                self.edits.record_change(&operator, "client.disconnect", client, None).await?;
            }
        }
        Ok(())
    }
}
