//! Adding, changing, testing and removing servers.

pub mod definitions;
mod starter;

use std::sync::Arc;

use mews_callers::Operator;
use mews_config::ServerConfig;
use mews_contract::{Error, ErrorKind, JsonObject, LastTest, LeftOut, Result, ServerInfo, ToolInfo};
use mews_decision::Approvals;
use mews_gateway::{Launcher, Plugins, Probes, Reconciler};
use mews_routing::{Current, Declared, Entry, EntryStatus, FIRST_CONNECTION, MEDIA_OWNER, Snapshot};
use mews_runtime::{Clock, timestamp};
use mews_store::{Sealer, ServerRecord, ServerTest, Store, new_id};
use mews_upstream::State;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::time::timeout;
use utoipa::ToSchema;

use crate::changes::{Redacted, difference, shown_config};
use crate::client_records::keep_client_rules;
use crate::edits::Edits;
use crate::etag::{IfMatch, etag};
use crate::input::{declared_in_file, name_taken, take_name};
use crate::references::References;
use crate::sign_ins::SignInFlows;

const OUTPUT_ONLY: [&str; 19] = [
    "id",
    "etag",
    "status",
    "error",
    "errorCode",
    "warnings",
    "blocked",
    "authType",
    "signIns",
    "ownedBy",
    "readOnly",
    "target",
    "protocolVersion",
    "stderr",
    "toolCount",
    "resourceCount",
    "promptCount",
    "lastTest",
    "needsReview",
];

#[derive(Serialize, ToSchema)]
pub struct Tested {
    pub ok: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<Vec<ToolInfo>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Refreshed {
    pub ok: bool,
    pub tools: usize,
    pub resources: usize,
    pub prompts: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<String>,
}

fn server_etag(server: &Declared, sealer: &Sealer) -> String {
    let stored = server.record.as_ref().map(|record| (&record.config.0, record.updated_at));
    etag(sealer, &json!(["server", server.id(), server.name, stored]))
}

fn redacted_server(server: &Declared) -> Option<Redacted> {
    Some(Redacted::server(&server.name, &server.config))
}

pub fn server_info(
    entry: &Entry,
    snapshot: &Snapshot,
    tests: &[ServerTest],
    sealer: &Sealer,
    language: &str,
) -> ServerInfo {
    let Declared { name, config, record } = &entry.declared;
    let live = entry.server().map(|server| (server, server.upstream.status()));
    let offer = snapshot.source(name).and_then(|source| source.offer.as_deref());
    let (status, error) = match (&entry.status, &live) {
        // It has connected since this snapshot was made, so its tools are not served yet.
        (_, Some((server, status)))
            if status.state == State::Connected && offer.is_none() && server.upstream.listing().is_some() =>
        {
            (State::Connecting.as_str(), None)
        }
        (_, Some((server, status))) => (status.state.as_str(), status.error.as_ref().map(|error| server.error(error))),
        (EntryStatus::Blocked(error), _) => ("blocked", Some(error.clone())),
        (EntryStatus::Invalid(error), _) => ("error", Some(error.clone())),
        _ => ("disabled", None),
    };
    let code = error.as_ref().map(Error::code);
    let has_key =
        config.api_key.is_some() || config.headers.iter().any(|(header, value)| mews_config::is_secret(header, value));
    ServerInfo {
        id: entry.declared.id().to_owned(),
        etag: server_etag(&entry.declared, sealer),
        name: name.to_string(),
        transport: config.transport(),
        config: shown_config(config),
        target: config.shown_target(),
        blocked: code.filter(|_| status == "blocked").map(|code| code.trim_end_matches("_blocked").to_owned()),
        status: status.into(),
        error: error.as_ref().map(|error| error.message(language)),
        error_code: code.map(String::from),
        warnings: config
            .warnings()
            .into_iter()
            .chain(offer.into_iter().flat_map(|offer| offer.warnings.clone()))
            .collect(),
        auth_type: if has_key { "bearer".into() } else { "none".into() },
        sign_ins: Vec::new(),
        owned_by: record.as_ref().and_then(|record| record.owned_by.clone()),
        read_only: record.is_none(),
        protocol_version: live.as_ref().and_then(|(_, status)| Some(status.revision?.as_str().into())),
        stderr: live.as_ref().map(|(_, status)| status.stderr.clone()).unwrap_or_default(),
        tool_count: offer.map_or(0, |offer| offer.tools.len()),
        resource_count: offer.map_or(0, |offer| offer.resources.len()),
        prompt_count: offer.map_or(0, |offer| offer.prompts.len()),
        needs_review: snapshot.unaccepted(name).len(),
        last_test: tests
            .iter()
            .find(|test| *test.server == **name)
            .and_then(|test| serde_json::from_str(&test.result).ok()),
    }
}

pub struct Servers {
    pub(crate) store: Store,
    pub(crate) clock: Clock,
    pub(crate) snapshot: Arc<Current>,
    pub(crate) approvals: Arc<Approvals>,
    pub(crate) plugins: Arc<Plugins>,
    pub(crate) probes: Arc<Probes>,
    pub(crate) launcher: Arc<Launcher>,
    pub(crate) reconciler: Arc<Reconciler>,
    pub(crate) edits: Arc<Edits>,
    pub(crate) references: Arc<References>,
    pub(crate) sign_in_flows: Arc<SignInFlows>,
}

impl Servers {
    pub async fn servers(&self, language: &str) -> Result<Vec<ServerInfo>> {
        let (tests, snapshot) = (self.store.server_tests().await?, self.reconciler.settled_snapshot().await);
        let mut servers: Vec<_> = snapshot
            .listed_entries()
            .map(|entry| server_info(entry, &snapshot, &tests, self.store.sealer(), language))
            .collect();
        self.sign_in_flows.add_sign_ins(&snapshot, &mut servers, language).await?;
        Ok(servers)
    }

