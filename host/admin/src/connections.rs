//! The health of each server.
//!
//! A status is what this replica sees now, since each has its own connections. The times and the last error are
//! those of any replica, and are kept in the database.

use std::sync::Arc;

use jiff::Timestamp;
use mews_contract::Result;
use mews_gateway::{ProbeFailure, Probes};
use mews_routing::{Current, Entry};
use mews_runtime::timestamp;
use mews_store::{Connection, Store};
use serde::Serialize;
use utoipa::ToSchema;

use crate::servers::Servers;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConnectionInfo {
    /// The same as its server's.
    pub id: String,
    /// `mcp`.
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub name: String,
    pub server_id: String,
    /// The command line, URL or component.
    pub target: String,
    /// `healthy`, `failing`, `awaiting_sign_in`, `connecting`, `idle` or `disabled`.
    pub status: &'static str,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub last_check_at: Option<Timestamp>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub last_success_at: Option<Timestamp>,
    /// It stays when the server is healthy again.
    pub last_error: Option<String>,
    pub last_error_code: Option<String>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub last_error_at: Option<Timestamp>,
}

pub struct Connections {
    pub(crate) store: Store,
    pub(crate) snapshot: Arc<Current>,
    pub(crate) probes: Arc<Probes>,
    pub(crate) servers: Arc<Servers>,
}

impl Connections {
    pub async fn connections(&self, language: &str) -> Result<Vec<ConnectionInfo>> {
        let (rows, snapshot) = (self.store.connections().await?, self.snapshot.load_full());
        Ok(snapshot.listed_entries().map(|entry| self.connection_info(entry, &rows, language)).collect())
    }

    pub async fn connection(&self, id: &str, language: &str) -> Result<ConnectionInfo> {
        let rows = self.store.connections().await?;
        Ok(self.connection_info(self.snapshot.load().entry(id)?, &rows, language))
    }

    /// Probes the server now, and starts it if it is lazy.
    pub async fn test_connection(&self, id: &str, language: &str) -> Result<ConnectionInfo> {
        self.servers.test_server(id, language).await?;
        self.connection(id, language).await
    }

    fn connection_info(&self, entry: &Entry, rows: &[Connection], language: &str) -> ConnectionInfo {
        let declared = &entry.declared;
        let row = rows.iter().find(|row| *row.server == *declared.name);
        let failure = row.and_then(|row| serde_json::from_str::<ProbeFailure>(row.failure.as_ref()?).ok());
        let (status, error) = self.probes.health(entry);
        ConnectionInfo {
            id: declared.id().to_owned(),
            kind: "mcp",
            name: declared.name.to_string(),
            server_id: declared.id().to_owned(),
            target: declared.config.shown_target(),
            status,
            last_check_at: row.map(|row| timestamp(row.checked_at)),
            last_success_at: row.and_then(|row| row.succeeded_at).map(timestamp),
            last_error: (error.as_ref().map(|error| error.message(language)))
                .or_else(|| failure.as_ref()?.messages.get(language).cloned()),
            last_error_at: failure.as_ref().map(|failure| failure.at),
            last_error_code: error.map(|error| error.code().to_owned()).or(failure.map(|failure| failure.code)),
        }
    }
}
