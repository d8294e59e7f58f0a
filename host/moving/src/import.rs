//! Taking over the servers that clients have configured.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::future::join_all;
use mews_admin::agents::Agents;
use mews_admin::client_records::unusable_file;
use mews_admin::edits::Edits;
use mews_admin::etag::IfMatch;
use mews_admin::references::References;
use mews_admin::servers::Servers;
use mews_callers::Operator;
use mews_clients::{Origin, Places, Source, Values};
use mews_config::{Permission, ServerConfig, Variables};
use mews_contract::{
    ClientFile, Error, ErrorKind, FoundIn, ImportStatus, ImportedServer, JsonObject, Result, ServerImport, UsedVariable,
};
use mews_gateway::Launcher;
use mews_routing::{Current, Declared, Snapshot, names};
use mews_runtime::blocking;
use mews_store::Store;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::common::{client_places, declared_servers, unreadable_text};
use crate::grouping::{Plan, PlannedEntry, Planner};
use crate::provenance::Provenance;
use crate::sources::on_this_machine;

/// What an import may change in a server that is present.
const UPDATED_KEYS: [&str; 10] =
    ["projects", "clients", "alias", "cwd", "isolation", "timeouts", "oauth", "enabled", "permission", "allowReads"];

#[derive(Clone, Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[schema(as = ServerImportInput)]
pub struct ImportInput {
    /// A client's file, or a YAML list of servers. Without it, the clients' files on Mews's machine are read.
    pub text: Option<String>,
    /// Where `text` lies on Mews's machine, which tells its client and what its relative paths mean.
    pub file: Option<String>,
    /// A project whose own files are read too.
    pub project: Option<String>,
    pub places: Places,
    pub level: ImportLevel,
    /// Also set `level` on the servers that were imported earlier, except those that are set to `never`.
    pub change_level: bool,
    /// The names of the preview to import. Default: all.
    pub only: Option<Vec<String>>,
    /// Values to seal in the place of variables.
    #[schema(value_type = std::collections::HashMap<String, String>)]
    pub values: Values,
    /// Values for one new server, by its name in the preview. They come before `values`.
    #[schema(value_type = std::collections::HashMap<String, std::collections::HashMap<String, String>>)]
    pub server_values: BTreeMap<String, Values>,
}

/// Who asks before a tool runs. Policies apply at every level.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum ImportLevel {
    /// Mews asks for everything.
    #[default]
    Ask,
    /// Mews asks unless a tool says that it only reads.
    Writes,
    /// The asking is left to the client.
    Client,
}

pub struct Candidate {
    pub shown: ImportedServer,
    pub plan: Plan,
}

pub struct Preview {
    pub candidates: Vec<Candidate>,
    files: Vec<ClientFile>,
    pub provenance: Arc<Provenance>,
}

fn shown(path: &Option<PathBuf>) -> Option<String> {
    path.as_ref().map(|path| path.display().to_string())
}

impl ImportLevel {
    fn set(self, config: &mut ServerConfig) {
        config.permission = if self == Self::Client { Permission::Always } else { Permission::Ask };
        config.allow_reads = self == Self::Writes;
    }
}

fn refuse(server: &mut ImportedServer, error: &Error, language: &str) {
    server.status = ImportStatus::Refused;
    (server.error, server.code) = (Some(error.message(language)), Some(error.code().to_owned()));
}

