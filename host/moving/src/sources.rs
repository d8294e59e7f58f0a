//! The entries that an import reads.

use std::path::PathBuf;

use mews_admin::client_records::{EditableFile, Record};
use mews_clients::{Client, Found, Origin, Places, Source};
use mews_contract::Result;
use mews_runtime::blocking;
use mews_store::Store;

pub struct SourceEntry {
    pub found: Found,
    /// `connect` has taken it out of its file.
    pub is_taken_out: bool,
}

pub struct SourceFile {
    pub origin: Origin,
    pub entries: mews_clients::Result<Vec<SourceEntry>>,
}

impl SourceFile {
    pub fn as_written(Source { origin, entries }: Source) -> Self {
        let entry = |found| SourceEntry { found, is_taken_out: false };
        Self { origin, entries: entries.map(|entries| entries.into_iter().map(entry).collect()) }
    }

    /// The clients' files and those of `project`, as they would be without Mews.
    pub async fn on_this_machine(store: &Store, places: Places, project: Option<PathBuf>) -> Result<Vec<Self>> {
        let mut records = Vec::new();
        for client in Client::ALL {
            records.extend(Record::load(store, client, &places).await?);
        }
        Ok(blocking(move || {
            let sources = Source::on_this_machine(&places, project.as_deref());
            sources.into_iter().map(|source| Self::without_edits(source, &records)).collect()
        })
        .await)
    }

    fn without_edits(source: Source, records: &[Record]) -> Self {
        let path = source.origin.file.clone().unwrap_or_default();
        let record = records.iter().find(|record| record.files().any(|file| file == path));
        let (Some(_), Ok(now)) = (record, &source.entries) else { return Self::as_written(source) };
        let bare =
            EditableFile::open(&path, record).and_then(|file| source.origin.entries(&file.bare.unwrap_or_default()));
        let entry = |found: Found| SourceEntry { is_taken_out: now.iter().all(|one| one.keys != found.keys), found };
        Self { entries: bare.map(|entries| entries.into_iter().map(entry).collect()), origin: source.origin }
    }
}
