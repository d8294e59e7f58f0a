//! Gathers what decides the set of plugins, and loads it apart from the snapshot, so that a component that is being
//! compiled holds up no change to a server or an agent.

mod compiled;
mod hosted;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use foldhash::HashMap;
use futures_util::future::BoxFuture;
use mews_config::{Config, PluginConfig, PluginMode};
use mews_contract::{Error, ErrorKind, Result};
use mews_plugins::{
    CatalogEntry, Inputs, Mode, Origin, Places, PluginOptions, PluginSet, Registry, Slot, Stored, read_component,
};
use mews_replicas::{Events, Replicas};
use mews_routing::Current;
use mews_routing::facts::text;
use mews_runtime::{Clock, Tasks};
use mews_store::{Digest, PluginRecord, Store};
use serde_json::{Value, json};
use tokio::sync::{Mutex, Notify, watch};

const RETRY: Duration = Duration::from_secs(1);

/// The outcome of one load.
#[derive(Default)]
pub struct Loaded {
    pub set: Arc<PluginSet>,
    pub catalog: Vec<CatalogEntry>,
    /// What was asked for, which a slot does not have if its component refused it.
    pub options: BTreeMap<String, PluginOptions>,
    pub places: Arc<Places>,
    /// Rises with each load.
    number: u64,
}

/// What the last load was made from.
pub struct Loader {
    config: Arc<Config>,
    inputs: Option<Inputs>,
    components: HashMap<Digest, Bytes>,
}

pub struct Plugins {
    pub(crate) store: Store,
    pub(crate) clock: Clock,
    pub(crate) tasks: Tasks,
    pub(crate) snapshot: Arc<Current>,
    pub(crate) events: Events,
    pub(crate) replicas: Arc<Replicas>,
    pub(crate) data_folder: PathBuf,
    pub registry: Registry,
    /// Puts loads, and operators' changes to plugins, in one order.
    pub loader: Mutex<Loader>,
    /// The database has changed, perhaps in a plugin.
    pub(crate) stale: Notify,
    pub running: hosted::Running,
    pub(crate) loaded: watch::Sender<Arc<Loaded>>,
    pub(crate) config_file: Option<PathBuf>,
    pub(crate) token_files: TokenFiles,
}

/// Finds the files that hold an agent's token.
pub type TokenFiles = fn(&Store) -> BoxFuture<'_, Result<BTreeSet<PathBuf>>>;

impl Loader {
    pub fn new(config: Arc<Config>) -> Self {
        Self { config, inputs: None, components: HashMap::default() }
    }

    /// Makes the next load look at the folders, even if nothing else has changed.
    pub fn folders_changed(&mut self) {
        self.inputs = None;
    }
}

impl Loaded {
    pub fn slot(&self, name: &str) -> Result<&Slot> {
        self.set.slot(name).ok_or_else(|| Error::not_found("plugin_not_found", name))
    }

    pub fn settings(&self, name: &str) -> Value {
        self.options.get(name).and_then(|options| serde_json::from_str(&options.settings).ok()).unwrap_or(json!({}))
    }

    pub fn entry(&self, id: &str) -> Option<&CatalogEntry> {
        self.catalog.iter().find(|offer| offer.entry.id == id)
    }
}

pub fn declared_options(plugin: &PluginConfig) -> PluginOptions {
    let mode = match plugin.mode {
        PluginMode::Enforce => Mode::Enforce,
        PluginMode::Monitor => Mode::Monitor,
        PluginMode::Off => Mode::Off,
    };
    PluginOptions { mode, settings: json!(plugin.settings).to_string(), isolate: plugin.isolate }
}

