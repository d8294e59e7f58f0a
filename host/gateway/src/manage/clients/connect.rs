//! Writing Mews into a client's files, with an agent of its own, and taking it out again.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use mews_clients::{Found, Origin, Server, ToolFilter, Undo, Values, file, free_name};
use mews_store::{Secret, hash_token, new_token};
use mews_upstream::{State, Status};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::Mutex;
use utoipa::ToSchema;

use super::{Client, Gate, Places, blocking, unusable_file};
use crate::manage::JsonObject;
use crate::manage::agents::TOKEN_PREFIX;
use crate::manage::etag::IfMatch;
use crate::manage::references::NO_NAME;
use crate::offer::Offer;
use crate::server::{Entry, Standing};
use crate::{Error, ErrorKind, Gateway, Operator, Result};

const RECORDS: &str = "client:";

/// The files are this machine's, so no other replica has a part in them.
static ONE_AT_A_TIME: Mutex<()> = Mutex::const_new(());

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClientInfo {
    pub id: Client,
    pub name: &'static str,
    /// It has its file or its folder on Mews's machine.
    pub installed: bool,
    /// The file that Mews is written into.
    pub file: String,
    pub connected: bool,
    /// The agent that `connect` made for it.
    pub agent: Option<String>,
    /// Its entries that bypass Mews although Mews has them too. `switchOff` switches off those that are not `failing`.
    pub imported: Vec<String>,
    /// Those of `imported` and `switchedOff` that do not work in Mews at present.
    pub failing: Vec<String>,
    /// Its other entries that are on.
    pub others: Vec<String>,
    /// The entries that `disconnect` brings back.
    pub switched_off: Vec<String>,
    /// Why its file cannot be used.
    pub error: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Connected {
    pub client: ClientInfo,
    /// Copies of its files as they were.
    pub backups: Vec<String>,
    /// Other users of the machine can read its file, which now holds a token.
    pub exposed: bool,
}

/// Which of a client's imported entries `connect` switches off.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SwitchOff {
    Nothing,
    /// The person loses no server by it.
    Working,
    All,
}

/// What `connect` did for one client. It is stored sealed.
#[derive(Clone, Serialize, Deserialize)]
struct Record {
    agent: String,
    edits: Vec<Edit>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Edit {
    file: PathBuf,
    undo: Undo,
    /// The folders that were made for the file, the innermost first.
    made_folders: Vec<PathBuf>,
}

/// One of a client's files. A text is `None` where there is no file.
struct Opened {
    file: PathBuf,
    text: Option<String>,
    /// The text without what `connect` did.
    bare: Option<String>,
    earlier: Option<Edit>,
    /// The entries of `bare` that are on, each as a server if it can be one.
    entries: Vec<(Found, Option<Server>)>,
    /// The keys of those that are on in `text`.
    still_on: Vec<Vec<String>>,
}

/// Replicas on other machines may have files of the same name.
fn record_name(client: Client, places: &Places) -> String {
    let machine = std::fs::read_to_string("/etc/machine-id").unwrap_or_default();
    let folder = client.user_files(places).swap_remove(0).with_file_name("");
    format!("{RECORDS}{}:{}", client.id(), hex::encode(hash_token(&format!("{machine}{}", folder.display()))))
}

/// The client's files, the one that holds Mews first.
fn open(client: Client, places: &Places, record: Option<Record>) -> Result<Vec<Opened>> {
    let edits = record.map(|record| record.edits).unwrap_or_default();
    let edited = edits.iter().map(|edit| edit.file.clone());
    let files: indexmap::IndexSet<_> = edited.chain(client.user_files(places)).collect();
    let mut opened = Vec::new();
    for file in files {
        let earlier = edits.iter().find(|edit| edit.file == file).cloned();
        let is_needed = opened.is_empty() || earlier.is_some();
        match Opened::new(&Origin { client: Some(client), ..Origin::of(&file, places) }, file.clone(), earlier) {
            Ok(one) => opened.push(one),
            Err(cause) if is_needed => return Err(unusable_file(file, &cause)),
            // Nothing is written into it, and an import reports it.
            Err(_) => {}
        }
    }
    Ok(opened)
}

fn entries_on(origin: &Origin, text: &Option<String>) -> mews_clients::Result<Vec<(Found, Option<Server>)>> {
    let entries = origin.entries(text.as_deref().unwrap_or_default())?.into_iter().map(|found| {
        let server = found.server(&Values::new()).ok();
        (found, server)
    });
    Ok(entries.filter(|(_, server)| server.as_ref().is_none_or(|server| server.config.enabled)).collect())
}

impl Opened {
    fn new(origin: &Origin, file: PathBuf, earlier: Option<Edit>) -> mews_clients::Result<Self> {
        let text = file::read_exactly(&file)?;
        let bare = match (&text, &earlier) {
            (Some(text), Some(earlier)) => earlier.undo.apply(text)?,
            _ => text.clone(),
        };
        let on_now = entries_on(origin, &text)?;
        let still_on = on_now.iter().map(|(found, _)| found.keys.clone()).collect();
        let entries = if bare == text { on_now } else { entries_on(origin, &bare)? };
        Ok(Self { file, text, bare, earlier, entries, still_on })
    }

