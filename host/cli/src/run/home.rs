//! A CLI's own home folder, which keeps its login and settings from one turn to the next.

use std::fs::{DirBuilder, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use cap_std::fs::{Dir, OpenOptions};
use mews_contract::Host;

use crate::output::word;

pub fn owner_only() -> Permissions {
    Permissions::from_mode(0o700)
}

pub struct Home {
    pub path: PathBuf,
    /// The CLI writes here too, so no link may lead us out.
    folder: Dir,
}

impl Home {
    /// One for each agent and host, so that no agent reads another's sessions.
    pub fn open(data: &Path, agent: &str, host: Host) -> Result<Self> {
        mews_config::validate_name(agent).context("--agent")?;
        let path = data.join("cli-homes").join(agent).join(word(host));
        let open = || {
            DirBuilder::new().recursive(true).mode(owner_only().mode()).create(&path)?;
            let folder = Dir::open_ambient_dir(&path, cap_std::ambient_authority())?;
            anyhow::Ok(Self { path: path.canonicalize()?, folder })
        };
        open().with_context(|| format!("cannot make the home folder {}", path.display()))
    }

    /// Replaces a file's text, which is empty if there is none. Another turn that reads it meanwhile sees it whole.
    pub fn edit(&self, file: &str, change: impl FnOnce(&str) -> Result<String>) -> Result<()> {
        let edit = || {
            let old = match self.folder.read_to_string(file) {
                Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
                read => read?,
            };
            let new = change(old.trim_start_matches('\u{feff}'))?;
            if new != old {
                self.folder.create_dir_all(Path::new(file).parent().unwrap_or(Path::new(".")))?;
                let draft = format!("{file}.{}", std::process::id());
                let mut options = OpenOptions::new();
                self.folder
                    .open_with(&draft, options.write(true).create(true).truncate(true))?
                    .write_all(new.as_bytes())?;
                self.folder.rename(draft, &self.folder, file)?;
            }
            anyhow::Ok(())
        };
        edit().with_context(|| format!("cannot update {}", self.path.join(file).display()))
    }

    /// Makes sure that a file of instructions holds this line.
    pub fn add_line(&self, file: &str, line: &str) -> Result<()> {
        self.edit(file, |text| Ok(if text.contains(line) { text.into() } else { format!("{line}\n\n{text}") }))
    }
}
