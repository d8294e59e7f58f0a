//! Bringing MCP clients over: importing their servers, and writing Mews into their files.

mod client_files;
mod connect;
mod differences;
mod exposure;
mod grouping;
mod import;
pub mod offline;
mod plan;
mod provenance;
mod record;
mod sources;
mod upgrade;

use std::path::PathBuf;

use mews_clients::{Found, Origin, Server, Values, usable_name, with_entry};
use mews_config::{ServerConfig, Transport};
use serde::Serialize;
use utoipa::ToSchema;

pub use connect::{Choices, ClientInfo, Connected, SwitchOff};
pub use differences::Difference;
pub use exposure::FileWithKeys;
pub(crate) use exposure::token_files;
pub use import::{ClientFile, ImportInput, ImportLevel, ImportStatus, ImportedServer, ServerImport};
pub use mews_clients::{Client, Gate, Places, Way, lasting_path};
pub(super) use record::{keep_client_rules, records_without};
pub use upgrade::Outdated;

use self::provenance::Provenance;
use crate::server::{Declared, Entry};
use crate::snapshot::Snapshot;
use crate::{Error, ErrorKind, Gateway, Result, blocking};

/// Stands where an agent's token goes in a snippet.
pub const TOKEN_PLACEHOLDER: &str = "YOUR_AGENT_TOKEN";

/// What to paste into one client's file.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Snippet {
    pub client: Client,
    pub name: &'static str,
    /// The usual place of its file, such as `~/.cursor/mcp.json`.
    pub file: String,
    pub way: Way,
    /// The way that `connect` takes. Each client has one such snippet.
    pub preferred: bool,
    /// `json` or `toml`.
    pub language: &'static str,
    pub text: String,
}

/// One server of a pasted text.
#[derive(Serialize, ToSchema)]
pub struct PastedServer {
    /// Empty if the text gives none.
    pub name: String,
    pub transport: Transport,
    /// With the values that were pasted.
    #[serde(flatten)]
    pub config: ServerConfig,
}

pub fn snippets(gate: &Gate) -> Vec<Snippet> {
    let places = Places { home: Some("~".into()), ..Places::default() };
    let snippet = |client: Client, way| Snippet {
        client,
        name: client.name(),
        file: client.user_files(&places)[0].display().to_string(),
        way,
        preferred: way == client.ways()[0],
        language: if client == Client::Codex { "toml" } else { "json" },
        text: with_entry(client, "", &client.entry(way, gate)).expect("an empty file can be edited"),
    };
    Client::ALL.into_iter().flat_map(|client| client.ways().iter().map(move |way| snippet(client, *way))).collect()
}

/// Reads the servers of a README's snippet. It reads no file and no variable.
pub async fn parse_snippet(text: String) -> Result<Vec<PastedServer>> {
    let pasted = |found: &Found| -> mews_clients::Result<_> {
        let config = found.server(&Values::new())?.config;
        let name = if found.name.is_empty() { String::new() } else { usable_name(&found.name) };
        Ok(PastedServer { name, transport: config.transport(), config })
    };
    let servers: mews_clients::Result<Vec<_>> =
        blocking(move || Origin::default().entries(&text)?.iter().map(pasted).collect()).await;
    let servers = servers.map_err(|cause| unreadable_text(&cause))?;
    if servers.is_empty() { Err(Error::new(ErrorKind::Invalid, "no_servers_in_text")) } else { Ok(servers) }
}

pub fn client_named(id: &str) -> Result<Client> {
    Client::named(id)
        .ok_or_else(|| Error::not_found("client_not_found", id).with("known", Client::ALL.map(Client::id).join(", ")))
}

fn unreadable_text(cause: &mews_clients::Error) -> Error {
    Error::new(ErrorKind::Invalid, "text_unreadable").with("cause", cause)
}

fn unusable_file(file: impl Into<PathBuf>, cause: &mews_clients::Error) -> Error {
    Error::new(ErrorKind::Conflict, "client_file_unusable").with("path", file.into().display()).with("cause", cause)
}

fn declared_servers(snapshot: &Snapshot) -> Vec<&Declared> {
    snapshot.entries.iter().map(|entry| &entry.declared).collect()
}

impl Gateway {
    /// Where the clients' files are, unless Mews is hosted: this machine is then nobody's desk.
    fn client_places(&self, places: Places) -> Result<Places> {
        if !self.config().security.allows(Transport::Stdio) {
            return Err(Error::new(ErrorKind::Forbidden, "client_files_forbidden"));
        }
        places.or_own().ok_or_else(|| Error::invalid("home: Mews has no home folder; name one by its whole path"))
    }

    /// The server of Mews that stands for a client's entry. That client sees it, in the entry's project.
    async fn counterpart<'a>(&self, snapshot: &'a Snapshot, written: &Server) -> Result<Option<&'a Entry>> {
        let provenance = Provenance::of_entry(&self.store, written).await?;
        let server = provenance.counterpart(&declared_servers(snapshot), written);
        Ok(server.and_then(|server| snapshot.entry(server.id()).ok()).map(|entry| &**entry))
    }
}
