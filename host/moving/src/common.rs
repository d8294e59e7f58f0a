//! What importing and connecting both need.

use mews_clients::{Client, Places, Server};
use mews_config::{Config, Transport};
use mews_contract::{Error, ErrorKind, Result};
use mews_routing::{Declared, Entry, Snapshot};
use mews_store::Store;

use crate::provenance::Provenance;

pub fn client_named(id: &str) -> Result<Client> {
    Client::named(id)
        .ok_or_else(|| Error::not_found("client_not_found", id).with("known", Client::ALL.map(Client::id).join(", ")))
}

pub fn unreadable_text(cause: &mews_clients::Error) -> Error {
    Error::new(ErrorKind::Invalid, "text_unreadable").with("cause", cause)
}

pub fn declared_servers(snapshot: &Snapshot) -> Vec<&Declared> {
    snapshot.entries.iter().map(|entry| &entry.declared).collect()
}

/// Where the clients' files are, unless Mews is hosted: this machine is then nobody's desk.
pub fn client_places(config: &Config, places: Places) -> Result<Places> {
    if !config.security.allows(Transport::Stdio) {
        return Err(Error::new(ErrorKind::Forbidden, "client_files_forbidden"));
    }
    places.or_own().ok_or_else(|| Error::invalid("home: Mews has no home folder; name one by its whole path"))
}

/// The server of Mews that stands for a client's entry. That client sees it, in the entry's project.
pub async fn counterpart<'a>(store: &Store, snapshot: &'a Snapshot, written: &Server) -> Result<Option<&'a Entry>> {
    let provenance = Provenance::of_entry(store, written).await?;
    let server = provenance.counterpart(&declared_servers(snapshot), written);
    Ok(server.and_then(|server| snapshot.entry(server.id()).ok()).map(|entry| &**entry))
}
