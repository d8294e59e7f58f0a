//! The address of the running Mews, kept in its data folder so that the other commands need no `--listen`.
//!
//! The file counts only while it is locked: one that a killed Mews left behind may name somebody else's port by now.

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::path::Path;

use mews_store::ADDRESS_FILE as FILE;

/// The record stands until the returned file is dropped.
pub fn record(data_folder: &Path, url: &str) -> io::Result<File> {
    let mut file = File::create(data_folder.join(FILE))?;
    writeln!(file, "{url}")?;
    file.lock()?;
    Ok(file)
}

pub fn recorded(data_folder: &Path) -> Option<String> {
    let file = File::open(data_folder.join(FILE)).ok()?;
    let is_live = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
    io::read_to_string(file).ok().filter(|_| is_live).map(|url| url.trim().to_owned())
}
