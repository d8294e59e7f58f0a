//! Files in the granted folders, by their absolute paths. `std::fs` does not work on this target.

use std::io::{Error, ErrorKind, Read, Result, Write};
use std::path::Path;

use wasip2::filesystem::preopens::get_directories;
use wasip2::filesystem::types::{Descriptor, DescriptorFlags, ErrorCode, OpenFlags, PathFlags};

/// The granted folders.
pub fn folders() -> Vec<String> {
    get_directories().into_iter().map(|(_, path)| path).collect()
}

pub fn read(path: &str) -> Result<Vec<u8>> {
    let file = open(path, OpenFlags::empty(), DescriptorFlags::READ)?;
    let mut bytes = Vec::new();
    file.read_via_stream(0).map_err(io_error)?.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Creates or replaces a file.
pub fn write(path: &str, bytes: &[u8]) -> Result<()> {
    let file = open(path, OpenFlags::CREATE | OpenFlags::TRUNCATE, DescriptorFlags::WRITE)?;
    let mut stream = file.write_via_stream(0).map_err(io_error)?;
    stream.write_all(bytes)?;
    Write::flush(&mut stream)
}

/// The names in a folder.
pub fn list(path: &str) -> Result<Vec<String>> {
    let folder = open(path, OpenFlags::DIRECTORY, DescriptorFlags::READ)?;
    let entries = folder.read_directory().map_err(io_error)?;
    std::iter::from_fn(|| entries.read_directory_entry().transpose())
        .map(|entry| Ok(entry.map_err(io_error)?.name))
        .collect()
}

fn open(path: &str, how: OpenFlags, access: DescriptorFlags) -> Result<Descriptor> {
    // The innermost folder decides, since it may be writable inside a read-only one.
    let (folder, inside) = get_directories()
        .into_iter()
        .filter_map(|(folder, root)| Some((folder, Path::new(path).strip_prefix(root).ok()?.to_str()?)))
        .min_by_key(|(_, inside)| inside.len())
        .ok_or_else(|| Error::new(ErrorKind::PermissionDenied, "the path is in no granted folder"))?;
    folder.open_at(PathFlags::SYMLINK_FOLLOW, &format!("./{inside}"), how, access).map_err(io_error)
}

fn io_error(code: ErrorCode) -> Error {
    match code {
        ErrorCode::NoEntry => ErrorKind::NotFound.into(),
        ErrorCode::Access | ErrorCode::NotPermitted | ErrorCode::ReadOnly => ErrorKind::PermissionDenied.into(),
        other => Error::other(other.name()),
    }
}
