//! The servers that catalog plugins offer, or find in files and registries.

pub mod install;
pub mod sources;
mod third_party;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use mews_config::{Reach, ServerConfig, Variables};
use mews_contract::{EntryInfo, Error, ErrorKind, InputInfo, Result};
use mews_gateway::Plugins;
use mews_plugins::{CatalogEntry, Entry, LicenceClass, Section};
use mews_routing::{Current, Declared};
use mews_store::Store;
use serde::Serialize;
use utoipa::ToSchema;

use crate::catalog::sources::Documents;
use crate::servers::Servers;

#[derive(Serialize, ToSchema)]
pub struct Entries {
    pub servers: Vec<EntryInfo>,
    /// Which sources could not be read, or have more matches.
    pub warnings: Vec<String>,
}

/// An entry, and where it was found if no plugin lists it.
pub struct Found {
    offer: CatalogEntry,
    source: Option<String>,
}

/// The words of a search, in lower case.
pub struct Words(Vec<String>);

impl Words {
    fn are_in(&self, entry: &Entry) -> bool {
        let Entry { id, name, description, category, packages, .. } = entry;
        let text = format!("{id} {name} {description} {category} {}", packages.join(" ")).to_lowercase();
        self.0.iter().all(|word| text.contains(word))
    }
}

pub struct Catalog {
    pub(crate) store: Store,
    pub(crate) snapshot: Arc<Current>,
    pub(crate) variables: Variables,
    pub(crate) data_folder: PathBuf,
    pub(crate) plugins: Arc<Plugins>,
    pub(crate) servers: Arc<Servers>,
    pub(crate) catalog_documents: Documents,
}

impl Catalog {
    /// The entries that hold every word of `search`. If there is a word and `online` is set, registries are asked too.
    pub async fn search_catalog(&self, search: &str, online: bool, language: &str) -> Entries {
        let words = Words(search.split_whitespace().map(str::to_lowercase).collect());
        let (in_sources, warnings) = self.search_sources(&words, online).await;
        let listed = self.plugins.loaded().catalog.clone().into_iter().map(|offer| Found { offer, source: None });
        let (mut servers, mut ids) = (Vec::new(), HashSet::new());
        for found in listed.chain(in_sources) {
            let entry = found.offer.translated(language).await;
            if ids.insert(entry.id.to_lowercase()) && (words.are_in(&entry) || words.are_in(&found.offer.entry)) {
                servers.push(self.entry_info(found, entry, language).await);
            }
        }
        Entries { servers, warnings: warnings.iter().map(|warning| warning.message(language)).collect() }
    }

    pub async fn catalog_entry(&self, id: &str, language: &str) -> Result<EntryInfo> {
        let found = self.offered(id).await?;
        let entry = found.offer.translated(language).await;
        Ok(self.entry_info(found, entry, language).await)
    }

    async fn offered(&self, id: &str) -> Result<Found> {
        match self.plugins.loaded().entry(id).cloned() {
            Some(offer) => Ok(Found { offer, source: None }),
            None => self.find_in_sources(id).await?.ok_or_else(|| Error::not_found("entry_not_found", id)),
        }
    }

    fn is_built_in(&self, offer: &CatalogEntry) -> bool {
        let embedded = self.plugins.registry.embedded(offer.catalog.name());
        embedded.is_some_and(|embedded| embedded.digest == offer.catalog.component().digest())
    }

    fn is_third_party(&self, found: &Found) -> bool {
        found.source.is_some() || !self.is_built_in(&found.offer)
    }

    fn is_built_in_id(&self, id: &str) -> bool {
        self.plugins
            .loaded()
            .catalog
            .iter()
            .any(|offer| offer.entry.id.eq_ignore_ascii_case(id) && self.is_built_in(offer))
    }

    /// The server as it would be installed, with a placeholder for each required input.
    async fn preview(offer: &CatalogEntry) -> Option<ServerConfig> {
        let required = offer.entry.inputs.iter().filter(|input| input.required);
        let inputs = required.map(|input| (input.name.clone(), format!("<{}>", input.name))).collect();
        let mut keys = install::server_keys(offer.plan_launch(&inputs).await.ok()?, &[]).ok()?;
        keys.shift_remove("name");
        ServerConfig::from_json(&keys).ok()
    }

    async fn missing_runtime(&self, command: &str, language: &str) -> Option<String> {
        let config = ServerConfig { command: Some(command.into()), ..ServerConfig::default() };
        let Reach::Stdio(stdio) = config.resolve(&self.variables).ok()?.reach else { return None };
        which::which(&stdio.command).err()?;
        let missing = Error::new(ErrorKind::Invalid, "runtime_missing").with("name", &stdio.command);
        let program = stdio.command.rsplit('/').next()?;
        let steps = self.plugins.loaded().set.install_steps(program, language).await;
        Some(steps.unwrap_or_else(|| missing.message(language)))
    }

    async fn entry_info(&self, found: Found, entry: Entry, language: &str) -> EntryInfo {
        let third_party = self.is_third_party(&found);
        let Found { offer, source } = found;
        let preview = Self::preview(&offer).await;
        let missing_runtime = match preview.as_ref().and_then(|config| config.command.as_deref()) {
            Some(command) => self.missing_runtime(command, language).await,
            None => None,
        };
        let Entry {
            id, name, description, author, repository, category, setup_guide, licence, inputs, packages, ..
        } = entry;
        let snapshot = self.snapshot.load();
        let is_it = |declared: &Declared| {
            *declared.name == *id || declared.record.as_ref().is_some_and(|it| it.catalog_id.as_ref() == Some(&id))
        };
        let input = |mews_plugins::Input { name, description, required, secret }| InputInfo {
            name,
            description,
            required,
            secret,
        };
        EntryInfo {
            installed: snapshot.entries.iter().any(|entry| is_it(&entry.declared)),
            target: preview.map(|config| {
                // A stranger's variables can decide what runs as much as the command does.
                let variables = config.env.iter().filter(|_| third_party);
                variables.map(|(name, value)| format!("{name}={value:?} ")).chain([config.shown_target()]).collect()
            }),
            licence_class: match offer.entry.licence_class {
                LicenceClass::MitCompatible => "mit_compatible".into(),
                LicenceClass::Copyleft => "copyleft".into(),
                LicenceClass::Proprietary => "proprietary".into(),
                LicenceClass::Unknown => "unknown".into(),
            },
            section: match offer.entry.section {
                Section::Ready => "ready".into(),
                Section::WithKey => "with_key".into(),
                Section::Manual => "manual".into(),
                Section::NotAvailable => "not_available".into(),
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
            missing_runtime,
            source,
            third_party,
        }
    }
}
