//! Writing Mews into a client's files, with an agent of its own, and taking it out again.

use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::try_join_all;
use indexmap::IndexMap;
use mews_admin::agents::{Agents, TOKEN_PREFIX};
use mews_admin::client_records::{NO_NAME, ONE_AT_A_TIME, Record};
use mews_admin::edits::Edits;
use mews_admin::etag::IfMatch;
use mews_callers::Operator;
use mews_clients::{Client, Gate, Places, file, free_name};
use mews_config::{Permission, Variables};
use mews_contract::{ClientInfo, Connected, Error, ErrorKind, JsonObject, Result};
use mews_gateway::{Authenticator, Plugins, Reconciler};
use mews_oauth::SignIns;
use mews_routing::Current;
use mews_runtime::blocking;
use mews_store::{Store, new_token};
use serde_json::{Value, json};

use crate::client_files::first_file;
use crate::common::client_places;
use crate::differences::differences;
use crate::plan::{Fate, Health, Plan};

/// Which of a client's imported entries `connect` switches off.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SwitchOff {
    Nothing,
    /// The person loses no server by it.
    Working,
    All,
}

#[derive(Clone, Copy)]
pub struct Choices {
    pub switch_off: SwitchOff,
    /// Leave each server's own permission in force, so that Mews may ask as well as the client.
    pub ask: bool,
}

impl Choices {
    pub const USUAL: Self = Self { switch_off: SwitchOff::Working, ask: false };
}

type Permissions = IndexMap<String, Permission>;

/// The setting that holds the permissions which `connect` last gave an agent, and may take back.
pub fn given_to(agent: &str) -> String {
    format!("connect-permissions:{agent}")
}

/// The change to an agent's permissions. What the person has set or removed since the last `connect` stays so.
fn permission_changes(held: &Permissions, given: &Permissions, wanted: &Permissions) -> JsonObject {
    let is_untouched = |tool: &String| held.get(tool) == given.get(tool);
    // What the client denies is denied again, unless the person has given that tool a permission.
    let is_due = |(tool, permission): &(&String, &Permission)| {
        is_untouched(tool) || (**permission == Permission::Never && !held.contains_key(*tool))
    };
    let stale = given.keys().filter(|tool| is_untouched(tool)).map(|tool| (tool.clone(), Value::Null));
    stale.chain(wanted.iter().filter(is_due).map(|(tool, permission)| (tool.clone(), json!(permission)))).collect()
}

fn described(
    client: Client,
    places: &Places,
    record: &Option<Record>,
    plan: Result<&Plan, &Error>,
    language: &str,
) -> ClientInfo {
    let mut info = ClientInfo {
        id: client,
        name: client.name().into(),
        installed: client.is_installed(places),
        file: first_file(client, places, record).display().to_string(),
        connected: record.is_some(),
        locked_out: false,
        agent: record.as_ref().map(|record| record.agent.clone()).filter(|agent| agent != NO_NAME),
        imported: Vec::new(),
        failing: Vec::new(),
        staying: Vec::new(),
        others: Vec::new(),
        switched_off: Vec::new(),
        differences: plan.map(|plan| differences(plan, language)).unwrap_or_default(),
        error: plan.err().map(|error| error.message(language)),
    };
    for one in plan.iter().flat_map(|plan| &plan.entries).filter(|one| one.entry.is_on) {
        let name = &one.entry.found.name;
        if matches!(one.health, Some(Health::Failing | Health::WantsSignIn)) {
            info.failing.push(name.clone());
        }
        match one.health {
            _ if one.entry.was_moved => info.switched_off.push(name.clone()),
            Some(_) => {
                info.imported.push(name.clone());
                info.staying.extend(matches!(one.fate, Fate::Held(_) | Fate::InProjectFile).then(|| name.clone()));
            }
            None if one.entry.is_own => info.others.push(name.clone()),
            None => {}
        }
    }
    info
}

pub struct Connector {
    pub(crate) store: Store,
    pub(crate) snapshot: Arc<Current>,
    pub(crate) sign_ins: Arc<SignIns>,
    pub(crate) variables: Variables,
    pub(crate) auth: Arc<Authenticator>,
    pub(crate) plugins: Arc<Plugins>,
    pub(crate) reconciler: Arc<Reconciler>,
    pub(crate) edits: Arc<Edits>,
    pub(crate) agents: Arc<Agents>,
}

impl Connector {
    /// It waits for no server, so its `differences` are those of the moment.
    pub async fn clients(&self, places: Places, language: &str) -> Result<Vec<ClientInfo>> {
        let places = client_places(&self.snapshot.config(), places)?;
        try_join_all(Client::ALL.map(|client| self.client_info(client, &places, Choices::USUAL, false, language))).await
    }

    /// What `connect` would do. It changes nothing.
    pub async fn preview_client(
        &self,
        client: Client,
        places: Places,
        choices: Choices,
        language: &str,
    ) -> Result<ClientInfo> {
        self.client_info(client, &client_places(&self.snapshot.config(), places)?, choices, true, language).await
    }

