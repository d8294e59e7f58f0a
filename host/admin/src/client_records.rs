//! What `connect` did to a client's files: writing them, keeping the way back encrypted, and restoring them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use mews_clients::{Client, Places, Undo, file};
use mews_contract::{Error, ErrorKind, Result};
use mews_routing::Declared;
use mews_runtime::blocking;
use mews_store::{Secret, Store, hash_token};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::Mutex;

/// What is left where the last name of a list was. No server or agent can be called so.
pub const NO_NAME: &str = "(deleted)";
const RECORDS: &str = "client:";

/// The files are this machine's, so no other replica has a part in them.
pub static ONE_AT_A_TIME: Mutex<()> = Mutex::const_new(());

/// What `connect` did for one client.
#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub agent: String,
    /// That of the file which holds Mews comes first.
    edits: Vec<Edit>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Edit {
    file: PathBuf,
    undo: Undo,
    /// The folders that were made for the file, the innermost first.
    made_folders: Vec<PathBuf>,
    /// The first file does in any case.
    #[serde(default)]
    holds_token: bool,
}

/// A file that `connect` may edit. A text is `None` where there is no file.
pub struct EditableFile {
    pub path: PathBuf,
    pub text: Option<String>,
    /// The text without what `connect` did.
    pub bare: Option<String>,
    earlier: Option<Edit>,
}

/// A file's next text, and the way from that back to its `bare` one.
pub struct Rewrite {
    pub file: EditableFile,
    pub new: String,
    pub undo: Undo,
    pub holds_token: bool,
}

/// Replicas on other machines may have files of the same name.
fn setting_name(client: Client, places: &Places) -> String {
    let machine = std::fs::read_to_string("/etc/machine-id").unwrap_or_default();
    let folder = match client {
        // Which of its files comes first depends on what is installed.
        Client::Windsurf => places.home().join(".codeium/windsurf/"),
        _ => client.user_files(places).swap_remove(0).with_file_name(""),
    };
    format!("{RECORDS}{}:{}", client.id(), hex::encode(hash_token(&format!("{machine}{}", folder.display()))))
}

impl Record {
    pub async fn load(store: &Store, client: Client, places: &Places) -> Result<Option<Self>> {
        let record = store.setting(&setting_name(client, places)).await?.map(|json| serde_json::from_str(&json));
        Ok(record.transpose().map_err(|_| mews_store::Error::Damaged("client"))?)
    }

    /// Those of every machine.
    pub async fn all(store: &Store) -> Result<Vec<Self>> {
        let records = store.settings_under(RECORDS).await?;
        Ok(records.iter().filter_map(|(_, json)| serde_json::from_str(&json.0).ok()).collect())
    }

    /// The files that were edited, the one that holds Mews first.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.edits.iter().map(|edit| &*edit.file)
    }

    pub fn files_with_token(&self) -> impl Iterator<Item = &Path> {
        let edits = self.edits.iter().enumerate();
        edits.filter(|(index, edit)| *index == 0 || edit.holds_token).map(|(_, edit)| &*edit.file)
    }

    /// Records the rewrites and makes them, all or none. An earlier edit of any other file stays recorded.
    /// `protect` runs before any file is written.
    pub async fn write(
        store: &Store,
        client: Client,
        places: &Places,
        agent: &str,
        rewrites: Vec<Rewrite>,
        protect: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        let (name, earlier) = (setting_name(client, places), Self::load(store, client, places).await?);
        let is_kept = |edit: &&Edit| rewrites.iter().all(|rewrite| rewrite.file.path != edit.file);
        let kept = earlier.iter().flat_map(|earlier| &earlier.edits).filter(is_kept).cloned();
        let made = rewrites.iter().filter(|rewrite| !rewrite.undo.is_empty()).map(Rewrite::edit);
        let record = Self { agent: agent.into(), edits: made.chain(kept).collect() };
        // Recorded first: what is taken out of a file must never be nowhere.
        store.set_setting(&name, &json!(record).to_string()).await?;
        let written = async {
            protect.await?;
            blocking(move || write_all(&rewrites)).await
        };
        let written = written.await;
        match (&written, earlier) {
            (Ok(()), _) => {}
            (Err(_), Some(earlier)) => store.set_setting(&name, &json!(earlier).to_string()).await?,
            (Err(_), None) => store.delete_setting(&name).await.map(drop)?,
        }
        written
    }

    /// Puts each file back as it would be without Mews. Nothing is written unless all of them can be read.
    pub async fn restore_files(&self) -> Result<()> {
        let record = self.clone();
        blocking(move || {
            let open = |path| EditableFile::open(path, Some(&record)).map_err(|cause| unusable_file(path, &cause));
            let files: Vec<_> = record.files().map(open).collect::<Result<_>>()?;
            files.iter().try_for_each(|file| file.restore().map_err(|cause| unusable_file(&file.path, &cause)))
        })
        .await
    }

    pub async fn delete(store: &Store, client: Client, places: &Places) -> Result<()> {
        Ok(store.delete_setting(&setting_name(client, places)).await.map(drop)?)
    }
}