    pub fn left_out_servers(&self, language: &str) -> Vec<LeftOut> {
        let describe = |entry: &Arc<Entry>| {
            Some(LeftOut { name: entry.declared.name.to_string(), error: entry.left_out()?.message(language) })
        };
        self.snapshot.load().entries.iter().filter_map(describe).collect()
    }

    pub async fn server(&self, id: &str, language: &str) -> Result<ServerInfo> {
        let (tests, snapshot) = (self.store.server_tests().await?, self.reconciler.settled_snapshot().await);
        let mut server = server_info(snapshot.entry(id)?, &snapshot, &tests, self.store.sealer(), language);
        self.sign_in_flows.add_sign_ins(&snapshot, std::slice::from_mut(&mut server), language).await?;
        Ok(server)
    }

    /// Saves the server also when its first connection fails.
    pub async fn add_server(&self, operator: &Operator, input: JsonObject, language: &str) -> Result<ServerInfo> {
        self.add_server_from(operator, input, None, language).await
    }

    pub async fn add_server_from(
        &self,
        operator: &Operator,
        mut input: JsonObject,
        catalog_id: Option<String>,
        language: &str,
    ) -> Result<ServerInfo> {
        let name = take_name(&mut input, &OUTPUT_ONLY)?.ok_or_else(|| Error::invalid("name: required"))?;
        let config = ServerConfig::from_json(&input).map_err(Error::invalid)?;
        let record = self.new_record(name, &json!(config));
        let record = ServerRecord { owned_by: self.owner_of_entry(catalog_id.as_deref()).await?, catalog_id, ..record };
        let editing = self.edits.begin_edit().await?;
        let added = self.checked(&record, config).await?;
        // A server of the config file may have had this name, and left its grants behind.
        self.store.forget_server(&record.name).await?;
        self.store.insert_server(&record).await?;
        self.edits.changed(operator, "server.add", &record.name, difference(None, redacted_server(&added))).await?;
        drop(editing);
        self.once_connected(&record.id, language).await
    }

    fn new_record(&self, name: String, config: &Value) -> ServerRecord {
        let (id, config, now) = (new_id("srv"), config.to_string().into(), self.clock.now());
        ServerRecord { id, name, config, owned_by: None, catalog_id: None, created_at: now, updated_at: now }
    }

    /// Also returns warnings of what names the server and could not follow the change.
    pub async fn update_server(
        &self,
        operator: &Operator,
        id: &str,
        mut input: JsonObject,
        if_match: &IfMatch,
        language: &str,
    ) -> Result<(ServerInfo, Vec<Error>)> {
        let name = take_name(&mut input, &OUTPUT_ONLY)?;
        let editing = self.edits.begin_edit().await?;
        let before = self.snapshot.load().entry(id)?.clone();
        let old = before.declared.record.clone().ok_or_else(|| declared_in_file(&before.declared.name))?;
        if_match.check(&server_etag(&before.declared, self.store.sealer()), &old.name)?;
        let config = before.declared.config.updated(&input).map_err(Error::invalid)?;
        let (name, stored) = (name.unwrap_or_else(|| old.name.clone()), json!(config).to_string().into());
        let record = ServerRecord { name, config: stored, updated_at: self.clock.now(), ..old };
        let updated = self.checked(&record, config).await?;
        keep_client_rules(&self.store, &before.declared, &updated).await?;
        let following = self.references.follow_server(&editing, &before.declared, Some(&updated)).await?;
        self.store.update_server(&record, &following.rewrites).await?;
        let warnings = self.references.followed(operator, following).await;
        let detail = difference(redacted_server(&before.declared), redacted_server(&updated));
        self.edits.changed(operator, "server.update", &record.name, detail).await?;
        drop(editing);

        let after = self.snapshot.load().entry(&record.id)?.clone();
        if let (Some(old), Some(new)) = (before.server(), after.server())
            && Arc::ptr_eq(&old.upstream, &new.upstream)
        {
            // A failure shows in the status.
            let _ = timeout(FIRST_CONNECTION, new.upstream.refresh()).await;
        }
        Ok((self.once_connected(&record.id, language).await?, warnings?))
    }

