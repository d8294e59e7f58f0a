//! The files of clients that hold a token of Mews, or a key that Mews has taken over.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use mews_admin::client_records::backup_places;
use mews_clients::{Client, Places, file};
use mews_config::{ServerConfig, Variables};
use mews_contract::{FileWithKeys, Result};
use mews_runtime::blocking;
use serde_json::json;

use crate::common::{client_places, declared_servers};
use crate::import::Importer;
use crate::provenance::Provenance;

/// The copies that a client, an editor or a person has left beside a file, such as `mcp.json.bak`.
fn copies_of(file: &Path) -> Vec<PathBuf> {
    let name = file.file_name().unwrap_or_default().as_encoded_bytes();
    let folders = backup_places(file).into_iter().chain(file.parent().map(Path::to_owned));
    let neighbours = folders.filter_map(|folder| folder.read_dir().ok()).flatten().flatten();
    neighbours.filter(|one| one.file_name().as_encoded_bytes().starts_with(name)).map(|one| one.path()).collect()
}

/// Its secrets, and its URL if that holds something that is never shown, such as a key in its path.
pub fn keys_of(config: &ServerConfig, variables: &Variables) -> Vec<String> {
    let secrets = config.resolve(variables).map(|resolved| resolved.secrets().to_vec()).unwrap_or_default();
    secrets.into_iter().chain(config.url.clone().filter(|_| config.shown_url() != config.url)).collect()
}

impl Importer {
    /// Looks in the clients' own files, in those that were imported or gave a value, and in copies of them.
    pub async fn files_with_keys(&self, places: Places) -> Result<Vec<FileWithKeys>> {
        let places = client_places(&self.snapshot.config(), places)?;
        let (snapshot, provenance) = (self.snapshot.load_full(), Provenance::load(&self.store).await?);
        let (mut files, mut keys) = (Vec::new(), Vec::new());
        for server in declared_servers(&snapshot) {
            files.extend(provenance.links_of(server).flat_map(|link| link.files.clone()));
            if provenance.is_linked(server) || provenance.is_unscoped(server) {
                keys.push((server.name.to_string(), keys_of(&server.config, &self.variables)));
            }
        }
        Ok(blocking(move || {
            files.extend(Client::ALL.into_iter().flat_map(|client| client.user_files(&places)));
            let files: BTreeSet<_> = files.iter().flat_map(|file| copies_of(file)).collect();
            let with_keys = |path: PathBuf| {
                let text = file::read(&path).ok()??;
                let is_there =
                    |key: &String| text.contains(key) || text.contains(json!(key).to_string().trim_matches('"'));
                let servers = keys.iter().filter(|(_, keys)| keys.iter().any(is_there)).map(|(name, _)| name.clone());
                Some(FileWithKeys { path: path.display().to_string(), servers: servers.collect() })
            };
            files.into_iter().filter_map(with_keys).filter(|file| !file.servers.is_empty()).collect()
        })
        .await)
    }
}
