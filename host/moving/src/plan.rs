//! What `connect` is to do for one client: which entries move, what its rules become, and which files change.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures_util::future::try_join_all;
use indexmap::{IndexMap, IndexSet};
use mews_admin::client_records::{EditableFile, Record, Rewrite, unusable_file};
use mews_clients::rules::{Carried, Obstacle, Rules, Served, carry, known_projects};
use mews_clients::{Addition, Client, Draft, Found, Places};
use mews_config::Permission;
use mews_contract::Result;
use mews_oauth::{AuthorizationServer, SignIns};
use mews_routing::{Declared, Entry, EntryStatus, names};
use mews_runtime::blocking;
use mews_upstream::{State, Status};
use serde_json::Value;

use crate::client_files::{self, ClientEntry, first_file};
use crate::common::counterpart;
use crate::connect::{Choices, Connector, SwitchOff};
use crate::exposure::keys_of;

const DISCOVERY_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Health {
    Working,
    Failing,
    /// It lists its tools for anyone, and names an authorization server at which nobody has signed in.
    WantsSignIn,
}

pub enum Fate {
    Moves,
    /// It is left as it is.
    Stays,
    /// Other people may use the file too, so Mews does not take it out.
    InProjectFile,
    Held(Obstacle),
    /// It is switched off, and leaves its file only because it holds a key that Mews has.
    MovesOff,
}

pub struct Planned {
    pub entry: ClientEntry,
    /// The name of the server that stands for it.
    pub server: Option<String>,
    /// `None` unless Mews is meant to run such a server.
    pub health: Option<Health>,
    pub fate: Fate,
    /// Mews will ask before some of its tools run.
    pub asks: bool,
}

pub struct Plan {
    pub client: Client,
    places: Places,
    record: Option<Record>,
    pub entries: Vec<Planned>,
    pub carried: Carried,
    /// The files in which rules were looked for.
    rule_files: IndexSet<PathBuf>,
    /// The servers that the client gets although it did not have them.
    pub gained: Vec<String>,
    /// The servers that were imported from an entry as it was earlier, such as with another key.
    pub replaced: Vec<String>,
    /// The projects that lie inside a moved entry's own, and so get its server too.
    pub nested: Vec<(String, PathBuf)>,
}

/// A first attempt that is under way has not failed, unless it `waits` for it.
async fn health(sign_ins: &SignIns, entry: &Entry, waits: bool) -> Option<Health> {
    if matches!(entry.status, EntryStatus::Invalid(_) | EntryStatus::Blocked(_)) {
        return Some(Health::Failing);
    }
    let (server, config) = (entry.server()?, &entry.declared.config);
    if waits {
        // The server's timeout bounds this.
        server.upstream.settled().await;
    }
    match server.upstream.status() {
        Status { state: State::Connected | State::Idle, .. } | Status { state: State::Connecting, error: None, .. } => {
        }
        _ => return Some(Health::Failing),
    }
    let has_key = !config.headers.is_empty() || !server.resolved.secrets().is_empty();
    let signed_out = server
        .credentials
        .as_ref()
        .filter(|credentials| !credentials.grants(&sign_ins.rows()).any(|(_, grant)| grant.tokens.is_some()));
    let wants_sign_in = match signed_out {
        Some(credentials) if credentials.web.oauth.client_id.is_some() => true,
        Some(credentials) if !has_key => {
            let discovery =
                tokio::time::timeout(DISCOVERY_TIMEOUT, AuthorizationServer::discover(&credentials.web, None));
            matches!(Box::pin(discovery).await, Ok(Ok(_)))
        }
        _ => false,
    };
    Some(if wants_sign_in { Health::WantsSignIn } else { Health::Working })
}

