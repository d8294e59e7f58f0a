//! Resolves embedded components, files and stored components into a [`PluginSet`], off the call path.

mod folders;

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;

pub use self::folders::read_component;
use self::folders::{File, Folder};
use crate::{
    Component, Digest, Engine, Grants, LoadError, Mode, Origin, Places, Plugin, PluginOptions, PluginSet, Slot,
    WasmServer, World,
};

const FOLDER_POLL: Duration = Duration::from_millis(300);

/// A component inside the binary.
#[derive(Clone, Copy)]
pub struct Embedded {
    pub name: &'static str,
    /// Known beforehand, so that a server costs nothing until it is used and a replacement is held to its world.
    pub world: World,
    pub bytes: &'static [u8],
    /// Known beforehand too, so that the bytes are read only to be compiled.
    pub digest: Digest,
    /// A catalog that only reads documents, and so is not loaded until there is one.
    pub on_demand: bool,
}

/// A component from the database.
#[derive(Clone, PartialEq, Eq)]
pub struct Stored {
    pub name: String,
    pub bytes: Bytes,
}

/// Everything that decides the set, apart from the binary and the folders.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Inputs {
    pub stored: Vec<Stored>,
    /// By plugin name. A plugin without an entry is enforced with no settings.
    pub options: BTreeMap<String, PluginOptions>,
    pub places: Arc<Places>,
}

#[derive(Clone, PartialEq)]
enum Source {
    Embedded,
    File(File),
    Database(Bytes),
    Missing,
}

type Loaded = Result<Arc<Component>, LoadError>;

/// What one refresh leaves for the next, so that an unchanged source is not read again.
type Sources = BTreeMap<String, (Source, Loaded)>;

pub struct Registry {
    engine: Engine,
    data_folder: PathBuf,
    embedded: Vec<Embedded>,
    /// Locked for a whole refresh, and none before the first.
    sources: tokio::sync::Mutex<Option<Sources>>,
    current: Mutex<Arc<PluginSet>>,
    listed: Mutex<Option<Vec<File>>>,
}

impl Registry {
    /// Loads nothing until [`refresh`](Self::refresh).
    pub fn new(engine: Engine, data_folder: PathBuf, embedded: Vec<Embedded>) -> Self {
        Self {
            engine,
            data_folder,
            embedded,
            sources: None.into(),
            current: Mutex::default(),
            listed: Mutex::default(),
        }
    }

    pub fn create_folders(&self) {
        folders::create(&self.data_folder);
    }

    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// The set that the last refresh made.
    pub fn current(&self) -> Arc<PluginSet> {
        self.current.lock().clone()
    }

    /// Makes the next set. Unchanged plugins keep their instances and counts, and a broken change keeps the last good
    /// version and shows in its slot. Fails, changing nothing, only if a folder cannot be listed.
    pub async fn refresh(&self, inputs: &Inputs) -> io::Result<Arc<PluginSet>> {
        let mut known = self.sources.lock().await;
        let files = folders::list(&self.data_folder);
        *self.listed.lock() = files.as_ref().ok().cloned();

        let mut wanted: BTreeMap<_, _> = inputs.options.keys().map(|name| (name.clone(), Source::Missing)).collect();
        wanted.extend(self.embedded.iter().map(|embedded| (embedded.name.into(), Source::Embedded)));
        wanted.extend(files?.into_iter().map(|file| (file.name.clone(), Source::File(file))));
        wanted.extend(inputs.stored.iter().map(|stored| (stored.name.clone(), Source::Database(stored.bytes.clone()))));

        let (previous, mut sources, mut slots) = (self.current(), Sources::new(), Vec::new());
        for (name, source) in wanted {
            let (before, options) = (previous.slot(&name), inputs.options.get(&name).cloned().unwrap_or_default());
            let mut slot = self.empty_slot(&name, &source, options.mode, before);
            let can_wait = self.embedded(&name).is_some_and(|it| it.world == World::Server || it.on_demand);
            if source == Source::Embedded && can_wait && !inputs.options.contains_key(&name) {
                slot.digest = self.embedded(&name).map(|it| it.digest);
                slots.push(slot);
                continue;
            }

            let loaded = match known.as_ref().and_then(|known| known.get(&name)) {
                Some((same, Ok(component))) if *same == source => Ok(component.clone()),
                _ => self.load(&name, &source).await,
            };
            fill(&mut slot, &loaded, before, &options, &inputs.places).await;
            if matches!(source, Source::File(File { folder: Folder::Catalog, .. })) {
                slot.world.get_or_insert(World::Catalog);
            }
            // A newcomer that is broken, or still being copied, has guarded nothing so far. At a start it may have.
            // A stored one has loaded on the replica that took it, and is counted on.
            let harmless = slot.origin != Some(Origin::Database)
                && before.map_or(known.is_some(), |before| before.mode == Mode::Enforce && !before.fails_closed);
            let guards = slot.world.is_none_or(|world| matches!(world, World::Policy | World::Mask));
            slot.fails_closed = slot.plugin.is_none() && slot.mode == Mode::Enforce && guards && !harmless;
            if let Some(error) = &slot.error
                && before.is_none_or(|before| before.error != slot.error)
            {
                let keeps_last_good = slot.plugin.is_some();
                tracing::error!(
                    plugin = name,
                    keeps_last_good,
                    slot.fails_closed,
                    "a plugin cannot be loaded: {error}"
                );
            }
            slots.push(slot);
            sources.insert(name, (source, loaded));
        }

        let set = Arc::new(PluginSet::new(slots));
        (*known, *self.current.lock()) = (Some(sources), set.clone());
        Ok(set)
    }