/// `None` for a row that only holds versions.
fn stored_options(record: PluginRecord) -> Option<PluginOptions> {
    let mode = record.mode.map(|mode| match mode {
        mews_store::PluginMode::Enforce => Mode::Enforce,
        mews_store::PluginMode::Monitor => Mode::Monitor,
        mews_store::PluginMode::Off => Mode::Off,
    });
    (mode.is_some() || record.settings.is_some()).then(|| PluginOptions {
        mode: mode.unwrap_or_default(),
        settings: record.settings.map_or_else(|| "{}".into(), |settings| settings.0),
        isolate: false,
    })
}

pub fn folder_error(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Unavailable, "plugin_folder_unreadable").with("cause", cause)
}

pub fn registry_inputs(
    registry: &Registry,
    config: &Config,
    stored: Vec<Stored>,
    mut options: BTreeMap<String, PluginOptions>,
    data_folder: &Path,
    config_file: Option<&Path>,
) -> Inputs {
    // These settings are for a server's own file. The registry would take them for those of a lost policy.
    let is_for_a_file = |name: &str| {
        let component = config.mcp_servers.get(name).and_then(|server| server.component.as_deref());
        component.is_some_and(|component| mews_config::validate_name(component).is_err())
            && registry.embedded(name).is_none()
            && registry.file(name).is_ok_and(|file| file.is_none())
            && stored.iter().all(|stored| stored.name != name)
    };
    options.retain(|name, _| !is_for_a_file(name));
    let places = Places {
        home: std::env::home_dir().map(text),
        data_folder: text(data_folder),
        // Whoever can write the config file can have Mews run any command.
        foreign_memory_paths: config
            .security
            .foreign_memory_paths
            .iter()
            .map(text)
            .chain(config_file.map(text))
            .collect(),
        allowed_paths: config.security.allowed_paths.iter().map(text).collect(),
        memory_store_packages: Vec::new(),
    };
    Inputs { stored, options, places: Arc::new(places) }
}

/// Loads again if the catalogs name other memory stores than the policies were told of.
pub async fn refresh(registry: &Registry, inputs: &mut Inputs) -> Result<Arc<PluginSet>> {
    let set = registry.refresh(inputs).await.map_err(folder_error)?;
    let flagged = set.catalog_entries().await.into_iter().filter(|offer| offer.entry.memory_store);
    let packages: Vec<_> = flagged.flat_map(|offer| offer.entry.packages).collect();
    if packages == inputs.places.memory_store_packages {
        return Ok(set);
    }
    Arc::make_mut(&mut inputs.places).memory_store_packages = packages;
    registry.refresh(inputs).await.map_err(folder_error)
}

impl Plugins {
    pub fn loaded(&self) -> Arc<Loaded> {
        self.loaded.borrow().clone()
    }

    pub async fn reload(&self) -> Result<()> {
        self.load_plugins(&mut *self.loader.lock().await).await
    }

    /// The next snapshot takes up what this loads.
    pub async fn load_plugins(&self, loader: &mut Loader) -> Result<()> {
        let before = self.loaded();
        let (mut inputs, options) = self.plugin_inputs(loader, &before).await?;
        if loader.inputs.as_ref() == Some(&inputs) && options == before.options {
            return Ok(());
        }
        // Until this ends well, the next call tries again.
        loader.inputs = None;
        let set = refresh(&self.registry, &mut inputs).await?;
        let (catalog, places, number) = (set.catalog_entries().await, inputs.places.clone(), before.number + 1);
        self.loaded.send_replace(Arc::new(Loaded { set: set.clone(), catalog, options, places, number }));
        loader.inputs = Some(inputs);
        self.snapshot.mark_stale();

        for slot in
            set.slots().iter().filter(|slot| before.set.slot(&slot.name).is_none_or(|old| old.digest != slot.digest))
        {
            self.keep_version(slot).await?;
        }
        self.events.send_local("change", json!({"action": "plugin.load", "subject": ""}));
        Ok(())
    }