fn served(found: &Found, entry: &Entry, ask: bool) -> Served {
    let (name, config) = (&entry.declared.name, &entry.declared.config);
    let shown = config.alias.as_deref().unwrap_or(name);
    let id = |tool: &str| (tool.to_owned(), names::id(shown, tool, config.prefix));
    let listing = entry.server().and_then(|server| server.upstream.listing());
    // With `allow_reads`, the person has chosen what Mews is to ask about.
    let is_left_to_client = !ask && config.permission == Permission::Ask && !config.allow_reads;
    Served {
        found: found.clone(),
        server: name.to_string(),
        projects: config.projects.iter().map(PathBuf::from).collect(),
        prefix: if config.prefix { format!("mcp_{shown}_") } else { String::new() },
        has_content: listing
            .as_ref()
            .is_some_and(|all| [&all.prompts, &all.resources, &all.templates].iter().any(|list| !list.is_empty())),
        tools: listing.map(|listing| listing.tools.iter().filter_map(|tool| Some(id(&tool.string("name")?))).collect()),
        permission: is_left_to_client.then_some(Permission::Always),
        usual: config.permission,
    }
}

impl Planned {
    /// With what the rules need to know, if the client is to reach its server through Mews.
    async fn new(
        connector: &Connector,
        entry: ClientEntry,
        choices: Choices,
        waits: bool,
    ) -> Result<(Self, Option<Served>)> {
        let snapshot = connector.snapshot.load_full();
        let counterpart = match &entry.server {
            Some(server) => counterpart(&connector.store, &snapshot, server).await?,
            None => None,
        };
        let health = match counterpart {
            Some(counterpart) => health(&connector.sign_ins, counterpart, waits).await,
            None => None,
        };
        let has_keys = |one: &Entry| !keys_of(&one.declared.config, &connector.variables).is_empty();
        let fate = match (choices.switch_off, health) {
            _ if !entry.is_on && entry.is_own && counterpart.is_some_and(has_keys) => Fate::MovesOff,
            _ if !entry.is_on => Fate::Stays,
            // What is off stays off, also if Mews has since stopped running it.
            _ if entry.was_moved => Fate::Moves,
            _ if !entry.is_own && entry.found.switch().is_none() => Fate::InProjectFile,
            (SwitchOff::All, Some(_)) | (SwitchOff::Working, Some(Health::Working)) => Fate::Moves,
            _ => Fate::Stays,
        };
        let is_served = entry.is_on && !matches!(fate, Fate::InProjectFile);
        let served = counterpart.filter(|_| is_served).map(|one| served(&entry.found, one, choices.ask));
        let asks = served.as_ref().is_some_and(|served| served.permission.unwrap_or(served.usual) == Permission::Ask);
        let server = counterpart.map(|one| one.declared.name.to_string());
        Ok((Self { entry, server, health, fate, asks }, served))
    }

    pub fn moves(&self) -> bool {
        matches!(self.fate, Fate::Moves)
    }

    pub fn goes_through_mews(&self) -> bool {
        self.moves() && self.server.is_some()
    }

    /// The client must not reach its server through Mews: it has it off, or would have each tool twice.
    fn is_kept_from_mews(&self) -> bool {
        !self.entry.is_on || matches!(self.fate, Fate::InProjectFile | Fate::Held(_))
    }

    /// Whether this is a project's entry that stands in for `other`, one for all projects.
    fn overrides(&self, other: &Self) -> bool {
        let (own, other) = (&self.entry.found, &other.entry.found);
        own.name == other.name && own.origin.folder.is_some() && other.origin.folder.is_none()
    }
}

