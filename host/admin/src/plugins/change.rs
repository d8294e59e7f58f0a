//! Adding, configuring, rolling back and removing plugins. Nothing is stored that has not loaded.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use mews_callers::Operator;
use mews_config::PluginMode;
use mews_contract::{Candidate, Error, ErrorKind, JsonObject, PluginInfo, Result};
use mews_gateway::{Loader, folder_error};
use mews_plugins::{Component, Digest, LoadError, Origin, Plugin};
use mews_secrets::Secrets;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::MutexGuard;
use utoipa::ToSchema;

use crate::changes::{Redacted, difference};
use crate::edits::Editing;
use crate::etag::IfMatch;
use crate::input::{check_name, declared_in_file};
use crate::plugins::{PluginManager, load_error};
use crate::settings;

/// What is left out stays as it is.
#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PluginChange {
    pub mode: Option<PluginMode>,
    /// All of them. A `***` keeps the secret that it stands for.
    #[schema(value_type = Option<Object>)]
    pub settings: Option<JsonObject>,
}

pub struct Upload {
    pub component: Bytes,
    /// By default, the name in its manifest.
    pub name: Option<String>,
    /// What the component must hash to, in hex.
    pub sha256: Option<String>,
    pub change: PluginChange,
}

impl PluginChange {
    fn stored_mode(&self) -> Option<mews_store::PluginMode> {
        self.mode.map(|mode| match mode {
            PluginMode::Enforce => mews_store::PluginMode::Enforce,
            PluginMode::Monitor => mews_store::PluginMode::Monitor,
            PluginMode::Off => mews_store::PluginMode::Off,
        })
    }
}

/// A change of one plugin that is under way.
struct PluginEdit<'a> {
    _editing: Editing<'a>,
    loader: MutexGuard<'a, Loader>,
    before: Option<Redacted>,
}

fn unwritable(path: &Path, cause: std::io::Error) -> Error {
    Error::new(ErrorKind::Conflict, "plugin_file_unwritable").with("path", path.display()).with("cause", cause)
}

impl PluginManager {
    /// Checks an upload as [`Self::add_plugin`] does, and stores nothing.
    pub async fn inspect_plugin(&self, upload: Upload) -> Result<Candidate> {
        let (name, component) = self.compile(&upload).await?;
        self.try_plugin(&name, component.clone(), &upload.change).await?;
        let loaded = self.plugins.loaded();
        Ok(Candidate {
            sha256: component.digest().to_string(),
            manifest: component.manifest().clone(),
            replaces: loaded.set.slot(&name).and_then(|slot| Some(slot.digest?.to_string())),
            etag: self.plugin_etag(&loaded, &name).await?,
            name,
        })
    }

    pub async fn add_plugin(
        &self,
        operator: &Operator,
        upload: Upload,
        if_match: &IfMatch,
        language: &str,
    ) -> Result<PluginInfo> {
        let (name, component) = self.compile(&upload).await?;
        let (change, edit) = (&upload.change, self.begin_plugin_edit(&name, if_match).await?);
        self.check_writable(&name, change)?;
        let plugin = self.try_plugin(&name, component.clone(), change).await?;
        let options = (change.stored_mode(), change.settings.as_ref().map(|_| plugin.settings()));
        let version = &component.manifest().version;
        self.plugins.share_compiled(component.digest()).await?;
        self.store.plugins.install_plugin(&name, version, &upload.component, options, self.clock.now()).await?;
        self.plugin_changed(edit, operator, "plugin.add", &name).await?;
        self.plugin(&name, language).await
    }

    pub async fn update_plugin(
        &self,
        operator: &Operator,
        name: &str,
        change: PluginChange,
        if_match: &IfMatch,
        language: &str,
    ) -> Result<PluginInfo> {
        let edit = self.begin_plugin_edit(name, if_match).await?;
        let slot = self.plugins.loaded().slot(name)?.clone();
        self.check_writable(name, &change)?;
        // A plugin that is broken can still be switched off.
        let mut settings = None;
        if change.settings.is_some() {
            let broken = || load_error(name, slot.error.clone().unwrap_or(LoadError::Missing), &Secrets::new([]));
            let component = match self.component_of(&slot).await {
                Some(component) => component,
                None => self.refused_component(name).await?.ok_or_else(broken)?,
            };
            settings = Some(self.try_plugin(name, component, &change).await?.settings().to_owned());
        }
        self.store.plugins.configure_plugin(name, change.stored_mode(), settings.as_deref(), self.clock.now()).await?;
        self.plugin_changed(edit, operator, "plugin.update", name).await?;
        self.plugin(name, language).await
    }

