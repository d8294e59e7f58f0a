//! A backup: a copy of the SQLite database, with one more table for the files that belong to it. One with the
//! secrets is encrypted.

pub(crate) mod encryption;

use std::{
    fs::{self, File},
    io,
    path::Path,
};

use sqlx::{
    ConnectOptions, Connection, SqliteConnection,
    sqlite::{SqliteConnectOptions, SqliteSynchronous},
};

use crate::{
    Digest, Error, KeySource, Result, Secret,
    db::{CONNECTION_WAIT, SQLITE_FILE},
    key::{KEY_FILE, Key},
};

pub(crate) const PLUGIN_FOLDERS: [&str; 2] = ["policies", "catalog"];
pub(crate) const CONFIG_FILE: &str = "mews.yaml";

/// Its folder, name and content.
pub(crate) type BackupFile = (String, String, Vec<u8>);

/// What a backup needs to be opened anywhere.
pub struct BackupSecrets {
    pub key: KeySource,
    pub config: Option<Vec<u8>>,
    pub passphrase: Secret,
}

/// Writes the new, owner-only file `target`, whole or not at all. It takes no lock, so a Mews may be running.
pub async fn back_up(folder: &Path, secrets: Option<BackupSecrets>, target: &Path) -> Result<()> {
    let folder = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
    let source = folder.join(SQLITE_FILE);
    if !source.try_exists().map_err(Error::file(&source))? {
        return Err(Error::NoDatabase(folder));
    }
    let target = &std::path::absolute(target).map_err(Error::file(target))?;
    let beside = target.parent().filter(|_| target.symlink_metadata().is_err());
    let beside = beside.ok_or_else(|| Error::file(target)(io::ErrorKind::AlreadyExists.into()))?;
    // In a folder of its own, which takes SQLite's journal away with it. The default policies refuse its name, and
    // the secrets are never in it.
    let scratch = private_scratch(beside, ".mews-backup").map_err(Error::file(beside))?;
    let mut copy = scratch.path().join(SQLITE_FILE);
    crate::folder::touch_private(&copy)?;

    let mut database = options(&source).read_only(true).connect().await?;
    let (files, mut to_encrypt) = (plugin_files(&folder)?, None);
    if let Some(BackupSecrets { key, config, passphrase }) = secrets {
        let key = Key::load(key, &folder).await?.verified(installation(&mut database).await?.1)?;
        let mut files = vec![(String::new(), KEY_FILE.into(), key.key_hex().into())];
        files.extend(config.map(|config| (String::new(), CONFIG_FILE.into(), config)));
        to_encrypt = Some((passphrase, files));
    }
    // It reads in one transaction, which holds up no writer.
    sqlx::query("VACUUM INTO CAST($1 AS TEXT)")
        .bind(copy.as_os_str().as_encoded_bytes())
        .execute(&mut database)
        .await?;
    database.close().await?;

    let mut backup = options(&copy).connect().await?;
    let create = "CREATE TABLE backup_files (folder TEXT NOT NULL, name TEXT NOT NULL, content BLOB NOT NULL)";
    sqlx::query(create).execute(&mut backup).await?;
    for (folder, name, content) in files {
        let insert = sqlx::query("INSERT INTO backup_files VALUES ($1, $2, $3)");
        insert.bind(folder).bind(name).bind(content).execute(&mut backup).await?;
    }
    backup.close().await?;
    if let Some((passphrase, secrets)) = to_encrypt {
        let plain = File::open(&copy).map_err(Error::file(&copy))?;
        copy.set_extension("encrypted");
        let encrypted = crate::folder::touch_private(&copy)?;
        encryption::encrypt(&passphrase, &secrets, plain, encrypted).map_err(Error::file(target))?;
    }
    sync(&copy).and_then(|()| fs::rename(&copy, target)).and_then(|()| sync(beside)).map_err(Error::file(target))
}

fn plugin_files(data: &Path) -> Result<Vec<BackupFile>> {
    let mut files = Vec::new();
    for (folder, path) in PLUGIN_FOLDERS.map(|folder| (folder, data.join(folder))) {
        let entries = match fs::read_dir(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            entries => entries.map_err(Error::file(&path))?,
        };
        for entry in entries {
            let entry = entry.map_err(Error::file(&path))?;
            let (name, path) = (entry.file_name().to_string_lossy().into_owned(), entry.path());
            if is_component_name(&name) {
                files.push((folder.into(), name, fs::read(&path).map_err(Error::file(path))?));
            }
        }
    }
    Ok(files)
}

pub(crate) fn is_component_name(name: &str) -> bool {
    !name.starts_with('.') && !name.contains('/') && name.to_lowercase().ends_with(".wasm")
}

/// The file is synced once it is whole, and what is deleted from it, such as the key, leaves no trace.
pub(crate) fn options(file: &Path) -> SqliteConnectOptions {
    let options = SqliteConnectOptions::new().filename(file).busy_timeout(CONNECTION_WAIT).disable_statement_logging();
    options.synchronous(SqliteSynchronous::Off).pragma("secure_delete", "on")
}

/// The schema's version and the key's fingerprint.
pub(crate) async fn installation(database: &mut SqliteConnection) -> Result<(i64, Digest)> {
    let select = sqlx::query_as::<_, (i64, Vec<u8>)>("SELECT version, key_fingerprint FROM installation");
    let (version, fingerprint) = select.fetch_one(database).await?;
    Ok((version, fingerprint.try_into().map_err(|_| Error::Damaged("key fingerprint"))?))
}

pub(crate) fn private_scratch(within: &Path, suffix: &str) -> io::Result<tempfile::TempDir> {
    let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    tempfile::Builder::new().suffix(suffix).permissions(private).tempdir_in(within)
}

/// A file or a folder.
pub(crate) fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}