    /// Mews has switched it off, and the person has not switched it on again.
    fn is_off(&self, found: &Found) -> bool {
        !self.still_on.contains(&found.keys)
    }

    /// Puts the file back as it would be without Mews. The backup stays unless the file is the same again.
    fn restore(&self) -> Result<(), mews_clients::Error> {
        let Some(earlier) = &self.earlier else { return Ok(()) };
        if self.bare != self.text {
            file::replace(&self.file, self.text.as_deref(), self.bare.as_deref())?;
        }
        let backup = file::backup_of(&self.file);
        if self.bare.is_some() && file::read_exactly(&backup)? == self.bare {
            std::fs::remove_file(backup)?;
        }
        // Only an empty folder goes.
        earlier.made_folders.iter().for_each(|folder| drop(std::fs::remove_dir(folder)));
        Ok(())
    }
}

/// Writes the new texts. After a failure, the files that were written get their old ones back, and need no backup.
fn write_all(changes: &[(Opened, String)]) -> Result<Vec<String>> {
    let mut backups = Vec::new();
    for (index, (opened, new)) in changes.iter().enumerate() {
        let backup = opened.bare.as_deref().map(|bare| (file::backup_of(&opened.file), bare));
        let written = backup.iter().try_for_each(|(backup, bare)| file::write(backup, bare));
        if let Err(cause) = written.and_then(|()| file::replace(&opened.file, opened.text.as_deref(), Some(new))) {
            for (opened, new) in &changes[..index] {
                let _ = file::replace(&opened.file, Some(new), opened.text.as_deref());
            }
            for (opened, _) in changes[..=index].iter().filter(|(opened, _)| opened.earlier.is_none()) {
                let _ = std::fs::remove_file(file::backup_of(&opened.file));
            }
            return Err(unusable_file(&opened.file, &cause));
        }
        backups.extend(backup.map(|(backup, _)| backup.display().to_string()));
    }
    Ok(backups)
}

/// Tools that the person had hidden from the client stay hidden from its agent. The others keep their server's
/// permission, unless its tools are not known yet: then only a pattern can hide them, and an exception to it asks.
fn permissions(server: &str, listed: Option<&Offer>, ToolFilter { only, except }: &ToolFilter) -> Vec<(String, Value)> {
    let set = |tool: &str, permission: &str| (format!("mcp_{server}_{tool}"), json!(permission));
    let mut permissions = match (only, listed) {
        (None, _) => Vec::new(),
        (Some(only), Some(offer)) => {
            let others = offer.tools.iter().filter(|tool| only.iter().all(|kept| *kept != *tool.name));
            others.map(|tool| (tool.id.to_string(), json!("never"))).collect()
        }
        (Some(only), None) => only.iter().map(|tool| set(tool, "ask")).chain([set("*", "never")]).collect(),
    };
    permissions.extend(except.iter().map(|tool| set(tool, "never")));
    permissions
}

/// `None` for a server that Mews is not meant to run. A first attempt that is under way has not failed.
fn is_failing(entry: &Entry) -> Option<bool> {
    if matches!(entry.standing, Standing::Invalid(_) | Standing::Blocked(_)) {
        return Some(true);
    }
    let Status { state, error, .. } = entry.server()?.upstream.status();
    Some(match state {
        State::Connected | State::Idle => false,
        State::Connecting => error.is_some(),
        State::Disconnected | State::Error | State::AwaitingSignIn => true,
    })
}

impl Gateway {
    async fn client_record(&self, name: &str) -> Result<Option<Record>> {
        let record = self.store.setting(name).await?.map(|json| serde_json::from_str(&json)).transpose();
        Ok(record.map_err(|_| mews_store::Error::Damaged("client"))?)
    }

