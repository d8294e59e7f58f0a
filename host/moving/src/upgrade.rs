//! Finding and mending what `import` and `connect` of version 0.1.0 left wrong.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use mews_admin::client_records::{ONE_AT_A_TIME, Record, unusable_file};
use mews_callers::Operator;
use mews_clients::{Client, Places, file};
use mews_contract::{Outdated, Result, ServerImport};
use mews_runtime::blocking;
use mews_store::new_id;
use serde_json::json;

use crate::common::{client_places, declared_servers};
use crate::import::{ImportInput, Importer, Preview};

const BACKUPS: &str = "client-backup:";

impl Importer {
    async fn own_entries(&self, places: &Places, own_url: &str, language: &str) -> Result<Preview> {
        self.plan_import(ImportInput { places: places.clone(), ..ImportInput::default() }, own_url, language).await
    }

    async fn clear_backups(&self, places: &Places) -> Result<Vec<PathBuf>> {
        let mut files = BTreeSet::new();
        for client in Client::ALL {
            let record = Record::load(&self.store, client, places).await?;
            files.extend(record.iter().flat_map(Record::files).map(Path::to_owned).chain(client.user_files(places)));
        }
        Ok(files.iter().map(|path| file::backup_of(path)).filter(|backup| backup.is_file()).collect())
    }

    pub async fn outdated(&self, places: Places, own_url: &str, language: &str) -> Result<Outdated> {
        let (places, snapshot) = (client_places(&self.snapshot.config(), places)?, self.snapshot.load_full());
        let Preview { candidates, provenance, .. } = self.own_entries(&places, own_url, language).await?;
        let has_entry = |server| candidates.iter().any(|one| one.plan.unscoped.as_ref() == Some(server));
        let (mut servers, mut servers_from_elsewhere) = (Vec::new(), Vec::new());
        for server in declared_servers(&snapshot).into_iter().filter(|server| provenance.is_unscoped(server)) {
            if has_entry(server) {
                servers.push(server.name.to_string());
            } else if server.config.projects.is_empty() && server.config.clients.is_empty() {
                servers_from_elsewhere.push(server.name.to_string());
            }
        }
        let (mut clients, mut copilot_is_empty) = (Vec::new(), false);
        for client in Client::ALL {
            let Some(record) = Record::load(&self.store, client, &places).await? else { continue };
            // A client whose agent was removed is shut out on purpose.
            if snapshot.agent(&record.agent).is_ok_and(|agent| agent.config.client.is_none() && !agent.in_config_file) {
                clients.push(client);
                copilot_is_empty |=
                    record.files().any(|path| path.ends_with(".copilot/mcp-config.json")) && client == Client::Vscode;
            }
        }
        let backups = self.clear_backups(&places).await?.iter().map(|path| path.display().to_string()).collect();
        Ok(Outdated { servers, servers_from_elsewhere, clients, copilot_is_empty, backups })
    }

    /// Encrypts the backups and scopes the servers. No entry is imported that was not before.
    pub async fn mend_outdated(
        &self,
        operator: &Operator,
        places: Places,
        own_url: &str,
        language: &str,
    ) -> Result<ServerImport> {
        let (places, _alone) = (client_places(&self.snapshot.config(), places)?, ONE_AT_A_TIME.lock().await);
        for backup in self.clear_backups(&places).await? {
            let (path, unusable) = (backup.clone(), |cause| unusable_file(&backup, &cause));
            let Some(text) = blocking(move || file::read_exactly(&path)).await.map_err(unusable)? else { continue };
            let kept = json!({"file": backup.to_string_lossy(), "text": text}).to_string();
            self.store.set_setting(&format!("{BACKUPS}{}", new_id("bak")), &kept).await?;
            std::fs::remove_file(&backup).map_err(|cause| unusable(cause.into()))?;
            self.edits.record_change(operator, "client.seal_backup", &backup.to_string_lossy(), None).await?;
        }
        let mut preview = self.own_entries(&places, own_url, language).await?;
        preview.candidates.retain(|one| one.plan.unscoped.is_some());
        self.carry_out(operator, preview, |_| true, language).await
    }
}
