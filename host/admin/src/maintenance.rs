//! Restarting with a backup that `mews restore` has laid ready.

use std::path::PathBuf;

use mews_contract::{Error, ErrorKind, Result};
use mews_store::{KeySource, Restore, Store};
use tokio::sync::Notify;

pub struct Maintenance {
    pub(crate) store: Store,
    pub(crate) data_folder: PathBuf,
    /// Where the sealing key came from; `None` on PostgreSQL.
    pub(crate) sqlite_key: Option<KeySource>,
    pub(crate) restart: Notify,
}

impl Maintenance {
    /// Asks the process to drain and start again, unless it then could not.
    pub fn restart_with_backup(&self) -> Result<()> {
        let refused = |cause| Error::new(ErrorKind::Conflict, "restore_refused").with("cause", cause);
        let key = self.sqlite_key.as_ref().ok_or_else(|| refused(mews_store::Error::BackupOfPostgres))?;
        if !Restore::is_due(&self.data_folder, key).map_err(refused)? {
            return Err(Error::new(ErrorKind::Conflict, "nothing_to_restore"));
        }
        self.restart.notify_one();
        Ok(())
    }

    /// A full disk, or a file that the data folder has lost since the start.
    pub async fn storage_error(&self) -> Option<String> {
        Some(self.store.folder_fault(self.sqlite_key.as_ref()?).await?.to_string())
    }

    pub fn database_engine(&self) -> &'static str {
        if self.sqlite_key.is_some() { "sqlite" } else { "postgresql" }
    }

    pub async fn restart_asked(&self) {
        self.restart.notified().await;
    }
}
