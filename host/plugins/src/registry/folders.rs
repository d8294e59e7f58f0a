//! The `.wasm` files in the data folder.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use bytes::Bytes;

use crate::{LoadError, MAX_COMPONENT_BYTES, World};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Folder {
    Catalog,
    Policies,
}

impl Folder {
    fn name(self) -> &'static str {
        match self {
            Self::Catalog => "catalog",
            Self::Policies => "policies",
        }
    }

    /// Refuses a component that belongs in the other folder.
    pub fn check(self, found: World) -> Result<(), LoadError> {
        match (self, found) {
            (Self::Policies, World::Catalog | World::Server) => {
                Err(LoadError::WrongWorld { found, expected: World::Policy })
            }
            (Self::Catalog, World::Policy | World::Mask) => {
                Err(LoadError::WrongWorld { found, expected: World::Catalog })
            }
            _ => Ok(()),
        }
    }
}

/// A file as it was when listed. Two that are equal have the same contents.
#[derive(Clone, PartialEq, Eq)]
pub struct File {
    pub name: String,
    pub folder: Folder,
    pub path: PathBuf,
    /// Size, inode and time of change; none for a dangling link.
    stamp: Option<(u64, u64, i64, i64)>,
}

/// Reads a component's file, unless it is too large to be one.
pub async fn read_component(path: &Path) -> Result<Bytes, LoadError> {
    let unreadable = |error: io::Error| LoadError::Unreadable(format!("{}: {error}", path.display()));
    let metadata = tokio::fs::metadata(path).await.map_err(unreadable)?;
    if !metadata.is_file() {
        return Err(unreadable(io::Error::other("not a regular file")));
    }
    if metadata.len() > MAX_COMPONENT_BYTES as u64 {
        return Err(LoadError::TooLarge);
    }
    tokio::fs::read(path).await.map(Bytes::from).map_err(unreadable)
}

/// Makes the folders, so that there is somewhere to drop a file. Mews runs without them too.
pub fn create(data: &Path) {
    for folder in [Folder::Catalog, Folder::Policies] {
        let _ = fs::create_dir(data.join(folder.name()));
    }
}

/// A folder that cannot be listed is an error, so that its policies never seem to have been removed.
pub fn list(data: &Path) -> io::Result<Vec<File>> {
    let mut files = Vec::new();
    for folder in [Folder::Catalog, Folder::Policies] {
        let path = data.join(folder.name());
        let entries = match fs::read_dir(&path) {
            // A link whose target is gone, as on a disk that is not mounted, is not an empty folder.
            Err(error) if error.kind() == io::ErrorKind::NotFound && !path.is_symlink() => continue,
            other => other.map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())))?,
        };
        for entry in entries {
            let path = entry?.path();
            let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            // Editors and copy tools keep their unfinished files hidden.
            if !name.starts_with('.')
                && path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("wasm"))
            {
                let stamp = path.metadata().ok().map(|file| (file.len(), file.ino(), file.ctime(), file.ctime_nsec()));
                files.push(File { name, folder, path, stamp });
            }
        }
    }
    files.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(files)
}
