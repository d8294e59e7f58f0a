//! Tells a new data folder from one that has lost a file.

use std::path::Path;

use crate::{
    Error, KeySource, Result, Store,
    db::{Db, SQLITE_FILE, sql},
    folder::ADDRESS_FILE,
    key::{KEY_FILE, Key},
    reserve,
};

fn is_lost(database: &Path) -> bool {
    !database.metadata().is_ok_and(|facts| facts.len() > 0)
}

fn lost(folder: &Path) -> Error {
    Error::LostDatabase(folder.join(SQLITE_FILE))
}

/// Comes before SQLite opens the file, since it deletes the write-ahead log of an empty one.
pub(crate) fn refuse_lost_file(folder: &Path) -> Result<()> {
    // Neither is written until the database has its first page.
    let was_used = [KEY_FILE, ADDRESS_FILE].iter().any(|name| folder.join(name).exists());
    if was_used && is_lost(&folder.join(SQLITE_FILE)) { Err(lost(folder)) } else { Ok(()) }
}

/// Until its first checkpoint, all of a database is in the write-ahead log, which can be lost by itself.
pub(crate) async fn refuse_lost_tables(db: &Db, folder: &Path) -> Result<()> {
    let has_served = db.is_sqlite() && folder.join(ADDRESS_FILE).exists();
    match has_served && db.first::<i64>(sql!("SELECT 1 FROM sqlite_schema")).await?.is_none() {
        true => Err(lost(folder)),
        false => Ok(()),
    }
}

impl Store {
    /// What has gone wrong with the data folder since this was opened with `key`.
    pub async fn folder_fault(&self, key: &KeySource) -> Option<Error> {
        let folder = self.db.folder.path();
        if self.db.is_sqlite() && is_lost(&folder.join(SQLITE_FILE)) {
            return Some(lost(folder));
        }
        if let KeySource::File = key {
            let saved = Key::load(KeySource::File, folder).await;
            if let Err(error) = saved.and_then(|saved| saved.verified(Key::fingerprint_of(self.sealer()))) {
                return Some(error);
            }
        }
        (self.db.is_sqlite() && reserve::is_disk_full(folder)).then_some(Error::DiskFull)
    }
}
