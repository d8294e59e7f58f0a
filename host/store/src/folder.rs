//! The data folder: private to its owner, and used by one Mews at a time.

use std::{
    fs::{self, DirBuilder, File, OpenOptions, Permissions, TryLockError},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::{Error, Result, new_token};

const ADMIN_TOKEN: &str = "admin-token";
const ADMIN_TOKEN_PREFIX: &str = "mews_admin";
/// Where the running Mews listens. It stays behind, and so also tells that one has served from this folder.
pub const ADDRESS_FILE: &str = "address";
const STICKY: u32 = 0o1000;

/// The locked data folder. The lock ends with the last clone, or with the process.
#[derive(Clone, Debug)]
pub struct DataFolder {
    path: PathBuf,
    _lock: Arc<Lock>,
}

#[derive(Debug)]
struct Lock(File);

impl Drop for Lock {
    /// Closing is not enough while a child that is being started still has a copy of the descriptor.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

impl DataFolder {
    /// Creates the folder if needed, locks it, and closes it to other users.
    pub fn open(path: &Path) -> Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(Error::file(path))?;
        let path = path.canonicalize().map_err(Error::file(path))?;
        let mode = fs::metadata(&path).map_err(Error::file(&path))?.permissions().mode();
        // Closing a folder such as /tmp to other users would break their programs.
        if mode & STICKY != 0 {
            return Err(Error::SharedFolder(path));
        }
        let lock = touch_private(&path.join("lock"))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::FolderInUse(path.clone()),
            TryLockError::Error(cause) => Error::file(&path)(cause),
        })?;
        if mode & 0o077 != 0 {
            fs::set_permissions(&path, Permissions::from_mode(0o700)).map_err(Error::file(&path))?;
        }
        Ok(Self { path, _lock: Arc::new(Lock(lock)) })
    }

    /// The real, absolute path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The folder's admin token, generated on first use.
    pub fn admin_token(&self) -> Result<String> {
        if let Some(token) = Self::read_admin_token(&self.path)? {
            return Ok(token);
        }
        let token = new_token(ADMIN_TOKEN_PREFIX);
        create_private(&self.path.join(ADMIN_TOKEN), &token)?;
        Ok(token)
    }

    /// Reads the admin token without taking the lock, as the CLI does beside a running Mews.
    pub fn read_admin_token(folder: &Path) -> Result<Option<String>> {
        let path = folder.join(ADMIN_TOKEN);
        match read_line(&path)? {
            Some(token) if is_damaged(&token) => Err(Error::DamagedAdminToken(path)),
            token => Ok(token),
        }
    }
}

/// The start of a generated token would be easy to guess.
fn is_damaged(token: &str) -> bool {
    let whole = new_token(ADMIN_TOKEN_PREFIX);
    let (prefix, _) = whole.split_at(ADMIN_TOKEN_PREFIX.len() + 1);
    let is_cut = |digits: &str| token.len() < whole.len() && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
    token.contains(char::is_control) || prefix.starts_with(token) || token.strip_prefix(prefix).is_some_and(is_cut)
}

pub(crate) fn touch_private(path: &Path) -> Result<File> {
    OpenOptions::new().append(true).create(true).mode(0o600).open(path).map_err(Error::file(path))
}

/// The text of a one-line file, without what an editor may have put around it.
pub(crate) fn read_line(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Ok(text) => Ok(Some(text.trim_start_matches('\u{feff}').trim().to_owned())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(Error::file(path)(error)),
    }
}

/// Durably writes a new owner-only file, whole or not at all.
pub(crate) fn create_private(path: &Path, line: &str) -> Result<()> {
    let write = || {
        let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        writeln!(file, "{line}")?;
        file.as_file().sync_all()?;
        file.persist_noclobber(path)?;
        File::open(folder)?.sync_all()
    };
    write().map_err(Error::file(path))
}