    /// The records that name this agent, as they are once it is deleted. A later agent of its name is not theirs.
    pub(in crate::manage) async fn client_records_without(&self, agent: &str) -> Result<Vec<(String, Secret)>> {
        let without = |(name, json): (String, Secret)| {
            let record = serde_json::from_str::<Record>(&json.0).ok().filter(|record| record.agent == agent)?;
            Some((name, json!(Record { agent: NO_NAME.into(), ..record }).to_string().into()))
        };
        Ok(self.store.settings_under(RECORDS).await?.into_iter().filter_map(without).collect())
    }

    async fn open_client(client: Client, places: &Places, record: &Option<Record>) -> Result<Vec<Opened>> {
        let (places, record) = (places.clone(), record.clone());
        blocking(move || open(client, &places, record)).await
    }

    /// Whether the server that Mews has for an entry fails, if it has one.
    async fn fails_for(&self, server: &Option<Server>) -> Result<Option<bool>> {
        let (Some(server), snapshot) = (server, self.snapshot.load_full()) else { return Ok(None) };
        Ok(self.counterpart(&snapshot, server).await?.and_then(is_failing))
    }

    async fn switches_off(&self, which: SwitchOff, server: &Option<Server>) -> Result<bool> {
        let (Some(server), snapshot) = (server, self.snapshot.load_full()) else { return Ok(false) };
        let Some(entry) = self.counterpart(&snapshot, server).await? else { return Ok(false) };
        Ok(match which {
            SwitchOff::Nothing => false,
            SwitchOff::All => is_failing(entry).is_some(),
            SwitchOff::Working => {
                // Only its first attempt tells, and the server's timeout bounds that.
                if let Some(running) = entry.server() {
                    running.upstream.settled().await;
                }
                is_failing(entry) == Some(false)
            }
        })
    }

    async fn tools_hidden_by(&self, server: &Option<Server>) -> Result<Vec<(String, Value)>> {
        let (Some(server), snapshot) = (server, self.snapshot.load_full()) else { return Ok(Vec::new()) };
        let Some(entry) = self.counterpart(&snapshot, server).await? else { return Ok(Vec::new()) };
        let name = &entry.declared.name;
        Ok(permissions(name, snapshot.source(name).and_then(|source| source.offer.as_deref()), &server.tools))
    }

    pub async fn clients(&self, places: Places, language: &str) -> Result<Vec<ClientInfo>> {
        let (places, mut clients) = (self.client_places(places)?, Vec::new());
        for client in Client::ALL {
            clients.push(self.client_info(client, &places, language).await?);
        }
        Ok(clients)
    }

    async fn client_info(&self, client: Client, places: &Places, language: &str) -> Result<ClientInfo> {
        let record = self.client_record(&record_name(client, places)).await?;
        let edited = record.as_ref().and_then(|record| Some(record.edits.first()?.file.clone()));
        let mut info = ClientInfo {
            id: client,
            name: client.name(),
            installed: client.is_installed(places),
            file: edited.unwrap_or_else(|| client.user_files(places).swap_remove(0)).display().to_string(),
            connected: record.is_some(),
            agent: record.as_ref().map(|record| record.agent.clone()).filter(|agent| agent != NO_NAME),
            imported: Vec::new(),
            failing: Vec::new(),
            others: Vec::new(),
            switched_off: Vec::new(),
            error: None,
        };
        let files = Self::open_client(client, places, &record).await;
        for opened in files.map_err(|error| info.error = Some(error.message(language))).unwrap_or_default() {
            for (found, server) in &opened.entries {
                let fails = self.fails_for(server).await?;
                if fails == Some(true) {
                    info.failing.push(found.name.clone());
                }
                let list = match fails {
                    _ if opened.is_off(found) => &mut info.switched_off,
                    Some(_) => &mut info.imported,
                    None => &mut info.others,
                };
                list.push(found.name.clone());
            }
        }
        Ok(info)
    }