    async fn client_info(
        &self,
        client: Client,
        places: &Places,
        choices: Choices,
        waits: bool,
        language: &str,
    ) -> Result<ClientInfo> {
        let record = Record::load(&self.store, client, places).await?;
        let plan = Plan::new(self, client, places, &record, choices, waits).await;
        let info = described(client, places, &record, plan.as_ref(), language);
        let path = PathBuf::from(&info.file);
        let text = blocking(move || file::read(&path)).await.ok().flatten().unwrap_or_default();
        let mut words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
        let has_token = words.any(|word| word.starts_with(TOKEN_PREFIX) && self.auth.agent_identity(word).is_some());
        Ok(ClientInfo { locked_out: info.connected && !has_token, ..info })
    }

    /// `url` and `helper` are as in [`Gate`]. For a client that is connected, it brings everything up to date.
    pub async fn connect_client(
        &self,
        operator: &Operator,
        client: Client,
        places: Places,
        choices: Choices,
        (url, helper): (&str, &str),
        language: &str,
    ) -> Result<Connected> {
        let (places, _alone) = (client_places(&self.snapshot.config(), places)?, ONE_AT_A_TIME.lock().await);
        let earlier = Record::load(&self.store, client, &places).await?;
        let token = new_token(TOKEN_PREFIX);
        let entry = client.entry(client.ways()[0], &Gate { url, helper, token: &token });
        let plan = Plan::new(self, client, &places, &earlier, choices, true).await?;
        let (wanted, revocable) = (plan.permissions(), plan.revocable_permissions());
        let rewrites = blocking(move || plan.rewrites(entry)).await?;

        let editing = self.edits.begin_edit().await?;
        let agents = self.agents.agents();
        let own_agent = earlier
            .as_ref()
            .and_then(|earlier| agents.iter().find(|agent| agent.name == earlier.agent && !agent.read_only));
        // A new agent would have none of the permissions that the file gives that one.
        let mut declared = agents.iter().filter(|agent| agent.read_only && own_agent.is_none());
        if let Some(declared) = declared.find(|agent| agent.client.as_deref() == Some(client.id())) {
            let refusal = Error::new(ErrorKind::Conflict, "client_agent_declared");
            return Err(refusal.with("name", &declared.name).with("id", client.id()));
        }
        let is_taken = |name: &str| agents.iter().any(|agent| agent.name == name);
        let agent = own_agent.map_or_else(|| free_name(client.id(), None, is_taken), |agent| agent.name.clone());
        let given = self.store.setting(&given_to(&agent)).await?.filter(|_| own_agent.is_some());
        let given = given.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default();
        // The policies learn of the files from the record.
        let protect = async {
            self.plugins.reload().await?;
            self.reconciler.reconcile().await
        };
        Record::write(&self.store, client, &places, &agent, rewrites, protect).await?;

        let held = own_agent.map(|agent| agent.permissions.clone()).unwrap_or_default();
        let permissions = permission_changes(&held, &given, &wanted).into();
        let keys = [("token", json!(token)), ("client", json!(client.id())), ("permissions", permissions)];
        let mut keys = JsonObject::from_iter(keys.map(|(key, value)| (key.to_owned(), value)));
        if own_agent.is_some() {
            self.agents.update_agent_within(&editing, operator, &agent, keys).await?;
        } else {
            keys.extend([("name".into(), json!(agent)), ("attended".into(), json!(true))]);
            self.agents.add_agent_within(&editing, operator, keys).await?;
        }
        self.store.set_setting(&given_to(&agent), &json!(revocable).to_string()).await?;
        drop(editing);
        self.edits.record_change(operator, "client.connect", client.id(), Some(json!({"agent": agent}))).await?;
        let info = self.client_info(client, &places, choices, true, language).await?;
        let record = Record::load(&self.store, client, &places).await?;
        let exposed = record.iter().flat_map(Record::files_with_token).any(file::is_exposed);
        Ok(Connected { client: info, exposed })
    }

    /// Undoes `connect`, and removes the agent that it made.
    pub async fn disconnect_client(
        &self,
        operator: &Operator,
        client: Client,
        places: Places,
        language: &str,
    ) -> Result<ClientInfo> {
        let (places, _alone) = (client_places(&self.snapshot.config(), places)?, ONE_AT_A_TIME.lock().await);
        let Some(record) = Record::load(&self.store, client, &places).await? else {
            return Err(Error::new(ErrorKind::Conflict, "client_not_connected").with("name", client.name()));
        };
        record.restore_files().await?;
        if self.agents.agent(&record.agent).is_ok_and(|agent| !agent.read_only) {
            self.agents.delete_agent(operator, &record.agent, &IfMatch::ANY).await?;
        }
        self.store.delete_setting(&given_to(&record.agent)).await?;
        Record::delete(&self.store, client, &places).await?;
        self.edits.record_change(operator, "client.disconnect", client.id(), None).await?;
        self.client_info(client, &places, Choices::USUAL, false, language).await
    }
}