    /// Goes back to the version that was in use before, or to the one that `to` names: `embedded`, or the start of a
    /// SHA-256. For a plugin whose newest version is broken, the one before is the last good one.
    pub async fn roll_back_plugin(
        &self,
        operator: &Operator,
        name: &str,
        to: Option<&str>,
        if_match: &IfMatch,
        language: &str,
    ) -> Result<PluginInfo> {
        let edit = self.begin_plugin_edit(name, if_match).await?;
        let slot = self.plugins.loaded().slot(name)?.clone();
        let mut versions = self.versions_of(&slot).await?;
        versions.retain(|version| match to {
            None => !version.in_use || slot.error.is_some(),
            Some("embedded") => version.embedded,
            Some(start) => !start.is_empty() && version.sha256.starts_with(&start.to_ascii_lowercase()),
        });
        let no_version = || Error::not_found("plugin_version_not_found", name);
        let target = versions.first().filter(|_| to.is_none() || versions.len() == 1).ok_or_else(no_version)?;
        let bytes = match self.plugins.registry.embedded(name).filter(|_| target.embedded) {
            Some(embedded) => Bytes::from_static(embedded.bytes),
            None => {
                let digest = hex::FromHex::from_hex(&target.sha256).map_err(|_| no_version())?;
                self.store.plugins.component(&digest).await?.ok_or_else(no_version)?.into()
            }
        };
        let (component, unchanged) = (self.load_component(name, bytes.clone()).await?, PluginChange::default());
        self.try_plugin(name, component.clone(), &unchanged).await?;

        let now = self.clock.now();
        match self.plugin_file(name)? {
            _ if target.embedded => {
                self.remove_plugin_file(name)?;
                self.store.plugins.deactivate_plugin(name, now).await?;
            }
            // The folder goes on saying what runs, so that the next file dropped there is used.
            Some(file) if slot.origin == Some(Origin::File) => {
                replace_file(&file, &bytes).map_err(|cause| unwritable(&file, cause))?;
            }
            _ => {
                let version = &component.manifest().version;
                self.store.plugins.install_plugin(name, version, &bytes, (None, None), now).await?;
            }
        }
        self.plugin_changed(edit, operator, "plugin.rollback", name).await?;
        self.plugin(name, language).await
    }

    /// Removes its file, versions and stored settings. A built-in plugin of its name is in use again.
    pub async fn remove_plugin(&self, operator: &Operator, name: &str, if_match: &IfMatch) -> Result<()> {
        let edit = self.begin_plugin_edit(name, if_match).await?;
        let slot = self.plugins.loaded().slot(name)?.clone();
        if slot.origin == Some(Origin::Embedded) {
            return Err(Error::new(ErrorKind::Conflict, "plugin_built_in").with("name", name));
        }
        if self.plugins.registry.embedded(name).is_none() && self.snapshot.config().plugins.contains_key(name) {
            return Err(declared_in_file(name));
        }
        self.remove_plugin_file(name)?;
        self.store.plugins.delete_plugin(name).await?;
        self.plugin_changed(edit, operator, "plugin.remove", name).await
    }