    /// `url` and `helper` are as in [`Gate`]. For a client that is connected, it renews the entry and the token.
    pub async fn connect_client(
        self: &Arc<Self>,
        operator: &Operator,
        client: Client,
        places: Places,
        switch_off: SwitchOff,
        (url, helper): (&str, &str),
        language: &str,
    ) -> Result<Connected> {
        let (places, _alone) = (self.client_places(places)?, ONE_AT_A_TIME.lock().await);
        let name = record_name(client, &places);
        let earlier = self.client_record(&name).await?;
        let token = new_token(TOKEN_PREFIX);
        let mut entry = Some(client.entry(client.ways()[0], &Gate { url, helper, token: &token }));

        let (mut edits, mut changes, mut hidden_tools) = (Vec::new(), Vec::new(), JsonObject::new());
        for opened in Self::open_client(client, &places, &earlier).await? {
            let mut off = Vec::new();
            for (found, server) in &opened.entries {
                hidden_tools.extend(self.tools_hidden_by(server).await?);
                // What is off stays off, also if Mews has since stopped running it.
                if opened.is_off(found) || self.switches_off(switch_off, server).await? {
                    off.push(found.keys.clone());
                }
            }
            let entry = entry.take();
            if entry.is_none() && (opened.bare.is_none() || (off.is_empty() && opened.earlier.is_none())) {
                continue;
            }
            let bare = opened.bare.clone();
            let rewritten =
                blocking(move || mews_clients::connect(client, bare.as_deref(), entry.as_ref(), &off)).await;
            let (new, undo) = rewritten.map_err(|cause| unusable_file(&opened.file, &cause))?;
            let missing = opened.file.ancestors().skip(1).take_while(|folder| !folder.exists()).map(Path::to_owned);
            let made_folders =
                missing.chain(opened.earlier.iter().flat_map(|edit| edit.made_folders.clone())).collect();
            edits.push(Edit { file: opened.file.clone(), undo, made_folders });
            changes.push((opened, new));
        }

        // Recorded first: what is taken out of a file must never be nowhere.
        let editing = self.begin_edit().await?;
        let agents = self.agents();
        let own_agent = earlier
            .as_ref()
            .and_then(|earlier| agents.iter().find(|agent| agent.name == earlier.agent && !agent.read_only));
        let is_taken = |name: &str| agents.iter().any(|agent| agent.name == name);
        let agent = own_agent.map_or_else(|| free_name(client.id(), None, is_taken), |agent| agent.name.clone());
        let first_file = edits[0].file.clone();
        self.store.set_setting(&name, &json!(Record { agent: agent.clone(), edits }).to_string()).await?;
        let backups = match (blocking(move || write_all(&changes)).await, &earlier) {
            (Ok(backups), _) => backups,
            (Err(error), Some(earlier)) => {
                return self
                    .store
                    .set_setting(&name, &json!(earlier).to_string())
                    .await
                    .map_err(Error::from)
                    .and(Err(error));
            }
            (Err(error), None) => return self.store.delete_setting(&name).await.map_err(Error::from).and(Err(error)),
        };

        // What the person has set for the agent since stays.
        hidden_tools.retain(|tool, _| own_agent.is_none_or(|agent| !agent.permissions.contains_key(tool)));
        let mut keys =
            JsonObject::from_iter([("token".into(), json!(token)), ("permissions".into(), json!(hidden_tools))]);
        if own_agent.is_some() {
            self.update_agent_within(&editing, operator, &agent, keys).await?;
        } else {
            keys.extend([("name".into(), json!(agent)), ("attended".into(), json!(true))]);
            self.add_agent_within(&editing, operator, keys).await?;
        }
        drop(editing);
        self.record_change(operator, "client.connect", client.id(), Some(json!({"agent": agent}))).await?;
        let client = self.client_info(client, &places, language).await?;
        Ok(Connected { client, backups, exposed: file::is_exposed(&first_file) })
    }

    /// Undoes `connect`, and removes the agent that it made.
    pub async fn disconnect_client(
        self: &Arc<Self>,
        operator: &Operator,
        client: Client,
        places: Places,
        language: &str,
    ) -> Result<ClientInfo> {
        let (places, _alone) = (self.client_places(places)?, ONE_AT_A_TIME.lock().await);
        let name = record_name(client, &places);
        let record = self.client_record(&name).await?;
        let Some(Record { agent, .. }) = &record else {
            return Err(Error::new(ErrorKind::Conflict, "client_not_connected").with("name", client.name()));
        };
        let files = Self::open_client(client, &places, &record).await?;
        let restore = |opened: &Opened| opened.restore().map_err(|cause| unusable_file(&opened.file, &cause));
        blocking(move || files.iter().try_for_each(restore)).await?;
        if self.agent(agent).is_ok_and(|agent| !agent.read_only) {
            self.delete_agent(operator, agent, &IfMatch::ANY).await?;
        }
        self.store.delete_setting(&name).await?;
        self.record_change(operator, "client.disconnect", client.id(), None).await?;
        self.client_info(client, &places, language).await
    }
}