fn imported_server(plan: &Plan, values: &Values) -> ImportedServer {
    let place = |PlannedEntry { found, .. }: &PlannedEntry| FoundIn {
        client: found.origin.client,
        file: shown(&found.origin.file),
        name: found.name.clone(),
    };
    let written = plan.entries[0].written.as_ref();
    let has_value = |name: &str| values.contains_key(name) || std::env::var(name).is_ok();
    let variables = written.iter().flat_map(|written| &written.variables).map(|variable| UsedVariable {
        name: variable.name.clone(),
        missing: !variable.is_optional && !has_value(&variable.name),
    });
    let is_as_planned =
        |server: &Declared| server.config == plan.config && plan.entries.iter().all(|entry| entry.link.is_none());
    ImportedServer {
        name: plan.name.clone(),
        status: match &plan.present {
            None => ImportStatus::New,
            Some(server) if is_as_planned(server) => ImportStatus::Present,
            Some(_) => ImportStatus::Outdated,
        },
        transport: written.map(|written| written.config.transport()),
        target: written.map(|written| written.config.shown_target()).unwrap_or_default(),
        enabled: written.is_some() && plan.config.enabled,
        clients: plan.config.clients.clone(),
        projects: plan.config.projects.clone(),
        alias: plan.config.alias.clone(),
        found_in: plan.entries.iter().map(place).collect(),
        variables: variables.collect(),
        reads: written.iter().flat_map(|written| &written.files).map(|file| file.display().to_string()).collect(),
        server_status: None,
        error: None,
        code: None,
    }
}

impl ImportInput {
    /// Without those that were left empty.
    fn values_for(&self, server: &str) -> Values {
        let given = self.values.iter().chain(self.server_values.get(server).into_iter().flatten());
        given.filter(|(_, value)| !value.is_empty()).map(|(name, value)| (name.clone(), value.clone())).collect()
    }

    /// Sets the plan's level and its own values. Gives it with a stand-in for every variable that is still missing,
    /// for the policies to judge.
    fn complete(&self, plan: &mut Plan, provenance: &Provenance) -> mews_clients::Result<ServerConfig> {
        let (PlannedEntry { found, written: Some(written), .. }, None) = (&plan.entries[0], &plan.fault) else {
            return Err(plan.fault.take().expect("an entry that is no server has a fault"));
        };
        if plan.present.is_some() || plan.unscoped.is_some() {
            let is_imported = plan.unscoped.is_some() || plan.present.iter().any(|one| provenance.is_linked(one));
            if self.change_level && is_imported && plan.config.permission != Permission::Never {
                self.level.set(&mut plan.config);
            }
            return Ok(plan.config.clone());
        }
        let filled = |values: &Values| {
            let ServerConfig { projects, clients, alias, .. } = plan.config.clone();
            found.server(values).map(|server| ServerConfig { projects, clients, alias, ..server.scoped() })
        };
        let values = self.values_for(&plan.name);
        let stand_ins = written.variables.iter().map(|variable| (variable.name.clone(), "unknown".to_owned()));
        let guessed = filled(&stand_ins.chain(values.clone()).collect());
        plan.config = filled(&values)?;
        self.level.set(&mut plan.config);
        Ok(guessed.unwrap_or_else(|_| plan.config.clone()))
    }
}

pub struct Importer {
    pub(crate) store: Store,
    pub(crate) snapshot: Arc<Current>,
    pub(crate) variables: Variables,
    pub(crate) launcher: Arc<Launcher>,
    pub(crate) edits: Arc<Edits>,
    pub(crate) references: Arc<References>,
    pub(crate) servers: Arc<Servers>,
    pub(crate) agents: Arc<Agents>,
}

impl Importer {
    /// What an import would do. It changes nothing.
    pub async fn preview_servers(&self, input: ImportInput, own_url: &str, language: &str) -> Result<ServerImport> {
        let Preview { candidates, files, .. } = self.plan_import(input, own_url, language).await?;
        Ok(ServerImport { servers: candidates.into_iter().map(|candidate| candidate.shown).collect(), files })
    }

    /// Adds the new servers and updates the outdated ones.
    pub async fn import_servers(
        &self,
        operator: &Operator,
        input: ImportInput,
        own_url: &str,
        language: &str,
    ) -> Result<ServerImport> {
        let (only, with_values) = (input.only.clone(), Vec::from_iter(input.server_values.keys().cloned()));
        let preview = self.plan_import(input, own_url, language).await?;
        let is_unknown = |name: &&String| preview.candidates.iter().all(|one| one.shown.name != **name);
        if let Some(unknown) = only.iter().flatten().chain(&with_values).find(is_unknown) {
            return Err(Error::not_found("server_not_found", unknown));
        }
        let is_chosen = |plan: &Plan| only.as_ref().is_none_or(|only| only.contains(&plan.name));
        self.carry_out(operator, preview, is_chosen, language).await
    }

