//! Where a path really leads. The SDK links to this file, so that native tests of a policy get the host's answers.

use std::path::{Component, Path, PathBuf};

const MAX_LINKS: u32 = 40;
const MAX_PATH_BYTES: usize = 4096;

/// Resolves links and `..` in the kernel's order. Unlike `canonicalize` it goes on past what does not exist, and
/// follows a dangling link, since a write to either creates the target.
pub fn real_path(path: &str) -> Option<String> {
    if !path.starts_with('/') || path.len() > MAX_PATH_BYTES {
        return None;
    }
    let mut real = PathBuf::new();
    follow(&mut real, Path::new(path), &mut 0)?;
    Some(real.to_string_lossy().into_owned())
}

/// Whether anything, even a dangling link, is at an absolute path.
pub fn exists(path: &str) -> bool {
    path.starts_with('/') && Path::new(path).symlink_metadata().is_ok()
}

fn follow(real: &mut PathBuf, path: &Path, links: &mut u32) -> Option<()> {
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => _ = real.pop(),
            Component::RootDir | Component::Prefix(_) => real.push(part),
            Component::Normal(name) => {
                real.push(name);
                if let Ok(target) = real.read_link() {
                    *links += 1;
                    if *links > MAX_LINKS {
                        return None;
                    }
                    real.pop();
                    follow(real, &target, links)?;
                }
            }
        }
    }
    Some(())
}