/// The records that name this agent, as they are once it is deleted. A later agent of its name is not theirs.
pub async fn records_without(store: &Store, agent: &str) -> Result<Vec<(String, Secret)>> {
    let without = |(name, json): (String, Secret)| {
        let record = serde_json::from_str::<Record>(&json.0).ok().filter(|record| record.agent == agent)?;
        Some((name, json!(Record { agent: NO_NAME.into(), ..record }).to_string().into()))
    };
    Ok(store.settings_under(RECORDS).await?.into_iter().filter_map(without).collect())
}

/// Refuses a change to what clients call a server's tools while their rules name them: those would stop holding.
pub async fn keep_client_rules(store: &Store, old: &Declared, new: &Declared) -> Result<()> {
    let prefix = |Declared { name, config, .. }: &Declared| {
        config.prefix.then(|| format!("mcp_{}_", config.alias.as_deref().unwrap_or(name)))
    };
    let Some(prefix) = prefix(old).filter(|old| Some(old) != prefix(new).as_ref()) else { return Ok(()) };
    let (records, name) = (Record::all(store).await?, old.config.alias.as_deref().unwrap_or(&old.name));
    let places = blocking(move || {
        let names_it = |path: &&Path| file::read(path).is_ok_and(|text| text.is_some_and(|it| it.contains(&prefix)));
        Vec::from_iter(records.iter().flat_map(Record::files).filter(names_it).map(|path| path.display().to_string()))
    });
    match places.await.join(", ") {
        places if places.is_empty() => Ok(()),
        places => {
            Err(Error::new(ErrorKind::Conflict, "client_rules_would_lapse").with("places", places).with("name", name))
        }
    }
}

pub fn unusable_file(file: impl Into<PathBuf>, cause: &mews_clients::Error) -> Error {
    Error::new(ErrorKind::Conflict, "client_file_unusable").with("path", file.into().display()).with("cause", cause)
}

/// Where Claude Code keeps earlier versions of its file.
pub fn backup_places(file: &Path) -> Vec<PathBuf> {
    let Some(folder) = file.parent().filter(|_| file.ends_with(".claude.json")) else { return Vec::new() };
    let is_home = std::env::home_dir().is_some_and(|home| home == folder);
    vec![file.with_added_extension("backup"), folder.join(if is_home { ".claude/backups" } else { "backups" })]
}

/// The files that no agent may reach: each client's usual one, and every other that `connect` wrote a token into.
pub async fn token_files(store: &Store) -> Result<BTreeSet<PathBuf>> {
    let records = Record::all(store).await?;
    Ok(blocking(move || {
        let mut files: Vec<_> = records.iter().flat_map(Record::files_with_token).map(Path::to_owned).collect();
        if let Some(places) = Places::default().or_own() {
            files.extend(Client::ALL.map(|client| client.user_files(&places).swap_remove(0)));
        }
        files.iter().flat_map(|file| backup_places(file)).chain(files.clone()).collect()
    })
    .await)
}

impl EditableFile {
    pub fn open(path: &Path, record: Option<&Record>) -> mews_clients::Result<Self> {
        let earlier = record.and_then(|record| record.edits.iter().find(|edit| edit.file == path)).cloned();
        let text = file::read_exactly(path)?;
        let bare = match (&text, &earlier) {
            (Some(text), Some(earlier)) => earlier.undo.apply(text)?,
            _ => text.clone(),
        };
        Ok(Self { path: path.to_owned(), text, bare, earlier })
    }

    fn restore(&self) -> mews_clients::Result<()> {
        if self.bare != self.text {
            file::replace(&self.path, self.text.as_deref(), self.bare.as_deref())?;
        }
        // Only an empty folder goes.
        self.earlier.iter().flat_map(|edit| &edit.made_folders).for_each(|folder| drop(std::fs::remove_dir(folder)));
        Ok(())
    }
}

impl Rewrite {
    fn edit(&self) -> Edit {
        let EditableFile { path, earlier, .. } = &self.file;
        let missing = path.ancestors().skip(1).take_while(|folder| !folder.exists()).map(Path::to_owned);
        let made_folders = missing.chain(earlier.iter().flat_map(|edit| edit.made_folders.clone())).collect();
        Edit { file: path.clone(), undo: self.undo.clone(), made_folders, holds_token: self.holds_token }
    }
}

/// After a failure, the files that were written get their old texts back.
fn write_all(rewrites: &[Rewrite]) -> Result<()> {
    for (index, Rewrite { file, new, .. }) in rewrites.iter().enumerate() {
        if let Err(cause) = file::replace(&file.path, file.text.as_deref(), Some(new)) {
            for Rewrite { file, new, .. } in &rewrites[..index] {
                let _ = file::replace(&file.path, Some(new), file.text.as_deref());
            }
            return Err(unusable_file(&file.path, &cause));
        }
    }
    Ok(())
}
