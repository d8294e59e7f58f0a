//! Runs a `server` component as an upstream, and replaces it when its code or settings change.

use std::path::Path;
use std::sync::{Arc, Weak};

use futures_util::future::BoxFuture;
use mews_config::{Reach, ResolvedServer, Wasm, Watcher};
use mews_contract::{Error, ErrorKind, Result};
use mews_plugins::{Digest, Grants, Hook, LoadError, Mode, PluginOptions, WasmServer, read_component};
use mews_routing::facts::text;
use mews_upstream::InProcess;
use mews_wire::{Object, Reply, Revision, Rules, code, method};
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::watch;

use crate::plugins::{Loaded, Plugins};

/// The servers that run each plugin.
#[derive(Default)]
pub struct Running(Mutex<Vec<(String, Weak<WasmServer>)>>);

impl Running {
    fn add(&self, plugin: &str, server: &Arc<WasmServer>) {
        let mut all = self.0.lock();
        all.retain(|(_, server)| server.strong_count() > 0);
        all.push((plugin.to_owned(), Arc::downgrade(server)));
    }

    pub fn of(&self, plugin: &str) -> Vec<Arc<WasmServer>> {
        self.0.lock().iter().filter(|(name, _)| name == plugin).filter_map(|(_, server)| server.upgrade()).collect()
    }
}

/// The version that takes new requests, as of a load of the plugins.
struct Version {
    load: u64,
    server: Result<Arc<WasmServer>>,
}

struct Hosted {
    current: watch::Receiver<Version>,
    loaded: watch::Receiver<Arc<Loaded>>,
}

/// A server whose grants or variables hold `${project}`, and so runs once for each folder.
struct PerProject {
    plugins: Weak<Plugins>,
    name: Arc<str>,
    server: ResolvedServer,
}

/// What a version is made from, apart from a file's contents.
type Recipe = (Option<Digest>, PluginOptions);

struct Keeper {
    plugins: Arc<Plugins>,
    server: Arc<str>,
    wasm: Wasm,
    current: watch::Sender<Version>,
}

impl Plugins {
    /// Returns at once: the component is compiled while the server is connecting.
    pub fn in_process(self: &Arc<Self>, name: &Arc<str>, server: &ResolvedServer) -> Option<Arc<dyn InProcess>> {
        let Reach::Wasm(wasm) = &server.reach else { return None };
        if server.uses_project() {
            let (plugins, name, server) = (Arc::downgrade(self), name.clone(), server.clone());
            return Some(Arc::new(PerProject { plugins, name, server }));
        }
        let (sender, current) = watch::channel(Version { load: 0, server: Err(unusable(wasm, &LoadError::Missing)) });
        let keeper = Keeper { plugins: self.clone(), server: name.clone(), wasm: wasm.clone(), current: sender };
        self.tasks.until_closing(keeper.run());
        Some(Arc::new(Hosted { current, loaded: self.loaded.subscribe() }))
    }
}

fn unusable(wasm: &Wasm, cause: &dyn std::fmt::Display) -> Error {
    Error::new(ErrorKind::Invalid, "component_unusable").with("name", wasm.component.display()).with("cause", cause)
}

impl Keeper {
    fn plugin(&self) -> Option<&str> {
        self.wasm.component.to_str().filter(|_| self.wasm.component.is_relative())
    }

    /// Until the server is dropped.
    async fn run(self) {
        let mut file = self.plugin().is_none().then(|| Watcher::new([&self.wasm.component]));
        let (mut loads, mut made_from) = (self.plugins.loaded.subscribe(), None);
        loop {
            let loaded = loads.borrow_and_update().clone();
            let recipe = self.recipe(&loaded);
            if made_from.as_ref() != Some(&recipe) {
                self.replace(self.start(&recipe.1).await);
                made_from = Some(recipe);
            }
            self.current.send_modify(|current| current.load = loaded.number);
            drop(loaded);
            tokio::select! {
                () = self.current.closed() => return,
                _ = loads.changed() => {}
                Some(()) = async { file.as_mut()?.changed().await; Some(()) } => made_from = None,
            }
        }
    }

    fn recipe(&self, loaded: &Loaded) -> Recipe {
        match self.plugin() {
            Some(plugin) => (
                loaded.set.slot(plugin).and_then(|slot| slot.digest),
                loaded.options.get(plugin).cloned().unwrap_or_default(),
            ),
            // A plugin of the server's name keeps its settings to itself.
            None if loaded.set.slot(&self.server).is_some() => Recipe::default(),
            None => (None, loaded.options.get(&*self.server).cloned().unwrap_or_default()),
        }
    }

