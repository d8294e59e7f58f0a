//! Writing Mews into a client's files, with an agent of its own, and taking it out again.

use std::path::Path;
use std::sync::Arc;

use mews_clients::{Found, Origin, Server, ToolFilter, Values, file, free_name};
use mews_store::new_token;
use mews_upstream::{State, Status};
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::record::{EditableFile, ONE_AT_A_TIME, Record, Rewrite};
use super::{Client, Gate, Places, blocking, unusable_file};
use crate::manage::JsonObject;
use crate::manage::agents::TOKEN_PREFIX;
use crate::manage::etag::IfMatch;
use crate::manage::references::NO_NAME;
use crate::offer::Offer;
use crate::server::{Entry, Standing};
use crate::{Error, ErrorKind, Gateway, Operator, Result};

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

/// One of a client's files.
struct Opened {
    file: EditableFile,
    /// The entries of `bare` that are on, each as a server if it can be one.
    entries: Vec<(Found, Option<Server>)>,
    /// The keys of those that are on in `text`.
    still_on: Vec<Vec<String>>,
}

/// The client's files, the one that holds Mews first.
fn open(client: Client, places: &Places, record: Option<Record>) -> Result<Vec<Opened>> {
    let edited: Vec<_> = record.iter().flat_map(Record::files).map(Path::to_owned).collect();
    let files: indexmap::IndexSet<_> = edited.iter().cloned().chain(client.user_files(places)).collect();
    let mut opened = Vec::new();
    for file in files {
        let is_needed = opened.is_empty() || edited.contains(&file);
        let origin = Origin { client: Some(client), ..Origin::of(&file, places) };
        match EditableFile::open(&file, record.as_ref()).and_then(|file| Opened::new(&origin, file)) {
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
    fn new(origin: &Origin, file: EditableFile) -> mews_clients::Result<Self> {
        let on_now = entries_on(origin, &file.text)?;
        let still_on = on_now.iter().map(|(found, _)| found.keys.clone()).collect();
        let entries = if file.bare == file.text { on_now } else { entries_on(origin, &file.bare)? };
        Ok(Self { file, entries, still_on })
    }

    /// Mews has switched it off, and the person has not switched it on again.
    fn is_off(&self, found: &Found) -> bool {
        !self.still_on.contains(&found.keys)
    }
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
        let record = Record::load(&self.store, client, places).await?;
        let edited = record.as_ref().and_then(|record| record.files().next().map(Path::to_owned));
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
        let earlier = Record::load(&self.store, client, &places).await?;
        let token = new_token(TOKEN_PREFIX);
        let mut entry = Some(client.entry(client.ways()[0], &Gate { url, helper, token: &token }));

        let (mut rewrites, mut hidden_tools) = (Vec::new(), JsonObject::new());
        for opened in Self::open_client(client, &places, &earlier).await? {
            let mut off = Vec::new();
            for (found, server) in &opened.entries {
                hidden_tools.extend(self.tools_hidden_by(server).await?);
                // What is off stays off, also if Mews has since stopped running it.
                if opened.is_off(found) || self.switches_off(switch_off, server).await? {
                    off.push(found.keys.clone());
                }
            }
            let (entry, file) = (entry.take(), opened.file);
            if entry.is_none() && (file.bare.is_none() || (off.is_empty() && !file.was_edited())) {
                continue;
            }
            let bare = file.bare.clone();
            let rewritten =
                blocking(move || mews_clients::connect(client, bare.as_deref(), entry.as_ref(), &off)).await;
            let (new, undo) = rewritten.map_err(|cause| unusable_file(&file.path, &cause))?;
            rewrites.push(Rewrite { file, new, undo });
        }

        let editing = self.begin_edit().await?;
        let agents = self.agents();
        let own_agent = earlier
            .as_ref()
            .and_then(|earlier| agents.iter().find(|agent| agent.name == earlier.agent && !agent.read_only));
        let is_taken = |name: &str| agents.iter().any(|agent| agent.name == name);
        let agent = own_agent.map_or_else(|| free_name(client.id(), None, is_taken), |agent| agent.name.clone());
        let first_file = rewrites[0].file.path.clone();
        Record::write(&self.store, client, &places, &agent, rewrites).await?;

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
        Ok(Connected { client, exposed: file::is_exposed(&first_file) })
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
        let Some(record) = Record::load(&self.store, client, &places).await? else {
            return Err(Error::new(ErrorKind::Conflict, "client_not_connected").with("name", client.name()));
        };
        record.restore_files().await?;
        if self.agent(&record.agent).is_ok_and(|agent| !agent.read_only) {
            self.delete_agent(operator, &record.agent, &IfMatch::ANY).await?;
        }
        Record::delete(&self.store, client, &places).await?;
        self.record_change(operator, "client.disconnect", client.id(), None).await?;
        self.client_info(client, &places, language).await
    }
}