    /// With what other replicas have stored taken in.
    async fn begin_plugin_edit(&self, name: &str, if_match: &IfMatch) -> Result<PluginEdit<'_>> {
        let (editing, mut loader) = (self.edits.begin_edit().await?, self.plugins.loader.lock().await);
        self.plugins.load_plugins(&mut loader).await?;
        if_match.check(&self.plugin_etag(&self.plugins.loaded(), name).await?, name)?;
        Ok(PluginEdit { _editing: editing, loader, before: self.redacted_plugin(name).await })
    }

    async fn plugin_changed(
        &self,
        PluginEdit { _editing, mut loader, before }: PluginEdit<'_>,
        operator: &Operator,
        action: &str,
        name: &str,
    ) -> Result<()> {
        loader.folders_changed();
        let loaded = self.plugins.load_plugins(&mut loader).await;
        let detail = difference(before, self.redacted_plugin(name).await);
        drop(loader);
        self.edits.changed(operator, action, name, detail).await.and(loaded)
    }

    fn check_writable(&self, name: &str, change: &PluginChange) -> Result<()> {
        let sets_options = change.mode.is_some() || change.settings.is_some();
        if sets_options && self.snapshot.config().plugins.contains_key(name) {
            Err(declared_in_file(name))
        } else {
            Ok(())
        }
    }

    /// Takes no lock, since it may take a minute.
    pub async fn compile(&self, upload: &Upload) -> Result<(String, Arc<Component>)> {
        if let Some(expected) = &upload.sha256
            && let actual = Digest::of(&upload.component).to_string()
            && !actual.eq_ignore_ascii_case(expected)
        {
            return Err(Error::new(ErrorKind::Invalid, "digest_mismatch").with("actual", actual));
        }
        upload.name.as_deref().map(check_name).transpose()?;
        let component =
            self.load_component(upload.name.as_deref().unwrap_or("(upload)"), upload.component.clone()).await?;
        let name = upload.name.as_ref().unwrap_or(&component.manifest().name).clone();
        check_name(&name).map(|()| (name, component))
    }

    async fn load_component(&self, name: &str, bytes: Bytes) -> Result<Arc<Component>> {
        self.plugins.registry.engine().load(bytes).await.map_err(|error| load_error(name, error, &Secrets::new([])))
    }

    /// The code of a plugin that has never run, perhaps for want of settings.
    pub async fn refused_component(&self, name: &str) -> Result<Option<Arc<Component>>> {
        let stored = self.store.plugins.plugins().await?.into_iter().find(|record| record.name == name);
        let bytes = match (stored.and_then(|record| record.digest), self.plugin_file(name)?) {
            (Some(digest), _) => self.store.plugins.component(&digest).await?.map(Bytes::from),
            (None, Some(file)) => mews_plugins::read_component(&file).await.ok(),
            (None, None) => None,
        };
        Ok(match bytes {
            Some(bytes) => Some(self.load_component(name, bytes).await?),
            None => None,
        })
    }

    /// The component as it would run under this name after the change.
    pub async fn try_plugin(&self, name: &str, component: Arc<Component>, change: &PluginChange) -> Result<Plugin> {
        let loaded = self.plugins.loaded();
        let mut options = loaded.options.get(name).cloned().unwrap_or_default();
        let mut settings = loaded.settings(name);
        if let Some(new) = &change.settings {
            let shown_by = match loaded.set.slot(name) {
                Some(slot) => self.manifest_of(slot).await,
                None => Some(component.manifest().clone()),
            };
            settings = settings::restored(Value::Object(new.clone()), &settings, shown_by.as_ref())?;
            options.settings = settings.to_string();
        }
        let (_, secrets) = settings::shown(&settings, Some(component.manifest()));
        let running = loaded.set.slot(name).and_then(|slot| Some(slot.plugin.as_ref()?.component().world()));
        let tried = match (self.plugins.registry.embedded(name).map(|it| it.world).or(running), component.world()) {
            (Some(expected), found) if expected != found => Err(LoadError::WrongWorld { found, expected }),
            _ => Plugin::new(name, component, &options, loaded.places.clone()).await,
        };
        tried.map_err(|error| load_error(name, error, &secrets))
    }

    fn plugin_file(&self, name: &str) -> Result<Option<PathBuf>> {
        self.plugins.registry.file(name).map_err(folder_error)
    }

    fn remove_plugin_file(&self, name: &str) -> Result<()> {
        while let Some(file) = self.plugin_file(name)? {
            std::fs::remove_file(&file).map_err(|cause| unwritable(&file, cause))?;
        }
        Ok(())
    }
}

fn replace_file(path: &Path, contents: &[u8]) -> std::io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all(contents)?;
    file.as_file().sync_all()?;
    Ok(file.persist(path).map(drop)?)
}
