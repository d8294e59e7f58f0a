//! The servers that catalog plugins offer, and installing one.

use std::collections::BTreeMap;
use std::sync::Arc;

use mews_plugins::{CatalogEntry, Entry, Launch, LicenceClass, Section, ServerFacts, Target};
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::JsonObject;
use super::servers::ServerInfo;
use crate::secrets::Secrets;
use crate::server::without_secrets;
use crate::{Error, ErrorKind, Gateway, Operator, Result, judge};

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct EntryInfo {
    /// Also the name of the installed server.
    pub id: String,
    pub name: String,
    pub description: String,
    pub author: String,
    pub repository: Option<String>,
    pub category: String,
    /// Markdown.
    pub setup_guide: String,
    pub licence: String,
    /// `mit_compatible`, `copyleft`, `proprietary` or `unknown`.
    pub licence_class: &'static str,
    /// `ready`, `with_key`, `manual` or `not_available`.
    pub section: &'static str,
    pub inputs: Vec<InputInfo>,
    pub packages: Vec<String>,
    pub memory_store: bool,
    /// The plugin that offers it.
    pub catalog: String,
    /// A server has been installed from it.
    pub installed: bool,
}

#[derive(Serialize, ToSchema)]
pub struct InputInfo {
    pub name: String,
    pub description: String,
    pub required: bool,
    pub secret: bool,
}

impl Gateway {
    pub fn catalog(&self) -> Vec<EntryInfo> {
        self.plugins.loaded().catalog.iter().map(|offer| self.entry_info(offer)).collect()
    }

    pub fn catalog_entry(&self, id: &str) -> Result<EntryInfo> {
        Ok(self.entry_info(&self.offered(id)?))
    }

    pub async fn install_entry(
        self: &Arc<Self>,
        operator: &Operator,
        id: &str,
        mut inputs: BTreeMap<String, String>,
        language: &str,
    ) -> Result<ServerInfo> {
        let offer = self.offered(id)?;
        let entry = &offer.entry;
        // Before anyone is sent to fetch a key for it.
        if entry.memory_store {
            let facts = ServerFacts { name: id.into(), catalog_memory_store: true, ..ServerFacts::default() };
            let judgement = self.snapshot.load_full().plugins.admit_server(&Arc::new(facts)).await;
            if let Some(refusal) = judge::concluded(judgement, &format!("the catalog entry `{id}`")) {
                return Err(refusal.into());
            }
        }
        // A form sends the fields that were left empty too.
        inputs.retain(|_, value| !value.trim().is_empty());
        let secret_names = entry.inputs.iter().filter(|input| input.secret).map(|input| &input.name);
        let secrets: Vec<_> = secret_names.filter_map(|name| inputs.get_key_value(name)).collect();
        let launch = offer.plan_launch(&inputs).await.map_err(|refusal| {
            Error::unacceptable(without_secrets(*refusal, &Secrets::new(secrets.iter().map(|secret| secret.1.clone()))))
        })?;
        let unknown = inputs.keys().filter(|name| entry.inputs.iter().all(|input| input.name != **name));
        let unknown: Vec<_> = unknown.map(String::as_str).collect();
        if !unknown.is_empty() {
            return Err(Error::new(ErrorKind::Invalid, "unknown_inputs").with("names", unknown.join(", ")));
        }
        self.add_server_from(operator, server_keys(id, launch, &secrets)?, Some(id.to_owned()), language).await
    }

    fn offered(&self, id: &str) -> Result<CatalogEntry> {
        self.plugins.loaded().entry(id).cloned().ok_or_else(|| Error::not_found("entry_not_found", id))
    }

    fn entry_info(&self, offer: &CatalogEntry) -> EntryInfo {
        let Entry {
            id, name, description, author, repository, category, setup_guide, licence, inputs, packages, ..
        } = offer.entry.clone();
        let snapshot = self.snapshot.load();
        let mut stored = snapshot.entries.iter().filter_map(|entry| entry.declared.record.as_ref());
        let input = |mews_plugins::Input { name, description, required, secret }| InputInfo {
            name,
            description,
            required,
            secret,
        };
        EntryInfo {
            installed: stored.any(|record| record.catalog_id.as_ref() == Some(&id)),
            licence_class: match offer.entry.licence_class {
                LicenceClass::MitCompatible => "mit_compatible",
                LicenceClass::Copyleft => "copyleft",
                LicenceClass::Proprietary => "proprietary",
                LicenceClass::Unknown => "unknown",
            },
            section: match offer.entry.section {
                Section::Ready => "ready",
                Section::WithKey => "with_key",
                Section::Manual => "manual",
                Section::NotAvailable => "not_available",
            },
            inputs: inputs.into_iter().map(input).collect(),
            memory_store: offer.entry.memory_store,
            catalog: offer.catalog.name().to_string(),
            id,
            name,
            description,
            author,
            repository,
            category,
            setup_guide,
            licence,
            packages,
        }
    }
}

/// A launch as the keys of a server. Each secret input is in `env` and named in `secretEnv`, wherever else it went.
fn server_keys(name: &str, launch: Launch, secrets: &[(&String, &String)]) -> Result<JsonObject> {
    let unusable = |cause| Error::invalid(format_args!("the catalog's options for this entry: {cause}"));
    let mut keys: JsonObject = serde_json::from_str(launch.options.as_deref().unwrap_or("{}")).map_err(unusable)?;
    let mut env = keys.get("env").and_then(Value::as_object).cloned().unwrap_or_default();
    let object = |pairs: Vec<(String, String)>| pairs.into_iter().map(|(name, value)| (name, Value::from(value)));
    let target = match launch.target {
        Target::Stdio(process) => {
            env.extend(object(process.env));
            vec![("command", json!(process.command)), ("args", json!(process.args))]
        }
        Target::Http(remote) => vec![("url", json!(remote.url)), ("headers", object(remote.headers).collect())],
        Target::Wasm(component) => vec![("component", json!(component))],
    };
    for (name, value) in secrets {
        env.entry(*name).or_insert_with(|| json!(value));
    }
    let holds_secret =
        |value: &Value| secrets.iter().any(|secret| value.as_str().is_some_and(|it| it.contains(secret.1)));
    let secret_env: Vec<_> = env.iter().filter(|(_, value)| holds_secret(value)).map(|(name, _)| name).collect();
    let own = [("name", json!(name)), ("secretEnv", json!(secret_env)), ("env", json!(env))];
    keys.extend(target.into_iter().chain(own).map(|(key, value)| (key.to_owned(), value)));
    Ok(keys)
}
