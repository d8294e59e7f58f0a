//! What is loaded.

pub mod change;
pub mod replay;

use std::sync::Arc;

use mews_contract::{Error, ErrorKind, PluginInfo, Result, VersionInfo};
use mews_gateway::{Loaded, Plugins, Reconciler};
use mews_plugins::{Digest, LoadError, MAX_COMPONENT_BYTES, Manifest, Origin, Refusal, Slot, Stats, World};
use mews_routing::{Current, without_secrets};
use mews_runtime::{Clock, timestamp};
use mews_secrets::Secrets;
use mews_store::{AuditLog, Store};
use serde_json::json;

use crate::changes::Redacted;
use crate::edits::Edits;
use crate::etag::etag;
use crate::settings;

pub fn too_large() -> Error {
    Error::new(ErrorKind::TooLarge, "component_too_large").with("limit", MAX_COMPONENT_BYTES >> 20)
}

/// A component may quote the settings that it refuses.
pub fn load_error(name: &str, error: LoadError, secrets: &Secrets) -> Error {
    match error {
        LoadError::Settings(reason) => {
            Error::unacceptable(without_secrets(Refusal { plugin: name.into(), reason: *reason }, secrets))
        }
        LoadError::TooLarge => too_large(),
        _ => Error::new(ErrorKind::Invalid, "component_unusable")
            .with("name", name)
            .with("cause", secrets.remove_from_text(&error.to_string())),
    }
}

fn sum(a: Stats, b: Stats) -> Stats {
    Stats {
        calls: a.calls + b.calls,
        allowed: a.allowed + b.allowed,
        asked: a.asked + b.asked,
        denied: a.denied + b.denied,
        faults: a.faults + b.faults,
        total_nanos: a.total_nanos + b.total_nanos,
        slowest_nanos: a.slowest_nanos.max(b.slowest_nanos),
    }
}

pub struct PluginManager {
    pub(crate) store: Store,
    pub(crate) clock: Clock,
    pub(crate) snapshot: Arc<Current>,
    pub(crate) audit: AuditLog,
    pub(crate) plugins: Arc<Plugins>,
    pub(crate) reconciler: Arc<Reconciler>,
    pub(crate) edits: Arc<Edits>,
}

impl PluginManager {
    pub async fn plugins(&self, language: &str) -> Result<Vec<PluginInfo>> {
        let (loaded, mut all) = (self.plugins_in_effect().await, Vec::new());
        for slot in loaded.set.slots() {
            // Only its manifest tells which of its settings may be shown.
            let manifest = match loaded.settings(&slot.name) == json!({}) {
                true => slot.plugin.as_ref().map(|plugin| plugin.component().manifest().clone()),
                false => self.manifest_of(slot).await,
            };
            all.push(self.plugin_info(&loaded, slot, manifest.as_ref(), language).await?);
        }
        Ok(all)
    }

    pub async fn plugin(&self, name: &str, language: &str) -> Result<PluginInfo> {
        let loaded = self.plugins_in_effect().await;
        let slot = loaded.slot(name)?;
        self.plugin_info(&loaded, slot, self.manifest_of(slot).await.as_ref(), language).await
    }

    /// A plugin is not shown before calls are judged by it.
    async fn plugins_in_effect(&self) -> Arc<Loaded> {
        let loaded = self.plugins.loaded();
        if !Arc::ptr_eq(&loaded.set, &self.snapshot.load().plugins) {
            // Without the database, what is loaded is still worth showing.
            let _ = self.reconciler.reconcile().await;
        }
        loaded
    }

    /// The last good version, compiled if it is a built-in server.
    async fn component_of(&self, slot: &Slot) -> Option<Arc<mews_plugins::Component>> {
        let registry = &self.plugins.registry;
        match &slot.plugin {
            Some(plugin) => Some(plugin.component().clone()),
            None if slot.world != Some(World::Server) && slot.origin != Some(Origin::Embedded) => None,
            None => registry.engine().load_embedded(registry.embedded(&slot.name)?).await.ok(),
        }
    }

