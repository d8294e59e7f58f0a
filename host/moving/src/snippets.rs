//! What people paste: Mews into a client's file, and a README's server into Mews.

use mews_clients::{Client, Found, Gate, Origin, Places, Values, usable_name, with_entry};
use mews_config::{ServerConfig, Transport};
use mews_contract::{Error, ErrorKind, Result, Snippet};
use mews_runtime::blocking;
use serde::Serialize;
use utoipa::ToSchema;

use crate::common::unreadable_text;

/// Stands where an agent's token goes in a snippet.
pub const TOKEN_PLACEHOLDER: &str = "YOUR_AGENT_TOKEN";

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
        name: client.name().into(),
        file: client.user_files(&places)[0].display().to_string(),
        way,
        preferred: way == client.ways()[0],
        language: if client == Client::Codex { "toml".into() } else { "json".into() },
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