    pub async fn delete_server(&self, operator: &Operator, id: &str, if_match: &IfMatch) -> Result<Vec<Error>> {
        let editing = self.edits.begin_edit().await?;
        let declared = self.snapshot.load().entry(id)?.declared.clone();
        let record = declared.record.as_ref().ok_or_else(|| declared_in_file(&declared.name))?;
        if_match.check(&server_etag(&declared, self.store.sealer()), &record.name)?;
        let following = self.references.follow_server(&editing, &declared, None).await?;
        let deletion = async {
            self.store.delete_server(&record.id, &following.rewrites).await?;
            let warnings = self.references.followed(operator, following).await;
            let detail = difference(redacted_server(&declared), None);
            self.edits.changed(operator, "server.delete", &record.name, detail).await?;
            drop(editing);
            self.approvals.settle_runs().await?;
            warnings
        };
        self.sign_in_flows.revoking(|sign_in| sign_in.server == record.name, deletion).await
    }

    /// The `ownedBy` of a server that is installed from this catalog entry.
    pub async fn owner_of_entry(&self, entry: Option<&str>) -> Result<Option<String>> {
        let Some(offer) = entry.and_then(|id| self.plugins.loaded().entry(id).cloned()) else { return Ok(None) };
        let (id, providers) = (&offer.entry.id, offer.catalog.media_providers().await.map_err(|refusal| *refusal)?);
        if providers.iter().all(|provider| provider.id != *id) {
            return Ok(None);
        }
        if self.snapshot.load().entries.iter().any(|entry| entry.media_provider() == Some(id)) {
            return Err(Error::new(ErrorKind::Conflict, "media_provider_exists").with("name", id));
        }
        Ok(Some(MEDIA_OWNER.to_owned()))
    }

    /// Refuses what must not be saved. An unset variable is not that: it may be set at the next start.
    async fn checked(&self, record: &ServerRecord, config: ServerConfig) -> Result<Declared> {
        let snapshot = self.snapshot.load_full();
        let declared = Declared { name: record.name.as_str().into(), config, record: Some(record.clone()) };
        let is_namesake = |other: &Declared| other.name == declared.name && other.id() != record.id;
        match self.launcher.admit(&declared, &snapshot.config, &snapshot.plugins).await {
            Err(error) if error.code() != "variable_unset" => Err(error),
            _ if snapshot.entries.iter().any(|entry| is_namesake(&entry.declared)) => Err(name_taken(&record.name)),
            _ => Ok(declared),
        }
    }

    async fn once_connected(&self, id: &str, language: &str) -> Result<ServerInfo> {
        let entry = self.snapshot.load().entry(id)?.clone();
        if let Some(server) = entry.server() {
            // A slow one is reported as connecting.
            let _ = timeout(FIRST_CONNECTION, server.upstream.settled()).await;
        }
        self.server(id, language).await
    }

    /// Makes a real connection, and keeps the result.
    pub async fn test_server(&self, id: &str, language: &str) -> Result<Tested> {
        let entry = self.reconciler.judge_again(id).await?;
        let probed = async {
            let server = entry.running()?;
            server.upstream.probe().await.map_err(|error| server.error(&error))
        };
        let failure = probed.await.err();
        self.probes.note_probes(vec![(entry.clone(), failure.clone())]).await?;
        let (ok, now) = (failure.is_none(), self.clock.now());
        let (error, code) = failure.map(|error| (error.message(language), error.code().to_owned())).unzip();
        let result = json!(LastTest { ok, error: error.clone(), code: code.clone(), at: timestamp(now) }).to_string();
        self.store
            .put_server_test(&ServerTest { server: entry.declared.name.to_string(), result, tested_at: now })
            .await?;
        Ok(Tested { ok, tools: if ok { Some(self.server_tools(id, language).await?) } else { None }, error, code })
    }

    /// Discovers again what the server offers.
    pub async fn refresh_server(&self, id: &str, language: &str) -> Result<Refreshed> {
        let entry = self.reconciler.judge_again(id).await?;
        let failure = match entry.running() {
            Ok(server) => server.upstream.refresh().await.err().map(|error| server.error(&error)),
            Err(error) if matches!(entry.status, EntryStatus::Blocked(_)) => return Err(error),
            Err(error) => Some(error),
        };
        let ServerInfo { tool_count: tools, resource_count: resources, prompt_count: prompts, .. } =
            self.server(id, language).await?;
        let (error, code) = failure.map(|error| (error.message(language), error.code().to_owned())).unzip();
        Ok(Refreshed { ok: error.is_none(), tools, resources, prompts, error, code })
    }
}
