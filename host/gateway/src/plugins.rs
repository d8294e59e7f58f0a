//! Gathers what decides the set of plugins, and runs Wasm servers as upstreams.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use mews_config::{Config, Reach, ResolvedServer};
use mews_plugins::{Grants, Hook, Inputs, Mode, Places, PluginOptions, PluginSet, Stored, WasmServer};
use mews_upstream::InProcess;
use mews_wire::{Object, Reply, Revision, Rules, code, method};
use serde_json::json;

use crate::judge::text;
use crate::{Error, ErrorKind, Gateway, Result};

/// What the current set was made from.
#[derive(Default)]
pub(crate) struct Plugins {
    inputs: Option<Inputs>,
    config: Option<Arc<Config>>,
    generation: Option<i64>,
    folders_changed: bool,
}

impl Plugins {
    pub fn folders_changed(&mut self) {
        self.folders_changed = true;
    }

    /// The same set as before unless something that decides it has changed.
    pub async fn current(
        &mut self,
        gateway: &Gateway,
        config: &Arc<Config>,
        generation: Option<i64>,
    ) -> Result<Arc<PluginSet>> {
        let same_config = self.config.as_ref().is_some_and(|known| Arc::ptr_eq(known, config));
        if same_config && self.generation == generation && !self.folders_changed {
            return Ok(gateway.registry.current());
        }
        // Until this ends well, the next call tries again.
        self.config = None;
        let inputs = gateway.plugin_inputs(config).await?;
        if self.folders_changed || self.inputs.as_ref() != Some(&inputs) {
            let before = gateway.registry.current();
            let unreadable =
                |cause| Error::new(ErrorKind::Unavailable, "plugin_folder_unreadable").with("cause", cause);
            for slot in gateway.registry.refresh(&inputs).await.map_err(unreadable)?.slots() {
                if let Some(error) = slot
                    .error
                    .as_ref()
                    .filter(|error| before.slot(&slot.name).and_then(|old| old.error.as_ref()) != Some(error))
                {
                    tracing::error!("the plugin `{}` cannot be used as it stands: {error}", slot.name);
                }
            }
        }
        *self = Self { inputs: Some(inputs), config: Some(config.clone()), generation, folders_changed: false };
        Ok(gateway.registry.current())
    }
}

impl Gateway {
    /// What the config file says of a plugin replaces what is stored for it.
    async fn plugin_inputs(&self, config: &Config) -> Result<Inputs> {
        let (mut stored, mut options) = (Vec::new(), BTreeMap::new());
        for record in self.store.plugins().await? {
            if let Some(digest) = &record.digest {
                let bytes = self.store.component(digest).await?.unwrap_or_default();
                stored.push(Stored { name: record.name.clone(), bytes: bytes.into() });
            }
            let mode = match record.mode {
                Some(mews_store::PluginMode::Enforce) | None => Mode::Enforce,
                Some(mews_store::PluginMode::Monitor) => Mode::Monitor,
                Some(mews_store::PluginMode::Off) => Mode::Off,
            };
            let settings = record.settings.map_or_else(|| "{}".into(), |settings| settings.0);
            options.insert(record.name, PluginOptions { mode, settings, isolate: false });
        }
        for (name, plugin) in &config.plugins {
            let mode = match plugin.mode {
                mews_config::PluginMode::Enforce => Mode::Enforce,
                mews_config::PluginMode::Monitor => Mode::Monitor,
                mews_config::PluginMode::Off => Mode::Off,
            };
            options.insert(
                name.clone(),
                PluginOptions { mode, settings: json!(plugin.settings).to_string(), isolate: plugin.isolate },
            );
        }
        let places = Places {
            home: std::env::home_dir().map(text),
            data_folder: text(&self.data_folder),
            foreign_memory_paths: config.security.foreign_memory_paths.iter().map(text).collect(),
            allowed_paths: config.security.allowed_paths.iter().map(text).collect(),
            memory_store_packages: Vec::new(),
        };
        Ok(Inputs { stored, options, places: Arc::new(places) })
    }

    pub(crate) async fn in_process(&self, name: &str, server: &ResolvedServer) -> Result<Option<Arc<dyn InProcess>>> {
        let Reach::Wasm(wasm) = &server.reach else { return Ok(None) };
        let unusable = |cause: &dyn std::fmt::Display| {
            Error::new(ErrorKind::Invalid, "component_unusable")
                .with("name", wasm.component.display())
                .with("cause", cause)
        };
        let grants = Grants {
            read: wasm.grants.read.iter().map(text).collect(),
            write: wasm.grants.write.iter().map(text).collect(),
            hosts: wasm.grants.hosts.clone(),
            secrets: wasm.env.clone().into_iter().collect(),
        };
        let bytes = tokio::fs::read(&wasm.component).await.map_err(|error| unusable(&error))?;
        let component = self.registry.engine().load(bytes.into()).await.map_err(|error| unusable(&error))?;
        let server = WasmServer::start(name, component, &PluginOptions::default(), grants)
            .await
            .map_err(|error| unusable(&error))?;
        Ok(Some(Arc::new(Hosted(server))))
    }
}

struct Hosted(WasmServer);

impl Hosted {
    fn introduction(&self) -> Object {
        let component = self.0.component();
        let hooks = [("tools", Hook::Tools), ("resources", Hook::Resources), ("prompts", Hook::Prompts)];
        let capabilities: serde_json::Value =
            hooks.into_iter().filter(|(_, hook)| component.has(*hook)).map(|(key, _)| (key, json!({}))).collect();
        let info = json!({"name": component.manifest().name, "version": component.manifest().version});
        Object::from_value(
            &json!({"protocolVersion": Revision::LATEST_LEGACY, "capabilities": capabilities, "serverInfo": info}),
        )
    }
}

impl InProcess for Hosted {
    fn request<'a>(&'a self, method: &'a str, params: Object) -> BoxFuture<'a, Reply> {
        Box::pin(async move {
            if method == method::INITIALIZE {
                return Reply::Result(self.introduction());
            }
            match self.0.request(method, params.json()).await.map(|result| Object::parse(result, Rules::ANY)) {
                Ok(Ok(result)) => Reply::Result(result),
                Ok(Err(error)) => Reply::error(code::INTERNAL_ERROR, error),
                Err(error) => Reply::error(error.code().into(), error),
            }
        })
    }
}
