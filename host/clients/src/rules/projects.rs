//! The folders that a person has worked in, as far as clients keep lists of them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::members;
use crate::syntax::Syntax;
use crate::{Client, Places, file};

/// The lists of all clients, since people use several in one project. Only folders that are there.
pub fn known_projects(places: &Places, more: impl IntoIterator<Item = PathBuf>) -> Vec<PathBuf> {
    let own = |client: Client| client.user_files(places).swap_remove(0);
    let tree = |path: &Path| Syntax::of(path).tree(&file::read(path).ok()??).ok();
    let lists = [
        (own(Client::ClaudeCode), "/projects"),
        (own(Client::Codex), "/projects"),
        (own(Client::Gemini).with_file_name("projects.json"), "/projects"),
        (own(Client::Gemini).with_file_name("trustedFolders.json"), ""),
        (own(Client::Copilot).with_file_name("permissions-config.json"), "/locations"),
    ];
    let mut projects = BTreeSet::from_iter(more);
    for (path, pointer) in lists {
        let tree = tree(&path).unwrap_or_default();
        projects.extend(members(tree.pointer(pointer).unwrap_or(&Value::Null)).map(|(folder, _)| folder.into()));
    }
    if let Some(here) = places.working_folder.as_deref().map(Path::new) {
        projects.insert(here.to_owned());
        projects.extend(here.ancestors().find(|one| one.join(".git").exists()).map(Path::to_owned));
    }
    projects.into_iter().filter(|folder| folder.is_absolute() && folder.is_dir()).collect()
}
