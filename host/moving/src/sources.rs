//! The entries that an import reads.

use std::path::PathBuf;

use mews_admin::client_records::{EditableFile, Record};
use mews_clients::{Client, Places, Source};
use mews_contract::Result;
use mews_runtime::blocking;
use mews_store::Store;

/// The clients' files and those of `project`, as they would be without Mews.
pub async fn on_this_machine(store: &Store, places: Places, project: Option<PathBuf>) -> Result<Vec<Source>> {
    let mut records = Vec::new();
    for client in Client::ALL {
        records.extend(Record::load(store, client, &places).await?);
    }
    Ok(blocking(move || {
        let sources = Source::on_this_machine(&places, project.as_deref());
        sources.into_iter().map(|source| without_edits(source, &records)).collect()
    })
    .await)
}

fn without_edits(source: Source, records: &[Record]) -> Source {
    let path = source.origin.file.clone().unwrap_or_default();
    let record = records.iter().find(|record| record.files().any(|file| file == path));
    let (Some(_), Ok(now)) = (record, &source.entries) else { return source };
    let mut bare =
        EditableFile::open(&path, record).and_then(|file| source.origin.entries(&file.bare.unwrap_or_default()));
    for found in bare.iter_mut().flatten() {
        found.is_taken_out = now.iter().all(|one| one.keys != found.keys);
    }
    Source { entries: bare, origin: source.origin }
}