    /// Loads what a new config file says of plugins, before its servers start.
    pub async fn configure_plugins(&self, config: &Arc<Config>) {
        let old = self.snapshot.config();
        if old.plugins.is_empty() && config.plugins.is_empty() && old.security == config.security {
            return;
        }
        let mut loader = self.loader.lock().await;
        loader.config = config.clone();
        if self.load_plugins(&mut loader).await.is_err() {
            self.stale.notify_one();
        }
    }

    pub async fn follow_stored_plugins(self: Arc<Self>) {
        let mut last_error = None;
        loop {
            self.stale.notified().await;
            let error = self.reload().await.err();
            if let Some(error) = &error {
                if last_error.as_ref() != Some(error) {
                    tracing::error!("{error}");
                }
                tokio::time::sleep(RETRY).await;
                self.stale.notify_one();
            }
            last_error = error;
        }
    }

    pub async fn follow_plugin_folders(self: Arc<Self>) {
        loop {
            self.registry.folders_changed().await;
            let mut loader = self.loader.lock().await;
            loader.folders_changed();
            if self.load_plugins(&mut loader).await.is_err() {
                self.stale.notify_one();
            }
        }
    }

    /// What the config file says of a plugin replaces what is stored for it.
    async fn plugin_inputs(
        &self,
        loader: &mut Loader,
        before: &Loaded,
    ) -> Result<(Inputs, BTreeMap<String, PluginOptions>)> {
        let (mut stored, mut options, mut components) = (Vec::new(), BTreeMap::new(), HashMap::default());
        for record in self.store.plugins.plugins().await? {
            let name = record.name.clone();
            if let Some(digest) = record.digest {
                let bytes = match loader.components.get(&digest) {
                    Some(known) => known.clone(),
                    None => {
                        self.adopt_compiled(mews_plugins::Digest(digest)).await?;
                        self.store.plugins.component(&digest).await?.unwrap_or_default().into()
                    }
                };
                components.insert(digest, bytes.clone());
                stored.push(Stored { name: name.clone(), bytes });
            }
            options.extend(stored_options(record).map(|options| (name, options)));
        }
        loader.components = components;
        let config = &loader.config;
        options.extend(config.plugins.iter().map(|(name, plugin)| (name.clone(), declared_options(plugin))));

        let (registry, file) = (&self.registry, self.config_file.as_deref());
        let mut inputs = registry_inputs(registry, config, stored, options.clone(), &self.data_folder, file);
        let places = Arc::make_mut(&mut inputs.places);
        places.memory_store_packages.clone_from(&before.places.memory_store_packages);
        // Whoever can read a client's token can act as its agent.

        places.foreign_memory_paths.extend((self.token_files)(&self.store).await?.iter().map(text));
        Ok((inputs, options))
    }

    /// Copies a version that was not uploaded into the database, so that it outlives its replacement.
    async fn keep_version(&self, slot: &Slot) -> Result<()> {
        let (Some(digest), None) = (slot.digest, &slot.error) else { return Ok(()) };
        let newest = self.store.plugins.plugin_versions(&slot.name).await?.first().map(|version| version.digest);
        let registry = &self.registry;
        let bytes = match slot.origin {
            _ if newest == Some(digest.0) => None,
            Some(Origin::File) => match registry.file(&slot.name) {
                Ok(Some(file)) => read_component(&file).await.ok(),
                _ => None,
            },
            // Only to note its place in the order of use.
            Some(Origin::Embedded) if newest.is_some() => {
                registry.embedded(&slot.name).map(|embedded| Bytes::from_static(embedded.bytes))
            }
            _ => None,
        };
        // The file may have changed again, and then there will be another load.
        if let Some(bytes) = bytes.filter(|bytes| mews_store::digest(bytes) == digest.0) {
            let version = slot.plugin.as_ref().map_or("", |plugin| &plugin.component().manifest().version);
            self.store.plugins.keep_plugin_version(&slot.name, version, &bytes, self.clock.now()).await?;
        }
        Ok(())
    }
}