    /// A server that fails does not hold up the others.
    pub async fn carry_out(
        &self,
        operator: &Operator,
        Preview { mut candidates, files, provenance }: Preview,
        is_chosen: impl Fn(&Plan) -> bool,
        language: &str,
    ) -> Result<ServerImport> {
        let mut savings = Vec::new();
        for Candidate { shown, plan } in &mut candidates {
            if matches!(shown.status, ImportStatus::New | ImportStatus::Outdated) && is_chosen(plan) {
                savings.push(async move {
                    if let Err(error) = self.save_imported(operator, plan, shown, language).await {
                        refuse(shown, &error, language);
                    }
                });
            }
        }
        join_all(savings).await;

        let is_saved = |one: &Candidate| matches!(one.shown.status, ImportStatus::Added | ImportStatus::Updated);
        for old in candidates.iter().filter_map(|one| one.plan.unscoped.as_ref()) {
            if candidates.iter().all(|one| one.plan.unscoped.as_ref() != Some(old) || is_saved(one)) {
                provenance.mark_scoped(&self.store, old).await?;
            }
        }
        Ok(ServerImport { servers: candidates.into_iter().map(|candidate| candidate.shown).collect(), files })
    }

    async fn save_imported(
        &self,
        operator: &Operator,
        plan: &Plan,
        shown: &mut ImportedServer,
        language: &str,
    ) -> Result<()> {
        let keys = json!(plan.config);
        let (status, server) = if let Some(present) = &plan.present {
            let before = json!(present.config);
            let changed = UPDATED_KEYS.into_iter().filter(|key| keys[key] != before[key]);
            let patch: JsonObject = changed.map(|key| (key.to_owned(), keys[key].clone())).collect();
            (
                ImportStatus::Updated,
                self.servers.update_server(operator, present.id(), patch, &IfMatch::ANY, language).await?.0,
            )
        } else {
            let mut input = keys.as_object().cloned().unwrap_or_default();
            input.insert("name".into(), plan.name.as_str().into());
            if let Some(original) = &plan.unscoped {
                // The copy must not be a way around them.
                if self.references.rules_name(original, &plan.name).await? {
                    input.insert("enabled".into(), false.into());
                    shown.enabled = false;
                }
                self.copy_restrictions(operator, &original.name, &plan.name).await?;
            }
            (ImportStatus::Added, self.servers.add_server(operator, input, language).await?)
        };
        for (entry, files) in plan.entries.iter().filter_map(|entry| entry.link.as_ref()) {
            Provenance::link(&self.store, entry, &server.id, files).await?;
        }
        (shown.status, shown.server_status) = (status, Some(server.status));
        (shown.error, shown.code) = (server.error, server.error_code);
        Ok(())
    }

    /// What an agent may not do freely with a server, it may not do with its copy.
    async fn copy_restrictions(&self, operator: &Operator, original: &str, copy: &str) -> Result<()> {
        let (snapshot, prefix) = (self.snapshot.load_full(), format!("mcp_{original}_"));
        for agent in snapshot.agents.values().filter(|agent| !agent.in_config_file) {
            let mut permissions = JsonObject::new();
            let written = json!(agent.config.permissions);
            for (tool, permission) in written.as_object().into_iter().flatten() {
                permissions
                    .extend(tool.strip_prefix(&prefix).map(|tool| (format!("mcp_{copy}_{tool}"), permission.clone())));
            }
            for (tool, permission) in agent.grants.get(original).into_iter().flatten() {
                permissions.insert(names::id(copy, tool, true), json!(permission));
            }
            permissions.retain(|_, permission| permission != "always");
            if !permissions.is_empty() {
                let keys = JsonObject::from_iter([("permissions".into(), permissions.into())]);
                self.agents.update_agent(operator, &agent.name, keys, &IfMatch::ANY).await?;
            }
        }
        Ok(())
    }

