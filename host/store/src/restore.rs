//! Puts a backup in place. Nothing is deleted, and whoever next holds the folder's lock completes a restore that
//! was cut short.
//!
//! 1. The backup is unpacked and checked in a scratch folder, whose renaming to `restore` is the decision.
//! 2. What is replaced moves to `restore/old`, and then `restore/new` is renamed to `restore/placing`.
//! 3. That moves into the data folder, and `restore/old` becomes `before-restore-TIME`.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Read, Write},
    path::{Path, PathBuf},
};

use sqlx::{AssertSqlSafe, ConnectOptions, Connection};
use tempfile::TempDir;

use crate::{
    DataFolder, Error, KeySource, Result, Secret,
    approvals::OPEN,
    backup::{self, BackupFile, CONFIG_FILE, PLUGIN_FOLDERS, encryption, sync},
    db::SQLITE_FILE,
    folder::{create_private, read_line, touch_private},
    key::{KEY_FILE, Key},
    migrate,
};

const DECIDED: &str = "restore";
const NEW: &str = "new";
const PLACING: &str = "placing";
const OLD: &str = "old";
/// Holds the name under which the replaced data is kept.
const KEEP_AS: &str = "keep-as";
const REPLACED: [&str; 6] = ["mews.db-wal", "mews.db-shm", SQLITE_FILE, KEY_FILE, PLUGIN_FOLDERS[0], PLUGIN_FOLDERS[1]];

/// A backup that is unpacked and checked. Dropping it leaves the data folder as it was.
pub struct Restore {
    data: PathBuf,
    scratch: TempDir,
    /// The config file, if the backup has it.
    pub config: Option<Vec<u8>>,
    /// Where the data that is replaced will be.
    pub kept: PathBuf,
}

impl Restore {
    /// `data` is the real path of a data folder, in which a Mews may be running. `key` is where that one's key is.
    /// `passphrase` is asked only for an encrypted backup.
    pub async fn prepare(
        data: &Path,
        file: &Path,
        key: &KeySource,
        passphrase: impl FnOnce() -> io::Result<Secret>,
        now: i64,
    ) -> Result<Self> {
        let scratch = backup::private_scratch(data, ".restoring").map_err(Error::file(data))?;
        let (new, kept) = (scratch.path().join(NEW), format!("before-restore-{now}"));
        let database = new.join(SQLITE_FILE);
        let mut folders = [scratch.path().join(OLD)].into_iter().chain(PLUGIN_FOLDERS.map(|folder| new.join(folder)));
        folders.try_for_each(fs::create_dir_all).map_err(Error::file(data))?;
        let mut source = File::open(file).map_err(Error::file(file))?;
        if source.metadata().is_ok_and(|metadata| metadata.is_dir()) {
            return Err(Error::NotABackup(file.into()));
        }
        let (mut start, mut copy, mut secrets) = (Vec::new(), touch_private(&database)?, Vec::new());
        (&mut source).take(encryption::HEADER.len() as u64).read_to_end(&mut start).map_err(Error::file(file))?;
        if start == encryption::HEADER {
            let decrypted = encryption::decrypt(&passphrase().map_err(Error::file(file))?, source, copy);
            secrets = decrypted.map_err(|error| match error.kind() {
                ErrorKind::InvalidData | ErrorKind::UnexpectedEof => Error::NotABackup(file.into()),
                ErrorKind::StorageFull => Error::file(data)(error),
                _ => Error::file(file)(error),
            })?;
        } else {
            io::copy(&mut start.as_slice().chain(source), &mut copy).map_err(Error::file(data))?;
            drop(copy);
        }
        let mut restore = Self { data: data.into(), scratch, config: None, kept: data.join(&kept) };
        restore.unpack(&new, secrets, key, now).await.map_err(|error| match error {
            Error::Database(_) | Error::Damaged(_) => Error::NotABackup(file.into()),
            error => error,
        })?;
        let mut written = PLUGIN_FOLDERS.map(|folder| new.join(folder)).into_iter().chain([database, new]);
        written.try_for_each(|path| sync(&path)).map_err(Error::file(data))?;
        create_private(&restore.scratch.path().join(KEEP_AS), &kept)?;
        check_key(restore.scratch.path(), key)?;
        Ok(restore)
    }