impl Plan {
    /// Unless it `waits` for the servers, it goes by what is known of them at the moment.
    pub async fn new(
        connector: &Connector,
        client: Client,
        places: &Places,
        record: &Option<Record>,
        choices: Choices,
        waits: bool,
    ) -> Result<Self> {
        let snapshot = connector.snapshot.load_full();
        let of_servers = snapshot.entries.iter().flat_map(|entry| &entry.declared.config.projects).map(PathBuf::from);
        let (of_servers, places, record) = (Vec::from_iter(of_servers), places.clone(), record.clone());
        let (places, record, projects, entries) = blocking(move || {
            let is_used = client.is_installed(&places) || record.is_some();
            let projects = if is_used { known_projects(&places, of_servers) } else { Vec::new() };
            let entries = client_files::read(client, &places, &record, &projects);
            (places, record, projects, entries)
        })
        .await;
        let planned = entries?.into_iter().map(|entry| Planned::new(connector, entry, choices, waits));
        let (entries, served): (Vec<_>, Vec<_>) = try_join_all(planned).await?.into_iter().unzip();

        let is_gained = |entry: &&std::sync::Arc<Entry>| {
            let (name, clients) = (&*entry.declared.name, &entry.declared.config.clients);
            entry.server().is_some_and(|server| !server.is_owned)
                && (clients.is_empty() || clients.iter().any(|id| id == client.id()))
                && entries.iter().all(|one: &Planned| one.server.as_deref() != Some(name))
        };
        let is_replaced = |old: &Entry| {
            let Declared { name, config, .. } = &old.declared;
            let stands_in = |one: &Planned| {
                let (Some(written), Some(server)) = (&one.entry.server, &one.server) else { return false };
                written.scope.name == config.alias.as_deref().unwrap_or(name)
                    && snapshot.entry(server).is_ok_and(|new| new.declared.config.projects == config.projects)
            };
            !config.clients.is_empty() && entries.iter().any(stands_in)
        };
        let (mut gained, mut replaced) = (Vec::new(), Vec::new());
        for entry in snapshot.entries.iter().filter(is_gained) {
            if is_replaced(entry) { &mut replaced } else { &mut gained }.push(entry.declared.name.to_string());
        }
        let of_project = entries.iter().filter(|one| one.moves()).map(|one| &one.entry.found);
        let nested = of_project.filter_map(|found| {
            let own = found.origin.folder.as_ref()?;
            Some((found.name.clone(), projects.iter().find(|it| *it != own && it.starts_with(own))?.clone()))
        });
        let (nested, (carried, rule_files)) = (nested.collect(), Default::default());
        let plan = Self { client, places, record, entries, carried, rule_files, gained, replaced, nested };
        Ok(blocking(move || plan.with_rules(&projects, served)).await)
    }

    /// `served` goes with `entries`.
    fn with_rules(mut self, projects: &[PathBuf], served: Vec<Option<Served>>) -> Self {
        let rule_files = RefCell::new(IndexSet::new());
        let texts = |path: &Path| {
            rule_files.borrow_mut().insert(path.to_owned());
            let is_edited = self.record.iter().flat_map(Record::files).any(|edited| edited == path);
            if is_edited {
                Ok(EditableFile::open(path, self.record.as_ref())?.bare)
            } else {
                mews_clients::file::read(path)
            }
        };
        let found: Vec<_> = self.entries.iter().map(|one| &one.entry.found).collect();
        let mut rules = Rules::read(self.client, &self.places, projects, &found, &texts);
        for one in self.entries.iter().filter(|one| !one.moves()) {
            // A project's own server in Mews hides the wider one by itself.
            let is_overridden =
                |wide: &Planned| one.overrides(wide) && (one.server.is_none() || one.server == wide.server);
            if self.entries.iter().any(is_overridden) {
                rules.override_with(&one.entry.found);
            }
        }
        let (positions, served): (Vec<_>, Vec<_>) =
            served.into_iter().enumerate().filter_map(|(position, served)| Some((position, served?))).unzip();
        let mut carried = carry(&rules, &served);
        drop(rules);
        for (index, obstacle) in carried.obstacles.drain(..) {
            self.entries[positions[index]].fate = Fate::Held(obstacle);
        }
        Self { carried, rule_files: rule_files.into_inner(), ..self }
    }

