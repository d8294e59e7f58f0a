//! Reading a person's file, and replacing it so that only its text changes.

use std::fs::{self, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use crate::{Error, Result};

/// Claude Code keeps history in its file, which can reach tens of megabytes.
const MAX_MEBIBYTES: u64 = 64;
const OWNER_ONLY: u32 = 0o600;

/// `None` if there is no such file.
fn bytes(file: &Path) -> Result<Option<Vec<u8>>> {
    match fs::metadata(file) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        Ok(facts) if !facts.is_file() => Err(Error::new("it is not a file")),
        Ok(facts) if facts.len() > MAX_MEBIBYTES << 20 => {
            Err(Error::new(format!("it is larger than {MAX_MEBIBYTES} MiB")))
        }
        _ => Ok(Some(fs::read(file)?)),
    }
}

pub fn decode(bytes: &[u8]) -> Result<String> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(not_utf8()),
    }
}

fn not_utf8() -> Error {
    Error::new("it is not UTF-8 text; save it as UTF-8")
}

/// Its text, in the encoding that its BOM names.
pub fn read(file: &Path) -> Result<Option<String>> {
    bytes(file)?.map(|bytes| decode(&bytes)).transpose()
}

/// Its text as it must be written back, with its BOM.
pub fn read_exactly(file: &Path) -> Result<Option<String>> {
    bytes(file)?.map(|bytes| String::from_utf8(bytes).map_err(|_| not_utf8())).transpose()
}

/// Where a link leads, also if nothing is there yet.
fn target(file: &Path) -> PathBuf {
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    std::iter::successors(Some(file.to_owned()), follow).take(40).last().unwrap_or_default()
}

/// Puts `new` in the place of `old` in one step. `None` is no file. A new file is its owner's alone.
pub fn replace(file: &Path, old: Option<&str>, new: Option<&str>) -> Result<()> {
    let file = target(file);
    let folder = file.parent().ok_or_else(|| Error::new("it is not a file"))?;
    let facts = fs::metadata(&file).ok();
    if facts.as_ref().is_some_and(|facts| facts.permissions().readonly()) {
        return Err(Error::new("it is read-only"));
    }
    let unchanged = || match read_exactly(&file)?.as_deref() == old {
        true => Ok(()),
        false => Err(Error::new("another program has just changed it; try again")),
    };
    let Some(new) = new else { return unchanged().and_then(|()| Ok(fs::remove_file(&file)?)) };

    fs::create_dir_all(folder)?;
    let mut draft = tempfile::Builder::new().prefix(".mews-").tempfile_in(folder)?;
    draft.write_all(new.as_bytes())?;
    let owner = facts.clone().map_or_else(|| fs::metadata(folder), Ok)?;
    // Only root can give a file away, and only root's files need it.
    let _ = fchown(draft.as_file(), Some(owner.uid()), Some(owner.gid()));
    draft.as_file().set_permissions(facts.map_or(Permissions::from_mode(OWNER_ONLY), |facts| facts.permissions()))?;
    draft.as_file().sync_all()?;
    unchanged()?;
    draft.persist(&file).map_err(|error| error.error)?;
    Ok(())
}

/// Beside the file's name and not its target, which may lie in a repository.
pub fn backup_of(file: &Path) -> PathBuf {
    file.with_added_extension("mews-backup")
}

/// Whether other users of this machine can read it.
pub fn is_exposed(file: &Path) -> bool {
    let allows = |path: &Path, bit: u32| fs::metadata(path).is_ok_and(|facts| facts.mode() & bit != 0);
    file.canonicalize().is_ok_and(|real| allows(&real, 0o004) && real.ancestors().skip(1).all(|up| allows(up, 0o001)))
}