    /// Returns once the folders differ from what the last refresh saw.
    pub async fn folders_changed(&self) {
        loop {
            tokio::time::sleep(FOLDER_POLL).await;
            let files = folders::list(&self.data_folder).ok();
            if files != *self.listed.lock() {
                return;
            }
        }
    }

    /// Starts the `server` component of this name. Its slot's digest tells when it has been replaced.
    pub async fn start_server(&self, component: &str, grants: Grants) -> Result<WasmServer, LoadError> {
        let set = self.current();
        let slot = set.slot(component).filter(|slot| slot.mode != Mode::Off).ok_or(LoadError::Missing)?;
        let (code, options) = match (&slot.plugin, &slot.error) {
            (Some(plugin), _) => {
                let options =
                    PluginOptions { mode: slot.mode, settings: plugin.settings().into(), isolate: plugin.pool.isolate };
                (plugin.component().clone(), options)
            }
            // An embedded server stays the last good version under a broken replacement.
            (None, Some(error)) if slot.origin == Some(Origin::Embedded) || self.embedded(component).is_none() => {
                return Err(error.clone());
            }
            (None, _) => (self.load(component, &Source::Embedded).await?, PluginOptions::default()),
        };
        WasmServer::start(component, code, &options, grants).await
    }

    /// The current set, with the catalogs that wait for a document loaded too.
    pub async fn with_every_catalog(&self, places: &Arc<Places>) -> Result<PluginSet, LoadError> {
        let mut slots = self.current().slots().to_vec();
        for slot in slots.iter_mut().filter(|slot| slot.plugin.is_none() && slot.mode == Mode::Enforce) {
            if self.embedded(&slot.name).is_some_and(|embedded| embedded.on_demand) {
                let component = self.load(&slot.name, &Source::Embedded).await?;
                let plugin = Plugin::new(&slot.name, component, &PluginOptions::default(), places.clone()).await?;
                slot.plugin = Some(Arc::new(plugin));
            }
        }
        Ok(PluginSet::new(slots))
    }

    /// The file in the plugin folders that has this name now.
    pub fn file(&self, name: &str) -> io::Result<Option<PathBuf>> {
        Ok(folders::list(&self.data_folder)?.into_iter().rfind(|file| file.name == name).map(|file| file.path))
    }

    pub fn embedded(&self, name: &str) -> Option<&Embedded> {
        self.embedded.iter().find(|embedded| embedded.name == name)
    }

    /// A name keeps its world for as long as it is in use.
    fn empty_slot(&self, name: &str, source: &Source, mode: Mode, before: Option<&Slot>) -> Slot {
        let running = before.and_then(|before| before.plugin.as_ref()).map(|plugin| plugin.component().world());
        let world = self.embedded(name).map(|embedded| embedded.world).or(running);
        let origin = match source {
            Source::Embedded => Some(Origin::Embedded),
            Source::File(_) => Some(Origin::File),
            Source::Database(_) => Some(Origin::Database),
            Source::Missing => None,
        };
        Slot { name: name.into(), mode, origin, world, digest: None, plugin: None, error: None, fails_closed: false }
    }

    async fn load(&self, name: &str, source: &Source) -> Loaded {
        match source {
            Source::Embedded => self.engine.load_embedded(self.embedded(name).ok_or(LoadError::Missing)?).await,
            Source::Database(bytes) => self.engine.load(bytes.clone()).await,
            Source::File(file) => {
                let component = self.engine.load(read_component(&file.path).await?).await?;
                file.folder.check(component.world()).map(|()| component)
            }
            Source::Missing => Err(LoadError::Missing),
        }
    }
}

/// Puts the best version that there is into a slot: the new one, else the last good code with the new options, else
/// the last good plugin.
async fn fill(slot: &mut Slot, loaded: &Loaded, before: Option<&Slot>, options: &PluginOptions, places: &Arc<Places>) {
    let last_good = before.and_then(|before| before.plugin.as_ref());
    let newest = loaded.clone().and_then(|component| match (slot.world, component.world()) {
        (Some(expected), found) if expected != found => Err(LoadError::WrongWorld { found, expected }),
        _ => Ok(component),
    });
    slot.error = newest.as_ref().err().cloned();
    slot.world = newest.as_ref().map(|component| component.world()).ok().or(slot.world);
    slot.plugin = last_good.cloned();

    if let Some(component) = newest.ok().or_else(|| last_good.map(|plugin| plugin.component().clone()))
        && !last_good.is_some_and(|plugin| plugin.is_made_of(&component, options, places))
    {
        match Plugin::new(&slot.name, component, options, places.clone()).await {
            Ok(plugin) => slot.plugin = Some(Arc::new(plugin)),
            Err(error) => _ = slot.error.get_or_insert(error),
        }
    }
    slot.digest = slot.plugin.as_ref().map(|plugin| plugin.component().digest());
}
