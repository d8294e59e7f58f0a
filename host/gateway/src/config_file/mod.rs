//! Follows the config file: applies each good version, and records how it differs from the one before.

pub mod check;
mod version;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use mews_config::{Config, ConfigFile, LoadError, Watcher};
use mews_store::{Change, Store};
use tokio::time::sleep;

pub(crate) use self::version::Version;
use crate::{Gateway, StartError};

/// The setting that holds the last [`Version`] in use.
const LAST_VERSION: &str = "config-file";
const ACTOR: &str = "config file";
const RETRY: Duration = Duration::from_secs(1);

pub(crate) struct FollowedFile {
    path: PathBuf,
    watcher: Watcher,
    in_use: Version,
    /// Versions that took effect and are not yet recorded, each with its time if it was not there at the start.
    unrecorded: VecDeque<(Version, Option<i64>)>,
}

impl FollowedFile {
    pub fn open(path: PathBuf, is_optional: bool) -> Result<(Self, Config), LoadError> {
        let watcher = Watcher::new([&path]);
        let file = ConfigFile::load(&path, is_optional)?;
        let in_use = Version::of(&path, &file);
        Ok((Self { path, watcher, unrecorded: [(in_use.clone(), None)].into(), in_use }, file.config))
    }

    /// A file may be missing, or all comments, unless Mews last ran with settings from it.
    pub async fn refuse_if_lost(&self, store: &Store) -> Result<(), StartError> {
        let last = store.setting(LAST_VERSION).await?.and_then(|last| serde_json::from_str(&last).ok());
        Ok(last.map_or(Ok(()), |last| self.refuse_loss(&last, &self.in_use))?)
    }

    fn refuse_loss(&self, before: &Version, after: &Version) -> Result<(), LoadError> {
        let state = if self.path.exists() { "cut down to comments" } else { "gone" };
        if after.has_lost(before) { Err(LoadError::Damaged { file: self.path.clone(), state }) } else { Ok(()) }
    }

    pub async fn follow(mut self, gateway: Arc<Gateway>) {
        *gateway.config_version.lock() = self.in_use.clone();
        loop {
            self.record(&gateway).await;
            tokio::select! {
                () = self.watcher.changed() => {
                    let error = self.reload(&gateway).await.err();
                    error.iter().for_each(|error| tracing::error!("{error}; the last good configuration stays in use"));
                    *gateway.config_error.lock() = error.as_ref().map(ToString::to_string);
                }
                () = sleep(RETRY), if !self.unrecorded.is_empty() => {}
            }
        }
    }

    async fn reload(&mut self, gateway: &Arc<Gateway>) -> Result<(), LoadError> {
        let file = ConfigFile::load(&self.path, false)?;
        let version = Version::of(&self.path, &file);
        self.refuse_loss(&self.in_use, &version)?;
        self.in_use = version.clone();
        *gateway.config_version.lock() = version.clone();
        self.unrecorded.push_back((version, Some(gateway.clock.now())));

        let config = Arc::new(file.config);
        config.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        gateway.configure_plugins(&config).await;
        let mut inputs = gateway.inputs.lock().await;
        gateway.upstreams.set_limits(config.limits);
        inputs.config = config;
        // A fault of the database is logged where it arises.
        let _ = gateway.reconcile_locked(&mut inputs).await;
        tracing::info!("reloaded {}", self.path.display());
        Ok(())
    }

    /// The first version that a database sees has nothing to differ from.
    async fn record(&mut self, gateway: &Gateway) {
        while let Some((version, at)) = self.unrecorded.front() {
            let (at, plugins) = (at.unwrap_or_else(|| gateway.clock.now()), gateway.plugins.loaded());
            let mut changes = Vec::new();
            let compare = |last: &str| {
                let last = serde_json::from_str(last).unwrap_or_default();
                changes.extend(version.differences(&last, &plugins.set).into_iter().map(
                    |(action, subject, detail)| Change {
                        at,
                        actor: ACTOR.into(),
                        action,
                        subject,
                        detail: Some(detail.to_string()),
                    },
                ));
                changes.clone()
            };
            let text = serde_json::json!(version).to_string();
            if gateway.store.record_difference(LAST_VERSION, &text, compare).await.is_err() {
                return;
            }
            changes.iter().for_each(|change| gateway.announce_change(&change.action, &change.subject));
            self.unrecorded.pop_front();
        }
    }
}