    /// The code that its settings are for, also if that has refused them.
    pub async fn configured_component(&self, slot: &Slot) -> Option<Arc<mews_plugins::Component>> {
        match self.component_of(slot).await {
            None if matches!(slot.error, Some(LoadError::Settings(_))) => {
                self.refused_component(&slot.name).await.ok()?
            }
            None => self.plugins.running.of(&slot.name).last().map(|server| server.component().clone()),
            found => found,
        }
    }

    pub async fn manifest_of(&self, slot: &Slot) -> Option<Manifest> {
        Some(self.configured_component(slot).await?.manifest().clone())
    }

    /// A name that no plugin has yet has one too.
    async fn plugin_etag(&self, loaded: &Loaded, name: &str) -> Result<String> {
        let slot = loaded.set.slot(name).map(|slot| (slot.digest.map(|digest| digest.to_string()), slot.mode));
        let configured_at = self.store.plugins.plugin_configured_at(name).await?;
        Ok(etag(self.store.sealer(), &json!(["plugin", name, slot, loaded.settings(name), configured_at])))
    }

    async fn redacted_plugin(&self, name: &str) -> Option<Redacted> {
        let loaded = self.plugins.loaded();
        let slot = loaded.set.slot(name)?;
        let options = json!({"sha256": slot.digest.map(|digest| digest.to_string()), "mode": slot.mode});
        Some(Redacted::plugin(options, &loaded.settings(name), self.manifest_of(slot).await.as_ref()))
    }

    async fn plugin_info(
        &self,
        loaded: &Loaded,
        slot: &Slot,
        manifest: Option<&Manifest>,
        language: &str,
    ) -> Result<PluginInfo> {
        let (name, servers) = (&*slot.name, self.plugins.running.of(&slot.name));
        let manifest = manifest.or(servers.last().map(|server| server.component().manifest()));
        let options = loaded.options.get(name).cloned().unwrap_or_default();
        let (settings, secrets) = settings::shown(&loaded.settings(name), manifest);
        let error = slot.error.clone().map(|error| load_error(name, error, &secrets));
        let mut versions = self.versions_of(slot).await?;
        for version in versions.iter_mut().filter(|version| version.in_use) {
            version.version = manifest.map(|manifest| manifest.version.clone());
        }
        Ok(PluginInfo {
            name: name.to_owned(),
            etag: self.plugin_etag(loaded, name).await?,
            world: slot.world,
            origin: slot.origin,
            sha256: slot.digest.map(|digest| digest.to_string()),
            manifest: manifest.cloned(),
            mode: slot.mode,
            settings,
            isolate: options.isolate,
            read_only: self.snapshot.config().plugins.contains_key(name),
            error: error.as_ref().map(|error| error.message(language)),
            error_code: error.as_ref().map(|error| error.code().to_owned()),
            fails_closed: slot.fails_closed,
            stats: self.plugin_stats(slot),
            versions,
        })
    }

    pub fn plugin_stats(&self, slot: &Slot) -> Stats {
        let servers = self.plugins.running.of(&slot.name);
        let stats = slot.plugin.iter().map(|plugin| plugin.stats()).chain(servers.iter().map(|server| server.stats()));
        stats.fold(Stats::default(), sum)
    }

    async fn versions_of(&self, slot: &Slot) -> Result<Vec<VersionInfo>> {
        let embedded = match slot.digest.filter(|_| slot.origin == Some(Origin::Embedded) && slot.error.is_none()) {
            None => self.plugins.registry.embedded(&slot.name).map(|embedded| embedded.digest),
            in_use => in_use,
        };
        let kept = self.store.plugins.plugin_versions(&slot.name).await?.into_iter();
        let mut all: Vec<_> = kept.map(|kept| (Digest(kept.digest), Some(kept.version), Some(kept.added_at))).collect();
        all.extend(embedded.filter(|embedded| all.iter().all(|kept| kept.0 != *embedded)).map(|it| (it, None, None)));
        let info = |(digest, version, since): (Digest, Option<String>, Option<i64>)| VersionInfo {
            sha256: digest.to_string(),
            version: version.filter(|version| !version.is_empty()),
            since: since.map(timestamp),
            in_use: slot.digest == Some(digest),
            embedded: embedded == Some(digest),
        };
        Ok(all.into_iter().map(info).collect())
    }
}