    /// `None` if it is switched off.
    async fn start(&self, options: &PluginOptions) -> Option<Result<Arc<WasmServer>, LoadError>> {
        let (Wasm { component, env, grants }, plugins) = (&self.wasm, &self.plugins);
        let grants = Grants {
            read: grants.read.iter().map(text).collect(),
            write: grants.write.iter().map(text).collect(),
            hosts: grants.hosts.clone(),
            secrets: env.clone().into_iter().collect(),
        };
        let start = async {
            let Some(plugin) = self.plugin() else {
                let code = plugins.registry.engine().load(read_component(component).await?).await?;
                return WasmServer::start(&self.server, code, options, grants).await.map(Arc::new);
            };
            let server = Arc::new(plugins.registry.start_server(plugin, grants).await?);
            plugins.running.add(plugin, &server);
            Ok(server)
        };
        if options.mode == Mode::Off { None } else { Some(start.await) }
    }

    /// Requests in flight finish on the version that they began on.
    fn replace(&self, started: Option<Result<Arc<WasmServer>, LoadError>>) {
        let server = match started {
            Some(Err(error)) if error != LoadError::Missing && self.current.borrow().server.is_ok() => {
                let error = unusable(&self.wasm, &error);
                return tracing::error!("the server `{}` keeps its last good version. {error}", self.server);
            }
            Some(started) => started.map_err(|error| unusable(&self.wasm, &error)),
            None => Err(unusable(&self.wasm, &"it is switched off")),
        };
        let is_first = self.current.borrow().load == 0;
        self.current.send_modify(|current| current.server = server);
        let snapshot = self.plugins.snapshot.load();
        if let Some(source) = snapshot.source(&self.server).filter(|_| !is_first) {
            let upstream = source.server.upstream.clone();
            // Its tools may have changed. A failure shows in its status.
            self.plugins.tasks.spawn(async move { upstream.refresh().await });
        }
    }
}

impl Hosted {
    /// Waits for the version that the latest change to the plugins calls for.
    async fn server(&self) -> Result<Arc<WasmServer>> {
        let wanted = self.loaded.borrow().number;
        if self.current.borrow().load < wanted {
            // It fails only while Mews is stopping, and then the last version will do.
            let _ = self.current.clone().wait_for(|current| current.load >= wanted).await;
        }
        self.current.borrow().server.clone()
    }
}

fn introduction(server: &WasmServer) -> Object {
    let component = server.component();
    let hooks = [("tools", Hook::Tools), ("resources", Hook::Resources), ("prompts", Hook::Prompts)];
    let capabilities: serde_json::Value =
        hooks.into_iter().filter(|(_, hook)| component.has(*hook)).map(|(key, _)| (key, json!({}))).collect();
    let info = json!({"name": component.manifest().name, "version": component.manifest().version});
    Object::from_value(
        &json!({"protocolVersion": Revision::LATEST_LEGACY, "capabilities": capabilities, "serverInfo": info}),
    )
}

impl InProcess for Hosted {
    fn request<'a>(&'a self, method: &'a str, params: Object) -> BoxFuture<'a, Reply> {
        Box::pin(async move {
            let server = match self.server().await {
                Ok(server) => server,
                Err(error) => return Reply::error(code::INTERNAL_ERROR, error),
            };
            if method == method::INITIALIZE {
                return Reply::Result(introduction(&server));
            }
            match server.request(method, params.json()).await.map(|result| Object::parse(result, Rules::ANY)) {
                Ok(Ok(result)) => Reply::Result(result),
                Ok(Err(error)) => Reply::error(code::INTERNAL_ERROR, error),
                Err(error) => Reply::error(error.code().into(), error),
            }
        })
    }
}

impl InProcess for PerProject {
    fn request<'a>(&'a self, _: &'a str, _: Object) -> BoxFuture<'a, Reply> {
        Box::pin(async { Reply::error(code::INTERNAL_ERROR, "the server needs its caller's folder") })
    }

    fn for_project(&self, project: &Path) -> Option<Arc<dyn InProcess>> {
        self.plugins.upgrade()?.in_process(&self.name, &self.server.with_project(project))
    }
}