    async fn client_sources(&self, input: &ImportInput) -> Result<Vec<Source>> {
        let places = client_places(&self.snapshot.config(), input.places.clone());
        let (file, project) = (input.file.as_ref().map(PathBuf::from), input.project.as_ref().map(PathBuf::from));
        if file.iter().chain(&project).any(|path| !path.is_absolute()) {
            return Err(Error::invalid("`file` and `project` take a whole path"));
        }
        let Some(text) = input.text.clone() else {
            return on_this_machine(&self.store, places?, project).await;
        };
        // Where Mews is hosted, the path means nothing.
        let origin = file.zip(places.ok()).map(|(file, places)| Origin::of(&file, &places)).unwrap_or_default();
        let source = blocking(move || Source { entries: origin.entries(&text), origin }).await;
        match &source.entries {
            Err(cause) => Err(unreadable_text(cause)),
            Ok(_) => Ok(vec![source]),
        }
    }

    pub async fn plan_import(&self, input: ImportInput, own_url: &str, language: &str) -> Result<Preview> {
        let sources = self.client_sources(&input).await?;
        let file = |Source { origin, entries }: &Source| ClientFile {
            client: origin.client,
            path: shown(&origin.file),
            servers: entries.as_ref().map_or(0, Vec::len),
            error: (entries.as_ref().err())
                .map(|cause| unusable_file(origin.file.as_deref().unwrap_or(Path::new("")), cause).message(language)),
        };
        let files = sources.iter().map(file).collect();
        let (snapshot, provenance) = (self.snapshot.load_full(), Arc::new(Provenance::load(&self.store).await?));
        let (known, imported, own_endpoint) = (snapshot.clone(), provenance.clone(), format!("{own_url}/mcp"));
        let plans = blocking(move || {
            let planner = Planner {
                servers: &declared_servers(&known),
                provenance: &imported,
                values: &input.values,
                is_shared: input.text.is_some(),
                own_endpoint: &own_endpoint,
            };
            let plans = planner.plan(sources.into_iter().flat_map(|file| file.entries.unwrap_or_default()).collect());
            let complete = |mut plan: Plan| {
                let guessed = input.complete(&mut plan, &imported);
                (imported_server(&plan, &input.values_for(&plan.name)), plan, guessed)
            };
            plans.into_iter().map(complete).collect::<Vec<_>>()
        });

        let mut candidates = Vec::new();
        for (mut shown, plan, guessed) in plans.await {
            let objection = match guessed {
                Err(cause) => {
                    Some(Error::new(ErrorKind::Invalid, "entry_unsupported").with("cause", cause.message_in(language)))
                }
                Ok(_) if plan.present.is_some() => None,
                Ok(guessed) => self.objection(&snapshot, &plan.name, &plan.config, guessed).await,
            };
            objection.iter().for_each(|error| refuse(&mut shown, error, language));
            candidates.push(Candidate { shown, plan });
        }
        Ok(Preview { candidates, files, provenance })
    }

    /// Why the server would not be saved, or would be blocked once its variables are set.
    async fn objection(
        &self,
        snapshot: &Snapshot,
        name: &str,
        config: &ServerConfig,
        guessed: ServerConfig,
    ) -> Option<Error> {
        let declared = |config| Declared { name: name.into(), config, record: None };
        let error = self.launcher.admit(&declared(config.clone()), &snapshot.config, &snapshot.plugins).await.err()?;
        if error.code() != "variable_unset" {
            return Some(error);
        }
        let error = self.launcher.admit(&declared(guessed), &snapshot.config, &snapshot.plugins).await.err();
        error.filter(|error| error.kind == ErrorKind::Conflict)
    }
}
