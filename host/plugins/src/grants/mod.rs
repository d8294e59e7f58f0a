//! A server gets what it asks for and the operator also grants.

mod egress;
pub(crate) mod hosts;

use std::path::{Path, PathBuf};

use wasmtime_wasi::{FsPerms, WasiCtxBuilder};

pub(crate) use self::egress::Egress;
use self::hosts::HostPattern;
use crate::Capability;

/// What the operator grants. Not `Debug`, since it holds secrets.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Grants {
    /// Absolute paths, under which the server also sees them.
    pub read: Vec<String>,
    pub write: Vec<String>,
    /// `api.example.com`, `*.example.com` or `*`, each with an optional port. A wildcard covers only public addresses.
    pub hosts: Vec<String>,
    /// Names with their values.
    pub secrets: Vec<(String, String)>,
}

struct Folder {
    path: String,
    real: PathBuf,
    writable: bool,
}

/// The grants that the component asked for.
pub struct Granted {
    folders: Vec<Folder>,
    secrets: Vec<(String, String)>,
    egress: Egress,
}

impl Granted {
    pub fn new(asked: &[Capability], mut grants: Grants) -> Result<Self, String> {
        let asks_to_write = asked.contains(&Capability::WriteFolders);
        let mut folders = Vec::new();
        if asks_to_write || asked.contains(&Capability::ReadFolders) {
            let writable = grants.write.iter().map(|path| (path, asks_to_write));
            for (path, writable) in writable.chain(grants.read.iter().map(|path| (path, false))) {
                folders.push(Folder { path: path.clone(), real: real_folder(path)?, writable });
            }
        }
        grants.secrets.retain(|(name, _)| asked.contains(&Capability::Secret(name.clone())));
        let asked_hosts = asked.iter().filter_map(|capability| match capability {
            Capability::Host(pattern) => Some(HostPattern::parse(pattern)),
            _ => None,
        });
        let granted_hosts = grants.hosts.iter().map(|pattern| HostPattern::parse(pattern));
        let egress = Egress::new(asked_hosts.collect::<Result<_, _>>()?, granted_hosts.collect::<Result<_, _>>()?);
        Ok(Self { folders, secrets: grants.secrets, egress })
    }

    /// Opens the folders and sets the secrets for a new instance.
    pub fn apply(&self, wasi: &mut WasiCtxBuilder) -> Result<Egress, String> {
        for Folder { path, real, writable } in &self.folders {
            // A server that may write to a parent could have put a link in the folder's place.
            if real_folder(path)? != *real {
                return Err(format!("the folder {path} leads elsewhere than when it was granted"));
            }
            let access = if *writable { FsPerms::ReadWrite } else { FsPerms::ReadOnly };
            wasi.preopened_dir(real, path, access).map_err(|error| format!("the folder {path}: {error}"))?;
        }
        wasi.envs(&self.secrets);
        Ok(self.egress.clone())
    }

    pub fn without_secrets(&self, text: String) -> String {
        // What a server prints is logged line by line.
        let values = self.secrets.iter().flat_map(|(_, value)| value.lines()).filter(|value| !value.is_empty());
        values.fold(text, |text, value| text.replace(value, "[SECRET]"))
    }
}

fn real_folder(path: &str) -> Result<PathBuf, String> {
    if !Path::new(path).is_absolute() {
        return Err(format!("the folder {path} is not an absolute path"));
    }
    Path::new(path).canonicalize().map_err(|error| format!("the folder {path}: {error}"))
}