    /// The servers that the client has only in entries which are kept from Mews.
    fn hidden(&self) -> impl Iterator<Item = (String, Permission)> {
        let is_hidden =
            |one: &&Planned| self.entries.iter().all(|other| other.server != one.server || other.is_kept_from_mews());
        let servers = self.entries.iter().filter(|one| one.health.is_some()).filter(is_hidden);
        let servers = servers.filter_map(|one| one.server.as_ref()).chain(&self.replaced);
        servers.map(|server| (format!("mcp_{server}_*"), Permission::Never))
    }

    pub fn permissions(&self) -> IndexMap<String, Permission> {
        self.carried.permissions.clone().into_iter().chain(self.hidden()).collect()
    }

    /// Not the denials, which outlast the rules that they came from: those name tools that the client no longer has.
    pub fn revocable_permissions(&self) -> IndexMap<String, Permission> {
        let allowed = self.carried.permissions.clone().into_iter().filter(|(_, said)| *said != Permission::Never);
        allowed.chain(self.hidden()).collect()
    }

    /// What switches entries off in single projects: those of a project's file, and one that a moved entry hid there.
    fn switches(&self) -> impl Iterator<Item = Addition> {
        let is_needed = |one: &&Planned| {
            !one.entry.is_own
                || self.entries.iter().any(|wide| one.overrides(wide) && wide.entry.is_on && !wide.moves())
        };
        self.entries.iter().filter(|one| one.moves()).filter(is_needed).filter_map(|one| one.entry.found.switch())
    }

    /// The next text of each file that changes, the one that holds Mews first.
    pub fn rewrites(self, entry: Value) -> Result<Vec<Rewrite>> {
        let moving = || self.entries.iter().filter(|one| one.moves()).map(|one| &one.entry);
        let moved = Vec::from_iter(moving().map(|one| &one.found));
        let first = first_file(self.client, &self.places, &self.record);
        // Version 0.1.0 took Copilot CLI's file for one of VS Code's.
        let former = Client::Copilot.user_files(&self.places).into_iter().filter(|_| self.client == Client::Vscode);
        let own = [first.clone()].into_iter().chain(self.client.user_files(&self.places)).chain(former);
        let paths: IndexSet<_> =
            own.chain(self.carried.additions.keys().cloned()).chain(self.rule_files.clone()).collect();

        let mut rewrites = Vec::new();
        for path in paths {
            let off = self.entries.iter().filter(|one| matches!(one.fate, Fate::MovesOff)).map(|one| &one.entry);
            let taken: Vec<_> =
                moving().chain(off).filter(|one| one.is_own && one.found.origin.file.as_ref() == Some(&path)).collect();
            let mut additions = self.carried.additions.get(&path).cloned().unwrap_or_default();
            additions.extend(self.switches().filter(|_| path == first));
            let holds_token = path == first || (self.client.reads_files_apart() && !taken.is_empty());
            let is_edited = self.record.iter().flat_map(Record::files).any(|edited| edited == path);
            if !holds_token && taken.is_empty() && additions.is_empty() && !(is_edited && path.exists()) {
                continue;
            }
            let rewrite = || {
                let file = EditableFile::open(&path, self.record.as_ref())?;
                let mut draft = Draft::of(&path, file.bare.as_deref())?;
                if holds_token {
                    let (mut entry, text) = (entry.clone(), file.text.as_deref().unwrap_or_default());
                    self.client.inherited(text, &moved).into_iter().for_each(|(key, value)| entry[key] = value);
                    draft.set_entry(self.client, &entry)?;
                }
                taken.iter().try_for_each(|one| draft.take(&one.found.keys))?;
                additions.iter().try_for_each(|addition| draft.add(addition))?;
                let (new, undo) = draft.finish()?;
                Ok(Rewrite { file, new, undo, holds_token })
            };
            rewrites.push(rewrite().map_err(|cause| unusable_file(&path, &cause))?);
        }
        Ok(rewrites)
    }
}