    async fn unpack(&mut self, new: &Path, secrets: Vec<BackupFile>, source: &KeySource, now: i64) -> Result<()> {
        let mut database = backup::options(&new.join(SQLITE_FILE)).connect().await?;
        if sqlx::query_scalar::<_, String>("PRAGMA integrity_check(1)").fetch_one(&mut database).await? != "ok" {
            return Err(Error::Damaged("page"));
        }
        let (version, fingerprint) = backup::installation(&mut database).await?;
        migrate::refuse_newer(version)?;
        let (files, mut source) = (sqlx::query_as("SELECT folder, name, content FROM backup_files"), source.clone());
        let files: Vec<BackupFile> = files.fetch_all(&mut database).await?;
        for (folder, name, content) in files.into_iter().chain(secrets) {
            match (&*folder, &*name) {
                ("", KEY_FILE) => source = KeySource::Value(String::from_utf8_lossy(&content).into()),
                ("", CONFIG_FILE) => self.config = Some(content),
                _ if PLUGIN_FOLDERS.contains(&&*folder) && backup::is_component_name(&name) => {
                    let path = new.join(folder).join(name);
                    let mut file = touch_private(&path)?;
                    file.write_all(&content).and_then(|()| file.sync_all()).map_err(Error::file(path))?;
                }
                _ => return Err(Error::Damaged("file name")),
            }
        }
        let key = Key::load(source, &self.data).await?.verified(fingerprint)?;
        create_private(&new.join(KEY_FILE), &key.key_hex())?;
        // An approval may have been used since, a grant withdrawn, and a turn or a login ended.
        let revoke = format!(
            "DROP TABLE backup_files;
            UPDATE approvals SET status = 'lapsed' WHERE {OPEN};
            DELETE FROM wide_grants;
            UPDATE turns SET ended_at = {now} WHERE ended_at IS NULL;
            DELETE FROM tickets;
            INSERT INTO changes (at, actor, action, subject) VALUES ({now}, 'admin', 'backup.restore', 'database')"
        );
        sqlx::raw_sql(AssertSqlSafe(revoke)).execute(&mut database).await?;
        Ok(database.close().await?)
    }

    /// From here on the restore takes place, at the latest when Mews next starts.
    pub fn decide(&self) -> Result<()> {
        let decided = self.data.join(DECIDED);
        fs::rename(self.scratch.path(), &decided).and_then(|()| sync(&self.data)).map_err(Error::file(decided))
    }

    /// Takes the decision back, for a running Mews that has refused it.
    pub fn withdraw(&self) -> Result<()> {
        fs::rename(self.data.join(DECIDED), self.scratch.path()).map_err(Error::file(&self.data))
    }

    /// Whether a restore is decided and not complete. Fails if Mews could not start with it and this key.
    pub fn is_due(data: &Path, key: &KeySource) -> Result<bool> {
        let decided = data.join(DECIDED);
        Ok(decided.join(KEEP_AS).exists() && check_key(&decided, key).map(|()| true)?)
    }

    /// Carries out what is due, if anything is. The database must be closed.
    pub async fn complete(folder: &DataFolder, source: &KeySource) -> Result<()> {
        let (data, decided) = (folder.path(), folder.path().join(DECIDED));
        if !Self::is_due(data, source)? {
            return Ok(());
        }
        let [new, placing, old] = [NEW, PLACING, OLD].map(|name| decided.join(name));
        if new.exists() {
            if let KeySource::Keyring = source
                && let Some(key) = Key::load(KeySource::Keyring, data).await?.saved()
                && !old.join(KEY_FILE).exists()
            {
                create_private(&old.join(KEY_FILE), &key.key_hex())?;
            }
            move_all(data, &old)?;
            fs::rename(&new, &placing).and_then(|()| sync(&decided)).map_err(Error::file(&new))?;
        }
        // The key stays a file only for those who keep it in one.
        let key_file = placing.join(KEY_FILE);
        if let Some(key) = read_line(&key_file)?.filter(|_| !matches!(source, KeySource::File)) {
            if let KeySource::Keyring = source {
                Key::put_in_keyring(data, key).await?;
            }
            fs::remove_file(&key_file).map_err(Error::file(key_file))?;
        }
        move_all(&placing, data)?;
        let kept = data.join(read_line(&decided.join(KEEP_AS))?.unwrap_or_default());
        // It fails unless there was nothing to replace.
        if fs::remove_dir(&old).is_err() && old.exists() {
            fs::rename(&old, &kept).map_err(Error::file(&kept))?;
            tracing::info!("restored a backup; the data that it replaced is in {}", kept.display());
        }
        fs::remove_dir_all(&decided).and_then(|()| sync(data)).map_err(Error::file(decided))
    }
}

/// A key in `MEWS_SECRET_KEY` is the one thing that a restore cannot replace.
fn check_key(restore: &Path, source: &KeySource) -> Result<()> {
    match (source, read_line(&restore.join(NEW).join(KEY_FILE))?) {
        (KeySource::Value(given), Some(key)) if !given.0.trim().eq_ignore_ascii_case(&key) => Err(Error::BackupKey),
        _ => Ok(()),
    }
}

fn move_all(from: &Path, to: &Path) -> Result<()> {
    for name in REPLACED.iter().filter(|name| from.join(name).symlink_metadata().is_ok()) {
        fs::rename(from.join(name), to.join(name)).map_err(Error::file(from.join(name)))?;
    }
    sync(to).and_then(|()| sync(from)).map_err(Error::file(to))
}
