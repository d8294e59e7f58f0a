//! A client's entries, as they would be without Mews and as they are.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use mews_admin::client_records::{EditableFile, Record, unusable_file};
use mews_clients::{Client, Found, Origin, Places, Server, Values, file};
use mews_contract::Result;

pub struct ClientEntry {
    pub found: Found,
    /// `None` if it cannot be a server of Mews.
    pub server: Option<Server>,
    /// Without Mews, the client would start it.
    pub is_on: bool,
    /// It is in one of the person's files, not in a project's.
    pub is_own: bool,
    /// Mews has switched it off, and the person has not switched it on again.
    pub was_moved: bool,
}

/// The file that Mews is written into.
pub fn first_file(client: Client, places: &Places, record: &Option<Record>) -> PathBuf {
    let edited = record.as_ref().and_then(|record| record.files().next());
    edited.map_or_else(|| client.user_files(places).swap_remove(0), Path::to_owned)
}

fn entries_in(origin: &Origin, text: &Option<String>, is_own: bool) -> mews_clients::Result<Vec<ClientEntry>> {
    let entry = |found: Found| {
        let server = found.server(&Values::new()).ok();
        let is_on = server.as_ref().is_none_or(|server| server.config.enabled);
        ClientEntry { found, server, is_on, is_own, was_moved: false }
    };
    Ok(origin.entries(text.as_deref().unwrap_or_default())?.into_iter().map(entry).collect())
}

fn own_entries(origin: &Origin, file: &EditableFile) -> mews_clients::Result<Vec<ClientEntry>> {
    let mut entries = entries_in(origin, &file.bare, true)?;
    if file.bare != file.text {
        let now = entries_in(origin, &file.text, true)?;
        for entry in entries.iter_mut().filter(|entry| entry.is_on) {
            entry.was_moved = !now.iter().any(|one| one.is_on && one.found.keys == entry.found.keys);
        }
    }
    Ok(entries)
}

/// Those of the person's files, then those of the files of `projects`.
pub fn read(
    client: Client,
    places: &Places,
    record: &Option<Record>,
    projects: &[PathBuf],
) -> Result<Vec<ClientEntry>> {
    let first = first_file(client, places, record);
    let own_files: IndexSet<_> = [first.clone()].into_iter().chain(client.user_files(places)).collect();
    let origin = |path: &Path, folder: Option<&PathBuf>| Origin {
        client: Some(client),
        folder: folder.cloned(),
        ..Origin::of(path, places)
    };
    let mut entries = Vec::new();
    for path in &own_files {
        let is_needed = *path == first || record.iter().flat_map(Record::files).any(|edited| edited == path);
        match EditableFile::open(path, record.as_ref()).and_then(|file| own_entries(&origin(path, None), &file)) {
            Ok(own) => entries.extend(own),
            Err(cause) if is_needed => return Err(unusable_file(path, &cause)),
            // Nothing is written into it, and an import reports it.
            Err(_) => {}
        }
    }
    for project in projects {
        for path in
            client.project_files().iter().map(|name| project.join(name)).filter(|path| !own_files.contains(path))
        {
            let read = file::read(&path).and_then(|text| entries_in(&origin(&path, Some(project)), &text, false));
            for mut entry in read.unwrap_or_default() {
                // What the person keeps for a project outranks the project's own file.
                let Found { name, origin, .. } = &entry.found;
                let outranks = |own: &ClientEntry| {
                    own.is_own && own.found.name == *name && own.found.origin.folder == origin.folder
                };
                entry.is_on &= !entries.iter().any(outranks);
                entry.was_moved = entry.is_on
                    && record.is_some()
                    && entry.found.switch().is_some_and(|switch| {
                        file::read(&first).ok().flatten().is_some_and(|text| switch.is_in(&first, &text))
                    });
                entries.push(entry);
            }
        }
    }
    Ok(entries)
}
